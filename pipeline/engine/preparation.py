"""The half of judging that needs only a CPU core. It runs in compile workers."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from pipeline.compiler.assembly import AssemblyError, assemble
from pipeline.compiler.batches import (
    Compiled,
    Rejected,
    Result,
    compile_alone,
    compile_together,
)
from pipeline.contracts.cases import Tier, cases_of
from pipeline.contracts.contract import Contract
from pipeline.contracts.oracle import make_problem
from pipeline.contracts.registry import Contracts, load_contracts
from pipeline.engine.casefiles import save_problems
from pipeline.engine.machines import builder
from pipeline.engine.work import Batch, Task, Untouched
from pipeline.ptx.opcodes import COLLECTIVES, MEMORY
from pipeline.ptx.program import Program, opcodes
from pipeline.records.errors import InputError
from pipeline.records.ids import content_id
from pipeline.records.submission import Launch, Submission
from pipeline.records.verdict import Environment, Fault, Setting, Verdict, Witness


@dataclass(frozen=True, slots=True)
class Entry:
    """One program to try, for all the candidates that compiled to it."""

    candidates: tuple[int, ...]
    launch: Launch
    reach: Tier
    """The last tier of cases to run."""
    ptx: str
    weight: int
    """Its barriers, collectives and accesses, which are what a guarded loop spends its time on."""


@dataclass(frozen=True, slots=True)
class Prepared:
    settled: dict[int, Verdict]
    """By candidate, the verdicts that need no run."""
    entries: list[Entry]
    payload: bytes
    """The entries' programs and their build, pickled so that the parent only passes them on."""
    untouched: dict[int, Untouched]
    batches: bool


@cache
def _contracts(folders: tuple[Path, ...]) -> Contracts:
    return load_contracts(folders)


def _contract(folders: tuple[Path, ...], task: Task) -> Contract:
    contract = _contracts(folders)[task.abi]
    if contract.digest != task.digest:
        raise InputError(f"A worker has another version of the contract {task.abi}. Run again.")
    return contract


def write_problems(folders: tuple[Path, ...], task: Task, path: Path) -> None:
    contract = _contract(folders, task)
    problems = [make_problem(contract, case, task.seed) for case in cases_of(contract, task.seed)]
    save_problems(path, problems)


def prepare(folders: tuple[Path, ...], batch: Batch, environment: Environment) -> Prepared:
    contract = _contract(folders, batch.task)
    setting = batch.task.setting(environment)
    results = _compile(batch, contract, environment.architecture)
    settled: dict[int, Verdict] = {}
    untouched: dict[int, Untouched] = {}
    unique: dict[Any, tuple[Entry, Program]] = {}
    for index, (candidate, result) in enumerate(zip(batch.candidates, results, strict=True)):
        submission = candidate.submission
        if isinstance(result, Compiled) and batch.baseline is None:
            try:
                untouched[index] = _untouched(result, submission.launch, environment.architecture)
            except AssemblyError as error:
                result = Rejected("compile_error", str(error))
        if isinstance(result, Rejected):
            settled[index] = _rejected(submission, setting, result)
            continue
        program, launch = result.program, submission.launch
        ptx = content_id(program.digest(), launch.abi, launch.block_x, launch.shared_bytes)
        if batch.baseline and ptx == batch.baseline.ptx:
            settled[index] = Verdict(submission.id, setting, "pass", ptx=ptx)
            continue
        names = tuple(each.name for each in program.variables)
        reach = Tier.HUGE if candidate.huge else Tier.LONG if candidate.long else Tier.LARGE
        key = ptx, reach, names, tuple(each.line for each in program.instructions)
        entry = unique[key][0] if key in unique else Entry((), launch, reach, ptx, _weight(program))
        unique[key] = replace(entry, candidates=(*entry.candidates, index)), program
    entries, payload = _build(list(unique.values()), batch, setting, settled)
    batches = batch.trusted and _batches_alike(batch, results[0], environment.architecture)
    return Prepared(settled, entries, payload, untouched, batches)


def _weight(program: Program) -> int:
    guarded = (*MEMORY, *COLLECTIVES, "bar")
    return sum(n for each, n in opcodes(program.instructions).items() if each.startswith(guarded))


def _compile(batch: Batch, contract: Contract, architecture: str) -> list[Result]:
    headers, baseline = batch.task.headers, batch.baseline
    together: dict[tuple[str, str], Result] = {}
    if baseline and baseline.batches:
        members = {_code(c.submission): c.submission for c in batch.candidates if not c.alone}
        found = compile_together(list(members.values()), headers, architecture)
        together = {code: found[n] for n, code in enumerate(members) if n in found}
    results: list[Result] = []
    for candidate in batch.candidates:
        submission = candidate.submission
        if problem := contract.launch_problem(submission.launch):
            results.append(Rejected("invalid", problem))
            continue
        trusted = batch.trusted or baseline is not None
        result = together.get(_code(submission)) or compile_alone(
            submission, headers, architecture, trusted=trusted
        )
        if isinstance(result, Compiled) and (problem := _signature_problem(contract, result)):
            result = Rejected("invalid", problem)
        results.append(result)
    return results


def _code(submission: Submission) -> tuple[str, str]:
    """Fixtures that differ only in their launch's sizes compile once."""
    return submission.source, submission.launch.kernel


def _signature_problem(contract: Contract, compiled: Compiled) -> str | None:
    parameters, wanted = compiled.program.parameters, contract.signature
    if len(parameters) != len(wanted):
        names = ", ".join(name for name, _, _ in wanted)
        return f"The kernel takes {len(parameters)} arguments; the contract gives {names}."
    for parameter, (name, size, is_float) in zip(parameters, wanted, strict=True):
        typed = parameter.type[0] != "b"
        if parameter.size != size or (typed and (parameter.type[0] == "f") != is_float):
            return f"The kernel's argument for '{name}' has another type than the contract's."
    return None


def _untouched(compiled: Compiled, launch: Launch, architecture: str) -> Untouched:
    has_state = any(each.space == "global" for each in compiled.program.variables)
    return Untouched(assemble(compiled.ptx, architecture), compiled.entry, launch, has_state)


def _batches_alike(batch: Batch, alone: Result, architecture: str) -> bool:
    if batch.baseline is not None or isinstance(alone, Rejected):
        return False
    twins = [batch.candidates[0].submission] * 2
    twin = compile_together(twins, batch.task.headers, architecture).get(1)
    return isinstance(twin, Compiled) and twin.program.digest() == alone.program.digest()


def _build(
    unique: Sequence[tuple[Entry, Program]],
    batch: Batch,
    setting: Setting,
    settled: dict[int, Verdict],
) -> tuple[list[Entry], bytes]:
    """Candidates that the back end can't run are settled here."""
    if not unique:
        return [], b""
    environment = setting.environment
    programs = [program for _, program in unique]
    build, refusals = builder(environment.backend).build(programs, environment.architecture)
    for (entry, _), refusal in zip(unique, refusals, strict=True):
        for index in entry.candidates if refusal else ():
            identity = batch.candidates[index].submission.id
            settled[index] = Verdict(
                identity, setting, "unsupported", reason=refusal, ptx=entry.ptx
            )
    entries = [
        replace(entry, candidates=()) if refusal else entry
        for (entry, _), refusal in zip(unique, refusals, strict=True)
    ]
    if environment.backend == "gpu":
        programs = [replace(program, instructions=(), registers=()) for program in programs]
    return entries, pickle.dumps((programs, build))


def _rejected(submission: Submission, setting: Setting, rejected: Rejected) -> Verdict:
    if rejected.kind != "compile_error":
        return Verdict(submission.id, setting, rejected.kind, reason=rejected.message)
    witness = Witness(Fault.COMPILE_ERROR, rejected.message, line=rejected.line)
    return Verdict(submission.id, setting, "fail", (witness,), replayed=True)
