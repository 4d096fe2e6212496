import json
import shutil
from dataclasses import asdict, replace

import pytest

from pipeline import api
from pipeline.config.starter import write_starter
from pipeline.records.answers import write_blocks
from pipeline.records.rows import RlRow
from pipeline.store.dataset import Dataset
from pipeline.verify.answers import pass_at_k, score_answers
from pipeline.verify.reward import compute_score
from tests.rmsnorm import rmsnorm


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The starter project, really evaluated and exported."""
    folder = tmp_path_factory.mktemp("project")
    write_starter(folder)
    project, workspace = api.load_project(folder), api.Workspace.create(folder / "data")
    api.ingest(project, workspace)
    api.mutate(project, workspace, sample=4)
    api.evaluate(project, workspace, backend="cpu", workers=1)
    api.export(project, workspace)
    return folder


@pytest.fixture(scope="module")
def rows(folder):
    return [asdict(row) for row in Dataset.open(folder / "data/dataset").rows(RlRow)]


@pytest.fixture(scope="module")
def reward(folder):
    reward = api.Reward(folder / "data/dataset", folder, backend="cpu", seed=5, workers=1)
    yield reward
    reward.close()


def texts(row):
    """The broken submission and the correct one."""
    return row["extra_info"]["broken"], row["reward_model"]["ground_truth"]


def score(reward, row, *answers):
    return reward(completions=answers, extra_info=[row["extra_info"]] * len(answers))


def test_each_rows_repair_earns_one_and_its_bug_nothing(reward, rows):
    assert len(rows) >= 3
    assert [score(reward, row, *texts(row)) for row in rows] == [[0, 1]] * len(rows)


def test_trl_gives_messages_and_other_columns(reward, rows):
    row = rows[0]
    messages = [[{"role": "assistant", "content": text}] for text in (*texts(row), None)]
    columns = {key: [value] * 3 for key, value in row.items()}
    assert reward(prompts=columns["prompt"], completions=messages, **columns) == [0, 1, 0]
    assert reward.__name__ == "kernel_repair"


def test_a_message_in_typed_parts_counts_as_its_text(reward, rows):
    parts = [[{"type": "text", "text": text}] for text in texts(rows[0])]
    messages = [[{"role": "assistant", "content": each}] for each in parts]
    assert score(reward, rows[0], *messages) == [0, 1]


def test_verl_gives_keywords(folder, rows, monkeypatch):
    monkeypatch.setenv("CURATE_DATASET", str(folder / "data/dataset"))
    row = rows[0]
    scores = [
        compute_score(
            data_source=row["data_source"],
            solution_str=answer,
            ground_truth=texts(row)[1],
            extra_info=row["extra_info"] | {"num_turns": None},
            config=str(folder),
            backend="cpu",
            workers=1,
        )
        for answer in texts(row)
    ]
    assert scores == [0, 1]


def test_blocks_count_as_a_whole_submission_does(reward, rows):
    blocks = write_blocks(*map(api.parse_submission, texts(rows[0])))
    answers = f"<think>Hm.</think>\n```\n{blocks}\n```", blocks.replace("SEARCH\n", "SEARCH\nx")
    assert score(reward, rows[0], *answers, "") == [1, 0, 0]


def test_a_correct_kernel_for_another_contract_earns_nothing(reward, rows):
    assert score(reward, rows[0], rmsnorm().to_json()) == [0]


def test_a_kernel_that_only_passes_the_witness_earns_nothing(reward, rows):
    fixed = api.parse_submission(texts(rows[0])[1])
    narrow = replace(fixed, source=fixed.source.replace("i < width", "i < min(width, 2000)"))
    assert narrow != fixed
    assert score(reward, rows[0], narrow.to_json()) == [0]


def test_a_row_whose_witness_cannot_run_is_refused_not_scored(reward, rows):
    extra = rows[0]["extra_info"] | {"witnesses": [{"case": "rows=9999999,normal", "seed": 0}]}
    row = rows[0] | {"extra_info": extra}
    assert reward.can_score(rows[0])
    assert not reward.can_score(row)
    with pytest.raises(api.InputError, match="can_score"):
        score(reward, row, texts(row)[0])


def test_columns_of_another_config_are_refused(reward):
    with pytest.raises(api.InputError, match="`rl` row"):
        reward(["answer"], [{"id": "x"}])


def test_no_python_runs_from_the_dataset(folder, rows, tmp_path):
    dataset, canary = shutil.copytree(folder / "data/dataset", tmp_path / "copy"), tmp_path / "ran"
    contract = (folder / "contracts/row_sum.py").read_text()
    (dataset / "contracts").mkdir()
    shutil.copy(folder / "curate.toml", dataset)
    for name in ("contracts/row_sum.py", "copy.py", "sitecustomize.py"):
        (dataset / name).write_text(f"open({str(canary)!r}, 'w')\n{contract}")
    with pytest.raises(api.InputError, match="--config"):
        score(api.Reward(dataset, backend="cpu"), rows[0], texts(rows[0])[1])
    assert not canary.exists()


def test_a_contract_that_changed_since_the_export_is_refused(folder, rows, tmp_path):
    write_starter(tmp_path)
    contract = tmp_path / "contracts/row_sum.py"
    contract.write_text(contract.read_text().replace("4096", "64"))
    with pytest.raises(api.InputError, match="has changed since"):
        score(api.Reward(folder / "data/dataset", tmp_path, backend="cpu"), rows[0], "")


def test_pass_at_k_is_the_chance_of_one_pass_in_k_draws():
    passed = [True, False, False, False]
    assert [pass_at_k(passed, k) for k in (1, 2, 4)] == [0.25, 0.5, 1]


def test_the_command_scores_a_file_of_answers(curate, folder, rows, tmp_path):
    first, second = rows[:2]
    answers = [(first, texts(first)[1]), (first, "no"), (second, "no"), (second, "nor this")]
    lines = [json.dumps({"id": row["id"], "answer": text}) for row, text in answers]
    (tmp_path / "answers.jsonl").write_text("\ufeff" + "\r\n\r\n".join(lines))
    places = "--config", folder, "--work", folder / "data", "--backend", "cpu", "--workers", 1
    result = curate("verify", "--answers", "answers.jsonl", "--json", *places)
    rates = [json.loads(line) for line in result.out.splitlines()]
    assert result.code == 0
    assert rates[0] == {"by": "all", "name": "all", "rows": 2, "pass_at": {"1": 0.25, "2": 0.5}}
    assert {each["by"] for each in rates} == {"all", "class", "kernel"}
    assert f"{len(rows) - 2} more pairs" in result.err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "holds no answers"),
        ('\n{"id": "a"}', "answers.jsonl:2"),
        ("[1]", "answers.jsonl:1"),
        ('{"id": "a", "answer": ""}', "no row with the id 'a'"),
    ],
)
def test_a_bad_file_of_answers_is_named(reward, tmp_path, text, message):
    (tmp_path / "answers.jsonl").write_text(text)
    with pytest.raises(api.InputError, match=message):
        score_answers(reward.scorer, tmp_path / "answers.jsonl")
