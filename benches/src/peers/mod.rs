//! The libraries that krylith is timed against.

pub(crate) mod diffsol;
pub(crate) mod direct;
pub(crate) mod graphblas;
pub(crate) mod mkl;
pub(crate) mod openblas;
pub(crate) mod petsc;
mod python;
pub(crate) mod rust;
pub(crate) mod scipy;
pub(crate) mod torch;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use libloading::Library;

/// The matrices of the benchmarks.
pub(crate) type Crs = krylith::CrsMatrix<krylith::Threads, f64>;

/// A peer's library, which stays loaded.
fn load(path: &Path) -> Result<&'static Library> {
    // SAFETY: the peers' initialisers are sound.
    Ok(Box::leak(Box::new(
        unsafe { Library::new(path) }.with_context(|| path.display().to_string())?,
    )))
}

/// What two results have in common if their values are the same, and in the same order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fingerprint {
    weighted_sum: f64,
    size: f64,
}

impl Fingerprint {
    pub(crate) fn of(values: &[f64]) -> Self {
        let weighted = values.iter().enumerate().map(|(k, value)| value * (1 + k % 13) as f64);
        Self {
            weighted_sum: weighted.sum(),
            size: values.iter().map(|value| value * value).sum::<f64>().sqrt(),
        }
    }

    pub(crate) fn ensure_matches(self, found: Self) -> Result<()> {
        let errors = [self.weighted_sum - found.weighted_sum, self.size - found.size];
        ensure!(
            errors.iter().all(|error| error.abs() <= 1e-8 * self.size),
            "the result is {found:?}, not {self:?}"
        );
        Ok(())
    }
}
