"""The rules by which one program is tried. Both back ends run under them.

A trial is a generator: it yields the runs that it needs next and is sent their outcomes, so that
the trials of a batch advance together.
"""

from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle
from typing import TypeVar

from pipeline.backends.interface import POISONS, Backend, Hazard, Outcome, Run
from pipeline.contracts.cases import Tier
from pipeline.contracts.problem import Problem
from pipeline.engine import findings
from pipeline.engine.budgets import Budgets
from pipeline.ptx.program import Program
from pipeline.records.submission import Launch
from pipeline.records.verdict import Fault, Witness

T = TypeVar("T")
Steps = Generator[list[Run], list[Outcome], T]
Shown = tuple[Run, Outcome]

_TIERS = tuple(Tier)
_DELAYS = (1, 2)
_POISON_SUSPECTS = 4


@dataclass(frozen=True, slots=True)
class Result:
    witnesses: tuple[Witness, ...] = ()
    replayed: bool = False
    reason: str = ""
    """Why it can't be called a pass, if no fault was found."""
    cases_run: int = 0
    cases_failed: int = 0
    skipped: tuple[str, ...] = ()
    steps: Mapping[str, int] = field(default_factory=dict)


@dataclass
class Trial:
    index: int
    program: Program
    launch: Launch
    backend: Backend
    budgets: Budgets
    _replays: dict[Run, Outcome] = field(default_factory=dict)

    def judge(self, problems: Sequence[Problem], reach: Tier) -> Steps[Result]:
        steps: dict[str, int] = {}
        reason = ""
        for tier in _TIERS:
            if tier > reach:
                break
            runs = [
                run for run in self._first_looks(problems, tier) if not self.backend.refusal(run)
            ]
            refused = {run.problem: why for run in runs if (why := self._launch_refusal(run))}
            shown = yield from self._run([run for run in runs if run.problem not in refused])
            if not refused and not self._failing(shown) and tier != Tier.HUGE:
                shown += yield from self._second_looks(shown, tier)
            if (failing := self._failing(shown)) or refused:
                result = yield from self._convict(failing, refused)
                failed = _count_failed(shown, failing) + len(refused)
                return replace(result, cases_run=len(steps) + len(runs), cases_failed=failed)
            slow = [run.problem for run, outcome in shown if _is_cut_short(outcome)]
            if slow and not self.budgets.is_hurried:
                return Result(reason=f"It is too slow to check on {slow[0].case.name}.")
            ended = [each for each in shown[: len(runs)] if each[0].problem not in slow]
            steps |= {run.problem.case.name: outcome.steps for run, outcome in ended}
            if any(Hazard.SHARED_RACE in outcome.events for _, outcome in shown):
                reason = "We can't check shared memory that is ordered by fences and flags."
            if self.budgets.is_slow_fixture(steps):
                if not self.backend.overlaps_runs:
                    break
                self.budgets, reach = replace(self.budgets, is_hurried=True), max(reach, Tier.LONG)
        if not steps:
            reason = "No case of the contract is small enough for this back end."
        skipped = tuple(each.case.name for each in problems if each.case.name not in steps)
        return Result(reason=reason, cases_run=len(steps), skipped=skipped, steps=steps)

    def _first_looks(self, problems: Sequence[Problem], tier: Tier) -> Iterator[Run]:
        for problem, poison in zip(problems, cycle(POISONS)):
            case, budgets = problem.case, self.budgets
            if budgets.tier(case) == tier:
                geometry, budget = problem.geometry(self.launch), budgets.first_look(case)
                yield Run(self.index, problem, geometry, poison, budget, 0, budgets.seconds(case))

    def _launch_refusal(self, run: Run) -> str | None:
        return run.geometry.refusal(self.program.static_shared_bytes, self.program.max_threads)

    def _failing(self, shown: Sequence[Shown]) -> list[Shown]:
        """A run that was cut short of a hang is no evidence: the threads that went on worked with
        what the stopped ones had left undone."""
        return [
            (run, outcome)
            for run, outcome in shown
            if findings.causes(self.program, outcome)
            and (not _is_looping(outcome) or run.budget >= self.budgets.hang(run.problem.case))
        ]

    def _run(self, runs: list[Run]) -> Steps[list[Shown]]:
        """Runs that outlast their short budget get the full one, smallest first, until one
        outlasts that too. If a fixture ends on the first, the CPU leaves out the rest."""
        shown = list(zip(runs, (yield runs), strict=True)) if runs else []
        full = replace(self.budgets, has_failed=bool(self._failing(shown))).full
        looping = [n for n, (_, outcome) in enumerate(shown) if _is_looping(outcome)]
        slow = [n for n in looping if runs[n].budget < full(runs[n].problem.case)]
        count, overlaps = 1, self.backend.overlaps_runs
        while slow:
            now, slow, count = slow[:count], slow[count:], 4 * count if overlaps else len(slow)
            again = [runs[n]._replace(budget=full(runs[n].problem.case)) for n in now]
            for n, result in zip(now, (yield from self._run_long(again)), strict=True):
                shown[n] = result
            if any(_is_cut_short(shown[n][1]) for n in now):
                break
            if not overlaps and self.budgets.baseline:
                return [each for n, each in enumerate(shown) if n not in slow]
        return shown

    def _run_long(self, runs: list[Run]) -> Steps[list[Shown]]:
        """Most never end, so a GPU runs them untracked, and the first with its replay. Those that
        do end go again with races tracked."""
        if not self.backend.overlaps_runs:
            return list(zip(runs, (yield runs), strict=True))
        bare = [run._replace(tracks=False) for run in runs]
        *outcomes, self._replays[bare[0]] = yield [*bare, bare[0]]
        shown = list(zip(bare, outcomes, strict=True))
        ended = [n for n, outcome in enumerate(outcomes) if not _is_cut_short(outcome)]
        for n, outcome in zip(
            ended, (yield [runs[n] for n in ended]) if ended else (), strict=True
        ):
            shown[n] = runs[n], outcome
        return shown

    def _second_looks(self, shown: Sequence[Shown], tier: Tier) -> Steps[list[Shown]]:
        """Other poisons where unset values were read; delays where races can't be tracked."""
        runs = []
        for run, outcome in shown:
            if _is_cut_short(outcome):
                return []
            if tier == Tier.QUICK and self._reads_unset(outcome):
                runs += [run._replace(poison=each) for each in POISONS if each != run.poison]
            if self.program.fenced_spaces:
                runs += [run._replace(delay=delay) for delay in _DELAYS]
        return (yield from self._run(runs))

    def _reads_unset(self, outcome: Outcome) -> bool:
        return Hazard.UNSET_READ in outcome.events or bool(self.program.unset_registers)

    def _witness(self, run: Run, outcome: Outcome, fault: Fault) -> Witness:
        found = findings.witness(self.program, run, outcome, fault)
        return replace(found, case=run.problem.case.name, seed=run.problem.seed)

    def _convict(self, failing: Sequence[Shown], refused: Mapping[Problem, str]) -> Steps[Result]:
        """Replay the smallest case of each fault. What doesn't show again is left out.

        Wrong results from a run that read unset values are also tried under every poison.
        """
        first: dict[Fault, Shown] = {}
        suspects: list[Shown] = []
        for run, outcome in failing:
            faults = list(findings.causes(self.program, outcome))
            first |= {fault: (run, outcome) for fault in faults if fault not in first}
            if faults == [Fault.WRONG_OUTPUT] and not run.delay and self._reads_unset(outcome):
                suspects.append((run, outcome))
        del suspects[_POISON_SUSPECTS:]
        wanted = [run for run, _ in first.values()]
        wanted += [run._replace(poison=poison) for run, _ in suspects for poison in POISONS]
        runs = [run for run in dict.fromkeys(wanted) if run not in self._replays]
        again = self._replays | (dict(zip(runs, (yield runs), strict=True)) if runs else {})
        seen = {fault: self._witness(*shown, fault) for fault, shown in first.items()}
        kept = [seen[f] for f in seen if f in findings.causes(self.program, again[first[f][0]])]
        for run, outcome in [each for each in suspects if _follows_poison(*each, again)][:1]:
            wrong = self._witness(run, outcome, Fault.WRONG_OUTPUT)
            kept.append(findings.unset_read(wrong, outcome))
        for problem, why in list(refused.items())[:1]:
            kept.append(Witness(Fault.CRASH, f"no launch: {why}", problem.case.name, problem.seed))
        unique = {witness.fault: witness for witness in kept}
        return Result(tuple((unique or seen).values()), bool(kept))


def _is_looping(outcome: Outcome) -> bool:
    return Hazard.BUDGET in outcome.events and Hazard.OVERTIME not in outcome.events


def _is_cut_short(outcome: Outcome) -> bool:
    return Hazard.OVERTIME in outcome.events or _is_looping(outcome)


def _count_failed(shown: Sequence[Shown], failing: Sequence[Shown]) -> int:
    """Once one case hangs, those that outlasted their short budget are taken to hang too."""
    hangs = any(_is_looping(outcome) for _, outcome in failing)
    also = [each for each in shown if hangs and _is_looping(each[1])]
    return len({run.problem for run, _ in [*failing, *also]})


def _follows_poison(run: Run, outcome: Outcome, again: Mapping[Run, Outcome]) -> bool:
    """The results change with the poison, and with nothing else."""
    others = [again[run._replace(poison=poison)] for poison in POISONS]
    varies = len({(each.digest, bool(each.wrong)) for each in others}) > 1
    return varies and again[run].digest == outcome.digest
