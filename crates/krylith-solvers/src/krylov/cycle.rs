//! What the driver gives a method for one cycle.

use krylith_core::algorithm::DynSpace;
use krylith_core::{
    AsVector, AsVectorMut, Operator, PlannedOperator, Real, Reason, Result, Scalar, Vector,
    VectorMut, VectorRef,
};

use crate::monitor::Tally;
use crate::spectrum::Lanczos;

/// Why a cycle could not go on, or `None` if it ended by choice.
pub(crate) type Ending = Option<Reason>;

/// The options that only some methods read.
#[derive(Clone, Copy)]
pub(crate) struct Settings {
    pub(crate) restart: usize,
    /// Whether CG takes the form with one reduction an iteration.
    pub(crate) reduces_once: bool,
    /// Richardson's `ω`.
    pub(crate) relaxation: f64,
    /// The ends of the preconditioned matrix's spectrum, for Chebyshev.
    pub(crate) spectrum: [f64; 2],
    /// LSMR's cycle ends once `‖Aᴴr‖ / ‖r‖` has fallen by this factor.
    pub(crate) reduction: f64,
}

/// What a method works with. It solves `A·d = r` and adds `scale·d` to `x`.
pub(crate) struct Cycle<'c, T> {
    pub(crate) a: Map<'c, T>,
    pub(crate) preconditioner: Option<&'c dyn Operator<DynSpace, T>>,
    pub(crate) x: VectorMut<'c, DynSpace, T>,
    pub(crate) scale: f64,
    /// The true residual that an estimate of 1 stands for. It is `scale`, unless the system is
    /// equilibrated or preconditioned on the left.
    pub(crate) unit: f64,
    pub(crate) settings: Settings,
    /// Where CG's coefficients go, if anybody wants them.
    pub(crate) lanczos: Option<&'c mut Lanczos>,
    /// Whether iterations are queued on a device before the host knows that they are needed.
    pub(crate) runs_ahead: bool,
    pub(crate) monitor: &'c mut dyn Tally,
}

impl<T: Scalar> Cycle<'_, T> {
    /// The estimates of `‖r‖` between which a cycle goes on. It began at about 1, so an estimate
    /// beyond the precision, either way, calls for the true residual.
    pub(crate) fn window(&self) -> [T::Real; 2] {
        let epsilon = T::Real::EPSILON;
        let threshold = self.monitor.threshold() / self.unit;
        let mut low = T::Real::from_f64(threshold);
        if low.to_f64() > threshold {
            low -= low * epsilon;
        }
        [if low > epsilon { low } else { epsilon }, T::Real::from_f64(4.0) / epsilon]
    }

    /// Records iterations that ended with these estimates, and returns whether to go on.
    pub(crate) fn goes_on_after(&mut self, estimates: &[T]) -> Result<bool> {
        let ([low, high], Some(last)) = (self.window(), estimates.last()) else { return Ok(true) };
        let mut residuals = estimates.iter().map(|estimate| estimate.re().to_f64() * self.unit);
        Ok(self.monitor.record(&mut residuals)? && low < last.re() && last.re() < high)
    }

    pub(crate) fn note_products(&mut self, pairs: &[[T; 2]]) {
        if let Some(lanczos) = &mut self.lanczos {
            pairs
                .iter()
                .for_each(|pair| lanczos.push_cg(pair.map(|product| product.re().to_f64())));
        }
    }

    /// `M⁻¹·v`, which is in `storage` unless there is no preconditioner.
    pub(crate) fn precondition<'v>(
        &self,
        v: &'v Vector<DynSpace, T>,
        storage: Option<&'v mut Vector<DynSpace, T>>,
    ) -> Result<VectorRef<'v, DynSpace, T>> {
        let (Some(preconditioner), Some(z)) = (self.preconditioner, storage) else {
            return Ok(v.view());
        };
        preconditioner.apply(v.view(), z.view_mut())?;
        Ok(Vector::view(z))
    }
}

/// An operator. A planned matrix obeys the device's flag, and computes a dot product on the way.
#[derive(Clone, Copy)]
pub(crate) enum Map<'a, T> {
    Planned(&'a PlannedOperator<'a, DynSpace, T>),
    Other(&'a dyn Operator<DynSpace, T>),
}

impl<'a, T: Scalar> Map<'a, T> {
    pub(crate) fn operator(self) -> &'a dyn Operator<DynSpace, T> {
        match self {
            Self::Planned(planned) => planned,
            Self::Other(other) => other,
        }
    }
}
