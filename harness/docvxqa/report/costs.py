"""What an explainer's map costs."""

import time

from docvxqa.store.memo import forgetting
from docvxqa.study.study import Study
from vxqa.evaluate import Explainer

TIMED = 8  # questions


def seconds_per_question(study: Study, explainer: Explainer) -> float:
    """With no pass remembered."""
    batch = study.base().prepare(study.data.test[-min(TIMED, study.settings.evaluate.batch_size) :])
    started = time.perf_counter()
    with forgetting():
        explainer.maps(batch)
    return (time.perf_counter() - started) / len(batch.examples)
