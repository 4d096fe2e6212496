"""Reductions that omit or miscombine contributions."""

from collections.abc import Iterator

from pipeline.mutate import idioms, roles
from pipeline.mutate import rewriting as edit
from pipeline.mutate.proposals import Proposal, propose, quoted, unless
from pipeline.records.changes import BugClass
from pipeline.syntax.nodes import Node
from pipeline.syntax.program import Program

_WRONG = BugClass.REDUCTION_LOGIC
_SHUFFLES = {
    "__shfl_xor_sync": ("__shfl_up_sync", "__shfl_sync", "__shfl_down_sync"),
    "__shfl_down_sync": ("__shfl_up_sync", "__shfl_sync"),
    "__shfl_up_sync": ("__shfl_down_sync", "__shfl_xor_sync"),
    "__shfl_sync": ("__shfl_xor_sync", "__shfl_down_sync"),
    "InclusiveSum": ("ExclusiveSum",),
    "ExclusiveSum": ("InclusiveSum",),
    "atomicMax": ("atomicMin", "atomicExch", "atomicAdd"),
    "atomicMin": ("atomicMax", "atomicExch"),
    "atomicAdd": ("atomicExch",),
    "__any_sync": ("__all_sync",),
    "__all_sync": ("__any_sync",),
}


def drop_magnitude(program: Program) -> Iterator[Proposal]:
    for call in program.nodes("call"):
        if idioms.ABSOLUTE.fullmatch(call.op) and len(call.kids) == 1:
            compared = any(idioms.EXTREMES.fullmatch(each.op) for each in call.ancestors())
            reason = f"{quoted(call.kids[0])} is taken with its sign, not by its magnitude."
            bug_class = _WRONG if compared else roles.class_of(call)
            yield propose(edit.replace(call, call.kids[0]), bug_class, reason)


def forget_running_value(program: Program) -> Iterator[Proposal]:
    """`m = max(m, x)` becomes `m = x`."""
    for node in program.nodes("assign"):
        running = idioms.self_update(node)
        if running is None or running.up.kind != "call" or idioms.is_collective(running.up):
            continue
        pair = len(running.up.kids) == 2 and _partner(running).kind != "list"
        if pair and roles.role(running.up) is roles.Role.REDUCTION:
            reason = f"Each step replaces {quoted(running)} instead of combining with it."
            other = _partner(running)
            bare_copy = other.kind == "name" and idioms.in_tree_loop(node)
            yield unless(bare_copy, propose(edit.replace(running.up, other), _WRONG, reason))


def _partner(argument: Node) -> Node:
    first, second = argument.up.kids
    return second if argument is first else first


def confuse_extreme(program: Program) -> Iterator[Proposal]:
    for call in program.nodes("call"):
        plain = len(call.kids) == 2 and not idioms.mentions_infinity(call)
        if plain and idioms.EXTREMES.fullmatch(call.op):
            wrong = (
                call.op.replace("max", "min") if "max" in call.op else call.op.replace("min", "max")
            )
            reason = f"The {roles.noun(call)} takes `{wrong}` where `{call.op}` is right."
            yield propose(edit.renamed(call, wrong), roles.class_of(call), reason)


def wrong_combiner(program: Program) -> Iterator[Proposal]:
    """A reduction copied from one for sums still adds, or one for maxima still compares."""
    for node in program.nodes("assign"):
        target, value = node.kids
        running = idioms.self_update(node)
        sums = node.op == "+=" and idioms.is_shuffle(value) and target.type.name == "float"
        if sums and b"max" in program.source:
            wrong = f"{target.text} = fmaxf({target.text}, {value.text})"
            reason = f"The lanes' values of {quoted(target)} are compared, not added."
            yield propose(edit.retext(node, wrong), _WRONG, reason)
        elif (
            running
            and value.kids[:1] == [running]
            and idioms.EXTREMES.fullmatch(value.op)
            and idioms.has_collective(value)
        ):
            wrong = f"{target.text} += {value.kids[-1].text}"
            reason = f"The values of {quoted(target)} are added, not compared."
            yield propose(edit.retext(node, wrong), _WRONG, reason)


def wrong_collective(program: Program) -> Iterator[Proposal]:
    for call in program.nodes("call"):
        for rank, wrong in enumerate(_SHUFFLES.get(call.op, ())):
            reason = f"`{wrong}` is used where `{call.op}` is right."
            yield propose(edit.renamed(call, wrong), _WRONG, reason, rank)


def drop_atomic(program: Program) -> Iterator[Proposal]:
    for call in program.nodes("call"):
        if call.op != "atomicAdd" or call.up.kind != "statement" or len(call.kids) != 2:
            continue
        address, amount = call.kids
        if address.kind == "unary" and address.op == "&":
            target = address["value"].bare.text
        elif address.kind == "binary" and address["left"].kind == "name":
            target = f"{address['left'].text}[{address['right'].text}]"
        else:
            target = edit.prefixed("*", address).text
        reason = f"`{target}` is added to without an atomic, so contributions are lost."
        yield propose(edit.retext(call, f"{target} += {amount.text}"), _WRONG, reason)


def wrong_tree(program: Program) -> Iterator[Proposal]:
    """The steps of a tree reduction start too low, end too soon or skip a level."""
    for loop in filter(idioms.is_tree_loop, program.nodes("for")):
        test, update = loop.get("condition"), loop["update"]
        counter = update["left"].text
        if test and test.kind == "binary" and test["right"].value == 0:
            reason = f"The reduction stops before its last step, with `{counter}` at 1."
            yield propose(edit.retext(test["right"], "1"), _WRONG, reason)
        if test and test.kind == "binary" and test.op == "<":
            reason = "The reduction stops before its last and widest step."
            yield propose(
                edit.replace(test["right"], edit.computed(test["right"], "/", 2)), _WRONG, reason
            )
        if update.op in ("/=", ">>="):
            other = ">>=" if update.op == "/=" else "/="
            reason = f"`{other} {update['right'].text}` does not halve `{counter}`."
            yield propose(edit.with_operator(update, other), _WRONG, reason)


def drop_reduction(program: Program) -> Iterator[Proposal]:
    """Only one that leaves no scaffolding, such as a second stage or a plain copy."""
    for call in filter(idioms.is_collective, program.nodes("call")):
        given = [each for each in call.all("argument") if each.type.key == call.type.key]
        own = next((each for each in given if not each.constant), None)
        whole_step = call.op == "__shfl_sync" or not idioms.is_shuffle(call)
        copy = call.up.kind in ("variable", "return") or call.up.op == "="
        whole_step = whole_step and (not copy or idioms.self_update(call.up) is not None)
        if own and whole_step and "\n" not in call.text and call.type.category in ("int", "float"):
            reason = f"`{call.op}` is not applied, so each thread keeps its own {quoted(own)}."
            yield propose(edit.bypass(program.source, call, own), _WRONG, reason)


def discard_result(program: Program) -> Iterator[Proposal]:
    """`s = warp_sum(s)` becomes `warp_sum(s)`, as if the call worked in place."""
    for node in program.nodes("assign"):
        running, call = idioms.self_update(node), node["right"]
        if running and running.up is call and idioms.is_collective(call) and "\n" not in node.text:
            reason = f"The result of `{call.op}` is discarded, so {quoted(running)} stays partial."
            yield propose(edit.replace(node, call), _WRONG, reason)


def wrong_identity(program: Program) -> Iterator[Proposal]:
    """A maximum starts from something that values can lie below."""
    for node in program.nodes("unary", "number", "name", "call"):
        if roles.seeds_extreme(node) and _changes_later(node):
            zero = "0.f" if b"0.f" in program.source else "0.0f"
            bug_class, effect = _WRONG, "outranks negative values"
            if roles.is_padding(node):
                bug_class, effect = BugClass.TAIL_BOUNDS, "the padding counts as data"
            for wrong in [zero] + ["FLT_MIN"] * (b"FLT_M" in program.source):
                reason = f"`{wrong}` stands for {quoted(node)}, and so {effect}."
                yield propose(edit.replace(node, wrong), bug_class, reason)


def _changes_later(seed: Node) -> bool:
    """A named constant may serve other ends too."""
    symbol = seed.up.symbol if seed.up.kind == "variable" else None
    uses = symbol.uses if symbol else ()
    return not symbol or any(idioms.is_written(use) or idioms.is_collective(use.up) for use in uses)
