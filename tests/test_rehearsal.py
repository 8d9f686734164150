"""docs/full-scale.md from an empty cache: small random models, laid out on a hub as the real ones are.

Its commands run as they are printed, but for the data's path and the number of processes. The profile is made small.
"""

import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import psutil
import pytest
import tiny
import torch
import yaml
from conftest import ROOT, make_command
from docvxqa.commands.bench.workload import FONT, reader_settings
from docvxqa.store.rows import read_rows
from hub import serving

COMMANDS = re.findall(r"^(?:make|sbatch) .*", (ROOT / "docs/full-scale.md").read_text(encoding="utf-8"), re.MULTILINE)
BASE = "vidore/colpaligemma-3b-pt-448-base"
SMALL = {
    "reader": {"max_patches": 64, "max_answer_tokens": 3, "bf16": False},
    "data": {"loaders": 1},
    "train": {"head_width": 16, "steps": 2, "checks": 1, "warm_steps": 2},
    "evaluate": {"thresholds": [0.7], "baseline_thresholds": [0.5], "areas": [0.25], "ks": [1, 3]},
    "fidelity": {
        "areas": [0.1, 0.25],
        "randomised": [1],
        "prior_weights": [5],
        "minimality_weights": [0.5],
        "train": True,
    },
}
PARTS = ("models", "make check", "OUT=trial", "checkpoint=", "PROCESSES=5", "LAUNCH=", "sbatch")
PATIENCE = 600  # seconds, after which a command is taken to hang


def printed(part):
    (command,) = [line for line in COMMANDS if part in line]
    return command


class Auditor:
    def __init__(self, folder):
        self.study = folder / "study"
        subprocess.run([sys.executable, "-m", "docvxqa", "init", self.study], check=True)
        profile = yaml.safe_load((path := self.study / "params/paper-docvqa.yaml").read_text())
        path.write_text(yaml.safe_dump(profile | {name: profile[name] | SMALL[name] for name in SMALL}))
        self.data = tiny.docvqa(folder / "data")
        self.environment = {name: value for name, value in make_command()[1].items() if not name.startswith("HF_")}
        self.environment |= {"HF_HOME": str(folder / "cache"), "CUDA_VISIBLE_DEVICES": "", "no_proxy": "127.0.0.1"}

    def run(self, command, fails=False, **variables):
        command = command.replace("=/data", f"={self.data}").replace("PROCESSES=5", "PROCESSES=2")
        command = command.replace("sbatch params", "bash params").replace(".venv/bin", str(Path(sys.executable).parent))
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        job = subprocess.Popen(shlex.split(command), cwd=self.study, env=self.environment | variables, **options)
        try:
            said = job.communicate(timeout=PATIENCE)[0]
        except subprocess.TimeoutExpired:
            for member in [*psutil.Process(job.pid).children(recursive=True), job]:
                os.kill(member.pid, signal.SIGKILL)
            pytest.fail(f"{command} hangs")
        assert bool(job.returncode) == fails and "Traceback" not in said, said
        return said


@pytest.fixture
def repositories(tmp_path):
    adapter = tiny.colpali(tmp_path / "prior", shard_size="200KB")
    config = json.loads((path := adapter / "adapter_config.json").read_text())
    path.write_text(json.dumps(config | {"base_model_name_or_path": BASE}))
    (tmp_path / "fonts").mkdir()
    shutil.copy(FONT, tmp_path / "fonts/Arial.TTF")
    return {
        "google/pix2struct-docvqa-base": tiny.pix2struct(tmp_path / "reader"),
        "vidore/colpali-v1.2": adapter,
        BASE: tmp_path / "prior/base",
        "ybelkada/fonts": tmp_path / "fonts",
    }


def offline_after_download(tmp_path, repositories, mishaps=False):
    auditor = Auditor(tmp_path)
    with serving(repositories) as hub:
        auditor.environment["HF_ENDPOINT"] = f"http://127.0.0.1:{hub.server_port}"
        if mishaps:
            hub.gated.add(BASE)
            assert f"Model {BASE} is gated" in auditor.run(printed("models"), fails=True)
            hub.gated.clear()
            hub.cut_short.add(sorted(repositories[BASE].glob("model-*"))[1].name)
            assert "run again: what has arrived is kept" in auditor.run(printed("models"), fails=True)
            hub.cut_short.clear()
        assert f"on {BASE}@" in auditor.run(printed("models"))
    auditor.environment["HF_HUB_OFFLINE"] = "1"
    return auditor


def test_every_command_of_the_page_is_rehearsed():
    assert sorted(map(printed, PARTS)) == sorted(COMMANDS)


@pytest.mark.slow
def test_a_refused_and_a_broken_download_are_mended_and_every_notebook_then_runs_offline(tmp_path, repositories):
    auditor = offline_after_download(tmp_path, repositories, mishaps=True)
    said = auditor.run(printed("make check"))
    measured = ("A training step takes", "Steps in a run: 2", "Memory:", "Disk:")
    assert all(part in said for part in measured) and not list(auditor.study.glob("outputs/*/*/manifest.json"))
    auditor.run(printed("OUT=trial") + " fidelity")
    tiny.assert_every_notebook_ran(auditor.study / "trial/paper-docvqa", "docvqa")


@pytest.mark.slow
def test_the_authors_checkpoint_gives_the_same_table_in_one_process_and_as_a_cluster_job(tmp_path, repositories):
    auditor = offline_after_download(tmp_path, repositories)
    state = tiny.authors_state(reader_settings(repositories["google/pix2struct-docvqa-base"], 64, 3))
    torch.save(state, auditor.study / "docvxqa_sp.pth")
    (auditor.data / "docvqa/train_v1.0_withQT.json").unlink()
    auditor.run(printed("sbatch") + " SET=checkpoint=docvxqa_sp.pth OUT=two", SLURM_GPUS_ON_NODE="2", SLURM_JOB_ID="1")
    said = auditor.run(printed("checkpoint=") + " repro")
    folder = auditor.study / "outputs/paper-docvqa"
    one, two = (read_rows(out / "table1/rows.parquet") for out in (folder, auditor.study / "two/paper-docvqa"))
    pd.testing.assert_frame_equal(one, two, atol=1e-4)
    assert "table2: left out, because it needs other training runs" in said and not list(folder.glob("*/runs"))
    assert set(pd.read_csv(folder / "table5/table.csv").n) == {4}
    assert {"k-monotone", "prior-restores"} & set(pd.read_csv(folder / "report/claims.csv").id) == {"k-monotone"}


@pytest.mark.slow
def test_training_in_two_processes_goes_on_to_the_report_under_accelerate(tmp_path, repositories):
    auditor = offline_after_download(tmp_path, repositories)
    auditor.run(printed("PROCESSES=5"))
    (auditor.study / "this-machine.yaml").write_text("distributed_type: 'NO'\nuse_cpu: true\nnum_processes: 1\n")
    said = auditor.run(printed("LAUNCH=") + " SET=train.objectives=[S+M+TI]")
    assert json.loads((auditor.study / "outputs/paper-docvqa/table1/manifest.json").read_text())["processes"] == 2
    assert "table1: up to date" in said and "The report: " in said
