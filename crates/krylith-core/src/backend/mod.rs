//! What a backend implements, and what algorithm crates build on. Programs do not need it.
//!
//! A [`Backend`] is three things: memory, a [`Team`] of host threads, and [`Providers`] of kernel
//! families. Operations check their operands once and hand providers plain [`Span`]s. A device's memory
//! comes with a [`Queue`], whose [`Launcher`] runs any crate's device source.

pub mod alloc;
mod buffer;
mod deferred;
mod dense;
mod families;
mod launch;
mod provider;
mod queue;
mod span;
mod sparse;
mod team;
mod triangle;
pub mod vendor;
mod watch;

use std::fmt;
use std::sync::Arc;

pub use buffer::{Buffer, DeviceArray};
pub use deferred::{Coefficient, DeferredBlas1, DeviceScalars, Term};
pub use dense::{Dense, DenseMut, Strided};
pub use families::*;
pub use launch::{Argument, BLOCK, Fallible, Geometry, Kernel, Launcher, Module};
pub use provider::{Outcome, Provider, Providers, Refusal};
pub use queue::Queue;
pub use span::{Span, SpanMut};
pub use sparse::{
    BlockArgs, CrsArgs, CrsArgsMut, GraphArgs, Indices, Made, MatrixArgs, NewGraph, TripletArgs,
    TypedMatrix,
};
pub use team::{Blocks, Disjoint, Team, Work};
pub use triangle::{StrictTriangle, TriangleOf};
pub(crate) use vendor::Route::NativeOnly;
pub use vendor::{Opener, VendorStatus};
pub(crate) use vendor::{Operation, Route};
pub use watch::Ranges;

pub use crate::assembly::{Triplets, from_triplet_blocks};
pub use crate::communicator::sharing_failure;
pub use crate::crs::HostCrs;
pub use crate::equilibration::{Equilibration, Rounding};
pub use crate::error::ERROR_KINDS;
pub use crate::index::ensure_fits;
use crate::kernel::Recorders;
pub use crate::kernel::launch::device::{FaultLog, FaultRecord};
use crate::kernel::launch::totals::Totals;
pub use crate::moduli::multiply_moduli;
pub use crate::scalar::nearest_power_of_two;
pub use crate::selection::Selection;
pub use crate::sparse::measures::asymmetry;
use crate::{AnyCrsRef, Element, Result, VectorMut, VectorRef, bail, ensure};

/// What makes graphs on a space.
pub mod graphs {
    pub use crate::sparse::build::{Rows, count_below, find, picked, positions};
    pub use crate::sparse::select::ensure_within;
    pub use crate::sparse::transpose::transposed;
}

/// Refuses, in the name of `operation`, a shape that is not square.
pub fn ensure_square(operation: &str, (m, n): (usize, usize)) -> Result<()> {
    ensure!(m == n, Shape, "{operation}: the matrix is {m}×{n}, not square");
    Ok(())
}

/// [`blas1::invert`](crate::blas1::invert), which returns the position that it would name.
pub fn invert<S: crate::Space, T: crate::Scalar>(
    mut x: VectorMut<'_, S, T>,
) -> Result<Option<usize>> {
    x.space
        .backend()
        .dispatch::<dyn Blas1<T>, _>(NativeOnly("invert"), |p| p.invert(x.span.reborrow()))
}

/// A vector's elements, for a crate that dispatches to a family of its own.
pub fn span<'a, S, T>(x: VectorRef<'a, S, T>) -> Span<'a, T> {
    x.span
}

/// A vector's elements, mutably.
pub fn span_mut<'a, S, T>(x: VectorMut<'a, S, T>) -> SpanMut<'a, T> {
    x.span
}

/// A sparse matrix's arrays.
pub fn crs_args<'a, S, T>(a: AnyCrsRef<'a, S, T>) -> CrsArgs<'a, T> {
    a.args
}

/// The untyped body of a [`Space`](crate::Space).
pub struct Backend {
    name: String,
    team: Arc<dyn Team>,
    queue: Option<Arc<dyn Queue>>,
    providers: Providers,
    libraries: Vec<vendor::Library>,
    watchers: watch::Watchers,
    recorders: Recorders,
    totals: Totals,
    uses_avx2: bool,
}

impl Backend {
    /// A backend whose containers live in the program's own memory.
    pub fn host(name: impl Into<String>, team: Arc<dyn Team>, providers: Providers) -> Self {
        let (libraries, watchers, recorders, totals, uses_avx2) = Default::default();
        Self {
            name: name.into(),
            team,
            queue: None,
            providers,
            libraries,
            watchers,
            recorders,
            totals,
            uses_avx2,
        }
    }

    /// A backend whose containers live in the memory of `queue`. `team` serves reading and set-up.
    pub fn device(
        name: impl Into<String>,
        team: Arc<dyn Team>,
        queue: Arc<dyn Queue>,
        providers: Providers,
    ) -> Self {
        Self { queue: Some(queue), ..Self::host(name, team, providers) }
    }

    /// Lets `#[kernel]` loops use AVX2 and FMA, if the processor has them.
    #[must_use]
    pub fn allowing_avx2(self, is_allowed: bool) -> Self {
        #[cfg(target_arch = "x86_64")]
        let is_present = {
            use std::is_x86_feature_detected as has;
            has!("avx2")
                && has!("fma")
                && has!("bmi1")
                && has!("bmi2")
                && has!("lzcnt")
                && has!("popcnt")
        };
        #[cfg(not(target_arch = "x86_64"))]
        let is_present = false;
        Self { uses_avx2: is_allowed && is_present, ..self }
    }

    /// Whether those loops do, and may count bits and use BMI as well.
    #[inline]
    pub fn uses_avx2(&self) -> bool {
        self.uses_avx2
    }

    #[inline]
    pub(crate) fn recorders(&self) -> &Recorders {
        &self.recorders
    }

    /// Whether [`Space::record_kernels`](crate::Space::record_kernels) is under way. Code with a shortcut for the host must then
    /// leave it, and launch what a GPU would.
    pub fn is_recording(&self) -> bool {
        self.recorders.are_any()
    }

    pub(crate) fn totals(&self) -> &Totals {
        &self.totals
    }

    /// [`DeviceArray::uninit`] on this backend's device.
    pub(crate) unsafe fn uninit<T: Element>(&self, len: usize) -> Result<DeviceArray<T>> {
        let Some(queue) = &self.queue else {
            bail!(Placement, "{} has no device memory", self.name)
        };
        // SAFETY: the caller's promise.
        unsafe { DeviceArray::uninit(Arc::clone(queue), len) }
    }

    /// The name that selects the space at run time.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The space's host threads.
    pub fn team(&self) -> &(dyn Team + 'static) {
        &*self.team
    }

    /// The same threads, for another backend to share.
    pub fn shared_team(&self) -> Arc<dyn Team> {
        Arc::clone(&self.team)
    }

    /// The device's queue, or `None` on the host.
    pub fn queue(&self) -> Option<&dyn Queue> {
        self.queue.as_deref()
    }

    /// What runs device source, if this backend can.
    pub fn launcher(&self) -> Option<&dyn Launcher> {
        self.queue()?.launcher()
    }

    /// Whether a `#[kernel]` runs here, as it does on the host and on every device that can run device source.
    pub(crate) fn runs_kernels(&self) -> bool {
        self.queue().is_none() || self.launcher().is_some()
    }

    /// The native providers, in the order in which they are asked.
    ///
    /// # Safety
    ///
    /// They may only be called as [`Self::offer`] requires, or be given to a backend with the same memory.
    pub unsafe fn providers(&self) -> &Providers {
        &self.providers
    }

    #[inline]
    pub(crate) fn shares_memory(&self, other: &Self) -> bool {
        match (&self.queue, &other.queue) {
            (Some(ours), Some(theirs)) => Arc::ptr_eq(ours, theirs),
            (ours, theirs) => ours.is_none() && theirs.is_none(),
        }
    }

    /// Refuses operands that this backend's kernels cannot address.
    #[inline]
    pub fn ensure_shares_memory(&self, other: &Self, operation: &str) -> Result<()> {
        match self.shares_memory(other) {
            true => Ok(()),
            false if self.name == other.name => bail!(
                Placement,
                "{operation}: the operands are on different streams of {}; move one with `to_space`",
                self.name
            ),
            false => bail!(
                Placement,
                "{operation}: the operands are on different devices, {} and {}; move one with `to_space`",
                self.name,
                other.name
            ),
        }
    }
}

impl fmt::Debug for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Backend").field("name", &self.name).finish_non_exhaustive()
    }
}
