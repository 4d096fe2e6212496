import re
from pathlib import Path

import numpy as np
import pytest

from pipeline.config.project import load_project
from pipeline.contracts.cases import cases_of
from pipeline.contracts.oracle import make_problem
from pipeline.contracts.registry import load_contracts
from pipeline.records.errors import InputError
from tests.rmsnorm import ABI

SHIPPED = load_project().contract_folders
MANUAL = (Path(__file__).parents[2] / "docs/contracts.md").read_text()
EXAMPLE = re.search(r"### Probes.*?```python\n(.*?)```", MANUAL, re.DOTALL)[1]


def probed(folder, text):
    (folder / "own.probes.py").write_text(text)
    return load_contracts([*SHIPPED, folder])[ABI]


def test_a_probe_adds_one_case_and_changes_nothing_else(tmp_path):
    before, after = load_contracts(SHIPPED)[ABI], probed(tmp_path, EXAMPLE)
    *others, case = cases_of(after, 0)
    assert (others, after.digest, after.text) == (cases_of(before, 0), before.digest, before.text)
    assert re.fullmatch(r"T=2,H=300,eps=.*,first-only", case.name)
    x = make_problem(after, case, 0).buffers[0].data.view(np.uint16)
    assert np.flatnonzero(x).tolist() == [0, 300]


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ('"H": 300', '"H": 0', "outside the domain"),
        ('"H": 300', '"eps": 1.0', "outside the domain"),
        ('{"x":', '{"out":', "own.probes.py.*sets no input 'out'"),
        ("rmsnorm/1", "rmsnorm/7", "own.probes.py.*is unknown"),
        ("def first_only", "df first_only", "own.probes.py.*syntax"),
        ("})]}", '}), Probe("first-only", {})]}', "have one name"),
    ],
)
def test_a_bad_probe_is_an_error(tmp_path, right, wrong, message):
    with pytest.raises(InputError, match=message):
        cases_of(probed(tmp_path, EXAMPLE.replace(right, wrong)), 0)
