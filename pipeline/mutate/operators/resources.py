"""Buffers and launches of the wrong size, and wide accesses off their alignment."""

import re
from collections.abc import Iterator

from pipeline.mutate import checks, idioms
from pipeline.mutate import rewriting as edit
from pipeline.mutate.proposals import Proposal, propose, quoted
from pipeline.mutate.text import Splice
from pipeline.records.changes import BugClass
from pipeline.syntax.nodes import Node
from pipeline.syntax.program import Program

WARP = 32
MOST_THREADS = 1024

_FULL = BugClass.CAPACITY_LIMIT
_WIDE_ACCESS = re.compile(r"\w*(load|store|memcpy)\w*|reinterpret_cast")


def shrink_shared_array(program: Program) -> Iterator[Proposal]:
    for variable in program.nodes("variable"):
        for size in variable.all("size") if "__shared__" in variable.flags else ():
            for rank, smaller in enumerate(_smaller_sizes(size)):
                reason = f"`{variable.op}` holds {quoted(smaller)} where {quoted(size)} is needed."
                yield propose(edit.replace(size, smaller), _FULL, reason, rank)


def shrink_dynamic_shared(program: Program) -> Iterator[Proposal]:
    requested = program.launch.shared_bytes
    power_of_two = 1 << max(requested.bit_length() - 1, 0)
    for size in dict.fromkeys((requested // 2, requested // 4, power_of_two, 0)):
        if size < requested:
            reason = (
                f"The launch asks for {size} bytes of shared memory, and the kernel needs more."
            )
            change = Splice(0, len(str(requested)), str(size))
            yield propose(change, _FULL, reason, field="shared_bytes")


def wrong_block_size(program: Program) -> Iterator[Proposal]:
    """The launch disagrees with a block size that the code has built in."""
    threads = program.launch.block_x
    assumed = any(each.value == threads for each in program.nodes("name", "number"))
    sized = program.launch.shared_bytes or any(
        "__shared__" in v.flags for v in program.nodes("variable")
    )
    for wrong in (threads * 2, threads // 2):
        if wrong % WARP or not WARP <= wrong <= MOST_THREADS:
            continue
        change = Splice(0, len(str(threads)), str(wrong))
        if wrong > threads and sized:
            reason = f"`block_x` is {wrong}, more than the kernel is sized for."
            yield propose(change, _FULL, reason, field="block_x")
        elif assumed:
            reason = f"`block_x` is {wrong}, but the indexing assumes {threads}."
            yield propose(change, BugClass.INDEX_LOGIC, reason, field="block_x")


def unscaled_vector_offset(program: Program) -> Iterator[Proposal]:
    """A wide access is placed by a count of vectors, where elements are meant."""
    for width in filter(idioms.is_vector_width, program.nodes("name")):
        product = width.up
        if product.op != "*" or product.kind != "binary" or not _feeds_wide_access(product):
            continue
        rest = edit.other_operand(width)
        if idioms.levels(rest) and rest.op != "*" and product.up.op != "*":
            reason = (
                f"{quoted(rest)} is not scaled by `{width.text}`, so a wide access is unaligned."
            )
            yield propose(edit.without(width), BugClass.ALIGNMENT, reason)


def weaken_alignment_test(program: Program) -> Iterator[Proposal]:
    for test in program.nodes("binary"):
        if test.op in ("==", "!=") and checks.guard_class(test) is BugClass.ALIGNMENT:
            tested, unit = test["left"].bare.kids
            reason = f"{quoted(tested)} is tested for half the alignment that wide accesses need."
            change = edit.replace(unit, edit.computed(unit, "/", 2))
            yield propose(change, BugClass.ALIGNMENT, reason)


def _smaller_sizes(size: Node) -> Iterator[edit.Operand]:
    if size.kind == "number" and isinstance(size.value, int):
        yield from (str(size.value // each) for each in (2, 4, 8) if size.value >= 2 * each)
    elif size.kind == "binary" and size.op == "*":
        yield from size.kids
    elif size.value is None or size.value not in (0, 1):
        yield edit.binary(size, "/", "2")
        yield edit.binary(size, "-", "1")


def _feeds_wide_access(node: Node) -> bool:
    for holder in node.ancestors():
        if holder.kind == "variable" and holder.symbol and idioms.is_integer(holder):
            return any(map(_in_wide_access, holder.symbol.uses))
    return _in_wide_access(node)


def _in_wide_access(node: Node) -> bool:
    accesses = (each for each in node.ancestors() if each.kind in ("call", "cast"))
    return any(_WIDE_ACCESS.fullmatch(each.op) for each in accesses)
