//! What stands in for faer's factors in a build without faer. There are none.

use std::convert::Infallible;
use std::marker::PhantomData;

use krylith_core::algorithm::{FactorCost, HostCrs, ThreadTeam};
use krylith_core::{Index, Op, Result, Scalar, bail};

use super::Factorisation;

pub(super) struct Pivoting<T>(Infallible, PhantomData<T>);

impl<T: Scalar> Pivoting<T> {
    pub(super) fn analyse<I: Index>(
        factorisation: Factorisation,
        _: &(dyn ThreadTeam + 'static),
        _: &HostCrs<'_, T, I>,
    ) -> Result<Self> {
        let needed = match factorisation {
            Factorisation::Qr => "this",
            _ => "the matrix is singular or needs partial pivoting, which",
        };
        bail!(Unsupported, "{factorisation}: {needed} needs krylith's feature `faer`")
    }

    pub(super) fn cost(&self) -> FactorCost {
        match self.0 {}
    }

    pub(super) fn factorise<I: Index>(
        &mut self,
        _: &(dyn ThreadTeam + 'static),
        _: &HostCrs<'_, T, I>,
        _: &[f64],
    ) -> Result<()> {
        match self.0 {}
    }

    pub(super) fn solve(&mut self, _: Op, _: &mut [T]) {
        match self.0 {}
    }
}
