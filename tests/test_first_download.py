"""`explain_your_page` on a computer that has no model yet. The hub is a local stand-in, with random weights."""

import os
import subprocess
import sys

import pytest
import tiny
from conftest import ROOT, succeeded
from hub import COMMIT, serving

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
PRESS_EXPLAIN = """
from teaching.own_page import own_page
panel = own_page()
panel.text.observe(lambda _: print(panel.view.text), "value")
panel.buttons.children[0].click()
"""


@pytest.mark.slow
def test_the_form_says_that_it_downloads_and_goes_on_after_a_broken_download(tmp_path):
    def shown():
        """In a new process, since the hub's library reads its address once."""
        command = [sys.executable, "-c", PRESS_EXPLAIN]
        return succeeded(subprocess.run(command, cwd=ROOT / "notebooks", env=env, capture_output=True, text=True))

    with serving({MODEL: tiny.idefics(tmp_path / "model")}) as hub:
        env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        env |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path / "home")}
        hub.cut_short.add("model.safetensors")
        assert "run again: what has arrived is kept" in shown()
        hub.cut_short.clear()
        text = shown()
    # The model has arrived whole, so its weights can be told from those that the shipped run was trained on.
    assert text.index("this also downloads") < text.index(f"and is now {MODEL}@{COMMIT}")
