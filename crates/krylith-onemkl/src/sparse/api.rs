//! What mkl_spblas.h declares, and a handle that destroys itself.

use std::ffi::{c_int, c_void};

use krylith_core::backend::{GraphArgs, MatrixArgs, Outcome, Provider, Refusal, Span};
use krylith_core::{Error, ErrorKind, Index, Layout, Result, Scalar, Vendor};

use crate::runtime::Mkl;

pub(super) type Handle = *mut c_void;

/// `struct matrix_descr`.
#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Description {
    pub(super) kind: c_int,
    pub(super) fill: c_int,
    pub(super) diagonal: c_int,
}

pub(super) const GENERAL: Description = Description { kind: 20, fill: 42, diagonal: 50 };
/// `A`, `Aᵀ` and `Aᴴ`.
pub(super) const OPERATIONS: [c_int; 3] = [10, 11, 12];
pub(super) const ZERO_BASED: c_int = 0;
const ALLOCATION_FAILED: c_int = 2;
pub(super) const NOT_SUPPORTED: c_int = 6;
/// Enough for any optimisation to pay.
const EXPECTED_CALLS: usize = 1_000_000;

pub(super) fn layout_code(layout: Layout) -> c_int {
    if layout == Layout::RowMajor { 101 } else { 102 }
}

pub(super) fn check(routine: &str, status: c_int) -> Result<()> {
    let kind = match status {
        0 => return Ok(()),
        ALLOCATION_FAILED => ErrorKind::OutOfMemory,
        _ => ErrorKind::Vendor,
    };
    Err(Error::new(kind, format!("oneMKL's sparse {routine} failed with status {status}")))
}

macro_rules! routines {
    ($($field:ident = $name:literal ($($argument:ty),*);)* #[if_present] $($new:ident = $new_name:literal ($($new_argument:ty),*);)*) => {
        /// The routines for one scalar type, and one width of index. Scalars go by value, complex
        /// ones too.
        #[derive(Clone)]
        pub(crate) struct Routines<T, I> {
            pub(super) mkl: Mkl,
            $(pub(super) $field: unsafe extern "C" fn($($argument),*) -> c_int,)*
            $(pub(super) $new: Option<unsafe extern "C" fn($($new_argument),*) -> c_int>,)*
        }

        impl<T: Scalar, I: Index> Routines<T, I> {
            pub(crate) fn new(mkl: &Mkl) -> Result<Self> {
                let letter = crate::letter::<T>().to_string();
                let suffix = if size_of::<I>() == 8 { "_64" } else { "" };
                let name = |routine: &str| format!("mkl_sparse_{}{suffix}", routine.replace('?', &letter));
                let library = &mkl.runtime.library;
                // SAFETY: the header declares these signatures.
                Ok(unsafe {
                    Self { mkl: mkl.clone(), $($field: library.function(&name($name))?,)* $($new: library.function(&name($new_name)).ok(),)* }
                })
            }
        }
    };
}

routines! {
    create_csr = "?_create_csr"(*mut Handle, c_int, I, I, *const I, *const I, *const I, *const T);
    create_bsr = "?_create_bsr"(*mut Handle, c_int, c_int, I, I, I, *const I, *const I, *const I, *const T);
    export = "?_export_csr"(Handle, *mut c_int, *mut I, *mut I, *mut *const I, *mut *const I, *mut *const I, *mut *const T);
    destroy = "destroy"(Handle);
    mv_hint = "set_mv_hint"(Handle, c_int, Description, I);
    sv_hint = "set_sv_hint"(Handle, c_int, Description, I);
    optimize = "optimize"(Handle);
    order = "order"(Handle);
    mv = "?_mv"(c_int, T, Handle, Description, *const T, T, *mut T);
    mm = "?_mm"(c_int, T, Handle, Description, c_int, *const T, I, I, T, *mut T, I);
    trsv = "?_trsv"(c_int, T, Handle, Description, *const T, *mut T);
    trsm = "?_trsm"(c_int, T, Handle, Description, c_int, *const T, I, I, *mut T, I);
    convert = "convert_csr"(Handle, c_int, *mut Handle);
    add = "?_add"(c_int, Handle, T, Handle, *mut Handle);
    sp2m = "sp2m"(c_int, Description, Handle, c_int, Description, Handle, c_int, *mut Handle);
    create_coo = "?_create_coo"(*mut Handle, c_int, I, I, I, *const I, *const I, *const T);
    convert_bsr = "convert_bsr"(Handle, I, c_int, c_int, *mut Handle);
    export_bsr = "?_export_bsr"(Handle, *mut c_int, *mut c_int, *mut I, *mut I, *mut I, *mut *const I, *mut *const I, *mut *const I, *mut *const T);
    #[if_present]
    convert_coo = "convert_coo"(Handle, c_int, *mut Handle);
    export_coo = "?_export_coo"(Handle, *mut c_int, *mut I, *mut I, *mut I, *mut *const I, *mut *const I, *mut *const T);
    convert_dense = "?_convert_dense"(Handle, Description, c_int, I, *mut T);
    dense2csr = "?_dense2csr"(I, I, c_int, I, *const T, c_int, Description, *mut Handle);
}

/// oneMKL's view of one matrix. Unless oneMKL made the matrix, it holds the addresses of the
/// arrays, so it is only used in calls that are given those same arrays.
pub(super) struct Matrix {
    pub(super) handle: Handle,
    destroy: unsafe extern "C" fn(Handle) -> c_int,
}

// SAFETY: a handle belongs to no thread.
unsafe impl Send for Matrix {}

impl Drop for Matrix {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // SAFETY: the handle is live, and destroying it does not touch arrays that it does not
            // own.
            unsafe { (self.destroy)(self.handle) };
        }
    }
}

impl<T: Scalar, I: Index> Provider for Routines<T, I> {
    fn name(&self) -> &'static str {
        Vendor::Onemkl.name()
    }
}

impl<T: Scalar, I: Index> Routines<T, I> {
    pub(super) fn ensure_callable(&self) -> Outcome<()> {
        match size_of::<I>() == 8 || self.mkl.runtime.has_narrow_integers {
            true => Ok(()),
            false => Err(Refusal::Declined("the program has set oneMKL to 64-bit integers")),
        }
    }

    pub(super) fn call(&self, routine: &str, call: impl FnOnce() -> c_int) -> Result<()> {
        check(routine, self.mkl.threaded(call))
    }

    /// The handle that a call makes.
    pub(super) fn make(
        &self,
        routine: &str,
        call: impl FnOnce(*mut Handle) -> c_int,
    ) -> Result<Matrix> {
        let mut handle = std::ptr::null_mut();
        self.call(routine, || call(&mut handle))?;
        Ok(Matrix { handle, destroy: self.destroy })
    }

    /// A handle on a matrix that has entries.
    pub(super) fn matrix(&self, a: MatrixArgs<'_, T, I>) -> Result<Matrix> {
        self.describe(a.graph, a.values)
    }

    /// The same for a graph, and as many values.
    pub(super) fn describe(&self, graph: GraphArgs<'_, I>, values: Span<'_, T>) -> Result<Matrix> {
        assert!(values.len() >= graph.columns.len());
        let values = values.as_ptr();
        let [rows, cols] = [graph.shape.0, graph.shape.1].map(I::from_usize);
        let starts = graph.offsets.as_ptr();
        // SAFETY: the arrays are a valid matrix, which oneMKL only reads: it would write to them to
        // sort them or to set a value, and it is asked for neither.
        self.make("create_csr", |handle| unsafe {
            (self.create_csr)(
                handle,
                ZERO_BASED,
                rows,
                cols,
                starts,
                starts.add(1),
                graph.columns.as_ptr(),
                values,
            )
        })
    }

    /// A handle that is optimised for products, or for solves with a triangle. It may hold a copy
    /// of the values.
    pub(super) fn tuned(
        &self,
        a: MatrixArgs<'_, T, I>,
        operation: c_int,
        description: Description,
    ) -> Result<Matrix> {
        let matrix = self.matrix(a)?;
        let calls = I::from_usize(EXPECTED_CALLS);
        let hint = if description.kind == GENERAL.kind { self.mv_hint } else { self.sv_hint };
        // SAFETY: the handle is live, and so are its arrays.
        unsafe {
            self.call("hint", || hint(matrix.handle, operation, description, calls))?;
            // With nothing to optimise for this type, the handle works as it is.
            self.call("optimize", || match (self.optimize)(matrix.handle) {
                NOT_SUPPORTED => 0,
                status => status,
            })?;
        }
        Ok(matrix)
    }
}
