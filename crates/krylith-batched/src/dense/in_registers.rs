//! Products and eliminations of middling orders on a GPU, which keep their operands in registers.
//! Their source is in `kernels/`. Each call returns false if it leaves the batch to the general
//! kernel.

use krylith_core::algorithm::{BLOCK, Capabilities, Module, Span, SpanMut, span, span_mut};
use krylith_core::summation::RUN;
use krylith_core::{
    Complex32, Complex64, Element, Op, Result, Scalar, Space, device_module, device_struct,
};

use crate::Batch;

/// Up to this order a thread with a whole problem streams its operands as fast as memory allows.
const TINY: usize = 8;
/// The side of a thread's part of a product.
const TILE: usize = 4;
/// The longest side with which a run of problems has 32-bit places.
const LONGEST: usize = 1 << 12;
const MOST_BLOCKS: usize = 1 << 20;

device_struct! {
    /// Runs of `2^shift` problems are interleaved.
    #[derive(Clone, Copy)]
    struct Shape {
        rows: u32,
        cols: u32,
        shift: u32,
    }
}

impl Shape {
    /// The batch's sides must be at most [`LONGEST`].
    fn of<S: Space, T: Element>(batch: &Batch<S, T>) -> Self {
        Self { rows: batch.rows() as u32, cols: batch.cols() as u32, shift: batch.stack().shift }
    }
}

device_struct! {
    struct Factor<'a, T: Scalar> {
        elements: Span<'a, T>,
        shape: Shape,
        transposes: bool,
        conjugates: bool,
    }
}

device_struct! {
    struct Elimination<'a, T: Scalar> {
        source: Span<'a, T>,
        factors: SpanMut<'a, T>,
        pivots: SpanMut<'a, i32>,
        shape: Shape,
        pivot_shape: Shape,
        count: usize,
    }
}

device_module! {
    struct ProductKernels<T: Scalar>;
    family = "tiled_product";
    files = ["operand.hpp", "tiled_product.hpp"];
    constants = [TILE];
    fn multiply_tiles(a: Factor<'_, T>, b: Factor<'_, T>, results: SpanMut<'_, T>, c: Shape, coefficients: [T; 2], depth: u32, count: usize);
}

/// A module for each size of team, so that a small problem does not wait for a large one's code.
macro_rules! elimination {
    ($name:ident, $family:literal, $callee:literal) => {
        device_module! {
            struct $name<T: Scalar>;
            family = $family;
            files = ["operand.hpp", "elimination.hpp"];
            constants = [];
            fn eliminate(task: Elimination<'_, T>) = $callee;
        }
    };
}

elimination!(Elimination16, "elimination_16", "eliminate<16>");
elimination!(Elimination32, "elimination_32", "eliminate<32>");
elimination!(Elimination64, "elimination_64", "eliminate<64>");

/// Whether a thread has the registers for a row of 64 elements.
const fn holds_64<T>() -> bool {
    size_of::<T>() <= 8
}

/// Every module of hand-written source that this crate can launch.
pub fn modules() -> Vec<Module> {
    fn of<T: Scalar>() -> Vec<Module> {
        let always = [
            ProductKernels::<T>::module(),
            Elimination16::<T>::module(),
            Elimination32::<T>::module(),
        ];
        always.into_iter().chain(holds_64::<T>().then(Elimination64::<T>::module)).collect()
    }
    [of::<f64>(), of::<f32>(), of::<Complex64>(), of::<Complex32>()].concat()
}

/// `C = α·op(A)·op(B) + β·C`, for operands that have been checked.
pub(super) fn multiply<S: Space, T: Scalar>(
    coefficients: [T; 2],
    factors: [(Op, &Batch<S, T>); 2],
    c: &mut Batch<S, T>,
) -> Result<bool> {
    let ((m, n), depth) = (c.shape(), factors[0].0.shape(factors[0].1.shape()).1);
    // A long sum in single precision needs the general kernel's runs.
    let deepest = if T::IS_SINGLE { RUN } else { LONGEST };
    let is_suited = m.min(n) > TINY && m.max(n) <= LONGEST && (1..=deepest).contains(&depth);
    if !(is_suited && coefficients[0] != T::ZERO && c.space().is_massively_parallel()) {
        return Ok(false);
    }
    let [a, b] = factors.map(|(op, batch)| Factor {
        elements: span(batch.elements()),
        shape: Shape::of(batch),
        transposes: op.transposes(),
        conjugates: op.conjugates(),
    });
    let (space, shape, count) = (c.space().clone(), Shape::of(c), c.count());
    let blocks = (count * m.div_ceil(TILE) * n.div_ceil(TILE)).div_ceil(BLOCK).min(MOST_BLOCKS);
    let results = span_mut(c.elements_mut());
    // SAFETY: the shapes are those of the batches, which chain and have as many problems.
    space.with_launcher("batched_gemm", |launcher| unsafe {
        ProductKernels::multiply_tiles(
            launcher,
            blocks,
            a,
            b,
            results,
            shape,
            coefficients,
            depth as u32,
            count,
        )
    })?;
    Ok(true)
}

/// Sets square `factors` to `L` and `U` of `source`, which has their shape, or else of themselves.
/// `pivots` has a row for each step, or none.
pub(super) fn eliminate<S: Space, T: Scalar>(
    source: Option<&Batch<S, T>>,
    factors: &mut Batch<S, T>,
    pivots: &mut Batch<S, i32>,
) -> Result<bool> {
    let (space, count) = (factors.space().clone(), factors.count());
    let threads = factors.rows().next_power_of_two();
    let launch = match threads {
        _ if !space.is_massively_parallel() => return Ok(false),
        16 => Elimination16::eliminate,
        32 => Elimination32::eliminate,
        64 if holds_64::<T>() => Elimination64::eliminate,
        _ => return Ok(false),
    };
    let (shape, pivot_shape) = (Shape::of(factors), Shape::of(pivots));
    let (factors, pivots) = (span_mut(factors.elements_mut()), span_mut(pivots.elements_mut()));
    // SAFETY: the host never follows it, and a team reads all of a problem before it writes any.
    let itself =
        unsafe { Span::from_raw_parts(factors.shared().as_ptr(), factors.shared().len(), false) };
    let source = source.map_or(itself, |source| span(source.elements()));
    let task = Elimination { source, factors, pivots, shape, pivot_shape, count };
    let blocks = (count * threads).div_ceil(BLOCK).min(MOST_BLOCKS);
    // SAFETY: the shapes are those of the batches, and the kernel has a thread for each row.
    space.with_launcher("batched_lu", |launcher| unsafe { launch(launcher, blocks, task) })?;
    Ok(true)
}
