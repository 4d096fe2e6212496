"""Statements on the wrong side of a brace."""

from collections.abc import Iterator

from pipeline.mutate import checks
from pipeline.mutate import rewriting as edit
from pipeline.mutate.operators.state import seeded_variables
from pipeline.mutate.proposals import Proposal, propose, quoted
from pipeline.records.changes import BugClass
from pipeline.syntax.program import Program

_STALE = BugClass.INIT_ACCUMULATE


def leave_guard(program: Program) -> Iterator[Proposal]:
    """One of the statements under a bounds check stands outside it."""
    for branch in program.nodes("if"):
        test, body = branch["condition"], branch["then"].all("statement")
        if checks.guard_class(test) is not BugClass.TAIL_BOUNDS or len(body) < 2:
            continue
        for statement, after in ((body[0], False), (body[-1], True)):
            if statement.kind == "statement" and edit.is_visible(statement, branch):
                change = edit.move(program.source, statement, branch, after=after)
                reason = f"{quoted(statement)} stands outside the check {quoted(test)}."
                yield propose(change, BugClass.TAIL_BOUNDS, reason)


def hoist_reset(program: Program) -> Iterator[Proposal]:
    """What each pass must set afresh is set once, above the loop."""
    for variable in seeded_variables(program):
        declaration = variable.up
        loop = declaration.up.up
        if declaration.up.slot != "body" or loop.kind != "for" or len(declaration.kids) > 1:
            continue
        if edit.is_visible(declaration, loop) and not edit.clashes([declaration], loop):
            reason = (
                f"`{variable.op}` is set once above the loop, so it carries over between passes."
            )
            yield propose(edit.move(program.source, declaration, loop, after=False), _STALE, reason)
