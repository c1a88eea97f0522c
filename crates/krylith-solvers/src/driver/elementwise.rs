//! Two operations on single elements, from which the driver makes its weights.

use krylith_core::algorithm::DynSpace;
use krylith_core::kernel::parallel_for;
use krylith_core::{AsVector, AsVectorMut, Result, Scalar, Vector, blas1, kernel};

const LABEL: &str = "weights";

#[kernel]
fn add_element_in_quadrature<T: Scalar>(_: usize, norm: &mut T, term: &T) {
    *norm = T::from_real(norm.re().hypot(term.abs()));
}

#[kernel]
fn divide_element<T: Scalar>(_: usize, value: &mut T, divisor: &T) {
    *value = if *divisor == T::ZERO { T::ZERO } else { value.quotient(*divisor) };
}

/// `normsᵢ = √(normsᵢ² + |termsᵢ|²)`.
pub(super) fn add_in_quadrature<T: Scalar>(
    terms: &impl AsVector<DynSpace, T>,
    norms: &mut Vector<DynSpace, T>,
) -> Result<()> {
    let terms = terms.view().local();
    let each = add_element_in_quadrature(norms.view_mut().local(), terms);
    parallel_for(terms.space(), terms.len(), each.label(LABEL))
}

/// `valuesᵢ = valuesᵢ / divisorsᵢ`, or zero where the divisor is zero.
pub(super) fn divide<T: Scalar>(
    divisors: &Vector<DynSpace, T>,
    values: &mut Vector<DynSpace, T>,
) -> Result<()> {
    let each = divide_element(values.view_mut().local(), divisors.view().local());
    parallel_for(divisors.space(), divisors.len(), each.label(LABEL))
}

/// `reciprocalsᵢ = 1 / valuesᵢ`, or zero where the value is zero.
pub(super) fn pseudo_invert<T: Scalar>(
    values: &Vector<DynSpace, T>,
    reciprocals: &mut Vector<DynSpace, T>,
) -> Result<()> {
    blas1::fill(T::ONE, reciprocals)?;
    divide(values, reciprocals)
}
