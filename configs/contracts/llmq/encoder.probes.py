from pipeline.contracts import Probe

MANY_TOKENS = {"count": 603, "C": 88}
"""Hundreds of tokens, with rows of more than 64 features."""

MANY_USES = {"count": 33_001, "C": 4, "buckets": 67, "grid_y_cap": 65535}
"""More than 2^15 positions."""

PROBES = {
    "llmq-encoder/1": [Probe("many-tokens", MANY_TOKENS)],
    "llmq-encoder-backward/1": [Probe("many-uses", MANY_USES)],
}
