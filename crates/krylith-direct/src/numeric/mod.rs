//! All that depends on the values.

mod block;
mod factorise;
mod factors;
mod pivots;
mod product;
mod simd;
mod solve;
mod substitute;
mod triangle;

use krylith_core::algorithm::{Capabilities, DynSpace, Form};
use krylith_core::{Real, Result, Scalar};

pub(crate) use self::factors::Supernodal;
pub(crate) use self::pivots::{Inverse, Pivot};
pub(crate) use self::simd::Lanes;
use crate::{Analysis, Factors, Precision, device};

pub(crate) fn boxed<T: Scalar<Real: Lanes, Single: Scalar<Real: Lanes>>>(
    space: &DynSpace,
    form: Form,
    precision: Precision,
    analysis: Analysis,
) -> Result<Box<dyn Factors<T>>> {
    if precision == Precision::Single {
        return Ok(Box::new(Supernodal::<T::Single>::new(space, form, analysis)?));
    }
    let factors = Supernodal::<T>::new(space, form, analysis)?;
    if space.uses_gpu_algorithms() { device::boxed(factors) } else { Ok(Box::new(factors)) }
}

/// The same number in another precision.
#[inline(always)]
fn convert<A: Scalar, B: Scalar>(value: A) -> B {
    B::from_parts(B::Real::from_f64(value.re().to_f64()), B::Real::from_f64(value.im().to_f64()))
}
