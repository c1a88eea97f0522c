//! The few routines of SuiteSparse:GraphBLAS that the benchmarks call, loaded at run time. It keeps
//! its own copies of the matrices.

use std::ffi::{c_int, c_void};
use std::path::Path;
use std::ptr::null_mut;

use anyhow::{Result, ensure};
use libloading::Library;

use super::{Crs, Fingerprint};

type Object = *mut c_void;
/// The result, a mask, an accumulator, the operation, two operands and options.
type Binary = unsafe extern "C" fn(Object, Object, Object, Object, Object, Object, Object) -> c_int;

const NONBLOCKING: c_int = 0;
const CSR: c_int = 0;
const MATERIALIZE: c_int = 1;
const THREADS: c_int = 7086;

/// Calls a function of `GraphBLAS.h` by its name and parameter types, and returns if it fails.
macro_rules! call {
    ($library:expr, $name:literal($($argument:expr => $type:ty),*)) => {{
        let status = $library.get::<unsafe extern "C" fn($($type),*) -> c_int>($name)?($($argument),*);
        ensure!(status == 0, "{} returned {status}", $name);
    }};
}

#[derive(Clone, Copy)]
pub(crate) struct GraphBlas(&'static Library);

pub(crate) struct Matrix {
    owner: GraphBlas,
    handle: Object,
    shape: (usize, usize),
}

impl GraphBlas {
    /// Loads the library from the `lib` folder of `prefix`, once in a process.
    pub(crate) fn load(prefix: &Path) -> Result<Self> {
        let library = super::load(&prefix.join("lib/libgraphblas.so"))?;
        // SAFETY: this is its first call.
        unsafe { call!(library, "GrB_init"(NONBLOCKING => c_int)) };
        Ok(Self(library))
    }

    pub(crate) fn use_threads(self, count: usize) -> Result<()> {
        // SAFETY: any count is accepted.
        unsafe {
            call!(self.0, "GxB_Global_Option_set_INT32"(THREADS => c_int, count as i32 => i32))
        };
        Ok(())
    }

    /// A built-in type or operator.
    fn object(self, name: &str) -> Result<Object> {
        // SAFETY: each is a variable that holds a handle.
        Ok(unsafe { **self.0.get::<*const Object>(name)? })
    }

    fn import(
        self,
        shape: (usize, usize),
        offsets: Vec<u64>,
        columns: Vec<u64>,
        values: &[f64],
    ) -> Result<Matrix> {
        let (mut matrix, len) =
            (Matrix { owner: self, handle: null_mut(), shape }, values.len() as u64);
        assert!(offsets.len() == shape.0 + 1 && columns.len() == values.len());
        // SAFETY: the arrays are a valid matrix, and are copied.
        unsafe {
            call!(self.0, "GrB_Matrix_import_FP64"(
                &mut matrix.handle => *mut Object, self.object("GrB_FP64")? => Object, shape.0 as u64 => u64, shape.1 as u64 => u64,
                offsets.as_ptr() => *const u64, columns.as_ptr() => *const u64, values.as_ptr() => *const f64,
                offsets.len() as u64 => u64, len => u64, len => u64, CSR => c_int
            ));
        }
        matrix.finish().map(|()| matrix)
    }

    pub(crate) fn sparse(self, a: &Crs) -> Result<Matrix> {
        let [offsets, columns] = [a.graph().offsets(), a.graph().columns()]
            .map(|array| array.as_slice().iter().map(|&k| k as u64).collect());
        self.import(a.shape(), offsets, columns, a.values().as_slice())
    }

    /// From row-major elements. The library sees that it is full, and drops the indices.
    pub(crate) fn dense(self, (rows, cols): (usize, usize), elements: &[f64]) -> Result<Matrix> {
        let (offsets, columns) =
            ((0..=rows).map(|i| (i * cols) as u64), (0..rows * cols).map(|k| (k % cols) as u64));
        self.import((rows, cols), offsets.collect(), columns.collect(), elements)
    }

    fn empty(self, shape: (usize, usize)) -> Result<Matrix> {
        let mut matrix = Matrix { owner: self, handle: null_mut(), shape };
        // SAFETY: the handle is written.
        unsafe {
            call!(self.0, "GrB_Matrix_new"(&mut matrix.handle => *mut Object, self.object("GrB_FP64")? => Object, shape.0 as u64 => u64, shape.1 as u64 => u64));
        }
        Ok(matrix)
    }
}

impl Matrix {
    /// Does all that was put off, which includes sorting the rows.
    fn finish(&self) -> Result<()> {
        // SAFETY: the handle is live.
        unsafe {
            call!(self.owner.0, "GrB_Matrix_wait"(self.handle => Object, MATERIALIZE => c_int))
        };
        Ok(())
    }

    fn assign(
        &self,
        [function, operation]: [&str; 2],
        accumulator: Object,
        a: &Self,
        b: &Self,
    ) -> Result<()> {
        let operation = self.owner.object(operation)?;
        // SAFETY: the handles are live, the functions that come here have this type, and they check
        // the shapes.
        let status = unsafe {
            self.owner.0.get::<Binary>(function)?(
                self.handle,
                null_mut(),
                accumulator,
                operation,
                a.handle,
                b.handle,
                null_mut(),
            )
        };
        ensure!(status == 0, "{function} returned {status}");
        self.finish()
    }

    /// `self += A·X`, which is its fast form for a dense result.
    pub(crate) fn add_product(&self, a: &Self, x: &Self) -> Result<()> {
        self.assign(
            ["GrB_mxm", "GrB_PLUS_TIMES_SEMIRING_FP64"],
            self.owner.object("GrB_PLUS_FP64")?,
            a,
            x,
        )
    }

    pub(crate) fn times(&self, b: &Self) -> Result<Self> {
        let c = self.owner.empty((self.shape.0, b.shape.1))?;
        c.assign(["GrB_mxm", "GrB_PLUS_TIMES_SEMIRING_FP64"], null_mut(), self, b).map(|()| c)
    }

    pub(crate) fn plus(&self, b: &Self) -> Result<Self> {
        let c = self.owner.empty(self.shape)?;
        c.assign(["GrB_Matrix_eWiseAdd_BinaryOp", "GrB_PLUS_FP64"], null_mut(), self, b).map(|()| c)
    }

    pub(crate) fn fingerprint(&self) -> Result<Fingerprint> {
        let mut count = 0;
        // SAFETY: the handle is live, and there is room for all values.
        unsafe {
            call!(self.owner.0, "GrB_Matrix_nvals"(&mut count => *mut u64, self.handle => Object));
            let mut values = vec![0.0; count as usize];
            call!(self.owner.0, "GrB_Matrix_extractTuples_FP64"(
                null_mut() => *mut u64, null_mut() => *mut u64, values.as_mut_ptr() => *mut f64, &mut count => *mut u64, self.handle => Object
            ));
            Ok(Fingerprint::of(&values))
        }
    }
}

impl Drop for Matrix {
    fn drop(&mut self) {
        // SAFETY: the handle is live or null, and is not used again.
        unsafe {
            let free =
                self.owner.0.get::<unsafe extern "C" fn(*mut Object) -> c_int>("GrB_Matrix_free");
            free.into_iter().for_each(|free| _ = free(&mut self.handle));
        }
    }
}
