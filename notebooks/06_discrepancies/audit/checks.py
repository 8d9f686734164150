"""One function per discrepancy. Each returns what it saw and where, or None if the source is not as described."""

import ast
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from docvxqa.study.upstream import python_files

from audit.syntax import (
    Source,
    Unreadable,
    argument,
    assigned,
    assignments,
    calls,
    every,
    guards,
    last_name,
    latest,
    literal,
    origins,
    products,
    summands,
    words,
)

ARGS, TRAIN, MODEL, EVALUATE, UTILS, DATA = (
    "arg_utils.py",
    "train.py",
    "models/model.py",
    "evaluate.py",
    "utils.py",
    "data.py",
)


@dataclass(frozen=True)
class Fact:
    location: str
    seen: str


def at(file: str, node: Any, seen: str) -> Fact:
    return Fact(f"{file}:{node.lineno}", seen)


def first(file: str, nodes: list[Any], seen: str) -> Fact | None:
    return at(file, nodes[0], seen) if nodes else None


def default(source: Source, name: str) -> ast.expr | None:
    return next(reversed(assigned(source.tree(ARGS), name)), None)


def all_trees(source: Source) -> list[ast.Module]:
    return [source.tree(path.relative_to(source.folder).as_posix()) for path in python_files(source.folder)]


def decoder_frozen(source: Source) -> Fact | None:
    setting = default(source, "decoder_frozen")
    for tree in source.tree(TRAIN), source.tree(MODEL):
        statements = [*every(tree, ast.For), *calls(tree, "requires_grad_")]
        freezes = [s for s in statements if "decoder" in words(s) and words(s) & {"requires_grad", "requires_grad_"}]
        if any(literal(setting) or "decoder_frozen" not in words(*guards(tree, freeze)) for freeze in freezes):
            return None
    return (
        at(ARGS, setting, "decoder_frozen defaults to False, and nothing else freezes it")
        if literal(setting) is False
        else None
    )


def loss_terms(source: Source) -> list[tuple[str, str, float, ast.expr]]:
    """Role, weight's name, weight and node of each term of the loss that is back-propagated."""
    tree, terms = source.tree(TRAIN), []
    source.tree(ARGS)
    totals = [call.func.value for call in calls(tree, "backward") if isinstance(call.func, ast.Attribute)]
    for term in summands(latest(tree, totals[0])) if totals else []:
        factors = [term.left, term.right] if isinstance(term, ast.BinOp) else [term]
        name, weight, role = "", 1.0, ""
        for factor in (latest(tree, factor) for factor in factors):
            number = literal(default(source, last_name(factor)) or factor)
            if isinstance(number, int | float):
                name, weight = last_name(factor), float(number)
            else:
                made_by = last_name(latest(tree, factor.func) if isinstance(factor, ast.Call) else factor)
                role = {"MSELoss": "prior", "mse_loss": "prior", "mask_loss": "minimality", "loss": "answer"}.get(
                    made_by, ""
                )
        terms.append((role, name, weight, term))
    return terms


def gamma_beta(source: Source) -> Fact | None:
    terms = {role: (name, weight, node) for role, name, weight, node in loss_terms(source)}
    if not {"prior", "minimality"} <= set(terms) or terms["prior"][1] <= terms["minimality"][1]:
        return None
    seen = ", ".join(f"{terms[role][0]} = {terms[role][1]:g} on {role}" for role in ("prior", "minimality"))
    return at(TRAIN, terms["prior"][2], seen)


def extra_answer_loss(source: Source) -> Fact | None:
    answers = [(weight, node) for role, _, weight, node in loss_terms(source) if role == "answer" and weight]
    weights = " and ".join(f"{weight:g}" for weight, _ in answers)
    return at(TRAIN, answers[0][1], f"two answer losses, weighted {weights}") if len(answers) > 1 else None


def gold_answer_mask(source: Source) -> Fact | None:
    tree = source.tree(EVALUATE)
    inputs = [given for call in calls(tree, "decoder") if (given := argument(call, "input_ids", 0))]
    flows = {given: origins(tree, given) for given in inputs}
    gold = [g for g, flow in flows.items() if any(literal(n) == "labels" for o in flow for n in every(o, ast.Constant))]
    return first(EVALUATE, gold, "the decoder's input at evaluation comes from the batch's labels")


def no_zero_grad(source: Source) -> Fact | None:
    tree = source.tree(TRAIN)
    cleared = calls(tree, "zero_grad") or any(last_name(target) == "grad" for target, _ in assignments(tree))
    return None if cleared else first(TRAIN, calls(tree, "backward"), "gradients are computed and never cleared")


def one_norms(tree: ast.AST) -> list[ast.Call]:
    """`linalg.norm` with order 1, which over two axes is the largest column sum."""
    return [
        c
        for c in calls(tree, "norm", "matrix_norm")
        if "linalg" in words(c.func) and literal(argument(c, "ord", 1)) == 1
    ]


def matrix_l1(source: Source) -> Fact | None:
    tree = source.function(UTILS, "mask_loss")

    def is_vector(node: ast.expr) -> bool:
        if not isinstance(node, ast.Call) or node.keywords:
            return False
        return (last_name(node), [literal(a) for a in node.args]) in [
            ("flatten", []),
            ("ravel", []),
            ("reshape", [-1]),
            ("view", [-1]),
        ]

    norms = [
        c for c in one_norms(tree) if c.args and not argument(c, "dim", 2) and not is_vector(latest(tree, c.args[0]))
    ]
    return first(UTILS, norms, "an order-1 norm of the whole batch's matrix")


def matrix_tv(source: Source) -> Fact | None:
    norms = one_norms(source.function(UTILS, "continuity_loss_2d"))
    over_two = [call for call in norms if isinstance(literal(argument(call, "dim", 2)), tuple | list)]
    return first(UTILS, over_two, "an order-1 norm over two axes")


def masked_positions(source: Source) -> Fact | None:
    tree = source.function(MODEL, "forward")
    patched = {last_name(target.value) for target, _ in assignments(tree) if isinstance(target, ast.Subscript)}
    inputs = [given for call in every(tree, ast.Call) if (given := argument(call, "flattened_patches"))]
    values = [latest(tree, given) for given in inputs if last_name(given) not in patched]
    whole = [
        p for p in products(tree) if p in values and "flattened_patches" in (last_name(p.left), last_name(p.right))
    ]
    return first(MODEL, whole, "the mask multiplies whole patches, row and column ids included")


def header_masked(source: Source) -> Fact | None:
    tree = source.function(MODEL, "forward")
    if any("header" in name.id for name in every(tree, ast.Name)):
        return None
    masking = [product for product in products(tree) if "flattened_patches" in words(product)]
    return first(MODEL, masking, "the training pass masks the patches and never reads the header's size")


def quantile_threshold(source: Source) -> Fact | None:
    tree = source.tree(EVALUATE)
    cuts = [
        node for node in every(tree, ast.Compare) if "quantile" in words(*(latest(tree, c) for c in node.comparators))
    ]
    return first(EVALUATE, cuts, "the mask is compared with a quantile of its own values")


def box_ranking(source: Source) -> Fact | None:
    tree = source.function(UTILS, "post_process_mask")
    peaks = [call for call in calls(tree, "max_n") if any("att" in word for word in words(*call.args[:1]))]
    smeared = [call for call in calls(tree, "reshape") if [literal(size) for size in call.args[-2:]] == [16, 16]]
    return first(
        UTILS, peaks if smeared else [], "k counts attention values, which are reshaped without being permuted"
    )


def batch_background(source: Source) -> Fact | None:
    file = EVALUATE if every(source.function(EVALUATE, "find_bg"), ast.stmt) else UTILS

    def spans_batch(call: ast.Call) -> bool:
        axes = [node.slice.elts[0] for node in every(call, ast.Subscript) if isinstance(node.slice, ast.Tuple)]
        return any(isinstance(axis, ast.Slice) and not (axis.lower or axis.upper) for axis in axes)

    variances = calls(source.function(file, "find_bg"), "var")
    pooled = [
        call
        for call in variances
        if spans_batch(call) and not argument(call, "dim", 1) and not any(map(literal, call.args))
    ]
    return first(file, pooled, "one variance per slot, over every page of the batch")


def first_grid(source: Source) -> Fact | None:
    tree = source.function(MODEL, "forward")
    heights = [height for call in calls(tree, "rearrange") if (height := argument(call, "h"))]
    from_first = [
        h for h in heights if any(literal(s.slice) == 0 for o in origins(tree, h) for s in every(o, ast.Subscript))
    ]
    return first(MODEL, from_first, "the batch is folded with the row count of its first sample")


def padded_labels(source: Source) -> Fact | None:
    tree = source.function(DATA, "collator")
    places = [tree, source.tree(TRAIN), source.tree(MODEL)]
    if any(literal(node) == -100 for place in places for node in every(place, ast.UnaryOp)):
        return None
    padded = [call for call in every(tree, ast.Call) if literal(argument(call, "padding")) == "max_length"]
    return first(DATA, padded, "labels are padded to full length, and padding is never set to -100")


def slot_batchnorm(source: Source) -> Fact | None:
    layers = calls(source.tree(MODEL), "Linear", "BatchNorm1d")
    for linear, norm in zip(layers, layers[1:], strict=False):
        width, channels = literal(argument(linear, "out_features", 1)), literal(argument(norm, "num_features", 0))
        if last_name(norm) == "BatchNorm1d" and width != channels:
            return at(MODEL, norm, f"batch norm with {channels} channels after a layer of width {width}")
    return None


def scorer(source: Source) -> Fact | None:
    def zeroes_none(branch: ast.If) -> bool:
        equal = [c for c in every(branch.test, ast.Compare) if isinstance(c.ops[0], ast.Eq) and "none" in words(c)]
        return bool(equal) and isinstance(branch.body[0], ast.Return) and literal(branch.body[0].value) == 0

    return first(
        "metrics.py",
        list(filter(zeroes_none, every(source.tree("metrics.py"), ast.If))),
        'the prediction "none" scores 0',
    )


def ratio_padding(source: Source) -> Fact | None:
    tree = source.tree(EVALUATE)
    for ratio in assigned(tree, "mask_ratio"):
        if isinstance(ratio, ast.BinOp) and isinstance(ratio.op, ast.Div):
            whole = latest(tree, ratio.right)
            whole = latest(tree, whole.left) if isinstance(whole, ast.BinOp) else whole
            if words(whole) & {"size", "shape"} and "attention_mask" not in words(*origins(tree, ratio.right)):
                return at(EVALUATE, ratio, "the denominator starts from the number of slots")
    return None


def header_ratio(source: Source) -> Fact | None:
    data = source.tree(DATA)
    stored = [value for target, value in assignments(data) if "header_ratio" in words(target)]
    on_page = [node for node in products(data) if "height" in words(node)]
    is_of_page = any(isinstance(value, ast.Name) and value.id in words(*on_page) for value in stored)
    counts = [
        call
        for call in calls(source.tree(EVALUATE), "ceil")
        if "header_ratios" in words(call) and not any(isinstance(n.op, ast.Div) for n in every(call, ast.BinOp))
    ]
    return (
        first(EVALUATE, counts, "a ratio to the page's height is taken for a share of all rows") if is_of_page else None
    )


def answer_in_prior(source: Source) -> Fact | None:
    tree = source.tree(DATA)
    sums = [call for call in calls(tree, "add") if any("_answer." in word for word in words(*origins(tree, call)))]
    return first(DATA, sums, "the answer's map is added to the question's")


def prior_script(source: Source) -> Fact | None:
    tree = source.tree(file := "colpali_mask_generator.py")
    imports = [
        node for node in every(tree, ast.ImportFrom) if "get_similarity_map" in [name.name for name in node.names]
    ]
    writes_answers = any("_answer." in word for word in words(tree))
    return None if writes_answers else first(file, imports, "it imports get_similarity_map, and writes no answer maps")


def missing_ratios(source: Source) -> Fact | None:
    def mentions(tree: ast.AST) -> list[ast.Constant]:
        return [node for node in every(tree, ast.Constant) if str(node.value).endswith("ratios_all.json")]

    needed = mentions(source.tree(DATA))
    provided = sum(bool(mentions(tree)) for tree in all_trees(source)) > 1 or any(
        source.folder.rglob("ratios_all.json")
    )
    return None if provided else first(DATA, needed, "ratios_all.json is read, and no other file is it or names it")


def lower_case(source: Source) -> Fact | None:
    tree = source.tree(DATA)
    targets = [
        value
        for target, value in assignments(tree)
        if isinstance(target, ast.Subscript) and literal(target.slice) == "text"
    ]
    drawn = [value for value in targets if {"lower", "choice"} <= words(*origins(tree, value))]
    return first(DATA, drawn, "the target is drawn at random from the lower-cased answers")


def scheduler(source: Source) -> Fact | None:
    tree = source.tree(TRAIN)
    for step in (call for call in calls(tree, "step") if "scheduler" in words(call)):
        if bounds := [literal(node) for test in guards(tree, step) for node in every(test, ast.Constant)]:
            return at(TRAIN, step, f"the schedule advances only past the bounds {bounds}")
    return None


def selection(source: Source) -> Fact | None:
    def split_evaluated(file: str) -> int | None:
        """Which of the loaders, by its place among them, `eval_masked_doc` loops over."""
        loaders = [
            last_name(target) for target, value in assignments(source.tree(file)) if last_name(value) == "get_loaders"
        ]
        looped = words(*(loop.iter for loop in every(source.function(file, "eval_masked_doc"), ast.For)))
        return next((place for place, name in enumerate(loaders) if name in looped), None)

    tree, chosen_on = source.tree(TRAIN), split_evaluated(TRAIN)
    if split_evaluated(EVALUATE) != chosen_on or chosen_on is None:
        return None
    saves = [
        c for c in calls(tree, "save") if any("eval_masked_doc" in words(*origins(tree, g)) for g in guards(tree, c))
    ]
    return first(TRAIN, saves, "the best checkpoint is chosen on the loader that evaluate.py reports")


def unused_settings(source: Source) -> Fact | None:
    setting, initialiser = default(source, "lambda_reg"), source.function(MODEL, "init_weights")
    nodes = [
        node
        for tree in all_trees(source)
        for node in ast.walk(tree)
        if isinstance(getattr(node, "ctx", None), ast.Load)
    ]
    if (
        setting is None
        or not every(initialiser, ast.stmt)
        or {"lambda_reg", "init_weights"} & set(map(last_name, nodes))
    ):
        return None
    return at(ARGS, setting, "lambda_reg and init_weights are defined and never read")


def no_baselines(source: Source) -> Fact | None:
    empty = [c for c in every(source.tree(MODEL), ast.ClassDef) if "Donut" in c.name and not every(c, ast.FunctionDef)]
    names = [getattr(node, "name", None) or last_name(node) for tree in all_trees(source) for node in ast.walk(tree)]
    found = any(re.search("rollout|grad_?cam", name, re.IGNORECASE) for name in names)
    return None if found else first(MODEL, empty, "the Donut class is empty, and no name suggests rollout or Grad-CAM")


def demo_answer(source: Source) -> Fact | None:
    content = source.read("demo.ipynb")
    try:
        printed = "".join(
            "".join(out.get("text", "")) for cell in json.loads(content)["cells"] for out in cell.get("outputs", [])
        )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise Unreadable("demo.ipynb", "the file is not a notebook") from error
    answers = re.findall(r"Prediction[^:\n]*: *(.+)", printed)
    if len(set(answers)) < 2:
        return None
    line = content[: content.rfind(answers[-1].encode())].count(b"\n") + 1
    return Fact(f"demo.ipynb:{line}", f"the saved answers are {answers[0]} and {answers[-1]}")


CHECKS: dict[str, Callable[[Source], Fact | None]] = {
    check.__name__.replace("_", "-"): check
    for check in (
        decoder_frozen, gamma_beta, gold_answer_mask, no_zero_grad, matrix_l1, matrix_tv, masked_positions,
        header_masked, extra_answer_loss, quantile_threshold, box_ranking, batch_background, first_grid, padded_labels,
        slot_batchnorm, scorer, ratio_padding, header_ratio, answer_in_prior, prior_script, missing_ratios, lower_case,
        scheduler, selection, unused_settings, no_baselines, demo_answer,
    )
}  # fmt: skip
