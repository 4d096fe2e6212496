"""Contracts: an ABI, its domain and its formula. Cases and error bounds follow from them.

A contract's file imports all that it needs from here.
"""

from pipeline.contracts.arguments import In, InOut, Out, Pointer, Scalar, Struct
from pipeline.contracts.contract import Contract
from pipeline.contracts.dtypes import (
    BF16,
    BOOL,
    E4M3,
    E5M2,
    F16,
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    DType,
)
from pipeline.contracts.interval import Interval
from pipeline.contracts.operations import anything, either, erf, exact, inexact, rounded, widen
from pipeline.contracts.parameters import Choice, Derived, Pitch, Real, Size
from pipeline.contracts.probes import Probe
from pipeline.contracts.values import (
    Custom,
    Draw,
    Filled,
    Indices,
    Integers,
    Offsets,
    Probabilities,
    Reals,
)

__all__ = [
    "BF16", "BOOL", "E4M3", "E5M2", "F16", "F32", "F64", "I8", "I16", "I32", "I64", "U8", "U16",
    "U32", "U64", "Choice", "Contract", "Custom", "DType", "Derived", "Draw", "Filled", "In",
    "InOut", "Indices", "Integers", "Interval", "Offsets", "Out", "Pitch", "Pointer",
    "Probabilities", "Probe", "Real", "Reals", "Scalar", "Size", "Struct", "anything", "either",
    "erf", "exact", "inexact", "rounded", "widen",
]  # fmt: skip
