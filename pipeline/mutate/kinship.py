"""Which names an engineer could confuse. Sharing a type and a scope is never reason enough."""

import re

from pipeline.mutate import checks, idioms, roles
from pipeline.mutate.idioms import ORDERINGS, remembered
from pipeline.mutate.values import Value, substitutes, value_of
from pipeline.syntax.nodes import Node, Symbol

MOST_RELATIVES = 4
_THREAD_ID = re.compile(
    r"(?i)threadIdx\.[xy]|t[xy]|tidx?|wid|(thread|\w*lane|warp)(_?(id|idx|index))?"
)
_THREAD_COUNT = re.compile(r"(?i)blockDim\.x|k?block_?size|\w*(threads|warps|warp_?(size|count))")
_MASK = re.compile(r"(?i)\w*mask\w*")
_ROW_COUNT = re.compile(r"(?i)nnz|T|B|M|\w*(batch|rows|tokens|heads|pages|experts|page_size)\w*")
_COMMON_WORDS = frozenset(
    "size idx index id ptr per dim vec val arr data local smem in out x y z".split()  # noqa: SIM905
)
_QUANTITIES = frozenset({"d", "denominator", "sum", "max"})
_KINDS = frozenset({"size", "dim", "idx", "base", "stride", "count", "end"})
_DIGITS = re.compile(r"\d+")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_COUNTERPARTS = [
    frozenset(words.split())
    for words in (
        "q k v", "query key value", "x y z", "a b", "m v", "m n k", "d h w", "di hi wi", "do ho wo",
        "row col column", "height width", "page entry",
        "sin cos", "sine cosine", "gate up", "alpha beta", "gamma beta", "weight bias",
        "mean rstd", "first second", "low high", "lo hi", "left right", "front back", "even odd",
        "min max", "across down", "in inp input out output", "src dst", "source target",
        "input residual", "ckv kpe", "wte wpe",
    )
]  # fmt: skip


def relatives(node: Node) -> list[Value]:
    """The names that could stand here by mistake and still compile, the likeliest first."""
    return [each for each in kin(node) if not _repeats(node, each.text)][:MOST_RELATIVES]


@remembered
def kin(node: Node) -> list[Value]:
    """All related names, including those that stand beside this one."""
    own = value_of(node)
    if own is None:
        return []
    found = [each for each in substitutes(node, own) if _are_related(node, own, each)]
    return sorted(
        found, key=lambda each: (not are_twins(own.text, each.text), _apart(own, each), each.text)
    )


def are_thread_ids(*names: str) -> bool:
    return all(map(_THREAD_ID.fullmatch, names))


def are_twins(one: str, other: str) -> bool:
    """Their names differ in one word, as `q_stride_h` and `k_stride_h` or `sin` and `cos` do."""
    first, second = _words(one), _words(other)
    if len(first - second) > 1 or len(second - first) > 1:
        return False
    if _DIGITS.findall(one) != _DIGITS.findall(other):
        return first == second
    opposed = len(first ^ second) == 2 and any(first ^ second <= each for each in _COUNTERPARTS)
    if len(first ^ second) == 2 and len((first ^ second) & _KINDS) == 1:
        return False
    return opposed or first == second or bool((first & second) - _COMMON_WORDS)


def is_made_from(one: Value, other: Value) -> bool:
    return one.symbol is not None and other.text in _ingredients(one.symbol)


def _are_related(node: Node, own: Value, other: Value) -> bool:
    if own.type.category == "pointer":
        return _related_buffers(node, own, other)
    if own.type.category != "int":
        return _related_data(own, other)
    masks = any(map(_is_mask, (own, other)))
    if masks or own.addresses != other.addresses or _upsets_loop(node, other):
        return False
    if own.symbol is None and other.symbol is None:
        counts = not own.levels and (node.up.op == "+=" or bool(idioms.levels(node.up)))
        return own.text[-1] == other.text[-1] and (counts or node.statement.slot == "init")
    if own.symbol is None and own.levels and node.up.op in ("/", "%", ">>", "&"):
        return False
    return _related_positions(own, other) if own.levels else _related_extents(node, own, other)


def _is_mask(value: Value) -> bool:
    sources = value.symbol.sources if value.symbol else []
    return bool(_MASK.fullmatch(value.text)) or any("ballot" in each.op for each in sources)


def _related_data(own: Value, other: Value) -> bool:
    """A twin, or the value as it was one step earlier."""
    same_quantity = not (_words(own.text) ^ _words(other.text)) & _QUANTITIES
    twins = same_quantity and are_twins(own.text, other.text)
    raw_input = other.is_argument and not own.is_argument
    related = twins or _is_refined_from(own, other)
    return own.constant == other.constant and related and not raw_input


def _is_refined_from(own: Value, other: Value) -> bool:
    """It is the other value, scaled or shifted."""
    sources = own.symbol.sources if own.symbol else []
    return (
        len(sources) == 1 and sources[0].kind == "binary" and sources[0]["left"].text == other.text
    )


def _related_buffers(node: Node, own: Value, other: Value) -> bool:
    """The buffer that it points into, or a twin that is also read or also written."""
    if not own.symbol or not other.symbol:
        return False
    if any(map(idioms.is_null_tested, (*own.symbol.uses, *other.symbol.uses))):
        return False
    if is_made_from(own, other):
        return True
    if _storage(own.symbol) != _storage(other.symbol) or node.statement.kind == "return":
        return False
    written = idioms.is_destination(node)
    if _storage(own.symbol)[1] and (written or node.up.slot == "receiver"):
        return False
    used_alike = any(idioms.is_destination(use) == written for use in other.symbol.uses)
    return used_alike and are_twins(own.text, other.text)


def _storage(symbol: Symbol) -> tuple[bool, bool]:
    in_place = symbol.declared is not None and "array" in symbol.declared.flags
    return idioms.is_shared(symbol), in_place


def _related_positions(own: Value, other: Value) -> bool:
    """Twins, two ids of a thread, two counters, or a position and what it is worked out from."""
    if are_thread_ids(own.text, other.text):
        return True
    if all(idioms.counted_loop(each.symbol) for each in (own, other)):
        short = all(len(each.text) == 1 for each in (own, other))
        return short or (own.levels == other.levels and are_twins(own.text, other.text))
    if own.symbol is None:
        return False
    alike = are_twins(own.text, other.text) and (
        not idioms.counted_loop(own.symbol) or own.levels == other.levels
    )
    if alike or _split_alike(own, other):
        return True
    finest = own.levels & {"thread"} <= other.levels
    return finest and any(_is_one_step(each, other) for each in own.symbol.sources[:1])


def _is_one_step(source: Node, other: Value) -> bool:
    """It scales, wraps or offsets the other position, or starts a loop at it."""
    kids = source.bare.kids if source.bare.kind == "binary" else []
    operands = [source, *(kids[:1] if source.bare.op == "-" else kids)]
    return any(
        (each["value"] if each.kind == "cast" else each).text == other.text for each in operands
    )


def _split_alike(one: Value, other: Value) -> bool:
    """They are the quotient and the remainder of one division."""
    sources = [each.bare for value in (one, other) if value.symbol for each in value.symbol.sources]
    if sorted(each.op for each in sources) != ["%", "/"]:
        return False
    return all(map(idioms.same_code, sources[0].kids, sources[1].kids))


def _related_extents(node: Node, own: Value, other: Value) -> bool:
    if own.is_stride and other.is_stride:
        return are_twins(own.text, other.text)
    if own.is_stride:
        alone = sum(idioms.is_layout_stride(e.op, e.symbol) for e in node.clause.walk()) == 1
        return alone and _is_row_width(other) and node.up.slot != "subscript"
    if other.is_stride:
        whole_row = node.up.op == "*" and node.up.up.up.kind != "paren"
        spans = other.symbol and any(use.up.slot != "subscript" for use in other.symbol.uses)
        whole_row = whole_row and bool(spans)
        return _is_row_width(own) and whole_row and idioms.levels(node.up) == {"block"}
    counts = [bool(_THREAD_COUNT.fullmatch(each.text)) for each in (own, other)]
    if any(counts):
        threads = counts[1] and "warp" not in other.text.lower()
        mean = threads and own.is_argument and roles.role(node) is roles.Role.FORMULA
        return all(counts) or (mean and checks.is_divisor(node, depth=0))
    if own.symbol is None or other.symbol is None:
        return False
    if are_twins(own.text, other.text):
        return own.constant == other.constant or (other.constant and "max" in _words(other.text))
    if _is_share_of(own, other) or _is_share_of(other, own):
        return _is_size(other.symbol)
    neighbours = own.is_argument and other.is_argument and _apart(own, other) <= 1
    terse = all(len(_words(each.text)) == 1 for each in (own, other))
    rows_and_width = sum(bool(_ROW_COUNT.fullmatch(each.text)) for each in (own, other)) == 1
    return (
        neighbours
        and terse
        and rows_and_width
        and _is_limit(own.symbol)
        and _is_limit(other.symbol)
    )


def _is_share_of(one: Value, other: Value) -> bool:
    """It is the other size in a coarser unit, such as a row's length in vectors."""
    sources = [each.bare for each in one.symbol.sources] if one.symbol else []
    return any(each.op in ("/", ">>") and each["left"].text == other.text for each in sources)


def _is_row_width(value: Value) -> bool:
    sized = value.symbol is not None and _is_size(value.symbol)
    return sized and value.is_argument and not _ROW_COUNT.fullmatch(value.text)


@remembered
def _is_size(symbol: Symbol) -> bool:
    """Positions are bounded, scaled or split by it."""
    return _is_limit(symbol) or any(use.up.op in ("*", "/", "%") for use in symbol.uses)


@remembered
def _is_limit(symbol: Symbol) -> bool:
    limits = (roles.limit_of(use.up) for use in symbol.uses if use.up.op in ORDERINGS)
    return any(limit and limit[1].symbol is symbol for limit in limits)


def _upsets_loop(node: Node, other: Value) -> bool:
    """A loop would test another counter, start at its own end or be bounded by its own step."""
    part = node.statement if node.statement.slot == "init" else node.clause
    loop = part.up
    if loop.kind != "for":
        return False
    rest = (each for kid in loop.kids if kid.slot not in ("body", part.slot) for each in kid.walk())
    return idioms.counted_loop(node.symbol) is loop or any(each.text == other.text for each in rest)


def _repeats(node: Node, text: str) -> bool:
    """The name is in this sum, product or call already, which would read as `i * n + i`."""
    top = node
    while top.slot == "base" or (
        top.up.kind in ("paren", "cast", "call") and len(top.up.kids) == 1
    ):
        top = top.up
    if idioms.is_integer(node):
        while top.up.kind in ("binary", "paren", "cast") and top.up.op not in ("&&", "||"):
            top = top.up
    else:
        while top.up.kind == "binary" and top.up.op == top.up.up.op:
            top = top.up
        top = top.up if top.up.kind in ("binary", "ternary") else top
    if top.up.kind in ("call", "assign") and any(each.text == text for each in top.up.kids):
        return True
    return any(each.text == text for each in top.walk())


@remembered
def _words(name: str) -> frozenset[str]:
    """Without case, digits or a plural's `s`."""
    words = _WORD.findall(re.sub(r"^k(?=[A-Z])", "", name.partition(".")[0]))
    return frozenset(re.sub(r"(?<=\w\w[^sa])s$", "", word.lower()) for word in words) - {"num"}


@remembered
def _ingredients(symbol: Symbol) -> set[str]:
    """The names that it is worked out from, without those that only pick an element."""
    nodes = (each for source in symbol.sources for each in source.walk())
    direct = (each for each in nodes if symbol.origin == "local" and not _picks(each))
    return {each.text for each in direct}


def _picks(node: Node) -> bool:
    return any(each.slot in ("subscript", "condition") for each in (node, *node.ancestors()))


def _apart(one: Value, other: Value) -> int:
    """How many declarations apart they are."""
    if one.symbol is None or other.symbol is None:
        return 9
    first, second = one.symbol.declared, other.symbol.declared
    return abs(len(first.scope) - len(second.scope)) if first and second else 9
