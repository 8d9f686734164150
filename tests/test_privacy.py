"""A user's document stays on their computer, and so does the fact that they read one."""

import os
import subprocess
import sys

import pytest
from conftest import ROOT

READING = "from docvxqa.data.ocr import recognised; from PIL import Image; assert recognised(Image.open(sys.argv[1]))"


@pytest.mark.parametrize("asked", [{}, {"ORT_DISABLE_TELEMETRY": "0"}])
def test_ocr_leaves_no_identifier_in_a_fresh_home(tmp_path, asked):
    """Every way in imports the package first, as this does."""
    inherited = {name: value for name, value in os.environ.items() if not ("TELEMETRY" in name or "XDG_" in name)}
    inherited.pop("CI", None)  # on which onnxruntime would turn its telemetry off by itself
    command = [sys.executable, "-c", f"import sys; {READING}", ROOT / "samples/mini-invoice.png"]
    subprocess.run(command, env=inherited | asked | {"HOME": str(tmp_path)}, check=True)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
