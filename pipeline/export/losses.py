"""What replacing an earlier dataset would lose, and what keeping it would keep."""

from contextlib import suppress
from pathlib import Path

from pipeline.corpus.admission import Reason, is_current
from pipeline.corpus.pairs import kernel_filtered_out
from pipeline.corpus.reader import REMEDIES, Corpus
from pipeline.licenses.withdrawals import is_withdrawn
from pipeline.records.errors import CurateError, InputError
from pipeline.records.kernel import Kernel, headers_id
from pipeline.records.manifest import ExportedKernel, Filters
from pipeline.store.dataset import Dataset
from pipeline.store.survey import failing_codes

_NAMES_SHOWN = 5
_BARRED_FOR_NOW = (Reason.UNKNOWN_CONTRACT, Reason.STALE_PIN)
_WAITING = (*_BARRED_FOR_NOW, Reason.KERNEL_NOT_EVALUATED, Reason.NOT_EVALUATED)
_EVALUATE = "Run `curate evaluate`, with the same back end and sample as before."


class StaleVerdictsError(CurateError):
    """The earlier dataset stays, since the workspace can't give its pairs again yet."""


def refuse_to_shrink(folder: Path, corpus: Corpus, filters: Filters) -> None:
    """No kernel may lose most of its pairs only because its fixtures lack current verdicts."""
    try:
        earlier = Dataset.open(folder)
        exported, had = earlier.kernels, earlier.pair_ids()
    except InputError:  # there is none, or it is damaged
        return
    losses = [
        loss
        for kernel in corpus.kernels
        if kernel.name in exported and not kernel_filtered_out(kernel, filters)
        if (loss := _loss(exported[kernel.name], had.get(kernel.name, set()), kernel, corpus))
    ]
    if losses:
        more = (
            [f"And {len(losses) - _NAMES_SHOWN:,} more kernels."] if losses[_NAMES_SHOWN:] else []
        )
        lines = [
            f"{folder} is kept: the workspace lacks the verdicts to replace its pairs.",
            *losses[:_NAMES_SHOWN],
            *more,
            "To export without those pairs, delete that folder or give --out another.",
        ]
        raise StaleVerdictsError("\n".join(lines))


def still_withdrawn(folder: Path, corpus: Corpus) -> str | None:
    """A warning, if the dataset that stays holds a file that is withdrawn."""
    with suppress(InputError):
        files = (
            file for each in Dataset.open(folder).kernels.values() for file in each.kernel.files
        )
        if any(is_withdrawn(file, corpus.withdrawals) for file in files):
            return f"{folder} still holds withdrawn files. Delete it, and do not pass it on."
    return None


def _loss(exported: ExportedKernel, had: set[str], kernel: Kernel, corpus: Corpus) -> str | None:
    cause = _cause(exported, had, kernel, corpus)
    if cause is None:
        return None
    decided = corpus.decide(kernel)
    left = len(decided.pairs)
    if 2 * left >= len(had) or not any(each.reason in _WAITING for each in decided.decisions):
        return None
    return f"{kernel.name} would go from {len(had):,} pairs to {left:,}. {cause}"


def _cause(exported: ExportedKernel, had: set[str], kernel: Kernel, corpus: Corpus) -> str | None:
    """Why most of its exported pairs no longer count. A new text is meant to have other pairs."""
    if exported.kernel.submission != kernel.submission:
        return None
    if reason := corpus.barred(kernel):
        return f"{reason.capitalize()}. {REMEDIES[reason]}" if reason in _BARRED_FOR_NOW else None
    digest, headers = corpus.contracts[kernel.contract].digest, headers_id(kernel.headers)
    if not any(is_current(each.setting, digest, headers) for each in exported.verdicts):
        return f"Its contract, its headers or the engine has changed. {_EVALUATE}"
    if 2 * len(had.intersection(corpus.workspace.fixture_ids(kernel))) < len(had):
        return f"It has other fixtures now. {_EVALUATE}"
    if 2 * len(failing_codes(corpus.workspace, kernel)) < len(had):
        return f"Its verdicts are missing from the workspace. {_EVALUATE}"
    return None
