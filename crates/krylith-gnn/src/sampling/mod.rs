//! Sampling the edges into some nodes, hop by hop, for training on a graph in batches.
//!
//! Every random number is read at a position that follows from the key and the query, and is used
//! in integers or in `f32` operations that round alike everywhere. So no sample depends on the
//! threads or the space.

mod blocks;
mod columns;
mod compaction;
mod draw;
mod graph;
mod neighbours;
mod request;
mod sampler;
mod variates;
mod weights;

pub use self::blocks::{Block, TypedBlock};
pub use self::columns::{expand_offsets, select_segments};
pub use self::compaction::{Compaction, compact, is_in};
pub use self::graph::{GraphTypes, NeighbourGraph};
pub use self::neighbours::Neighbours;
pub use self::request::{Fanout, Query, SampleKey};
pub use self::sampler::{LayerDependence, Sampler};
