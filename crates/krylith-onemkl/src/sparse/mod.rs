//! oneMKL's inspector-executor routines, on the matrices' own arrays.

mod api;
mod blocks;
mod conversions;
mod dense;
mod export;
mod graphs;
mod spmv;
mod trisolve;

use std::ffi::c_int;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use krylith_core::backend::vendor::sparse_form;
use krylith_core::backend::{
    BlockProducts, Conversions, CrsArgs, Outcome, Provider, Providers, Spadd, Spgemm, Spmm, Spmv,
    Transpose, Trisolve,
};
use krylith_core::{Index, Op, Result, Scalar, Vendor};

use self::api::{OPERATIONS, Routines};
use crate::runtime::Mkl;

/// The provider of the families that take either index type.
#[derive(Clone)]
struct Sparse<T: Scalar> {
    narrow: Routines<T, i32>,
    wide: Routines<T, i64>,
    asum: unsafe extern "C" fn(i64, *const T, i64) -> T::Real,
}

/// Evaluates `$body` with the routines for the index type of `$a`, and with `$a` as a matrix of
/// that type.
macro_rules! typed {
    ($sparse:expr, $a:expr, |$routines:ident, $matrix:pat_param| $body:expr) => {
        match $a.typed() {
            krylith_core::backend::TypedMatrix::I32($matrix) => {
                let $routines = &$sparse.narrow;
                $body
            }
            krylith_core::backend::TypedMatrix::I64($matrix) => {
                let $routines = &$sparse.wide;
                $body
            }
        }
    };
}

use typed;

pub(crate) fn register<T: Scalar>(mkl: &Mkl, providers: &mut Providers) -> Result<()> {
    fn indexed<T: Scalar, I: Index>(routines: &Routines<T, I>, providers: &mut Providers) {
        let routines = Arc::new(routines.clone());
        providers.push_back::<dyn BlockProducts<T, I>>(routines.clone());
        providers.push_back::<dyn Conversions<T, I>>(routines.clone());
        providers.push_back::<dyn Spgemm<T, I>>(routines.clone());
        providers.push_back::<dyn Spadd<T, I>>(routines.clone());
        providers.push_back::<dyn Transpose<T, I>>(routines);
    }
    let letters: String = [crate::letter::<T::Real>()]
        .into_iter()
        .chain(T::IS_COMPLEX.then(crate::letter::<T>))
        .collect();
    // SAFETY: mkl_cblas_64.h declares this signature.
    let asum = unsafe { mkl.runtime.library.function(&format!("cblas_{letters}asum_64"))? };
    let sparse = Arc::new(Sparse { narrow: Routines::new(mkl)?, wide: Routines::new(mkl)?, asum });
    indexed(&sparse.narrow, providers);
    indexed(&sparse.wide, providers);
    providers.push_back::<dyn Spmv<T>>(sparse.clone());
    providers.push_back::<dyn Spmm<T>>(sparse.clone());
    providers.push_back::<dyn Trisolve<T>>(sparse);
    Ok(())
}

impl<T: Scalar> Sparse<T> {
    /// oneMKL's name for `op`, if it can take the call.
    fn operation(&self, op: Op, a: CrsArgs<'_, T>) -> Outcome<c_int> {
        typed!(self, a, |routines, _| routines.ensure_callable())?;
        Ok(OPERATIONS[sparse_form::<T>(op)?])
    }
}

impl<T: Scalar> Provider for Sparse<T> {
    fn name(&self) -> &'static str {
        Vendor::Onemkl.name()
    }
}

/// Whoever uses a handle that is kept between calls holds its lock, since oneMKL may work in it.
fn lock<T>(kept: &Mutex<T>) -> MutexGuard<'_, T> {
    kept.lock().unwrap_or_else(PoisonError::into_inner)
}
