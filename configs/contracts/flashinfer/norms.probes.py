import numpy as np

from pipeline.contracts import Probe


def nearly_level(request, usual):
    """Each row is one multiple of 32 from 6,400 to 8,160, but for one element that is 32 less."""
    tokens, width = request.shape
    levels = request.rng.integers(200, 256, (tokens, 1))
    return 32 * (levels - (np.arange(width) == request.rng.integers(width, size=(tokens, 1))))


PROBES = {
    "flashinfer-layernorm/1": [
        Probe(
            "nearly-level-rows",
            {"tokens": 8, "hidden_dim": 101, "mode": 0, "has_beta": 0},
            {"input": nearly_level},
        )
    ]
}
