"""The pool baseline: lasting CuPy workers, one mutant at a time, replaced after a fault or 2 s.

It is given every advantage that a competent user would take: precompiled headers, inputs kept on
the GPU, a stop at the first failing case, and perfect balance. Each worker's start, and its
setting up for a kernel, are not counted unless a fault made it do them again.
"""

import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from benchmarks import bare
from pipeline.backends.gpu.modules import Module, synchronize
from pipeline.engine import casefiles, preparation
from pipeline.engine.pools import Pool
from pipeline.engine.workers import Worker, WorkerLostError

HANG_SECONDS = 2
_state = {}


@dataclass
class Tally:
    seconds: float = 0
    judged: int = 0
    faults: int = 0
    failed: set = field(default_factory=set)
    killed: set = field(default_factory=set)
    passed: set = field(default_factory=set)


def set_up(path, correct, headers, architecture):
    import cupy

    problems = [each for each in casefiles.read_problems(path) if each.case.elements < 2**31]
    pristine = [[cupy.asarray(bare.initial_bytes(b)) for b in each.buffers] for each in problems]
    _state.update(cases=list(zip(problems, pristine, strict=True)), headers=headers)
    bare.machine_code(correct, headers, architecture)


def compile_one(submission, architecture):
    _state["cubin"] = bare.machine_code(submission, _state["headers"], architecture)
    return _state["cubin"] is not None


def passes(settings):
    with Module(_state["cubin"]) as module:
        function = module.function("kernel")
        return all(_passes(function, settings, *case) for case in _state["cases"])


def _passes(function, settings, problem, pristine):
    if problem.geometry(settings).refusal(0, function.max_threads):
        return False
    pairs = [
        (b, a.copy() if b.writable else a) for b, a in zip(problem.buffers, pristine, strict=True)
    ]
    bare.launch(function, problem, settings, [array.data.ptr for _, array in pairs])
    synchronize()
    for buffer, array in pairs:
        if buffer.writable:
            keys = buffer.dtype.keys(array.get()[buffer.offset :].view(buffer.dtype.numpy))
            low, high = (np.resize(each, len(keys)) for each in buffer.keys)
            if ((keys < low) | (keys > high)).any():
                return False
    return True


def run_pool(folders, groups, architecture, workers, max_faults):
    """`groups` holds (task, correct submission, mutants). It stops early at `max_faults`."""
    tally, lock = Tally(), threading.Lock()

    def run_group(group):
        task, correct, mutants = group
        path = Path(scratch) / task.cases_id
        with pool.lend() as worker:
            if tally.faults >= max_faults:
                return
            worker.call(300, preparation.write_problems, folders, task, path)
            setting_up = (300, set_up, path, correct, task.headers, architecture)
            try:
                worker.call(*setting_up)
            except WorkerLostError:  # The driver may report the last mutant's fault only now.
                with lock:
                    tally.faults += 1
                worker.call(*setting_up)
            for mutant in mutants:
                start, lost, right = time.perf_counter(), None, False
                try:
                    compiled = worker.call(300, compile_one, mutant, architecture)
                    right = compiled and worker.call(HANG_SECONDS, passes, mutant.launch)
                except WorkerLostError as error:
                    lost = error
                    worker.call(*setting_up)
                with lock:
                    tally.seconds += (time.perf_counter() - start) / workers
                    tally.judged += 1
                    tally.faults += bool(lost and not lost.exhausted)
                    stalled = lost and lost.exhausted
                    kind = tally.passed if right else tally.killed if stalled else tally.failed
                    kind.add(mutant.id)

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(workers) as threads:
        pool = Pool([Worker(Path(scratch), {}) for _ in range(workers)])
        try:
            list(threads.map(run_group, groups))
        finally:
            for each in pool.workers:
                each.stop(for_good=True)
    return tally
