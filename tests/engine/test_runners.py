"""How batches share a GPU. A stand-in for its worker notes what it is asked."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pipeline.engine.pools import Pool
from pipeline.engine.runners import GPU_SECONDS, Runners
from pipeline.engine.running import Place, Request
from pipeline.engine.workers import Worker


class HeldWorker(Worker):
    def __init__(self, scratch):
        super().__init__(scratch, {})
        self.is_warm, self.calls, self.go = True, [], threading.Event()

    def call(self, timeout, function, place, requests):
        self.calls.append((len(requests), timeout))
        self.go.wait()
        return [{0: each.path} for each in requests]


def test_waiting_batches_go_in_one_call_with_time_for_them_all(tmp_path):
    worker = HeldWorker(tmp_path)
    runners = Runners(Pool([worker]), {worker: Place(0)})
    requests = [Request([None], b"", Path(str(number))) for number in range(21)]
    with ThreadPoolExecutor(len(requests)) as threads:
        answers = [threads.submit(runners.try_with_others, requests[0])]
        while not worker.calls:
            time.sleep(0.001)
        answers += [threads.submit(runners.try_with_others, each) for each in requests[1:]]
        while len(runners._waiting) < 20:
            time.sleep(0.001)
        worker.go.set()
    runners.close()
    assert [each.result() for each in answers] == [{0: each.path} for each in requests]
    assert worker.calls == [(1, GPU_SECONDS), (20, 3 * GPU_SECONDS)]
