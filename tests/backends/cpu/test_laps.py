import pytest

from pipeline.backends.cpu import laps
from pipeline.backends.cpu.backend import CpuBackend
from pipeline.backends.interface import POISONS, Run
from pipeline.compiler.batches import compile_alone
from pipeline.config.project import load_project
from pipeline.contracts.cases import cases_of
from pipeline.contracts.oracle import make_problem
from pipeline.contracts.registry import load_contracts
from pipeline.records.errors import UnsupportedError
from tests.rmsnorm import ABI, rmsnorm


def test_loops_that_outlast_the_clock_are_unsupported(monkeypatch):
    kernel = rmsnorm("for (volatile int i = 0; i < 500; i = i + 1) {}")
    contract = load_contracts(load_project().contract_folders)[ABI]
    problem = make_problem(contract, cases_of(contract, 0)[0], 0)
    backend = CpuBackend()
    backend.load([compile_alone(kernel, {}, "sm_90").program], None)
    runs = [Run(0, problem, problem.geometry(kernel.launch), POISONS[0], 1000)]
    assert not backend.run(runs)[0].events
    monkeypatch.setattr(laps, "MOST_SECONDS", 0)
    with pytest.raises(UnsupportedError, match="loops that take the CPU"):
        backend.run(runs)
