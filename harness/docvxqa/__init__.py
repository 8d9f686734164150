"""A reproducibility study of DocVXQA. What `__all__` lists is public, and so is what `docvxqa.notebook` lists."""

import os

# onnxruntime and the hub's client report to their makers unless these are set before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

from docvxqa.core.errors import StudyError
from docvxqa.explaining import explain
from docvxqa.explaining.explanation import Explanation

__all__ = ["Explanation", "StudyError", "explain"]
