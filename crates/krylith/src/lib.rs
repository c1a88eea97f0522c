//! Sparse linear algebra with execution spaces: write a solver once, in safe stable Rust.
//!
//! ```
//! use krylith::prelude::*;
//!
//! fn run<S: Space>(space: &S) -> Result<Report> {
//!     let a: CrsMatrix<S, f64> = krylith::io::generate(space, "poisson3d:20")?;
//!     let b = Vector::filled(space, a.rows(), 1.0)?;
//!     let mut x = b.zeros_like()?;
//!     Solver::cg().rtol(1e-8).preconditioner(Jacobi::new(&a)?).solve(&a, &b, &mut x)
//! }
//!
//! let report = with_space!("threads", |space| run(&space))?;
//! assert!(report.relative_residual() <= 1e-8);
//! # Ok::<(), krylith::Error>(())
//! ```
//!
//! | to | see |
//! |---|---|
//! | choose where things run | [`Threads`], [`Serial`], [`with_space!`]; `Cuda`, `Hip` and `Sycl` with the features `cuda`, `hip` and `sycl` |
//! | use a vendor's library, and see what ran | [`Vendors`], [`Space::providers`], [`Space::profile`], [`doctor()`] |
//! | hold data | [`Vector`], [`Matrix`], [`CrsMatrix`], and their borrowed forms such as [`CrsRef`]; [`BsrMatrix`], [`CooMatrix`], [`CcsMatrix`] |
//! | build a sparse matrix | [`CrsMatrix::from_triplets`], [`Assembly`], [`ElementAssembly`], [`Dirichlet`], [`io`] |
//! | compute with dense data | [`blas1`], [`blas2`], [`blas3`], [`lapack`], [`array`](mod@array) |
//! | compute with sparse matrices | [`spmv`], [`spmm`], [`sddmm`], [`spgemm`], [`galerkin`], [`spadd`], [`trisolve`], their plans such as [`SpmvPlan`], and [`sparse`] |
//! | colour, aggregate, partition or order a pattern | [`graph`] |
//! | solve or integrate many small problems at once | [`batched`] |
//! | run a graph neural network | `gnn`, with the feature of that name |
//! | spread a problem over MPI ranks | `mpi`, with the feature of that name |
//! | write your own parallel loops | [`kernel`](mod@kernel), [`Tensor`], [`deep_copy`] |
//! | solve | [`solve`], which chooses how; [`Solver`], [`Operator`], [`NullSpace`], [`Direct`]; [`Comparison`] |
//! | write your own Krylov method | [`method`] |
//! | find eigenpairs | [`Lobpcg`] |
//! | precondition | [`Amg`], [`IncompleteCholesky`], [`Ilu`], [`Jacobi`], [`BlockJacobi`], [`GaussSeidel`], [`Chebyshev`], [`FieldSplit`], [`SinglePrecision`]; by name, [`PreconditionerSpec`] |
//!
//! Nothing panics on bad input: every fallible call returns an [`Error`] that says what was wrong.

#[cfg(feature = "cudarc")]
pub mod cudarc;
mod doctor;
#[cfg(feature = "io")]
pub mod io;
#[cfg(feature = "mpi")]
pub mod mpi;
#[cfg(any(feature = "cuda-native", feature = "hip-native", feature = "sycl-native"))]
mod precompile;
#[cfg(feature = "mpi")]
mod ranks;
mod select;

pub use doctor::{Diagnosis, LibraryReport, SpaceReport, doctor};
#[doc(inline)]
pub use krylith_batched as batched;
#[cfg(feature = "cblas")]
pub use krylith_cblas::cblas;
pub use krylith_core::{
    AnyCrsRef, AsCrs, AsMatrix, AsMatrixMut, AsVector, AsVectorMut, Assembly, Attempt, Base,
    BsrMatrix, CcsMatrix, Communicator, Complex32, Complex64, CooMatrix, CrsGraph, CrsMatrix,
    CrsRef, Diagonal, Dirichlet, Element, ElementAssembly, Error, ErrorKind, FnOperator,
    GalerkinPlan, GraphRef, HostSpace, Index, IntoTensor, IntoTensorMut, JacobiProductPlan, Layout,
    Matrix, MatrixMut, MatrixRef, Mirror, Op, Operator, OperatorExt, PlannedOperator, Policy,
    Profile, ProfileEntry, Real, Reason, Reduction, Report, Result, Row, RowMut, Scalar, Side,
    SourceIndex, Space, SpaddPlan, SpgemmPlan, SpmvPlan, Summary, Symmetry, Tensor, TensorMut,
    TensorRef, Triangle, TrisolvePlan, Vector, VectorAssembly, VectorMut, VectorRef, Vendor,
    VendorStatus, Vendors, array, blas1, blas2, blas3, deep_copy, from_fn, galerkin,
    jacobi_product, kernel, lapack, random, sddmm, spadd, sparse, spgemm, spmm, spmv, trisolve,
    trisolve_columns,
};
#[cfg(feature = "cuda-native")]
pub use krylith_cuda::Cuda;
#[cfg(feature = "gnn")]
#[doc(inline)]
pub use krylith_gnn as gnn;
#[cfg(any(feature = "cuda-native", feature = "hip-native", feature = "sycl-native"))]
pub use krylith_gpu::{DeviceInfo, Gpu, MemoryUse, PinnedVec, Platform};
#[doc(inline)]
pub use krylith_graph as graph;
#[cfg(feature = "hip-native")]
pub use krylith_hip::Hip;
pub use krylith_host::{Isa, Serial, Threads, ThreadsBuilder};
#[cfg(feature = "mkl")]
pub use krylith_onemkl::mkl;
#[cfg(feature = "sycl-native")]
pub use krylith_onemkl::sycl::Sycl;
pub use krylith_solvers::{
    Aggregation, Amg, AmgOptions, AutoSolver, BlockJacobi, Chebyshev, ChebyshevOptions, Comparison,
    ComparisonRow, CycleKind, Direct, Eigenpairs, Factorisation, FieldSplit, FieldSplitOptions,
    GaussSeidel, GaussSeidelOptions, Ilu, IluOptions, IncompleteCholesky,
    IncompleteCholeskyOptions, Inertia, Inverse, Jacobi, Level, Lobpcg, Method, NoPreconditioner,
    NullSpace, Preconditioner, PreconditionerSpec, Progress, Reference, Reordering, SchurForm,
    SinglePrecision, Solver, Sweep, method, solve,
};
#[cfg(any(feature = "cuda-native", feature = "hip-native", feature = "sycl-native"))]
pub use precompile::{fill_cache, own_modules, precompile};
pub use select::{AnySpace, SpaceSpec};

/// The names that most programs need.
pub mod prelude {
    #[cfg(feature = "cuda-native")]
    pub use crate::Cuda;
    #[cfg(feature = "hip-native")]
    pub use crate::Hip;
    #[cfg(feature = "sycl-native")]
    pub use crate::Sycl;
    pub use crate::kernel::{Function as _, parallel_for, parallel_reduce, parallel_scan};
    pub use crate::{
        Amg, AnySpace, AsCrs, AsMatrix, AsMatrixMut, AsVector, AsVectorMut, Assembly, Base,
        BsrMatrix, Complex32, Complex64, CrsGraph, CrsMatrix, CrsRef, Diagonal, Dirichlet,
        ElementAssembly, GraphRef, HostSpace, Index, Jacobi, Layout, Matrix, MatrixMut, MatrixRef,
        Method, Mirror, Op, Operator, OperatorExt, Preconditioner, Real, Reason, Report, Result,
        Scalar, Serial, Side, Solver, Space, SpaddPlan, SpgemmPlan, SpmvPlan, Tensor, TensorMut,
        TensorRef, Threads, Triangle, TrisolvePlan, Vector, VectorMut, VectorRef, blas1, blas2,
        blas3, deep_copy, kernel, lapack, spadd, sparse, spgemm, spmm, spmv, trisolve, with_space,
    };
}
