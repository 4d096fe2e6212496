"""Recognising what CUDA code is doing: barriers, collectives, stores, strides and so on."""

import re
from collections.abc import Iterator
from functools import lru_cache

from pipeline.syntax.inference import BUILT_INS
from pipeline.syntax.nodes import LOOPS, Node, Symbol

Levels = frozenset[str]

remembered = lru_cache(maxsize=1 << 13)
ORDERINGS = frozenset({"<", "<=", ">", ">="})
EXTREMES = re.compile(r"(f|__h)?(max|min)f?")
ABSOLUTE = re.compile(r"(f|__h|l)?abs[f2]?")
SINGULAR_AT_ZERO = re.compile(r"\w*(sqrt|log|rcp)\w*")
LOWEST = re.compile(
    r"-[\w:<>]*(infinity\(\)|max\(\)|INFINITY|FLT_MAX|INF_F|inf)|[\w:<>]*lowest\(\)"
    r"|-[\d.]+e\+?\d\df?|kNegInf\w*"
)

_BLOCK_BARRIERS = frozenset({"__syncthreads", "sync"})
_WARP_COLLECTIVE = re.compile(r"\w*shfl\w*|__(ballot|any|all|match_\w+|reduce_\w+)_sync")
_LIBRARY_COLLECTIVE = re.compile(r"Sum|Reduce|(In|Ex)clusive\w+|\w*([rR]educe|REDUCE)\w*")
_STORE = re.compile(r"\w*store\w*|__st\w\w|atomic\w+|memcpy", re.IGNORECASE)
_STRIDE = re.compile(r"(?i:\w*(stride|pitch)\w*)|ld[a-z]?|ld_\w+|\w+_ld")
_WINDOW_STRIDE = re.compile(r"stride(_[xyz])?")
_WINDOW = re.compile(r"dilation|window")
_WIDTH = re.compile(
    r"(?i:\w*(vec|pack)(tor)?_?(size|width|len|elems)?)|\w+::size|k?V|\w*PER_VEC\w*"
)
_INFINITY = re.compile(
    r"infinity\(\)|\bINFINITY\b|CUDART_INF|\b(k|k?[Nn]eg_?|NEG_)?(inf|Inf|INF)\b"
)
_EPSILON = re.compile(r"(?i:\w*(eps|epsilon|tiny)(_\w+)?|FLT_MIN|\w*min_?scal\w*)")
_CEILING = re.compile(r"(?i)\w*(ceil_?div|div_?up|div_?ceil|cdiv|divide_ceil)")
_FOLD = re.compile(r"(max|min)f?$")
_DEREFERENCE = ("unary", "*")
_TINY = 1e-3


def is_barrier(statement: Node) -> bool:
    call = statement.get("value") if statement.kind == "statement" else None
    return call is not None and call.kind == "call" and call.op in (*_BLOCK_BARRIERS, "__syncwarp")


def is_shuffle(node: Node) -> bool:
    return node.kind == "call" and "shfl" in node.op


@remembered
def is_collective(node: Node) -> bool:
    """A call that a whole warp or block must make together."""
    if node.kind != "call":
        return False
    if node.target and not node.target.holds(node):
        return any(_is_primitive(each) for each in _reached(node.target, set()))
    return _is_primitive(node)


def _is_primitive(node: Node) -> bool:
    known = _WARP_COLLECTIVE.fullmatch(node.op) or node.op in _BLOCK_BARRIERS
    return bool(known or (not node.target and _LIBRARY_COLLECTIVE.fullmatch(node.op)))


def _reached(function: Node, seen: set[Node]) -> Iterator[Node]:
    seen.add(function)
    for node in function.walk():
        if node.kind == "call" and node.live:
            yield node
            if node.target and node.target not in seen:
                yield from _reached(node.target, seen)


@remembered
def has_collective(node: Node) -> bool:
    return any(each.live and is_collective(each) for each in node.walk())


def is_store_call(node: Node) -> bool:
    return node.kind == "call" and bool(_STORE.fullmatch(node.op))


def is_written(node: Node) -> bool:
    """It is, or leads to, what an assignment changes."""
    while (
        node.slot == "base" or node.up.kind == "paren" or (node.up.kind, node.up.op) == _DEREFERENCE
    ):
        node = node.up
    return (node.up.kind == "assign" and node.slot == "left") or node.up.kind == "update"


@remembered
def is_destination(pointer: Node, depth: int = 3) -> bool:
    """This use of a pointer leads to a store through it."""
    while pointer.up.kind in ("binary", "cast", "paren", "ternary") or pointer.up.op == "&":
        pointer = pointer.up
    holder = pointer.up
    if pointer.slot == "base" and holder.up.op == "&":
        return is_destination(holder, depth)
    if is_written(pointer):
        return holder.kind != "assign"
    pointers = [each for each in holder.all("argument") if each.type.category == "pointer"]
    moves = is_store_call(holder) or ("load" in holder.op and len(pointers) > 1)
    if moves and not holder.target:
        return len(pointers) < 2 or pointers[0] is pointer
    symbol = receiver_of(pointer) if pointer.type.category != "float" else None
    return bool(depth and symbol and any(is_destination(use, depth - 1) for use in symbol.uses))


def receiver_of(value: Node) -> Symbol | None:
    """The variable or parameter that takes a value."""
    holder = value.up
    if holder.kind == "call" and holder.target and value.slot == "argument":
        pairs = zip(holder.all("argument"), holder.target.all("parameter"), strict=False)
        return next((parameter.symbol for given, parameter in pairs if given is value), None)
    if holder.kind == "assign":
        return holder["left"].symbol
    return holder.symbol if holder.kind == "variable" else None


def is_null_tested(node: Node) -> bool:
    """This use of a pointer asks whether it is null."""
    return node.slot == "condition" or node.up.op in ("==", "!=", "!", "&&", "||")


def root_symbol(node: Node) -> Symbol | None:
    """The variable that an access such as `p[i].x` or `*(p + i)` goes through."""
    while node.kind != "name" and node.kids:
        node = node.kids[0]
    return node.symbol


def is_shared(symbol: Symbol | None) -> bool:
    """It is shared memory, or was made from a name that is."""
    seen = set()
    while symbol and symbol.declared and symbol not in seen:
        if "__shared__" in symbol.declared.flags:
            return True
        seen.add(symbol)
        refers = symbol.type.category == "pointer" or "reference" in symbol.declared.flags
        symbol = root_symbol(symbol.sources[0]) if refers and symbol.sources else None
    return False


def is_global_memory(node: Node) -> bool:
    symbol = root_symbol(node)
    if symbol is None or symbol.declared is None or node.kind == "name":
        return False
    pointer = symbol.type.category == "pointer" and "array" not in symbol.declared.flags
    return pointer and not is_shared(symbol)


def touches_shared(node: Node) -> bool:
    return any(each.live and each.kind == "name" and is_shared(each.symbol) for each in node.walk())


def symbols_in(node: Node) -> set[Symbol]:
    return {each.symbol for each in node.walk() if each.kind == "name" and each.symbol}


@remembered
def counted_loop(symbol: Symbol | None) -> Node | None:
    """The `for` loop whose header changes this variable."""
    for use in symbol.uses if symbol else ():
        if is_written(use) and use.statement.kind == "for":
            return use.statement
    return None


@remembered
def is_tree_loop(loop: Node) -> bool:
    """It halves or doubles a distance, as the steps of a reduction or scan do."""
    update = loop.get("update") if loop.kind == "for" else None
    return update is not None and update.op in ("/=", ">>=", "*=", "<<=")


def in_tree_loop(node: Node) -> bool:
    return any(map(is_tree_loop, node.ancestors()))


def enclosing_loop(node: Node) -> Node | None:
    return next((each for each in node.ancestors() if each.kind in LOOPS), None)


@remembered
def levels(node: Node) -> Levels:
    """What an integer varies with: `thread`, `block`, `counter` or `memory`.

    A position varies with something, and an extent with nothing.
    """
    return _levels(node, set())


@remembered
def symbol_levels(symbol: Symbol) -> Levels:
    return _symbol_levels(symbol, set())


def _levels(node: Node, seen: set[Symbol]) -> Levels:
    found: set[str] = set()
    for each in node.walk():
        if each.kind == "index" or (each.kind == "member" and is_shared(root_symbol(each))):
            found.add("memory")
        elif each.op in ("threadIdx", "thread_rank", "blockIdx"):
            found.add("block" if each.op == "blockIdx" else "thread")
        elif each.kind == "name" and each.symbol and each.symbol not in seen:
            found |= _symbol_levels(each.symbol, seen)
    return frozenset(found)


@remembered
def _is_stepped(symbol: Symbol) -> bool:
    return any(is_written(use) and use.up.op != "=" and enclosing_loop(use) for use in symbol.uses)


def _symbol_levels(symbol: Symbol, seen: set[Symbol]) -> Levels:
    seen.add(symbol)
    found = frozenset().union(*(_levels(source, seen) for source in symbol.sources))
    if symbol.type.category == "float":
        return frozenset({"memory"} if found else ())
    if symbol.type.category != "int":
        return found
    if symbol.origin == "local" and not symbol.sources:
        return frozenset({"memory"})
    return found | {"counter"} if _is_stepped(symbol) else found


def is_built_in(node: Node) -> bool:
    return node.kind == "member" and node["base"].text in BUILT_INS


def is_integer(node: Node) -> bool:
    return node.type.category == "int"


def is_float(node: Node) -> bool:
    return node.type.category == "float"


@remembered
def is_layout_stride(name: str, symbol: Symbol | None) -> bool:
    """A tensor's stride, as opposed to a loop's or a sliding window's."""
    if not _STRIDE.fullmatch(name):
        return False
    owner = symbol.declared.function if symbol and symbol.declared else None
    if _WINDOW_STRIDE.fullmatch(name) and (owner is None or _WINDOW.search(owner.text)):
        return False
    sources = symbol.sources if symbol else []
    return not any("Dim." in each.text or each.constant or levels(each) for each in sources)


def mentions_stride(node: Node) -> bool:
    named = (each for each in node.walk() if each.kind in ("name", "member"))
    return any(is_layout_stride(each.op, each.symbol) for each in named)


def is_vector_width(node: Node) -> bool:
    return node.kind == "name" and node.constant and bool(_WIDTH.fullmatch(node.text))


def mentions_infinity(node: Node) -> bool:
    tests = (each.op in ("isinf", "isnan", "isfinite") for each in node.walk())
    return any(tests) or bool(_INFINITY.search(node.text))


def is_epsilon(node: Node) -> bool:
    node = node.bare
    tiny = isinstance(node.value, float) and 0 < node.value < _TINY
    return tiny or (node.kind in ("name", "member") and bool(_EPSILON.fullmatch(node.op)))


def operands(node: Node) -> list[Node]:
    """The terms of a sum or the factors of a product, left to right."""
    if node.kind != "binary":
        return [node]
    chained = node["left"].kind == "binary" and node["left"].op == node.op
    return [*(operands(node["left"]) if chained else [node["left"]]), node["right"]]


def same_code(one: Node, other: Node) -> bool:
    return one.bare.text.split() == other.bare.text.split()


def is_square(node: Node) -> bool:
    return node.kind == "binary" and node.op == "*" and same_code(*node.kids)


def ceiling_division(node: Node) -> tuple[Node, Node] | None:
    """The operands of `ceil_div(a, b)` or `(a + b - 1) / b`."""
    if node.kind == "call":
        given = node.all("argument")
        return (given[0], given[1]) if _CEILING.fullmatch(node.op) and len(given) == 2 else None
    if node.kind != "binary" or node.op != "/":
        return None
    top, divisor = node["left"].bare, node["right"]
    if top.kind != "binary":
        return None
    padding = top["right"].value
    if top.op == "+" and isinstance(padding, int) and padding + 1 == divisor.value:
        return top["left"], divisor
    total = top["left"]
    if top.op == "-" and padding == 1 and total.kind == "binary" and total.op == "+":
        return (total["left"], divisor) if same_code(total["right"], divisor) else None
    return None


def self_update(node: Node) -> Node | None:
    """For `m = max(m, x)` or `s = s * k + x`, the use of the target on the right."""
    if node.kind != "assign" or node.op != "=":
        return None
    return next((each for each in node["right"].walk() if each.text == node["left"].text), None)


@remembered
def is_running_extreme(node: Node) -> bool:
    """It assigns a maximum, a minimum or a helper's fold that builds up over a loop's passes."""
    running = self_update(node)
    calls = (each for each in running.ancestors() if each.kind == "call") if running else ()
    folds = any(_FOLD.search(e.op) or (e.target and len(e.kids) > 1) for e in calls)
    if running is None or not folds:
        return False
    loop, symbol = enclosing_loop(node), root_symbol(running)
    counted = any(counted_loop(each) is loop for each in symbols_in(running))
    outlives = loop and symbol and symbol.declared and not loop.holds(symbol.declared)
    return bool(outlives and not counted) or has_collective(node)
