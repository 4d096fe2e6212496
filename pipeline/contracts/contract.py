"""The declaration of a contract."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pipeline.contracts.arguments import Argument, Scalar, Tensor, leaves
from pipeline.contracts.checks import mistakes
from pipeline.contracts.expressions import Expression
from pipeline.contracts.geometry import MAX_SHARED_BYTES, MAX_THREADS, LaunchRule
from pipeline.contracts.packing import size_of
from pipeline.contracts.parameters import Parameter
from pipeline.contracts.probes import Probe
from pipeline.contracts.wording import public_text
from pipeline.records.submission import Launch


@dataclass(frozen=True, kw_only=True)
class Contract:
    abi: str
    summary: str
    """What the kernel computes, in words that are enough to find any bug."""
    parameters: Mapping[str, Parameter]
    arguments: Sequence[Argument]
    formula: Callable[..., Any]
    """Takes buffers and parameters by name, and gives the written buffers by name."""
    grid: Sequence[Expression]
    block: Sequence[Expression] = ("block_x",)
    shared: Expression = "shared_bytes"
    block_sizes: Sequence[int] = ()
    """The values of `block_x` that are allowed. The default is any whole number of warps."""
    requires: Sequence[str] = ()
    """Conditions on the parameters, beyond their ranges."""
    batch: str | None = None
    """A size along which results are independent. It lets large cases repeat a few rows."""
    wide: bool = False
    """Buffers may pass 2^32 elements. It needs `batch`."""
    cases: Sequence[Mapping[str, int | float]] = ()
    """Parameters that must be tried, beyond those that follow from the declaration."""
    probes: Mapping[str, Probe] = field(default_factory=dict)
    """By name. The registry sets it."""
    digest: str = field(default="", compare=False)
    """Of the files that declare it. The registry sets it."""

    def __post_init__(self) -> None:
        if mistake := next(mistakes(self), None):
            raise ValueError(mistake)

    @property
    def tensors(self) -> list[Tensor]:
        return [each for each in leaves(self.arguments) if isinstance(each, Tensor)]

    @property
    def signature(self) -> list[tuple[str, int, bool]]:
        """Each argument's name, its size, and whether it is a floating-point scalar."""
        return [
            (each.name, size_of(each), isinstance(each, Scalar) and each.dtype.is_float)
            for each in self.arguments
        ]

    @property
    def launch_rule(self) -> LaunchRule:
        return LaunchRule(tuple(self.grid), tuple(self.block), self.shared)

    @property
    def text(self) -> str:
        """All that a model is told."""
        return public_text(self)

    def launch_problem(self, launch: Launch) -> str | None:
        """Why these launch settings are outside the contract."""
        if self.block_sizes and launch.block_x not in self.block_sizes:
            return f"block_x must be one of {', '.join(map(str, self.block_sizes))}."
        if not self.block_sizes and launch.block_x not in range(32, MAX_THREADS + 1, 32):
            return f"block_x must be a multiple of 32, from 32 to {MAX_THREADS}."
        if not 0 <= launch.shared_bytes <= MAX_SHARED_BYTES:
            return f"shared_bytes must be from 0 to {MAX_SHARED_BYTES}."
        return None
