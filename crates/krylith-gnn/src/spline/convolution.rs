//! The whole convolution, with no message for each edge.
//!
//! A node first sums its neighbours' features for each control point, weighted by the basis. One
//! product of matrices then applies all the weights, so the arithmetic is `gemm`'s and does not
//! grow with the edges. Nodes go in chunks, which bounds the memory for those sums. The gradients
//! come the same way, from sums over each sender's edges.

use std::fmt;
use std::ops::Range;
use std::sync::OnceLock;

use krylith_core::algorithm::Capabilities;
use krylith_core::blas2::{gemv, ger};
use krylith_core::blas3::gemm;
use krylith_core::kernel::{Unsynced, Value, parallel_for};
use krylith_core::summation::carry;
use krylith_core::{
    AsMatrix, AsVector, AsVectorMut, Index, IntoTensor, Layout, Matrix, MatrixMut, MatrixRef,
    Mirror, Op, Result, Space, Tensor, TensorRef, Vector, VectorRef, kernel,
};

use super::Spline;
use super::basis::{VALUE, function_at};
use super::chunk_sum::ChunkSum;
use super::weighting::transposes;
use crate::Float;
use crate::array::{Flat, ensure_extents, volume};
use crate::checks::ensure_edges;
use crate::gather::taken_elements;
use crate::groups::{RUN, sorted_by_key};
use crate::numbers::from_word;
use crate::tiles::{Tiling, prefetch, tile_at};

/// The parameters of a [`SplineConvolution`].
#[derive(Debug)]
pub struct SplineWeights<'a, S: Space, R: Float> {
    points: TensorRef<'a, S, R, 3>,
    root: Option<MatrixRef<'a, S, R>>,
    bias: Option<VectorRef<'a, S, R>>,
}

impl<'a, S: Space, R: Float> SplineWeights<'a, S, R> {
    /// A matrix for each control point: the extents are `[control points, inputs, outputs]`.
    pub fn new(weights: impl IntoTensor<'a, S, R, 3>) -> Self {
        Self { points: weights.into_tensor(), root: None, bias: None }
    }

    /// Adds each node's own features, times this matrix of `inputs × outputs`.
    #[must_use]
    pub fn root(self, root: &'a impl AsMatrix<S, R>) -> Self {
        Self { root: Some(root.view()), ..self }
    }

    /// Adds this to each node's outputs.
    #[must_use]
    pub fn bias(self, bias: &'a impl AsVector<S, R>) -> Self {
        Self { bias: Some(bias.view().local()), ..self }
    }
}

impl<S: Space, R: Float> Clone for SplineWeights<'_, S, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S: Space, R: Float> Copy for SplineWeights<'_, S, R> {}

/// The gradients of the operands of [`SplineConvolution::forward`].
#[derive(Debug)]
#[non_exhaustive]
pub struct SplineGradients<S: Space, R: Float> {
    /// The gradient with respect to the features.
    pub x: Matrix<S, R>,
    /// The gradient with respect to the coordinates. At a knot it is the one from the right, and at
    /// the end of an open dimension the one from the left.
    pub pseudo: Matrix<S, R>,
    /// The gradient with respect to the control points' matrices.
    pub weights: Tensor<S, R, 3>,
    /// The gradient with respect to the root's matrix, if there is one.
    pub root: Option<Matrix<S, R>>,
    /// The gradient with respect to the bias, if there is one.
    pub bias: Option<Vector<S, R>>,
}

/// The edges, listed by the node at one of their ends.
struct Incidence<S, I> {
    bounds: Vector<S, I>,
    edges: Vector<S, I>,
    /// The node at the other end of each.
    others: Vector<S, I>,
    /// Whether some node has too many edges for a plain sum in single precision.
    has_hub: bool,
}

impl<S: Space, I: Index> Incidence<S, I> {
    fn new([ends, others]: [&Vector<S, I>; 2], nodes: usize) -> Result<Self> {
        let (bounds, edges) = sorted_by_key(ends.view(), nodes)?;
        let has_hub = Mirror::new(&bounds)?
            .as_slice()
            .windows(2)
            .any(|ends| (ends[1] - ends[0]).to_usize() > RUN);
        Ok(Self { others: taken_elements(others.view(), edges.view())?, bounds, edges, has_hub })
    }
}

/// A spline convolution on one graph: `y[r] = mean of x[s]·W(pseudo[e]) over the edges e from s to
/// r, + x[r]·root + bias`.
///
/// Beside its results, a call takes 16 bytes for each node and edge, or 1 MiB. A weight that is not
/// finite reaches every node, and such a feature the gradient of every control point.
///
/// ```
/// use krylith::gnn::{ControlPoints, Spline, SplineConvolution, SplineWeights};
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let (senders, receivers) = (Vector::from_slice(&space, &[1, 2])?, Vector::from_slice(&space, &[0, 0])?);
/// let layer = SplineConvolution::new(&Spline::new(1, &[ControlPoints::Open(2)])?, 3, &senders, &receivers)?;
///
/// let x = Matrix::from_vec(&space, (3, 1), Layout::RowMajor, vec![0.0, 1.0, 2.0])?;
/// let pseudo = Matrix::from_vec(&space, (2, 1), Layout::RowMajor, vec![0.0, 0.5])?;
/// let weights = Tensor::from_fn(&space, [2, 1, 1], Layout::RowMajor, |[k, _, _]| [10.0, 20.0][k])?;
/// let y = layer.forward(&x, &pseudo, SplineWeights::new(&weights))?;
/// assert_eq!(y.get(0, 0), Some((1.0 * 10.0 + 2.0 * 15.0) / 2.0));
/// # Ok::<(), krylith::Error>(())
/// ```
pub struct SplineConvolution<S, I = i32> {
    spline: Spline,
    table: Vector<S, u32>,
    senders: Vector<S, I>,
    receivers: Vector<S, I>,
    incoming: Incidence<S, I>,
    /// Only gradients need these.
    outgoing: OnceLock<Incidence<S, I>>,
    averages: bool,
}

#[derive(Clone, Copy, Value)]
#[repr(C)]
struct Chunk {
    first: usize,
    points: usize,
    slots: usize,
    /// Of the features that are summed.
    tiling: Tiling,
    averages: bool,
    is_by_sender: bool,
}

/// What divides the messages into a node.
#[kernel::function]
fn divisor<R: Float, I: Index>(incoming: &[I], receiver: usize, averages: bool) -> R {
    from_word::<R>(if averages {
        (incoming[receiver + 1] - incoming[receiver]).to_usize() as u64
    } else {
        1
    })
}

/// `sums` has a row of features for each control point of each of the chunk's nodes. If there are
/// hubs, `carried` has as many zeros, and is left so.
#[kernel]
fn sum_for_each_point<R: Float, I: Index>(
    item: usize,
    sums: &[Unsynced<R>],
    carried: &[Unsynced<R>],
    bounds: &[I],
    edges: &[I],
    others: &[I],
    incoming: &[I],
    table: &[u32],
    pseudo: &[R],
    features: &[R],
    chunk: Chunk,
) {
    const AHEAD: usize = 8;
    let tile = tile_at(item, chunk.tiling);
    let width = chunk.tiling.width;
    let dimensions = table.len() / 2;
    let node = chunk.first + tile.row;
    let own =
        &sums[tile.row * chunk.points * width + tile.first..(tile.row + 1) * chunk.points * width];
    for point in 0..chunk.points {
        let sum = &own[point * width..point * width + tile.lanes];
        for lane in 0..tile.lanes {
            // SAFETY: this item alone has these lanes of the node.
            unsafe { sum[lane].write(R::ZERO) };
        }
    }
    let (start, end) = (bounds[node].to_usize(), bounds[node + 1].to_usize());
    for k in start..end {
        if k + AHEAD < edges.len() {
            prefetch(features, others[k + AHEAD].to_usize() * width + tile.first, tile.lanes);
            prefetch(pseudo, edges[k + AHEAD].to_usize() * dimensions, dimensions);
        }
        let (edge, other) = (edges[k].to_usize(), others[k].to_usize());
        let u = &pseudo[edge * dimensions..(edge + 1) * dimensions];
        let row = &features[other * width + tile.first..other * width + tile.first + tile.lanes];
        let share = R::ONE
            / divisor::<R, I>(
                incoming,
                if chunk.is_by_sender { other } else { node },
                chunk.averages,
            );
        for slot in 0..chunk.slots {
            let (value, point) = function_at(table, u, slot, VALUE, false);
            let (sum, factor) = (&own[point * width..point * width + tile.lanes], value * share);
            for lane in 0..tile.lanes {
                // SAFETY: as above.
                unsafe { sum[lane].write(sum[lane].read() + factor * row[lane]) };
            }
        }
        if R::IS_SINGLE && end - start > RUN && ((k - start) % RUN == RUN - 1 || k + 1 == end) {
            for point in 0..chunk.points {
                let first = (tile.row * chunk.points + point) * width + tile.first;
                for at in first..first + tile.lanes {
                    // SAFETY: as above.
                    unsafe {
                        let (total, rest) = carry(carried[at].read(), sums[at].read());
                        carried[at].write(if k + 1 == end { R::ZERO } else { total });
                        sums[at].write(if k + 1 == end { total } else { rest });
                    }
                }
            }
        }
    }
}

/// `messages` has what each of the chunk's nodes would send by each control point's matrix alone.
/// `du` starts as zeros.
#[kernel]
fn differentiate_coordinates<R: Float, I: Index>(
    row: usize,
    du: &[Unsynced<R>],
    bounds: &[I],
    edges: &[I],
    receivers: &[I],
    incoming: &[I],
    table: &[u32],
    pseudo: &[R],
    messages: &[R],
    g: &[R],
    chunk: Chunk,
) {
    let sender = chunk.first + row;
    let width = chunk.tiling.width;
    let dimensions = table.len() / 2;
    for k in bounds[sender].to_usize()..bounds[sender + 1].to_usize() {
        let (edge, receiver) = (edges[k].to_usize(), receivers[k].to_usize());
        let (u, slopes) =
            (&pseudo[edge * dimensions..(edge + 1) * dimensions], &du[edge * dimensions..]);
        let g = &g[receiver * width..(receiver + 1) * width];
        for slot in 0..chunk.slots {
            let start = (row * chunk.points + function_at(table, u, slot, VALUE, false).1) * width;
            let message = &messages[start..start + width];
            let mut effect = R::ZERO;
            for lane in 0..width {
                effect += message[lane] * g[lane];
            }
            effect = effect / divisor::<R, I>(incoming, receiver, chunk.averages);
            for d in 0..dimensions {
                // SAFETY: an edge has one sender.
                unsafe {
                    slopes[d]
                        .write(slopes[d].read() + effect * function_at(table, u, slot, d, false).0)
                };
            }
        }
    }
}

fn as_matrix<S: Space, R: Float>(
    elements: VectorRef<'_, S, R>,
    shape: (usize, usize),
) -> Result<MatrixRef<'_, S, R>> {
    MatrixRef::from_vector(elements, shape, Layout::RowMajor, shape.1)
}

impl<S: Space, I: Index> SplineConvolution<S, I> {
    /// Edge `e` carries features from `senders[e]` to `receivers[e]`, which are below `nodes`.
    /// Edges may repeat, or be loops.
    pub fn new(
        spline: &Spline,
        nodes: usize,
        senders: &impl AsVector<S, I>,
        receivers: &impl AsVector<S, I>,
    ) -> Result<Self> {
        let (senders, receivers) =
            (senders.view().local().try_clone()?, receivers.view().local().try_clone()?);
        ensure_edges("spline convolution", nodes, senders.view(), receivers.view())?;
        Ok(Self {
            spline: spline.clone(),
            table: spline.table(senders.space())?,
            incoming: Incidence::new([&receivers, &senders], nodes)?,
            outgoing: OnceLock::new(),
            senders,
            receivers,
            averages: true,
        })
    }

    /// Whether the messages into a node are averaged, as they are by default, or summed.
    #[must_use]
    pub fn averaging(self, averages: bool) -> Self {
        Self { averages, ..self }
    }

    fn nodes(&self) -> usize {
        self.incoming.bounds.len() - 1
    }

    /// Returns the coordinates.
    fn checked<'a, R: Float>(
        &self,
        operation: &str,
        x: MatrixRef<'_, S, R>,
        pseudo: &'a impl AsMatrix<S, R>,
        weights: SplineWeights<'_, S, R>,
    ) -> Result<Flat<'a, S, R>> {
        let extents @ [_, inputs, outputs] = weights.points.extents();
        let fits = |name, shape: (usize, usize), wanted: [usize; 2]| {
            ensure_extents(operation, (name, &[shape.0, shape.1]), &wanted)
        };
        ensure_extents(
            operation,
            ("the tensor of weights", &extents),
            &[self.spline.points(), inputs, outputs],
        )?;
        fits("x", x.shape(), [self.nodes(), inputs])?;
        fits(
            "the matrix of coordinates",
            pseudo.view().shape(),
            [self.senders.len(), self.spline.dimensions().len()],
        )?;
        weights
            .root
            .map_or(Ok(()), |root| fits("the root's matrix", root.shape(), [inputs, outputs]))?;
        weights.bias.map_or(Ok(()), |bias| {
            ensure_extents(operation, ("the bias", &[bias.len()]), &[outputs])
        })?;
        self.spline.checked(operation, pseudo)
    }

    /// Calls `work` with each chunk of nodes, and their sums of `features` in a matrix that it may
    /// overwrite.
    fn for_chunks<R: Float>(
        &self,
        (lists, is_by_sender): (&Incidence<S, I>, bool),
        (features, pseudo): (&Flat<'_, S, R>, &Flat<'_, S, R>),
        mut work: impl FnMut(Range<usize>, Chunk, &mut Vector<S, R>) -> Result<()>,
    ) -> Result<()> {
        /// The host is fastest while the sums stay in its caches.
        const HOST_BYTES: usize = 4 << 20;
        let space = features.space();
        let nodes = self.nodes();
        let width = features.extents[1];
        let points = self.spline.points();
        let tiling = Tiling::new(space, width);
        let most = if space.is_massively_parallel() { usize::MAX } else { HOST_BYTES };
        let bytes = (16 * (nodes + self.senders.len())).clamp(1 << 20, most);
        let carries = usize::from(R::IS_SINGLE && lists.has_hub);
        let size = (bytes / volume(&[1 + carries, points, width, size_of::<R>()]).max(1))
            .min(nodes)
            .max(1);
        let mut carried = Vector::zeros(space, volume(&[carries, size, points, width]))?;
        let mut sums = Vector::zeros(space, volume(&[size, points, width]))?;
        for first in (0..nodes).step_by(size) {
            let range = first..nodes.min(first + size);
            let slots = self.spline.slots();
            let chunk =
                Chunk { first, points, slots, tiling, averages: self.averages, is_by_sender };
            let Incidence { bounds, edges, others, .. } = lists;
            let incoming = &self.incoming.bounds;
            let table = &self.table;
            let (pseudo, features) = (pseudo.view(), features.view());
            let kernel = sum_for_each_point(
                &mut sums,
                &mut carried,
                bounds,
                edges,
                others,
                incoming,
                table,
                pseudo,
                features,
                chunk,
            );
            parallel_for(space, tiling.items(range.len()), kernel.label("spline sums"))?;
            work(range, chunk, &mut sums)?;
        }
        Ok(())
    }

    /// The outputs of each node. `x` has a row of inputs for each node, and `pseudo` a row of
    /// coordinates in `[0, 1]` for each edge.
    pub fn forward<R: Float>(
        &self,
        x: &impl AsMatrix<S, R>,
        pseudo: &impl AsMatrix<S, R>,
        weights: SplineWeights<'_, S, R>,
    ) -> Result<Matrix<S, R>> {
        let pseudo = self.checked("spline convolution", x.view(), pseudo, weights)?;
        let features = Flat::of(x.view())?;
        let stacked = Flat::of(weights.points)?;
        let [points, inputs, outputs] = weights.points.extents();
        let space = features.space();
        let nodes = self.nodes();
        let stacked = as_matrix(stacked.view(), (points * inputs, outputs))?;
        let mut y = Matrix::zeros(space, (nodes, outputs), Layout::RowMajor)?;
        self.for_chunks((&self.incoming, false), (&features, &pseudo), |range, _, sums| {
            let sums = as_matrix(sums.view(), (range.len(), points * inputs))?;
            gemm(
                R::ONE,
                Op::Plain,
                &sums,
                Op::Plain,
                &stacked,
                R::ZERO,
                &mut y.submatrix_mut(range, ..)?,
            )
        })?;
        if let Some(root) = weights.root {
            gemm(R::ONE, Op::Plain, x, Op::Plain, &root, R::ONE, &mut y)?;
        }
        if let Some(bias) = weights.bias {
            ger(R::ONE, &Vector::filled(space, nodes, R::ONE)?, &bias, &mut y)?;
        }
        Ok(y)
    }

    /// The gradients of [`Self::forward`]'s operands, given that of its result.
    pub fn backward<R: Float>(
        &self,
        x: &impl AsMatrix<S, R>,
        pseudo: &impl AsMatrix<S, R>,
        weights: SplineWeights<'_, S, R>,
        gradient: &impl AsMatrix<S, R>,
    ) -> Result<SplineGradients<S, R>> {
        let operation = "spline convolution gradients";
        let x = x.view();
        let nodes = self.nodes();
        let coordinates = self.checked(operation, x, pseudo, weights)?;
        let g = Flat::of(gradient.view())?;
        let extents @ [points, inputs, outputs] = weights.points.extents();
        let space = x.space();
        ensure_extents(operation, ("the gradient", &g.extents), &[nodes, outputs])?;
        let outgoing = match self.outgoing.get() {
            Some(lists) => lists,
            None => Incidence::new([&self.senders, &self.receivers], nodes)
                .map(|made| self.outgoing.get_or_init(|| made))?,
        };

        let transposed = transposes(Flat::of(weights.points)?.view(), (inputs, outputs))?;
        let stacked = as_matrix(transposed.view(), (points * outputs, inputs))?;
        let mut dx = Matrix::zeros(space, x.shape(), Layout::RowMajor)?;
        let mut dw = ChunkSum::new(space, stacked.shape())?;
        let mut du = coordinates.view().zeros_like()?;
        self.for_chunks((outgoing, true), (&g, &coordinates), |range, chunk, room| {
            let shape = (range.len(), points * outputs);
            let x = x.submatrix(range.clone(), ..)?;
            let sums = as_matrix(room.view(), shape)?;
            gemm(
                R::ONE,
                Op::Plain,
                &sums,
                Op::Plain,
                &stacked,
                R::ZERO,
                &mut dx.submatrix_mut(range, ..)?,
            )?;
            gemm(R::ONE, Op::Transpose, &sums, Op::Plain, &x, R::ONE, &mut dw.next_chunk()?)?;

            let mut messages =
                MatrixMut::from_vector(room.view_mut(), shape, Layout::RowMajor, shape.1)?;
            gemm(R::ONE, Op::Plain, &x, Op::Transpose, &stacked, R::ZERO, &mut messages)?;
            let Incidence { bounds, edges, others, .. } = outgoing;
            let incoming = &self.incoming.bounds;
            let table = &self.table;
            let (u, messages) = (coordinates.view(), room.view());
            let kernel = differentiate_coordinates(
                &mut du,
                bounds,
                edges,
                others,
                incoming,
                table,
                u,
                messages,
                g.view(),
                chunk,
            );
            parallel_for(space, shape.0, kernel.label(operation))
        })?;

        let of_root = |root| {
            gemm(R::ONE, Op::Plain, gradient, Op::Transpose, &root, R::ONE, &mut dx)?;
            let mut of_root = Matrix::zeros(space, (inputs, outputs), Layout::RowMajor)?;
            gemm(R::ONE, Op::Transpose, &x, Op::Plain, gradient, R::ZERO, &mut of_root)
                .map(|()| of_root)
        };
        let of_bias = |_| {
            let ones = Vector::filled(space, nodes, R::ONE)?;
            let mut sums = Vector::zeros(space, outputs)?;
            gemv(R::ONE, Op::Transpose, gradient, &ones, R::ZERO, &mut sums).map(|()| sums)
        };
        Ok(SplineGradients {
            root: weights.root.map(of_root).transpose()?,
            bias: weights.bias.map(of_bias).transpose()?,
            x: dx,
            pseudo: Matrix::from_vector(du, pseudo.view().shape(), Layout::RowMajor)?,
            weights: Tensor::from_vector(
                transposes(dw.into_total()?.view(), (outputs, inputs))?,
                extents,
                Layout::RowMajor,
            )?,
        })
    }
}

impl<S: Space, I: Index> fmt::Debug for SplineConvolution<S, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SplineConvolution")
            .field("spline", &self.spline)
            .field("nodes", &self.nodes())
            .field("edges", &self.senders.len())
            .field("averages", &self.averages)
            .finish()
    }
}
