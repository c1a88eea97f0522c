//! Matrices of one shape, interleaved as their space likes them.

use std::fmt;

use krylith_core::algorithm::{Capabilities, alloc, span, span_mut};
use krylith_core::kernel::{Body, Kernel};
use krylith_core::{
    AsVector, AsVectorMut, Element, IntoTensor, IntoTensorMut, Layout, Result, Space, Tensor,
    TensorMut, TensorRef, Vector, VectorMut, VectorRef, blas1, deep_copy, ensure, kernel,
};

use crate::engine::PACK;
use crate::engine::address::{Address, advanced};
use crate::engine::aligned::Aligned;
use crate::engine::crew::{Crew, Crews, crew_of};
use crate::engine::pack::lanes;
use crate::engine::panel::{Panel, get, plain, set, single};
use crate::engine::stack::{Stack, panel_of};
use crate::status::LONGEST;

/// Many matrices of one shape. A vector is a matrix of one column, and a number one of `1 × 1`.
///
/// The same element of several problems is stored together, so that a register or a warp loads it
/// at once. Keep data in this form between calls: converting it costs about as much as a solve.
///
/// ```
/// use krylith::batched::Batch;
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let a = Batch::from_fn(&space, 3, (1, 2), |problem, _, j| (10 * problem + j) as f64)?;
/// assert_eq!(a.to_vec()?, [0.0, 1.0, 10.0, 11.0, 20.0, 21.0]);
/// assert_eq!(a.to_tensor()?.extents(), [3, 1, 2]);
/// # Ok::<(), krylith::Error>(())
/// ```
pub struct Batch<S, T> {
    elements: Aligned<S, T>,
    count: usize,
    shape: (usize, usize),
}

/// On a GPU a warp works on each matrix that is longer than this both ways, and a thread on each of
/// the others.
const LONGEST_FOR_A_THREAD: usize = 16;

fn is_large((rows, cols): (usize, usize)) -> bool {
    rows.min(cols) > LONGEST_FOR_A_THREAD
}

/// How many problems are interleaved.
fn run_of(space: &impl Space, shape: (usize, usize)) -> usize {
    match space.is_massively_parallel() {
        false => PACK,
        true if is_large(shape) => 1,
        true => 32,
    }
}

/// The elements that a batch takes, or more than can be allocated.
fn stored_len(space: &impl Space, count: usize, (rows, cols): (usize, usize)) -> Result<usize> {
    ensure!(
        rows.max(cols) <= LONGEST && count <= isize::MAX.cast_unsigned(),
        Limit,
        "a batch of {count} matrices of {rows}×{cols} is too large; each side has at most {LONGEST}"
    );
    Ok(count.next_multiple_of(run_of(space, (rows, cols))).saturating_mul(rows * cols))
}

#[kernel::function]
unsafe fn copy_one<T: Element>(crew: Crew, from: Panel<T, 1>, to: Panel<T, 1>) {
    for i in 0..from.rows {
        for j in (crew.rank..from.cols).step_by(crew.size) {
            // SAFETY: the caller gives two panels of one shape.
            unsafe { set(to, i, j, get(from, i, j)) };
        }
    }
}

/// Copies between a batch and `count` row-major matrices.
#[kernel]
fn interleave<T: Element>(
    item: usize,
    crews: Crews,
    batch: Stack<T>,
    matrices: Address<T>,
    count: usize,
    direction: u32,
) {
    let (first, crew) = crew_of(item, crews);
    for lane in 0..lanes::<PACK>().min(count - first) {
        let own = single(panel_of(batch, first), lane);
        let other =
            plain(advanced(matrices, (first + lane) * own.rows * own.cols), own.rows, own.cols);
        // SAFETY: both have this problem, and this crew alone works on it.
        unsafe {
            if direction == INWARDS {
                copy_one(crew, other, own)
            } else {
                copy_one(crew, own, other)
            }
        }
    }
}

const INWARDS: u32 = 0;
const OUTWARDS: u32 = 1;

impl<S: Space, T: Element> Batch<S, T> {
    /// `count` matrices of zeros.
    pub fn zeros(space: &S, count: usize, shape: (usize, usize)) -> Result<Self> {
        Ok(Self {
            elements: Aligned::zeros(space, stored_len(space, count, shape)?)?,
            count,
            shape,
        })
    }

    /// Element `(i, j)` of each problem is `element(problem, i, j)`, which runs on the host.
    pub fn from_fn(
        space: &S,
        count: usize,
        shape @ (rows, cols): (usize, usize),
        element: impl Fn(usize, usize, usize) -> T + Sync,
    ) -> Result<Self> {
        let run = run_of(space, shape);
        let stored = |k: usize| {
            let (problem, place) =
                (k / (run * rows * cols) * run + k % run, k / run % (rows * cols));
            if problem < count {
                element(problem, place / cols, place % cols)
            } else {
                T::default()
            }
        };
        let mut batch = Self::zeros(space, count, shape)?;
        let team = space.host_threads();
        match span_mut(batch.elements_mut()).host() {
            Ok(elements) => team.for_blocks(elements, |first, block| {
                block.iter_mut().zip(first..).for_each(|(element, k)| *element = stored(k))
            }),
            Err(_) => {
                let elements = alloc::from_fn(team, batch.elements().len(), stored)?;
                batch.elements_mut().copy_from_slice(&elements)?;
            }
        }
        Ok(batch)
    }

    /// Copies row-major matrices that follow one another.
    pub fn from_slice(
        space: &S,
        count: usize,
        shape: (usize, usize),
        values: &[T],
    ) -> Result<Self> {
        let values = Vector::from_slice(space, values)?;
        let extents = [count, shape.0, shape.1];
        Self::from_tensor(&Tensor::from_vector(values, extents, Layout::RowMajor)?)
    }

    /// Copies a tensor of the extents `[count, rows, cols]`, on its space.
    pub fn from_tensor<'a>(tensor: impl IntoTensor<'a, S, T, 3>) -> Result<Self> {
        let tensor = tensor.into_tensor();
        let [count, rows, cols] = tensor.extents();
        let mut batch = Self::zeros(tensor.space(), count, (rows, cols))?;
        batch.copy_from(tensor).map(|()| batch)
    }

    /// Overwrites the batch with such a tensor. One that is not row-major, or has gaps, is copied
    /// twice.
    pub fn copy_from<'a>(&mut self, tensor: impl IntoTensor<'a, S, T, 3>) -> Result<()> {
        let tensor = tensor.into_tensor();
        self.ensure_extents(tensor.space(), tensor.extents())?;
        match tensor.packed(Layout::RowMajor) {
            Some(matrices) => self.load(matrices),
            None => self.load(tensor.to_layout(Layout::RowMajor)?.as_vector()),
        }
    }

    /// Overwrites such a tensor with the batch.
    pub fn copy_to<'a>(&self, tensor: impl IntoTensorMut<'a, S, T, 3>) -> Result<()> {
        let mut tensor = tensor.into_tensor_mut();
        self.ensure_extents(tensor.space(), tensor.extents())?;
        match (&mut tensor).into_tensor_mut().packed(Layout::RowMajor) {
            Some(matrices) => self.store(matrices),
            None => deep_copy(&self.to_tensor()?, tensor),
        }
    }

    /// A row-major tensor of the extents `[count, rows, cols]`.
    pub fn to_tensor(&self) -> Result<Tensor<S, T, 3>> {
        let mut matrices = Vector::zeros(self.space(), self.count * (self.rows() * self.cols()))?;
        self.store(matrices.view_mut())?;
        Tensor::from_vector(matrices, [self.count, self.rows(), self.cols()], Layout::RowMajor)
    }

    /// The matrices on the host, each row-major and one after another.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        if self.shape != (1, 1) {
            return self.to_tensor()?.into_vector().into_vec();
        }
        self.elements().slice(..self.count)?.to_vec()
    }

    fn ensure_extents(&self, space: &S, extents: [usize; 3]) -> Result<()> {
        ensure!(
            extents == [self.count, self.rows(), self.cols()],
            Shape,
            "a tensor of extents {extents:?} does not match a {self:?}"
        );
        self.space().ensure_shares_memory(space, "copy of a batch")
    }

    fn load(&mut self, matrices: VectorRef<'_, S, T>) -> Result<()> {
        let own = self.stack_mut();
        let other = Address(span(matrices).as_ptr().cast_mut());
        // SAFETY: the caller has checked the length, and both are borrowed as they are used.
        unsafe { self.convert(own, other, INWARDS) }
    }

    fn store(&self, matrices: VectorMut<'_, S, T>) -> Result<()> {
        // SAFETY: as in `load`.
        unsafe { self.convert(self.stack(), Address(span_mut(matrices).as_mut_ptr()), OUTWARDS) }
    }

    /// # Safety
    ///
    /// `own` is this batch, and `other` has all of its elements without padding. The one that
    /// `direction` leads to is borrowed mutably.
    unsafe fn convert(&self, own: Stack<T>, other: Address<T>, direction: u32) -> Result<()> {
        let crews = self.crews();
        let count = if self.elements().is_empty() { 0 } else { self.count };
        crews.launch(self.space(), count, interleave(crews, own, other, count, direction))
    }

    /// Another batch with the same elements.
    pub fn try_clone(&self) -> Result<Self> {
        let mut copy = self.companion(self.shape)?;
        blas1::copy(&self.elements, &mut copy.elements).map(|()| copy)
    }

    /// The space that holds it.
    pub fn space(&self) -> &S {
        self.elements().space()
    }

    /// The number of problems.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The rows and the columns of each.
    pub fn shape(&self) -> (usize, usize) {
        self.shape
    }

    /// The rows of each.
    pub fn rows(&self) -> usize {
        self.shape.0
    }

    /// The columns of each.
    pub fn cols(&self) -> usize {
        self.shape.1
    }

    fn stored_extents(&self) -> [usize; 4] {
        let run = run_of(self.space(), self.shape);
        [self.count.div_ceil(run), self.rows(), self.cols(), run]
    }

    /// The elements as they are stored, for your own kernels. If the last extent is `w`, element
    /// `(i, j)` of problem `p` is at `[p / w, i, j, p % w]`. Places past the last problem may hold
    /// anything.
    pub fn interleaved(&self) -> Result<TensorRef<'_, S, T, 4>> {
        TensorRef::from_vector(self.elements.view(), self.stored_extents(), Layout::RowMajor)
    }

    /// The interleaved elements, for writing.
    pub fn interleaved_mut(&mut self) -> Result<TensorMut<'_, S, T, 4>> {
        let extents = self.stored_extents();
        TensorMut::from_vector(self.elements.view_mut(), extents, Layout::RowMajor)
    }

    /// Zeros of another type and shape, for as many problems.
    pub(crate) fn companion<E: Element>(&self, shape: (usize, usize)) -> Result<Batch<S, E>> {
        Batch::zeros(self.space(), self.count, shape)
    }

    /// Stands for an operand that a call does not have.
    pub(crate) fn absent<E: Element>(&self) -> Stack<E> {
        let shift = run_of(self.space(), (0, 0)).ilog2();
        Stack { start: Address(std::ptr::dangling_mut()), rows: 0, cols: 0, shift }
    }

    /// Runs a kernel with a crew for each problem.
    pub(crate) fn launch<B: Body<1, Output = ()>>(
        &self,
        kernel: Kernel<'_, S, B, 1>,
    ) -> Result<()> {
        self.crews().launch(self.space(), self.count, kernel)
    }

    pub(crate) fn crews(&self) -> Crews {
        Crews::new(self.space(), is_large(self.shape))
    }

    fn stack_at(&self, start: *mut T) -> Stack<T> {
        let shift = run_of(self.space(), self.shape).ilog2();
        Stack { start: Address(start), rows: self.rows(), cols: self.cols(), shift }
    }

    /// Nothing may be written through it.
    pub(crate) fn stack(&self) -> Stack<T> {
        self.stack_at(span(self.elements.view()).as_ptr().cast_mut())
    }

    pub(crate) fn stack_mut(&mut self) -> Stack<T> {
        let start = span_mut(self.elements.view_mut()).as_mut_ptr();
        self.stack_at(start)
    }

    pub(crate) fn elements(&self) -> VectorRef<'_, S, T> {
        self.elements.view()
    }

    pub(crate) fn elements_mut(&mut self) -> VectorMut<'_, S, T> {
        self.elements.view_mut()
    }

    /// Refuses another operand unless it has as many problems, this shape, and the same memory.
    pub(crate) fn ensure_partner<E: Element>(
        &self,
        operation: &str,
        (name, other): (&str, &Batch<S, E>),
        (rows, cols): (usize, usize),
    ) -> Result<()> {
        ensure!(
            (other.count, other.shape) == (self.count, (rows, cols)),
            Shape,
            "{operation}: {name} is a {other:?}, and must have {} of {rows}×{cols}",
            self.count
        );
        self.space().ensure_shares_memory(other.space(), operation)
    }
}

impl<S, T> fmt::Debug for Batch<S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "batch of {} matrices of {}×{}", self.count, self.shape.0, self.shape.1)
    }
}
