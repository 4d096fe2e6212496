"""The operators. Where two make the same change, the earlier one names and labels it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from pipeline.mutate.operators import (
    barriers,
    compile_errors,
    formulas,
    guards,
    habits,
    indexing,
    loops,
    names,
    placement,
    precision,
    reductions,
    resources,
    special_values,
    state,
    warps,
    widths,
)
from pipeline.mutate.proposals import Proposal
from pipeline.syntax.program import Program


@dataclass(frozen=True, slots=True, eq=False)
class Operator:
    function: Callable[[Program], Iterable[Proposal]]
    weight: float
    """Its share of the turns when a kernel has more candidates than the cap."""
    odds: float = 0
    """Roughly how often its fixtures fail. Only the most believable have odds, and combine."""
    most: int | None = None
    """A cap of its own, for each kernel."""
    consistent: bool = False
    """Its mistake is a misconception and no slip, so it is also made at all its places at once."""

    @property
    def name(self) -> str:
        return self.function.__name__.replace("_", "-")


OPERATORS = (
    Operator(barriers.drop_barrier, weight=3, odds=0.8, consistent=True),
    Operator(barriers.weaken_barrier, weight=3, odds=0.85, consistent=True),
    Operator(barriers.misplace_barrier, weight=3, odds=0.8),
    Operator(barriers.hoist_barrier, weight=3, odds=0.85),
    Operator(warps.narrow_mask, weight=2, odds=1.0, consistent=True),
    Operator(warps.divergent_collective, weight=3, odds=0.85),
    Operator(warps.early_exit, weight=3, odds=0.85),
    Operator(special_values.drop_epsilon, weight=3, odds=1.0, consistent=True),
    Operator(special_values.misplace_epsilon, weight=3, odds=0.95),
    Operator(special_values.drop_clamp, weight=3, consistent=True),
    Operator(special_values.wrong_finite_test, weight=3, consistent=True),
    Operator(special_values.confuse_infinity, weight=3, consistent=True),
    Operator(resources.shrink_shared_array, weight=2),
    Operator(resources.shrink_dynamic_shared, weight=2, odds=1.0),
    Operator(resources.wrong_block_size, weight=2),
    Operator(resources.unscaled_vector_offset, weight=2, odds=1.0, consistent=True),
    Operator(resources.weaken_alignment_test, weight=3),
    Operator(widths.drop_widening, weight=2, consistent=True),
    Operator(widths.narrow_variable, weight=1),
    Operator(widths.short_variable, weight=0.3),
    Operator(widths.drop_sign, weight=2),
    Operator(precision.wrong_rounding, weight=2, consistent=True),
    Operator(precision.narrow_arithmetic, weight=2),
    Operator(precision.narrow_storage, weight=2, odds=0.8),
    Operator(precision.round_early, weight=1, most=8),
    Operator(reductions.drop_magnitude, weight=3, odds=0.95, consistent=True),
    Operator(reductions.forget_running_value, weight=3, odds=0.95),
    Operator(reductions.confuse_extreme, weight=2),
    Operator(reductions.wrong_combiner, weight=1, odds=1.0),
    Operator(reductions.wrong_collective, weight=2, consistent=True),
    Operator(reductions.drop_atomic, weight=3, odds=0.9),
    Operator(reductions.wrong_tree, weight=2, odds=0.8, consistent=True),
    Operator(reductions.drop_reduction, weight=2),
    Operator(reductions.discard_result, weight=2, odds=0.9),
    Operator(reductions.wrong_identity, weight=2, odds=0.75, consistent=True),
    Operator(guards.drop_guard, weight=3, odds=0.6, consistent=True),
    Operator(guards.drop_selection, weight=3, consistent=True),
    Operator(guards.drop_condition, weight=3, consistent=True),
    Operator(guards.confuse_and_or, weight=2),
    Operator(guards.shift_boundary, weight=3, odds=0.7),
    Operator(guards.shorten_bound, weight=1.5, odds=0.85, consistent=True),
    Operator(guards.reverse_comparison, weight=0.7),
    Operator(guards.drop_negation, weight=2),
    Operator(guards.swap_branches, weight=1),
    Operator(loops.shift_start, weight=1.5, consistent=True),
    Operator(loops.unit_step, weight=1),
    Operator(loops.drop_stride_loop, weight=3, odds=0.75, consistent=True),
    Operator(loops.round_down, weight=3, odds=0.9, consistent=True),
    Operator(loops.drop_index_clamp, weight=3),
    Operator(loops.break_early, weight=1),
    Operator(state.drop_initialiser, weight=3, odds=0.8),
    Operator(state.drop_shared, weight=2, odds=0.9),
    Operator(state.shadow_variable, weight=2, odds=0.85),
    Operator(state.overwrite, weight=3, odds=0.9, consistent=True),
    Operator(state.accumulate, weight=1),
    Operator(state.drop_statement, weight=2),
    Operator(placement.hoist_reset, weight=3, odds=0.85),
    Operator(placement.leave_guard, weight=3, odds=0.7),
    Operator(formulas.wrong_function, weight=2, odds=1.0, consistent=True),
    Operator(formulas.drop_function, weight=1.5, consistent=True),
    Operator(formulas.drop_operand, weight=3, odds=0.95, consistent=True),
    Operator(formulas.drop_minus, weight=2),
    Operator(formulas.miscount, weight=2, odds=1.0),
    Operator(formulas.wrong_constant, weight=1),
    Operator(formulas.confuse_operator, weight=2, odds=0.95, consistent=True),
    Operator(formulas.swap_operands, weight=1, consistent=True),
    Operator(formulas.apply_twice, weight=1, most=4),
    Operator(indexing.drop_offset, weight=4, odds=0.95, consistent=True),
    Operator(indexing.drop_scale, weight=4, odds=0.85, consistent=True),
    Operator(indexing.drop_brackets, weight=2, odds=0.9, consistent=True),
    Operator(indexing.transpose_index, weight=2, odds=0.95, consistent=True),
    Operator(indexing.confuse_integer_operator, weight=2),
    Operator(indexing.wrong_integer, weight=2),
    Operator(indexing.count_bytes, weight=0.5),
    Operator(indexing.misplace_cast, weight=3, odds=0.95),
    Operator(indexing.borrow_index, weight=2),
    Operator(indexing.fix_index, weight=1, most=6),
    Operator(habits.hard_code_size, weight=1.5, consistent=True),
    Operator(habits.assume_dense, weight=3, odds=0.85, consistent=True),
    Operator(habits.assume_grid_stride, weight=2, odds=0.95, consistent=True),
    Operator(habits.add_row_offset, weight=2),
    Operator(habits.require_whole_vector, weight=2, odds=1.0, consistent=True),
    Operator(habits.flip_option, weight=2),
    Operator(names.swap_names, weight=2, odds=0.9, consistent=True),
    Operator(names.confuse_axis, weight=2, odds=0.85, consistent=True),
    Operator(names.confuse_member, weight=2),
    Operator(names.swap_arguments, weight=2, consistent=True),
    Operator(names.confuse_position, weight=6, consistent=True),
    Operator(names.confuse_extent, weight=6, odds=0.9, consistent=True),
    Operator(names.confuse_value, weight=4),
    Operator(names.confuse_buffer, weight=3, consistent=True),
    Operator(compile_errors.drop_semicolon, weight=1, most=3),
    Operator(compile_errors.misspell_name, weight=1, most=3),
    Operator(compile_errors.drop_declaration, weight=1, most=3),
    Operator(compile_errors.assign_to_const, weight=1, most=1),
    Operator(compile_errors.drop_mask_argument, weight=1, most=1),
    Operator(compile_errors.drop_bracket, weight=1, most=1),
    Operator(compile_errors.drop_axis, weight=1, most=1),
    Operator(compile_errors.misspell_intrinsic, weight=1, most=1),
)
