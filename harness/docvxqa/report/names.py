"""Plain names for what the rows name by ids."""

import math
from typing import Any

import pandas as pd
from docvxqa.analysis import deciding
from docvxqa.core.columns import MATCHED, MATCHED_TO_MASK
from docvxqa.core.data_sets import data_set
from docvxqa.core.errors import counted
from docvxqa.core.variant import named

METHODS = {
    "unmasked-base": "Whole page, base model",
    "unmasked-trained": "Whole page, trained model",
    "docvxqa": "DocVXQA",
    "raw-attention": "Raw attention",
    "rollout": "Attention rollout",
    "grad-cam": "Grad-CAM",
    "prior": "The prior (sees the right answer)",
    "random": "Random patches",
    "random-anywhere": "Random patches, blank ones too",
    "evidence": "The true evidence",
    "answer-alone": "The answer alone",
    "attention-row": "Attention with its row",
    "answer-lookup": "Answer look-up",
    "relative-attention": "Relative attention",
    "occlusion": "Occlusion",
    "prior-said": "The prior, with the model's answer",
    "context-cite": "ContextCite",
    "released-boxes": "DocVXQA, with the released rule for boxes",
    "our-boxes": "DocVXQA, with our rule for boxes",
    "bare-mask": "DocVXQA, with its blank patches",
    "cold": "S+M+TI from a cold start",
    "warm-only": "A copy of the prior",
    "S": "Sufficiency alone (S)",
    "S+M": "With the size penalty (S+M)",
    "S+M+TI": "With the prior too (S+M+TI)",
}
IN_SENTENCES = {
    "prior": "the prior",
    "answer-lookup": "the answer look-up",
    "prior-said": "the prior of the model's own answer",
}
JUDGES = {
    "base": "the base model",
    "trained": "the trained model",
    "second": "the second judge",
    "pixels": "the pixel judge",
    "none": "nobody",
}
READERS = {
    "main-reader": "a small Pix2Struct and a small ColPali",
    "mini-reader-2": "small stand-in models",
    "words-adapter": "flan-t5-small, which reads words and not pixels",
    "receipts-adapter": "flan-t5-small, which reads words and not pixels",
    "HuggingFaceTB/SmolVLM-256M-Instruct": "SmolVLM-256M, frozen",
}


def method_name(method: str) -> str:
    return named(METHODS.get(method, method))


def set_name(dataset: str) -> str:
    return data_set(dataset).title


def in_a_sentence(method: str) -> str:
    if method in IN_SENTENCES:
        return IN_SENTENCES[method]
    return (
        method_name(method)
        if method in ("grad-cam", "context-cite") or method not in METHODS
        else METHODS[method].lower()
    )


def setting_name(line: Any) -> str:
    if line.setting == MATCHED:
        return "the prior's mean area"
    if line.setting == MATCHED_TO_MASK:
        return "the mask's mean area"
    area = getattr(line, "area", math.nan)
    parts = [
        (area, f"{area * 100:g}% of the page"),
        (line.cut, f"cut at {line.cut:g}"),
        (line.threshold, f"threshold {line.threshold:g}"),
        (line.k, counted(line.k, "box", "boxes")),
    ]
    return ", ".join(text for value, text in parts if pd.notna(value)) or "the whole page"


def at_areas(rows: pd.DataFrame) -> str:
    areas = sorted(deciding(rows).area.dropna().unique())
    return f"With {', '.join(f'{area * 100:g}%' for area in areas)} of the page kept."
