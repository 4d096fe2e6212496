import random

import pytest

from pipeline.ptx.pieces import cut, interface
from pipeline.ptx.program import Instruction

VALUES = [f"%v{n}" for n in range(60)]
MOST_JUMPS = 200


def random_program(rng, length):
    """Sums, stores, and short jumps in both directions. Any register serves as a guard."""
    code, labels = [], {n for n in range(length) if rng.random() < 0.06} | {length}
    for n in range(length + 1):
        near = VALUES[n * 50 // length :][:10]
        guard = rng.choice(near) if rng.random() < 0.2 else ""
        targets = [each for each in labels if abs(each - n) < 25 or each == length]
        if n in labels:
            code.append(Instruction("label", (f"L{n}",), line=n))
        elif rng.random() < 0.06:
            code.append(Instruction("bra", (f"L{rng.choice(targets)}",), rng.choice(near), n))
        elif rng.random() < 0.1:
            code.append(Instruction("st", (rng.choice(near),), guard, n))
        else:
            code.append(Instruction("add", tuple(rng.choices(near, k=3)), guard, n))
    return [*code, Instruction("exit")]


def run(code, registers, stored):
    """Whether it came to its end. An item that is a list is a call, with registers of its own."""
    places = {each[1][0]: n for n, each in enumerate(code) if each[0] == "label"}
    at = 0
    while at < len(code):
        item, at = code[at], at + 1
        if isinstance(item, list):
            piece, taken, given = item
            own = {each: registers[each] for each in taken}
            if not run(piece, own, stored):
                return False
            registers |= {each: own[each] for each in given}
        elif item.guard and registers[item.guard] % 3:
            continue
        elif item.opcode == "add":
            result, a, b = item.operands
            registers[result] = (registers[a] + 7 * registers[b] + 1) % 1009
        elif item.opcode == "st":
            stored.append(registers[item.operands[0]])
        elif item.opcode == "bra":
            if places[item.operands[0]] < at:
                stored.append("loop")
            at = places[item.operands[0]]
        if isinstance(item, Instruction) and (item.opcode == "exit" or len(stored) > MOST_JUMPS):
            return False
    return True


def with_calls(code):
    parts = list(cut(code))
    for number, (part, is_piece) in enumerate(parts):
        others = [each for n, (other, _) in enumerate(parts) if n != number for each in other]
        elsewhere = {name for each in others for name in (*each.operands, each.guard)}
        yield from [[part, *interface(part, elsewhere)]] if is_piece else part


@pytest.mark.parametrize("seed", range(60))
def test_pieces_called_with_their_interface_do_what_the_program_does(seed):
    rng = random.Random(seed)
    code = random_program(rng, 400)
    start = {each: rng.randrange(1009) for each in VALUES}
    calls = list(with_calls(code))
    whole, pieced = [], []
    run(code, dict(start), whole)
    run(calls, dict(start), pieced)
    assert whole == pieced
    assert sum(isinstance(each, list) for each in calls) > 1


def test_an_edit_leaves_the_far_pieces_as_they_were():
    code = random_program(random.Random(0), 400)
    edited = [*code[:5], Instruction("st", ("%v0",)), *code[5:]]
    before, after = ([part for part, _ in cut(each)] for each in (code, edited))
    assert before[0] != after[0]
    assert before[2:] == after[2:]


@pytest.mark.parametrize("opcode", ["add.cc.u32", "activemask.b32"])
def test_a_program_that_a_call_could_change_stays_whole(opcode):
    code = [Instruction(opcode, ("%v0",)), *random_program(random.Random(0), 400)]
    assert list(cut(code)) == [(code, False)]
