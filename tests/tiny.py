"""Small random checkpoints of the real classes, and small data sets in the official layouts."""

import json
from dataclasses import replace

import matplotlib
import numpy as np
import torch
from colpali_engine.models import ColIdefics3, ColPali
from docvxqa.commands.bench.workload import save_random_pix2struct
from docvxqa.commands.pretrain.reader import character_tokenizer
from docvxqa.commands.words.tune import ADAPTER
from docvxqa.core.recipe import Recipe
from docvxqa.core.settings import PriorSettings
from docvxqa.data.generated import generated_examples
from docvxqa.experiment.runs import new_run
from docvxqa.models.loading import load_prior
from docvxqa.store.rows import read_csv, read_rows
from docvxqa.study.stages import STAGES
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from peft import LoraConfig, get_peft_model
from PIL import Image
from transformers import (
    Idefics3Config,
    Idefics3ForConditionalGeneration,
    Idefics3ImageProcessor,
    Idefics3Processor,
    T5Config,
    T5ForConditionalGeneration,
)

AWKWARD_ANSWERS = ["NA", "None", "007", "=1+1", ""]
CHAT = "{% for part in messages[0].content %}{{ part.text or '<image>' }}{% endfor %} Answer:"


def pix2struct(folder):
    shared = {"hidden_size": 16, "d_kv": 8, "d_ff": 32}
    vision = shared | {"num_hidden_layers": 2, "num_attention_heads": 2}
    save_random_pix2struct(folder, vision, shared | {"num_layers": 2, "num_heads": 2, "vocab_size": 100})
    return folder


def colpali(folder, shard_size="5GB"):
    """Like ColPali v1.2: a LoRA adapter that names its base."""
    torch.manual_seed(0)
    prior = load_prior(PriorSettings(model="mini-colpali-2"))
    del prior.model.config.page_canvas
    prior = replace(prior, model=ColPali(prior.model.config))
    prior.model.save_pretrained(folder / "base", max_shard_size=shard_size)
    prior.model.name_or_path = str(folder / "base")
    adapter = LoraConfig(r=2, target_modules=".*(language_model.*down_proj|custom_text_proj)", init_lora_weights=False)
    get_peft_model(prior.model, adapter).save_pretrained(folder / "adapter")
    for name in ("base", "adapter"):
        prior.processor.save_pretrained(folder / name)
    return folder / "adapter"


def idefics(folder, model_class=Idefics3ForConditionalGeneration):
    """SmolVLM's classes and geometry: tiles of 512 pixels and 64 tokens."""
    torch.manual_seed(0)
    tokenizer = character_tokenizer()
    tokenizer.backend_tokenizer.post_processor = None
    tokenizer.add_tokens(["<global-img>", *(f"<row_{r}_col_{c}>" for r in range(1, 7) for c in range(1, 7))])
    images = Idefics3ImageProcessor(size={"longest_edge": 1024}, max_image_size={"longest_edge": 512})
    processor = Idefics3Processor(images, tokenizer, image_seq_len=64, chat_template=CHAT)
    shared = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = Idefics3Config(
        vision_config=shared | {"image_size": 512, "patch_size": 32},
        text_config=shared | {"vocab_size": len(tokenizer), "pad_token_id": 0, "initializer_range": 0.3},
        scale_factor=2,
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
        pad_token_id=0,
    )
    model_class(config).save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def colsmol(folder):
    return idefics(folder, ColIdefics3)


def docvqa_records(folder, part, count):
    """Pages of several shapes, two questions to a page, with answers that software tends to mangle."""
    (folder / "documents").mkdir(parents=True, exist_ok=True)
    records = []
    for number, example in enumerate(generated_examples("forms", "train" if part == "train" else "test", count)):
        page = example.load_page()
        page.resize((3 * page.width, 6 * page.height)).save(folder / "documents" / f"{example.page_id}.png")
        place = {
            "image": f"documents/{example.page_id}.png",
            "ucsf_document_id": example.page_id,
            "ucsf_document_page_no": "1",
        }
        answers = [AWKWARD_ANSWERS[number % 5]]
        records.append(
            {"questionId": number + 1000 * (part == "train"), "question": example.question, "answers": answers, **place}
        )
    return records


def docvqa(root, train=30, val=4):
    for part, count in {"train": train, "val": val}.items():
        content = {"data": docvqa_records(root / "docvqa", part, count)}
        (root / "docvqa" / f"{part}_v1.0_withQT.json").write_text(json.dumps(content))
    return root


def pfl(root, public=False):
    """As the authors have it, or as it is published: a file for each client, and the pictures in one folder."""
    pages, tables = (root / "pfl/images", root / "pfl/imdb") if public else (root / "pfl/images/blue", root / "pfl")
    pages.mkdir(parents=True), tables.mkdir(exist_ok=True)
    for part, split, count in [("train", "train", 48), ("val", "test", 4)]:
        records = []
        for number, example in enumerate(generated_examples("invoices", split, count)):
            name = f"{part}{number // 4}_{number // 2 % 2}"
            example.load_page().resize((600, 800)).save(pages / f"{name}.jpg")
            ocr = {"ocr_normalized_boxes": np.zeros((2, 4), np.float32), "set_name": part}
            records.append({"question": example.question, "answers": example.gold, "image_name": name, **ocr})
        clients = (
            {"_client_0": records[:20], "_client_1": records[20:]} if public and part == "train" else {"": records}
        )
        for client, own in clients.items():
            np.save(tables / f"imdb_{part}{client}.npy", np.array([{"version": 1.0}, *own], object))
    return root


def t5(folder, **changes):
    """Like the words reader: a LoRA adapter on a gated T5."""
    torch.manual_seed(0)
    tokenizer = character_tokenizer()
    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 2, "num_heads": 2, "vocab_size": len(tokenizer)}
    model = T5ForConditionalGeneration(T5Config(**sizes, feed_forward_proj="gated-gelu", decoder_start_token_id=0))
    model.save_pretrained(folder / "base"), tokenizer.save_pretrained(folder / "base")
    model.name_or_path = str(folder / "base")
    get_peft_model(model, LoraConfig(**ADAPTER | changes, init_lora_weights=False)).save_pretrained(folder / "adapter")
    return folder / "adapter"


def pdf(path, pages, inches=(8.5, 11)):
    """A PDF with a text layer: a list of lines for each page."""
    with matplotlib.rc_context({"pdf.fonttype": 42}), PdfPages(path) as file:
        for lines in pages:
            figure = Figure(inches)
            for row, line in enumerate(lines):
                figure.text(0.1, 0.9 - 0.03 * row, line, size=1.3 * inches[1], parse_math=False)
            file.savefig(figure)
    return path


def written(text, x, y, size=14):
    return f"BT /F {size} Tf {x} {y} Td ({text}) Tj ET "


def raw_pdf(content, extra=("<< >>", ""), picture=None, annotation="", font="", turn=0):
    """One page of 300 × 200 points, with Helvetica as /F, the picture as /I, and the stream `extra` as object 6.

    /S is Times, with that stream as its coding.
    """

    def stream(about, body):
        body = body if isinstance(body, bytes) else body.encode()
        return about.removesuffix(">>").encode() + b"/Length %d >>\nstream\n%s\nendstream" % (len(body), body)

    grey = (picture or Image.new("L", (1, 1))).convert("L")
    colours = "/ColorSpace /DeviceGray /BitsPerComponent 8"
    recoded = "/S << /Type /Font /Subtype /Type1 /BaseFont /Times-Roman /ToUnicode 6 0 R >>"
    resources = f"/Resources << /Font << /F 4 0 R {recoded} >> /XObject << /I 7 0 R >> >>"
    page = f"/MediaBox [0 0 300 200] /Rotate {turn} /Contents 5 0 R {resources} {'/Annots [8 0 R]' * bool(annotation)}"
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {'/AcroForm << /Fields [8 0 R] >>' * ('Widget' in annotation)} >>".encode(),
        b"<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        f"<< /Type /Page /Parent 2 0 R {page} >>".encode(),
        f"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding {font} >>".encode(),
        stream("<< >>", content),
        stream(*extra),
        stream(
            f"<< /Subtype /Image /Width {grey.width} /Height {grey.height} {colours} >>",
            grey.tobytes(),
        ),
        f"<< /Type /Annot {annotation} >>".encode(),
    ]
    file, places = b"%PDF-1.7\n", []
    for number, body in enumerate(objects, 1):
        places.append(len(file))
        file += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    table = "xref\n0 9\n0000000000 65535 f \n" + "".join(f"{place:010} 00000 n \n" for place in places)
    return file + f"{table}trailer << /Size 9 /Root 1 0 R >>\nstartxref\n{len(file)}\n%%EOF".encode()


def assert_every_notebook_ran(folder, dataset):
    assert all(
        (folder / stage / "manifest.json").exists()
        for stage in STAGES
        if not (STAGES[stage].arms or STAGES[stage].pairs or STAGES[stage].needs_second_judge)
    )
    rows = read_rows(folder / "table1/rows.parquet")
    assert set(rows.dataset) == {dataset} and rows.method.nunique() == 16 and set(rows.patch_budget) == {64}
    assert "not the paper's set-up" in read_csv(folder / "report/claims.csv").setup[0]


def authors_state(settings, head_width=16):
    """A state dict with the authors' keys, and values that differ from the model's own."""
    run = new_run(settings, Recipe(name="released"), head_width, seed=1)
    parts = torch.nn.ModuleDict({"pix2struct_model": run.reader.model, "mask_head_deocder": run.head})
    return {key: value * 1.01 if value.is_floating_point() else value for key, value in parts.state_dict().items()}
