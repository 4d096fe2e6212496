"""Each fault is found, and its harmless twin is not condemned, on both back ends."""

import re
from dataclasses import replace

import pytest

from pipeline.engine.work import Batch, Candidate
from tests.rmsnorm import ABI, MIDDLE_LINE, rmsnorm

SHARED = "__shared__ float s[64]; "
KEEP = "__shared__ volatile float kept[64]; kept[tid] = "
PICK = "__device__ __noinline__ float pick(const float* p, int i) { return p[i]; }"
SYNC = " __syncthreads(); "

FAULTS = {
    "global overrun thrown away": ("out_of_bounds", rmsnorm("((volatile short*)w)[H];")),
    "global underrun": ("out_of_bounds", rmsnorm(KEEP + "w[tid - 1];")),
    "static overrun": (
        "out_of_bounds",
        rmsnorm(SHARED + "s[tid + 1] = sum; sum = s[tid + H % 1];"),
    ),
    "dynamic overrun": (
        "out_of_bounds",
        rmsnorm("extern __shared__ float d[]; d[tid] = sum;", shared_bytes=252),
    ),
    "local overrun into the next array": (
        "out_of_bounds",
        rmsnorm(
            "float a[4], b[4]; for (int i = 0; i < 4; ++i) a[(i + H) % 4] = b[(i + T) % 4] = sum; "
            "sum = (a[tid % 5] + b[tid % 4]) / 2;"
        ),
    ),
    "atomic overrun": ("out_of_bounds", rmsnorm("__shared__ int c[4]; atomicAdd(c + tid, 1);")),
    "null pointer": ("out_of_bounds", rmsnorm("sum += *(float*)(size_t(H) >> 20);")),
    "vector": (
        "misaligned",
        rmsnorm(KEEP + "H < 9 ? 0 : __uint_as_float(__ldg((const uint2*)(w + 1)).y);"),
    ),
    "input written": ("input_modified", rmsnorm("if (tid == 0) *(short*)w = 0;")),
    "trap": ("crash", rmsnorm("assert(H < 9);")),
    "endless loop": ("hang", rmsnorm("while (sum >= 0) sum = __shfl_xor_sync(~0u, sum, 1);")),
    "shuffle against barrier": (
        "hang",
        rmsnorm("if (lane < 16) sum = __shfl_xor_sync(~0u, sum, 1);" + SYNC),
    ),
    "lane outside its mask": ("race", rmsnorm("sum = __shfl_xor_sync(0xffff, sum, 1);")),
    "race between warps": ("race", rmsnorm(SHARED + "s[tid] = sum; sum = s[tid ^ 32];")),
    "race inside a warp": ("race", rmsnorm(SHARED + "s[tid] = sum; sum = s[tid ^ 1];")),
    "warp sync for a block": (
        "race",
        rmsnorm(SHARED + "s[tid] = sum; __syncwarp(); sum = s[tid ^ 32];"),
    ),
    "write after read": (
        "race",
        rmsnorm(SHARED + "s[tid] = sum;" + SYNC + "sum = s[tid ^ 32]; s[tid] = -1;"),
    ),
    "different stores": ("race", rmsnorm("__shared__ volatile int v; v = tid;")),
    "atomic against its reset": (
        "race",
        rmsnorm("__shared__ int c; if (tid == 0) c = 0; atomicAdd(&c, 1);"),
    ),
    "global scratch": ("race", rmsnorm("out[0] = float(tid);" + SYNC)),
    "unset shared under a max": (
        "uninitialized_read",
        rmsnorm(SHARED + "if (tid > 0) s[tid] = 0;" + SYNC + "sum = fmaxf(sum, s[lane]);"),
    ),
    "unset output": ("uninitialized_read", rmsnorm("sum += 0 * float(out[0]);" + SYNC)),
    "shuffle from a lane that left": (
        "uninitialized_read",
        rmsnorm("if (tid >= H) return; sum = __shfl_sync(~0u, sum, 31);"),
    ),
}

HARMLESS = {
    "plain": rmsnorm(),
    "barrier": rmsnorm(SHARED + "s[tid] = sum;" + SYNC + "sum = s[tid ^ 32];"),
    "warp sync": rmsnorm(SHARED + "s[tid] = sum; __syncwarp(); sum = s[tid ^ 1];"),
    "half-warp sync": rmsnorm(
        SHARED + "s[tid] = sum; __syncwarp(lane < 16 ? 0xffff : 0xffff0000); sum = s[tid ^ 1];"
    ),
    "same value from all": rmsnorm("__shared__ volatile float v; v = sum; sum = v;"),
    "neighbouring bytes": rmsnorm("__shared__ volatile char c[64]; c[tid] = tid;"),
    "unset value thrown away": rmsnorm("__shared__ volatile float v[64]; v[tid];"),
    "exit before a barrier": rmsnorm("if (tid >= H) return;" + SYNC),
    "counting barrier": rmsnorm(
        "sum *= __syncthreads_count(tid < 3) / 3 * __syncthreads_and(H) * __syncthreads_or(!tid);"
    ),
    "generic pointers": rmsnorm(
        SHARED + "float a[2] = {sum, sum}; s[tid] = sum; sum = pick(H % 2 ? a : s + tid, H % 2);",
        top=PICK,
    ),
    "compare-and-swap loop": rmsnorm(
        "__shared__ int m; if (tid == 0) m = 0;" + SYNC + "int seen = m, was; "
        "do { was = seen; seen = atomicCAS(&m, was, max(was, __float_as_int(sum))); } "
        "while (seen != was);" + SYNC + "sum = __int_as_float(m);"
    ),
    "long but finite": rmsnorm(
        "if (H == 1) for (volatile int i = 0; i < 3000; i = i + 1) {}", block_x=32
    ),
    "slow thread that picks an index": rmsnorm(
        "__shared__ int at; if (tid == 0) { volatile int i = 0; "
        "while (H == 1 && i < 600) i = i + 1; at = 0; }" + SYNC + "x += at;"
    ),
    "constant table": rmsnorm("sum *= ones[H % 3];", top="__constant__ float ones[3] = {1, 1, 1};"),
    "printf": rmsnorm('if (H < 0) printf("%d", H);'),
}


@pytest.fixture(scope="module")
def verdicts(verifier):
    kernels = {name: kernel for name, (_, kernel) in FAULTS.items()} | HARMLESS
    kernels["generic overrun"] = rmsnorm(SHARED + "sum = pick(s, tid + 64);", top=PICK)
    kernels["unwritten"] = rmsnorm("if (tid == 8) return;")
    return dict(zip(kernels, verifier.verify(list(kernels.values())), strict=True))


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_found_with_its_line(verdicts, name):
    fault, verdict = FAULTS[name][0], verdicts[name]
    assert fault in verdict.faults, verdict.feedback
    assert verdict.replayed
    witness = next(each for each in verdict.witnesses if each.fault == fault)
    assert witness.line == MIDDLE_LINE
    assert witness.case


@pytest.mark.parametrize("name", HARMLESS)
def test_correct_code_passes(verdicts, name):
    assert verdicts[name].status == "pass", verdicts[name].feedback


def test_an_overrun_through_a_generic_pointer_names_the_array(verdicts):
    (witness,) = verdicts["generic overrun"].witnesses
    assert (witness.fault, witness.line) == ("out_of_bounds", 2)
    assert witness.detail == "a read at byte 256 of s, which has 256 bytes"


def test_the_witness_of_an_unwritten_output_is_the_smallest_case(verdicts):
    (witness,) = verdicts["unwritten"].witnesses
    assert (witness.fault, witness.element) == ("wrong_output", "out[0, 8]")
    assert witness.case.startswith("T=1,H=9,")
    assert "unset" in witness.detail


def test_no_worker_was_lost(verifier, verdicts):
    assert verifier.engine.losses == 0


@pytest.mark.gpu
@pytest.mark.parametrize("offset", ["int(blockIdx.x) * H", "blockIdx.x * H"])
def test_offsets_past_32_bits_are_tried(verifier, offset):
    if verifier.engine.environment.backend != "gpu":
        pytest.skip("too large for the CPU")
    right = rmsnorm()
    source = right.source.replace("size_t(blockIdx.x) * H", offset)
    verdict = verifier.verify_one(type(right)(right.launch, source))
    assert verdict.status == "fail"
    assert int(verdict.witnesses[0].case.split(",")[0][2:]) > 10**6


def test_a_divergent_histogram_before_a_barrier_ends(verifier):
    """Lanes that contend for one word, while the rest of their warp waits at a barrier."""
    histogram = (
        "__shared__ int bins[4]; if (tid < 4) bins[tid] = 0;" + SYNC + "for (int h = tid; h < H; "
        "h += blockDim.x) if (float(x[h]) > 0) atomicAdd(bins + h % 4, 1);" + SYNC
    )
    assert verifier.verify_one(rmsnorm(histogram, block_x=256)).status == "pass"
    assert verifier.engine.losses == 0


def test_a_fixture_that_is_only_slow_on_a_large_case_does_not_hang(verifier):
    """Every thread idles once for each element, in rows too wide for the quick cases."""
    task = verifier.task(ABI, verifier.seed)
    (own,) = verifier.engine.judge(Batch(task, (Candidate(rmsnorm(), huge=False),), trusted=True))
    slow = rmsnorm("for (volatile int i = 0; H == 8197 && i < 20000; i = i + 1) {}")
    (judged,) = verifier.engine.judge(Batch(task, (Candidate(slow, huge=False),), own.baseline))
    assert any("H=8197" in name for name in own.baseline.steps)
    assert judged.verdict.status != "fail"


def test_fixtures_that_share_code_get_the_verdicts_that_they_get_alone(verifier):
    """Each comes three times, with another last line, so that its own code is shared too."""
    task = verifier.task(ABI, verifier.seed)
    (own,) = verifier.engine.judge(Batch(task, (Candidate(rmsnorm(), huge=False),), trusted=True))
    kernels = [kernel for _, kernel in FAULTS.values()] + list(HARMLESS.values())
    if verifier.engine.environment.backend == "cpu":
        kernels = kernels[:3]

    def judged(sources):
        candidates = tuple(Candidate(each, huge=False, long=False) for each in sources)
        answers = verifier.engine.judge(Batch(task, candidates, own.baseline))
        return [(each.verdict.status, each.verdict.witnesses) for each in answers]

    for kernel in kernels:
        body = kernel.source.rstrip().removesuffix("}")
        twins = [replace(kernel, source=f"{body}if (T < {-n}) out[0] = 0; }}") for n in range(3)]
        assert judged(twins)[0] == judged(twins[:1])[0], kernel.source


def test_a_race_names_no_line_that_is_not_in_it(verifier):
    """Thread 0's own read is the first, but only the other warp's races with its write."""
    kernel = rmsnorm(
        "__shared__ volatile float v; if (tid == 0) v = 0;" + SYNC + "\n"
        "if (tid == 0) v;\n"
        "if (tid == 32) v;\n"
        "if (tid == 0) { for (volatile int i = 0; i < 50; i = i + 1) {} v = 1; }"
    )
    (witness,) = verifier.verify_one(kernel).witnesses
    named = {witness.line, *map(int, re.findall(r"line (\d+)", witness.detail))}
    assert witness.fault == "race"
    assert {MIDDLE_LINE + 3} <= named <= {MIDDLE_LINE + 2, MIDDLE_LINE + 3}


@pytest.mark.gpu
def test_a_stride_that_is_slow_on_short_grids_is_tried_on_long_ones(verifier):
    if verifier.engine.environment.backend != "gpu":
        pytest.skip("the CPU leaves out a slow fixture's large cases")
    task, right = verifier.task(ABI, verifier.seed), rmsnorm()
    (own,) = verifier.engine.judge(Batch(task, (Candidate(right, huge=False),), trusted=True))
    strides = [right.source.replace("+= blockDim.x", each) for each in ("+= gridDim.x", "+= 1")]
    fixtures = tuple(Candidate(replace(right, source=each), False, False) for each in strides)
    skips, repeats = verifier.engine.judge(Batch(task, fixtures, own.baseline))
    assert "wrong_output" in skips.verdict.faults
    assert repeats.verdict.status == "pass"


def test_a_wrong_result_that_equals_a_poison_is_no_unset_read(verifier):
    """It also loads an unset word, whose value it throws away."""
    kernel = rmsnorm(
        "__shared__ volatile float v; v;", end=SYNC + "if (tid == 0) *(short*)out = 0x7B7B;"
    )
    assert verifier.verify_one(kernel).faults == ("wrong_output",)


def test_fixtures_with_one_source_are_judged_each_under_its_own_launch(verifier):
    task = verifier.task(ABI, verifier.seed)
    (own,) = verifier.engine.judge(Batch(task, (Candidate(rmsnorm(), huge=False),), trusted=True))
    sizes = (64, 128, 32)
    fixtures = [rmsnorm(end="if (tid == 100) out[0] = 0;", block_x=each) for each in sizes]
    candidates = [Candidate(each, huge=False, long=False) for each in (*fixtures, rmsnorm())]
    answers = verifier.engine.judge(Batch(task, tuple(candidates), own.baseline))
    assert [each.verdict.status for each in answers] == ["pass", "fail", "pass", "pass"]
