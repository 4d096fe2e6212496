"""What a run may cost. Only counts can convict, since they are the same every time."""

from collections.abc import Mapping
from dataclasses import dataclass

from pipeline.contracts.cases import Case, Tier

SUBMISSION_STEPS = 1 << 17
FIXTURE_STEPS = 1 << 10
TIMES_ITS_KERNEL = 32
STEPS_AN_ELEMENT = 4
MOST_STEPS = 1 << 21
COSTLY_CASE_WORK = 1 << 14
"""Work is steps times the program's weight."""
SUBMISSION_SECONDS = 20
FIXTURE_SECONDS = {Tier.QUICK: 1, Tier.LARGE: 1, Tier.LONG: 3, Tier.HUGE: 3}

_FIRST_LOOK_STEPS = 256
_SPARE_STEPS = 64
_BEFORE_FAILING = 1 << 20, 4 * FIXTURE_STEPS
_AFTER_FAILING = 1 << 18, 2 * FIXTURE_STEPS
"""The most work for one run of a fixture, and the steps that it gets whatever its weight."""


@dataclass(frozen=True, slots=True)
class Budgets:
    baseline: Mapping[str, int] | None
    """For a fixture, its correct kernel's steps by case."""
    weight: int
    is_hurried: bool = False
    """A slow fixture gets only its kernel's steps. A wrong stride that repeats work on a short
    grid skips work on a long one, and so ends in time just where it is wrong."""
    has_failed: bool = False
    """Longer runs can only add a fault to a fixture's verdict, so less is spent on them."""

    def first_look(self, case: Case) -> int:
        """Short, so that an endless loop is paid for in full on one small case only."""
        if (usual := self._usual(case)) is not None:
            return min(_near(usual), self.full(case))
        return _FIRST_LOOK_STEPS if case.tier == Tier.QUICK else self.full(case)

    def hang(self, case: Case) -> int:
        """A thread that loops more than this hangs. One that does a whole case's work doesn't."""
        if (usual := self._usual(case)) is None:
            return SUBMISSION_STEPS + STEPS_AN_ELEMENT * case.elements
        return FIXTURE_STEPS + TIMES_ITS_KERNEL * usual + (STEPS_AN_ELEMENT + usual) * case.elements

    def full(self, case: Case) -> int:
        """Where this is below `hang`, a thread that passes it may only be slow."""
        if self.is_hurried:
            return _SPARE_STEPS + (self._usual(case) or 0)
        work, least = _AFTER_FAILING if self.has_failed else _BEFORE_FAILING
        affordable = max(work // max(self.weight, 1), least)
        return min(self.hang(case), affordable if self.baseline else MOST_STEPS)

    def seconds(self, case: Case) -> int:
        return FIXTURE_SECONDS[self.tier(case)] if self.baseline else SUBMISSION_SECONDS

    def tier(self, case: Case) -> Tier:
        """A large case that costs its kernel much counts as a long one for its fixtures."""
        work = (self._usual(case) or 0) * self.weight
        return Tier.LONG if case.tier == Tier.LARGE and work > COSTLY_CASE_WORK else case.tier

    def is_slow_fixture(self, steps: Mapping[str, int]) -> bool:
        """Right but far slower than its kernel: larger cases in full would cost dear."""
        usual = self.baseline or {}
        return any(steps[name] > _near(usual[name]) for name in steps.keys() & usual.keys())

    def _usual(self, case: Case) -> int | None:
        """The correct kernel's steps, if this is a fixture and its kernel ran the case."""
        return (self.baseline or {}).get(case.name)


def _near(steps: int) -> int:
    return _SPARE_STEPS + 8 * steps
