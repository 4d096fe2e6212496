"""A workspace's decisions, one kernel at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from pipeline.config.project import Project
from pipeline.contracts.registry import load_contracts
from pipeline.corpus.admission import (
    KernelDecisions,
    Rank,
    Reason,
    admit,
    best_ranks,
    is_current,
    refuse,
    without_duplicates,
)
from pipeline.licenses.policy import allows
from pipeline.licenses.withdrawals import is_withdrawn
from pipeline.records.kernel import Kernel, headers_id
from pipeline.records.manifest import ContractText
from pipeline.records.provenance import SourceFile, Withdrawal
from pipeline.records.verdict import BackendName
from pipeline.store.survey import failing_codes, kernel_settings
from pipeline.store.workspace import Workspace

REMEDIES: Mapping[str, str] = {
    Reason.LICENSE: "Only the licences under [policy] in curate.toml are exported.",
    Reason.STALE_PIN: "Run `curate ingest` again.",
    Reason.UNKNOWN_CONTRACT: "Give --config its project, and see that its file loads.",
    Reason.KERNEL_NOT_EVALUATED: "Run `curate evaluate`.",
    Reason.KERNEL_FAILS: "`curate evaluate --kernel NAME` shows the failing case.",
}


def public_contracts(project: Project, kernels: Iterable[Kernel]) -> dict[str, ContractText]:
    """The kernels' contracts, less those that the project does not have."""
    contracts = load_contracts(project.contract_folders)
    known = sorted({kernel.contract for kernel in kernels if kernel.contract in contracts})
    return {abi: ContractText(abi, contracts[abi].digest, contracts[abi].text) for abi in known}


@dataclass(frozen=True)
class Corpus:
    """It holds one kernel's records at a time, beside the hashes that kernels have in common."""

    project: Project
    workspace: Workspace
    kernels: Sequence[Kernel]
    contracts: Mapping[str, ContractText]
    withdrawals: Sequence[Withdrawal]
    wanted_backend: BackendName | None = None

    @classmethod
    def open(
        cls, project: Project, workspace: Workspace, backend: BackendName | None = None
    ) -> "Corpus":
        kernels = workspace.kernels()
        contracts = public_contracts(project, kernels)
        return cls(project, workspace, kernels, contracts, workspace.withdrawals(), backend)

    def __iter__(self) -> Iterator[KernelDecisions]:
        return map(self.decide, self.kernels)

    def settle(self) -> None:
        """Do now the reading that all kernels' decisions share, such as before a fork."""
        _ = self.backend, self._contested

    def decide(self, kernel: Kernel) -> KernelDecisions:
        return without_duplicates(self._decide_alone(kernel), self._contested)

    @cached_property
    def backend(self) -> BackendName:
        """The GPU, as soon as it has judged any current kernel."""
        return self.wanted_backend or ("gpu" if any(map(self._on_gpu, self.eligible)) else "cpu")

    @cached_property
    def eligible(self) -> list[Kernel]:
        """The kernels that nothing bars before their verdicts are read."""
        return [kernel for kernel in self.kernels if self.barred(kernel) is None]

    def barred(self, kernel: Kernel) -> Reason | None:
        """Why a kernel gives no pairs, whatever its verdicts."""
        licenses = {kernel.license, *(file.license for file in kernel.files)}
        if any(is_withdrawn(file, self.withdrawals) for file in kernel.files):
            return Reason.WITHDRAWN
        if not all(allows(self.project.policy, each) for each in licenses):
            return Reason.LICENSE
        if not all(map(self._has_its_pin, kernel.files)):
            return Reason.STALE_PIN
        return None if kernel.contract in self.contracts else Reason.UNKNOWN_CONTRACT

    def _has_its_pin(self, file: SourceFile) -> bool:
        source = self.project.sources.get(file.source)
        return source is None or source.revision in (None, file.revision)

    def _on_gpu(self, kernel: Kernel) -> bool:
        digest, headers = self.contracts[kernel.contract].digest, headers_id(kernel.headers)
        return any(
            setting.environment.backend == "gpu" and is_current(setting, digest, headers)
            for setting in kernel_settings(self.workspace, kernel)
        )

    def _decide_alone(self, kernel: Kernel) -> KernelDecisions:
        fixtures = self.workspace.fixtures(kernel)
        if reason := self.barred(kernel):
            return refuse(kernel, fixtures, reason)
        digest = self.contracts[kernel.contract].digest
        return admit(kernel, fixtures, self.workspace.verdicts(kernel), digest, self.backend)

    @cached_property
    def _contested(self) -> dict[str, Rank]:
        """The winner of each code that fails under more than one kernel."""
        codes = [failing_codes(self.workspace, kernel) for kernel in self.eligible]
        holders = Counter(code for own in codes for code in own)
        best: dict[str, Rank] = {}
        for kernel, own in zip(self.eligible, codes, strict=True):
            if any(holders[code] > 1 for code in own):
                pairs = self._decide_alone(kernel).pairs
                for code, rank in best_ranks(p for p in pairs if holders[p.code] > 1).items():
                    best[code] = min(rank, best.get(code, rank))
        return best
