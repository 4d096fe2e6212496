import json

import pytest
from typer.testing import CliRunner

from pipeline.cli import app
from pipeline.config.project import load_project
from pipeline.mutate import generation
from pipeline.mutate.stage import mutate
from pipeline.records.errors import InputError
from pipeline.store.workspace import Workspace
from tests.mutate.helpers import NORM, kernel_of

KERNEL = kernel_of()
RECIPE = """
family = "norm"
contract = "nodus-cuda-rmsnorm/1"
entry = "k"
file = "norm.cu"

[[mutations]]
name = "mean-over-rows"
bug_class = "wrong-formula"
reason = "The mean divides by the number of rows."
edits = [{ find = "/ H", replace = "/ T" }]
"""


@pytest.fixture
def recipe(tmp_path):
    (tmp_path / "curate.toml").touch()
    path = tmp_path / "kernels" / "norm.toml"
    path.parent.mkdir()
    path.write_text(RECIPE)
    return path


@pytest.fixture
def project(tmp_path, recipe):
    return load_project(tmp_path)


@pytest.fixture
def workspace(tmp_path):
    workspace = Workspace.create(tmp_path / "work")
    workspace.set_kernels({"norm": KERNEL})
    return workspace


def files(workspace):
    return set(workspace.root.rglob("*"))


def test_a_rerun_generates_and_writes_nothing(project, workspace, monkeypatch):
    first = mutate(project, workspace)
    written = files(workspace)
    monkeypatch.delattr(generation, "generate")
    assert mutate(project, workspace) == first
    assert files(workspace) == written
    assert first.funnels[0].went_on == len(workspace.fixtures(KERNEL)) > 150


def test_a_changed_recipe_or_kernel_is_mutated_again(project, workspace, recipe):
    mutate(project, workspace)
    for reason in ("Another reason.", "The mean divides by the number of rows."):
        recipe.write_text(RECIPE.replace("The mean divides by the number of rows.", reason))
        mutate(project, workspace)
        assert workspace.fixtures(KERNEL)[0].change_map.edits[0].reason == reason
    changed = kernel_of(NORM + "\n")
    workspace.set_kernels({"norm": changed})
    mutate(project, workspace)
    assert workspace.fixtures(changed)


def test_a_sample_adds_fixtures_and_never_takes_any_away(project, workspace):
    counts = [mutate(project, workspace, sample=n).kernels[0].fixtures for n in (5, 9, 2, None, 3)]
    assert counts[:3] == [5, 9, 9]
    assert counts[3] == counts[4] == len(workspace.fixtures(KERNEL)) > 150


def test_a_bad_anchor_names_its_file_and_spares_other_kernels(project, workspace, recipe):
    imported = kernel_of(name="mine", origin="imported")
    workspace.set_kernels({"mine": imported})
    recipe.write_text(RECIPE.replace("/ H", "/ W"))
    with pytest.raises(InputError, match=r"norm\.toml: mutation 'mean-over-rows': .*no place"):
        mutate(project, workspace)
    assert workspace.fixtures(imported)


def test_a_kernel_of_another_project_is_refused(project, workspace):
    workspace.set_kernels({"stray": kernel_of(name="stray")})
    with pytest.raises(InputError, match="no recipe for the kernel 'stray'"):
        mutate(project, workspace, kernels=["str*"])


def test_list_previews_what_mutate_stores(tmp_path, project, workspace):
    def run(*more):
        where = ["--work", str(workspace.root), "--config", str(tmp_path)]
        result = CliRunner().invoke(app, ["mutate", *where, "--sample", "7", *more])
        assert result.exit_code == 0
        return result.stdout

    before = files(workspace)
    listed = [json.loads(line) for line in run("--list", "--json").splitlines()]
    assert "\n+  const float scale = rsqrtf(partial[0] / H + eps);" in run("--diff")
    assert files(workspace) == before
    assert json.loads(run("--json")) == {
        "kernel": "norm",
        "fixtures": 7,
        "authored": 1,
        "combined": 0,
    }
    assert [line["id"] for line in listed] == [each.id for each in workspace.fixtures(KERNEL)]
    assert (listed[0]["kernel"], listed[0]["bug_classes"]) == ("norm", ["wrong-formula"])
