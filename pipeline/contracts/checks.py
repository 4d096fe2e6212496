"""Mistakes in a contract's declaration, found as its file loads so that they get its name."""

import inspect
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from pipeline.contracts.arguments import In, Scalar, Tensor, leaves
from pipeline.contracts.dtypes import DType
from pipeline.contracts.expressions import Expression, names_in
from pipeline.contracts.parameters import Parameter, Size
from pipeline.records.errors import suggestion

if TYPE_CHECKING:
    from pipeline.contracts.contract import Contract

MAX_BUFFERS = 32


def mistakes(contract: "Contract") -> Iterator[str]:
    """Only the first is sure to make sense."""
    names = [each.name for each in leaves(contract.arguments)]
    if len(set(names)) != len(names):
        yield "two arguments have one name"
    if len(contract.tensors) > MAX_BUFFERS:
        yield f"a contract has at most {MAX_BUFFERS} buffers"
    if all(isinstance(each, In) for each in contract.tensors):
        yield "`arguments` needs a buffer that the kernel writes: an Out or an InOut"
    if contract.wide and contract.batch is None:
        yield "`wide` needs `batch`"
    if contract.batch and not isinstance(contract.parameters.get(contract.batch), Size):
        yield f"the batch '{contract.batch}' is no Size among the parameters"
    if isinstance(contract.grid, str) or isinstance(contract.block, str):
        yield '`grid` and `block` are lists, such as ["T"]'
    for name, parameter in contract.parameters.items():
        if not isinstance(parameter, Parameter):
            yield f"the parameter '{name}' must be a Size, Pitch, Real, Choice or Derived"
    yield from _argument_mistakes(contract)
    yield from _launch_mistakes(contract)
    inputs = [each.name for each in contract.tensors if each.values]
    for probe in contract.probes.values():
        for name in probe.inputs.keys() - inputs:
            yield f"the probe '{probe.name}' sets no input '{name}'.{_hint(name, inputs)}"
    known = [*contract.parameters, *(each.name for each in contract.tensors)]
    for name in inspect.signature(contract.formula).parameters:
        if name not in known:
            yield f"the formula takes an unknown '{name}'.{_hint(name, known)}"


def _argument_mistakes(contract: "Contract") -> Iterator[str]:
    for each in leaves(contract.arguments):
        if isinstance(each, Scalar | Tensor) and not isinstance(each.dtype, DType):
            yield f"the type of '{each.name}' must be one such as F32, from pipeline.contracts"
        used: list[Expression] = []
        if isinstance(each, Scalar):
            used = [each.name if each.value is None else each.value]
        elif isinstance(each, Tensor):
            used = [*each.shape, *(each.strides or ()), each.when]
        yield from _unknown(f"the argument '{each.name}'", used, contract.parameters)


def _launch_mistakes(contract: "Contract") -> Iterator[str]:
    known = [*contract.parameters, "block_x", "shared_bytes"]
    yield from _unknown("`grid`", contract.grid, known)
    yield from _unknown("`block`", contract.block, known)
    yield from _unknown("`shared`", [contract.shared], known)
    yield from _unknown("`requires`", contract.requires, contract.parameters)


def _unknown(key: str, used: Collection[Expression], known: Collection[str]) -> Iterator[str]:
    for name in (name for expression in used for name in names_in(expression)):
        if name not in known:
            yield f"{key} names no parameter '{name}'.{_hint(name, known)}"


def _hint(name: str, known: Collection[str]) -> str:
    return suggestion(name, known) or f" Known here: {', '.join(known)}."
