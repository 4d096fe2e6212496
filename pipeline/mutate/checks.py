"""What a condition guards against."""

import re

from pipeline.mutate import idioms
from pipeline.mutate.idioms import is_float, is_integer, levels
from pipeline.mutate.roles import (
    Role,
    class_of,
    gates_collective,
    is_contest,
    is_leader_test,
    limit_of,
    role,
    tests_alignment,
)
from pipeline.records.changes import BugClass
from pipeline.syntax.inference import COMPARISONS
from pipeline.syntax.nodes import STATEMENTS, Node

_POSITION = re.compile(r"(?i)\w*(index|idx|column)")


def guard_class(condition: Node) -> BugClass | None:
    """The class of the fault that a condition prevents, if we can tell."""
    test = condition.bare
    if test.kind == "unary" and test.op == "!":
        return guard_class(test["value"])
    if test.kind == "binary" and test.op in ("&&", "||"):
        classes = {guard_class(each) for each in test.kids}
        return classes.pop() if len(classes) == 1 else None
    if test.constant:
        return None
    if idioms.mentions_infinity(test):
        return BugClass.NON_FINITE_INPUT
    sources = test.symbol.sources if test.symbol and test.type.category == "bool" else []
    if len(sources) == 1 and sources[0].end < test.start:
        return guard_class(sources[0])
    return _comparison_class(test) if test.kind == "binary" and test.op in COMPARISONS else None


def _comparison_class(test: Node) -> BugClass | None:
    left, right = test["left"].bare, test["right"].bare
    if (right.value == 0 or idioms.is_epsilon(right)) and is_float(left) and is_divisor(left):
        return BugClass.SINGULAR_VALUE
    if tests_alignment(test):
        return BugClass.ALIGNMENT
    in_tree = idioms.in_tree_loop(test)
    if gates_collective(test):
        return BugClass.REDUCTION_LOGIC if is_leader_test(test) else None
    if is_leader_test(test) or in_tree or is_contest(test):
        return class_of(test)
    if limit := limit_of(test):
        otherwise = test.statement.get("else")
        partitions = test.slot == "condition" and otherwise and levels(test) == {"block"}
        return BugClass.INDEX_LOGIC if partitions or picks_side(test) else _limit_class(*limit)
    picks = is_integer(left) and role(test) is Role.CONDITION and levels(test)
    return class_of(test) if picks else None


def picks_side(test: Node) -> bool:
    """Both outcomes are worked out from the same things, so neither is a fallback past an end."""
    choice = test.wrapped.up
    if choice.kind != "ternary" or test.wrapped.slot != "condition":
        return False
    one, other = (idioms.symbols_in(each) for each in choice.kids[1:])
    return one == other and all(map(levels, choice.kids[1:]))


def _limit_class(position: Node, end: Node) -> BugClass:
    """Only a position that is worked out, and not one that is data, can run past an end."""
    field = position.kind == "member" and not idioms.is_built_in(position)
    rival = idioms.root_symbol(end) if end.kind == "member" else None
    if rival and any(map(idioms.is_written, rival.uses)):
        return BugClass.PRECISION
    sources = position.symbol.sources if position.symbol else []
    counted = field and not end.op.startswith(position.op)
    loaded = counted or levels(position) == {"memory"} or any(map(idioms.touches_shared, sources))
    loaded = loaded or (bool(sources) and all(each.bare.kind == "index" for each in sources))
    at_end = end.value not in (0, -1) and not loaded and not _POSITION.fullmatch(end.op)
    return BugClass.TAIL_BOUNDS if at_end else BugClass.INDEX_LOGIC


def is_guarded_division(node: Node) -> bool:
    """A test around it keeps zero from its divisor, and would be pointless without it."""
    if node.op != "/":
        return False
    tests = (each["condition"] for each in node.ancestors() if each.kind in ("if", "ternary"))
    return any(
        guard_class(test) is BugClass.SINGULAR_VALUE and node["right"].bare.text in test.text
        for test in tests
    )


def is_divisor(node: Node, depth: int = 2) -> bool:
    """Its value goes on to a division, root or logarithm."""
    if any(_divides(use) for use in (node.symbol.uses if node.symbol else [node])):
        return True
    held = node.wrapped.up
    while held.kind in ("binary", "call", "cast", "paren") and held.op not in COMPARISONS:
        held = held.up
    symbol = held["left"].symbol if held.kind == "assign" else held.symbol
    return bool(depth and symbol and any(is_divisor(use, depth - 1) for use in symbol.uses))


def _divides(node: Node) -> bool:
    for each in (node, *node.ancestors()):
        if each.kind in STATEMENTS or each.slot == "condition":
            break
        under = each.up.op in ("/", "/=") and each.slot == "right"
        if under or (each.slot == "argument" and idioms.SINGULAR_AT_ZERO.fullmatch(each.up.op)):
            return True
    return False
