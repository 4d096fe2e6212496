"""Judges untrusted submissions with a lasting engine."""

import secrets
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from pipeline.config.project import Project, load_project
from pipeline.contracts.registry import load_contracts
from pipeline.engine.engine import Engine
from pipeline.engine.machines import BackendChoice
from pipeline.engine.work import Batch, Candidate, Judged, Task, Unjudged
from pipeline.records.errors import InputError, MachineError
from pipeline.records.ids import content_id
from pipeline.records.reading import parse_submission
from pipeline.records.submission import Submission
from pipeline.records.verdict import Setting, Verdict
from pipeline.store.workspace import Workspace
from pipeline.verify.headers import WorkspaceHeaders


def fresh_seed() -> int:
    """One that no answer can have been fitted to."""
    return secrets.randbits(48)


class Verifier:
    """Keep one open to judge many answers: its workers and cases stay warm."""

    def __init__(
        self,
        project: Project | None = None,
        workspace: Workspace | None = None,
        *,
        backend: BackendChoice = "auto",
        seed: int | None = None,
        device: int | None = None,
        memory_cap: int | None = None,
        workers: int | None = None,
    ) -> None:
        project = project or load_project()
        self.seed = fresh_seed() if seed is None else seed
        self.contracts = load_contracts(project.contract_folders)
        self.engine = Engine(
            project.contract_folders,
            backend,
            devices=None if device is None else [device],
            workers=workers,
            memory_cap=memory_cap,
        )
        self._headers = WorkspaceHeaders(project, workspace)
        self.threads = ThreadPoolExecutor(2 * self.engine.workers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.engine.close()
        self.threads.shutdown(cancel_futures=True)

    def verify(self, answers: Sequence[str | Submission]) -> list[Verdict]:
        """A verdict for each: a submission, or a text that holds one."""
        if isinstance(answers, str):
            raise InputError("`verify` takes a list of answers. For one, call `verify_one`.")
        return list(self.threads.map(self.verify_one, answers))

    def verify_one(self, answer: str | Submission, kernel: str | None = None) -> Verdict:
        """`kernel` names the workspace's kernel whose headers it gets."""
        try:
            submission = parse_submission(answer if isinstance(answer, str) else answer.to_json())
            self.contracts[submission.launch.abi]
        except InputError as error:
            return self.invalid(str(error))
        headers = self._headers.of(submission.launch.abi, submission.source, kernel)
        return self.judge(Candidate(submission), self.seed, headers=headers).verdict

    def invalid(self, reason: str) -> Verdict:
        setting = Setting("", content_id([]), self.seed, self.engine.environment)
        return Verdict("", setting, "invalid", reason=reason)

    def task(self, abi: str, seed: int, headers: Mapping[str, str] | None = None) -> Task:
        headers = self._headers.of(abi) if headers is None else headers
        return Task(abi, self.contracts[abi].digest, headers, seed)

    def judge(
        self,
        candidate: Candidate,
        seed: int,
        replays: tuple[tuple[str, int], ...] = (),
        headers: Mapping[str, str] | None = None,
    ) -> Judged:
        """A failure of our own has been retried by the time that it raises here."""
        task = self.task(candidate.submission.launch.abi, seed, headers)
        (answer,) = self.engine.judge(Batch(task, (candidate,), replays=replays))
        if isinstance(answer, Unjudged):
            raise MachineError(f"A submission could not be judged. {answer.reason}")
        return answer


def verify(
    answer: str | Submission,
    project: Project | None = None,
    workspace: Workspace | None = None,
    *,
    backend: BackendChoice = "auto",
    seed: int | None = None,
) -> Verdict:
    """Judge one submission. For many, keep a `Verifier`."""
    with Verifier(project, workspace, backend=backend, seed=seed, workers=1) as verifier:
        return verifier.verify_one(answer)
