from pipeline.contracts import Probe

TALL_AND_WIDE = {"numBatches": 1, "numRows": 130, "numCols": 61, "passes": 5}
"""More blocks than a warp has lanes, and more columns than blocks."""

PROBES = {"flashinfer-scale-interleave/1": [Probe("tall-and-wide", TALL_AND_WIDE)]}
