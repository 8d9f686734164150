"""The one loader: a profile's YAML file, then `key=value` overrides, then validation."""

import difflib
import json
import re
import shlex
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import starmap
from pathlib import Path
from typing import Any

from docvxqa.core.data_sets import DATA_SETS
from docvxqa.core.errors import StudyError
from docvxqa.core.folders import shipped_run, study_root, template_root
from docvxqa.core.recipe import EVALUATION_ONLY, STORED_VARIANTS, stored_recipe
from docvxqa.core.settings import SetSettings, Settings
from docvxqa.store.notes import read_notes
from docvxqa.store.user_code import refuse_unnamed_head
from docvxqa.store.yaml_text import BLANK, parse_yaml, read_yaml
from pydantic import BaseModel, ValidationError


def merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: merged(base.get(key), value) for key, value in changes.items()}


def nested(key: str, value: Any) -> dict[str, Any]:
    """`train.steps` as `train: {steps: …}`. A data set's own name may hold dots."""
    in_set = re.fullmatch(r"data\.sets\.(.+?)(?:\.([a-z_]+))?", key)
    if value is BLANK and in_set and not in_set[2]:
        raise StudyError(f"{key} has nothing after it. Write {{}} for all of its questions, or null to leave it out.")
    value = None if value is BLANK else value
    for part in reversed(["data", "sets", *filter(None, in_set.groups())] if in_set else key.split(".")):
        value = {part: value}
    return with_recipe_as_section(value)


def dotted(values: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if not (isinstance(values, dict) and values):
        yield key, values
        return
    for name, value in values.items():
        yield from dotted(value, f"{key}.{name}" if key else str(name))


def with_recipe_as_section(values: dict[str, Any]) -> dict[str, Any]:
    """So that `recipe=released` and `recipe.matrix_l1=false` merge, in either order."""
    return values | {"recipe": {"name": values["recipe"]}} if isinstance(values.get("recipe"), str) else values


def parent_in(values: dict[str, Any]) -> str | None:
    """Takes it out of a profile's values."""
    parent = values.pop("extends", None)
    return None if parent is None or parent is BLANK else str(parent)


def upgraded(settings: dict[str, Any]) -> dict[str, Any]:
    """Up to format version 4, a random head took `cold_lr`, if there was one, and a warm start could be turned off."""
    if settings.get("train.cold_lr") not in (None, BLANK):
        settings["train.head_lr"] = settings["train.cold_lr"]
    turned_off = [
        f"recipe.{name}" for name in STORED_VARIANTS if str(settings.get(f"recipe.{name}")).lower() == "false"
    ]
    return {key: value for key, value in settings.items() if key not in ("train.cold_lr", *turned_off)}


def read_profile(name: str, children: Sequence[str] = ()) -> dict[str, Any]:
    folder = (study_root() or template_root()) / "params"
    known = sorted(path.stem for path in folder.glob("*.yaml"))
    if name not in known:
        raise StudyError(f"There is no profile {name!r} in params/. Choose one of {', '.join(known)}.")
    if name in children:
        raise StudyError(f"Profile {name!r} extends itself. Remove one `extends` line.")
    values = read_yaml(folder / f"{name}.yaml")
    if not isinstance(values, dict):
        raise StudyError(f"params/{name}.yaml must hold `key: value` lines. Compare it with params/smoke.yaml.")
    parent = parent_in(values)
    settings = list(dotted(values)) if values else []
    if twice := [key for key, count in Counter(key for key, _ in settings).items() if count > 1]:
        raise StudyError(f"params/{name}.yaml sets {twice[0]} twice. Keep one.")
    inherited = read_profile(parent, [*children, name]) if parent else {}
    return reduce(merged, starmap(nested, upgraded(dict(settings)).items()), inherited)


def split_overrides(text: str) -> list[str]:
    """Split at spaces, except within quotes and brackets: `areas=[0.1, 0.2] k=3` is two."""
    quoted = re.sub(
        r"""'[^']*'|"[^"]*"|(\[[^\]]*\])""", lambda part: shlex.quote(part[1]) if part[1] else part[0], text
    )
    try:
        return shlex.split(quoted)
    except ValueError as error:
        raise StudyError(f"SET={text!r} has an unclosed quote. Close it.") from error


def takes_text(key: str) -> bool:
    """Such as a path, which may start with a bracket."""
    section, _, name = key.rpartition(".")
    owner = getattr(Settings(), section, None) if section else Settings()
    field = getattr(type(owner), "model_fields", {}).get(name)
    return field is not None and field.annotation in (str, str | None)


def parse_override(override: str) -> dict[str, Any]:
    key, equals, text = override.partition("=")
    if not equals:
        raise StudyError(f"Setting {override!r} has no value. Write it as key=value, without spaces around the =.")
    if text == "null" or takes_text(key) or not text.startswith(("[", "{")):
        return nested(key, None if text == "null" else text)
    if text.startswith("[") and "," not in text:
        text = re.sub(r"(?<=[^\s\[])\s+(?=[^\s\]])", ",", text)
    return reduce(merged, starmap(nested, dotted(parse_yaml(f"{json.dumps(key)}: {text}", f"Setting {key}"))))


def setting_names(model: type[BaseModel] = Settings, prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        yield prefix + name
        if isinstance(field.default, BaseModel):
            yield from setting_names(type(field.default), f"{prefix}{name}.")
        elif name == "sets":
            yield from (f"data.sets.{set_}.{split}" for set_ in DATA_SETS for split in SetSettings.model_fields)


def explain_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    key = ".".join(str(part) for part in fault["loc"] if part != "[key]")
    if fault["type"] == "extra_forbidden":
        while isinstance(fault["input"], dict) and fault["input"]:
            part, fault["input"] = next(iter(fault["input"].items()))
            key += f".{part}"
        letter = key.removeprefix("recipe.")
        if letter in STORED_VARIANTS:
            return (
                f"The warm start is gone, and {key} with it. Leave it out. SET=run=<file> evaluates a run that had it."
            )
        if letter in ("gamma", "beta", "γ", "β"):
            return (
                f"Setting {key!r} could mean recipe.prior_weight or recipe.minimality_weight, because the paper and "
                f"its code give {letter} to opposite terms. Set one of those two."
            )
        names = list(setting_names())
        nearest = [name for name in names if name.endswith(f".{key}")] or difflib.get_close_matches(key, names, 1, 0)
        return f"There is no setting {key!r}. Did you mean {nearest[0]!r}? docs/settings.md lists them all."
    problem = fault["msg"].removeprefix("Value error, ")
    shown = textwrap.shorten(repr(fault["input"]), 200)
    return f"Setting {key}={shown} is refused: {problem}." if key else f"The settings conflict: {problem}."


def inherited_run(profile: str) -> Path | None:
    """A profile's shipped run, or that of the profile that it extends."""
    while not shipped_run(profile).exists():
        parent = parent_in(read_yaml((study_root() or template_root()) / "params" / f"{profile}.yaml"))
        if parent is None:
            return None
        profile = parent
    return shipped_run(profile)


def with_given_run(values: dict[str, Any], profile: str, overrides: dict[str, Any]) -> dict[str, Any]:
    """A run brings the reader, recipe and seed that it was trained with. How it is evaluated can still be set."""
    path = inherited_run(profile) if values["run"] == "shipped" else Path(str(values["run"])).expanduser()
    if path is None:
        raise StudyError("No run is shipped for this profile. Set run to a file from a stage's runs/ folder.")
    notes = read_notes(path)
    if "recipe" not in notes:
        raise StudyError(f"{path} is not a trained run. Set run to shipped, or to a file from a stage's runs/ folder.")
    stored, asked = stored_recipe(notes["recipe"]), values.get("recipe", {})
    refuse_unnamed_head(stored.head, asked.get("head"), path)
    if fixed := set(asked) - {*EVALUATION_ONLY, "head"}:
        raise StudyError(f"recipe.{min(fixed)} acts in training, and a given run is not trained. Leave it out.")
    reader = {name: notes["reader"].get(name) for name in ("kind", "model", "max_patches", "weights")}
    # A profile names a reader of its own, which gives way to a file's. The shipped run is meant for that very reader.
    wanted = (values if values["run"] == "shipped" else overrides).get("reader", {})
    if differing := [name for name in ("kind", "model", "weights") if wanted.get(name, reader[name]) != reader[name]]:
        name = differing[0]
        raise StudyError(
            f"The run {values['run']} has reader.{name}={reader[name]}, and its mask means nothing to {wanted[name]}. "
            f"Leave out reader.{name}, or leave out run, so that a mask is trained for that model."
        )
    brought = {"reader": reader, "recipe": stored.model_dump() | asked, "train": {"seeds": [notes["seed"]]}}
    return merged(values, brought | {"run": str(path)})


def load_settings(profile: str = "main", overrides: Sequence[str] = ()) -> Settings:
    of_profile, given = read_profile(profile), list(map(parse_override, overrides))
    values = reduce(merged, given, of_profile)
    if values.get("checkpoint") or values.get("recipe", {}).get("name") == "released":
        values = reduce(merged, [{"reader": {"bf16": False}}, *given], of_profile)  # the authors' scripts use fp32
    if values.get("run"):
        values = with_given_run(values, profile, reduce(merged, given, {}))
    try:
        return Settings.model_validate(values | {"profile": profile})
    except ValidationError as error:
        raise StudyError(explain_fault(error)) from error
