"""C++ text as tokens, before preprocessing. Any bytes can be split, valid code or not."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

_COMMENT = rb"//(?:\\\r?\n|[^\r\n])*+|/\*(?s:.*?)(?:\*/|\Z)"
_QUOTED = rb"""(?:"(?:\\(?s:\r\n|.)|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?)"""
_RAW = rb'R"(?P<fence>[^()\\\s]{0,16})\((?s:.*?)(?:\)(?P=fence)"|\Z)'
_KINDS = {
    "comment": _COMMENT,
    "directive": rb"\#(?:\\\r?\n|%b|%b|[^\r\n])*+" % (_COMMENT, _QUOTED),
    "string": rb"(?:u8|[uUL])?(?:%b|%b)" % (_RAW, _QUOTED),
    "name": rb"[A-Za-z_$][\w$]*",
    "number": rb"\.?\d(?:[eEpP][+-]|'\w|[\w.])*+",
    "mark": rb"::|->|<=|>=|==|!=|&&|\.\.\.|[!-\[\]-~]",
}
_TOKEN = re.compile(b"|".join(b"(?P<%b>%b)" % (k.encode(), v) for k, v in _KINDS.items()))
_TO_BRACE = re.compile(
    rb"(?:[\s(-,;->\[\]]++|(?!namespace\b)(?:%b|[^{}]))*+"
    rb"(?:namespace\b(?P<name>[\w:\s]*))?(?P<brace>[{}]?)"
    % b"|".join(pattern for kind, pattern in _KINDS.items() if kind != "mark")
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class Token(NamedTuple):
    kind: str
    """`comment`, `directive` (the whole logical line), `string`, `name`, `number` or `mark`."""
    text: str
    start: int
    end: int


def tokenize(source: bytes, start: int = 0, end: int | None = None) -> list[Token]:
    """The tokens between two byte offsets."""
    matches = _TOKEN.finditer(source, start, len(source) if end is None else end)
    return [
        Token(match.lastgroup or "mark", match[0].decode(errors="replace"), *match.span())
        for match in matches
    ]


def braces(source: bytes) -> Iterator[tuple[str, int, str]]:
    """Each brace, the offset after it, and the name of the namespace that it opens, or none."""
    for match in _TO_BRACE.finditer(source):
        if match["brace"]:
            yield (
                match["brace"].decode(),
                match.end(),
                "".join((match["name"] or b"").decode().split()),
            )


def closing(tokens: Sequence[Token], opening: int) -> int:
    """The index of the bracket that closes the one at `opening`, or else the last index.

    Each branch of a conditional starts at the depth that the first one did.
    """
    opener = tokens[opening].text
    closer = _CLOSERS[opener]
    depth = 0
    depths_at_if: list[int] = []
    for index in range(opening, len(tokens)):
        kind, text, _, _ = tokens[index]
        if kind != "directive":
            depth += (text == opener) - (text == closer)
        elif (keyword := text[1:].lstrip()).startswith("if"):
            depths_at_if.append(depth)
        elif depths_at_if and keyword.startswith("el"):
            depth = depths_at_if[-1]
        elif depths_at_if and keyword.startswith("endif"):
            depths_at_if.pop()
        if depth == 0:
            return index
    return len(tokens) - 1
