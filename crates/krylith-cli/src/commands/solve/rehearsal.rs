//! Compiling a solve's kernels in parallel, before a GPU asks for them one by one.

use indicatif::{ProgressBar, ProgressStyle};
use krylith::prelude::*;
use krylith::{AutoSolver, Index};

/// With so many entries, the default solve chooses as it does for a large matrix.
const ENTRIES: usize = 100_000;
const ITERATIONS: usize = 3;

/// A copy on the host of the leading rows and columns of a square matrix.
fn leading_part<S: Space, T: Scalar, I: Index>(
    host: &Serial,
    a: &CrsMatrix<S, T, I>,
) -> Result<CrsMatrix<Serial, T, I>> {
    // This keeps the unknowns of a node together.
    const NODES: usize = 60;
    let mean = (a.nnz() / a.rows()).max(1);
    let rows = ENTRIES.div_ceil(mean).next_multiple_of(NODES).min(a.rows());
    let offsets = a.graph().offsets().slice(..=rows)?.to_vec()?;
    let entries = offsets[rows].to_usize();
    let columns = a.graph().columns().slice(..entries)?.to_vec()?;
    let values = a.values().slice(..entries)?.to_vec()?;
    let top = CrsMatrix::from_parts(host, (rows, a.cols()), offsets, columns, values)?;
    sparse::submatrix(&top, ..rows, ..rows)
}

/// Runs a few iterations of `solver` on a part of `a`, to learn which kernels the whole needs, and
/// compiles those that the cache lacks. It does nothing on the host, or for a small matrix.
pub(super) fn compile_kernels<S: Space, T: Scalar, I: Index>(
    a: &CrsMatrix<S, T, I>,
    solver: AutoSolver<'_, Serial, T>,
) -> Result<()> {
    if !a.space().compiles_kernels() || a.rows() != a.cols() || a.nnz() < ENTRIES {
        return Ok(());
    }
    let host = Serial::new()?;
    let part = leading_part(&host, a)?;
    let b = Vector::filled(&host, part.rows(), T::ONE)?;
    let mut x = b.zeros_like()?;
    // Whether it converges does not matter.
    let (_, kernels) =
        host.record_kernels(|| solver.max_iterations(ITERATIONS).solve(&part, &b, &mut x));
    let style = ProgressStyle::with_template("compiling kernels for the first run: {pos} of {len}");
    let bar =
        ProgressBar::no_length().with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    a.space().compile_kernels(&kernels, |done, all| {
        bar.update(|state| state.set_len(all as u64));
        bar.set_position(done as u64);
    });
    bar.finish_and_clear();
    Ok(())
}
