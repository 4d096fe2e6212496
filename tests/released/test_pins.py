"""A released verdict counts, and its witness replays, only while these stay as they were."""

import json
from pathlib import Path

import pytest

from pipeline.contracts.cases import cases_of
from pipeline.records.verdict import ENGINE_VERSION
from tests.released.pins import SEED, inputs_id, mark, marks_in, shipped_contracts

RELEASES = {
    path.stem: json.loads(path.read_bytes())
    for path in sorted(Path(__file__).parent.glob("pins-*.json"))
}

REMEDY = (
    "Undo the change and add a new ABI version beside the old, in a file of its own, or add a "
    "tested migration. Do not edit the pins. See tests/released/README.md."
)


@pytest.fixture(scope="module")
def contracts():
    return shipped_contracts()


@pytest.mark.parametrize("release", RELEASES)
def test_the_engine_version_is_the_released_one(release):
    assert RELEASES[release]["engine"] == ENGINE_VERSION, (
        "Under another ENGINE_VERSION no released verdict counts, so released workspaces lose all "
        f"their pairs. {REMEDY}"
    )


@pytest.mark.parametrize("release", RELEASES)
def test_each_released_contract_has_its_digest(contracts, release):
    changed = [
        abi
        for abi, pin in RELEASES[release]["contracts"].items()
        if abi not in contracts or contracts[abi].digest != pin["digest"]
    ]
    assert not changed, (
        f"These contracts are gone or have changed: {', '.join(changed)}. Any edit counts, even to "
        "a comment or an imported part. Released workspaces lose their pairs, and the reward "
        f"refuses released datasets. {REMEDY}"
    )


@pytest.mark.parametrize(
    ("release", "abi"),
    [
        pytest.param(release, abi, marks=() if "inputs" in pin else pytest.mark.slow)
        for release, pins in RELEASES.items()
        for abi, pin in pins["contracts"].items()
    ],
)
def test_each_released_case_remains_with_its_inputs(contracts, release, abi):
    contract, pin = contracts[abi], RELEASES[release]["contracts"][abi]
    cases = {mark(case): case for case in cases_of(contract, SEED)}
    gone = marks_in(pin) - cases.keys()
    assert not gone, (
        f"{abi} has lost {len(gone)} of its released cases, and witnesses replay by a case's name. "
        f"New cases may only join them. {REMEDY}"
    )
    for key, released in pin.get("inputs", {}).items():
        assert inputs_id(contract, cases[key]) == released, (
            f"The case {cases[key].name} of {abi} has other inputs now, through our code or "
            f"NumPy's generators, so its witnesses may not replay. {REMEDY}"
        )
