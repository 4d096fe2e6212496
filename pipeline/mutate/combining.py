"""Fixtures that hold two or three faults at once."""

import random
from collections.abc import Mapping, Sequence
from itertools import accumulate, combinations

from pipeline.mutate.text import line_number
from pipeline.records.changes import BugClass
from pipeline.records.ids import seed_from
from pipeline.records.kernel import Fixture, Kernel, make_fixture

MOST_COMBINED = 60
SINGLES_PER_COMBINED = 2
SHARE_OF_TRIPLES = 0.1
_TRIES_EACH = 20


def combine(kernel: Kernel, parts: Sequence[Fixture], *, authored: bool = False) -> Fixture:
    edits = [edit for part in parts for edit in part.change_map.edits]
    return make_fixture(kernel, edits, authored=authored, parts=[part.id for part in parts])


def seeded_combinations(
    kernel: Kernel, singles: Sequence[Fixture], odds: Mapping[str, float]
) -> list[Fixture]:
    """Faults of different classes on lines apart, drawn from those most likely to fail alone.

    `odds` is that likelihood by fixture id, for those that may be parts.
    """
    pool = [each for each in singles if odds.get(each.id)]
    pool = [each for each in pool if BugClass.COMPILE_ERROR not in each.change_map.bug_classes]
    wanted = min(MOST_COMBINED, len(pool) // SINGLES_PER_COMBINED)
    weights = list(accumulate(odds[each.id] ** 6 for each in pool))
    source = kernel.submission.source.encode()
    claims = {each.id: _claims(source, each) for each in pool}
    draw = random.Random(seed_from("combinations", kernel.submission.id))
    found: dict[str, Fixture] = {}
    for _ in range(wanted * _TRIES_EACH):
        if len(found) == wanted:
            break
        size = 3 if draw.random() < SHARE_OF_TRIPLES else 2
        parts = draw.choices(pool, cum_weights=weights, k=size)
        if all(claims[a.id].isdisjoint(claims[b.id]) for a, b in combinations(parts, 2)):
            fixture = combine(kernel, parts)
            found[fixture.id] = fixture
    return list(found.values())


def _claims(source: bytes, fixture: Fixture) -> set[int | str]:
    """What no partner may share: its classes, its launch settings and its lines."""
    claims: set[int | str] = set(fixture.change_map.bug_classes)
    for edit in fixture.change_map.edits:
        if edit.field == "source":
            claims.update(range(line_number(source, edit.start), line_number(source, edit.end) + 1))
        else:
            claims.add(edit.field)
    return claims
