"""Lasting worker processes that are replaced when they die or hang."""

import os
import shutil
import socket
import struct
import subprocess
import sys
import threading
import uuid
from collections import deque
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

from pipeline.compiler.nvrtc import KEPT_HEADERS
from pipeline.config.paths import cache_folder
from pipeline.records.errors import CurateError, MachineError

T = TypeVar("T")

_LEAST_FREE_BYTES = 1 << 20
_QUIET = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


class WorkerLostError(MachineError):
    """The worker died, hung or failed in a way that leaves it unfit."""

    def __init__(self, message: str, *, exhausted: bool = False) -> None:
        super().__init__(message)
        self.exhausted = exhausted
        """It ran out of time or memory."""


class Worker:
    """Starts on first use. It ends with its parent, however that ends."""

    def __init__(self, scratch: Path, environment: Mapping[str, str], *claims: int) -> None:
        """It holds the file descriptors `claims` open for as long as it lives."""
        self._scratch, self._claims = scratch, claims
        self._own = scratch / f"worker-{uuid.uuid4().hex[:8]}"
        """For its temporary files, so that they go with each process."""
        self._environment = environment
        self._lock = threading.Lock()
        self._closed = False
        self.process: subprocess.Popen[bytes] | None = None
        self.is_warm = False
        """This process has answered a call."""
        self.losses = 0
        self.recent: deque[str] = deque(maxlen=KEPT_HEADERS)

    def start(self) -> None:
        with self._lock:
            if self._closed:
                raise MachineError("The engine is closed.")
            if self.process is not None:
                return
            self._own.mkdir(exist_ok=True)
            ours, theirs = socket.socketpair()
            for end in (ours, theirs):
                end.setblocking(True)  # whatever default timeout the program has set
            paths = {"PYTHONPATH": os.pathsep.join(str(Path(p).absolute()) for p in sys.path if p)}
            paths["CURATE_CACHE"] = str(cache_folder("").absolute())
            with theirs:
                self.process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "pipeline.engine.serve", str(theirs.fileno())],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno(), *self._claims],
                    cwd=self._scratch,  # NVRTC looks for headers in the current folder
                    start_new_session=True,
                    env={**os.environ, **_QUIET, **paths, "TMPDIR": str(self._own)}
                    | dict(self._environment),
                )
            self._socket, self._connection = ours, Connection(os.dup(ours.fileno()))

    def call(self, timeout: float, function: Callable[..., T], *arguments: Any) -> T:
        self.start()
        try:
            self._limit_waits(timeout)
            self._connection.send((function, arguments))
            if not self._connection.poll(timeout):
                raise BlockingIOError
            error, result = self._connection.recv()
        except BlockingIOError:
            raise self._lose(f"gave no answer in {timeout:g} s", exhausted=True) from None
        except (EOFError, OSError):
            raise self._lose("died") from None
        if isinstance(error, CurateError):
            raise error
        if isinstance(error, MemoryError):
            raise self._lose("ran out of memory", exhausted=True)
        if error is not None:
            raise self._lose(f"failed: {error}")
        self.is_warm = True
        value: T = result
        return value

    def stop(self, *, for_good: bool = False) -> None:
        with self._lock:
            self._closed |= for_good
            process, self.process = self.process, None
            self.is_warm = False
        if process is not None:
            with process:
                process.kill()
            self._socket.close()
            shutil.rmtree(self._own, ignore_errors=True)

    def _limit_waits(self, seconds: float) -> None:
        """A worker may stall in the middle of a long message, to it or from it."""
        limit = struct.pack("ll", *divmod(max(int(seconds * 1e6), 1), 10**6))
        for option in (socket.SO_SNDTIMEO, socket.SO_RCVTIMEO):
            self._socket.setsockopt(socket.SOL_SOCKET, option, limit)

    def _lose(self, how: str, *, exhausted: bool = False) -> MachineError:
        """NVRTC maps a temporary file, so a full disk kills it, and would kill the next one too."""
        is_full = not self._closed and shutil.disk_usage(self._scratch).free < _LEAST_FREE_BYTES
        self.losses += 1
        self.stop()
        if is_full:
            return MachineError(
                f"The disk of {self._scratch.parent} is full. "
                "Finished work is kept; make room or set TMPDIR, and rerun."
            )
        return WorkerLostError(f"A worker {how}.", exhausted=exhausted)
