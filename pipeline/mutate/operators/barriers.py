"""Barriers that are missing, too weak or in the wrong place."""

from collections.abc import Iterator

from pipeline.mutate import idioms
from pipeline.mutate import rewriting as edit
from pipeline.mutate.proposals import Proposal, propose, quoted
from pipeline.records.changes import BugClass
from pipeline.syntax.nodes import Node
from pipeline.syntax.program import Program

_RACE = BugClass.MISSING_BARRIER


def drop_barrier(program: Program) -> Iterator[Proposal]:
    for barrier in barriers(program):
        reason = f"A {quoted(barrier)} is missing, so threads use memory before others are done."
        yield propose(edit.remove(program.source, barrier), _RACE, reason)


def weaken_barrier(program: Program) -> Iterator[Proposal]:
    weaker = {
        "__syncwarp": "waits for one warp only",
        "__threadfence_block": "makes no thread wait",
        "__threadfence": "orders a thread's own writes but makes none wait",
    }
    for barrier in barriers(program):
        for name, effect in weaker.items() if barrier["value"].op == "__syncthreads" else ():
            reason = f"`{name}()` {effect}, where the block needs `__syncthreads()`."
            yield propose(edit.renamed(barrier["value"], name), _RACE, reason)


def misplace_barrier(program: Program) -> Iterator[Proposal]:
    """The barrier changes places with the nearest access to shared memory."""
    for barrier in barriers(program):
        for step, side in ((-1, "before"), (1, "after")):
            if access := _nearest_access(barrier, step):
                change = edit.move(program.source, barrier, access, after=step > 0)
                names = sorted(s.name for s in idioms.symbols_in(access) if idioms.is_shared(s))
                other = "follow" if step < 0 else "precede"
                reason = f"The barrier stands {side} the use of `{names[0]}` that it must {other}."
                yield propose(change, _RACE, reason)


def hoist_barrier(program: Program) -> Iterator[Proposal]:
    for barrier in barriers(program):
        loop = barrier.up.up
        if barrier.up.slot == "body" and loop.kind == "for" and not edit.neighbour(barrier, 1):
            reason = (
                "The barrier stands after the loop, so nothing separates one pass from the next."
            )
            yield propose(edit.move(program.source, barrier, loop, after=True), _RACE, reason)


def barriers(program: Program) -> list[Node]:
    return list(filter(idioms.is_barrier, program.nodes("statement")))


def _nearest_access(barrier: Node, step: int) -> Node | None:
    for distance in (1, 2):
        other = edit.neighbour(barrier, step * distance)
        if other is None or idioms.is_barrier(other):
            return None
        if idioms.touches_shared(other):
            return other
    return None
