"""A reproducibility study of DocVXQA. What `__all__` lists is public; the other modules serve the notebooks."""

from docvxqa.errors import StudyError
from docvxqa.explaining import Explanation, explain

__all__ = ["Explanation", "StudyError", "explain"]
