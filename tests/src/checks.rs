//! The lists of checks. Each is compiled here, once, for all of its types, and every test program
//! calls that copy.

use krylith::{Complex32, Complex64, Result};
/// The space under test, whatever its type.
pub use krylith_core::algorithm::DynSpace as Subject;

type Check = fn(&Subject) -> Result<()>;

/// Runs a check for each of its types. `KRYLITH_TEST_SHARE`, as in `1/4`, takes only every fourth
/// one, from the second.
fn for_types(space: &Subject, cases: &[(&str, Check)]) -> Result<()> {
    let share = std::env::var("KRYLITH_TEST_SHARE").unwrap_or_else(|_| "0/1".into());
    let (first, step) = share.split_once('/').expect("a share is two numbers");
    let [first, step] = [first, step].map(|number| number.parse().expect("a share is two numbers"));
    cases.iter().skip(first).step_by(step).try_for_each(|(types, check)| {
        eprintln!("{space:?}, {types}");
        check(space)
    })
}

/// Calls `$each!` with some tokens and then one list of checks, with the types that they take.
#[doc(hidden)]
#[macro_export]
macro_rules! with_checks {
    (core $each:ident! $($first:tt)*) => {
        $crate::$each! { $($first)*
            scalars vectors: updates_match_plain_loops, reductions_match_plain_loops, fused_forms_match_their_parts,
                zero_coefficients_hide_nan, norms_survive_any_scale, norms_report_non_finite_values,
                mismatched_lengths_write_nothing, results_ignore_alignment, bad_reciprocals_are_located;
            scalars containers: vectors_round_trip_and_slice, dense_views_address_their_blocks, raw_addresses_are_used_in_place;
            plain containers: every_element_type_is_held, bad_shapes_are_refused, printing_stays_short;
            plain tensors: tensors_address_their_parts, deep_copies_cross_layouts_and_spaces, mirrors_read_and_write;
            plain arrays: scans_match_running_sums, sorts_are_stable_and_total, fills_keep_to_their_range;
            indexed assembly: triplets_match_a_map, unsorted_rows_are_imported, bad_structure_is_refused;
            indexed products: every_mode_matches_a_plain_loop, non_finite_values_reach_only_their_rows, plans_follow_new_values;
            scalars products: popular_columns_are_handled, bad_operands_are_refused;
            indexed properties: assembly_and_products_agree_with_sprs;
            scalars solvers: methods_reach_the_true_residual, scale_does_not_matter, a_solver_preconditions_another,
                a_solver_follows_its_matrix, failures_have_their_own_reasons;
            plain solvers: stopping_rules_are_obeyed, drift_cannot_fake_success, bad_problems_are_refused;
            scalars pitfalls: coefficients_are_exact, empty_matrices_work, rows_are_sorted_and_summed, unaligned_columns_work,
                zero_diagonals_are_named, exact_guesses_take_no_iterations;
            plain pitfalls: conjugation_is_kept, norms_have_one_definition, the_true_residual_decides,
                counts_that_overflow_are_refused, results_repeat;
        }
    };
    (algebra $each:ident! $($first:tt)*) => {
        $crate::$each! { $($first)*
            scalars level1: vector_functions_match_plain_loops, rotations_annihilate, columns_are_treated_as_vectors,
                selections_gather_and_add;
            scalars dense_products: gemm_and_gemv_match_plain_loops, rank_updates_keep_to_their_triangle,
                dense_triangles_multiply_and_solve, bad_dense_operands_are_refused;
            scalars factorisations: factors_rebuild_their_matrix, no_column_is_lost, bad_factorisations_are_refused,
                singular_dense_matrices_are_not_solved;
            indexed structure: parts_and_transposes_match_a_list, stacks_and_kronecker_products_match_a_list,
                measures_match_plain_loops, bad_selections_are_refused;
            indexed formats: formats_convert_both_ways, block_products_match_scalar_ones;
            indexed sparse_products: spmm_matches_a_plain_loop, sddmm_matches_a_plain_loop, spgemm_matches_a_map,
                rows_of_every_length_are_multiplied, spadd_matches_a_map, multigrid_products_match_their_definitions, bad_sparse_operands_are_refused;
            plain sparse_products: every_accumulator_is_exact, products_that_overflow_are_refused, sparse_products_repeat;
            indexed triangular: every_form_of_triangle_is_solved, rows_of_every_length_are_solved,
                bad_triangles_are_refused;
            scalars triangular: any_nan_passes_through_a_solve;
            plain triangular: every_schedule_is_exact;
            singles long_sums: long_vectors_do_not_drift, long_dense_products_do_not_drift, long_rows_and_columns_do_not_drift,
                long_sparse_products_do_not_drift, long_substitutions_do_not_drift,
                repeated_triplets_do_not_drift;
        }
    };
    (graphs $each:ident! $($first:tt)*) => {
        $crate::$each! { $($first)*
            indices patterns: colourings_are_greedy, hubs_take_their_turns, aggregates_surround_independent_roots,
                components_and_triangles_match_plain_searches;
            plain patterns: colours_do_not_run_out, bad_patterns_are_refused;
            opposites weights: matchings_are_greedy, coarse_levels_sum_their_parts, bisection_matches_its_recursion;
            indices orders: orderings_narrow_bands_and_spare_fill;
            opposites orders: large_diagonals_are_the_largest;
            plain orders: discarded_fill_is_judged_at_any_scale;
        }
    };
    (preconditioners $each:ident! $($first:tt)*) => {
        $crate::$each! { $($first)*
            opposites incomplete: ilu_matches_its_matrix_on_its_pattern, cholesky_matches_its_matrix_on_its_pattern,
                lost_pivots_are_shifted_or_named;
            plain incomplete: fill_keeps_to_its_rule, better_factors_take_fewer_iterations, factors_have_the_same_bits_everywhere;
        }
    };
    (toolbox $each:ident! $($first:tt)*) => {
        $crate::$each! { $($first)*
            opposites krylov: lsmr_finds_least_squares_and_least_norm, methods_keep_to_their_theory, null_spaces_are_projected_out,
                lobpcg_finds_known_eigenpairs;
            opposites custom: a_users_method_is_driven_like_a_built_in_one;
            plain krylov: columns_are_solved_apart, cg_with_one_reduction_is_cg;
            opposites relaxations: relaxations_solve_with_their_splitting, symmetric_relaxations_are_hermitian;
            plain relaxations: bad_matrices_are_refused_by_every_preconditioner;
            opposites multigrid: hierarchies_are_galerkin_and_cycles_hermitian, near_null_spaces_are_represented;
            plain multigrid: every_part_of_a_hierarchy_can_be_replaced, long_rows_give_the_hosts_cycle;
            opposites splits: splits_with_exact_parts_are_exact;
            opposites choosing: sparse_factors_invert_their_matrix, sparse_factors_solve_for_columns_in_every_form, the_default_chooses_steps_up_and_owns_up;
            opposites verdicts: a_penalty_hides_no_equation, hermitian_methods_take_dirichlet_rows;
            plain verdicts: a_floating_block_is_found;
            plain choosing: comparisons_record_every_outcome;
        }
    };
    (gnn $each:ident! $($first:tt)*) => {
        $crate::$each! { $($first)*
            reals grouping: scatters_match_lists_of_members, segments_match_lists_of_members, groups_have_the_same_bits_everywhere,
                special_values_reach_only_their_groups, aggregates_are_gathers_and_then_segments, bad_groups_are_located;
            ids grouping: integers_are_reduced_exactly;
            reals derivatives: group_gradients_match_differences, aggregate_gradients_match_differences;
            reals splines: bases_follow_their_recurrence, weightings_match_plain_loops, convolutions_match_their_parts,
                spline_ends_and_bad_splines;
            reals draws: draws_have_their_distributions, only_eligible_edges_are_drawn;
            ids draws: layers_share_their_sources;
            reals hops: blocks_chain_and_multiply, samples_are_the_same_everywhere;
            ids hops: ids_are_compacted_and_lists_selected, typed_edges_keep_to_their_types;
            reals stores: device_caches_read_as_their_store;
            once hubs: hubs_do_not_drift, spline_hubs_do_not_drift, long_groups_have_the_same_bits_everywhere, long_groups_have_their_exponentials,
                long_groups_have_their_first_extremes;
            once published: published_cases_hold;
        }
    };
    (batched $each:ident! $($first:tt)*) => {
        $crate::$each! { $($first)*
            fields multiplications: batches_round_trip, batched_vectors_match_plain_loops, batched_products_match_plain_loops,
                batched_triangles_multiply_solve_and_invert;
            fields eliminations: batched_lu_rebuilds_its_matrix, batched_cholesky_rebuilds_its_matrix, batched_bands_match_their_matrix,
                one_failure_changes_no_other_problem;
            plain middling: middling_eliminations_have_the_hosts_bits, middling_products_match_plain_loops;
            fields decompositions: batched_qr_rebuilds_its_matrix, batched_least_squares_are_shortest, batched_svd_rebuilds_its_matrix,
                degenerate_matrices_are_handled;
            opposites iterations: batched_methods_reach_the_true_residual, each_sparse_system_ends_on_its_own,
                units_of_rows_hide_no_error;
            singles long_sums: batched_sums_do_not_drift;
            fields singularity: singular_dense_problems_fail, singular_bands_fail, badly_scaled_problems_pass;
        }
    };
    (kernels $each:ident! $($first:tt)*) => {
        $crate::$each! { $($first)*
            plain integers: operators_wrap_at_every_width, methods_match_the_standard_library, casts_match_rusts, literals_keep_their_types;
            plain reals: exact_operations_have_rusts_bits, functions_are_within_a_few_units, complex_arithmetic_matches,
                random_streams_are_the_hosts;
            plain language: control_flow_is_rusts, aggregates_and_references_are_rusts, functions_are_generic_and_passed,
                device_source_replaces_a_body;
            plain meaning: users_traits_replace_no_method, places_are_found_in_rusts_order, loops_add_in_their_own_order,
                long_sums_compile;
            plain parameters: own_elements_follow_any_layout, rows_and_segments_are_apart, sparse_rows_are_read_and_written,
                atomics_lose_nothing, bad_arguments_run_nothing;
            plain patterns: reducers_match_plain_loops, extremes_are_located, own_reducers_work, scans_keep_their_order,
                labels_show_in_profiles;
            plain teams: teams_share_loops_and_scratch, a_teams_effects_happen_once, team_faults_stop_every_member;
            plain faults: every_fault_is_an_error_that_names_its_kernel, faults_arrive_by_any_read_back;
            plain assembly: elements_are_summed_in_order, negative_indices_are_left_out, constraints_fix_their_unknowns,
                bad_plans_are_refused;
            once long_sums: long_reductions_do_not_drift;
            once small: small_problems_are_solved_inside_kernels, small_singular_problems_fail;
            once integrators: integrators_show_their_order, stiff_problems_match_another_solver, each_integration_ends_on_its_own,
                newton_finds_roots_or_says_why_not, integrators_keep_up_with_stiffness_and_time,
                default_tolerances_follow_the_scale, constraints_keep_components_nonnegative;
        }
    };
}

/// Defines a test for each check of some lists: `core`, `algebra`, `graphs`, `preconditioners`,
/// `toolbox`, `gnn`, `batched` and `kernels`. All but the first need a space that can run a
/// `#[kernel]`. `$spaces` is a function that returns the spaces to run them on, as a
/// `Result<Vec<S>>`.
#[macro_export]
macro_rules! suite {
    ($spaces:ident: $($list:ident),*) => {
        $($crate::with_checks!($list suite! @tests $spaces);)*
    };
    (@tests $spaces:ident $($kind:ident $module:ident: $($check:ident),*;)*) => {$($(
        #[test]
        fn $check() -> $crate::krylith::Result<()> {
            $spaces()?.into_iter().try_for_each(|space| $crate::checks::$check($crate::krylith::Space::erased(&space)))
        }
    )*)*};
    (@calls $space:ident $($kind:ident $module:ident: $($check:ident),*;)*) => {
        $($($crate::checks::$check($space)?;)*)*
    };

    // `$space` is what a check's generic arguments start with.
    (@functions $parent:tt $space:tt $($kind:ident $module:ident: $($check:ident),*;)*) => {$($(
        /// Runs the check of this name for each of its types.
        pub fn $check(space: &Subject) -> Result<()> {
            $crate::suite!(@import $parent $module $check as check);
            $crate::suite!(@$kind space, check, $space)
        }
    )*)*};
    (@import [$($parent:tt)*] $module:ident $check:ident as $alias:ident) => {
        use $crate::$($parent)* $module::$check as $alias;
    };
    (@plain $space:ident, $check:ident, $first:tt) => { $check($space) };
    // Each half has real and complex types and both precisions. Each quarter of the longer list has
    // both index types.
    (@scalars $space:ident, $check:ident, $first:tt) => {
        $crate::suite!(@each $space, $check, $first, [f64] [f32] [Complex32] [Complex64])
    };
    (@indexed $space:ident, $check:ident, $first:tt) => {
        $crate::suite!(@each $space, $check, $first, [f64, i32] [f32, i32] [Complex32, i32] [Complex64, i32]
            [f32, i64] [f64, i64] [Complex64, i64] [Complex32, i64])
    };
    (@indices $space:ident, $check:ident, $first:tt) => {
        $crate::suite!(@each $space, $check, $first, [i32] [i64])
    };
    // For what is written once for all types: two that have nothing in common.
    (@opposites $space:ident, $check:ident, $first:tt) => {
        $crate::suite!(@each $space, $check, $first, [f64, i32] [Complex32, i64])
    };
    (@singles $space:ident, $check:ident, $first:tt) => {
        $crate::suite!(@each $space, $check, $first, [f32] [Complex32])
    };
    (@fields $space:ident, $check:ident, $first:tt) => {
        $crate::suite!(@each $space, $check, $first, [f64] [Complex32])
    };
    // The first has the types of the published cases, so that they need no other kernels.
    (@reals $space:ident, $check:ident, $first:tt) => {
        $crate::suite!(@each $space, $check, $first, [f64, i64] [f32, i32])
    };
    (@ids $space:ident, $check:ident, $first:tt) => {
        $crate::suite!(@each $space, $check, $first, [i64] [i32])
    };
    (@once $space:ident, $check:ident, $first:tt) => {
        $crate::suite!(@each $space, $check, $first, [])
    };
    (@each $space:ident, $check:ident, $first:tt, $($types:tt)*) => {
        for_types($space, &[$((stringify!($types), $crate::suite!(@instance $check $first $types))),*])
    };
    (@instance $check:ident [$($first:ty)?] [$($type:ty),*]) => { $check::<$($first,)? $($type),*> };
}

with_checks!(core suite! @functions [] [Subject]);
with_checks!(algebra suite! @functions [algebra::] []);
with_checks!(graphs suite! @functions [graphs::] []);
with_checks!(preconditioners suite! @functions [] []);
with_checks!(toolbox suite! @functions [toolbox::] []);
with_checks!(gnn suite! @functions [gnn::] []);
with_checks!(batched suite! @functions [batched::] []);
with_checks!(kernels suite! @functions [kernels::] []);
