"""Keeps a judge busy with the batches of many kernels."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from pipeline.engine.work import Batch, Judge, Judged, Unjudged
from pipeline.evaluate.job import Job

BATCH_SIZE = 64
LEAST_BATCH_SIZE = 12
_BATCHES_A_WORKER = 6
"""One compiles while the others wait for a GPU, whose slowest runs take seconds."""
_KERNELS_A_WORKER = 3
"""Each holds a precompiled header and its cases."""


def drive(judge: Judge, jobs: Iterator[Job], batch_size: int = BATCH_SIZE) -> Iterator[Job]:
    """Yield a job each time that it advances, and last when it is done."""
    slots = _BATCHES_A_WORKER * judge.workers
    agenda = _Agenda(jobs, judge.workers)
    running: dict[Future[list[Judged | Unjudged]], tuple[Job, Batch]] = {}
    threads = ThreadPoolExecutor(slots)
    try:
        while True:
            while len(running) < slots and (job := agenda.next_job()):
                if job.is_done:
                    agenda.active.remove(job)
                    yield job
                else:
                    batch = job.take(agenda.fair_size(batch_size))
                    running[threads.submit(judge.judge, batch)] = job, batch
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, batch = running.pop(future)
                job.record(batch, future.result())
                if job.is_done:
                    agenda.active.remove(job)
                yield job
    finally:
        threads.shutdown(wait=False, cancel_futures=True)


class _Agenda:
    def __init__(self, jobs: Iterator[Job], workers: int) -> None:
        self.active: list[Job] = []
        self._jobs, self._workers = jobs, workers
        self._upcoming = next(jobs, None)

    def next_job(self) -> Job | None:
        """A kernel stays on the worker that has precompiled its header, until none is left."""
        ready = [each for each in self.active if each.waiting]
        if started := [each for each in ready if each.in_flight < _BATCHES_A_WORKER]:
            return started[0]
        if len(self.active) < _KERNELS_A_WORKER * self._workers and (fresh := self._upcoming):
            self.active.append(fresh)
            self._upcoming = next(self._jobs, None)
            return fresh
        return max(ready, key=lambda each: each.waiting / each.in_flight, default=None)

    def fair_size(self, most: int) -> int:
        """Batches shrink as the work runs out, so that all workers end together."""
        if self._upcoming:
            return most
        share = sum(each.remaining for each in self.active) // self._workers
        return min(max(share, LEAST_BATCH_SIZE), most)
