"""Variables and built-ins, and which of them can stand in for each other."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from pipeline.mutate import idioms
from pipeline.mutate.idioms import Levels, remembered
from pipeline.mutate.roles import must_be_constant, takes_part_in_addressing
from pipeline.syntax.nodes import Node, Symbol
from pipeline.syntax.types import UNSIGNED, Type

_REMEMBERED = 32
_BUILT_IN_LEVELS = {"threadIdx": {"thread"}, "blockIdx": {"block"}}
_COUNTERPARTS = {"threadIdx": "blockIdx", "blockIdx": "threadIdx"}
_COUNTERPARTS |= {"blockDim": "gridDim", "gridDim": "blockDim"}
_TOLERANT_CALL = re.compile(r"\w+f|__\w+|fill|\w*(load|store)\w*")


@dataclass(frozen=True, slots=True)
class Value:
    """A variable, or a built-in such as `threadIdx.x`."""

    text: str
    type: Type
    levels: Levels
    symbol: Symbol | None = None

    @property
    def is_stride(self) -> bool:
        return idioms.is_layout_stride(self.text, self.symbol)

    @property
    def constant(self) -> bool:
        return bool(self.symbol and self.symbol.constant)

    @property
    def is_argument(self) -> bool:
        return bool(self.symbol and self.symbol.origin == "parameter")

    @property
    def addresses(self) -> bool:
        """It is a size or position, as opposed to data such as a seed or packed bits."""
        return self.symbol is None or takes_part_in_addressing(self.symbol)


def value_of(node: Node) -> Value | None:
    if idioms.is_built_in(node):
        return _built_in(node.text)
    return _variable(node.symbol) if node.symbol and not node.symbol.is_type else None


def substitutes(node: Node, own: Value) -> list[Value]:
    """The other names that would compile in a node's place, and hold another value."""
    return [each for each in _visible(node, own) if _fits(node, own, each)]


def _is_set_before(symbol: Symbol, node: Node) -> bool:
    declared = symbol.declared
    if symbol.origin != "local" or declared is None or declared.get("value"):
        return True
    return symbol.uses[0].end <= node.statement.start


@remembered
def _variable(symbol: Symbol) -> Value:
    return Value(symbol.name, symbol.type, idioms.symbol_levels(symbol), symbol)


def _built_in(text: str) -> Value:
    return Value(text, UNSIGNED, frozenset(_BUILT_IN_LEVELS.get(text[:-2], ())))


@remembered
def _built_ins_in(function: Node) -> list[str]:
    """Those that the code uses as they are, without a name of its own for them."""
    used = (each for each in function.walk() if each.live and idioms.is_built_in(each))
    return sorted({each.text for each in used if each.up.kind != "variable" or _in_loop(each)})


def _in_loop(node: Node) -> bool:
    return node.statement.slot == "init"


def _visible(node: Node, own: Value) -> Iterator[Value]:
    declaring = {each.op for each in node.ancestors() if each.kind == "variable"}
    names_built_in = own.symbol is None and node.up.kind == "variable" and not _in_loop(node)
    for symbol in () if names_built_in else _in_mind(node):
        usable = not symbol.is_type and symbol.name not in declaring and symbol.uses
        if usable and _is_set_before(symbol, node):
            yield _variable(symbol)
    texts = set(_built_ins_in(node.function)) if node.function else set()
    if own.symbol is None:
        texts.add(_COUNTERPARTS[own.text[:-2]] + own.text[-2:])
    yield from map(_built_in, sorted(texts))


def _in_mind(node: Node) -> Iterable[Symbol]:
    """The earliest and latest names in scope, which in an ordinary kernel are all of them."""
    symbols = node.scope.values()
    earliest, latest = islice(symbols, _REMEMBERED), islice(reversed(symbols), _REMEMBERED)
    return dict.fromkeys([*earliest, *latest])


def _fits(node: Node, own: Value, other: Value) -> bool:
    category = own.type.category
    if other.text == own.text or other.type.category != category or category == "unknown":
        return False
    if _equal(own, other) or _equal(other, own):
        return False
    if must_be_constant(node) and not other.constant:
        return False
    if category == "int" and bool(own.levels) != bool(other.levels):
        return False
    exact = category != "int" or needs_exact_type(node)
    if exact and own.type.key != other.type.key:
        return False
    if _rank(own) != _rank(other) and (_rank(own) > 1 or _rank(other) > 1):
        return False
    return _writable(other) or not _writable(own) or not _may_write(node)


def _equal(one: Value, other: Value) -> bool:
    """They hold the same value, so swapping them would change nothing."""
    symbol = one.symbol
    if symbol is None:
        return False
    if symbol.value is not None and other.symbol and symbol.value == other.symbol.value:
        return True
    copied = len(symbol.sources) == 1 and symbol.sources[0].text == other.text
    return copied and not any(map(idioms.is_written, symbol.uses))


def needs_exact_type(node: Node) -> bool:
    """Overloads, template deduction and braces all refuse what arithmetic would convert."""
    while node.up.kind in ("binary", "paren", "ternary") and node.up.type.category == "int":
        node = node.up
    call = node.up
    if call.kind == "list":
        return True
    generic = call.target is None or bool(call.target.all("template")) or "&" in call.target.text
    return call.kind == "call" and generic and not _TOLERANT_CALL.fullmatch(call.op)


def _rank(value: Value) -> int:
    declared = value.symbol.declared if value.symbol else None
    return len(declared.all("size")) if declared else 0


def _writable(value: Value) -> bool:
    if value.type.category == "pointer":
        return not (value.type.element and value.type.element.const)
    return value.symbol is not None and not value.type.const and not value.constant


def _may_write(node: Node) -> bool:
    if idioms.is_written(node) or node.slot == "receiver" or node.up.op == "&":
        return True
    if node.type.category == "pointer" and node.slot != "base":
        return not any(re.search("(?i)load|__ld", each.op) for each in node.ancestors())
    passed = node.slot == "argument" and not _TOLERANT_CALL.fullmatch(node.up.op)
    return passed and not idioms.EXTREMES.fullmatch(node.up.op)
