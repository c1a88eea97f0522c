//! The libraries that krylith is timed against.

pub(crate) mod mkl;
pub(crate) mod rust;
pub(crate) mod scipy;

/// The matrices of the benchmarks.
pub(crate) type Crs = krylith::CrsMatrix<krylith::Threads, f64>;
