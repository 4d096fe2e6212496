"""Runs that share one setting up and one comparison, each in its own part of the arena."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cupy
import numpy as np

from pipeline.backends.gpu import tables
from pipeline.backends.gpu.modules import Module
from pipeline.backends.gpu.residence import Resident
from pipeline.backends.gpu.tables import NONE, Layout, aligned
from pipeline.backends.interface import Event, Hazard, Mismatch, Outcome, Run

MAX_WAVE_RUNS = 8192
_THREADS = (256, 1, 1)
_HAZARDS = tuple(Hazard)
_RACES = (Hazard.SHARED_RACE, Hazard.GLOBAL_RACE)


class Placed(NamedTuple):
    """A program's layout, and where its tables lie on the GPU."""

    layout: Layout
    table: int
    initial: int


class Slot(NamedTuple):
    run: Run
    resident: Resident
    placed: Placed

    @property
    def size(self) -> int:
        return aligned(len(self.placed.layout.initial) + self.resident.arena_bytes, 256)


class Shadow(NamedTuple):
    """The cells with which one run tracks races."""

    shared_cells: int = 0
    global_cells: int = 0
    tracked_blocks: int = 0
    stamp: int = 0


def split(slots: Sequence[Slot], limit: int) -> Iterator[list[Slot]]:
    """A run larger than the limit has a wave to itself."""
    wave: list[Slot] = []
    used = 0
    for slot in slots:
        size = slot.size
        if wave and (used + size > limit or len(wave) == MAX_WAVE_RUNS):
            yield wave
            wave, used = [], 0
        wave.append(slot)
        used += size
    if wave:
        yield wave


class Wave:
    """Making one starts the reset of its memory, on the default stream."""

    def __init__(
        self, slots: Sequence[Slot], shadows: Sequence[Shadow], arena: int, kernels: Module
    ) -> None:
        self._kernels = kernels
        self._records = cupy.empty(len(slots) * tables.RECORD.itemsize, np.uint8)
        self.arenas = (arena + np.cumsum([0, *(slot.size for slot in slots[:-1])])).tolist()
        record, rows = self._records.data.ptr, []
        for (run, resident, placed), shadow, start in zip(slots, shadows, self.arenas, strict=True):
            facts = run.poison * 0x0101010101010101, resident.parameters, run.budget, run.delay
            places = start, resident.buffers, placed.table, placed.initial, record, *shadow[:2]
            counts = len(resident.starts), run.geometry.shared_bytes, *shadow[2:]
            rows.append((*facts, *places, *counts, int(run.seconds * 1e9)))
            record += tables.RECORD.itemsize
        self._jobs = cupy.asarray(np.array(rows, tables.JOB).view(np.uint8))
        self.jobs: int = self._jobs.data.ptr
        longest = max(slot.resident.longest for slot in slots)
        blocks = min(max(longest // 4096, 1), max(4096 // len(slots), 16))
        self._grid = (blocks, len(slots), 1)
        self.reset()

    def reset(self) -> None:
        self._kernels.function("reset").call(self._grid, _THREADS, 0, self.jobs)

    def outcomes(self, *, with_inputs: bool = False) -> list[Outcome]:
        self._kernels.function("compare").call(self._grid, _THREADS, 0, self.jobs, int(with_inputs))
        self._kernels.function("look_up").call((1, self._grid[1], 1), (1, 1, 1), 0, self.jobs)
        return list(map(_outcome, self._records.get().view(tables.RECORD).tolist()))


def _outcome(record: tuple[int, ...]) -> Outcome:
    *keys, first, unwritten, wrong, digest, first_key, unwritten_key, steps, _ = record
    events = {h: _event(h, key) for h, key in zip(_HAZARDS, keys, strict=True) if key != NONE}
    if not wrong:
        return Outcome(events, steps)
    mismatch = _mismatch(first, first_key, first == unwritten)
    unset = None if unwritten == NONE else _mismatch(unwritten, unwritten_key, True)
    return Outcome(events, steps, mismatch, wrong, unset, digest)


def _event(hazard: Hazard, key: int) -> Event:
    line, detail = divmod(key, 1 << 48)
    line = 0 if line == tables.ANY_LINE else line
    if hazard in _RACES:
        return Event(line, other_line=0 if detail == tables.ANY_LINE else detail)
    is_store, address = divmod(detail, 1 << tables.ADDRESS_BITS)
    return Event(line, address, bool(is_store))


def _mismatch(where: int, key: int, is_poison: bool) -> Mismatch:
    return Mismatch(*divmod(where, 1 << tables.POSITION_BITS), key, is_poison)
