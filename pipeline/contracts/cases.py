"""The cases that follow from a contract's declaration.

Every size meets the edges of vectors, warps and blocks. Shapes depend on the contract alone,
apart from a few that the seed picks; the values in the buffers always come from the seed.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from itertools import cycle

import numpy as np

from pipeline.contracts.contract import Contract
from pipeline.contracts.expressions import Values, evaluate
from pipeline.contracts.geometry import Geometry
from pipeline.contracts.parameters import Derived, Size, allows
from pipeline.contracts.values import PATTERNS
from pipeline.records.errors import InputError
from pipeline.records.ids import seed_from

EDGES = (1, 2, 3, 4, 7, 8, 9, 16, 31, 32, 33, 64, 65, 127, 255, 256, 257, 513, 1023, 1024, 1025)
FAR_EDGES = (2049, 4096, 8197, 16385, 65536, 70001)
"""Counted in a size's multiples."""

QUICK_ELEMENTS = 8_500
QUICK_BLOCKS = 40
LEAST_QUICK_CASES = 24
SEEDED_CASES = 3
LARGE_ELEMENTS = 300_000
TILED_ELEMENTS = 3_000_000
ELEMENTS_A_THREAD = 1_100
ROWS_A_BLOCK = 2_100
HUGE_ELEMENTS = 2**32 + 2**20
_PERIOD_ELEMENTS = 30_000
_LONG_GRID = 2100
"""Blocks cost more than elements, so one case with more blocks than this is enough."""


class Tier(IntEnum):
    """A tier runs only for what passed the tiers before it."""

    QUICK = 0
    LARGE = 1
    LONG = 2
    """A grid of very many blocks."""
    HUGE = 3


@dataclass(frozen=True, slots=True)
class Case:
    name: str
    values: Values
    pattern: str
    tier: Tier
    elements: int
    """Of the largest buffer."""
    period: int | None = None
    """The batch repeats after this many rows."""
    probe: str = ""


def cases_of(contract: Contract, seed: int) -> list[Case]:
    """Smallest first, and then the probes, so that a new one moves no other case."""
    planner = _Planner(contract, np.random.default_rng(seed_from(contract.abi)))
    shapes = [*planner.edges(), *planner.all_large(), *map(planner.pinned, contract.cases)]
    while sum(map(planner.is_quick, shapes)) < LEAST_QUICK_CASES and len(shapes) < 200:
        shapes.append(planner.random())
    seeded = replace(planner, rng=np.random.default_rng(seed_from(contract.abi, seed)))
    shapes = [
        *sorted(shapes, key=planner.elements),
        *(seeded.random() for _ in range(SEEDED_CASES)),
    ]
    cases = [planner.case(*each) for each in zip(shapes, cycle(PATTERNS))]
    if contract.wide:
        cases.append(planner.case(planner.huge(), "normal"))
    unique = {case.name: case for case in cases}
    ordered = sorted(unique.values(), key=lambda case: (case.tier, case.elements, case.name))
    return ordered + [_probe_case(contract, name) for name in contract.probes]


def _probe_case(contract: Contract, name: str) -> Case:
    planner = _Planner(contract, np.random.default_rng(seed_from(contract.abi, name)))
    values = planner.pinned(contract.probes[name].parameters)
    return replace(planner.case(values, name), pattern="normal", probe=name)


@dataclass(frozen=True)
class _Planner:
    contract: Contract
    rng: np.random.Generator
    _extents: dict[tuple[object, ...], list[int]] = field(default_factory=dict)

    @property
    def sizes(self) -> dict[str, Size]:
        return {n: each for n, each in self.contract.parameters.items() if isinstance(each, Size)}

    def values(self, steps: Mapping[str, int], fixed: Values | None = None) -> Values | None:
        """Parameters with each size near its number of steps, if the contract allows them."""
        values: dict[str, int | float] = {}
        for name, parameter in self.contract.parameters.items():
            if fixed and name in fixed:
                values[name] = fixed[name]
            elif isinstance(parameter, Size):
                values[name] = parameter.nearest(steps.get(name, 1), values)
            else:
                values[name] = parameter.draw(self.rng, values)
        inside = all(values[n] <= evaluate(each.high, values) for n, each in self.sizes.items())
        allowed = inside and all(evaluate(each, values) for each in self.contract.requires)
        return values if allowed else None

    def extents(self, values: Values) -> list[int]:
        key = tuple(values.items())
        if key not in self._extents:
            self._extents[key] = [tensor.extent(values) for tensor in self.contract.tensors]
        return self._extents[key]

    def elements(self, values: Values) -> int:
        return max(self.extents(values))

    def geometry(self, values: Values) -> Geometry:
        block_x = (self.contract.block_sizes or [256])[0]
        return self.contract.launch_rule.geometry(values, block_x, 0)

    def blocks(self, values: Values) -> int:
        return self.geometry(values).blocks

    def is_quick(self, values: Values) -> bool:
        return self.elements(values) <= QUICK_ELEMENTS and self.blocks(values) <= QUICK_BLOCKS

    def is_serial(self, values: Values) -> bool:
        """Few threads with much to do take long, however small the case is."""
        geometry = self.geometry(values)
        largest = self.contract.tensors[self.extents(values).index(self.elements(values))]
        rows = math.prod(largest.dimensions(values)[:-1])
        a_block = self.elements(values) / max(geometry.blocks, 1)
        return (
            a_block > ELEMENTS_A_THREAD * geometry.threads or rows > ROWS_A_BLOCK * geometry.blocks
        )

    def is_affordable(self, values: Values) -> bool:
        if self.is_serial(values):
            return False
        if self.contract.batch is None:
            return self.elements(values) <= LARGE_ELEMENTS
        distinct = self.elements({**values, self.contract.batch: self.period(values)})
        return self.elements(values) <= TILED_ELEMENTS and distinct <= LARGE_ELEMENTS

    def period(self, values: Values) -> int:
        """How many rows are distinct: an odd number of the batch's multiples."""
        batch = self.contract.batch
        assert batch is not None
        step = evaluate(self.sizes[batch].multiple, values)
        rows = max(_PERIOD_ELEMENTS * values[batch] // max(self.elements(values), 1), 3 * step)
        return int(min((rows // step | 1) * step, values[batch]))

    def around(self, steps: Mapping[str, int], wishes: Mapping[str, list[int]]) -> Values | None:
        """These sizes, with the others as large as is cheap, from their wishes first."""
        fallback = None
        for limit in (300, 70, 40, 17, 9, 9, 5, 5, 3, 3, 3, 2, 2, 2, 1, 1):
            chosen = {}
            for name in self.sizes:
                wished = [edge for edge in wishes.get(name, ()) if edge <= limit]
                usual = self.rng.integers(min(2, limit), min(limit, 9) + 1)
                chosen[name] = int(wished[-1] if wished and self.rng.random() < 0.7 else usual)
            values = self.values({**chosen, **steps})
            if values and self.is_quick(values) and (limit > 1 or not fallback):
                return values
            if values and self.is_affordable(values) and (limit > 2 or not fallback):
                fallback = values
        return fallback

    def edges(self) -> Iterator[Values]:
        """The least case, then cases until each size has met each edge."""
        if least := self.values({}):
            yield least
        wishes = {name: [*EDGES, *FAR_EDGES] for name in self.sizes}
        has_long_grid = False
        while any(wishes.values()):
            name = max(wishes, key=lambda name: wishes[name][-1:])
            values = self.around({name: wishes[name].pop()}, wishes)
            if values is None or (has_long_grid and self.blocks(values) > _LONG_GRID):
                continue
            has_long_grid |= self.blocks(values) > _LONG_GRID
            yield values
            for other, size in self.sizes.items():
                met = values[other]
                wishes[other] = [e for e in wishes[other] if size.nearest(e, values) != met]

    def all_large(self) -> Iterator[Values]:
        """Every size large at once, at two scales."""
        for ladder in ((1031, 521, 263, 131), (67, 37, 19, 11, 5)):
            tries = (self.values(dict.fromkeys(self.sizes, steps)) for steps in ladder)
            if found := next((each for each in tries if each and self.is_affordable(each)), None):
                yield found

    def pinned(self, fixed: Values) -> Values:
        kinds = self.contract.parameters
        tries = (self.values(dict.fromkeys(self.sizes, 3), fixed) for _ in range(20))
        for values in filter(None, tries):
            if all(name in kinds and allows(kinds[name], fixed[name], values) for name in fixed):
                return values
        raise InputError(f"The case {dict(fixed)} is outside the domain of {self.contract.abi}.")

    def random(self) -> Values:
        for _ in range(50):
            names = list(self.sizes)
            steps = (
                {names[self.rng.integers(len(names))]: int(2 ** self.rng.uniform(1, 10))}
                if names
                else {}
            )
            values = self.around(steps, {})
            if values and self.is_quick(values):
                return values
        if values is None:
            raise InputError(
                f"{self.contract.abi}: no case with at most {LARGE_ELEMENTS:,} elements a buffer "
                "meets the contract's ranges and `requires`. Let its sizes start lower."
            )
        return values

    def huge(self) -> Values:
        """Rows of some thousand elements, and enough of them to pass 2^32."""
        batch = self.contract.batch
        assert batch is not None
        for steps in (4099, 1031, 263, 67, 17, 5, 1):
            values = self.values({**dict.fromkeys(self.sizes, steps), batch: 64})
            if values and (row := self.row_elements(values)) <= 10_000:
                step = evaluate(self.sizes[batch].multiple, values)
                kinds = self.contract.parameters
                fixed = {n: v for n, v in values.items() if not isinstance(kinds[n], Derived)}
                fixed[batch] = (int(HUGE_ELEMENTS * 1.02) // row // step + 1) * step
                if huge := self.values({}, fixed):
                    return huge
        raise InputError("`wide` is set, but the ranges allow no buffer of 2^32 elements.")

    def row_elements(self, values: Values) -> int:
        """Of the largest buffer that grows with the batch."""
        batch = self.contract.batch
        growing = [each for each in self.contract.tensors if each.shape[0] == batch]
        return int(max(each.extent(values) for each in growing) // values[str(batch)])

    def case(self, values: Values, pattern: str) -> Case:
        kinds = self.contract.parameters
        shown = [f"{n}={v}" for n, v in values.items() if not isinstance(kinds[n], Derived)]
        elements = self.elements(values)
        quick = self.is_quick(values)
        tier = Tier.QUICK if quick else Tier.LARGE
        if self.blocks(values) > _LONG_GRID:
            tier = Tier.LONG
        if elements >= 2**31:
            tier = Tier.HUGE
        period = self.period(values) if self.contract.batch and not quick else None
        return Case(",".join([*shown, pattern]), values, pattern, tier, elements, period)
