import pytest

from pipeline.ptx.invariants import invariants
from tests.ptx.test_lowering import lowered

USE = "st.global.u32 [%rd1], %r1;"
POINTER = "ld.param.u64 %rd1, [out];"


def found(body):
    return [str(each) for each in invariants(lowered(body)).values()]


def test_numbers_places_and_parameters_are_invariant():
    body = f"{POINTER} mov.u32 %r1, %tid.x; mov.u32 %r2, -1; add.s32 %r3, %r1, %r2;"
    assert found(body) == [
        "ld.param.u64 %v0,[536870912+0];",
        "mov.u32 %v1,%tid.x;",
        "mov.u32 %v2,-1;",
    ]


def test_a_copy_is_written_from_the_same_source():
    assert (
        found(f"{POINTER} cvta.to.global.u64 %rd0, %rd1;")[1] == "ld.param.u64 %v1,[536870912+0];"
    )


@pytest.mark.parametrize(
    "body",
    [
        "mov.u32 %r1, 0; add.s32 %r1, %r1, 1;",
        "mov.u32 %r1, 0; ld.global.v2.u32 {%r1, %r2}, [%rd1];",
        "setp.eq.u64 %p1, %rd1, 0; @%p1 mov.u32 %r1, 7;",
        "setp.eq.u64 %p1, %rd1, 0; @%p1 bra skip; mov.u32 %r1, 7; skip:",
        "mov.u32 %r1, %clock;",
        "ld.param.u32 %r1, [%rd1];",
        "ld.global.u32 %r2, [%rd1]; mov.u32 %r1, %r2;",
        "mov.u64 %r1, 5;",
    ],
    ids=[
        "counter",
        "vector",
        "guarded",
        "maybe unset",
        "clock",
        "indexed",
        "copy of a load",
        "ill-typed",
    ],
)
def test_what_may_differ_is_not_invariant(body):
    assert found(POINTER + body + USE) == found(POINTER)
