//! oneMKL's sparse routines.
//!
//! Its handles may hold copies of the values, and cannot be pointed at others. So the descriptors
//! here are plain notes, a handle is only kept for a plan or a solve, and any other call makes its
//! own.

use std::ffi::c_int;

use krylith_core::{Layout, Result, bail};
use krylith_gpu::Handle;
use krylith_gpu::vendor::{
    CsrArrays, DenseShape, Descriptor, Descriptors, GraphLibrary, ProductCall, Routine, ScalarKind,
    SparseLibrary, StagedCall, SumCall, Task, Workspace,
};

use super::api::{Applied, Csr};
use super::{Onemkl, SCALARS};
use crate::sycl::api::Any;

#[derive(Clone, Copy)]
struct SparseNote {
    arrays: Csr,
    triangle: [c_int; 2],
}

#[derive(Clone, Copy)]
struct DenseNote {
    shape: DenseShape,
    values: Any,
}

fn describe<Note>(note: Note) -> Result<Descriptor> {
    unsafe extern "C" fn destroy<Note>(note: Any) -> c_int {
        // SAFETY: it is the box below, and this is its last use.
        drop(unsafe { Box::from_raw(note.cast::<Note>()) });
        0
    }
    // SAFETY: the function frees such a box, and the place is for its address.
    unsafe {
        Descriptor::new(destroy::<Note>, |place| {
            place.write(Box::into_raw(Box::new(note)).cast());
            Ok(())
        })
    }
}

/// # Safety
///
/// The descriptor must be a live one of this type, which no other thread is using.
unsafe fn note<'a, Note>(descriptor: Any) -> &'a mut Note {
    // SAFETY: the caller's promise.
    unsafe { &mut *descriptor.cast() }
}

impl From<CsrArrays> for Csr {
    fn from(CsrArrays { sizes, addresses, is_wide, scalar, .. }: CsrArrays) -> Self {
        Self { sizes, addresses, scalar: scalar.pick(SCALARS), is_wide }
    }
}

/// # Safety
///
/// The descriptors must be live.
unsafe fn operands(call: StagedCall) -> (Csr, Applied) {
    let [a, x, y] = call.descriptors;
    // SAFETY: the caller's promise.
    let (SparseNote { arrays, triangle }, dense) =
        unsafe { (*note(a), [x, y].map(|dense| *note::<DenseNote>(dense))) };
    let [(_, x_stride), (columns, y_stride)] = dense.map(|dense| match dense.shape {
        DenseShape::Vector(_) => (0, 0),
        DenseShape::Matrix([_, columns, stride], _) => (columns, stride),
    });
    let applied = Applied {
        coefficients: call.coefficients,
        operands: dense.map(|dense| dense.values),
        columns,
        strides: [x_stride, y_stride],
        form: call.form as c_int,
        triangle,
        is_solve: matches!(call.routine, Routine::Spsv | Routine::Spsm),
        is_row_major: call.layout == Layout::RowMajor,
        may_pad: call.may_vary,
    };
    (arrays, applied)
}

// SAFETY: each method does as the trait says, on descriptors that were made here.
#[allow(clippy::undocumented_unsafe_blocks, reason = "all rest on the trait's terms")]
unsafe impl Descriptors for Onemkl {
    unsafe fn create_matrix(&self, arrays: CsrArrays) -> Result<Descriptor> {
        describe(SparseNote { arrays: arrays.into(), triangle: [0; 2] })
    }

    unsafe fn set_matrix_values(&self, matrix: Any, values: Any) -> Result<()> {
        unsafe { note::<SparseNote>(matrix) }.arrays.addresses[2] = values;
        Ok(())
    }

    unsafe fn set_attribute(&self, matrix: Any, attribute: c_int, value: c_int) -> Result<()> {
        unsafe { note::<SparseNote>(matrix) }.triangle[attribute as usize] = value;
        Ok(())
    }

    unsafe fn create_dense(
        &self,
        shape: DenseShape,
        values: Any,
        _: ScalarKind,
    ) -> Result<Descriptor> {
        describe(DenseNote { shape, values })
    }

    unsafe fn set_dense_values(&self, _: DenseShape, dense: Any, values: Any) -> Result<()> {
        unsafe { note::<DenseNote>(dense) }.values = values;
        Ok(())
    }

    unsafe fn set_arrays(&self, matrix: Any, arrays: CsrArrays) -> Result<()> {
        unsafe { note::<SparseNote>(matrix) }.arrays = arrays.into();
        Ok(())
    }
}

// SAFETY: as above.
#[allow(clippy::undocumented_unsafe_blocks, reason = "all rest on the trait's terms")]
unsafe impl SparseLibrary for Onemkl {
    const ALIGNMENT: usize = 1;
    const PLANS_HOLD_VALUES: bool = true;

    fn distrusts(&self, task: Task, _: CsrArrays) -> Option<&'static str> {
        match task {
            Task::Spmm { transposes_x: true, .. } => {
                Some("its dense operands must have one layout")
            }
            Task::Solve { transposes: true, .. } => Some("it cannot solve with a transpose"),
            Task::Product { is_planned: true, .. } | Task::Sum { is_planned: true } => {
                Some("its rows come unsorted, so it cannot fill a graph again")
            }
            Task::Spmv
            | Task::Spmm { .. }
            | Task::Solve { .. }
            | Task::Product { .. }
            | Task::Sum { .. }
            | Task::Transpose => None,
            _ => Some("it has no such routine"),
        }
    }

    /// A precaution: a transposed product may scale `y` and then add into it.
    fn may_read_y(transposes: bool, _: bool) -> bool {
        transposes
    }

    fn descriptors(&self) -> &dyn Descriptors {
        self
    }

    unsafe fn prepare(&self, call: StagedCall, workspace: &mut Workspace) -> Result<()> {
        let api = &self.api;
        let (a, applied) = unsafe { operands(call) };
        if call.is_planned || applied.is_solve {
            let analyse =
                |analysis| unsafe { api.krylith_analyse(call.handle.0, &a, &applied, analysis) };
            workspace.keep(unsafe { Descriptor::new(api.krylith_release_analysis, analyse) }?);
        }
        Ok(())
    }

    unsafe fn compute(&self, call: StagedCall, workspace: &Workspace) -> Result<()> {
        let (a, applied) = unsafe { operands(call) };
        unsafe { self.api.krylith_apply(call.handle.0, &a, &applied, workspace.last_descriptor()) }
    }
}

/// The sum of a call, with these arrays.
fn sum_of(call: SumCall, entries: i64, addresses: [Any; 3]) -> Csr {
    let [rows, cols, _] = call.terms[0].sizes;
    Csr { sizes: [rows, cols, entries], addresses, ..call.terms[0].into() }
}

// SAFETY: as above.
#[allow(clippy::undocumented_unsafe_blocks, reason = "all rest on the trait's terms")]
unsafe impl GraphLibrary for Onemkl {
    unsafe fn count_product(&self, call: ProductCall, workspace: &mut Workspace) -> Result<i64> {
        let api = &self.api;
        let mut entries = 0;
        let matrices = call.descriptors.map(|matrix| unsafe { note::<SparseNote>(matrix) }.arrays);
        let count = |making| unsafe {
            api.krylith_count_product(call.handle.0, &matrices, &mut entries, making)
        };
        workspace.keep(unsafe { Descriptor::new(api.krylith_release_making, count) }?);
        Ok(entries)
    }

    unsafe fn fill_product(&self, call: ProductCall, workspace: &mut Workspace) -> Result<()> {
        unsafe {
            self.api.krylith_fill_product(
                workspace.last_descriptor(),
                &note::<SparseNote>(call.descriptors[2]).arrays,
            )
        }
    }

    unsafe fn refill_product(&self, _: ProductCall, _: &Workspace) -> Result<()> {
        bail!(Unsupported, "oneMKL makes no plan for a product")
    }

    unsafe fn count_sum(
        &self,
        call: SumCall,
        offsets: Any,
        workspace: &mut Workspace,
    ) -> Result<c_int> {
        let api = &self.api;
        let mut entries = 0;
        let none = std::ptr::null_mut();
        let matrices =
            [call.terms[0].into(), call.terms[1].into(), sum_of(call, 0, [offsets, none, none])];
        let count = |making| unsafe {
            api.krylith_count_sum(call.handle.0, &matrices, &mut entries, making)
        };
        workspace.keep(unsafe { Descriptor::new(api.krylith_release_making, count) }?);
        // The caller has seen to it that the count fits, and refuses a negative one.
        Ok(entries.try_into().unwrap_or(-1))
    }

    unsafe fn fill_sum(
        &self,
        call: SumCall,
        (entries, sum): (i64, [Any; 3]),
        workspace: &Workspace,
    ) -> Result<()> {
        let [alpha, beta] = call.coefficients;
        unsafe {
            self.api.krylith_fill_sum(
                workspace.last_descriptor(),
                alpha,
                beta,
                &sum_of(call, entries, sum),
            )
        }
    }

    unsafe fn transpose(
        &self,
        handle: Handle,
        a: CsrArrays,
        addresses: [Any; 3],
        _: &mut Workspace,
    ) -> Result<()> {
        let (a, [rows, cols, entries]) = (Csr::from(a), a.sizes);
        unsafe {
            self.api.krylith_transpose(
                handle.0,
                &a,
                &Csr { sizes: [cols, rows, entries], addresses, ..a },
            )
        }
    }
}
