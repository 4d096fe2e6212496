"""Compares what a run wrote with the ranges that its problem allows."""

from dataclasses import replace
from hashlib import blake2b

import numpy as np

from pipeline.backends.cpu.memory import Arena, repeated
from pipeline.backends.interface import POISONS, Mismatch, Outcome, Run


def with_outputs(outcome: Outcome, run: Run, memory: Arena, owner: int) -> Outcome:
    mismatches: list[Mismatch] = []
    unwritten: list[Mismatch] = []
    count, digest = 0, 0
    for index, buffer in enumerate(run.problem.buffers):
        if buffer.keys is None:
            continue
        data = memory.data[memory.regions[index].span(owner)]
        keys = buffer.dtype.keys(data.view(buffer.dtype.numpy))
        low, high = (repeated(each, buffer.length) for each in buffer.keys)
        wrong = np.flatnonzero((keys < low) | (keys > high))
        if not wrong.size:
            continue
        elements = data.view(f"u{buffer.dtype.size}")[wrong]
        ones = elements.dtype.type(int.from_bytes(b"\1" * buffer.dtype.size))
        is_poison = elements == ones * run.poison
        count += wrong.size
        mismatches.append(Mismatch(index, int(wrong[0]), int(keys[wrong[0]]), bool(is_poison[0])))
        unwritten += [Mismatch(index, int(n), int(keys[n]), True) for n in wrong[is_poison][:1]]
        if (written := wrong[~np.isin(elements, [ones * each for each in POISONS])]).size:
            hashed = blake2b(bytes([index]) + written.tobytes() + keys[written].tobytes())
            digest ^= int.from_bytes(hashed.digest()[:8])
    return replace(
        outcome,
        mismatch=min(mismatches, default=None),
        wrong=count,
        unwritten=min(unwritten, default=None),
        digest=digest,
    )
