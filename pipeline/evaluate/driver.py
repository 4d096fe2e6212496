"""Keeps a judge busy with the batches of many kernels."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from pipeline.engine.work import Batch, Judge, Judged, Unjudged
from pipeline.evaluate.job import Job

_BATCHES_A_WORKER = 4
"""One compiles while the others wait for a GPU, whose slowest runs take seconds."""
_KERNELS_A_WORKER = 3
"""Each holds a precompiled header and its cases."""


def drive(judge: Judge, jobs: Iterator[Job]) -> Iterator[Job]:
    """Yield a job each time that it advances, and last when it is done."""
    slots = _BATCHES_A_WORKER * judge.workers
    most_active = _KERNELS_A_WORKER * judge.workers
    active: list[Job] = []
    running: dict[Future[list[Judged | Unjudged]], tuple[Job, Batch]] = {}
    threads = ThreadPoolExecutor(slots)
    try:
        while True:
            while len(running) < slots and (job := _next_job(active, jobs, most_active)):
                if job.is_done:
                    active.remove(job)
                    yield job
                else:
                    batch = job.take()
                    running[threads.submit(judge.judge, batch)] = job, batch
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, batch = running.pop(future)
                job.record(batch, future.result())
                if job.is_done:
                    active.remove(job)
                yield job
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


def _next_job(active: list[Job], jobs: Iterator[Job], most_active: int) -> Job | None:
    """A kernel stays on one worker, whose header is precompiled, until no new kernel is left."""
    ready = [each for each in active if each.waiting]
    if started := [each for each in ready if each.in_flight < _BATCHES_A_WORKER]:
        return started[0]
    if len(active) < most_active and (fresh := next(jobs, None)):
        active.append(fresh)
        return fresh
    return max(ready, key=lambda each: each.waiting / each.in_flight, default=None)
