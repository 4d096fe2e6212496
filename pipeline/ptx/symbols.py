"""Gives each name in a function its canonical register, label or virtual address."""

import re
from collections import Counter
from functools import cache, lru_cache
from typing import cast

from pipeline.ptx.parser import Declaration, Module, parse_declaration, parse_integer
from pipeline.ptx.program import MAX_VARIABLE_BYTES, SLOTS, Space, Variable
from pipeline.records.errors import UnsupportedError

_SPECIAL = re.compile(
    r"%(?:n?tid|n?ctaid)\.[xyz]|%(?:laneid|warpid|lanemask_(?:eq|l[et]|g[et]))"
    r"|%(?:dynamic_smem_size|clock|clock64|globaltimer|smid|nsmid)|_"
)
_NAME = re.compile(r"(?<![\w.$%])([%$A-Za-z_][\w$]*(?:\.[xyz]\b)?)")
_PLAIN = re.compile(r"[\w%$.,|!+\-{}\[\]]*")
_REGISTERS = re.compile(r"\.reg\s*\.(pred|f16x2|[bsuf](?:8|16|32|64))\s*(.*)", re.DOTALL)


class Symbols:
    """What a program uses, numbered in the order of first use."""

    def __init__(self) -> None:
        self.registers: list[str] = []
        self.variables: list[Variable] = []
        self.has_volatile = False
        """An access to shared memory may be volatile."""
        self._counts: Counter[str] = Counter()
        self._dynamic_shared = ""

    def register(self, type_: str) -> str:
        name = _register_name(len(self.registers))
        self.registers.append(type_)
        return name

    def label(self) -> str:
        self._counts["label"] += 1
        return f"L{self._counts['label']}"

    def address(self, declared: Declaration) -> str:
        """All arrays in dynamic shared memory are one variable."""
        if declared.size is None and declared.space == "shared":
            self._dynamic_shared = self._dynamic_shared or self._add("", declared)
            return self._dynamic_shared
        if declared.size is None or declared.size > MAX_VARIABLE_BYTES:
            raise UnsupportedError(f"a variable of more than {MAX_VARIABLE_BYTES:,} bytes")
        return self._add(_source_name(declared.name), declared)

    def _add(self, name: str, declared: Declaration) -> str:
        space = cast(Space, declared.space)
        if self._counts[space] == len(SLOTS[space]):
            raise UnsupportedError(f"more than {len(SLOTS[space])} {space} variables")
        slot = SLOTS[space][self._counts[space]]
        self._counts[space] += 1
        self.variables.append(Variable(name, space, slot, declared.size, declared.initial))
        return str(self.variables[-1].address)


class Scope(dict[str, str]):
    """Maps a name or an operand to its canonical text, and allots that on first use."""

    def __init__(self, symbols: Symbols, outer: "Scope | Module") -> None:
        self._symbols = symbols
        self._outer = outer
        self._registers: dict[str, str] = {}
        self._families: dict[str | None, str] = {}
        self._variables: dict[str, Declaration] = {}

    def declare_registers(self, statement: str) -> None:
        match = _REGISTERS.fullmatch(statement)
        if match is None:
            raise UnsupportedError(f"the declaration `{statement[:60]}`")
        for item in match[2].split(","):
            name, numbered, _ = item.strip().partition("<")
            (self._families if numbered else self._registers)[name] = match[1]

    def declare_variable(self, declared: Declaration) -> None:
        self._variables[declared.name] = declared

    def __missing__(self, name: str) -> str:
        family, pieces = _read(name)
        if pieces:
            resolved = list(pieces)
            resolved[1::2] = map(self.__getitem__, pieces[1::2])
            text = _folded("".join(resolved))
        elif type_ := self._registers.get(name) or self._families.get(family):
            text = self._symbols.register(type_)
        elif name in self._variables:
            text = self._symbols.address(self._variables[name])
        elif isinstance(self._outer, Scope):
            text = self._outer[name]
        elif name in self._outer.variables:
            text = self._symbols.address(parse_declaration(self._outer.variables[name]))
        elif _SPECIAL.fullmatch(name):
            text = name
        elif name == "WARP_SZ":
            text = "32"
        else:
            raise UnsupportedError(f"the symbol `{name[:60]}`")
        self[name] = text
        return text


@cache
def _register_name(number: int) -> str:
    """One object for each, which is quick to hash and to compare."""
    return f"%v{number}"


@lru_cache(maxsize=1 << 13)
def _read(operand: str) -> tuple[str | None, list[str]]:
    """A numbered name's family, or the pieces of what is no name, with its names at odd places."""
    if _NAME.fullmatch(operand):
        return operand.rstrip("0123456789") if operand[-1].isdigit() else None, []
    pieces = _NAME.split(operand)
    if any("%" in piece for piece in pieces[::2]):
        # Left unresolved, it could name a register of the guards.
        raise UnsupportedError(f"the operand `{operand[:60]}`")
    if not _PLAIN.fullmatch(operand):
        raise UnsupportedError("a constant expression among an instruction's operands")
    return None, pieces


@lru_cache(maxsize=1 << 13)
def _folded(text: str) -> str:
    if text[0] == "[":
        base, offset = re.split(r"\+|(?=-)|$", text[1:-1], maxsplit=1)
        base = base if base.startswith("%v") else str(parse_integer(base))
        return f"[{base}+{parse_integer(offset or '0')}]"
    if re.fullmatch(r"\d+\+-?\d+", text):
        return str(sum(map(int, text.split("+"))))
    return text


def _source_name(symbol: str) -> str:
    """The last identifier of a mangled name. The compiler's own names say nothing."""
    if not symbol.startswith("_Z"):
        return "" if symbol.startswith(("__", "$")) else symbol
    plain = re.sub(r"_\d$", "", symbol)
    for match in reversed(list(re.finditer(r"E(\d+)(?=[A-Za-z_])", plain))):
        if match.end() + int(match[1]) == len(plain):
            return plain[match.end() :]
    return ""
