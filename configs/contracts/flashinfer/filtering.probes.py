import numpy as np

from pipeline.contracts import Probe


def whole_row(request, usual):
    """k is d, the row's length, which must be at most 4 * top_k_val."""
    return np.full_like(usual, request.values["d"])


def sixty_fourths(request, usual):
    """Rows of multiples of 1/64 that sum to 1."""
    rows, d = request.shape
    return request.rng.multinomial(64, request.rng.dirichlet(np.ones(d), rows)) / 64


def sum_of_largest(request, usual):
    """p is exactly the sum of the row's one to four largest elements."""
    sums = np.cumsum(-np.sort(-request.values["probs"], axis=-1), axis=-1)
    rows = np.arange(len(sums))
    return sums[rows, rows % 4]


def close_pair(request, usual):
    """A row that sums to 1, whose second and third largest are 1/256 apart."""
    return np.array([[64, 96, 31, 65]]) / 256


def leader_and_level_rest(request, usual):
    """A row that sums to 1: one element of 7/8, four of 1/32, and zeros."""
    return np.array([[1, 0, 1, 28, 0, 1, 1, 0]]) / 32


def few_grains(request, usual):
    """Four rows that sum to 1, 3, 16 and 1024 times 2^-22, so p must be 1."""
    d = request.shape[-1]
    return request.rng.multinomial([1, 3, 16, 1024], np.full(d, 1 / d)) * 2.0**-22


LONG_ROWS = {"rows": 2, "rows_per_block": 1, "top_k_val": 1000, "k_per_row": 1}
ONE_ROW = {"rows": 1, "p_per_row": 0}

PROBES = {
    "flashinfer-top-k-mask/1": [
        Probe("k-equals-d", {**LONG_ROWS, "vectors": 300}, {"top_k_arr": whole_row}),
    ],
    "flashinfer-top-k-renorm/1": [
        Probe("k-equals-d", {**LONG_ROWS, "vectors": 600}, {"top_k_arr": whole_row}),
    ],
    "flashinfer-top-p-renorm/1": [
        Probe(
            "largest-sum-to-p",
            {"rows": 40, "d": 8, "p_per_row": 1},
            {"probs": sixty_fourths, "top_p_arr": sum_of_largest},
        ),
        Probe("close-pair", {**ONE_ROW, "d": 4, "top_p_val": 0.5}, {"probs": close_pair}),
        Probe(
            "leader-and-level-rest",
            {**ONE_ROW, "d": 8, "top_p_val": 0.9},
            {"probs": leader_and_level_rest},
        ),
        Probe(
            "tiny-sums",
            {"rows": 4, "d": 8, "top_p_val": 1.0, "p_per_row": 0},
            {"probs": few_grains},
        ),
    ],
}
