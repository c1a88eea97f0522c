//! How the pieces of a distributed vector talk to each other.

use std::fmt::Debug;
use std::sync::Arc;

use crate::{Real, Result, Scalar};

/// How [`Communicator::all_reduce`] combines values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    /// Their sum.
    Sum,
    /// The largest. It is never given a NaN.
    Max,
}

/// A group of ranks that each hold one piece of a vector.
///
/// A vector made with [`Vector::distributed`](crate::Vector::distributed) carries one, which makes
/// its dot products and norms global.
pub trait Communicator: Debug + Send + Sync {
    /// This rank's number, from zero.
    fn rank(&self) -> usize;
    /// The number of ranks.
    fn size(&self) -> usize;
    /// Combines `values` element by element over all ranks. Every rank must get the same bits.
    fn all_reduce(&self, reduction: Reduction, values: &mut [f64]) -> Result<()>;
}

/// A view's communicator, with the reductions that turn local results into global ones.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Distribution<'a>(pub(crate) Option<&'a Arc<dyn Communicator>>);

impl Distribution<'_> {
    #[inline]
    pub(crate) fn same_as(self, other: Distribution<'_>) -> bool {
        match (self.0, other.0) {
            (None, None) => true,
            (Some(ours), Some(theirs)) => Arc::ptr_eq(ours, theirs),
            _ => false,
        }
    }

    /// Replaces each value by its sum over the ranks.
    pub(crate) fn sum_each<T: Scalar>(self, values: &mut [T]) -> Result<()> {
        const VALUES_PER_MESSAGE: usize = 64;
        let Some(communicator) = self.0 else { return Ok(()) };
        for values in values.chunks_mut(VALUES_PER_MESSAGE) {
            let mut message = [[0.0; 2]; VALUES_PER_MESSAGE];
            for (parts, value) in message.iter_mut().zip(&*values) {
                *parts = [value.re().to_f64(), value.im().to_f64()];
            }
            communicator.all_reduce(Reduction::Sum, message[..values.len()].as_flattened_mut())?;
            for (value, [re, im]) in values.iter_mut().zip(message) {
                *value = T::from_parts(Scalar::from_f64(re), Scalar::from_f64(im));
            }
        }
        Ok(())
    }

    pub(crate) fn sum<T: Scalar>(self, mut local: T) -> Result<T> {
        self.sum_each(std::slice::from_mut(&mut local))?;
        Ok(local)
    }

    /// The largest of the ranks' non-negative values, or NaN if any is.
    pub(crate) fn max<R: Real>(self, local: R) -> Result<R> {
        let Some(communicator) = self.0 else { return Ok(local) };
        let mut message = if local.is_nan() { [0.0, 1.0] } else { [local.to_f64(), 0.0] };
        communicator.all_reduce(Reduction::Max, &mut message)?;
        let [largest, any_nan] = message;
        Ok(R::from_f64(if any_nan > 0.0 { f64::NAN } else { largest }))
    }

    /// The 2-norm of the ranks' 2-norms, scaled so that no square overflows.
    pub(crate) fn hypot<R: Real>(self, local: R) -> Result<R> {
        let largest = self.max(local)?;
        if self.0.is_none() || largest == R::ZERO || !largest.is_finite() {
            return Ok(largest);
        }
        Ok(largest * self.sum((local / largest).abs_squared())?.sqrt())
    }
}
