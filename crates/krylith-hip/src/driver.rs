//! [`Driver`] on the HIP runtime.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::null_mut;

use krylith_core::{Result, ensure};
use krylith_discovery::output;
use krylith_gpu::{DeviceInfo, Direction, Driver, Handle};

use crate::api::{CopyKind, EVENT_DISABLE_TIMING, Runtime, STREAM_NON_BLOCKING, text_in};

pub(crate) struct Device {
    runtime: &'static Runtime,
    number: c_int,
    info: DeviceInfo,
}

impl Device {
    pub(crate) fn open(number: usize) -> Result<Self> {
        let (runtime, found) = Runtime::load()?;
        let number = number as c_int;
        let properties = runtime.properties(number)?;
        // Code that names no features runs with any.
        let architecture =
            text_in(&properties.architecture).split(':').next().unwrap_or_default().to_owned();
        let warp = properties.warp_size as usize;
        ensure!(
            matches!(warp, 32 | 64),
            UnsupportedArchitecture,
            "{architecture} has wavefronts of {warp} lanes, not 32 or 64"
        );
        let info = DeviceInfo::new(
            text_in(&properties.name),
            architecture,
            warp,
            properties.multiprocessors as usize,
            properties.total_memory,
            (found.version.0, found.version.1),
        );
        Ok(Self { runtime, number, info })
    }

    /// Makes a call with this device current, and leaves the thread as it was.
    fn within<R>(&self, call: impl FnOnce(&Runtime) -> Result<R>) -> Result<R> {
        // SAFETY: both numbers are those of devices.
        unsafe {
            let current = output(|number| self.runtime.hipGetDevice(number))?;
            if current == self.number {
                return call(self.runtime);
            }
            self.runtime.hipSetDevice(self.number)?;
            let outcome = call(self.runtime);
            // That device was current a moment ago, and what `call` made must not be lost.
            let _ = self.runtime.hipSetDevice(current);
            outcome
        }
    }
}

/// Makes the call in `$body` on `$device`. Its arguments are the caller's, who vouches for them.
macro_rules! call {
    ($device:expr, |$hip:ident| $body:expr) => {
        // SAFETY: the contract of `Driver`.
        $device.within(|$hip| unsafe { $body })
    };
}

// SAFETY: each method is HIP's counterpart of the call in CUDA's driver interface.
unsafe impl Driver for Device {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn with_current(&self, call: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        self.within(|_| call())
    }

    fn free_memory(&self) -> Result<usize> {
        call!(self, |hip| output(|free| hip.hipMemGetInfo(free, &mut 0)))
    }

    fn allocate(&self, bytes: usize) -> Result<*mut u8> {
        call!(self, |hip| output(|address| hip.hipMalloc(address, bytes))).map(<*mut c_void>::cast)
    }

    unsafe fn free(&self, address: *mut u8) -> Result<()> {
        call!(self, |hip| hip.hipFree(address.cast()))
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<*mut u8> {
        call!(self, |hip| output(|address| hip.hipHostMalloc(address, bytes, 0)))
            .map(<*mut c_void>::cast)
    }

    unsafe fn free_pinned(&self, address: *mut u8) -> Result<()> {
        call!(self, |hip| hip.hipHostFree(address.cast()))
    }

    fn create_stream(&self) -> Result<Handle> {
        call!(
            self,
            |hip| output(|stream| hip.hipStreamCreateWithFlags(stream, STREAM_NON_BLOCKING))
        )
        .map(Handle)
    }

    unsafe fn destroy_stream(&self, stream: Handle) -> Result<()> {
        call!(self, |hip| hip.hipStreamDestroy(stream.0))
    }

    unsafe fn owns_stream(&self, stream: Handle) -> Result<bool> {
        let owner = call!(self, |hip| output(|number| hip.hipStreamGetDevice(stream.0, number)))?;
        Ok(owner == self.number)
    }

    unsafe fn synchronize_stream(&self, stream: Handle) -> Result<()> {
        call!(self, |hip| hip.hipStreamSynchronize(stream.0))
    }

    fn create_event(&self) -> Result<Handle> {
        call!(self, |hip| output(|event| hip.hipEventCreateWithFlags(event, EVENT_DISABLE_TIMING)))
            .map(Handle)
    }

    unsafe fn destroy_event(&self, event: Handle) -> Result<()> {
        call!(self, |hip| hip.hipEventDestroy(event.0))
    }

    unsafe fn record_event(&self, event: Handle, stream: Handle) -> Result<()> {
        call!(self, |hip| hip.hipEventRecord(event.0, stream.0))
    }

    unsafe fn synchronize_event(&self, event: Handle) -> Result<()> {
        call!(self, |hip| hip.hipEventSynchronize(event.0))
    }

    unsafe fn wait_for_event(&self, stream: Handle, event: Handle) -> Result<()> {
        call!(self, |hip| hip.hipStreamWaitEvent(stream.0, event.0, 0))
    }

    unsafe fn copy(
        &self,
        stream: Handle,
        direction: Direction,
        from: *const u8,
        to: *mut u8,
        bytes: usize,
    ) -> Result<()> {
        let kind = match direction {
            Direction::Upload => CopyKind::HostToDevice,
            Direction::Download => CopyKind::DeviceToHost,
            Direction::Within => CopyKind::DeviceToDevice,
        };
        call!(self, |hip| hip.hipMemcpyAsync(to.cast(), from.cast(), bytes, kind, stream.0))
    }

    unsafe fn zero(&self, stream: Handle, address: *mut u8, bytes: usize) -> Result<()> {
        call!(self, |hip| hip.hipMemsetAsync(address.cast(), 0, bytes, stream.0))
    }

    unsafe fn load_module(&self, code: &[u8]) -> Result<Handle> {
        call!(self, |hip| output(|module| hip.hipModuleLoadData(module, code.as_ptr().cast())))
            .map(Handle)
    }

    unsafe fn unload_module(&self, module: Handle) -> Result<()> {
        call!(self, |hip| hip.hipModuleUnload(module.0))
    }

    unsafe fn function(&self, module: Handle, name: &CStr, _: &[usize]) -> Result<Handle> {
        call!(self, |hip| output(|function| hip.hipModuleGetFunction(
            function,
            module.0,
            name.as_ptr()
        )))
        .map(Handle)
    }

    unsafe fn launch(
        &self,
        stream: Handle,
        function: Handle,
        (blocks, threads): (u32, u32),
        shared_bytes: u32,
        arguments: &[*const c_void],
    ) -> Result<()> {
        let arguments = arguments.as_ptr().cast_mut().cast();
        call!(self, |hip| hip.hipModuleLaunchKernel(
            function.0,
            blocks,
            1,
            1,
            threads,
            1,
            1,
            shared_bytes,
            stream.0,
            arguments,
            null_mut()
        ))
    }
}
