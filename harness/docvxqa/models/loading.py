"""Builds the reader and the prior that the settings name."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from docvxqa.core.errors import StudyError, first_line, some_of
from docvxqa.core.settings import PriorSettings, ReaderSettings
from docvxqa.models.finding import Model, check_adapter, has_vocabulary, header_font, is_small, locate, prior_kind
from docvxqa.models.small import form_patches, receipt_patches
from docvxqa.models.smolvlm import SmolVLMReader
from docvxqa.models.t5 import PROJECTIONS
from docvxqa.models.user_reader import user_reader
from docvxqa.models.words import WordReader
from docvxqa.store.checkpoints import load_strictly, read_checkpoint
from docvxqa.store.code import code_hash
from docvxqa.store.memo import Memo
from docvxqa.store.processes import process
from safetensors import SafetensorError
from vxqa.example import Example
from vxqa.grid import Grid
from vxqa.patches import scaled_patches
from vxqa.pix2struct import Pix2StructReader
from vxqa.reader import Reader

Prior = Callable[[Example, Sequence[str]], list[np.ndarray]]


def load_weights(model_class: Any, model: Model, **options: Any) -> Any:
    """transformers fills missing tensors with random values and only warns; here that is an error."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        missing: set[str] = set()
        # An adapter's report covers the adapter alone, so its base is loaded once by itself to be checked.
        for files in filter(None, [model.base, model]):
            loaded: Any = None  # frees the base before the whole is loaded
            # Given the adapter's folder alone, the library would look its base up again by its hub name.
            adapter = {"adapter_kwargs": {"_adapter_model_path": str(files.folder)}} if files.base else {}
            folder = str((files.base or files).folder)
            loaded, report = model_class.from_pretrained(folder, output_loading_info=True, **adapter, **options)
            missing |= set(report["missing_keys"])
    except (OSError, RuntimeError, ValueError, SafetensorError) as error:
        raise StudyError(f"Model {model.revision} cannot be loaded ({first_line(error)}). Get a fresh copy.") from error
    if missing:
        raise StudyError(f"Model {model.revision} lacks {some_of(missing)}, which would be random. Get a whole copy.")
    if model.config.get("model_type") == "paligemma":  # a retriever never uses this layer, and is saved without it
        loaded.model.lm_head = torch.nn.Identity()
    return loaded.to(process().device).eval()


def load_tokenizer(model: Model) -> Any:
    """Without its files, transformers makes one that knows no word, and says nothing."""
    if not has_vocabulary(model.folder):
        raise StudyError(f"Model {model.revision} has no tokenizer's files in {model.folder}. Get a whole copy.")
    return transformers.AutoTokenizer.from_pretrained(model.folder)


def load_pix2struct(settings: ReaderSettings) -> Pix2StructReader:
    files, font = locate(settings.model), header_font(settings)
    config = transformers.Pix2StructConfig.from_pretrained(files.folder)
    # Without dropout a step depends on its batch alone, so runs resume exactly and agree across processes.
    config.vision_config.dropout_rate = config.vision_config.attention_dropout = config.text_config.dropout_rate = 0.0
    config.text_config.is_decoder = True  # a saved false would let each token see the later ones
    if config.vision_config.dense_act_fn == "gelu_new":  # the same function in one kernel, which stores far less
        config.vision_config.dense_act_fn = "gelu_pytorch_tanh"
    model = load_weights(transformers.Pix2StructForConditionalGeneration, files, config=config, dtype=torch.float32)
    if settings.weights:
        load_strictly(model, read_checkpoint(Path(settings.weights)), Path(settings.weights))
    if settings.gradient_checkpointing:
        model.encoder.activation_checkpointing_enable(activation_checkpointing_kwargs={"use_reentrant": False})
    typeset = receipt_patches if files.config.get("typeset") == "receipts" else form_patches
    patch = partial(scaled_patches, budget=settings.max_patches, font=font) if font else typeset
    tokenizer = load_tokenizer(files)
    return Pix2StructReader(model, tokenizer, patch, settings.max_patches, settings.max_answer_tokens, settings.bf16)


@lru_cache(maxsize=2)
def small_pix2struct(settings: ReaderSettings) -> Pix2StructReader:
    return load_pix2struct(settings)


def fresh_pix2struct(settings: ReaderSettings) -> Pix2StructReader:
    """A study asks for the small one a hundred times, and copying it is several times faster than loading it."""
    if not is_small(settings) or settings.weights:
        return load_pix2struct(settings)
    loaded = small_pix2struct(settings)
    return deepcopy(loaded, {id(loaded.tokenizer): loaded.tokenizer})


def load_smolvlm(settings: ReaderSettings, cache: Path | None) -> SmolVLMReader:
    files, dtype = locate(settings.model), torch.bfloat16 if settings.bf16 else torch.float32
    model = load_weights(transformers.AutoModelForImageTextToText, files, dtype=dtype)
    processor = transformers.AutoProcessor.from_pretrained(files.folder)
    memo = Memo(f"{files.revision} {cache and code_hash(__name__)}", cache)
    return SmolVLMReader(model, processor, settings.max_answer_tokens, memo)


def load_words(settings: ReaderSettings, cache: Path | None) -> WordReader:
    check_adapter(settings.model)
    files, dtype = locate(settings.model), torch.bfloat16 if settings.bf16 else torch.float32
    model = load_weights(transformers.T5ForConditionalGeneration, files, dtype=torch.float32).requires_grad_(False)
    projections = {name: part for name, part in model.named_modules() if name.rpartition(".")[2] in PROJECTIONS}
    if bare := {name.rpartition(".")[2] for name, part in projections.items() if not hasattr(part, "lora_A")}:
        raise StudyError(
            f"The adapter {settings.model} has no LoRA on {some_of(bare, 7)}. The words model needs it on all of "
            f"{', '.join(PROJECTIONS)}, as `make adapter` tunes it."
        )
    if model.config.feed_forward_proj != "gated-gelu":
        raise StudyError(f"The base of {settings.model} is no T5 with gated layers. Tune the adapter on a flan-t5.")
    for name, weight in model.named_parameters():  # the adapter trains, so it stays in single precision
        weight.data = weight.data.to(torch.float32 if ".lora_" in name or weight.ndim == 1 else dtype)
    tokenizer = load_tokenizer(files.base or files)
    memo = Memo(f"{files.revision} {cache and code_hash(__name__)}", cache)
    return WordReader(model, tokenizer, settings.max_patches, settings.max_answer_tokens, memo)


LOADERS: dict[str, Callable[[ReaderSettings, Path | None], Reader]] = {  # one for each of `KINDS`
    "pix2struct": lambda settings, cache: fresh_pix2struct(settings),
    "smolvlm": load_smolvlm,
    "words": load_words,
}


def load_reader(settings: ReaderSettings, cache: Path | None = None) -> Reader:
    """A fresh copy, which the caller may train or change."""
    return LOADERS[settings.kind](settings, cache) if settings.kind in LOADERS else user_reader(settings)


def load_prior(settings: PriorSettings, two_way_query: bool = False) -> Prior:
    files = locate(settings.model)
    if prior_kind(files) == "ocr":
        from docvxqa.models.ocr import OcrPrior

        tokenizer = load_tokenizer(files)
        model = load_weights(transformers.AutoModel, files)
        return OcrPrior(model, tokenizer, Grid(settings.cells, settings.cells), settings.exact_amounts)

    from colpali_engine import models  # slow to import, so only where it is used
    from vxqa.colpali import ColPaliPrior, prompts_of, tiled_maps, whole_page_maps

    model_class, processor_class, lay_out = {
        "colpali": (models.ColPali, models.ColPaliProcessor, whole_page_maps),
        "colsmol": (models.ColIdefics3, models.ColIdefics3Processor, tiled_maps),
    }[prior_kind(files)]
    model = load_weights(model_class, files, dtype=torch.bfloat16 if torch.cuda.is_available() else torch.float32)
    processor = processor_class.from_pretrained(files.folder)
    prompts = prompts_of(settings.model, files.config, processor, settings.query_prefix, two_way_query)
    return ColPaliPrior(model, processor, lay_out, prompts)
