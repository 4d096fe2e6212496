"""Splices for expressions and statements, with natural parentheses and indentation."""

import re
from typing import Literal, NamedTuple

from pipeline.mutate.text import Splice, deletion, line_start, stands_alone, whole_lines
from pipeline.syntax.nodes import Node

_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
_BINARY = {op: level for level, ops in enumerate(_LEVELS, start=3) for op in ops.split()}
_UNARY, _PRIMARY = 13, 14
_OTHERS = {"assign": 1, "ternary": 2, "unary": _UNARY, "update": _UNARY, "other": 0}
_BITWISE = frozenset({"&", "|", "^", "<<", ">>"})
_ASSOCIATIVE = frozenset({"+", "*", "&&", "||", "|"})


class Code(NamedTuple):
    """An expression's text, and how tightly it binds."""

    text: str
    precedence: int = _PRIMARY
    op: str = ""


Operand = Code | Node | str
"""A text is a name, a number or a call."""


def code(operand: Operand) -> Code:
    if isinstance(operand, str):
        return Code(operand, _UNARY if operand.startswith(("-", "(")) else _PRIMARY)
    if isinstance(operand, Code):
        return operand
    node = operand.bare
    if node.kind == "binary":
        return Code(node.text, _BINARY.get(node.op, 0), node.op)
    if node.kind == "other" and re.fullmatch(r"[\w:<>]+(\{[^{}]*\})?", node.text):
        return Code(node.text)
    c_style = node.kind == "cast" and not node.op
    return Code(node.text, _UNARY if c_style else _OTHERS.get(node.kind, _PRIMARY))


def binary(left: Operand, op: str, right: Operand) -> Code:
    first, second = code(left), code(right)
    texts = (
        _fitted(first, _needed(op, "left", first)),
        _fitted(second, _needed(op, "right", second)),
    )
    return Code(f" {op} ".join(texts), _BINARY[op], op)


def prefixed(prefix: str, operand: Operand) -> Code:
    return Code(prefix + _fitted(code(operand), _UNARY), _UNARY)


def computed(node: Node, op: Literal["-", "/"], amount: int) -> Code:
    """`n - 1` for a name, but `31` for `32`."""
    if node.kind == "number" and isinstance(node.value, int):
        return Code(str(node.value - amount if op == "-" else node.value // amount))
    return binary(node, op, str(amount))


def recast(cast: Node, operand: Operand) -> Code:
    """The same cast, in the same style, of something else."""
    if not cast.op:
        return prefixed(f"({cast.spelling})", operand)
    return Code(f"{cast.text.partition('(')[0]}({code(operand).text})")


def replace(node: Node, operand: Operand) -> Splice:
    """Put an expression in a node's place. Parentheses come and go as they are needed."""
    node, new = node.bare, code(operand)
    outer = node.wrapped
    needed = _needed_at(outer, new)
    if outer is node:
        return Splice(node.start, node.end, _fitted(new, needed))
    served = code(node).precedence < _needed_at(outer, code(node))
    spare = new.precedence >= needed and (served or new.precedence >= _UNARY)
    return Splice(outer.start, outer.end, new.text) if spare else retext(node, new.text)


def retext(node: Node, text: str) -> Splice:
    return Splice(node.start, node.end, text)


def other_operand(node: Node) -> Node:
    """The operand beside this one."""
    return node.up["left" if node.slot == "right" else "right"]


def without(operand: Node) -> Splice:
    """Drop an operand of a binary expression, with the operator."""
    return replace(operand.up, other_operand(operand))


def with_operator(node: Node, op: str) -> Splice:
    """Change the operator of a binary expression or an assignment, as a slip of the hand does."""
    text = node.text.encode()
    gap = text.index(node.op.encode(), node["left"].end - node.start)
    changed = (text[:gap] + op.encode() + text[gap + len(node.op) :]).decode()
    if node.kind == "binary" and node.wrapped is not node:
        return replace(node, Code(changed, _BINARY[op], op))
    return retext(node, changed)


def renamed(call: Node, name: str) -> Splice:
    """Call another function with the same arguments."""
    receiver = call.get("receiver")
    after = receiver.end - call.start if receiver else 0
    start = call.start + call.text.encode().index(call.op.encode(), after)
    return Splice(start, start + len(call.op), name)


def respelled(declaration: Node, spelling: str) -> Splice | None:
    """Give a declaration's variables another type."""
    old = declaration["variable"].spelling.removeprefix("const ").rstrip("*").encode()
    found = re.search(rb"\b%b(?!\w)" % re.escape(old), declaration.text.encode())
    offset = declaration.start
    return Splice(offset + found.start(), offset + found.end(), spelling) if found else None


def body_of(node: Node) -> list[Node]:
    """The statements of a block, or the one statement that stands for a block."""
    return node.all("statement") if node.kind == "block" else [node]


def neighbour(statement: Node, step: int) -> Node | None:
    """The statement that many places on in the same block."""
    if statement.up.kind != "block":
        return None
    siblings = statement.up.kids
    position = siblings.index(statement) + step
    return siblings[position] if 0 <= position < len(siblings) else None


def indentation(source: bytes, node: Node) -> str:
    line = source[line_start(source, node.start) : node.start + 1].decode(errors="replace")
    return line[: len(line) - len(line.lstrip())]


def remove(source: bytes, statement: Node) -> Splice | None:
    """Delete a statement, unless an empty block, a bare jump or a comment would be left."""
    company = statement.up.kids if statement.up.kind == "block" else []
    busy = any(each is not statement and each.kind not in ("return", "jump") for each in company)
    returns_value = any(each.kind == "return" and each.kids for each in company)
    if (busy or returns_value) and stands_alone(source, statement.start, statement.end):
        return deletion(source, statement.start, statement.end)
    return None


def bypass(source: bytes, call: Node, argument: Node) -> Splice | None:
    """Put an argument in a call's place. A statement that would be `x = x` goes altogether."""
    assignment = call.up
    if assignment.op == "=" and assignment["left"].text == argument.text:
        return remove(source, call.statement)
    return replace(call, argument)


def lines_of(source: bytes, first: Node, last: Node, indent: str) -> str | None:
    """The whole lines of a run of statements, moved to another indentation."""
    if not stands_alone(source, first.start, last.end):
        return None
    start, end = whole_lines(source, first.start, last.end)
    old = re.escape(indentation(source, first))
    return re.sub(rf"(?m)^{old}(?=.)(?!(?<![ \t])#)", indent, source[start:end].decode())


def move(source: bytes, statement: Node, anchor: Node, *, after: bool) -> list[Splice | None]:
    """Take a statement to the line before or after another."""
    text = lines_of(source, statement, statement, indentation(source, anchor))
    if text is None or anchor.up.kind != "block":
        return [None]
    if not stands_alone(source, anchor.start, anchor.end):
        return [None]
    position = whole_lines(source, anchor.start, anchor.end)[after]
    return [remove(source, statement), Splice(position, position, text)]


def unwrap(source: bytes, outer: Node, inner: Node) -> Splice | None:
    """Put a branch or a loop's body in the place of the whole statement."""
    body = body_of(inner)
    if not body or outer.up.kind != "block" or clashes(body, outer):
        return None
    if not stands_alone(source, outer.start, outer.end):
        return None
    start, end = whole_lines(source, outer.start, outer.end)
    indent = indentation(source, outer)
    text = lines_of(source, body[0], body[-1], indent)
    if text is None and len(body) == 1 and "\n" not in body[0].text:
        text = f"{indent}{body[0].text}\n"
    return Splice(start, end, text) if text else None


def declared_names(statements: list[Node]) -> set[str]:
    return {variable.op for each in statements for variable in each.all("variable")}


def is_visible(node: Node, place: Node) -> bool:
    """Each name in a node means the same at another place."""
    named = (each for each in node.walk() if each.kind == "name" and each.symbol)
    return all(place.scope.get(each.text) is each.symbol for each in named)


def clashes(statements: list[Node], place: Node) -> bool:
    """Declaring their variables beside `place` would redeclare or hide another."""
    return bool(declared_names(statements) & (declared_names(place.up.kids) | set(place.scope)))


def _fitted(operand: Code, needed: int) -> str:
    return operand.text if operand.precedence >= needed else f"({operand.text})"


def _needed(op: str, slot: str, operand: Code) -> int:
    """The least precedence that stands bare as an operand. Bit operations get parentheses."""
    chained = operand.op == op and op in _ASSOCIATIVE and not re.search("[/%]", operand.text)
    if op in _BITWISE and not chained:
        return _UNARY
    return _BINARY.get(op, 0) + (slot == "right" and not chained)


def _needed_at(node: Node, operand: Code) -> int:
    parent = node.up
    if parent.kind == "binary":
        return _needed(parent.op, node.slot, operand)
    if node.slot in ("base", "receiver"):
        return _PRIMARY
    if parent.kind in ("unary", "update") or (parent.kind == "cast" and not parent.op):
        return _UNARY
    return _BINARY["||"] if parent.kind == "ternary" and node.slot == "condition" else 0
