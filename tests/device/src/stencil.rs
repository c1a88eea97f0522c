//! One stencil as a `#[kernel]` and in CUDA C++ with the same checks, whose registers a compiler
//! can compare with no device.

use krylith::kernel::View;
use krylith::prelude::*;
use krylith_core::backend::{Module, SpanMut};
use krylith_core::{device_module, device_struct};

#[kernel]
fn laplacian([i, j, k]: [usize; 3], next: &mut f64, u: &View<f64, 3>) {
    let neighbours = u[[i - 1, j, k]]
        + u[[i + 1, j, k]]
        + u[[i, j - 1, k]]
        + u[[i, j + 1, k]]
        + u[[i, j, k - 1]]
        + u[[i, j, k + 1]];
    *next = neighbours - 6.0 * u[[i, j, k]];
}

device_struct! {
    struct Cube<'a> {
        elements: SpanMut<'a, f64>,
        extents: [u64; 3],
        strides: [u64; 3],
    }
}

device_module! {
    struct ByHand;
    family = "checked_stencil";
    files = ["checked_stencil.hpp"];
    constants = [];
    fn stencil(next: Cube<'_>, u: Cube<'_>, n0: u32, n1: u32, n2: u32, fault: SpanMut<'_, u64>);
}

/// The module of the `#[kernel]`, and then that in C++.
pub fn modules() -> Result<Vec<Module>> {
    let space = Serial::new()?;
    let u = Tensor::zeros(&space, [3; 3], Layout::RowMajor)?;
    let mut next = u.zeros_like()?;
    let (outcome, kernels) =
        space.record_kernels(|| parallel_for(&space, [1..2, 1..2, 1..2], laplacian(&mut next, &u)));
    outcome.map(|()| [kernels.modules(), vec![ByHand::module()]].concat())
}
