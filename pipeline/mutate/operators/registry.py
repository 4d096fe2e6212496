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
    odds: float
    """Roughly how often its fixtures fail. Combinations favour the high ones."""
    weight: float
    """Its share of the turns when a kernel has more candidates than the cap."""
    most: int | None = None
    """A cap of its own, for each kernel."""

    consistent: bool = False
    """Where it can make one mistake at several places, it also makes it at all of them."""

    @property
    def name(self) -> str:
        return self.function.__name__.replace("_", "-")


OPERATORS = (
    Operator(barriers.drop_barrier, odds=0.8, weight=3, consistent=True),
    Operator(barriers.weaken_barrier, odds=0.85, weight=3, consistent=True),
    Operator(barriers.misplace_barrier, odds=0.8, weight=3),
    Operator(barriers.hoist_barrier, odds=0.85, weight=3),
    Operator(warps.narrow_mask, odds=1.0, weight=2, consistent=True),
    Operator(warps.divergent_collective, odds=0.85, weight=3),
    Operator(warps.early_exit, odds=0.85, weight=3),
    Operator(warps.divergent_loop, odds=0.85, weight=3),
    Operator(special_values.drop_epsilon, odds=1.0, weight=3, consistent=True),
    Operator(special_values.misplace_epsilon, odds=0.95, weight=3),
    Operator(special_values.drop_clamp, odds=0.7, weight=3, consistent=True),
    Operator(special_values.wrong_finite_test, odds=0.7, weight=3, consistent=True),
    Operator(special_values.spell_out_extreme, odds=0.2, weight=1, most=2),
    Operator(special_values.unset_best_index, odds=0.4, weight=3),
    Operator(special_values.confuse_infinity, odds=0.45, weight=3, consistent=True),
    Operator(resources.shrink_shared_array, odds=0.35, weight=2),
    Operator(resources.shrink_dynamic_shared, odds=1.0, weight=2),
    Operator(resources.wrong_block_size, odds=0.2, weight=2),
    Operator(resources.drop_padding, odds=0.7, weight=3),
    Operator(resources.unscaled_vector_offset, odds=1.0, weight=2, consistent=True),
    Operator(resources.weaken_alignment_test, odds=0.8, weight=3),
    Operator(widths.drop_widening, odds=0.05, weight=2, consistent=True),
    Operator(widths.widen_too_late, odds=0.1, weight=2),
    Operator(widths.narrow_variable, odds=0.15, weight=1),
    Operator(widths.short_variable, odds=0.3, weight=0.3, most=2),
    Operator(widths.drop_sign, odds=0.6, weight=2),
    Operator(precision.wrong_rounding, odds=0.95, weight=2, consistent=True),
    Operator(precision.narrow_arithmetic, odds=0.7, weight=2),
    Operator(precision.narrow_storage, odds=0.8, weight=2),
    Operator(precision.round_early, odds=1.0, weight=1, most=8),
    Operator(precision.drop_rounding_step, odds=0.8, weight=2),
    Operator(precision.shorten_constant, odds=0.8, weight=2),
    Operator(reductions.drop_magnitude, odds=0.95, weight=3, consistent=True),
    Operator(reductions.forget_running_value, odds=0.95, weight=3),
    Operator(reductions.confuse_extreme, odds=0.95, weight=2),
    Operator(reductions.wrong_combiner, odds=1.0, weight=1),
    Operator(reductions.wrong_collective, odds=0.9, weight=2, consistent=True),
    Operator(reductions.drop_atomic, odds=0.9, weight=3),
    Operator(reductions.wrong_tree, odds=0.8, weight=2, consistent=True),
    Operator(reductions.drop_reduction, odds=0.95, weight=2, consistent=True),
    Operator(reductions.discard_result, odds=0.9, weight=2),
    Operator(reductions.wrong_identity, odds=0.75, weight=2, consistent=True),
    Operator(guards.drop_guard, odds=0.6, weight=3, consistent=True),
    Operator(guards.drop_selection, odds=0.65, weight=3, consistent=True),
    Operator(guards.drop_condition, odds=0.45, weight=3, consistent=True),
    Operator(guards.confuse_and_or, odds=0.75, weight=2),
    Operator(guards.shift_boundary, odds=0.7, weight=3, consistent=True),
    Operator(guards.shorten_bound, odds=0.85, weight=1.5, consistent=True),
    Operator(guards.reverse_comparison, odds=0.9, weight=0.7),
    Operator(guards.drop_negation, odds=0.95, weight=2),
    Operator(guards.swap_branches, odds=0.85, weight=1),
    Operator(loops.shift_start, odds=0.95, weight=1.5, consistent=True),
    Operator(loops.unit_step, odds=0.4, weight=1),
    Operator(loops.end_on_equality, odds=0.9, weight=1, most=3),
    Operator(loops.drop_stride_loop, odds=0.75, weight=3, consistent=True),
    Operator(loops.drop_tail_loop, odds=0.95, weight=3),
    Operator(loops.round_down, odds=0.9, weight=3, consistent=True),
    Operator(loops.round_up, odds=0.1, weight=2),
    Operator(loops.drop_index_clamp, odds=0.7, weight=3),
    Operator(loops.break_early, odds=0.5, weight=1),
    Operator(state.drop_initialiser, odds=0.8, weight=3),
    Operator(state.drop_shared, odds=0.9, weight=2),
    Operator(state.shadow_variable, odds=0.85, weight=2),
    Operator(state.overwrite, odds=0.9, weight=3, consistent=True),
    Operator(state.accumulate, odds=1.0, weight=1, most=6),
    Operator(state.drop_statement, odds=0.85, weight=2),
    Operator(placement.hoist_reset, odds=0.85, weight=3),
    Operator(placement.leave_guard, odds=0.7, weight=3),
    Operator(placement.enter_loop, odds=0.85, weight=2),
    Operator(placement.reorder, odds=0.8, weight=1.5),
    Operator(formulas.wrong_function, odds=1.0, weight=2, consistent=True),
    Operator(formulas.drop_function, odds=1.0, weight=1.5, consistent=True),
    Operator(formulas.drop_operand, odds=0.95, weight=3, consistent=True),
    Operator(formulas.drop_minus, odds=0.95, weight=2, consistent=True),
    Operator(formulas.miscount, odds=1.0, weight=2),
    Operator(formulas.wrong_constant, odds=0.95, weight=1),
    Operator(formulas.confuse_operator, odds=0.95, weight=2, consistent=True),
    Operator(formulas.swap_operands, odds=0.95, weight=1, consistent=True),
    Operator(formulas.apply_twice, odds=0.9, weight=1, most=4),
    Operator(indexing.drop_offset, odds=0.95, weight=4, consistent=True),
    Operator(indexing.drop_scale, odds=0.85, weight=4, consistent=True),
    Operator(indexing.drop_brackets, odds=0.9, weight=2, consistent=True),
    Operator(indexing.transpose_index, odds=0.95, weight=2, consistent=True),
    Operator(indexing.confuse_integer_operator, odds=0.85, weight=2, consistent=True),
    Operator(indexing.wrong_integer, odds=0.75, weight=2, consistent=True),
    Operator(indexing.count_bytes, odds=1.0, weight=0.5, most=2),
    Operator(indexing.misplace_cast, odds=0.95, weight=3),
    Operator(indexing.borrow_index, odds=0.9, weight=2),
    Operator(indexing.fix_index, odds=0.95, weight=1, most=6),
    Operator(habits.hard_code_size, odds=0.9, weight=1.5, most=16, consistent=True),
    Operator(habits.assume_dense, odds=0.85, weight=3, consistent=True),
    Operator(habits.assume_grid_stride, odds=0.95, weight=2, consistent=True),
    Operator(habits.add_row_offset, odds=1.0, weight=2),
    Operator(habits.require_whole_vector, odds=1.0, weight=2, consistent=True),
    Operator(habits.flip_option, odds=0.9, weight=2),
    Operator(names.swap_names, odds=0.9, weight=2, consistent=True),
    Operator(names.confuse_axis, odds=0.85, weight=2, consistent=True),
    Operator(names.confuse_member, odds=1.0, weight=2, most=20, consistent=True),
    Operator(names.confuse_function, odds=0.9, weight=2, consistent=True),
    Operator(names.swap_arguments, odds=0.75, weight=2, consistent=True),
    Operator(names.confuse_position, odds=0.95, weight=6, consistent=True),
    Operator(names.confuse_extent, odds=0.9, weight=6, consistent=True),
    Operator(names.confuse_value, odds=0.9, weight=4, consistent=True),
    Operator(names.confuse_buffer, odds=0.95, weight=3, consistent=True),
    Operator(compile_errors.drop_semicolon, odds=1.0, weight=1, most=1),
    Operator(compile_errors.misspell_name, odds=1.0, weight=1, most=1),
    Operator(compile_errors.drop_declaration, odds=1.0, weight=1, most=2),
    Operator(compile_errors.assign_to_const, odds=1.0, weight=1, most=1),
    Operator(compile_errors.drop_mask_argument, odds=1.0, weight=1, most=1),
    Operator(compile_errors.drop_bracket, odds=1.0, weight=1, most=1),
    Operator(compile_errors.drop_axis, odds=1.0, weight=1, most=1),
    Operator(compile_errors.misspell_intrinsic, odds=1.0, weight=1, most=1),
)
