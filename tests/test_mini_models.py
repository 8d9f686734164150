from docvxqa.core.folders import WEIGHTS
from docvxqa.data.generated import generated_examples
from docvxqa.models.finding import locate
from docvxqa.study.plan import read_manifest
from test_stored_files import OLD


def test_the_models_that_stored_runs_name_are_as_they_were():
    revisions = read_manifest(OLD / "table5")["models"]
    assert {"reader": locate("mini-reader").revision, "prior": locate("mini-colpali").revision} == revisions


def test_the_faded_set_is_hard_but_not_hopeless(reader):
    faded = generated_examples("faded", "test", 200)
    right = [
        answer == example.gold for answer, example in zip(reader.answer(reader.prepare(faded)), faded, strict=True)
    ]
    assert 0.5 <= sum(right) / len(right) <= 0.85


def test_the_shipped_weights_are_small():
    sizes = {path.relative_to(WEIGHTS).as_posix(): path.stat().st_size for path in WEIGHTS.rglob("*.*")}
    assert sum(sizes.pop(name) for name in list(sizes) if name.startswith("main-")) < 10_000_000
    for profile in ("words", "receipts", "main"):  # each real reader has a budget of its own
        own = [sizes.pop(name) for name in list(sizes) if profile in name]
        assert 0 < sum(own) < 15_000_000
    assert sum(sizes.values()) < 10_000_000 and max(sizes.values()) < 3_000_000
