import numpy as np

from pipeline.contracts import Probe


def one_low_slice(request, usual):
    """Every pair is (40, 100), but for one (-40, 1): the first in row 0, the last in row 1."""
    pairs = np.tile([40.0, 100.0], (2, request.shape[1] // 2, 1))
    pairs[0, 0] = pairs[1, request.values["num_slices"] - 1] = -40, 1
    return pairs.reshape(request.shape)


PROBES = {
    # The usual contents, with the last slices starting past element 2^16.
    "flashinfer-softmax-slices/1": [Probe("long-row", {"rows": 1, "d": 70000, "num_slices": 35})],
    "flashinfer-softmax-from-slices/1": [
        Probe(
            "one-low-slice",
            {"rows": 2, "d": 256, "num_slices": 128, "temperature_val": 1.0, "per_row": 0},
            {"partial_results_buffer": one_low_slice},
        )
    ],
}
