//! [`Driver`] on a device's primary context, which the runtime interface and cudarc use too.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::null_mut;

use krylith_core::Result;
use krylith_discovery::output;
use krylith_gpu::{DeviceInfo, Direction, Driver, Handle};

use crate::api::types::{CUdevice, CUdevice_attribute, CUdeviceptr};
use crate::api::{Api, EVENT_DISABLE_TIMING, STREAM_NON_BLOCKING};

pub(crate) struct Context {
    api: &'static Api,
    device: CUdevice,
    context: Handle,
    info: DeviceInfo,
}

fn handle<T>(pointer: *mut T) -> Handle {
    Handle(pointer.cast())
}

fn on_device(address: *const u8) -> CUdeviceptr {
    address.addr() as CUdeviceptr
}

impl Context {
    pub(crate) fn open(number: usize) -> Result<Self> {
        let (api, driver) = Api::load()?;
        let mut name = [0u8; 256];
        // SAFETY: counting the devices initialised the driver, and each output has the room stated.
        unsafe {
            let device = output(|device| api.cuDeviceGet(device, number as c_int))?;
            let attribute =
                |attribute| output(|value| api.cuDeviceGetAttribute(value, attribute, device));
            api.cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int - 1, device)?;
            let info = DeviceInfo::new(
                CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
                format!("sm_{}", api.capability(number)?),
                crate::WARP,
                attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
                output(|bytes| api.cuDeviceTotalMem_v2(bytes, device))?,
                (driver.version.0, driver.version.1),
            );
            let context = handle(output(|context| api.cuDevicePrimaryCtxRetain(context, device))?);
            Ok(Self { api, device, context, info })
        }
    }

    /// Makes a call with this context current, and leaves the thread as it was.
    fn within<R>(&self, call: impl FnOnce(&Api) -> Result<R>) -> Result<R> {
        let api = self.api;
        // SAFETY: the context is retained, and what is pushed is popped.
        unsafe {
            if handle(output(|current| api.cuCtxGetCurrent(current))?) == self.context {
                return call(api);
            }
            api.cuCtxPushCurrent_v2(self.context.0.cast())?;
            let outcome = call(api);
            // This cannot fail after a push, and what `call` made must not be lost.
            let _ = output(|popped| api.cuCtxPopCurrent_v2(popped));
            outcome
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: this matches the retain in `open`.
        let _ = unsafe { self.api.cuDevicePrimaryCtxRelease_v2(self.device) };
    }
}

/// Makes the calls in `$body` within `$context`. Their arguments are the caller's, who vouches for
/// them.
macro_rules! call {
    ($context:expr, |$api:ident| $body:expr) => {
        // SAFETY: the contract of `Driver`.
        $context.within(|$api| unsafe { $body })
    };
}

// SAFETY: each method is its counterpart in the driver interface.
unsafe impl Driver for Context {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn with_current(&self, call: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        self.within(|_| call())
    }

    fn free_memory(&self) -> Result<usize> {
        call!(self, |api| output(|free| api.cuMemGetInfo_v2(free, &mut 0)))
    }

    fn allocate(&self, bytes: usize) -> Result<*mut u8> {
        let address = call!(self, |api| output(|address| api.cuMemAlloc_v2(address, bytes)))?;
        Ok(std::ptr::without_provenance_mut(address as usize))
    }

    unsafe fn free(&self, address: *mut u8) -> Result<()> {
        call!(self, |api| api.cuMemFree_v2(on_device(address)))
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<*mut u8> {
        call!(self, |api| output(|address| api.cuMemHostAlloc(address, bytes, 0)))
            .map(<*mut c_void>::cast)
    }

    unsafe fn free_pinned(&self, address: *mut u8) -> Result<()> {
        call!(self, |api| api.cuMemFreeHost(address.cast()))
    }

    fn create_stream(&self) -> Result<Handle> {
        call!(self, |api| output(|stream| api.cuStreamCreate(stream, STREAM_NON_BLOCKING)))
            .map(handle)
    }

    unsafe fn destroy_stream(&self, stream: Handle) -> Result<()> {
        call!(self, |api| api.cuStreamDestroy_v2(stream.0.cast()))
    }

    unsafe fn owns_stream(&self, stream: Handle) -> Result<bool> {
        let owner =
            call!(self, |api| output(|context| api.cuStreamGetCtx(stream.0.cast(), context)))?;
        Ok(handle(owner) == self.context)
    }

    unsafe fn synchronize_stream(&self, stream: Handle) -> Result<()> {
        call!(self, |api| api.cuStreamSynchronize(stream.0.cast()))
    }

    fn create_event(&self) -> Result<Handle> {
        call!(self, |api| output(|event| api.cuEventCreate(event, EVENT_DISABLE_TIMING)))
            .map(handle)
    }

    unsafe fn destroy_event(&self, event: Handle) -> Result<()> {
        call!(self, |api| api.cuEventDestroy_v2(event.0.cast()))
    }

    unsafe fn record_event(&self, event: Handle, stream: Handle) -> Result<()> {
        call!(self, |api| api.cuEventRecord(event.0.cast(), stream.0.cast()))
    }

    unsafe fn synchronize_event(&self, event: Handle) -> Result<()> {
        call!(self, |api| api.cuEventSynchronize(event.0.cast()))
    }

    unsafe fn wait_for_event(&self, stream: Handle, event: Handle) -> Result<()> {
        call!(self, |api| api.cuStreamWaitEvent(stream.0.cast(), event.0.cast(), 0))
    }

    unsafe fn copy(
        &self,
        stream: Handle,
        direction: Direction,
        from: *const u8,
        to: *mut u8,
        bytes: usize,
    ) -> Result<()> {
        let stream = stream.0.cast();
        call!(self, |api| match direction {
            Direction::Upload =>
                api.cuMemcpyHtoDAsync_v2(on_device(to), from.cast(), bytes, stream),
            Direction::Download =>
                api.cuMemcpyDtoHAsync_v2(to.cast(), on_device(from), bytes, stream),
            Direction::Within =>
                api.cuMemcpyDtoDAsync_v2(on_device(to), on_device(from), bytes, stream),
        })
    }

    unsafe fn zero(&self, stream: Handle, address: *mut u8, bytes: usize) -> Result<()> {
        call!(self, |api| api.cuMemsetD8Async(on_device(address), 0, bytes, stream.0.cast()))
    }

    unsafe fn load_module(&self, code: &[u8]) -> Result<Handle> {
        call!(self, |api| output(|module| api.cuModuleLoadData(module, code.as_ptr().cast())))
            .map(handle)
    }

    unsafe fn unload_module(&self, module: Handle) -> Result<()> {
        call!(self, |api| api.cuModuleUnload(module.0.cast()))
    }

    unsafe fn function(&self, module: Handle, name: &CStr, _: &[usize]) -> Result<Handle> {
        call!(self, |api| output(|function| api.cuModuleGetFunction(
            function,
            module.0.cast(),
            name.as_ptr()
        )))
        .map(handle)
    }

    unsafe fn launch(
        &self,
        stream: Handle,
        function: Handle,
        (blocks, threads): (u32, u32),
        shared_bytes: u32,
        arguments: &[*const c_void],
    ) -> Result<()> {
        let (function, stream) = (function.0.cast(), stream.0.cast());
        let arguments = arguments.as_ptr().cast_mut().cast();
        call!(self, |api| api.cuLaunchKernel(
            function,
            blocks,
            1,
            1,
            threads,
            1,
            1,
            shared_bytes,
            stream,
            arguments,
            null_mut()
        ))
    }
}
