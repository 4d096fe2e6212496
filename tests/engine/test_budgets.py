from pipeline.contracts.cases import Case, Tier
from pipeline.engine.budgets import Budgets


def test_one_thread_that_does_every_threads_work_does_not_hang():
    """As in a convolution: each of 300 outputs has a thread of its own, which loops 50 times."""
    case = Case("dense", {}, "normal", Tier.QUICK, elements=300)
    assert Budgets({"dense": 50}, weight=1).hang(case) > 300 * 50
