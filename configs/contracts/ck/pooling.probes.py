from pipeline.contracts import Probe

LARGE_VOLUME = {
    "batch": 1,
    "channels": 251,
    **{"in_d": 3, "window_d": 1, "stride_d": 1, "pad_d": 0},
    **{"in_h": 6, "window_h": 1, "stride_h": 1, "pad_h": 0},
    **{"in_w": 9, "window_w": 2, "stride_w": 1, "pad_w": 0},
}
"""One volume with more than 2^15 outputs."""

PROBES = {"ck-avg-pool3d/1": [Probe("large-volume", LARGE_VOLUME)]}
