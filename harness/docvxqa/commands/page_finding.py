"""How often `explain` finds the right page of ten: `python -m docvxqa.commands.page_finding <DATA> test`.

Each question's page is joined with nine from other documents. Real pages are read by OCR, as a scan would be.
"""

import sys
from collections.abc import Sequence
from random import Random
from typing import Any, cast

import numpy as np
from docvxqa.commands.words.papers import random_paper
from docvxqa.core.settings import SetSettings
from docvxqa.data.catalogue import load_data
from docvxqa.data.ocr import recognised
from docvxqa.explaining.searching import MEANING, fits, indexed, retriever
from docvxqa.models.ocr import OcrPrior
from docvxqa.store.profiles import load_settings

PAGES, RECEIPTS = 10, 200
ASKED = ("What is the total at {}?", "When did I shop at {}?", "How much did {} charge?")


def found_first(pages: dict[str, Any], asked: Sequence[tuple[str, str, str]], prior: Any, meaning: float) -> float:
    """`asked` has each question with its page and its document. `pages` has each page's document and index."""
    right = []
    for number, (question, page, document) in enumerate(asked):
        others = Random(number).sample([index for owner, index in pages.values() if owner != document], PAGES - 1)
        right.append(fits([*others, pages[page][1]], question, prior, meaning).argmax() == PAGES - 1)  # a tie is a miss
    return float(np.mean(right))


def main(root: str, split: str, *weights: str) -> None:
    """`validation` takes the documents that are not tested on, and may be given weights of meaning to try."""
    settings = load_settings("smolvlm", [f"data.root={root}"])
    sets = {"docvqa": SetSettings(), "funsd": SetSettings(train=0)}
    data, prior = load_data(settings.data.model_copy(update={"sets": sets})), cast(OcrPrior, retriever(settings.prior))
    examples, collections = data.test if split == "test" else data.train + data.validation, {}
    for name in sets:
        own = [example for example in examples if example.dataset == name]
        firsts = {example.page_id: example for example in own}
        pages = {page: (e.document_id, indexed(recognised(e.load_page()), prior)) for page, e in firsts.items()}
        collections[name] = pages, [(e.question, e.page_id, e.document_id) for e in own]
    papers = [random_paper(Random(f"{split} {number}")) for number in range(RECEIPTS)]
    shops = {paper.lines[0][0]: paper for paper in papers}
    collections["generated receipts"] = (
        {shop: (shop, indexed(paper.words()[0], prior)) for shop, paper in shops.items()},
        [(ASKED[number % len(ASKED)].format(shop.title()), shop, shop) for number, shop in enumerate(shops)],
    )
    for name, (pages, asked) in collections.items():
        shares = [f"{found_first(pages, asked, prior, float(weight)):.2f}" for weight in weights or [str(MEANING)]]
        print(
            f"{name}: {len(asked)} questions on {len(pages)} pages; the right page comes first for", *shares, flush=True
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
