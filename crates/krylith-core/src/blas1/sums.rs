//! The reductions that solvers do not lean on.

use super::aligned;
use crate::backend::Blas1;
use crate::backend::Operation;
use crate::kernel::{Max, MaxAt, Sum, parallel_reduce};
use crate::{AsVector, Real, Result, Scalar, Space, ensure, kernel};

#[kernel]
fn itself<T: Scalar>(_: usize, x: &T) -> T {
    *x
}

#[kernel]
fn part_sum<T: Scalar>(_: usize, x: &T) -> T::Real {
    x.re().abs() + x.im().abs()
}

#[kernel]
fn weighted<T: Scalar>(_: usize, x: &T, weight: &T::Real, unit: T::Real) -> (T::Real, T::Real) {
    let ratio = x.abs() / weight.abs() / unit;
    (ratio * ratio, ratio)
}

/// `Σ xᵢ`.
pub fn sum<S: Space, T: Scalar>(x: &impl AsVector<S, T>) -> Result<T> {
    let x = x.view();
    x.distribution.sum(|| parallel_reduce(x.space, x.len(), Sum, itself(x.local()).label("sum")))
}

/// `Σ |re xᵢ| + |im xᵢ|`, as BLAS has it. [`norm1`](super::norm1) adds moduli.
pub fn asum<S: Space, T: Scalar>(x: &impl AsVector<S, T>) -> Result<T::Real> {
    let x = x.view();
    x.distribution.sum(|| {
        match x
            .space
            .backend()
            .try_dispatch::<dyn Blas1<T>, _>(Operation::Asum, |p| p.asum(x.span))?
        {
            Some(total) => Ok(total),
            None => parallel_reduce(x.space, x.len(), Sum, part_sum(x.local()).label("asum")),
        }
    })
}

/// The first position, from 0, of the largest `|re xᵢ| + |im xᵢ|`, or of a NaN if there is one. It
/// is `None` for an empty vector, and a distributed one is refused.
pub fn iamax<S: Space, T: Scalar>(x: &impl AsVector<S, T>) -> Result<Option<usize>> {
    let x = x.view();
    ensure!(
        x.communicator().is_none(),
        Placement,
        "iamax: the position would be this rank's alone; pass the vector's `local()` piece"
    );
    if x.is_empty() {
        return Ok(None);
    }
    match x
        .space
        .backend()
        .try_dispatch::<dyn Blas1<T>, _>(Operation::Iamax, |p| p.iamax(x.span))?
    {
        None => Ok(parallel_reduce(x.space, x.len(), MaxAt, part_sum(x).label("iamax"))?
            .map(|largest| largest.1)),
        position => Ok(position),
    }
}

/// `√(Σ |xᵢ/wᵢ|²)`, with which errors are measured against tolerances. It is correct even where the
/// squares would overflow or underflow.
pub fn weighted_norm2<S: Space, T: Scalar>(
    x: &impl AsVector<S, T>,
    weights: &impl AsVector<S, T::Real>,
) -> Result<T::Real> {
    let (x, weights) = (x.view(), weights.view());
    let measure = |unit| {
        let ratios = weighted(x.local(), weights.local(), unit).label("weighted_norm2");
        parallel_reduce(x.space, x.len(), (Sum, Max), ratios)
    };
    // Each square that underflowed lost less than the smallest normal number.
    let accurate_from = T::Real::MIN_POSITIVE.to_f64() * x.len() as f64;
    x.distribution.hypot(|| {
        aligned("weighted_norm2", x, weights)?;
        Ok(match measure(T::Real::ONE)? {
            (squares, _) if squares.is_finite() && squares.to_f64() >= accurate_from => {
                squares.sqrt()
            }
            (_, largest) if largest == T::Real::ZERO || !largest.is_finite() => largest,
            (_, largest) => largest * measure(largest)?.0.sqrt(),
        })
    })
}

/// `max |xᵢ/wᵢ|`: zero for an empty vector, and NaN if any quotient is.
pub fn weighted_norm_inf<S: Space, T: Scalar>(
    x: &impl AsVector<S, T>,
    weights: &impl AsVector<S, T::Real>,
) -> Result<T::Real> {
    let (x, weights) = (x.view(), weights.view());
    x.distribution.local(|| aligned("weighted_norm_inf", x, weights))?;
    let ratios = weighted(x.local(), weights.local(), T::Real::ONE).label("weighted_norm_inf");
    x.distribution.max(|| {
        let (_, largest) = parallel_reduce(x.space, x.len(), (Sum, Max), ratios)?;
        Ok(if x.is_empty() { T::Real::ZERO } else { largest })
    })
}
