"""Which mistakes are made at all, and with what label."""

from unittest.mock import patch

import pytest

from pipeline.mutate.authored import Authored
from pipeline.mutate.generation import generate
from pipeline.mutate.kinship import are_twins
from pipeline.mutate.leftovers import UNUSED
from pipeline.mutate.tells import Tells
from tests.mutate.helpers import kernel_of
from tests.mutate.test_authored import mutation
from tests.mutate.test_operators import in_body, source_of

MASKED = """\
const int lane = tid % 32;
const unsigned mask = 0xffu << lane;
v += __shfl_xor_sync(mask, v, 1);
out[lane] = __shfl_xor_sync(mask, v, 2);"""
LOOP = """\
const int row_start = row * cols;
const int row_end = row_start + cols;
for (int t = row_start; t < row_end; ++t) out[t] = x[row_start];"""
STRIDED = "for (int i = tid; i < n; i += blockDim.x) out[i] = v;"
SCALED = "const float scale = x[0];\nout[tid] = scale * v;\nout[n] = scale;"
PAIR = """\
const float2 a = load(x);
const float inv_rms = x[0], inv_scale = x[1];
use(inv_rms, inv_scale);
store(a.x * inv_rms, a.y * inv_rms);"""
WRAPPED = """\
out[tid] = x[static_cast<size_t>(row) * stride + static_cast<size_t>(n) * cols * VEC * 2 +
             tid * VEC];"""
GUARDED = "if (tid < n) out[tid] = v;\nh[tid] = v;"
WEIGHTS = "const float s_a = x[0], s_b = x[1];\nout[0] = s_a / v;\nout[1] = s_b / v;"
OTHER_WORK = "if (row >= n) {\n  for (int i = 0; i < n; ++i) h[i] = v;\n  return;\n}\n"
OFFSET = "const int base = row * n;\nout[base + tid] = v;"
ALIGNED = """\
float* to = out + row * n;
if ((size_t)to % 16 == 0) to[tid] = out[0];
out[2] = v + to[1];"""
TWO_OUTPUTS = """\
float* k_out = out + n;
float* v_out = out + cols;
k_out[tid] = v;
v_out[row] = bias;
use(v_out);"""
MAXIMUM = "float top = -INFINITY;\ntop = fmaxf(top, x[tid]);\nout[0] = top;"
FIRST_WARP = """\
const int lane = tid % 32, warp = tid / 32;
if (warp == 0) v = warpReduceSum(s[lane]);
use(lane, warp);"""
SECOND_STAGE = "if (tid < 32) {\n  v = s[tid];\n  v = warpReduceSum(v);\n}"
PUBLISHED = """\
const float thread_sum = x[tid];
const float block_sum = blockReduceSum(thread_sum);
if (tid == 0) s[0] = block_sum;
use(block_sum);"""
HALVING = "for (int gap = 16; gap > 0; gap /= 2) {\n  if (tid < gap) s[tid] += s[tid + gap];\n}"
BEST = "if (bias > v) {\n  v = bias;\n}"
LADDER = "v += __shfl_xor_sync(0xffffffff, v, 2);\nv += __shfl_xor_sync(0xffffffff, v, 1);"
SPLIT = "const int page_size = n;\nv = x[tid / page_size];\nv += x[tid % page_size];"
BARRIERS = "__syncthreads();\n\ns[tid] = v;\n__syncthreads();"
TWO_LOOPS = """\
for (int i = 0; i < VEC; ++i) v += x[i];
use(v);
use(n);
for (int i = 0; i < VEC; ++i) out[i] = v;"""
TREE = """\
for (int gap = 1; gap < 32; gap *= 2) {
  if (tid % (2 * gap) == 0) s[tid] += s[tid + gap];
  __syncthreads();
}"""
ARGMAX = """\
const int best_index = tid + n;
if (x[tid] == v && tid < best_index) out[0] = v;
use(best_index);"""
RESULT = (
    "v = warpReduceSum(v);\nconst int lane = tid % 32;\nuse(lane);\nif (lane == 0) out[row] = v;"
)
PADDED = "float a[1];\na[0] = -INFINITY;\nif (tid < n) a[0] = x[tid];\nout[0] = expf(a[0]);"
PAGE = "const int page = ids[row];\nif (page < 0 || page >= n) return;\nout[page] = v;"
PARTNER = "v = x[tid < n / 2 ? tid + n / 2 : tid - n / 2];"
LAYOUTS = "v = x[cols\n      ? row * stride + tid\n      : tid * stride + row];"
RECIPROCAL = "out[0] = v == 0.0f ? 0.0f : 1.0f / v;"
BUTTERFLY = """\
for (int gap = 16; gap > 0; gap /= 2) {
  const float other = __shfl_xor_sync(0xffffffff, v, gap);
  v = fmaxf(v, other);
}"""
GROUP = "constexpr int kGroup = 128;\nv = x[tid / kGroup];"
GRID = "for (int i = row * 256 + tid; i < n; i += cols) out[i] = v;"


def class_of(name, body, old, new):
    """None if the operator doesn't make this edit."""
    assert old in body
    return in_body(name, body).get(source_of(body.replace(old, new, 1)))


@pytest.mark.parametrize(
    ("name", "body", "old", "new"),
    [
        ("confuse-position", MASKED, "(mask, v, 1)", "(lane, v, 1)"),
        ("confuse-position", LOOP, "t = row_start", "t = row_end"),
        ("confuse-position", "v = x[threadIdx.x / 32];", "threadIdx", "blockIdx"),
        ("confuse-position", "const int col = tid;\nv = x[row * n + col + tid];", "col +", "row +"),
        ("confuse-extent", STRIDED, "i < n", "i < blockDim.x"),
        ("confuse-extent", "if (tid < cols) v = x[row * stride];", "cols", "stride"),
        ("confuse-value", "out[0] = v * bias + eps;", "bias", "eps"),
        ("confuse-value", PAIR, "a.y * inv_rms", "a.y * inv_scale"),
        ("confuse-axis", PAIR, "a.x", "a.y"),
        ("confuse-axis", STRIDED, "blockDim.x", "blockDim.y"),
        ("confuse-operator", PAIR, "a.y *", "a.y /"),
        ("confuse-operator", "out[0] = v * v + x[0] * x[0];", "+", "-"),
        ("drop-operand", SCALED, "scale * v", "scale"),
        ("drop-minus", "out[0] = tid < n ? -v : v;", "-v", "v"),
        ("wrong-integer", "v = __uint_as_float(n << 16);", "16", "17"),
        ("wrong-integer", "v = x[n / 2];", "2", "4"),
        ("drop-offset", "v = x[(n + VEC - 1) / VEC];", " + VEC", ""),
        ("drop-offset", "for (int i = 0; i < n; ++i) v += x[cols + i];", " + i", ""),
        ("drop-offset", WRAPPED, " + static_cast<size_t>(n) * cols * VEC * 2", ""),
        ("drop-scale", "const int half = n / 2;\nv = x[half];", " / 2", ""),
        ("drop-statement", "if (n) {\n  s[0] = 0.0f;\n  return;\n}", "  s[0] = 0.0f;\n", ""),
        ("drop-statement", "out[tid] = v;\nh[tid] = v;", "out[tid] = v;\n", ""),
        ("drop-index-clamp", "v = x[min(tid, n)];", "min(tid, n)", "n"),
        ("drop-statement", GUARDED, "if (tid < n) out[tid] = v;\n", ""),
        ("confuse-extent", "v = x[blockDim.x / 32];", "blockDim", "gridDim"),
        ("confuse-operator", "store(x[tid] * v, x[tid + 1] * v);", "* v)", "/ v)"),
        ("confuse-operator", WEIGHTS, "s_b / v", "s_b * v"),
        ("drop-scale", "if ((tid + 1) % 4 == 0) out[0] = v;", "(tid + 1) % 4", "tid + 1"),
        ("drop-offset", "for (int i = 0; i < n; ++i) v += x[row * n + i];", " + i", ""),
        ("drop-statement", "p.x += v;\np.y += v;", "p.x += v;\n", ""),
        ("wrong-function", "out[0] = expf(v) + expf(bias * 2.0f);", "expf", "exp2f"),
        ("wrong-identity", "out[0] = -INFINITY;", "-INFINITY", "0.0f"),
        ("drop-offset", "v = x[(row * n + tid) * VEC + row];", "(row * n + tid) * VEC + ", ""),
        ("wrong-collective", LADDER, "_xor_", "_up_"),
        (
            "wrong-combiner",
            LADDER + "\nuse(max);",
            "v += __shfl_xor_sync(0xffffffff, v, 2)",
            "v = fmaxf(v, __shfl_xor_sync(0xffffffff, v, 2))",
        ),
        ("confuse-position", FIRST_WARP.replace("warpReduceSum", "f"), "warp == 0", "lane == 0"),
        ("narrow-mask", LADDER, "0xffffffff", "0xffff"),
        ("hard-code-size", SPLIT, "/ page_size", "/ 16"),
        (
            "misplace-barrier",
            BARRIERS,
            "s[tid] = v;\n__syncthreads();",
            "__syncthreads();\ns[tid] = v;",
        ),
        ("drop-clamp", "v = min(v, 1.0f);  // clamp", "min(v, 1.0f)", "v"),
        ("drop-scale", "// i / 2 is the pair\nv = x[tid / 2];", "tid / 2", "tid"),
        ("drop-scale", "const int packs = n / VEC;\nv = x[packs];", " / VEC", ""),
        ("drop-scale", "v = x[n / VEC * VEC];", " / VEC", ""),
        ("drop-brackets", "v = x[(n + VEC - 1) / VEC];", "(n + VEC - 1)", "n + VEC - 1"),
        ("drop-operand", "store(make_float2(p.x * bias, p.y * bias));", " * bias", ""),
        ("shorten-bound", "for (int i = 0; i < 2; ++i) v += x[i];", "2", "1"),
        ("shorten-bound", SECOND_STAGE, "32", "31"),
        ("short-variable", OFFSET, "int", "short"),
        ("swap-operands", "out[0] = v / bias;", "v / bias", "bias / v"),
        ("wrong-function", "v = __uint_as_float(n);", "__uint_as_float", "__uint2float_rn"),
        ("wrong-rounding", "h[0] = __float2bfloat16_rn(v);", "_rn", "_ru"),
        ("overwrite", "v *= bias;", "*=", "="),
        ("reverse-comparison", "while (v < bias) v *= 2.0f;", "<", ">"),
    ],
)
def test_nobody_would_make_this_mistake(name, body, old, new):
    assert class_of(name, body, old, new) is None


@pytest.mark.parametrize(
    ("name", "body", "old", "new", "bug_class"),
    [
        ("confuse-position", MASKED, "out[lane]", "out[tid]", "index-logic"),
        ("confuse-axis", PAIR, "a.y", "a.x", "wrong-formula"),
        ("drop-operand", SCALED, "scale * v", "v", "wrong-formula"),
        ("confuse-buffer", ALIGNED, ")to", ")out", "alignment"),
        ("confuse-buffer", ALIGNED, "to[1]", "out[1]", "index-logic"),
        ("confuse-buffer", TWO_OUTPUTS, "v_out[row]", "k_out[row]", "init-accumulate"),
        ("wrong-integer", ALIGNED, "16", "8", "alignment"),
        ("drop-minus", MAXIMUM, "-INFINITY", "INFINITY", "reduction-logic"),
        ("confuse-extreme", MAXIMUM, "fmaxf", "fminf", "reduction-logic"),
        ("confuse-extreme", "out[0] = fmaxf(v, 0.0f);", "fmaxf", "fminf", "wrong-formula"),
        ("confuse-position", FIRST_WARP, "warp == 0", "lane == 0", "warp-participation"),
        ("confuse-value", PUBLISHED, "= block_sum", "= thread_sum", "reduction-logic"),
        ("drop-statement", SECOND_STAGE, "  v = s[tid];\n", "", "reduction-logic"),
        ("drop-guard", HALVING, "if (tid < gap) ", "", "reduction-logic"),
        ("reverse-comparison", BEST, ">", "<", "reduction-logic"),
        ("shift-boundary", "if (row < n) out[0] = v;\nelse h[0] = v;", "<", "<=", "index-logic"),
        ("shift-boundary", BEST, ">", ">=", "precision"),
        ("drop-minus", "v = isnan(v) ? -INFINITY : v;", "-", "", "non-finite-input"),
        ("drop-offset", "if (tid + VEC <= n) v = x[tid];", " + VEC", "", "tail-bounds"),
        ("drop-guard", TREE, "if (tid % (2 * gap) == 0) ", "", "reduction-logic"),
        ("drop-scale", "v = powf(v, float(tid * VEC + 1));", " * VEC", "", "index-logic"),
        ("drop-scale", "h[0] = n | (cols << 4);", "(cols << 4)", "cols", "wrong-formula"),
        ("drop-negation", "if (!(v < bias)) v = 0;", "!(v < bias)", "v < bias", "wrong-formula"),
        ("drop-guard", OTHER_WORK + "out[tid] = v;", OTHER_WORK, "", "index-logic"),
        ("drop-condition", ARGMAX, " && tid < best_index", "", "index-logic"),
        ("shift-boundary", "out[0] = v <= 0.25f ? 0.0f : 0.5f;", "<=", "<", "precision"),
        # The class follows from what is guarded.
        ("confuse-position", RESULT, "lane ==", "tid ==", "index-logic"),
        ("confuse-position", RESULT.replace("out[", "s["), "lane ==", "tid ==", "reduction-logic"),
        ("wrong-identity", PADDED, "-INFINITY", "0.0f", "tail-bounds"),
        ("confuse-and-or", PAGE, "||", "&&", "index-logic"),
        ("shift-boundary", PARTNER, "<", "<=", "index-logic"),
        ("shift-boundary", "v = tid < n ? x[tid] : bias;", "<", "<=", "tail-bounds"),
    ],
)
def test_a_likely_mistake_has_the_class_of_its_role(name, body, old, new, bug_class):
    assert class_of(name, body, old, new) == bug_class


@pytest.mark.parametrize(
    ("name", "body", "old", "new", "harmless"),
    [
        ("drop-guard", RESULT, "if (lane == 0) ", "", ("out[", "s[")),
        ("transpose-index", LAYOUTS, "row * stride + tid", "tid * stride + row", ("+ row", "+ n")),
        ("accumulate", "h[tid] = __float2bfloat16(0.0f);", "=", "+=", ("0.0f", "v")),
        ("drop-operand", RECIPROCAL, "1.0f / ", "", ("v == 0.0f", "n == 0")),
        ("wrong-integer", "// 128 each\n\n\n\n\n" + GROUP, "= 128", "= 64", ("128 each", "Many")),
        ("forget-running-value", BUTTERFLY, "fmaxf(v, other)", "other", ("gap /= 2", "--gap")),
        ("assume-grid-stride", STRIDED.replace(".x", ".y"), ") ", " * gridDim.x) ", (".y", ".x")),
        ("short-variable", GRID, "int", "short", ("row * 256 + ", "")),
        ("short-variable", f"{STRIDED}\n{STRIDED}", "int", "short", ("blockDim.x", "32")),
    ],
)
def test_an_edit_is_left_out_only_where_it_would_show(name, body, old, new, harmless):
    assert class_of(name, body, old, new) is None
    assert class_of(name, body.replace(*harmless), old, new) is not None


def test_a_withdrawn_fault_takes_only_its_own_combinations_along():
    def made():
        return {each.id: each for each in generate(kernel_of(), Authored())[0]}

    before = made()
    part = before[next(each for each in before.values() if each.parts).parts[0]]
    spans = [(each.start, each.end, each.after) for each in part.change_map.edits]
    with patch.object(Tells, "find_late", lambda _, got: "shows" if list(got) == spans else None):
        after = made()
    holders = {key for key, each in before.items() if part.id in (key, *each.parts)}
    assert before.keys() - after.keys() == holders


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("q_stride_h", "k_stride_h", True),
        ("sin", "cos", True),
        ("pivot_0", "pivot_1", True),
        ("local_pivot_0", "pivot_1", False),
        ("page_size", "batch_size", False),
        ("head_dim", "normed_heads", False),
        ("eps", "bias", False),
    ],
)
def test_twins_differ_in_one_telling_word(one, other, expected):
    assert are_twins(one, other) == are_twins(other, one) == expected


@pytest.mark.parametrize(
    ("name", "old", "new"), [("shift-start", "i = 0", "i = 1"), ("shift-boundary", "i <", "i <=")]
)
def test_a_slip_is_made_in_one_place_only(name, old, new):
    made = in_body(name, TWO_LOOPS)
    assert source_of(TWO_LOOPS.replace(old, new, 1)) in made
    assert source_of(TWO_LOOPS.replace(old, new)) not in made


def test_a_misconception_is_made_at_all_its_places_or_at_one():
    body = "v = x[row * n];\nuse(v);\nuse(v);\nout[row * n] = v;\nuse(v);\nuse(v);\n"
    kept = "h[row * n] = v;  // times: * n"
    made = in_body("drop-scale", body + kept)
    assert source_of(body.replace(" * n", "", 1) + kept) in made
    assert source_of(body.replace(" * n", "") + kept) not in made


def test_a_helper_keeps_a_caller():
    source = """\
__device__ float silu(float v) { return v / (1.0f + expf(-v)); }
__global__ void k(float* x) { x[0] = 2.0f * silu(x[1]); }
"""

    def dropped(text):
        made = generate(kernel_of(text), Authored())[0]
        return any(each.change_map.edits[0].mutation == "drop-function" for each in made)

    assert not dropped(source)
    assert dropped(source.replace("x[1]); }", "x[1]);\n\n\n  x[2] = silu(x[3] + 1.0f); }"))


def test_parallel_expressions_share_their_fault():
    assert source_of(PAIR.replace("* inv_rms", "/ inv_rms")) in in_body("confuse-operator", PAIR)


def test_a_forgotten_offset_is_not_declared_either():
    made = in_body("drop-offset", OFFSET)
    assert source_of("out[tid] = v;") in made
    assert source_of(OFFSET.replace("base + ", "")) not in made


def test_a_sliding_windows_stride_is_no_layout():
    body = "const int window = n;\nv = x[tid * stride + window];"
    assert class_of("drop-scale", body, " * stride", "") == "index-logic"


def test_a_wrong_struct_takes_the_role_of_its_field():
    source = """\
struct Axis { int size; };
__global__ void k(float* out, Axis rows, Axis cols) {
  out[threadIdx.x / cols.size] = 0.5f * rows.size;
}
"""
    singles = [each for each in generate(kernel_of(source), Authored())[0] if not each.parts]
    edits = [each.change_map.edits[0] for each in singles]
    classes = {each.before: each.bug_class for each in edits if each.mutation == "confuse-value"}
    assert classes == {"cols": "index-logic", "rows": "wrong-formula"}


def test_an_offset_from_a_loaded_page_is_no_formula():
    source = """\
__device__ int offset_of(int page, int stride_page) { return page * stride_page + 1; }
__global__ void k(int* out, const int* pages, int stride_page) {
  out[offset_of(__ldg(pages + blockIdx.x), stride_page)] = 0;
}
"""
    edits = [each.change_map.edits[0] for each in generate(kernel_of(source), Authored())[0]]
    lost = {each.bug_class for each in edits if each.before == " * stride_page"}
    assert lost == {"stride-layout"}


def test_fields_that_are_compared_are_data_and_no_bounds():
    source = """\
struct Pick { int expert, count; };
__global__ void k(int* out, const Pick* picks, int most) {
  const Pick own = picks[threadIdx.x], rival = picks[0];
  if (out[1] == 1 && own.expert < rival.expert && own.count < most) out[0] = rival.count;
}
"""
    edits = [each.change_map.edits[0] for each in generate(kernel_of(source), Authored())[0]]
    lost = {each.reason: each.bug_class for each in edits if each.mutation == "drop-condition"}
    assert {label for reason, label in lost.items() if "rival" in reason} == {"precision"}
    assert "tail-bounds" not in lost.values()


def test_only_an_authored_mutation_may_leave_a_variable_unused():
    authored = Authored(None, (mutation({"find": "* scale", "replace": ""}, name="a"),), ())
    made, funnel = generate(kernel_of(), authored)
    assert sum(each.authored for each in made) == 1
    assert funnel.dropped[UNUSED] > 0
