"""Keeps local files out of the compiler's reach.

NVRTC reads any path that a source includes, and quotes it in its log. So no `#include` of a
submission reaches it: listed headers are taken out and included ahead of the source, where its
macros can't steer them, and any other way to name a file is refused. The screen doesn't try to
tell code from comments or strings, so no disagreement with the compiler's lexer gets past it.
"""

import re
from collections.abc import Container
from typing import NamedTuple

from pipeline.compiler.toolchain import can_include
from pipeline.records.errors import InputError

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?:<([^>\n]*)>|"([^"\n]*)")', re.MULTILINE)
_RELATIVE = re.compile(r"(?:[\w+-]+/)*[\w+-][\w.+-]*", re.ASCII)
_BLANKS = r"[^!-~\n]*+"
_NAMES_A_FILE = re.compile(
    rf"(?:^|\*/|[\r\f\v]){_BLANKS}(?:#|%:){_BLANKS}"
    rf"(?:include|import|embed|line\b|/\*|\d+{_BLANKS}(?:[\"/]|[A-Za-z_]\w*{_BLANKS}$))",
    re.MULTILINE,
)
_PROBE = re.compile(r"has_(?:include|embed)(?![a-z])", re.IGNORECASE)
_PASTES = re.compile(r"##|%:%:|_(?<!\w_)\w*?(?:CAT|PASTE|GLUE|JOIN)")
_PROBE_PIECE = re.compile(
    r"\b(?:_{1,2}|__h|_+has?|_*has_(?:in?c?l?u?d?|em?b?e?)?|_C+L?_?|_CCCL_H\w{0,9})\b"
)


class Screened(NamedTuple):
    includes: tuple[str, ...]
    text: str
    """The source without them, line for line."""


def screen(source: str, headers: Container[str]) -> Screened:
    """A header that isn't listed becomes an `#error`, which an inactive branch never meets."""
    includes: list[str] = []

    def take(match: re.Match[str]) -> str:
        name = match[1] or match[2] or ""
        if name in headers or can_include(name):
            includes.append(name)
            return ""
        if _RELATIVE.fullmatch(name):
            return f"#error {name} is no header of CUDA or of the contract"
        return match[0]

    text = _INCLUDE.sub(take, source)
    for view in dict.fromkeys((text.replace("\\\n", ""), re.sub(r"\\[^!-~\n]*\n", "", text))):
        if _NAMES_A_FILE.search(view):
            raise InputError(
                "The source may name no file but CUDA's and the contract's headers, "
                "each in a plain `#include <name>` line."
            )
        if _PROBE.search(view) or (_PASTES.search(view) and _PROBE_PIECE.search(view)):
            raise InputError("The source may not use or paste together `__has_include`.")
    return Screened(tuple(dict.fromkeys(includes)), text)
