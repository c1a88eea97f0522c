//! Work vectors that last from one solve to the next.

use std::fmt;
use std::sync::Arc;

use krylith_core::algorithm::{Capabilities, DynSpace};
use krylith_core::{AsVector, Result, Scalar, Vector, VectorRef};

/// The solver's work vectors, which it keeps from one solve to the next.
pub struct WorkVectors<T>(Vec<Vector<DynSpace, T>>);

impl<T: Scalar> WorkVectors<T> {
    pub(crate) fn new() -> Self {
        Self(Vec::new())
    }

    /// `N` vectors with the length, the space and the distribution of `model`. Their elements are
    /// unspecified.
    ///
    /// # Errors
    ///
    /// `OutOfMemory` if they do not fit.
    pub fn like<const N: usize>(
        &mut self,
        model: &impl AsVector<DynSpace, T>,
    ) -> Result<[&mut Vector<DynSpace, T>; N]> {
        self.split(0, model).map(|(vectors, _)| vectors)
    }

    /// The first `count` vectors, which are like `model` and hold anything.
    pub(crate) fn first(
        &mut self,
        count: usize,
        model: &impl AsVector<DynSpace, T>,
    ) -> Result<&mut [Vector<DynSpace, T>]> {
        let model = model.view();
        self.0.retain(|kept| is_like(kept.view(), model));
        while self.0.len() < count {
            self.0.push(model.zeros_like()?);
        }
        Ok(&mut self.0[..count])
    }

    /// `N` vectors, and `optional` more.
    pub(crate) fn split<const N: usize>(
        &mut self,
        optional: usize,
        model: &impl AsVector<DynSpace, T>,
    ) -> Result<Split<'_, Vector<DynSpace, T>, N>> {
        let mut vectors = self.first(N + optional, model)?.iter_mut();
        Ok((std::array::from_fn(|_| vectors.next().expect("there are at least N")), vectors))
    }
}

impl<T> fmt::Debug for WorkVectors<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WorkVectors").field("count", &self.0.len()).finish()
    }
}

type Split<'a, V, const N: usize> = ([&'a mut V; N], std::slice::IterMut<'a, V>);

/// Whether `work` has the length, space and distribution that `model.zeros_like()` would have.
fn is_like<T: Scalar>(work: VectorRef<'_, DynSpace, T>, model: VectorRef<'_, DynSpace, T>) -> bool {
    work.space().is_same_space(model.space())
        && work.len() == model.len()
        && work.communicator().map(|c| Arc::as_ptr(c).addr())
            == model.communicator().map(|c| Arc::as_ptr(c).addr())
}
