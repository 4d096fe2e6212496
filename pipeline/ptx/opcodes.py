"""What the instructions of a lowered program do to memory and to other threads."""

import re
from functools import cache
from typing import Literal, NamedTuple

from pipeline.ptx.program import SLOTS
from pipeline.records.errors import UnsupportedError

PURE = frozenset(
    """abs activemask add addc and bfe bfi bfind bmsk brev clz cnot copysign cos cvt div dp2a dp4a
    ex2 fma fns lg2 lop3 mad mad24 madc max min mov mul mul24 neg not or popc prmt rcp rem rsqrt
    sad selp set setp shf shl shr sin slct sqrt sub subc szext tanh testp xor""".split()  # noqa: SIM905
)
"""They read and write only registers of their own thread."""

COLLECTIVES = frozenset({"shfl", "vote", "match", "redux"})
"""With `bar.warp.sync`, they wait for the lanes in the mask that is their last operand."""

MEMORY = frozenset({"ld", "st", "atom", "red"})

_NO_RESULT = frozenset({"st", "red", "bra", "label", "exit", "trap", "membar"})
_TYPE = re.compile(r"(?:[bsuf]|bf)(8|16|32|64)(x2)?")


class Access(NamedTuple):
    kind: Literal["load", "store", "atomic"]
    space: str
    """Or `generic`."""
    type: str
    length: int
    """Of the vector."""
    size: int
    """In bytes, of the whole access."""
    shares: bool
    """It doesn't race with other accesses that share: an atomic, or marked `.relaxed`."""
    address: int
    """The index of the address among the operands."""


@cache
def access_of(opcode: str) -> Access:
    """For an opcode whose name is in MEMORY."""
    name, *modifiers = opcode.split(".")
    element = next(filter(None, map(_TYPE.fullmatch, modifiers)), None)
    if element is None:
        raise UnsupportedError(f"the instruction `{opcode}`")
    count = next((int(each[1]) for each in modifiers if each in ("v2", "v4", "v8")), 1)
    size = count * int(element[1]) // 8 * (2 if element[2] else 1)
    if size > 16:
        raise UnsupportedError(f"the instruction `{opcode}`")
    return Access(
        kind="load" if name == "ld" else "store" if name == "st" else "atomic",
        space=next((each for each in modifiers if each in SLOTS), "generic"),
        type=element[0],
        length=count,
        size=size,
        shares=name in ("atom", "red") or "relaxed" in modifiers,
        address=0 if name in ("st", "red") else 1,
    )


def split_address(operand: str) -> tuple[str, int]:
    """The base, a register or a number, and the offset."""
    base, _, offset = operand[1:-1].partition("+")
    return base, int(offset)


@cache
def has_result(opcode: str) -> bool:
    """Whether the first operand is written."""
    name = opcode.partition(".")[0]
    return ".red." in opcode if name in ("bar", "barrier") else name not in _NO_RESULT
