"""Three kernels of one contract: one has no header, and two have different ones of one name."""

import json
from dataclasses import asdict

import pytest

from pipeline import api
from pipeline.config.starter import write_starter
from pipeline.records.rows import RlRow
from pipeline.store.dataset import Dataset

STEPS = {"tuned-a": ("kHalf", 16, "kHalf"), "tuned-b": ("kWarp", 32, "kWarp / 2")}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    write_starter(folder)
    source, recipe = ((folder / f"kernels/row-sum.{end}").read_text() for end in ("cu", "toml"))
    for block, (name, (constant, value, step)) in zip((64, 256), STEPS.items(), strict=True):
        home = folder / "kernels" / name
        home.mkdir()
        header = f"// SPDX-License-Identifier: MIT\nconstexpr int {constant} = {value};\n"
        (home / "sizes.cuh").write_text(header)
        tuned = source.replace("__global__", '#include "sizes.cuh"\n__global__')
        (home / "row-sum.cu").write_text(tuned.replace("step = 16", f"step = {step}"))
        (home / f"{name}.toml").write_text(recipe.replace("128", str(block)))
    project, workspace = api.load_project(folder), api.Workspace.create(folder / "data")
    assert not api.ingest(project, workspace).errors
    api.mutate(project, workspace, sample=1)
    api.evaluate(project, workspace, backend="cpu", workers=1)
    api.export(project, workspace)
    return folder


@pytest.fixture(scope="module")
def rows(folder):
    return {row.kernel: asdict(row) for row in Dataset.open(folder / "data/dataset").rows(RlRow)}


def test_the_reward_gives_each_row_the_headers_of_its_kernel(folder, rows):
    reward = api.Reward(folder / "data/dataset", folder, backend="cpu", seed=1, workers=1)
    repairs = [row["reward_model"]["ground_truth"] for row in rows.values()]
    try:
        assert reward(repairs, [row["extra_info"] for row in rows.values()]) == [1, 1, 1]
    finally:
        reward.close()


def test_a_submission_gets_the_headers_that_it_includes(folder, rows):
    project, workspace = api.load_project(folder), api.Workspace.open(folder / "data")
    answer = rows["tuned-a"]["reward_model"]["ground_truth"]
    assert api.verify(answer, project, workspace, backend="cpu", seed=1).status == "pass"


def test_verify_as_and_replay_take_the_headers_of_their_kernel(curate, folder, rows):
    places = "--config", folder, "--work", folder / "data", "--backend", "cpu"
    file = folder / "kernels/tuned-b/row-sum.cu"
    assert curate("verify", "--as", "TUNED-B", file, "--workers", 1, *places).code == 0
    shown = json.loads(curate("show", rows["tuned-b"]["id"], "--replay", "--json", *places).out)
    assert [each["fault"] for each in shown["replay"]["witnesses"]] == ["race"]
