"""Chooses a profile's `explain.threshold`: python -m docvxqa.commands.explain_threshold <profile> <questions>

The best threshold gives the boxes that overlap the true evidence most, where a question whose answer does not survive
counts as no overlap. The pages are generated validation pages: `mini`'s own, or else the default study's receipts.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from docvxqa.core.folders import find_root
from docvxqa.data.generated import generated_examples
from docvxqa.notebook import Selection, docvxqa
from docvxqa.store.profiles import load_settings
from docvxqa.study.plan import Plan
from docvxqa.study.study import Study

THRESHOLDS = (0.7, 0.8, 0.9, 0.95, 0.97, 0.99)


def main(profile: str, count: int) -> None:
    with TemporaryDirectory() as scratch:
        others = [f"data.sets.{name}=null" for name in load_settings(profile).data.sets]
        names = ["forms", "invoices"] if profile == "mini" else ["generated-receipts"]
        sizes = [f"data.sets.{name}={{train: 0, validation: 0, test: 1}}" for name in names]
        settings = load_settings(profile, ["run=shipped", "reader.bf16=false", *others, *sizes])  # as `explain` runs it
        study = Study(Plan(settings, find_root(), Path(scratch)), "priors")
        run = study.run("S+M+TI", settings.recipe, 0)
        examples = [e for name in names for e in generated_examples(name, "validation", count // len(names))]
        boxed = [Selection(threshold=level, k=study.settings.evaluate.k) for level in THRESHOLDS]
        rows = study.evaluate(docvxqa(run), trained=boxed, run=run, examples=examples)
    columns = ["pixel_ratio", "survives", "context_recall", "iou", "score"]
    means = rows.assign(score=rows.iou * rows.survives).groupby("threshold")[columns].mean()
    print(means.to_markdown(floatfmt=".2f"), f"The best is {means.score.idxmax():g}.", sep="\n")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
