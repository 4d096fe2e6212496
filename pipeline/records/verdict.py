"""What was found, how to see it again, and where it ran."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from pipeline.records.ids import content_id

ENGINE_VERSION = 1
"""Raise it when a stored pair could be no bug, so that older verdicts are redone."""

Status = Literal["pass", "fail", "unsupported", "invalid"]
BackendName = Literal["gpu", "cpu"]


class Fault(StrEnum):
    COMPILE_ERROR = "compile_error"
    WRONG_OUTPUT = "wrong_output"
    OUT_OF_BOUNDS = "out_of_bounds"
    MISALIGNED = "misaligned"
    UNINITIALIZED_READ = "uninitialized_read"
    RACE = "race"
    HANG = "hang"
    INPUT_MODIFIED = "input_modified"
    CRASH = "crash"


@dataclass(frozen=True, slots=True)
class Witness:
    """The smallest case that shows one fault. A compile error has no case."""

    fault: Fault
    detail: str
    case: str = ""
    """The case's name among those of the contract and seed. It spells out the parameters."""
    seed: int = 0
    line: int | None = None
    """A line of the submission's source."""
    element: str | None = None
    """The first bad element, such as `out[2, 17]`."""
    expected: str | None = None
    actual: str | None = None

    def describe(self) -> str:
        line = f" at line {self.line}" if self.line else ""
        case = f" (case {self.case}, seed {self.seed})" if self.case else ""
        return f"{self.fault}{line}: {self.detail}{case}"


@dataclass(frozen=True, slots=True)
class Environment:
    backend: BackendName
    device: str
    architecture: str
    compiler: str
    """The versions and flags of the compiler, and the versions of the toolchain's headers."""
    engine: int = ENGINE_VERSION


@dataclass(frozen=True, slots=True)
class Setting:
    """All that a verdict depends on, apart from the submission."""

    contract: str
    """The contract's digest."""
    headers: str
    seed: int
    environment: Environment

    @property
    def id(self) -> str:
        """Two devices of one architecture share their verdicts."""
        where = self.environment
        machine = (where.backend, where.architecture, where.compiler, where.engine)
        return content_id(self.contract, self.headers, self.seed, machine)


@dataclass(frozen=True, slots=True)
class Verdict:
    submission: str
    setting: Setting
    status: Status
    witnesses: tuple[Witness, ...] = ()
    """One for each fault, the smallest case first."""
    replayed: bool = False
    """Every witness showed its fault again."""
    reason: str = ""
    """Why it is `unsupported` or `invalid`."""
    ptx: str = ""
    """The hash of the canonical PTX with the launch settings, if it compiled."""
    cases_run: int = 0
    cases_failed: int = 0
    skipped: tuple[str, ...] = ()
    """The cases and checks that were left out of a pass."""

    def __post_init__(self) -> None:
        if (self.status == "fail") != bool(self.witnesses):
            raise ValueError("a verdict has witnesses if and only if it fails")
        if self.status in ("unsupported", "invalid") and not self.reason:
            raise ValueError(f"an {self.status} verdict needs its reason")

    @property
    def faults(self) -> tuple[Fault, ...]:
        return tuple(sorted({witness.fault for witness in self.witnesses}))

    @property
    def failing_share(self) -> float:
        """The share of the cases run that failed. A compile error fails them all."""
        return self.cases_failed / self.cases_run if self.cases_run else float(bool(self.witnesses))

    @property
    def feedback(self) -> str:
        """What the evaluator tells an author or a model."""
        return "\n".join(witness.describe() for witness in self.witnesses) or self.reason
