"""The sizes and scalars that a contract ranges over. Bounds may name earlier parameters."""

from dataclasses import dataclass

import numpy as np

from pipeline.contracts.expressions import Expression, Values, evaluate


@dataclass(frozen=True, slots=True)
class Size:
    """A whole number whose edges matter: around vectors, warps and blocks."""

    low: Expression = 1
    high: Expression = 2**31 - 1
    multiple: Expression = 1

    def nearest(self, steps: int, values: Values) -> int:
        """That many multiples, kept in range."""
        low, high, step = (evaluate(each, values) for each in (self.low, self.high, self.multiple))
        return int(max(min(steps, high // step), -(-low // step)) * step)

    def describe(self, name: str) -> str:
        multiple = "" if self.multiple == 1 else f", a multiple of {self.multiple}"
        return f"{self.low} <= {name} <= {self.high}{multiple}"


@dataclass(frozen=True, slots=True)
class Pitch:
    """A stride: tight in some cases, padded in others."""

    least: Expression
    multiple: int = 1

    def draw(self, rng: np.random.Generator, values: Values) -> int:
        tight = -(-evaluate(self.least, values) // self.multiple)
        return int((tight + rng.choice([0, 1, 2, 3, 5])) * self.multiple)

    def describe(self, name: str) -> str:
        multiple = "" if self.multiple == 1 else f", a multiple of {self.multiple}"
        return f"{name} >= {self.least}{multiple}"


@dataclass(frozen=True, slots=True)
class Real:
    """A float32 scalar. A positive range is covered on a log scale."""

    low: float
    high: float

    def draw(self, rng: np.random.Generator, values: Values) -> float:
        share = rng.choice([0.0, 1.0, rng.random()], p=[0.2, 0.2, 0.6])
        if self.low > 0:
            value = self.low * (self.high / self.low) ** share
        else:
            value = self.low + (self.high - self.low) * share
        return min(max(float(f"{value:.3g}"), self.low), self.high)

    def describe(self, name: str) -> str:
        return f"{self.low:g} <= {name} <= {self.high:g}"


class Choice:
    """One of a few numbers."""

    def __init__(self, *options: int | float) -> None:
        self.options = options

    def draw(self, rng: np.random.Generator, values: Values) -> int | float:
        return self.options[rng.integers(len(self.options))]

    def describe(self, name: str) -> str:
        if len(self.options) == 1:
            return f"{name} = {self.options[0]}"
        return f"{name} is one of {', '.join(map(str, self.options))}"


@dataclass(frozen=True, slots=True)
class Derived:
    expression: Expression

    def draw(self, rng: np.random.Generator, values: Values) -> int | float:
        value: int | float = evaluate(self.expression, values)
        return value

    def describe(self, name: str) -> str:
        return f"{name} = {self.expression}"


Parameter = Size | Pitch | Real | Choice | Derived


def allows(parameter: Parameter, value: float, values: Values) -> bool:
    match parameter:
        case Size(low, high, multiple):
            inside = evaluate(low, values) <= value <= evaluate(high, values)
            return bool(inside and value % evaluate(multiple, values) == 0)
        case Pitch(least, multiple):
            return bool(value >= evaluate(least, values) and value % multiple == 0)
        case Real(low, high):
            return low <= value <= high
        case Choice():
            return value in parameter.options
    return bool(value == evaluate(parameter.expression, values))
