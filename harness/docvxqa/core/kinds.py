"""The kinds of reader, and what the study must know of each before it loads one."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Kind:
    label: str  # stands before the model's name, above a table
    model_types: tuple[str, ...] = ()  # that its model's configuration may name; any, if empty
    trains: bool = False  # whether mask training changes the reader too
    reads_words: bool = False
    is_light: bool = False  # small enough for a copy on each core
    is_papers: bool = False  # the paper's architecture, to which every switch of the audit applies


KINDS = {
    "pix2struct": Kind("Pix2Struct", ("pix2struct",), trains=True, is_papers=True),
    "smolvlm": Kind("a frozen stand-in,", ("idefics3", "smolvlm")),
    "words": Kind("reads words and not pixels,", ("t5",), trains=True, reads_words=True, is_light=True),
}
OWN = Kind("the user's own,")
