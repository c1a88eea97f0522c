//! The `cblas` space of krylith: host threads, with the system's BLAS as a provider.
//!
//! This crate links to the BLAS when it is built: to OpenBLAS, or on macOS to Accelerate, unless
//! `KRYLITH_CBLAS_LIB` lists others. `KRYLITH_CBLAS_DIR` adds a folder to look in.

use std::ffi::{c_int, c_void};

use cblas_sys::*;
use krylith_core::backend::Providers;
use krylith_core::{Result, Vendor, Vendors, bail};
use krylith_host::cblas::{CblasLibrary, register};
use krylith_host::{Threads, ThreadsBuilder};

/// What this build was linked to.
pub const LINKED: &str = env!("KRYLITH_CBLAS_LINKED");

/// Host threads that give dense arithmetic to the system's BLAS, as `vendors` says. That library
/// runs its own threads.
pub fn cblas(threads: ThreadsBuilder, vendors: &Vendors) -> Result<Threads> {
    let open = || {
        let mut providers = Providers::default();
        register(&Linked, &mut providers).map(|()| providers)
    };
    // SAFETY: a CBLAS works on host memory.
    unsafe { threads.build_with("cblas", vendors, Vendor::Cblas, |_| Box::new(open)) }
}

#[derive(Clone)]
struct Linked;

macro_rules! by_name {
    ($wanted:expr; $($function:ident)*) => {
        [$((stringify!($function), $function as *const c_void)),*]
            .into_iter()
            .find(|(name, _)| name.strip_prefix("cblas_") == Some($wanted))
    };
}

// SAFETY: each address is found by its own name.
unsafe impl CblasLibrary for Linked {
    const VENDOR: Vendor = Vendor::Cblas;
    // OpenBLAS's kernels for some processors do not.
    const SCALES_NORMS: bool = false;
    type Integer = c_int;

    fn find(&self, routine: &str) -> Result<*const c_void> {
        let found = by_name!(routine;
            cblas_sdot cblas_ddot cblas_cdotu_sub cblas_cdotc_sub cblas_zdotu_sub cblas_zdotc_sub
            cblas_sasum cblas_dasum cblas_scasum cblas_dzasum cblas_snrm2 cblas_dnrm2 cblas_scnrm2 cblas_dznrm2
            cblas_isamax cblas_idamax cblas_icamax cblas_izamax cblas_sswap cblas_dswap cblas_cswap cblas_zswap
            cblas_sscal cblas_dscal cblas_cscal cblas_zscal cblas_saxpy cblas_daxpy cblas_caxpy cblas_zaxpy
            cblas_srot cblas_drot cblas_srotm cblas_drotm
            cblas_sgemv cblas_dgemv cblas_cgemv cblas_zgemv cblas_strsv cblas_dtrsv cblas_ctrsv cblas_ztrsv
            cblas_sger cblas_dger cblas_cgeru cblas_cgerc cblas_zgeru cblas_zgerc
            cblas_ssyr cblas_dsyr cblas_cher cblas_zher cblas_ssyr2 cblas_dsyr2 cblas_cher2 cblas_zher2
            cblas_sgemm cblas_dgemm cblas_cgemm cblas_zgemm
            cblas_strmm cblas_dtrmm cblas_ctrmm cblas_ztrmm cblas_strsm cblas_dtrsm cblas_ctrsm cblas_ztrsm
        );
        let Some((_, address)) = found else { bail!(Unsupported, "CBLAS has no {routine}") };
        Ok(address)
    }
}
