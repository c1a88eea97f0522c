//! The solve on the last level.

use krylith_core::algorithm::{Capabilities, DynSpace, alloc};
use krylith_core::{
    AsVector, AsVectorMut, CrsRef, Index, Layout, MatrixRef, Op, Real, Result, Scalar, Vector,
    VectorMut, VectorRef, blas2, ensure,
};

use super::NAME;
use crate::erased::UserPreconditioner;
use crate::small::Small;

pub(super) enum Coarsest<T, I> {
    Inverse(DenseInverse<T>),
    Given(Box<dyn UserPreconditioner<T, I>>),
    /// The level is too large to invert, and is left to its smoother.
    Smoothed,
}

impl<T: Scalar, I: Index> Coarsest<T, I> {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Inverse(_) => "inverted",
            Self::Given(_) => "solved",
            Self::Smoothed => "smoothed",
        }
    }

    pub(super) fn given(&self) -> Option<&dyn UserPreconditioner<T, I>> {
        if let Self::Given(given) = self { Some(&**given) } else { None }
    }

    pub(super) fn refresh(&mut self, a: CrsRef<'_, DynSpace, T, I>) -> Result<()> {
        match self {
            Self::Inverse(inverse) => inverse.refresh(a),
            Self::Given(given) => given.refresh(a),
            Self::Smoothed => Ok(()),
        }
    }

    pub(super) fn solve(
        &self,
        b: VectorRef<'_, DynSpace, T>,
        x: &mut VectorMut<'_, DynSpace, T>,
    ) -> Result<()> {
        match self {
            Self::Inverse(DenseInverse { elements, .. }) => {
                let inverse = MatrixRef::from_vector(
                    elements.view(),
                    (b.len(), b.len()),
                    Layout::ColMajor,
                    b.len(),
                )?;
                blas2::gemv(T::ONE, Op::Plain, &inverse, &b, T::ZERO, x)
            }
            Self::Given(given) => given.apply(b, x.view_mut()),
            Self::Smoothed => Ok(()),
        }
    }
}

/// The inverse of a small matrix, made on the host.
///
/// The matrix is scaled to a unit diagonal, and each declared null vector `z` adds `z·zᴴ`. That
/// changes no solution but along `z`, and keeps rounding from being amplified there. A null space
/// that is not declared shows as pivots that are negligible. Where none is expected, only the least
/// pivots are left out, since a small one may be all that grounds the problem.
pub(super) struct DenseInverse<T> {
    elements: Vector<DynSpace, T>,
    null_vectors: Vec<Vec<T>>,
    /// A pivot of at most this counts as zero.
    negligible: f64,
    /// Room for a refresh.
    host: Small<T>,
    scales: Vec<T>,
    exchanges: Vec<[usize; 2]>,
}

impl<T: Scalar> DenseInverse<T> {
    pub(super) fn new<I: Index>(
        a: CrsRef<'_, DynSpace, T, I>,
        null_vectors: Vec<Vec<T>>,
        may_be_singular: bool,
    ) -> Result<Self> {
        let epsilon = T::Real::EPSILON.to_f64();
        let space = a.space();
        let order = a.rows();
        let host = Small {
            order,
            elements: alloc::filled(space.host_threads(), order.saturating_mul(order), T::ZERO)?,
        };
        let elements = Vector::zeros(space, host.elements.len())?;
        let mut made = Self {
            elements,
            null_vectors,
            negligible: if may_be_singular { epsilon.powf(0.7) } else { 64.0 * epsilon },
            host,
            scales: vec![T::ONE; order],
            exchanges: vec![[0; 2]; order],
        };
        made.refresh(a).map(|()| made)
    }

    fn refresh<I: Index>(&mut self, a: CrsRef<'_, DynSpace, T, I>) -> Result<()> {
        let Self { elements, null_vectors, negligible, host, scales, exchanges } = self;
        let a = a.to_host()?;
        let n = host.order;
        for (i, scale) in scales.iter_mut().enumerate() {
            let diagonal = a.row(i).get(i).map_or(0.0, |entry| entry.abs().to_f64());
            *scale = T::from_f64(if diagonal > 0.0 { diagonal.sqrt().recip() } else { 1.0 });
        }
        host.elements.fill(T::ZERO);
        for (i, (j, value)) in (0..n).flat_map(|i| a.row(i).iter().map(move |entry| (i, entry))) {
            ensure!(
                value.is_finite(),
                Singular,
                "{NAME}: row {i} of the coarsest matrix has an entry that is not finite; rows start at 0"
            );
            host[[i, j]] = scales[i] * value * scales[j];
        }
        for z in null_vectors {
            let scaled = |i: usize| z[i].quotient(scales[i]);
            let norm = T::from_f64(
                (0..n).map(|i| scaled(i).abs().to_f64()).fold(f64::MIN_POSITIVE, f64::hypot),
            );
            let unit = |i| scaled(i).quotient(norm);
            (0..n * n).for_each(|k| host.elements[k] += unit(k % n) * unit(k / n).conj());
        }
        host.invert(*negligible, exchanges);
        (0..n * n).for_each(|k| host.elements[k] *= scales[k % n] * scales[k / n]);
        elements.copy_from_slice(&host.elements)
    }
}
