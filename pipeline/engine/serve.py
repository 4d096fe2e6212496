"""A worker's main loop: run the functions that the parent sends."""

import errno
import gc
import os
import resource
import sys
import threading
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection

from pipeline.records.errors import CurateError, MachineError

_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def _end_with_parent() -> None:
    """Our standard input closes when the parent goes, even by `kill -9`."""
    os.read(0, 1)
    os._exit(0)


def serve(connection: Connection) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if limit := int(os.environ.get("CURATE_WORKER_BYTES", 0)):
        resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    os.nice(int(os.environ.get("CURATE_WORKER_NICENESS", 0)))
    gc.set_threshold(200_000)  # Programs are many small tuples, with no cycles among them.
    threading.Thread(target=_end_with_parent).start()
    while True:
        try:
            function, arguments = connection.recv()
            connection.send((None, function(*arguments)))
        except (EOFError, ConnectionError):
            return
        except Exception as error:
            with suppress(ConnectionError):
                connection.send((_report(error), None))


def _report(error: Exception) -> Exception | str:
    """A text makes the parent replace this worker."""
    if isinstance(error, CurateError | MemoryError):
        return error
    if isinstance(error, OSError) and error.errno in _DISK_FULL:
        return MachineError(f"{error}. Finished work is kept; make room and rerun.")
    place = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{os.path.basename(place.filename)}:{place.lineno}"  # noqa: PTH119
    return f"{type(error).__name__} at {where}: {error}"


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
