import numpy as np

from pipeline.contracts import Probe

MANY_TOKENS = {"count": 603, "C": 88}
"""Hundreds of tokens, with rows of more than 64 features."""

MANY_USES = {"count": 33_001, "C": 4, "buckets": 67, "grid_y_cap": 65535}
"""More than 2^15 positions."""

LONG_TABLES = {"count": 9, "C": 8, "V": 65_543, "T": 65_543, "learned": 1}


def spread_entries(request, usual):
    """From the last entry of a long table down to its first."""
    return np.linspace(LONG_TABLES["V"] - 1, 0, len(usual)).astype(int)


PROBES = {
    "llmq-encoder/1": [
        Probe("many-tokens", MANY_TOKENS),
        Probe("long-tables", LONG_TABLES, {"tokens": spread_entries, "positions": spread_entries}),
    ],
    "llmq-encoder-backward/1": [Probe("many-uses", MANY_USES)],
}
