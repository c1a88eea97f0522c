//! One sweep of Gauss-Seidel, in parallel.
//!
//! Rows come in *groups*: single rows, clusters or blocks. Groups of one colour have no entries for
//! each other, so they are relaxed at the same time (Kelley and Rajamanickam, 2022). The two-stage
//! form needs no colours: it solves with the triangle by a few steps of Jacobi (Berger-Vergiat and
//! others, 2021).

use std::ops::Range;

use krylith_core::algorithm::graphs::{one_entry_a_row, positions};
use krylith_core::kernel::{Crs, Graph, Unsynced, parallel_for};
use krylith_core::{
    AsVectorMut, CrsGraph, CrsRef, Index, Op, Result, Scalar, Space, Vector, VectorMut, VectorRef,
    blas1, galerkin, kernel,
};
use krylith_graph::{Partition, colour};

use super::Work;

const LABEL: &str = "gauss-seidel";

/// # Safety
///
/// No other item may write an element of `x` that the row has an entry for.
#[kernel::function]
unsafe fn row_residual<T: Scalar, I: Index>(
    i: usize,
    a: &Crs<T, I>,
    b: &[T],
    x: &[Unsynced<T>],
) -> T {
    let (columns, values) = (a.columns(i), a.values(i));
    let mut rest = b[i];
    for k in 0..columns.len() {
        // SAFETY: the caller's promise.
        rest -= values[k] * unsafe { x[columns[k].to_usize()].read() };
    }
    rest
}

#[kernel]
fn relax_rows<T: Scalar, I: Index>(
    _: usize,
    group: &I,
    groups: &Graph<I>,
    x: &[Unsynced<T>],
    a: &Crs<T, I>,
    b: &[T],
    weights: &[T],
    (omega, is_backward): (T::Real, bool),
) {
    let rows = groups.columns(group.to_usize());
    for k in 0..rows.len() {
        let i = rows[if is_backward { rows.len() - 1 - k } else { k }].to_usize();
        // SAFETY: the other groups of this launch have no entry in common with this one.
        unsafe { x[i].write(x[i].read() + (weights[i] * row_residual(i, a, b, x)).scale(omega)) };
    }
}

#[kernel]
fn relax_block<T: Scalar, I: Index>(
    _: usize,
    group: &I,
    groups: &Graph<I>,
    x: &[Unsynced<T>],
    residuals: &[Unsynced<T>],
    a: &Crs<T, I>,
    b: &[T],
    inverse: &Crs<T, I>,
    omega: T::Real,
) {
    let rows = groups.columns(group.to_usize());
    // SAFETY: as above.
    unsafe {
        for k in 0..rows.len() {
            residuals[rows[k].to_usize()].write(row_residual(rows[k].to_usize(), a, b, x));
        }
        for k in 0..rows.len() {
            let i = rows[k].to_usize();
            let mut step = T::ZERO;
            for l in 0..rows.len() {
                step += inverse.values(i)[l] * residuals[rows[l].to_usize()].read();
            }
            x[i].write(x[i].read() + step.scale(omega));
        }
    }
}

/// A step of Jacobi on `(D/ω + L)·g = r`, or on the same with `U`. With no `old` it starts from
/// zero.
#[kernel]
fn triangle_step<T: Scalar, I: Index>(
    i: usize,
    new: &mut T,
    r: &T,
    weight: &T,
    old: &[T],
    a: &Crs<T, I>,
    (omega, is_backward): (T::Real, bool),
) {
    let (columns, values) = (a.columns(i), a.values(i));
    let mut rest = *r;
    for k in 0..if old.is_empty() { 0 } else { columns.len() } {
        let j = columns[k].to_usize();
        if j != i && (j > i) == is_backward {
            rest -= values[k] * old[j];
        }
    }
    *new = (*weight * rest).scale(omega);
}

/// The operands of a sweep.
pub(super) struct System<'a, S, T: Scalar, I> {
    pub(super) a: CrsRef<'a, S, T, I>,
    pub(super) b: VectorRef<'a, S, T>,
    pub(super) omega: T::Real,
    pub(super) is_backward: bool,
}

/// Groups of rows, by colour.
pub(super) struct Schedule<S, I> {
    pub(super) groups: CrsGraph<S, I>,
    /// A row for each colour, whose columns are its groups.
    by_colour: CrsGraph<S, I>,
    /// The offsets of `by_colour`, on the host.
    starts: Vec<I>,
}

impl<S: Space, I: Index> Schedule<S, I> {
    /// Also returns the colour of each group.
    pub(super) fn new<T: Scalar>(
        a: CrsRef<'_, S, T, I>,
        groups: &Partition<S, I>,
    ) -> Result<(Self, Partition<S, I>)> {
        let indicator = groups.indicator::<T>()?;
        let colours = colour(galerkin(Op::Transpose, &indicator, a, &indicator)?.graph())?;
        Self::coloured(groups.members()?, colours)
    }

    /// Each row is a group.
    pub(super) fn of_rows<T: Scalar>(a: CrsRef<'_, S, T, I>) -> Result<(Self, Partition<S, I>)> {
        // SAFETY: group `i` is row `i` of a matrix with this index type.
        let groups = unsafe { one_entry_a_row(positions(a.space(), a.rows())?, a.rows()) }?;
        Self::coloured(groups, colour(a.graph())?)
    }

    /// The sweeps' `unsafe` rests on these being colours of the groups' graph.
    fn coloured(
        groups: CrsGraph<S, I>,
        colours: Partition<S, I>,
    ) -> Result<(Self, Partition<S, I>)> {
        let by_colour = colours.members()?;
        let starts = by_colour.offsets().to_vec()?;
        Ok((Self { groups, starts, by_colour }, colours))
    }

    fn each_colour(
        &self,
        is_backward: bool,
        relax: impl FnMut(Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let mut extents = self.starts.windows(2).map(|pair| pair[0].to_usize()..pair[1].to_usize());
        if is_backward { extents.rev().try_for_each(relax) } else { extents.try_for_each(relax) }
    }

    /// # Safety
    ///
    /// The matrix must have the pattern that this was made for.
    pub(super) unsafe fn sweep_rows<T: Scalar>(
        &self,
        System { a, b, omega, is_backward }: System<'_, S, T, I>,
        weights: &Vector<S, T>,
        x: &mut VectorMut<'_, S, T>,
    ) -> Result<()> {
        self.each_colour(is_backward, |extent| {
            let relax = relax_rows(
                self.by_colour.columns(),
                &self.groups,
                x.view_mut(),
                a,
                b,
                weights,
                (omega, is_backward),
            );
            parallel_for(a.space(), extent, relax.label(LABEL))
        })
    }

    /// # Safety
    ///
    /// As above.
    pub(super) unsafe fn sweep_blocks<T: Scalar>(
        &self,
        System { a, b, omega, is_backward }: System<'_, S, T, I>,
        inverse: CrsRef<'_, S, T, I>,
        x: &mut VectorMut<'_, S, T>,
        residuals: &mut Vector<S, T>,
    ) -> Result<()> {
        self.each_colour(is_backward, |extent| {
            let relax = relax_block(
                self.by_colour.columns(),
                &self.groups,
                x.view_mut(),
                &mut *residuals,
                a,
                b,
                inverse,
                omega,
            );
            parallel_for(a.space(), extent, relax.label(LABEL))
        })
    }
}

/// Adds to `x` what `inner` steps make of the residual, which is in the first work vector.
pub(super) fn sweep_in_two_stages<S: Space, T: Scalar, I: Index>(
    System { a, omega, is_backward, .. }: System<'_, S, T, I>,
    (weights, inner): (&Vector<S, T>, usize),
    x: &mut VectorMut<'_, S, T>,
    [r, new, old]: &mut Work<S, T>,
) -> Result<()> {
    for step in 0..=inner {
        let each = triangle_step(
            &mut *new,
            &*r,
            weights,
            old.slice(..if step == 0 { 0 } else { old.len() })?,
            a,
            (omega, is_backward),
        );
        parallel_for(a.space(), a.rows(), each.label(LABEL))?;
        std::mem::swap(new, old);
    }
    blas1::axpy(T::ONE, old, x)
}
