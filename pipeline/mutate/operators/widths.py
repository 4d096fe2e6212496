"""Integers of the wrong width or signedness."""

import re
from collections.abc import Iterator

from pipeline.mutate import idioms, roles
from pipeline.mutate import rewriting as edit
from pipeline.mutate.proposals import Proposal, propose, quoted, unless
from pipeline.mutate.values import needs_exact_type
from pipeline.records.changes import BugClass
from pipeline.syntax.nodes import Node, Symbol
from pipeline.syntax.program import Program

_WIDTH = BugClass.INTEGER_WIDTH
_ROW = re.compile(r"(?i)(\w+_)?(row|col|column|token|batch|slot)(_?(id|idx))?")


def drop_widening(program: Program) -> Iterator[Proposal]:
    """Every cast to 64 bits in a product goes, as one left behind would still widen it."""
    for product, casts in _widened_products(program):
        change = [edit.replace(cast, cast["value"]) for cast in casts]
        factors = " by ".join(quoted(_uncast(each)) for each in idioms.operands(product))
        yield propose(
            change, _WIDTH, f"The product of {factors} is taken in 32 bits and can overflow."
        )


def narrow_variable(program: Program) -> Iterator[Proposal]:
    for declaration, variable in _integers(program):
        if variable.type.bits == 64 and _is_offset(variable):
            for signed in (True, False):
                spelling = _spelling(program, 32, signed)
                reason = f"`{variable.op}` is a 32-bit `{spelling}`, too narrow for large offsets."
                yield propose(edit.respelled(declaration, spelling), _WIDTH, reason, not signed)


def short_variable(program: Program) -> Iterator[Proposal]:
    """A row or column number is taken to be small. Nobody thinks so of an offset."""
    for declaration, variable in _integers(program):
        varies = idioms.symbol_levels(variable.symbol) if variable.symbol else frozenset()
        value = variable["value"]
        strides = varies >= {"thread", "counter"} and declaration.slot == "init"
        counts_rows = "block" in varies and value.op != "*" and _ROW.fullmatch(variable.op)
        large = strides or counts_rows
        if variable.type.bits == 32 and large and roles.is_addressing(value):
            spelling = _spelling(program, 16, variable.type.signed)
            reason = f"`{variable.op}` is a 16-bit `{spelling}`, which wraps for large sizes."
            made = propose(edit.respelled(declaration, spelling), _WIDTH, reason)
            yield unless(strides and not _looks_short(declaration.up, variable), made)


def _looks_short(loop: Node, counter: Node) -> bool:
    """A warp's loop does, and one over the grid doesn't. A block's does if no twin says `int`."""
    update = loop.get("update")
    if update and update.kids[-1].kind == "number":
        return True
    twins = (each for each in loop.up.kids if each.kind == "for" and each is not loop)
    named = any(each.op == counter.op for twin in twins for each in twin.kids[0].kids)
    return not named and not idioms.levels(counter["value"]) >= {"block", "thread"}


def drop_sign(program: Program) -> Iterator[Proposal]:
    for declaration, variable in _integers(program):
        if variable.type.signed and variable.symbol and _may_be_negative(variable.symbol):
            spelling = _spelling(program, variable.type.bits, signed=False)
            reason = f"`{variable.op}` is unsigned, so a negative value wraps to a huge one."
            yield propose(edit.respelled(declaration, spelling), _WIDTH, reason)


def _widened_products(program: Program) -> Iterator[tuple[Node, list[Node]]]:
    for node in program.nodes("binary"):
        if node.op != "*" or node.up.op == "*" or not idioms.is_integer(node):
            continue
        wide = [each for each in idioms.operands(node) if each.type.bits == 64]
        casts = [each for each in wide if each.kind == "cast" and each["value"].type.bits == 32]
        if casts and casts == wide:
            yield node, casts


def _uncast(node: Node) -> Node:
    return node["value"] if node.kind == "cast" and node.type.bits == 64 else node


def _integers(program: Program) -> Iterator[tuple[Node, Node]]:
    """Declarations of one integer whose type can change without upsetting a call."""
    for declaration in program.nodes("declaration"):
        variable = declaration.kids[0] if len(declaration.kids) == 1 else None
        symbol = variable.symbol if variable else None
        if not variable or not symbol or not idioms.is_integer(variable) or symbol.constant:
            continue
        plain = variable.get("value") and "reference" not in variable.flags
        if (
            plain
            and "auto" not in variable.spelling
            and not any(map(needs_exact_type, symbol.uses))
        ):
            yield declaration, variable


def _is_offset(variable: Node) -> bool:
    uses = variable.symbol.uses if variable.symbol else []
    scaled = any(use.up.op == "*" for use in uses) or "*" in variable["value"].text
    reaches_far = idioms.levels(variable["value"]) & {"block", "memory"}
    return bool(reaches_far) and (scaled or variable["value"].op == "+")


def _may_be_negative(symbol: Symbol) -> bool:
    set_negative = any(each.bare.op == "-" or each.value == -1 for each in symbol.sources)
    compared = [use.up for use in symbol.uses if use.up.op in idioms.ORDERINGS]
    return any(set_negative or each["right"].value == 0 for each in compared if each.op != ">")


def _spelling(program: Program, bits: int, signed: bool) -> str:
    """In the style of the source."""
    if re.search(rb"\bu?int32_t\b", program.source) and (bits, signed) != (32, True):
        return f"{'' if signed else 'u'}int{bits}_t"
    word = {16: "short", 32: "int", 64: "long long"}[bits]
    return word if signed else "size_t" if bits == 64 else f"unsigned {word}"
