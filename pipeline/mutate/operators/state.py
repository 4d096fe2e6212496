"""State that is unset, stale or overwritten."""

from collections.abc import Iterator

from pipeline.mutate import checks, idioms, roles
from pipeline.mutate import rewriting as edit
from pipeline.mutate.proposals import Proposal, propose, quoted, unless
from pipeline.mutate.text import Splice
from pipeline.records.changes import BugClass
from pipeline.syntax.nodes import Node
from pipeline.syntax.program import Program

_STALE = BugClass.INIT_ACCUMULATE


def drop_initialiser(program: Program) -> Iterator[Proposal]:
    for variable in seeded_variables(program):
        value = variable["value"]
        name_end = variable.start + len(variable.text.partition("=")[0].rstrip().encode())
        if "=" in variable.text and variable.statement.slot != "init":
            reason = f"`{variable.op}` is used without being set to {quoted(value)} first."
            yield propose(Splice(name_end, value.end, ""), _STALE, reason)


def drop_shared(program: Program) -> Iterator[Proposal]:
    for declaration in program.nodes("declaration"):
        if declaration.text.startswith("__shared__ ") and len(declaration.kids) == 1:
            name = declaration.kids[0].op
            reason = f"`{name}` is not `__shared__`, so what other threads write stays unset."
            change = Splice(declaration.start, declaration.start + len("__shared__ "), "")
            yield propose(change, _STALE, reason)


def shadow_variable(program: Program) -> Iterator[Proposal]:
    """An assignment in an inner block is written as a declaration."""
    for node in program.nodes("assign"):
        symbol, block = node["left"].symbol, node.up.up
        declared = symbol.declared if symbol and symbol.origin == "local" else None
        if not symbol or not declared or node.op != "=" or idioms.self_update(node):
            continue
        inner = node.up.kind == "statement" and block.kind == "block" and not block.holds(declared)
        plain = (
            not declared.flags and "auto" not in declared.spelling and not node["right"].constant
        )
        if inner and plain and any(use.start >= block.end for use in symbol.uses):
            reason = f"`{symbol.name}` is declared again, so the outer one keeps what it held."
            yield propose(Splice(node.start, node.start, f"{declared.spelling} "), _STALE, reason)


def overwrite(program: Program) -> Iterator[Proposal]:
    """`+=` becomes `=`."""
    for node in program.nodes("assign"):
        target, value = node.kids
        steps = node.slot == "update" or target.type.category == "pointer"
        if node.op in ("+=", "-=", "|=") and not steps:
            reason = f"{quoted(target)} is overwritten with `=` where `{node.op}` must update it."
            reduces = idioms.has_collective(value) or idioms.in_tree_loop(node)
            bug_class = BugClass.REDUCTION_LOGIC if reduces else _STALE
            yield propose(edit.with_operator(node, "="), bug_class, reason)


def accumulate(program: Program) -> Iterator[Proposal]:
    """`=` becomes `+=` in a store to memory."""
    for node in program.nodes("assign"):
        target, value = node.kids
        addable = idioms.is_float(target) and target.type.bits >= 16 and not value.constant
        stored = idioms.is_global_memory(target) or idioms.is_shared(idioms.root_symbol(target))
        copies = target.kind == "name" or value.kind in ("index", "unary")
        if (
            node.op == "="
            and addable
            and stored
            and not copies
            and target.type.key == value.type.key
        ):
            reason = f"{quoted(target)} is added to, so its earlier contents stay in the result."
            clears = [each.value for each in value.kids] == [0]
            yield unless(clears, propose(edit.with_operator(node, "+="), _STALE, reason))


def drop_statement(program: Program) -> Iterator[Proposal]:
    several_stores = _count_stores(program) > 1
    for statement in program.nodes("statement"):
        step = statement.get("value")
        outer = _outermost(statement)
        label = _loss(step, _is_side_case(outer), several_stores) if step else None
        whole_loop = any(each.kind == "for" for each in outer.walk())
        if label and step and (not whole_loop or resets(step)):
            yield propose(edit.remove(program.source, outer), *label)


def seeded_variables(program: Program) -> list[Node]:
    """The variables that start at a fixed value and change later."""
    found = []
    for variable in program.nodes("variable"):
        value, symbol = variable.get("value"), variable.symbol
        if value and symbol and not variable.flags & {"const", "constexpr", "reference"}:
            fixed = value.constant or value.kind == "list" or idioms.mentions_infinity(value)
            if fixed and any(map(idioms.is_written, symbol.uses)):
                found.append(variable)
    return found


def _outermost(statement: Node) -> Node:
    """A branch or loop that holds nothing else goes with its statement."""
    holder = statement.up.up if len(statement.up.kids) == 1 else statement.up
    alone = holder.kind in ("if", "for") and not holder.get("else")
    return _outermost(holder) if alone and len(statement.up.all("statement")) <= 1 else statement


def _is_side_case(statement: Node) -> bool:
    """It is a branch for one thread or one option, and not a bounds check on the main work."""
    if statement.kind != "if":
        return False
    return checks.guard_class(statement["condition"]) is not BugClass.TAIL_BOUNDS


def resets(step: Node) -> bool:
    if step.kind == "assign":
        return step.op == "=" and (
            step["right"].constant or idioms.mentions_infinity(step["right"])
        )
    return step.kind == "call" and step.op in ("fill", "memset", "init")


def _loss(
    step: Node, conditional: bool, several_stores: bool
) -> tuple[BugClass | None, str] | None:
    """What goes wrong without a step, unless nobody could overlook it."""
    if resets(step) and step.kids:
        return _STALE, f"{quoted(step.kids[0])} is not set here, so it keeps what it held."
    stores = idioms.is_store_call(step)
    if step.kind == "assign":
        target = step["left"]
        if target.type.category == "pointer" and step.op == "+=":
            return (
                BugClass.INDEX_LOGIC,
                f"{quoted(target)} is not advanced by {quoted(step['right'])}.",
            )
        if idioms.has_collective(step):
            return None
        if step.op != "=" or idioms.self_update(step):
            return _lost_update(step)
        stores = idioms.is_global_memory(target)
        if not stores and (conditional or target.kind == "name") and _is_set_elsewhere(target):
            bug_class = BugClass.REDUCTION_LOGIC if _feeds_reduction(step) else _STALE
            return bug_class, f"{quoted(target)} is not given its new value, and stays stale."
    if stores and conditional and several_stores:
        return _STALE, f"The write {quoted(step)} is missing, so its target is left as it was."
    return None


def _feeds_reduction(step: Node) -> bool:
    """It publishes a reduction's partial results, or loads them for a second stage."""
    if idioms.touches_shared(step["left"]) and step.function:
        calls = filter(idioms.is_collective, step.function.walk())
        leads = roles.is_leader_test(_outermost(step.statement).get("condition") or step)
        return leads and any(not idioms.is_barrier(each.up) for each in calls)
    following = edit.neighbour(step.statement, 1)
    reduces = following and not idioms.is_barrier(following) and idioms.has_collective(following)
    return bool(reduces) and idioms.touches_shared(step["right"])


def _lost_update(step: Node) -> tuple[BugClass | None, str] | None:
    """A scaling, a clamp or one of a sum's steps is missing, but never a whole formula."""
    symbol = idioms.root_symbol(step["left"])
    gathers = step.op == "+=" and (idioms.is_float(step) or step["right"].kind == "index")
    gathers = gathers or idioms.is_running_extreme(step)
    writes = filter(idioms.is_written, symbol.uses if symbol else ())
    only_step = sum(not idioms.has_collective(each.statement) for each in writes) == 1
    formula = step.op == "=" and step["right"].op == "+" and idioms.is_float(step)
    in_tree = idioms.in_tree_loop(step)
    component = step["left"].op in ("x", "y", "z", "w") and step["left"].kind == "member"
    if formula or in_tree or component or (gathers and only_step and idioms.enclosing_loop(step)):
        return None
    bug_class = BugClass.REDUCTION_LOGIC if gathers else roles.class_of(step["right"])
    return bug_class, f"The step {quoted(step)} is missing."


def _count_stores(program: Program) -> int:
    written = [each for each in program.nodes("assign") if idioms.is_global_memory(each["left"])]
    calls = filter(idioms.is_store_call, program.nodes("call"))
    return len(written) + sum(not any(map(idioms.touches_shared, call.kids[:1])) for call in calls)


def _is_set_elsewhere(target: Node) -> bool:
    """Otherwise the variable would never be set at all, which anyone would notice."""
    symbol = idioms.root_symbol(target)
    if symbol is None or symbol.declared is None:
        return False
    first = symbol.declared.get("value")
    initialised = symbol.origin == "parameter" or (first is not None and not first.constant)
    return initialised or sum(map(idioms.is_written, symbol.uses)) > 1
