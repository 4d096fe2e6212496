"""Loops that start, step or end wrongly, and lengths that round the wrong way."""

from collections.abc import Iterator

from pipeline.mutate import idioms, roles
from pipeline.mutate import rewriting as edit
from pipeline.mutate.proposals import Proposal, propose, quoted
from pipeline.mutate.text import Splice, stands_alone, whole_lines
from pipeline.records.changes import BugClass
from pipeline.syntax.nodes import Node
from pipeline.syntax.program import Program


def shift_start(program: Program) -> Iterator[Proposal]:
    for loop, counter in _counters(program):
        start = counter["value"]
        few = any(each.value == 2 for each in loop["condition"].kids)
        if (
            start.kind == "number"
            and start.value in (0, 1)
            and loop["update"].kind == "update"
            and not few
        ):
            wrong = "1" if start.value == 0 else "0"
            reason = f"`{counter.op}` starts at {wrong}, not {start.text}."
            yield propose(edit.retext(start, wrong), BugClass.INDEX_LOGIC, reason, is_slip=True)
        elif start.op != "+" and idioms.levels(start) & {"thread", "block"}:
            reason = f"`{counter.op}` starts at 0 for everyone, not at {quoted(start)}."
            yield propose(edit.replace(start, "0"), BugClass.INDEX_LOGIC, reason, rank=1)


def unit_step(program: Program) -> Iterator[Proposal]:
    for loop, counter in _counters(program):
        update = loop["update"]
        if update.op == "+=" and update["left"].text == counter.op:
            step = f"{counter.op}++" if b"++)" in program.source else f"++{counter.op}"
            reason = f"`{counter.op}` steps by one, not by {quoted(update['right'])}."
            yield propose(edit.retext(update, step), BugClass.INDEX_LOGIC, reason)


def drop_stride_loop(program: Program) -> Iterator[Proposal]:
    """A loop that strides over the block or grid becomes a single guarded pass."""
    for loop, counter in _counters(program):
        strides = loop["update"].op == "+=" and idioms.levels(counter["value"]) & {
            "thread",
            "block",
        }
        jumps = any(each.kind == "jump" for each in loop.walk())
        body, init = loop["body"], loop["init"]
        if not strides or jumps or loop.up.kind != "block" or edit.clashes([init], loop):
            continue
        indent = edit.indentation(program.source, loop)
        header = f"{indent}const {init.text}\n{indent}if ({loop['condition'].text}) "
        start = whole_lines(program.source, loop.start, loop.end)[0]
        tidy = body.kind == "block" and stands_alone(program.source, loop.start, loop.end)
        step = quoted(loop["update"]["right"])
        reason = (
            f"One pass replaces the loop over `{counter.op}`, so nothing beyond {step} is covered."
        )
        yield propose(
            Splice(start, body.start, header) if tidy else None, BugClass.CAPACITY_LIMIT, reason
        )


def round_down(program: Program) -> Iterator[Proposal]:
    for node in program.nodes("call", "binary"):
        if parts := idioms.ceiling_division(node):
            floor = edit.binary(parts[0], "/", parts[1])
            reason = f"{quoted(floor)} rounds down, so a last partial group is left out."
            scaled_back = node.wrapped.up.op == "*" and roles.role(node) is roles.Role.INDEX
            if not scaled_back:
                yield propose(edit.replace(node, floor), BugClass.TAIL_BOUNDS, reason)


def drop_index_clamp(program: Program) -> Iterator[Proposal]:
    for call in program.nodes("call"):
        given = call.all("argument")
        if call.op in ("min", "max") and len(given) == 2 and roles.is_addressing(call):
            bug_class = BugClass.TAIL_BOUNDS if call.op == "min" else BugClass.INDEX_LOGIC
            for kept, limit in (given, given[::-1]):
                if kept.kind != "number" and len(idioms.levels(kept)) >= len(idioms.levels(limit)):
                    reason = f"{quoted(kept)} is not limited by {quoted(limit)}."
                    yield propose(edit.replace(call, kept), bug_class, reason)


def break_early(program: Program) -> Iterator[Proposal]:
    for jump in program.nodes("jump"):
        if jump.text.startswith("continue"):
            reason = "`break` leaves out the later positions too, where `continue` skips one."
            yield propose(edit.retext(jump, "break;"), BugClass.INDEX_LOGIC, reason)


def _counters(program: Program) -> Iterator[tuple[Node, Node]]:
    """Each `for` loop that declares, tests and steps one variable, with that variable."""
    for loop in program.nodes("for"):
        init = loop.get("init")
        declared = init.all("variable") if init else []
        whole = loop.get("condition") and loop.get("update")
        if whole and len(declared) == 1 and declared[0].get("value"):
            yield loop, declared[0]
