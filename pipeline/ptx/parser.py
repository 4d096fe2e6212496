"""Splits a PTX module into functions, declarations and statements."""

import re
import struct
from dataclasses import dataclass
from typing import NamedTuple

from pipeline.records.errors import UnsupportedError

MAX_NESTING = 64

Block = list["str | Block"]
"""Statements without their semicolons, labels with their colons, and nested scopes."""

_COMMENT = re.compile(r'//[^\n]*|/\*.*?\*/|"[^"\n]*"', re.DOTALL)
_TOP_LEVEL = re.compile(
    r"""[\s\0]*(?:
        \.file\s+(?P<number>\d+)\s+"(?P<file>[^"\n]*)"(?:\s*,\s*\d+)*
      | \.(?:version|target|address_size)[^\n]*
      | \.section[^{]*\{[^}]*\}
      | (?:\.(?:visible|weak|extern)\s+)*\.(?:entry|func)\s*(?:\((?P<result>[^)]*)\))?
        \s*(?P<function>[\w$]+)\s*(?:\((?P<parameters>[^)]*)\))?(?P<limits>[^{;]*)(?P<end>[{;])
      | (?P<variable>[^;=\[]*?(?P<name>[\w$]+)\s*(?:[\[=][^;]*)?);
    )""",
    re.VERBOSE,
)
LOCATION = re.compile(r"\.loc\s[\d \t]+(?:,\s*function_name\s+[\w$+]+\s*,\s*inlined_at[\d \t]+)?")
"""The one statement that ends without a semicolon."""
_STATEMENT = re.compile(rf"\s*+(?:({LOCATION.pattern}|[{{}}]|[\w$]++\s*+:(?!:))|([^;]*+);)")
_DECLARATION = re.compile(
    r"(?P<words>(?:\.[\w:]+\s*(?:\d+\s+)?)+)(?P<name>[\w$%]+)\s*"
    r"(?P<extents>(?:\[\s*\d*\s*\]\s*)*)(?:=(?P<values>.*))?",
    re.DOTALL,
)
_TYPE = re.compile(r"\.((?:[bsuf]|bf)(8|16|32|64|128))\b")
_SPACE = re.compile(r"\.(shared|const|param|local|global)\b")


class Declaration(NamedTuple):
    name: str
    space: str
    type: str
    size: int | None
    """None for an array of unknown size."""
    initial: bytes


@dataclass(frozen=True, slots=True)
class Function:
    parameters: tuple[str, ...]
    """Their declarations."""
    results: tuple[str, ...]
    limits: str
    """Directives such as `.maxntid`."""
    body: Block


@dataclass(frozen=True, slots=True)
class Module:
    functions: dict[str, Function]
    variables: dict[str, str]
    """Declarations by name, parsed on use: headers bring thousands that nothing needs."""
    files: dict[str, str]
    """File names by their number in `.loc`."""


def parse_module(text: str) -> Module:
    text = _COMMENT.sub(_if_string, text).rstrip("\0 \t\n")
    module = Module({}, {}, {})
    position = 0
    while position < len(text):
        match = _TOP_LEVEL.match(text, position)
        if match is None:
            raise UnsupportedError("a PTX directive that we don't know")
        position = match.end()
        if match["file"] is not None:
            module.files[match["number"]] = match["file"]
        elif match["variable"]:
            module.variables[match["name"]] = match["variable"]
        elif match["end"] == "{":
            body, position = _parse_block(text, position, 0)
            module.functions[match["function"]] = Function(
                _items(match["parameters"]), _items(match["result"]), match["limits"], body
            )
    return module


def parse_declaration(text: str) -> Declaration:
    match = _DECLARATION.fullmatch(text.strip())
    space = match and _SPACE.search(match["words"])
    element = match and _TYPE.search(match["words"])
    if not (match and space and element):
        raise UnsupportedError(f"the declaration `{' '.join(text.split())[:60]}`")
    width = int(element[2]) // 8
    size: int | None = width
    for extent in re.findall(r"\.v(\d)\b", match["words"]) + match["extents"].split("[")[1:]:
        count = extent.strip("] \t\n")
        size = size * int(count) if size and count else None
    values = re.findall(r"[^\s,{}]+", match["values"] or "")
    initial = b"".join(_value_bytes(value, width) for value in values)
    return Declaration(match["name"], space[1], element[1], size, initial)


def parse_integer(text: str) -> int:
    """A PTX integer literal."""
    digits = text.rstrip("uU")
    try:
        return int(digits, 8 if re.fullmatch(r"-?0\d+", digits) else 0)
    except ValueError:
        raise UnsupportedError(f"the expression `{text[:60]}`") from None


def _value_bytes(value: str, width: int) -> bytes:
    if value[:2].lower() in ("0f", "0d"):
        value = f"0x{value[2:]}"
    return struct.pack("<Q", parse_integer(value) % 2**64)[:width]


def _if_string(match: re.Match[str]) -> str:
    return match[0] if match[0][0] == '"' else ""


def _items(text: str | None) -> tuple[str, ...]:
    return tuple(item.strip() for item in (text or "").split(",") if item.strip())


def _parse_block(text: str, position: int, depth: int) -> tuple[Block, int]:
    block: Block = []
    while depth < MAX_NESTING and (match := _STATEMENT.match(text, position)):
        position = match.end()
        statement = match[1] or match[2]
        if statement == "}":
            return block, position
        if statement == "{":
            inner, position = _parse_block(text, position, depth + 1)
            block.append(inner)
        elif statement:
            block.append(statement)
    raise UnsupportedError("PTX scopes that don't close, or nest too deeply")
