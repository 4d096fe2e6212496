"""Prints a program as PTX in which every access, barrier, collective and loop is guarded."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import NamedTuple
from zlib import crc32

from pipeline.backends.gpu import tables
from pipeline.backends.gpu.tables import Layout
from pipeline.backends.interface import Hazard
from pipeline.ptx.invariants import invariants
from pipeline.ptx.opcodes import COLLECTIVES, MEMORY, PURE, Access, access_of, split_address
from pipeline.ptx.pieces import Piece, cut
from pipeline.ptx.program import VARIABLE_BITS, Instruction, Program, opcodes, register_bits

_FUNCTIONS = """
.extern .shared .align 16 .b8 block_state[];
.extern .func curate_begin(.param .b64 a, .param .b32 b);
.extern .func curate_end(.param .b32 a);
.extern .func curate_stop(.param .b32 a);
.extern .func curate_meet(.param .b32 a, .param .b32 b);
.extern .func (.param .b64 r) curate_access(.param .b64 a, .param .b32 b);
.extern .func (.param .b32 r) curate_lap(.param .b32 a, .param .b32 b);
.extern .func (.param .b32 r) curate_barrier(.param .b32 a, .param .b32 b);
.extern .func (.param .b64 r) curate_shuffle(
  .param .b32 a, .param .b32 b, .param .b32 c, .param .b32 d, .param .b32 e);
"""
_SPACE = re.compile(r"\.(?:relaxed|shared|const|param|local|global)(?=\.)")

_COUNTS = {"%steps": "b32", "%lap": "b32"}
_SCRATCH = {"%wide": "b64", "%word": "b32", "%high": "b32", "%dynamic": "b32", "%flag": "pred"}
REGISTERS = {"%parameters": "b64", "%frame": "b32", **_COUNTS, **_SCRATCH}
"""The guards' own, with their types. A scratch one lives for one guarded instruction."""
_FROM_BLOCK = {
    "%parameters": f"ld.shared.u64 %parameters,[block_state+{tables.JOB_PARAMETERS}];",
    "%frame": f"ld.shared.u32 %frame,[block_state+{tables.BLOCK_LOCAL_FRAME}];",
}
_POISON = f"[block_state+{tables.JOB_POISON}]"
EXIT = "bra END;"
ENDING = "END: call curate_end,(%steps); exit; }"

_OUT_OF_LINE = {
    **dict.fromkeys(("sqrt.rn.f32", "rcp.rn.f32", "rsqrt.approx.f32"), "a"),
    **dict.fromkeys(("ex2.approx.f32", "lg2.approx.f32"), "a"),
    **dict.fromkeys(("div.s32", "div.u32", "rem.s32", "rem.u32", "mul.lo.s64"), "ab"),
    **dict.fromkeys(("div.rn.f32", "div.approx.f32"), "ab"),
    "mad.lo.s64": "abc",
}
"""With their operands. Each grows to dozens of machine instructions, so a call is cheaper."""


class Part(NamedTuple):
    text: str
    piece: Piece
    """Its instructions if it could be a function, or none."""


class Guarded(NamedTuple):
    """A kernel's text is its head, its registers, its start, its parts and ENDING."""

    head: str
    start: str
    parts: list[Part]
    types: dict[str, str]
    """Of the program's registers."""
    invariants: dict[str, str]
    """The parts leave these registers unwritten. Each has a format that writes it."""


def preamble(code: str, architecture: str) -> str:
    lines = [".version 9.0", f".target {architecture}", ".address_size 64", _FUNCTIONS]
    for opcode in (each for each in _OUT_OF_LINE if _function_name(each) in code):
        register, operands = f".reg .{opcode.rpartition('.')[2]}", _OUT_OF_LINE[opcode]
        formals = ",".join(f"{register} {each}" for each in operands)
        body = f"{opcode} r,{','.join(operands)}; ret;"
        lines.append(f".func ({register} r) {_function_name(opcode)}({formals}) {{ {body} }}")
    return "\n".join(lines)


def declarations(types: Mapping[str, str]) -> list[str]:
    by_type: dict[str, list[str]] = {}
    for name, type_ in types.items():
        by_type.setdefault(type_, []).append(name)
    return [f".reg .{type_} {','.join(names)};" for type_, names in by_type.items()]


def counts_of(text: str) -> tuple[list[str], list[str]]:
    """The loop counts that a part reads, and those that it writes."""
    if "%lap" in text:
        return list(_COUNTS), list(_COUNTS)
    return ["%steps"] if EXIT in text else [], []


def fetches(text: str) -> list[str]:
    """What gives a function's text the guards' fixed registers."""
    return [fetch for register, fetch in _FROM_BLOCK.items() if register in text]


def granules(program: Program) -> tuple[int, int]:
    """The smallest access to shared and to global memory. Tracking by that is tracking by byte."""
    used = opcodes(program.instructions)
    accesses = [access_of(each) for each in used if each.partition(".")[0] in MEMORY]
    shared, global_ = (
        min([4, *(each.size for each in accesses if each.space in (space, "generic"))])
        for space in ("shared", "global")
    )
    return shared, global_


def guarded_kernel(name: str, program: Program, layout: Layout) -> Guarded:
    return _Printer(program, layout).kernel(name)


class _Printer:
    def __init__(self, program: Program, layout: Layout) -> None:
        self._program, self._layout = program, layout
        self._variables = {each.slot: each for each in program.variables}
        self._types = {f"%v{n}": type_ for n, type_ in enumerate(program.registers)}
        self._labels: set[str] = set()
        self._barriers = 0

    def kernel(self, name: str) -> Guarded:
        fixed = {n: each for n, each in invariants(self._program).items() if self._is_free(each)}
        rest = [each for n, each in enumerate(self._program.instructions) if n not in fixed]
        parts = [
            Part("\n".join(map(self._instruction, code)), code if is_piece else ())
            for code, is_piece in cut(rest)
        ]
        sources = {
            each.operands[0]: self._instruction(each).replace(each.operands[0], "{}")
            for each in fixed.values()
        }
        head = f".visible .entry {name}(.param .u64 job_address) {{"
        return Guarded(head, "\n".join(self._start()), parts, self._types, sources)

    def _is_free(self, instruction: Instruction) -> bool:
        """It needs no guard, and so may run anywhere."""
        if instruction.name != "ld":
            return True
        base, offset = split_address(instruction.operands[1])
        return self._direct(int(base) + offset, access_of(instruction.opcode)) is not None

    def _start(self) -> Iterator[str]:
        yield f".local .align 16 .b8 frame[{self._layout.local_bytes}];"
        yield ".reg .b64 job; ld.param.u64 job,[job_address]; mov.u32 %frame,frame;"
        yield "call curate_begin,(job,%frame);"
        yield f"{_FROM_BLOCK['%parameters']} mov.u32 %steps,0; mov.u32 %lap,{tables.LAP_STEPS};"
        for register in self._program.unset_registers:
            if (width := register_bits(self._types[register])) == 1:
                yield f"ld.shared.b32 %word,{_POISON}; setp.lt.s32 {register},%word,0;"
            else:
                yield f"ld.shared.b{width} {register},{_POISON};"

    def _instruction(self, instruction: Instruction) -> str:
        opcode, operands, guard, line = instruction
        if _needs_no_guard(opcode) and "%dynamic_smem_size" not in operands:
            return str(instruction)
        name, note = instruction.name, min(line, tables.ANY_LINE) << 16
        if name == "label":
            self._labels.add(operands[0])
        if name in MEMORY:
            steps = self._access(instruction, access_of(opcode), note)
        elif name == "bra" and operands[0] in self._labels:
            return self._loop(instruction, note)
        elif opcode in _OUT_OF_LINE:
            steps = [f"call ({operands[0]}),{_function_name(opcode)},({','.join(operands[1:])});"]
        elif name == "shfl":
            steps = _shuffle(instruction, note)
        elif opcode == "bar.warp.sync" or name in COLLECTIVES:
            kind = len(tables.SHUFFLES) + crc32(opcode.encode()) % 0xFF00
            steps = [f"call curate_meet,({operands[-1]},{note | kind});"]
            steps += [] if name == "bar" else [str(instruction._replace(guard=""))]
        elif name in ("bar", "barrier"):
            steps = self._barrier(instruction, note)
        elif name in ("exit", "trap"):
            steps = [EXIT if name == "exit" else f"call curate_stop,({note | Hazard.TRAP});"]
        elif "%dynamic_smem_size" in operands:
            steps = [f"ld.shared.u32 %dynamic,[block_state+{tables.JOB_DYNAMIC_SHARED}];"]
            steps.append(str(instruction._replace(guard="")).replace("_smem_size", ""))
        else:
            return str(instruction)
        return " ".join([f"@{guard} {step}" for step in steps] if guard else steps)

    def _loop(self, instruction: Instruction, note: int) -> str:
        guard = f"@{instruction.guard} " if instruction.guard else ""
        return (
            f"{guard}add.u32 %steps,%steps,1; setp.gt.u32 %flag,%steps,%lap; "
            f"@%flag call (%lap),curate_lap,(%steps,{note}); {instruction}"
        )

    def _barrier(self, instruction: Instruction, note: int) -> list[str]:
        self._barriers += 1
        note |= self._barriers if instruction.name == "bar" else 0
        if not instruction.operands:
            return [f"call (%word),curate_barrier,(0,{note});"]
        result, predicate = instruction.operands
        choices = "0,1" if predicate.startswith("!") else "1,0"
        ending = {
            "popc": [f"and.b32 {result},%word,65535;"],
            "and": [f"setp.lt.u32 {result},%word,65536;"],
            "or": ["and.b32 %word,%word,65535;", f"setp.ne.u32 {result},%word,0;"],
        }[instruction.opcode.split(".")[2]]
        call = f"call (%word),curate_barrier,(%word,{note});"
        return [f"selp.u32 %word,{choices},{predicate.lstrip('!')};", call, *ending]

    def _access(self, instruction: Instruction, access: Access, note: int) -> list[str]:
        operands = list(instruction.operands)
        base, offset = split_address(operands[access.address])

        def at(space: str, address: str) -> str:
            operands[access.address] = f"[{address}]"
            return f"{_in_space(instruction.opcode, space)} {','.join(operands)};"

        if not base.startswith("%"):
            address = (int(base) + offset) % 2**64
            if direct := self._direct(address, access):
                return [at(*direct)]
            steps, pointer = [], str(address)
        elif register_bits(self._types[base]) == 32:
            steps = [f"add.u32 %word,{base},{offset};", "cvt.u64.u32 %wide,%word;"]
            pointer = "%wide"
        else:
            steps, pointer = (
                ([f"add.s64 %wide,{base},{offset};"], "%wide") if offset else ([], base)
            )
        call = f"call (%wide),curate_access,({pointer},{note | _facts(access)});"
        if access.kind == "store":
            return [*steps, at(".local", "%frame"), call]
        watches = access.kind == "load" and (access.shares or self._program.fenced_spaces)
        return [*steps, call, at(".volatile" if watches else "", "%wide")]

    def _direct(self, address: int, access: Access) -> tuple[str, str] | None:
        """A fixed place in a parameter, or a store to a fixed place in a frame, needs no guard."""
        slot, offset = divmod(address, 1 << VARIABLE_BITS)
        variable = self._variables.get(slot)
        if not variable or offset + access.size > (variable.size or 0) or offset % access.size:
            return None
        start = self._layout.starts[slot] + offset
        if (variable.space, access.space, access.kind) == ("param", "param", "load"):
            return ".global", f"%parameters+{start}"
        if (variable.space, access.space, access.kind) == ("local", "local", "store"):
            return ".local", f"%frame+{start}"
        return None


@cache
def _needs_no_guard(opcode: str) -> bool:
    return opcode.partition(".")[0] in PURE and opcode not in _OUT_OF_LINE


def _function_name(opcode: str) -> str:
    return opcode.replace(".", "_")


@cache
def _in_space(opcode: str, space: str) -> str:
    name, _, rest = _SPACE.sub("", opcode).partition(".")
    return f"{name}{space}.{rest}"


@cache
def _facts(access: Access) -> int:
    """The hardware has vector atomics in global memory only."""
    space = "global" if access.kind == "atomic" and access.length > 1 else access.space
    kind = tables.KINDS.index(access.kind)
    return tables.SPACES.index(space) << 8 | access.shares << 7 | kind << 5 | access.size


def _shuffle(instruction: Instruction, note: int) -> list[str]:
    results, value, *rest = instruction.operands
    result, _, predicate = results.partition("|")
    note |= tables.SHUFFLES.index(instruction.opcode.split(".")[2])
    steps = [
        f"mov.b32 %word,{value};",
        f"call (%wide),curate_shuffle,(%word,{','.join(rest)},{note});",
        f"mov.b64 {{{result},%high}},%wide;",
    ]
    return [*steps, f"setp.ne.u32 {predicate},%high,0;"] if predicate else steps
