"""Expressions that are written out twice side by side, where an edit to one would stand out."""

import re
from collections import defaultdict

from pipeline.mutate import idioms
from pipeline.mutate.proposals import Proposal
from pipeline.mutate.text import Splice, line_number
from pipeline.syntax.nodes import Node
from pipeline.syntax.program import Program

ODD_ONE_OUT = "parallel code would give it away"
MOST_LINES_APART = 2
_COMPONENT = re.compile(
    r"\.[xyzw]\b|\[\d+\]| \+ \d(?=[])]|$)|(?<=[a-z_])\d+\b|low|high|other_"
    r"|(?<![a-zA-Z])[ab](?![a-zA-Z])|\s"
)
_SUBSCRIPT = re.compile(r"\[[^][]*\]")
_NUMBER = re.compile(r"\b\d[\w.]*")


class Parallels:
    """Judges edits to one program."""

    def __init__(self, program: Program) -> None:
        self.source = program.source
        self.on_line: dict[int, list[Node]] = defaultdict(list)
        alike: dict[str, list[tuple[int, Node]]] = defaultdict(list)
        for node in program.nodes("binary", "call", "unary", "index", "assign"):
            line = line_number(self.source, node.start)
            alike[_shape(node)].append((line, node))
            for each in range(line, line + node.text.count("\n") + 1):
                self.on_line[each].append(node)
        self.twins = {
            node: [each for at, each in group if abs(at - line) <= MOST_LINES_APART]
            for group in alike.values()
            for line, node in group
        }

    def spared(self, proposal: Proposal) -> list[Node]:
        """The twins that it leaves as they are, other than those that it was copied from."""
        return [
            twin
            for splice in proposal.splices
            if (node := self._expression(splice))
            for twin in self.twins[node]
            if not any(touches(each, twin) for each in proposal.splices)
            and not (proposal.from_copying and _words(splice.text) <= _words(twin.text))
        ]

    def _expression(self, splice: Splice) -> Node | None:
        """The smallest one that holds the splice."""
        nodes = self.on_line.get(line_number(self.source, splice.start), ())
        holders = (each for each in nodes if each.start <= splice.start and splice.end <= each.end)
        return min(holders, key=lambda each: each.end - each.start, default=None)


def touches(splice: Splice, node: Node) -> bool:
    return splice.start <= node.end and node.start <= splice.end


def without_components(text: str) -> str:
    return _COMPONENT.sub("", text)


def _shape(node: Node) -> str:
    """Its code without what tells apart components, shifts, shuffles or a division's halves."""
    if idioms.is_shuffle(node):
        return node.op
    if node.op in ("/", "%") and idioms.is_integer(node):
        return f"{node['left'].text}/{node['right'].text}"
    shifts = node.kind == "binary" and {node.op, node["left"].bare.op} & {"<<", ">>"}
    text = _NUMBER.sub("", node.text) if shifts or "shfl" in node.text else node.text
    if node.kind == "binary" and node.type.category == "float":
        text = _SUBSCRIPT.sub("", text)
    return without_components(text)


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))
