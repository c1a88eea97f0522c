//! rocSOLVER from ROCm 6 on, from `rocsolver-functions.h` and `rocsolver-extra-types.h`. Its
//! handles and statuses are those of rocBLAS.

mod halving;

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;

use krylith_core::backend::vendor::Codes;
use krylith_core::{Result, Triangle, Vendor};
use krylith_discovery::components::ROCSOLVER;
use krylith_discovery::{Found, Library, Version};
use krylith_gpu::Handle;
use krylith_gpu::vendor::{
    Factorisation, HandleLibrary, PerScalar, SolverCall, SolverLibrary, Workspace,
};

use crate::api::{ensure_same_runtime, rocm_version};
use crate::rocblas::Api;
use crate::tensile::TensileFolder;

const SVECT_SINGULAR: c_int = 192;
const SVECT_NONE: c_int = 194;
const OUT_OF_PLACE: c_int = 201;
const EVECT_ORIGINAL: c_int = 211;
const EVECT_NONE: c_int = 213;

type Any = *mut c_void;
type In = *const c_void;
/// A size, a leading dimension or an option.
type N = c_int;
/// LAPACK's `info`, or pivots.
type Out = *mut c_int;

#[expect(clippy::type_complexity, reason = "they are the header's signatures")]
pub(crate) struct Rocsolver {
    /// Those of the rocBLAS that it is linked to.
    api: Api,
    tensile: TensileFolder,
    trsm: PerScalar<unsafe extern "C" fn(Any, N, N, N, N, N, N, In, In, N, Any, N) -> c_int>,
    gemm:
        PerScalar<unsafe extern "C" fn(Any, N, N, N, N, N, In, In, N, In, N, In, Any, N) -> c_int>,
    /// Whether some of its kernels race between wavefronts: see [`halving`].
    has_races: bool,
    getrf: PerScalar<unsafe extern "C" fn(Any, N, N, Any, N, Out, Out) -> c_int>,
    potrf: PerScalar<unsafe extern "C" fn(Any, N, N, Any, N, Out) -> c_int>,
    geqrf: PerScalar<unsafe extern "C" fn(Any, N, N, Any, N, Any) -> c_int>,
    orgqr: PerScalar<unsafe extern "C" fn(Any, N, N, N, Any, N, Any) -> c_int>,
    trtri: PerScalar<unsafe extern "C" fn(Any, N, N, N, Any, N, Out) -> c_int>,
    gesvd: PerScalar<
        unsafe extern "C" fn(Any, N, N, N, N, Any, N, Any, Any, N, Any, N, Any, N, Out) -> c_int,
    >,
    syevd: PerScalar<unsafe extern "C" fn(Any, N, N, N, Any, N, Any, Any, Out) -> c_int>,
}

impl Rocsolver {
    pub(crate) fn load() -> Result<&'static (Self, Found)> {
        static LOADED: OnceLock<(Rocsolver, Found)> = OnceLock::new();
        krylith_discovery::once(&LOADED, || ROCSOLVER.load(Library::file_version, Self::bind))
    }

    fn bind(library: Library, version: Version) -> Result<Self> {
        ensure_same_runtime(ROCSOLVER, &library, version)?;
        let typed = |real, complex| {
            move |letter| {
                format!(
                    "rocsolver_{letter}{}",
                    if matches!(letter, 'c' | 'z') { complex } else { real }
                )
            }
        };
        // SAFETY: these are the headers' signatures.
        unsafe {
            Ok(Self {
                api: Api::new(&library)?,
                tensile: TensileFolder::of(&library),
                trsm: PerScalar::new(&library, |letter| format!("rocblas_{letter}trsm"))?,
                gemm: PerScalar::new(&library, |letter| format!("rocblas_{letter}gemm"))?,
                has_races: rocm_version() < Version(7, 14),
                getrf: PerScalar::new(&library, typed("getrf", "getrf"))?,
                potrf: PerScalar::new(&library, typed("potrf", "potrf"))?,
                geqrf: PerScalar::new(&library, typed("geqrf", "geqrf"))?,
                orgqr: PerScalar::new(&library, typed("orgqr", "ungqr"))?,
                trtri: PerScalar::new(&library, typed("trtri", "trtri"))?,
                gesvd: PerScalar::new(&library, typed("gesvd", "gesvd"))?,
                syevd: PerScalar::new(&library, typed("syevd", "heevd"))?,
            })
        }
    }
}

// SAFETY: it is a handle of rocBLAS.
unsafe impl HandleLibrary for Rocsolver {
    const VENDOR: Vendor = Vendor::Rocsolver;

    unsafe fn create(&self, stream: Handle) -> Result<Handle> {
        // SAFETY: the caller's promise.
        unsafe { self.api.create(stream, &self.tensile) }
    }

    unsafe fn destroy(&self, handle: Handle) {
        // SAFETY: the caller's promise.
        unsafe { self.api.destroy(handle) }
    }
}

// SAFETY: each call passes its operands' own sizes.
unsafe impl SolverLibrary for Rocsolver {
    unsafe fn factorise(
        &self,
        call: SolverCall,
        routine: Factorisation,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let SolverCall { handle: Handle(h), scalar, shape: [m, n], matrix: a, info } = call;
        let codes = Codes::CBLAS;
        let lower = Codes::CBLAS.triangle(Triangle::Lower);
        let mut off_diagonal = || workspace.buffer(n as usize * scalar.size());
        // SAFETY: the caller's promise.
        let (name, status) = unsafe {
            match routine {
                Factorisation::Cholesky if self.has_races && n > halving::RACE_FREE_ORDER => {
                    return self.cholesky_by_halves(call, workspace);
                }
                Factorisation::Inverse { triangle, diagonal }
                    if self.has_races && halving::RACY_INVERSES.contains(&n) =>
                {
                    return self.invert_by_halves(call, triangle, diagonal);
                }
                // Before ROCm 7.12 the small kernel of `getrf` races if its rows span several
                // wavefronts. That takes a wide matrix or a batch: a square one reaches it with at
                // most 32 rows.
                Factorisation::Lu { pivots } => {
                    ("getrf", self.getrf[scalar](h, m, n, a, m, pivots, info))
                }
                Factorisation::Cholesky => ("potrf", self.potrf[scalar](h, lower, n, a, m, info)),
                Factorisation::Reflections { taus } => {
                    ("geqrf", self.geqrf[scalar](h, m, n, a, m, taus))
                }
                Factorisation::Basis { taus } => {
                    ("orgqr", self.orgqr[scalar](h, m, n, n, a, m, taus))
                }
                Factorisation::Inverse { triangle, diagonal } => (
                    "trtri",
                    self.trtri[scalar](
                        h,
                        codes.triangle(triangle),
                        codes.diagonal(diagonal),
                        n,
                        a,
                        m,
                        info,
                    ),
                ),
                Factorisation::Svd { values, vectors } => {
                    let (job, [u, vh]) = vectors
                        .map_or((SVECT_NONE, [null_mut(); 2]), |pair| (SVECT_SINGULAR, pair));
                    let e = off_diagonal()?;
                    (
                        "gesvd",
                        self.gesvd[scalar](
                            h,
                            job,
                            job,
                            m,
                            n,
                            a,
                            m,
                            values,
                            u,
                            m,
                            vh,
                            n,
                            e,
                            OUT_OF_PLACE,
                            info,
                        ),
                    )
                }
                Factorisation::Eigen { values, wants_vectors } => {
                    let job = if wants_vectors { EVECT_ORIGINAL } else { EVECT_NONE };
                    (
                        "syevd",
                        self.syevd[scalar](h, job, lower, n, a, m, values, off_diagonal()?, info),
                    )
                }
            }
        };
        self.api.check(&format!("rocsolver_<t>{name}"), status)
    }
}
