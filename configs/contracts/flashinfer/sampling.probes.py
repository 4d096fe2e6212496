"""Rows built around the samplers' random draws, which a fixed seed and chosen offsets foretell."""

import numpy as np

from pipeline.contracts import Probe

from ._philox import uniform
from ._streams import DRAWS_ONE, SEED

GRAIN = 2**-22
TIED_TOKENS = (2, 127, 255, 1023)
WIDE = 2**16 + 4

OWN_OFFSETS = {"with_seeds": 0, "with_offsets": 1, "offset_stride": 1}
FIRST_DRAW_ONE = {"with_seeds": 0, "with_offsets": 0, "offset_val": DRAWS_ONE}


def steered(block, suits):
    """The block's first offset whose next three draws suit, and those draws."""
    stream = uniform(SEED, block, np.arange(2**14)).astype(np.float64)
    draws = np.lib.stride_tricks.sliding_window_view(stream, 3)
    offset = np.flatnonzero(suits(draws.T))[0]
    return offset, draws[offset]


def offsets(suits):
    return lambda request, usual: [steered(block, suits)[0] for block in range(len(usual))]


def fixed(contents):
    return lambda request, usual: contents


def sparse(width, weights):
    row = np.zeros(width)
    row[list(weights)] = list(weights.values())
    return row


def on_grain(draws):
    """Each of the draws can be a probability, and leaves room for others."""
    return ((draws % GRAIN == 0) & (draws < 0.75)).all(axis=0)


def tied_rows(width, place):
    """Each row sums to 1, and one running sum equals its block's draw at this place."""
    for block, token in enumerate(TIED_TOKENS):
        u = steered(block, on_grain)[1][place]
        yield sparse(width, {token: u, token + 1: 1 - u - GRAIN, width - 1: GRAIN})


def tied_probs(request, usual):
    """A running sum equals the first draw."""
    return list(tied_rows(request.shape[-1], 0))


def far_halves(request, usual):
    """A half on the first token and on the last but one."""
    return sparse(request.shape[-1], {0: 0.5, -2: 0.5})


def late_leaders(request, usual):
    """Three rising probabilities first, and two equal leaders last. They sum to 1."""
    return sparse(request.shape[-1], {0: 4, 1: 5, 2: 15, -2: 20, -1: 20}) / 64


def smallest_first(draws):
    """Picks token 0, then token 1, and then the last leader if only the leaders remain."""
    return (draws[0] < 1 / 16) & (draws[1] < 1 / 13) & (draws[2] > 0.51) & (draws[2] < 0.63)


def rows_of(count, width):
    return {"batch_size": count, "rows": count, "gathered": 0, "d": width}


def picking(**limits):
    """The limits must let the first pick range over a whole row, and accept its two largest."""
    return [
        Probe(
            "running-sum-equals-draw",
            rows_of(len(TIED_TOKENS), 1028) | OWN_OFFSETS | limits,
            {"probs": tied_probs, "offset_arr": offsets(on_grain)},
        ),
        Probe(
            "long-row-draw-of-one",
            rows_of(1, WIDE) | FIRST_DRAW_ONE | limits,
            {"probs": far_halves},
        ),
    ]


def rejecting(limits, **inputs):
    """The second round's midpoint lies under both leaders, which just reach a row's limit."""
    return Probe(
        "two-leaders-last",
        rows_of(2, 508) | OWN_OFFSETS | limits,
        {"probs": late_leaders, "offset_arr": offsets(smallest_first), **inputs},
    )


def sure_drafts(request, usual):
    """All of the probability is on token 1, so that is the draft token."""
    return sparse(request.shape[-1], {1: 1})


def tied_bonus(request, usual):
    """The draft is accepted, and a running sum of the last row equals the draw for it."""
    return [[sure_drafts(request, usual), row] for row in tied_rows(request.shape[-1], 1)]


def tied_targets(request, usual):
    """Both draft tokens have a target probability equal to the draw that tests them."""
    first, _, second = steered(0, on_grain)[1]
    return [sparse(request.shape[-1], {1: q, 2: 1 - q}) for q in (first, second, 0.5)]


def speculating(name, parameters, targets, offset_arr):
    inputs = {"draft_probs": sure_drafts, "target_probs": targets, "offset_arr": offset_arr}
    return Probe(name, {"batch_size": 1, "n": 1} | OWN_OFFSETS | parameters, inputs)


def ending_on_one(name, width, last, accepted):
    """The last draw is exactly 1, among token 0 and the token `last`."""

    def targets(request, usual):
        halves = sparse(width, {0: 0.5, last: 0.5})
        return [sure_drafts(request, usual) if accepted else halves, halves]

    return speculating(name, {"d": width}, targets, fixed(DRAWS_ONE - (1 if accepted else 2)))


def late_drafts(request, usual):
    """All of the probability is on the last token but one."""
    return sparse(request.shape[-1], {-2: 1})


def second_differs(request, usual):
    """Four rows that sum to 1. Only the second and the last differ from the late drafts."""
    return [sparse(request.shape[-1], {token: 1}) for token in (-2, -1, -2, -1)]


TOP_TWO = {"top_k_val": 2, "k_per_row": 0}
WHOLE = {"top_p_val": 1.0, "p_per_row": 0}

PROBES = {
    "flashinfer-sample-probs/1": picking(),
    "flashinfer-sample-min-p/1": picking(min_p_val=0.0, p_per_row=0),
    "flashinfer-sample-top-k/1": [*picking(**TOP_TWO), rejecting(TOP_TWO)],
    "flashinfer-sample-top-p/1": [
        *picking(**WHOLE),
        rejecting({"p_per_row": 1}, top_p_arr=fixed([0.625, 0.5])),
    ],
    "flashinfer-sample-top-k-top-p/1": [
        *picking(**TOP_TWO, **WHOLE),
        rejecting(
            {"top_k_val": 2, "k_per_row": 1, "p_per_row": 1},
            top_k_arr=fixed([2, 5]),
            top_p_arr=fixed([1, 0.625]),
        ),
    ],
    "flashinfer-sample-speculative/1": [
        speculating(
            "running-sum-equals-draw",
            {"batch_size": len(TIED_TOKENS), "d": 1028},
            tied_bonus,
            offsets(on_grain),
        ),
        speculating("targets-equal-draws", {"n": 2, "d": 8}, tied_targets, offsets(on_grain)),
        speculating("equal-rows-draw-of-one", {"d": 8}, sure_drafts, fixed(DRAWS_ONE)),
        ending_on_one("rejected-last-draw-of-one", 700, 680, accepted=False),
        ending_on_one("accepted-last-draw-of-one", 700, 683, accepted=True),
        ending_on_one("long-row-last-draw-of-one", 2**15 + 4, 2**15 + 2, accepted=True),
        Probe(
            "late-draft-tokens",
            {"batch_size": 1, "n": 3, "d": WIDE} | OWN_OFFSETS,
            {"draft_probs": late_drafts, "target_probs": second_differs},
        ),
    ],
}
