"""`curate verify`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.cli import options
from pipeline.cli.display import console, print_json
from pipeline.cli.printable import printable
from pipeline.records.errors import ExitCode, InputError

if TYPE_CHECKING:
    from pipeline.records.submission import Launch
    from pipeline.records.verdict import Verdict
    from pipeline.verify.verifier import Verifier

Files = Annotated[list[Path] | None, typer.Argument(metavar="FILE...", help="Submissions.")]
As = Annotated[
    str | None,
    typer.Option("--as", metavar="KERNEL", help="The files are CUDA, launched as this kernel is."),
]
Answers = Annotated[
    Path | None,
    typer.Option("--answers", metavar="FILE.jsonl", help="Score a model's answers: pass@k."),
]
DatasetFolder = Annotated[
    Path | None,
    typer.Option("--dataset", metavar="DIR", help="For --answers. Default: WORK/dataset."),
]
Timing = Annotated[
    bool, typer.Option("--timing/--no-timing", help="For --answers: refuse slow repairs.")
]
Seed = Annotated[
    int | None,
    typer.Option("--seed", min=0, max=2**63 - 1, help="Of the inputs. Default: a fresh one."),
]


def command(
    files: Files = None,
    kernel: As = None,
    work: options.Work = options.DEFAULT_WORK,
    config: options.Config = None,
    backend: options.Backend = "auto",
    seed: Seed = None,
    workers: options.Workers = None,
    answers: Answers = None,
    dataset: DatasetFolder = None,
    timing: Timing = True,
    json: options.Json = False,
) -> None:
    """Judge submissions against their contracts. Exits 1 unless all pass."""
    from pipeline.config.project import load_project, select_kernels
    from pipeline.store.workspace import MARKER, Workspace
    from pipeline.verify.verifier import Verifier

    if answers and not files:
        from pipeline.cli.pass_rates import show_pass_rates
        from pipeline.verify.scoring import MAX_SLOWDOWN, Scorer

        folder, limit = dataset or work / "dataset", MAX_SLOWDOWN if timing else None
        with Scorer(
            folder,
            load_project(config),
            backend=backend,
            max_slowdown=limit,
            seed=seed,
            workers=workers,
        ) as scorer:
            show_pass_rates(scorer, answers, json)
        return
    if answers or not files:
        raise InputError("Give either submission files or --answers FILE.jsonl.")
    if missing := [file for file in files if not file.exists() or file.is_dir()]:
        raise InputError(f"{missing[0]} is no file.")
    project, workspace = load_project(config), None
    if (work / MARKER).exists():
        workspace = Workspace.open(work)
    launch = project.launch(kernel) if kernel else None
    name = select_kernels(project.recipe_files, [kernel])[0] if kernel else None
    statuses = set()
    with Verifier(project, workspace, backend=backend, seed=seed, workers=workers) as verifier:
        if backend == "auto" and verifier.engine.environment.backend == "cpu":
            console().print(options.EMULATING)
        verdicts = verifier.threads.map(
            lambda file: _verify_file(verifier, file, launch, name), files
        )
        for file, verdict in zip(files, verdicts, strict=True):
            statuses.add(verdict.status)
            _show(file, verdict, json)
    raise typer.Exit(ExitCode.DONE if statuses == {"pass"} else ExitCode.FINDINGS)


def _verify_file(
    verifier: "Verifier", file: Path, launch: "Launch | None", kernel: str | None
) -> "Verdict":
    from pipeline.records.reading import read_text
    from pipeline.records.submission import PROTOCOL, Submission

    try:
        text = read_text(file)
    except InputError as error:
        return verifier.invalid(str(error))
    if launch is None and file.suffix.lower() == ".cu" and PROTOCOL not in text:
        return verifier.invalid("Plain CUDA has no launch settings. Give --as KERNEL.")
    return verifier.verify_one(Submission(launch, text) if launch else text, kernel)


def _show(file: Path, verdict: "Verdict", json: bool) -> None:
    if json:
        line = {
            "file": str(file),
            "verdict": verdict.status,
            "faults": verdict.faults,
            "backend": verdict.setting.environment.backend,
            "device": verdict.setting.environment.device,
            "seed": verdict.setting.seed,
            "feedback": verdict.feedback,
            "witnesses": [asdict(each) for each in verdict.witnesses],
            "skipped": verdict.skipped,
        }
        print_json(line)
        return
    left_out = f", {len(verdict.skipped)} too large for this back end" if verdict.skipped else ""
    cases = f" ({verdict.cases_run} cases{left_out})" if verdict.status == "pass" else ""
    print(printable(f"{file}: {verdict.status}{cases}"))
    for text in verdict.feedback.splitlines():
        print(printable(f"  {text}"))
