"""Which headers a submission may include. Kernels of one contract need not share theirs."""

from collections.abc import Mapping
from functools import cache

from pipeline.config.project import Project
from pipeline.records.errors import InputError
from pipeline.records.kernel import Kernel
from pipeline.store.workspace import Workspace


class WorkspaceHeaders:
    """Upstream's headers reach only a workspace, so contracts of extracted kernels need one."""

    def __init__(self, project: Project, workspace: Workspace | None) -> None:
        self._project, self._workspace = project, workspace
        self._offers = cache(self._find_offers)
        self._require_no_upstream = cache(self._refuse_upstream)

    def of(self, abi: str, source: str = "", kernel: str | None = None) -> Mapping[str, str]:
        """The named kernel's, or else those of the kernel that has most of what is included."""

        def fit(offer: tuple[Kernel, Mapping[str, str]]) -> tuple[bool, int, bool]:
            owner, headers = offer
            included = sum(f'"{name}"' in source or f"<{name}>" in source for name in headers)
            return owner.name == kernel, included, owner.origin != "imported"

        best = max(self._offers(abi), key=fit, default=None)
        if best and any(fit(best)):
            return best[1]
        self._require_no_upstream(abi)
        return {}

    def _find_offers(self, abi: str) -> list[tuple[Kernel, Mapping[str, str]]]:
        if self._workspace is None:
            return []
        kernels = (each for each in self._workspace.kernels() if each.contract == abi)
        return [(each, self._workspace.headers(each)) for each in kernels]

    def _refuse_upstream(self, abi: str) -> None:
        for name in self._project.recipe_files:
            recipe = self._project.recipe(name)
            if recipe.contract == abi and recipe.file is None:
                raise InputError(
                    f"The contract {abi} has upstream headers. "
                    f"Run `curate ingest --kernel {name}`, and give that workspace."
                )
