"""Prints guarded kernels as one module, in which the code that they share stands once.

Assembling costs by the instruction, and a kernel's fixtures are mostly the same instructions. A
piece that several hold, up to the names of registers and labels, becomes a function that they call.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from pipeline.backends.gpu import guarding
from pipeline.backends.gpu.guarding import Guarded, Part
from pipeline.ptx.pieces import interface
from pipeline.ptx.program import register_bits

LEAST_USES = 3
_LEAST_CHARACTERS_A_VALUE = 16
"""Passing a value costs the assembler about as much as this much PTX."""
_NAME = re.compile(r"(%v\d+|L\d+(?=[:;]))")


class _Shape(NamedTuple):
    """A piece without its names. Equal shapes do the same."""

    between_names: tuple[str, ...]
    names: tuple[int, ...]
    types: tuple[str, ...]
    used_elsewhere: tuple[bool, ...]


class _Use(NamedTuple):
    part: Part
    names: list[str]
    """In the order of first use."""
    shape: _Shape | None


class _Function(NamedTuple):
    definition: str
    call: str
    """A format, to fill with the names of a use."""


def module_text(kernels: Sequence[Guarded], architecture: str) -> str:
    uses = [list(_uses(kernel)) for kernel in kernels]
    counts = Counter(use.shape for use in chain(*uses))
    functions: dict[_Shape | None, _Function | None] = {None: None}
    texts = []
    for kernel, own in zip(kernels, uses, strict=True):
        texts.append(kernel.head)
        for use in own:
            if use.shape not in functions and counts[use.shape] >= LEAST_USES:
                functions[use.shape] = _function(f"piece_{len(functions)}", use)
            function = functions.get(use.shape)
            texts.append(function.call.format(*use.names) if function else use.part.text)
        texts.append(guarding.ENDING)
    definitions = [each.definition for each in functions.values() if each]
    return "\n".join([guarding.preamble(kernels, architecture), *definitions, *texts])


def _uses(kernel: Guarded) -> Iterator[_Use]:
    split = [_NAME.split(part.text) for part in kernel.parts]
    orders = [list(dict.fromkeys(each[1::2])) for each in split]
    parts_with = Counter(chain(*orders))
    for part, texts, names in zip(kernel.parts, split, orders, strict=True):
        shape = None
        if part.piece:
            numbers = {name: number for number, name in enumerate(names)}
            shape = _Shape(
                tuple(texts[::2]),
                tuple(map(numbers.__getitem__, texts[1::2])),
                tuple([kernel.types.get(name, "") for name in names]),
                tuple([parts_with[name] > 1 for name in names]),
            )
        yield _Use(part, names, shape)


def _function(name: str, use: _Use) -> _Function | None:
    """None if a call would cost more than the piece."""
    (text, piece), names, shape = use
    assert shape is not None
    elsewhere = [each for each, used in zip(names, shape.used_elsewhere, strict=True) if used]
    taken, given = interface(piece, elsewhere)
    state_taken, state_given = guarding.state_of(text)
    taken, given = taken + state_taken, given + state_given
    if len(text) < _LEAST_CHARACTERS_A_VALUE * (3 + len(taken) + len(given)):
        return None
    own = {each: type_ for each, type_ in zip(names, shape.types, strict=True) if type_}
    types = own | guarding.REGISTERS
    inputs = {each: f"in{number}" for number, each in enumerate(taken)}
    outputs, size = _result_places(given, types)
    formals = [f".param .b{_passed_bits(types[each])} {inputs[each]}" for each in taken]
    result = f".param .align 8 .b8 out[{size}]"
    definition = [
        f".func {f'({result})' if given else ''} {name}({','.join(formals)}) {{",
        *guarding.declarations(types),
        *_loads(inputs, types),
        text,
        *_stores(outputs, types),
        "ret;",
        guarding.ENDING if guarding.EXIT in text else "}",
    ]
    call = [
        *(f"{each};" for each in ([*formals, result] if given else formals)),
        *_stores(inputs, types),
        f"call {'(out),' if given else ''}{name},({','.join(inputs.values())});",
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
