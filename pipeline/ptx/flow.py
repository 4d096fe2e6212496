"""Facts that follow from a program's control flow."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from operator import or_

from pipeline.ptx.opcodes import MEMORY, access_of, has_result, split_address
from pipeline.ptx.program import Instruction

_REGISTER = re.compile(r"%v(\d+)")
_COPIES_FOLLOWED = 4


@dataclass(slots=True)
class _Block:
    reads: int = 0
    writes: int = 0
    live: int = 0
    jump: str | None = None
    falls_through: bool = True
    labels: list[str] = field(default_factory=list)


def tidy_labels(instructions: Sequence[Instruction]) -> list[Instruction]:
    """Drop the labels that nothing jumps to, and number the rest in order."""
    used = {each.operands[0] for each in instructions if each.opcode == "bra"}
    placed = (each.operands[0] for each in instructions if each.opcode == "label")
    names = {old: f"L{n}" for n, old in enumerate(label for label in placed if label in used)}
    tidy = []
    for each in instructions:
        if each.opcode not in ("bra", "label"):
            tidy.append(each)
        elif each.opcode == "bra" or each.operands[0] in used:
            tidy.append(each._replace(operands=(names[each.operands[0]],)))
    return tidy


def unset_registers(instructions: Sequence[Instruction]) -> tuple[str, ...]:
    """The registers that are live at the entry."""
    blocks = _blocks(instructions)
    by_label = {label: block for block in blocks for label in block.labels}
    changed = True
    while changed:
        changed, following = False, 0
        for block in reversed(blocks):
            after = following if block.falls_through else 0
            after |= by_label[block.jump].live if block.jump else 0
            following = block.reads | (after & ~block.writes)
            changed |= following != block.live
            block.live = following
    return _names(blocks[0].live)


def written_registers(instructions: Sequence[Instruction]) -> tuple[str, ...]:
    """Those that an instruction may write, whatever its guard."""
    writes = (_registers(each.opcode, each.operands, "")[1] for each in instructions)
    return _names(reduce(or_, writes, 0))


def mark_peeks(instructions: list[Instruction]) -> list[Instruction]:
    """Mark as atomic a load that only prepares an atomic on the same address.

    A compare-and-swap loop starts with one, and so does `if (v > *p) atomicMax(p, v)`.
    """
    if not any(each.name in ("atom", "red") for each in instructions):
        return instructions
    copies = {each.operands[0]: each.operands[1] for each in instructions if each.name == "mov"}

    def place(operand: str) -> tuple[str, int]:
        base, offset = split_address(operand)
        for _ in range(_COPIES_FOLLOWED):
            base = copies.get(base, base)
        return ("", int(base) + offset) if base.isdigit() else (base, offset)

    ahead: set[tuple[str, int]] = set()
    marked = []
    for each in reversed(instructions):
        name = each.name
        if name in ("atom", "red"):
            ahead.add(place(each.operands[access_of(each.opcode).address]))
        elif name in ("bar", "barrier"):
            ahead.clear()
        elif name == "ld" and place(each.operands[1]) in ahead and "relaxed" not in each.opcode:
            each = each._replace(opcode=f"ld.relaxed{each.opcode[2:]}")
        marked.append(each)
    return marked[::-1]


def fenced_spaces(instructions: Sequence[Instruction], has_volatile: bool) -> frozenset[str]:
    """With a fence, any global store may be a flag. A shared flag is atomic or volatile."""
    if not any(each.opcode == "membar.gl" for each in instructions):
        return frozenset()
    accesses = (access_of(each.opcode) for each in instructions if each.name in MEMORY)
    flags = has_volatile or any(each.shares and each.space != "global" for each in accesses)
    return frozenset({"global", "shared"} if flags else {"global"})


def _blocks(instructions: Sequence[Instruction]) -> list[_Block]:
    blocks = [_Block()]
    for each in instructions:
        block = blocks[-1]
        if each.opcode == "label":
            blocks.append(_Block(labels=[each.operands[0]]))
            continue
        reads, writes = _registers(each.opcode, each.operands, each.guard)
        block.reads |= reads & ~block.writes
        block.writes |= writes
        if each.opcode in ("bra", "exit", "trap"):
            block.jump = each.operands[0] if each.opcode == "bra" else None
            block.falls_through = bool(each.guard)
            blocks.append(_Block())
    return blocks


@lru_cache(maxsize=1 << 16)
def _registers(opcode: str, operands: tuple[str, ...], guard: str) -> tuple[int, int]:
    """Bit sets of what is read and what is surely written."""
    results = int(has_result(Instruction(opcode)))
    reads = _bits(" ".join((guard, *operands[results:])))
    return reads, 0 if guard else _bits(" ".join(operands[:results]))


def _bits(text: str) -> int:
    return sum(1 << int(number) for number in set(_REGISTER.findall(text)))


def _names(bits: int) -> tuple[str, ...]:
    return tuple(f"%v{n}" for n, bit in enumerate(reversed(f"{bits:b}")) if bit == "1")
