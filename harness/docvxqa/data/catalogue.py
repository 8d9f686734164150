"""From the data settings to train, validation and test questions."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import zip_longest
from pathlib import Path

from docvxqa.core.data_sets import DATA_SETS, GENERATED
from docvxqa.core.errors import StudyError
from docvxqa.core.settings import DataSettings
from docvxqa.data.cord import cord_splits
from docvxqa.data.cord_source import DEFAULT_ROOT, fetch_cord
from docvxqa.data.cord_typeset import typeset_splits
from docvxqa.data.docvqa import read_folder, read_hub
from docvxqa.data.funsd import read_funsd
from docvxqa.data.generated import generated_examples
from docvxqa.data.pages import PageFile
from docvxqa.data.pfl import read_pfl
from docvxqa.data.splits import Splits, hold_out, official_splits, sample, sample_in_runs, split_in_three
from docvxqa.data.user_questions import MOST_CHARACTERS, from_function, questions_and_notes, questions_file
from vxqa.example import SPLITS, Example, Split

# The reader, the part to train on and the part to report on. DocVQA's test answers are hidden.
SOURCES: dict[str, tuple[Callable[[Path, str], list[Example] | None], str, str]] = {
    "docvqa": (read_folder, "train", "val"),
    "funsd": (read_funsd, "training_data", "testing_data"),
    "pfl": (read_pfl, "train", "val"),
}


@dataclass(frozen=True)
class Data:
    train: list[Example]
    validation: list[Example]
    test: list[Example]
    notes: list[str]  # what was left out or done differently, for the reader of the results
    places: dict[str, int] = field(default_factory=dict, compare=False)  # of the test questions, as a loader batches

    def in_file_order(self, examples: Sequence[Example]) -> list[Example]:
        return sorted(examples, key=lambda example: self.places.get(example.key, -1))

    def question(self, name: str) -> Example:
        """A test question, by its id or by `dataset/id`."""
        found = [e for e in self.test if e.key == name] or [e for e in self.test if e.question_id == str(name)]
        if len(found) != 1:
            names = [example.key for example in found or self.test[:1]]
            raise StudyError(
                f"{'Several' if found else 'No'} test questions have the id {name!r}. Name one as {' or '.join(names)}."
            )
        return found[0]

    def without(self, keys: Container[str]) -> "Data":
        train, validation = ([e for e in split if e.key not in keys] for split in (self.train, self.validation))
        return replace(self, train=train, validation=validation)


def generated_splits(name: str, settings: DataSettings) -> Splits:
    sizes = settings.sets[name]
    if settings.root and questions_file(Path(settings.root, name)):
        raise StudyError(
            f"{name} is the name of a generated data set, and also of your folder {Path(settings.root, name)}. "
            "Rename the folder, and give its new name in data.sets."
        )
    if any(getattr(sizes, split) is None for split in SPLITS):
        raise StudyError(
            f"The generated set {name} is endless. Give data.sets.{name} a train, validation and test size."
        )
    return {split: generated_examples(name, split, getattr(sizes, split)) for split in SPLITS}


def user_splits(name: str, settings: DataSettings, notes: list[str]) -> Splits:
    if ":" in name:
        return from_function(name)
    if settings.root is None or not (table := questions_file(Path(settings.root, name))):
        built_in = ", ".join(DATA_SETS)
        raise StudyError(
            f"The data set {name!r} is not one of {built_in}. Give DATA=<folder> that holds {name}/questions.csv."
        )
    splits, told = questions_and_notes(name, table)
    notes += told
    return splits


def published_splits(name: str, settings: DataSettings, training: bool, notes: list[str]) -> Splits | None:
    reader, training_part, test_part = SOURCES[name]
    if name == "docvqa" and settings.hub:
        read = partial(read_hub, settings.hub)
    elif settings.root is None:
        raise StudyError(f"This profile reads real pages. Give DATA=<folder>, where the folder holds {name}/.")
    elif not Path(settings.root).is_dir():
        raise StudyError(f"The data folder {settings.root} does not exist. Give DATA=<folder> that holds {name}/.")
    else:
        read = partial(reader, Path(settings.root, name))
    if (test := read(test_part)) is None:
        return None
    train = [] if not training else None if settings.split_val and name == "docvqa" else read(training_part)
    if train is None:
        notes.append(f"{name}: its `{test_part}` part alone is used, and split by document in three.")
        return split_in_three(test)
    if settings.official_split:
        return official_splits(train, test, settings.sets[name].validation or 0)
    splits = hold_out(train, test)
    if dropped := len(train) - len(splits["train"]) - len(splits["validation"]):
        notes.append(f"{name}: {dropped:,} training questions are left out, because their documents are tested on.")
    return splits


def cord_folder(settings: DataSettings) -> Path:
    """Without a data folder, the receipts are fetched."""
    folder = Path(settings.root or DEFAULT_ROOT, "cord")
    if settings.root is None:
        fetch_cord(folder, settings.mirror)
    return folder


def real_splits(name: str, settings: DataSettings, training: bool, notes: list[str]) -> Splits | None:
    if name in SOURCES:
        return published_splits(name, settings, training, notes)
    if name not in ("cord", "cord-typeset"):
        return user_splits(name, settings, notes)
    splits = cord_splits(cord_folder(settings))
    return splits if name == "cord" else typeset_splits(splits, notes)


def check_usable(example: Example) -> None:
    if not example.answers:
        raise StudyError(f"Question {example.key} has no answers, so it cannot be scored. Use a labelled split.")
    if max(map(len, (example.question, *example.answers))) > MOST_CHARACTERS:
        raise StudyError(f"Question {example.key}, or its answer, has over {MOST_CHARACTERS:,} characters. Shorten it.")
    if isinstance(example.load_page, PageFile) and not example.load_page.path.is_file():
        raise StudyError(f"The page {example.load_page.path} of question {example.key} is missing. Put it there.")


def load_data(settings: DataSettings, training: bool = True, in_runs: int = 1) -> Data:
    """Without `training`, the train split is empty. So is the validation split, unless all pages are generated.

    A sample of the test questions is made of runs of `in_runs` questions that follow one another in their file.
    """
    found: list[Splits] = []
    notes: list[str] = []
    tested: list[Example] = []
    for name, sizes in settings.sets.items():
        if name in GENERATED:
            found.append(generated_splits(name, settings))
        elif splits := real_splits(name, settings, training, notes):
            found.append({s: sample(splits[s], getattr(sizes, s), settings.per_document) for s in SPLITS})
            if in_runs > 1:
                found[-1]["test"] = sample_in_runs(splits["test"], sizes.test, in_runs)
            tested += (found[-1] if in_runs > 1 else splits)["test"]
        else:
            notes.append(f"{name} is left out: the data folder has no {name}/ in its official layout.")

    def gathered(split: Split) -> list[Example]:
        """The cap on questions is shared between the sets in turn."""
        turns = zip_longest(*(splits[split] for splits in found))
        chosen = [example for turn in turns for example in turn if example][: settings.questions]
        return sorted(chosen, key=lambda example: list(settings.sets).index(example.dataset))

    train = gathered("train") if training else []
    validation = gathered("validation") if training or set(settings.sets) <= set(GENERATED) else []
    data = Data(train, validation, gathered("test"), notes, {e.key: place for place, e in enumerate(tested)})
    if data.test and training and not data.train:
        raise StudyError("There are test questions, but none to train on. Add some, or evaluate SET=run=shipped.")
    if not data.test:
        wanted = " or ".join(f"{name}/" for name in settings.sets) or "a data set"
        raise StudyError(
            f"No questions to train and test on: {settings.root} needs {wanted}, laid out as in docs/data.md."
        )
    for example in data.train + data.validation + data.test:
        check_usable(example)
    return data
