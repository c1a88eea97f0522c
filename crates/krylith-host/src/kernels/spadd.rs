//! `α·A + β·B`, by merging rows. Which of two columns is the lesser cannot be predicted, so the
//! merges do not branch on it.

use std::hint::select_unpredictable;
use std::mem::MaybeUninit;

use krylith_core::backend::{Disjoint, Made, MatrixArgs, NewGraph, Outcome, Spadd, alloc};
use krylith_core::{Index, Scalar};

use super::Native;
use super::crs::Crs;
use super::new_rows::{accumulate, written};
use super::strided::scaled;

/// The number of columns that two sorted rows share. Comparing all pairs of two blocks vectorises,
/// and moves on a block at a time.
fn shared<I: Index>(mut a: &[I], mut b: &[I]) -> usize {
    const BLOCK: usize = 4;
    let mut count = 0;
    while let (Some(ours), Some(theirs)) = (a.first_chunk::<BLOCK>(), b.first_chunk::<BLOCK>()) {
        let matches = ours
            .map(|one| theirs.iter().fold(0u32, |found, &other| found | u32::from(one == other)));
        count += matches.iter().sum::<u32>() as usize;
        let (last, other_last) = (ours[BLOCK - 1], theirs[BLOCK - 1]);
        (a, b) = (
            &a[BLOCK * usize::from(last <= other_last)..],
            &b[BLOCK * usize::from(other_last <= last)..],
        );
    }
    while let (Some(one), Some(other)) = (a.first(), b.first()) {
        count += usize::from(one == other);
        (a, b) = (&a[usize::from(one <= other)..], &b[usize::from(other <= one)..]);
    }
    count
}

/// A coefficient, and a row's columns and values.
type Term<'a, T, I> = (T, &'a [I], &'a [T]);

/// Writes all of `columns` and `values`, which are as long as the union of the two rows.
fn merge<T: Scalar, I: Index>(
    [a, b]: [Term<'_, T, I>; 2],
    columns: &mut [MaybeUninit<I>],
    values: &mut [MaybeUninit<T>],
) {
    let (mut i, mut j) = (0, 0);
    let mut slots = columns.iter_mut().zip(values);
    let (a_values, b_values) = (&a.2[..a.1.len()], &b.2[..b.1.len()]);
    while i < a.1.len()
        && j < b.1.len()
        && let Some((column, value)) = slots.next()
    {
        let takes_a = a.1[i] <= b.1[j];
        let takes_b = b.1[j] <= a.1[i];
        // Choosing between addresses, unlike between floating-point values, compiles to no branch.
        let zero = &T::ZERO;
        let terms = [scaled(a.0, a_values[i]), scaled(b.0, b_values[j])];
        column.write(a.1[i].min(b.1[j]));
        value.write(
            *select_unpredictable(takes_a, &terms[0], zero)
                + *select_unpredictable(takes_b, &terms[1], zero),
        );
        (i, j) = (i + usize::from(takes_a), j + usize::from(takes_b));
    }
    let (factor, rest, rest_values) = if i < a.1.len() {
        (a.0, &a.1[i..], &a_values[i..])
    } else {
        (b.0, &b.1[j..], &b_values[j..])
    };
    for ((column, value), (&from, &from_value)) in slots.zip(rest.iter().zip(rest_values)) {
        column.write(from);
        value.write(scaled(factor, from_value) + T::ZERO);
    }
}

impl<T: Scalar, I: Index> Spadd<T, I> for Native<()> {
    fn spadd(
        &self,
        [(alpha, a), (beta, b)]: [(T, MatrixArgs<'_, T, I>); 2],
    ) -> Outcome<Made<I, T>> {
        let team = &*self.team;
        let shape = a.graph.shape;
        let (a, b) = (Crs::of(a)?, Crs::of(b)?);
        let mut offsets = alloc::filled(team, shape.0 + 1, I::ZERO)?;
        let lengths = Disjoint::new(&mut offsets[1..]);
        (if a.nnz() < b.nnz() { b } else { a }).share_rows(team, 2, &|rows| {
            // SAFETY: the ranges do not overlap.
            for (length, row) in unsafe { lengths.slice(rows.clone()) }.iter_mut().zip(rows) {
                let (a, b) = (a.columns_of(row), b.columns_of(row));
                *length = I::from_usize(a.len() + b.len() - shared(a, b));
            }
        });
        let longest = accumulate(shape, &mut offsets)?;
        let c = Crs::<(), I> { cols: shape.1, offsets: &offsets, columns: &[], values: &[] };
        let entries = offsets[shape.0].to_usize();
        // SAFETY: ranges of rows share no entries, each merge fills its row, and the union of
        // sorted rows is sorted.
        unsafe {
            let (columns, (values, ())) = written(entries, |columns| {
                written(entries, |values| {
                    c.share_rows(team, 2, &|rows| {
                        for row in rows {
                            let terms = [(alpha, a), (beta, b)]
                                .map(|(factor, m)| (factor, m.columns_of(row), m.values_of(row)));
                            merge(
                                terms,
                                columns.part(c.entries(row..row + 1)),
                                values.part(c.entries(row..row + 1)),
                            );
                        }
                    });
                    Ok(())
                })
            })?;
            Ok((NewGraph::new(shape, offsets, columns, longest), values.into()))
        }
    }
}
