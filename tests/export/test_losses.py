"""An export must not replace a good dataset with what is left after its verdicts went stale."""

import shutil
from dataclasses import replace

import pytest

from pipeline.export.contents import NoPairsError
from pipeline.export.losses import StaleVerdictsError
from pipeline.export.stage import export
from pipeline.records.kernel import make_fixture
from pipeline.records.manifest import Filters
from pipeline.records.provenance import Withdrawal
from pipeline.store.dataset import Dataset
from tests.synthetic import World, build_world, edit, standard_fixtures


@pytest.fixture
def world(tmp_path):
    """Exported, and then its contracts' file gains a comment and two kernels are judged again."""
    world = build_world(tmp_path)
    run(world)
    with (world.config.parent / "contracts/tests.py").open("a") as file:
        file.write("# A comment.\n")
    world = World(world.project, world.workspace)
    judge(world, "beta", 14)
    judge(world, "gamma", 14)
    return world


def run(world, **options):
    return export(world.project, world.workspace, **options).manifest.count("pairs")


def judge(world, name, count):
    fixtures = standard_fixtures(world.kernel(name))
    world.judge(world.kernel(name), fixtures[:count], waiting=fixtures[count:])


def test_the_dataset_stays_until_half_of_each_kernels_pairs_are_back(world):
    for count in (0, 6):
        if count:
            judge(world, "alpha", count)
        with pytest.raises(StaleVerdictsError, match=f"alpha would go from 14 pairs to {count}"):
            run(world)
        kept = Dataset.open(str(world.workspace.dataset))
        assert (kept.manifest.count("pairs"), kept.damaged()) == (42, [])
    judge(world, "alpha", 7)
    assert run(world) == 35


def test_a_contract_that_is_missing_keeps_the_dataset(world):
    path = world.config.parent / "contracts/tests.py"
    path.write_text(path.read_text().replace("'alpha', ", ""))
    with pytest.raises(StaleVerdictsError, match=r"alpha .* Unknown contract"):
        run(world)


def test_another_folder_or_a_filter_lets_the_export_through(world, tmp_path):
    assert run(world, out=tmp_path / "other") == 28
    assert run(world, filters=Filters(kernels=("beta",))) == 14


def test_a_withdrawal_is_no_loss(world):
    world.workspace.add_withdrawal(Withdrawal("example", "alpha.cu", ""))
    assert run(world) == 28


def test_a_kernel_with_a_new_text_is_no_loss(world):
    world.add_kernel("alpha", steps=7)
    assert run(world) == 28


def test_fixtures_that_now_survive_are_no_loss(world):
    kernel = world.kernel("alpha")
    world.judge(kernel, [], survivors=standard_fixtures(kernel))
    assert run(world) == 28


def test_new_fixtures_need_their_verdicts_before_they_replace_the_old(tmp_path):
    world = build_world(tmp_path)
    run(world)
    kernel = world.kernel("alpha")
    others = [make_fixture(kernel, [edit(kernel, "v * ", "v + ", nth=n)]) for n in range(6)]
    world.workspace.set_fixtures(kernel, others)
    with pytest.raises(StaleVerdictsError, match=r"alpha .* other fixtures"):
        run(world)
    world.judge(kernel, others)
    assert run(world) == 34


def test_deleted_verdicts_keep_the_dataset(tmp_path):
    world = build_world(tmp_path)
    run(world)
    shutil.rmtree(world.workspace.root / "verdicts/alpha")
    with pytest.raises(StaleVerdictsError, match=r"alpha .* verdicts are missing"):
        run(world)


def test_a_moved_pin_keeps_the_dataset(world):
    sources = {"example": world.project.sources["llmq"]}
    with pytest.raises(StaleVerdictsError, match="curate ingest"):
        run(World(replace(world.project, sources=sources), world.workspace))


@pytest.mark.parametrize(("path", "error"), [("*", NoPairsError), ("beta.cu", StaleVerdictsError)])
def test_a_kept_dataset_with_a_withdrawn_file_is_named(world, path, error):
    world.workspace.add_withdrawal(Withdrawal("example", path, ""))
    with pytest.raises(error, match="still holds withdrawn files"):
        run(world)
