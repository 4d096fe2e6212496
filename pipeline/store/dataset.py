"""Reading an exported folder. Nothing in it is ever run."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter, ValidationError

from pipeline.records.errors import InputError, suggestion
from pipeline.records.ids import sha256
from pipeline.records.kernel import Kernel
from pipeline.records.manifest import (
    DATASET_FORMAT,
    Checksum,
    ContractText,
    ExportedKernel,
    Manifest,
)
from pipeline.records.rows import CONFIGS, Rejection
from pipeline.store.tables import arrow_type

R = TypeVar("R")

MANIFEST = "manifest.json"
CARD = "README.md"
KERNELS = "kernels.json"
CONTRACTS = "contracts.json"
REJECTIONS = "rejected.parquet"
BLOBS = "blobs"

_BATCH_ROWS = 256

adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


schema: Callable[[Any], pa.Schema] = cache(lambda record: pa.schema(arrow_type(record)))


def to_json(value: object, annotation: Any) -> bytes:
    return adapter(annotation).dump_json(value, indent=1) + b"\n"


def checksum(path: Path) -> Checksum:
    with path.open("rb") as file:
        return Checksum(hashlib.file_digest(file, "sha256").hexdigest(), file.tell())


@dataclass(frozen=True)
class Dataset:
    root: Path
    manifest: Manifest

    @classmethod
    def open(cls, root: str | Path) -> "Dataset":
        root = Path(root)
        path = root / MANIFEST
        try:
            content = path.read_bytes()
            version = json.loads(content)["format"]
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(f"{root} has no {MANIFEST}. Run `curate export` first.") from None
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise InputError(f"{path} is not a dataset's manifest. Export again.") from error
        if version != DATASET_FORMAT:
            raise InputError(f"{root} has the format {version!r}; curate reads {DATASET_FORMAT}.")
        return cls(root, _from_json(path, content, Manifest))

    def path(self, name: str) -> Path:
        """One of the dataset's files. Neither a name nor a link may lead out of the folder."""
        path = self.root / name
        if "\0" in name or not path.is_file():
            raise InputError(f"{path} is missing. Export or copy the dataset again.")
        if not path.resolve().is_relative_to(self.root.resolve()):
            raise InputError(f"{path} leads out of the dataset. Copy the files, not links to them.")
        return path

    def damaged(self) -> list[str]:
        """The manifest's files that are missing or have changed."""
        return [name for name, known in self.manifest.files.items() if self._found(name) != known]

    def rows(self, record: type[R], split: str | None = None) -> Iterator[R]:
        """Stream the config that has this row type. Within a split, rows are grouped by kernel."""
        for table in self.manifest.tables:
            if CONFIGS.get(table.config) is record and split in (None, table.split):
                yield from self.read(table.path, record)

    def pair_ids(self) -> dict[str, set[str]]:
        """By kernel, without the cost of building rows."""
        ids = defaultdict(set)
        for path in (self.path(t.path) for t in self.manifest.tables if t.config == "pairs"):
            try:
                with pq.ParquetFile(path) as file:
                    for row in file.read(["kernel", "id"], use_threads=False).to_pylist():
                        ids[row["kernel"]].add(row["id"])
            except (pa.ArrowException, OSError, ValueError, KeyError) as error:
                raise InputError(f"{path} is damaged: {error}") from error
        return dict(ids)

    def rejections(self) -> Iterator[Rejection]:
        return self.read(REJECTIONS, Rejection)

    def read(self, name: str, record: type[R]) -> Iterator[R]:
        path = self.path(name)
        try:
            with pq.ParquetFile(path) as file:
                if not file.schema_arrow.equals(schema(record)):
                    raise InputError(f"{path} does not have the columns of {DATASET_FORMAT}.")
                for group in range(file.num_row_groups):
                    for batch in file.iter_batches(_BATCH_ROWS, [group], use_threads=False):
                        yield from map(adapter(record).validate_python, batch.to_pylist())
        except (pa.ArrowException, OSError, ValueError) as error:
            raise InputError(f"{path} is damaged: {error}") from error

    @cached_property
    def kernels(self) -> dict[str, ExportedKernel]:
        path = self.path(KERNELS)
        records = _from_json(path, path.read_bytes(), list[ExportedKernel])
        return {record.kernel.name: record for record in records}

    @cached_property
    def contracts(self) -> dict[str, ContractText]:
        path = self.path(CONTRACTS)
        return {each.abi: each for each in _from_json(path, path.read_bytes(), list[ContractText])}

    def kernel(self, name: str) -> Kernel:
        if name not in self.kernels:
            raise InputError(f"{self.root} has no kernel '{name}'.{suggestion(name, self.kernels)}")
        return self.kernels[name].kernel

    def has_blob(self, digest: str) -> bool:
        return f"{BLOBS}/{digest}" in self.manifest.files

    def blob(self, digest: str) -> bytes:
        """A header or an upstream file, by its hash."""
        path = self.path(f"{BLOBS}/{digest}")
        content = path.read_bytes()
        if sha256(content) != digest:
            raise InputError(f"{path} has changed: its hash is {sha256(content)}.")
        return content

    def headers(self, kernel: Kernel) -> dict[str, str]:
        """The texts of a kernel's headers, by the names that include them."""
        return {header.name: self.blob(header.sha256).decode() for header in kernel.headers}

    def _found(self, name: str) -> Checksum | None:
        try:
            return checksum(self.path(name))
        except InputError:
            return None


def _from_json(path: Path, content: bytes, annotation: type[R]) -> R:
    try:
        value: R = adapter(annotation).validate_json(content)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise InputError(f"{path} is damaged at '{place}': {first['msg']}.") from error
    return value
