//! A message for each edge, from a basis. The convolution does without these.

use krylith_core::kernel::{Unsynced, Value, parallel_for};
use krylith_core::{
    AsMatrix, AsVector, Index, IntoTensor, Layout, Matrix, Result, Space, Tensor, Vector,
    VectorRef, kernel,
};

use super::Basis;
use crate::Float;
use crate::array::{Flat, ensure_extents, volume};
use crate::checks::{Rule, ensure_countable};
use crate::groups::{RUN, carry_lanes, sorted_by_key};
use crate::tiles::{Tiling, tile_at};

/// The gradients of the operands of [`Basis::apply`].
#[derive(Debug)]
#[non_exhaustive]
pub struct WeightingGradients<S: Space, R: Float> {
    /// The gradient with respect to the features.
    pub x: Matrix<S, R>,
    /// The gradient with respect to the control points' matrices.
    pub weights: Tensor<S, R, 3>,
    /// The gradient with respect to the basis functions' values.
    pub basis: Matrix<S, R>,
}

#[derive(Clone, Copy, Value)]
#[repr(C)]
struct Sizes {
    slots: usize,
    inputs: usize,
    outputs: Tiling,
}

#[kernel]
fn transpose_each<R: Float>(
    k: usize,
    transposed: &mut R,
    matrices: &[R],
    rows: usize,
    cols: usize,
) {
    let within = k % (rows * cols);
    *transposed = matrices[k - within + within % rows * cols + within / rows];
}

/// The transposes of row-major matrices that lie one after another.
pub(super) fn transposes<S: Space, R: Float>(
    matrices: VectorRef<'_, S, R>,
    (rows, cols): (usize, usize),
) -> Result<Vector<S, R>> {
    let mut transposed = matrices.zeros_like()?;
    let kernel = transpose_each(&mut transposed, matrices, rows, cols).label("transpose weights");
    parallel_for(matrices.space(), matrices.len(), kernel).map(|()| transposed)
}

/// `totals += factor·row`, from `row[start]` on.
#[kernel::function]
fn add_multiple<R: Float>(totals: &mut [R], factor: R, row: &[R], start: usize) {
    let row = &row[start..start + totals.len()];
    for lane in 0..totals.len() {
        totals[lane] += factor * row[lane];
    }
}

#[kernel]
fn weight_edges<R: Float, I: Index>(
    item: usize,
    y: &[Unsynced<R>],
    x: &[R],
    weights: &[R],
    basis: &[R],
    points: &[I],
    scratch: &mut [R],
    sizes: Sizes,
) {
    let tile = tile_at(item, sizes.outputs);
    let width = sizes.outputs.width;
    let totals = &mut scratch[..tile.lanes];
    for k in tile.row * sizes.slots..(tile.row + 1) * sizes.slots {
        for i in 0..sizes.inputs {
            let start = (points[k].to_usize() * sizes.inputs + i) * width + tile.first;
            add_multiple(totals, basis[k] * x[tile.row * sizes.inputs + i], weights, start);
        }
    }
    for lane in 0..tile.lanes {
        // SAFETY: this item alone has this tile.
        unsafe { y[tile.row * width + tile.first + lane].write(totals[lane]) };
    }
}

/// An item has a tile of one row of one control point's matrix. The lists have that point's slots.
#[kernel]
fn sum_outer_products<R: Float, I: Index>(
    item: usize,
    dw: &[Unsynced<R>],
    x: &[R],
    g: &[R],
    basis: &[R],
    bounds: &[I],
    members: &[I],
    scratch: &mut [R],
    carried: &mut [R],
    sizes: Sizes,
) {
    let tile = tile_at(item, sizes.outputs);
    let width = sizes.outputs.width;
    let totals = &mut scratch[..tile.lanes];
    let (point, i) = (tile.row / sizes.inputs, tile.row % sizes.inputs);
    let (start, end) = (bounds[point].to_usize(), bounds[point + 1].to_usize());
    for place in start..end {
        let k = members[place].to_usize();
        let edge = k / sizes.slots;
        add_multiple(totals, basis[k] * x[edge * sizes.inputs + i], g, edge * width + tile.first);
        if R::IS_SINGLE && end - start > RUN {
            carry_lanes(totals, carried, tile.lanes, place, [start, end]);
        }
    }
    for lane in 0..tile.lanes {
        // SAFETY: this item alone has this tile.
        unsafe { dw[tile.row * width + tile.first + lane].write(totals[lane]) };
    }
}

#[kernel]
fn differentiate_slots<R: Float, I: Index>(
    k: usize,
    slope: &mut R,
    point: &I,
    x: &[R],
    g: &[R],
    weights: &[R],
    scratch: &mut [R],
    sizes: Sizes,
) {
    let edge = k / sizes.slots;
    let width = sizes.outputs.width;
    for number in 0..sizes.outputs.tiles {
        let tile = tile_at(number, sizes.outputs);
        let message = &mut scratch[..tile.lanes];
        for i in 0..sizes.inputs {
            let start = (point.to_usize() * sizes.inputs + i) * width + tile.first;
            add_multiple(message, x[edge * sizes.inputs + i], weights, start);
        }
        for lane in 0..tile.lanes {
            *slope += message[lane] * g[edge * width + tile.first + lane];
            message[lane] = R::ZERO;
        }
    }
}

/// Operands that fit each other.
struct Operands<'a, S, R, I> {
    x: Flat<'a, S, R>,
    weights: Flat<'a, S, R>,
    basis: Flat<'a, S, R>,
    points: Flat<'a, S, I>,
}

impl<'a, S: Space, R: Float, I: Index> Operands<'a, S, R, I> {
    fn new(
        operation: &str,
        basis: &'a Basis<S, R, I>,
        x: Flat<'a, S, R>,
        weights: Flat<'a, S, R>,
    ) -> Result<Self> {
        let points = Flat::of(basis.points())?;
        let basis = Flat::of(basis.values())?;
        ensure_extents(operation, ("x", &x.extents), &[basis.extents[0], weights.extents[1]])?;
        Rule::within(operation, weights.extents[0], "control points").check(points.view())?;
        Ok(Self { x, weights, basis, points })
    }

    fn sizes(&self, inputs: usize, outputs: usize) -> Sizes {
        Sizes {
            slots: self.basis.extents[1],
            inputs,
            outputs: Tiling::new(self.x.space(), outputs),
        }
    }

    /// The messages of other features and weights, on this basis.
    fn messages(
        &self,
        x: &Flat<'_, S, R>,
        weights: VectorRef<'_, S, R>,
        outputs: usize,
    ) -> Result<Matrix<S, R>> {
        let space = x.space();
        let edges = x.extents[0];
        let sizes = self.sizes(x.extents[1], outputs);
        let mut y = Vector::zeros(space, volume(&[edges, outputs]))?;
        let scratch = sizes.outputs.scratch();
        let kernel = weight_edges(
            &mut y,
            x.view(),
            weights,
            self.basis.view(),
            self.points.view(),
            scratch,
            sizes,
        );
        parallel_for(space, sizes.outputs.items(edges), kernel.label("spline weighting"))?;
        Matrix::from_vector(y, (edges, outputs), Layout::RowMajor)
    }
}

impl<S: Space, R: Float, I: Index> Basis<S, R, I> {
    /// The message of each edge: `Σₛ values[e, s] · x[e] · weights[points[e, s]]`. `x` has a row
    /// for each edge, and `weights` the extents `[control points, inputs, outputs]`.
    pub fn apply<'a>(
        &self,
        x: &impl AsMatrix<S, R>,
        weights: impl IntoTensor<'a, S, R, 3>,
    ) -> Result<Matrix<S, R>> {
        let operands = Operands::new(
            "spline weighting",
            self,
            Flat::of(x.view())?,
            Flat::of(weights.into_tensor())?,
        )?;
        operands.messages(&operands.x, operands.weights.view(), operands.weights.extents[2])
    }

    /// The gradients of [`Self::apply`]'s operands, given that of its result.
    pub fn apply_gradients<'a>(
        &self,
        x: &impl AsMatrix<S, R>,
        weights: impl IntoTensor<'a, S, R, 3>,
        gradient: &impl AsMatrix<S, R>,
    ) -> Result<WeightingGradients<S, R>> {
        let operation = "spline weighting gradients";
        let operands =
            Operands::new(operation, self, Flat::of(x.view())?, Flat::of(weights.into_tensor())?)?;
        let Operands { x, weights, basis, points } = &operands;
        let g = Flat::of(gradient.view())?;
        let extents @ [count, inputs, outputs] = [0, 1, 2].map(|axis| weights.extents[axis]);
        ensure_extents(operation, ("the gradient", &g.extents), &[x.extents[0], outputs])?;
        ensure_countable::<I>(operation, points.view().len().max(count), "slots")?;
        let space = x.space();
        let sizes = operands.sizes(inputs, outputs);
        let scratch = sizes.outputs.scratch();

        let (bounds, members) = sorted_by_key(points.view(), count)?;
        let mut dw = weights.view().zeros_like()?;
        let kernel = sum_outer_products(
            &mut dw,
            x.view(),
            g.view(),
            basis.view(),
            &bounds,
            &members,
            scratch,
            scratch,
            sizes,
        );
        parallel_for(
            space,
            sizes.outputs.items(volume(&[count, inputs])),
            kernel.label(operation),
        )?;

        let mut slopes = basis.view().zeros_like()?;
        let kernel = differentiate_slots(
            &mut slopes,
            points.view(),
            x.view(),
            g.view(),
            weights.view(),
            scratch,
            sizes,
        );
        parallel_for(space, points.view().len(), kernel.label(operation))?;
        Ok(WeightingGradients {
            x: operands.messages(
                &g,
                transposes(weights.view(), (inputs, outputs))?.view(),
                inputs,
            )?,
            weights: Tensor::from_vector(dw, extents, Layout::RowMajor)?,
            basis: Matrix::from_vector(slopes, self.values().shape(), Layout::RowMajor)?,
        })
    }
}
