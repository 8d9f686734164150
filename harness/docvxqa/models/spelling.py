"""Gives an answer back the page's own spelling. T5 has no token for many signs, such as < and Ł, and drops them."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from docvxqa.models.word_pages import GAP, LINE_END


@lru_cache(maxsize=4096)
def as_read(letter: str, tokenizer: Any) -> str:
    ids = tokenizer(letter, add_special_tokens=False)["input_ids"]
    return "".join(tokenizer.decode(ids, skip_special_tokens=True).split())


def without_marks(answer: str, page: str) -> str:
    """The marks that we put at gaps and at the ends of lines, unless the page itself says this."""
    is_marks_alone = not answer.strip(f"{GAP}{LINE_END} ")
    if answer in page and not is_marks_alone:
        return answer
    return (
        " ".join(re.sub(f"[{GAP}{LINE_END}]", " ", answer).split()) if GAP in answer or LINE_END in answer else answer
    )


def as_on_page(answer: str, saw_unknown: bool, words: Sequence[str], tokenizer: Any) -> str:
    """`saw_unknown` tells whether the model itself wrote the token for an unknown sign."""
    page = " ".join(words)
    answer = without_marks(answer, page)
    odd = {letter for letter in set(page) - {" "} if as_read(letter, tokenizer) != letter}
    if not odd or not answer:
        return answer
    read = [(place, seen) for place, letter in enumerate(page) for seen in as_read(letter, tokenizer)]
    lost = re.escape("".join(letter for letter in odd if not as_read(letter, tokenizer))) or r"\0"
    signs = re.escape("".join(letter for letter in odd if unicodedata.category(letter) in ("Sm", "Sc"))) or r"\0"
    spellings = []
    for match in re.finditer(re.escape("".join(answer.split())), "".join(seen for _, seen in read)):
        start, end = read[match.start()][0], read[match.end() - 1][0] + 1
        # Lost letters that touch the answer are part of it, and so is a lost sign that stands alone before it.
        start -= len(re.search(rf"(?:(?<!\S)[{signs}] )?[{lost}]*$", page[max(start - 20, 0) : start])[0])  # type: ignore[index]
        end += len(re.match(f"[{lost}]*", page[end:])[0])  # type: ignore[index]
        if not (page[start - 1 : start].isalnum() or page[end : end + 1].isalnum()):
            spellings.append(page[start:end])
    changed = [spelling for spelling in spellings if odd & set(spelling)]
    return changed[0] if changed and (saw_unknown or len(changed) == len(spellings)) else answer
