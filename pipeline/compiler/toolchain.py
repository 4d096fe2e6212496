"""The compiler's identity, and the headers that any source may include."""

import re
from functools import cache, lru_cache
from pathlib import Path

from cuda import pathfinder
from cuda.bindings import nvjitlink, nvrtc

from pipeline.records.errors import MachineError
from pipeline.records.ids import content_id

OPTIONS = ("-std=c++17", "-default-device", "-lineinfo", "--no-cache", "-w")
PRELUDE = "curate/prelude.h"

_OWN = Path(__file__).parent / "include"
_IN_PRELUDE = """assert.h cassert climits cmath cstddef cstdio cstdlib cstring cuda.h limits.h
    math.h stddef.h stdio.h stdlib.h string.h"""
_HOST_ONLY = ("iostream", "stdexcept", "string", "vector")
"""Sources include them out of habit. Device code can use nothing in them."""
_FROM_LIBCUDACXX = ("array", "functional", "numeric", "tuple", "utility")
_CUB_PARTS = """block/block_adjacent_difference block/block_load block/block_radix_sort
    block/block_reduce block/block_scan block/block_store warp/warp_reduce warp/warp_scan"""


@cache
def stand_ins() -> dict[str, str]:
    """Host headers, which NVRTC lacks, and CUB's umbrella header, which it can't compile."""
    own = {path.name: path.read_text() for path in _OWN.iterdir()}
    texts = dict.fromkeys([*_IN_PRELUDE.split(), *_HOST_ONLY], "")
    for name in _FROM_LIBCUDACXX:
        texts[name] = (
            f"#include <cuda/std/{name}>\nnamespace std {{ using namespace cuda::std; }}\n"
        )
    texts["cub/cub.cuh"] = "".join(f"#include <cub/{part}.cuh>\n" for part in _CUB_PARTS.split())
    texts[PRELUDE] = own.pop("prelude.h")
    integers = dict.fromkeys(("stdint.h", "inttypes.h", "cinttypes"), own["cstdint"])
    return texts | own | integers | {"float.h": own["cfloat"]}


@cache
def include_folders() -> tuple[Path, ...]:
    found = {name: pathfinder.find_nvidia_header_directory(name) for name in ("cudart", "cccl")}
    if missing := [name for name, folder in found.items() if folder is None]:
        raise MachineError(
            f"The CUDA headers of {missing[0]} are missing. Reinstall kernel-curate."
        )
    folders = [*found.values(), *map(pathfinder.find_nvidia_header_directory, ("curand", "nvcc"))]
    return tuple(dict.fromkeys(Path(folder) for folder in folders if folder))


@lru_cache(maxsize=1024)
def can_include(name: str) -> bool:
    """Whether this literal name is a header of the toolchain, or one of our stand-ins."""
    if not re.fullmatch(r"(?:[\w-]{1,80}/){0,8}[\w-][\w.-]{0,80}", name, re.ASCII):
        return False
    return name in stand_ins() or any((folder / name).is_file() for folder in include_folders())


@cache
def identity() -> str:
    """Versions and settings. The toolchain's headers are recorded here and never exported."""
    try:
        _, major, minor = nvrtc.nvrtcVersion()
        linker = ".".join(map(str, nvjitlink.version()))
    except (RuntimeError, pathfinder.DynamicLibNotFoundError) as error:
        raise MachineError(f"NVRTC can't be loaded. Reinstall kernel-curate. {error}") from error
    versions = [
        f"NVRTC {major}.{minor}",
        f"nvJitLink {linker}",
        f"CUDA headers {_defined('cuda_runtime_api.h', 'CUDART_VERSION')}",
        f"CCCL {_defined('cuda/std/__cccl/version.h', 'CCCL_VERSION')}",
        f"cuRAND {_defined('curand.h', 'CURAND_VER_(?:MAJOR|MINOR|PATCH)')}",
    ]
    return f"{', '.join(versions)}, settings {content_id(OPTIONS, stand_ins())[:8]}"


def _defined(header: str, macro: str) -> str:
    paths = [folder / header for folder in include_folders() if (folder / header).is_file()]
    text = paths[0].read_text(errors="replace") if paths else ""
    return ".".join(re.findall(rf"#\s*define\s+{macro}\s+(\d+)", text)) or "absent"
