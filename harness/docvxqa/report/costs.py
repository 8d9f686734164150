"""What an explainer's map costs."""

import time

from docvxqa.core.settings import SLOW_RIVALS
from docvxqa.store.code import package_code
from docvxqa.store.files import fingerprint, write_text
from docvxqa.store.memo import forgetting
from docvxqa.study.study import Study
from vxqa.evaluate import Explainer

TIMED = 8  # questions


def timed(study: Study, explainer: Explainer) -> float:
    """With no pass remembered."""
    batch = study.base().prepare(study.data.test[-min(TIMED, study.settings.evaluate.batch_size) :])
    started = time.perf_counter()
    with forgetting():
        explainer.maps(batch)
    return (time.perf_counter() - started) / len(batch.examples)


def seconds_per_question(study: Study, explainer: Explainer) -> float:
    """The rivals that ask the judge many times are timed once for each model and code."""
    if explainer.method not in SLOW_RIVALS:
        return timed(study, explainer)
    name = fingerprint(explainer.method, study.settings.model_dump(), study.plan.models, package_code())
    if not (path := study.plan.cache / f"{name}.seconds").exists():
        write_text(path, str(timed(study, explainer)))
    return float(path.read_text(encoding="utf-8"))
