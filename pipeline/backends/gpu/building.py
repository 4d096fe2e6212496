"""Programs to guarded machine code. It needs no GPU."""

from collections.abc import Sequence
from typing import NamedTuple

from pipeline.backends.gpu import library
from pipeline.backends.gpu.guarding import granules, guarded_kernel
from pipeline.backends.gpu.sharing import module_text
from pipeline.backends.gpu.tables import Layout, lay_out
from pipeline.compiler.assembly import AssemblyError, assemble
from pipeline.ptx.program import Program

OPTIONS = ("-O0", library.REGISTER_LIMIT)
"""Assembling costs far more than running small cases, so nothing is optimised."""
MAX_LOCAL_BYTES = 16 << 10
"""The driver reserves a frame for every thread that the GPU can hold."""


class Build(NamedTuple):
    layouts: list[Layout]
    cubins: list[tuple[bytes, dict[int, str]]]
    """Each with the kernel's name for each program that it holds."""


def merge(builds: Sequence[Build]) -> Build:
    """The build of all their programs, one list after another."""
    merged = Build([], [])
    for layouts, cubins in builds:
        first = len(merged.layouts)
        merged.layouts.extend(layouts)
        for cubin, names in cubins:
            merged.cubins.append((cubin, {first + index: name for index, name in names.items()}))
    return merged


def build(programs: Sequence[Program], architecture: str) -> tuple[Build, list[str | None]]:
    layouts = [lay_out(program, *granules(program)) for program in programs]
    refusals: list[str | None] = [None] * len(programs)
    kernels = {}
    for index, (program, layout) in enumerate(zip(programs, layouts, strict=True)):
        if layout.local_bytes > MAX_LOCAL_BYTES:
            refusals[index] = f"We can't check more than {MAX_LOCAL_BYTES} bytes of local memory."
            continue
        try:
            kernels[index] = guarded_kernel(_name(index), program, layout)
        except (ValueError, LookupError):
            refusals[index] = "We can't guard an instruction with such operands."
    cubins = []
    pending = [list(kernels)] if kernels else []
    while pending:
        members = pending.pop()
        text = module_text([kernels[index] for index in members], architecture)
        try:
            cubin = assemble(text, architecture, OPTIONS, library.guards(architecture))
            cubins.append((cubin, {index: _name(index) for index in members}))
        except AssemblyError as error:
            if len(members) == 1:
                refusals[members[0]] = f"We can't guard this PTX: {error}"
            else:
                pending += [members[::2], members[1::2]]
    return Build(layouts, cubins), refusals


def _name(index: int) -> str:
    return f"guarded_{index}"
