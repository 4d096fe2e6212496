"""Today's commands and API, on a workspace and a dataset that the release 0.1.0 wrote."""

import json
import shutil
import tarfile
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from pipeline import api
from pipeline.records.provenance import Withdrawal
from pipeline.records.rows import PairRow
from pipeline.store.dataset import Dataset

ARCHIVE = Path(__file__).with_name("project-0.1.0.tar.gz")
DATASET = Path("data/dataset")

COMBINED = "35250b928f832e5108627c40"
SURVIVOR = "4e6dcc72f253731bcb33c6c7"
FAULTS = {
    "014afe561eb7e135f997acbe": ["uninitialized_read", "wrong_output"],
    COMBINED: ["race"],
    "6f45005342ba466c731bfae1": ["out_of_bounds"],
    "9344db09368bdd8ec513bd30": ["wrong_output"],
    "9b09bb1ce5778bcc190c23ac": ["race"],
    "c05b1380cf7afe08b8908e55": ["compile_error"],
    "f1c6fef9aa75841a9d086551": ["hang"],
}


@pytest.fixture(autouse=True)
def released(tmp_path, monkeypatch):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


def rows(path):
    return pq.read_table(path).to_pylist()


def test_the_records_open_whole():
    workspace, dataset = api.Workspace.open("data"), Dataset.open(DATASET)
    (kernel,) = workspace.kernels()
    assert kernel == dataset.kernel("row-sum")
    assert {each.id for each in workspace.fixtures(kernel)} == {*FAULTS, SURVIVOR}
    assert len(workspace.verdicts(kernel)) == 9
    assert {each.path for each in workspace.files()} == {"kernels/row-sum.cu", "draft.cuh"}
    assert workspace.withdrawals() == [Withdrawal("project", "draft.cuh", "A draft.")]
    assert {row.id: list(row.faults) for row in dataset.rows(PairRow)} == FAULTS
    assert [(each.id, each.reason) for each in dataset.rejections()] == [(SURVIVOR, "survived")]


def test_show_and_trace_give_each_pair(curate):
    for row in rows(DATASET / "pairs"):
        shown = json.loads(curate("show", row["id"], "--json").out)
        assert (shown["state"], shown["repair_diff"]) == ("admitted", row["repair_diff"])
        assert shown["verdict"] == row["verdict"]
    assert json.loads(curate("show", SURVIVOR, "--json").out)["state"] == "survived"
    traced = curate("trace", COMBINED, DATASET)
    assert traced.code == 0 and "kernels/row-sum.cu" in traced.out


def test_a_witness_replays(curate):
    shown = json.loads(curate("show", "9344db", "--replay", "--backend", "cpu", "--json").out)
    (then,), (now,) = shown["verdict"]["witnesses"], shown["replay"]["witnesses"]
    fields = ("fault", "case", "seed", "element", "expected", "actual")
    assert [now[name] for name in fields] == [then[name] for name in fields]


def test_export_gives_the_same_rows(curate):
    assert curate("export", "--out", "again").code == 0
    for name in ("pairs", "sft", "dpo", "rl", "rejected.parquet"):
        assert rows(Path("again", name)) == rows(DATASET / name), name


def test_export_replaces_the_released_dataset(curate):
    assert curate("export", "--feedback").code == 0
    assert {row["id"] for row in rows(DATASET / "pairs")} == FAULTS.keys()


def test_the_workspace_and_the_dataset_alone_audit_clean(curate):
    shutil.copytree(DATASET, "alone")
    for place in ("data", "alone"):
        result = curate("audit", place)
        assert (result.code, result.out) == (0, "")
        assert "lacks or has changed" not in result.err


def test_the_report_has_each_pair_and_the_survivor(curate):
    assert curate("report").code == 0
    page = Path("data/report.html").read_text()
    assert [each for each in (*FAULTS, SURVIVOR) if each not in page] == []


def test_the_reward_tells_each_bug_from_its_repair():
    questions = rows(DATASET / "rl")
    extras = [row["extra_info"] for row in questions]
    assert {each["id"] for each in extras} == FAULTS.keys()
    reward = api.Reward(DATASET, "curate.toml", backend="cpu", seed=1, workers=1)
    try:
        assert all(map(reward.can_score, questions))
        assert reward([each["broken"] for each in extras], extras) == [0.0] * len(extras)
        repairs = [row["reward_model"]["ground_truth"] for row in questions]
        assert reward(repairs, extras) == [1.0] * len(extras)
    finally:
        reward.close()
