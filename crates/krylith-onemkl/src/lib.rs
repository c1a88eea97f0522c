//! Intel's part of krylith: the `mkl` space, which is host threads with oneMKL's BLAS, LAPACK, PARDISO
//! and sparse routines as providers, and with the feature `sycl` the space for Intel's GPUs.
//!
//! It builds with no oneAPI installed, and loads what a space needs when that is opened.

mod blas;
mod lapack;
mod pardiso;
mod runtime;
mod sparse;
#[cfg(feature = "sycl")]
pub mod sycl;

use std::sync::Arc;

use krylith_core::backend::{Lapack, Providers, SparseFactorisation, ThreadTeam};
use krylith_core::{Complex32, Complex64, Result, Scalar, Vendor, Vendors};
use krylith_discovery::{Finding, components};
use krylith_host::{Threads, ThreadsBuilder};

use crate::runtime::{Mkl, Runtime};

/// Host threads that give oneMKL the operations that it has, as `vendors` says. It gets as many
/// threads as the space has, or one when called from a rayon worker.
///
/// Unless the policy is `prefer` or `off`, it is an error if oneMKL is not installed.
pub fn mkl(threads: ThreadsBuilder, vendors: &Vendors) -> Result<Threads> {
    // SAFETY: oneMKL works on host memory.
    unsafe {
        threads
            .build_with("mkl", vendors, Vendor::Onemkl, |team| Box::new(move || providers(&team)))
    }
}

fn providers(team: &Arc<dyn ThreadTeam>) -> Result<Providers> {
    let mkl = Mkl::new(Runtime::load()?, Arc::clone(team));
    let mut providers = Providers::default();
    krylith_host::cblas::register(&mkl, &mut providers)?;
    macro_rules! register {
        ($($type:ty),*) => {$(
            providers.push_back::<dyn Lapack<$type>>(Arc::new(lapack::Factorisations::<$type>::new(&mkl)?));
            providers.push_back::<dyn SparseFactorisation<$type>>(Arc::new(pardiso::Pardiso::new(&mkl)?));
            sparse::register::<$type>(&mkl, &mut providers)?;
        )*};
    }
    register!(f64, f32, Complex64, Complex32);
    Ok(providers)
}

/// Looks for oneMKL.
#[doc(hidden)]
pub fn survey() -> Vec<Finding> {
    vec![(components::ONEMKL, Runtime::load().map(|runtime| runtime.found.clone()))]
}

/// The letter by which oneMKL's names give a scalar type.
fn letter<T: Scalar>() -> char {
    match (T::IS_COMPLEX, size_of::<T::Real>()) {
        (false, 4) => 's',
        (false, _) => 'd',
        (true, 4) => 'c',
        (true, _) => 'z',
    }
}
