import os
import subprocess
import sys
from functools import partial

import psutil
import pytest
from conftest import wait_for
from docvxqa.core.errors import StudyError
from docvxqa.store.workers import run_in_parallel

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked on Linux only")


def test_results_come_in_order_from_other_processes():
    numbers, workers = zip(
        *run_in_parallel([partial(lambda n: (n, os.getpid()), n) for n in range(9)], "", 2), strict=True
    )
    assert numbers == tuple(range(9)) and os.getpid() not in workers


def test_a_workers_refusal_reaches_the_user_as_it_is():
    def refuse():
        raise StudyError("No such page.")

    with pytest.raises(StudyError, match="^No such page.$"):
        run_in_parallel([int, refuse], "", 2)


@pytest.mark.slow
def test_workers_end_when_their_parent_is_killed():
    code = "import signal; from docvxqa.store.workers import *; run_in_parallel([signal.pause] * 2, '', 2)"
    parent = subprocess.Popen([sys.executable, "-c", code])
    wait_for(lambda: sum(child.num_threads() > 1 for child in psutil.Process(parent.pid).children()) == 2)
    workers = psutil.Process(parent.pid).children()
    parent.kill()
    parent.wait()
    wait_for(lambda: not any(w.is_running() and w.status() != psutil.STATUS_ZOMBIE for w in workers), seconds=60)
