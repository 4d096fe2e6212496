"""The half of judging that runs kernels. It runs in a back end's worker."""

import pickle
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pipeline.backends.gpu import building
from pipeline.backends.interface import Backend, Outcome, Run
from pipeline.contracts.problem import Problem
from pipeline.engine.budgets import Budgets
from pipeline.engine.casefiles import read_problems
from pipeline.engine.preparation import Entry
from pipeline.engine.trial import Result, Steps, Trial
from pipeline.ptx.program import Program
from pipeline.records.errors import UnsupportedError


@dataclass(frozen=True, slots=True)
class Place:
    """Where a worker runs kernels."""

    device: int | None
    """A GPU's number, or None for the CPU."""
    memory_cap: int | None = None


@dataclass(frozen=True, slots=True)
class Request:
    """A prepared batch, with the files that hold its cases."""

    entries: Sequence[Entry]
    payload: bytes
    path: Path
    replays: Sequence[tuple[Path, str]] = ()
    baseline: Mapping[str, int] | None = None


@cache
def backend_at(place: Place) -> Backend:
    if place.device is None:
        from pipeline.backends.cpu.backend import CpuBackend

        return CpuBackend()
    from pipeline.backends.gpu.backend import GpuBackend

    return GpuBackend(place.device, place.memory_cap)


def warm_up(place: Place) -> None:
    backend_at(place)


def try_all(place: Place, requests: Sequence[Request]) -> list[dict[int, Result]]:
    """For each request, the results by entry. Only a GPU takes more than one at once."""
    backend = backend_at(place)
    programs: list[Program] = []
    builds, trials, spans = [], {}, []
    for request in requests:
        own, build = pickle.loads(request.payload)
        spans.append(range(len(programs), len(programs) + len(own)))
        programs += own
        builds.append(build)
        problems = _problems(request)
        for index, entry in zip(spans[-1], request.entries, strict=True):
            if entry.candidates:
                budgets = Budgets(request.baseline, entry.weight)
                trial = Trial(index, programs[index], entry.launch, backend, budgets)
                trials[index] = trial.judge(problems, entry.reach)
    backend.load(programs, builds[0] if len(builds) == 1 else building.merge(builds))
    results = _advance_together(backend, trials)
    return [
        {n: results[index] for n, index in enumerate(span) if index in results} for span in spans
    ]


def _problems(request: Request) -> list[Problem]:
    replays = (
        each
        for path, name in request.replays
        for each in read_problems(path)
        if each.case.name == name
    )
    return [*read_problems(request.path), *replays]


def _advance_together(backend: Backend, trials: Mapping[int, Steps[Result]]) -> dict[int, Result]:
    results: dict[int, Result] = {}
    answers: dict[int, list[Outcome] | None] = dict.fromkeys(trials)
    while answers:
        wanted: dict[int, list[Run]] = {}
        for index, outcomes in answers.items():
            try:
                trial = trials[index]
                wanted[index] = next(trial) if outcomes is None else trial.send(outcomes)
            except StopIteration as end:
                results[index] = end.value
        answers = dict(_run_round(backend, wanted, results)) if wanted else {}
    return results


def _run_round(
    backend: Backend, wanted: Mapping[int, list[Run]], results: dict[int, Result]
) -> dict[int, list[Outcome]]:
    """A trial that the back end gives up on gets its result here, and the others go on."""
    if len(wanted) > 1:
        with suppress(UnsupportedError):
            outcomes = iter(backend.run([run for runs in wanted.values() for run in runs]))
            return {index: [next(outcomes) for _ in runs] for index, runs in wanted.items()}
    answers = {}
    for index, runs in wanted.items():
        try:
            answers[index] = backend.run(runs)
        except UnsupportedError as error:
            results[index] = Result(reason=f"We can't check {error}.")
    return answers
