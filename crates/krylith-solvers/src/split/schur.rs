//! A sparse approximation of the Schur complement `C·A⁻¹·B − D`.

use krylith_core::{
    CrsMatrix, CrsRef, Index, Op, Result, Scalar, Space, SpaddPlan, SpgemmPlan, Vector, blas1,
    ensure, sparse,
};

use super::NAME;
use crate::relaxation::invert_diagonal;

/// What computes `C·diag(A)⁻¹·B − D` again and again.
struct Recipe<S, T, I> {
    weights: Vector<S, T>,
    weighted_b: CrsMatrix<S, T, I>,
    multiplication: SpgemmPlan<S, T, I>,
    product: CrsMatrix<S, T, I>,
    subtraction: SpaddPlan<S, T, I>,
}

pub(super) struct Complement<S, T, I> {
    matrix: CrsMatrix<S, T, I>,
    /// Absent if the matrix is the user's.
    recipe: Option<Recipe<S, T, I>>,
}

impl<S: Space, T: Scalar, I: Index> Complement<S, T, I> {
    pub(super) fn new(
        quarters @ [a, b, c, d]: [&CrsMatrix<S, T, I>; 4],
        given: Option<CrsRef<'_, S, T, I>>,
    ) -> Result<Self> {
        if let Some(given) = given {
            let (n, (p, q)) = (d.rows(), given.shape());
            ensure!(
                (p, q) == (n, n),
                Shape,
                "{NAME}: the second field has {n} unknowns, but the complement is {p}×{q}"
            );
            return Ok(Self { matrix: given.try_clone()?, recipe: None });
        }
        let multiplication = SpgemmPlan::new(Op::Plain, c, Op::Plain, b)?;
        let product = CrsMatrix::zeros(multiplication.graph().clone())?;
        let subtraction = SpaddPlan::new(&product, d)?;
        let weights = Vector::zeros(a.space(), a.rows())?;
        let matrix = CrsMatrix::zeros(subtraction.graph().clone())?;
        let mut made = Self {
            matrix,
            recipe: Some(Recipe {
                weights,
                weighted_b: b.try_clone()?,
                multiplication,
                product,
                subtraction,
            }),
        };
        made.refresh(quarters).map(|()| made)
    }

    pub(super) fn refresh(&mut self, [a, b, c, d]: [&CrsMatrix<S, T, I>; 4]) -> Result<()> {
        let Some(Recipe { weights, weighted_b, multiplication, product, subtraction }) =
            &mut self.recipe
        else {
            return Ok(());
        };
        invert_diagonal("field 0", a.view(), weights)?;
        blas1::copy(&b.values(), &mut weighted_b.values_mut())?;
        sparse::scale_rows(weights, weighted_b)?;
        multiplication.apply(c, &*weighted_b, product)?;
        subtraction.apply(T::ONE, &*product, -T::ONE, d, &mut self.matrix)
    }

    pub(super) fn matrix(&self) -> CrsRef<'_, S, T, I> {
        self.matrix.view()
    }
}
