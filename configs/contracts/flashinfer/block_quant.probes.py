import numpy as np

from pipeline.contracts import Probe


def lone_values(request, usual):
    """Each block of 128 columns is zero but for one value, whose place moves with the row."""
    rows, columns = np.indices(usual.shape)
    return np.where(columns % 128 == 9 * rows, usual, 0)


PROBES = {
    "flashinfer-block-quant/1": [
        Probe("one-value-a-block", {"dim_y": 15, "dim_x": 322, "passes": 1}, {"input": lone_values})
    ]
}
