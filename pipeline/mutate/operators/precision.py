"""Rounding that comes too early, too often or in the wrong direction."""

import re
from collections.abc import Iterator

from pipeline.mutate import idioms
from pipeline.mutate import rewriting as edit
from pipeline.mutate.proposals import Proposal, propose, quoted
from pipeline.records.changes import BugClass
from pipeline.syntax.nodes import Node
from pipeline.syntax.program import Program

_LOSS = BugClass.PRECISION
_TO_FLOAT = {"__bfloat162float": "__float2bfloat16", "__half2float": "__float2half"}
_ROUNDINGS = {
    "rintf": ("truncf", "floorf", "roundf"),
    "nearbyintf": ("truncf", "floorf", "roundf"),
    "roundf": ("truncf", "floorf", "rintf"),
    "floorf": ("ceilf", "roundf"),
    "ceilf": ("floorf", "roundf"),
}
_CONVERSION = re.compile(r"(__float2(?:bfloat16|half|u?int))(?:_rn)?")


def wrong_rounding(program: Program) -> Iterator[Proposal]:
    for call in program.nodes("call"):
        conversion = _CONVERSION.fullmatch(call.op)
        modes = [f"{conversion[1]}_rz"] if conversion and not call.kids[0].constant else []
        for rank, wrong in enumerate(_ROUNDINGS.get(call.op, modes)):
            reason = f"`{wrong}` rounds differently from `{call.op}`."
            yield propose(edit.renamed(call, wrong), _LOSS, reason, rank)
        if call.op in _ROUNDINGS and len(call.kids) == 1:
            reason = f"{quoted(call.kids[0])} is not rounded with `{call.op}`."
            yield propose(edit.replace(call, call.kids[0]), _LOSS, reason)


def narrow_arithmetic(program: Program) -> Iterator[Proposal]:
    """`float(a) * float(b)` becomes `float(a * b)`."""
    for node in program.nodes("binary"):
        left, right = (_unwidened(each) for each in node.kids)
        if node.op not in ("+", "-", "*", "/") or left is None or right is None:
            continue
        halves = _widens_half(node["left"]) and left.type.key == right.type.key
        integers = node.op == "/" and idioms.is_integer(left) and idioms.is_integer(right)
        if halves or integers:
            inner = edit.binary(left, node.op, right)
            effect = "an integer division" if integers else "rounded to 16 bits"
            reason = f"{quoted(inner)} is {effect} before it is converted to float."
            yield propose(edit.replace(node, _rewidened(node["left"], inner)), _LOSS, reason)


def narrow_storage(program: Program) -> Iterator[Proposal]:
    """A float variable or array gets the tensors' 16-bit type."""
    for declaration in program.nodes("declaration"):
        variable, narrow = declaration.get("variable"), _narrow_type(declaration)
        if variable and narrow and len(declaration.kids) == 1 and _can_narrow(variable):
            reason = f"`{variable.op}` is held in `{narrow}`, which drops most of its digits."
            yield propose(edit.respelled(declaration, narrow), _LOSS, reason)


def _can_narrow(variable: Node) -> bool:
    array = "array" in variable.flags
    if variable.spelling.removeprefix("const ") != ("float*" if array else "float"):
        return False
    if variable.flags & {"extern", "constexpr", "reference"} or not variable.symbol:
        return False
    sources = variable.symbol.sources
    had_16_bits = bool(sources) and all(map(_widens_half, sources))
    uses = [use.up if array and use.slot == "base" else use for use in variable.symbol.uses]
    return not had_16_bits and all(map(_takes_any_float, uses))


def round_early(program: Program) -> Iterator[Proposal]:
    """An intermediate result takes a round trip through the tensors' 16-bit type."""
    models = {each.function: each for each in filter(_widens_half, program.nodes("cast", "call"))}
    for node in filter(_is_intermediate, program.nodes("binary", "call")):
        model, narrow = models.get(node.function), _narrow_type(node)
        if model and narrow:
            wrong = _rewidened(model, _narrowed(model, narrow, node))
            reason = f"{quoted(node)} is rounded to `{narrow}` before it is used."
            yield propose(edit.replace(node, wrong), _LOSS, reason)


def _is_intermediate(node: Node) -> bool:
    stored = node.up.kind == "variable" or (node.up.op == "+=" and node.slot == "right")
    partial = node.up.op in ("*", "+") and node.slot == "left" and node.kind == "binary"
    computed = node.kind == "binary" or "sqrt" in node.op or "exp" in node.op
    plain = node.type.name == "float" and not node.constant and "\n" not in node.text
    return plain and computed and (stored or partial)


def _unwidened(node: Node) -> Node | None:
    """What a conversion to float converts."""
    converts = (node.kind == "cast" and node.type.name == "float") or node.op in _TO_FLOAT
    return node.kids[0].bare if converts and node.kids else None


def _widens_half(node: Node) -> bool:
    raw = _unwidened(node)
    return raw is not None and raw.type.narrow_float and raw.type.bits == 16


def _rewidened(model: Node, operand: edit.Operand) -> edit.Operand:
    if model.kind == "cast":
        return edit.recast(model, operand)
    return f"{model.op}({edit.code(operand).text})"


def _narrowed(model: Node, narrow: str, node: Node) -> edit.Operand:
    if model.kind == "call":
        return f"{_TO_FLOAT[model.op]}({node.text})"
    if not model.op:
        return edit.prefixed(f"({narrow})", node)
    return f"{narrow}({node.text})" if model.op == "call" else f"static_cast<{narrow}>({node.text})"


def _narrow_type(node: Node) -> str | None:
    """How the code around a node spells the 16-bit type of its tensors."""
    for symbol in node.scope.values():
        element = symbol.type.element if symbol.type.category == "pointer" else None
        if symbol.declared and element and element.narrow_float and element.bits == 16:
            return symbol.declared.spelling.removeprefix("const ").rstrip("*")
    return None


def _takes_any_float(use: Node) -> bool:
    """A 16-bit float compiles here, where mixed arithmetic would be ambiguous."""
    parent = use.wrapped.up
    if not idioms.is_float(use):
        return False
    if parent.kind == "assign":
        return parent.op == "=" or use.slot == "left"
    if parent.kind == "call":
        generic = parent.target is not None and "&" in parent.target.text.partition("{")[0]
        takes_float = parent.target is not None and not parent.target.all("template")
        return not generic and (takes_float or parent.op.endswith("f"))
    return parent.kind == "cast" or (parent.kind == "variable" and "reference" not in parent.flags)
