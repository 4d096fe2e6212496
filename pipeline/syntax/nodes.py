"""A small tree of statements and expressions, with the names resolved."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from pipeline.syntax.types import UNKNOWN, Type

Constant = int | float | str
"""A text is an enumerator's or a function's name."""

Kind = Literal[
    # expressions
    "name", "number", "binary", "unary", "assign", "update", "call", "cast", "index", "member",
    "ternary", "paren", "list", "sizeof", "lambda",
    # statements
    "block", "if", "for", "while", "do", "return", "jump", "statement", "declaration", "alias",
    # the rest
    "variable", "function", "struct", "other",
]  # fmt: skip

STATEMENTS = frozenset(
    {"block", "if", "for", "while", "do", "return", "jump", "statement", "declaration", "alias"}
)
LOOPS = frozenset({"for", "while", "do"})


@dataclass(eq=False, slots=True)
class Symbol:
    """A variable, parameter, constant or type alias."""

    name: str
    origin: Literal["local", "parameter", "template", "global", "field"]
    declared: "Node | None" = None
    type: Type = UNKNOWN
    is_type: bool = False
    constant: bool = False
    """Known when compiling, even if `value` is not known to us."""
    value: Constant | None = None
    uses: list["Node"] = field(default_factory=list)
    """The names in live code that mean it."""
    sources: list["Node"] = field(default_factory=list)
    """The live expressions that it is set from: initialiser, assignments and arguments."""


@dataclass(eq=False, slots=True, repr=False)
class Node:
    """The lowering builds the shape, and the binder fills in the rest. Others only read."""

    kind: Kind
    start: int
    end: int
    text: str
    op: str = ""
    """An operator, or the bare name of a variable, member, function or callee."""
    spelling: str = ""
    """A cast's or variable's type, or a call's callee, as written."""
    flags: frozenset[str] = frozenset()
    kids: list["Node"] = field(default_factory=list)
    parent: "Node | None" = None
    slot: str = ""
    """Its place in the parent, such as `left`, `condition` or `argument`."""
    live: bool = False
    """The entry point reaches it, and no constant condition discards it."""
    type: Type = UNKNOWN
    value: Constant | None = None
    constant: bool = False
    symbol: Symbol | None = None
    target: "Node | None" = None
    """The function that a call runs, if the source defines it."""
    scope: dict[str, Symbol] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<{self.kind} {self.text[:40]!r}>"

    def __getitem__(self, slot: str) -> "Node":
        found = self.get(slot)
        if found is None:
            raise KeyError(f"{self!r} has no {slot}")
        return found

    def get(self, slot: str) -> "Node | None":
        for kid in self.kids:
            if kid.slot == slot:
                return kid
        return None

    def all(self, slot: str) -> list["Node"]:
        return [kid for kid in self.kids if kid.slot == slot]

    def walk(self) -> Iterator["Node"]:
        """Itself and all below it, in the order of the text."""
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending += reversed(node.kids)

    def ancestors(self) -> Iterator["Node"]:
        node = self.parent
        while node:
            yield node
            node = node.parent

    def holds(self, other: "Node") -> bool:
        return self.start <= other.start and other.end <= self.end

    @property
    def up(self) -> "Node":
        """The parent. The root is its own."""
        return self.parent or self

    @property
    def bare(self) -> "Node":
        """Without the parentheses around it."""
        return self["value"].bare if self.kind == "paren" else self

    @property
    def wrapped(self) -> "Node":
        """With the parentheses around it."""
        return self.up.wrapped if self.up.kind == "paren" else self

    @property
    def statement(self) -> "Node":
        """The nearest statement that holds it."""
        return next((each for each in (self, *self.ancestors()) if each.kind in STATEMENTS), self)

    @property
    def clause(self) -> "Node":
        """The child of its statement that holds it, such as a loop's condition."""
        statement = self.statement
        return next((each for each in (self, *self.ancestors()) if each.up is statement), self)

    @property
    def function(self) -> "Node | None":
        return next((each for each in self.ancestors() if each.kind == "function"), None)
