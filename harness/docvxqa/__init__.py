"""A reproducibility study of DocVXQA. What `__all__` lists is public, and so is what `docvxqa.notebook` lists."""

from docvxqa.core.errors import StudyError
from docvxqa.explaining import explain
from docvxqa.explaining.explanation import Explanation

__all__ = ["Explanation", "StudyError", "explain"]
