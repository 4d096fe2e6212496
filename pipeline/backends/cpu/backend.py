"""The CPU back end: it interprets all runs of one program together."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from pipeline.backends.cpu.decoding import decode
from pipeline.backends.cpu.findings import Findings
from pipeline.backends.cpu.instructions.table import DTYPES
from pipeline.backends.cpu.machine import Machine
from pipeline.backends.cpu.memory import ALIGNMENT, Arena, global_arena
from pipeline.backends.cpu.outputs import with_outputs
from pipeline.backends.cpu.races import RaceLog
from pipeline.backends.cpu.steps import Code
from pipeline.backends.cpu.waves import Wave, plan_waves
from pipeline.backends.interface import Hazard, Outcome, Run
from pipeline.contracts.cases import QUICK_BLOCKS, Tier
from pipeline.ptx.program import Program
from pipeline.records.errors import UnsupportedError

MAX_THREADS = 70_000
MAX_ELEMENTS = 300_000
MAX_ELEMENTS_EACH = 1_100
MAX_ROWS_EACH = 100
"""For each thread, and for each block: a lap of a loop costs time however few threads take it."""

MAX_LOCAL_BYTES = 1 << 16
MAX_VARIABLE_BYTES = 1 << 24

WAVE_THREADS = 1 << 17
WAVE_BYTES = 1 << 28
BATCH_BYTES = 1 << 25

_BOOKKEEPING_BYTES = 256
"""For each thread."""
_REGION_BYTES = 128
"""For each copy of a variable, and for each thread's view of one."""


def build(programs: Sequence[Program], architecture: str) -> tuple[object, list[str | None]]:
    """Decoding is quick and its result can't be pickled, so `load` gets nothing from here."""
    return None, [_objection(program) for program in programs]


class CpuBackend:
    overlaps_runs = False

    def __init__(self) -> None:
        self._programs: Sequence[Program] = ()
        self._codes: dict[int, Code] = {}

    def load(self, programs: Sequence[Program], build: Any) -> None:
        self._programs, self._codes = programs, {}

    def refusal(self, run: Run) -> str | None:
        """It ignores the program, so that a kernel and its fixtures get the same cases."""
        tier = run.problem.case.tier
        is_taken = tier is Tier.QUICK or (tier is Tier.LARGE and _is_cheap(run))
        return None if is_taken else "too large for the CPU"

    def run(self, runs: Sequence[Run]) -> list[Outcome]:
        outcomes: dict[int, Outcome] = {}
        for indices in self._batches(runs):
            batch = [runs[index] for index in indices]
            program = batch[0].program
            if program not in self._codes:
                self._codes[program] = decode(self._programs[program])
            memory, findings = execute(self._codes[program], batch)
            for owner, index in enumerate(indices):
                outcome = Outcome(findings.events[owner], int(findings.steps[owner]))
                outcomes[index] = with_outputs(outcome, runs[index], memory, owner)
        return [outcomes[index] for index in range(len(runs))]

    def _batches(self, runs: Sequence[Run]) -> Iterator[list[int]]:
        """Runs of one program, with buffers in the same roles."""
        groups: dict[Hashable, list[int]] = {}
        for index, run in enumerate(runs):
            roles = tuple((each.writable, each.data is None) for each in run.problem.buffers)
            groups.setdefault((run.program, roles), []).append(index)
        for indices in groups.values():
            variables = _bytes_in(self._programs[runs[indices[0]].program], "const", "global")
            batch: list[int] = []
            used = 0
            for index in indices:
                batch.append(index)
                if (used := used + runs[index].problem.size + variables) > BATCH_BYTES:
                    yield batch
                    batch, used = [], 0
            if batch:
                yield batch


def _is_cheap(run: Run) -> bool:
    blocks, elements = run.geometry.blocks, run.problem.case.elements
    threads = blocks * run.geometry.threads
    if threads > MAX_THREADS or elements > min(MAX_ELEMENTS, MAX_ELEMENTS_EACH * threads):
        return False
    if blocks > QUICK_BLOCKS:
        return True
    steps = max(run.problem.buffers, key=lambda each: each.length).steps
    row = min((step for step in steps if step > 1), default=1) if len(steps) > 1 else elements
    return elements <= MAX_ROWS_EACH * blocks * row


def _objection(program: Program) -> str | None:
    if _bytes_in(program, "local") > MAX_LOCAL_BYTES:
        return f"more than {MAX_LOCAL_BYTES:,} bytes of local memory on the CPU"
    if _bytes_in(program, "const", "global") > MAX_VARIABLE_BYTES:
        return f"more than {MAX_VARIABLE_BYTES:,} bytes of global variables on the CPU"
    try:
        decode(program)
    except UnsupportedError as error:
        return str(error)
    return None


def _bytes_in(program: Program, *spaces: str) -> int:
    sizes = (each.size or 0 for each in program.variables if each.space in spaces)
    return sum(size + ALIGNMENT for size in sizes)


@np.errstate(all="ignore")
def execute(code: Code, runs: Sequence[Run]) -> tuple[Arena, Findings]:
    """The global memory that a batch of runs leaves behind, and what they showed."""
    program, findings = code.program, Findings(len(runs))
    memory = global_arena(program, runs)
    is_tracked = "global" not in program.fenced_spaces
    log = RaceLog(memory, np.arange(len(runs)), findings) if is_tracked else None
    each_thread = _thread_bytes(program)

    def blocks_that_fit(run: Run) -> int:
        threads = run.geometry.threads + -run.geometry.threads % 32
        size = threads * each_thread + _bytes_in(program, "shared") + run.geometry.shared_bytes
        return max(min(WAVE_THREADS // threads, WAVE_BYTES // size), 1)

    first_block = 0
    for planned in plan_waves(runs, blocks_that_fit):
        if shares := [each for each in planned if Hazard.BUDGET not in findings.events[each.run]]:
            wave = Wave(runs, shares, first_block)
            Machine(code, wave, memory, log, findings).run()
            first_block += wave.run_of_block.size
    if log:
        log.settle()
    return memory, findings


def _thread_bytes(program: Program) -> int:
    """At most, since a register takes room only while it is live or parked."""
    registers = sum(DTYPES[each].itemsize for each in program.registers)
    regions = _REGION_BYTES * len(program.variables)
    return _BOOKKEEPING_BYTES + registers + regions + _bytes_in(program, "local")
