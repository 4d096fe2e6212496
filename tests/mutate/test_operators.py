import tomllib
from pathlib import Path
from textwrap import indent

import pytest

from pipeline.mutate.generation import candidates
from pipeline.mutate.operators.registry import OPERATORS
from pipeline.mutate.text import spliced
from pipeline.records.changes import BugClass
from tests.mutate.helpers import kernel_of

CASES = tomllib.loads(Path(__file__).with_name("operators.toml").read_text())
BY_NAME = {operator.name: operator for operator in OPERATORS}
LAUNCH_OPERATORS = {"shrink-dynamic-shared", "wrong-block-size"}

HEAD = """\
__global__ void k(const float* x, float* out, __nv_bfloat16* h, int n, int cols, int stride,
                  float eps, float bias, float v) {
  constexpr int VEC = 4;
  extern __shared__ float s[];
  const int tid = threadIdx.x, row = blockIdx.x;
  use(tid, row, VEC, s);
"""


def source_of(body):
    return f"{HEAD}{indent(body, '  ')}\n}}\n"


def proposals(name, body, **launch):
    found, _ = candidates(kernel_of(source_of(body), **launch), [BY_NAME[name]])
    return [each.proposal for each in found if not each.proposal.withdrawn]


def in_body(name, body):
    """The class of each broken source that differs only in the body."""
    source = source_of(body).encode()
    made = {spliced(source, each.splices).decode(): each for each in proposals(name, body)}
    return {text: each.bug_class for text, each in made.items() if text.startswith(HEAD)}


def test_every_operator_has_its_cases_and_every_class_an_operator():
    assert CASES.keys() | LAUNCH_OPERATORS == BY_NAME.keys()
    assert {case["bug_class"] for case in CASES.values()} == set(BugClass)


@pytest.mark.parametrize("name", CASES)
def test_an_operator_makes_and_labels_its_edit(name):
    case = CASES[name]
    wanted = source_of(case["code"].replace(*case["edit"], 1))
    assert in_body(name, case["code"]).get(wanted) == case["bug_class"]


@pytest.mark.parametrize("name", CASES)
def test_an_operator_leaves_other_code_alone(name):
    assert in_body(name, CASES[name]["unlike"]) == {}


def test_dynamic_shared_memory_shrinks_only_where_there_is_some():
    found = proposals("shrink-dynamic-shared", "s[tid] = v;", shared_bytes=1040)
    assert {each.field for each in found} == {"shared_bytes"}
    assert {each.splices[0].text for each in found} == {"1024", "520", "260", "0"}
    assert proposals("shrink-dynamic-shared", "s[tid] = v;") == []


@pytest.mark.parametrize(("threads", "wrong"), [(32, {"64"}), (96, {"192"}), (1024, {"512"})])
def test_a_wrong_block_is_whole_warps_up_to_the_limit(threads, wrong):
    found = proposals("wrong-block-size", f"s[tid] = x[row * {threads}];", block_x=threads)
    assert {each.splices[0].text for each in found} == wrong


def test_the_block_stays_where_the_code_assumes_nothing_of_it():
    kernel = kernel_of("__global__ void k(float* x) { x[threadIdx.x] = 0.0f; }")
    assert candidates(kernel, [BY_NAME["wrong-block-size"]])[0] == []


def test_a_misconception_is_also_made_at_all_its_places():
    body = "v = x[row * stride];\nout[row * stride] = v;"
    assert source_of(body.replace(" * stride", "")) in in_body("drop-scale", body)


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("drop-barrier", "s[tid] = v;\n// Wait for the rest.\n__syncthreads();"),
        ("drop-barrier", "s[tid] = v;\n__syncthreads();  // all here"),
        ("drop-barrier", "if (n) {\n  __syncthreads();\n}"),
        ("drop-magnitude", "// fabsf, for the sign\nv = fabsf(bias);"),
        ("drop-guard", "if (tid < n) {\n#if 1\n  out[tid] = v;\n#endif\n}"),
        ("drop-guard", "const float y = v;\nif (tid < n) {\n  const float y = x[tid];\n}"),
        ("drop-scale", "v = x[4 * n];  // 16"),
        ("shorten-bound", "if (tid < n - 1) v = x[tid];"),
    ],
)
def test_no_edit_is_made_that_would_stand_out_or_not_compile(name, body):
    assert in_body(name, body) == {}
