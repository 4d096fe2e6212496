"""Wraps a source so that it can share a translation unit with others."""

import re
from collections.abc import Iterator

from pipeline.syntax.tokens import braces

_DEFINED = re.compile(r"#\s*define\s+(\w+)")
_UNDEFINED = re.compile(r"#\s*undef\s+(\w+)")
_DIGRAPH = re.compile(r"%:|<%|%>")
_LOCAL_PRAGMA = re.compile(r"#\s*pragma\s+unroll\b")


def file_name(index: int) -> str:
    return f"curate_member_{index}.cu"


def entry_name(index: int) -> str:
    return f"curate_member_{index}::curate_entry"


def directives(text: str) -> list[str]:
    """What a source may do to its neighbours. Members of a batch must all do the same."""
    lines = [line.strip() for line in text.split("\n") if "#" in line or "_Pragma" in line]
    return [line for line in lines if line[0] in "#_" and not _LOCAL_PRAGMA.match(line)]


def wrap(index: int, text: str, entry: str) -> str | None:
    """The source in a namespace of its own, line for line. None if it could break out of it."""
    source = text.encode()
    if _DIGRAPH.search(text):
        return None
    try:
        reopened = list(_namespaces(source))
    except IndexError:
        return None
    pieces, position = [], 0
    for end, path in reopened:
        pieces += [source[position:end], f" using namespace ::{path};".encode()]
        position = end
    body = b"".join([*pieces, source[position:]]).decode().replace('extern "C"', 'extern "C++"')
    macros = sorted(set(_DEFINED.findall(text)))
    removed = sorted(set(_UNDEFINED.findall(text)))
    lines = [
        *(f"namespace {path} {{}}" for path in dict.fromkeys(path for _, path in reopened)),
        # NVRTC ignores push_macro, so a header's macro could not be put back.
        *(f"#ifdef {name}\n#error compile it alone\n#endif" for name in removed),
        *(f"#ifndef {name}\n#define CURATE_OWN_{name}\n#endif" for name in macros),
        f"namespace curate_member_{index} {{",
        f'#line 1 "{file_name(index)}"',
        body,
        f"constexpr auto curate_entry = &{entry}; }}",
        *(f"#ifdef CURATE_OWN_{name}\n#undef {name}\n#endif" for name in macros),
    ]
    return "\n".join(lines) + "\n"


def _namespaces(source: bytes) -> Iterator[tuple[int, str]]:
    """Where each namespace's body starts, and its full name. Unbalanced braces raise IndexError.

    Inside the wrapper such a namespace is a new one, so it must look into the headers' own.
    """
    open_: list[str] = []
    for brace, end, name in braces(source):
        if brace == "}":
            open_.pop()
            continue
        open_.append(name)
        if name:
            yield end, "::".join(filter(None, open_))
    if open_:
        raise IndexError
