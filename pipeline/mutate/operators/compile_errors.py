"""Slips that the compiler refuses."""

from collections.abc import Iterator

from pipeline.mutate import idioms
from pipeline.mutate import rewriting as edit
from pipeline.mutate.proposals import Proposal, propose
from pipeline.mutate.text import Splice
from pipeline.records.changes import BugClass
from pipeline.syntax.program import Program

_REFUSED = BugClass.COMPILE_ERROR
_MISREMEMBERED = {
    "__syncthreads": "__syncthread",
    "__syncwarp": "__sync_warp",
    "__shfl_xor_sync": "__shfl_sync_xor",
    "__shfl_down_sync": "__shfl_sync_down",
    "__bfloat162float": "__bfloat16_to_float",
    "__float2bfloat16": "__float2bf16",
    "__float2bfloat16_rn": "__float2bf16_rn",
    "atomicAdd": "atomic_add",
    "atomicMax": "atomic_max",
}


def drop_semicolon(program: Program) -> Iterator[Proposal]:
    for statement in program.nodes("declaration", "statement"):
        following = edit.neighbour(statement, 1)
        if following and following.text[0].isalpha() and statement.text.endswith(";"):
            change = Splice(statement.end - 1, statement.end, "")
            yield propose(change, _REFUSED, "A statement lacks its semicolon.")


def misspell_name(program: Program) -> Iterator[Proposal]:
    for node in program.nodes("name"):
        words = node.text.split("_")
        camel = words[0] + "".join(word.title() for word in words[1:])
        wrong = (
            camel if len(words) > 1 else node.text.removesuffix("s") + "s" * (node.text[-1] != "s")
        )
        if (
            node.symbol
            and node.text.islower()
            and len(node.text) > 3
            and wrong.encode() not in program.source
        ):
            reason = f"`{wrong}` is not declared; the name is `{node.text}`."
            yield propose(edit.retext(node, wrong), _REFUSED, reason)


def drop_declaration(program: Program) -> Iterator[Proposal]:
    """Only of a name with an underscore, which no header is likely to declare too."""
    for declaration in program.nodes("declaration"):
        symbol = declaration.kids[0].symbol if len(declaration.kids) == 1 else None
        if symbol and symbol.uses and "_" in symbol.name and symbol.name not in declaration.scope:
            reason = f"`{symbol.name}` is used but never declared."
            yield propose(edit.remove(program.source, declaration), _REFUSED, reason)


def assign_to_const(program: Program) -> Iterator[Proposal]:
    for declaration in program.nodes("declaration"):
        variable = declaration.get("variable")
        if not variable or not variable.symbol or variable.flags or declaration.slot == "init":
            continue
        scalar = variable.type.category in ("int", "float") and variable.get("value")
        if scalar and any(map(idioms.is_written, variable.symbol.uses)):
            reason = f"`{variable.op}` is declared `const`, but is assigned to later."
            yield propose(Splice(declaration.start, declaration.start, "const "), _REFUSED, reason)


def drop_mask_argument(program: Program) -> Iterator[Proposal]:
    for call in program.nodes("call"):
        if call.op.startswith("__shfl") and call.op.endswith("_sync") and len(call.kids) == 3:
            change = Splice(call.kids[0].start, call.kids[1].start, "")
            yield propose(change, _REFUSED, f"`{call.op}` is called without its mask.")


def drop_bracket(program: Program) -> Iterator[Proposal]:
    for call in program.nodes("call", "cast"):
        if call.text.endswith("))"):
            reason = "A closing parenthesis is missing."
            yield propose(Splice(call.end - 1, call.end, ""), _REFUSED, reason)


def drop_axis(program: Program) -> Iterator[Proposal]:
    for node in filter(idioms.is_built_in, program.nodes("member")):
        if node.up.kind == "binary":
            reason = f"`{node['base'].text}` lacks its `.{node.op}`, and is no number."
            yield propose(edit.replace(node, node["base"]), _REFUSED, reason)


def misspell_intrinsic(program: Program) -> Iterator[Proposal]:
    for call in program.nodes("call"):
        if wrong := _MISREMEMBERED.get(call.spelling):
            reason = f"`{wrong}` is not declared; the name is `{call.op}`."
            yield propose(edit.renamed(call, wrong), _REFUSED, reason)
