"""A reproducibility study of DocVXQA. What `__all__` lists is public, and so is what `docvxqa.notebook` lists."""

import sys
from importlib.machinery import ModuleSpec

from docvxqa.core.errors import StudyError
from docvxqa.core.folders import tool
from docvxqa.explaining import explain
from docvxqa.explaining.explanation import Explanation

__all__ = ["Explanation", "StudyError", "explain"]


class EarlierModules:
    """Asked last, so only for a module that is gone. An older study folder's notebooks import such modules."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return tool("older_folder").spec_of(name) if name.startswith("docvxqa.") else None


sys.meta_path.append(EarlierModules())
