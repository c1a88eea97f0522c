//! Vector operations for methods that are written once, and whose scalars may stay on a device.
//!
//! On the host, and wherever a solve cannot run ahead, each operation here is its counterpart in `blas1`
//! and every [`Number`] is known. Otherwise the numbers are slots of a [`DeviceScalars`]. Their arithmetic and the
//! method's tests run on the device, and a test that fails raises the device scalars' flag, which turns all that
//! is queued behind it into nothing. The host looks only once in a batch of iterations.

mod number;
mod program;

use std::sync::Arc;

use krylith_core::backend::DeviceScalars;
use krylith_core::{
    AsVector, AsVectorMut, Communicator, Error, Operator, PlannedOperator, Reason, Result, Scalar,
    Space, Vector, VectorMut, VectorRef, blas1,
};

pub(crate) use self::number::Number;
use self::number::Number::{Known, Queued};
pub(crate) use self::program::Tape;
pub use self::program::modules;
use self::program::{COUNT, LOG, MAX_BATCH, Operand, Operation, PAIRS, RING, SLOTS};

/// Why a method leaves its loop.
pub(crate) enum Stop {
    /// The cycle is over: because it could not go on, or by choice if there is no reason.
    Ended(Option<Reason>),
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// The result of a part of an iteration.
pub(crate) type Step<R> = Result<R, Stop>;

/// A coefficient and the vector that it scales.
type Term<'t, 'v, S, T> = (Number<'t, T>, VectorRef<'v, S, T>);

/// The operations, for one cycle.
pub(crate) enum Scalars<'t, S, T: Scalar> {
    OnHost,
    OnDevice(Device<'t, S, T>),
}

pub(crate) struct Device<'t, S, T: Scalar> {
    tape: &'t Tape<T>,
    device_scalars: &'t mut DeviceScalars<S, T>,
    /// The iterations queued since the last look, and in all.
    unseen: usize,
    total: usize,
}

impl<'t, S: Space, T: Scalar> Device<'t, S, T> {
    /// Numbers for a reduction's results, and the first one's slot.
    fn results<const N: usize>(&self) -> ([Number<'t, T>; N], usize) {
        let registers = self.tape.reserve::<N>();
        (registers.map(|register| Queued(self.tape, register)), self.tape.slot(registers[0]))
    }

    /// The device scalars, with their values and their flag up to date for whatever is queued next.
    fn current(&mut self) -> Result<&mut DeviceScalars<S, T>> {
        self.tape.flush(self.device_scalars).map(|()| &mut *self.device_scalars)
    }

    /// Logs two numbers of the iteration whose estimate comes next.
    pub(crate) fn log_pair(&mut self, pair: [Number<'t, T>; 2]) {
        for (slot, number) in (PAIRS + 2 * self.unseen..).zip(pair) {
            self.tape.push(Operation::COPY, slot, &[number.operand()]);
        }
    }

    /// Logs an iteration's estimate, and has the device end the cycle unless it lies between the bounds.
    /// Returns whether it is time to look, given how many iterations the solve had left at the last look.
    pub(crate) fn log(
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
        Known(T::from_real(low)).below(estimate.finite()?, None)?;
        estimate.below(Known(T::from_real(high)), None)?;
        // What is queued past the end costs its launches, so batches grow only as the solve gets long.
        Ok(self.unseen >= (self.total / 4).clamp(8, MAX_BATCH).min(left))
    }

    /// Waits for the device. `record` gets the estimates and the pairs of the iterations that it has completed since
    /// the last look. Returns how it ended the cycle, if it has.
    pub(crate) fn look(&mut self, record: impl FnOnce(&[T], &[[T; 2]])) -> Result<Option<Stop>> {
        let mut head = [T::ZERO; RING];
        self.current()?.scalars().slice(..RING)?.copy_to_slice(&mut head)?;
        let completed = (0..=self.unseen).find(|&count| head[COUNT] == T::from_f64(count as f64));
        let completed = completed.unwrap_or(0);
        record(&head[LOG..][..completed], &head[PAIRS..].as_chunks().0[..completed]);
        self.unseen = 0;
        self.tape.push(Operation::COPY, COUNT, &[Operand::Constant(T::ZERO)]);
        Ok(Tape::ending(head[0]).map(Stop::Ended))
    }
}

impl<'t, S: Space, T: Scalar> Scalars<'t, S, T> {
    /// Starts a cycle on `space`'s device. `device_scalars` is kept from one to the next.
    pub(crate) fn on_device(
        space: &S,
        tape: &'t Tape<T>,
        device_scalars: &'t mut Option<DeviceScalars<S, T>>,
    ) -> Result<Self> {
        let device_scalars = match device_scalars.take() {
            Some(kept) => device_scalars.insert(kept),
            None => device_scalars.insert(DeviceScalars::new(space, SLOTS)?),
        };
        blas1::fill(T::ZERO, &mut device_scalars.scalars())?;
        Ok(Self::OnDevice(Device { tape, device_scalars, unseen: 0, total: 0 }))
    }

    /// `xₖᴴy` for each `k`.
    pub(crate) fn dots<const N: usize>(
        &mut self,
        xs: [VectorRef<'_, S, T>; N],
        y: &impl AsVector<S, T>,
    ) -> Result<[Number<'t, T>; N]> {
        let Self::OnDevice(device) = self else {
            let mut results = [T::ZERO; N];
            return blas1::dots(&xs, y, &mut results).map(|()| results.map(Known));
        };
        let (results, first) = device.results();
        device.device_scalars.dots(&xs, y.view(), first).map(|()| results)
    }

    pub(crate) fn dot(
        &mut self,
        x: &impl AsVector<S, T>,
        y: &impl AsVector<S, T>,
    ) -> Result<Number<'t, T>> {
        match self {
            Self::OnHost => blas1::dot(x, y).map(Known),
            Self::OnDevice(_) => self.dots([x.view()], y).map(|[dot]| dot),
        }
    }

    /// The sums of these numbers over the ranks, if there are any. A distributed solve keeps its numbers on the host.
    pub(crate) fn summed<const N: usize>(
        &self,
        ranks: Option<&Arc<dyn Communicator>>,
        parts: [Number<'t, T>; N],
    ) -> Result<[Number<'t, T>; N]> {
        let Some(ranks) = ranks else { return Ok(parts) };
        let mut sums = parts.map(Number::known);
        ranks.sum(&mut sums).map(|()| sums.map(Known))
    }

    pub(crate) fn norm2(&mut self, x: &impl AsVector<S, T>) -> Result<Number<'t, T>> {
        let Self::OnDevice(device) = self else { return Ok(Known(T::from_real(blas1::norm2(x)?))) };
        let ([norm], slot) = device.results();
        device.device_scalars.norm2(x.view(), slot).map(|()| norm)
    }

    /// `y = A·x`.
    pub(crate) fn apply(
        &mut self,
        a: Map<'_, S, T>,
        x: VectorRef<'_, S, T>,
        y: VectorMut<'_, S, T>,
    ) -> Result<()> {
        match (self, a) {
            (Self::OnDevice(device), Map::Planned(a)) => {
                device.device_scalars.multiply(a, x, y, None)
            }
            _ => a.operator().apply(x, y),
        }
    }

    /// `y = A·x`, returning `xᴴy`.
    pub(crate) fn apply_dot(
        &mut self,
        a: Map<'_, S, T>,
        x: VectorRef<'_, S, T>,
        mut y: VectorMut<'_, S, T>,
    ) -> Result<Number<'t, T>> {
        match (&mut *self, a) {
            (Self::OnHost, _) => a.operator().apply_dot(x, y).map(Known),
            (Self::OnDevice(device), Map::Planned(a)) => {
                let ([dot], slot) = device.results();
                device.device_scalars.multiply(a, x, y, Some(slot)).map(|()| dot)
            }
            (Self::OnDevice(_), Map::Other(a)) => {
                a.apply(x, y.view_mut())?;
                self.dot(&x, &y)
            }
        }
    }

    /// `y = α·x`.
    pub(crate) fn scale(&mut self, term: Term<'t, '_, S, T>, y: &mut Vector<S, T>) -> Result<()> {
        self.axpby(term, (Number::ZERO, y.view_mut()))
    }

    /// `y = α·x + β·y`.
    pub(crate) fn axpby(
        &mut self,
        (alpha, x): Term<'t, '_, S, T>,
        (beta, mut y): (Number<'t, T>, VectorMut<'_, S, T>),
    ) -> Result<()> {
        match self {
            Self::OnHost => blas1::axpby(alpha.known(), &x, beta.known(), &mut y),
            Self::OnDevice(device) => {
                device.current()?.combine([(alpha.coefficient(), x)], beta.coefficient(), y)
            }
        }
    }

    /// `z = α·x + β·y + γ·z`.
    pub(crate) fn update(
        &mut self,
        terms @ [(alpha, x), (beta, y)]: [Term<'t, '_, S, T>; 2],
        (gamma, mut z): (Number<'t, T>, VectorMut<'_, S, T>),
    ) -> Result<()> {
        match self {
            Self::OnHost => {
                blas1::update(alpha.known(), &x, beta.known(), &y, gamma.known(), &mut z)
            }
            Self::OnDevice(device) => device.current()?.combine(
                terms.map(|(c, x)| (c.coefficient(), x)),
                gamma.coefficient(),
                z,
            ),
        }
    }

    /// [`blas1::axpy_norms`]: the plain sum, and the weighted one.
    pub(crate) fn axpy_norms(
        &mut self,
        (alpha, x): Term<'t, '_, S, T>,
        mut y: VectorMut<'_, S, T>,
        weights: Option<VectorRef<'_, S, T>>,
    ) -> Result<[Number<'t, T>; 2]> {
        let Self::OnDevice(device) = self else {
            let norms = blas1::axpy_norms(alpha.known(), &x, &mut y, weights)?;
            return Ok([T::from_real(norms.plain), norms.weighted].map(Known));
        };
        let (norms, first) = device.results();
        device.current()?.axpy_norms((alpha.coefficient(), x), y, weights, first).map(|()| norms)
    }

    /// [`blas1::advance`].
    pub(crate) fn advance(
        &mut self,
        (alpha, mut x): (Number<'t, T>, VectorMut<'_, S, T>),
        (beta, mut p): (Number<'t, T>, VectorMut<'_, S, T>),
        z: VectorRef<'_, S, T>,
        weights: Option<VectorRef<'_, S, T>>,
    ) -> Result<()> {
        match self {
            Self::OnHost => {
                blas1::advance(alpha.known(), &mut x, beta.known(), &mut p, &z, weights)
            }
            Self::OnDevice(device) => device.current()?.advance(
                (alpha.coefficient(), x),
                (beta.coefficient(), p),
                z,
                weights,
            ),
        }
    }
}

/// An operator. A planned matrix obeys the flag in the device scalars, and computes a dot product on the way.
pub(crate) enum Map<'a, S, T> {
    Planned(&'a PlannedOperator<'a, S, T>),
    Other(&'a dyn Operator<S, T>),
}

impl<'a, S: Space, T: Scalar> Map<'a, S, T> {
    pub(crate) fn operator(self) -> &'a dyn Operator<S, T> {
        match self {
            Self::Planned(planned) => planned,
            Self::Other(other) => other,
        }
    }
}

impl<S, T> Clone for Map<'_, S, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S, T> Copy for Map<'_, S, T> {}
