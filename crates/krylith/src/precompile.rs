//! Compiling kernels ahead of time, for machines that have a GPU's driver and no compiler.

use std::path::Path;

use krylith_core::backend::{Module, Work};
use krylith_core::kernel::KernelSet;
use krylith_core::{Error, Result, Space, bail};
use krylith_gpu::{Cache, Platform};
use krylith_host::{Serial, Threads};

/// Every module that krylith itself can launch. It is inline, so that only programs that call it
/// compile every kernel for every type.
#[doc(hidden)]
#[inline]
pub fn own_modules() -> Result<Vec<Module>> {
    let space = Serial::new()?;
    let (outcome, kernels) = space.record_kernels(|| {
        #[cfg(feature = "gnn")]
        krylith_gnn::kernel_list::run_each_kernel(&space)?;
        krylith_core::kernel_list::run_each_kernel(space.erased())?;
        krylith_graph::kernel_list::run_each_kernel(space.erased())?;
        krylith_batched::kernel_list::run_each_kernel(space.erased())?;
        krylith_solvers::kernel_list::run_each_kernel(space.erased())
    });
    outcome?;
    Ok([
        krylith_gpu::modules(),
        krylith_batched::kernel_list::modules(),
        krylith_solvers::kernel_list::modules(),
        kernels.modules(),
    ]
    .concat())
}

/// Compiles those of `modules` that `cache` lacks, and returns their number.
#[doc(hidden)]
pub fn fill_cache<P: Platform>(
    cache: &Cache,
    architecture: &str,
    modules: &[Module],
) -> Result<usize> {
    let compiler = P::compiler()?;
    let target = P::target(architecture);
    let missing = modules.iter().filter(|module| cache.load(module, &target).is_none());
    let outcomes = Threads::new()?.backend().team().map(missing, Work(usize::MAX), |module| {
        let stored =
            cache.store(module, &target, &krylith_gpu::compile(compiler, module, &target)?.code);
        stored.map_err(|error| Error::from(error).within(cache.folder().display()))
    });
    outcomes.into_iter().try_fold(0, |count, outcome| outcome.map(|()| count + 1))
}

/// Compiles your `kernels`, and all of krylith's, for one architecture such as `sm_90`, `gfx90a`
/// or, for all of Intel's GPUs, `spirv`. That needs NVRTC, hipRTC, or SYCL with its CPU device, and
/// no GPU. Returns the number of modules that `folder` did not have yet.
///
/// A machine that has `folder` as its `KRYLITH_CACHE_DIR` then needs no compiler, for the same
/// build of the program. SYCL's shims are not kernels: [`doctor`](crate::doctor) adds them to the
/// cache that is in use.
///
/// ```no_run,standalone_crate
/// use krylith::prelude::*;
///
/// fn simulate<S: Space>(space: &S, cells: usize) -> Result<()> {
///     // …
/// #   Ok(())
/// }
///
/// let host = Serial::new()?;
/// let (outcome, kernels) = host.record_kernels(|| simulate(&host, 8));
/// outcome?;
/// krylith::precompile(&kernels, "sm_90", "kernels")?;
/// # Ok::<(), krylith::Error>(())
/// ```
pub fn precompile(
    kernels: &KernelSet,
    architecture: &str,
    folder: impl AsRef<Path>,
) -> Result<usize> {
    let fill = match architecture.get(..3) {
        #[cfg(feature = "cuda-native")]
        Some("sm_") => fill_cache::<krylith_cuda::CudaPlatform>,
        #[cfg(feature = "hip-native")]
        Some("gfx") => fill_cache::<krylith_hip::HipPlatform>,
        #[cfg(feature = "sycl-native")]
        Some("spi") => fill_cache::<krylith_onemkl::sycl::SyclPlatform>,
        _ => bail!(
            InvalidArgument,
            "cannot compile for {architecture:?}; name an architecture such as sm_90, with the feature `cuda`, \
             gfx90a, with `hip`, or spirv, with `sycl`"
        ),
    };
    fill(&Cache::at(folder.as_ref()), architecture, &[kernels.modules(), own_modules()?].concat())
}
