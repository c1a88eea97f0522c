//! The benchmark suites.

pub(crate) mod batched;
mod cg;
pub(crate) mod direct;
pub(crate) mod dispatch;
pub(crate) mod gnn;
pub(crate) mod gpu;
pub(crate) mod io;
pub(crate) mod kernel;
#[cfg(feature = "mpi")]
pub(crate) mod mpi;
pub(crate) mod solve;
pub(crate) mod sparse;
pub(crate) mod spmv;
pub(crate) mod threads;
mod transient;

use anyhow::Result;
use krylith::random::Stream;
use krylith::{Space, Threads, Vector};

use crate::Options;
use crate::peers::Crs;

/// Limits on planning time and memory apply from this many entries.
const LIMITS_FROM: usize = 1_000_000;

fn matrix_bytes(a: &Crs) -> usize {
    4 * (a.rows() + 1) + 12 * a.nnz()
}

fn random_vector<S: Space>(space: &S, len: usize) -> Result<Vector<S, f64>> {
    Ok(Vector::from_fn(space, len, |i| Stream::new(7).scalar(i as u64))?)
}

/// The thread counts that a peer may choose from.
fn thread_counts(all: usize) -> Vec<usize> {
    let mut counts = vec![1, all.div_ceil(2), all];
    counts.dedup();
    counts
}

/// The real matrices of the data folder that are large enough to time, each with its name.
fn corpus(space: &Threads, options: &Options) -> Result<Vec<(String, Crs)>> {
    const LEAST_ENTRIES: usize = 100_000;
    let Some(data) = &options.data else {
        println!("corpus: skipped, because no --data was given");
        return Ok(Vec::new());
    };
    let mut matrices = Vec::new();
    for file in std::fs::read_dir(data.join("matrices"))? {
        let file = file?;
        let Some(name) = file
            .file_name()
            .to_string_lossy()
            .split_once(".mtx")
            .map(|(stem, _)| format!("corpus {stem}"))
        else {
            continue;
        };
        let reader = krylith::io::Reader::open(file.path())?;
        if reader.header().field != krylith::io::Field::Complex {
            matrices.extend(
                Some((name, reader.sparse(space)?))
                    .filter(|(_, a): &(_, Crs)| a.nnz() >= LEAST_ENTRIES),
            );
        }
    }
    matrices.sort_by(|one, other| one.0.cmp(&other.0));
    Ok(matrices)
}
