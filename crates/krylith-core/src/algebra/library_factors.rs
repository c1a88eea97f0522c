//! Sparse factors by a vendor's library.

use std::fmt;

use crate::backend::{
    DynSpace, FactorCost, Form, Operation, Pivots, SparseFactorisation, VendorFactors,
};
use crate::error::ensure_square;
use crate::{
    AsCrs, AsVectorMut, CrsMatrix, CrsRef, Index, Real, Result, Scalar, Space, VectorMut, ensure,
    sparse,
};

const NAME: &str = "sparse factorisation";

/// A library's analysis of a square matrix, and then its factors. Their accuracy is not checked.
pub struct LibraryFactors<T, I> {
    provider: &'static str,
    /// It is declared before the matrix, whose arrays it may read until it is dropped.
    factors: Box<dyn VendorFactors<T>>,
    matrix: CrsMatrix<DynSpace, T, I>,
    form: Form,
    has_factors: bool,
}

fn is_finite<T: Scalar, I: Index>(a: CrsRef<'_, DynSpace, T, I>) -> Result<bool> {
    Ok(sparse::norm_max(a)?.to_f64().is_finite())
}

impl<T: Scalar, I: Index> LibraryFactors<T, I> {
    /// `None` unless the space's policy selects a library, and that takes the matrix. Only then is
    /// `form` called.
    pub fn analyse(
        a: CrsRef<'_, DynSpace, T, I>,
        form: impl FnOnce() -> Result<Form>,
    ) -> Result<Option<Self>> {
        ensure_square(NAME, a.shape())?;
        let backend = a.space().backend();
        if !backend.prefers_vendor(Operation::SparseFactorisation)?
            || a.nnz() == 0
            || !is_finite(a)?
        {
            return Ok(None);
        }
        let (form, matrix) = (form()?, a.try_clone()?);
        let analysed = backend
            .try_dispatch::<dyn SparseFactorisation<T>, _>(Operation::SparseFactorisation, |p| {
                Ok((p.name(), p.analyse(form, matrix.as_crs().args)?))
            })?;
        Ok(analysed.map(|(provider, factors)| Self {
            provider,
            factors,
            matrix,
            form,
            has_factors: false,
        }))
    }

    /// The library's name.
    pub fn provider(&self) -> &'static str {
        self.provider
    }

    /// The form that was analysed.
    pub fn form(&self) -> Form {
        self.form
    }

    /// What the analysis predicts.
    pub fn cost(&self) -> FactorCost {
        self.factors.cost()
    }

    /// The matrix that was last given.
    pub fn matrix(&self) -> &CrsMatrix<DynSpace, T, I> {
        &self.matrix
    }

    /// Factorises the values of `a`, which has the analysed pattern. Returns `None` if a pivot is
    /// zero, or in the definite form is not positive.
    pub fn factorise(&mut self, a: CrsRef<'_, DynSpace, T, I>) -> Result<Option<Pivots>> {
        ensure!(
            is_finite(a)?,
            InvalidArgument,
            "{NAME}: the matrix has an entry that is not finite"
        );
        self.has_factors = false;
        self.matrix.values_mut().copy_from(&a.values())?;
        let (matrix, mut pivots) = (self.matrix.as_crs(), None);
        matrix.space.backend().observe_call("sparse factors", self.provider, || {
            self.factors.factorise(matrix.args).map(|found| pivots = found)
        })?;
        self.has_factors = pivots.is_some();
        Ok(pivots)
    }

    /// Applies `A⁻¹` to each of the columns that `x` holds one after another, or `A⁻ᵀ` for the
    /// general form if it `transposes`.
    pub fn solve(&mut self, transposes: bool, mut x: VectorMut<'_, DynSpace, T>) -> Result<()> {
        let (backend, n) = (self.matrix.space().backend(), self.matrix.rows());
        backend.ensure_shares_memory(x.space().backend(), NAME)?;
        ensure!(self.has_factors, StalePlan, "{NAME}: there are no factors");
        ensure!(
            !x.is_empty() && x.len().is_multiple_of(n),
            Shape,
            "{NAME}: a column must have {n} elements"
        );
        backend.observe_call("sparse solve", self.provider, || {
            self.factors.solve(transposes && self.form == Form::General, x.view_mut().span)
        })
    }
}

impl<T, I> fmt::Debug for LibraryFactors<T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LibraryFactors").field("provider", &self.provider).finish_non_exhaustive()
    }
}
