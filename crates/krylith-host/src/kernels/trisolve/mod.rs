//! Sparse triangular solves. Every schedule subtracts a row's terms in the same order, so none
//! changes any bits.

mod schedule;

use std::ops::Range;
use std::sync::Arc;

use krylith_core::backend::{
    CrsArgs, Dense, DenseMut, Outcome, PlannedTrisolve, StrictTriangle, ThreadTeam, TriangleOf,
    Trisolve, alloc,
};
use krylith_core::summation::{compensated, longest_run};
use krylith_core::{Diagonal, Index, Result, Scalar, bail};

use self::schedule::Schedule;
use super::Native;
use super::crs::{Crs, with_crs};
use super::long_columns::LongColumns;
use super::strided::Grid;

/// `first` less each of `terms` in turn, for a row that is too long for a plain sum.
fn subtract_long<T: Scalar>(first: T, terms: impl Iterator<Item = T>) -> T {
    terms.fold((first, T::ZERO), |(sum, rest), term| compensated(sum, rest - term)).0
}

/// Plain substitution in place: by rows, or for a transpose with no long column by columns.
fn substitute<T: Scalar, I: Index>(form: TriangleOf, a: Crs<'_, T, I>, x: Grid<T>) {
    let in_form = |value: T| if form.op.conjugates() { value.conj() } else { value };
    let nth = |range: &Range<usize>, k: usize| {
        if form.is_forward() { range.start + k } else { range.end - 1 - k }
    };
    for row in (0..a.rows()).map(|step| nth(&(0..a.rows()), step)) {
        let columns = a.columns_of(row);
        let values = a.values_of(row);
        let (strict, diagonal) = form.split(row, columns);
        let divided = |sum: T| {
            if form.diagonal == Diagonal::Unit {
                sum
            } else {
                sum.quotient(in_form(values[diagonal]))
            }
        };
        for j in 0..x.cols {
            let terms = (0..strict.len())
                .map(|k| nth(&strict, k))
                .map(|k| (in_form(values[k]), x.address(columns[k].to_usize(), j)));
            // SAFETY: `X` has a row for each row and column of `A`, and this is the only task.
            unsafe {
                let own = x.address(row, j);
                if form.op.transposes() {
                    *own = divided(*own);
                    terms.for_each(|(value, other)| *other -= value * *own);
                } else if T::IS_SINGLE && strict.len() > longest_run::<T>() {
                    *own = divided(subtract_long(*own, terms.map(|(value, other)| value * *other)));
                } else {
                    *own = divided(terms.fold(*own, |sum, (value, other)| sum - value * *other));
                }
            }
        }
    }
}

struct Plan<T, I> {
    team: Arc<dyn ThreadTeam>,
    conjugates: bool,
    steps: StrictTriangle<I>,
    schedule: Schedule,
    /// One for each term.
    values: Vec<T>,
    /// One for each step, unless the diagonal is ones.
    divisors: Vec<T>,
}

impl<T: Scalar, I: Index> Plan<T, I> {
    fn new(team: &Arc<dyn ThreadTeam>, form: TriangleOf, a: Crs<'_, T, I>) -> Result<Self> {
        let (steps, schedule) =
            Schedule::choose(&**team, StrictTriangle::new(&**team, form, a.offsets, a.columns)?)?;
        let [values, divisors] = [&steps.positions, &steps.diagonals]
            .map(|sources| alloc::filled(&**team, sources.len(), T::ZERO));
        let team = Arc::clone(team);
        let conjugates = form.op.conjugates();
        let mut plan =
            Self { team, conjugates, steps, schedule, values: values?, divisors: divisors? };
        plan.take_in(a.values);
        Ok(plan)
    }

    fn take_in(&mut self, given: &[T]) {
        for (kept, sources) in
            [(&mut self.values, &self.steps.positions), (&mut self.divisors, &self.steps.diagonals)]
        {
            self.team.for_blocks(kept, |start, kept| {
                for (kept, source) in kept.iter_mut().zip(&sources[start..]) {
                    *kept = if self.conjugates {
                        given[source.to_usize()].conj()
                    } else {
                        given[source.to_usize()]
                    };
                }
            });
        }
    }

    /// Takes some steps for `WIDTH` columns from `first` on.
    ///
    /// # Safety
    ///
    /// Both matrices must have those columns, and a row for each unknown. The steps that these need
    /// must be done, and no other task may have these.
    #[inline(always)]
    unsafe fn advance<const WIDTH: usize>(
        &self,
        steps: Range<usize>,
        [b, x]: [Grid<T>; 2],
        first: usize,
    ) {
        let StrictTriangle { unknowns, offsets, columns, .. } = &self.steps;
        let (values, divisors) = (&self.values[..], &self.divisors[..]);
        let mut term = offsets[steps.start].to_usize();
        let columns = &columns[..];
        let ends = &offsets[steps.start + 1..=steps.end];
        for ((unknown, end), step) in unknowns[steps.clone()].iter().zip(ends).zip(steps) {
            // SAFETY: the caller's promise. The offsets rise to the number of terms.
            unsafe {
                let mut sums: [T; WIDTH] =
                    std::array::from_fn(|j| *b.address(unknown.to_usize(), first + j));
                if T::IS_SINGLE && end.to_usize() - term > longest_run::<T>() {
                    for (j, sum) in sums.iter_mut().enumerate() {
                        let known = |k: usize| *x.address(columns[k].to_usize(), first + j);
                        *sum = subtract_long(
                            *sum,
                            (term..end.to_usize()).map(|k| values[k] * known(k)),
                        );
                    }
                    term = end.to_usize();
                }
                while term < end.to_usize() {
                    let column = columns.get_unchecked(term).to_usize();
                    let value = *values.get_unchecked(term);
                    (0..WIDTH).for_each(|j| sums[j] -= value * *x.address(column, first + j));
                    term += 1;
                }
                for (j, sum) in sums.into_iter().enumerate() {
                    *x.address(unknown.to_usize(), first + j) =
                        divisors.get(step).map_or(sum, |&divisor| sum.quotient(divisor));
                }
            }
        }
    }
}

impl<T: Scalar, I: Index> PlannedTrisolve<T> for Plan<T, I> {
    fn solve(&self, _: CrsArgs<'_, T>, b: Option<Dense<'_, T>>, x: DenseMut<'_, T>) -> Result<()> {
        const GROUP: usize = 4;
        let (Ok(b), Ok(x)) = (Grid::of(b.unwrap_or(x.shared())), Grid::of_mut(x)) else {
            bail!(Placement, "trisolve: the data is not in host memory")
        };
        let grouped = x.cols / GROUP * GROUP;
        // SAFETY: the shapes were checked, and the schedule gives out each step once, after those
        // that it needs.
        self.schedule.run(&*self.team, x.cols, &|steps| unsafe {
            if let (Some(b), Some(x)) = (b.as_vector(), x.as_vector()) {
                return self.advance::<1>(steps, [b, x], 0);
            }
            (0..grouped)
                .step_by(GROUP)
                .for_each(|first| self.advance::<GROUP>(steps.clone(), [b, x], first));
            (grouped..x.cols).for_each(|first| self.advance::<1>(steps.clone(), [b, x], first));
        });
        Ok(())
    }

    fn refresh(&mut self, a: CrsArgs<'_, T>) -> Result<()> {
        let Ok(values) = a.values().host() else {
            bail!(Placement, "trisolve: the data is not in host memory")
        };
        self.take_in(values);
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.steps.bytes()
            + self.schedule.bytes()
            + (self.values.len() + self.divisors.len()) * size_of::<T>()
    }

    fn schedule(&self) -> String {
        self.schedule.to_string()
    }
}

impl<T: Scalar> Trisolve<T> for Native<()> {
    fn trisolve(&self, form: TriangleOf, a: CrsArgs<'_, T>, x: DenseMut<'_, T>) -> Outcome<()> {
        // By columns, a long sum is spread over the whole solve. A plan has its terms together.
        if form.op.transposes() && LongColumns::of(&*self.team, a)?.is_some() {
            return Ok(self.plan(form, a)?.solve(a, None, x)?);
        }
        with_crs!(a => substitute(form, a, Grid::of_mut(x)?));
        Ok(())
    }

    fn plan(&self, form: TriangleOf, a: CrsArgs<'_, T>) -> Outcome<Box<dyn PlannedTrisolve<T>>> {
        Ok(with_crs!(a => Box::new(Plan::new(&self.team, form, a)?)))
    }
}
