"""What Make runs beside the study. No result of `make repro` passes through these."""

from docvxqa.core.folders import find_modules_beside_notebooks

find_modules_beside_notebooks()
