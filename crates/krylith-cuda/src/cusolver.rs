//! cuSOLVER of CUDA 12 and 13, from `cusolverDn.h`.

use std::ffi::{c_int, c_schar, c_void};
use std::ptr::null_mut;

use krylith_core::{Error, ErrorKind, Result, Triangle, Vendor};
use krylith_discovery::components::CUSOLVER;
use krylith_discovery::{Found, Library, Version, function_table, output};
use krylith_gpu::Handle;
use krylith_gpu::vendor::{
    Factorisation, HandleLibrary, PerScalar, SolverCall, SolverLibrary, Workspace,
};

use crate::toolkit::{self, CODES, Generation, PerGeneration, data_type};

const ALLOC_FAILED: c_int = 2;

type Any = *mut c_void;
/// A size, a leading dimension or an option.
type N = c_int;
/// LAPACK's `info`, pivots, or the length of a workspace.
type Out = *mut c_int;

function_table! {
    struct Api;
    plain {}
    checked {
        cusolverDnCreate(handle: *mut Any);
        cusolverDnDestroy(handle: Any);
        cusolverDnSetStream(handle: Any, stream: Any);
        cusolverDnXtrtri_bufferSize(
            handle: Any, triangle: N, diagonal: N, n: i64, scalar: N, a: Any, stride: i64, device_bytes: *mut usize, host_bytes: *mut usize,
        );
        cusolverDnXtrtri(
            handle: Any, triangle: N, diagonal: N, n: i64, scalar: N, a: Any, stride: i64,
            on_device: Any, device_bytes: usize, on_host: Any, host_bytes: usize, info: Out,
        );
    }
}

impl Api {
    fn check(&self, call: &str, status: c_int) -> Result<()> {
        if status == 0 { Ok(()) } else { Err(self.error(call, status)) }
    }

    fn error(&self, call: &str, status: c_int) -> Error {
        let kind = if status == ALLOC_FAILED { ErrorKind::OutOfMemory } else { ErrorKind::Vendor };
        Error::new(kind, format!("{call} failed with cuSOLVER status {status}"))
    }
}

/// A routine, and the one that says how many elements of workspace it needs.
struct Measured<Measure, Run>(PerScalar<Measure>, PerScalar<Run>);

impl<Measure: Copy, Run: Copy> Measured<Measure, Run> {
    /// # Safety
    ///
    /// The types must be the routines' signatures.
    unsafe fn new(library: &Library, real: &str, complex: &str) -> Result<Self> {
        let name = |letter: char, suffix: &str| {
            let routine = if matches!(letter, 'c' | 'z') { complex } else { real };
            format!("cusolverDn{}{routine}{suffix}", letter.to_ascii_uppercase())
        };
        // SAFETY: the caller's promise.
        unsafe {
            Ok(Self(
                PerScalar::new(library, |letter| name(letter, "_bufferSize"))?,
                PerScalar::new(library, |letter| name(letter, ""))?,
            ))
        }
    }
}

type MeasureMatrix = unsafe extern "C" fn(Any, N, N, Any, N, Out) -> c_int;

#[expect(clippy::type_complexity, reason = "they are the header's signatures")]
pub(crate) struct Cusolver {
    api: Api,
    getrf: Measured<MeasureMatrix, unsafe extern "C" fn(Any, N, N, Any, N, Any, Out, Out) -> c_int>,
    potrf: Measured<MeasureMatrix, unsafe extern "C" fn(Any, N, N, Any, N, Any, N, Out) -> c_int>,
    geqrf:
        Measured<MeasureMatrix, unsafe extern "C" fn(Any, N, N, Any, N, Any, Any, N, Out) -> c_int>,
    orgqr: Measured<
        unsafe extern "C" fn(Any, N, N, N, Any, N, Any, Out) -> c_int,
        unsafe extern "C" fn(Any, N, N, N, Any, N, Any, Any, N, Out) -> c_int,
    >,
    gesvd: Measured<
        unsafe extern "C" fn(Any, N, N, Out) -> c_int,
        unsafe extern "C" fn(
            Any,
            c_schar,
            c_schar,
            N,
            N,
            Any,
            N,
            Any,
            Any,
            N,
            Any,
            N,
            Any,
            N,
            Any,
            Out,
        ) -> c_int,
    >,
    syevd: Measured<
        unsafe extern "C" fn(Any, N, N, N, Any, N, Any, Out) -> c_int,
        unsafe extern "C" fn(Any, N, N, N, Any, N, Any, Any, N, Out) -> c_int,
    >,
}

impl Cusolver {
    pub(crate) fn load(generation: Generation) -> Result<&'static (Self, Found)> {
        static LOADED: PerGeneration<Cusolver> = PerGeneration::new();
        let version = |library: &Library| toolkit::version(library, "cusolverGetProperty");
        let bind = |library, version| Self::bind(library, version, generation);
        LOADED.get_or_load(generation, || CUSOLVER.load(version, bind))
    }

    fn bind(library: Library, version: Version, generation: Generation) -> Result<Self> {
        // Version 11 came with CUDA 12, and 12 with 13.
        toolkit::ensure_runs(CUSOLVER, &library, version, version.0 + 1, generation)?;
        // SAFETY: these are the header's signatures.
        unsafe {
            Ok(Self {
                api: Api::new(&library)?,
                getrf: Measured::new(&library, "getrf", "getrf")?,
                potrf: Measured::new(&library, "potrf", "potrf")?,
                geqrf: Measured::new(&library, "geqrf", "geqrf")?,
                orgqr: Measured::new(&library, "orgqr", "ungqr")?,
                gesvd: Measured::new(&library, "gesvd", "gesvd")?,
                syevd: Measured::new(&library, "syevd", "heevd")?,
            })
        }
    }
}

// SAFETY: the handle is given the stream, and no routine takes a scalar. Its results repeat unless
// it is told otherwise.
unsafe impl HandleLibrary for Cusolver {
    const VENDOR: Vendor = Vendor::Cusolver;

    unsafe fn create(&self, stream: Handle) -> Result<Handle> {
        // SAFETY: the handle is new, and the caller vouches for the stream.
        unsafe {
            let handle = output(|handle| self.api.cusolverDnCreate(handle))?;
            let ready = self.api.cusolverDnSetStream(handle, stream.0);
            ready.map(|()| Handle(handle)).inspect_err(|_| self.destroy(Handle(handle)))
        }
    }

    unsafe fn destroy(&self, handle: Handle) {
        // SAFETY: the caller's promise.
        let _ = unsafe { self.api.cusolverDnDestroy(handle.0) };
    }
}

#[allow(clippy::undocumented_unsafe_blocks, reason = "all rest on the method's terms")]
// SAFETY: each call passes its operands' own sizes.
unsafe impl SolverLibrary for Cusolver {
    unsafe fn factorise(
        &self,
        call: SolverCall,
        routine: Factorisation,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let SolverCall { handle: Handle(h), scalar, shape: [m, n], matrix: a, info } = call;
        let api = &self.api;
        let lower = CODES.triangle(Triangle::Lower);
        let measured = |workspace: &mut Workspace,
                        name,
                        measure: &dyn Fn(Out) -> c_int,
                        run: &dyn Fn(Any, N) -> c_int| {
            let len = output(|len| api.check(name, measure(len)))?;
            api.check(name, run(workspace.buffer(len.max(0) as usize * scalar.size())?, len))
        };
        unsafe {
            match routine {
                Factorisation::Lu { pivots } => measured(
                    workspace,
                    "cusolverDn<t>getrf",
                    &|len| self.getrf.0[scalar](h, m, n, a, m, len),
                    &|work, _| self.getrf.1[scalar](h, m, n, a, m, work, pivots, info),
                ),
                Factorisation::Cholesky => measured(
                    workspace,
                    "cusolverDn<t>potrf",
                    &|len| self.potrf.0[scalar](h, lower, n, a, m, len),
                    &|work, len| self.potrf.1[scalar](h, lower, n, a, m, work, len, info),
                ),
                Factorisation::Reflections { taus } => measured(
                    workspace,
                    "cusolverDn<t>geqrf",
                    &|len| self.geqrf.0[scalar](h, m, n, a, m, len),
                    &|work, len| self.geqrf.1[scalar](h, m, n, a, m, taus, work, len, info),
                ),
                Factorisation::Basis { taus } => measured(
                    workspace,
                    "cusolverDn<t>orgqr",
                    &|len| self.orgqr.0[scalar](h, m, n, n, a, m, taus, len),
                    &|work, len| self.orgqr.1[scalar](h, m, n, n, a, m, taus, work, len, info),
                ),
                Factorisation::Inverse { triangle, diagonal } => {
                    let half = CODES.triangle(triangle);
                    let diagonal = CODES.diagonal(diagonal);
                    let n = n.into();
                    let ty = data_type(scalar);
                    let (mut device_bytes, mut host_bytes) = (0, 0);
                    api.cusolverDnXtrtri_bufferSize(
                        h,
                        half,
                        diagonal,
                        n,
                        ty,
                        a,
                        n,
                        &mut device_bytes,
                        &mut host_bytes,
                    )?;
                    // Several versions count elements here, and not bytes.
                    device_bytes *= scalar.size();
                    let on_device = workspace.buffer(device_bytes)?;
                    let on_host = workspace.host_buffer(host_bytes)?;
                    api.cusolverDnXtrtri(
                        h,
                        half,
                        diagonal,
                        n,
                        ty,
                        a,
                        n,
                        on_device,
                        device_bytes,
                        on_host,
                        host_bytes,
                        info,
                    )
                }
                Factorisation::Svd { values, vectors } => {
                    let (job, [u, vh]) = vectors
                        .map_or((b'N' as c_schar, [null_mut(); 2]), |pair| (b'S' as c_schar, pair));
                    let unconverged = workspace.buffer(5 * n as usize * scalar.size())?;
                    measured(
                        workspace,
                        "cusolverDn<t>gesvd",
                        &|len| self.gesvd.0[scalar](h, m, n, len),
                        &|work, len| {
                            self.gesvd.1[scalar](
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
                                work,
                                len,
                                unconverged,
                                info,
                            )
                        },
                    )
                }
                Factorisation::Eigen { values, wants_vectors } => measured(
                    workspace,
                    "cusolverDn<t>syevd",
                    &|len| {
                        self.syevd.0[scalar](h, wants_vectors.into(), lower, n, a, m, values, len)
                    },
                    &|work, len| {
                        self.syevd.1[scalar](
                            h,
                            wants_vectors.into(),
                            lower,
                            n,
                            a,
                            m,
                            values,
                            work,
                            len,
                            info,
                        )
                    },
                ),
            }
        }
    }
}
