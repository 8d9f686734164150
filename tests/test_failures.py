"""Each way that a run can fail gets one line, with its cause and a remedy."""

import errno
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading

import nbformat
import pytest
import tiny
import torch
from conftest import ROOT, make, run_study, succeeded, wait_for
from docvxqa.core.errors import StudyError
from docvxqa.store import files, processes
from docvxqa.store.git import git
from docvxqa.store.profiles import load_settings
from docvxqa.study.devices import device_notes
from docvxqa.study.kernel import kernel
from docvxqa.study.stopwatch import stopwatch
from filelock import FileLock


@pytest.mark.parametrize(
    "code, message",
    [
        ("import os; os.kill(os.getpid(), 9)", "kernel was killed, most likely for lack of memory. Lower"),
        ("from docvxqa.store.workers import *; run_in_parallel([lambda: os._exit(9)], '', 2)", "worker was killed"),
        ("import torch; torch.empty(2**50)", "Memory ran out"),
        ("raise PermissionError(13, 'Permission denied', 'out')", "Permission denied: 'out'. Check the path"),
        ("raise RuntimeError('cannot save: No space left on device (os error 28)')", "free disk space"),
    ],
)
@pytest.mark.slow
def test_a_failure_inside_a_notebook(code, message):
    notebook = nbformat.read(ROOT / "notebooks/01_priors.ipynb", 4)
    notebook.cells = [nbformat.v4.new_code_cell(code)]
    with pytest.raises(StudyError, match=f"^[^\n]*{message}[^\n]*finished work is kept.$"), kernel() as shared_kernel:
        shared_kernel.run_notebook(notebook, {})


@pytest.mark.parametrize(
    "given, meant", [("a$bc", "a$bc"), ("a$$bc", "a$bc"), ("$(PROFILE)/x", "main/x"), ("a #b 'c", "a #b 'c")]
)
def test_a_dollar_in_a_variable_stays_text_unless_it_is_makes_own(given, meant):
    assert succeeded(make("--eval", 'shown: ; @printf %s "$$OUT"', "shown", f"OUT={given}")) == meant


def test_a_second_run_says_that_it_waits(tmp_path, capsys):
    def second():
        with files.locked(tmp_path / ".lock", lambda: print("Another run is writing")):
            entered.append(True)

    entered, said = [], []
    with FileLock(tmp_path / ".lock"):
        (thread := threading.Thread(target=second)).start()
        wait_for(lambda: said.append(capsys.readouterr().out) or "Another run is writing" in "".join(said))
        assert not entered
    thread.join()
    assert entered


def test_without_flock_the_marker_of_a_job_on_another_node_runs_out(tmp_path, monkeypatch):
    def no_flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", no_flock)
    monkeypatch.setattr(files, "LEASE", 0.2)
    with files.locked(tmp_path / "run.lock"):
        marker = (tmp_path / "run.lease").read_text()
    (tmp_path / "run.lease").write_text(marker.replace(socket.gethostname(), "another-node"))
    waited = []
    with files.locked(tmp_path / "run.lock", lambda: waited.append(True)):
        assert waited and "another-node" not in (tmp_path / "run.lease").read_text()


def test_a_stopped_attempts_time_counts_until_the_stage_is_done(tmp_path):
    note = tmp_path / "seconds"
    note.write_text("3600")
    with pytest.raises(KeyboardInterrupt), stopwatch(note, every=0.01):
        wait_for(lambda: float(note.read_text()) > 3600)
        raise KeyboardInterrupt
    noted = float(note.read_text())
    with stopwatch(note) as elapsed:
        assert elapsed() >= noted > 3600
    assert not note.exists()


def test_every_stage_runs_at_the_smallest_sizes(tmp_path):
    sizes = (
        "train.steps=1 train.warm_steps=1 train.checks=1 train.batch_size=1 train.head_width=4 evaluate.k=1 "
        "evaluate.ks=[1] evaluate.areas=[0.001] evaluate.batch_size=1 evaluate.masks_per_pass=1 evaluate.rivals=[] "
        "discrepancies.questions=1 fidelity.questions=1 fidelity.evidence_questions=1 fidelity.areas=[0.001] "
        "fidelity.ks=[1] fidelity.randomised=[] fidelity.minimality_weights=[0]"
    )
    given = ["PROFILE=smoke", "QUESTIONS=1", f"SET={sizes}", f"OUT={tmp_path}"]
    said = succeeded(run_study("check", *given)) + succeeded(run_study("fidelity", "repro", *given))
    assert "A training step takes" in said and "report: done" in said


@pytest.mark.parametrize(
    "gpus, driver, told",
    [(2, True, None), (0, True, "cannot use the driver"), (0, False, "has no NVIDIA driver")],
)
def test_a_paper_run_on_the_cpu_or_with_too_few_gpus_is_told_so(tmp_path, monkeypatch, gpus, driver, told):
    settings = load_settings("paper-docvqa", [f"reader.model={tiny.pix2struct(tmp_path)}"])
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(shutil, "which", lambda _: driver)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    notes = device_notes(settings)
    assert told in notes[0] if told else not notes
    if gpus:
        monkeypatch.setenv("LOCAL_WORLD_SIZE", "3")
        with pytest.raises(StudyError, match="3 processes for 2 GPUs.*PROCESSES=2"):
            device_notes(settings)


@pytest.mark.parametrize("variable, value", [("SLURM_GPUS_ON_NODE", "5"), ("CUDA_VISIBLE_DEVICES", "0,1")])
def test_a_job_that_was_given_gpus_and_cannot_use_them_stops_with_the_remedy(monkeypatch, variable, value):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", None)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setenv(variable, value)
    with pytest.raises(StudyError, match="given GPUs.*without CUDA.*rm -r .venv && make setup CONDA="):
        device_notes(load_settings("smoke"))


def test_a_long_wait_for_other_processes_is_told(monkeypatch, capfd):
    monkeypatch.setattr(processes, "PATIENCE", 0.01)
    said = []
    with processes.telling_if_long("the others"):
        wait_for(lambda: said.append(capfd.readouterr().err) or "still waiting for the others" in "".join(said))


@pytest.mark.parametrize(
    "version, before, builds",
    [
        ((3, 10), None, False),
        ((3, 15), None, False),
        ((3, 12), None, True),
        ((3, 12), "broken", True),
        ((3, 12), "stopped", True),
        ((3, 12), "whole", False),
    ],
)
def test_set_up_refuses_other_pythons_and_rebuilds_a_half_built_environment(tmp_path, version, before, builds):
    """This `python3` tells the version that it is given, and only pretends to install."""
    shutil.copy(ROOT / "Makefile", tmp_path)
    pretend = f'exec "{sys.executable}" -c "import sys; sys.version_info = {(*version, 0)}; $2"'
    build = 'mkdir -p .venv/bin; cp "$0" .venv/bin/python; touch built'
    (tmp_path / "python3").write_text(f'#!/bin/sh\ncase "$1 $2" in -c*) {pretend};; "-m venv") {build};; esac\n')
    (tmp_path / "python3").chmod(0o755)
    if before:
        (tmp_path / ".venv/bin").mkdir(parents=True)
    if before in ("stopped", "whole"):
        shutil.copy(tmp_path / "python3", tmp_path / ".venv/bin/python")
    if before == "stopped":
        (tmp_path / ".venv.unfinished").touch()
    environment = {"PATH": f"{tmp_path}:{os.defpath}"}
    result = subprocess.run(["make", "setup", "CONDA="], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (tmp_path / "built").exists() == builds and (tmp_path / ".venv/.ready").exists() == (version == (3, 12))
    assert version == (3, 12) or result.stderr.startswith("docvxqa needs Python 3.11 to 3.14")


def test_the_slurm_job_queues_itself_again_when_its_time_is_nearly_up(tmp_path):
    for name, body in {"make": "exec sleep 60", "scontrol": ""}.items():
        (tmp_path / name).write_text(f'#!/bin/sh\necho "$@" > {name}.tmp; mv {name}.tmp {name}.called\n{body}\n')
        (tmp_path / name).chmod(0o755)
    slurm = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SLURM_JOB_ID": "7", "SLURM_GPUS_ON_NODE": "5"}
    command = ["bash", ROOT / "params/cluster.sbatch", "table1", "DATA=/my data"]
    job = subprocess.Popen(command, cwd=tmp_path, env=slurm, start_new_session=True)
    wait_for((tmp_path / "make.called").exists)
    job.send_signal(signal.SIGUSR1)
    assert job.wait() == 0
    os.killpg(job.pid, signal.SIGKILL)  # as Slurm does
    called = [(tmp_path / f"{name}.called").read_text() for name in ("make", "scontrol")]
    assert called == ["PROCESSES=5 table1 DATA=/my data\n", "requeue 7\n"]


def test_a_card_that_torch_has_no_kernels_for_is_told_in_one_line(monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nand more")

    processes.check_device("cpu")
    monkeypatch.setattr(torch, "ones", no_kernel)
    with pytest.raises(StudyError, match="^This torch cannot compute on cuda .CUDA error: no kernel image[^\n]*$"):
        processes.check_device("cuda")


def test_a_kernel_listens_on_no_port():
    with kernel() as shared_kernel:
        assert shared_kernel.manager.transport == "ipc"


@pytest.mark.slow
def test_under_several_processes_a_mistake_is_still_one_line():
    result = make("priors", "PROCESSES=2", "SET=train.step=3")
    said, _ = result.stderr.splitlines()  # the second is Make's own
    assert result.returncode and said.startswith("docvxqa: There is no setting 'train.step'")


def test_without_git_a_fetch_names_it(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(StudyError, match="needs git, which is not on PATH"):
        git("--version")
