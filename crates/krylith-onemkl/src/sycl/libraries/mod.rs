//! oneMKL's SYCL interface, as the libraries that `krylith-gpu` has providers for.

mod api;
mod sparse;

use std::ffi::c_int;
use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock, PoisonError};

use krylith_core::backend::Providers;
use krylith_core::backend::vendor::Codes;
use krylith_core::{Error, Result, Vendor, Vendors};
use krylith_discovery::components::{ONEMKL, ONEMKL_FOR_SYCL};
use krylith_discovery::{Found, once, output};
use krylith_gpu::Handle;
use krylith_gpu::vendor::{
    self, BlasLibrary, BlasRoutines, Factorisation, HandleLibrary, SolverCall, SolverLibrary,
    VendorStream, Workspace,
};

use self::api::{Api, Factorised};
use super::shim::{Header, Shim, shim_source};

/// The shim's numbers for BLAS's options.
const CODES: Codes =
    Codes { forms: [0, 1, 2], triangles: [0, 1], diagonals: [0, 1], sides: [0, 1] };
/// The shim's numbers for the scalar types.
const SCALARS: [c_int; 4] = [0, 1, 2, 3];

pub(super) fn providers(stream: VendorStream, vendors: &Vendors) -> Result<Providers> {
    let onemkl = Onemkl::load()?;
    let mut providers = vendor::blas_providers(onemkl, stream.clone())?;
    providers.append(vendor::solver_providers(onemkl, stream.clone())?);
    providers.append(vendor::sparse_providers(onemkl, stream, vendors.may_vary())?);
    Ok(providers)
}

pub(super) struct Onemkl {
    api: Api,
    blas: BlasRoutines,
    pub(super) found: Found,
}

impl Onemkl {
    pub(super) fn load() -> Result<&'static Self> {
        static LOADED: OnceLock<Onemkl> = OnceLock::new();
        // So that threads do not each build the shim.
        static LOADING: Mutex<()> = Mutex::new(());
        let _loading = LOADING.lock().unwrap_or_else(PoisonError::into_inner);
        once(&LOADED, Self::build)
    }

    /// The libraries for SYCL end the process if they are loaded without the host's, so they are
    /// only ever loaded by the shim.
    fn build() -> Result<Self> {
        let host = crate::Runtime::load_as(&ONEMKL.as_part_of(ONEMKL_FOR_SYCL))
            .map_err(|error| error.within(ONEMKL_FOR_SYCL.title))?;
        let super::Runtime { api: runtime, found: sycl } =
            super::Runtime::load().map_err(|error| {
                Error::new(ONEMKL_FOR_SYCL.absence, format!("it needs the SYCL runtime: {error}"))
            })?;
        let parts = parts_beside(&host.found, sycl)?;
        let shim = Shim {
            name: "onemkl-shim",
            source: shim_source!("session.hpp", "blas.cpp", "lapack.cpp", "sparse.cpp"),
            headers: &[
                super::Runtime::header(sycl),
                Header {
                    name: "oneapi/mkl/spblas.hpp",
                    beside: &host.found.path,
                    remedy: "install oneMKL's development files, or pip's onemkl-sycl-include and mkl-include",
                },
            ],
            libraries: &[&parts[..], &[host.found.path.clone(), sycl.path.clone()]].concat(),
            search_path: host.found.path.parent(),
            absence: ONEMKL_FOR_SYCL.absence,
        };
        // SAFETY: the tables are those of this source, whose BLAS has the signatures of cuBLAS.
        let (api, blas) = unsafe {
            shim.load(|shim| {
                Ok((
                    Api::new(shim)?,
                    BlasRoutines::new(shim, false, |name| format!("krylith_{name}"))?,
                ))
            })?
        };
        // SAFETY: both shims have the one definition of these services, and neither is ever
        // unloaded.
        unsafe { (api.krylith_connect)((runtime.krylith_services)()) };
        let [path, ..] = parts;
        Ok(Self { api, blas, found: Found { path, version: host.found.version } })
    }
}

/// The three libraries for SYCL, of the host library's release. That must be the runtime's too, or
/// the process would get two of those.
fn parts_beside(host: &Found, sycl: &Found) -> Result<[PathBuf; 3]> {
    let component = ONEMKL_FOR_SYCL;
    let path = host.path.display();
    let version = host.version;
    if version < component.minimum {
        return Err(component.unusable(format_args!(
            "{path} is version {version}, and {} or later is needed",
            component.minimum
        )));
    }
    // oneAPI 2025 has libsycl.so.8 and libmkl_sycl_*.so.5, and 2026 the next of each.
    let (year, suffix) = (2017 + sycl.version.0, sycl.version.0 - 3);
    if version.0 != year {
        return Err(component.unusable(format_args!(
            "{path} is version {version}, and {} is of {year}",
            sycl.path.display()
        )));
    }
    let parts = ["blas", "lapack", "sparse"]
        .map(|part| host.path.with_file_name(format!("libmkl_sycl_{part}.so.{suffix}")));
    match parts.iter().find(|part| !part.is_file()) {
        Some(part) => Err(component.unusable(format_args!("there is no {}", part.display()))),
        None => Ok(parts),
    }
}

// SAFETY: a session holds the queue, and the shim reads scalars on the host.
unsafe impl HandleLibrary for Onemkl {
    const VENDOR: Vendor = Vendor::Onemkl;

    unsafe fn create(&self, stream: Handle) -> Result<Handle> {
        // SAFETY: the caller's promise.
        output(|session| unsafe { self.api.krylith_create_session(stream.0, session) }).map(Handle)
    }

    unsafe fn destroy(&self, handle: Handle) {
        // SAFETY: the caller's promise.
        let _ = unsafe { self.api.krylith_destroy_session(handle.0) };
    }
}

// SAFETY: the names are those of the library's header.
unsafe impl BlasLibrary for Onemkl {
    const SCALES_NORMS: bool = false;
    const CODES: Codes = CODES;

    fn routines(&self) -> &BlasRoutines {
        &self.blas
    }

    fn check(&self, call: &str, status: c_int) -> Result<()> {
        if status == 0 { Ok(()) } else { Err(self.api.error(call, status)) }
    }
}

// SAFETY: each call passes its operands' own sizes.
unsafe impl SolverLibrary for Onemkl {
    unsafe fn factorise(
        &self,
        call: SolverCall,
        routine: Factorisation,
        _: &mut Workspace,
    ) -> Result<()> {
        let SolverCall { handle, scalar, shape: [rows, cols], matrix, info } = call;
        let api = &self.api;
        let call = &Factorised {
            session: handle.0,
            scalar: scalar.pick(SCALARS),
            rows,
            cols,
            matrix,
            info,
        };
        // SAFETY: the caller's promise.
        unsafe {
            match routine {
                Factorisation::Lu { pivots } => api.krylith_getrf(call, pivots),
                Factorisation::Cholesky => api.krylith_potrf(call),
                Factorisation::Reflections { taus } => api.krylith_geqrf(call, taus),
                Factorisation::Basis { taus } => api.krylith_orgqr(call, taus),
                Factorisation::Inverse { triangle, diagonal } => {
                    api.krylith_trtri(call, CODES.triangle(triangle), CODES.diagonal(diagonal))
                }
                Factorisation::Svd { values, vectors } => {
                    let [left, right] = vectors.unwrap_or([null_mut(); 2]);
                    api.krylith_gesvd(call, values, left, right)
                }
                Factorisation::Eigen { values, wants_vectors } => {
                    api.krylith_syevd(call, values, wants_vectors)
                }
            }
        }
    }
}
