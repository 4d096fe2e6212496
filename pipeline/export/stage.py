"""The export stage."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from pipeline.config.program import program_id
from pipeline.config.project import Project
from pipeline.corpus.reader import Corpus
from pipeline.export.choices import (
    check_limits,
    check_style,
    checked_backend,
    checked_filters,
    load_tokenizer,
)
from pipeline.export.contents import write_dataset
from pipeline.export.destination import Destination
from pipeline.export.losses import refuse_to_shrink, still_withdrawn
from pipeline.export.portions import Plan
from pipeline.records.errors import CurateError
from pipeline.records.funnel import Funnel, Progress, no_progress
from pipeline.records.ids import content_id
from pipeline.records.manifest import Balance, ExportOptions, Filters, Manifest, Style
from pipeline.records.verdict import BackendName
from pipeline.store.dataset_writer import DatasetWriter
from pipeline.store.survey import fingerprint
from pipeline.store.workspace import Workspace

_DEFAULTS = ExportOptions()


@dataclass(frozen=True, slots=True)
class Exported:
    folder: Path
    manifest: Manifest
    written: bool
    """False if the folder was already up to date."""
    notes: tuple[str, ...]
    """What the user may want to act on."""

    @property
    def funnels(self) -> tuple[Funnel, ...]:
        return self.manifest.funnels


def export(
    project: Project,
    workspace: Workspace,
    *,
    out: Path | None = None,
    backend: BackendName | Literal["auto"] | None = None,
    filters: Filters = _DEFAULTS.filters,
    style: Style = _DEFAULTS.style,
    balance: Balance | None = _DEFAULTS.balance,
    max_tokens: int | None = None,
    tokenizer: Path | None = None,
    progress: Progress = no_progress,
) -> Exported:
    """Write the admitted pairs to `out`, by default the workspace's `dataset` folder."""
    wanted = checked_backend(backend)
    check_style(style)
    check_limits(balance, max_tokens)
    count_tokens, tokenizer_hash = load_tokenizer(tokenizer)
    folder = out or workspace.dataset
    destination = Destination(folder.resolve())
    with destination.locked():
        records = fingerprint(workspace)  # before any record is read
        corpus = Corpus.open(project, workspace, wanted)
        filters = checked_filters(filters, corpus.kernels, project.policy.allow)
        options = ExportOptions(filters, style, balance, max_tokens, tokenizer_hash)
        inputs = content_id(records, asdict(options), _settings(corpus), program_id())
        if found := destination.up_to_date(inputs):
            return Exported(folder, found[0].manifest, False, found[1])
        try:
            refuse_to_shrink(folder, corpus, filters)
            plan = Plan.of(corpus, options, count_tokens)
            with destination.draft() as draft, DatasetWriter(draft) as writer:
                manifest, notes = write_dataset(plan, writer, progress)
        except CurateError as error:
            if warning := still_withdrawn(folder, corpus):
                error.args = (f"{error}\n{warning}",)
            raise
        destination.stamp(inputs, notes)
    return Exported(folder, manifest, True, notes)


def _settings(corpus: Corpus) -> object:
    """All that a dataset depends on, apart from the records, the options and the program."""
    project = corpus.project
    return (
        corpus.wanted_backend,
        [asdict(contract) for contract in corpus.contracts.values()],
        dict(project.splits),
        project.policy.model_dump(mode="json"),
        {name: source.model_dump(mode="json") for name, source in project.sources.items()},
    )
