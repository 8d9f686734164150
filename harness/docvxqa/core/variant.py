"""The name under which a study shows its mask, where that is not the paper's method."""

import re

PAPERS_NAME = re.compile(r"\b(DocVXQA|docvxqa)\b")
current = ""  # set when a notebook opens its study


def named(text: str) -> str:
    return PAPERS_NAME.sub(current, text) if current else text
