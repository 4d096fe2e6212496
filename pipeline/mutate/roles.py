"""What an expression is for. An edit's bug class and reason follow from that."""

import re
from dataclasses import replace
from enum import StrEnum

from pipeline.mutate import idioms
from pipeline.mutate.idioms import ORDERINGS, is_float, is_integer, levels, remembered
from pipeline.records.changes import BugClass
from pipeline.syntax.inference import COMPARISONS
from pipeline.syntax.nodes import STATEMENTS, Node, Symbol
from pipeline.syntax.program import Program


class Role(StrEnum):
    """A variable with several uses takes the first of these. The values stand in reasons."""

    INDEX = "index arithmetic"
    STEP = "loop step"
    BOUND = "bound"
    CONDITION = "condition"
    REDUCTION = "reduction"
    FORMULA = "formula"


_CLASSES = {Role.REDUCTION: BugClass.REDUCTION_LOGIC, Role.FORMULA: BugClass.WRONG_FORMULA}
_BIT_OPERATORS = frozenset({"<<", ">>", "|", "&", "^", "~"})
_LIMIT = re.compile(r"(?i)limit|clamp|floor|inf")
_MOST_REDUCER_ARGUMENTS = 4
_FIXED_BY = r"<[^<>;&|\n]*\b{0}\b[^<>;&|\n]*>|static_assert\([^;]*\b{0}\b|#[^\n]*\b{0}\b"


def editable(program: Program) -> Program:
    """Without assertions, array sizes and the constants that types are made from."""
    source = program.source.decode()
    fixed = [node for node in program.nodes("call") if node.op in ("assert", "__builtin_assume")]
    fixed += [node["condition"] for node in program.nodes("if") if "constexpr" in node.flags]
    hidden = {each for node in fixed for each in node.walk()}
    for node in sorted(program.nodes("variable"), key=lambda each: -each.start):
        symbol = node.symbol
        hidden.update(each for size in node.all("size") for each in size.walk())
        if symbol and symbol.constant and not is_float(node):
            feeds = any(use in hidden and use.statement.up.kind != "block" for use in symbol.uses)
            feeds = feeds or any(_declared_by(use) in hidden for use in symbol.uses)
            if feeds or re.search(_FIXED_BY.format(re.escape(node.op)), source):
                hidden.update(node.walk())
    kinds = program.by_kind.items()
    return replace(program, by_kind={k: [n for n in ns if n not in hidden] for k, ns in kinds})


def _declared_by(node: Node) -> Node | None:
    return next((each for each in node.ancestors() if each.kind == "variable"), None)


def must_be_constant(node: Node) -> bool:
    variable = _declared_by(node)
    return bool(variable and variable.symbol and variable.symbol.constant)


@remembered
def role(node: Node) -> Role:
    return _role(node, set())


def noun(node: Node) -> str:
    """What a reason calls the place. An integer that is only tested later is still arithmetic."""
    variable, found = _declared_by(node), role(node)
    compared = any(each.op in COMPARISONS for each in (node, *node.ancestors()))
    stored = variable and is_integer(variable) and not compared
    return Role.INDEX if stored and found not in _CLASSES else found


@remembered
def class_of(node: Node) -> BugClass | None:
    """The class of a wrong operand or operator here, unless two classes have a claim to it."""
    around = (node, *node.ancestors())
    if any(map(tests_alignment, around)):
        return BugClass.ALIGNMENT
    if gates_collective(node):
        return None
    if is_padding(node):
        return BugClass.TAIL_BOUNDS
    if contest := next(filter(is_contest, around), None):
        winner = BugClass.REDUCTION_LOGIC if is_float(contest["left"]) else BugClass.PRECISION
        return winner if contest.op in ORDERINGS else None
    step = node.clause.slot == "condition" or is_float(node)
    in_tree = step and any(map(idioms.is_tree_loop, around))
    leads = any(map(is_leader_test, around)) and not stores_result(node.statement)
    if in_tree or (leads and _combines(node.statement)):
        return BugClass.REDUCTION_LOGIC
    found = _CLASSES.get(role(node), BugClass.INDEX_LOGIC)
    logic = node.type.category == "bool" or node.kind == "ternary" or node.op in ("&&", "||")
    special = idioms.mentions_infinity(node.clause) or any(map(is_contest, node.clause.walk()))
    hidden = node.target is not None and node.type.category == "bool"
    return None if hidden or (logic and special) else found


def gates_collective(node: Node) -> bool:
    """It is in a test of the thread's id that decides who enters a collective."""
    test, branch = node.clause, node.statement
    picks = branch.kind == "if" and test.slot == "condition" and levels(test) == {"thread"}
    return picks and idioms.has_collective(branch["then"])


def is_contest(test: Node) -> bool:
    """It compares two candidates for one place, as `key > best.key` does."""
    if test.kind != "binary" or test.op not in COMPARISONS:
        return False
    left, right = test.kids
    fields = left.op == right.op and "member" in (left.kind, right.kind)
    choice = next((each for each in test.ancestors() if each.kind in ("if", "ternary")), None)
    outcome = choice["then"] if choice and choice["condition"].holds(test) else None
    takes = outcome and (
        outcome.text in (left.text, right.text) or f"{right.text} = {left.text};" in outcome.text
    )
    rivals = fields or (takes and is_float(left) and not right.constant)
    return bool(rivals) and not idioms.is_built_in(left)


@remembered
def takes_part_in_addressing(symbol: Symbol) -> bool:
    return _symbol_role(symbol, set()) is not Role.FORMULA


def is_addressing(node: Node) -> bool:
    """Integer or pointer arithmetic that decides which elements are touched."""
    return role(node) not in _CLASSES and node.type.category in ("int", "pointer", "unknown")


def _role(node: Node, seen: set[Symbol]) -> Role:
    """Working out a position is index arithmetic, even where the position enters a formula."""
    locates = False
    while node.parent:
        locates = locates or _works_out_position(node)
        found = _value_role(node) if _is_data(node) else _integer_role(node, seen)
        if found:
            return Role.INDEX if locates and found is Role.FORMULA else found
        node = node.parent
    return Role.FORMULA


@remembered
def _works_out_position(node: Node) -> bool:
    if node.kind != "binary" or not levels(node) - {"memory"}:
        return False
    return _counts(node) and not any(each.kind == "index" for each in node.walk())


def _is_data(node: Node) -> bool:
    if node.kind == "binary" and node.op in COMPARISONS:
        return is_float(node["left"])
    test = node.wrapped.up
    bounds = test.op in ORDERINGS and is_integer(test["left"]) and _is_position(test["left"])
    scaled_integer = node.kind == "binary" and not is_float(node) and _is_whole(node["left"])
    return node.type.category in ("float", "struct") and not bounds and not scaled_integer


def _is_whole(node: Node) -> bool:
    """An integer, even if a struct such as a fast divisor has scaled it."""
    return is_integer(node) or (node.bare.kind == "binary" and _is_whole(node.bare["left"]))


def _value_role(node: Node) -> Role:
    """Data belongs to a reduction where partial results are exchanged or combined."""
    statement = node.statement
    step = statement.get("value") if statement.kind == "statement" else None
    within = [each for each in (node, *node.ancestors()) if statement.holds(each)]
    if step and step.kind == "assign":
        accumulator = step.op == "+=" and node is step["left"] and node.kind == "name"
        in_term = any(each.kind == "binary" for each in within)
        if accumulator or (idioms.is_running_extreme(step) and not in_term):
            return Role.REDUCTION
    if _merges_extremes(node) or _merges_extremes(node.up) or seeds_extreme(node):
        return Role.REDUCTION
    beside = node.up.kids if node.up.kind in ("assign", "call") else []
    collectives = filter(idioms.is_collective, [*within, *beside])
    exchanged = any(len(each.kids) <= _MOST_REDUCER_ARGUMENTS for each in collectives)
    return Role.REDUCTION if exchanged else Role.FORMULA


def _merges_extremes(call: Node) -> bool:
    """It takes a maximum or a running minimum of data alone, unlike a clamp."""
    if call.kind != "call" or not idioms.EXTREMES.fullmatch(call.op):
        return False
    running = "max" in call.op or idioms.self_update(call.up) is not None
    return running and not any(map(_is_limit, call.kids))


def _is_limit(operand: Node) -> bool:
    """As an operand of a maximum or minimum, it is fixed and not data."""
    symbol = operand.symbol
    given = symbol is not None and symbol.origin == "parameter" and not symbol.sources
    named = bool(_LIMIT.search(operand.text)) or idioms.is_epsilon(operand)
    return operand.constant or given or named or not idioms.symbols_in(operand)


def seeds_extreme(node: Node) -> bool:
    """It is the least float, as the first value or the padding of a maximum."""
    pads = node.slot in ("then", "else") and not any(map(is_float, node.up["condition"].walk()))
    holder = node.up.up if pads else node.up
    kept = (
        holder.kind in ("variable", "assign", "list")
        or holder.op == "fill"
        or idioms.is_collective(holder)
    )
    result = holder.kind == "assign" and idioms.is_global_memory(holder["left"])
    return bool(idioms.LOWEST.fullmatch(node.text)) and kept and not result


def is_padding(node: Node) -> bool:
    """It is the least float, in slots that only the positions within a bound then overwrite."""
    fills = node.up.op == "fill" or (node.up.op == "=" and node.up.kids[0].kind == "index")
    if not fills or not seeds_extreme(node):
        return False
    later = (each for each in node.statement.up.kids if each.start >= node.statement.end)
    load = next(later, node)
    slots = idioms.root_symbol(node.up)
    bounded = load.kind == "if" and limit_of(load["condition"].bare) is not None
    return bounded and slots in idioms.symbols_in(load["then"])


def _integer_role(node: Node, seen: set[Symbol]) -> Role | None:
    """The role that an integer's or pointer's place gives it, or None if the parent decides."""
    parent = node.up
    if node.statement.kind == "for" and idioms.is_tree_loop(node.statement):
        return Role.REDUCTION
    if node.slot == "subscript" or node.type.category == "pointer":
        return Role.INDEX
    if node.slot == "update":
        return Role.STEP
    if node.kind == "binary" and node.op in COMPARISONS:
        if _compares_data(node):
            return Role.FORMULA
        return Role.BOUND if node.op in ORDERINGS else Role.CONDITION
    if parent.kind == "variable" and parent.symbol and not _is_data(parent):
        return None if parent.type.category == "pointer" else _symbol_role(parent.symbol, seen)
    if parent.kind == "assign" and parent.slot != "update" and (symbol := parent["left"].symbol):
        return None if _is_data(parent) else _stored_role(node, symbol, seen)
    if node.slot == "argument" and parent.kind == "call":
        return _argument_role(node, seen)
    if parent.kind in STATEMENTS:
        value = node["right"] if node.kind == "assign" else node
        counts = node.op != "+=" and _counts(value)
        return Role.INDEX if _is_position(value) or counts else Role.FORMULA
    return None


@remembered
def _counts(value: Node) -> bool:
    """It is plain integer arithmetic, with no bits packed and no float converted."""
    named = (each for each in idioms.symbols_in(value) if "memory" in idioms.symbol_levels(each))
    trees = (value, *(source for each in named for source in each.sources))
    plain = not any(_handles_data(each) for tree in trees for each in tree.walk())
    return is_integer(value) and (plain or idioms.mentions_stride(value)) and not value.constant


def _handles_data(node: Node) -> bool:
    return node.op in _BIT_OPERATORS or is_float(node) or node.op.startswith(("__byte", "__float"))


def _compares_data(comparison: Node) -> bool:
    exact = all(each.type.category in ("int", "unknown", "pointer") for each in comparison.kids)
    return not exact and not _is_position(comparison["left"])


def _is_position(node: Node) -> bool:
    return not is_float(node) and bool(levels(node)) and "memory" not in levels(node)


def _stored_role(value: Node, symbol: Symbol, seen: set[Symbol]) -> Role:
    """A position is index arithmetic even where it is only passed on, as in an argmax."""
    found = _symbol_role(symbol, seen)
    computed = value.slot == "right" and _is_position(value)
    return Role.INDEX if computed and found in _CLASSES else found


def _argument_role(node: Node, seen: set[Symbol]) -> Role | None:
    call = node.up
    position = call.all("argument").index(node)
    parameters = call.target.all("parameter") if call.target else []
    parameter = parameters[position].symbol if position < len(parameters) else None
    if parameter and not is_integer(call) and not idioms.is_shuffle(call):
        return _symbol_role(parameter, seen)
    if idioms.is_collective(call):
        return Role.REDUCTION
    if call.op.startswith("atomic"):
        return Role.INDEX if _is_position(node) else Role.REDUCTION
    addresses = call.get("receiver") or any(kid.type.category == "pointer" for kid in call.kids)
    return Role.INDEX if addresses and not call.op.startswith("curand") else None


def _symbol_role(symbol: Symbol, seen: set[Symbol]) -> Role:
    if symbol in seen:
        return Role.FORMULA
    seen.add(symbol)
    loop = idioms.counted_loop(symbol)
    if loop and idioms.is_tree_loop(loop):
        return Role.REDUCTION
    found = {_role(use, seen) for use in symbol.uses if not idioms.is_written(use)}
    unread = Role.INDEX if symbol.sources and all(map(_counts, symbol.sources)) else Role.FORMULA
    return next((each for each in Role if each in found), unread)


def limit_of(comparison: Node) -> tuple[Node, Node] | None:
    """The position and its limit, for an integer comparison such as `i < n` or `row >= rows`."""
    if comparison.kind != "binary" or comparison.op not in ORDERINGS:
        return None
    if role(comparison) is not Role.BOUND:
        return None
    left, right = comparison.kids
    return (left, right) if levels(left) else (right, left) if levels(right) else None


def is_alignment_tested(pointer: Node) -> bool:
    """Only the low bits of its address are looked at, and nothing is accessed."""
    for each in pointer.ancestors():
        if each.kind == "call":
            tests = each.target is not None and any(map(tests_alignment, each.target.walk()))
            named = "aligned" in each.op.lower() and each.type.category != "pointer"
            return named or (tests and each.type.category == "bool")
        if each.kind not in ("cast", "paren", "binary"):
            break
        if each.op in ("%", "&"):
            return each.wrapped.up.op in ("==", "!=")
    return False


def tests_alignment(test: Node) -> bool:
    """It asks whether an address, or a size that addresses are made from, is a whole multiple."""
    if test.kind != "binary" or test.op not in ("==", "!=") or test["right"].value != 0:
        return False
    left = test["left"].bare
    if left.kind != "binary" or left.op not in ("%", "&") or not left["right"].constant:
        return False
    address = any(each.kind == "cast" and "ptr_t" in each.spelling for each in left.walk())
    address = address or any(each.type.category == "pointer" for each in left["left"].bare.kids)
    return address or (test.op == "==" and not levels(left) and is_integer(left))


def is_leader_test(node: Node) -> bool:
    """It picks one lane, warp or thread, as `lane == 0` does."""
    equality = node.kind == "binary" and node.op in ("==", "!=")
    return equality and node["right"].value == 0 and levels(node["left"]) == {"thread"}


def stores_result(branch: Node) -> bool:
    """It only writes out what a reduction has finished."""
    inside = list(branch["then"].walk()) if branch.kind == "if" else []
    writes = [each for each in inside if each.kind == "assign"]
    plain = all(
        each.op == "=" and idioms.is_global_memory(each["left"]) and not idioms.self_update(each)
        for each in writes
    )
    merges = any(each.op.startswith("atomic") or idioms.is_collective(each) for each in inside)
    return bool(writes) and plain and not merges and _combines(branch)


def _combines(statement: Node) -> bool:
    """It passes on or combines the partial results of a reduction."""
    atomic = any(each.op.startswith("atomic") for each in statement.walk())
    calls = statement.function.walk() if statement.function else ()
    reduces = any(
        idioms.is_tree_loop(each) or (idioms.is_collective(each) and not idioms.is_barrier(each.up))
        for each in calls
    )
    results = (each for each in statement.walk() if each.kind == "assign")
    return atomic or (reduces and not any(each["right"].constant for each in results))
