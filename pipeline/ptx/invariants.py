"""Registers that hold one value throughout, which one instruction can give anywhere."""

import re
from collections import Counter

from pipeline.ptx.opcodes import has_result
from pipeline.ptx.program import REGISTER, Instruction, Program

_FIXED = re.compile(r"%n?(?:tid|ctaid)\.[xyz]|%laneid|-?\d\w*")
_PARAMETER_LOAD = re.compile(r"ld\.param\.\w+")


def invariants(program: Program) -> dict[int, Instruction]:
    """By position, the one write of each, in a form that reads no register.

    They are numbers, the thread's place, fixed places in the parameters, and copies of these.
    """
    code = program.instructions
    results = " ".join([each.operands[0] for each in code if has_result(each.opcode)])
    writes = Counter([*REGISTER.findall(results), *program.unset_registers])
    found: dict[int, Instruction] = {}
    by_register: dict[str, Instruction] = {}
    for position, each in enumerate(code):
        if not each.opcode.startswith(("mov", "ld.param")) or each.guard:
            continue
        result, source = each.operands
        if writes[result] != 1 or not _is_well_typed(program, each):
            continue
        if source in by_register and _type(program, source) == _type(program, result):
            original = by_register[source]
            each = original._replace(operands=(result, original.operands[1]))
        elif "%v" in source or not (
            _FIXED.fullmatch(source) or _PARAMETER_LOAD.fullmatch(each.opcode)
        ):
            continue
        found[position] = by_register[result] = each
    return found


def _is_well_typed(program: Program, write: Instruction) -> bool:
    """Others stay where they are, for the assembler to judge."""
    named, held = write.opcode.rpartition(".")[2], _type(program, write.operands[0])
    kinds = {named[0], held[0]} - {"b"}
    return named[1:] == held[1:] and (len(kinds) < 2 or kinds == {"s", "u"})


def _type(program: Program, register: str) -> str:
    return program.registers[int(register[2:])]
