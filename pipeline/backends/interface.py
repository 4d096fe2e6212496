"""What the engine asks of a back end, and what it gets back.

A thread that makes a bad access, traps, deadlocks or passes its step budget stops there, and the
others go on. Races are tracked and stop nothing. `docs/verdicts.md` has the rules.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple, Protocol

from pipeline.contracts.geometry import Geometry
from pipeline.contracts.problem import Problem
from pipeline.ptx.program import Program

POISONS = (0xFF, 0x7B, 0xFB)
"""Bytes that fill unset memory and registers: as floats, NaN, very large and very negative."""


class Hazard(IntEnum):
    OUT_OF_BOUNDS = 0
    GAP_WRITE = 1
    MISALIGNED = 2
    INPUT_WRITE = 3
    """A store or an atomic on an input, a constant or a parameter."""
    TRAP = 4
    DEADLOCK = 5
    """Lanes wait for each other at different collectives or aligned barriers."""
    BUDGET = 6
    OUTSIDE_MASK = 7
    """A lane ran a warp collective whose mask leaves it out."""
    SHARED_RACE = 8
    GLOBAL_RACE = 9
    UNSET_READ = 10
    """A hint only: unset memory was loaded, or a shuffle read a lane that took no part.
    The value is poison. It is a fault once the poison shows in the results."""
    OVERTIME = 11
    """A GPU cut the run short, so nothing that it showed counts."""


class Event(NamedTuple):
    """Of all that showed one hazard, the least by line and then by address."""

    line: int
    address: int = 0
    """Virtual, for the hazards of an access."""
    is_store: bool = False
    other_line: int = 0
    """The later line of a race's two, or 0 if that is not known."""


class Mismatch(NamedTuple):
    """The first element outside its range, by buffer and then by position."""

    buffer: int
    position: int
    key: int
    is_poison: bool
    """Its bytes are all poison."""


@dataclass(frozen=True, slots=True)
class Outcome:
    events: dict[Hazard, Event]
    steps: int = 0
    """The most backward branches that one thread took."""
    mismatch: Mismatch | None = None
    wrong: int = 0
    """How many elements are outside their range."""
    unwritten: Mismatch | None = None
    """The first of them that is poison."""
    digest: int = 0
    """Of the positions and keys of those that are no poison of any run: a real result may equal
    one, and must not look as if it changed with the poison."""


class Run(NamedTuple):
    program: int
    """An index among the loaded programs."""
    problem: Problem
    geometry: Geometry
    poison: int
    budget: int
    """The backward branches that one thread may take."""
    delay: int = 0
    """Nonzero picks warps to hold back, where a back end has real concurrency."""
    seconds: float = 20
    """The time that it may take on a GPU."""
    tracks: bool = True
    """False lets a back end save the cost of tracking races."""


class Backend(Protocol):
    """It lives in a worker. Its module's `build(programs, architecture)` runs in a compile worker.

    `build` gives something to `load`, and for each program None or why it can't be run.
    """

    overlaps_runs: bool
    """Runs share the wait, and tracking races is dear. If not, a round costs its longest run."""

    def load(self, programs: Sequence[Program], build: Any) -> None:
        """Replace the programs that runs refer to."""

    def refusal(self, run: Run) -> str | None:
        """Why this run is too large here. The verdict lists it as left out."""

    def run(self, runs: Sequence[Run]) -> list[Outcome]:
        """Each run starts from its problem's own bytes, whatever ran before."""
