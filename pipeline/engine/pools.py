"""Lends workers to threads."""

import threading
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pipeline.engine.workers import Worker


class Pool:
    """Work goes where its headers, which its key names, are already precompiled.

    A worker with no such work takes what the fewest others are ready for. Some headers take
    seconds, so they should spread only when nothing else waits. Work with equal keys is served in
    the order that it came, or a thread that asks again at once would starve the others.
    """

    def __init__(self, workers: Sequence[Worker]) -> None:
        self.workers = workers
        self._idle = list(workers)
        self._waiting: dict[str, deque[object]] = {}
        self._changed = threading.Condition()

    @contextmanager
    def lend(self, key: str = "") -> Iterator[Worker]:
        with self._changed:
            queue = self._waiting.setdefault(key, deque())
            queue.append(ticket := object())
            try:
                while queue[0] is not ticket or (worker := self._pick(key)) is None:
                    self._changed.wait()
            finally:
                queue.remove(ticket)
                if not queue:
                    del self._waiting[key]
                self._changed.notify_all()
            self._idle.remove(worker)
            if key in worker.recent:
                worker.recent.remove(key)
            if key:
                worker.recent.append(key)
        try:
            yield worker
        finally:
            with self._changed:
                self._idle.append(worker)
                self._changed.notify_all()

    def _pick(self, key: str) -> Worker | None:
        fit = [each for each in self._idle if not key or key in each.recent]
        spare = [each for each in self._idle if set(each.recent).isdisjoint(self._waiting)]
        if spare and not fit and self._holders(key) <= min(map(self._holders, self._waiting)):
            fit = spare
        return max(fit, key=lambda each: each.process is not None, default=None)

    def _holders(self, key: str) -> int:
        return sum(key in each.recent for each in self.workers)
