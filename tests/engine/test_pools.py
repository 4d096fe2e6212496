import threading
import time
from contextlib import ExitStack

from pipeline.engine.pools import Pool
from pipeline.engine.workers import Worker


def test_work_returns_to_the_worker_that_has_its_headers(tmp_path):
    pool = Pool([Worker(tmp_path, {}) for _ in range(2)])
    with pool.lend("a") as first, pool.lend("b") as second:
        assert first is not second
    for key, worker in (("b", second), ("a", first), ("b", second)):
        with pool.lend(key) as lent:
            assert lent is worker


def test_a_spare_worker_takes_first_what_nobody_is_ready_for(tmp_path):
    pool, served = Pool([Worker(tmp_path, {}) for _ in range(2)]), []

    def work(key):
        with pool.lend(key):
            served.append(key)

    threads = [threading.Thread(target=work, args=[key]) for key in ("held", "new")]
    with pool.lend("held"), ExitStack() as other:
        other.enter_context(pool.lend("other"))
        for count, thread in enumerate(threads, 1):
            thread.start()
            while len(pool._waiting) < count:
                time.sleep(0.001)
        other.close()
        for thread in threads:
            thread.join()
    assert served == ["new", "held"]


def test_a_thread_that_asks_again_at_once_waits_its_turn(tmp_path):
    pool, served = Pool([Worker(tmp_path, {})]), []

    def work(name):
        with pool.lend():
            served.append(name)

    other = threading.Thread(target=work, args=["waiting"])
    with pool.lend():
        other.start()
        while not pool._waiting:
            time.sleep(0.001)
    work("eager")
    other.join()
    assert served == ["waiting", "eager"]
