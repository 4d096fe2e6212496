"""What an operator yields."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from pipeline.mutate.rewriting import Operand, code, with_operator
from pipeline.mutate.roles import class_of, noun
from pipeline.mutate.tells import ODD_LOOK
from pipeline.mutate.text import Splice
from pipeline.records.changes import BugClass, Field
from pipeline.syntax.nodes import Node

UNCLEAR = "it has no sure class or tidy edit"


@dataclass(frozen=True, slots=True)
class Proposal:
    """One fault. It has no splices if it has no sure class, or its layout allows no tidy edit."""

    splices: tuple[Splice, ...]
    bug_class: BugClass
    reason: str
    rank: int = 0
    """Among an operator's proposals, the likelier mistakes have the lower rank."""
    field: Field = "source"
    from_copying: bool = False
    """It repeats a part of the code beside it, so a right twin explains it."""
    is_slip: bool = False
    """Nobody would make it at several places, even if its operator is a consistent one."""
    places: int = 1
    withdrawn: str | None = None
    """Why it is left out at the very end. Till then it holds its place in the seeded choices."""


def propose(
    change: Splice | Iterable[Splice | None] | None,
    bug_class: BugClass | None,
    reason: str,
    rank: int = 0,
    field: Field = "source",
    *,
    from_copying: bool = False,
    is_slip: bool = False,
) -> Proposal:
    """Without a class, nothing is changed: a doubtful label is worse than none."""
    given = [change] if change is None or isinstance(change, Splice) else list(change)
    splices = () if None in given or not bug_class else tuple(sorted(filter(None, given)))
    label = bug_class or BugClass.WRONG_FORMULA
    return Proposal(splices, label, reason, rank, field, from_copying, is_slip)


def unless(flawed: object, proposal: Proposal, why: str = ODD_LOOK) -> Proposal:
    return replace(proposal, withdrawn=why) if flawed else proposal


def quoted(operand: Operand) -> str:
    """Code as it stands in a reason."""
    return "`{}`".format(re.sub(r"\s+", " ", code(operand).text).removesuffix(";"))


def wrong_operator(node: Node, wrong: str) -> Proposal:
    place = f"before {quoted(node['right'])}"
    reason = f"The {noun(node)} has `{wrong}` {place}, where `{node.op}` is right."
    return propose(
        with_operator(node, wrong),
        class_of(node),
        reason,
        from_copying=node.op in ("/", "%") and wrong != "*",
    )
