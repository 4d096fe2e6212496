"""One name in the place of a related one."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import combinations, groupby, pairwise

from pipeline.mutate import idioms, roles
from pipeline.mutate import rewriting as edit
from pipeline.mutate.kinship import are_twins, is_made_from, kin, relatives
from pipeline.mutate.proposals import Proposal, propose, quoted
from pipeline.mutate.values import Value, value_of
from pipeline.records.changes import BugClass
from pipeline.syntax.nodes import Node
from pipeline.syntax.program import Program

_MOST_SWAPPED = 12
_EARLIER = {"y": "x", "z": "y", "w": "z"}
_SYMMETRIC = re.compile(r"\w*(max|min|add|mul)\w*|fmaf?|make_\w+|\w*shfl\w*")


def confuse_position(program: Program) -> Iterator[Proposal]:
    """Lane for warp, row for column, or the inner counter for the outer one."""
    for node, own in _named(program, "int"):
        if own.levels and not idioms.is_written(node):
            yield from _confusions(node, own)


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
            wrong = _EARLIER.get(node.op, "y")
            if wrong in used and not (
                node.up.kind == "variable" and node.up.op.endswith("x") and len(node.up.op) == 2
            ):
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


def confuse_function(program: Program) -> Iterator[Proposal]:
    """A function whose name differs in one word, such as `warp_sum` for `block_sum`."""
    calls = program.nodes("call")
    for call in calls:
        siblings = {each.op for each in calls if _interchangeable(call, each)}
        for wrong in sorted(siblings):
            reason = f"`{wrong}` is called where `{call.op}` is right."
            yield propose(edit.renamed(call, wrong), roles.class_of(call), reason)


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


def _class_of_swap(first: Node, second: Node) -> BugClass:
    strides = idioms.mentions_stride(first) or idioms.mentions_stride(second)
    return BugClass.STRIDE_LAYOUT if strides else roles.class_of(first)


def _named(program: Program, *categories: str) -> Iterator[tuple[Node, Value]]:
    for node in program.nodes("name", "member"):
        own = value_of(node) if node.type.category in categories else None
        if own:
            yield node, own


def _confusions(node: Node, own: Value) -> Iterator[Proposal]:
    for rank, other in enumerate(relatives(node)):
        wording = f"`{other.text}` where `{own.text}` is right"
        bug_class = _class_of_confusion(node, own, other)
        if bug_class is BugClass.ALIGNMENT:
            reason = f"The alignment test looks at {wording}."
        elif bug_class is BugClass.INIT_ACCUMULATE:
            reason = f"The result overwrites `{other.text}`, and leaves `{own.text}` as it was."
        elif own.type.category == "pointer":
            reason = f"The access goes through {wording}."
        else:
            reason = f"The {roles.role(_place(node))} uses {wording}."
        copied = are_twins(own.text, other.text)
        yield propose(edit.retext(node, other.text), bug_class, reason, rank, from_copying=copied)


def _place(node: Node) -> Node:
    """A struct plays the role of the integer that is read or worked out from it."""
    field = node
    while field.slot == "base" and field.up.kind == "member":
        field = field.up
    if field is node and node.slot == "argument" and node.type.category == "struct":
        field = node.up
    return field if field.type.category == "int" else node


def _class_of_confusion(node: Node, own: Value, other: Value) -> BugClass:
    if own.type.category == "pointer":
        return _class_of_buffer(node, own, other)
    if (own.is_stride or other.is_stride) and roles.role(node) is roles.Role.INDEX:
        return BugClass.STRIDE_LAYOUT
    tests_infinity = node.up.op in ("==", "!=", "isinf", "isnan", "isfinite")
    if tests_infinity and idioms.mentions_infinity(node.up):
        return BugClass.NON_FINITE_INPUT
    return roles.class_of(_place(node))


def _class_of_buffer(node: Node, own: Value, other: Value) -> BugClass:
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
    reason = f"The {roles.role(node)} uses `{text}` where {quoted(node)} is right."
    strides = idioms.mentions_stride(node) and roles.role(node) is roles.Role.INDEX
    bug_class = BugClass.STRIDE_LAYOUT if strides else roles.class_of(node)
    return propose(edit.retext(node, text), bug_class, reason, from_copying=True)


def _interchangeable(call: Node, other: Node) -> bool:
    """The other callee is declared by here, takes the same arguments, and is named much alike."""
    shapes = [[kid.type for kid in each.kids] for each in (call, other)]
    if shapes[0] != shapes[1] or call.type != other.type or call.op.startswith("__"):
        return False
    if call.spelling.replace(call.op, other.op) != other.spelling or call.symbol or other.symbol:
        return False
    if other.target and other.target.end > call.start:
        return False
    own, wrong = (re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", each.op) for each in (call, other))
    unlike = {"load", "store", "cast", "exp", "log"} & {word.lower() for word in own + wrong}
    return not unlike and len(own) == len(wrong) > 1 and sum(map(str.__ne__, own, wrong)) == 1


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
