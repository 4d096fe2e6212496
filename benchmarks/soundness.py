"""Looks for false admissions: correct code that a contract's cases or bounds would fail.

    python -m benchmarks.soundness WORK

Every kernel runs its quick and large cases on fresh seeds. On the first, it also runs rewritten
in ways that keep its meaning, and compiled with no fused multiply-add.
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import replace
from itertools import islice
from multiprocessing import get_context
from pathlib import Path

from benchmarks.rewrites import rewrites
from pipeline.compiler import toolchain
from pipeline.config.project import load_project, select_kernels
from pipeline.contracts.cases import cases_of
from pipeline.contracts.oracle import make_problem
from pipeline.contracts.registry import load_contracts
from pipeline.engine import machines, preparation, running
from pipeline.engine.casefiles import save_problems
from pipeline.engine.work import Baseline, Batch, Candidate, Task
from pipeline.store.workspace import Workspace
from pipeline.verify.verifier import fresh_seed

_NO_BASELINE = Baseline("", {}, batches=False)


def prepare(folders, task, submission, environment):
    """Each form of a kernel, ready to run."""

    def ready(form):
        batch = Batch(task, (Candidate(form, huge=False, long=False),), _NO_BASELINE)
        return preparation.prepare(folders, batch, environment)

    forms = {"original": submission, **rewrites(submission)}
    prepared = {name: ready(form) for name, form in forms.items()}
    usual = toolchain.OPTIONS
    toolchain.OPTIONS = (*usual, "--fmad=false")
    toolchain.identity.cache_clear()
    prepared["unfused"] = ready(submission)
    toolchain.OPTIONS = usual
    toolchain.identity.cache_clear()
    return prepared


def write_probes(folders, task, path):
    contract = load_contracts(folders)[task.abi]
    cases = [each for each in cases_of(contract, task.seed) if each.probe]
    save_problems(path, [make_problem(contract, each, task.seed) for each in cases])


def complaints(place, work):
    """For each (path, prepared), why it did not pass, or nothing. They share one call."""
    requests = [running.Request(p.entries, p.payload, path) for path, p in work if not p.settled]
    results = iter(running.try_all(place, requests) if requests else ())
    for _, prepared in work:
        if prepared.settled:
            yield prepared.settled[0].feedback
        else:
            result = next(results)[0]
            yield " ".join(each.describe() for each in result.witnesses) or result.reason


def main(options, scratch):
    project, workspace = load_project(), Workspace.open(options.work)
    folders, contracts = project.contract_folders, load_contracts(project.contract_folders)
    environment, gpus = machines.choose("auto", None)
    place, first = running.Place(gpus[0] if gpus else None), fresh_seed()
    kernels = {each.name: each for each in workspace.kernels()}
    tasks = {
        name: Task(k.contract, contracts[k.contract].digest, workspace.headers(k), first)
        for name in select_kernels(kernels, options.kernel)
        for k in [kernels[name]]
        if contracts[k.contract].probes or not options.probes
    }
    write = write_probes if options.probes else preparation.write_problems
    counts = Counter()
    with ProcessPoolExecutor(len(os.sched_getaffinity(0)), get_context("spawn")) as pool:
        forms = {
            name: pool.submit(prepare, folders, task, kernels[name].submission, environment)
            for name, task in tasks.items()
        }
        cases = {}
        for seed in range(first, first + options.seeds):
            for name, task in tasks.items():
                path = scratch / f"{name}-{seed}"
                writing = pool.submit(write, folders, replace(task, seed=seed), path)
                cases[writing] = name, seed, path
        written = as_completed(cases)
        while group := [
            (each.result(), *cases[each]) for each in islice(written, 16 if gpus else 1)
        ]:
            work = {
                (name, form, seed): (path, prepared)
                for _, name, seed, path in group
                for form, prepared in forms[name].result().items()
                if form == "original" or seed == first
            }
            items = list(work.values())
            shares = [items] if gpus else [[each] for each in items]
            found = (each for share in shares for each in complaints(place, share))
            for (name, form, _), complaint in zip(work, found, strict=True):
                counts[form, "not passed" if complaint else "passed"] += 1
                if complaint:
                    print(f"{name}, {form}: {complaint}", flush=True)
            for *_, path in group:
                path.unlink()
            print(f"{counts.total()} judged", file=sys.stderr, flush=True)
    print(environment.device, dict(counts))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--probes", action="store_true", help="run only the probes")
    parser.add_argument("--kernel", action="append", default=[])
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args(), Path(folder))
