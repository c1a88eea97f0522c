//! A copy of the factors on a GPU, so that solves do not visit the host.
//!
//! A solve takes the panels level by level, with three launches for each going forward and two
//! going back. There are no atomics, so the result is deterministic.

mod kernels;
mod levels;

use krylith_core::algorithm::{DynSpace, Form, Pivots, alloc};
use krylith_core::kernel::{Scratch, parallel_for};
use krylith_core::{AsVector, ErrorKind, Result, Scalar, Vector, VectorMut, VectorRef};

use self::kernels::{gather_row, multiply_below, scatter_solution, solve_block, subtract_below};
use self::levels::{Level, LevelOrder, Levels};
use crate::numeric::{Inverse, Lanes, Pivot, Supernodal};
use crate::{Factors, Scales};

const LABEL: &str = "sparse factors";

type Array<T> = Vector<DynSpace, T>;
/// A triangular factor's values, and its exchanges if it has any.
type Factor<'a, T> = (&'a Array<T>, VectorRef<'a, DynSpace, u32>);

struct Resident<T: Scalar> {
    /// It computes the factors.
    host: Supernodal<T>,
    order: LevelOrder,
    copy: DeviceCopy<T>,
}

struct DeviceCopy<T: Scalar> {
    levels: Levels,
    /// `L`, and in the general form `Uᵀ`.
    factors: [Array<T>; 2],
    /// Those of the rows and of the columns.
    scales: [Array<T::Real>; 2],
    /// For each unknown, its diagonal entry of `D⁻¹` and the other one of a 2×2 block.
    inverses: Array<T>,
    /// For each unknown, the column of that other entry.
    partners: Array<u32>,
    /// For each unknown, the place in its panel from which the exchanges take it.
    exchanged: Array<u32>,
    /// The right-hand sides of the diagonal blocks, their solutions, and the products below them.
    work: [Array<T>; 3],
}

/// The factors with a copy on their space, unless that has no room or would be too slow.
pub(crate) fn boxed<T: Scalar<Real: Lanes>>(host: Supernodal<T>) -> Result<Box<dyn Factors<T>>> {
    let Some(order) = LevelOrder::of(&host.structure)? else { return Ok(Box::new(host)) };
    match DeviceCopy::new(&host, &order) {
        Ok(copy) => Ok(Box::new(Resident { host, order, copy })),
        Err(error) if error.kind() == ErrorKind::OutOfMemory => Ok(Box::new(host)),
        Err(error) => Err(error),
    }
}

impl<T: Scalar<Real: Lanes>> DeviceCopy<T> {
    fn new(host: &Supernodal<T>, order: &LevelOrder) -> Result<Self> {
        let (space, n) = (&host.space, host.pivots.len());
        let zeros = |len| Vector::zeros(space, len);
        let levels = Levels::new(space, &host.structure, host.orders(), order)?;
        Ok(Self {
            factors: [zeros(host.lower.len())?, zeros(host.upper.len())?],
            scales: [Vector::zeros(space, n)?, Vector::zeros(space, n)?],
            inverses: zeros(2 * n)?,
            partners: Vector::zeros(space, n)?,
            exchanged: Vector::zeros(space, n)?,
            work: [zeros(n)?, zeros(n)?, zeros(levels.slot_rows.len())?],
            levels,
        })
    }

    fn upload(&mut self, host: &Supernodal<T>, order: &LevelOrder, scales: &Scales) -> Result<()> {
        let n = host.pivots.len();
        let (mut inverses, mut partners, mut exchanged) =
            (alloc::with_capacity(2 * n)?, alloc::with_capacity(n)?, alloc::with_capacity(n)?);
        for &number in &order.panels {
            let pivots = &host.pivots[host.structure.panels[number as usize].columns()];
            let first = exchanged.len();
            exchanged.extend(0..pivots.len() as u32);
            for (k, pivot) in pivots.iter().enumerate() {
                exchanged.swap(first + k, first + usize::from(pivot.exchange));
            }
            while partners.len() < exchanged.len() {
                let own = partners.len() as u32;
                match Pivot::invert(&pivots[partners.len() - first..], host.form.conjugates()).0 {
                    Inverse::Single(inverse) => {
                        inverses.extend([inverse, T::ZERO]);
                        partners.push(own);
                    }
                    Inverse::Pair([upper, lower]) => {
                        inverses.extend([upper[0], upper[1], lower[1], lower[0]]);
                        partners.extend([own + 1, own]);
                    }
                }
            }
        }
        self.inverses.copy_from_slice(&inverses)?;
        self.partners.copy_from_slice(&partners)?;
        self.exchanged.copy_from_slice(&exchanged)?;
        for (copy, scales) in self.scales.iter_mut().zip([&scales.rows, &scales.columns]) {
            copy.copy_from_slice(&alloc::collected(scales.iter().copied().map(Scalar::from_f64))?)?;
        }
        self.factors[0].copy_from_slice(&host.lower)?;
        self.factors[1].copy_from_slice(&host.upper)
    }

    fn solve(
        &mut self,
        form: Form,
        transposes: bool,
        mut x: VectorMut<'_, DynSpace, T>,
    ) -> Result<()> {
        let Self { levels, factors, scales, inverses, partners, exchanged, work } = self;
        let [given, found, products] = work;
        let (space, conjugates) = (exchanged.space(), form.conjugates());
        let lower = (&factors[0], exchanged.view());
        let upper =
            if form == Form::General { (&factors[1], exchanged.slice(..0)?) } else { lower };
        let (entering, leaving) = if transposes { (1, 0) } else { (0, 1) };
        let (forward, backward) = ([lower, upper][entering], [lower, upper][leaving]);
        let panels = &levels.panels;
        let solve_blocks = |level: &Level,
                            (factor, exchanged): Factor<'_, T>,
                            mode: (bool, bool),
                            given: &Array<T>,
                            found: &mut Array<T>| {
            let room = Scratch::new(level.widest);
            let solve = solve_block(room, found, given, panels, factor, exchanged, mode);
            parallel_for(space, level.panels.clone(), solve.team_size(level.widest).label(LABEL))
        };

        for level in &levels.ranges {
            let gather = gather_row(
                &mut *given,
                &levels.old_numbers[entering],
                x.view(),
                &scales[entering],
                &levels.slot_offsets,
                &levels.slots_by_row,
                &*products,
            );
            parallel_for(
                space,
                level.unknowns.clone(),
                gather.team_size(level.most_updates).label(LABEL),
            )?;
            solve_blocks(level, forward, (true, false), given, found)?;
            let multiply =
                multiply_below(&mut *products, &levels.slot_panels, panels, forward.0, &*found);
            parallel_for(space, level.slots.clone(), multiply.label(LABEL))?;
        }
        for level in levels.ranges.iter().rev() {
            let subtract = subtract_below(
                &mut *given,
                &levels.unknown_panels,
                &*partners,
                &*inverses,
                panels,
                backward.0,
                &levels.slot_rows,
                &*found,
                conjugates,
            );
            parallel_for(
                space,
                level.unknowns.clone(),
                subtract.team_size(level.most_slots).label(LABEL),
            )?;
            solve_blocks(level, backward, (false, conjugates), given, found)?;
        }
        let scatter =
            scatter_solution(&*found, &levels.old_numbers[leaving], &mut x, &scales[leaving]);
        parallel_for(space, found.len(), scatter.label(LABEL))
    }
}

impl<T: Scalar<Real: Lanes>> Factors<T> for Resident<T> {
    fn factorise(
        &mut self,
        form: Form,
        values: &[T],
        scales: &Scales,
        may_replace: bool,
    ) -> Result<Option<Pivots>> {
        let pivots = self.host.factorise(form, values, scales, may_replace)?;
        if pivots.is_some() {
            self.copy.upload(&self.host, &self.order, scales)?;
        }
        Ok(pivots)
    }

    fn solve(
        &mut self,
        _: &Scales,
        transposes: bool,
        mut x: VectorMut<'_, DynSpace, T>,
    ) -> Result<()> {
        let n = self.host.pivots.len();
        for first in (0..x.len()).step_by(n) {
            self.copy.solve(self.host.form, transposes, x.slice_mut(first..first + n)?)?;
        }
        Ok(())
    }

    fn negative_eigenvalues(&self) -> usize {
        Factors::<T>::negative_eigenvalues(&self.host)
    }

    fn log_determinant(&self, scales: &Scales) -> Option<(T, f64)> {
        self.host.log_determinant(scales)
    }
}
