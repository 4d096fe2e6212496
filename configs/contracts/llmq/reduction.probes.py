from pipeline.contracts import Probe


def largest_last(request, usual):
    """Whole numbers from -100 to 100, and 500 as the last element."""
    lse = request.rng.integers(-100, 101, request.shape)
    lse[-1] = 500
    return lse


ONE_SHARD = {"shard_count": 1, "skip": 0, "length": 19, "scale": 0.5}
"""The only shard is the skipped one."""

PROBES = {
    "llmq-lse-stats/1": [
        Probe("largest-last", {"count": 131_303, "first_step": 1}, {"lse": largest_last})
    ],
    "llmq-shard-reduce/1": [
        Probe("one-shard", {**ONE_SHARD, "accumulate": 0}),
        Probe("one-shard-accumulated", {**ONE_SHARD, "accumulate": 1}),
    ],
}
