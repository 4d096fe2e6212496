"""Collectives that name, or need, threads that don't take part."""

from collections.abc import Iterator

from pipeline.mutate import idioms, roles
from pipeline.mutate import rewriting as edit
from pipeline.mutate.proposals import Proposal, propose, quoted
from pipeline.records.changes import BugClass
from pipeline.syntax.nodes import Node
from pipeline.syntax.program import Program

_ABSENT = BugClass.WARP_PARTICIPATION
_FULL_MASK = 0xFFFFFFFF


def narrow_mask(program: Program) -> Iterator[Proposal]:
    for number in program.nodes("number"):
        uses = number.up.symbol.uses if number.up.kind == "variable" and number.up.symbol else []
        masks = any(use.up.op.endswith("_sync") for use in (number, *uses))
        if number.value == _FULL_MASK and number.text.lower().startswith("0x") and masks:
            for digits in ("ffff", "fffffff", "ff", "1f"):
                mask = (
                    "0x" + (digits if number.text[2] == "f" else digits.upper()) + number.text[10:]
                )
                lanes = int(digits, 16).bit_count()
                reason = f"The mask `{mask}` names {lanes} lanes, but all 32 take part."
                yield propose(edit.retext(number, mask), _ABSENT, reason)


def divergent_collective(program: Program) -> Iterator[Proposal]:
    """A barrier or reduction slips into the branch beside it."""
    for branch in program.nodes("if"):
        body = branch["then"].all("statement")
        if branch.get("else") or not body or "thread" not in idioms.levels(branch["condition"]):
            continue
        for step in (-1, 1):
            other = edit.neighbour(branch, step)
            short = other is not None and other.text.count("\n") <= 2 * (other.kind == "for")
            if (
                other
                and short
                and other.kind in ("statement", "for")
                and idioms.has_collective(other)
            ):
                change = edit.move(program.source, other, body[-(step > 0)], after=step > 0)
                what = "barrier" if idioms.is_barrier(other) else "collective step"
                reason = f"A {what} is reached only where {quoted(branch['condition'])}."
                yield propose(change, _ABSENT, reason)


def early_exit(program: Program) -> Iterator[Proposal]:
    """A bounds guard becomes a return, though a collective is still to come."""
    last = {call.function: call for call in program.nodes("call") if idioms.is_collective(call)}
    for branch in program.nodes("if"):
        test, collective = branch["condition"], last.get(branch.function)
        if not collective or collective.start < branch.end or not _can_exit(branch):
            continue
        if change := edit.unwrap(program.source, branch, branch["then"]):
            beyond = edit.binary(test["left"], ">=", test["right"])
            line = f"{edit.indentation(program.source, branch)}if ({beyond.text}) return;\n"
            reason = f"Threads with {quoted(beyond)} return before a collective that needs them."
            yield propose(change._replace(text=line + change.text), _ABSENT, reason)


def _can_exit(branch: Node) -> bool:
    """It bounds each thread's position, in a function that returns nothing."""
    test = branch["condition"]
    bounds = test.op == "<" and roles.limit_of(test) and "thread" in idioms.levels(test["left"])
    owner = next(each for each in branch.ancestors() if each.kind in ("function", "lambda"))
    return bool(bounds) and not branch.get("else") and owner.spelling == "void"
