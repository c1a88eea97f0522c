//! Products, sums and triangular solves with sparse matrices.

mod galerkin;
pub(crate) mod library_factors;
mod operators;
pub(crate) mod relaxation;
mod spadd;
mod spgemm;
mod spmm;
mod spmv;
mod trisolve;

pub use self::galerkin::*;
pub use self::spadd::*;
pub use self::spgemm::*;
pub use self::spmm::*;
pub use self::spmv::*;
pub use self::trisolve::*;
use crate::crs::Stamp;
use crate::{GraphRef, Result, ensure};

/// Refuses each named graph that is not the one that a plan has the stamp of.
pub(crate) fn ensure_planned<S, I, const N: usize>(
    operation: &str,
    graphs: [(&str, GraphRef<'_, S, I>, Stamp); N],
) -> Result<()> {
    for (name, graph, planned) in graphs {
        let remedy = if name == "C" {
            "make it with `CrsMatrix::zeros(plan.graph().clone())`"
        } else {
            "an equal pattern is not enough, so build it on a clone of the planned graph, or make a new plan"
        };
        ensure!(
            graph.stamp == planned,
            StalePlan,
            "{operation}: {name} has a different sparsity pattern from the plan's; {remedy}"
        );
    }
    Ok(())
}
