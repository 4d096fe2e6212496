"""Checking an export's options before any work is done."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from pipeline.config.project import select_kernels
from pipeline.corpus.prompts import compile_template
from pipeline.corpus.selection import CountTokens, estimate_tokens
from pipeline.licenses.expressions import license_ids
from pipeline.records.changes import BugClass
from pipeline.records.errors import InputError, MachineError, suggestion
from pipeline.records.ids import sha256
from pipeline.records.kernel import Kernel
from pipeline.records.manifest import Balance, Filters, Style
from pipeline.records.reading import read_text
from pipeline.records.verdict import BackendName, Fault

MAX_TOKENIZER_BYTES = 256 << 20


def checked_filters(filters: Filters, kernels: Sequence[Kernel], allow: Iterable[str]) -> Filters:
    """In one spelling and order, so that equal filters give equal bytes."""
    if not 0 <= filters.min_difficulty <= filters.max_difficulty <= 1:
        raise InputError("The difficulties must lie from 0 to 1, the lower one first.")
    select_kernels((kernel.name for kernel in kernels), filters.kernels)
    upstreams = {kernel.upstream.source for kernel in kernels}
    licenses = {*allow, *(each for kernel in kernels for each in license_ids(kernel.license))}
    return replace(
        filters,
        kernels=tuple(sorted({glob.lower() for glob in filters.kernels})),
        bug_classes=tuple(map(BugClass, _known("bug class", filters.bug_classes, [*BugClass]))),
        faults=tuple(map(Fault, _known("fault", filters.faults, [*Fault]))),
        upstreams=_known("upstream", filters.upstreams, upstreams),
        licenses=_known("licence", filters.licenses, licenses),
    )


def checked_backend(backend: BackendName | Literal["auto"] | None) -> BackendName | None:
    """None leaves the choice to the verdicts."""
    if backend not in (None, "auto", "gpu", "cpu"):
        raise InputError(f"The back end must be auto, gpu or cpu, not '{backend}'.")
    return None if backend == "auto" else backend


def check_style(style: Style) -> None:
    if style.answer not in ("submission", "blocks"):
        raise InputError(f"The answer format is 'submission' or 'blocks', not '{style.answer}'.")
    if style.template is not None:
        _, used = compile_template(style.template)
        if style.feedback and "feedback" not in used:
            raise InputError("--feedback needs {{ feedback }} in the template.")


def check_limits(balance: Balance | None, max_tokens: int | None) -> None:
    if balance and (min(balance.per_kernel, balance.per_line) < 1 or balance.class_share <= 0):
        raise InputError("Each cap must be above zero. --no-balance lifts them all.")
    if max_tokens is not None and max_tokens < 1:
        raise InputError("The token limit must be above zero.")


def load_tokenizer(path: Path | None) -> tuple[CountTokens, str | None]:
    """A counter of tokens, and the hash of its `tokenizer.json`."""
    if path is None:
        return estimate_tokens, None
    text = read_text(path / "tokenizer.json" if path.is_dir() else path, MAX_TOKENIZER_BYTES)
    try:
        from tokenizers import Tokenizer
    except ImportError as error:
        raise MachineError(
            "--tokenizer needs the `tokens` extra, or `pip install tokenizers`."
        ) from error
    try:
        uncut = json.loads(text) | {"truncation": None, "padding": None}
        tokenizer: Any = Tokenizer.from_str(json.dumps(uncut))
        if hasattr(tokenizer, "compile"):  # from 1.0; transformers still installs an earlier one
            tokenizer = tokenizer.compile()
    except Exception as error:  # the library raises nothing narrower
        raise InputError(f"{path} is not a Hugging Face tokenizer.json: {error}.") from error

    @lru_cache(maxsize=4096)
    def count(content: str) -> int:
        return len(tokenizer.encode(content, add_special_tokens=False).ids)

    return count, sha256(text)


def _known(kind: str, words: Collection[str], known: Collection[str]) -> tuple[str, ...]:
    spellings = {each.lower(): each for each in known}
    for word in words:
        if word.lower() not in spellings:
            hint = suggestion(word, spellings) or f" Choose from: {', '.join(sorted(known))}."
            raise InputError(f"There is no {kind} '{word}'.{hint}")
    return tuple(sorted({spellings[word.lower()] for word in words}))
