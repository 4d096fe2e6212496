"""How the work is cut into batches. No kernel runs here."""

from dataclasses import dataclass, field

import pytest

from pipeline.evaluate.driver import BATCH_SIZE, LEAST_BATCH_SIZE, drive


@dataclass(eq=False)
class CountingJob:
    waiting: int
    in_flight: int = 0

    remaining = property(lambda self: self.waiting)
    is_done = property(lambda self: not self.waiting and not self.in_flight)

    def take(self, most):
        size = min(most, self.waiting)
        self.waiting -= size
        self.in_flight += 1
        return size

    def record(self, batch, answers):
        self.in_flight -= 1


@dataclass
class CountingJudge:
    workers: int
    batches: list = field(default_factory=list)

    def judge(self, batch):
        self.batches.append(batch)


def batches_of(counts, workers, **options):
    judge, jobs = CountingJudge(workers), [CountingJob(each) for each in counts]
    advanced = list(drive(judge, iter(jobs), **options))
    assert set(advanced) == set(jobs)
    assert sum(judge.batches) == sum(counts)
    return judge.batches


def test_one_kernel_keeps_every_worker_busy():
    assert len(batches_of([300], workers=16)) >= 16


def test_batches_stay_full_until_the_work_runs_out():
    sizes = batches_of([BATCH_SIZE * 4] * 40, workers=4)
    assert sizes.count(BATCH_SIZE) > 150
    assert LEAST_BATCH_SIZE in sizes


@pytest.mark.parametrize("counts", [[0], [5, 0, 40]])
def test_no_batch_passes_the_size_asked_for(counts):
    assert set(batches_of(counts, workers=2, batch_size=1)) <= {1}
