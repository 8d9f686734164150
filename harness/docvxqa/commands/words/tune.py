"""`make adapter`: tune on a data set's training documents, score on validation documents, and ship what passes."""

import shutil
from argparse import Namespace
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import peft
import torch
import transformers
from docvxqa.commands.words.curricula import Curriculum, Exam, curricula_of
from docvxqa.commands.words.lessons import Lesson
from docvxqa.core.errors import StudyError
from docvxqa.core.folders import WEIGHTS, is_checkout
from docvxqa.models.finding import Model, locate
from docvxqa.models.loading import load_tokenizer, load_weights
from docvxqa.models.t5 import PROJECTIONS, T5, Tokens
from docvxqa.models.word_pages import question_ids, word_page
from docvxqa.store.code import code_hash
from docvxqa.store.files import fingerprint, write_json
from docvxqa.store.processes import chunks
from docvxqa.store.tensors import load_if_sound, save_tensors
from docvxqa.store.workers import run_in_parallel, worker_count
from docvxqa.study.plan import Plan
from safetensors.torch import load_file, save_file
from vxqa.scoring import score

BASE, WEIGHTS_FILE = "google/flan-t5-small", "adapter_model.safetensors"
ADAPTER = {"r": 16, "lora_alpha": 32, "target_modules": list(PROJECTIONS)}
STEPS, BATCH_SIZE, ANSWER_TOKENS = 700, 8, 40
FIT = 0.6  # the least score on whole validation pages for an adapter to be shipped


def tokens_of(taught: Lesson, tokenizer: Any) -> Tokens:
    page = word_page(taught.words, tokenizer, taught.question)
    kept = torch.tensor([word in taught.shown for word in page.words]).float()
    return page.asking(question_ids(taught.question, tokenizer), kept)


def tune(t5: T5, tokenizer: Any, curriculum: Curriculum, steps: int, kept: Path) -> None:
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
        lessons = [curriculum.lesson(rng) for _ in range(BATCH_SIZE)]
        texts = [tokens_of(taught, tokenizer) for taught in lessons]
        answers = [tokenizer(taught.answer)["input_ids"][:ANSWER_TOKENS] for taught in lessons]
        loss = t5.follow(t5.memory(texts, t5.encode(texts)), answers).mean()
        loss.backward()
        losses.append(loss.item())
        torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
        optimiser.param_groups[0]["lr"] = curriculum.rate * np.interp(
            step / steps, [0, 0.03, 0.3, 1], [0.05, 1, 1, 0.02]
        )
        optimiser.step()
        optimiser.zero_grad()
        if (step + 1) % 50 == 0 or step + 1 == steps:
            moments = {f"{name}/{key}": part for name, w in weights.items() for key, part in optimiser.state[w].items()}
            save_tensors(kept, weights | moments, step=step + 1)
            print(f"{curriculum.name}: step {step + 1} of {steps}: loss {np.mean(losses[-50:]):.3f}", flush=True)


@torch.no_grad()
def mean_score(t5: T5, tokenizer: Any, exam: Exam, metric: str) -> float:
    scores = []
    for part in chunks(exam, 16):
        texts = [tokens_of(taught, tokenizer) for taught, _ in part]
        said = t5.generate(t5.memory(texts, t5.encode(texts)), ANSWER_TOKENS)
        answers = tokenizer.batch_decode(said, skip_special_tokens=True)
        scores += [score(truths, answer) for (_, truths), answer in zip(part, answers, strict=True)]
    return float(np.mean(scores, axis=0)[["accuracy", "anls"].index(metric)])


def adapted_model(base: Model, start: str | None, bf16: bool) -> tuple[Any, T5]:
    model = load_weights(transformers.T5ForConditionalGeneration, base).cpu()
    model.to(torch.bfloat16 if bf16 else torch.float32).name_or_path = BASE
    torch.manual_seed(0)
    adapted = peft.get_peft_model(model, peft.LoraConfig(**ADAPTER))
    if start:
        peft.set_peft_model_state_dict(adapted, load_file(locate(start).folder / WEIGHTS_FILE))
    return adapted, T5(model)


def make_adapter(plan: Plan, curriculum: Curriculum) -> None:
    settings, base, folder = plan.settings, locate(BASE), plan.out / "adapter" / curriculum.name
    tokenizer, steps = load_tokenizer(base), min(STEPS, settings.data.questions or STEPS)
    adapted, t5 = adapted_model(base, curriculum.start, settings.reader.bf16)
    code = code_hash(__name__)
    version = fingerprint(curriculum.name, steps, settings.reader.bf16, curriculum.documents, code)
    tune(t5, tokenizer, curriculum, steps, folder.parent / f"{version}.progress")

    adapted.peft_config["default"].save_pretrained(folder)
    halved = {name: weight.to(torch.bfloat16) for name, weight in peft.get_peft_model_state_dict(adapted).items()}
    save_file(halved, folder / WEIGHTS_FILE)
    scores = {name: mean_score(t5, tokenizer, exam, curriculum.metric) for name, exam in curriculum.exams.items()}
    first = next(iter(curriculum.exams))
    about = {"steps": steps, "bf16": settings.reader.bf16, "validation_questions": len(curriculum.exams[first])}
    write_json(folder / "tuning.json", about | {curriculum.metric: scores, "documents": curriculum.documents})
    print(
        *(f"{curriculum.name}: {curriculum.metric} on {name}: {value:.3f}" for name, value in scores.items()), sep="\n"
    )
    if scores[first] < FIT or steps < STEPS:
        print(f"The shipped adapter stays: it takes a whole run that reaches {FIT}.", flush=True)
    elif is_checkout(plan.root):
        shutil.copytree(folder, WEIGHTS / curriculum.name, dirs_exist_ok=True)
        print("The shipped adapter is replaced.", flush=True)
    else:
        print(f"To use this adapter, set reader.model={folder}.", flush=True)


def main(plan: Plan, arguments: Namespace) -> None:
    if plan.settings.reader.traits.reads_words and not (WEIGHTS / plan.settings.reader.model).is_dir():
        raise StudyError(f"`make adapter` tunes only the shipped adapters, on {BASE}. Leave out reader.model.")
    torch.set_flush_denormal(True)  # as in the study's kernel
    jobs = [partial(make_adapter, plan, curriculum) for curriculum in curricula_of(plan.settings.data)]
    run_in_parallel(jobs, "adapters", worker_count() if len(jobs) > 1 else 1)
