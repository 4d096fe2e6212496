"""A kernel as one flat list of instructions over a virtual address space.

Every variable and buffer has a fixed virtual address, far from any other. So an address
names its object, an overrun never lands in a neighbour, and both back ends agree on it.
A generic address equals the address in the object's own space.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from operator import itemgetter
from typing import Literal, NamedTuple

from pipeline.records.ids import sha256

Space = Literal["shared", "const", "param", "local", "global"]

REGISTER = re.compile(r"%v\d+")

VARIABLE_BITS = 20
BUFFER_BITS = 40
MAX_VARIABLE_BYTES = 1 << (VARIABLE_BITS - 1)

SLOTS: dict[Space, range] = {
    "shared": range(1, 256),
    "const": range(256, 512),
    "param": range(512, 1024),
    "local": range(1024, 3072),
    "global": range(3072, 4095),
}
"""A variable's address is its slot, shifted left by VARIABLE_BITS."""


def buffer_address(index: int) -> int:
    """Where a case's buffer starts, before its own offset from 16-byte alignment."""
    return (index + 1) << BUFFER_BITS


def register_bits(type_: str) -> int:
    return {"pred": 1, "f16x2": 32}.get(type_) or int(type_[1:])


class Instruction(NamedTuple):
    """Operands hold no blanks. Their forms are:

    `%v3`, `!%v3`, `%tid.x`, `-1`, `0x1F`, `0f3F800000`, `_`, `L2`,
    `{%v1,%v2}`, `%v1|%v2`, `[%v3+-4]` and `[1048576+8]` (an address always has both terms).
    """

    opcode: str
    """With its modifiers, such as `add.s32`. `label` marks the place that its operand names."""
    operands: tuple[str, ...] = ()
    guard: str = ""
    """A predicate, `%v1` or `!%v1`, or nothing."""
    line: int = 0
    """The line of the submission that it came from, or 0."""

    @property
    def name(self) -> str:
        return self.opcode.partition(".")[0]

    def __str__(self) -> str:
        opcode, operands, guard, _ = self
        if opcode == "label":
            return f"{operands[0]}:"
        text = f"{opcode} {','.join(operands)};"
        return f"@{guard} {text}" if guard else text


def opcodes(instructions: Iterable[Instruction]) -> Counter[str]:
    return Counter(map(itemgetter(0), instructions))


@dataclass(frozen=True, slots=True)
class Variable:
    name: str
    """For messages."""
    space: Space
    slot: int
    size: int | None
    """None for dynamic shared memory, which the launch sizes."""
    initial: bytes = b""
    """The first bytes of a `const` or `global` variable. The rest are zero."""

    @property
    def address(self) -> int:
        return self.slot << VARIABLE_BITS


class Parameter(NamedTuple):
    type: str
    size: int


@dataclass(frozen=True, slots=True)
class Program:
    instructions: tuple[Instruction, ...]
    """Calls are inlined, and the instructions are the plain forms of `simplify`."""
    registers: tuple[str, ...]
    """The PTX type of `%v0`, `%v1` and so on."""
    variables: tuple[Variable, ...]
    """Those in the `param` space are the kernel's parameters, in order."""
    parameters: tuple[Parameter, ...]
    unset_registers: tuple[str, ...]
    """Some path reads these before it writes them, so they start as poison."""
    max_threads: int | None
    """From `__launch_bounds__`."""
    fenced_spaces: frozenset[str]
    """Where threads may hand data over by fences and flags, which race tracking can't follow."""

    @property
    def static_shared_bytes(self) -> int:
        return sum(each.size or 0 for each in self.variables if each.space == "shared")

    def digest(self) -> str:
        """A hash that ignores names, lines and the other kernels of a batch."""
        layout = [(each.slot, each.size, each.initial) for each in self.variables]
        code = "\n".join(map(str, self.instructions))
        return sha256(f"{layout} {self.registers} {self.max_threads}\n{code}")
