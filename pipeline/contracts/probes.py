"""Cases that no seed would find, such as a tie or one particular random draw."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pipeline.contracts.dtypes import Array
from pipeline.contracts.values import Draw


@dataclass(frozen=True, slots=True)
class Probe:
    name: str
    """It describes the input, never a bug: feedback shows it to the model."""
    parameters: Mapping[str, int | float]
    """The others are small, or drawn."""
    inputs: Mapping[str, Callable[[Draw, Array], Any]] = field(default_factory=dict)
    """By buffer, its contents, given the usual ones. They must stay inside the contract."""
