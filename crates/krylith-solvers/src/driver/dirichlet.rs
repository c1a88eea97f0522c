//! Dirichlet conditions that replace their rows and leave their columns, as PETSc's `MatZeroRows`
//! does.
//!
//! Such a matrix is not Hermitian, but the block of its free unknowns is. The driver sets the fixed
//! unknowns first, and keeps every residual and correction zero there. A method for Hermitian
//! matrices then sees only that block.

use krylith_core::algorithm::{DynSpace, Equilibration, magnitude};
use krylith_core::kernel::parallel_for;
use krylith_core::random::Stream;
use krylith_core::{
    AsVector, AsVectorMut, Operator, Real, Result, Scalar, Vector, VectorMut, VectorRef, blas1,
    kernel,
};

use crate::method::WorkVectors;
use crate::spectrum::randomise;

const LABEL: &str = "dirichlet rows";

/// Replaces an element of `|A|·|u|` by 1 if it is the row's norm times the row's own `|uᵢ|`, and
/// otherwise by 0.
#[kernel]
fn mark_candidate<T: Scalar>(_: usize, product: &mut T, u: &T, weight: &T, tolerance: T::Real) {
    let own = magnitude(*u);
    let is_candidate = (product.re() * weight.re() - own).abs() < tolerance * own;
    *product = if is_candidate { T::ONE } else { T::ZERO };
}

#[kernel]
fn clear_element<T: Scalar>(_: usize, value: &mut T, mask: &T) {
    *value = if *mask == T::ZERO { *value } else { T::ZERO };
}

#[kernel]
fn fix_element<T: Scalar>(_: usize, x: &mut T, b: &T, diagonal: &T) {
    *x = if *diagonal == T::ZERO { *x } else { b.quotient(*diagonal) };
}

/// Sets `values` to zero wherever `mask` is not zero.
fn clear_where<T: Scalar>(
    mask: &Vector<DynSpace, T>,
    values: VectorMut<'_, DynSpace, T>,
) -> Result<()> {
    let each = clear_element(values.local(), mask.view().local());
    parallel_for(mask.space(), mask.len(), each.label(LABEL))
}

/// Sets `free` to the indicator vector of the unknowns that are not `fixed`, and `product` to
/// `|A|·free`.
fn multiply_free<T: Scalar>(
    a: &dyn Operator<DynSpace, T>,
    fixed: &Vector<DynSpace, T>,
    free: &mut Vector<DynSpace, T>,
    product: &mut Vector<DynSpace, T>,
) -> Result<()> {
    blas1::fill(T::ONE, free)?;
    clear_where(fixed, free.view_mut())?;
    a.apply_moduli(Vector::view(free), product.view_mut()).map(drop)
}

fn is_zero<T: Scalar>(v: &Vector<DynSpace, T>) -> Result<bool> {
    Ok(blas1::norm_inf(v)? == T::Real::ZERO)
}

/// The rows whose only nonzero is on the diagonal.
pub(super) struct DirichletRows<T> {
    /// Their diagonal entries, and zero in all other rows.
    diagonal: Vector<DynSpace, T>,
}

impl<T: Scalar> DirichletRows<T> {
    /// `None` if there are no such rows, or if their columns have been cleared too.
    ///
    /// It needs only products, so it serves block and distributed matrices as well. A product with
    /// a random vector gives candidates, and products with their indicator vector check them.
    pub(super) fn find(
        a: &dyn Operator<DynSpace, T>,
        rows: &Equilibration<DynSpace, T>,
        work: &mut WorkVectors<T>,
    ) -> Result<Option<Self>> {
        if !rows.may_have_singleton_rows() {
            return Ok(None);
        }
        let weights = rows.weights();
        let [probe, fixed, product] = work.like(weights)?;
        randomise(Stream::new(0), probe)?;
        a.apply_moduli(Vector::view(probe), fixed.view_mut())?;
        let tolerance = T::Real::from_f64(8.0) * T::Real::EPSILON;
        let (marks, u) = (fixed.view_mut().local(), Vector::view(probe).local());
        let each = mark_candidate(marks, u, weights.view().local(), tolerance);
        parallel_for(weights.space(), weights.len(), each.label(LABEL))?;
        if is_zero(fixed)? {
            return Ok(None);
        }

        // A candidate that depends on a free unknown is an accident, or has a penalty.
        multiply_free(a, fixed, probe, product)?;
        clear_where(product, fixed.view_mut())?;

        // Does a free unknown depend on a fixed one?
        a.apply_moduli(Vector::view(fixed), product.view_mut())?;
        clear_where(fixed, product.view_mut())?;
        if is_zero(product)? {
            return Ok(None);
        }

        multiply_free(a, fixed, probe, product)?;
        clear_where(probe, product.view_mut())?;
        if !is_zero(product)? {
            // The rest lean on the rows that were just dropped, as inside a penalised region.
            return Ok(None);
        }
        let mut diagonal = weights.zeros_like()?;
        a.apply(Vector::view(fixed), diagonal.view_mut())?;
        clear_where(probe, diagonal.view_mut())?;
        Ok(Some(Self { diagonal }))
    }

    /// Gives the fixed unknowns their values.
    pub(super) fn impose(
        &self,
        b: VectorRef<'_, DynSpace, T>,
        x: VectorMut<'_, DynSpace, T>,
    ) -> Result<()> {
        let each = fix_element(x.local(), b.local(), self.diagonal.view().local());
        parallel_for(b.space(), b.len(), each.label(LABEL))
    }

    /// Sets the elements of the fixed unknowns to zero.
    pub(super) fn clear(&self, v: VectorMut<'_, DynSpace, T>) -> Result<()> {
        clear_where(&self.diagonal, v)
    }
}
