//! The part of `cuda.h` that krylith uses. It is the same in CUDA 12 and 13.
//!
//! The tests compile this crate with cudarc's types in place of those here, and compare every
//! signature and constant with cudarc's, which are generated from the header.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

#[cfg(test)]
pub(crate) use cudarc::driver::sys as types;
use krylith_core::{Error, ErrorKind, Result, ensure};
use krylith_discovery::components::NVIDIA_DRIVER;
use krylith_discovery::{Found, Library, Version, function_table, once, output, text_at};

#[cfg(not(test))]
pub(crate) use self::own_types as types;
use self::types::*;

#[allow(non_camel_case_types, reason = "as in the header")]
#[cfg_attr(test, allow(dead_code, reason = "cudarc's stand in for them"))]
pub(crate) mod own_types {
    use std::ffi::{c_int, c_void};

    pub(crate) type CUdevice = c_int;
    pub(crate) type CUdeviceptr = u64;
    pub(crate) type CUcontext = *mut c_void;
    pub(crate) type CUstream = *mut c_void;
    pub(crate) type CUevent = *mut c_void;
    pub(crate) type CUmodule = *mut c_void;
    pub(crate) type CUfunction = *mut c_void;

    #[repr(u32)]
    pub(crate) enum CUdevice_attribute {
        CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
    }
}

pub(crate) const STREAM_NON_BLOCKING: c_uint = 1;
pub(crate) const EVENT_DISABLE_TIMING: c_uint = 2;

const OUT_OF_MEMORY: c_int = 2;
const NO_DEVICE: c_int = 100;
const NO_BINARY_FOR_GPU: c_int = 209;
const UNSUPPORTED_PTX_VERSION: c_int = 222;

type Address = *mut c_void;

macro_rules! calls {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        function_table! {
            pub(crate) struct Api;
            plain { cuGetErrorString: unsafe extern "C" fn(c_int, *mut *const c_char) -> c_int, }
            checked { $($name($($argument: $type),*);)* }
        }

        $(#[cfg(test)] const _: unsafe fn($($type),*) -> CUresult = types::$name;)*
    };
}

calls! {
    cuInit(flags: u32);
    cuDeviceGetCount(count: *mut c_int);
    cuDeviceGet(device: *mut CUdevice, number: c_int);
    cuDeviceGetName(name: *mut c_char, len: c_int, device: CUdevice);
    cuDeviceGetAttribute(value: *mut c_int, attribute: CUdevice_attribute, device: CUdevice);
    cuDeviceTotalMem_v2(bytes: *mut usize, device: CUdevice);
    cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    cuDevicePrimaryCtxRelease_v2(device: CUdevice);
    cuCtxGetCurrent(context: *mut CUcontext);
    cuCtxPushCurrent_v2(context: CUcontext);
    cuCtxPopCurrent_v2(context: *mut CUcontext);
    cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    cuMemAlloc_v2(address: *mut CUdeviceptr, bytes: usize);
    cuMemFree_v2(address: CUdeviceptr);
    cuMemHostAlloc(address: *mut Address, bytes: usize, flags: u32);
    cuMemFreeHost(address: Address);
    cuStreamCreate(stream: *mut CUstream, flags: u32);
    cuStreamDestroy_v2(stream: CUstream);
    cuStreamGetCtx(stream: CUstream, context: *mut CUcontext);
    cuStreamSynchronize(stream: CUstream);
    cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: u32);
    cuEventCreate(event: *mut CUevent, flags: u32);
    cuEventDestroy_v2(event: CUevent);
    cuEventRecord(event: CUevent, stream: CUstream);
    cuEventSynchronize(event: CUevent);
    cuMemcpyHtoDAsync_v2(to: CUdeviceptr, from: *const c_void, bytes: usize, stream: CUstream);
    cuMemcpyDtoHAsync_v2(to: Address, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemcpyDtoDAsync_v2(to: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuMemsetD8Async(address: CUdeviceptr, value: u8, bytes: usize, stream: CUstream);
    cuModuleLoadData(module: *mut CUmodule, image: *const c_void);
    cuModuleUnload(module: CUmodule);
    cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    cuLaunchKernel(
        function: CUfunction, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared_bytes: u32, stream: CUstream, arguments: *mut Address, extra: *mut Address
    );
}

fn cannot_start(error: Error) -> Error {
    Error::new(ErrorKind::MissingDriver, format!("the NVIDIA driver cannot start: {error}"))
}

/// The newest version of CUDA that a driver supports.
fn version(library: &Library) -> Result<Version> {
    let mut code: c_int = 0;
    // SAFETY: this is its signature, and it needs no initialised driver.
    let status = unsafe {
        library.function::<unsafe extern "C" fn(*mut c_int) -> c_int>("cuDriverGetVersion")?(
            &mut code,
        )
    };
    // The toolkit's stub, for one, refuses.
    ensure!(
        status == 0,
        MissingDriver,
        "{} does not tell its version (CUDA error {status})",
        library.path().display()
    );
    Ok(Version(code as u32 / 1000, code as u32 % 1000 / 10))
}

impl Api {
    pub(crate) fn load() -> Result<&'static (Self, Found)> {
        static LOADED: OnceLock<(Api, Found)> = OnceLock::new();
        // SAFETY: these are the header's signatures.
        once(&LOADED, || NVIDIA_DRIVER.load(version, |library, _| unsafe { Self::new(&library) }))
    }

    pub(crate) fn device_count(&self) -> Result<usize> {
        // SAFETY: the driver may be initialised any number of times.
        match unsafe { self.cuInit(0).and_then(|()| output(|count| self.cuDeviceGetCount(count))) }
        {
            Ok(count) => Ok(count.max(0) as usize),
            Err(error) if error.kind() == ErrorKind::NoDevice => Ok(0),
            Err(error) => Err(cannot_start(error)),
        }
    }

    /// A device's compute capability, such as 90. The devices must have been counted.
    pub(crate) fn capability(&self, number: usize) -> Result<c_int> {
        // SAFETY: each output is an integer.
        unsafe {
            let device = output(|device| self.cuDeviceGet(device, number as c_int))?;
            let attribute =
                |attribute| output(|value| self.cuDeviceGetAttribute(value, attribute, device));
            let major =
                attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
            let minor =
                attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
            Ok(10 * major + minor)
        }
    }

    #[cold]
    fn error(&self, call: &str, status: c_int) -> Error {
        let kind = match status {
            OUT_OF_MEMORY => ErrorKind::OutOfMemory,
            NO_DEVICE => ErrorKind::NoDevice,
            NO_BINARY_FOR_GPU | UNSUPPORTED_PTX_VERSION => ErrorKind::UnsupportedArchitecture,
            _ => ErrorKind::Device,
        };
        let mut text = std::ptr::null();
        // SAFETY: the driver stores either null or a static string.
        let text = unsafe {
            (self.cuGetErrorString)(status, &mut text);
            text_at(text)
        };
        Error::new(kind, format!("{call} failed: {text} (CUDA error {status})"))
    }
}

#[test]
fn constants_and_types_are_cudarcs() {
    macro_rules! attributes {
        ($($name:ident),*) => { $(assert_eq!(own_types::CUdevice_attribute::$name as u32, CUdevice_attribute::$name as u32);)* };
    }
    macro_rules! sizes {
        ($($name:ident),*) => { $(assert_eq!(size_of::<own_types::$name>(), size_of::<$name>());)* };
    }
    attributes!(
        CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR
    );
    sizes!(
        CUdevice,
        CUdeviceptr,
        CUcontext,
        CUstream,
        CUevent,
        CUmodule,
        CUfunction,
        CUdevice_attribute
    );
    assert_eq!(STREAM_NON_BLOCKING, CUstream_flags::CU_STREAM_NON_BLOCKING as c_uint);
    assert_eq!(EVENT_DISABLE_TIMING, CUevent_flags::CU_EVENT_DISABLE_TIMING as c_uint);
    for (ours, theirs) in [
        (OUT_OF_MEMORY, CUresult::CUDA_ERROR_OUT_OF_MEMORY),
        (NO_DEVICE, CUresult::CUDA_ERROR_NO_DEVICE),
        (NO_BINARY_FOR_GPU, CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU),
        (UNSUPPORTED_PTX_VERSION, CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION),
    ] {
        assert_eq!(ours, theirs as c_int);
    }
}
