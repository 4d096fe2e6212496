"""The tables and constants that the host shares with the CUDA code in `cuda/`."""

from dataclasses import dataclass

import numpy as np

from pipeline.backends.interface import POISONS, Hazard
from pipeline.ptx.program import BUFFER_BITS, SLOTS, VARIABLE_BITS, Program

SPACES = (*SLOTS, "generic")
KINDS = ("load", "store", "atomic")
SHUFFLES = ("up", "down", "bfly", "idx")

LAP_STEPS = 32
"""How often a loop looks at its budget and the clock. No budget is smaller."""
BLOCK_STATE_BYTES = 144
THREAD_STATE_BYTES = 24
CELL_BYTES = 64
STORE_BYTES = 16
"""A store's value passes through the start of the thread's frame."""
ANY_LINE = 0xFFFF
"""Several lines, or one past those that a guard can name."""
DYNAMIC_SIZE = 2**32 - 1
ADDRESS_BITS = 47
POSITION_BITS = 48
NONE = 2**64 - 1

CONSTANTS: dict[str, int] = {
    **{hazard.name: hazard.value for hazard in Hazard},
    **{name.upper(): index for names in (SPACES, KINDS) for index, name in enumerate(names)},
    **{f"SHUFFLE_{name.upper()}": index for index, name in enumerate(SHUFFLES)},
    **{f"{space.upper()}_SLOT": slots.start for space, slots in SLOTS.items()},
    **{f"POISON_{index}": poison for index, poison in enumerate(POISONS)},
    "SPACES": len(SLOTS),
    "HAZARDS": len(Hazard),
    "BUFFER_BITS": BUFFER_BITS,
    "VARIABLE_BITS": VARIABLE_BITS,
    "BLOCK_STATE_BYTES": BLOCK_STATE_BYTES,
    "THREAD_STATE_BYTES": THREAD_STATE_BYTES,
    "LAP_STEPS": LAP_STEPS,
    "ANY_LINE": ANY_LINE,
    "DYNAMIC_SIZE": DYNAMIC_SIZE,
    "ADDRESS_BITS": ADDRESS_BITS,
    "POSITION_BITS": POSITION_BITS,
}

BUFFER = np.dtype("u8,u8,u8,u8,u8,u8,u8,i8,u4,u4")
JOB = np.dtype("u8,u8,u4,u4,u8,u8,u8,u8,u8,u8,u8,u4,u4,u4,u4,u8")
RECORD = np.dtype("u8," * (len(Hazard) + 4) + "i8,i8,u8,u8")
JOB_POISON, JOB_PARAMETERS, JOB_DYNAMIC_SHARED, BLOCK_LOCAL_FRAME = 0, 8, 84, 140
"""The offsets in a block's state that guarded PTX reads by itself."""


def aligned(size: int, boundary: int = 16) -> int:
    return size + -size % boundary


@dataclass(frozen=True, slots=True)
class Layout:
    """Where a program's variables really lie."""

    starts: dict[int, int]
    """By slot, within the variable's space."""
    static_shared: int
    local_bytes: int
    initial: bytes
    """The constants and global variables."""
    shared_granule: int
    global_granule: int
    table: bytes

    def shared_bytes(self, threads: int, dynamic: int) -> int:
        """With the guards' own state."""
        own = BLOCK_STATE_BYTES + aligned(threads * THREAD_STATE_BYTES)
        return own + aligned(self.static_shared + dynamic)


def lay_out(program: Program, shared_granule: int, global_granule: int) -> Layout:
    ends = {"shared": 0, "data": 0, "param": 0, "local": STORE_BYTES}
    starts: dict[int, int] = {}
    initial = b""
    for variable in sorted(program.variables, key=lambda each: (each.size is None, each.slot)):
        area = variable.space if variable.space in ends else "data"
        starts[variable.slot] = ends[area]
        ends[area] += aligned(variable.size or 0)
        if area == "data":
            initial = (initial + variable.initial).ljust(ends[area], b"\0")
    ordered = sorted(program.variables, key=lambda each: each.slot)
    words = [sum(each.slot < slots.start for each in ordered) for slots in SLOTS.values()]
    words += [len(ordered), ends["shared"], ends["local"], len(initial)]
    words += [shared_granule, global_granule, 0]
    for each in ordered:
        words += [starts[each.slot], DYNAMIC_SIZE if each.size is None else each.size]
    table = np.array(words, np.uint32).tobytes()
    return Layout(
        starts, ends["shared"], ends["local"], initial, shared_granule, global_granule, table
    )
