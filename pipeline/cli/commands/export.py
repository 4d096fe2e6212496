"""`curate export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from pipeline.cli.display import console, print_json, progress_bars, show_funnel
from pipeline.cli.options import DEFAULT_WORK, Config, Json, Kernels, Work
from pipeline.records.errors import CurateError, ExitCode, InputError

if TYPE_CHECKING:
    from pipeline.config.project import Project
    from pipeline.store.workspace import Workspace


def _option(panel: str, name: str, metavar: str | None, text: str, **more: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel=panel, **more)


def _filter(name: str, metavar: str, text: str) -> Any:
    return _option("Filters, for every config", name, metavar, text)


def _training(name: str, metavar: str | None, text: str, **more: Any) -> Any:
    return _option("The training configs", name, metavar, text, **more)


Out = Annotated[Path | None, typer.Option("--out", metavar="DIR", help="Default: WORK/dataset.")]
Backend = Annotated[
    Literal["auto", "gpu", "cpu"],
    typer.Option(case_sensitive=False, help="Whose verdicts. auto takes the GPU's if it has any."),
]
Push = Annotated[
    str | None, typer.Option("--push", metavar="REPO", help="Audit, then upload to Hugging Face.")
]
Public = Annotated[bool, typer.Option("--public", help="Let --push write to a public repository.")]
Names = list[str] | None


def command(
    work: Work = DEFAULT_WORK,
    config: Config = None,
    out: Out = None,
    backend: Backend = "auto",
    kernels: Kernels = None,
    classes: Annotated[Names, _filter("--class", "NAME", "Only bugs of these classes.")] = None,
    faults: Annotated[Names, _filter("--fault", "NAME", "Only pairs with one of these.")] = None,
    upstreams: Annotated[Names, _filter("--upstream", "NAME", "Only these sources.")] = None,
    licenses: Annotated[Names, _filter("--license", "SPDX", "Only these licences.")] = None,
    min_difficulty: Annotated[
        float, _filter("--min-difficulty", "0..1", "The share of cases that miss the bug.")
    ] = 0.0,
    max_difficulty: Annotated[float, _filter("--max-difficulty", "0..1", "Its ceiling.")] = 1.0,
    answer: Annotated[
        Literal["submission", "blocks"],
        _training("--answer", None, "Whole files, or search and replace.", case_sensitive=False),
    ] = "submission",
    feedback: Annotated[bool, _training("--feedback", None, "Show the faults in prompts.")] = False,
    reasons: Annotated[bool, _training("--reasons", None, "Explain before answering.")] = False,
    template: Annotated[Path | None, _training("--template", "FILE", "A Jinja prompt.")] = None,
    balance: Annotated[
        bool, _training("--balance/--no-balance", None, "Cap each kernel, line and class.")
    ] = True,
    per_kernel: Annotated[int, _training("--per-kernel", "N", "The cap for a kernel.")] = 300,
    per_line: Annotated[int, _training("--per-line", "N", "The cap for a line.")] = 8,
    max_tokens: Annotated[int | None, _training("--max-tokens", "N", "Drop longer rows.")] = None,
    tokenizer: Annotated[
        Path | None, _training("--tokenizer", "FILE", "A tokenizer.json to count tokens with.")
    ] = None,
    push: Push = None,
    public: Public = False,
    json: Json = False,
) -> None:
    """Write the admitted pairs as a dataset, with configs for SFT, DPO and RL."""
    from pipeline.config.project import load_project
    from pipeline.records.manifest import Balance, Filters, Style
    from pipeline.records.reading import read_text
    from pipeline.store.workspace import Workspace

    if public and push is None:
        raise InputError("--public needs --push REPO.")
    project, workspace = load_project(config), Workspace.open(work)
    names = (tuple(each or ()) for each in (kernels, classes, faults, upstreams, licenses))
    filters: list[Any] = [*names, min_difficulty, max_difficulty]  # the stage checks the names
    perform(
        project,
        workspace,
        json=json,
        out=out,
        backend=backend,
        filters=Filters(*filters),
        style=Style(answer, feedback, reasons, read_text(template) if template else None),
        balance=Balance(per_kernel, per_line) if balance else None,
        max_tokens=max_tokens,
        tokenizer=tokenizer,
    )
    if push is not None:
        _push(project, out or workspace.dataset, push, public)


def perform(
    project: "Project", workspace: "Workspace", *, json: bool = False, **options: Any
) -> ExitCode:
    """Export with progress bars, and show the funnels. The options are those of the stage."""
    from dataclasses import asdict

    from pipeline.export.stage import export

    with progress_bars() as progress:
        exported = export(project, workspace, progress=progress, **options)
    for funnel in exported.funnels:
        show_funnel(funnel)
    for note in exported.notes:
        console().print(note)
    manifest = exported.manifest
    state = "Wrote" if exported.written else "Already up to date:"
    emulated = ", emulated on the CPU" if manifest.backend == "cpu" else ""
    console().print(f"{state} {exported.folder} ({manifest.count('pairs'):,} pairs{emulated}).")
    for table in manifest.tables if json else ():
        print_json(asdict(table) | asdict(manifest.files[table.path]))
    return ExitCode.DONE


def _push(project: "Project", folder: Path, repository: str, public: bool) -> None:
    from pipeline.audit.stage import audit_dataset
    from pipeline.export.destination import Destination
    from pipeline.export.hub import push
    from pipeline.store.dataset import Dataset

    with Destination(folder.resolve()).locked():
        if audit_dataset(project, folder).findings:
            raise CurateError(f"Nothing was pushed: `curate audit {folder}` has findings.")
        console().print(f"Pushed to {push(Dataset.open(folder), repository, public=public)}")
