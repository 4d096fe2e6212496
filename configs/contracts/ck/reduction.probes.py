from pipeline.contracts import Probe

LONG_AXIS = {"outer": 1, "steps": 33_001, "inner": 1, "step_stride": 1, "unused": 0, "op": 3}
LONG_ROW = {"m": 1, "n": 131_303, "minimum": 0}


def largest_last(request, usual):
    """Whole numbers from -100 to 100, and 500 as the last element."""
    x = request.rng.integers(-100, 101, request.shape)
    x.flat[-1] = 500
    return x


PROBES = {
    "ck-reduce/1": [Probe("largest-last", {**LONG_AXIS, "beta": 0.0}, {"x": largest_last})],
    "ck-reduce-index/1": [Probe("largest-last", LONG_ROW, {"x": largest_last})],
    "ck-topk/1": [Probe("largest-last", {"m": 1, "n": 65_536, "k": 2}, {"scores": largest_last})],
}
