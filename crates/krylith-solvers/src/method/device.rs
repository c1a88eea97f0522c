//! Running iterations ahead of the host.
//!
//! A method's numbers are slots of a [`DeviceScalars`]. Their arithmetic and the method's tests run
//! on the device. A test that fails raises a flag, which turns all the work that is queued behind
//! it into nothing. The host reads the results once in a batch of iterations.

use krylith_core::algorithm::{DeviceScalars, DynSpace};
use krylith_core::{Real, Result, Scalar, blas1};

use super::tape::{COUNT, LOG, MAX_BATCH, Operand, Operation, PAIRS, RING, SLOTS, Tape};
use super::{Number, Step, Stop};

/// The scalars of one cycle.
pub(super) struct Device<'t, T: Scalar> {
    tape: &'t Tape<T>,
    pub(super) scalars: &'t mut DeviceScalars<DynSpace, T>,
    /// The iterations queued since the last look, and in all.
    unseen: usize,
    total: usize,
    /// The estimate at which the cycle ends.
    goal: f64,
    /// How many iterations to queue before the next look, lest they run far past the end.
    horizon: usize,
}

/// The iterations before the first look, which then gives a rate of convergence.
const FIRST_BATCH: usize = 3;

/// The iterations that may be queued after one with the estimate `last`. That is most of those that
/// would reach `goal` at the rate since `earlier`, `steps` before: convergence often speeds up.
fn horizon(earlier: f64, last: f64, steps: usize, goal: f64) -> usize {
    let needed = steps as f64 * (goal / last).ln() / (last / earlier).ln();
    if needed >= 0.0 { ((0.75 * needed) as usize).saturating_add(2) } else { usize::MAX }
}

impl<'t, T: Scalar> Device<'t, T> {
    /// Starts a cycle on the device of `space`. The scalars are `kept` from one cycle to the next.
    pub(super) fn new(
        space: &DynSpace,
        tape: &'t Tape<T>,
        kept: &'t mut Option<DeviceScalars<DynSpace, T>>,
    ) -> Result<Self> {
        let scalars = kept.take().map_or_else(|| DeviceScalars::new(space, SLOTS), Ok)?;
        let scalars = kept.insert(scalars);
        blas1::fill(T::ZERO, &mut scalars.scalars())?;
        Ok(Self { tape, scalars, unseen: 0, total: 0, goal: 0.0, horizon: FIRST_BATCH })
    }

    /// Numbers for a reduction's results, and the first one's slot.
    pub(super) fn results<const N: usize>(&self) -> ([Number<'t, T>; N], usize) {
        let registers = self.tape.reserve::<N>();
        (
            registers.map(|register| Number::queued(self.tape, register)),
            self.tape.slot(registers[0]),
        )
    }

    /// The device scalars, with their values and their flag up to date for whatever is queued next.
    pub(super) fn current(&mut self) -> Result<&mut DeviceScalars<DynSpace, T>> {
        self.tape.flush(self.scalars).map(|()| &mut *self.scalars)
    }

    /// Logs two numbers of the iteration whose estimate comes next.
    pub(super) fn log_pair(&mut self, pair: [Number<'t, T>; 2]) {
        for (slot, number) in (PAIRS + 2 * self.unseen..).zip(pair) {
            self.tape.push(Operation::COPY, slot, &[number.operand()]);
        }
    }

    /// Logs an iteration's estimate, and has the device end the cycle unless it lies between the
    /// bounds. Returns whether it is time to look, given how many iterations the solve had left at
    /// the last look.
    pub(super) fn log(
        &mut self,
        estimate: Number<'t, T>,
        [low, high]: [T::Real; 2],
        left: usize,
    ) -> Step<bool> {
        self.tape.push(Operation::COPY, LOG + self.unseen, &[estimate.operand()]);
        self.unseen += 1;
        self.total += 1;
        self.tape.push(
            Operation::COPY,
            COUNT,
            &[Operand::Constant(T::from_f64(self.unseen as f64))],
        );
        Number::new(T::from_real(low)).below(estimate.finite()?, None)?;
        estimate.below(Number::new(T::from_real(high)), None)?;
        // Reductions do not flush the tape, so iterations that update no vector would fill it.
        if self.tape.is_half_full() {
            self.tape.flush(self.scalars)?;
        }
        // What is queued past the end costs its launches, and all the work of a preconditioner. So
        // batches grow only as the solve gets long, and shrink towards its end.
        self.goal = low.to_f64();
        let left = if self.goal > 0.0 { left.min(self.horizon) } else { left };
        Ok(self.unseen >= (self.total / 4).clamp(8, MAX_BATCH).min(left))
    }

    /// Waits for the device. `record` gets the estimates and the pairs of the iterations that it
    /// has completed since the last look. Returns how it ended the cycle, if it has.
    pub(super) fn look(&mut self, record: impl FnOnce(&[T], &[[T; 2]])) -> Result<Option<Stop>> {
        let mut head = [T::ZERO; RING];
        self.current()?.scalars().slice(..RING)?.copy_to_slice(&mut head)?;
        let completed = (0..=self.unseen).find(|&count| head[COUNT] == T::from_f64(count as f64));
        let completed = completed.unwrap_or(0);
        let estimates = &head[LOG..][..completed];
        record(estimates, &head[PAIRS..].as_chunks().0[..completed]);
        if let [first, .., last] = estimates {
            self.horizon =
                horizon(first.re().to_f64(), last.re().to_f64(), completed - 1, self.goal);
        }
        self.unseen = 0;
        self.tape.push(Operation::COPY, COUNT, &[Operand::Constant(T::ZERO)]);
        Ok(Tape::ending(head[0]).map(Stop::ended))
    }
}
