//! The few oneMKL routines that the benchmarks call, loaded at run time, with 32-bit integers.

mod batches;
mod products;

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use krylith::Op;
use libloading::Library;

use super::Crs;

type Handle = *mut c_void;

#[derive(Clone, Copy)]
#[repr(C)]
struct Descriptor {
    kind: c_int,
    fill: c_int,
    diagonal: c_int,
}

const GENERAL: Descriptor = Descriptor { kind: 20, fill: 42, diagonal: 50 };
const LOWER: Descriptor = Descriptor { kind: 23, fill: 40, diagonal: 50 };
const FACTORS: [Descriptor; 2] =
    [Descriptor { diagonal: 51, ..LOWER }, Descriptor { fill: 41, ..LOWER }];
const NON_TRANSPOSE: c_int = 10;
const TRANSPOSE: c_int = 11;
const MEMORY_AGGRESSIVE: c_int = 81;
const ROW_MAJOR: c_int = 101;
const COLUMN_MAJOR: c_int = 102;
const ZERO_BASED: c_int = 0;
const INTERFACE_LP64: c_int = 0;
const EXPECTED_CALLS: c_int = 1_000_000;

macro_rules! routines {
    ($($field:ident = $symbol:literal: fn($($argument:ty),*) $(-> $output:ty)?;)*) => {
        pub(crate) struct Mkl {
            $($field: unsafe extern "C" fn($($argument),*) $(-> $output)?,)*
        }

        impl Mkl {
            fn bind(library: &'static Library) -> Result<Self> {
                // SAFETY: the signatures are those of oneMKL's headers, and the library stays
                // loaded.
                unsafe { Ok(Self { $($field: *library.get($symbol)?,)* }) }
            }
        }
    };
}

routines! {
    set_interface = "MKL_Set_Interface_Layer": fn(c_int) -> c_int;
    set_threads = "MKL_Set_Num_Threads": fn(c_int);
    version = "MKL_Get_Version_String": fn(*mut c_char, c_int);
    create_csr = "mkl_sparse_d_create_csr": fn(*mut Handle, c_int, c_int, c_int, *const c_int, *const c_int, *const c_int, *const f64) -> c_int;
    convert_bsr = "mkl_sparse_convert_bsr": fn(Handle, c_int, c_int, c_int, *mut Handle) -> c_int;
    mv_hint = "mkl_sparse_set_mv_hint": fn(Handle, c_int, Descriptor, c_int) -> c_int;
    dotmv_hint = "mkl_sparse_set_dotmv_hint": fn(Handle, c_int, Descriptor, c_int) -> c_int;
    sv_hint = "mkl_sparse_set_sv_hint": fn(Handle, c_int, Descriptor, c_int) -> c_int;
    trsv = "mkl_sparse_d_trsv": fn(c_int, f64, Handle, Descriptor, *const f64, *mut f64) -> c_int;
    mm_hint = "mkl_sparse_set_mm_hint": fn(Handle, c_int, Descriptor, c_int, c_int, c_int) -> c_int;
    mm = "mkl_sparse_d_mm": fn(c_int, f64, Handle, Descriptor, c_int, *const f64, c_int, c_int, f64, *mut f64, c_int) -> c_int;
    spmm = "mkl_sparse_spmm": fn(c_int, Handle, Handle, *mut Handle) -> c_int;
    add = "mkl_sparse_d_add": fn(c_int, Handle, f64, Handle, *mut Handle) -> c_int;
    order = "mkl_sparse_order": fn(Handle) -> c_int;
    export = "mkl_sparse_d_export_csr": fn(Handle, *mut c_int, *mut c_int, *mut c_int, *mut *const c_int, *mut *const c_int, *mut *const c_int, *mut *const f64) -> c_int;
    dgemm = "cblas_dgemm": fn(c_int, c_int, c_int, c_int, c_int, c_int, f64, *const f64, c_int, *const f64, c_int, f64, *mut f64, c_int);
    memory_hint = "mkl_sparse_set_memory_hint": fn(Handle, c_int) -> c_int;
    optimize = "mkl_sparse_optimize": fn(Handle) -> c_int;
    destroy = "mkl_sparse_destroy": fn(Handle) -> c_int;
    mv = "mkl_sparse_d_mv": fn(c_int, f64, Handle, Descriptor, *const f64, f64, *mut f64) -> c_int;
    dotmv = "mkl_sparse_d_dotmv": fn(c_int, f64, Handle, Descriptor, *const f64, f64, *mut f64, *mut f64) -> c_int;
    ddot = "cblas_ddot": fn(c_int, *const f64, c_int, *const f64, c_int) -> f64;
    daxpy = "cblas_daxpy": fn(c_int, f64, *const f64, c_int, *mut f64, c_int);
    daxpby = "cblas_daxpby": fn(c_int, f64, *const f64, c_int, f64, *mut f64, c_int);
    dcsrilu0 = "dcsrilu0": fn(*const c_int, *const f64, *const c_int, *const c_int, *mut f64, *const c_int, *const f64, *mut c_int);
    compact_format = "mkl_get_format_compact": fn() -> c_int;
    compact_size = "mkl_dget_size_compact": fn(c_int, c_int, c_int, c_int) -> c_int;
    getrfnp_compact = "mkl_dgetrfnp_compact": fn(c_int, c_int, c_int, *mut f64, c_int, *mut c_int, c_int, c_int);
    trsm_compact = "mkl_dtrsm_compact": fn(c_int, c_int, c_int, c_int, c_int, c_int, c_int, f64, *const f64, c_int, *mut f64, c_int, c_int, c_int);
    gemm_compact = "mkl_dgemm_compact": fn(c_int, c_int, c_int, c_int, c_int, c_int, f64, *const f64, c_int, *const f64, c_int, f64, *mut f64, c_int, c_int, c_int);
    gemm_strided = "cblas_dgemm_batch_strided": fn(c_int, c_int, c_int, c_int, c_int, c_int, f64, *const f64, c_int, c_int, *const f64, c_int, c_int, f64, *mut f64, c_int, c_int, c_int);
    getrf_batch = "dgetrf_batch_strided": fn(*const c_int, *const c_int, *mut f64, *const c_int, *const c_int, *mut c_int, *const c_int, *const c_int, *mut c_int);
    getrs_batch = "dgetrs_batch_strided": fn(*const c_char, *const c_int, *const c_int, *const f64, *const c_int, *const c_int, *const c_int, *const c_int, *mut f64, *const c_int, *const c_int, *const c_int, *mut c_int);
    vdmul = "vdMul": fn(c_int, *const f64, *const f64, *mut f64);
}

fn check(routine: &str, status: c_int) -> Result<()> {
    ensure!(status == 0, "oneMKL's {routine} returned status {status}");
    Ok(())
}

/// The common length of some vectors.
fn length(lengths: &[usize]) -> c_int {
    assert!(lengths.iter().all(|len| *len == lengths[0]));
    lengths[0].try_into().expect("benchmark vectors have 32-bit lengths")
}

/// What oneMKL is told about a matrix before it multiplies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Tuning {
    None,
    Optimised,
    /// Optimised for the product fused with a dot product.
    OptimisedForDot,
    /// Optimised for row-major matrices of this many columns.
    OptimisedForRows(c_int),
    /// Optimised for solves with the lower triangle.
    OptimisedForSolves,
    /// Optimised for solves with the two factors of an ILU.
    OptimisedForFactors,
    /// Converted to blocks of this size, row-major or not, and optimised.
    Blocks(c_int, bool),
}

impl Mkl {
    /// Loads the library from the `lib` folder of a Python environment.
    pub(crate) fn load(environment: &Path) -> Result<Self> {
        let folder = environment.join("lib");
        let files = std::fs::read_dir(&folder).with_context(|| folder.display().to_string())?;
        let path = files
            .flatten()
            .find(|file| file.file_name().to_string_lossy().starts_with("libmkl_rt.so"));
        let path =
            path.with_context(|| format!("there is no libmkl_rt in {}", folder.display()))?.path();
        // SAFETY: oneMKL's initialisers are sound, and choosing the interface is its first call.
        unsafe {
            let mkl = Self::bind(super::load(&path)?)?;
            (mkl.set_interface)(INTERFACE_LP64);
            Ok(mkl)
        }
    }

    pub(crate) fn version(&self) -> String {
        let mut text = [0u8; 256];
        // SAFETY: the buffer is longer than the length given.
        unsafe { (self.version)(text.as_mut_ptr().cast(), 255) };
        CStr::from_bytes_until_nul(&text)
            .map(CStr::to_string_lossy)
            .unwrap_or_default()
            .trim()
            .into()
    }

    pub(crate) fn use_threads(&self, count: usize) {
        // SAFETY: any count is accepted.
        unsafe { (self.set_threads)(count as c_int) }
    }

    /// A handle on `a`'s own arrays, tuned for the present number of threads.
    pub(crate) fn matrix<'a>(&'a self, a: &'a Crs, op: Op, tuning: Tuning) -> Result<Matrix<'a>> {
        let operation = if op.transposes() { TRANSPOSE } else { NON_TRANSPOSE };
        let mut matrix = Matrix {
            mkl: self,
            handle: std::ptr::null_mut(),
            operation,
            shape: op.shape(a.shape()),
        };
        let (offsets, columns) = (a.graph().offsets().as_slice(), a.graph().columns().as_slice());
        let (rows, cols) = (a.rows().try_into()?, a.cols().try_into()?);
        // SAFETY: the arrays are a valid matrix that outlives the handle, and these routines only
        // read them.
        unsafe {
            let (starts, ends, values) =
                (offsets.as_ptr(), offsets[1..].as_ptr(), a.values().as_slice().as_ptr());
            check(
                "create_csr",
                (self.create_csr)(
                    &mut matrix.handle,
                    ZERO_BASED,
                    rows,
                    cols,
                    starts,
                    ends,
                    columns.as_ptr(),
                    values,
                ),
            )?;
            if let Tuning::Blocks(size, row_major) = tuning {
                let (mut blocks, layout) =
                    (std::ptr::null_mut(), if row_major { ROW_MAJOR } else { COLUMN_MAJOR });
                check(
                    "convert_bsr",
                    (self.convert_bsr)(matrix.handle, size, layout, NON_TRANSPOSE, &mut blocks),
                )?;
                (self.destroy)(std::mem::replace(&mut matrix.handle, blocks));
            }
            if tuning != Tuning::None {
                let (handle, calls) = (matrix.handle, EXPECTED_CALLS);
                check(
                    "hint",
                    match tuning {
                        Tuning::OptimisedForDot => {
                            (self.dotmv_hint)(handle, operation, GENERAL, calls)
                        }
                        Tuning::OptimisedForRows(width) => {
                            (self.mm_hint)(handle, operation, GENERAL, ROW_MAJOR, width, calls)
                        }
                        Tuning::OptimisedForSolves => {
                            (self.sv_hint)(handle, operation, LOWER, calls)
                        }
                        Tuning::OptimisedForFactors => FACTORS
                            .map(|factor| (self.sv_hint)(handle, operation, factor, calls))
                            .into_iter()
                            .fold(0, c_int::max),
                        _ => (self.mv_hint)(handle, operation, GENERAL, calls),
                    },
                )?;
                check("set_memory_hint", (self.memory_hint)(matrix.handle, MEMORY_AGGRESSIVE))?;
                check("optimize", (self.optimize)(matrix.handle))?;
            }
        }
        Ok(matrix)
    }

    pub(crate) fn dot(&self, x: &[f64], y: &[f64]) -> f64 {
        // SAFETY: both vectors have this length.
        unsafe { (self.ddot)(length(&[x.len(), y.len()]), x.as_ptr(), 1, y.as_ptr(), 1) }
    }

    pub(crate) fn axpy(&self, alpha: f64, x: &[f64], y: &mut [f64]) {
        // SAFETY: both vectors have this length.
        unsafe {
            (self.daxpy)(length(&[x.len(), y.len()]), alpha, x.as_ptr(), 1, y.as_mut_ptr(), 1)
        }
    }

    pub(crate) fn axpby(&self, alpha: f64, x: &[f64], beta: f64, y: &mut [f64]) {
        // SAFETY: both vectors have this length.
        unsafe {
            (self.daxpby)(
                length(&[x.len(), y.len()]),
                alpha,
                x.as_ptr(),
                1,
                beta,
                y.as_mut_ptr(),
                1,
            )
        }
    }

    pub(crate) fn multiply(&self, w: &[f64], x: &[f64], y: &mut [f64]) {
        // SAFETY: all three vectors have this length.
        unsafe {
            (self.vdmul)(
                length(&[w.len(), x.len(), y.len()]),
                w.as_ptr(),
                x.as_ptr(),
                y.as_mut_ptr(),
            )
        }
    }
}

pub(crate) struct Matrix<'a> {
    mkl: &'a Mkl,
    handle: Handle,
    operation: c_int,
    shape: (usize, usize),
}

impl Matrix<'_> {
    /// `y = op(A)·x`.
    pub(crate) fn apply(&self, x: &[f64], y: &mut [f64]) -> Result<()> {
        assert_eq!((y.len(), x.len()), self.shape);
        // SAFETY: the handle is live, and the lengths were just checked.
        check("mv", unsafe {
            (self.mkl.mv)(
                self.operation,
                1.0,
                self.handle,
                GENERAL,
                x.as_ptr(),
                0.0,
                y.as_mut_ptr(),
            )
        })
    }

    /// `y = op(A)·x`, returning `xᵀy`.
    pub(crate) fn apply_dot(&self, x: &[f64], y: &mut [f64]) -> Result<f64> {
        assert_eq!((y.len(), x.len(), x.len()), (self.shape.0, self.shape.0, self.shape.1));
        let mut dot = 0.0;
        // SAFETY: the handle is live, and the lengths were just checked.
        let status = unsafe {
            (self.mkl.dotmv)(
                self.operation,
                1.0,
                self.handle,
                GENERAL,
                x.as_ptr(),
                0.0,
                y.as_mut_ptr(),
                &mut dot,
            )
        };
        check("dotmv", status).map(|()| dot)
    }
}

impl Drop for Matrix<'_> {
    fn drop(&mut self) {
        // SAFETY: the handle is live or null, and is not used again.
        unsafe { (self.mkl.destroy)(self.handle) };
    }
}

impl std::fmt::Display for Tuning {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::None => "CSR",
            Self::Optimised
            | Self::OptimisedForRows(_)
            | Self::OptimisedForSolves
            | Self::OptimisedForFactors => "optimised",
            Self::OptimisedForDot => "optimised with dotmv",
            Self::Blocks(_, true) => "row-major BSR",
            Self::Blocks(_, false) => "column-major BSR",
        })
    }
}
