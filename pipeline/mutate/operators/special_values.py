"""Missing care for zeros, infinities and NaNs."""

import re
from collections.abc import Iterator

from pipeline.mutate import checks, idioms, roles
from pipeline.mutate import rewriting as edit
from pipeline.mutate.proposals import Proposal, propose, quoted
from pipeline.records.changes import BugClass
from pipeline.syntax.nodes import Node
from pipeline.syntax.program import Program

_SINGULAR = BugClass.SINGULAR_VALUE
_NON_FINITE = BugClass.NON_FINITE_INPUT
_OTHER_TESTS = {"isinf": "isnan", "isnan": "isinf"}


def drop_epsilon(program: Program) -> Iterator[Proposal]:
    for node, epsilon in _epsilon_sums(program):
        reason = f"{quoted(epsilon)} is not added, so the result is singular at zero."
        yield propose(edit.without(epsilon), _SINGULAR, reason)
        if epsilon.slot == "right":
            reason = f"{quoted(epsilon)} is subtracted, so small values reach zero or go below it."
            yield propose(edit.with_operator(node, "-"), _SINGULAR, reason)


def misplace_epsilon(program: Program) -> Iterator[Proposal]:
    """`rsqrt(v + eps)` becomes `rsqrt(v) + eps`, and `sqrt(v) + eps` becomes `sqrt(v + eps)`."""
    for node, epsilon in _epsilon_sums(program):
        rest, call = edit.other_operand(epsilon), node.up
        if call.kind == "call" and len(call.kids) == 1:
            wrong = edit.binary(f"{call.spelling}({rest.bare.text})", "+", epsilon)
            reason = f"{quoted(epsilon)} is added after `{call.op}`, not before it."
            bug_class = BugClass.WRONG_FORMULA if re.match("sqrt", call.op) else _SINGULAR
            yield propose(edit.replace(call, wrong), bug_class, reason)
        elif rest.kind == "call" and len(rest.kids) == 1:
            wrong = edit.Code(f"{rest.spelling}({edit.binary(rest.kids[0], '+', epsilon).text})")
            reason = f"{quoted(epsilon)} is added before `{rest.op}`, not after it."
            yield propose(edit.replace(node, wrong), BugClass.WRONG_FORMULA, reason)


def drop_clamp(program: Program) -> Iterator[Proposal]:
    for call in filter(idioms.is_float, program.nodes("call")):
        clamps = idioms.EXTREMES.fullmatch(call.op) and roles.role(call) is roles.Role.FORMULA
        if not clamps or len(call.kids) != 2:
            continue
        limit, value = sorted(call.kids, key=_likeness_to_data)
        if not _likeness_to_data(limit) < _likeness_to_data(value):
            continue
        bug_class, effect = _unclamped(call, limit)
        reason = f"{quoted(value)} is not limited by {quoted(limit)}{effect}."
        yield propose(edit.bypass(program.source, call, value), bug_class, reason)


def _likeness_to_data(node: Node) -> int:
    """The limit of a clamp is the operand that is nearer to a constant."""
    if node.constant or idioms.is_epsilon(node) or not idioms.symbols_in(node):
        return 0
    return 1 + ("memory" in idioms.levels(node)) + (node.bare.kind in ("call", "binary", "index"))


def wrong_finite_test(program: Program) -> Iterator[Proposal]:
    for test in program.nodes("call", "binary"):
        for wrong in _weaker_tests(test):
            reason = f"{quoted(wrong)} is tested where {quoted(test)} is right."
            yield propose(edit.replace(test, wrong), _NON_FINITE, reason)


def _weaker_tests(test: Node) -> Iterator[edit.Operand]:
    if test.kind == "binary":
        if test.op in ("==", "!=") and idioms.mentions_infinity(test["right"]):
            yield edit.prefixed("!" * (test.op == "!="), f"isnan({test['left'].text})")
    elif len(test.kids) == 1:
        value = test.kids[0]
        if test.op in _OTHER_TESTS:
            yield f"{_OTHER_TESTS[test.op]}({value.text})"
        if test.op == "isinf" and test.up.op != "!":
            yield edit.binary(value, "==", "INFINITY")
        if test.op == "isfinite":
            yield from (edit.prefixed("!", f"{name}({value.text})") for name in _OTHER_TESTS)


def confuse_infinity(program: Program) -> Iterator[Proposal]:
    """A huge finite number stands for infinity, or infinity for a huge finite number."""
    largest = "FLT_MAX" if b"FLT_MAX" in program.source else "1e30f"
    for node in program.nodes("name", "call"):
        if node.op == "infinity" and "numeric_limits" in node.text:
            wrong = node.text.replace("infinity", "max")
        elif node.op in ("INFINITY", "inf", "CUDART_INF_F"):
            wrong = largest
        elif node.text == "FLT_MAX" and node.up.op == "-":
            wrong = "INFINITY"
        else:
            continue
        reason = f"`{wrong}` stands for {quoted(node)}, so infinite values are handled wrongly."
        yield propose(edit.retext(node, wrong), _NON_FINITE, reason)


def _epsilon_sums(program: Program) -> Iterator[tuple[Node, Node]]:
    for node in program.nodes("binary"):
        for term in node.kids if node.op == "+" and idioms.is_float(node) else ():
            if idioms.is_epsilon(term):
                yield node, term


def _unclamped(call: Node, limit: Node) -> tuple[BugClass, str]:
    if idioms.mentions_infinity(limit) or "FLT_MAX" in limit.text:
        return _NON_FINITE, ", so a NaN or infinity goes on"
    floor = "max" in call.op and _likeness_to_data(limit) == 0 and not limit.text.startswith("-")
    if floor and (idioms.is_epsilon(limit) or checks.is_divisor(call)):
        return _SINGULAR, ", so zero or less can reach a division, root or logarithm"
    return BugClass.WRONG_FORMULA, ""
