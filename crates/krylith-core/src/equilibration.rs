//! Measures of a residual that do not depend on the units of the equations.

use std::fmt;

use crate::crs::{Stamp, TypedCrsRef};
use crate::kernel::{Crs, Max, Sum, Team, parallel_reduce};
use crate::moduli::{can_multiply_moduli, magnitude};
use crate::{
    AsVector, AsVectorMut, Index, Operator, Real, Reduction, Result, Scalar, Space, Vector,
    VectorRef, blas1, kernel,
};

const LABEL: &str = "equilibrate";

/// A row's 1-norm and its weight, which is the reciprocal. A row of zeros gets a weight of zero.
#[kernel::function]
fn norm_and_weight<T: Scalar>(norm: T::Real, least: T::Real) -> [T::Real; 2] {
    [norm, if norm > T::ZERO.re() { norm.max(least).recip() } else { T::ZERO.re() }]
}

#[kernel]
fn weigh_by_norm<T: Scalar>(_: usize, weight: &mut T, norm: &T, least: T::Real) -> [T::Real; 2] {
    let found = norm_and_weight::<T>(norm.re(), least);
    *weight = T::from_real(found[1]);
    found
}

/// Finds a row's norm and weight straight from the values, which reads half as much memory as a
/// product does. A third value is 1 if the row has exactly one nonzero.
#[kernel]
fn weigh_by_entries<T: Scalar, I: Index>(
    team: &mut Team,
    weight: &mut T,
    a: &Crs<T, I>,
    least: T::Real,
) -> [T::Real; 3] {
    let values = a.values(team.index());
    let (norm, nonzeros) = team.reduce(0..values.len(), (Sum, Sum), |k| {
        (magnitude(values[k]), (values[k] != T::ZERO) as usize)
    });
    let found = norm_and_weight::<T>(norm, least);
    *weight = T::from_real(found[1]);
    [found[0], found[1], if nonzeros == 1 { T::ONE.re() } else { T::ZERO.re() }]
}

/// Adds `|b|` to the row's `terms`. Returns the row's backward error, and its residual, terms and
/// right-hand side once equilibrated.
///
/// Where all terms are tiny, as for an unknown that is fixed at zero, no rounded `x` has a small
/// componentwise error. Such a row is measured against its norm times the largest unknown (Arioli,
/// Demmel and Duff, 1989).
#[kernel]
fn measure_row<T: Scalar>(
    _: usize,
    terms: &mut T,
    r: &T,
    b: &T,
    weight: &T,
    [largest_unknown, tiny]: [T::Real; 2],
) -> [T::Real; 4] {
    let (residual, rhs) = (magnitude(*r), magnitude(*b));
    let weight = weight.re();
    let size = terms.re() + rhs;
    let zero = T::ZERO.re();
    *terms = T::from_real(size);
    let (scaled_residual, scaled_size) = (weight * residual, weight * size);
    let is_tiny = (weight > zero) & (scaled_size < tiny * largest_unknown);
    let part = if is_tiny { scaled_residual } else { residual };
    let whole = if is_tiny { scaled_size + largest_unknown } else { size };
    let error = part / whole;
    [if part == zero { zero } else { error }, scaled_residual, scaled_size, weight * rhs]
}

/// The diagonal matrix `D` that scales each row of a stored matrix to a 1-norm of 1.
pub struct Equilibration<S, T> {
    weights: Vector<S, T>,
    greatest_norm: f64,
    spread: f64,
    may_have_singleton_rows: bool,
    /// The values that were measured, if the operator can tell when they change.
    values: Option<Stamp>,
}

/// How a residual compares with the rounding of its own computation. All norms are ∞-norms, and the
/// *terms* are `|A|·|x| + |b|`.
#[derive(Clone, Copy, Debug)]
pub struct Rounding {
    /// The componentwise backward error.
    pub backward_error: f64,
    /// The norm of the equilibrated residual over that of the equilibrated terms.
    pub equilibrated: f64,
    /// The norm of the equilibrated terms over `‖D·b‖`. No condition number of the equilibrated
    /// matrix is much smaller.
    pub growth: f64,
    /// `‖x‖`.
    pub solution_norm: f64,
}

/// The greatest of each value over the ranks of `model`. A NaN counts as an infinity.
fn greatest_on_all_ranks<S: Space, T: Scalar, const N: usize>(
    model: VectorRef<'_, S, T>,
    values: [T::Real; N],
) -> Result<[f64; N]> {
    let mut values =
        values.map(|value| if value.is_nan() { f64::INFINITY } else { value.to_f64().max(0.0) });
    if let Some(ranks) = model.communicator() {
        ranks.all_reduce(Reduction::Max, &mut values)?;
    }
    Ok(values)
}

impl<S: Space, T: Scalar> Equilibration<S, T> {
    /// The equilibration of `a`, or `None` if its entries are not stored. It overwrites two
    /// vectors, like `x` and like `b`, and reuses the memory of an `old` one.
    pub fn new(
        a: &dyn Operator<S, T>,
        [ones, norms]: [&mut Vector<S, T>; 2],
        old: Option<Self>,
    ) -> Result<Option<Self>> {
        let sparse = a.as_sparse().filter(|_| can_multiply_moduli(Vector::view(ones)));
        if sparse.is_none() {
            blas1::fill(T::ONE, ones)?;
            if !a.apply_moduli(Vector::view(ones), norms.view_mut())? {
                return Ok(None);
            }
        }
        let mut weights = match old {
            Some(old) if blas1::ensure_compatible("", &old.weights, norms).is_ok() => old.weights,
            _ => norms.zeros_like()?,
        };
        let space = ones.space();
        let rows = norms.len();
        let least = T::Real::MIN_POSITIVE;
        let (own, norms) = (weights.view_mut().local(), Vector::view(norms).local());
        let extremes = match sparse.map(TypedCrsRef::from) {
            Some(TypedCrsRef::I32(a)) => {
                let each = weigh_by_entries(own, a, least).teams_for(a.graph());
                parallel_reduce(space, rows, Max, each.label(LABEL))
            }
            Some(TypedCrsRef::I64(a)) => {
                let each = weigh_by_entries(own, a, least).teams_for(a.graph());
                parallel_reduce(space, rows, Max, each.label(LABEL))
            }
            None => {
                parallel_reduce(space, rows, Max, weigh_by_norm(own, norms, least).label(LABEL))
                    .map(|[norm, weight]| [norm, weight, T::Real::ONE])
            }
        }?;
        let [greatest_norm, greatest_weight, singleton] =
            greatest_on_all_ranks(weights.view(), extremes)?;
        Ok(Some(Self {
            weights,
            greatest_norm,
            spread: greatest_norm * greatest_weight,
            may_have_singleton_rows: singleton > 0.0,
            values: a.as_sparse().map(|a| a.values_stamp),
        }))
    }

    /// Whether `a` is known to have the values that were measured.
    pub fn is_current(&self, a: &dyn Operator<S, T>) -> bool {
        self.values.is_some() && self.values == a.as_sparse().map(|a| a.values_stamp)
    }

    /// The diagonal of `D`, distributed as `b` is.
    pub fn weights(&self) -> &Vector<S, T> {
        &self.weights
    }

    /// `‖A‖∞`.
    pub fn greatest_norm(&self) -> f64 {
        self.greatest_norm
    }

    /// The greatest norm of a row over the least that is not zero.
    pub fn spread(&self) -> f64 {
        self.spread
    }

    /// False if no row has exactly one nonzero. Only a CSR matrix is examined for that.
    pub fn may_have_singleton_rows(&self) -> bool {
        self.may_have_singleton_rows
    }

    /// Whether the rows differ enough for equilibration to matter. The bound is LAPACK's.
    pub fn is_needed(&self) -> bool {
        self.spread > 10.0
    }

    /// `‖D·v‖₂`. It leaves `D·v` in `room`.
    pub fn norm(&self, v: &impl AsVector<S, T>, room: &mut Vector<S, T>) -> Result<f64> {
        blas1::multiply(&self.weights, v, room)?;
        Ok(blas1::norm2(room)?.to_f64())
    }

    /// Measures the residual `r` of `x`, and leaves `|A|·|x| + |b|` in `terms`.
    pub fn rounding(
        &self,
        a: &dyn Operator<S, T>,
        [b, x, r]: [VectorRef<'_, S, T>; 3],
        terms: &mut Vector<S, T>,
    ) -> Result<Rounding> {
        let largest_unknown = blas1::norm_inf(&x)?;
        a.apply_moduli(x, terms.view_mut())?;
        let tiny = T::Real::from_f64(T::Real::EPSILON.to_f64().cbrt());
        let (terms, weights) = (terms.view_mut().local(), self.weights.view().local());
        let each = measure_row(terms, r.local(), b.local(), weights, [largest_unknown, tiny]);
        let local = parallel_reduce(b.space(), b.len(), Max, each.label("backward error"))?;
        let [backward_error, scaled_residual, scaled_terms, scaled_rhs] =
            greatest_on_all_ranks(b, local)?;
        let ratio = |part: f64, whole: f64| if part == 0.0 { 0.0 } else { part / whole };
        Ok(Rounding {
            backward_error,
            equilibrated: ratio(scaled_residual, scaled_terms),
            growth: ratio(scaled_terms, scaled_rhs),
            solution_norm: largest_unknown.to_f64(),
        })
    }
}

impl<S, T> fmt::Debug for Equilibration<S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Equilibration").field("spread", &self.spread).finish_non_exhaustive()
    }
}

impl Rounding {
    /// Whether the terms are so much larger than `b` that a small residual may be an accident of
    /// rounding.
    pub fn swamps_rhs<R: Real>(&self) -> bool {
        self.growth * R::EPSILON.to_f64() >= 0.05
    }
}
