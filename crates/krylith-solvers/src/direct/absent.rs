//! What stands in for the factors in a build without faer. There are none.

use std::convert::Infallible;
use std::marker::PhantomData;

use krylith_core::algorithm::{HostCrs, ThreadTeam};
use krylith_core::{Index, Result, Scalar, bail};

use super::Factorisation;

pub(super) struct HostFactors<T>(Infallible, PhantomData<T>);

impl<T: Scalar> HostFactors<T> {
    pub(super) fn analyse<I: Index>(
        factorisation: Factorisation,
        _: &(dyn ThreadTeam + 'static),
        _: &HostCrs<'_, T, I>,
    ) -> Result<Self> {
        bail!(Unsupported, "{}: this needs krylith's feature `faer`", factorisation.name())
    }

    pub(super) fn cost(&self) -> [f64; 2] {
        match self.0 {}
    }

    pub(super) fn factorise(&mut self, _: &[T], _: usize) -> Result<()> {
        match self.0 {}
    }

    pub(super) fn solve_adjoint(&mut self, _: &mut [T]) {
        match self.0 {}
    }

    pub(super) fn solve(&mut self, _: &mut [T]) {
        match self.0 {}
    }
}
