from docvxqa.data.generated import GENERATED, generated_examples
from docvxqa.files import WEIGHTS
from docvxqa.loading import load_prior
from docvxqa.pretrain.checks import check_models


def test_the_shipped_models_are_fit_for_the_study_on_unseen_pages(reader):
    checks = check_models(
        reader, load_prior("mini-colpali"), {n: generated_examples(n, "test", 200) for n in GENERATED}
    )
    assert checks.passed.all(), checks


def test_the_shipped_weights_are_small():
    assert sum(path.stat().st_size for path in WEIGHTS.rglob("*.*")) < 10_000_000
