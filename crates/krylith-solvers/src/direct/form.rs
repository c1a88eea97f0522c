//! The symmetry that a matrix has, and that a factorisation needs.

use krylith_core::algorithm::{DynSpace, Form, asymmetry};
use krylith_core::{CrsRef, Index, Op, Real, Result, Scalar, bail};

use super::Factorisation;

/// The symmetry that a square matrix has within `tolerance`.
pub(super) fn symmetry<T: Scalar, I: Index>(
    a: CrsRef<'_, DynSpace, T, I>,
    tolerance: f64,
) -> Result<Form> {
    Ok(if asymmetry(a, Op::Adjoint)? <= tolerance {
        Form::Hermitian
    } else if T::IS_COMPLEX && asymmetry(a, Op::Transpose)? <= tolerance {
        Form::Symmetric
    } else {
        Form::General
    })
}

/// The form in which to factorise these values, if the factorisation can take them.
pub(super) fn form_for<T: Scalar, I: Index>(
    factorisation: Factorisation,
    a: CrsRef<'_, DynSpace, T, I>,
) -> Result<Form> {
    if matches!(factorisation, Factorisation::Lu | Factorisation::Qr) {
        return Ok(Form::General);
    }
    match (factorisation, symmetry(a, T::Real::EPSILON.sqrt().to_f64())?) {
        (Factorisation::Cholesky, Form::Hermitian) => Ok(Form::Definite),
        (Factorisation::Cholesky, Form::Symmetric) => {
            bail!(
                InvalidArgument,
                "cholesky: the matrix is complex symmetric and not Hermitian; use ldlt"
            )
        }
        (_, Form::General) => bail!(
            InvalidArgument,
            "{factorisation}: the matrix is not symmetric or Hermitian, or stores only one triangle; use lu"
        ),
        (_, form) => Ok(form),
    }
}
