"""The ingest stage: sources become records of files, and recipes become kernels."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pipeline.config.project import Project, select_kernels
from pipeline.ingest.building import Builder, Built
from pipeline.ingest.local import SHIPPED_SOURCE, describe_own
from pipeline.ingest.memory import Done, Memory
from pipeline.ingest.opening import Notify, OpenSources, no_notice
from pipeline.ingest.scanning import Scan, scan
from pipeline.ingest.targets import Targets, default_sources, resolve, sources_of
from pipeline.ingest.trees import UnreachableError
from pipeline.records.errors import CurateError, InputError
from pipeline.records.funnel import Funnel, Progress, no_progress
from pipeline.records.kernel import Kernel
from pipeline.records.provenance import SourceFile
from pipeline.store.workspace import Workspace

_SUBMITTED = "submitted"
"""The key of a kernel that has no recipe, and so is never retired for the lack of one."""


@dataclass(frozen=True, slots=True)
class Ingested:
    files: tuple[SourceFile, ...]
    """The files of the named sources, and those that the kernels draw on."""
    kernels: tuple[Kernel, ...]
    kept: tuple[str, ...]
    """The kernels left as they were, because their source was out of reach."""
    retired: tuple[str, ...]
    unreachable: tuple[str, ...]
    """The sources that were out of reach."""
    errors: tuple[CurateError, ...]
    """Why a kernel, or a source or file that was named, is missing."""
    funnels: tuple[Funnel, ...]


def ingest(
    project: Project,
    workspace: Workspace,
    *,
    names: Sequence[str | Path] = (),
    kernels: Sequence[str] = (),
    license: str | None = None,
    progress: Progress = no_progress,
    notify: Notify = no_notice,
) -> Ingested:
    """Ingest sources, folders, wheels and files. With no `names`, every source and recipe.

    `kernels` builds only the recipes that match, and reads only their files.
    `license` is for named files and folders that have no terms of their own.
    A changed upstream raises before anything is written.
    """
    if license and all(name in project.sources for name in names):
        raise InputError("--license goes with a file or folder. A source takes a `license` key.")
    targets = resolve(project, names, license)
    project = targets.project
    held = {kernel.name: kernel for kernel in workspace.kernels()}
    builds = Memory(workspace, "kernels")
    recipes, gone = _select(targets, held, builds.done, kernels, everything=not names)
    _refuse_another_projects(project, workspace, [held[name] for name in gone])
    whole = targets.sources if names or kernels else default_sources(project)
    held_sources = {file.source for kernel in held.values() for file in kernel.files}
    with OpenSources(project, held=held_sources, notify=notify) as sources:
        scans = list(_scan_all(whole, project, workspace, sources, progress))
        builder = Builder(project, workspace, sources, held, builds.done)
        built = []
        for name in recipes:
            built.append(builder.kernel(name))
            progress("kernels", len(built), len(recipes))
    lenders = [*_kernels(built), *(each for each in held.values() if each.name not in recipes)]
    loose, imported = _read_files(targets, lenders, license) if targets.files else ([], [])
    built += imported
    found = [file for each in scans for file in each.files] + loose
    found += [file for kernel in _kernels(built) for file in kernel.files]
    files = tuple(sorted(dict.fromkeys(found), key=lambda file: (file.source, file.path)))
    _store(workspace, files, built, gone, scans, builds)
    missed = (error for name, error in sources.unreachable.items() if name in targets.sources)
    return Ingested(
        files=files,
        kernels=tuple(_kernels(built)),
        kept=tuple(each.name for each in built if each.kept),
        retired=(*gone, *(each.name for each in built if not each.kernel and each.name in held)),
        unreachable=tuple(sources.unreachable),
        errors=(*map(UnreachableError, missed), *(each.error for each in built if each.error)),
        funnels=_funnels(files, scans, built),
    )


def _select(
    targets: Targets,
    held: Collection[str],
    done: Mapping[str, Done],
    patterns: Sequence[str],
    *,
    everything: bool,
) -> tuple[list[str], list[str]]:
    """The recipes to build, and the kernels to retire because their recipe is gone."""
    project = targets.project
    made = {name for name in held if name in done and done[name].key != _SUBMITTED}
    chosen = select_kernels({*project.recipe_files, *made}, patterns)
    recipes = [name for name in chosen if name in project.recipe_files]
    if everything or patterns:
        return recipes, [name for name in chosen if name not in project.recipe_files]
    named = set(targets.sources)
    return [name for name in recipes if named and named & sources_of(project, name)], []


def _refuse_another_projects(
    project: Project, workspace: Workspace, gone: Sequence[Kernel]
) -> None:
    """A forgotten --config must not retire a user's kernels for the shipped ones."""
    if len(project.folders) > 1 or not gone:
        return
    from pipeline.contracts.registry import load_contracts  # Other runs are spared NumPy.

    contracts, sources = (
        load_contracts(project.contract_folders),
        {*project.sources, SHIPPED_SOURCE},
    )
    for kernel in gone:
        if kernel.contract not in contracts or any(f.source not in sources for f in kernel.files):
            raise InputError(
                f"{workspace.root} belongs to another project, which has the kernel "
                f"'{kernel.name}'. Give that project with --config, or give --work a new folder."
            )


def _scan_all(
    names: Sequence[str],
    project: Project,
    workspace: Workspace,
    sources: OpenSources,
    progress: Progress,
) -> Iterator[Scan]:
    held = workspace.files() if names else []
    done = Memory(workspace, "sources").done
    # Open the new ones first, so that one which is out of reach is reported at once.
    for name in names:
        with suppress(UnreachableError):
            if name not in done:
                sources[name]
    for name in names:
        with suppress(UnreachableError):
            yield scan(name, project, sources, held, done.get(name), progress)


def _read_files(
    targets: Targets, lenders: Sequence[Kernel], license: str | None
) -> tuple[list[SourceFile], list[Built]]:
    # Other runs are spared loading NumPy and the compiler.
    from pipeline.ingest.importing import import_kernel, submission_in

    files: list[SourceFile] = []
    imported: dict[str, Built] = {}
    for path in targets.files:
        submission = submission_in(path)
        if submission is None:
            files.append(describe_own(targets.project, path, declared=license))
            continue
        kernel, blobs = import_kernel(path, submission, targets.project, lenders, license)
        if kernel.name in imported:
            raise InputError(f"{path} and another file would be '{kernel.name}'. Rename one.")
        imported[kernel.name] = Built(kernel.name, kernel, blobs, _SUBMITTED)
    return files, list(imported.values())


def _store(
    workspace: Workspace,
    files: Sequence[SourceFile],
    built: Sequence[Built],
    gone: Sequence[str],
    scans: Sequence[Scan],
    builds: Memory,
) -> None:
    """Blobs first and the memory last, so that an interrupted run is simply redone."""
    for each in built:
        for blob in each.blobs.values():
            workspace.add_blob(blob)
    workspace.add_files(file for file in files if file.checked)
    workspace.set_kernels(dict.fromkeys(gone) | {each.name: each.kernel for each in built})
    builds.remember(Done(each.name, each.key, each.kernel.id) for each in built if each.kernel)
    Memory(workspace, "sources").remember(each.done for each in scans)


def _kernels(built: Iterable[Built]) -> list[Kernel]:
    return [each.kernel for each in built if each.kernel]


def _funnels(
    files: Sequence[SourceFile], scans: Sequence[Scan], built: Sequence[Built]
) -> tuple[Funnel, ...]:
    reasons = [None if file.allowed else _blocked(file.license) for file in files]
    reasons += ["over the size limit"] * sum(each.too_large for each in scans)
    of_kernels = [Funnel.of("ingest: kernels", map(_dropped, built))] if built else []
    return (Funnel.of("ingest: files", reasons), *of_kernels)


def _blocked(license: str) -> str:
    for kind in ("proprietary", "non-commercial", "conflicting", "unrecognized", "unknown"):
        if f"LicenseRef-{kind}" in license:
            return f"blocked: {kind} terms"
    return f"blocked: {license}"


def _dropped(built: Built) -> str | None:
    if built.kernel:
        return None if all(file.allowed for file in built.kernel.files) else "blocked by licence"
    return "source out of reach" if isinstance(built.error, UnreachableError) else "bad recipe"
