"""The runs that lie in a study's folder, for the index."""

from urllib.parse import quote

from docvxqa.core.folders import find_root
from docvxqa.study.plan import read_manifest
from docvxqa.study.stages import STAGES


def finished_runs() -> str:
    """As Markdown, with links that count from the notebooks' folder."""
    root, lines = find_root(), []
    for folder in [*sorted(root.glob("outputs/*/")), *sorted(root.glob("outputs/reference/*/"))]:
        if stages := [name for name in STAGES if read_manifest(folder / name)]:
            name = folder.relative_to(root).as_posix()
            lines.append(f"- `{name}` has {', '.join(stages)}.")
            if (folder / "report/report.html").exists():
                lines[-1] += f" [Its report](../{quote(name)}/report/report.html)."
    return (
        "\n".join(lines) or "Nothing yet. `make repro` runs the study, and leaves its report in `outputs/main/report/`."
    )
