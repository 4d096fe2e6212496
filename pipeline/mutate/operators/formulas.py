"""Floating-point formulas with an operator, operand, function or constant wrong."""

import re
from collections.abc import Iterator

from pipeline.mutate import checks, idioms, roles
from pipeline.mutate import rewriting as edit
from pipeline.mutate.proposals import Proposal, propose, quoted, unless, wrong_operator
from pipeline.records.changes import BugClass
from pipeline.syntax.nodes import Node
from pipeline.syntax.program import Program

_SLIPS = {"+": "-", "-": "+", "*": "/", "/": "*", "-=": "+=", "*=": "/=", "/=": "*="}
_SCALE = re.compile(
    r"(?i)scale|rcp|inv|rstd|rms|temperature|factor|gain|norm|freq|log2e|\A[\d.]+f?\Z"
)
_MODIFIER = re.compile(
    r"(?i)scal|rcp|inv|rstd|rms|temperature|factor|gain|norm|log2e|sign|weight|gamma|beta|alpha"
    r"|bias|eps|decay|rate|exp|sqrt|\b(lr|w|sf)\b"
)
_SIGNED_TERM = re.compile(r"(?i)sin|log|decay|bias|max|\bm\b")
_NOUNS = {"+": "term", "-": "term", "*": "factor", "/": "divisor"}
_FUNCTIONS = (
    ("rsqrtf", "sqrtf"), ("rsqrt", "sqrt"), ("expf", "exp2f"), ("__expf", "exp2f"),
    ("logf", "log2f"), ("__logf", "__log2f"), ("logf", "log1pf"), ("logf", "log10f"),
    ("sinf", "cosf"), ("__sinf", "__cosf"), ("erff", "erfcf"), ("erf", "erfc"),
    ("__low2float", "__high2float"), ("__frsqrt_rn", "__fsqrt_rn"),
)  # fmt: skip
_QUALIFIED = {"rsqrt": "sqrtf", "ptx_exp2": "__expf", "ptx_log2": "__logf"}
_DROPPABLE = re.compile(r"\w*(sqrt|log|tanh|erf|rcp|sigmoid|silu|gelu)\w*|Activation")
_CONSTANTS = {
    127.0: ("128.0", "255.0"), 128.0: ("127.0",), 255.0: ("256.0",), 448.0: ("240.0",),
}  # fmt: skip


def confuse_operator(program: Program) -> Iterator[Proposal]:
    """A sign that takes thought is wrong, or a scale is taken for its reciprocal."""
    for node in filter(idioms.is_float, program.nodes("binary", "assign")):
        wrong = _SLIPS.get(node.op)
        if wrong is None or idioms.same_code(*node.kids) or roles.role(node) is roles.Role.BOUND:
            continue
        right = node["right"].bare
        if "/" in wrong:
            likely = right.kind != "binary" and bool(_SCALE.search(right.text))
        elif wrong == "-":
            likely = bool(_SIGNED_TERM.search(right.text)) and not re.search(
                r"exp|\* \w+\(", right.text
            )
        else:
            mean = idioms.is_integer(right.get("value") or right)
            likely = not (node.op == "/" and (node["left"].value == 1 or mean))
        if likely:
            yield unless(checks.is_guarded_division(node), wrong_operator(node, wrong))


def drop_operand(program: Program) -> Iterator[Proposal]:
    """A formula loses a scale, weight, shift or bias, but not the data that they act on."""
    for node in filter(idioms.is_float, program.nodes("binary")):
        for part in node.kids if node.op in _NOUNS else ():
            kept = edit.other_operand(part)
            if kept.constant or idioms.is_epsilon(kept) or not idioms.is_float(kept):
                continue
            if part.slot == "left" and node.op in ("-", "/"):
                if part.value != 1:
                    continue
                reason = f"{quoted(kept)} stands where {quoted(node)} is right."
            elif _is_forgettable(part, kept):
                reason = f"The {roles.noun(node)} lacks the {_NOUNS[node.op]} {quoted(part)}."
            else:
                continue
            made = propose(edit.without(part), roles.class_of(node), reason)
            yield unless(checks.is_guarded_division(node), made)


def _is_forgettable(part: Node, kept: Node) -> bool:
    op = part.up.op
    if op in ("-", "/"):
        return op == "/" or part.bare.kind != "binary"
    if idioms.is_square(part.up):
        return part.slot == "right"
    if op == "+":
        added = (_is_modifier(part.bare) and "exp" not in kept.text) or bool(
            re.search("(?i)resid|max|decay", part.text)
        )
        computed = any(each.kind == "call" for each in part.walk())
        return (added and not computed) or part.bare.op.startswith(("log", "ptx_log"))
    blend = part.up.wrapped.up
    if re.match("sin|cos", part.text) or (part.kind == "call" and part.slot == "left"):
        return False
    if blend.up.op == "+" and blend.up.text.count(kept.text) > 1:
        return False
    trails = part.slot == "right" and not _is_modifier(kept.bare) and part.up.up.op != "+="
    return _is_modifier(part.bare) or (trails and kept.kind != "cast")


def _is_modifier(node: Node) -> bool:
    if node.kind == "binary":
        return all(_is_modifier(each.bare) for each in node.kids)
    return node.constant or bool(_MODIFIER.search(node.text))


def swap_operands(program: Program) -> Iterator[Proposal]:
    """A difference is reversed, or a scale follows the opposite convention."""
    for node in program.nodes("binary"):
        simple = all(each.bare.kind != "binary" for each in node.kids) and "\n" not in node.text
        limited = any(each.constant or "MAX" in each.text for each in node.kids)
        counts = any(idioms.is_integer(each.get("value") or each) for each in node.kids)
        scale = node.op == "/" and limited and not counts and node["left"].value != 1
        difference = node.op == "-" and not node["right"].constant
        if simple and idioms.is_float(node) and (scale or difference):
            wrong = edit.binary(node["right"], node.op, node["left"])
            reason = f"{quoted(wrong)} is the wrong way round."
            yield propose(edit.replace(node, wrong), roles.class_of(node), reason)


def drop_minus(program: Program) -> Iterator[Proposal]:
    for node in filter(idioms.is_float, program.nodes("unary", "number")):
        threshold = node.constant and node.up.op in idioms.ORDERINGS
        if node.text.startswith("-") and node.value != 0 and not threshold:
            positive = node.get("value") or node.text[1:]
            reason = f"{quoted(positive)} lacks its minus sign."
            bug_class = roles.class_of(node)
            if idioms.LOWEST.fullmatch(node.text) and not roles.seeds_extreme(node):
                special = node.up.op in ("==", "!=") or "isnan" in node.up.text
                bug_class = BugClass.NON_FINITE_INPUT if special else None
            yield propose(edit.replace(node, positive), bug_class, reason)


def wrong_function(program: Program) -> Iterator[Proposal]:
    """At all its calls in a statement, as a right one beside it would give it away."""
    for call in program.nodes("call"):
        qualified = "::" in call.spelling and call.op in _QUALIFIED and len(call.kids) == 1
        partners = [pair[pair[0] == call.op] for pair in _FUNCTIONS if call.op in pair]
        for wrong in [_QUALIFIED[call.op]] if qualified else partners:
            alike = [each for each in call.clause.walk() if each.spelling == call.spelling]
            change = [edit.renamed(each, wrong)._replace(start=each.start) for each in alike]
            reason = f"`{wrong}` is used where `{call.op}` is right."
            if call is alike[0]:
                yield propose(change, BugClass.WRONG_FORMULA, reason)


def drop_function(program: Program) -> Iterator[Proposal]:
    """Not in a helper's result, where its name would tell what is missing."""
    for call in program.nodes("call"):
        given = call.all("argument")
        if len(given) == 1 and idioms.is_float(given[0]) and _DROPPABLE.fullmatch(call.op):
            if call.statement.kind == "return":
                continue
            inverse = "rsqrt" in call.op
            plain = edit.binary("1.0f", "/", given[0]) if inverse else given[0]
            reason = (
                f"{'The root' if inverse else quoted(call.op)} of {quoted(given[0])} is not taken."
            )
            yield propose(edit.replace(call, plain), BugClass.WRONG_FORMULA, reason)


def wrong_constant(program: Program) -> Iterator[Proposal]:
    for number in program.nodes("number"):
        digits = re.fullmatch(r"(-?)(\d+\.\d*)(f?)", number.text)
        if digits is None:
            continue
        sign, size, suffix = digits.groups()
        shifted = [size.replace(".0", ".", 1)] if re.fullmatch(r"0\.0\d+", size) else []
        for rank, wrong in enumerate(_CONSTANTS.get(float(size), shifted)):
            text = sign + (wrong.removesuffix("0") if size.endswith(".") else wrong) + suffix
            reason = f"The {roles.role(number)} has {text} where {number.text} is right."
            yield propose(edit.retext(number, text), roles.class_of(number), reason, rank)


def miscount(program: Program) -> Iterator[Proposal]:
    """A mean is taken over one element fewer, as for a sample's variance."""
    for node in filter(idioms.is_float, program.nodes("binary")):
        divisor = node["right"].bare
        count = divisor["value"] if divisor.kind == "cast" else divisor
        if node.op == "/" and idioms.is_integer(count) and not count.constant:
            wrong = edit.binary(count, "-", "1")
            reason = f"The divisor is {quoted(wrong)} where {quoted(count)} is right."
            yield propose(edit.replace(count, wrong), BugClass.WRONG_FORMULA, reason)


def apply_twice(program: Program) -> Iterator[Proposal]:
    """A factor that a variable holds already is applied again where the variable is used."""
    for variable in program.nodes("variable"):
        value, symbol = variable.get("value"), variable.symbol
        if not value or not symbol or symbol.constant or value.kind != "binary":
            continue
        factor = value["right"]
        unit = idioms.is_vector_width(factor) or (idioms.is_float(factor) and _is_modifier(factor))
        if value.op not in ("*", "/") or factor.kind not in ("name", "member") or not unit:
            continue
        for use in symbol.uses:
            plain = use.up.kind in ("binary", "index") and use.up.op not in ("*", "/", "%")
            if plain and edit.is_visible(factor, use):
                reason = f"{quoted(factor)} is applied to `{variable.op}` a second time."
                wrong = edit.binary(use, value.op, factor)
                yield propose(edit.replace(use, wrong), roles.class_of(use), reason)
