"""How many values of FUNSD's test forms the OCR reads exactly: `python -m docvxqa.commands.ocr_accuracy <DATA>`."""

import sys
import time
from pathlib import Path

from docvxqa.data.funsd import read_funsd
from docvxqa.data.lines import in_lines, words_in
from docvxqa.data.ocr import recognised
from docvxqa.data.words import holds


def squeezed(text: str) -> str:
    return "".join(text.lower().split())


def main(root: str) -> None:
    """A value is read if the words in its box hold it, but for case and spaces."""
    examples = read_funsd(Path(root, "funsd"), "testing_data") or []
    pages = {example.page_id: example.load_page for example in examples}
    started = time.process_time()
    words = {name: recognised(load()) for name, load in pages.items()}
    seconds = (time.process_time() - started) / len(pages)
    right = 0
    for example in examples:
        inside = [word for word in words[example.page_id] if any(holds(box, word) for box in example.answer_boxes)]
        seen = squeezed("".join(word.text for word in words_in(in_lines(inside))))
        right += any(squeezed(answer) in seen for answer in example.answers)
    print(f"{right} of {len(examples)} values on {len(pages)} forms are exact, in {seconds:.1f} core-seconds a page")


if __name__ == "__main__":
    main(*sys.argv[1:])
