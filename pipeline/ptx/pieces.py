"""Cuts a program into pieces that could each be a function: no jump enters or leaves one.

Cuts follow the code near them, so programs that differ in one place have their other pieces in
common.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from zlib import crc32

from pipeline.ptx.flow import unset_registers, written_registers
from pipeline.ptx.program import Instruction, opcodes

USUAL_LENGTH = 30
LONGEST_DETOUR = 100
"""A loop or branch past the usual length starts a piece. One past this is cut inside, and its own
jumps and labels are left over."""

Piece = Sequence[Instruction]

_JUMPS = ("bra", "label")


def cut(instructions: Sequence[Instruction]) -> Iterator[tuple[Piece, bool]]:
    """The program in order, with whether each part is a piece or was left over."""
    if any(map(_needs_its_context, opcodes(instructions))):
        yield instructions, False
        return
    code = _with_direct_exits(instructions)
    spans = _spans(code)
    start = 0
    while start < len(code):
        end = _end_of_piece(code, spans, start)
        yield code[start : max(end, start + 1)], end > start
        start = max(end, start + 1)


def interface(piece: Piece, used_elsewhere: Collection[str]) -> tuple[list[str], list[str]]:
    """The registers that a piece takes, and those that it gives back.

    It takes what it may give back unwritten, and gives back what its next turn may read.
    """
    wanted = {*used_elsewhere, *unset_registers(piece)}
    results = [each for each in written_registers(piece) if each in wanted]
    return list(unset_registers([*piece, Instruction("st", tuple(results))])), results


def _needs_its_context(opcode: str) -> bool:
    """The carry doesn't cross a call, and a call may change where lanes meet again."""
    return ".cc" in opcode or opcode.startswith(("addc", "subc", "madc", "activemask"))


def _with_direct_exits(instructions: Sequence[Instruction]) -> list[Instruction]:
    """A jump to the end would tie all that follows it into one piece."""
    code = list(instructions)
    ends: set[str] = set()
    while code and (code[-1].opcode == "label" or code[-1][:3] == ("exit", (), "")):
        ends.update(code.pop().operands)
    for position, each in enumerate(code):
        if each.opcode == "bra" and each.operands[0] in ends:
            code[position] = each._replace(opcode="exit", operands=())
    return code


def _spans(code: Sequence[Instruction]) -> dict[int, tuple[int, int]]:
    """For each jump and label, the first and last place that names its label."""
    places: dict[str, list[int]] = {}
    for position, each in enumerate(code):
        if each.opcode in _JUMPS:
            places.setdefault(each.operands[0], []).append(position)
    return {position: (some[0], some[-1]) for some in places.values() for position in some}


def _end_of_piece(
    code: Sequence[Instruction], spans: dict[int, tuple[int, int]], start: int
) -> int:
    end = reach = start
    for position in range(start, len(code)):
        if span := spans.get(position):
            reach = max(reach, span[1])
            if span[0] < start or reach - end >= (USUAL_LENGTH if end > start else LONGEST_DETOUR):
                break
        if position >= reach:
            end = position + 1
            if end - start >= USUAL_LENGTH and end < len(code):
                before, after = code[position], code[end]
                if _is_seam(before.opcode, after.opcode, before.line != after.line):
                    break
    return end


@cache
def _is_seam(before: str, after: str, starts_line: bool) -> bool:
    """Few values are in flight after a jump, a barrier or a store. Other seams are by lot."""
    if before.startswith((*_JUMPS, "bar")):
        return True
    return starts_line and (before.startswith("st") or crc32(f"{before}{after}".encode()) % 8 == 0)
