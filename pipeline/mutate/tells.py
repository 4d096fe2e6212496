"""Signs that would let a reader find an edit without understanding the code."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from operator import attrgetter

from pipeline.mutate.text import Splice, line_end, line_start, spliced
from pipeline.syntax.tokens import Token, tokenize

NEAR_COMMENT = "a comment would give it away"
ODD_LOOK = "it would look odd"
PREPROCESSOR = "it would touch a preprocessor line"

_LEAST_LONG_LINE = 100
_LEEWAY = 4
_NOTICED = 8
"""Fewer columns than this are not noticed in a line's length."""
_WRAPPED = re.compile(rb"^(?!.*//).*[-+*=,(&|]$")
_REACH = 2000
"""A comment this many bytes away can still spell out the code."""
_ODDITIES = (
    # an operand beside itself, as in `x - x` or `x = x`
    rb"(?:[(\[,?:;]|[=&|] |^)\s*([A-Za-z_][\w.]*(?:\[\w+\])?) "
    rb"(?:[-+/%^&|<>]|[<>=!]?=) \1\s*[;,)\]?&|]|\b(?P<unit>\w+) % (?P=unit)\b",
    rb"(?:max|min)f?\((?P<own>[\w.\[\]]+), (?P=own)\)|\[(?P<at>[a-z]\w*)\]\[(?P=at)\]",
    # a value that is rebuilt from its own parts
    rb"make_\w+\((?P<whole>\w+)\.x, (?P=whole)\.y\)",
    # arithmetic that does nothing or undoes itself
    rb"(?:[-+] 0|[*/%] 1)(?:\.0?f?)?(?![\w.])|(?:[*%/]|<<|>>) 0(?![\w.])",
    rb"(?<![\w.])(?<![-+] )[01](?:\.0?f?)? \*|[(\[=] ?0 \+",
    rb"(?:[*/]= 1|(?:[-+]|<<|>>)= 0)u?(?![\w.])",
    rb"[-+] 1 [-+] 1\b|[-+] -|!!",
    # a constant condition, or a statement or block that does nothing
    rb"\((?:true|false|\d+)\)\s*[{?]|;\s*;|\{\s*\}",
    rb"^\s*(?!return|break|continue)\w+;",
    # a selection between equals
    rb"\? (?P<arm>[\w.\[\] ^]+) : (?P=arm)[;)]",
    # stray spaces
    rb"\S  +[^\s/]| [;,)]| $",
)
_ODD = re.compile(b"|".join(_ODDITIES), re.MULTILINE)
_TWICE = re.compile(rb"__sync\w+\(\);\s*__sync|\n *+([^\s=][^=\n]*) = [^;]*;\s*\1 =(?![^;]*\1)")
"""Two barriers in a row, or a value that is overwritten at once."""
_EQUAL_BRANCHES = re.compile(rb"\?\s+([^?;]+?)\s+:\s+\1[;,)\]]|\{([^{}]+)\} else \{\2\}")
_NAMED_NUMBER = re.compile(rb"\bconst\w* [\w: ]+ = (?=\d+[uU]?;)")
_WORD = re.compile(r"[A-Za-z_]\w+")
_PART = re.compile(r"[A-Z]{4,}|[A-Za-z][a-z]{3,}")
_SYNONYMS = {"min": "clamp", "max": "clamp", "fminf": "clamp", "fmaxf": "clamp"}
_NEAR_LINES = 3
_NEXT_LINE = re.compile(rb"\n([ \t]*#[^\n]*\n)?")
_COMMON = frozenset({"for", "if", "const", "float", "int", "else", "return"})
_WORKED_OUT = re.compile(r"//\s*=?\s*\d")
_UNROLL = re.compile(r"#\s*pragma\s+unroll")


class Tells:
    """Judges edits to one source."""

    def __init__(self, source: bytes) -> None:
        self.source = source
        marks = tokenize(source)
        self.comments = [each for each in marks if each.kind == "comment"]
        self.directives = [
            each for each in marks if each.kind == "directive" and not _UNROLL.match(each.text)
        ]
        self.longest = max(_LEAST_LONG_LINE, *map(len, source.split(b"\n")))

    def find(self, splices: Sequence[Splice]) -> str | None:
        """Why these splices would give themselves away, if they would."""
        if any(_within(self.directives, start, end) for start, end, _ in splices):
            return PREPROCESSOR
        if any(self._commented(splice) for splice in splices):
            return NEAR_COMMENT
        return ODD_LOOK if self.is_odd(splices) else None

    def find_late(self, splices: Sequence[Splice]) -> str | None:
        """Signs that lie further off, and are sought in the finished fault."""
        if any(map(self._number_is_stated, splices)):
            return NEAR_COMMENT
        return ODD_LOOK if _gains(_EQUAL_BRANCHES, *self._change(splices, _NEAR_LINES)) else None

    def _number_is_stated(self, splice: Splice) -> bool:
        """A comment gives the old number: close by, or further up if the number has a name."""
        start, end, new = splice
        old = self.source[start:end].decode().rstrip("uU")
        if not old.isdigit() or int(old) <= 2 or not new[:1].isdigit():
            return False
        first, last = self._around(start, end, _NEAR_LINES)
        if _NAMED_NUMBER.search(self.source, *self._around(start, end, 0)):
            first = start - _REACH // 2
        stated = re.compile(rf"(?<![\w.]){old}\b(?!-bit|[- ]byte)")
        return any(stated.search(each.text) for each in _within(self.comments, first, last))

    def is_odd(self, splices: Sequence[Splice]) -> bool:
        if _gains(_ODD, *self._change(splices, 0)):
            return True
        before, after = self._change(splices, _NEAR_LINES)
        too_long = max(map(len, after.split(b"\n"))) > self.longest + _LEEWAY
        return _gains(_TWICE, before, after) or too_long or any(map(self._loose, splices))

    def _change(self, splices: Sequence[Splice], lines: int) -> tuple[bytes, bytes]:
        """The edited lines and so many more on each side, before and after."""
        start, end = self._around(splices[0].start, splices[-1].end + 1, lines)
        return self.source[start:end], spliced(self.source, splices, start, end)

    def _around(self, start: int, end: int, lines: int) -> tuple[int, int]:
        """The lines of a span, and so many more on each side."""
        start, end = line_start(self.source, start), line_end(self.source, max(start, end - 1))
        for _ in range(lines):
            start, end = line_start(self.source, max(start - 1, 0)), line_end(self.source, end)
        return start, end

    def _loose(self, splice: Splice) -> bool:
        """A statement would stay wrapped at a place where it now fits on one line with ease."""
        start, end, new = splice
        if end - start - len(new) < _NOTICED or self.source[start:end].endswith(b"\n"):
            return False
        first, last = line_start(self.source, start), line_end(self.source, end)
        line = spliced(self.source, [splice], first, last).rstrip()
        above = self.source[line_start(self.source, max(first - 1, 0)) : first].rstrip()
        below = self.source[last : line_end(self.source, last)].rstrip()
        return b"\n" not in line and any(
            _WRAPPED.search(one) and len(one) + len(other.lstrip()) < _LEAST_LONG_LINE - _NOTICED
            for one, other in ((above, line), (line, below))
            if not other.lstrip().startswith((b"?", b":"))
        )

    def _commented(self, splice: Splice) -> bool:
        start, end, new = splice
        old = self.source[start:end].decode()
        if any(each.text not in new for each in _within(self.comments, start, end)):
            return True
        above = self._above(line_start(self.source, start))
        beside = _within(self.comments, start, line_end(self.source, max(start, end - 1)))
        inserts_lines = not old and new.endswith("\n")
        removes_lines = old.endswith("\n") and old.count("\n") > new.count("\n")
        if (above and inserts_lines) or (removes_lines and (above or beside)):
            return True
        if any(_WORKED_OUT.match(each.text) for each in beside):
            return True
        gone = set(_WORD.findall(old)) - set(_WORD.findall(new)) - _COMMON
        said = " ".join(each.text for each in (*above, *beside))
        hints = _parts(old) - _parts(new) - _COMMON | {_SYNONYMS.get(each) for each in gone}
        spelt = len(old.split()) > 1 and not new and old.strip() in said
        if spelt or gone.intersection(_WORD.findall(said)) or hints & _parts(said):
            return True
        close = _within(self.comments, *self._around(start, end, _NEAR_LINES))
        if any("_" in word and word in gone for each in close for word in _WORD.findall(each.text)):
            return True
        nearby = _within(self.comments, start - _REACH, end + _REACH)
        phrase = "".join(old.split())
        quotable = len(re.findall(r"\w+", old)) > 1 and bool(gone)
        return quotable and any(phrase in "".join(each.text.split()) for each in nearby)

    def _above(self, position: int) -> list[Token]:
        """The comments that head the line at this position, over any pragma."""
        found = []
        for comment in reversed(_within(self.comments, position - _REACH, position)):
            own_line = line_start(self.source, comment.start)
            trails = self.source[own_line : comment.start].strip()
            if trails or not _NEXT_LINE.fullmatch(self.source, comment.end, position):
                break
            found.append(comment)
            position = own_line
        return found


def _gains(pattern: re.Pattern[bytes], before: bytes, after: bytes) -> bool:
    found = len(pattern.findall(after))
    return found > 0 and found > len(pattern.findall(before))


def _parts(text: str) -> set[str]:
    """The longer words of prose and of names."""
    return {each.lower() for each in _PART.findall(text)}


def _within(tokens: Sequence[Token], start: int, end: int) -> Sequence[Token]:
    """The tokens that overlap a span."""
    first = bisect_right(tokens, start, key=attrgetter("end"))
    return tokens[first : bisect_left(tokens, end, key=attrgetter("start"))]
