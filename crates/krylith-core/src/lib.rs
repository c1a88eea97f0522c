//! Scalars, containers, execution spaces and the checked operations of krylith.
//!
//! Programs depend on the `krylith` crate, which re-exports what they need from here. Backends and
//! algorithm crates also use [`backend`].

// The macros' output names the crate that users depend on.
extern crate self as krylith;

mod algebra;
pub mod array;
mod assembly;
pub mod backend;
pub mod blas1;
pub mod blas2;
pub mod blas3;
mod communicator;
mod crs;
mod dense;
mod display;
mod equilibration;
mod error;
mod formats;
mod index;
pub mod kernel;
pub mod lapack;
mod modes;
mod moduli;
mod operator;
mod profile;
pub mod random;
mod report;
mod scalar;
mod selection;
#[cfg(feature = "serde")]
mod serde;
mod space;
pub mod sparse;
#[doc(hidden)]
pub mod summation;
mod vendor;

pub use algebra::{
    GalerkinPlan, JacobiProductPlan, PlannedOperator, SpaddPlan, SpgemmPlan, SpmvPlan,
    TrisolvePlan, galerkin, jacobi_product, sddmm, spadd, spgemm, spmm, spmv, trisolve,
    trisolve_columns,
};
pub use assembly::{Assembly, Dirichlet, ElementAssembly, VectorAssembly};
pub use backend::VendorStatus;
pub use communicator::{Communicator, Reduction};
pub use crs::{
    AnyCrsRef, AsCrs, CrsGraph, CrsMatrix, CrsRef, GraphRef, Row, RowMut, Summary, Symmetry,
};
pub use dense::{
    AsMatrix, AsMatrixMut, AsVector, AsVectorMut, IntoTensor, IntoTensorMut, Layout, Matrix,
    MatrixMut, MatrixRef, Mirror, Tensor, TensorMut, TensorRef, Vector, VectorMut, VectorRef,
    deep_copy,
};
pub use error::{Error, ErrorKind, Result};
pub use formats::{BsrMatrix, CcsMatrix, CooMatrix};
pub use index::{Base, Index, SourceIndex};
/// Makes a function the body of a parallel loop, on every space: see the [module](mod@kernel) of this name.
///
/// Calling the function then takes the arguments after the first, and returns a [`Kernel`](kernel::Kernel). Explicit
/// generic arguments come after one for the space, as in `stencil::<_, f32, 3>(..)`. It takes the option
/// `unsafe(device = "…")` as [`function`](macro@kernel::function) does.
pub use krylith_macros::kernel;
pub use modes::{Diagonal, Op, Side, Triangle};
pub use num_complex::{Complex32, Complex64};
pub use operator::{FnOperator, Operator, OperatorExt, from_fn};
pub use profile::{Profile, ProfileEntry};
pub use report::{Attempt, Reason, Report};
pub use scalar::{Element, Real, Scalar};
pub use space::{HostSpace, Space};

pub use vendor::{Policy, Vendor, Vendors};

mod sealed {
    /// Closes a public trait to implementations outside this crate.
    pub trait Sealed {}
}
