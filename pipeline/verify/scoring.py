"""Scores answers to the rows of an exported dataset."""

import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

from pipeline.config.project import Project
from pipeline.contracts.cases import Tier, cases_of
from pipeline.engine.machines import BackendChoice
from pipeline.engine.work import Candidate, Judged
from pipeline.records.answers import read_answer
from pipeline.records.errors import InputError
from pipeline.records.submission import Submission
from pipeline.records.verdict import Verdict
from pipeline.store.dataset import Dataset
from pipeline.verify.verifier import Verifier, fresh_seed

MAX_SLOWDOWN = 3.0
ANSWERS_A_SEED = 4096


@dataclass(frozen=True, slots=True)
class Question:
    """What scoring needs of a row."""

    id: str
    kernel: str
    broken: Submission
    witnesses: tuple[tuple[str, int], ...]
    """Each case with its seed."""


@dataclass(frozen=True, slots=True)
class Score:
    reward: float
    verdict: Verdict
    slowdown: float | None = None
    """The answer's time over the original's, if it was timed."""


class Scorer:
    """Contracts come from the package or the project. The dataset gives only data and headers."""

    def __init__(
        self,
        dataset: Path,
        project: Project | None = None,
        *,
        backend: BackendChoice = "auto",
        device: int | None = None,
        memory_cap: int | None = None,
        max_slowdown: float | None = MAX_SLOWDOWN,
        seed: int | None = None,
        workers: int | None = None,
    ) -> None:
        self.dataset = Dataset.open(dataset)
        self._max_slowdown, self._keeps_seed = max_slowdown, seed is not None
        self.verifier = Verifier(
            project,
            backend=backend,
            seed=seed,
            device=device,
            memory_cap=memory_cap,
            workers=workers,
        )
        self._answers = 0
        self._lock = threading.Lock()
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
        self._original = cache(self._judge_original)
        self._headers = cache(self._read_headers)
        self._tiers = cache(self._find_tiers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.verifier.close()

    def score(self, questions: Sequence[Question], answers: Sequence[str]) -> list[Score]:
        """A row that can't be judged here is an error before any answer is."""
        threads = self.verifier.threads
        for reason in filter(None, threads.map(self.refusal, set(questions))):
            raise InputError(reason)
        seeds = [self._seed(len(answers))] * len(answers)
        return list(threads.map(self._score_one, questions, answers, seeds))

    def refusal(self, question: Question) -> str | None:
        """Why this back end, under its memory cap, can't tell this row's bug from its repair."""
        for case, seed in question.witnesses or [("", 0)]:
            verdict = self._reference(question, seed).verdict
            if verdict.status != "pass":
                why = f"its correct kernel is {verdict.status} here: {verdict.feedback}"
            elif case and (
                case in verdict.skipped or case not in self._tiers(question.kernel, seed)
            ):
                why = f"its witness, the case {case}, can't run on this back end or memory cap"
            else:
                continue
            return f"The row {question.id} can't be scored: {why}. Filter it out with `can_score`."
        return None

    def _score_one(self, question: Question, answer: str, seed: int) -> Score:
        verifier, abi = self.verifier, self.dataset.kernel(question.kernel).contract
        try:
            submission = read_answer(answer, question.broken)
        except InputError as error:
            return Score(0.0, verifier.invalid(str(error)))
        if submission.launch.abi != abi:
            return Score(0.0, verifier.invalid(f"launch.abi must be {abi}."))
        candidate = Candidate(submission, huge=self._is_huge(question))
        headers = self._headers(question.kernel)
        judged = verifier.judge(candidate, seed, question.witnesses, headers)
        verdict = judged.verdict
        if verdict.status != "pass" or any(c in verdict.skipped for c, _ in question.witnesses):
            return Score(0.0, verdict)
        if self._max_slowdown is None:
            return Score(1.0, verdict)
        original = self._reference(question, next((n for _, n in question.witnesses), 0))
        task = verifier.task(abi, seed, headers)
        ratio = verifier.engine.slowdown(task, judged, original, self._max_slowdown)
        return Score(float(ratio is None or ratio <= self._max_slowdown), verdict, ratio)

    def _reference(self, question: Question, seed: int) -> Judged:
        with self._locks[question.kernel]:
            return self._original(question.kernel, seed, self._is_huge(question))

    def _judge_original(self, kernel: str, seed: int, huge: bool) -> Judged:
        candidate = Candidate(self.dataset.kernel(kernel).submission, huge)
        return self.verifier.judge(candidate, seed, headers=self._headers(kernel))

    def _is_huge(self, question: Question) -> bool:
        """The costly case runs only for the rows whose bug needs it."""
        tiers = (self._tiers(question.kernel, seed).get(case) for case, seed in question.witnesses)
        return Tier.HUGE in tiers

    def _find_tiers(self, kernel: str, seed: int) -> dict[str, Tier]:
        contract = self.verifier.contracts[self.dataset.kernel(kernel).contract]
        return {case.name: case.tier for case in cases_of(contract, seed)}

    def _read_headers(self, kernel: str) -> Mapping[str, str]:
        abi = self.dataset.kernel(kernel).contract
        if self.verifier.contracts[abi].digest != self.dataset.contracts[abi].digest:
            raise InputError(
                f"The contract {abi} has changed since {self.dataset.root} was exported. "
                "Use the version of curate, or the project, that exported it."
            )
        return self.dataset.headers(self.dataset.kernel(kernel))

    def _seed(self, count: int) -> int:
        """A long training run must not learn one seed's inputs."""
        with self._lock:
            if self._answers >= ANSWERS_A_SEED and not self._keeps_seed:
                self.verifier.seed, self._answers = fresh_seed(), 0
            self._answers += count
            return self.verifier.seed
