"""The one loader: a profile's YAML file, then `key=value` overrides, then validation."""

import difflib
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import starmap
from pathlib import Path
from typing import Any

import yaml
from docvxqa.core.errors import StudyError
from docvxqa.core.folders import shipped_run, study_root, template_root
from docvxqa.core.recipe import EVALUATION_ONLY, stored_recipe
from docvxqa.core.settings import DATA_SETS, Settings, SplitSizes
from docvxqa.store.notes import read_notes
from pydantic import BaseModel, ValidationError


class TextLoader(yaml.SafeLoader):
    """Leaves every value but null as text, for pydantic to convert by the setting's type. YAML's own guesses
    make a string of `1e-7`, eight of `010` and a number of a folder named `2025`."""

    yaml_implicit_resolvers = {
        first: [rule for rule in rules if rule[0].endswith(":null")]
        for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        keys = [key.value for key, _ in node.value]
        for key, _ in node.value:
            if keys.count(key.value) > 1:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is set twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def parse_yaml(text: str | bytes, source: object) -> Any:
    try:
        return yaml.load(text, TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise StudyError(f"{source}{line}: {error.problem}. Mend the YAML there.") from error
    except yaml.YAMLError as error:
        raise StudyError(f"{source} is not UTF-8 text. Save it as UTF-8.") from error


def merged(base: Any, changes: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: merged(base.get(key), value) for key, value in changes.items()}


def nested(key: str, value: Any) -> dict[str, Any]:
    """`train.steps` as `train: {steps: …}`. A data set's own name may hold dots."""
    in_set = re.fullmatch(r"data\.sets\.(.+?)(?:\.([a-z_]+))?", key)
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


def read_profile(name: str, children: Sequence[str] = ()) -> dict[str, Any]:
    folder = (study_root() or template_root()) / "params"
    known = sorted(path.stem for path in folder.glob("*.yaml"))
    if name not in known:
        raise StudyError(f"There is no profile {name!r} in params/. Choose one of {', '.join(known)}.")
    if name in children:
        raise StudyError(f"Profile {name!r} extends itself. Remove one `extends` line.")
    values = parse_yaml((folder / f"{name}.yaml").read_bytes(), f"params/{name}.yaml")
    if not isinstance(values, dict):
        raise StudyError(f"params/{name}.yaml must hold `key: value` lines. Compare it with params/smoke.yaml.")
    parent = values.pop("extends", None)
    settings = list(dotted(values)) if values else []
    if twice := [key for key, count in Counter(key for key, _ in settings).items() if count > 1]:
        raise StudyError(f"params/{name}.yaml sets {twice[0]} twice. Keep one.")
    return reduce(merged, starmap(nested, settings), read_profile(parent, [*children, name]) if parent else {})


def split_overrides(text: str) -> list[str]:
    """Split at spaces, except within quotes and brackets: `areas=[0.1, 0.2] k=3` is two."""
    try:
        return shlex.split(
            re.sub(r"\[[^\]]*\]", lambda match: re.sub(r"\s*,\s*|\s+", ",", match[0][1:-1].strip()).join("[]"), text)
        )
    except ValueError as error:
        raise StudyError(f"SET={text!r} has an unclosed quote. Close it.") from error


def parse_override(override: str) -> dict[str, Any]:
    key, equals, text = override.partition("=")
    if not equals:
        raise StudyError(f"Setting {override!r} has no value. Write it as key=value, without spaces around the =.")
    value: Any = parse_yaml(text, f"Setting {key}") if text.startswith(("[", "{")) or text == "null" else text
    return nested(key, value)


def setting_names(model: type[BaseModel] = Settings, prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        yield prefix + name
        if isinstance(field.default, BaseModel):
            yield from setting_names(type(field.default), f"{prefix}{name}.")
        elif name == "sets":
            yield from (f"data.sets.{set_}.{split}" for set_ in DATA_SETS for split in SplitSizes.model_fields)


def explain_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    key = ".".join(str(part) for part in fault["loc"] if part != "[key]")
    if fault["type"] == "extra_forbidden":
        while isinstance(fault["input"], dict) and fault["input"]:
            part, fault["input"] = next(iter(fault["input"].items()))
            key += f".{part}"
        if (letter := key.removeprefix("recipe.")) in ("gamma", "beta", "γ", "β"):
            return (
                f"Setting {key!r} could mean recipe.prior_weight or recipe.minimality_weight, because the paper and "
                f"its code give {letter} to opposite terms. Set one of those two."
            )
        names = list(setting_names())
        nearest = [name for name in names if name.endswith(f".{key}")] or difflib.get_close_matches(key, names, 1, 0)
        return f"There is no setting {key!r}. Did you mean {nearest[0]!r}? docs/settings.md lists them all."
    problem = fault["msg"].removeprefix("Value error, ")
    return f"Setting {key}={fault['input']!r} is refused: {problem}." if key else f"The settings conflict: {problem}."


def inherited_run(profile: str) -> Path:
    """A profile's shipped run, or that of the profile that it extends."""
    while not shipped_run(profile).exists():
        source = (study_root() or template_root()) / "params" / f"{profile}.yaml"
        if not (profile := parse_yaml(source.read_bytes(), source).get("extends")):
            raise StudyError("No run is shipped for this profile. Set run to a file from a stage's runs/ folder.")
    return shipped_run(profile)


def with_given_run(values: dict[str, Any], profile: str) -> dict[str, Any]:
    """A run brings the reader, recipe and seed that it was trained with. How it is evaluated can still be set."""
    path = inherited_run(profile) if values["run"] == "shipped" else Path(str(values["run"])).expanduser()
    if "recipe" not in (notes := read_notes(path)):
        raise StudyError(f"{path} is not a trained run. Set run to shipped, or to a file from a stage's runs/ folder.")
    stored, asked = stored_recipe(notes["recipe"]), values.get("recipe", {})
    if fixed := set(asked) - set(EVALUATION_ONLY):
        raise StudyError(f"recipe.{min(fixed)} acts in training, and a given run is not trained. Leave it out.")
    reader = {name: notes["reader"].get(name) for name in ("kind", "model", "max_patches", "weights")}
    brought = {"reader": reader, "recipe": stored.model_dump() | asked, "train": {"seeds": [notes["seed"]]}}
    return merged(values, brought | {"run": str(path)})


def load_settings(profile: str = "mini", overrides: Sequence[str] = ()) -> Settings:
    own, given = read_profile(profile), list(map(parse_override, overrides))
    if reduce(merged, given, own).get("checkpoint"):
        own = merged(own, {"reader": {"bf16": False}})  # the authors evaluate their weights in fp32
    values = reduce(merged, given, own)
    if values.get("run"):
        values = with_given_run(values, profile)
    try:
        return Settings.model_validate(values | {"profile": profile})
    except ValidationError as error:
        raise StudyError(explain_fault(error)) from error
