"""Checks that exported broken sources also fail as answers, which compile alone and get more steps.

    python -m benchmarks.broken DATASET [--size 300]

A seeded sample of pairs goes to the reward. Each pair whose only fault is a loop that passed its
budget runs its witness with a submission's budget, and must not end. Needs a GPU.
"""

import argparse
import random
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from multiprocessing import get_context
from pathlib import Path

from pipeline.backends.gpu import building
from pipeline.backends.interface import POISONS, Hazard, Run
from pipeline.compiler.batches import compile_alone
from pipeline.config.project import load_project
from pipeline.contracts.cases import cases_of
from pipeline.contracts.oracle import make_problem
from pipeline.contracts.registry import load_contracts
from pipeline.engine import machines
from pipeline.engine.budgets import Budgets
from pipeline.engine.running import Place, backend_at
from pipeline.records.rows import PairRow
from pipeline.store.dataset import Dataset
from pipeline.verify.scoring import Question, Scorer

LOOP_SECONDS = 5


def question(pair):
    witnesses = tuple((each.case, each.seed) for each in pair.verdict.witnesses if each.case)
    return Question(pair.id, pair.kernel, pair.broken, witnesses)


def check_sample(folder, pairs):
    with Scorer(folder, max_slowdown=None, seed=0) as scorer:
        answers = [pair.broken.to_json() for pair in pairs]
        scores = scorer.score(list(map(question, pairs)), answers)
    for pair, score in zip(pairs, scores, strict=True):
        if score.verdict.status != "fail":
            print(pair.id, pair.kernel, score.verdict.status, score.verdict.reason)
    print("sampled", Counter(score.verdict.status for score in scores), flush=True)


@cache
def contracts():
    return load_contracts(load_project().contract_folders)


def prepare_loop(folder, architecture, pair):
    dataset = Dataset.open(folder)
    kernel, (_, seed) = dataset.kernel(pair.kernel), question(pair).witnesses[0]
    program = compile_alone(pair.broken, dataset.headers(kernel), architecture).program
    contract = contracts()[kernel.contract]
    case = next(each for each in cases_of(contract, seed) if each.name == pair.witness.case)
    build, _ = building.build([program], architecture)
    return program, build, make_problem(contract, case, seed)


def check_loops(folder, pairs):
    environment, gpus = machines.choose("gpu", None)
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        prepared = pool.map(partial(prepare_loop, folder, environment.architecture), pairs)
        programs, builds, problems = zip(*prepared, strict=True)
    runs = []
    for index, (pair, problem) in enumerate(zip(pairs, problems, strict=True)):
        geometry, budget = problem.geometry(pair.broken_launch), Budgets(None, 1).hang(problem.case)
        runs.append(Run(index, problem, geometry, POISONS[0], budget, 0, LOOP_SECONDS, False))
    backend = backend_at(Place(gpus[0]))
    backend.load(programs, building.merge(builds))
    endings = Counter()
    for pair, outcome in zip(pairs, backend.run(runs), strict=True):
        cut = [each.name for each in (Hazard.BUDGET, Hazard.OVERTIME) if each in outcome.events]
        endings[cut[0] if cut else "ended"] += 1
        if not cut:
            print(pair.id, pair.kernel, outcome)
    print("loops", endings)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--size", type=int, default=300)
    options = parser.parse_args()
    pairs = list(Dataset.open(options.dataset).rows(PairRow))
    if sample := random.Random(0).sample(pairs, min(options.size, len(pairs))):
        check_sample(options.dataset, sorted(sample, key=lambda pair: pair.kernel))
    if loops := [p for p in pairs if p.faults == ("hang",) and "looping" in p.witness.detail]:
        check_loops(options.dataset, loops)


if __name__ == "__main__":
    main()
