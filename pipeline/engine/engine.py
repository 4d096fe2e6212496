"""One machine's engine: compile workers on every core, and a lasting worker on every GPU."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Self

from pipeline.engine import machines, preparation, running, untouched
from pipeline.engine.casefiles import CaseFiles
from pipeline.engine.pools import Pool
from pipeline.engine.preparation import Prepared
from pipeline.engine.runners import Runners
from pipeline.engine.running import Place, Request
from pipeline.engine.trial import Result
from pipeline.engine.work import Baseline, Batch, Judged, Task, Unjudged, Untouched
from pipeline.engine.workers import Worker, WorkerLostError
from pipeline.records.scratch import Scratch
from pipeline.records.verdict import Fault, Status, Verdict, Witness

COMPILE_SECONDS = 60
COMPILE_BYTES = 4 << 30
CASES_SECONDS = 300

_COMPILE_ENVIRONMENT = {
    "CURATE_WORKER_BYTES": str(COMPILE_BYTES),
    # The compilers free and take back the same memory all the time.
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "GLIBC_TUNABLES": ":".join(
        f"glibc.malloc.{each}" for each in ("hugetlb=1", f"top_pad={32 << 20}", "tcache_count=4096")
    ),
}
_BEHIND_THE_GPUS = {"CURATE_WORKER_NICENESS": "5"}
"""A GPU stands still while its worker waits for a core."""
_GPU_ENVIRONMENT = {"CUDA_DEVICE_MAX_CONNECTIONS": "32", "CUDA_MODULE_LOADING": "EAGER"}


class Engine:
    """Workers start on first use, so an engine with nothing to do costs nothing."""

    def __init__(
        self,
        contract_folders: Sequence[Path],
        backend: machines.BackendChoice = "auto",
        *,
        devices: Sequence[int] | None = None,
        workers: int | None = None,
        memory_cap: int | None = None,
    ) -> None:
        self.environment, gpus = machines.choose(backend, devices)
        self.workers = workers or len(os.sched_getaffinity(0))
        self.compile_seconds: float = COMPILE_SECONDS
        self._folders = tuple(contract_folders)
        self._scratch = Scratch()
        folder, claim = self._scratch.path, self._scratch.claim
        compiling = _COMPILE_ENVIRONMENT | (_BEHIND_THE_GPUS if gpus else {})
        self.compilers = Pool([Worker(folder, compiling, claim) for _ in range(self.workers)])
        on_gpus = [Worker(folder, _GPU_ENVIRONMENT, claim) for _ in gpus]
        places = {each: Place(gpu, memory_cap) for each, gpu in zip(on_gpus, gpus, strict=True)}
        self.runners = Runners(Pool(on_gpus) if gpus else self.compilers, places)
        self._all = [*on_gpus, *self.compilers.workers]
        self.cases = CaseFiles(folder, self._write_cases)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for worker in self._all:
            worker.stop(for_good=True)
        self.runners.close()
        self._scratch.remove()

    @property
    def losses(self) -> int:
        """How many workers have had to be replaced."""
        return sum(each.losses for each in self._all)

    def warm_up(self) -> None:
        """Start every worker. A GPU that is present but broken is an error here."""
        for worker in self._all:
            worker.start()
        self.runners.call(running.warm_up)

    def judge(self, batch: Batch) -> list[Judged | Unjudged]:
        """If a worker is lost, the batch is tried again by itself and then in halves, so that no
        candidate takes another's blame."""
        for worker in self.runners.places:
            worker.start()
        replayed = (replace(batch.task, seed=seed) for _, seed in batch.replays)
        with self.cases.kept([batch.task, *replayed]):
            with suppress(WorkerLostError):
                return list(self._judge(batch, self.runners.try_with_others))
            return self._retry(batch)

    def _retry(self, batch: Batch) -> list[Judged | Unjudged]:
        try:
            return list(self._judge(batch, self.runners.try_alone))
        except WorkerLostError as error:
            if len(batch.candidates) == 1:
                return [Unjudged(str(error))]
        middle = len(batch.candidates) // 2
        halves = batch.candidates[:middle], batch.candidates[middle:]
        return [each for half in halves for each in self._retry(replace(batch, candidates=half))]

    def _judge(self, batch: Batch, run: Callable[[Request], dict[int, Result]]) -> list[Judged]:
        prepared = self.prepare(batch)
        judged = {index: Judged(verdict) for index, verdict in prepared.settled.items()}
        if len(judged) < len(batch.candidates):
            task, steps = batch.task, batch.baseline.steps if batch.baseline else None
            replays = [(self.problems(replace(task, seed=n)), case) for case, n in batch.replays]
            request = Request(
                prepared.entries, prepared.payload, self.problems(task), replays, steps
            )
            for number, result in run(request).items():
                for index in prepared.entries[number].candidates:
                    judged[index] = self._conclude(batch, prepared, index, number, result)
        return [judged[index] for index in range(len(batch.candidates))]

    def slowdown(self, task: Task, repair: Judged, original: Judged, limit: float) -> float | None:
        """How many times slower one passing submission is than another. None on the CPU."""
        if repair.binary is None or original.binary is None:
            return None
        skipped = repair.verdict.skipped + original.verdict.skipped
        with self.cases.kept([task]):
            arguments = self.problems(task), (repair.binary, original.binary), skipped, limit
            with suppress(WorkerLostError):
                return self.runners.call(untouched.slowdown, *arguments)
            return self.runners.call(untouched.slowdown, *arguments)

    def prepare(self, batch: Batch) -> Prepared:
        """A source is over the limits only if a second worker finds so too: the first may stall."""
        seconds = self.compile_seconds * (1 + len(batch.candidates) // 4)
        is_untrusted = not batch.baseline and not batch.trusted and len(batch.candidates) == 1
        headers = batch.task.headers_id if batch.task.headers else batch.task.abi
        for _ in range(2):
            try:
                with self.compilers.lend(headers) as worker:
                    arguments = self._folders, batch, self.environment
                    return worker.call(seconds, preparation.prepare, *arguments)
            except WorkerLostError as error:
                if not (error.exhausted and is_untrusted):
                    raise
        reason = f"Compiling took more than {seconds:g} s or {COMPILE_BYTES >> 30} GiB."
        identity, setting = batch.candidates[0].submission.id, batch.task.setting(self.environment)
        return Prepared(
            {0: Verdict(identity, setting, "invalid", reason=reason)}, [], b"", {}, False
        )

    def problems(self, task: Task) -> Path:
        return self.cases.path(task)

    def forget(self, task: Task) -> None:
        self.cases.forget(task)

    def _write_cases(self, task: Task, path: Path) -> None:
        with self.compilers.lend() as worker:
            worker.call(CASES_SECONDS, preparation.write_problems, self._folders, task, path)

    def _conclude(
        self, batch: Batch, prepared: Prepared, index: int, number: int, result: Result
    ) -> Judged:
        entry = prepared.entries[number]
        binary = prepared.untouched.get(index) if self.runners.places else None
        if binary and not result.witnesses and not result.reason:
            result = self._try_untouched(batch.task, binary, result)
        status: Status = "fail" if result.witnesses else "unsupported" if result.reason else "pass"
        verdict = Verdict(
            batch.candidates[index].submission.id,
            batch.task.setting(self.environment),
            status,
            result.witnesses,
            result.replayed,
            result.reason,
            entry.ptx,
            result.cases_run,
            result.cases_failed,
            result.skipped,
        )
        if status != "pass":
            return Judged(verdict)
        if batch.trusted:
            return Judged(verdict, Baseline(entry.ptx, result.steps, prepared.batches))
        return Judged(verdict, binary=binary)

    def _try_untouched(self, task: Task, binary: Untouched, result: Result) -> Result:
        """It runs alone in the worker, so a fault that shows twice is its own."""
        arguments = self.problems(task), binary, result.skipped
        shown: list[Witness] = []
        for _ in range(2):
            try:
                witness = self.runners.call(untouched.try_untouched, *arguments)
            except WorkerLostError as error:
                if not error.exhausted and "CUDA_ERROR" not in str(error):
                    raise
                fault = Fault.HANG if error.exhausted else Fault.CRASH
                witness = Witness(fault, "the untouched binary stopped the GPU", seed=task.seed)
            if witness is None:
                break
            shown.append(witness)
        if not shown or (len(shown) == 1 and not shown[0].case):
            return result
        replayed = len(shown) == 2 and shown[0].fault == shown[1].fault
        return replace(result, witnesses=(shown[0],), replayed=replayed, cases_failed=1, skipped=())
