"""Prints guarded kernels as one module, in which the code that they share stands once.

Assembling costs by the instruction, and a kernel's fixtures are mostly the same instructions. A
piece that several hold, up to the names of registers and labels, becomes a function that they call.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress, count
from typing import NamedTuple

from pipeline.backends.gpu import guarding
from pipeline.backends.gpu.guarding import Guarded, Part
from pipeline.ptx.pieces import interface
from pipeline.ptx.program import REGISTER, register_bits

LEAST_USES = 2
_LEAST_CHARACTERS_A_VALUE = 20
"""Passing a value costs the assembler about as much as this much PTX."""
_NAME = re.compile(rf"({REGISTER.pattern}|L\d+(?=[:;]))")


class _Shape(NamedTuple):
    """A piece without its names. Equal shapes do the same."""

    between_names: str
    names: tuple[int, ...]
    types: tuple[str | None, ...]
    invariants: tuple[str | None, ...]
    used_elsewhere: tuple[bool, ...]


@dataclass(slots=True)
class _Use:
    part: Part
    names: list[str]
    """In the order of first use."""
    shape: _Shape | None
    call: str = ""


class _Function(NamedTuple):
    definition: str
    call: str
    """A format, to fill with the names of a use."""


def module_text(kernels: Sequence[Guarded], architecture: str) -> str:
    uses = [list(_uses(kernel)) for kernel in kernels]
    by_shape: dict[_Shape, list[_Use]] = {}
    for use in chain(*uses):
        if use.shape:
            by_shape.setdefault(use.shape, []).append(use)
    texts = []
    for number, alike in enumerate(by_shape.values()):
        if len(alike) >= LEAST_USES and (function := _function(f"piece_{number}", alike[0])):
            texts.append(function.definition)
            for use in alike:
                use.call = function.call.format(*use.names)
    for kernel, own in zip(kernels, uses, strict=True):
        body = "\n".join([kernel.start, *(use.call or _in_place(kernel, use) for use in own)])
        types = {each: kernel.types[each] for each in REGISTER.findall(body)}
        declarations = guarding.declarations(guarding.REGISTERS | types)
        texts += [kernel.head, *declarations, body, guarding.ENDING]
    code = "\n".join(texts)
    return f"{guarding.preamble(code, architecture)}\n{code}"


def _uses(kernel: Guarded) -> Iterator[_Use]:
    split = [_NAME.split(part.text) for part in kernel.parts]
    orders = [list(dict.fromkeys(each[1::2])) for each in split]
    passed = {name for name, parts in Counter(chain(*orders)).items() if parts > 1}
    passed -= kernel.invariants.keys()
    for part, texts, names in zip(kernel.parts, split, orders, strict=True):
        shape = None
        if part.piece:
            numbers = dict(zip(names, count()))
            shape = _Shape(
                "\0".join(texts[::2]),
                tuple(map(numbers.__getitem__, texts[1::2])),
                tuple(map(kernel.types.get, names)),
                tuple(map(kernel.invariants.get, names)),
                tuple(map(passed.__contains__, names)),
            )
        yield _Use(part, names, shape)


def _in_place(kernel: Guarded, use: _Use) -> str:
    return _with_invariants(use, map(kernel.invariants.get, use.names))


def _with_invariants(use: _Use, formats: Iterable[str | None]) -> str:
    writes = [write.format(name) for name, write in zip(use.names, formats, strict=True) if write]
    return "".join([*writes, use.part.text])


def _function(name: str, use: _Use) -> _Function | None:
    """None if a call would cost more than the piece."""
    names, shape = use.names, use.shape
    assert shape is not None
    text = _with_invariants(use, shape.invariants)
    taken, given = interface(use.part.piece, list(compress(names, shape.used_elsewhere)))
    invariant = set(compress(names, shape.invariants))
    counts_taken, counts_given = guarding.counts_of(text)
    taken = [each for each in taken if each not in invariant] + counts_taken
    given += counts_given
    if len(text) < _LEAST_CHARACTERS_A_VALUE * (3 + len(taken) + len(given)):
        return None
    own = {each: type_ for each, type_ in zip(names, shape.types, strict=True) if type_}
    types = own | guarding.REGISTERS
    inputs = {each: f"in{number}" for number, each in enumerate(taken)}
    narrow = {each: inputs[each] for each in taken if register_bits(types[each]) < 32}
    outputs, size = _result_places(given, types)
    formals = {each: f".param .b{_passed_bits(types[each])} {inputs[each]}" for each in taken}
    result = f".param .align 8 .b8 out[{size}]"
    definition = [
        f".func {f'({result})' if given else ''} {name}({','.join(formals.values())}) {{",
        *guarding.declarations(types),
        *_loads(inputs, types),
        *guarding.fetches(text),
        text,
        *_stores(outputs, types),
        "ret;",
        guarding.ENDING if guarding.EXIT in text else "}",
    ]
    call = [
        *(f"{formals[each]};" for each in narrow),
        *_stores(narrow, types),
        f"{result};call (out)," if given else "call ",
        f"{name},({','.join(narrow.get(each, each) for each in taken)});",
        *_loads(outputs, types),
    ]
    numbers = {each: f"{{{number}}}" for number, each in enumerate(names)}
    body = _NAME.sub(lambda match: numbers[match[0]], "".join(call))
    return _Function("\n".join(definition), f"{{{{{body}}}}}")


def _passed_bits(type_: str) -> int:
    return max(register_bits(type_), 32)


def _result_places(given: list[str], types: Mapping[str, str]) -> tuple[dict[str, str], int]:
    """The widest first, so that each is aligned."""
    places, size = {}, 0
    for each in sorted(given, key=lambda each: -_passed_bits(types[each])):
        places[each] = f"out+{size}"
        size += _passed_bits(types[each]) // 8
    return places, size


def _stores(places: Mapping[str, str], types: Mapping[str, str]) -> Iterator[str]:
    for register, place in places.items():
        if (bits := register_bits(types[register])) == 1:
            yield f"selp.u32 %word,1,0,{register};st.param.b32 [{place}],%word;"
        else:
            yield f"st.param.b{bits} [{place}],{register};"


def _loads(places: Mapping[str, str], types: Mapping[str, str]) -> Iterator[str]:
    for register, place in places.items():
        if (bits := register_bits(types[register])) == 1:
            yield f"ld.param.b32 %word,[{place}];setp.ne.u32 {register},%word,0;"
        else:
            yield f"ld.param.b{bits} {register},[{place}];"
