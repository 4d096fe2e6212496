"""Idioms and numbers that are right in other kernels, and wrong in this one."""

import re
from collections.abc import Iterator
from itertools import islice

from pipeline.mutate import idioms, roles
from pipeline.mutate import rewriting as edit
from pipeline.mutate.proposals import Proposal, propose, quoted, unless
from pipeline.mutate.values import needs_exact_type
from pipeline.records.changes import BugClass
from pipeline.syntax.nodes import Node
from pipeline.syntax.program import Program

_USUAL_VALUES = [
    (re.compile(pattern, re.IGNORECASE), values)
    for pattern, values in (
        (r"blockDim\.x|k?(num|block)_?threads|k?block_?size", (256, 1024, 128)),
        (r"k?(num_?|n)warps|warp_?count|k?warps(_?per_?block)?", (8, 32, 4)),
        (r"\w*(head|rotary)_?(dim|size)", (128, 64, 256)),
        (r"\w*page_?size", (16, 32)),
        (r"k?(vec|pack)(tor)?_?(size|width)?", (4, 8)),
        (r"k?group_?size|k?tile(_?(size|dim))?", (128, 32, 16)),
    )
]
_NAMED_STRIDE = re.compile(r"(?!\w*sf_)\w*stride_([nh])")
_HEAD_WIDTH = re.compile(r"(?i)head_?(dim|size)")
_OPTIONS = {
    "align": BugClass.ALIGNMENT,
    "major": BugClass.STRIDE_LAYOUT,
    "layout": BugClass.STRIDE_LAYOUT,
    "interleav": BugClass.INDEX_LOGIC,
    "neox": BugClass.INDEX_LOGIC,
}


def hard_code_size(program: Program) -> Iterator[Proposal]:
    """A size is given the value that it often has."""
    for node in filter(idioms.is_integer, program.nodes("name", "member")):
        usual = next((each for name, each in _USUAL_VALUES if name.fullmatch(node.text)), ())
        folds = node.up.kind == "binary" and edit.other_operand(node).kind == "number"
        named = [each for each in node.clause.walk() if each.text == node.text]
        if folds or node is not named[0] or idioms.is_written(node) or needs_exact_type(node):
            continue
        actual = program.launch.block_x if node.text == "blockDim.x" else node.value
        if idioms.is_vector_width(node) and roles.role(node) is roles.Role.INDEX:
            continue
        for wrong in [each for each in usual if each != actual][: 1 if node.constant else None]:
            reason = f"{wrong} is hard-coded where {quoted(node)} is right."
            change = [edit.retext(each, str(wrong)) for each in named]
            yield propose(change, roles.class_of(node), reason, is_slip=node.constant)


def assume_dense(program: Program) -> Iterator[Proposal]:
    """A stride over heads or tokens is worked out from the sizes, as if there were no gaps."""
    for node in filter(idioms.is_integer, program.nodes("name")):
        match = _NAMED_STRIDE.fullmatch(node.text)
        sizes = [name for name, symbol in node.scope.items() if symbol.type.category == "int"]
        width = next(filter(_HEAD_WIDTH.fullmatch, sizes), None)
        if not match or not width or roles.role(node) is not roles.Role.INDEX:
            continue
        own_heads = "num_qo_heads" if node.text.startswith("q") else "num_kv_heads"
        heads = next((name for name in (own_heads, "num_heads") if name in sizes), None)
        if match[1] == "h":
            dense = edit.code(width)
        elif heads:
            dense = edit.binary(heads, "*", width)
        else:
            continue
        reason = f"{quoted(dense)} stands for {quoted(node)}, which assumes one layout."
        yield propose(edit.replace(node, dense), BugClass.STRIDE_LAYOUT, reason)


def assume_grid_stride(program: Program) -> Iterator[Proposal]:
    """A loop that one block runs is started or stepped as if the whole grid shared it."""
    for loop in program.nodes("for"):
        update, init = loop.get("update"), loop.get("init")
        start = init["variable"].get("value") if init and init.get("variable") else None
        if not update or not start or update.op != "+=" or idioms.levels(start) != {"thread"}:
            continue
        step = update["right"]
        if step.kind == "number":
            continue
        steps = edit.replace(step, edit.binary(step, "*", "gridDim.x"))
        starts = edit.replace(start, edit.binary(edit.binary("blockIdx.x", "*", step), "+", start))
        spelt = [step, *(source for each in idioms.symbols_in(step) for source in each.sources)]
        other_axis = any(re.search(r"Dim\.[yz]", e.text) and "Dim.x" not in e.text for e in spelt)
        for change, fault in (
            ([steps], "steps over the whole grid"),
            ([starts], "starts at a grid-wide index"),
            ([starts, steps], "is shared out over the grid"),
        ):
            reason = f"The loop {fault}, though each block must cover its own range."
            yield unless(other_axis, propose(change, BugClass.INDEX_LOGIC, reason))


def add_row_offset(program: Program) -> Iterator[Proposal]:
    """A buffer that all rows share, or that is at its row already, gets a row's offset."""
    offsets = {each.text: each for each in _row_offsets(program)}
    for base in filter(_lacks_row_offset, program.nodes("name")):
        shifted_by = " ".join(each.text for each in base.symbol.sources) if base.symbol else ""
        fitting = (each for text, each in offsets.items() if not shifted_by or text in shifted_by)
        for offset in islice((each for each in fitting if edit.is_visible(each, base)), 2):
            if subscript := base.up.get("subscript"):
                change = edit.replace(subscript, edit.binary(offset, "+", subscript))
            else:
                change = edit.retext(base, edit.binary(base, "+", offset).text)
            reason = f"{quoted(base)} is offset by {quoted(offset)}, which does not apply to it."
            yield propose(change, BugClass.STRIDE_LAYOUT, reason)


def require_whole_vector(program: Program) -> Iterator[Proposal]:
    """`i < n` becomes `i + width < n`, where `<=` would be needed."""
    for test in program.nodes("binary"):
        limit = roles.limit_of(test) if test.op == "<" else None
        if not limit or limit[0].slot != "left" or limit[0].op == "+":
            continue
        position = limit[0]
        loop = idioms.counted_loop(position.symbol)
        scaled = [position, loop["update"]] if loop and loop.get("update") else [position]
        widths = (each for node in scaled for each in node.walk() if idioms.is_vector_width(each))
        for width in islice(widths, 1):
            wrong = edit.binary(position, "+", width)
            reason = f"The bound is on {quoted(wrong)}, which leaves the last vector out."
            yield propose(edit.replace(position, wrong), BugClass.TAIL_BOUNDS, reason)


def flip_option(program: Program) -> Iterator[Proposal]:
    """A compile-time option picks the other variant."""
    for branch in program.nodes("if"):
        test = branch["condition"]
        if branch.get("else") and test.kind == "name" and test.value is not None:
            for word, bug_class in _OPTIONS.items():
                if word in test.text.lower():
                    reason = f"The test of {quoted(test)} is inverted, so the other variant runs."
                    yield propose(edit.retext(test, f"!{test.text}"), bug_class, reason)


def _row_offsets(program: Program) -> Iterator[Node]:
    """Terms of addresses that vary with the block alone, and are scaled by an argument."""
    for node in program.nodes("binary"):
        for term in node.kids if node.op == "+" and roles.role(node) is roles.Role.INDEX else ():
            products = [
                each for each in (term.symbol.sources if term.symbol else [term]) if each.op == "*"
            ]
            factors = {symbol for each in products for symbol in idioms.symbols_in(each)}
            if idioms.levels(term) == {"block"} and any(s.origin == "parameter" for s in factors):
                yield term


def _lacks_row_offset(base: Node) -> bool:
    access = base.up
    if base.slot == "base" and access.kind == "index":
        return idioms.is_global_memory(access) and "block" not in idioms.levels(access["subscript"])
    if base.slot != "left" or access.op != "+" or not idioms.is_global_memory(access):
        return False
    while access.up.op == "+":
        access = access.up
    return "block" not in idioms.levels(access)
