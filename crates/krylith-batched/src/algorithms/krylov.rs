//! Krylov methods for matrices that share a pattern.
//!
//! A *cycle* starts from the true residual, scaled to length 1, and runs until each problem has met
//! its goal by the method's own estimate, or cannot go on. Only the next true residual declares one
//! converged. A problem that waits for the others in its pack is masked, and so has the bits that
//! it has alone.
//!
//! The *equilibrated* residual has each row divided by that row's largest entry, so it does not
//! depend on the units of the equations. Where those differ much, BiCGStab and GMRES solve the
//! equilibrated system, and CG, which must keep its symmetry, takes the scaling as its
//! preconditioner.

use krylith_core::kernel::Value;
use krylith_core::{Index, Real, Scalar, kernel};

use super::elements::*;
use super::sparse::{Pattern, index_at, spmv};
use super::triangular::{UPPER, substitute};
use crate::engine::crew::{ALONE, Crew, greatest, sync};
use crate::engine::pack::*;
use crate::engine::panel::*;
use crate::status::*;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Method {
    Cg,
    Bicgstab,
    Gmres,
}

#[derive(Clone, Copy, Value)]
#[repr(C)]
pub(crate) struct Settings<R> {
    pub(crate) rtol: R,
    pub(crate) atol: R,
    pub(crate) restart: usize,
    pub(crate) max_iterations: u32,
    pub(crate) uses_jacobi: bool,
    pub(crate) keeps_symmetry: bool,
}

/// One pack's matrices, solutions and workspace.
#[derive(Clone, Copy, Value)]
#[repr(C)]
pub(crate) struct System<T, I, const W: usize> {
    pub(crate) pattern: Pattern<I>,
    pub(crate) values: Panel<T, W>,
    pub(crate) x: Panel<T, W>,
    /// A column of [`workspace`] elements.
    pub(crate) work: Panel<T, W>,
}

/// The first work vectors: the preconditioner's diagonal, the residual, a preconditioned vector,
/// the reciprocal of each row's largest entry, and the factors by which a cycle scales the rows.
/// Those are all 1 unless the problem is badly scaled.
const WEIGHTS: usize = 0;
const RESIDUAL: usize = 1;
const WEIGHTED: usize = 2;
const EQUILIBRATION: usize = 3;
const ROW_SCALES: usize = 4;
const OTHERS: usize = 5;

/// The elements that each problem of `n` unknowns needs.
pub(crate) fn workspace(method: Method, n: usize, restart: usize) -> usize {
    match method {
        Method::Cg => n * (OTHERS + 1),
        Method::Bicgstab => n * (OTHERS + 4),
        Method::Gmres => n * (OTHERS + restart + 1) + (restart + 1) * (restart + 3),
    }
}

#[kernel::function]
fn work_vector<T: Scalar, I: Index, const W: usize>(
    system: System<T, I, W>,
    k: usize,
) -> Panel<T, W> {
    block(system.work, [k * system.x.rows, 0], [system.x.rows, 1])
}

/// Where each problem stands in a cycle.
#[derive(Clone, Copy, Value)]
#[repr(C)]
pub(crate) struct Progress<R, const W: usize> {
    /// The length of the scaled true residual at its start, and after the last cycle that of the
    /// residual itself.
    pub(crate) length: [R; W],
    /// The lengths of a residual and of an equilibrated residual that are small enough.
    target: [R; W],
    equilibrated_target: [R; W],
    /// The factor by which the cycle must shrink its residual.
    goal: [R; W],
    pub(crate) iterations: [u32; W],
    pub(crate) codes: [u32; W],
    is_active: [bool; W],
    /// Whether any problem of the pack is badly scaled.
    scales_rows: bool,
}

/// Counts an iteration for each active problem, and stops those that it is not `sound` for. They
/// have broken down if a new cycle would not help.
#[kernel::function]
fn begin<R: Real, const W: usize>(
    progress: &mut Progress<R, W>,
    is_sound: [bool; W],
    is_hopeless: bool,
) {
    for k in 0..lanes::<W>() {
        if progress.is_active[k] {
            progress.iterations[k] += 1;
            progress.is_active[k] = is_sound[k];
            progress.codes[k] = if is_hopeless && !is_sound[k] { BREAKDOWN } else { DONE };
        }
    }
}

/// Stops each problem that has met its goal by this estimate, or has had its iterations.
#[kernel::function]
fn end<R: Real, const W: usize>(progress: &mut Progress<R, W>, estimate: [R; W], most: u32) {
    for k in 0..lanes::<W>() {
        progress.is_active[k] &= (estimate[k] > progress.goal[k]) & (progress.iterations[k] < most);
    }
}

#[kernel::function]
fn are_usable<T: Scalar, const W: usize>(a: [T; W]) -> [bool; W] {
    select(are_zero(a), [false; W], are_finite(a))
}

/// Sets the weighted vector to the preconditioner times `x`, and returns it.
#[kernel::function]
unsafe fn precondition<T: Scalar, I: Index, const W: usize>(
    crew: Crew,
    system: System<T, I, W>,
    x: Panel<T, W>,
) -> Panel<T, W> {
    let (weights, z) = (work_vector(system, WEIGHTS), work_vector(system, WEIGHTED));
    for i in (crew.rank..x.rows).step_by(crew.size) {
        set(z, i, 0, times(get(weights, i, 0), get(x, i, 0)));
    }
    sync(crew);
    z
}

/// Sets `y` to `x` with each row multiplied by a real work vector. `y` may be `x` itself.
#[kernel::function]
unsafe fn scale_rows<T: Scalar, I: Index, const W: usize>(
    crew: Crew,
    system: System<T, I, W>,
    factors: usize,
    [x, y]: [Panel<T, W>; 2],
) {
    for i in (crew.rank..x.rows).step_by(crew.size) {
        set(y, i, 0, scaled(get(x, i, 0), real_parts(get(work_vector(system, factors), i, 0))));
    }
    sync(crew);
}

/// `y = A·x`, perhaps with the cycle's scaling of the rows.
#[kernel::function]
unsafe fn apply<T: Scalar, I: Index, const W: usize>(
    crew: Crew,
    system: System<T, I, W>,
    scales_rows: bool,
    x: Panel<T, W>,
    y: Panel<T, W>,
) {
    spmv(crew, [T::ONE, T::ZERO], false, system.pattern, [system.values, x, y]);
    if scales_rows {
        scale_rows(crew, system, ROW_SCALES, [y, y]);
    }
}

/// Adds `step·direction`, in the cycle's units, to the solutions that `mask` names.
#[kernel::function]
unsafe fn advance<T: Scalar, const W: usize>(
    crew: Crew,
    (mask, length): ([bool; W], [T::Real; W]),
    step: [T; W],
    direction: Panel<T, W>,
    x: Panel<T, W>,
) {
    for i in (crew.rank..x.rows).step_by(crew.size) {
        let old = get(x, i, 0);
        set(
            x,
            i,
            0,
            select(mask, plus(old, scaled(times(step, get(direction, i, 0)), length)), old),
        );
    }
    sync(crew);
}

/// The length of a vector whose squares are in range.
#[kernel::function]
unsafe fn length_of<T: Scalar, const W: usize>(crew: Crew, x: Panel<T, W>) -> [T::Real; W] {
    roots(real_parts(dot(crew, x, x)))
}

/// Hestenes and Stiefel, 1952.
#[kernel::function]
pub(crate) unsafe fn cg<T: Scalar, I: Index, const W: usize>(
    crew: Crew,
    system: System<T, I, W>,
    Settings { max_iterations: most, .. }: Settings<T::Real>,
    progress: &mut Progress<T::Real, W>,
) {
    let (r, p) = (work_vector(system, RESIDUAL), work_vector(system, OTHERS));
    let z = precondition(crew, system, r);
    copy(crew, false, z, p);
    let mut rho = dot(crew, r, z);
    while any(progress.is_active) {
        apply(crew, system, false, p, z);
        let alpha = over(rho, dot(crew, p, z));
        let is_positive = exceeds(real_parts(alpha), [T::ZERO.re(); W]);
        begin(progress, select(is_positive, are_finite(alpha), is_positive), true);
        advance(crew, (progress.is_active, progress.length), alpha, p, system.x);
        axpy(crew, negated(alpha), z, r);
        if progress.scales_rows {
            scale_rows(crew, system, ROW_SCALES, [r, z]);
        }
        end(progress, length_of(crew, if progress.scales_rows { z } else { r }), most);
        let next = dot(crew, r, precondition(crew, system, r));
        scale(crew, over(next, rho), p);
        axpy(crew, [T::ONE; W], z, p);
        rho = next;
    }
}

/// Van der Vorst, 1992, preconditioned on the right.
#[kernel::function]
pub(crate) unsafe fn bicgstab<T: Scalar, I: Index, const W: usize>(
    crew: Crew,
    system: System<T, I, W>,
    Settings { max_iterations: most, .. }: Settings<T::Real>,
    progress: &mut Progress<T::Real, W>,
) {
    let (r, shadow, p) = (
        work_vector(system, RESIDUAL),
        work_vector(system, OTHERS),
        work_vector(system, OTHERS + 1),
    );
    let (v, t) = (work_vector(system, OTHERS + 2), work_vector(system, OTHERS + 3));
    copy(crew, false, r, shadow);
    copy(crew, false, r, p);
    let mut rho = dot(crew, shadow, r);
    let mut is_first = true;
    while any(progress.is_active) {
        let z = precondition(crew, system, p);
        apply(crew, system, progress.scales_rows, z, v);
        let alpha = over(rho, dot(crew, shadow, v));
        begin(progress, are_usable(alpha), is_first);
        advance(crew, (progress.is_active, progress.length), alpha, z, system.x);
        axpy(crew, negated(alpha), v, r);
        end(progress, length_of(crew, r), u32::MAX);

        apply(crew, system, progress.scales_rows, precondition(crew, system, r), t);
        let omega = over(dot(crew, t, r), dot(crew, t, t));
        progress.is_active = select(are_usable(omega), progress.is_active, [false; W]);
        advance(crew, (progress.is_active, progress.length), omega, z, system.x);
        axpy(crew, negated(omega), t, r);
        end(progress, length_of(crew, r), most);

        let next = dot(crew, shadow, r);
        axpy(crew, negated(omega), v, p);
        scale(crew, times(over(next, rho), over(alpha, omega)), p);
        axpy(crew, [T::ONE; W], r, p);
        (rho, is_first) = (next, false);
    }
}

/// Applies the rotation `[c̄ s̄; −s c]` to elements `i` and `i + 1` of a column.
#[kernel::function]
unsafe fn turn<T: Scalar, const W: usize>(c: [T; W], s: [T; W], x: Panel<T, W>, i: usize) {
    let (upper, lower) = (get(x, i, 0), get(x, i + 1, 0));
    set(x, i, 0, plus(times(conj(c), upper), times(conj(s), lower)));
    set(x, i + 1, 0, minus(times(c, lower), times(s, upper)));
}

/// Makes column `j` of the Hessenberg matrix triangular. After the last of those come the rotations
/// and the right-hand side. One thread does this.
#[kernel::function]
unsafe fn triangulate<T: Scalar, const W: usize>(small: Panel<T, W>, j: usize) {
    let h = column(small, 0, j);
    let m = small.rows - 1;
    for i in 0..j {
        turn(get(small, i, m), get(small, i, m + 1), h, i);
    }
    let length = from_reals::<T, W>(norm(ALONE, block(h, [j, 0], [2, 1])));
    let (c, s) = (over(get(h, j, 0), length), over(get(h, j + 1, 0), length));
    set(small, j, m, c);
    set(small, j, m + 1, s);
    set(small, j + 1, m + 2, [T::ZERO; W]);
    turn(c, s, h, j);
    turn(c, s, column(small, 0, m + 2), j);
}

/// Saad and Schultz, 1986, preconditioned on the right. A problem that has stopped gets columns of
/// the identity, and no part of them in its solution.
#[kernel::function]
pub(crate) unsafe fn gmres<T: Scalar, I: Index, const W: usize>(
    crew: Crew,
    system: System<T, I, W>,
    Settings { restart: m, max_iterations: most, .. }: Settings<T::Real>,
    progress: &mut Progress<T::Real, W>,
) {
    let tail = rest(system.work, (OTHERS + m + 1) * system.x.rows, 0);
    let small = Panel::<T, W> {
        start: tail.start,
        rows: m + 1,
        cols: m + 3,
        row_step: tail.row_step,
        col_step: (m + 1) * tail.row_step,
    };
    let g = column(small, 0, m + 2);
    let zeros = [T::ZERO; W];
    let has_moved = progress.is_active;
    copy(crew, false, work_vector(system, RESIDUAL), work_vector(system, OTHERS));
    set_diagonal(crew, T::ONE, g);
    let mut j = 0;
    while j < m && any(progress.is_active) {
        let (v, w) = (work_vector(system, OTHERS + j), work_vector(system, OTHERS + j + 1));
        apply(crew, system, progress.scales_rows, precondition(crew, system, v), w);
        for i in 0..j + 2 {
            let basis = work_vector(system, OTHERS + i);
            let along =
                if i <= j { dot(crew, basis, w) } else { from_reals::<T, W>(norm(crew, w)) };
            if crew.rank == 0 {
                set(small, i, j, along);
            }
            if i <= j {
                axpy(crew, negated(along), basis, w);
            } else {
                scale(crew, over([T::ONE; W], as_divisors(along)), w);
            }
        }
        if crew.rank == 0 {
            triangulate(small, j);
        }
        sync(crew);
        begin(progress, are_usable(get(small, j, j)), j == 0);
        let is_used = progress.is_active;
        let estimate = sizes(get(g, j + 1, 0));
        sync(crew);
        for i in (crew.rank..j + 1).step_by(crew.size) {
            set(
                small,
                i,
                j,
                select(is_used, get(small, i, j), [if i == j { T::ONE } else { T::ZERO }; W]),
            );
        }
        if crew.rank == 0 {
            set(g, j, 0, select(is_used, get(g, j, 0), zeros));
        }
        sync(crew);
        end(progress, estimate, most);
        j += 1;
    }
    substitute(crew, UPPER, ALL, block(small, [0, 0], [j, j]), block(g, [0, 0], [j, 1]));
    let sum = work_vector(system, RESIDUAL);
    for i in (crew.rank..sum.rows).step_by(crew.size) {
        let mut total = zeros;
        for k in 0..j {
            let term = times(get(g, k, 0), get(work_vector(system, OTHERS + k), i, 0));
            total = select(are_zero(get(g, k, 0)), total, plus(total, term));
        }
        set(sum, i, 0, total);
    }
    advance(
        crew,
        (has_moved, progress.length),
        [T::ONE; W],
        precondition(crew, system, sum),
        system.x,
    );
}

/// Sets the equilibration and the cycles' scaling of the rows. Returns about the largest entry of
/// the scaled matrix, and which problems are badly scaled.
#[kernel::function]
unsafe fn find_row_scales<T: Scalar, I: Index, const W: usize>(
    crew: Crew,
    system: System<T, I, W>,
) -> ([T::Real; W], [bool; W]) {
    /// Rows whose largest entries are within this factor are left as they are.
    const SPREAD: f64 = 16.0;
    let (equilibration, scales) =
        (work_vector(system, EQUILIBRATION), work_vector(system, ROW_SCALES));
    let pattern = system.pattern;
    let ones = [T::ONE.re(); W];
    let largest = unit_of(crew, system.values);
    let mut most = over(ones, largest);
    for i in (crew.rank..scales.rows).step_by(crew.size) {
        let mut size = [T::ZERO.re(); W];
        for k in index_at(pattern.offsets, i)..index_at(pattern.offsets, i + 1) {
            size = greater(size, sizes(get(system.values, k, 0)));
        }
        let reciprocal = over(ones, select(are_zero(size), largest, within_range(size)));
        set(equilibration, i, 0, from_reals::<T, W>(reciprocal));
        most = greater(most, reciprocal);
    }
    most = greatest(crew, most);
    let is_bad = exceeds(times(largest, most), [<T::Real as Scalar>::from_f64(SPREAD); W]);
    // The geometric mean of the extremes keeps the scales in range.
    let unit = select(is_bad, over(roots(largest), roots(most)), largest);
    for i in (crew.rank..scales.rows).step_by(crew.size) {
        set(scales, i, 0, select(is_bad, scaled(get(equilibration, i, 0), unit), [T::ONE; W]));
    }
    sync(crew);
    (unit, is_bad)
}

/// Sets the preconditioner's diagonal. Without Jacobi it divides by `unit`, which keeps products in
/// range.
#[kernel::function]
unsafe fn find_weights<T: Scalar, I: Index, const W: usize>(
    crew: Crew,
    system: System<T, I, W>,
    Settings { uses_jacobi, keeps_symmetry, .. }: Settings<T::Real>,
    unit: [T::Real; W],
) -> [u32; W] {
    let weights = work_vector(system, WEIGHTS);
    let pattern = system.pattern;
    let ones = [T::ONE.re(); W];
    for i in (crew.rank..weights.rows).step_by(crew.size) {
        let scale = real_parts(get(work_vector(system, ROW_SCALES), i, 0));
        let plain = from_reals::<T, W>(over(unit, if keeps_symmetry { scale } else { ones }));
        let mut divisor = if uses_jacobi { [T::ZERO; W] } else { plain };
        for k in index_at(pattern.offsets, i)..index_at(pattern.offsets, i + 1) {
            if uses_jacobi && index_at(pattern.columns, k) == i {
                divisor =
                    scaled(get(system.values, k, 0), if keeps_symmetry { ones } else { scale });
            }
        }
        set(weights, i, 0, over([T::ONE; W], divisor));
    }
    sync(crew);
    let mut codes = require_finite(crew, [DONE; W], system.values);
    if any(have_failed(require_finite(crew, codes, weights))) {
        for i in 0..weights.rows {
            codes = require(codes, are_finite(get(weights, i, 0)), at_column(SINGULAR, i));
        }
    }
    codes
}

/// The length of `x` with each row multiplied by a real work vector. It overwrites the weighted
/// vector.
#[kernel::function]
unsafe fn scaled_norm<T: Scalar, I: Index, const W: usize>(
    crew: Crew,
    system: System<T, I, W>,
    factors: usize,
    x: Panel<T, W>,
) -> [T::Real; W] {
    let z = work_vector(system, WEIGHTED);
    scale_rows(crew, system, factors, [x, z]);
    norm(crew, z)
}

/// Sets out to make each residual at most `atol`, or at most `rtol` times `b` both as it is and
/// equilibrated.
#[kernel::function]
pub(crate) unsafe fn start<T: Scalar, I: Index, const W: usize>(
    crew: Crew,
    system: System<T, I, W>,
    settings: Settings<T::Real>,
    b: Panel<T, W>,
) -> Progress<T::Real, W> {
    let length = norm(crew, b);
    let rtol = [settings.rtol; W];
    let (unit, is_badly_scaled) = find_row_scales(crew, system);
    let target = times(rtol, length);
    let equilibrated_target = times(rtol, scaled_norm(crew, system, EQUILIBRATION, b));
    let codes = require(find_weights(crew, system, settings, unit), are_finite(length), NOT_FINITE);
    for i in (crew.rank..b.rows).step_by(crew.size) {
        set(system.x, i, 0, select(are_zero(length), [T::ZERO; W], get(system.x, i, 0)));
    }
    Progress {
        length,
        target,
        equilibrated_target,
        goal: target,
        iterations: [0u32; W],
        codes,
        is_active: [false; W],
        scales_rows: any(is_badly_scaled),
    }
}

/// Judges each problem by its true residual, and prepares a cycle if any needs one.
#[kernel::function]
pub(crate) unsafe fn needs_cycle<T: Scalar, I: Index, const W: usize>(
    crew: Crew,
    system: System<T, I, W>,
    settings: Settings<T::Real>,
    b: Panel<T, W>,
    progress: &mut Progress<T::Real, W>,
) -> bool {
    let r = work_vector(system, RESIDUAL);
    copy(crew, false, b, r);
    spmv(crew, [-T::ONE, T::ONE], false, system.pattern, [system.values, system.x, r]);
    progress.length = norm(crew, r);
    progress.codes = require(progress.codes, are_finite(progress.length), NOT_FINITE);
    let equilibrated = scaled_norm(crew, system, EQUILIBRATION, r);
    progress.codes = require(progress.codes, are_finite(equilibrated), NOT_FINITE);
    for k in 0..lanes::<W>() {
        let is_short = progress.codes[k] == DONE
            && progress.length[k] > settings.atol
            && (progress.length[k] > progress.target[k]
                || equilibrated[k] > progress.equilibrated_target[k]);
        progress.is_active[k] = is_short && progress.iterations[k] < settings.max_iterations;
        if is_short && !progress.is_active[k] {
            progress.codes[k] = NOT_CONVERGED;
        }
    }
    if !any(progress.is_active) {
        return false;
    }
    let length = within_range(progress.length);
    let relative = lesser(
        over(progress.target, length),
        over(progress.equilibrated_target, within_range(equilibrated)),
    );
    (progress.goal, progress.length) =
        (greater(relative, over([settings.atol; W], length)), length);
    if progress.scales_rows {
        progress.length = within_range(scaled_norm(crew, system, ROW_SCALES, r));
        if !settings.keeps_symmetry {
            copy(crew, false, work_vector(system, WEIGHTED), r);
        }
    }
    scale(crew, from_reals::<T, W>(over([T::ONE.re(); W], progress.length)), r);
    true
}
