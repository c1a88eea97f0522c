//! What a vendor's crate implements.

use std::ffi::{CStr, c_void};

use krylith_core::{Result, Vendor};

use crate::vendor::{RangeLibrary, VendorOpener};
use crate::{Compiler, Target};

/// A family of GPUs, with one driver interface and one JIT compiler. As a bound, it makes code
/// generic over [`Gpu`](crate::Gpu)s.
///
/// # Safety
///
/// Only backends implement this. Its driver must be able to run what its compiler makes, and its
/// libraries must work in that driver's memory.
pub unsafe trait Platform: 'static {
    /// The name that selects it at run time, such as `cuda`.
    const NAME: &'static str;

    /// The vendor's libraries that this build has.
    #[doc(hidden)]
    const LIBRARIES: &'static [(Vendor, VendorOpener)];
    /// Its profiler's library, if krylith can use one.
    #[doc(hidden)]
    const RANGES: Option<RangeLibrary>;
    /// What to do if the driver sees no device.
    #[doc(hidden)]
    const WITHOUT_A_DEVICE: &'static str = "check that a GPU is attached, that this user or container may use it, \
        and that no *_VISIBLE_DEVICES variable hides it";

    /// What to compile for, given the vendor's name for an architecture.
    #[doc(hidden)]
    fn target(architecture: &str) -> Target;

    /// The number of devices, which may be zero. Loads the driver.
    #[doc(hidden)]
    fn device_count() -> Result<usize>;

    /// Opens a device, whose number is below the count.
    #[doc(hidden)]
    fn open(number: usize) -> Result<Box<dyn Driver>>;

    /// Loads the JIT compiler, which needs no driver.
    #[doc(hidden)]
    fn compiler() -> Result<&'static dyn Compiler>;
}

/// A GPU, as its driver describes it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The product's name.
    pub name: String,
    /// What kernels are compiled for, such as `sm_90`, `gfx90a` or `spirv`.
    pub architecture: String,
    /// The lanes in a warp or wavefront: 32 or 64.
    pub warp: usize,
    /// The number of multiprocessors or compute units.
    pub multiprocessors: usize,
    /// The bytes of device memory.
    pub memory: usize,
    /// The major and minor version of CUDA or HIP that the driver provides, or of SYCL's driver
    /// itself.
    pub driver_version: (u32, u32),
    /// Whether it is the host's processor, which SYCL can offer as a device.
    pub is_cpu: bool,
    /// Whether it has `f64`. Some of Intel's GPUs have not.
    pub has_f64: bool,
}

impl DeviceInfo {
    #[doc(hidden)]
    pub fn new(
        name: String,
        architecture: String,
        warp: usize,
        multiprocessors: usize,
        memory: usize,
        driver_version: (u32, u32),
    ) -> Self {
        let (is_cpu, has_f64) = (false, true);
        Self { name, architecture, warp, multiprocessors, memory, driver_version, is_cpu, has_f64 }
    }
}

/// A driver's stream, event, module or function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle(pub *mut c_void);

// SAFETY: a handle is only ever passed back to its driver, which takes it on any thread.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

/// Which sides of a copy are on the device. The other side is pinned host memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// The target.
    Upload,
    /// The source.
    Download,
    /// Both.
    Within,
}

/// One open device. Each method is one call of the vendor's, made from any thread, and leaves that
/// thread's current device as it found it. Exhausted memory is
/// [`OutOfMemory`](krylith_core::ErrorKind).
///
/// # Safety
///
/// The methods must do as their counterparts in CUDA's driver interface do. Their callers must pass
/// live handles and valid ranges from this same driver, and release each once, after its last use.
#[expect(clippy::missing_safety_doc, reason = "the trait states what all its methods need")]
pub unsafe trait Driver: Send + Sync {
    /// Describes the device.
    fn info(&self) -> &DeviceInfo;

    /// Makes a call with this device current, as the vendor's libraries need.
    fn with_current(&self, call: &mut dyn FnMut() -> Result<()>) -> Result<()>;

    /// The bytes of device memory that no process has allocated.
    fn free_memory(&self) -> Result<usize>;
    /// Allocates device memory. `bytes` is not zero.
    fn allocate(&self, bytes: usize) -> Result<*mut u8>;
    /// Frees device memory.
    unsafe fn free(&self, address: *mut u8) -> Result<()>;
    /// Allocates page-locked host memory.
    fn allocate_pinned(&self, bytes: usize) -> Result<*mut u8>;
    /// Frees page-locked host memory.
    unsafe fn free_pinned(&self, address: *mut u8) -> Result<()>;

    /// Makes a stream that does not synchronise with the default one.
    fn create_stream(&self) -> Result<Handle>;
    /// Destroys a stream.
    unsafe fn destroy_stream(&self, stream: Handle) -> Result<()>;
    /// Whether a stream from elsewhere belongs to this device, as this driver has opened it.
    unsafe fn owns_stream(&self, stream: Handle) -> Result<bool>;
    /// Waits for a stream's work.
    unsafe fn synchronize_stream(&self, stream: Handle) -> Result<()>;

    /// Makes an event that keeps no time.
    fn create_event(&self) -> Result<Handle>;
    /// Destroys an event, which may be pending.
    unsafe fn destroy_event(&self, event: Handle) -> Result<()>;
    /// Makes an event stand for a stream's work so far.
    unsafe fn record_event(&self, event: Handle, stream: Handle) -> Result<()>;
    /// Waits for an event's work.
    unsafe fn synchronize_event(&self, event: Handle) -> Result<()>;
    /// Makes a stream's later work wait for an event's, which may be another device's.
    unsafe fn wait_for_event(&self, stream: Handle, event: Handle) -> Result<()>;

    /// Queues a copy.
    unsafe fn copy(
        &self,
        stream: Handle,
        direction: Direction,
        from: *const u8,
        to: *mut u8,
        bytes: usize,
    ) -> Result<()>;
    /// Queues the zeroing of device memory.
    unsafe fn zero(&self, stream: Handle, address: *mut u8, bytes: usize) -> Result<()>;

    /// Loads what a [`Compiler`] made, which must stay where it is until the module is unloaded.
    unsafe fn load_module(&self, code: &[u8]) -> Result<Handle>;
    /// Unloads a module.
    unsafe fn unload_module(&self, module: Handle) -> Result<()>;
    /// Finds a kernel, whose parameters have the given sizes.
    unsafe fn function(&self, module: Handle, name: &CStr, sizes: &[usize]) -> Result<Handle>;
    /// Queues a kernel on a one-dimensional grid. The arguments are copied before this returns.
    unsafe fn launch(
        &self,
        stream: Handle,
        function: Handle,
        blocks_and_threads: (u32, u32),
        shared_bytes: u32,
        arguments: &[*const c_void],
    ) -> Result<()>;
}
