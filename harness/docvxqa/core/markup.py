"""A user's text, such as a data set's name, stays text in Markdown."""

import html
import re
from dataclasses import dataclass

MARKUP = re.compile(r"[\\`*|~$]|(?<!\w)_|_(?!\w)|(?<=\])[(\[]")  # an interval's brackets make no link by themselves


def escaped(text: object) -> str:
    return MARKUP.sub(r"\\\g<0>", html.escape(" ".join(str(text).split()), quote=False))


@dataclass(frozen=True)
class Sentence:
    """Plain text that a notebook shows as a paragraph."""

    data: str

    def _repr_markdown_(self) -> str:
        return escaped(self.data)
