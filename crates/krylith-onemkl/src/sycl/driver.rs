//! [`Driver`] on the SYCL runtime: a stream is an in-order queue, and memory is unified shared
//! memory.

use std::ffi::{CStr, c_void};

use krylith_core::backend::BLOCK;
use krylith_core::{Result, ensure};
use krylith_discovery::{Version, output};
use krylith_gpu::{DeviceInfo, Direction, Driver, Handle};
use krylith_host::Isa;

use super::api::{Any, Api, Description, Runtime};
use super::{WARP, spirv};

/// The architecture of every GPU.
pub(super) const PORTABLE: &str = "spirv";

/// The CPU device's code depends on the processor, and on the driver that made it.
pub(super) fn architecture(device: &Description) -> String {
    match Isa::available().next().filter(|_| device.is_cpu) {
        Some(isa) => format!("cpu-{isa}-{}", device.driver_version()),
        None => PORTABLE.into(),
    }
}

pub(super) struct Device {
    api: &'static Api,
    handle: Handle,
    pub(super) info: DeviceInfo,
}

impl Device {
    pub(super) fn open(number: usize) -> Result<Self> {
        let runtime = Runtime::load()?;
        let api = &runtime.api;
        let device = runtime.describe(number)?;
        let name = device.name();
        let version = Version::parse(&device.driver_version()).unwrap_or(Version(0, 0));
        for (has_it, what) in [
            (device.has_usm, "unified shared memory".into()),
            (device.sub_group_sizes as usize & WARP != 0, format!("sub-groups of {WARP} lanes")),
            (device.largest_work_group >= BLOCK as u64, format!("work-groups of {BLOCK} items")),
        ] {
            ensure!(has_it, UnsupportedArchitecture, "{name} has no {what}");
        }
        let (units, memory) = (device.compute_units as usize, device.memory as usize);
        // A GPU counts its vector engines, of which about eight share their local memory as a
        // multiprocessor's do.
        let multiprocessors = if device.is_cpu { units } else { units.div_ceil(8) };
        let mut info = DeviceInfo::new(
            name,
            architecture(&device),
            WARP,
            multiprocessors,
            memory,
            (version.0, version.1),
        );
        (info.is_cpu, info.has_f64) = (device.is_cpu, device.has_f64);
        // SAFETY: it only stores a handle.
        let handle = Handle(output(|handle| unsafe { api.krylith_open(number, handle) })?);
        Ok(Self { api, handle, info })
    }

    pub(super) fn raw(&self) -> Any {
        self.handle.0
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // SAFETY: this is its last use.
        let _ = unsafe { self.api.krylith_close(self.raw()) };
    }
}

// SAFETY: each method does what its counterpart in CUDA's driver interface does.
#[allow(clippy::undocumented_unsafe_blocks, reason = "all rest on the trait's terms")]
unsafe impl Driver for Device {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    /// SYCL has no current device.
    fn with_current(&self, call: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        call()
    }

    fn free_memory(&self) -> Result<usize> {
        output(|bytes| unsafe { self.api.krylith_free_memory(self.raw(), bytes) })
    }

    fn allocate(&self, bytes: usize) -> Result<*mut u8> {
        output(|address| unsafe { self.api.krylith_allocate(self.raw(), bytes, address) })
    }

    unsafe fn free(&self, address: *mut u8) -> Result<()> {
        unsafe { self.api.krylith_free(self.raw(), address) }
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<*mut u8> {
        output(|address| unsafe { self.api.krylith_allocate_pinned(self.raw(), bytes, address) })
    }

    unsafe fn free_pinned(&self, address: *mut u8) -> Result<()> {
        unsafe { self.free(address) }
    }

    fn create_stream(&self) -> Result<Handle> {
        output(|queue| unsafe { self.api.krylith_create_queue(self.raw(), queue) }).map(Handle)
    }

    unsafe fn destroy_stream(&self, stream: Handle) -> Result<()> {
        unsafe { self.api.krylith_destroy_queue(stream.0) }
    }

    unsafe fn owns_stream(&self, stream: Handle) -> Result<bool> {
        ensure!(
            !stream.0.is_null(),
            Placement,
            "SYCL has no default stream; give the address of a sycl::queue"
        );
        let (mut is_here, mut is_in_order) = (false, false);
        unsafe {
            self.api.krylith_examine_queue(self.raw(), stream.0, &mut is_here, &mut is_in_order)?
        };
        ensure!(is_in_order, Placement, "the queue must have the property in_order");
        Ok(is_here)
    }

    unsafe fn synchronize_stream(&self, stream: Handle) -> Result<()> {
        unsafe { self.api.krylith_wait_for_queue(stream.0) }
    }

    fn create_event(&self) -> Result<Handle> {
        output(|event| unsafe { self.api.krylith_create_event(event) }).map(Handle)
    }

    unsafe fn destroy_event(&self, event: Handle) -> Result<()> {
        unsafe { self.api.krylith_destroy_event(event.0) }
    }

    unsafe fn record_event(&self, event: Handle, stream: Handle) -> Result<()> {
        unsafe { self.api.krylith_record_event(event.0, stream.0) }
    }

    unsafe fn synchronize_event(&self, event: Handle) -> Result<()> {
        unsafe { self.api.krylith_wait_for_event(event.0) }
    }

    unsafe fn wait_for_event(&self, stream: Handle, event: Handle) -> Result<()> {
        unsafe { self.api.krylith_queue_wait(stream.0, event.0) }
    }

    unsafe fn copy(
        &self,
        stream: Handle,
        _: Direction,
        from: *const u8,
        to: *mut u8,
        bytes: usize,
    ) -> Result<()> {
        unsafe { self.api.krylith_copy(stream.0, from, to, bytes) }
    }

    unsafe fn zero(&self, stream: Handle, address: *mut u8, bytes: usize) -> Result<()> {
        unsafe { self.api.krylith_zero(stream.0, address, bytes) }
    }

    unsafe fn load_module(&self, code: &[u8]) -> Result<Handle> {
        let load = match spirv::is_spirv(code) {
            true => ensure_runnable(&self.info, code).map(|()| Api::krylith_load_spirv as Load)?,
            false => Api::krylith_load_translated,
        };
        output(|module| unsafe { load(self.api, self.raw(), code.as_ptr(), code.len(), module) })
            .map(Handle)
    }

    unsafe fn unload_module(&self, module: Handle) -> Result<()> {
        unsafe { self.api.krylith_unload(module.0) }
    }

    unsafe fn function(&self, module: Handle, name: &CStr, sizes: &[usize]) -> Result<Handle> {
        output(|function| unsafe {
            self.api.krylith_function(
                module.0,
                name.as_ptr(),
                sizes.as_ptr(),
                sizes.len(),
                function,
            )
        })
        .map(Handle)
    }

    /// A kernel already has all the shared memory that a launch may ask for.
    unsafe fn launch(
        &self,
        stream: Handle,
        function: Handle,
        (blocks, threads): (u32, u32),
        _: u32,
        arguments: &[*const c_void],
    ) -> Result<()> {
        unsafe {
            self.api.krylith_launch(
                stream.0,
                function.0,
                blocks as usize,
                threads as usize,
                arguments.as_ptr(),
            )
        }
    }
}

type Load = unsafe fn(&Api, Any, *const u8, usize, *mut Any) -> Result<()>;

/// A driver would say only that the build had failed.
fn ensure_runnable(device: &DeviceInfo, code: &[u8]) -> Result<()> {
    ensure!(
        device.has_f64 || !spirv::needs_f64(code),
        Unsupported,
        "{} has no f64, which this kernel uses; work in f32 or Complex32, or choose another space",
        device.name
    );
    Ok(())
}
