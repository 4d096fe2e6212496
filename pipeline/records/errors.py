"""Failures of the tool. A kernel's faults are data, never exceptions."""

import traceback
from collections.abc import Iterable
from difflib import get_close_matches
from enum import IntEnum


class ExitCode(IntEnum):
    DONE = 0
    FINDINGS = 1
    BAD_INPUT = 2
    ENVIRONMENT = 3


class CurateError(Exception):
    """A failure whose message names the cause and the remedy."""

    exit_code = ExitCode.FINDINGS


class InputError(CurateError):
    """Bad usage, or a file that is not what it should be."""

    exit_code = ExitCode.BAD_INPUT


class MachineError(CurateError):
    """The environment failed: network, disk, driver, compiler or a worker."""

    exit_code = ExitCode.ENVIRONMENT


class UnsupportedError(CurateError):
    """Valid code that we cannot check. It becomes an `unsupported` verdict."""


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence naming the nearest valid spelling, or nothing if none is near."""
    nearest = get_close_matches(word.lower(), list(known), n=1)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""


def raised_at(error: Exception, file: str) -> str:
    """The file, with the last of its lines that the error passed through, if any."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [each.lineno for each in frames if each.filename == file]
    return f"{file}:{lines[-1]}" if lines else file
