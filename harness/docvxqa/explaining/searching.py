"""Which of a document's pages a question is about."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from docvxqa.core.errors import StudyError
from docvxqa.core.settings import PriorSettings
from docvxqa.data.lines import in_lines
from docvxqa.data.pages import Document
from docvxqa.models.loading import load_prior
from docvxqa.models.ocr import OcrPrior, text_of
from docvxqa.models.word_pages import terms_of
from jaxtyping import Float
from rapidfuzz import fuzz, process
from tqdm.auto import tqdm
from vxqa.example import Word

MAX_PAGES = 300
LIKE = 80  # per cent: a word that OCR has misread in a letter still counts
MEANING = 4.0  # the weight of the best phrase's likeness in meaning, beside the words that match
# On a page these are rare enough to count, and they say nothing of it.
FRAME = re.compile(
    "what|which|who|whom|whose|when|where|why|how|is|are|was|were|be|do|does|did|the|an?|of|in|on|at|to|for|from|by|"
    "with|and|or|as|this|that|it|its|there|much|many|given|mentioned|written|name"
)
retriever = lru_cache(maxsize=1)(load_prior)


@dataclass(frozen=True)
class PageIndex:
    terms: set[str]
    phrases: Float[np.ndarray, "phrases width"]  # their sentence embeddings


def indexed(words: Sequence[Word], prior: OcrPrior) -> PageIndex:
    lines = [text_of(phrase) for line in in_lines(words) for phrase in line]
    return PageIndex(terms_of(" ".join(lines)), prior.embed(lines or [""]).astype(np.float16))


def fits(pages: Sequence[PageIndex], question: str, prior: OcrPrior, meaning: float = MEANING) -> np.ndarray:
    """A word of the question counts the more, the fewer pages have it, so that a shop's name outweighs "total"."""
    terms = sorted(term for term in terms_of(question) if not FRAME.fullmatch(term))
    found = np.array(
        [process.cdist(terms, [*page.terms, ""], scorer=fuzz.ratio, score_cutoff=LIKE).max(1) for page in pages]
    )
    found = (found / 100) ** 2
    rarity = np.log((len(pages) + 1) / (found.sum(0) + 0.5))
    (asked,) = prior.embed([question])
    return found @ rarity / np.log(len(pages) + 1) + meaning * np.array(
        [(page.phrases @ asked).max() for page in pages]
    )


@lru_cache(maxsize=1)
def index_of(document: Document, settings: PriorSettings) -> list[Any]:
    """Filled page by page, and kept for the next question. It holds no picture."""
    return []


def ranked_pages(document: Document, question: str, settings: PriorSettings) -> list[int]:
    """The page numbers, the best first."""
    if (count := document.count()) > MAX_PAGES:
        raise StudyError(
            f"{document.name} has {count} pages, and at most {MAX_PAGES} are searched. Split it, or name a page."
        )
    prior: Any = retriever(settings)
    pages, by_words = index_of(document, settings), isinstance(prior, OcrPrior)
    for number in tqdm(range(len(pages) + 1, count + 1), "Reading pages", leave=False, delay=1):
        if by_words:
            pages.append(indexed(document.view(number).words, prior))
        else:
            pages.append(prior.embed_page(document.page(number))[1].half().cpu())
    scores = fits(pages, question, prior) if by_words else prior.fits(pages, question)
    return (np.argsort(-scores, kind="stable") + 1).tolist()
