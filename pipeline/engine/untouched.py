"""Runs and times the untouched binary of a submission that the guards found clean. GPU only."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from pipeline.backends.interface import POISONS, Hazard, Run
from pipeline.contracts.cases import Tier
from pipeline.contracts.problem import Problem
from pipeline.engine.casefiles import read_problems
from pipeline.engine.findings import wrong_output
from pipeline.engine.running import Place, backend_at
from pipeline.engine.work import Untouched
from pipeline.records.verdict import Fault, Witness

if TYPE_CHECKING:
    from pipeline.backends.gpu.backend import GpuBackend

TIMED_CASES = 4
"""The largest ones below the huge case, probes aside."""
SAMPLES = (3, 12, 48)
"""More are taken only while the ratio looks too high, as it may beside another process."""

_SURELY_SLOW_SECONDS = 0.05
_FAULTS = {
    Hazard.TRAP: (Fault.CRASH, "no launch: the block needs more registers than the GPU has"),
    Hazard.INPUT_WRITE: (Fault.INPUT_MODIFIED, "the untouched binary changed its inputs"),
}


def try_untouched(
    place: Place, path: Path, binary: Untouched, skipped: Collection[str]
) -> Witness | None:
    runs = _runs(_problems(path, skipped), binary)
    outcomes = _backend(place).run_untouched(binary.cubin, binary.name, binary.has_state, runs)
    for run, outcome in zip(runs, outcomes, strict=True):
        case, seed = run.problem.case.name, run.problem.seed
        for hazard, (fault, detail) in _FAULTS.items():
            if hazard in outcome.events:
                return Witness(fault, detail, case, seed)
        if outcome.mismatch:
            wrong = wrong_output(run.problem, outcome.mismatch)
            return replace(wrong, detail=f"untouched, {wrong.detail}", case=case, seed=seed)
    return None


def slowdown(
    place: Place,
    path: Path,
    binaries: tuple[Untouched, Untouched],
    skipped: Collection[str],
    limit: float,
) -> float:
    """The first binary's time over the second's. Each is the least of its samples, since other
    work on the GPU only ever adds time."""
    usual = (each for each in _problems(path, skipped) if not each.case.probe)
    problems = sorted(usual, key=lambda each: each.case.elements)[-TIMED_CASES:]
    best = [float("inf")] * 2
    for samples in SAMPLES:
        for side, each in enumerate(binaries):
            times = _backend(place).time(each.cubin, each.name, _runs(problems, each), samples)
            best[side] = min(best[side], *times)
        if best[0] <= limit * best[1] or best[0] > _SURELY_SLOW_SECONDS:
            break
    return best[0] / best[1]


def _backend(place: Place) -> "GpuBackend":
    return cast("GpuBackend", backend_at(place))


def _problems(path: Path, skipped: Collection[str]) -> list[Problem]:
    problems = read_problems(path)
    return [p for p in problems if p.case.tier != Tier.HUGE and p.case.name not in skipped]


def _runs(problems: Sequence[Problem], binary: Untouched) -> list[Run]:
    return [
        Run(0, problem, problem.geometry(binary.launch), POISONS[number % len(POISONS)], 0)
        for number, problem in enumerate(problems)
    ]
