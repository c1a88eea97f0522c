//! cuDSS 1, from `cudss.h`.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use krylith_core::backend::{FactorCost, Form, Pivots};
use krylith_core::{Error, ErrorKind, Result, Vendor};
use krylith_discovery::components::CUDSS;
use krylith_discovery::{Found, Library, Version, function_table, output};
use krylith_gpu::Handle;
use krylith_gpu::vendor::{Descriptor, DirectLibrary, DirectMatrix, HandleLibrary};

use crate::toolkit::{self, Generation, PerGeneration, data_type};

const ALLOC_FAILED: c_int = 2;
const NOT_SUPPORTED: c_int = 4;

const PHASE_ANALYSIS: c_int = 0b11;
const PHASE_FACTORIZATION: c_int = 0b100;
const PHASE_SOLVE: c_int = 0b11_1111_0000;

const CONFIG_SOLVE_MODE: c_int = 4;
const CONFIG_DETERMINISTIC_MODE: c_int = 24;

const DATA_INFO: c_int = 0;
const DATA_LU_NNZ: c_int = 1;
const DATA_NPIVOTS: c_int = 2;
const DATA_FLOPS: c_int = 26;

type Any = *mut c_void;
/// An option.
type N = c_int;

function_table! {
    struct Api;
    plain {
        cudssConfigDestroy: unsafe extern "C" fn(Any) -> c_int,
        cudssMatrixDestroy: unsafe extern "C" fn(Any) -> c_int,
    }
    checked {
        cudssCreate(handle: *mut Any);
        cudssDestroy(handle: Any);
        cudssSetStream(handle: Any, stream: Any);
        cudssConfigCreate(config: *mut Any);
        cudssConfigSet(config: Any, parameter: N, value: *const c_void, bytes: usize);
        cudssDataCreate(handle: Any, data: *mut Any);
        cudssDataDestroy(handle: Any, data: Any);
        cudssDataSet(handle: Any, data: Any, parameter: N, value: *const c_void, bytes: usize);
        cudssDataGet(handle: Any, data: Any, parameter: N, value: Any, bytes: usize, written: *mut usize);
        cudssMatrixCreateDn(matrix: *mut Any, rows: i64, cols: i64, stride: i64, values: Any, scalar: N, layout: N);
        cudssMatrixCreateCsr(
            matrix: *mut Any, rows: i64, cols: i64, entries: i64, starts: Any, ends: Any, columns: Any, values: Any,
            offset_type: N, index_type: N, scalar: N, matrix_type: N, view: N, base: N,
        );
        cudssExecute(handle: Any, phase: N, config: Any, data: Any, a: Any, x: Any, b: Any);
    }
}

impl Api {
    fn error(&self, call: &str, status: c_int) -> Error {
        let kind = match status {
            ALLOC_FAILED => ErrorKind::OutOfMemory,
            NOT_SUPPORTED => ErrorKind::Unsupported,
            _ => ErrorKind::Vendor,
        };
        Error::new(kind, format!("{call} failed with cuDSS status {status}"))
    }
}

pub(crate) struct Cudss {
    api: &'static Api,
}

impl Cudss {
    pub(crate) fn load(generation: Generation) -> Result<&'static (Self, Found)> {
        static LOADED: PerGeneration<Cudss> = PerGeneration::new();
        let version = |library: &Library| toolkit::version(library, "cudssGetProperty");
        let bind = |library: Library, version: Version| {
            // Its version does not tell that of CUDA, but that of the cuBLAS that it is linked to does.
            if let Ok(Version(cuda, _)) = toolkit::version(&library, "cublasGetProperty") {
                toolkit::ensure_runs(CUDSS, &library, version, cuda, generation)?;
            }
            // SAFETY: these are the header's signatures.
            Ok(Self { api: Box::leak(Box::new(unsafe { Api::new(&library)? })) })
        };
        LOADED.get_or_load(generation, || CUDSS.load(version, bind))
    }
}

// SAFETY: the handle is given the stream, and no routine takes a scalar.
unsafe impl HandleLibrary for Cudss {
    const VENDOR: Vendor = Vendor::Cudss;

    unsafe fn create(&self, stream: Handle) -> Result<Handle> {
        // SAFETY: the handle is new, and the caller vouches for the stream.
        unsafe {
            let handle = output(|handle| self.api.cudssCreate(handle))?;
            let ready = self.api.cudssSetStream(handle, stream.0);
            ready.map(|()| Handle(handle)).inspect_err(|_| self.destroy(Handle(handle)))
        }
    }

    unsafe fn destroy(&self, handle: Handle) {
        // SAFETY: the caller's promise.
        let _ = unsafe { self.api.cudssDestroy(handle.0) };
    }
}

/// cuDSS's objects for one matrix. The handle outlives them.
pub(crate) struct System {
    api: &'static Api,
    handle: Handle,
    form: Form,
    data: Handle,
    config: Descriptor,
    /// The matrix, the solution and the right-hand side.
    operands: [Descriptor; 3],
}

impl System {
    /// # Safety
    ///
    /// The handle and the arrays must outlive the result.
    unsafe fn new(api: &'static Api, handle: Handle, matrix: DirectMatrix) -> Result<Self> {
        const R_32I: N = 10;
        let DirectMatrix { form, sizes: [n, entries], arrays: [offsets, columns, values], .. } =
            matrix;
        let (scalar, is_complex) =
            (data_type(matrix.scalar), matrix.scalar.pick([false, false, true, true]));
        let matrix_type = match (form, is_complex) {
            (Form::General, _) => 0,
            (Form::Symmetric, _) | (Form::Hermitian, false) => 1,
            (Form::Hermitian, true) => 2,
            (Form::Definite, false) => 3,
            (Form::Definite, true) => 4,
        };
        // The view is of both triangles, indices start at 0, and vectors are column-major.
        let (view, base, layout) = (0, 0, 0);
        // SAFETY: each object is given the function that destroys it, and the caller vouches for the
        // rest.
        unsafe {
            let a = Descriptor::new(api.cudssMatrixDestroy, |a| {
                api.cudssMatrixCreateCsr(
                    a,
                    n,
                    n,
                    entries,
                    offsets,
                    null_mut(),
                    columns,
                    values,
                    R_32I,
                    R_32I,
                    scalar,
                    matrix_type,
                    view,
                    base,
                )
            })?;
            let [b, x] = matrix.vectors.map(|elements| {
                Descriptor::new(api.cudssMatrixDestroy, |vector| {
                    api.cudssMatrixCreateDn(vector, n, 1, n, elements, scalar, layout)
                })
            });
            let operands = [a, x?, b?];
            let config =
                Descriptor::new(api.cudssConfigDestroy, |config| api.cudssConfigCreate(config))?;
            let data = Handle(output(|data| api.cudssDataCreate(handle.0, data))?);
            Ok(Self { api, handle, form, data, config, operands })
        }
    }

    fn set(&self, parameter: N, value: c_int) -> Result<()> {
        // SAFETY: each parameter that is set is an `int` or an enum.
        unsafe {
            self.api.cudssConfigSet(
                self.config.raw(),
                parameter,
                (&raw const value).cast(),
                size_of::<c_int>(),
            )
        }
    }

    /// Waits for the work that is queued. cuDSS refuses a `V` of the wrong size.
    fn get<V: Default + Into<i64>>(&self, parameter: N) -> Result<i64> {
        let mut value = V::default();
        // SAFETY: it writes no more bytes than it is told.
        unsafe {
            self.api.cudssDataGet(
                self.handle.0,
                self.data.0,
                parameter,
                (&raw mut value).cast(),
                size_of::<V>(),
                &mut 0,
            )?
        };
        Ok(value.into())
    }

    fn execute(&self, phase: N) -> Result<()> {
        let [a, x, b] = self.operands.each_ref().map(Descriptor::raw);
        // SAFETY: the objects and their arrays are alive.
        unsafe {
            self.api.cudssExecute(self.handle.0, phase, self.config.raw(), self.data.0, a, x, b)
        }
    }
}

impl Drop for System {
    fn drop(&mut self) {
        // SAFETY: this is its last use.
        let _ = unsafe { self.api.cudssDataDestroy(self.handle.0, self.data.0) };
    }
}

// SAFETY: cuDSS writes only the solution.
unsafe impl DirectLibrary for Cudss {
    type System = System;

    unsafe fn analyse(
        &self,
        handle: Handle,
        matrix: DirectMatrix,
    ) -> Result<Option<(System, FactorCost)>> {
        // SAFETY: the caller's promise.
        let system = unsafe { System::new(self.api, handle, matrix)? };
        system.set(CONFIG_DETERMINISTIC_MODE, (!matrix.may_vary).into())?;
        match system.execute(PHASE_ANALYSIS) {
            Err(error) if error.kind() == ErrorKind::Unsupported => return Ok(None),
            outcome => outcome?,
        }
        let cost = FactorCost {
            entries: system.get::<i64>(DATA_LU_NNZ)? as f64,
            multiplications: system.get::<i64>(DATA_FLOPS)? as f64 / 2.0,
        };
        Ok(Some((system, cost)))
    }

    unsafe fn factorise(&self, system: &System) -> Result<Option<Pivots>> {
        let cleared: c_int = 0;
        // SAFETY: the indicator of an earlier failure is an `int`.
        unsafe {
            self.api.cudssDataSet(
                system.handle.0,
                system.data.0,
                DATA_INFO,
                (&raw const cleared).cast(),
                size_of::<c_int>(),
            )?
        };
        system.execute(PHASE_FACTORIZATION)?;
        if system.get::<c_int>(DATA_INFO)? != 0 {
            return Ok(None);
        }
        Ok(Some(match system.get::<i32>(DATA_NPIVOTS)? {
            0 if system.form == Form::Definite => Pivots::Definite,
            0 => Pivots::Unchanged,
            _ => Pivots::Replaced,
        }))
    }

    unsafe fn solve(&self, system: &System, transposes: bool) -> Result<()> {
        system.set(CONFIG_SOLVE_MODE, transposes.into())?;
        system.execute(PHASE_SOLVE)
    }
}
