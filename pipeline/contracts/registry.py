"""Loads contracts from the package's and the user's folders, and from nowhere else.

A file gives its contracts as the list `CONTRACTS`. Files whose names start with `_` hold shared
parts, which the others in the same folder import as `from ._name import ...`. A file named
`NAME.probes.py` adds cases to contracts, and is no part of their digests.
"""

import ast
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from pipeline.contracts.contract import Contract
from pipeline.contracts.probes import Probe
from pipeline.records.errors import InputError, raised_at, suggestion
from pipeline.records.ids import content_id
from pipeline.records.reading import read_text

_PROBES = "*.probes.py"


class Contracts(Mapping[str, Contract]):
    """By ABI. A file that fails to load blocks only the contracts that are then missing."""

    def __init__(self, found: dict[str, Contract], problems: list[str]) -> None:
        self._found = found
        self.problems = problems

    def __getitem__(self, abi: str) -> Contract:
        if abi not in self._found:
            raise InputError(f"The contract {abi[:80]!r} is unknown.{self._hint(abi)}")
        return self._found[abi]

    def _hint(self, abi: str) -> str:
        if self.problems:
            return "\n".join([" These files failed to load:", *self.problems])
        return suggestion(abi[:80], self._found) or " A project's own needs its --config."

    def __contains__(self, abi: object) -> bool:
        return abi in self._found

    def __iter__(self) -> Iterator[str]:
        return iter(self._found)

    def __len__(self) -> int:
        return len(self._found)


def load_contracts(folders: Iterable[Path]) -> Contracts:
    found: dict[str, Contract] = {}
    homes: dict[str, Path] = {}
    problems = []
    for folder in folders:
        modules: dict[Path, tuple[ModuleType, str]] = {}
        paths = sorted(folder.rglob("[!_.]*.py"))
        for path in (each for each in paths if not each.match(_PROBES)):
            try:
                contracts = _contracts_of(*_load(path, modules))
            except Exception as error:
                problems.append(f"{raised_at(error, str(path))}: {error}")
                continue
            for contract in contracts:
                if contract.abi in homes:
                    raise InputError(f"{path} and {homes[contract.abi]} both have {contract.abi}.")
                found[contract.abi], homes[contract.abi] = contract, path
        for path in (each for each in paths if each.match(_PROBES)):
            try:
                found |= _probed(Contracts(found, problems), _load(path, modules)[0].PROBES)
            except Exception as error:
                raise InputError(f"{raised_at(error, str(path))}: {error}") from error
    return Contracts(found, problems)


def _probed(
    contracts: Contracts, probes: Mapping[str, Sequence[Probe]]
) -> Iterator[tuple[str, Contract]]:
    for abi, added in probes.items():
        known = contracts[abi].probes
        named = {**known, **{each.name: each for each in added}}
        if len(named) < len(known) + len(added):
            raise InputError(f"two probes of {abi} have one name")
        yield abi, replace(contracts[abi], probes=named)


def _contracts_of(module: ModuleType, digest: str) -> list[Contract]:
    contracts = getattr(module, "CONTRACTS", None)
    if not isinstance(contracts, list | tuple) or {type(each) for each in contracts} != {Contract}:
        raise InputError("the file must set CONTRACTS = [Contract(...)]")
    return [replace(each, digest=content_id(each.abi, digest)) for each in contracts]


def _load(path: Path, modules: dict[Path, tuple[ModuleType, str]]) -> tuple[ModuleType, str]:
    """Run a file from its text, so that its digest, with its parts', is of what really ran."""
    if path in modules:
        return modules[path]
    text = read_text(path)
    tree = ast.parse(text, str(path))
    imports = [node for node in tree.body if isinstance(node, ast.ImportFrom) and node.level]
    parts = [_load(path.with_name(f"{node.module}.py"), modules)[1] for node in imports]
    package = f"curate_contracts_{content_id(str(path.parent))}"
    sys.modules.setdefault(package, ModuleType(package))
    module = sys.modules[f"{package}.{path.stem}"] = ModuleType(f"{package}.{path.stem}")
    module.__package__, module.__file__ = package, str(path)
    exec(compile(tree, str(path), "exec"), module.__dict__)
    modules[path] = module, content_id(text, parts)
    return modules[path]
