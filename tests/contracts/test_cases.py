"""Cases stay inside a contract's domain, and reach its edges."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.config.project import load_project
from pipeline.contracts import BF16, E4M3, F16, F32, Draw, Reals
from pipeline.contracts.cases import EDGES, Tier, cases_of
from pipeline.contracts.expressions import evaluate
from pipeline.contracts.oracle import make_problem
from pipeline.contracts.parameters import allows
from pipeline.contracts.registry import load_contracts
from pipeline.contracts.values import PATTERNS
from tests.rmsnorm import ABI

CONTRACTS = load_contracts(load_project().contract_folders)


def test_every_shipped_contract_loads():
    assert CONTRACTS.problems == []


@pytest.mark.parametrize("abi", sorted(CONTRACTS))
def test_cases_stay_inside_the_domain(abi):
    contract = CONTRACTS[abi]
    for case in cases_of(contract, seed=3):
        values = case.values
        assert all(allows(p, values[n], values) for n, p in contract.parameters.items()), case
        assert all(evaluate(each, values) for each in contract.requires), case
        assert contract.wide or case.elements < 2**30, case


def test_cases_reach_the_edges_of_the_domain():
    cases = cases_of(CONTRACTS[ABI], seed=0)
    seen = {name: {case.values[name] for case in cases} for name in ("T", "H", "eps")}
    assert seen["H"] >= {*EDGES, 65536}
    assert seen["T"] >= set(EDGES)
    assert seen["eps"] >= {1e-8, 1e-2}
    assert {case.pattern for case in cases} == set(PATTERNS)
    assert any(min(case.values["T"], case.values["H"]) > 1024 for case in cases[:-1])
    assert (cases[-1].tier, cases[-1].elements > 2**32) == (Tier.HUGE, True)


def test_inputs_follow_from_the_seed():
    contract = CONTRACTS[ABI]
    case = cases_of(contract, seed=0)[10]
    first, again, other = (make_problem(contract, case, n).buffers[0].data for n in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@given(st.integers(0, 2**32), st.sampled_from(PATTERNS), st.sampled_from([F32, BF16, F16, E4M3]))
def test_values_stay_inside_their_range_once_rounded(seed, pattern, dtype):
    request = Draw(np.random.default_rng(seed), (9, 40), dtype, pattern, {})
    values = dtype.round(Reals(0.1, 300, signed=False, zero=False).draw(request)).astype(float)
    assert values.min() >= 0.1
    assert values.max() <= 300
