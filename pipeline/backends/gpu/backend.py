"""Runs guarded programs, many at a time, on one GPU."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import cupy
import numpy as np
from cuda.bindings import driver

from pipeline.backends.gpu import library, tables, waves
from pipeline.backends.gpu.building import Build
from pipeline.backends.gpu.modules import Function, Module, sleep_while_waiting, synchronize
from pipeline.backends.gpu.residence import Resident, Upload
from pipeline.backends.gpu.waves import Placed, Shadow, Slot, Wave
from pipeline.backends.interface import Event, Hazard, Outcome, Run
from pipeline.contracts.problem import Problem
from pipeline.ptx.program import Program

STREAMS = 32
CELLS = 1 << 18
"""A stream has this many cells for shared memory, and as many for global memory."""
MAX_TRACKED_BLOCKS = 128
WAVE_BYTES = 1 << 30

_STREAM_BYTES = 2 * CELLS * tables.CELL_BYTES
_HEAD_START_NS = 50_000
"""For each launch, so that the host has queued them all before the clock starts."""
_NO_PROGRAM = Program((), (), (), (), (), None, frozenset())


class GpuBackend:
    overlaps_runs = True

    def __init__(self, device: int, memory_cap: int | None = None) -> None:
        sleep_while_waiting(device)
        gpu = cupy.cuda.Device(device)
        gpu.use()
        free = gpu.mem_info[0] * 9 // 10
        room = min(memory_cap or free, free)
        count = max(min(room // 4 // _STREAM_BYTES, STREAMS), 1)
        self._room = room - count * _STREAM_BYTES
        self._shared_limit = gpu.attributes["MaxSharedMemoryPerBlockOptin"]
        self._streams = [cupy.cuda.Stream(non_blocking=True) for _ in range(count)]
        self._handles = [driver.CUstream(stream.ptr) for stream in self._streams]
        self._cells = cupy.zeros(count * _STREAM_BYTES, np.uint8)
        self._stamps = itertools.count(1)
        self._arena = cupy.cuda.Memory(256)
        self._kernels = Module(library.arena_kernels(f"sm_{gpu.compute_capability}"))
        self._residents: WeakKeyDictionary[Problem, Resident] = WeakKeyDictionary()
        self._modules: list[Module] = []
        self._functions: dict[int, Function] = {}
        self._programs: Sequence[Program] = ()
        self._placed: list[Placed] = []
        self._uploads: dict[str, Upload] = {}

    def load(self, programs: Sequence[Program], build: Build) -> None:
        while self._modules:
            self._modules.pop().unload()
        self._modules = [Module(cubin) for cubin, _ in build.cubins]
        self._functions = {
            index: module.function(name)
            for module, (_, names) in zip(self._modules, build.cubins, strict=True)
            for index, name in names.items()
        }
        self._programs = programs
        self._placed = self._place("guarded", build.layouts)

    def refusal(self, run: Run) -> str | None:
        if run.problem.size > self._room:
            return "it needs more GPU memory than is allowed"
        geometry = run.geometry
        needed = self._placed[run.program].layout.shared_bytes(
            geometry.threads, geometry.shared_bytes
        )
        if needed > self._shared_limit and not geometry.refusal():
            return "it leaves no shared memory for the guards"
        return None

    def run(self, runs: Sequence[Run]) -> list[Outcome]:
        """The longest start first, and so on different streams."""
        order = sorted(range(len(runs)), key=lambda number: -runs[number].budget)
        outcomes = dict(zip(order, self._run([runs[number] for number in order]), strict=True))
        return [outcomes[number] for number in range(len(runs))]

    def _run(self, runs: Sequence[Run]) -> list[Outcome]:
        slots = [Slot(run, self._resident(run.problem), self._placed[run.program]) for run in runs]
        outcomes = []
        for members in waves.split(slots, min(WAVE_BYTES, self._room)):
            shadows = [self._shadow(slot, number) for number, slot in enumerate(members)]
            wave = self._wave(members, shadows)
            jobs = wave.jobs + tables.JOB.itemsize * np.arange(len(members), dtype=np.uint64)
            argv = jobs.ctypes.data + 8 * np.arange(len(members), dtype=np.uint64)
            first = argv.ctypes.data
            synchronize()
            for number, (run, _, placed) in enumerate(members):
                grid, block, dynamic = run.geometry
                shared = placed.layout.shared_bytes(run.geometry.threads, dynamic)
                stream = self._handles[number % len(self._handles)]
                self._functions[run.program].launch(grid, block, shared, first + 8 * number, stream)
            synchronize()
            outcomes += wave.outcomes()
        return outcomes

    def run_untouched(
        self, cubin: bytes, name: str, has_state: bool, runs: Sequence[Run]
    ) -> list[Outcome]:
        """TRAP means that the launch was refused; INPUT_WRITE, that more than outputs changed."""
        slots = self._bare_slots(runs)
        before = self._checksum()
        outcomes = []
        for members in waves.split(slots, 0 if has_state else min(WAVE_BYTES, self._room)):
            with Module(cubin) as module:
                function = module.function(name)
                if any(slot.run.geometry.threads > function.max_threads for slot in members):
                    return [Outcome({Hazard.TRAP: Event(0)})] * len(runs)
                wave = self._wave(members, [Shadow()] * len(members))
                for slot, arena in zip(members, wave.arenas, strict=True):
                    function.call(*slot.run.geometry, *_arguments(slot, arena))
                synchronize()
                outcomes += wave.outcomes(with_inputs=True)
        if self._checksum() != before:
            self._residents.clear()
            return [replace(each, events={Hazard.INPUT_WRITE: Event(0)}) for each in outcomes]
        return outcomes

    def time(self, cubin: bytes, name: str, runs: Sequence[Run], samples: int) -> list[float]:
        """Seconds for all the runs in turn, on the GPU's clock. Wrong results take for ever."""
        slots = self._bare_slots(runs)
        wave = self._wave(slots, [Shadow()] * len(slots))
        arguments = list(map(_arguments, slots, wave.arenas))
        events = [(cupy.cuda.Event(), cupy.cuda.Event()) for _ in range(samples)]
        with Module(cubin) as module:
            function, pause = module.function(name), self._kernels.function("pause")
            for start, end in events:
                wave.reset()
                pause.call((1, 1, 1), (1, 1, 1), 0, _HEAD_START_NS * (1 + len(slots)))
                start.record()
                for slot, values in zip(slots, arguments, strict=True):
                    function.call(*slot.run.geometry, *values)
                end.record()
            synchronize()
        if any(outcome.wrong for outcome in wave.outcomes()):
            return [float("inf")]
        return [cupy.cuda.get_elapsed_time(*pair) / 1000 for pair in events]

    def _bare_slots(self, runs: Sequence[Run]) -> list[Slot]:
        (placed,) = self._place("untouched", [tables.lay_out(_NO_PROGRAM, 4, 4)])
        return [Slot(run, self._resident(run.problem), placed) for run in runs]

    def _place(self, purpose: str, layouts: Sequence[tables.Layout]) -> list[Placed]:
        upload = Upload([piece for each in layouts for piece in (each.table, each.initial)])
        self._uploads[purpose] = upload
        places = zip(layouts, upload.addresses[::2], upload.addresses[1::2], strict=True)
        return list(itertools.starmap(Placed, places))

    def _resident(self, problem: Problem) -> Resident:
        resident = self._residents.get(problem)
        return resident or self._residents.setdefault(problem, Resident(problem))

    def _wave(self, members: Sequence[Slot], shadows: Sequence[Shadow]) -> Wave:
        needed = sum(slot.size for slot in members)
        if needed > self._arena.size:
            self._arena = cupy.cuda.Memory(256)  # The old arena goes first, as both may not fit.
            self._arena = cupy.cuda.Memory(max(needed, min(2 * needed, WAVE_BYTES, self._room)))
        return Wave(members, shadows, self._arena.ptr, self._kernels)

    def _shadow(self, slot: Slot, number: int) -> Shadow:
        """Runs on one stream take turns with its cells. A new stamp makes the old ones blank."""
        run, resident, (layout, _, _) = slot
        if not run.tracks:
            return Shadow()
        cells = self._cells.data.ptr + number % len(self._streams) * _STREAM_BYTES
        a_block = tables.aligned(layout.static_shared + run.geometry.shared_bytes)
        blocks = min(CELLS * layout.shared_granule // max(a_block, 1), MAX_TRACKED_BLOCKS)
        fits = len(layout.initial) + resident.writable_bytes <= CELLS * layout.global_granule
        tracked = fits and "global" not in self._programs[run.program].fenced_spaces
        global_cells = cells + _STREAM_BYTES // 2 if tracked else 0
        return Shadow(cells, global_cells, blocks, next(self._stamps) % 2**31)

    def _checksum(self) -> int:
        """Of all that later verdicts rest on, since an untouched binary can write anywhere."""
        uploads = [up for each in self._residents.values() for up in (each.contents, each.tables)]
        spans = np.array([(up.memory.data.ptr, len(up.memory) // 8) for up in uploads], np.uint64)
        table, total = cupy.asarray(spans), cupy.zeros(1, np.uint64)
        pointers = table.data.ptr, total.data.ptr
        self._kernels.function("checksum").call((8, len(spans), 1), (256, 1, 1), 0, *pointers)
        return int(total.get()[0])


def _arguments(slot: Slot, arena: int) -> list[bytes]:
    addresses = [arena + start for start in slot.resident.starts]
    return [argument.bind(addresses) for argument in slot.run.problem.arguments]
