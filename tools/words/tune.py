"""`make adapter`: tune on FUNSD's training documents, score on validation documents, and ship what passes."""

import shutil
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import peft
import torch
import transformers
from docvxqa.core.errors import StudyError
from docvxqa.core.example import Example
from docvxqa.core.folders import WEIGHTS, is_checkout, template_root
from docvxqa.core.settings import SplitSizes
from docvxqa.data.catalogue import load_data
from docvxqa.method.scoring import score
from docvxqa.models.finding import locate
from docvxqa.models.loading import load_tokenizer, load_weights
from docvxqa.models.t5 import PROJECTIONS, T5, Tokens
from docvxqa.models.word_pages import question_ids, word_page
from docvxqa.store.files import fingerprint, write_json
from docvxqa.store.processes import chunks
from docvxqa.store.sources import source_hash
from docvxqa.store.tensors import load_if_sound, save_tensors
from docvxqa.study.plan import Plan
from safetensors.torch import save_file

from tools.words.lessons import Lesson, from_paper, lesson

BASE, NAME = "google/flan-t5-small", "words-adapter"
ADAPTER = {"r": 16, "lora_alpha": 32, "target_modules": list(PROJECTIONS)}
STEPS, BATCH_SIZE, RATE, ANSWER_TOKENS = 700, 8, 1.2e-3, 40
FIT = 0.6  # the least ANLS on whole validation pages for an adapter to be shipped


def tokens_of(taught: Lesson, tokenizer: Any) -> Tokens:
    page = word_page(taught.words, tokenizer, taught.question)
    kept = torch.tensor([word in taught.shown for word in page.words]).float()
    return page.asking(question_ids(taught.question, tokenizer), kept)


def tune(t5: T5, tokenizer: Any, forms: Sequence[Example], steps: int, kept: Path) -> None:
    """Each step's lessons depend on its number alone, so a stopped run continues as it would have."""
    weights = {name: weight for name, weight in t5.model.named_parameters() if weight.requires_grad}
    optimiser, start = torch.optim.AdamW(weights.values(), betas=(0.9, 0.98), fused=True), 0
    if stored := load_if_sound(kept):
        tensors, start = stored[0], stored[1]["step"]
        t5.model.load_state_dict({name: tensors[name] for name in weights}, strict=False)
        for name, weight in weights.items():
            optimiser.state[weight] = {key: tensors[f"{name}/{key}"] for key in ("step", "exp_avg", "exp_avg_sq")}
    losses = []
    for step in range(start, steps):
        rng = Random(step)
        lessons = [lesson(forms, rng) for _ in range(BATCH_SIZE)]
        texts = [tokens_of(taught, tokenizer) for taught in lessons]
        answers = [tokenizer(taught.answer)["input_ids"][:ANSWER_TOKENS] for taught in lessons]
        loss = t5.follow(t5.memory(texts, t5.encode(texts)), answers).mean()
        loss.backward()
        losses.append(loss.item())
        torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
        optimiser.param_groups[0]["lr"] = RATE * np.interp(step / steps, [0, 0.03, 0.3, 1], [0.05, 1, 1, 0.02])
        optimiser.step()
        optimiser.zero_grad()
        if (step + 1) % 50 == 0 or step + 1 == steps:
            moments = {f"{name}/{key}": part for name, w in weights.items() for key, part in optimiser.state[w].items()}
            save_tensors(kept, weights | moments, step=step + 1)
            print(f"Step {step + 1} of {steps}: loss {np.mean(losses[-50:]):.3f}", flush=True)


@torch.no_grad()
def mean_anls(t5: T5, tokenizer: Any, lessons: Sequence[Lesson], truths: Sequence[Sequence[str]]) -> float:
    answers = []
    for part in chunks(lessons, 16):
        texts = [tokens_of(taught, tokenizer) for taught in part]
        said = t5.generate(t5.memory(texts, t5.encode(texts)), ANSWER_TOKENS)
        answers += tokenizer.batch_decode(said, skip_special_tokens=True)
    return float(np.mean([score(*pair)[1] for pair in zip(truths, answers, strict=True)]))


def main(plan: Plan, arguments: Namespace) -> None:
    torch.set_flush_denormal(True)  # as in the study's kernel
    settings, folder = plan.settings, plan.out / "adapter"
    if "funsd" not in settings.data.sets:
        raise StudyError("The adapter is tuned on FUNSD. Give PROFILE=words DATA=<folder that holds funsd/>.")
    everything = settings.data.model_copy(update={"sets": {"funsd": SplitSizes()}})  # whatever share the study takes
    data, base = load_data(everything), locate(BASE)
    forms, held_out = data.train, data.validation
    model = load_weights(transformers.T5ForConditionalGeneration, base).cpu()
    model.to(torch.bfloat16 if settings.reader.bf16 else torch.float32).name_or_path = BASE
    tokenizer, steps = (
        load_tokenizer(base),
        min(STEPS, settings.data.questions or STEPS),
    )
    torch.manual_seed(0)
    adapted, t5 = peft.get_peft_model(model, peft.LoraConfig(**ADAPTER)), T5(model)
    code = source_hash(["import tools.words.tune"], template_root())
    version = fingerprint(
        steps,
        settings.reader.bf16,
        [e.key for e in forms],
        code,
    )
    tune(t5, tokenizer, forms, steps, folder / f"{version}.progress")

    adapted.peft_config["default"].save_pretrained(folder / NAME)
    halved = {name: weight.to(torch.bfloat16) for name, weight in peft.get_peft_model_state_dict(adapted).items()}
    save_file(halved, folder / NAME / "adapter_model.safetensors")
    whole = [Lesson(e.words or (), set(e.words or ()), e.question, e.gold) for e in held_out]
    papers = [from_paper(Random(f"validation {number}")) for number in range(len(whole))]
    scores = {
        "whole FUNSD validation pages": mean_anls(t5, tokenizer, whole, [e.answers for e in held_out]),
        "generated papers": mean_anls(t5, tokenizer, papers, [[paper.answer] for paper in papers]),
    }
    about = {"steps": steps, "bf16": settings.reader.bf16, "validation_questions": len(whole), "anls": scores}
    write_json(folder / NAME / "tuning.json", about | {"documents": sorted({f"funsd/{e.document_id}" for e in forms})})
    print(*(f"ANLS on {name}: {value:.3f}" for name, value in scores.items()), sep="\n")
    if scores["whole FUNSD validation pages"] < FIT or steps < STEPS:
        print(f"The shipped adapter stays: it takes a whole run that reaches {FIT}.")
    elif is_checkout(plan.root):
        shutil.copytree(folder / NAME, WEIGHTS / NAME, dirs_exist_ok=True)
        print("The shipped adapter is replaced.")
    else:
        print(f"To use this adapter, set reader.model={folder / NAME}.")
