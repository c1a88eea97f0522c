//! Scalars, containers, execution spaces and the checked operations of krylith.
//!
//! Programs depend on the `krylith` crate, which re-exports what they need from here. Backends
//! also use [`backend`], and algorithm crates use [`algorithm`].

// The macros' output names the crate that users depend on.
extern crate self as krylith;

// A module imports only from its own layer and from those listed before it, as
// `xtask/src/layers.rs` checks.

// Layer: values.
mod communicator;
mod element;
mod error;
mod index;
mod language;
mod modes;
mod profile;
pub mod random;
mod report;
mod scalar;
mod sealed;
mod vendor;

// Layer: runtime.
pub mod backend;
mod space;

// Layer: containers and kernels.
mod crs;
mod dense;
mod display;
pub mod kernel;
#[doc(hidden)]
pub mod summation;

// Layer: operations.
mod algebra;
pub mod array;
mod assembly;
pub mod blas1;
pub mod blas2;
pub mod blas3;
mod formats;
pub mod lapack;
mod moduli;
mod operator;
mod selection;
pub mod sparse;

// Layer: support for solvers, vendors' libraries and files.
pub mod algorithm;
mod device_scalars;
mod equilibration;
#[doc(hidden)]
pub mod kernel_list;
mod self_check;
#[cfg(feature = "serde")]
mod serde;
mod verification;

pub use algebra::*;
pub use assembly::{Assembly, Dirichlet, ElementAssembly, VectorAssembly};
pub use backend::VendorStatus;
pub use communicator::{Communicator, Reduction};
pub use crs::{
    AnyCrsRef, AsCrs, CrsGraph, CrsMatrix, CrsRef, GraphRef, Row, RowMut, Summary, Symmetry,
};
pub use dense::{
    AsMatrix, AsMatrixMut, AsVector, AsVectorMut, IntoTensor, IntoTensorMut, Matrix, MatrixMut,
    MatrixRef, Mirror, Tensor, TensorMut, TensorRef, Vector, VectorMut, VectorRef, deep_copy,
};
pub use element::Element;
pub use error::{Error, ErrorKind, Result};
pub use formats::{BsrMatrix, CcsMatrix, CooMatrix};
pub use index::{Base, Index, SourceIndex};
/// Makes a function the body of a parallel loop, on every space: see the [module](mod@kernel) of
/// this name.
///
/// Calling the function then takes the arguments after the first, and returns a
/// [`Kernel`](kernel::Kernel). Explicit generic arguments come after one for the space, as in
/// `stencil::<_, f32, 3>(..)`. It takes the option `unsafe(device = "…")` as
/// [`function`](macro@kernel::function) does.
pub use krylith_macros::kernel;
pub use modes::{Diagonal, Layout, Op, Side, Triangle};
pub use num_complex::{Complex32, Complex64};
pub use operator::{FnOperator, Operator, OperatorExt, from_fn};
pub use profile::{Profile, ProfileEntry};
pub use report::{Attempt, Reason, Report};
pub use scalar::{Real, Scalar};
pub use space::{HostSpace, Space};
pub use vendor::{Policy, Vendor, Vendors};
