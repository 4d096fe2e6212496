"""Facts that follow from a program's control flow."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import or_

from pipeline.ptx.opcodes import MEMORY, access_of, has_result, split_address
from pipeline.ptx.program import REGISTER, Instruction, opcodes

_COPIES_FOLLOWED = 4


@dataclass(slots=True)
class _Block:
    label: str | None
    reads: int
    writes: int
    jump: str | None = None
    falls_through: bool = True
    live: int = 0


def tidy_labels(instructions: Sequence[Instruction]) -> list[Instruction]:
    """Drop the labels that nothing jumps to, and number the rest in order."""
    jumps = {n: each for n, each in enumerate(instructions) if each.opcode in ("bra", "label")}
    used = {each.operands[0] for each in jumps.values() if each.opcode == "bra"}
    placed = (each.operands[0] for each in jumps.values() if each.opcode == "label")
    names = {old: f"L{n}" for n, old in enumerate(label for label in placed if label in used)}
    tidy: list[Instruction | None] = list(instructions)
    for position, (opcode, operands, guard, line) in jumps.items():
        is_used = operands[0] in used
        tidy[position] = (
            Instruction(opcode, (names[operands[0]],), guard, line) if is_used else None
        )
    return list(filter(None, tidy))


def unset_registers(instructions: Sequence[Instruction]) -> tuple[str, ...]:
    """The registers that are live at the entry."""
    blocks = _blocks(instructions)
    by_label = {block.label: block for block in blocks}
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
    writes = (_bits(each.operands[0]) for each in instructions if has_result(each.opcode))
    return _names(reduce(or_, writes, 0))


def mark_peeks(instructions: list[Instruction]) -> list[Instruction]:
    """Mark as atomic a load that only prepares an atomic on the same address.

    A compare-and-swap loop starts with one, and so does `if (v > *p) atomicMax(p, v)`.
    """
    if not any(each.startswith(("atom.", "red.")) for each in opcodes(instructions)):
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
    if "membar.gl" not in opcodes(instructions):
        return frozenset()
    accesses = (access_of(each.opcode) for each in instructions if each.name in MEMORY)
    flags = has_volatile or any(each.shares and each.space != "global" for each in accesses)
    return frozenset({"global", "shared"} if flags else {"global"})


def _blocks(instructions: Sequence[Instruction]) -> list[_Block]:
    blocks = []
    label, reads, writes = None, 0, 0
    for opcode, operands, guard, _ in instructions:
        if opcode == "label":
            blocks.append(_Block(label, reads, writes))
            label, reads, writes = operands[0], 0, 0
            continue
        read = _bits(guard) if guard else 0
        for each in operands[(results := has_result(opcode)) :]:
            read |= _bits(each)
        reads |= read ^ (read & writes)
        if results and operands and not guard:
            writes |= _bits(operands[0])
        if opcode in ("bra", "exit", "trap"):
            jump = operands[0] if opcode == "bra" else None
            blocks.append(_Block(label, reads, writes, jump, falls_through=bool(guard)))
            label, reads, writes = None, 0, 0
    return [*blocks, _Block(label, reads, writes)]


@lru_cache(maxsize=1 << 14)
def _bits(operand: str) -> int:
    return sum(1 << int(name[2:]) for name in set(REGISTER.findall(operand)))


def _names(bits: int) -> tuple[str, ...]:
    return tuple(f"%v{one.start()}" for one in re.finditer("1", f"{bits:b}"[::-1]))
