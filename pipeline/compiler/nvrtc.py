"""One call of NVRTC, with a precompiled header and a cache of results."""

import json
import shutil
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from cuda.bindings import nvrtc

from pipeline.compiler import toolchain
from pipeline.config.cache import BoundedCache
from pipeline.records.errors import MachineError
from pipeline.records.ids import content_id
from pipeline.records.scratch import Scratch

PTX_CACHE = BoundedCache("ptx", 1 << 30)

KEPT_HEADERS = 5
_precompiled: list[Path] = []


@dataclass(frozen=True, slots=True)
class Unit:
    includes: Sequence[str]
    text: str
    headers: Mapping[str, str]
    architecture: str
    entries: Sequence[str] = ()
    """Expressions for the kernels to instantiate."""
    options: Sequence[str] = ()


class Output(NamedTuple):
    ptx: str
    """Empty if it failed."""
    log: str
    names: Sequence[str]
    """The entries' names in the PTX."""


def compile_cached(unit: Unit) -> Output:
    key = content_id(_header_key(unit), unit.text, unit.entries)
    with suppress(zlib.error):
        return Output(*json.loads(zlib.decompress(PTX_CACHE.get(key) or b"")))
    output = compile_unit(unit)
    if output.ptx:
        PTX_CACHE.put(key, zlib.compress(json.dumps(output).encode(), 1))
    return output


def compile_unit(unit: Unit) -> Output:
    """A precompiled header that finds no room on the disk is no fault of the source."""
    folder = _precompiled_folder(_header_key(unit))
    output = _compile_with(unit, "-pch", "--pch-messages=false", f"--pch-dir={folder}")
    return _compile_with(unit) if "unable to obtain mapped memory" in output.log else output


def _compile_with(unit: Unit, *more_options: str) -> Output:
    headers = toolchain.stand_ins() | dict(unit.headers)
    includes = "".join(f"#include <{name}>\n" for name in (toolchain.PRELUDE, *unit.includes))
    options = [
        *toolchain.OPTIONS,
        *unit.options,
        f"-arch={unit.architecture.replace('sm_', 'compute_')}",
        *(f"-I{folder}" for folder in toolchain.include_folders()),
        *more_options,
    ]
    _, program = nvrtc.nvrtcCreateProgram(
        f"{includes}#pragma nv_hdrstop\n{unit.text}".encode(),
        b"unit.cu",
        len(headers),
        [text.encode() for text in headers.values()],
        [name.encode() for name in headers],
    )
    try:
        return _compile(program, [option.encode() for option in options], unit.entries)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


def _compile(program: object, options: list[bytes], entries: Sequence[str]) -> Output:
    for entry in entries:
        nvrtc.nvrtcAddNameExpression(program, entry.encode())
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    log = bytes(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    text = log.rstrip(b"\0").decode(errors="replace")
    results = nvrtc.nvrtcResult
    if status == results.NVRTC_ERROR_OUT_OF_MEMORY or "error: out of memory" in text:
        raise MemoryError
    if status == results.NVRTC_ERROR_COMPILATION and str(_scratch().path) not in text:
        return Output("", text, ())
    if status != results.NVRTC_SUCCESS:
        raise MachineError(f"NVRTC failed with {status.name}: {text[:200]}")
    ptx = bytes(nvrtc.nvrtcGetPTXSize(program)[1])
    nvrtc.nvrtcGetPTX(program, ptx)
    names = [nvrtc.nvrtcGetLoweredName(program, each.encode())[1] or b"" for each in entries]
    return Output(ptx.rstrip(b"\0").decode(errors="replace"), text, [n.decode() for n in names])


def _header_key(unit: Unit) -> str:
    settings = toolchain.identity(), unit.architecture, unit.options
    return content_id(settings, unit.includes, dict(unit.headers))


@cache
def _scratch() -> Scratch:
    return Scratch()


def _precompiled_folder(key: str) -> Path:
    """A precompiled header is large and valid in one process only, so few are kept."""
    folder = _scratch().path / key
    folder.mkdir(exist_ok=True)
    _precompiled[:] = [*(each for each in _precompiled if each != folder), folder]
    while len(_precompiled) > KEPT_HEADERS:
        shutil.rmtree(_precompiled.pop(0), ignore_errors=True)
    return folder
