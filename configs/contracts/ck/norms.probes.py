from pipeline.contracts import Probe

LONG_ROW = {"m": 1, "n": 66_001}
"""A row of more than 2^16 elements."""

PROBES = {"ck-rmsnorm-two-pass/1": [Probe("long-row", LONG_ROW)]}
