"""What a release's verdicts and witnesses depend on. Run this file to print a release's pins."""

import base64
import hashlib
import json
import random
import textwrap

from pipeline.config.project import load_project
from pipeline.contracts.cases import Tier, cases_of
from pipeline.contracts.oracle import make_problem
from pipeline.contracts.registry import load_contracts
from pipeline.records.ids import content_id, sha256
from pipeline.records.verdict import ENGINE_VERSION

SEED = 0
MARK_LENGTH = 4
SAMPLED_CONTRACTS = 16
SAMPLED_CASES = 3


def shipped_contracts():
    return load_contracts(load_project().contract_folders)


def mark(case):
    """A short hash of its name. Each case has its own, so that new cases may join."""
    return base64.b64encode(hashlib.sha256(case.name.encode()).digest()).decode()[:MARK_LENGTH]


def marks_in(pin):
    return set(textwrap.wrap(pin["cases"], MARK_LENGTH))


def inputs_id(contract, case):
    """Of all that a kernel receives."""
    problem = make_problem(contract, case, SEED)
    buffers = [
        (each.name, each.length, each.offset, each.data is not None and sha256(each.data.tobytes()))
        for each in problem.buffers
    ]
    return content_id(buffers, [(each.data.hex(), each.pointers) for each in problem.arguments])


def _pin(contract, sampled):
    cases = cases_of(contract, SEED)
    pin = {"digest": contract.digest, "cases": "".join(map(mark, cases))}
    if sampled:
        quick = [case for case in cases if case.tier == Tier.QUICK]
        chosen = random.Random(contract.abi).sample(quick, SAMPLED_CASES)
        pin["inputs"] = {mark(case): inputs_id(contract, case) for case in chosen}
    return pin


if __name__ == "__main__":
    contracts = shipped_contracts()
    sample = random.Random(SEED).sample(sorted(contracts), SAMPLED_CONTRACTS)
    pins = {abi: _pin(contracts[abi], abi in sample) for abi in sorted(contracts)}
    print(json.dumps({"engine": ENGINE_VERSION, "contracts": pins}, indent=1))
