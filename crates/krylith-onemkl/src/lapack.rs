//! oneMKL's factorisations, by the `_64` names of mkl_lapacke.h.

use std::ffi::c_int;
use std::ptr::null_mut;

use krylith_core::backend::vendor::order_rows;
use krylith_core::backend::{DenseMut, Lapack, Outcome, Provider, SpanMut};
use krylith_core::{Diagonal, Result, Scalar, Triangle, Vendor, bail};

use crate::runtime::Mkl;

const COLUMN_MAJOR: c_int = 102;
const WORK_MEMORY_ERROR: i64 = -1010;

/// An option's letter.
type Letter = u8;

/// One type's routines. Each takes the layout first, and returns LAPACK's `info`.
pub(crate) struct Factorisations<T: Scalar> {
    mkl: Mkl,
    getrf: unsafe extern "C" fn(c_int, i64, i64, *mut T, i64, *mut i64) -> i64,
    potrf: unsafe extern "C" fn(c_int, Letter, i64, *mut T, i64) -> i64,
    geqrf: unsafe extern "C" fn(c_int, i64, i64, *mut T, i64, *mut T) -> i64,
    ungqr: unsafe extern "C" fn(c_int, i64, i64, i64, *mut T, i64, *const T) -> i64,
    trtri: unsafe extern "C" fn(c_int, Letter, Letter, i64, *mut T, i64) -> i64,
    gesdd: unsafe extern "C" fn(
        c_int,
        Letter,
        i64,
        i64,
        *mut T,
        i64,
        *mut T::Real,
        *mut T,
        i64,
        *mut T,
        i64,
    ) -> i64,
    heevd: unsafe extern "C" fn(c_int, Letter, Letter, i64, *mut T, i64, *mut T::Real) -> i64,
}

impl<T: Scalar> Factorisations<T> {
    pub(crate) fn new(mkl: &Mkl) -> Result<Self> {
        let name = |routine: &str| format!("LAPACKE_{}{routine}_64", crate::letter::<T>());
        let library = &mkl.runtime.library;
        // SAFETY: the header declares these signatures.
        unsafe {
            Ok(Self {
                mkl: mkl.clone(),
                getrf: library.function(&name("getrf"))?,
                potrf: library.function(&name("potrf"))?,
                geqrf: library.function(&name("geqrf"))?,
                ungqr: library.function(&name(if T::IS_COMPLEX { "ungqr" } else { "orgqr" }))?,
                trtri: library.function(&name("trtri"))?,
                gesdd: library.function(&name("gesdd"))?,
                heevd: library.function(&name(if T::IS_COMPLEX { "heevd" } else { "syevd" }))?,
            })
        }
    }

    /// Makes a call, and gives its `info` unless that is an error.
    fn call(&self, routine: &str, call: impl FnOnce() -> i64) -> Result<usize> {
        match self.mkl.threaded(call) {
            WORK_MEMORY_ERROR => {
                bail!(OutOfMemory, "out of memory: oneMKL's {routine} has no workspace")
            }
            info @ ..0 => bail!(Vendor, "oneMKL's {routine} refused its argument {}", -info),
            info => Ok(info as usize),
        }
    }
}

/// The rows, which are also the leading dimension, the columns and the address.
fn parts<T: Scalar>(mut a: DenseMut<'_, T>) -> (i64, i64, *mut T) {
    let (rows, cols) = a.shared().shape();
    (rows as i64, cols as i64, a.as_mut_ptr())
}

impl<T: Scalar> Provider for Factorisations<T> {
    fn name(&self) -> &'static str {
        Vendor::Onemkl.name()
    }
}

#[allow(
    clippy::undocumented_unsafe_blocks,
    reason = "the family's operands are packed, and fit each other"
)]
impl<T: Scalar> Lapack<T> for Factorisations<T> {
    fn lu(&self, a: DenseMut<'_, T>, rows: &mut [i64]) -> Outcome<()> {
        let (n, _, a) = parts(a);
        let mut pivots = vec![0; rows.len()];
        self.call("getrf", || unsafe {
            (self.getrf)(COLUMN_MAJOR, n, n, a, n, pivots.as_mut_ptr())
        })?;
        order_rows(pivots, rows);
        Ok(())
    }

    fn cholesky(&self, a: DenseMut<'_, T>) -> Outcome<Option<usize>> {
        let (n, _, a) = parts(a);
        Ok(self
            .call("potrf", || unsafe { (self.potrf)(COLUMN_MAJOR, b'L', n, a, n) })?
            .checked_sub(1))
    }

    fn qr(&self, a: DenseMut<'_, T>, q: DenseMut<'_, T>) -> Outcome<()> {
        let ((m, n, a), (_, k, q)) = (parts(a), parts(q));
        let mut taus = vec![T::ZERO; k as usize];
        self.call("geqrf", || unsafe {
            (self.geqrf)(COLUMN_MAJOR, m, n, a, m, taus.as_mut_ptr())
        })?;
        unsafe { q.copy_from_nonoverlapping(a, (m * k) as usize) };
        self.call("ungqr", || unsafe { (self.ungqr)(COLUMN_MAJOR, m, k, k, q, m, taus.as_ptr()) })?;
        Ok(())
    }

    fn trtri(&self, triangle: Triangle, diagonal: Diagonal, a: DenseMut<'_, T>) -> Outcome<()> {
        let (n, _, a) = parts(a);
        let triangle = if triangle == Triangle::Lower { b'L' } else { b'U' };
        let diagonal = if diagonal == Diagonal::Unit { b'U' } else { b'N' };
        self.call("trtri", || unsafe { (self.trtri)(COLUMN_MAJOR, triangle, diagonal, n, a, n) })?;
        Ok(())
    }

    fn svd(
        &self,
        a: DenseMut<'_, T>,
        mut values: SpanMut<'_, T::Real>,
        vectors: Option<[DenseMut<'_, T>; 2]>,
    ) -> Outcome<bool> {
        let (m, n, a) = parts(a);
        let values = values.as_mut_ptr();
        let (job, [u, vh]) = vectors
            .map_or((b'N', [null_mut(); 2]), |pair| (b'S', pair.map(|basis| parts(basis).2)));
        Ok(self.call("gesdd", || unsafe {
            (self.gesdd)(COLUMN_MAJOR, job, m, n, a, m, values, u, m, vh, n)
        })? == 0)
    }

    fn eigen(
        &self,
        a: DenseMut<'_, T>,
        mut values: SpanMut<'_, T::Real>,
        wants_vectors: bool,
    ) -> Outcome<bool> {
        let (n, _, a) = parts(a);
        let job = if wants_vectors { b'V' } else { b'N' };
        Ok(self.call("heevd", || unsafe {
            (self.heevd)(COLUMN_MAJOR, job, b'L', n, a, n, values.as_mut_ptr())
        })? == 0)
    }
}
