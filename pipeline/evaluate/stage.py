"""The evaluate stage."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import chain

from pipeline.config.project import Project, select_kernels
from pipeline.contracts.registry import Contracts, load_contracts
from pipeline.engine.engine import Engine
from pipeline.engine.machines import BackendChoice
from pipeline.engine.work import Judge, Task
from pipeline.evaluate.driver import BATCH_SIZE, drive
from pipeline.evaluate.job import Job
from pipeline.evaluate.shards import shard_of
from pipeline.evaluate.summary import KernelSummary, recall, remember, summarize
from pipeline.records.errors import InputError
from pipeline.records.funnel import Funnel, Progress, no_progress
from pipeline.records.kernel import Kernel
from pipeline.records.verdict import Environment
from pipeline.store.workspace import Workspace


@dataclass(frozen=True, slots=True)
class Evaluation:
    environment: Environment
    kernels: tuple[KernelSummary, ...]
    judged: int
    """The fixtures that this run judged. The others had their verdicts already."""

    @property
    def funnels(self) -> tuple[Funnel, ...]:
        own = (None if each.verdict == "pass" else each.verdict for each in self.kernels)
        dropped = sum((Counter(each.dropped) for each in self.kernels), Counter[str]())
        failed = sum(each.failed for each in self.kernels)
        fixtures = Funnel("evaluate: fixtures", failed, dict(sorted(dropped.items())))
        return Funnel.of("evaluate: kernels", own), fixtures


def evaluate(
    project: Project,
    workspace: Workspace,
    *,
    kernels: Sequence[str] = (),
    sample: int | None = None,
    backend: BackendChoice = "auto",
    seed: int = 0,
    shard: str | None = None,
    ray: str | None = None,
    workers: int | None = None,
    batch_size: int = BATCH_SIZE,
    progress: Progress = no_progress,
) -> Evaluation:
    """Judge what has no verdict yet in this setting."""
    chosen, sizes = _choose(workspace, kernels, sample, shard)
    with _open_judge(project, backend, ray, workers) as judge:
        contracts = load_contracts(project.contract_folders)
        chosen = _in_turn(chosen, sizes, contracts)
        digests = {each.contract: contracts[each.contract].digest for each in chosen}
        summaries: dict[str, KernelSummary] = {}
        done = dict.fromkeys(sizes, 0)

        def jobs() -> Iterator[Job]:
            for kernel in chosen:
                task = Task(
                    kernel.contract, digests[kernel.contract], workspace.headers(kernel), seed
                )
                setting = task.setting(judge.environment)
                if known := recall(workspace, kernel, setting, sample):
                    summaries[kernel.name], done[kernel.name] = known, sizes[kernel.name]
                else:
                    yield Job(workspace, kernel, task, setting, sample)

        judged = 0
        for job in drive(judge, jobs(), batch_size):
            name = job.kernel.name
            done[name] = sizes[name] if job.is_done else job.judged
            progress("evaluate", sum(done.values()), sum(sizes.values()))
            if job.is_done:
                judged += job.judged
                summaries[name] = summarize(job)
                remember(workspace, job, sample, summaries[name])
                judge.forget(job.task)
        ordered = tuple(summaries[name] for name in sorted(summaries))
        return Evaluation(judge.environment, ordered, judged)


def _choose(
    workspace: Workspace, patterns: Sequence[str], sample: int | None, shard: str | None
) -> tuple[list[Kernel], dict[str, int]]:
    """The kernels and their fixture counts."""
    known = {kernel.name: kernel for kernel in workspace.kernels()}
    if not known:
        raise InputError(f"{workspace.root} holds no kernel. Run `curate ingest` first.")
    counts = {n: len(workspace.fixture_ids(known[n])) for n in select_kernels(known, patterns)}
    if sample != 0 and not any(counts.values()):
        raise InputError(
            "These kernels have no fixtures. Run `curate mutate` first, "
            "or give --sample 0 to judge the kernels alone."
        )
    names = counts if shard is None else shard_of(counts, shard)
    sizes = {n: counts[n] if sample is None else min(counts[n], sample) for n in sorted(names)}
    return [known[name] for name in sizes], sizes


def _in_turn(kernels: list[Kernel], sizes: Mapping[str, int], contracts: Contracts) -> list[Kernel]:
    """The longest to compile come early, so that none runs alone at the end.

    They take turns with those that cost a GPU more than a core: first the ones with a case past
    2^32 elements, then the shortest.
    """

    def rank(kernel: Kernel) -> tuple[bool, int]:
        return contracts[kernel.contract].wide, -sizes[kernel.name] * len(kernel.submission.source)

    order = sorted(kernels, key=rank)
    return list(chain(*zip(order, reversed(order), strict=True)))[: len(order)]


def _open_judge(
    project: Project, backend: BackendChoice, ray: str | None, workers: int | None
) -> AbstractContextManager[Judge]:
    if ray is None:
        return Engine(project.contract_folders, backend, workers=workers)
    from pipeline.engine.cluster import Cluster

    return Cluster(ray, project.contract_folders, backend, workers=workers)
