"""Backward branches: the budget, endless loops, and fairness to those that others wait for."""

import time
from collections.abc import Sequence
from hashlib import blake2b

import numpy as np

from pipeline.backends.cpu.findings import Findings
from pipeline.backends.cpu.loops import LoopWatch
from pipeline.backends.cpu.memory import Arena
from pipeline.backends.cpu.registers import Frame
from pipeline.backends.cpu.schedule import Schedule
from pipeline.backends.cpu.steps import Code
from pipeline.backends.cpu.waves import Wave
from pipeline.backends.interface import Event, Hazard
from pipeline.contracts.dtypes import Array
from pipeline.records.errors import UnsupportedError

MOST_SECONDS = 60
"""Of CPU time, for one wave. A costly endless loop would outlast its worker before its budget."""

_TURN = 64
"""The laps after which a loop that polls memory lets other threads run."""
_CROWD = 2048
"""Fewer threads than this cost little more than one does."""


class Laps:
    def __init__(
        self,
        code: Code,
        wave: Wave,
        schedule: Schedule,
        arenas: Sequence[Arena],
        findings: Findings,
    ) -> None:
        self._steps = code.steps
        self._wave = wave
        self._schedule = schedule
        self._arenas = arenas
        self._findings = findings
        self._watch = LoopWatch(code, wave.size)
        self._budgets = np.array([run.budget for run in wave.runs])
        self._until_least_budget = int(self._budgets.min())
        self._taken = np.zeros(wave.size, np.int64)
        self._wasted = np.zeros(wave.size, np.int64)
        self._last_states: dict[int, bytes] = {}
        self._deadline = time.process_time() + MOST_SECONDS

    def take(self, place: int, frame: Frame) -> bool:
        """Whether all of the frame's threads go straight on. If not, each has found its place."""
        threads = frame.threads
        self._taken[threads if threads.size < self._wave.size else slice(None)] += 1
        self._until_least_budget -= 1
        if self._until_least_budget % _TURN == 0 and time.process_time() > self._deadline:
            raise UnsupportedError(f"loops that take the CPU more than {MOST_SECONDS} s")
        if self._until_least_budget < 0:
            budgets = self._budgets.take(frame.pick("run", self._wave.run))
            if np.count_nonzero(is_over := self._taken[threads] > budgets):
                return self._hang(place, frame, is_over)
        stalled = self._watch.stalled(place, frame)
        if stalled is None:
            return self._watch.visits[place] % _TURN != 0 or self._take_turns(place, frame)
        if self._watch.loop(place).is_closed:
            return self._hang(place, frame, stalled)
        frame.save()
        self._wasted[threads[stalled]] += 1
        self._schedule.idle.add(place, threads[stalled])
        self._schedule.ready.add(self._steps[place].target, threads[~stalled])
        return False

    def wake_idle(self) -> None:
        """Nothing else can move. A run that is just as it was the last time will never end."""
        schedule = self._schedule
        places = np.full(self._wave.size, -1)
        for group in (schedule.waiting, schedule.idle):
            for place, parts in group.items():
                places[np.concatenate(parts)] = place
        stuck: dict[int, bool] = {}
        for place, threads in schedule.idle.drain():
            schedule.ready.add(self._steps[place].target, threads)
            for run in np.unique(self._wave.run[threads]).tolist():
                if run not in stuck:
                    stuck[run] = self._is_unchanged(run, places)
                if stuck[run]:
                    self._report(run, place)
        if runs := [run for run, is_stuck in stuck.items() if is_stuck]:
            schedule.remove(np.isin(self._wave.run, runs))

    def finish(self) -> None:
        np.maximum.at(self._findings.steps, self._wave.run, self._taken)

    def _take_turns(self, place: int, frame: Frame) -> bool:
        """In a long loop, a few threads of each run go ahead: if it is endless, they show it."""
        loop, visits = self._watch.loop(place), self._watch.visits[place]
        threads, target = frame.threads, self._steps[place].target
        if loop.polls:
            goes = np.zeros(threads.size, bool)
        elif threads.size > _CROWD and visits.bit_count() == 1 and visits >= 8 * _TURN:
            runs = frame.pick("run", self._wave.run)
            unit = frame.pick("block", self._wave.block) if loop.has_barrier else threads >> 5
            goes = unit == unit[runs.searchsorted(runs)]
        else:
            return True
        frame.save()
        self._schedule.ready.add(target, threads[goes])
        self._schedule.held.add(target, threads[~goes])
        return False

    def _hang(self, place: int, frame: Frame, hanging: Array) -> bool:
        frame.save()
        self._schedule.ready.add(self._steps[place].target, frame.threads)
        runs = np.unique(self._wave.run[frame.threads[hanging]])
        for run in runs.tolist():
            self._report(run, place)
        self._schedule.remove(np.isin(self._wave.run, runs))
        return False

    def _report(self, run: int, place: int) -> None:
        if run in self._wave.unfinished and self._watch.loop(place).polls:
            raise UnsupportedError("a block that waits for more blocks than the CPU holds at once")
        self._findings.add(run, Hazard.BUDGET, Event(self._steps[place].line))
        self._findings.steps[run] = self._budgets[run] + 1

    def _is_unchanged(self, run: int, places: Array) -> bool:
        """No thread has moved, apart from laps that changed nothing, and memory is the same."""
        first, end = self._wave.run.searchsorted([run, run + 1])
        blocks = self._wave.block[[first, end - 1]]
        owners = {"run": (run, run), "block": tuple(blocks), "thread": (first, end - 1)}
        state = blake2b(places[first:end].tobytes())
        state.update((self._taken[first:end] - self._wasted[first:end]).tobytes())
        for arena in self._arenas:
            state.update(arena.contents(*owners[arena.owner]) if arena.regions else b"")
        last, self._last_states[run] = self._last_states.get(run), state.digest()
        return last == self._last_states[run]
