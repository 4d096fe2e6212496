"""What an operator yields."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from pipeline.mutate.rewriting import Operand, code, with_operator
from pipeline.mutate.roles import class_of, role
from pipeline.mutate.text import Splice
from pipeline.records.changes import BugClass, Field
from pipeline.syntax.nodes import Node


@dataclass(frozen=True, slots=True)
class Proposal:
    """One fault. It has no splices if the layout around it allows no tidy edit."""

    splices: tuple[Splice, ...]
    bug_class: BugClass
    reason: str
    rank: int = 0
    """Among an operator's proposals, the likelier mistakes have the lower rank."""
    field: Field = "source"
    from_copying: bool = False
    """It repeats a part of the code beside it, so a right twin explains it."""


def propose(
    change: Splice | Iterable[Splice | None] | None,
    bug_class: BugClass,
    reason: str,
    rank: int = 0,
    field: Field = "source",
    *,
    from_copying: bool = False,
) -> Proposal:
    given = [change] if change is None or isinstance(change, Splice) else list(change)
    splices = () if None in given else tuple(sorted(filter(None, given)))
    return Proposal(splices, bug_class, reason, rank, field, from_copying)


def quoted(operand: Operand) -> str:
    """Code as it stands in a reason."""
    return "`{}`".format(re.sub(r"\s+", " ", code(operand).text).removesuffix(";"))


def wrong_operator(node: Node, wrong: str, rank: int = 0) -> Proposal:
    place = f"before {quoted(node['right'])}"
    reason = f"The {role(node)} has `{wrong}` {place}, where `{node.op}` is right."
    return propose(with_operator(node, wrong), class_of(node), reason, rank)
