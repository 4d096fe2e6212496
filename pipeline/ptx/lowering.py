"""Lowers one entry of a module to a program: scopes resolved, calls inlined."""

import math
import re
import sys
from functools import lru_cache

from pipeline.ptx.flow import fenced_spaces, mark_peeks, tidy_labels, unset_registers
from pipeline.ptx.frames import split_frame
from pipeline.ptx.opcodes import PURE
from pipeline.ptx.parser import LOCATION, Block, Module, parse_declaration
from pipeline.ptx.program import Instruction, Parameter, Program
from pipeline.ptx.simplify import simplify
from pipeline.ptx.symbols import Scope, Symbols
from pipeline.records.errors import UnsupportedError

MAX_INSTRUCTIONS = 50_000
MAX_CALL_DEPTH = 16

_INSTRUCTION = re.compile(
    r"(?:@\s*(!?)\s*([%$A-Za-z_][\w$]*)\s+)?([a-z]\w*(?:\s*\.[\w:]+)*)\s*(.*)", re.DOTALL
)
_OPERAND = re.compile(r"\{[^}]*\}|\[[^\]]*\]|[^,]+")
_CALL = re.compile(r"(?:\((.*?)\),)?([\w$]+)(?:,\((.*)\))?")
_PARAMETER = re.compile(r"[$A-Za-z_][\w$]*")
_BOUND = re.compile(r"\.(?:maxntid|reqntid)\s+([\d,\s]+)")

_Place = tuple[str, ...]
"""A file's number, a line and a column."""


def lower(module: Module, entry: str, source_file: str) -> Program:
    """`source_file` is the name under which the submission's lines appear."""
    try:
        return _Lowering(module, source_file).program(entry)
    except (ValueError, LookupError, StopIteration) as error:
        raise UnsupportedError("an instruction whose operands we can't read") from error
    except RecursionError:
        raise UnsupportedError("scopes and calls that nest this deeply") from None


class _Lowering:
    def __init__(self, module: Module, source_file: str) -> None:
        self._module = module
        self._own_files = {n for n, path in module.files.items() if path.endswith(source_file)}
        self._symbols = Symbols()
        self._globals = Scope(self._symbols, module)
        self._out: list[Instruction] = []
        self._lines: dict[_Place, int] = {}
        self._line = 0
        self._returns: list[str] = []
        self._tables: dict[str, list[str]] = {}

    def program(self, entry: str) -> Program:
        function = self._module.functions[entry]
        if "cluster" in function.limits:
            raise UnsupportedError("thread-block clusters")
        scope = Scope(self._symbols, self._globals)
        declared = [parse_declaration(text) for text in function.parameters]
        for each in declared:
            scope[each.name] = self._symbols.address(each._replace(name="", space="param"))
        self._block(split_frame(function.body), scope)
        instructions = mark_peeks(tidy_labels([*self._out, Instruction("exit")]))
        bound = _BOUND.search(function.limits)
        return Program(
            tuple(instructions),
            tuple(self._symbols.registers),
            tuple(self._symbols.variables),
            tuple(Parameter(each.type, each.size or 0) for each in declared),
            unset_registers(instructions),
            math.prod(map(int, bound[1].split(","))) if bound else None,
            fenced_spaces(instructions, self._symbols.has_volatile),
        )

    def _block(self, block: Block, outer: Scope) -> None:
        scope = outer
        texts = [item for item in block if isinstance(item, str)]
        labels = [text[:-1].strip() for text in texts if text[-1] == ":"]
        if labels or any(text[0] == "." for text in texts):
            scope = Scope(self._symbols, outer)
            scope |= {label: self._symbols.label() for label in labels}
        for item in block:
            if isinstance(item, list):
                self._block(item, scope)
            elif item[0] == ".":
                self._directive(item, scope)
            elif item[-1] == ":":
                self._out.append(Instruction("label", (scope[item[:-1].strip()],)))
            else:
                self._instruction(item, scope)
        if len(self._out) > MAX_INSTRUCTIONS:
            raise UnsupportedError(f"a kernel of more than {MAX_INSTRUCTIONS:,} instructions")

    def _directive(self, text: str, scope: Scope) -> None:
        if location := _location(text):
            self._locate(*location)
        elif text.startswith(".reg"):
            scope.declare_registers(text)
        elif text.startswith(".branchtargets"):
            targets = text.replace(",", " ").split()[1:]
            self._tables[self._out.pop().operands[0]] = [scope[name] for name in targets]
        elif not text.startswith(".pragma"):
            declared = parse_declaration(text)
            if declared.space == "param":
                declared = declared._replace(space="local")
            scope.declare_variable(declared)

    def _locate(self, place: _Place, caller: _Place | None) -> None:
        """Code from a header counts as the submission's line that it was inlined into."""
        if place[0] in self._own_files:
            self._line = int(place[1]) or self._line
        elif caller:
            self._line = self._lines.get(caller, self._line)
        self._lines[place] = self._line

    def _instruction(self, text: str, scope: Scope) -> None:
        negated, predicate, opcode, written, is_pure = _split(text)
        guard = negated + scope[predicate] if predicate else ""
        if not is_pure and opcode.startswith("call"):
            self._call(",".join(written), guard, scope)
            return
        operands = tuple(map(scope.__getitem__, written))
        instruction = Instruction(opcode, operands, guard, self._line)
        if is_pure:
            self._out.append(instruction)
        elif opcode in ("ret", "ret.uni"):
            target = tuple(self._returns[-1:])
            self._out.append(Instruction("bra" if target else "exit", target, guard, self._line))
        elif opcode.startswith("brx.idx") and not guard:
            self._switch(operands[0], self._tables[operands[1]])
        else:
            if ".param" in opcode and (self._returns or not self._is_kernel_parameter(operands)):
                instruction = instruction._replace(opcode=opcode.replace(".param", ".local"))
            self._out += simplify(instruction, self._symbols)

    def _is_kernel_parameter(self, operands: tuple[str, ...]) -> bool:
        """A call's parameters are local variables here, and always named outright."""
        bases = [operand[1:].partition("+")[0] for operand in operands if operand[0] == "["]
        if not bases or not bases[0].isdigit():
            return True
        address = int(bases[0])
        return any(v.address == address and v.space == "param" for v in self._symbols.variables)

    def _switch(self, index: str, targets: list[str]) -> None:
        chosen = self._symbols.register("pred")
        for number, target in enumerate(targets):
            self._out.append(Instruction("setp.eq.u32", (chosen, index, str(number))))
            self._out.append(Instruction("bra", (target,), chosen, self._line))
        self._out.append(Instruction("trap", line=self._line))

    def _call(self, text: str, guard: str, scope: Scope) -> None:
        match = _CALL.fullmatch(text)
        if match is None or guard:
            raise UnsupportedError("a call through a pointer")
        results, name, arguments = match.groups("")
        if name == "vprintf":
            return
        if name == "__assertfail":
            self._out.append(Instruction("trap", line=self._line))
            return
        if name not in self._module.functions:
            raise UnsupportedError(f"a call to `{name[:60]}`")
        if len(self._returns) == MAX_CALL_DEPTH:
            raise UnsupportedError(f"recursion, or calls more than {MAX_CALL_DEPTH} deep")
        function = self._module.functions[name]
        inner = Scope(self._symbols, self._globals)
        given = [each for each in f"{results},{arguments}".split(",") if each]
        if not all(map(_PARAMETER.fullmatch, given)):
            raise UnsupportedError("a call whose arguments are no declared parameters")
        for formal, actual in zip(function.results + function.parameters, given, strict=True):
            inner[parse_declaration(formal).name] = scope[actual]
        line = self._line
        self._returns.append(self._symbols.label())
        self._block(split_frame(function.body), inner)
        self._out.append(Instruction("label", (self._returns.pop(),)))
        self._line = line


@lru_cache(maxsize=1 << 12)
def _location(text: str) -> tuple[_Place, _Place | None] | None:
    """The place that a `.loc` names, and where it was inlined."""
    if not LOCATION.fullmatch(text):
        return None
    words = text.replace(",", " ").split()
    return tuple(words[1:4]), tuple(words[-3:]) if len(words) > 4 else None


@lru_cache(maxsize=1 << 13)
def _split(text: str) -> tuple[str, str, str, tuple[str, ...], bool]:
    """The guard's sign and name, the opcode, the operands, and whether it is PURE.

    The cache is small enough to stay in the processor's, which pays more than further hits.
    """
    match = _INSTRUCTION.fullmatch(text)
    if match is None:
        raise UnsupportedError(f"the statement `{' '.join(text.split())[:60]}`")
    negated, predicate, opcode, operands = match.groups("")
    opcode = sys.intern("".join(opcode.split()))
    written = tuple(map(sys.intern, _OPERAND.findall("".join(operands.split()))))
    return negated, predicate, opcode, written, opcode.partition(".")[0] in PURE
