"""Variables and helpers that an edit would leave unused, which marks its place."""

import re
from collections import defaultdict
from collections.abc import Sequence

from pipeline.mutate import idioms
from pipeline.mutate import rewriting as edit
from pipeline.mutate.text import Splice, spliced
from pipeline.syntax.nodes import Node, Symbol
from pipeline.syntax.program import Program

UNUSED = "it would leave a variable or helper unused"

_COMMENT = re.compile(rb"//[^\n]*|/\*.*?\*/", re.DOTALL)
_FILLS = re.compile(r"fill|\w*load\w*")


class Leftovers:
    """Judges edits to one program."""

    def __init__(self, program: Program) -> None:
        self.source = program.source
        self.locals = [
            (variable, reads)
            for variable in program.nodes("variable")
            if (symbol := variable.symbol) and symbol.origin == "local"
            if (reads := [use for use in symbol.uses if not _only_sets(use, symbol)])
        ]
        self.calls: dict[str, list[Node]] = defaultdict(list)
        for call in program.nodes("call"):
            if call.target:
                self.calls[call.op].append(call)

    def strands_helper(self, splices: Sequence[Splice]) -> bool:
        """A function that the source defines loses its last call."""
        old = b" ".join(self.source[start:end] for start, end, _ in splices).decode()
        gone = set(re.findall(r"\w+", old)) & self.calls.keys()
        return any(
            all(_touched(call, splices) for call in self.calls[name])
            for name in gone
            if not any(name in each.text for each in splices)
        )

    def after(self, splices: Sequence[Splice]) -> list[Node]:
        """The local variables that stay declared and lose their last reader."""
        return [
            variable
            for variable, reads in self.locals
            if all(_touched(use, splices) for use in reads)
            and not _touched(variable, splices)
            and self._mentions(variable, splices) <= _surviving_uses(variable, splices)
        ]

    def removal(self, variable: Node, splices: Sequence[Splice]) -> Splice | None:
        """Deletes the declaration of an offset, size, pointer or factor, if no more is left."""
        declaration = variable.statement
        plain = len(declaration.kids) == 1 and "\n" not in declaration.text
        worked_out = any(each.kind == "call" for each in variable.walk())
        factor = (
            idioms.is_float(variable) and not worked_out and not idioms.touches_shared(variable)
        )
        locates = variable.type.category in ("int", "pointer") or (
            factor and "const" in variable.flags
        )
        locates = locates and "__shared__" not in variable.flags
        if (
            not plain
            or not locates
            or idioms.has_collective(declaration)
            or _surviving_uses(variable, splices)
        ):
            return None
        return edit.remove(self.source, declaration)

    def _mentions(self, variable: Node, splices: Sequence[Splice]) -> int:
        """How often its scope names it afterwards, in new code and discarded branches too."""
        start, end = variable.end, variable.statement.up.end
        inside = [each for each in splices if start <= each.start < end]
        end = max([end, *(each.end for each in inside)])
        code = _COMMENT.sub(b"", spliced(self.source, inside, start, end))
        return len(re.findall(rb"(?<![\w.])%b\b" % re.escape(variable.op.encode()), code))


def _surviving_uses(variable: Node, splices: Sequence[Splice]) -> int:
    uses = variable.symbol.uses if variable.symbol else []
    return sum(not _touched(use, splices) for use in uses)


def _touched(node: Node, splices: Sequence[Splice]) -> bool:
    return any(each.start < node.end and node.start < each.end for each in splices)


def _only_sets(use: Node, symbol: Symbol) -> bool:
    """A store through a pointer or reference is a use of it. A store to a variable is none."""
    flags = symbol.declared.flags if symbol.declared else frozenset()
    if "reference" in flags or (symbol.type.category == "pointer" and "array" not in flags):
        return False
    return idioms.is_written(use) or (use.slot == "receiver" and bool(_FILLS.fullmatch(use.up.op)))
