"""YAML as people type it. What could mean two things is refused."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml
from docvxqa.core.errors import StudyError

MOST_BYTES, MOST_VALUES, MOST_LEVELS = 100_000, 10_000, 20
BLANK = object()  # the value of a key with nothing after it


class TextLoader(yaml.SafeLoader):
    """Leaves every value but null as text, for pydantic to convert by the setting's type. YAML's own guesses
    make a string of `1e-7`, eight of `010` and a number of a folder named `2025`."""

    yaml_implicit_resolvers = {
        first: [rule for rule in rules if rule[0].endswith((":null", ":merge"))]
        for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


TextLoader.add_constructor("tag:yaml.org,2002:null", lambda _, node: None if node.value else BLANK)


def has_decimal_commas(items: list[yaml.Node]) -> bool:
    """As in `[0,5, 2,5]`, where only some commas have a space after them."""
    gaps = [(second.start_mark.index - first.end_mark.index, second) for first, second in pairwise(items)]
    return any(gap > 1 for gap, _ in gaps) and any(gap == 1 and str(item.value).isdigit() for gap, item in gaps)


def check(root: yaml.Node) -> None:
    """An alias counts each time that it is used, so that a short file cannot stand for a huge one."""
    found = [(root, "", 0)]
    for node, key, level in found:
        problem = None
        if isinstance(node, yaml.MappingNode):
            keys = [str(name.value) for name, _ in node.value]
            found += [(value, name, level + 1) for name, (_, value) in zip(keys, node.value, strict=True)]
            if len(set(keys)) < len(keys):
                problem = f"{max(keys, key=keys.count)} is set twice"
        elif isinstance(node, yaml.SequenceNode):
            found += [(item, key, level + 1) for item in node.value]
            if has_decimal_commas(node.value):
                problem = f"the list of {key} has commas with and without a space. Write 0.5 with a point"
        if len(found) > MOST_VALUES or level > MOST_LEVELS:
            problem = f"there are over {MOST_VALUES:,} values or {MOST_LEVELS} levels"
        if problem:
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def parse_yaml(text: str | bytes, source: object) -> Any:
    if len(text) > MOST_BYTES:
        raise StudyError(f"{source} is larger than {MOST_BYTES // 1000} kB. Keep only the settings in it.")
    try:
        loader = TextLoader(text)
        if (root := loader.get_single_node()) is None:
            return None
        check(root)
        return loader.construct_document(root)
    except RecursionError as error:
        raise StudyError(f"{source} has over {MOST_LEVELS} levels. Mend the YAML there.") from error
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise StudyError(f"{source}{line}: {error.problem}. Mend the YAML there.") from error
    except yaml.YAMLError as error:
        raise StudyError(f"{source} is not UTF-8 text. Save it as UTF-8.") from error


def read_yaml(path: Path) -> Any:
    with path.open("rb") as file:
        return parse_yaml(file.read(MOST_BYTES + 1), f"params/{path.name}")
