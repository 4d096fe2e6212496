"""Turns a program's instructions into steps, once for all of its runs."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from pipeline.backends.cpu.instructions.atomics import update_of
from pipeline.backends.cpu.instructions.lookup import operation_of
from pipeline.backends.cpu.instructions.table import DTYPES, Function, raw, reinterpret
from pipeline.backends.cpu.liveness import mark_dead_registers
from pipeline.backends.cpu.registers import Frame
from pipeline.backends.cpu.steps import Code, Kind, Operand, Step
from pipeline.backends.cpu.waves import SPECIAL_REGISTERS
from pipeline.contracts.dtypes import Array
from pipeline.ptx.opcodes import COLLECTIVES, MEMORY, PURE, access_of, has_result, split_address
from pipeline.ptx.parser import parse_integer
from pipeline.ptx.program import Instruction, Program
from pipeline.records.errors import UnsupportedError

_CARRY = "carry"
_SINK = "_"
_STRAIGHT = (Kind.COMPUTE, Kind.ACCESS)
_CONTROL = {"label": Kind.LABEL, "exit": Kind.EXIT, "trap": Kind.TRAP}


def decode(program: Program) -> Code:
    decoder = _Decoder(program)
    for instruction in program.instructions:
        try:
            decoder.add(instruction)
        except (LookupError, ValueError, TypeError) as error:
            opcode = instruction.opcode[:60]
            raise UnsupportedError(f"the instruction `{opcode}` on the CPU") from error
    return decoder.finish()


class _Decoder:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._steps: list[Step] = []
        self._numbers: dict[str, int] = {}
        self._constants: dict[int, Array] = {}
        self._labels: dict[str, int] = {}
        self._jumps: list[tuple[int, str]] = []

    def finish(self) -> Code:
        for place, label in self._jumps:
            step, target = self._steps[place], self._labels[label]
            kinds = (self._steps[index].kind for index in range(place + 1, target))
            step.target = target
            step.is_short = target > place and all(each in _STRAIGHT for each in kinds)
        specials = {n: name for name, n in self._numbers.items() if name in SPECIAL_REGISTERS}
        live = mark_dead_registers(self._steps)
        return Code(self._program, tuple(self._steps), self._constants, specials, live)

    def add(self, instruction: Instruction) -> None:
        name, guard = instruction.name, instruction.guard
        if name == "membar":
            return
        if name in PURE and name != "activemask":
            self._compute(instruction)
        elif name == "bra":
            self._branch(instruction.operands[0], guard, instruction.line)
        elif guard:
            skip = f"skip {len(self._steps)}"
            self._branch(skip, guard[1:] if guard[0] == "!" else f"!{guard}", instruction.line)
            self.add(instruction._replace(guard=""))
            self.add(Instruction("label", (skip,)))
        elif name in _CONTROL:
            self._labels.update(dict.fromkeys(instruction.operands, len(self._steps)))
            self._steps.append(Step(_CONTROL[name], name, instruction.line))
        elif name in MEMORY:
            self._access(instruction)
        else:
            self._together(instruction)

    def _branch(self, label: str, guard: str, line: int) -> None:
        control = self._source(guard.lstrip("!"), "pred") if guard else None
        step = Step(Kind.BRANCH, "bra", line, control=control, is_negated=guard.startswith("!"))
        self._jumps.append((len(self._steps), label))
        self._steps.append(step)

    def _compute(self, instruction: Instruction) -> None:
        results, sources = _parts(instruction.operands[:1]), _parts(instruction.operands[1:])
        results += [_CARRY] * (".cc" in instruction.opcode)
        sources += [_CARRY] * (instruction.name in ("addc", "subc", "madc"))
        step = self._step(Kind.COMPUTE, instruction, results, sources)
        if instruction.guard:
            step.function = _guarded(step.function, step.results)
            step.sources = (self._source(instruction.guard, "pred"), *step.results, *step.sources)
        step.compute = _computation(step)
        self._steps.append(step)

    def _together(self, instruction: Instruction) -> None:
        first = int(has_result(instruction.opcode))
        results = _parts(instruction.operands[:first])
        sources = _parts(instruction.operands[first:])
        if instruction.name in COLLECTIVES or instruction.opcode == "bar.warp.sync":
            step = self._step(Kind.COLLECTIVE, instruction, results, sources[:-1])
            step.control = self._source(sources[-1], "b32")
        else:
            kind = Kind.ACTIVE_MASK if instruction.name == "activemask" else Kind.BARRIER
            step = self._step(kind, instruction, results, sources)
        self._steps.append(step)

    def _step(
        self, kind: Kind, instruction: Instruction, results: list[str], sources: list[str]
    ) -> Step:
        function, inputs, outputs = operation_of(instruction.opcode, len(results), len(sources))
        read = tuple(map(self._source, sources, inputs))
        written = tuple(map(self._result, results, outputs))
        return Step(kind, instruction.opcode, instruction.line, read, written, function=function)

    def _access(self, instruction: Instruction) -> None:
        opcode, operands, _, line = instruction
        access = access_of(opcode)
        results, sources = (
            _parts(operands[: access.address]),
            _parts(operands[access.address + 1 :]),
        )
        given = 0 if access.kind == "load" else 2 if ".cas" in opcode else 1
        counts = (access.address * access.length, given * access.length)
        if (len(results), len(sources)) != counts:
            raise ValueError(opcode)
        if access.kind == "atomic":
            update_of(opcode, True, True)
        base, offset = split_address(operands[access.address])
        read = tuple(self._source(each, access.type) for each in sources)
        written = tuple(self._result(each, access.type) for each in results)
        step = Step(Kind.ACCESS, opcode, line, read, written, self._source(base, "s64"))
        step.access, step.offset = access, offset
        self._steps.append(step)

    def _number(self, name: str) -> int:
        if name.startswith("%v"):
            return int(name[2:])
        return self._numbers.setdefault(name, len(self._program.registers) + len(self._numbers))

    def _source(self, text: str, type_: str) -> Operand:
        dtype = DTYPES[type_]
        if text[0] == "!":
            self._compute(Instruction("not.pred", (f"not {text[1:]}", text[1:])))
            return Operand(self._number(f"not {text[1:]}"), dtype)
        if text[0] in "-0123456789":
            number = self._number(f"{text} {type_}")
            self._constants[number] = _constant(text, type_)
            return Operand(number, dtype)
        if text[0] == "%" and text[1] != "v" and text not in SPECIAL_REGISTERS:
            raise UnsupportedError(f"the register `{text}` on the CPU")
        return Operand(self._number(text), dtype)

    def _result(self, text: str, type_: str) -> Operand:
        if text.startswith("%v"):
            own = DTYPES[self._program.registers[int(text[2:])]]
            dtype = DTYPES[type_] if DTYPES[type_].itemsize == own.itemsize else own
            return Operand(self._number(text), dtype)
        if text not in (_SINK, _CARRY) and not text.startswith("not "):
            raise ValueError(text)
        return Operand(self._number(text), DTYPES[type_])


def _parts(operands: Sequence[str]) -> list[str]:
    """Vectors and pairs become their elements."""
    return [part for each in operands for part in each.strip("{}").replace("|", ",").split(",")]


@lru_cache(maxsize=4096)
def _constant(text: str, type_: str) -> Array:
    dtype, prefix = DTYPES[type_], text.lstrip("-")[:2].lower()
    if prefix in ("0f", "0d"):
        size = 4 if prefix == "0f" else 8
        value = np.array([int(text.lstrip("-")[2:], 16) % 256**size], f"u{size}").view(f"f{size}")
        value = -value if text[0] == "-" else value
    elif dtype.kind == "f" and prefix != "0x":
        value = np.array([float(text)])
    else:
        return reinterpret(np.array([parse_integer(text) % 2**64], np.uint64), dtype)
    with np.errstate(all="ignore"):
        return value.astype(dtype) if dtype.kind == "f" else reinterpret(value, dtype)


def _guarded(function: Function, results: Sequence[Operand]) -> Function:
    """It takes the guard and the results' old values first."""
    count = len(results)

    def chosen(guard: Array, *values: Array) -> Array | list[Array]:
        new = function(*values[count:])
        merged = [
            np.where(guard, raw(reinterpret(value, old.dtype)), raw(old)).view(old.dtype)
            for value, old in zip(new if count > 1 else [new], values[:count], strict=True)
        ]
        return merged if count > 1 else merged[0]

    return chosen


def _computation(step: Step) -> Callable[[Frame], None]:
    """The usual shapes spell out `read` and `write`, because calls are most of their cost."""
    function, sources = step.function, step.sources
    (first, first_type), (second, second_type) = sources[0], sources[-1]
    result, result_type = step.results[0]
    size = result_type.itemsize

    def unary(frame: Frame) -> None:
        a = frame[first]
        value = function(a if a.dtype is first_type else reinterpret(a, first_type))
        frame[result] = value if value.itemsize == size else reinterpret(value, result_type)

    def binary(frame: Frame) -> None:
        a, b = frame[first], frame[second]
        value = function(
            a if a.dtype is first_type else reinterpret(a, first_type),
            b if b.dtype is second_type else reinterpret(b, second_type),
        )
        frame[result] = value if value.itemsize == size else reinterpret(value, result_type)

    def general(frame: Frame) -> None:
        step.store(frame, function(*[each.read(frame) for each in sources]))

    return {(1, 1): unary, (1, 2): binary}.get((len(step.results), len(sources)), general)
