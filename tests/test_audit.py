"""The source checks, on a few lines written here in the shape of the released code."""

import ast
import json
import subprocess

import pandas as pd
import pytest
from conftest import ROOT, make
from docvxqa.core.errors import StudyError
from docvxqa.core.recipe import Recipe
from docvxqa.report.discrepancies import DISCREPANCIES
from docvxqa.store.profiles import load_settings
from docvxqa.study.arms import FLIPS, plan_arms
from docvxqa.study.upstream import RECORD, fetch

from audit.checks import CHECKS
from audit.facts import audit, read_facts

SOURCES = {
    "arg_utils.py": """
class Options:
    decoder_frozen: bool = False
    gamma, lambda_reg = 0, 0
    gamma = 0.5
    beta = 5
    plain = 2
raise SystemExit("the audit must never run this")
""",
    "train.py": """
fit, held, _ = get_loaders()
distance = MSELoss()
if o.decoder_frozen:
    net.decoder.requires_grad_(False)
def learn(turn):
    small, _ = losses.mask_loss(m)
    near = distance(m, wanted)
    cost = o.beta * near + small * o.gamma + o.plain * whole.loss + part.loss
    cost.backward()
    if turn > 9:
        scheduler.step()
def eval_masked_doc():
    for item in held:
        yield item
quality = eval_masked_doc()
if quality > record:
    save(net)
""",
    "evaluate.py": """
_, reported, _ = get_loaders()
def find_bg(x, m):
    return m * (var(x[:, slot]) > limit)
def eval_masked_doc():
    for item in reported:
        given = shift(item["labels"])
        net.decoder(input_ids=given)
        m = soft > quantile(soft, level)
        top = ceil(rows * header_ratios) * cols
        slots = x.shape[1]
        mask_ratio = m.sum() / (slots - top)
""",
    "utils.py": """
def post_process_mask(m, attention, k):
    return (attention >= max_n(attention, k)).reshape(h, w, 16, 16)
def continuity_loss_2d(steps):
    return linalg.norm(steps, ord=1, dim=(-2, -1))
def mask_loss(m):
    return linalg.norm(m.T, 1)
""",
    "models/model.py": """
def init_weights(layer):
    return layer
head = [Linear(8, 4), BatchNorm1d(99)]
def forward(flattened_patches, header_ratios):
    high = grids[0].rows
    picture = rearrange(m, pattern, h=high)
    return net(flattened_patches=flattened_patches * m)
class WithDonut:
    pass
""",
    "data.py": """
sizes = load("ratios_all.json")
def item(name, answers):
    target = add(load(name + ".png"), load(name + "_answer.png"))
    above = int(part * target.height)
    out["header_ratio"] = part
    out["text"] = choice(answers).lower()
def collator(words):
    return tokenize(words, padding="max_length")
""",
    "metrics.py": """
def points(said):
    if said == "none":
        return 0
""",
    "colpali_mask_generator.py": "from somewhere import get_similarity_map\n",
    "demo.ipynb": json.dumps({"cells": [{"outputs": [{"text": ["Prediction: 1\n", "Prediction, masked: 2\n"]}]}]}),
}
MENDS = [
    ("decoder-frozen", "arg_utils.py", "bool = False", "bool = True"),
    ("decoder-frozen", "train.py", "if o.decoder_frozen:\n    net", "net"),
    ("gamma-beta", "arg_utils.py", "gamma = 0.5\n    beta = 5", "gamma = 5\n    beta = 0.5"),
    ("gamma-beta", "train.py", "o.beta * near + small * o.gamma", "o.gamma * near + small * o.beta"),
    ("gold-answer-mask", "evaluate.py", 'item["labels"]', "net.generate(x)"),
    ("no-zero-grad", "train.py", "cost.backward()", "adam.zero_grad(); cost.backward()"),
    ("matrix-l1", "utils.py", "m.T, 1", "m.flatten(), 1"),
    ("matrix-l1", "utils.py", "linalg.norm(m.T, 1)", "m.abs().mean()"),
    ("matrix-tv", "utils.py", "linalg.norm(steps", "linalg.vector_norm(steps"),
    ("masked-positions", "models/model.py", "=flattened_patches * m", "=cat([ids, flattened_patches[..., 2:] * m])"),
    ("header-masked", "models/model.py", "    high =", "    m = spare(m, header_ratios)\n    high ="),
    ("extra-answer-loss", "arg_utils.py", "plain = 2", "plain = 0"),
    ("extra-answer-loss", "train.py", " + o.plain * whole.loss", ""),
    ("quantile-threshold", "evaluate.py", "quantile(soft, level)", "level"),
    ("box-ranking", "utils.py", "max_n(attention, k)", "max_n(box_scores, k)"),
    ("batch-background", "evaluate.py", "var(x[:, slot])", "var(x[:, slot], dim=-1)"),
    ("batch-background", "evaluate.py", "x[:, slot]", "x[page, slot]"),
    ("first-grid", "models/model.py", "grids[0]", "grids[page]"),
    ("padded-labels", "data.py", '"max_length")', '"max_length").masked_fill(pad, -100)'),
    ("slot-batchnorm", "models/model.py", "BatchNorm1d(99)", "LayerNorm(4)"),
    ("scorer", "metrics.py", '"none"', '""'),
    ("ratio-padding", "evaluate.py", "x.shape[1]", "attention_mask.sum(1)"),
    ("header-ratio", "evaluate.py", "rows * header_ratios", "rows * header_ratios / (1 + header_ratios)"),
    ("header-ratio", "data.py", "] = part", "] = part / (1 + part)"),
    ("answer-in-prior", "data.py", ', load(name + "_answer.png")', ""),
    ("prior-script", "colpali_mask_generator.py", "get_similarity_map", "get_similarity_maps_from_embeddings"),
    ("missing-ratios", "metrics.py", "def points", 'dump("ratios_all.json")\ndef points'),
    ("lower-case", "data.py", "choice(answers).lower()", "answers[0]"),
    ("scheduler", "train.py", "if turn > 9:\n        scheduler", "scheduler"),
    ("selection", "evaluate.py", "_, reported, _", "_, _, reported"),
    ("unused-settings", "models/model.py", "class With", "head.apply(init_weights)\nclass With"),
    ("no-baselines", "metrics.py", "def points", "def attention_rollout"),
    ("demo-answer", "demo.ipynb", "masked: 2", "masked: 1"),
]


def checkout(folder, rewrite=lambda name, text: text):
    (folder / "models").mkdir(parents=True)
    for name, text in SOURCES.items():
        (folder / name).write_text(rewrite(name, text))
    return folder


def with_verdict(folder, verdict):
    return {check for check, fact in read_facts(folder).items() if fact["verdict"] == verdict}


def test_every_check_confirms_with_a_file_and_line(tmp_path):
    assert with_verdict(checkout(tmp_path), "confirmed") == set(CHECKS) == {check for check, *_ in MENDS}
    facts = read_facts(tmp_path)
    assert (facts["decoder-frozen"]["location"], facts["gamma-beta"]["location"]) == ("arg_utils.py:3", "train.py:9")


@pytest.mark.parametrize("check, file, old, new", MENDS)
def test_a_mend_flips_its_check_and_no_other(tmp_path, check, file, old, new):
    checkout(tmp_path, lambda name, text: text.replace(old, new) if name == file else text)
    assert with_verdict(tmp_path, "not-found") == {check}


def test_reformatting_and_comments_flip_nothing(tmp_path):
    def reformat(name, text):
        if name.endswith(".ipynb"):
            return json.dumps(json.loads(text), indent=4)
        spread = ast.unparse(ast.parse(text)).replace("(", "(\n  ").replace(")", "\n)")
        return "# adam.zero_grad(); decoder_frozen = True\n\n" + spread.replace("\n", "\r\n")

    assert with_verdict(checkout(tmp_path, reformat), "confirmed") == set(CHECKS)


@pytest.mark.parametrize("fault", [lambda path: path.unlink(), lambda path: path.write_text("def broken(:")])
@pytest.mark.parametrize("file", SOURCES)
def test_a_missing_or_broken_file_makes_its_checks_unreadable(tmp_path, file, fault):
    located_there = {c for c, fact in read_facts(checkout(tmp_path)).items() if fact["location"].startswith(file)}
    fault(tmp_path / file)
    assert with_verdict(tmp_path, "unreadable") >= located_there != set()


def test_the_record_is_of_the_pinned_commit_and_is_said_to_be_used():
    result = audit(ROOT, None)
    assert list(result.checks.id) == list(DISCREPANCIES) and set(result.checks.verdict) == {"confirmed"}
    assert "record of commit d1545b3" in result.summary and set(result.checks.source[:-1]) == {"recorded"}


def test_make_audit_shows_what_differs_and_records_only_when_told(study_copy, tmp_path):
    source = checkout(tmp_path / "their code", lambda name, text: text.replace("bool = False", "bool = True"))
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "test"]):
        subprocess.run(["git", "-C", source, *command], check=True)
    before = (study_copy / RECORD).read_bytes()
    result = make("audit", f"UPSTREAM=file://{source}", folder=study_copy)
    assert (
        "decoder-frozen: was confirmed arg_utils.py:47" in result.stdout
        and (study_copy / RECORD).read_bytes() == before
    )
    checks = pd.read_csv(study_copy / "outputs/audit/checks.csv").set_index("id")
    assert checks.verdict["decoder-frozen"] == "not-found" and set(checks.source) == {"live"}
    subprocess.run(["git", "clone", "-q", "--bare", source, bare := tmp_path / "bare.git"], check=True)
    assert "Nothing differs" in make("audit", f"UPSTREAM={bare}", "RECORD=1", folder=study_copy).stdout


def test_an_upstream_that_is_neither_folder_nor_url_is_refused(tmp_path):
    with pytest.raises(StudyError, match="neither a folder nor a git URL"):
        fetch("--upload-pack=x", tmp_path / "clone")


def test_an_audit_that_read_nothing_fails(tmp_path):
    result = make("audit", f"UPSTREAM={tmp_path}", f"OUT={tmp_path}/out")
    assert result.returncode and "None of the released code's files can be read" in result.stderr


def test_every_switch_has_an_arm_and_the_default_trains_only_the_main_ones():
    flipped = {field for changes in FLIPS.values() for field in changes}
    assert {switch.replace("-", "_") for switch in list(DISCREPANCIES)[:18]} <= flipped <= set(Recipe.model_fields)

    def trained(profile):
        start, *arms = plan_arms(load_settings(profile))
        run = [a for a in arms if a.recipe.training_fields() != start.recipe.training_fields() and not a.left_out]
        return {arm.name: len(arm.seeds) for arm in (start, *run)}

    judged = ["corrected", "decoder-trains", "gamma-beta"]
    assert trained("main") == dict.fromkeys(judged, 5) | {"no-zero-grad": 3, "released": 3}
    assert trained("words") == dict.fromkeys(judged, 3)
    everything = plan_arms(load_settings("main", ["discrepancies.train=all"]))
    assert [arm.name for arm in everything if arm.left_out] == ["two-way-query"]  # the small prior has no attention
    assert all(len(arm.seeds) == (5 if arm.name in judged else 3) for arm in everything)


def test_an_arm_that_takes_a_quirk_away_says_so():
    arms = {
        arm.name: arm.recipe
        for arm in plan_arms(load_settings("mini", ["recipe=released", "discrepancies.train=none"]))
    }
    assert "gold-answer-mask" not in arms and not arms["without-gold-answer-mask"].gold_answer_mask
