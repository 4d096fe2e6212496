"""The exported folder: its bytes, its readers, and what may replace it."""

import itertools
import json
import os
import shutil
import signal
from multiprocessing import get_context
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
from typer.testing import CliRunner

from pipeline.cli import app
from pipeline.export import workers
from pipeline.export.contents import NoPairsError
from pipeline.export.stage import export
from pipeline.records.errors import CurateError, InputError, MachineError
from pipeline.records.manifest import Filters, Style
from pipeline.records.provenance import Withdrawal
from pipeline.store.dataset import Dataset
from pipeline.store.dataset_writer import DatasetWriter
from tests.synthetic import build_world, standard_fixtures

PAIR_COLUMNS = {
    *("id", "kernel", "family", "contract", "origin", "upstream", "upstream_revision"),
    *("upstream_path", "upstream_sha256", "license", "launch", "broken_source", "fixed_source"),
    *("broken_sha256", "fixed_sha256", "change_map", "repair_diff", "bug_classes", "faults"),
    *("witness", "feedback", "failing_share", "backend", "device"),
}

Process = get_context("fork").Process


@pytest.fixture
def world(tmp_path):
    return build_world(tmp_path)


def run(world, **options):
    return export(world.project, world.workspace, **options)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def curate(world, *arguments):
    places = ["--work", str(world.workspace.root), "--config", str(world.config)]
    return CliRunner().invoke(app, ["export", *places, *arguments])


def test_datasets_and_pandas_load_it_and_one_cache_sees_each_export(world, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    import datasets
    import pandas

    def load(config, **options):
        cache = str(tmp_path / "cache")
        return datasets.load_dataset(str(folder), config, cache_dir=cache, **options)

    folder = run(world).folder
    assert load("pairs").num_rows == {"train": 14, "validation": 14, "test": 14}
    assert set(load(None, split="train").column_names) >= PAIR_COLUMNS
    assert len(pandas.read_parquet(folder / "pairs")) == 42
    for config in ("sft", "dpo", "rl"):
        row = next(iter(load(config, split="test", streaming=True)))
        assert row["prompt"][0]["role"] == "user"
        assert row.keys() >= {"id", "kernel", "family", "license"}
    run(world, filters=Filters(bug_classes=("precision",)))
    assert load("pairs").num_rows == {"train": 6, "validation": 6, "test": 6}
    run(world, filters=Filters(kernels=("beta",)))
    assert load("pairs").num_rows == {"validation": 14}


def test_the_same_records_give_the_same_bytes_with_or_without_workers(world, tmp_path, monkeypatch):
    first = contents(run(world).folder)
    monkeypatch.setattr(workers, "TASKS_PER_WORKER", 1)
    assert contents(run(build_world(tmp_path / "elsewhere")).folder) == first


def test_only_a_change_makes_it_write_again(world):
    assert [run(world).written, run(world).written] == [True, False]
    assert run(world, style=Style(feedback=True)).written and run(world).written
    kernel = world.add_kernel("delta")
    world.judge(kernel, standard_fixtures(kernel))
    changed, again = run(world), run(world)
    assert changed.written and (again.written, again.notes) == (False, changed.notes)
    with (world.config.parent / "contracts/tests.py").open("a") as file:
        file.write("# changed\n")
    with pytest.raises(CurateError, match="Run `curate evaluate`"):
        run(world)


def test_the_api_takes_the_commands_back_ends(world):
    assert run(world, backend="auto").manifest.backend == "gpu"
    with pytest.raises(InputError, match="auto, gpu or cpu"):
        run(world, backend="cuda")


def test_a_damaged_export_is_written_again(world):
    folder = run(world).folder
    whole = contents(folder)
    for name in ("manifest.json", "README.md", next(name for name in whole if "sft/" in name)):
        for damage in (Path.unlink, lambda path: path.write_text("[]")):
            damage(folder / name)
            assert run(world).written and contents(folder) == whole


def test_a_withdrawal_leaves_no_trace_of_the_file(world):
    source = world.kernel("beta").upstream.sha256
    assert f"blobs/{source}" in contents(run(world).folder)
    world.workspace.add_withdrawal(Withdrawal("example", "beta.cu", "asked to"))
    result = run(world)
    assert result.funnels[0].dropped["withdrawn"] == 16
    files = contents(result.folder)
    assert not any(source in name or source.encode() in data for name, data in files.items())


def test_a_failed_export_keeps_the_last_one(world):
    whole = contents(run(world).folder)
    with pytest.raises(NoPairsError) as caught:
        run(world, filters=Filters(faults=("race",)))
    assert caught.value.exit_code == 1
    full = mock.patch.object(DatasetWriter, "add_file", side_effect=OSError(28, "No space left"))
    with full, pytest.raises(MachineError, match="No space left"):
        run(world, style=Style(feedback=True))
    assert contents(world.workspace.dataset) == whole


@pytest.mark.parametrize("name", ["README.md", "manifest.json", "pairs/mine.parquet"])
def test_a_folder_of_the_users_is_never_replaced(world, tmp_path, name):
    path = tmp_path / "mine" / name
    path.parent.mkdir(parents=True)
    path.write_text("{}")
    with pytest.raises(InputError, match="did not write"):
        run(world, out=tmp_path / "mine")
    assert contents(tmp_path / "mine") == {name: b"{}"}


def test_a_file_that_the_user_added_is_never_deleted(world):
    (run(world).folder / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match=r"notes\.txt"):
        run(world, style=Style(feedback=True))
    assert (world.workspace.dataset / "notes.txt").read_text() == "mine"


def export_until_killed(world, step):
    """Die just before the nth change to a folder's entries."""
    calls = itertools.count()

    def dying(function):
        def wrapper(*arguments, **options):
            if next(calls) == step:
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*arguments, **options)

        return wrapper

    os.rename, os.replace, os.rmdir = map(dying, (os.rename, os.replace, os.rmdir))
    run(world, filters=Filters(kernels=("alpha",)))


def test_a_kill_at_any_step_leaves_a_whole_dataset(world, tmp_path):
    new = contents(run(world, filters=Filters(kernels=("alpha",))).folder)
    old = contents(run(world, filters=Filters(kernels=("beta",))).folder)
    folder = world.workspace.dataset
    shutil.copytree(folder, tmp_path / "old")
    for step in itertools.count():
        process = Process(target=export_until_killed, args=(world, step))
        process.start()
        process.join()
        assert not folder.exists() or contents(folder) in (old, new)
        with pytest.raises(NoPairsError):
            run(world, filters=Filters(faults=("race",)))
        assert contents(folder) in (old, new)
        if process.exitcode == 0:
            break
        shutil.rmtree(folder)
        shutil.copytree(tmp_path / "old", folder)
    assert step > 7 and contents(folder) == new


def test_a_killed_export_leaves_no_worker_holding_the_lock(world, monkeypatch):
    monkeypatch.setattr(workers, "TASKS_PER_WORKER", 1)

    def die(*_):
        os.kill(os.getpid(), signal.SIGKILL)

    process = Process(target=run, args=(world,), kwargs={"progress": die})
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    assert run(world).written


def test_concurrent_exports_take_turns(world):
    styles = [Style(), Style(feedback=True), Style(answer="blocks")]
    processes = [Process(target=run, args=(world,), kwargs={"style": each}) for each in styles]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0, 0, 0]
    assert Dataset.open(world.workspace.dataset).damaged() == []


def test_the_command_passes_its_options_on(world, tmp_path):
    (tmp_path / "prompt.j2").write_bytes(b"\xef\xbb\xbfMend:\r\n{{ source }}")
    options = ["--class", "precision", "--answer", "BLOCKS", "--no-balance", "--json"]
    result = curate(world, *options, "--template", str(tmp_path / "prompt.j2"))
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert sum(line["rows"] for line in lines if line["config"] == "sft") == 18
    chosen = Dataset.open(world.workspace.dataset).manifest.options
    assert (chosen.style, chosen.balance) == (Style("blocks", template="Mend:\n{{ source }}"), None)


@pytest.fixture
def hub(monkeypatch):
    from huggingface_hub import HfApi

    api = mock.create_autospec(HfApi, instance=True)
    api.create_repo.return_value = SimpleNamespace(repo_id="owner/name")
    api.dataset_info.return_value = SimpleNamespace(private=True)
    monkeypatch.setattr("pipeline.export.hub.HfApi", lambda: api)
    return api


def test_push_is_private_and_sends_only_the_datasets_files(world, hub):
    assert curate(world, "--push", "owner/name").exit_code == 0
    assert hub.create_repo.call_args.kwargs["private"] is True
    sent = hub.upload_folder.call_args.kwargs["allow_patterns"]
    assert set(sent) == contents(world.workspace.dataset).keys()


def test_push_refuses_a_public_repository_unless_told(world, hub):
    hub.dataset_info.return_value.private = False
    assert "--public" in str(curate(world, "--push", "owner/name").exception)
    hub.upload_folder.assert_not_called()
    assert curate(world, "--push", "owner/name", "--public").exit_code == 0


def test_push_needs_a_clean_audit(world, hub):
    findings = SimpleNamespace(findings=["a finding"])
    with mock.patch("pipeline.audit.stage.audit_dataset", return_value=findings):
        assert isinstance(curate(world, "--push", "owner/name").exception, CurateError)
    assert hub.mock_calls == []
