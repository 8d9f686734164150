"""The five findings that open the README, the index and the report, in words that need no glossary."""

from collections.abc import Sequence
from math import hypot
from statistics import median

from docvxqa.analysis.differences import signed

from report.matrix import Summary

Sentences = tuple[str, str]  # the finding, and what it rests on
ASTRAY = 0.1  # below the median of the seeds


def effect(summary: Summary, claim: str) -> str:
    """What a claim's cause does to the score, as the end of a sentence, and then its caveat."""
    record = summary["verdicts"][claim]
    score = "accuracy" if record["metric"] == "Accuracy" else "the score"
    if record["verdict"] == "untestable":
        return "has an effect that this run cannot measure."
    low, high = (signed(record[end], digits=2) for end in ("low", "high"))
    if record["verdict"] in ("supported", "contradicted"):
        told = f"{'raises' if record['difference'] > 0 else 'lowers'} {score} by {abs(record['difference']):.2f}"
    else:
        size = "too little to matter" if record["verdict"] == "negligible" else "too close to call"
        told = f"changes {score} by {low} to {high}, which is {size}"
    return " ".join(filter(None, [f"{told}.", record.get("caveat"), summary["caveats"].get(claim)]))


def holds(summary: Summary, claim: str) -> bool:
    return summary["verdicts"].get(claim, {}).get("verdict") == "supported"


def against_baselines(summary: Summary) -> Sentences:
    beats = "beats" if holds(summary, "beats-baselines") else "is not shown to beat"
    against = "Against the best of attention and Grad-CAM at the same area"
    told = f"{summary['headline']} {against}, the mask {effect(summary, 'beats-baselines')}"
    if holds(summary, "beats-rivals"):
        told += f" Its lead over newer methods is {summary['verdicts']['beats-rivals']['difference']:.2f}."
    elif "beats-rivals" in summary["verdicts"]:
        told += " It is not shown to beat newer methods that need no training."
    return f"The mask {beats} the older methods.", told


def against_teacher(summary: Summary) -> Sentences:
    teacher = "its teacher, a map of where the question and the right answer stand"
    if "adds-to-teacher" not in summary["verdicts"]:
        beats = "beats" if holds(summary, "beats-prior") else "does not beat"
        return f"It {beats} {teacher}.", f"Taking the mask in place of that map {effect(summary, 'beats-prior')}"
    verdict = summary["verdicts"]["adds-to-teacher"]["verdict"]
    beats = {"supported": "beats", "negligible": "is not far ahead of"}.get(verdict, "is not shown to beat")
    told = f"A mask can simply copy {teacher}. Training further by that loss {effect(summary, 'adds-to-teacher')}"
    if holds(summary, "fidelity/judge"):
        moves = "shrinks" if summary["verdicts"]["fidelity/judge"]["difference"] < 0 else "grows"
        told += f" The gain {moves} if the model will say any lone number."
    return f"The paper's loss {beats} plain copying.", told


def gap_on_mistakes(summary: Summary) -> float:
    """How much less often a wrong answer survives than a right one, or 0 if that may be chance."""
    if len(shares := summary["survives"]) < 2:
        return 0
    gap = shares["right"]["share"] - shares["wrong"]["share"]
    return gap if abs(gap) > hypot(shares["right"]["margin"], shares["wrong"]["margin"]) else 0


def on_mistakes(summary: Summary, others: Sequence[Summary]) -> Sentences:
    def repeated(own: Summary) -> str:
        right, wrong = (own["survives"][outcome]["share"] for outcome in ("right", "wrong"))
        return f"repeats {right:.0%} of its right answers and {wrong:.0%} of its wrong ones"

    if len(summary["survives"]) < 2:
        return "Mistakes could not be studied.", "That takes both right and wrong answers."
    told = f"From the mask alone, the model {repeated(summary)}"
    if gap := gap_on_mistakes(summary):
        return f"It explains mistakes {'less well' if gap > 0 else 'better'} than right answers.", f"{told}."
    told += ", a gap that may be chance."
    if clear := [other for other in others if other["real"] and gap_on_mistakes(other)]:
        told += f" On real {clear[0]['data']}, the gap is clear: it {repeated(clear[0])}."
    return "The mask does not always keep the model's answer.", told


def on_the_decoder(summary: Summary, others: Sequence[Summary]) -> Sentences:
    def is_open(own: Summary) -> bool:
        return own["verdicts"]["decoder-frozen"]["verdict"] in ("inconclusive", "untestable")

    told = f"Letting it train {effect(summary, 'decoder-frozen')}"
    if is_open(summary) and (settled := [other for other in others if not is_open(other)]):
        told += f" On {settled[0]['data']}, it {effect(settled[0], 'decoder-frozen')}"
    return "The released code trains a decoder that the paper calls frozen.", told


def five_findings(summary: Summary, others: Sequence[Summary]) -> list[Sentences]:
    return [
        against_baselines(summary),
        against_teacher(summary),
        on_mistakes(summary, others),
        on_the_decoder(summary, others),
        (
            "The paper's loss weights γ and β are swapped in its code, most likely by a slip of naming.",
            f"Where the mask is cut at 0.5, following the paper's letters {effect(summary, 'gamma-beta')}",
        ),
    ]


def footing(summary: Summary) -> str:
    pages = f"{'real ' * summary['real']}{summary['data']}"
    return f"On {pages}, with {summary['reader']}"


def unsteadiness(summary: Summary) -> str:
    """Empty unless a seed's mask is far worse than the others'."""
    scores = summary["by_seed"]
    astray = [score for score in scores if score < median(scores) - ASTRAY]
    if not astray:
        return ""
    return (
        f"Training went astray with {len(astray)} of the {len(scores)} seeds: a mask scores {min(astray):.2f} where"
        f" the median is {median(scores):.2f}. Every seed counts, so the intervals are wide."
    )


def findings_text(summaries: Sequence[Summary]) -> str:
    """As Markdown, from the first of the references."""
    lines = [f"{n}. **{lead}** {told}" for n, (lead, told) in enumerate(five_findings(summaries[0], summaries), 1)]
    paragraphs = [f"{footing(summaries[0])}:", "\n".join(lines), unsteadiness(summaries[0])]
    return "\n\n".join(filter(None, paragraphs)) + "\n"
