//! The questions that an algorithm may ask of a space.

use crate::backend::{Launcher, ThreadTeam};
use crate::{Result, Space, bail};

/// What a space is good at, and what it lends to an algorithm.
pub trait Capabilities: Space {
    /// The host threads. On a GPU they serve set-up and reading.
    #[inline]
    fn host_threads(&self) -> &(dyn ThreadTeam + 'static) {
        self.backend().team()
    }

    /// Whether the host can address the space's memory.
    #[inline]
    fn has_host_memory(&self) -> bool {
        self.backend().queue().is_none()
    }

    /// Whether the space needs thousands of small work items to be busy, as a GPU does. Otherwise
    /// it has a few fast threads, and does best with long vectorised loops and with sequential
    /// algorithms.
    #[inline]
    fn is_massively_parallel(&self) -> bool {
        self.backend().queue().is_some()
    }

    /// The threads that run in lockstep: a warp on a GPU, and one on the host.
    fn warp_size(&self) -> usize {
        self.backend().launcher().map_or(1, |launcher| launcher.geometry().warp)
    }

    /// Whether host loops may use AVX2, FMA and BMI.
    #[inline]
    fn uses_avx2(&self) -> bool {
        self.backend().uses_avx2()
    }

    /// Whether [`Space::record_kernels`] is under way. Code with a shortcut for the host must then
    /// launch what a GPU would.
    fn is_recording(&self) -> bool {
        self.backend().is_recording()
    }

    /// Whether to choose the algorithms that suit a GPU: on one, or while recording for one.
    fn uses_gpu_algorithms(&self) -> bool {
        self.is_massively_parallel() || self.is_recording()
    }

    /// Whether the two are the same space, with the same threads and libraries.
    fn is_same_space(&self, other: &Self) -> bool {
        std::ptr::eq(self.backend(), other.backend())
    }

    /// Refuses, in the name of `operation`, a space whose memory this one cannot address.
    #[inline]
    fn ensure_shares_memory(&self, other: &impl Space, operation: &str) -> Result<()> {
        self.backend().ensure_shares_memory(other.backend(), operation)
    }

    /// Lets `launch` run the crate's own device source. Traces and profiles show the call as
    /// `operation`.
    fn with_launcher(
        &self,
        operation: &'static str,
        launch: impl FnOnce(&dyn Launcher) -> Result<()>,
    ) -> Result<()> {
        let Some(launcher) = self.backend().launcher() else {
            bail!(Unsupported, "{operation}: {} cannot run device source", self.name());
        };
        self.backend().observe_call(operation, "native", || launch(launcher))
    }
}

impl<S: Space> Capabilities for S {}
