"""Times evaluate beside the pool baseline and the compile floor, from cold caches. Needs a GPU.

    python -m benchmarks.evaluate WORK

WORK is an ingested and mutated workspace with no verdicts. It keeps those that this run makes.
"""

import argparse
import json
import os
import random
import resource
import tempfile
import time
from pathlib import Path

from benchmarks.compile_floor import compile_floor
from benchmarks.pool_baseline import run_pool
from pipeline.config.project import load_project
from pipeline.contracts.registry import load_contracts
from pipeline.engine.engine import Engine
from pipeline.engine.work import Task
from pipeline.evaluate.stage import evaluate
from pipeline.store.workspace import Workspace


def report(**figures):
    rounded = {k: round(v, 2) if isinstance(v, float) else v for k, v in figures.items()}
    print(json.dumps(rounded), flush=True)


def time_ours(project, workspace, sample):
    with Engine(project.contract_folders, "gpu") as engine:
        start = time.perf_counter()
        engine.warm_up()
        start_up = time.perf_counter() - start
    start = time.perf_counter()
    result = evaluate(project, workspace, backend="gpu", sample=sample)
    whole = time.perf_counter() - start
    peaks = (
        resource.getrusage(who).ru_maxrss >> 10
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    seconds = whole - start_up
    report(device=result.environment.device, kernels=len(result.kernels), fixtures=result.judged)
    report(whole_seconds=whole, seconds=seconds, rate=result.judged / seconds, peak_mb=max(peaks))
    report(dropped=result.funnels[1].dropped, kernels_dropped=result.funnels[0].dropped)
    return result, seconds


def judged_mutants(project, workspace):
    """For each kernel: its task, itself, and each judged mutant with its verdict."""
    contracts = load_contracts(project.contract_folders)
    for kernel in workspace.kernels():
        task = Task(
            kernel.contract, contracts[kernel.contract].digest, workspace.headers(kernel), 0
        )
        verdicts = {each.submission: each for each in workspace.verdicts(kernel)}
        fixtures = [each for each in workspace.fixtures(kernel) if each.submission in verdicts]
        mutants = [
            (f.change_map.apply(kernel.submission), verdicts[f.submission]) for f in fixtures
        ]
        if mutants:
            yield task, kernel.submission, mutants


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--sample", type=int, help="fixtures a kernel; default all")
    parser.add_argument("--baseline", type=int, default=300, help="fixtures for the pool; 0 skips")
    parser.add_argument("--max-faults", type=int, default=40, help="real GPU faults to allow it")
    options = parser.parse_args()
    project, workspace = load_project(), Workspace.open(options.work)
    if any(workspace.verdicts(kernel) for kernel in workspace.kernels()):
        parser.error("the workspace has verdicts already")
    result, seconds = time_ours(project, workspace, options.sample)
    if not options.baseline:
        return
    architecture, cores = result.environment.architecture, len(os.sched_getaffinity(0))
    judged = list(judged_mutants(project, workspace))
    rng = random.Random(0)
    verdicts = {v.submission: v for _, _, mutants in judged for _, v in mutants}
    chosen = set(rng.sample(sorted(verdicts), min(options.baseline, len(verdicts))))
    groups = [
        (t, own, [m for m, v in mutants if v.submission in chosen]) for t, own, mutants in judged
    ]
    groups = [group for group in rng.sample(groups, len(groups)) if group[2]]
    pool = run_pool(project.contract_folders, groups, architecture, cores, options.max_faults)
    rate = pool.judged / pool.seconds
    report(pool_fixtures=pool.judged, pool_rate=rate, faults=pool.faults, kills=len(pool.killed))
    report(
        ratio=result.judged / seconds / rate,
        only_we_fail=sum(verdicts[each].status == "fail" for each in pool.passed),
        only_the_pool_fails=[each for each in pool.failed if verdicts[each].status == "pass"],
        only_the_pool_kills=[each for each in pool.killed if verdicts[each].status == "pass"],
    )
    compiling = [(task, own, [m for m, v in mutants if v.ptx]) for task, own, mutants in judged]
    to_ptx, to_code = compile_floor([each for each in compiling if each[2]], architecture, cores)
    report(floor_to_ptx=to_ptx, floor_to_machine_code=to_code, over_floor=seconds / to_code)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(CURATE_CACHE=cache, CUDA_CACHE_DISABLE="1")
        main()
