//! Dense factorisations, from faer.

use std::sync::Arc;

use krylith_core::backend::{
    DenseMut, Lapack, Outcome, Provider, Refusal, SpanMut, ThreadTeam, alloc,
};
use krylith_core::{Diagonal, Error, ErrorKind, Scalar, Triangle};
use krylith_faer::{Factorisable, OutOfMemory, Packed};

pub(in crate::kernels) struct Faer(pub(in crate::kernels) Arc<dyn ThreadTeam>);

impl Provider for Faer {
    fn name(&self) -> &'static str {
        "faer"
    }
}

impl Faer {
    /// The threads that there is room for, beside the workspaces and the copies that faer makes of
    /// `a`.
    fn threads<T: Scalar>(&self, a: &DenseMut<'_, T>) -> Outcome<usize> {
        const COPIES: usize = 2;
        let (rows, cols) = a.shared().shape();
        Ok(alloc::threads_with_room(&*self.0, COPIES * rows * cols * size_of::<T>())?)
    }
}

fn packed<T: Scalar>(a: DenseMut<'_, T>) -> Outcome<Packed<'_, T>> {
    let (rows, cols) = a.shared().shape();
    // SAFETY: this family's matrices have no gaps.
    Ok(Packed { rows, cols, elements: unsafe { a.extent() }.host()? })
}

fn failed(_: OutOfMemory) -> Refusal {
    Error::new(ErrorKind::OutOfMemory, "out of memory: cannot allocate a factorisation's workspace")
        .into()
}

impl<T: Scalar + Factorisable<Part = T::Real>> Lapack<T> for Faer {
    fn lu(&self, a: DenseMut<'_, T>, rows: &mut [i64]) -> Outcome<()> {
        let threads = self.threads(&a)?;
        T::lu(packed(a)?, rows, threads).map_err(failed)
    }

    fn cholesky(&self, a: DenseMut<'_, T>) -> Outcome<Option<usize>> {
        let threads = self.threads(&a)?;
        T::cholesky(packed(a)?, threads).map_err(failed)
    }

    fn qr(&self, a: DenseMut<'_, T>, q: DenseMut<'_, T>) -> Outcome<()> {
        let threads = self.threads(&a)?;
        T::qr(packed(a)?, packed(q)?, threads).map_err(failed)
    }

    fn trtri(&self, triangle: Triangle, diagonal: Diagonal, a: DenseMut<'_, T>) -> Outcome<()> {
        let threads = self.threads(&a)?;
        T::invert(packed(a)?, [triangle == Triangle::Lower, diagonal == Diagonal::Unit], threads)
            .map_err(failed)
    }

    fn svd(
        &self,
        a: DenseMut<'_, T>,
        values: SpanMut<'_, T::Real>,
        vectors: Option<[DenseMut<'_, T>; 2]>,
    ) -> Outcome<bool> {
        let threads = self.threads(&a)?;
        let vectors = match vectors {
            Some([u, vh]) => Some([packed(u)?, packed(vh)?]),
            None => None,
        };
        T::svd(packed(a)?, values.host()?, vectors, threads).map_err(failed)
    }

    fn eigen(
        &self,
        a: DenseMut<'_, T>,
        values: SpanMut<'_, T::Real>,
        wants_vectors: bool,
    ) -> Outcome<bool> {
        let threads = self.threads(&a)?;
        T::eigen(packed(a)?, values.host()?, wants_vectors, threads).map_err(failed)
    }
}
