//! Where data lives and kernels run.

use std::fmt::{self, Debug};
use std::sync::Arc;

use crate::backend::{Backend, KernelSet};
use crate::{Profile, Result, VendorStatus};

/// An execution space with its memory. Cloning one is cheap and gives the same space.
///
/// Every container carries its space, and an operation runs on the space of its output, or of its
/// first operand if it only reads. Generic code needs no bound but `S: Space, T: Scalar`.
///
/// # Safety
///
/// Only backends implement this. A space and its clones must always erase to the same [`Backend`].
pub unsafe trait Space: Clone + Debug + Send + Sync + 'static {
    /// The same space with its type erased.
    #[doc(hidden)]
    fn erased(&self) -> &DynSpace;

    /// The memory, threads and providers behind the space.
    #[doc(hidden)]
    #[inline]
    fn backend(&self) -> &Backend {
        &self.erased().0
    }

    /// The name that selects this space at run time, such as `threads`.
    fn name(&self) -> &str {
        self.backend().name()
    }

    /// Waits until all work given to the space is done, and reports any failure of it.
    ///
    /// A GPU runs calls in order, some time after they return. Whatever gives a result to the host
    /// waits by itself, so a fence is only needed for timing, and beside code of your own.
    fn fence(&self) -> Result<()> {
        self.backend().fence()
    }

    /// Who is asked first, under the space's policy, for each operation that any vendor has:
    /// `native`, `faer`, a [`Vendor`](crate::Vendor)'s name, or `none` if it would be an error.
    /// This loads and checks the libraries that it needs to.
    fn providers(&self) -> Vec<(&'static str, &'static str)> {
        self.backend().first_providers()
    }

    /// What has become of each of the space's vendor libraries so far.
    fn vendors(&self) -> Vec<VendorStatus> {
        self.backend().vendor_statuses()
    }

    /// Runs `work`, and says what ran on this space meanwhile, from any thread, and for how long. A
    /// GPU is waited for around each call, so the whole takes longer than it otherwise would.
    ///
    /// ```
    /// use krylith::prelude::*;
    ///
    /// let space = Serial::new()?;
    /// let x = Vector::filled(&space, 4, 2.0f64)?;
    /// let (norm, profile) = space.profile(|| blas1::norm2(&x));
    /// let entry = &profile.entries()[0];
    /// assert_eq!((norm?, entry.operation, entry.provider, entry.calls), (4.0, "norm2", "native", 1));
    /// # Ok::<(), krylith::Error>(())
    /// ```
    fn profile<R>(&self, work: impl FnOnce() -> R) -> (R, Profile) {
        self.backend().profile(work)
    }

    /// Runs `work`, and says which `#[kernel]`s it launched on this space. A small problem on the
    /// host finds those that a large one needs on a GPU, for `krylith::precompile`.
    fn record_kernels<R>(&self, work: impl FnOnce() -> R) -> (R, KernelSet) {
        self.backend().recorders().record(work)
    }

    /// Whether `#[kernel]`s are compiled when they are first launched, as they are on a GPU.
    fn compiles_kernels(&self) -> bool {
        self.backend().launcher().is_some()
    }

    /// Fills the kernel cache on all host threads: with `kernels`, and with those of the vector
    /// operations and sparse products for their types. Otherwise each is compiled on first use, one
    /// after another, which is also where any failure is reported.
    ///
    /// `progress` hears how many are done, of all that the cache lacked. On the host this does
    /// nothing.
    ///
    /// ```
    /// use krylith::prelude::*;
    ///
    /// fn simulate<S: Space>(space: &S, cells: usize) -> Result<f64> {
    ///     sparse::norm_inf(&sparse::identity::<_, f64, i32>(space, cells)?)
    /// }
    ///
    /// let host = Serial::new()?;
    /// let (_, kernels) = host.record_kernels(|| simulate(&host, 8));
    /// with_space!("threads", |space| {
    ///     space.compile_kernels(&kernels, |done, all| eprintln!("compiled {done} of {all}"));
    ///     simulate(&space, 1000)
    /// })?;
    /// # Ok::<(), krylith::Error>(())
    /// ```
    fn compile_kernels(&self, kernels: &KernelSet, progress: impl Fn(usize, usize) + Sync) {
        if let Some(launcher) = self.backend().launcher() {
            launcher.compile_ahead(kernels.modules(), &progress);
        }
    }
}

/// A space whose memory is the program's own, so that its containers lend and adopt slices.
///
/// # Safety
///
/// The space's [`Backend`] must have been made by [`Backend::host`].
pub unsafe trait HostSpace: Space {
    /// The space's own `new`, for what is deserialised.
    #[doc(hidden)]
    fn by_default() -> Result<Self>;
}

/// A space whose type is erased. Every space holds one, so code that is compiled for this type
/// serves them all.
#[derive(Clone)]
pub struct DynSpace(Arc<Backend>);

impl DynSpace {
    /// The space that runs on `backend`.
    pub fn new(backend: Backend) -> Self {
        Self(Arc::new(backend))
    }
}

// SAFETY: the backend is never replaced, and clones share it.
unsafe impl Space for DynSpace {
    #[inline]
    fn erased(&self) -> &Self {
        self
    }
}

impl Debug for DynSpace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
