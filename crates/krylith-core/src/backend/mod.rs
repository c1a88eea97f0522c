//! What a backend implements. Programs do not need it, and algorithm crates use
//! [`algorithm`](crate::algorithm).
//!
//! A [`Backend`] is three things: memory, a [`ThreadTeam`] of host threads, and [`Providers`] of
//! kernel families. Operations check their operands once and hand providers plain [`Span`]s. A
//! device's memory comes with a [`Queue`], whose [`Launcher`] runs any crate's device source.

pub mod alloc;
mod buffer;
mod dense;
mod families;
mod fault_log;
mod launch;
mod notes;
mod pending;
mod prefetch;
mod provider;
mod queue;
mod recording;
mod span;
mod sparse;
mod team;
mod totals;
mod triangle;
pub mod vendor;
mod watch;

use std::fmt;
use std::sync::Arc;

pub use buffer::{Buffer, DeviceArray};
pub use dense::{Dense, DenseMut, Strided};
pub use families::*;
pub use fault_log::{FaultLog, FaultRecord};
pub use launch::{Argument, BLOCK, EntryPoint, Fallible, Geometry, Launcher, Module};
pub(crate) use notes::Notes;
pub(crate) use pending::values_in;
pub use pending::{Download, Pending};
pub use prefetch::{Reuse, prefetch};
pub use provider::{Outcome, Provider, Providers, Refusal};
pub use queue::Queue;
pub use recording::KernelSet;
pub use span::{Span, SpanMut};
pub use sparse::{
    BlockArgs, CrsArgs, CrsArgsMut, GraphArgs, Indices, Made, MatrixArgs, NewGraph, RelaxationArgs,
    TripletArgs, TypedMatrix,
};
pub use team::{Blocks, Disjoint, ThreadTeam, Work};
pub use triangle::{StrictTriangle, TriangleOf};
pub(crate) use vendor::Route::NativeOnly;
pub use vendor::{Opener, VendorStatus};
pub(crate) use vendor::{Operation, Route};
pub use watch::Ranges;

pub use crate::space::DynSpace;
use crate::{Element, Result, bail};

/// The untyped body of a [`Space`](crate::Space).
pub struct Backend {
    name: String,
    team: Arc<dyn ThreadTeam>,
    queue: Option<Arc<dyn Queue>>,
    providers: Providers,
    libraries: Vec<vendor::Library>,
    watchers: watch::Watchers,
    recorders: recording::Recorders,
    totals: totals::Totals,
    uses_avx2: bool,
}

impl Backend {
    /// A backend whose containers live in the program's own memory.
    pub fn host(name: impl Into<String>, team: Arc<dyn ThreadTeam>, providers: Providers) -> Self {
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
        team: Arc<dyn ThreadTeam>,
        queue: Arc<dyn Queue>,
        providers: Providers,
    ) -> Self {
        Self { queue: Some(queue), ..Self::host(name, team, providers) }
    }

    /// A backend with the same memory and threads, and no providers but these.
    pub(crate) fn with_only(&self, providers: Providers) -> Self {
        let queue = self.queue.clone();
        Self { queue, ..Self::host(self.name(), self.shared_team(), providers) }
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
    pub(crate) fn recorders(&self) -> &recording::Recorders {
        &self.recorders
    }

    /// Whether [`Space::record_kernels`](crate::Space::record_kernels) is under way. Code with a
    /// shortcut for the host must then leave it, and launch what a GPU would.
    pub fn is_recording(&self) -> bool {
        self.recorders.are_any()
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
    pub fn team(&self) -> &(dyn ThreadTeam + 'static) {
        &*self.team
    }

    /// The same threads, for another backend to share.
    pub fn shared_team(&self) -> Arc<dyn ThreadTeam> {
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

    /// Whether a `#[kernel]` runs here, as it does on the host and on every device that can run
    /// device source.
    pub(crate) fn runs_kernels(&self) -> bool {
        self.queue().is_none() || self.launcher().is_some()
    }

    /// The native providers, in the order in which they are asked.
    ///
    /// # Safety
    ///
    /// They may only be called as [`Self::offer`] requires, or be given to a backend with the same
    /// memory.
    pub unsafe fn providers(&self) -> &Providers {
        &self.providers
    }

    /// Whether there is a native provider of family `F`.
    pub(crate) fn has_native<F: Provider + ?Sized>(&self) -> bool {
        self.providers.of::<F>().next().is_some()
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
