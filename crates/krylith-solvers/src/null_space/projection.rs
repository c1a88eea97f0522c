//! What solvers do with a null space.

use krylith_core::algorithm::DynSpace;
use krylith_core::random::Stream;
use krylith_core::{
    AsVector, AsVectorMut, ErrorKind, Operator, Real, Result, Scalar, Side, Vector, VectorMut,
    VectorRef, blas1, ensure,
};

use crate::spectrum::randomise;

/// A [`NullSpace`](super::NullSpace) with the type of its space erased.
pub(crate) trait NullVectors<T>: Sync {
    /// Basis vector `k` of the matrix's null space, or on the left of its adjoint's.
    fn vector(&self, side: Side, k: usize) -> Option<VectorRef<'_, DynSpace, T>>;
}

/// Takes the parts along an orthonormal basis out of `x`, and returns their norm.
pub(super) fn project<'v, T: Scalar>(
    mut basis: impl Iterator<Item = VectorRef<'v, DynSpace, T>>,
    mut x: VectorMut<'_, DynSpace, T>,
) -> Result<f64> {
    let mut removed = 0.0f64;
    while let Some(first) = basis.next() {
        let mut group = [first; blas1::MAX_GROUP];
        let others = group[1..].iter_mut().zip(&mut basis).map(|(slot, vector)| *slot = vector);
        let count = 1 + others.count();
        let parts = &mut [T::ZERO; blas1::MAX_GROUP][..count];
        blas1::dots(&group[..count], &x, parts)?;
        for part in parts.iter_mut() {
            removed = removed.hypot(part.abs().to_f64());
            *part = -*part;
        }
        blas1::axpys(parts, &group[..count], &mut x)?;
    }
    Ok(removed)
}

impl<T: Scalar> dyn NullVectors<T> + '_ {
    pub(crate) fn basis(&self, side: Side) -> impl Iterator<Item = VectorRef<'_, DynSpace, T>> {
        (0..).map_while(move |k| self.vector(side, k))
    }

    /// Takes the null space of one side out of `x`, and returns the norm of that part.
    pub(crate) fn project(&self, side: Side, x: VectorMut<'_, DynSpace, T>) -> Result<f64> {
        project(self.basis(side), x)
    }

    pub(crate) fn project_residual(&self, r: &mut Vector<DynSpace, T>) -> Result<()> {
        self.project(Side::Left, r.view_mut()).map(drop)
    }

    /// Sets `rest` to the part of `b` that some `x` reaches, and returns the norm of the other. A
    /// rest that is only rounding becomes zero.
    pub(crate) fn make_consistent(
        &self,
        b: VectorRef<'_, DynSpace, T>,
        rest: &mut Vector<DynSpace, T>,
    ) -> Result<f64> {
        blas1::copy(&b, rest)?;
        let removed = self.project(Side::Left, rest.view_mut())?;
        self.project_residual(rest)?;
        if blas1::norm2(rest)?.to_f64() <= 8.0 * T::Real::EPSILON.to_f64() * removed {
            blas1::fill(T::ZERO, rest)?;
        }
        Ok(removed)
    }

    /// Refuses a vector whose image is not far smaller than that of a random one. `probe` and
    /// `image` are room.
    pub(crate) fn ensure_annihilated(
        &self,
        a: &dyn Operator<DynSpace, T>,
        probe: &mut Vector<DynSpace, T>,
        image: &mut Vector<DynSpace, T>,
    ) -> Result<()> {
        randomise(Stream::new(1), probe)?;
        a.apply(probe.view(), image.view_mut())?;
        let typical = (blas1::norm2(image)? / blas1::norm2(probe)?).to_f64();
        let sides = [
            (Side::Right, false, "the matrix"),
            (Side::Left, true, "its adjoint, whose own null space `with_left` takes,"),
        ];
        for (side, is_adjoint, name) in sides {
            for (k, z) in self.basis(side).enumerate() {
                match if is_adjoint {
                    a.apply_adjoint(z, image.view_mut())
                } else {
                    a.apply(z, image.view_mut())
                } {
                    Err(error) if is_adjoint && error.kind() == ErrorKind::Unsupported => {
                        return Ok(());
                    }
                    outcome => outcome?,
                }
                // A NaN is left for the solve to report.
                let share = blas1::norm2(image)?.to_f64() / typical;
                ensure!(
                    share <= T::Real::EPSILON.to_f64().powf(0.4) || share.is_nan(),
                    InvalidArgument,
                    "null space: {name} does not take vector {k} to zero, but to {share:.1e} of a random vector's image; vectors start at 0"
                );
            }
        }
        Ok(())
    }

    pub(crate) fn ensure_fits(&self, b: VectorRef<'_, DynSpace, T>) -> Result<()> {
        self.basis(Side::Right)
            .chain(self.basis(Side::Left))
            .try_for_each(|vector| blas1::ensure_compatible("null space", &vector, &b))
    }
}

/// A preconditioner whose results are projected: off a null space, or onto the free unknowns.
pub(crate) struct Projected<'a, T, F> {
    pub(crate) inner: &'a dyn Operator<DynSpace, T>,
    pub(crate) project: F,
}

impl<T: Scalar, F> Operator<DynSpace, T> for Projected<'_, T, F>
where
    F: Fn(VectorMut<'_, DynSpace, T>) -> Result<()>,
{
    fn shape(&self) -> (usize, usize) {
        self.inner.shape()
    }

    fn apply(
        &self,
        x: VectorRef<'_, DynSpace, T>,
        mut y: VectorMut<'_, DynSpace, T>,
    ) -> Result<()> {
        self.inner.apply(x, y.view_mut())?;
        (self.project)(y)
    }

    fn is_linear(&self) -> bool {
        self.inner.is_linear()
    }
}
