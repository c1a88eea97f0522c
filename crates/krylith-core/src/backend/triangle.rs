//! The forms of a sparse triangular solve, and its analysis on one thread of the host.

use std::ops::Range;

use super::{ThreadTeam, alloc};
use crate::{Diagonal, Index, Op, Result, Triangle};

/// Which triangular matrix a solve makes of the one that it is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "their types describe them")]
pub struct TriangleOf {
    pub op: Op,
    pub triangle: Triangle,
    pub diagonal: Diagonal,
}

impl TriangleOf {
    /// Whether the unknowns are found from the first to the last.
    pub fn is_forward(self) -> bool {
        (self.triangle == Triangle::Lower) != self.op.transposes()
    }

    /// The places, among the sorted `columns` of a stored row, of the entries in the triangle and
    /// off the diagonal. The second result is where the diagonal entry is, if it is stored.
    #[inline]
    pub fn split<I: Index>(self, row: usize, columns: &[I]) -> (Range<usize>, usize) {
        let before = columns.partition_point(|column| column.to_usize() < row);
        let has_diagonal = columns.get(before).is_some_and(|column| column.to_usize() == row);
        match self.triangle {
            Triangle::Lower => (0..before, before),
            Triangle::Upper => (before + usize::from(has_diagonal)..columns.len(), before),
        }
    }
}

/// The equations of a triangular system as *steps*, each of which needs only the results of earlier
/// ones.
#[derive(Debug)]
#[non_exhaustive]
pub struct StrictTriangle<I> {
    /// The unknown that each step finds.
    pub unknowns: Vec<I>,
    /// Where each step's terms start, and then where the last one's end.
    pub offsets: Vec<I>,
    /// The unknown of each term. Those of a step are in the order of plain substitution.
    pub columns: Vec<I>,
    /// The position of each term's value in the matrix.
    pub positions: Vec<I>,
    /// The position of each step's diagonal entry. It is empty for a diagonal of ones.
    pub diagonals: Vec<I>,
}

impl<I: Index> StrictTriangle<I> {
    /// The steps of plain substitution, for a valid square graph that stores each diagonal entry
    /// that `form` needs.
    pub fn new(
        team: &(dyn ThreadTeam + 'static),
        form: TriangleOf,
        offsets: &[I],
        columns: &[I],
    ) -> Result<Self> {
        let n = offsets.len() - 1;
        // This is its own inverse, so it also gives the step of an unknown.
        let unknown = |step: usize| if form.is_forward() { step } else { n - 1 - step };
        let split = |row: usize| {
            let start = offsets[row].to_usize();
            let (strict, diagonal) = form.split(row, &columns[start..offsets[row + 1].to_usize()]);
            (start + strict.start..start + strict.end, start + diagonal)
        };
        let for_terms = |visit: &mut dyn FnMut(usize, usize, usize)| {
            for row in (0..n).map(unknown) {
                let strict = split(row).0;
                for k in 0..strict.len() {
                    let position =
                        if form.is_forward() { strict.start + k } else { strict.end - 1 - k };
                    match (form.op.transposes(), columns[position].to_usize()) {
                        (false, column) => visit(unknown(row), column, position),
                        (true, column) => visit(unknown(column), row, position),
                    }
                }
            }
        };

        // `ends[s + 1]` is step s's length, then the place for its next term, and at last its end.
        let mut ends = alloc::filled(team, n + 1, I::ZERO)?;
        for_terms(&mut |step, _, _| ends[step + 1] += I::ONE);
        let terms =
            ends[1..].iter_mut().fold(I::ZERO, |start, end| start + std::mem::replace(end, start));
        let mut needed = alloc::filled(team, terms.to_usize(), I::ZERO)?;
        let mut positions = alloc::filled(team, terms.to_usize(), I::ZERO)?;
        for_terms(&mut |step, column, position| {
            let place = ends[step + 1].to_usize();
            (needed[place], positions[place]) = (I::from_usize(column), I::from_usize(position));
            ends[step + 1] += I::ONE;
        });
        let divisors = if form.diagonal == Diagonal::Stored { n } else { 0 };
        Ok(Self {
            unknowns: alloc::from_fn(team, n, |step| I::from_usize(unknown(step)))?,
            offsets: ends,
            columns: needed,
            positions,
            diagonals: alloc::from_fn(team, divisors, |step| {
                I::from_usize(split(unknown(step)).1)
            })?,
        })
    }

    /// The places of some steps' terms.
    #[inline]
    pub fn terms(&self, steps: Range<usize>) -> Range<usize> {
        self.offsets[steps.start].to_usize()..self.offsets[steps.end].to_usize()
    }

    /// The steps by *level*, which is the length of the longest chain of steps that one needs. The
    /// second result is where each level starts in that order, and then where the last one ends.
    pub fn levels(&self, team: &(dyn ThreadTeam + 'static)) -> Result<(Vec<I>, Vec<I>)> {
        let n = self.unknowns.len();
        let mut level_of = alloc::filled(team, n, I::ZERO)?;
        let mut starts = vec![I::ZERO];
        for (step, unknown) in self.unknowns.iter().enumerate() {
            let needed = self.columns[self.terms(step..step + 1)].iter();
            let level = needed.map(|j| level_of[j.to_usize()].to_usize() + 1).max().unwrap_or(0);
            level_of[unknown.to_usize()] = I::from_usize(level);
            if level + 1 == starts.len() {
                alloc::reserve(&mut starts, 1)?;
                starts.push(I::ZERO);
            }
            starts[level + 1] += I::ONE;
        }
        starts[1..].iter_mut().fold(I::ZERO, |start, end| start + std::mem::replace(end, start));
        let mut order = alloc::filled(team, n, I::ZERO)?;
        for (step, unknown) in self.unknowns.iter().enumerate() {
            let place = &mut starts[level_of[unknown.to_usize()].to_usize() + 1];
            order[place.to_usize()] = I::from_usize(step);
            *place += I::ONE;
        }
        Ok((order, starts))
    }

    /// The same steps in another order, which lists each once.
    pub fn reordered(&self, team: &(dyn ThreadTeam + 'static), order: &[I]) -> Result<Self> {
        let pick = |of_steps: &[I]| {
            alloc::from_fn(team, of_steps.len(), |k| of_steps[order[k].to_usize()])
        };
        let mut offsets = alloc::with_capacity(order.len() + 1)?;
        let mut columns = alloc::with_capacity(self.columns.len())?;
        let mut positions = alloc::with_capacity(self.columns.len())?;
        offsets.push(I::ZERO);
        for step in order {
            let terms = self.terms(step.to_usize()..step.to_usize() + 1);
            columns.extend_from_slice(&self.columns[terms.clone()]);
            positions.extend_from_slice(&self.positions[terms]);
            offsets.push(I::from_usize(columns.len()));
        }
        Ok(Self {
            unknowns: pick(&self.unknowns)?,
            offsets,
            columns,
            positions,
            diagonals: pick(&self.diagonals)?,
        })
    }

    /// The memory of all the arrays.
    pub fn bytes(&self) -> usize {
        let Self { unknowns, offsets, columns, positions, diagonals } = self;
        [unknowns, offsets, columns, positions, diagonals]
            .map(|array| size_of_val(&array[..]))
            .iter()
            .sum()
    }
}
