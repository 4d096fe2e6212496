"""The audit stage: of a workspace with its dataset, or of an exported folder alone."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import islice
from pathlib import Path

from pipeline.audit.findings import Finding, Findings, Link, differences, guarded
from pipeline.audit.folder import check_checksums, check_documents, check_table_names
from pipeline.audit.kernels import Blobs, KernelAudit
from pipeline.audit.pairs import check_passes
from pipeline.audit.rows import Admitted, RowAudit
from pipeline.audit.upstream import Fetch, UpstreamAudit
from pipeline.audit.workspace import WorkspaceAudit, check_hashes
from pipeline.config.lock import load_lock
from pipeline.config.paths import cache_folder
from pipeline.config.program import program_id
from pipeline.config.project import Project
from pipeline.config.sources import Policy
from pipeline.corpus.reader import Corpus, public_contracts
from pipeline.records.atomic import write_atomically
from pipeline.records.errors import InputError, MachineError
from pipeline.records.funnel import Funnel, Progress, no_progress
from pipeline.records.ids import content_id
from pipeline.records.kernel import Kernel
from pipeline.records.provenance import Withdrawal
from pipeline.store.dataset import CONTRACTS, KERNELS, MANIFEST, Dataset, adapter, checksum
from pipeline.store.survey import fingerprint
from pipeline.store.workspace import Workspace

MAX_FINDINGS = 1000
"""An audit stops at this many."""


@dataclass(frozen=True, slots=True)
class Audit:
    findings: tuple[Finding, ...]
    """None means clean."""
    funnels: tuple[Funnel, ...]
    notes: tuple[str, ...]
    """What was not checked."""
    unreached: tuple[str, ...] = ()
    """A sentence for each source that was to be fetched again, and could not be."""
    reused: bool = False
    """The hashes were checked now, and the rest by an earlier audit of the same bytes."""


def audit(
    project: Project,
    workspace: Workspace,
    *,
    fetch: Fetch | None = None,
    reuse: bool = False,
    progress: Progress = no_progress,
) -> Audit:
    """Audit a workspace, and its dataset if it has one.

    `reuse` checks only hashes if this program has found the same bytes clean before.
    """
    stamp = None if fetch else _stamp(project, workspace)
    if reuse and stamp and (earlier := _earlier(stamp, workspace)):
        return earlier
    run = _Run(project, fetch, progress)
    result = run.finish(run.check_workspace(workspace))
    if stamp and not result.findings:
        with suppress(MachineError):  # it only saves time
            write_atomically(stamp, adapter(Audit).dump_json(result))
    return result


def audit_dataset(
    project: Project, folder: Path, *, fetch: Fetch | None = None, progress: Progress = no_progress
) -> Audit:
    """Audit an exported folder alone. Without `fetch`, nothing leaves the machine."""
    if not (folder / MANIFEST).exists() and not (folder / KERNELS).exists():
        raise InputError(f"{folder} holds no dataset. Name a folder that `curate export` wrote.")
    run = _Run(project, fetch, progress)
    return run.finish(guarded(MANIFEST, run.check_dataset(folder)))


class _Run:
    def __init__(self, project: Project, fetch: Fetch | None, progress: Progress) -> None:
        self._project = project
        self._lock = load_lock(project)
        self._upstream = UpstreamAudit(project, fetch) if fetch else None
        self._progress = progress
        self._kernels: list[Kernel] = []
        self._notes: list[str] = []
        self._rows = 0

    def finish(self, checks: Findings) -> Audit:
        findings = tuple(islice(self._each_once(checks), MAX_FINDINGS))
        if len(findings) == MAX_FINDINGS:
            self._notes.append(f"The audit stopped at {MAX_FINDINGS:,} findings.")
        self._note_unconfirmed()
        unreached = tuple(self._upstream.unreached.values()) if self._upstream else ()
        return Audit(findings, (_funnel(self._rows, findings),), tuple(self._notes), unreached)

    def check_workspace(self, workspace: Workspace) -> Findings:
        if changed := list(check_hashes(workspace)):
            yield from changed
            return
        backend = None
        with suppress(InputError):  # `check_dataset` says what is wrong
            backend = Dataset.open(workspace.dataset).manifest.backend
        corpus = Corpus.open(self._project, workspace, backend)
        self._kernels += corpus.eligible
        records = WorkspaceAudit(corpus, self._kernel_audit(workspace, {}, ()), self._progress)
        yield from records.check()
        self._rows = len(records.admitted)
        if workspace.dataset.exists():
            checks = self.check_dataset(workspace.dataset, corpus, records.admitted)
            yield from guarded(MANIFEST, checks)
        else:
            self._notes.append("The workspace has no dataset yet. `curate export` writes it.")

    def check_dataset(
        self, folder: Path, corpus: Corpus | None = None, admitted: Admitted | None = None
    ) -> Findings:
        dataset = Dataset.open(folder)
        self._rows = max(0, dataset.manifest.count("pairs"))
        yield from check_checksums(dataset)
        yield from guarded(KERNELS, self._check_kernels(dataset, corpus))
        yield from guarded(KERNELS, self._check_rows(dataset, admitted))
        yield from guarded(MANIFEST, check_table_names(dataset))
        yield from guarded(KERNELS, check_documents(dataset))
        if dataset.manifest.options.style.template is not None:
            self._notes.append(
                "The export's template was not run. Prompts were searched for their source "
                "and for leaks."
            )

    def _check_kernels(self, dataset: Dataset, corpus: Corpus | None) -> Findings:
        kernels = [each.kernel for each in dataset.kernels.values()]
        self._kernels += kernels
        policy = {"the dataset's own policy": Policy.model_validate(dataset.manifest.policy)}
        withdrawals = [*dataset.manifest.withdrawals, *(corpus.withdrawals if corpus else ())]
        kernel_audit = self._kernel_audit(dataset, policy, withdrawals)
        for exported in dataset.kernels.values():
            place = f"kernel {exported.kernel.name}"
            yield from guarded(place, kernel_audit.check(exported.kernel))
            yield from guarded(place, check_passes(dataset, exported))
        yield from self._check_contracts(dataset, kernels)
        if corpus:
            yield from _check_current(kernels, corpus)

    def _check_contracts(self, dataset: Dataset, kernels: Sequence[Kernel]) -> Findings:
        """A contract of ours with the same digest must have the same text."""
        ours = public_contracts(self._project, kernels)
        unknown = 0
        for abi, contract in dataset.contracts.items():
            if abi not in ours or ours[abi].digest != contract.digest:
                unknown += 1
                continue
            for detail in differences(contract, ours[abi], "the project"):
                yield Finding(f"{CONTRACTS} {abi}", Link.EVIDENCE, detail)
        if unknown:
            self._notes.append(
                f"Contracts that this project lacks or has changed: {unknown:,}. "
                "Give --config the project that exported them."
            )

    def _check_rows(self, dataset: Dataset, admitted: Admitted | None) -> Findings:
        yield from RowAudit(dataset, admitted, self._progress).check()

    def _kernel_audit(
        self, blobs: Blobs, policies: dict[str, Policy], withdrawals: Sequence[Withdrawal]
    ) -> KernelAudit:
        ours = {"the [policy] of --config": self._project.policy}
        return KernelAudit(self._project, self._lock, blobs, policies | ours, withdrawals)

    def _each_once(self, checks: Findings) -> Findings:
        """A workspace and its dataset share records, and so findings."""
        seen = set()
        for group in (checks, self._upstream.check(self._kernels) if self._upstream else ()):
            for finding in group:
                if finding not in seen:
                    seen.add(finding)
                    yield finding

    def _note_unconfirmed(self) -> None:
        """Only the lock or the source can show that a record itself is true."""
        files = {file for kernel in self._kernels for file in kernel.files}
        if self._upstream:
            witness, rest = "their source", files - self._upstream.confirmed
        else:
            locked = {(each.source, each.path, each.sha256) for each in self._lock.values()}
            witness = "the lock"
            rest = {file for file in files if (file.source, file.path, file.sha256) not in locked}
        sources = ", ".join(sorted({file.source for file in rest}))
        others = f" The others are from: {sources}." if rest else ""
        self._notes.append(
            f"{len(files - rest):,} of {len(files):,} files match {witness}.{others}"
        )


def _funnel(pairs: int, findings: Sequence[Finding]) -> Funnel:
    """A finding in a file or a kernel, or an audit cut short, leaves every pair in doubt."""
    rows = {finding.row for finding in findings}
    faulty = min(pairs, len(rows - {None}))
    in_doubt = pairs - faulty if None in rows or len(findings) == MAX_FINDINGS else 0
    dropped = {"with a finding": faulty, "in doubt": in_doubt}
    reasons = {reason: count for reason, count in dropped.items() if count}
    return Funnel("audit: pairs", pairs - faulty - in_doubt, reasons)


def _check_current(kernels: Sequence[Kernel], corpus: Corpus) -> Findings:
    current = {kernel.name: kernel for kernel in corpus.kernels}
    for kernel in kernels:
        place, details = f"kernel {kernel.name}", ["the workspace no longer has it"]
        if kernel.name in current:
            details = list(differences(kernel, current[kernel.name], "the workspace"))
        for detail in details:
            yield Finding(place, Link.WORKSPACE, f"{detail}. Run `curate export`.")


def _stamp(project: Project, workspace: Workspace) -> Path | None:
    """Where a clean result is kept, under an id of all that it depends on."""
    with suppress(OSError, InputError):
        contracts = public_contracts(project, workspace.kernels())
        return cache_folder("audits") / content_id(
            program_id(),
            fingerprint(workspace),
            checksum(workspace.dataset / MANIFEST).sha256,
            list(map(asdict, contracts.values())),
            repr((project.policy, project.sources, load_lock(project))),
        )
    return None


def _earlier(stamp: Path, workspace: Workspace) -> Audit | None:
    with suppress(OSError, ValueError, InputError):
        result: Audit = adapter(Audit).validate_json(stamp.read_bytes())
        dataset = Dataset.open(workspace.dataset)
        if not any(check_hashes(workspace)) and not any(check_checksums(dataset)):
            return replace(result, reused=True)
    return None
