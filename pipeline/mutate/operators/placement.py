"""Statements on the wrong side of a brace, or in the wrong order."""

from collections.abc import Iterator

from pipeline.mutate import checks, idioms
from pipeline.mutate import rewriting as edit
from pipeline.mutate.operators.state import resets, seeded_variables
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


def enter_loop(program: Program) -> Iterator[Proposal]:
    """A step that belongs before or after a loop runs in each pass."""
    for loop in program.nodes("for"):
        body = loop["body"].all("statement")
        for offset in (-1, 1) if body else ():
            statement = edit.neighbour(loop, offset)
            step = statement.get("value") if statement and statement.kind == "statement" else None
            if not statement or not step or step.kind != "assign":
                continue
            reduces = idioms.has_collective(step)
            misplaceable = resets(step) if offset < 0 else reduces or step.op != "="
            if misplaceable and step["left"].symbol in idioms.symbols_in(loop["body"]):
                change = edit.move(program.source, statement, body[-(offset > 0)], after=offset > 0)
                reason = f"{quoted(step)} runs in every pass of the loop, where once is right."
                yield propose(change, BugClass.REDUCTION_LOGIC if reduces else _STALE, reason)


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


def reorder(program: Program) -> Iterator[Proposal]:
    """An update changes places with a statement that reads what it changes."""
    for update in program.nodes("statement"):
        step = update.get("value")
        symbol = step["left"].symbol if step and step.kind == "assign" else None
        for offset, age in ((-1, "new"), (1, "old")):
            other = edit.neighbour(update, offset)
            if not other or not symbol or symbol not in idioms.symbols_in(other):
                continue
            if "\n" not in update.text and other.kind != "for" and edit.is_visible(update, other):
                reason = f"Two statements are out of order, so one sees the {age} `{symbol.name}`."
                change = edit.move(program.source, update, other, after=offset > 0)
                reduces = idioms.has_collective(update) or idioms.has_collective(other)
                yield propose(change, BugClass.REDUCTION_LOGIC if reduces else _STALE, reason)
