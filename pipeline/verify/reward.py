"""The reward, in the signatures of TRL and verl."""

import atexit
import os
import threading
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from pipeline.config.project import load_project
from pipeline.records.errors import InputError
from pipeline.records.reading import parse_submission
from pipeline.verify.scoring import Question, Scorer

ExtraInfo = Mapping[str, Any]
Completion = str | Sequence[Mapping[str, Any]]


class Reward:
    """For TRL's `reward_funcs`. `settings` are those of `Scorer`."""

    __name__ = "kernel_repair"

    def __init__(self, dataset: str | Path, config: str | Path | None = None, **settings: Any):
        self.scorer = Scorer(Path(dataset), load_project(config), **settings)
        atexit.register(self.close)

    def close(self) -> None:
        self.scorer.close()

    def __call__(
        self, completions: Sequence[Completion], extra_info: Sequence[ExtraInfo], **_: object
    ) -> list[float]:
        if len(completions) != len(extra_info):
            raise InputError("Give one `extra_info` for each completion.")
        answers = list(map(_text_of, completions))
        scores = self.scorer.score(list(map(question_of, extra_info)), answers)
        return [score.reward for score in scores]

    def can_score(self, row: Mapping[str, Any]) -> bool:
        """For `Dataset.filter`: whether this row's witness can run here."""
        return self.scorer.refusal(question_of(row["extra_info"])) is None


def compute_score(
    data_source: str, solution_str: str, ground_truth: str, extra_info: ExtraInfo, **settings: Any
) -> float:
    """For verl. `reward_kwargs` are those of `Reward`; `CURATE_DATASET` may name the dataset."""
    (score,) = compute_scores(
        [data_source], [solution_str], [ground_truth], [extra_info], **settings
    )
    return score


def compute_scores(
    data_sources: Sequence[str],
    solution_strs: Sequence[str],
    ground_truths: Sequence[str],
    extra_infos: Sequence[ExtraInfo],
    **settings: Any,
) -> list[float]:
    """For verl's batch reward manager."""
    known = {name: value for name, value in settings.items() if not name.startswith("reward_")}
    with _opening:
        reward = _lasting(**known)
    return reward(solution_strs, extra_infos)


_opening = threading.Lock()


@cache
def _lasting(dataset: str | None = None, **settings: Any) -> Reward:
    folder = dataset or os.environ.get("CURATE_DATASET")
    if not folder:
        raise InputError("Name the exported folder: `dataset` in reward_kwargs, or CURATE_DATASET.")
    return Reward(folder, **settings)


def _text_of(completion: Completion) -> str:
    if isinstance(completion, str):
        return completion
    content = (completion[-1].get("content") if completion else None) or ""
    if isinstance(content, list):  # typed parts, as the chat formats of multimodal models have
        return "".join(part.get("text") or "" for part in content)
    return str(content)


def question_of(extra: ExtraInfo) -> Question:
    try:
        witnesses = tuple((str(each["case"]), int(each["seed"])) for each in extra["witnesses"])
        return Question(extra["id"], extra["kernel"], parse_submission(extra["broken"]), witnesses)
    except (KeyError, TypeError) as error:
        raise InputError(f"`extra_info` must be that of an `rl` row: {error}.") from error
