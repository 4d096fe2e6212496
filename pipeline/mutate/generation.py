"""All the fixtures of one kernel."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from zlib import crc32

from pipeline.mutate.authored import Authored, authored_fixtures
from pipeline.mutate.combining import seeded_combinations
from pipeline.mutate.leftovers import UNUSED, Leftovers
from pipeline.mutate.operators.registry import OPERATORS, Operator
from pipeline.mutate.parallels import ODD_ONE_OUT, Parallels, touches, without_components
from pipeline.mutate.proposals import UNCLEAR, Proposal
from pipeline.mutate.roles import editable
from pipeline.mutate.tells import ODD_LOOK, Tells
from pipeline.mutate.text import Splice, line_end, line_start, narrowed, spliced
from pipeline.records.changes import BugClass, Edit, plant
from pipeline.records.errors import InputError
from pipeline.records.funnel import Funnel
from pipeline.records.kernel import Fixture, Kernel, make_fixture
from pipeline.records.submission import Launch
from pipeline.syntax.program import analyse

MOST_SINGLES = 800
MOST_COMPILE_ERRORS = 9
MOST_PLACES = 8
AUTHORED_ODDS = 0.97
DUPLICATE = "the same change as another"
OVER_CAP = "over the cap"
FORBIDDEN_LAUNCH = "the contract forbids its launch"
RARE_CLASSES = frozenset(
    {
        BugClass.NON_FINITE_INPUT,
        BugClass.SINGULAR_VALUE,
        BugClass.PRECISION,
        BugClass.ALIGNMENT,
        BugClass.INTEGER_WIDTH,
        BugClass.CAPACITY_LIMIT,
        BugClass.WARP_PARTICIPATION,
    }
)
"""Kernels offer few places for these, so they go first."""
_MAY_LEAVE_UNUSED = frozenset({BugClass.COMPILE_ERROR, BugClass.INTEGER_WIDTH})
_OVERLOOKED_SINGLY = _MAY_LEAVE_UNUSED | {BugClass.SINGULAR_VALUE, BugClass.NON_FINITE_INPUT}
"""Care for special values is often taken in one place and forgotten in the next."""


@dataclass(frozen=True, slots=True)
class Candidate:
    operator: Operator
    proposal: Proposal


def generate(
    kernel: Kernel, authored: Authored, allows: Callable[[Launch], bool] = lambda launch: True
) -> tuple[list[Fixture], Funnel]:
    """The authored fixtures, a balanced choice of the operators', and combinations of both.

    `allows` says whether the kernel's contract takes a launch.
    """
    written = authored_fixtures(kernel, authored)
    singles = {each.id: each for each in written if not each.parts}
    odds = {key: AUTHORED_ODDS for key, each in singles.items() if len(each.change_map.edits) == 1}
    found, dropped = candidates(kernel)
    valid = [each for each in found if _can_launch(kernel, each, allows)]
    chosen = balanced(kernel, valid)
    dropped[FORBIDDEN_LAUNCH] = len(found) - len(valid)
    dropped[OVER_CAP] = len(valid) - len(chosen)
    withdrawn: dict[str, str] = {}
    for candidate in chosen:
        fixture = make_fixture(kernel, _edits(kernel, candidate))
        if fixture.id in singles or fixture.submission == kernel.submission.id:
            dropped[DUPLICATE] += 1
        else:
            singles[fixture.id] = fixture
            odds[fixture.id] = candidate.operator.odds * (candidate.proposal.places == 1)
            if candidate.proposal.withdrawn:
                withdrawn[fixture.id] = candidate.proposal.withdrawn
    fixtures = {each.id: each for each in (*written, *singles.values())}
    for fixture in seeded_combinations(kernel, list(singles.values()), odds):
        fixtures.setdefault(fixture.id, fixture)
    dropped.update(withdrawn.values())
    kept = [
        each for each in fixtures.values() if withdrawn.keys().isdisjoint((each.id, *each.parts))
    ]
    return kept, Funnel("fixtures", len(kept), +dropped)


def candidates(
    kernel: Kernel, operators: Sequence[Operator] = OPERATORS
) -> tuple[list[Candidate], Counter[str]]:
    """The distinct, inconspicuous proposals, and how many others went for each reason."""
    try:
        program = editable(analyse(kernel.submission))
        proposed = [Candidate(each, made) for each in operators for made in each.function(program)]
    except RecursionError as error:
        raise InputError(f"The code of '{kernel.name}' nests too deeply to mutate.") from error
    tells = Tells(program.source)
    dropped: Counter[str] = Counter()
    tidy = []
    for candidate in proposed:
        text = _text(kernel, program.source, candidate.proposal)
        narrow = (narrowed(text, each) for each in candidate.proposal.splices)
        splices = tuple(
            each for each in narrow if text[each.start : each.end] != each.text.encode()
        )
        if not splices or _overlap(splices):
            dropped[UNCLEAR] += 1
        elif candidate.proposal.field == "source" and (tell := tells.find(splices)):
            dropped[tell] += 1
        else:
            tidy.append(Candidate(candidate.operator, replace(candidate.proposal, splices=splices)))
    leftovers, parallels = Leftovers(program), Parallels(program)
    distinct: dict[tuple[object, ...], Candidate] = {}
    fitting = Counter((each.operator, each.proposal.reason) for each in proposed)
    for candidate in _at_every_place(tidy, fitting, parallels):
        proposal = candidate.proposal
        effect = _effect(kernel, program.source, proposal)
        if effect in distinct:
            dropped[DUPLICATE] += 1
        elif _needs_twins(proposal) and parallels.spared(proposal):
            dropped[ODD_ONE_OUT] += 1
        elif proposal.places > 1 and tells.is_odd(proposal.splices):
            dropped[ODD_LOOK] += 1
        elif swept := _swept(proposal, leftovers, tells):
            if swept.field == "source" and (tell := tells.find_late(swept.splices)):
                swept = replace(swept, withdrawn=tell)
            distinct[effect] = Candidate(candidate.operator, swept)
        else:
            dropped[UNUSED] += 1
    return list(distinct.values()), dropped


def _swept(proposal: Proposal, leftovers: Leftovers, tells: Tells) -> Proposal | None:
    """Whoever forgot a term never declared it. A variable that is left over otherwise is a tell."""
    judged = proposal.field == "source" and proposal.bug_class not in _MAY_LEAVE_UNUSED
    if judged and leftovers.strands_helper(proposal.splices):
        return None
    unused = leftovers.after(proposal.splices) if judged else []
    if not unused:
        return proposal
    removal = leftovers.removal(unused[0], proposal.splices)
    forgotten = not proposal.from_copying and proposal.bug_class is not BugClass.INIT_ACCUMULATE
    if removal is None or not forgotten or tells.find([removal]):
        return None
    splices = tuple(sorted((removal, *proposal.splices)))
    if _overlap(splices) or leftovers.after(splices):
        return None
    return replace(
        proposal, splices=splices, reason=f"{proposal.reason} `{unused[0].op}` is never worked out."
    )


def _at_every_place(
    found: Sequence[Candidate], fitting: Counter[tuple[Operator, str]], parallels: Parallels
) -> Iterator[Candidate]:
    """Proposals with the same reason are one mistake, made in an expression and its twins.

    A misconception is also made at all the places that it fits, if each of them can be edited.
    """
    groups: dict[tuple[Operator, str, str], list[Proposal]] = defaultdict(list)
    for each in found:
        proposal = each.proposal
        loosely = _needs_twins(proposal) and not proposal.from_copying
        fault = without_components(proposal.reason) if loosely else proposal.reason
        groups[each.operator, proposal.bug_class, fault].append(proposal)
    for (operator, *_), group in groups.items():
        choices = [_with_twins(each, group, parallels) for each in group]
        fits = sum(fitting[operator, reason] for reason in {each.reason for each in group})
        if operator.consistent and not group[0].is_slip and 1 < len(group) == fits <= MOST_PLACES:
            choices.append(group)
        for chosen in choices:
            splices = tuple(sorted(splice for each in chosen for splice in each.splices))
            places = f" The same mistake is made in {len(chosen)} places." * (len(chosen) > 1)
            if not _overlap(splices):
                reason = chosen[0].reason + places
                why = next((each.withdrawn for each in chosen if each.withdrawn), None)
                joined = replace(
                    chosen[0], splices=splices, reason=reason, places=len(chosen), withdrawn=why
                )
                yield Candidate(operator, joined)


def _needs_twins(proposal: Proposal) -> bool:
    return proposal.field == "source" and proposal.bug_class not in _OVERLOOKED_SINGLY


def _with_twins(own: Proposal, group: Sequence[Proposal], parallels: Parallels) -> list[Proposal]:
    twins = parallels.spared(own) if _needs_twins(own) else []
    return [
        each
        for each in (group if twins else [own])
        if each is own or any(touches(each.splices[0], twin) for twin in twins)
    ]


def _overlap(splices: Sequence[Splice]) -> bool:
    return any(one.end > other.start for one, other in pairwise(splices))


def balanced(kernel: Kernel, found: Sequence[Candidate]) -> list[Candidate]:
    """After the rare classes, operators take turns by weight, and each spreads over the lines."""
    source = kernel.submission.source.encode()
    queues: dict[Operator, list[tuple[int, int, int]]] = defaultdict(list)
    crowding: Counter[tuple[Operator, int]] = Counter()
    order = sorted((each.proposal.rank, _shuffle(each), at) for at, each in enumerate(found))
    for rank, shuffle, at in order:
        operator = found[at].operator
        line = (operator, line_start(source, found[at].proposal.splices[0].start))
        queues[operator].append((crowding[line] + 2 * rank, shuffle, at))
        crowding[line] += 1
    turns = [
        (found[at].proposal.bug_class not in RARE_CLASSES, turn / operator.weight, shuffle, at)
        for operator, queue in queues.items()
        for turn, (_, shuffle, at) in enumerate(sorted(queue)[: operator.most], start=1)
    ]
    ranked = [at for *_, at in sorted(turns)]
    errors = [at for at in ranked if found[at].proposal.bug_class is BugClass.COMPILE_ERROR]
    spare = set(errors[MOST_COMPILE_ERRORS:])
    return [found[at] for at in sorted([at for at in ranked if at not in spare][:MOST_SINGLES])]


def _shuffle(candidate: Candidate) -> int:
    return crc32(repr([tuple(each) for each in candidate.proposal.splices]).encode())


def _can_launch(kernel: Kernel, candidate: Candidate, allows: Callable[[Launch], bool]) -> bool:
    if candidate.proposal.field == "source":
        return True
    _, broken = plant(kernel.submission, _edits(kernel, candidate))
    return allows(broken.launch)


def _text(kernel: Kernel, source: bytes, proposal: Proposal) -> bytes:
    """The text that a proposal's splices count in."""
    if proposal.field == "source":
        return source
    return str(getattr(kernel.submission.launch, proposal.field)).encode()


def _effect(kernel: Kernel, source: bytes, proposal: Proposal) -> tuple[object, ...]:
    """The lines that a proposal changes, and what becomes of them."""
    text, splices = _text(kernel, source, proposal), proposal.splices
    start, end = line_start(text, splices[0].start), line_end(text, splices[-1].end)
    return proposal.field, start, end, spliced(text, splices, start, end)


def _edits(kernel: Kernel, candidate: Candidate) -> Iterator[Edit]:
    proposal = candidate.proposal
    text = _text(kernel, kernel.submission.source.encode(), proposal)
    labels = (proposal.bug_class, proposal.reason, candidate.operator.name, proposal.field)
    for start, end, after in proposal.splices:
        yield Edit(start, end, text[start:end].decode(), after, *labels)
