//! What algorithm crates build on, beside the public operations. Programs do not need it.
//!
//! | to | use |
//! |---|---|
//! | ask what a space is good at, and get its host threads | [`Capabilities`] |
//! | compile an algorithm once for all spaces | [`DynSpace`], [`Retype`], [`ErasedOperator`], [`macro@precompiled`] |
//! | run a loop on the host | [`ThreadTeam`], [`HostCrs`], [`edit_on_host`], [`alloc`] |
//! | build a sparsity pattern on the space | [`graphs`] |
//! | share a long row among a team | [`stretches_for`] |
//! | read a result without a wait of its own | [`reduce_later`], [`Pending`] |
//! | fuse a smoother's step with its product | [`Relaxation`] |
//! | let a vendor's library factorise a sparse matrix | [`LibraryFactors`] |
//! | judge a residual | [`Equilibration`] |
//! | keep a method's scalars on a device | [`DeviceScalars`] |

mod capabilities;
mod erasure;
mod operands;
mod stretches;

pub use krylith_macros::precompiled;

pub use self::capabilities::Capabilities;
pub use self::erasure::{ErasedOperator, Retype, has_default_types};
pub use self::operands::{
    crs_args, edit_on_host, edit_on_space, invert, longest_row, span, span_mut,
};
pub use self::stretches::{LONG_ROW, STRETCHES, stretch, stretch_count, stretches_for};
pub use crate::algebra::library_factors::LibraryFactors;
pub use crate::algebra::relaxation::Relaxation;
pub use crate::assembly::{Triplets, from_triplet_blocks};
pub use crate::backend::{
    BLOCK, Blocks, Coefficient, Disjoint, DynSpace, FactorCost, Form, Launcher, Module, Pending,
    Pivots, Reuse, Span, SpanMut, ThreadTeam, Work, alloc, prefetch,
};
pub use crate::blas3::try_gemm_batched;
pub use crate::communicator::sharing_failure;
pub use crate::crs::{HostCrs, TypedCrsRef};
pub use crate::device_scalars::DeviceScalars;
pub use crate::equilibration::{Equilibration, Rounding};
pub use crate::error::ensure_square;
pub use crate::index::ensure_fits;
pub use crate::kernel::launch::reduce_later;
pub use crate::moduli::{magnitude, multiply_moduli};
pub use crate::scalar::nearest_power_of_two;
pub use crate::selection::{Selection, gather};
pub use crate::sparse::measures::asymmetry;

/// Building sparsity patterns on a space.
pub mod graphs {
    pub use crate::algebra::lower_levels;
    pub use crate::sparse::build::{
        Rows, bounds_of_keys, count_below, count_keys, find, one_entry_a_row, picked, positions,
    };
    pub use crate::sparse::select::{ensure_permutation, ensure_within};
    pub use crate::sparse::transpose::transposed;
}
