from pipeline.contracts import Probe

WIDE_HEADS = {"tokens": 177, "q_heads": 1, "kv_heads": 1, "head_dim": 528}
"""More than 512 heads in all, each of more than 512 elements."""

MANY_TOKENS = {"tokens": 33_001, "q_heads": 1, "kv_heads": 1, "head_dim": 2, "blocks": 8}
"""More than 2^15 tokens."""

MANY_ROWS = {"rows": 66_001, "C": 4, "blocks": 67}
"""More than 2^16 rows."""

PROBES = {
    "llmq-qk-norm/1": [Probe("wide-heads", WIDE_HEADS)],
    "llmq-qk-norm-backward/1": [Probe("many-tokens", MANY_TOKENS)],
    "llmq-rmsnorm-backward/1": [Probe("many-rows", MANY_ROWS)],
}
