//! Kernels for graph neural networks, on every space. Their results repeat to the bit.
//!
//! | to | see |
//! |---|---|
//! | say which positions belong together | [`Groups`], by an index or by offsets; [`GroupPlan`] |
//! | scatter, or reduce segments | [`reduce()`], [`accumulate`], [`locate`], [`std()`], [`logsumexp`], [`softmax`], [`log_softmax`], and their gradients |
//! | gather | [`gather()`], [`select_rows`]; with a reduction over a graph, [`aggregate()`] |
//! | convolve with splines | [`SplineConvolution`], [`Spline`], [`Basis`] |
//! | sample neighbours | [`NeighbourGraph`], [`Sampler`], [`Block`], [`compact`] |
//! | fetch features | [`FeatureStore`], [`DiskStore`], [`HostCache`], [`DeviceCache`], [`prefetch`] |
//!
//! ```
//! use krylith::gnn::{self, GroupPlan, Groups, Reduce};
//! use krylith::prelude::*;
//!
//! let space = Threads::new()?;
//! let (senders, receivers) = (Vector::from_slice(&space, &[1, 2, 0])?, Vector::from_slice(&space, &[0, 0, 2])?);
//! let by_receiver = GroupPlan::new(Groups::by_index(&receivers).count(3), &[3])?;
//!
//! // Attention: each node takes its senders' values, weighted by the softmax of the edges' scores.
//! let (values, scores) = (Vector::from_slice(&space, &[1.0, 2.0, 4.0])?, Vector::from_slice(&space, &[0.5, 0.5, 9.0])?);
//! let mut messages = scores.zeros_like()?;
//! blas1::multiply(&gnn::softmax(&scores, &by_receiver)?, &gnn::select_rows(&values, &senders)?, &mut messages)?;
//! assert_eq!(gnn::reduce(Reduce::Sum, &messages, &by_receiver)?.as_slice(), [3.0, 0.0, 1.0]);
//! # Ok::<(), krylith::Error>(())
//! ```

// The macros' output names the crate that users depend on.
extern crate krylith_core as krylith;

mod aggregate;
mod array;
mod checks;
mod deviation;
mod elementary;
mod exponentials;
mod extremes;
mod features;
mod gather;
mod gradients;
mod groups;
#[doc(hidden)]
pub mod kernel_list;
mod numbers;
mod reduce;
mod sampling;
mod spline;
mod streaming;
mod tiles;

pub use aggregate::{aggregate, aggregate_gradient, aggregate_located};
pub use array::{Array, ArrayMut};
pub use deviation::{Variance, std, std_gradient};
pub use exponentials::{
    accumulate_logsumexp, log_softmax, log_softmax_gradient, logsumexp, logsumexp_gradient,
    softmax, softmax_gradient,
};
pub use extremes::{Extreme, accumulate_located, locate};
pub use features::{
    CacheStatistics, DeviceCache, DiskAccess, DiskElement, DiskStore, Eviction, FeatureStore,
    FeatureStoreMut, HostCache, prefetch,
};
pub use gather::{gather, select_rows};
pub use gradients::{located_gradient, reduce_gradient};
pub use groups::{GroupPlan, Groups};
pub use numbers::{Float, Reducible};
pub use reduce::{Reduce, accumulate, reduce, reduce_into};
pub use sampling::{
    Block, Compaction, Fanout, GraphTypes, LayerDependence, NeighbourGraph, Neighbours, Query,
    SampleKey, Sampler, TypedBlock, compact, expand_offsets, is_in, select_segments,
};
pub use spline::{
    Basis, ControlPoints, Spline, SplineConvolution, SplineGradients, SplineWeights,
    WeightingGradients,
};
