//! Products, sums and triangular solves with sparse matrices.

mod galerkin;
mod operators;
mod spadd;
mod spgemm;
mod spmm;
mod spmv;
mod trisolve;

pub use self::galerkin::{GalerkinPlan, JacobiProductPlan, galerkin, jacobi_product};
pub use self::spadd::{SpaddPlan, spadd};
pub(crate) use self::spgemm::plan_product;
pub use self::spgemm::{SpgemmPlan, spgemm};
pub(crate) use self::spmm::check_dense_product;
pub use self::spmm::{sddmm, spmm};
pub use self::spmv::{PlannedOperator, SpmvPlan, spmv};
pub use self::trisolve::{TrisolvePlan, trisolve, trisolve_columns};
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
