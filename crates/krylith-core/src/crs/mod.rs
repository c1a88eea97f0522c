//! Compressed row storage.

mod graph;
mod host;
mod matrix;
mod summary;
pub(crate) mod validate;

use std::sync::atomic::{AtomicU64, Ordering};

pub use graph::{CrsGraph, GraphRef};
pub use host::{HostCrs, Row, RowMut};
pub use matrix::{AnyCrsRef, AsCrs, CrsMatrix, CrsRef, TypedCrsRef};
pub use summary::{Summary, Symmetry};

/// Names one state of an array. No two arrays, and no two states of one, ever share a stamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp(u64);

impl Stamp {
    pub(crate) fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}
