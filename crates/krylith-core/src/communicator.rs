//! How the pieces of a distributed vector talk to each other.

use std::fmt::Debug;
use std::sync::Arc;

use crate::{Error, ErrorKind, Real, Result, Scalar};

/// How [`Communicator::all_reduce`] combines values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// The sum over the ranks.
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

    /// Runs `work`, whose last word with the other ranks is a reduction. They may be waiting for
    /// this one, so if it fails they are to be told. The error keeps its
    /// [report](crate::Error::report) only if every rank failed by itself in that way. By default
    /// nobody is told.
    fn sharing_failure(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        work()
    }
}

/// [`Communicator::sharing_failure`] for work that has a result, and for ranks that may be absent.
pub fn sharing_failure<R>(
    ranks: Option<&dyn Communicator>,
    work: impl FnOnce() -> Result<R>,
) -> Result<R> {
    let Some(ranks) = ranks else { return work() };
    let mut work = Some(work);
    let mut made = None;
    ranks.sharing_failure(&mut || {
        work.take().map_or(Ok(()), |work| work().map(|result| made = Some(result)))
    })?;
    made.ok_or_else(|| {
        Error::new(ErrorKind::External, "the communicator did not run the work that it was given")
    })
}

impl dyn Communicator {
    /// Replaces each value by its sum over the ranks. Up to 64 values take one reduction, so a
    /// method can combine the dot products of [local](crate::VectorRef::local) pieces.
    pub fn sum<T: Scalar>(&self, values: &mut [T]) -> Result<()> {
        const VALUES_PER_MESSAGE: usize = 64;
        let width = 1 + usize::from(T::IS_COMPLEX);
        for values in values.chunks_mut(VALUES_PER_MESSAGE) {
            let message = &mut [0.0; 2 * VALUES_PER_MESSAGE][..width * values.len()];
            for (parts, value) in message.chunks_mut(width).zip(&*values) {
                parts.copy_from_slice(&[value.re().to_f64(), value.im().to_f64()][..width]);
            }
            self.all_reduce(Reduction::Sum, message)?;
            for (value, parts) in values.iter_mut().zip(message.chunks(width)) {
                *value =
                    T::from_parts(Scalar::from_f64(parts[0]), Scalar::from_f64(parts[width - 1]));
            }
        }
        Ok(())
    }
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

    /// The distribution of `self`, or of `other` if `self` is local.
    pub(crate) fn or(self, other: Self) -> Self {
        Self(self.0.or(other.0))
    }

    /// Runs what comes before a reduction. If it fails, the other ranks get its error from theirs.
    #[inline]
    pub(crate) fn local<R>(self, part: impl FnOnce() -> Result<R>) -> Result<R> {
        part().or_else(|error| sharing_failure(self.0.map(|ranks| &**ranks), || Err(error)))
    }

    /// Replaces each value by its sum over the ranks.
    pub(crate) fn sum_each<T: Scalar>(self, values: &mut [T]) -> Result<()> {
        self.0.map_or(Ok(()), |communicator| communicator.sum(values))
    }

    #[inline]
    pub(crate) fn sum<T: Scalar>(self, part: impl FnOnce() -> Result<T>) -> Result<T> {
        let mut local = self.local(part)?;
        self.sum_each(std::slice::from_mut(&mut local))?;
        Ok(local)
    }

    /// The largest of the ranks' non-negative values, or NaN if any is.
    #[inline]
    pub(crate) fn max<R: Real>(self, part: impl FnOnce() -> Result<R>) -> Result<R> {
        let local = self.local(part)?;
        let Some(communicator) = self.0 else { return Ok(local) };
        let mut message = if local.is_nan() { [0.0, 1.0] } else { [local.to_f64(), 0.0] };
        communicator.all_reduce(Reduction::Max, &mut message)?;
        let [largest, any_nan] = message;
        Ok(R::from_f64(if any_nan > 0.0 { f64::NAN } else { largest }))
    }

    /// The 2-norm of the ranks' 2-norms, in one reduction. As in Blue's algorithm (1978), large,
    /// middling and small ones are scaled and summed apart.
    #[inline]
    pub(crate) fn hypot<R: Real>(self, part: impl FnOnce() -> Result<R>) -> Result<R> {
        const UNITS: [f64; 3] =
            [f64::from_bits((1023 + 600) << 52), 1.0, f64::from_bits((1023 - 600) << 52)];
        let local = self.local(part)?;
        let Some(communicator) = self.0 else { return Ok(local) };
        let local = local.to_f64();
        let mut sums = [0.0; 3];
        let class = usize::from(local < 1e120) + usize::from(local < 1e-120);
        sums[class] = (local / UNITS[class]).powi(2);
        communicator.all_reduce(Reduction::Sum, &mut sums)?;
        let norms = sums.iter().zip(UNITS).map(|(sum, unit)| sum.sqrt() * unit);
        Ok(R::from_f64(norms.fold(0.0, f64::hypot)))
    }
}
