"""The workers that run kernels."""

import math
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from pipeline.engine import running
from pipeline.engine.pools import Pool
from pipeline.engine.running import Place, Request
from pipeline.engine.trial import Result
from pipeline.engine.workers import Worker, WorkerLostError
from pipeline.records.errors import MachineError

T = TypeVar("T")

GPU_SECONDS = 60
CPU_SECONDS = 300
START_SECONDS = 120
MAX_GPU_LOSSES = 12
"""In a row. Clusters drain a node that logs many GPU faults."""
MERGED_PROGRAMS = 1024
_BATCHES_IN_TIME = 8
"""So many merged batches share one time limit."""


class Runners:
    def __init__(self, pool: Pool, places: Mapping[Worker, Place]) -> None:
        """Workers that have no place run on the CPU."""
        self.pool, self.places = pool, places
        self.seconds: float = GPU_SECONDS if places else CPU_SECONDS
        self._losses = 0
        self._waiting: list[tuple[Request, Future[dict[int, Result]]]] = []
        self._lock = threading.Lock()
        self._dispatchers = ThreadPoolExecutor(len(places) or 1)

    def call(self, function: Callable[..., T], *arguments: Any, patience: int = 1) -> T:
        """Call `function(place, *arguments)` where kernels run. `patience` multiplies its time."""
        with self._lend() as (worker, place):
            return worker.call(patience * self.seconds, function, place, *arguments)

    def try_alone(self, request: Request) -> dict[int, Result]:
        return self.call(running.try_all, [request])[0]

    def try_with_others(self, request: Request) -> dict[int, Result]:
        """What waits for a GPU goes in one call: a batch's time there is mostly the wait for its
        slowest few runs, and many batches can share that wait."""
        if not self.places:
            return self.try_alone(request)
        answer: Future[dict[int, Result]] = Future()
        with self._lock:
            self._waiting.append((request, answer))
            self._dispatchers.submit(self._serve)
        return answer.result()

    def close(self) -> None:
        """Call it once the workers have stopped, so that what still waits fails at once."""
        self._dispatchers.shutdown()

    def _serve(self) -> None:
        if not (taken := self._take()):
            return
        requests = [request for request, _ in taken]
        patience = math.ceil(len(requests) / _BATCHES_IN_TIME)
        try:
            results = self.call(running.try_all, requests, patience=patience)
        except Exception as error:
            for _, answer in taken:
                answer.set_exception(error)
        else:
            for (_, answer), result in zip(taken, results, strict=True):
                answer.set_result(result)

    def _take(self) -> list[tuple[Request, Future[dict[int, Result]]]]:
        taken, programs = [], 0
        with self._lock:
            while self._waiting and programs < MERGED_PROGRAMS:
                request, answer = self._waiting.pop(0)
                taken.append((request, answer))
                programs += len(request.entries)
        return taken

    @contextmanager
    def _lend(self) -> Iterator[tuple[Worker, Place]]:
        with self.pool.lend() as worker:
            place = self.places.get(worker, Place(None))
            if self._losses >= MAX_GPU_LOSSES:
                raise MachineError(f"The GPU failed {MAX_GPU_LOSSES} times in a row, so we stop.")
            if place.device is not None and not worker.is_warm:
                try:
                    worker.call(START_SECONDS, running.warm_up, place)
                except WorkerLostError as error:
                    raise MachineError(f"GPU {place.device} is unusable. {error}") from error
            try:
                yield worker, place
            except WorkerLostError:
                self._losses += place.device is not None
                raise
            self._losses = 0
