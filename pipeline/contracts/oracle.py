"""Draws a case's inputs, and runs the contract's formula on them in float64."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from pipeline.contracts import rounding
from pipeline.contracts.arguments import In, Tensor
from pipeline.contracts.cases import Case
from pipeline.contracts.contract import Contract
from pipeline.contracts.dtypes import LOWEST_KEY, NAN_KEY, Array, DType
from pipeline.contracts.expressions import Values, evaluate
from pipeline.contracts.interval import Interval, bounds
from pipeline.contracts.packing import pack
from pipeline.contracts.problem import Buffer, Problem
from pipeline.contracts.values import Draw
from pipeline.records.errors import InputError, raised_at
from pipeline.records.ids import seed_from

REARRANGEMENT_UNITS = 32
"""Room for an implementation that takes a few more steps than the formula does."""

_GAP_BYTE = 0x7B


def make_problem(contract: Contract, case: Case, seed: int) -> Problem:
    try:
        with np.errstate(all="ignore"):
            return _make_problem(contract, case, seed)
    except Exception as error:
        where = raised_at(error, inspect.getfile(contract.formula))
        raise InputError(
            f"{where}: the contract {contract.abi} fails on the case {case.name}: {error}"
        ) from error


def _make_problem(contract: Contract, case: Case, seed: int) -> Problem:
    rng = np.random.default_rng(seed_from(contract.abi, case.name, seed))
    values = {n: float(np.float32(v)) if type(v) is float else v for n, v in case.values.items()}
    if contract.batch and case.period:
        values[contract.batch] = case.period
    present = [tensor for tensor in contract.tensors if evaluate(tensor.when, case.values)]
    changes = contract.probes[case.probe].inputs if case.probe else {}
    inputs = _draw_inputs(present, values, case.pattern, rng, changes)
    results = _run_formula(contract, present, values, inputs)
    buffers = tuple(
        _buffer(tensor, case.values, values, inputs.get(tensor.name), results, rng)
        for tensor in present
    )
    indices = {tensor.name: index for index, tensor in enumerate(present)}
    arguments = tuple(pack(argument, case.values, indices) for argument in contract.arguments)
    return Problem(case, buffers, arguments, contract.launch_rule, seed)


def _draw_inputs(
    tensors: list[Tensor],
    values: Values,
    pattern: str,
    rng: np.random.Generator,
    changes: Mapping[str, Callable[[Draw, Array], Any]],
) -> dict[str, Array]:
    """The largest floating-point input takes the case's pattern; the others often do."""
    inputs: dict[str, Array] = {}
    floats = [each for each in tensors if each.values and each.dtype.is_float]
    leading = max(floats, key=lambda each: np.prod(each.dimensions(values)), default=None)
    for tensor in tensors:
        if tensor.values is not None:
            own = pattern if tensor is leading or rng.random() < 0.5 else "normal"
            request = Draw(rng, tensor.dimensions(values), tensor.dtype, own, {**values, **inputs})
            drawn = tensor.values.draw(request)
            if change := changes.get(tensor.name):
                drawn = np.broadcast_to(change(request, np.array(drawn)), request.shape)
            inputs[tensor.name] = tensor.dtype.round(drawn)
    return inputs


def _run_formula(
    contract: Contract, present: list[Tensor], values: Values, inputs: Mapping[str, Array]
) -> Mapping[str, Any]:
    known: dict[str, Any] = dict.fromkeys(tensor.name for tensor in contract.tensors) | dict(values)
    for tensor in present:
        if (data := inputs.get(tensor.name)) is not None:
            floats = tensor.dtype.is_float
            known[tensor.name] = Interval(data.astype(np.float64)) if floats else data.astype(int)
    wanted = inspect.signature(contract.formula).parameters
    results = contract.formula(**{name: known[name] for name in wanted})
    written = [tensor.name for tensor in contract.tensors if not isinstance(tensor, In)]
    if not isinstance(results, Mapping):
        results = {written[0]: results}
    for tensor in present:
        if tensor.name in written and results.get(tensor.name) is None:
            raise InputError(f"the formula gives no '{tensor.name}'")
    return {name: results.get(name) for name in written}


def _buffer(
    tensor: Tensor,
    full: Values,
    values: Values,
    contents: Array | None,
    results: Mapping[str, Any],
    rng: np.random.Generator,
) -> Buffer:
    """`values` has the batch cut to its period; `full` is the case itself."""
    shape, steps, length = tensor.dimensions(values), tensor.steps(values), tensor.extent(full)
    if shape[1:] != tensor.dimensions(full)[1:] or steps != tensor.steps(full):
        raise InputError(f"the batch may only be the first axis of '{tensor.name}'")
    period = length if shape == tensor.dimensions(full) else shape[0] * steps[0]

    def stored(view: Any, filler: Any) -> Array:
        storage = np.full(period, filler)
        as_strided(storage, shape, [step * storage.itemsize for step in steps])[...] = view
        return storage

    data = gaps = keys = None
    if contents is not None:
        bits = np.dtype(f"u{tensor.dtype.size}")
        filler = np.frombuffer(bytes([_GAP_BYTE] * bits.itemsize), bits)[0]
        data = stored(contents.view(bits), filler).view(np.uint8)
    if tensor.name in results:
        low, high = _key_range(results[tensor.name], tensor.dtype)
        if any(n not in (1, m) for n, m in zip(low.shape[::-1], shape[::-1], strict=False)):
            raise InputError(
                f"the formula gives '{tensor.name}' the shape {low.shape}, not {shape}"
            )
        keys = stored(low, np.int64(LOWEST_KEY)), stored(high, np.int64(NAN_KEY))
        gaps = stored(False, True) if period > np.prod(shape) else None
    offset = int(rng.integers(16 // tensor.align)) * tensor.align if tensor.align < 16 else 0
    return Buffer(tensor.name, tensor.dtype, length, period, offset, steps, data, gaps, keys)


def _key_range(result: Any, dtype: DType) -> tuple[Array, Array]:
    """The values of the output type that the result's interval rounds to."""
    if not dtype.is_float and not isinstance(result, Interval):
        exact = dtype.keys(dtype.round(result))
        return exact, exact
    low, high = bounds(result)
    open_ = (low == -np.inf) & (high == np.inf)
    if dtype.is_float:
        units = np.where(low == high, 0, REARRANGEMENT_UNITS) * rounding.UNIT
        low, high = low * (1 - np.sign(low) * units), high * (1 + np.sign(high) * units)
    else:
        limits = np.iinfo(dtype.numpy)
        low, high = (np.clip(end, limits.min, limits.max) for end in (np.ceil(low), np.floor(high)))
        if (low > high).any():
            raise InputError("an integer output gets a fraction; round it with np.rint")
    first, last = dtype.keys(dtype.round(low)), dtype.keys(dtype.round(high))
    return np.where(open_, LOWEST_KEY, first), np.where(open_, NAN_KEY, last)
