//! A matrix to which every chunk of nodes adds.

use krylith_core::{AsVectorMut, Layout, MatrixMut, Result, Space, Vector, blas1};

use crate::Float;
use crate::array::volume;

/// The chunks that add to one matrix in single precision.
const CHUNKS_IN_A_RUN: usize = 32;

/// A row-major sum over the chunks. In single precision, runs of chunks are combined in a binary
/// tree, so that the sum does not drift.
pub(super) struct ChunkSum<S, R> {
    shape: (usize, usize),
    latest: Vector<S, R>,
    /// A sum of `2ᵏ` earlier runs for each bit `k` of their number, the greatest first.
    earlier: Vec<Vector<S, R>>,
    chunks: usize,
}

impl<S: Space, R: Float> ChunkSum<S, R> {
    pub(super) fn new(space: &S, shape: (usize, usize)) -> Result<Self> {
        let latest = Vector::zeros(space, volume(&[shape.0, shape.1]))?;
        Ok(Self { shape, latest, earlier: Vec::new(), chunks: 0 })
    }

    /// The matrix that the next chunk must add to.
    pub(super) fn next_chunk(&mut self) -> Result<MatrixMut<'_, S, R>> {
        if R::IS_SINGLE && self.chunks > 0 && self.chunks.is_multiple_of(CHUNKS_IN_A_RUN) {
            self.absorb((self.chunks / CHUNKS_IN_A_RUN).trailing_zeros() as usize)?;
            let zeros = self.latest.zeros_like()?;
            self.earlier.push(std::mem::replace(&mut self.latest, zeros));
        }
        self.chunks += 1;
        MatrixMut::from_vector(self.latest.view_mut(), self.shape, Layout::RowMajor, self.shape.1)
    }

    /// Adds the last `count` of the earlier sums to the latest.
    fn absorb(&mut self, count: usize) -> Result<()> {
        let mut sums = self.earlier.drain(self.earlier.len() - count..).rev();
        sums.try_for_each(|sum| blas1::axpy(R::ONE, &sum, &mut self.latest))
    }

    pub(super) fn into_total(mut self) -> Result<Vector<S, R>> {
        self.absorb(self.earlier.len()).map(|()| self.latest)
    }
}
