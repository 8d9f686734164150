"""Models by their hub names, from a hub on loopback."""

import errno
import os
from functools import partial

import pytest
import tiny
from docvxqa.core.errors import StudyError
from docvxqa.models import finding
from hub import COMMIT, Hub, serving
from huggingface_hub import constants, snapshot_download


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with serving({"tiny/reader": tiny.pix2struct(tmp_path / "reader")}) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(finding, "snapshot_download", partial(snapshot_download, endpoint=address))
        yield server
    finding.locate.cache_clear()


def test_a_revision_is_asked_for_by_name_and_recorded_by_its_commit(hub):
    assert finding.locate("tiny/reader@v2").revision == f"tiny/reader@{COMMIT}"
    assert any(path.endswith("/revision/v2") for path in hub.asked) and "/main" not in "".join(hub.asked)


def test_too_many_requests_are_named(hub, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    monkeypatch.setattr(Hub, "do_GET", lambda self: self.reply(429))
    with pytest.raises(StudyError, match="too many requests to send tiny/reader. Wait"):
        finding.locate("tiny/reader")


def test_a_full_disk_is_named(hub, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr("huggingface_hub.file_download.http_get", full)
    with pytest.raises(StudyError, match="disk is too full for model tiny/reader"):
        finding.locate("tiny/reader")


def test_a_model_that_is_no_adapter_is_refused_before_its_weights_are_fetched(hub):
    with pytest.raises(StudyError, match="is no adapter"):
        finding.check_adapter("tiny/reader")
    assert hub.asked and not any(path.endswith(".safetensors") for path in hub.asked)
