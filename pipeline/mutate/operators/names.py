"""One name in the place of a related one."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import combinations, groupby, pairwise

from pipeline.mutate import idioms, roles
from pipeline.mutate import rewriting as edit
from pipeline.mutate.kinship import are_thread_ids, are_twins, is_made_from, kin, relatives
from pipeline.mutate.proposals import Proposal, propose, quoted
from pipeline.mutate.values import Value, value_of
from pipeline.records.changes import BugClass
from pipeline.syntax.nodes import Node
from pipeline.syntax.program import Program

_MOST_SWAPPED = 20
_EARLIER = {"y": "x", "z": "y", "w": "z"}
_WITHIN_WARP = re.compile(r"(?i)threadIdx\.x|tx|tidx?|(thread|\w*lane)(_?(id|idx|index))?")
_SYMMETRIC = re.compile(r"\w*(max|min|add|mul)\w*|fmaf?|make_\w+|\w*shfl\w*")


def confuse_position(program: Program) -> Iterator[Proposal]:
    """Lane for warp, row for column, or the inner counter for the outer one."""
    for node, own in _named(program, "int"):
        if own.levels and not idioms.is_written(node) and not _indexes_twice(node):
            yield from _confusions(node, own)


def _indexes_twice(node: Node) -> bool:
    """Its statement also picks from the same array by it, as in `ends[i + 1] - ends[i]`."""
    picks = [each for each in node.clause.walk() if each.kind == "index"]
    arrays = [e["base"].text for e in picks if node.symbol in idioms.symbols_in(e["subscript"])]
    return len(set(arrays)) < len(arrays)


def confuse_extent(program: Program) -> Iterator[Proposal]:
    """One size, count or stride for another."""
    for node, own in _named(program, "int"):
        if not own.levels and not idioms.is_written(node):
            yield from _confusions(node, own)


def confuse_value(program: Program) -> Iterator[Proposal]:
    for node, own in _named(program, "float", "struct", "bool"):
        if node.slot not in ("condition", "receiver") and not idioms.is_written(node):
            yield from _confusions(node, own)


def confuse_buffer(program: Program) -> Iterator[Proposal]:
    for node, own in _named(program, "pointer"):
        assigned = node.slot == "left" and node.up.kind == "assign"
        declared = own.symbol.declared if own.symbol else None
        set_by_call = (
            node.slot == "argument"
            and declared
            and declared.statement.kind == "declaration"
            and not declared.kids
        )
        if not assigned and not set_by_call and not idioms.is_null_tested(node):
            yield from _confusions(node, own)


def swap_names(program: Program) -> Iterator[Proposal]:
    """Two related names in one statement change places."""
    named = sorted(_named(program, "int", "float", "struct"), key=lambda pair: pair[0].start)
    for _, group in groupby(named, key=lambda pair: pair[0].statement):
        read = [(node, own) for node, own in group if not idioms.is_written(node)]
        counts = Counter(own.text for _, own in read)
        once = [(node, own) for node, own in read if counts[own.text] == 1]
        for (first, one), (second, other) in combinations(once[:_MOST_SWAPPED], 2):
            related = other in kin(first) and one in kin(second)
            if related and roles.role(first) is roles.role(second) and not _commute(first, second):
                change = [edit.retext(first, other.text), edit.retext(second, one.text)]
                reason = f"`{one.text}` and `{other.text}` have changed places."
                yield propose(change, _class_of_confusion(first, one, other), reason)


def confuse_axis(program: Program) -> Iterator[Proposal]:
    """Another axis that the code uses, or the component that a copied line still names."""
    used = {node.op for node in program.nodes("member") if idioms.is_built_in(node)}
    for node in program.nodes("member"):
        if idioms.is_built_in(node):
            named = node.up.kind == "variable" and re.fullmatch(r"\wx", node.up.op)
            for wrong in [] if named else sorted(used - {node.op}):
                yield _other_member(node, wrong)
        elif node.op in _EARLIER and node["base"].type.element and not idioms.is_written(node):
            yield _other_member(node, _EARLIER[node.op])


def confuse_member(program: Program) -> Iterator[Proposal]:
    """Another field or method that the code uses on the same object."""
    members = [
        node
        for node in program.nodes("member")
        if node.op not in ("x", *_EARLIER) and not idioms.is_written(node)
    ]
    for node in members:
        alike = (each for each in members if each["base"].text == node["base"].text)
        typed = node.type.category in ("int", "float")
        for wrong in sorted({each.op for each in alike if typed and each.type == node.type}):
            strides = {idioms.is_layout_stride(each, None) for each in (wrong, node.op)}
            if wrong != node.op and are_twins(wrong, node.op) and len(strides) == 1:
                yield _other_member(node, wrong)


def swap_arguments(program: Program) -> Iterator[Proposal]:
    for call in program.nodes("call"):
        labelled = "/*" in call.text
        given = [] if labelled or _SYMMETRIC.fullmatch(call.op) else call.all("argument")
        for first, second in pairwise(given):
            if _swappable(first, second):
                change = [edit.replace(first, second), edit.replace(second, first)]
                both = f"{quoted(first)} and {quoted(second)}"
                reason = f"`{call.op}` is given {both} the wrong way round."
                yield propose(change, _class_of_swap(first, second), reason)


def _swappable(first: Node, second: Node) -> bool:
    """Two numbers of one type, each short enough to be passed without a second look."""
    known = first.type.category in ("int", "float") and first.type == second.type
    simple = all(each.kind in ("name", "member") for each in (first, second))
    simple = simple and bool(idioms.levels(first)) == bool(idioms.levels(second))
    by_value = first.up.target and "&" not in first.up.target.text
    alike = first.constant == second.constant or bool(by_value)
    return known and simple and alike and not idioms.same_code(first, second)


def _class_of_swap(first: Node, second: Node) -> BugClass | None:
    strides = idioms.mentions_stride(first) or idioms.mentions_stride(second)
    return BugClass.STRIDE_LAYOUT if strides else roles.class_of(first)


def _named(program: Program, *categories: str) -> Iterator[tuple[Node, Value]]:
    for node in program.nodes("name", "member"):
        own = value_of(node) if node.type.category in categories else None
        if own:
            yield node, own


def _confusions(node: Node, own: Value) -> Iterator[Proposal]:
    for rank, other in enumerate(relatives(node)):
        bug_class = _class_of_confusion(node, own, other)
        reason = f"`{other.text}` is used where `{own.text}` is right."
        if bug_class is BugClass.INIT_ACCUMULATE:
            reason = f"The result goes to `{other.text}` where `{own.text}` is right."
        belief = are_thread_ids(own.text, other.text) or (
            not own.levels and own.type.category == "int"
        )
        belief = belief or (own.type.category == "pointer" and is_made_from(own, other))
        copied = are_twins(own.text, other.text)
        yield propose(
            edit.retext(node, other.text),
            bug_class,
            reason,
            rank,
            from_copying=copied,
            is_slip=not belief,
        )


def _place(node: Node) -> Node:
    """A struct plays the role of the number that is read or worked out from it."""
    field = node
    while field.slot == "base" and field.up.kind == "member":
        field = field.up
    if field is node and node.slot == "argument" and node.type.category == "struct":
        field = node.up
    return field if field.type.category in ("int", "float") else node


def _class_of_confusion(node: Node, own: Value, other: Value) -> BugClass | None:
    if own.type.category == "pointer":
        return _class_of_buffer(node, own, other)
    if (own.is_stride or other.is_stride) and roles.role(node) is roles.Role.INDEX:
        return BugClass.STRIDE_LAYOUT
    tests_infinity = node.up.op in ("==", "!=", "isinf", "isnan", "isfinite")
    if tests_infinity and idioms.mentions_infinity(node.up):
        return BugClass.NON_FINITE_INPUT
    splits_warp = _WITHIN_WARP.fullmatch(other.text) and not _WITHIN_WARP.fullmatch(own.text)
    if splits_warp and roles.is_leader_test(node.up):
        return BugClass.WARP_PARTICIPATION if roles.gates_collective(node) else None
    if own.type.category != "int" and _is_reduced(own):
        published = node.up.kind == "assign" and idioms.touches_shared(node.up["left"])
        if published or not _is_reduced(other):
            return BugClass.REDUCTION_LOGIC if published or _is_partial(other) else None
    return roles.class_of(_place(node))


def _is_reduced(value: Value) -> bool:
    return value.symbol is not None and any(map(idioms.has_collective, value.symbol.sources))


def _is_partial(value: Value) -> bool:
    return value.symbol is not None and any(
        idioms.is_collective(use.up) for use in value.symbol.uses
    )


def _class_of_buffer(node: Node, own: Value, other: Value) -> BugClass | None:
    """A wrong source takes the role of what is read from it."""
    if roles.is_alignment_tested(node):
        return BugClass.ALIGNMENT
    if is_made_from(own, other) or is_made_from(other, own):
        return BugClass.INDEX_LOGIC
    if idioms.is_destination(node):
        return BugClass.INIT_ACCUMULATE
    if "stride" in own.text:
        return BugClass.STRIDE_LAYOUT
    return roles.class_of(node.up) if node.slot == "base" else BugClass.WRONG_FORMULA


def _other_member(node: Node, wrong: str) -> Proposal:
    text = node.text.removesuffix(node.op) + wrong
    reason = f"`{text}` is used where {quoted(node)} is right."
    strides = idioms.mentions_stride(node) and roles.role(node) is roles.Role.INDEX
    bug_class = BugClass.STRIDE_LAYOUT if strides else roles.class_of(node)
    return propose(
        edit.retext(node, text),
        bug_class,
        reason,
        from_copying=True,
        is_slip=not idioms.is_built_in(node),
    )


def _commute(first: Node, second: Node) -> bool:
    """They are operands of one sum, product or symmetric call, so their order is free."""
    holder = next(each for each in first.ancestors() if each.holds(second))
    steps = {
        each.op
        for node in (first, second)
        for each in node.ancestors()
        if holder.holds(each) and each.kind in ("binary", "call")
    }
    return steps in ({"+"}, {"*"}, {"=="}) or all(map(_SYMMETRIC.fullmatch, steps or {""}))
