import numpy as np

from pipeline.contracts import Probe


def one_nonzero(request, usual):
    """Each row is zero but for one element: its first, its middle or its last."""
    width = request.shape[1]
    x = np.zeros(request.shape)
    x[[0, 1, 2], [0, width // 2, width - 1]] = 3.0, -0.5, 40.0
    return x


PROBES = {"ck-smoothquant/1": [Probe("one-nonzero", {"m": 3, "n": 301}, {"x": one_nonzero})]}
