import numpy as np

from pipeline.contracts import Probe

UNEQUAL = {"rows": 2, "num_heads": 5, "head_dim": 24}
"""Rows, heads and the vectors in a head all differ in number."""


def one_far_ahead(request, usual):
    """Sums within 2 of -100, but for one of 100: split 0, 32 or 64, by head."""
    sums = request.rng.uniform(-102, -98, usual.shape)
    heads = np.arange(usual.shape[1])
    sums[:, heads, 32 * heads] = 100
    return sums


def near_zero(request, usual):
    """From -2 to 2, so that every state carries weight."""
    return request.rng.uniform(-2, 2, usual.shape)


def with_sink(name, heads, splits):
    sizes = {"num_tokens": 1, "num_heads": heads, "mid_heads": heads, "num_splits": splits}
    inputs = {"mid_lse": near_zero, "attn_sink": near_zero}
    return Probe(name, sizes | {"with_sink": 1, "with_s": 1}, inputs)


PROBES = {
    "flashinfer-attention-sum/1": [
        Probe("no-sets", {**UNEQUAL, "num_index_sets": 0}),
        Probe("one-set", {**UNEQUAL, "num_index_sets": 1}),
    ],
    "flashinfer-merge-states/1": [Probe("no-sets", {**UNEQUAL, "num_index_sets": 0, "with_s": 1})],
    "flashinfer-merge-splits-with-sink/1": [
        Probe(
            "one-split-far-ahead",
            {
                "num_tokens": 1,
                "num_heads": 3,
                "num_splits": 65,
                "mid_heads": 3,
                "with_sink": 0,
                "with_s": 1,
            },
            {"mid_lse": one_far_ahead},
        ),
        with_sink("one-split-near-sink", heads=3, splits=1),
        with_sink("many-close-splits", heads=1, splits=256),
    ],
}
