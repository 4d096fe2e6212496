import pytest

from pipeline.ptx.lowering import lower
from pipeline.ptx.opcodes import access_of
from pipeline.ptx.parser import parse_declaration, parse_module
from pipeline.records.errors import UnsupportedError

MODULE = """.version 9.0
.target sm_90
.address_size 64
{top}
.visible .entry k(.param .u64 out, .param .f32 scale) .maxntid 64, 2, 1
{{
  .reg .b32 %r<4>; .reg .b64 %rd<2>; .reg .pred %p<2>;  // a comment; with {{ marks
  {body}
  ret;
}}
.file 1 "kernel.cu"
"""
DOUBLE = """.func (.param .b32 result) double(.param .b32 value) {
  .reg .b32 %r<2>;
  ld.param.b32 %r1, [value]; add.s32 %r1, %r1, %r1; st.param.b32 [result], %r1; ret;
}"""
CALL = """{ .param .b32 a; .param .b32 b; st.param.b32 [a], 3;
  call.uni (b), double, (a); ld.param.b32 %r1, [b]; }"""


def lowered(body, top=""):
    return lower(parse_module(MODULE.format(top=top, body=body)), "k", "kernel.cu")


def named(program, name):
    return [each for each in program.instructions if each.name == name]


def test_an_entry_gives_its_parameters_bounds_and_lines():
    program = lowered(".loc 1 7 3\nmov.u32 %r1, %tid.x;")
    assert program.parameters == (("u64", 8), ("f32", 4))
    assert program.max_threads == 128
    assert [each.line for each in named(program, "mov")] == [7]


def test_an_inner_scope_has_its_own_registers():
    program = lowered("mov.u32 %r1, 1; { .reg .b32 %r1; mov.u32 %r1, 2; } mov.u32 %r1, 3;")
    outer, inner, again = (each.operands[0] for each in named(program, "mov"))
    assert outer == again != inner


def test_each_call_is_inlined():
    program = lowered(CALL * 2, DOUBLE)
    assert (len(named(program, "add")), named(program, "call")) == (2, [])


def test_only_the_variables_in_use_count_and_they_lie_apart():
    top = "".join(f".shared .align 4 .b8 {name}[128];\n" for name in ("a", "unused", "b"))
    program = lowered("st.shared.u32 [a], 1; st.shared.u32 [b+4], 1;", top)
    first, second = (each.address for each in program.variables if each.space == "shared")
    assert program.static_shared_bytes == 256
    assert abs(first - second) >= 1 << 20


@pytest.mark.parametrize(("skip", "unset"), [("", 0), ("@%p1 bra END;", 1)])
def test_a_register_is_unset_if_any_path_skips_its_write(skip, unset):
    body = f"setp.eq.u32 %p1, 0, 1; {skip} mov.u32 %r1, 1; END: add.s32 %r2, %r1, 1;"
    assert len(lowered(body).unset_registers) == unset


@pytest.mark.parametrize(
    ("body", "top"),
    [
        ("wgmma.fence.sync.aligned;", ""),
        ("bar.sync 1, 32;", ""),
        ("mov.u32 %r1, nowhere;", ""),
        ("call.uni again;", ".func again() { call.uni again; ret; }"),
        ("call.uni malloc;", ".extern .func malloc();"),
        ("{" * 100 + "}" * 100, ""),
        ("{ .param .b32 b; call.uni (b), double, (3); }", DOUBLE),
        ("@1 mov.u32 %r1, 0;", ""),
    ],
    ids=[
        "instruction",
        "named barrier",
        "symbol",
        "recursion",
        "outside call",
        "nesting",
        "bare argument",
        "numeric guard",
    ],
)
def test_what_is_not_understood_is_unsupported(body, top):
    with pytest.raises(UnsupportedError):
        lowered(body, top)


def test_a_declaration_gives_its_size_and_first_bytes():
    table = parse_declaration(".const .align 4 .u16 table[2][3] = {{1, 0x200}, {-1}}")
    assert (table.space, table.size, table.initial) == ("const", 12, b"\1\0\0\2\xff\xff")
    assert parse_declaration(".extern .shared .align 16 .b8 dynamic[]").size is None


@pytest.mark.parametrize(
    ("opcode", "facts"),
    [
        ("ld.global.v4.f32", ("load", "global", 16)),
        ("st.u8", ("store", "generic", 1)),
        ("atom.shared.add.noftz.bf16x2", ("atomic", "shared", 4)),
    ],
)
def test_an_access_has_its_kind_space_and_size(opcode, facts):
    access = access_of(opcode)
    assert (access.kind, access.space, access.size) == facts


def test_a_pair_of_halves_is_a_register():
    assert lowered(".reg .f16x2 pair; mov.b32 pair, 0;").registers == ("f16x2",)
