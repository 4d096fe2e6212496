from pipeline.contracts import Probe

WIDE_ROWS = {"rows": 4, "cols": 1100, "grid_y_cap": 3}
"""Rows that span several blocks, and more of them than the grid is high."""

LONG_ROWS = {
    "rows": 4,
    "cols": 88_003,
    "target_stride": 88_005,
    "source_stride": 88_004,
    "grid_y_cap": 16,
}
"""Long rows: the source's are all aligned, and the target's start at each offset from 8 bytes."""

MANY_COLUMNS = {"rows": 4, "cols": 131_108, "dst_stride": 4, "src_stride": 131_108}
"""More than 2^17 columns."""

PROBES = {
    "llmq-convert/1": [Probe("wide-rows", WIDE_ROWS), Probe("long-rows", LONG_ROWS)],
    "llmq-quantize-transpose/1": [Probe("many-columns", MANY_COLUMNS)],
}
