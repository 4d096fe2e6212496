"""Conditions that are missing, reversed or off by one."""

from collections.abc import Iterator

from pipeline.mutate import checks, idioms, roles
from pipeline.mutate import rewriting as edit
from pipeline.mutate.proposals import UNCLEAR, Proposal, propose, quoted, unless
from pipeline.records.changes import BugClass
from pipeline.syntax.nodes import LOOPS, Node
from pipeline.syntax.program import Program

_CONSEQUENCES = {
    BugClass.TAIL_BOUNDS: ", so positions past the end take part",
    BugClass.SINGULAR_VALUE: ", so a zero can reach a division, root or logarithm",
    BugClass.ALIGNMENT: ", so wide accesses are made at unaligned addresses too",
}
_SPECIAL_VALUES = (BugClass.SINGULAR_VALUE, BugClass.NON_FINITE_INPUT)
_OPPOSITES = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}
_OTHER_EDGE = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}


def drop_guard(program: Program) -> Iterator[Proposal]:
    for branch in program.nodes("if"):
        test = branch["condition"]
        if (bug_class := checks.guard_class(test)) is None:
            continue
        body, otherwise = edit.body_of(branch["then"]), branch.get("else")
        special = test.bare.op in ("==", "isinf", "isnan") and bug_class in _SPECIAL_VALUES
        if body and (special or body[-1].kind in ("return", "jump")) and not otherwise:
            change = edit.remove(program.source, branch)
            if bug_class is BugClass.TAIL_BOUNDS and any(each.kind in LOOPS for each in body):
                bug_class = BugClass.INDEX_LOGIC
        else:
            change = edit.unwrap(program.source, branch, _usual(branch, test))
        # Every thread then stores: partial results, or one value in a race. We can't tell which.
        races = roles.is_leader_test(test.bare) and roles.stores_result(branch)
        yield unless(races, propose(change, bug_class, _unchecked(test, bug_class)), UNCLEAR)


def drop_selection(program: Program) -> Iterator[Proposal]:
    """`i < n ? x[i] : 0` becomes `x[i]`."""
    for node in program.nodes("ternary"):
        test = node["condition"]
        bug_class, usual = checks.guard_class(test), _usual(node, test)
        fallback = node["else" if usual is node["then"] else "then"]
        two_positions = idioms.is_integer(node) and idioms.levels(fallback)
        if bug_class and not two_positions:
            yield propose(edit.replace(node, usual), bug_class, _unchecked(test, bug_class))


def drop_condition(program: Program) -> Iterator[Proposal]:
    """One side of `&&` or `||` goes."""
    for node in program.nodes("binary"):
        for part in node.kids if node.op in ("&&", "||") and node.value is None else ():
            several = part.kind == "binary" and part.op == node.op
            if part.value is not None or _is_null_test(part) or several:
                continue
            if (bug_class := checks.guard_class(part)) and not _picks_best(part):
                yield propose(edit.without(part), bug_class, _unchecked(part, bug_class))


def _picks_best(test: Node) -> bool:
    return roles.is_contest(test) and idioms.is_float(test["left"])


def confuse_and_or(program: Program) -> Iterator[Proposal]:
    """Only between tests of one kind, or the fault would have no one class."""
    for node in program.nodes("binary"):
        wrong = {"&&": "||", "||": "&&"}.get(node.op)
        chained = node.op in (node.up.op, node["left"].op)
        if wrong and node.value is None and not chained and not any(map(_is_null_test, node.kids)):
            reason = (
                f"`{wrong}` joins {quoted(node['right'])} to the rest, where `{node.op}` is right."
            )
            sides = [checks.guard_class(each) or roles.class_of(each.bare) for each in node.kids]
            if sides[0] is sides[1] or {*sides} == {BugClass.TAIL_BOUNDS, BugClass.INDEX_LOGIC}:
                yield propose(edit.with_operator(node, wrong), sides[-1], reason)


def shift_boundary(program: Program) -> Iterator[Proposal]:
    """`<` and `<=` change places, as do `>` and `>=`."""
    for node in program.nodes("binary"):
        wrong = _OTHER_EDGE.get(node.op)
        if wrong is None or node.value is not None:
            continue
        guarded = checks.guard_class(node)
        bug_class, effect = roles.class_of(node), "is off at the boundary"
        if guarded is BugClass.TAIL_BOUNDS and node.op in ("<", ">="):
            bug_class, effect = guarded, "lets in the position just past the end"
        elif guarded and guarded in _SPECIAL_VALUES:
            bug_class, effect = guarded, "lets in the very value that it guards against"
        elif idioms.is_float(node["left"]):
            bug_class, effect = BugClass.PRECISION, "sends equal values the wrong way"
        shifted = quoted(edit.binary(node["left"], wrong, node["right"]))
        reason = f"{shifted} {effect}; `{node.op}` is right."
        rank = idioms.is_float(node["left"])
        yield propose(edit.with_operator(node, wrong), bug_class, reason, rank)


def shorten_bound(program: Program) -> Iterator[Proposal]:
    for node in program.nodes("binary"):
        limit = roles.limit_of(node) if node.op in ("<", ">=") else None
        if (
            limit
            and not roles.is_contest(node)
            and limit[1].slot == "right"
            and limit[1].value not in (0, 1, 2)
        ):
            shorter = edit.computed(limit[1], "-", 1)
            reason = f"The bound {quoted(shorter)} is one short."
            yield propose(
                edit.replace(limit[1], shorter),
                roles.class_of(node),
                reason,
                is_slip=limit[1].constant,
            )


def reverse_comparison(program: Program) -> Iterator[Proposal]:
    """Only between two values, where it takes thought to know the direction."""
    for node in program.nodes("binary"):
        wrong = _OPPOSITES.get(node.op)
        values = all(idioms.is_float(each) and not each.constant for each in node.kids)
        if wrong and values and node.statement.kind not in LOOPS:
            reason = f"The comparison {quoted(node)} is reversed, with `{wrong}`."
            yield propose(edit.with_operator(node, wrong), roles.class_of(node), reason)


def drop_negation(program: Program) -> Iterator[Proposal]:
    for node in program.nodes("unary"):
        if node.op == "!" and not _is_null_test(node["value"]):
            reason = f"The test of {quoted(node['value'])} lacks its negation."
            bug_class = checks.guard_class(node)
            if bug_class is None or bug_class not in _SPECIAL_VALUES:
                bug_class = roles.class_of(node["value"].bare)
            yield propose(edit.replace(node, node["value"]), bug_class, reason)


def swap_branches(program: Program) -> Iterator[Proposal]:
    for node in program.nodes("ternary"):
        test, first, second = node.kids
        special = checks.guard_class(test) not in (None, BugClass.INDEX_LOGIC)
        fallback = first.constant != second.constant or special
        midpoint = roles.limit_of(test.bare) and checks.picks_side(test.bare)
        guards = test.constant or _is_null_test(test) or fallback or midpoint
        if not guards and "\n" not in first.text + second.text:
            change = [edit.replace(first, second), edit.replace(second, first)]
            reason = f"The two outcomes of {quoted(test)} have changed places."
            yield propose(change, roles.class_of(node), reason)


def _usual(choice: Node, test: Node) -> Node:
    """The branch for ordinary values: not the constant fallback or the special case."""
    then, otherwise = choice["then"], choice.get("else")
    if otherwise is None:
        return then
    if choice.kind == "ternary":
        return max(then, otherwise, key=lambda each: len(idioms.symbols_in(each)))
    aligned = checks.guard_class(test) is BugClass.ALIGNMENT
    exceptional = ("!=", "!") if aligned else (">=", "==", "isinf", "isnan")
    return otherwise if test.bare.op in exceptional else then


def _unchecked(test: Node, bug_class: BugClass) -> str:
    return f"The check {quoted(test)} is missing{_CONSEQUENCES.get(bug_class, '')}."


def _is_null_test(node: Node) -> bool:
    return node.bare.type.category == "pointer" or "nullptr" in node.text
