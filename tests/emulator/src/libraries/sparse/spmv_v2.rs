//! `rocsparse_v2_spmv`, which takes its settings from a descriptor. Here its analysis needs a
//! buffer and its product none.

use std::ffi::c_int;

use super::staged::{Arguments, Stage};
use crate::config::CONFIG;
use crate::libraries::{Maker, Object, Session, add, destroy, require, with_object};
use crate::machine::Handle;
use crate::{Failure, Outcome, deliver, export};

/// The algorithm, the operation, the type of the coefficients and that of the arithmetic, as far as
/// they are set.
pub(in crate::libraries) type SpmvInputs = [Option<c_int>; 4];

fn arguments(
    handle: Handle,
    product: Handle,
    coefficients: [usize; 2],
    operands: [Handle; 3],
) -> Outcome<Arguments> {
    let inputs = with_object!(Spmv, product, |inputs| *inputs)?;
    let [Some(algorithm), Some(op), Some(scalar), Some(computed)] = inputs else {
        return Err(Failure::InvalidValue);
    };
    let codes = [op, 111, algorithm];
    require(scalar == computed).map(|()| Arguments {
        routine: "spmv",
        maker: Maker::Amd,
        handle,
        codes,
        coefficients,
        operands,
        scalar,
    })
}

/// Stands in for the coefficients of a call that has none.
#[repr(align(16))]
struct Zero([f64; 2]);

export! {
    // ROCm 6 has no such function.
    fn rocsparse_create_spmv_descr(new: *mut Handle) {
        require(CONFIG.rocm() >= (7, 0)).and_then(|()| deliver(new, add(Object::Spmv([None; 4]))))
    }
    #[spared] fn rocsparse_destroy_spmv_descr(product: Handle) { destroy!(Spmv, product) }
    fn rocsparse_spmv_set_input(handle: Handle, product: Handle, input: c_int, value: *const c_int, bytes: usize, _error: usize) {
        Session::ready(handle, "rocsparse").and(require((0..4).contains(&input) && bytes == size_of::<c_int>()))?;
        with_object!(Spmv, product, |inputs| inputs[input as usize] = Some(*value))
    }
    fn rocsparse_v2_spmv_buffer_size(handle: Handle, product: Handle, a: Handle, x: Handle, y: Handle, stage: c_int, bytes: *mut usize, _error: usize) {
        let zero = Zero([0.0; 2]);
        let arguments = arguments(handle, product, [zero.0.as_ptr().expose_provenance(); 2], [a, x, y])?;
        match stage {
            0 => arguments.run(Stage::Measure(bytes)),
            _ => require(stage == 1).and_then(|()| deliver(bytes, 0)),
        }
    }
    fn rocsparse_v2_spmv(
        handle: Handle, product: Handle, alpha: usize, a: Handle, x: Handle, beta: usize, y: Handle, stage: c_int, bytes: usize, buffer: usize, _error: usize,
    ) {
        require(matches!(stage, 0 | 1) && (bytes == 0) == (buffer == 0))?;
        arguments(handle, product, [alpha, beta], [a, x, y])?.run(if stage == 0 { Stage::Prepare(buffer) } else { Stage::ComputeWithoutBuffer })
    }
}
