//! The kernel families that core's operations dispatch to.
//!
//! Every method declines by default, so a provider implements what it has. Operands arrive checked:
//! lengths agree, and all lie in the provider's memory. A `beta` or `gamma` of zero means that the
//! output must not be read; the other coefficients are zero only where a method says so.

#![expect(
    unused_variables,
    reason = "the default bodies decline without looking at their operands"
)]

mod deferred;
mod dense;
mod factors;
mod formats;
mod sparse;
mod vector;

pub use self::deferred::{Coefficient, DeferredBlas1, Term};
pub use self::dense::{Blas2, Blas3, Lapack, RankUpdate, Triangular};
pub use self::factors::{FactorCost, Form, Pivots, SparseFactorisation, VendorFactors};
pub use self::formats::{BlockProducts, Conversions, FromTriplets};
pub use self::sparse::{
    CrsValues, Levels, PlannedSpadd, PlannedSpgemm, PlannedSpmv, PlannedTrisolve, ProductPlan,
    Spadd, Spgemm, Spmm, Spmv, SumPlan, Transpose, Trisolve,
};
pub use self::vector::{Blas1, Lines, Movement, Payload, Scan, Sort, SquaredNorms};
use super::Refusal;

const ABSENT: Refusal = Refusal::Absent("it has no such routine");
