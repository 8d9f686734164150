"""`make models`: fetch every model that a profile needs, for machines without a network."""

from argparse import Namespace

from docvxqa.models.finding import locate
from docvxqa.study.plan import Plan
from huggingface_hub.constants import HF_HUB_CACHE


def main(plan: Plan, arguments: Namespace) -> None:
    for role, revision in plan.models.items():
        print(f"{role}: {revision}")
    if judge := plan.settings.fidelity.pixel_judge:  # which the plan leaves to the one stage that needs it
        print(f"pixel judge: {locate(judge).revision}")
    print(f"They are in {HF_HUB_CACHE}. Where there is no network, give that as HF_HUB_CACHE, and HF_HUB_OFFLINE=1.")
