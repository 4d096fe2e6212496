from pipeline.contracts import Probe

LARGE_VOLUME = {
    "batch": 1,
    "channels": 251,
    **{"in_d": 3, "window_d": 1, "stride_d": 1, "pad_d": 0},
    **{"in_h": 6, "window_h": 1, "stride_h": 1, "pad_h": 0},
    **{"in_w": 9, "window_w": 2, "stride_w": 1, "pad_w": 0},
}
"""One volume with more than 2^15 outputs."""

ONE_VOXEL = {
    "channels": 5,
    "count_padding": 0,
    **{"in_d": 1, "window_d": 3, "pad_d": 1},
    **{"in_h": 1, "window_h": 3, "pad_h": 1},
    **{"in_w": 1, "window_w": 3, "pad_w": 1},
}
"""The window passes both ends of every axis."""

LARGE_IMAGE = {
    "batch": 1,
    "channels": 2,
    "pixel_stride": 2,
    "with_indices": 1,
    **{"in_h": 263, "window_h": 2, "stride_h": 3, "dilation_h": 1, "pad_h": 0},
    **{"in_w": 257, "window_w": 2, "stride_w": 3, "dilation_w": 1, "pad_w": 0},
}
"""One image with more than 2^16 pixels."""

PROBES = {
    "ck-avg-pool3d/1": [Probe("large-volume", LARGE_VOLUME), Probe("one-voxel", ONE_VOXEL)],
    "ck-max-pool2d/1": [Probe("large-image", LARGE_IMAGE)],
}
