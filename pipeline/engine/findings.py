"""Turns what one run showed into witnesses."""

from dataclasses import replace

from pipeline.backends.interface import Event, Hazard, Mismatch, Outcome, Run
from pipeline.contracts.problem import Problem
from pipeline.ptx.program import BUFFER_BITS, VARIABLE_BITS, Program, buffer_address
from pipeline.records.verdict import Fault, Witness

_STOPPING = {
    Hazard.OUT_OF_BOUNDS: Fault.OUT_OF_BOUNDS,
    Hazard.GAP_WRITE: Fault.OUT_OF_BOUNDS,
    Hazard.MISALIGNED: Fault.MISALIGNED,
    Hazard.INPUT_WRITE: Fault.INPUT_MODIFIED,
    Hazard.TRAP: Fault.CRASH,
}
_WAITING = {Hazard.OUTSIDE_MASK: Fault.RACE, Hazard.DEADLOCK: Fault.HANG, Hazard.BUDGET: Fault.HANG}
_FIRST_TO_LAST = _STOPPING | _WAITING
_RACES = {Hazard.SHARED_RACE: "shared", Hazard.GLOBAL_RACE: "global"}


def causes(program: Program, outcome: Outcome) -> dict[Fault, Hazard | Mismatch]:
    """The root fault alone. What follows from a stopped thread or a race is no evidence, and
    would differ from run to run."""
    if events := outcome.events:
        if Hazard.OVERTIME in events:
            return {}
        for hazard, fault in _FIRST_TO_LAST.items():
            if hazard in events:
                return {fault: hazard}
        for hazard, space in _RACES.items():
            if hazard in events and space not in program.fenced_spaces:
                if space == "global" and outcome.unwritten:
                    return {Fault.RACE: hazard, Fault.WRONG_OUTPUT: outcome.unwritten}
                return {Fault.RACE: hazard}
    return {Fault.WRONG_OUTPUT: outcome.mismatch} if outcome.mismatch else {}


def witness(program: Program, run: Run, outcome: Outcome, fault: Fault) -> Witness:
    cause = causes(program, outcome)[fault]
    if isinstance(cause, Mismatch):
        wrong = wrong_output(run.problem, cause)
        if not run.delay:
            return wrong
        return replace(wrong, fault=Fault.RACE, detail=f"with some warps delayed, {wrong.detail}")
    event = outcome.events[cause]
    if cause in _RACES:
        return _race(_RACES[cause], event)
    return Witness(fault, _describe(cause, event, program, run), line=event.line or None)


def wrong_output(problem: Problem, mismatch: Mismatch) -> Witness:
    buffer = problem.buffers[mismatch.buffer]
    assert buffer.keys is not None
    low, high = (
        buffer.dtype.show_key(int(k[mismatch.position % buffer.period])) for k in buffer.keys
    )
    expected = low if low == high else f"{low} to {high}"
    element, actual = buffer.element_name(mismatch.position), buffer.dtype.show_key(mismatch.key)
    unset = " (the filler of unset memory)" if mismatch.is_poison else ""
    detail = f"{element} is {actual}{unset}, expected {expected}"
    return Witness(Fault.WRONG_OUTPUT, detail, element=element, expected=expected, actual=actual)


def unset_read(wrong: Witness, outcome: Outcome) -> Witness:
    event = outcome.events.get(Hazard.UNSET_READ)
    source = "memory or a lane" if event else "a variable"
    detail = f"the results depend on {source} that nothing set: {wrong.detail}"
    line = event.line if event and event.line else None
    return replace(wrong, fault=Fault.UNINITIALIZED_READ, detail=detail, line=line)


def _race(space: str, event: Event) -> Witness:
    other = f" and line {event.other_line}" if event.other_line not in (0, event.line) else ""
    detail = f"threads access the same {space} memory here{other} with nothing to order them"
    return Witness(Fault.RACE, detail, line=event.line or None)


def _describe(hazard: Hazard, event: Event, program: Program, run: Run) -> str:
    verb = "a write" if event.is_store else "a read"
    place = _place(event.address, program, run)
    return {
        Hazard.OUT_OF_BOUNDS: f"{verb} {place}",
        Hazard.GAP_WRITE: f"a write into a gap of the strided view, {place}",
        Hazard.MISALIGNED: f"{verb} that is not aligned to its size, {place}",
        Hazard.INPUT_WRITE: f"a write to an input, {place}",
        Hazard.TRAP: "a trap or a failed assertion",
        Hazard.OUTSIDE_MASK: "a lane takes part in a warp collective whose mask leaves it out",
        Hazard.DEADLOCK: "lanes of one warp wait for each other at different places",
        Hazard.BUDGET: f"a thread is still looping after {run.budget:,} iterations",
    }[hazard]


def _place(address: int, program: Program, run: Run) -> str:
    """An address belongs to the nearest object's start, so an underrun has a negative offset."""
    index = ((address + (1 << BUFFER_BITS - 1)) >> BUFFER_BITS) - 1
    if 0 <= index < len(run.problem.buffers):
        buffer = run.problem.buffers[index]
        offset = address - buffer_address(index) - buffer.offset
        return f"at byte {offset} of {buffer.name}, which has {buffer.size} bytes"
    slot = (address + (1 << VARIABLE_BITS - 1)) >> VARIABLE_BITS
    for variable in program.variables:
        if variable.slot == slot:
            dynamic = variable.size is None
            name = "dynamic shared memory" if dynamic else f"a {variable.space} array"
            size = run.geometry.shared_bytes if dynamic else variable.size
            offset = address - variable.address
            return f"at byte {offset} of {variable.name or name}, which has {size} bytes"
    return "outside every buffer"
