"""`curate show`."""

from dataclasses import asdict
from typing import Annotated

import typer

from pipeline.cli import options
from pipeline.cli.display import print_json
from pipeline.cli.printable import printable
from pipeline.records.errors import ExitCode

Identity = Annotated[str, typer.Argument(metavar="ID", help="A fixture's id, or its start.")]
Replay = Annotated[bool, typer.Option("--replay", help="Run it again, with the witness's seed.")]


def command(
    identity: Identity,
    work: options.Work = options.DEFAULT_WORK,
    config: options.Config = None,
    replay: Replay = False,
    backend: options.Backend = "auto",
    json: options.Json = False,
) -> None:
    """Print a fixture's repair and witness. With --replay, exits 1 if a fault is gone."""
    from pipeline.config.project import load_project
    from pipeline.corpus.lookup import find_fixture
    from pipeline.corpus.reader import Corpus
    from pipeline.records.diffs import repair_diff
    from pipeline.store.workspace import Workspace

    project, workspace = load_project(config), Workspace.open(work)
    decided, decision = find_fixture(Corpus.open(project, workspace), identity)
    kernel, fixture, verdict = decided.kernel, decision.fixture, decision.verdict
    broken = fixture.change_map.apply(kernel.submission)
    again = None
    if replay:
        from pipeline.verify.verifier import Verifier

        seed = verdict.setting.seed if verdict else 0
        with Verifier(project, workspace, backend=backend, seed=seed, workers=1) as verifier:
            again = verifier.verify_one(broken, kernel.name)
    diff, state = repair_diff(broken, kernel.submission), decision.reason or "admitted"
    if json:
        line = {"id": fixture.id, "kernel": kernel.name, "state": state, "repair_diff": diff}
        verdicts = {"verdict": verdict and asdict(verdict), "replay": again and asdict(again)}
        print_json(line | {"change_map": asdict(fixture.change_map)} | verdicts)
    else:
        edits = dict.fromkeys(f"{e.bug_class}: {e.reason}" for e in fixture.change_map.edits)
        lines = [f"{fixture.id}  {kernel.name}  {state}", *edits, "", *diff.split("\n")]
        for label, each in (("Verdict", verdict), ("Replay", again)):
            if each is not None:
                lines += [f"{label} on {each.setting.environment.device}: {each.status}"]
                lines += [f"  {text}" for text in each.feedback.splitlines()]
        print("\n".join(map(printable, lines)))
    if again and verdict and not set(verdict.faults) <= set(again.faults):
        raise typer.Exit(ExitCode.FINDINGS)
