import numpy as np

from pipeline.contracts import Probe


def negative_slots(request, usual):
    """Slots 3 and 6 are inside the cache, and the other six are below -1."""
    return np.array([-2, 3, -4, -9, 6, -(2**31), 1 - 2**32, -(2**63)])


PROBES = {
    "flashinfer-append-nvfp4-slots/1": [
        Probe(
            "negative-slots",
            {"nnz": 8, "page_size": 4, "num_heads": 2},
            {"slot_mapping": negative_slots},
        )
    ]
}
