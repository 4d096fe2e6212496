"""Loading and launching machine code, through the driver's own calls."""

from typing import Any, Self

import numpy as np
from cuda.bindings import driver

_FUNCTION = driver.CUfunction_attribute


class DriverError(RuntimeError):
    """It ends the worker, whose context may be dead."""


def checked(result: tuple[Any, ...]) -> Any:
    if result[0]:
        raise DriverError(result[0].name)
    return result[-1]


def sleep_while_waiting(device: int) -> None:
    """By default the driver spins, on a core that could compile."""
    checked(driver.cuInit(0))
    flag = driver.CUctx_flags.CU_CTX_SCHED_BLOCKING_SYNC
    checked(driver.cuDevicePrimaryCtxSetFlags(checked(driver.cuDeviceGet(device)), flag))


def synchronize() -> None:
    checked(driver.cuCtxSynchronize())


class Function:
    def __init__(self, handle: driver.CUfunction) -> None:
        self._handle = handle
        self._shared_bytes = 0

    @property
    def max_threads(self) -> int:
        limit = _FUNCTION.CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK
        return int(checked(driver.cuFuncGetAttribute(limit, self._handle)))

    def launch(
        self, grid: tuple[int, ...], block: tuple[int, ...], shared: int, argv: int, stream: Any = 0
    ) -> None:
        """`argv` is the host address of the pointers to the arguments."""
        if shared > self._shared_bytes:
            self._shared_bytes = shared
            limit = _FUNCTION.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            checked(driver.cuFuncSetAttribute(self._handle, limit, shared))
        checked(driver.cuLaunchKernel(self._handle, *grid, *block, shared, stream, argv, 0))

    def call(
        self, grid: tuple[int, ...], block: tuple[int, ...], shared: int, *arguments: bytes | int
    ) -> None:
        """On the default stream. A number is passed as 64 bits."""
        values = [
            np.frombuffer(each, np.uint8)
            if isinstance(each, bytes)
            else np.array([each], np.uint64)
            for each in arguments
        ]
        argv = np.array([each.ctypes.data for each in values], np.uint64)
        self.launch(grid, block, shared, argv.ctypes.data)


class Module:
    def __init__(self, cubin: bytes) -> None:
        self._handle = checked(driver.cuModuleLoadData(cubin))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if error is None:
            self.unload()

    def function(self, name: str) -> Function:
        return Function(checked(driver.cuModuleGetFunction(self._handle, name.encode())))

    def unload(self) -> None:
        checked(driver.cuModuleUnload(self._handle))
