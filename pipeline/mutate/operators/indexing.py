"""Index arithmetic with a term, factor, operator or bracket wrong."""

import re
from collections.abc import Iterator
from operator import attrgetter

from pipeline.mutate import checks, idioms, roles
from pipeline.mutate import rewriting as edit
from pipeline.mutate.proposals import Proposal, propose, quoted, wrong_operator
from pipeline.records.changes import BugClass
from pipeline.syntax.nodes import Node
from pipeline.syntax.program import Program

_START = attrgetter("start")
_INTEGER_SLIPS = {"/": "%", "%": "/", "-": "+", "^": "|", "&": "%"}
_ORIGIN = re.compile(r"(?i)start|base|begin|offset|first")
_MOST_SHRINKING = 4
_OTHER_WIDTHS = {4: (8,), 8: (4,), 16: (8,), 32: (64,), 64: (32,), 128: (64,), 256: (128,)}
_RIGHT_PAIRS = {("/", "*"), ("%", "*"), ("%", "/"), ("/", "/"), ("-", "+"), ("-", "-")}


def drop_offset(program: Program) -> Iterator[Proposal]:
    for node in _arithmetic(program, "+", "-"):
        for term in filter(_is_forgettable, node.kids):
            reason = f"The {roles.noun(node)} lacks the term {quoted(term)}."
            rank = term.slot == "right" and term.kind != "binary" and bool(idioms.levels(term))
            room = term.constant and checks.guard_class(node.up) is BugClass.TAIL_BOUNDS
            bug_class = (
                BugClass.TAIL_BOUNDS if room and node.slot == "left" else _class_of_part(node, term)
            )
            is_slip = idioms.levels(term) - {"memory"} != {"block"}
            yield propose(edit.without(term), bug_class, reason, rank, is_slip=is_slip)


def _is_forgettable(term: Node) -> bool:
    """It is one part of a position, and not the whole of it."""
    node, kept = term.up, edit.other_operand(term)
    if term.type.category == "pointer" or (term.slot == "left" and node.op == "-"):
        return False
    if kept.kind == "number" or (term.kind == "call" and node.type.category == "pointer"):
        return False
    bare_arm = node.slot in ("then", "else") and kept.kind == "name"
    if bare_arm or (term.kind == "binary" and term.op in ("+", "-")):
        return False
    more_follows = node.up.op == "+" and node.slot == "left"
    own_element = idioms.levels(term) & {"thread", "counter"}
    compound = any(each.op == "+" for each in term.walk())
    if node.type.category == "pointer":
        picks = node.up.op == "__ldg" or (node.up.kind, node.up.op) == ("unary", "*")
        rest_varies = more_follows or kept.kind == "binary"
        return not (own_element or picks) or (not compound and rest_varies)
    stands_still = "counter" in own_element - idioms.levels(kept) and term.slot == "right"
    collapses = compound and kept.kind != "binary"
    rest_varies = bool(idioms.levels(kept)) and not stands_still and not collapses
    return more_follows or not own_element or rest_varies


def drop_scale(program: Program) -> Iterator[Proposal]:
    for node in _arithmetic(program, "*", "/", "%", ">>", "<<", "&"):
        named_for_it = node.up.kind == "variable" and "half" in node.up.op.lower()
        one_of_many = node.op == "<<" and node.statement.text.count("<<") > 2
        tested = node.wrapped.up.op in ("==", "!=") and node["left"].bare.kind == "binary"
        if named_for_it or one_of_many or tested or _rounds(node) or _rounds(node.wrapped.up):
            continue
        for factor in node.kids if node.op == "*" else node.kids[1:]:
            kept = edit.other_operand(factor)
            chained = factor.kind == "binary" and factor.slot == "left"
            copy = node.wrapped.up.kind == "variable" and kept.kind == "name"
            copy = copy and not (node.op == "*" and idioms.levels(kept))
            if (
                copy
                or chained
                or kept.kind == "number"
                or (idioms.levels(factor) and node.op == "*")
            ):
                continue
            verb = {"*": "multiplied", "/": "divided", "%": "wrapped", "&": "masked"}
            reason = f"{quoted(kept)} is not {verb.get(node.op, 'shifted')} by {quoted(factor)}."
            yield propose(edit.without(factor), _class_of_part(node, factor), reason)


def _rounds(node: Node) -> bool:
    """`n / 4 * 4` is written as one idiom."""
    if node.kind != "binary" or node.op != "*" or node["left"].bare.op != "/":
        return False
    return idioms.same_code(node["left"].bare["right"], node["right"])


def confuse_integer_operator(program: Program) -> Iterator[Proposal]:
    for node in _arithmetic(program, *_INTEGER_SLIPS):
        divides_size = node.op == "/" and not idioms.levels(node)
        lengths = node.op == "-" and node["left"].kind == node["right"].kind == "index"
        if not divides_size and not lengths and node["right"].type.category != "pointer":
            if node.op != "&" or (roles.is_addressing(node) and node["right"].text.isdigit()):
                yield wrong_operator(node, _INTEGER_SLIPS[node.op])
            if node.op == "%" and node["right"].constant and node.up.kind in ("variable", "index"):
                yield wrong_operator(node, "&")


def drop_brackets(program: Program) -> Iterator[Proposal]:
    """`(a + b) * c` becomes `a + b * c`, and `a / (b * c)` becomes `a / b * c`."""
    for node in program.nodes("paren"):
        inner, outer = node.bare, node.up
        if inner.kind != "binary" or outer.kind != "binary" or (node.constant and outer.constant):
            continue
        in_product = inner.op in ("+", "-") and outer.op in ("*", "/", "%")
        on_right = node.slot == "right" and (outer.op, inner.op) in _RIGHT_PAIRS
        if (in_product or on_right) and not idioms.ceiling_division(outer):
            reason = (
                f"The brackets around {quoted(inner)} are missing, so `{outer.op}` takes only part."
            )
            yield propose(edit.retext(node, inner.text), roles.class_of(outer), reason)


def transpose_index(program: Program) -> Iterator[Proposal]:
    """`row * width + column` becomes `column * width + row`, and `t[i][j]` becomes `t[j][i]`."""
    pairs = [
        (node["base"]["subscript"], node["subscript"])
        for node in program.nodes("index")
        if node["base"].kind == "index"
    ]
    for node in _arithmetic(program, "+"):
        for product, minor in (node.kids, node.kids[::-1]):
            product = (
                product["right"] if product.kind == "binary" and product.op == "+" else product
            )
            majors = [each for each in product.kids if idioms.levels(each)]
            if product.kind == "binary" and product.op == "*" and len(majors) == 1:
                pairs.append((majors[0]["value"] if majors[0].kind == "cast" else majors[0], minor))
    for major, minor in pairs:
        simple = all(
            each.kind in ("name", "member") and idioms.levels(each) for each in (major, minor)
        )
        coordinates = not any(_ORIGIN.search(each.text) for each in (major, minor))
        if simple and coordinates and major.text != minor.text and idioms.is_integer(minor):
            reason = f"{quoted(major)} and {quoted(minor)} have changed places in the index."
            change = [edit.replace(major, minor), edit.replace(minor, major)]
            yield propose(change, BugClass.INDEX_LOGIC, reason)


def borrow_index(program: Program) -> Iterator[Proposal]:
    """An access keeps the index of an earlier one, as after copying a line."""
    subscripts = sorted((each["subscript"] for each in program.nodes("index")), key=_START)
    for position, own in enumerate(subscripts):
        for other in subscripts[max(position - 3, 0) : position]:
            if _lends_index(other, own):
                reason = (
                    f"{quoted(own.up['base'])} is indexed by {quoted(other)}, not {quoted(own)}."
                )
                change = edit.replace(own, other)
                yield propose(change, BugClass.INDEX_LOGIC, reason, from_copying=True)


def _lends_index(other: Node, own: Node) -> bool:
    if idioms.same_code(own, other) or own.holds(other) or other.holds(own):
        return False
    if other.function is not own.function or not edit.is_visible(other, own):
        return False
    if len(own.text) > _MOST_SHRINKING * max(len(other.text), 4):
        return False
    same_array = idioms.same_code(own.up["base"], other.up["base"])
    if isinstance(own.value, int) and isinstance(other.value, int):
        return same_array and abs(own.value - other.value) == 1
    combined = other.up.up is own.up.up and own.up.up.kind != "assign"
    if own.constant or other.constant or combined or own.up["base"].holds(other):
        return False
    in_memory = idioms.is_global_memory(own.up) and idioms.is_global_memory(other.up)
    shared_names = idioms.symbols_in(own) & idioms.symbols_in(other)
    fuller = other.kind == "binary" and other.op == "+" and bool(idioms.levels(other["right"]))
    return same_array or (in_memory and bool(shared_names) and (fuller or own.kind == "binary"))


def fix_index(program: Program) -> Iterator[Proposal]:
    """A value that each row has for itself is read as if all rows shared one."""
    for node in filter(idioms.is_global_memory, program.nodes("index")):
        subscript = node["subscript"]
        by_row = idioms.levels(subscript) - {"memory"} == {"block"} and subscript.kind != "binary"
        if by_row and not idioms.is_written(node) and node.up.op not in ("&", "+", "-"):
            reason = f"{quoted(node['base'])} is always read at 0, not at {quoted(subscript)}."
            yield propose(edit.replace(subscript, "0"), BugClass.INDEX_LOGIC, reason)


def count_bytes(program: Program) -> Iterator[Proposal]:
    """An offset in elements is scaled as if it were in bytes."""
    for node in _arithmetic(program, "+"):
        pointer, offset = node.kids
        declared = pointer.symbol.declared if pointer.symbol else None
        element = pointer.type.element if pointer.type.category == "pointer" else None
        whole = node.wrapped.up.op != "+" and offset.bare.kind != "ternary"
        if whole and declared and element and element.bits > 8 and "auto" not in declared.spelling:
            size = f"sizeof({declared.spelling.removeprefix('const ').rstrip('*')})"
            reason = f"The offset into {quoted(pointer)} is in bytes, but pointers count elements."
            yield propose(
                edit.replace(offset, edit.binary(offset, "*", size)), BugClass.INDEX_LOGIC, reason
            )


def misplace_cast(program: Program) -> Iterator[Proposal]:
    """An offset is on the wrong side of a cast to a wider type, and so has the wrong unit."""
    for cast in program.nodes("cast"):
        inner = cast["value"].bare
        if "*" not in cast.spelling or inner.type.category != "pointer" or "\n" in cast.text:
            continue
        if inner.kind == "binary" and inner.op == "+":
            pointer, offset = inner.kids
            wrong = edit.binary(edit.recast(cast, pointer), "+", offset)
            reason = f"{quoted(offset)} is added after the cast, so it counts in the wrong unit."
            yield propose(edit.replace(cast, wrong), BugClass.INDEX_LOGIC, reason)
        elif cast.slot == "base" and cast.up.kind == "index" and not cast.up["subscript"].constant:
            offset = cast.up["subscript"]
            wrong = edit.prefixed("*", edit.recast(cast, edit.binary(inner, "+", offset)))
            reason = f"{quoted(offset)} is added before the cast, so a wide access is unaligned."
            yield propose(edit.replace(cast.up, wrong), BugClass.ALIGNMENT, reason)


def wrong_integer(program: Program) -> Iterator[Proposal]:
    for number in program.nodes("number"):
        digits = re.match(r"\d+(?=[uUlL]*$)", number.text)
        if digits is None or number.slot == "then" or idioms.is_float(number.up):
            continue
        value = int(digits[0])
        for rank, wrong in enumerate(_neighbours(number, value)):
            reason = f"The {roles.noun(number)} has {wrong} where {value} is right."
            text = str(wrong) + number.text[digits.end() :]
            yield propose(edit.retext(number, text), roles.class_of(number), reason, rank)


def _neighbours(number: Node, value: int) -> tuple[int, ...]:
    """The numbers that somebody had cause to write: another tile, vector or warp size."""
    holder = number.up
    if holder.kind == "variable":
        halves = number.statement.slot == "init" and idioms.is_tree_loop(number.statement.up)
        sized = holder.symbol is not None and holder.symbol.constant
        if value > 2 and value % 2 == 0 and (sized or halves):
            return value // 2, value * 2
    elif roles.is_addressing(number):
        if holder.op == "&" and number.slot == "right" and value & (value + 1) == 0 and value > 1:
            return (value + 1,)
        rounds = idioms.ceiling_division(holder) or idioms.ceiling_division(holder.kids[0].bare)
        if holder.op in ("*", "/", "%", "+=", "<") and not rounds:
            return _OTHER_WIDTHS.get(value, ())
    return ()


def _arithmetic(program: Program, *ops: str) -> Iterator[Node]:
    for node in program.nodes("binary"):
        in_idiom = any(
            idioms.ceiling_division(each) and each.kind == "binary"
            for each in (node, *node.ancestors())
        )
        if node.op in ops and node["right"].text != "0" and not in_idiom:
            untyped = node.type.category == "unknown" and roles.is_addressing(node)
            if untyped or node.type.category in ("int", "pointer"):
                yield node


def _class_of_part(node: Node, part: Node) -> BugClass | None:
    layout = roles.role(node) is roles.Role.INDEX and idioms.mentions_stride(part)
    return BugClass.STRIDE_LAYOUT if layout else roles.class_of(node)
