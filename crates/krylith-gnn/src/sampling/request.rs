//! What a sampler is asked.

use krylith_core::{AsVector, Index, Result, Space, Vector, VectorRef, ensure};

/// How many of a node's edges are drawn. A number converts to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fanout {
    /// Every eligible edge once, in stored order.
    All,
    /// A fixed number of neighbours. Without replacement, a node that has no more gives all.
    Count(usize),
}

impl From<usize> for Fanout {
    fn from(count: usize) -> Self {
        Self::Count(count)
    }
}

/// Names one outcome of all random draws. A number converts to it; use another for each batch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SampleKey {
    pub(super) seed: u64,
    /// A second seed, and how far towards it this key is.
    pub(super) drift: Option<(u64, f64)>,
}

impl SampleKey {
    /// For layer-wise sampling, a key that drifts from one seed to another as `blend` goes from 0
    /// to 1. Batches with nearby keys share most of their sources, which helps a cache.
    /// `blend(a, b, 1.0)` draws what `blend(b, c, 0.0)` does.
    pub fn blend(from: u64, to: u64, blend: f64) -> Result<Self> {
        ensure!(
            (0.0..=1.0).contains(&blend),
            InvalidArgument,
            "a key's blend is {blend}, which is not in [0, 1]"
        );
        ensure!(from != to, InvalidArgument, "a key cannot blend the seed {from} with itself");
        Ok(Self { seed: from, drift: Some((to, blend)) })
    }
}

impl From<u64> for SampleKey {
    fn from(seed: u64) -> Self {
        Self { seed, drift: None }
    }
}

/// The nodes whose incoming edges are sampled, in order and perhaps with repeats. A borrowed vector
/// converts to it.
#[derive(Debug)]
pub struct Query<'a, S: Space, I: Index = i32> {
    pub(super) nodes: VectorRef<'a, S, I>,
    pub(super) times: Option<VectorRef<'a, S, i64>>,
    pub(super) windows: Option<VectorRef<'a, S, i64>>,
}

impl<'a, S: Space, I: Index> Query<'a, S, I> {
    /// Asks for the edges into `nodes`.
    pub fn new(nodes: &'a impl AsVector<S, I>) -> Self {
        nodes.view().into()
    }

    /// Gives each node a time. An edge is then eligible only if its own time and its source's,
    /// whichever the sampler has, are strictly earlier.
    #[must_use]
    pub fn before(self, times: &'a impl AsVector<S, i64>) -> Self {
        Self { times: Some(times.view().local()), ..self }
    }

    /// Gives each node a window as well. Those times must then be strictly later than the node's
    /// time less its window.
    #[must_use]
    pub fn within(self, windows: &'a impl AsVector<S, i64>) -> Self {
        Self { windows: Some(windows.view().local()), ..self }
    }
}

impl<'a, S: Space, I: Index> From<VectorRef<'a, S, I>> for Query<'a, S, I> {
    fn from(nodes: VectorRef<'a, S, I>) -> Self {
        Self { nodes: nodes.local(), times: None, windows: None }
    }
}

impl<'a, S: Space, I: Index> From<&'a Vector<S, I>> for Query<'a, S, I> {
    fn from(nodes: &'a Vector<S, I>) -> Self {
        Self::new(nodes)
    }
}

impl<S: Space, I: Index> Clone for Query<'_, S, I> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S: Space, I: Index> Copy for Query<'_, S, I> {}
