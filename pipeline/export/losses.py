"""What replacing an earlier dataset would lose, and what keeping it would keep."""

from collections import Counter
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

_NAMES_SHOWN = 5
_BARRED_FOR_NOW = (Reason.UNKNOWN_CONTRACT, Reason.STALE_PIN)
_WAITING = (*_BARRED_FOR_NOW, Reason.KERNEL_NOT_EVALUATED, Reason.NOT_EVALUATED)
_EVALUATE = (
    "Its contract, its headers or the engine has changed: undo that, or run `curate evaluate` "
    "with the same back end and sample as before."
)


class StaleVerdictsError(CurateError):
    """The earlier dataset stays, since the workspace can't give its pairs again yet."""


def refuse_to_shrink(folder: Path, corpus: Corpus, filters: Filters) -> None:
    """No kernel may lose most of its pairs only because their verdicts no longer count."""
    try:
        earlier = Dataset.open(folder)
        stale = [
            kernel
            for kernel in corpus.kernels
            if not kernel_filtered_out(kernel, filters)
            and kernel.name in earlier.kernels
            and _is_stale(earlier.kernels[kernel.name], kernel, corpus)
        ]
        had = earlier.pairs_by_kernel() if stale else Counter()
    except InputError:  # there is none, or it is damaged
        return
    losses = [loss for kernel in stale if (loss := _loss(kernel, had[kernel.name], corpus))]
    if losses:
        more = (
            [f"And {len(losses) - _NAMES_SHOWN:,} more kernels."] if losses[_NAMES_SHOWN:] else []
        )
        lines = [
            f"{folder} is kept: it has pairs whose verdicts no longer count.",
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


def _is_stale(exported: ExportedKernel, kernel: Kernel, corpus: Corpus) -> bool:
    """A kernel whose text has changed has other pairs, so the old ones are no loss."""
    if exported.kernel.submission != kernel.submission:
        return False
    if reason := corpus.barred(kernel):
        return reason in _BARRED_FOR_NOW
    digest, headers = corpus.contracts[kernel.contract].digest, headers_id(kernel.headers)
    return not any(is_current(each.setting, digest, headers) for each in exported.verdicts)


def _loss(kernel: Kernel, had: int, corpus: Corpus) -> str | None:
    decided = corpus.decide(kernel)
    left = len(decided.pairs)
    if 2 * left >= had or not any(each.reason in _WAITING for each in decided.decisions):
        return None
    barred = corpus.barred(kernel)
    cause = f"{barred.capitalize()}. {REMEDIES[barred]}" if barred else _EVALUATE
    return f"{kernel.name} would go from {had:,} pairs to {left:,}. {cause}"
