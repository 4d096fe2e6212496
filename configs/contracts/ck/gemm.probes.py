import numpy as np

from pipeline.contracts import Probe


def level_rows(request, usual):
    """Three rows: of 8, of -8 and of 1."""
    return np.array([[8], [-8], [1]])


def level_columns(request, usual):
    return level_rows(request, usual).T


def largest_scale(request, usual):
    return 4


ROWS = {"A": level_rows, "B": level_rows}
SCALES = {"scale_A_ptr": largest_scale, "scale_B_ptr": largest_scale}

# In each, four results are over 70,000 in size, and the other five are under 10,000.
PROBES = {
    "ck-naive-gemm/1": [
        Probe("large-sums", {"m": 3, "n": 3, "k": 1100}, {"A": level_rows, "B": level_columns})
    ],
    "ck-tile-naive-gemm/1": [Probe("large-sums", {"M": 3, "N": 3, "K": 1100}, ROWS)],
    "ck-tile-blockwise-gemm/1": [
        Probe("large-sums", {"M": 3, "N": 3, "K": 70, "gk": 32}, ROWS | SCALES)
    ],
}
