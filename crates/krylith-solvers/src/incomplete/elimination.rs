//! The values of factors whose pattern is known, row by row (Saad, 2003, section 10.3). A row takes
//! its terms in the order of their columns, so neither the schedule nor the space changes any bits.

use krylith_core::algorithm::graphs::find;
use krylith_core::algorithm::{
    LONG_ROW, STRETCHES, longest_row, reduce_later, stretch, stretch_count, stretches_for,
};
use krylith_core::kernel::{
    All, Crs, Graph, Min, Scratch, Segment, Sum, Team, Unsynced, parallel_for,
};
use krylith_core::{
    CrsGraph, CrsMatrix, CrsRef, Index, Real, Result, Scalar, Space, Vector, bail, ensure, kernel,
    sparse,
};

use super::levels::Levels;
use super::order::Order;

/// What a search for a bad row gives if there is none.
const NO_ROW: usize = usize::MAX;

/// Zero if it is not stored.
#[kernel::function]
pub(super) fn entry_of<T: Scalar, I: Index>(a: &Crs<T, I>, i: usize, j: usize) -> T {
    let place = find(a.columns(i), j);
    if place < a.columns(i).len() { a.values(i)[place] } else { T::ZERO }
}

#[kernel]
fn locate_diagonal<I: Index>(i: usize, position: &mut I, graph: &Graph<I>) {
    let place = find(graph.columns(i), i);
    assert!(place < graph.columns(i).len());
    *position = I::from_usize(graph.start(i) + place);
}

/// Sets a row of the factors to the matrix's, with its diagonal entry moved away from zero by
/// `shift` times its own size for Cholesky, and otherwise times that of the row. Returns the
/// matrix's row if that is not finite.
#[kernel]
fn load_row<T: Scalar, I: Index>(
    team: &mut Team,
    size: &mut T::Real,
    factors: &[Unsynced<T>],
    pattern: &Graph<I>,
    a: &Crs<T, I>,
    old_rows: &[I],
    new_columns: &[I],
    (shift, is_cholesky, stretches): (T::Real, bool, usize),
) -> usize {
    let (i, zero, stretches) = (team.index(), T::ZERO.re(), stretch_count(stretches));
    let old = if old_rows.is_empty() { i } else { old_rows[i].to_usize() };
    let (columns, values, stored) = (a.columns(old), a.values(old), pattern.columns(i));
    let row = &factors[pattern.start(i)..pattern.start(i) + stored.len()];
    // SAFETY: this team alone has the row, and each of its threads has its own places.
    team.for_each(0..row.len(), |place| unsafe { row[place].write(T::ZERO) });
    let (norm, is_finite) = team.reduce(0..stretches, (Sum, All), |s| {
        let [first, end] = stretch(s, stretches, [0, columns.len()]);
        let (mut next, mut norm, mut is_finite) = (0, zero, true);
        for k in first..end {
            let column = if new_columns.is_empty() {
                columns[k]
            } else {
                new_columns[columns[k].to_usize()]
            };
            let place = if next < stored.len() && stored[next] == column {
                next
            } else {
                find(stored, column.to_usize())
            };
            if place < stored.len() {
                // SAFETY: no other entry of the matrix's row has this column.
                unsafe { row[place].write(values[k]) };
                next = place + 1;
            }
            is_finite &= values[k].is_finite();
            norm += values[k].re().abs() + values[k].im().abs();
        }
        (norm, is_finite)
    });
    let place = find(stored, i);
    // SAFETY: this team alone has the row.
    let mut diagonal = unsafe { row[place].read() };
    if shift > zero {
        let step = shift
            * if is_cholesky {
                diagonal.re()
            } else if diagonal.re() < zero {
                -norm
            } else {
                norm
            };
        diagonal += T::from_real(step);
    }
    // SAFETY: as above.
    unsafe { row[place].write(diagonal) };
    *size = norm + diagonal.abs();
    if is_finite { NO_ROW } else { old }
}

/// The first place from `start` whose column is at least `bound`, or else `end`. It gallops, so
/// that a long row costs little beside a short one.
#[kernel::function]
pub(super) fn skip_below<I: Index>(columns: &[I], [start, end]: [usize; 2], bound: I) -> usize {
    let mut place = start;
    let mut stride = 1;
    while place < end && columns[place] < bound {
        let leaps = place + stride < end && columns[place + stride] < bound;
        (place, stride) = if leaps { (place + stride + 1, 2 * stride) } else { (place + 1, 1) };
    }
    place
}

/// The first places in two stretches that have the same column. If there are none, the first is its
/// stretch's end.
#[kernel::function]
fn first_shared<I: Index>(columns: &[I], ours: [usize; 2], theirs: [usize; 2]) -> (usize, usize) {
    let mut p = ours[0];
    let mut q = theirs[0];
    while p < ours[1] && q < theirs[1] {
        if columns[p] == columns[q] {
            return (p, q);
        } else if columns[p] < columns[q] {
            p = skip_below(columns, [p + 1, ours[1]], columns[q]);
        } else {
            q = skip_below(columns, [q + 1, theirs[1]], columns[p]);
        }
    }
    (ours[1], q)
}

/// Each multiplier takes its multiple of a row of `U` from the rest of its own row.
#[kernel]
fn eliminate_lu<T: Scalar, I: Index>(
    team: &mut Team,
    first: &I,
    end: &I,
    values: &[Unsynced<T>],
    offsets: &[I],
    columns: &[I],
    diagonals: &[I],
    stretches: usize,
) {
    let stretches = stretch_count(stretches);
    for i in first.to_usize()..end.to_usize() {
        let our_end = offsets[i + 1].to_usize();
        for entry in offsets[i].to_usize()..diagonals[i].to_usize() {
            let k = columns[entry].to_usize();
            let (pivot, their_end) = (diagonals[k].to_usize(), offsets[k + 1].to_usize());
            // SAFETY: only this team writes row `i`, and row `k` is its own or of an earlier level.
            // The stretches of row `k` have no column in common.
            unsafe {
                let multiplier = values[entry].read().quotient(values[pivot].read());
                values[entry].write(multiplier);
                team.for_each(0..stretches, |s| {
                    let [mut q, stretch_end] = stretch(s, stretches, [pivot + 1, their_end]);
                    let mut p = entry + 1;
                    loop {
                        (p, q) = first_shared(columns, [p, our_end], [q, stretch_end]);
                        if p == our_end {
                            break;
                        }
                        values[p].write(values[p].read() - multiplier * values[q].read());
                        (p, q) = (p + 1, q + 1);
                    }
                });
            }
        }
    }
}

/// `start`, less the inner product of two stretches of rows.
///
/// # Safety
///
/// Nothing may write them meanwhile.
#[kernel::function]
unsafe fn less_inner_product<T: Scalar, I: Index>(
    start: T,
    values: &[Unsynced<T>],
    columns: &[I],
    ours: [usize; 2],
    theirs: [usize; 2],
) -> T {
    let (mut p, mut q, mut rest) = (ours[0], theirs[0], start);
    loop {
        (p, q) = first_shared(columns, [p, ours[1]], [q, theirs[1]]);
        if p == ours[1] {
            return rest;
        }
        // SAFETY: the caller's promise.
        rest -= unsafe { values[p].read() * values[q].read().conj() };
        (p, q) = (p + 1, q + 1);
    }
}

/// Each entry loses the inner product of the two rows left of it. A pivot that is not positive
/// becomes zero. If the matrix has a long row, there are `partials`, and every space takes the
/// inner products in stretches.
#[kernel]
fn eliminate_cholesky<T: Scalar, I: Index>(
    team: &mut Team,
    first: &I,
    end: &I,
    partials: &mut Segment<T>,
    values: &[Unsynced<T>],
    offsets: &[I],
    columns: &[I],
    diagonals: &[I],
) {
    for i in first.to_usize()..end.to_usize() {
        // In a long row each term costs a search, so short stretches lose little.
        let is_long = (diagonals[i] - offsets[i]).to_usize() > STRETCHES;
        let shortest_stretch_bits = if is_long { 1u32 } else { 4u32 };
        for entry in offsets[i].to_usize()..=diagonals[i].to_usize() {
            let k = columns[entry].to_usize();
            let (ours, pivot) = ([offsets[i].to_usize(), entry], diagonals[k].to_usize());
            let theirs = [offsets[k].to_usize(), pivot];
            // SAFETY: only this team writes row `i`, and row `k` is its own or of an earlier level.
            unsafe {
                let mut rest = values[entry].read();
                let count = partials.len().min((pivot - theirs[0]) >> shortest_stretch_bits);
                if count > 1 {
                    team.update(0..count, partials, |s, partial| {
                        let part = stretch(s, count, theirs);
                        *partial = less_inner_product(T::ZERO, values, columns, ours, part);
                    });
                    for s in 0..count {
                        rest += partials[s];
                    }
                } else {
                    let start = rest;
                    rest = team.reduce(0..1usize, Sum, |_| {
                        less_inner_product(start, values, columns, ours, theirs)
                    });
                }
                values[entry].write(if k < i {
                    rest.quotient(values[pivot].read())
                } else {
                    T::from_real(rest.re().max(T::ZERO.re()).sqrt())
                });
            }
        }
    }
}

/// Returns the row if it is not finite, or if the rounding of the terms taken from its pivot
/// exceeds what is left of that, or the whole row as it was.
#[kernel]
fn check_row<T: Scalar, I: Index>(
    team: &mut Team,
    size: &T::Real,
    factors: &Crs<T, I>,
    rounding: T::Real,
    is_cholesky: bool,
) -> usize {
    let (i, zero) = (team.index(), T::ZERO.re());
    let (columns, values) = (factors.columns(i), factors.values(i));
    let (terms, pivot, is_finite) = team.reduce(0..columns.len(), (Sum, Sum, All), |entry| {
        let (k, value) = (columns[entry].to_usize(), values[entry]);
        let size = if is_cholesky {
            value.abs_squared()
        } else if k < i {
            (value * entry_of(factors, k, i)).abs()
        } else if k == i {
            value.abs()
        } else {
            zero
        };
        (if k == i { zero } else { size }, if k == i { size } else { zero }, value.is_finite())
    });
    if is_finite && rounding * terms < pivot.min(*size) { NO_ROW } else { i }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// `L`, whose diagonal is ones, and `U` in one matrix.
    Lu,
    /// `L` alone.
    Cholesky,
}

impl Kind {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Lu => "ilu",
            Self::Cholesky => "incomplete cholesky",
        }
    }
}

/// All that turns a matrix into the values of its factors, with no allocation.
pub(super) struct Elimination<S: Space, T: Scalar, I> {
    pub(super) kind: Kind,
    pub(super) order: Order<S, I>,
    may_shift: bool,
    levels: Levels<S, I>,
    /// The position of each diagonal entry.
    diagonals: Vector<S, I>,
    row_sizes: Vector<S, T::Real>,
}

impl<S: Space, T: Scalar, I: Index> Elimination<S, T, I> {
    /// `graph` is that of the factors, and stores its whole diagonal.
    pub(super) fn new(
        kind: Kind,
        order: Order<S, I>,
        graph: &CrsGraph<S, I>,
        may_shift: bool,
    ) -> Result<Self> {
        let space = graph.space();
        let n = graph.rows();
        let (mut diagonals, row_sizes) = (Vector::zeros(space, n)?, Vector::zeros(space, n)?);
        parallel_for(space, n, locate_diagonal(&mut diagonals, graph).label(kind.name()))?;
        Ok(Self { kind, order, may_shift, levels: Levels::of(graph)?, diagonals, row_sizes })
    }

    /// Returns the shift that it took. It doubles that until no pivot is lost (Manteuffel, 1980),
    /// which a dominant diagonal ensures at last.
    ///
    /// # Safety
    ///
    /// `factors` must be on the graph that this was made for.
    pub(super) unsafe fn run(
        &mut self,
        a: CrsRef<'_, S, T, I>,
        factors: &mut CrsMatrix<S, T, I>,
    ) -> Result<f64> {
        const LEAST_SHIFT: f64 = 1.0 / 1024.0;
        const GREATEST_SHIFT: f64 = 1024.0;
        let mut shift = 0.0;
        // SAFETY: the caller's promise.
        while let Some(row) = unsafe { self.attempt(a, shift, factors)? } {
            if !self.may_shift || shift >= GREATEST_SHIFT {
                let old_rows = &self.order.old_rows;
                let row = if old_rows.is_empty() {
                    row
                } else {
                    old_rows.slice(row..=row)?.to_vec()?[0].to_usize()
                };
                let flaw = if self.kind == Kind::Cholesky { "not positive" } else { "zero" };
                let remedy =
                    if self.may_shift { "and no shift helps" } else { "and shifts are off" };
                bail!(
                    Singular,
                    "{}: the pivot of row {row} is {flaw} or overflows, {remedy}; rows start at 0",
                    self.kind.name()
                );
            }
            shift = LEAST_SHIFT.max(2.0 * shift);
        }
        Ok(shift)
    }

    /// Returns the first row whose pivot is lost.
    ///
    /// # Safety
    ///
    /// As for [`Self::run`].
    unsafe fn attempt(
        &mut self,
        a: CrsRef<'_, S, T, I>,
        shift: f64,
        factors: &mut CrsMatrix<S, T, I>,
    ) -> Result<Option<usize>> {
        let Self { kind, order, levels, diagonals, row_sizes, .. } = self;
        let graph = factors.graph().clone();
        let name = kind.name();
        let is_cholesky = *kind == Kind::Cholesky;
        let space = graph.space();
        let n = graph.rows();
        let shift = T::Real::from_f64(shift);
        // A shift depends on the row's norm, whose bits must not depend on the space.
        let stretches = if shift > T::Real::ZERO { 1 } else { stretches_for(a.graph()) };
        let mut values = factors.values_mut();
        let load = load_row(
            &mut *row_sizes,
            &mut values,
            &graph,
            a,
            &order.old_rows,
            &order.new_columns,
            (shift, is_cholesky, stretches),
        );
        let not_finite = reduce_later(space, n, Min, load.team_size(stretches).label(name))?;

        let (offsets, columns, diagonals) = (graph.offsets(), graph.columns(), &*diagonals);
        let (first, end, stretches) =
            (&levels.first_rows, &levels.end_rows, stretches_for(graph.view()));
        let partials =
            Scratch::new(if longest_row(graph.view()) > LONG_ROW { STRETCHES } else { 0 });
        for runs in levels.starts.windows(2).map(|pair| pair[0]..pair[1]) {
            let values = &mut values;
            if is_cholesky {
                let each =
                    eliminate_cholesky(first, end, partials, values, offsets, columns, diagonals);
                parallel_for(space, runs, each.team_size(stretches).label(name))?;
            } else {
                let each = eliminate_lu(first, end, values, offsets, columns, diagonals, stretches);
                parallel_for(space, runs, each.team_size(stretches).label(name))?;
            }
        }
        let rounding = T::Real::from_f64(16.0) * T::Real::EPSILON;
        let check =
            check_row(&*row_sizes, &*factors, rounding, is_cholesky).teams_for(graph.view());
        let lost_pivot = reduce_later(space, n, Min, check.label(name))?;

        // The input is judged last, so that a GPU is awaited once.
        let is_accepted = !is_cholesky
            || shift > T::Real::ZERO
            || sparse::is_hermitian(a, T::Real::EPSILON.to_f64().sqrt())?;
        let row = not_finite.wait()?;
        ensure!(
            row == NO_ROW,
            InvalidArgument,
            "{name}: row {row} has an entry that is not finite; rows start at 0"
        );
        ensure!(
            is_accepted,
            InvalidArgument,
            "{name}: the matrix is not Hermitian, or stores only one triangle; use ilu"
        );
        Ok(Some(lost_pivot.wait()?).filter(|&row| row != NO_ROW))
    }
}
