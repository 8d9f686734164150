"""The five findings that open the README, the index and the report, in words that need no glossary."""

from collections.abc import Sequence

from docvxqa.analysis.differences import signed

from report.matrix import Summary
from report.verdicts import Record

Sentences = tuple[str, str]  # the finding, and what it rests on


def effect(record: Record) -> str:
    """What a claim's cause does to the score, as the end of a sentence."""
    score = "accuracy" if record["metric"] == "Accuracy" else "the score"
    if record["verdict"] == "untestable":
        return "has an effect that this run cannot measure"
    low, high = (signed(record[end], digits=2) for end in ("low", "high"))
    if record["verdict"] in ("supported", "contradicted"):
        return f"{'raises' if record['difference'] > 0 else 'lowers'} {score} by {abs(record['difference']):.2f}"
    size = "too little to matter" if record["verdict"] == "negligible" else "too close to call"
    return f"changes {score} by {low} to {high}, which is {size}"


def against_baselines(summary: Summary) -> Sentences:
    record = summary["verdicts"]["beats-baselines"]
    beats = "beats" if record["verdict"] == "supported" else "is not shown to beat"
    against = f"Against the best of attention and Grad-CAM, at the same area, it {effect(record)}."
    return f"The mask {beats} the older methods.", f"{summary['headline']} {against}"


def against_teacher(summary: Summary) -> Sentences:
    verdicts = summary["verdicts"]
    teacher = "its teacher, a map of where the question and the right answer stand"
    if not (record := verdicts.get("adds-to-teacher")):
        beats = "beats" if verdicts["beats-prior"]["verdict"] == "supported" else "does not beat"
        return f"It {beats} {teacher}.", f"Taking the mask in place of that map {effect(verdicts['beats-prior'])}."
    adds = "adds" if record["verdict"] == "supported" else "is not shown to add"
    told = f"A mask can simply copy {teacher}. Training further by the paper's loss {effect(record)}."
    if (judges := verdicts.get("fidelity/judge")) and judges["verdict"] == "supported":
        than = "smaller" if judges["difference"] < 0 else "larger"
        told += (
            f" The gain is {abs(judges['difference']):.2f} {than} if the model that scores masks says any lone number."
        )
    return f"The paper's loss {adds} something.", told


def on_mistakes(summary: Summary) -> Sentences:
    right, wrong = (summary["survives"].get(outcome) for outcome in ("right", "wrong"))
    if right is None or wrong is None:
        return "Mistakes could not be studied.", "That takes both right and wrong answers."
    how = "less well than" if wrong < right else "as well as"
    told = f"From the mask alone, the model repeats {right:.0%} of its right answers and {wrong:.0%} of its wrong ones."
    return f"It explains mistakes {how} right answers.", told


def five_findings(summary: Summary) -> list[Sentences]:
    verdicts = summary["verdicts"]
    return [
        against_baselines(summary),
        against_teacher(summary),
        on_mistakes(summary),
        (
            "The released code trains a decoder that the paper calls frozen.",
            f"Letting it train {effect(verdicts['decoder-frozen'])}.",
        ),
        (
            "The paper's loss weights γ and β are swapped in its code, most likely by a slip of naming.",
            f"Following the paper's letters {effect(verdicts['gamma-beta'])}, where the mask is cut at 0.5.",
        ),
    ]


def footing(summary: Summary) -> str:
    pages = f"{'real ' * summary['real']}{summary['data']}"
    return f"On {pages}, with {summary['reader']}"


def findings_text(summaries: Sequence[Summary]) -> str:
    """As Markdown, from the first of the references."""
    lines = [f"{n}. **{lead}** {told}" for n, (lead, told) in enumerate(five_findings(summaries[0]), 1)]
    return f"{footing(summaries[0])}:\n\n" + "\n".join(lines) + "\n"
