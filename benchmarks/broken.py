"""Checks that exported broken sources also fail as answers, which compile alone and get more steps.

    python -m benchmarks.broken DATASET [--size 300]

It takes a seeded sample of pairs, and every pair whose only fault is a loop that passed its budget.
"""

import argparse
import random
from collections import Counter
from pathlib import Path

from pipeline.records.rows import PairRow
from pipeline.store.dataset import Dataset
from pipeline.verify.scoring import Question, Scorer


def only_loops(pair):
    return pair.faults == ("hang",) and "looping" in pair.witness.detail


def question(pair):
    witnesses = tuple((each.case, each.seed) for each in pair.verdict.witnesses if each.case)
    return Question(pair.id, pair.kernel, pair.broken, witnesses)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--size", type=int, default=300)
    options = parser.parse_args()
    pairs = list(Dataset.open(options.dataset).rows(PairRow))
    sample = random.Random(0).sample(pairs, min(options.size, len(pairs)))
    with Scorer(options.dataset, max_slowdown=None, seed=0) as scorer:
        for name, wanted in (("sampled", sample), ("loops", list(filter(only_loops, pairs)))):
            chosen = [pair for pair in wanted if not scorer.refusal(question(pair))]
            chosen.sort(key=lambda pair: pair.kernel)
            answers = [pair.broken.to_json() for pair in chosen]
            scores = scorer.score(list(map(question, chosen)), answers)
            for pair, score in zip(chosen, scores, strict=True):
                if score.verdict.status != "fail":
                    print(pair.id, pair.kernel, score.verdict.status, score.verdict.reason)
            print(len(wanted), name, Counter(score.verdict.status for score in scores), flush=True)


if __name__ == "__main__":
    main()
