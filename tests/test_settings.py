import re
from types import SimpleNamespace

import pytest
from conftest import ROOT
from docvxqa.core.errors import StudyError
from docvxqa.core.recipe import Recipe
from docvxqa.store.profiles import load_settings, setting_names, split_overrides
from docvxqa.study.labels import is_paper_setup


def loaded(text, profile="mini"):
    return load_settings(profile, split_overrides(text))


def test_types_are_the_same_in_yaml_and_on_the_command_line(study_copy):
    lines = ["extends: mini", "train: {head_lr: 1e-7}", "reader: {bf16: false}", "evaluate: {areas: [0.7, 0.8]}"]
    (study_copy / "params/mine.yaml").write_text("\r\n".join(lines), encoding="utf-8-sig")
    for settings in (load_settings("mine"), loaded("train.head_lr=1e-7 reader.bf16=false evaluate.areas=[0.7, 0.8]")):
        assert (settings.train.head_lr, settings.evaluate.areas) == (1e-7, [0.7, 0.8]) and settings.reader.bf16 is False


def test_an_override_leaves_its_neighbours_alone():
    sets = loaded("data.sets.forms.test=7 data.sets.faded=null").data.sets
    assert (sets["forms"].test, sets["forms"].train, list(sets)) == (7, 800, ["forms", "invoices"])


@pytest.mark.parametrize("text", ["data.root='[old scans]'", "data.root=[old scans]", "data.root='a/[old scans], b'"])
def test_brackets_in_a_path_stay(text):
    settings = loaded(f"{text} evaluate.ks=[1 2]")
    assert settings.data.root == text.split("=")[1].strip("'") and settings.evaluate.ks == [1, 2]


def test_a_profile_may_merge_and_leave_a_value_blank(study_copy):
    lines = ["data:", " sets:", "  forms: &a {train: 3, test: 2}", "  invoices: {<<: *a, test: 1}", "  shop: {}"]
    (study_copy / "params/mine.yaml").write_text("\n".join([*lines, "extends:", "train:", " clip_norm:"]))
    sets = load_settings("mine").data.sets
    assert list(sets) == ["forms", "invoices", "shop"] and (sets["invoices"].train, sets["invoices"].test) == (3, 1)


def test_only_an_unchanged_recipe_is_the_papers_set_up():
    def is_papers(text):
        return is_paper_setup(SimpleNamespace(settings=loaded(text, "paper-docvqa"), data=SimpleNamespace(notes=[])))

    assert all(map(is_papers, ["", "recipe=released", "prior.model=vidore/colpali-v1.2@main"]))
    assert not any(map(is_papers, ["recipe.head=parts:conv", "recipe=paper recipe.prior_weight=1"]))


def test_paths_stay_as_typed():
    settings = loaded("reader.font='My Fonts/a: #1.ttf' data.root=2025 evaluate.k=010")
    assert (settings.reader.font, settings.data.root, settings.evaluate.k) == ("My Fonts/a: #1.ttf", "2025", 10)


@pytest.mark.parametrize(
    "text, message",
    [
        ("train.seed=1", "no setting 'train.seed'. Did you mean 'train.seeds'"),
        ("k=2", "Did you mean 'evaluate.k'"),
        ("trian.steps=2", "Did you mean 'train.steps'"),
        ("evaluate.k=0", "evaluate.k='0' is refused"),
        ("evaluate.threshold=70", "less than 1"),
        ("train.head_lr=nan", "finite"),
        ("recipe=fixed", "'corrected', 'paper' or 'released'"),
        ("fidelity.prior_weights=[0,5, 2,5]", "the list of fidelity.prior_weights has commas"),
        ("evaluate.k", "has no value"),
        ("train.seeds=[0,1", "Setting train.seeds"),
        ("checkpoint=a.pth recipe=corrected", "needs recipe.slot_batchnorm"),
        ("reader.kind=smolvlm recipe=released", "Pix2Struct only"),
    ],
)
def test_a_bad_setting_gets_one_line(text, message):
    with pytest.raises(StudyError, match=message) as raised:
        loaded(text)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    "content, message",
    [
        ("train: {steps: 1}\ntrain: {epochs: 1}", "line 1: train is set twice"),
        ("train: {steps: 1}\ntrain.steps: 2", "sets train.steps twice"),
        ("train:\n\tsteps: 1", "line 2"),
        ("", "must hold `key: value` lines"),
        ("- steps", "must hold `key: value` lines"),
        ("data: {sets: {shop: }}", "data.sets.shop has nothing after it. Write {} for all"),
        ("train: {steps: 1.000}", "train.steps='1.000' is refused: write a whole number without a point"),
        ("fidelity:\n  prior_weights: [0,5, 2,5]", "line 2: the list of prior_weights has commas with and without"),
        pytest.param("train: " + "[" * 5000 + "]" * 5000, "20 levels", id="deep"),
        pytest.param(
            "a0: &a0 [1]" + "".join(f"\na{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]" for n in range(9)),
            "over 10,000 values",
            id="aliases",
        ),
        pytest.param("#" * 100_001, "larger than 100 kB", id="large"),
        ("train: &a {steps: *a}", "20 levels"),
        ("extends: mine", "extends itself"),
        ("extends: maxi", "no profile 'maxi'.*Choose one of .*mini"),
    ],
)
def test_a_bad_profile_is_named(study_copy, content, message):
    (study_copy / "params/mine.yaml").write_text(content)
    with pytest.raises(StudyError, match=message):
        load_settings("mine")


def test_a_huge_profile_is_refused_unread(study_copy):
    with (study_copy / "params/mine.yaml").open("wb") as sparse:
        sparse.truncate(10**11)
    with pytest.raises(StudyError, match="larger than 100 kB"):
        load_settings("mine")


@pytest.mark.parametrize("text", ["recipe=released recipe.matrix_l1=false", "recipe.matrix_l1=false recipe=released"])
def test_a_switch_changes_a_named_recipe(text):
    assert loaded(text).recipe == Recipe(name="released").but(matrix_l1=False) != Recipe(name="released")


def test_the_recipes_weights():
    weights = [
        (r.prior_weight, r.minimality_weight, r.extra_answer_loss)
        for r in (loaded(f"recipe={n}").recipe for n in ("corrected", "released", "paper"))
    ]
    assert weights == [(5, 0.5, 2), (5, 0.5, 2), (0.5, 5, 0)]
    assert loaded("recipe.gamma_beta=equation").recipe.prior_weight == 0.5


def test_a_checkpoint_is_evaluated_as_released():
    assert loaded("checkpoint=a.pth").recipe == Recipe(name="released")
    precisions = [
        loaded(text, "paper-pfl").reader.bf16 for text in ("", "checkpoint=a", "reader.bf16=true checkpoint=a")
    ]
    assert precisions == [True, False, True]


def test_a_profile_may_use_dotted_keys(study_copy):
    lines = ["extends: mini", "train.steps: 3", "train: {epochs: 2}", "data.sets: {forms.test: 7, v1.2: {test: 1}}"]
    (study_copy / "params/mine.yaml").write_text("\n".join(lines))
    mine = load_settings("mine")
    assert (mine.train.steps, mine.train.epochs, mine.train.decay) == (3, 2, True)
    assert (mine.data.sets["forms"].test, mine.data.sets["forms"].train, mine.data.sets["v1.2"].test) == (7, 800, 1)


@pytest.mark.parametrize("name", ["docvqa", "pfl"])
def test_paper_profiles_have_the_released_settings(name):
    settings = load_settings(f"paper-{name}")
    train, reader = settings.train, settings.reader
    assert (train.reader_lr, train.head_lr, train.batch_size, train.epochs, train.seeds) == (1e-7, 1e-7, 5, 100, [42])
    assert (reader.max_patches, reader.max_answer_tokens, list(settings.data.sets)) == (2048, 40, [name])


def test_every_setting_is_documented():
    page = (ROOT / "docs/settings.md").read_text(encoding="utf-8")
    switches = re.findall(r"^(?:- |\| )`(\w+)", (ROOT / "docs/audit.md").read_text(encoding="utf-8"), re.MULTILINE)
    page += " ".join(f"`recipe.{name}`" for name in switches)
    assert [name for name in setting_names() if name.count(".") == 1 and f"`{name}`" not in page] == []
