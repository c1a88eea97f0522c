//! The part of `hip_runtime_api.h` that krylith uses. It is the same from ROCm 6 on.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::mem::MaybeUninit;
use std::sync::OnceLock;

use krylith_core::{Error, ErrorKind, Result};
use krylith_discovery::components::HIP_RUNTIME;
use krylith_discovery::{
    Component, Found, Library, Version, function_table, once, output, text_at,
};

pub(crate) const STREAM_NON_BLOCKING: c_uint = 1;
pub(crate) const EVENT_DISABLE_TIMING: c_uint = 2;

/// `hipMemcpyKind`.
#[repr(C)]
pub(crate) enum CopyKind {
    HostToDevice = 1,
    DeviceToHost = 2,
    DeviceToDevice = 3,
}

/// `hipDeviceProp_tR0600`, with the fields that are not needed as gaps.
#[repr(C)]
pub(crate) struct Properties {
    pub(crate) name: [u8; 256],
    _identifiers: [u8; 32],
    pub(crate) total_memory: usize,
    _block_limits: [u8; 12],
    pub(crate) warp_size: c_int,
    _thread_limits: [u8; 24],
    /// The most blocks in a grid, along each axis.
    pub(crate) most_blocks: [c_int; 3],
    _clocks_and_textures: [u8; 40],
    pub(crate) multiprocessors: c_int,
    _features: [u8; 768],
    /// With its features, such as `gfx90a:sramecc+:xnack-`.
    pub(crate) architecture: [u8; 256],
    _rest: [u8; 56],
}

const _: () = {
    use std::mem::offset_of;
    assert!(size_of::<Properties>() == 1472 && offset_of!(Properties, architecture) == 1160);
    assert!(offset_of!(Properties, most_blocks) == 336);
    assert!(
        offset_of!(Properties, warp_size) == 308 && offset_of!(Properties, multiprocessors) == 388
    );
};

/// One of the texts in [`Properties`].
pub(crate) fn text_in(field: &[u8]) -> String {
    CStr::from_bytes_until_nul(field).unwrap_or_default().to_string_lossy().into()
}

/// Any stream, event, module, function or address.
type Pointer = *mut c_void;

function_table! {
    pub(crate) struct Runtime;
    plain {
        hipGetErrorString: unsafe extern "C" fn(c_int) -> *const c_char,
        hipGetLastError: unsafe extern "C" fn() -> c_int,
    }
    checked {
        hipGetDeviceCount(count: *mut c_int);
        hipGetDevice(number: *mut c_int);
        hipSetDevice(number: c_int);
        hipGetDevicePropertiesR0600(properties: *mut Properties, number: c_int);
        hipMemGetInfo(free: *mut usize, total: *mut usize);
        hipMalloc(address: *mut Pointer, bytes: usize);
        hipFree(address: Pointer);
        hipHostMalloc(address: *mut Pointer, bytes: usize, flags: c_uint);
        hipHostFree(address: Pointer);
        hipStreamCreateWithFlags(stream: *mut Pointer, flags: c_uint);
        hipStreamDestroy(stream: Pointer);
        hipStreamGetDevice(stream: Pointer, number: *mut c_int);
        hipStreamSynchronize(stream: Pointer);
        hipStreamWaitEvent(stream: Pointer, event: Pointer, flags: c_uint);
        hipEventCreateWithFlags(event: *mut Pointer, flags: c_uint);
        hipEventDestroy(event: Pointer);
        hipEventRecord(event: Pointer, stream: Pointer);
        hipEventSynchronize(event: Pointer);
        hipMemcpyAsync(to: Pointer, from: *const c_void, bytes: usize, kind: CopyKind, stream: Pointer);
        hipMemsetAsync(address: Pointer, value: c_int, bytes: usize, stream: Pointer);
        hipModuleLoadData(module: *mut Pointer, image: *const c_void);
        hipModuleUnload(module: Pointer);
        hipModuleGetFunction(function: *mut Pointer, module: Pointer, name: *const c_char);
        hipModuleLaunchKernel(
            function: Pointer, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint, block_x: c_uint, block_y: c_uint,
            block_z: c_uint, shared_bytes: c_uint, stream: Pointer, arguments: *mut Pointer, extra: *mut Pointer
        );
    }
}

/// Refuses a library from another major version of ROCm than the runtime's, if there is a runtime.
/// It would bring a second runtime into the process.
pub(crate) fn ensure_same_rocm(
    component: &Component,
    library: &Library,
    version: Version,
    rocm: u32,
) -> Result<()> {
    let Ok((_, runtime)) = Runtime::load() else { return Ok(()) };
    let versions =
        format!("the HIP runtime: it is from ROCm {rocm}, and the runtime is {}", runtime.version);
    // ROCm 10 has the binary interface of ROCm 7.
    let interface = if runtime.version.0 == 10 { 7 } else { runtime.version.0 };
    component.ensure_matches(library, version, rocm == interface, &versions)
}

/// Refuses a library that is linked to another HIP runtime than ours, for one whose name does not
/// tell.
#[cfg(any(feature = "rocsparse", feature = "rocsolver"))]
pub(crate) fn ensure_same_runtime(
    component: &Component,
    library: &Library,
    version: Version,
) -> Result<()> {
    // SAFETY: that is its signature. The search covers the libraries that this one is linked to.
    let theirs = unsafe { library.function::<unsafe extern "C" fn() -> c_int>("hipGetLastError") };
    let (Ok((ours, runtime)), Ok(theirs)) = (Runtime::load(), theirs) else { return Ok(()) };
    let versions = format!("the HIP runtime {}: it is linked to another", runtime.version);
    component.ensure_matches(
        library,
        version,
        std::ptr::fn_addr_eq(ours.hipGetLastError, theirs),
        &versions,
    )
}

/// The version of the runtime, or without one the oldest. rocSPARSE's and rocSOLVER's own files do
/// not tell theirs.
#[cfg(any(feature = "rocsparse", feature = "rocsolver"))]
pub(crate) fn rocm_version() -> Version {
    Runtime::load().map_or(HIP_RUNTIME.minimum, |(_, runtime)| runtime.version)
}

fn version(library: &Library) -> Result<Version> {
    let mut code: c_int = 0;
    // SAFETY: the header declares this signature.
    let status = unsafe {
        library.function::<unsafe extern "C" fn(*mut c_int) -> c_int>("hipRuntimeGetVersion")?(
            &mut code,
        )
    };
    // Some runtimes tell nothing while they have no device.
    if status == 0 {
        Ok(Version(code as u32 / 10_000_000, code as u32 / 100_000 % 100))
    } else {
        library.file_version()
    }
}

impl Runtime {
    pub(crate) fn load() -> Result<&'static (Self, Found)> {
        static LOADED: OnceLock<(Runtime, Found)> = OnceLock::new();
        // SAFETY: these are the header's signatures.
        once(&LOADED, || HIP_RUNTIME.load(version, |library, _| unsafe { Self::new(&library) }))
    }

    pub(crate) fn device_count(&self) -> Result<usize> {
        // SAFETY: the output is an integer. The first call initialises the runtime.
        match output(|count| unsafe { self.hipGetDeviceCount(count) }) {
            Ok(count) => Ok(count.max(0) as usize),
            Err(error) if error.kind() == ErrorKind::NoDevice => Ok(0),
            Err(error) => Err(Error::new(
                ErrorKind::MissingDriver,
                format!("the HIP runtime cannot start: {error}"),
            )),
        }
    }

    pub(crate) fn properties(&self, number: c_int) -> Result<Properties> {
        let mut properties = MaybeUninit::<Properties>::zeroed();
        // SAFETY: the struct has the header's size, and any bytes are valid in it.
        unsafe {
            self.hipGetDevicePropertiesR0600(properties.as_mut_ptr(), number)?;
            Ok(properties.assume_init())
        }
    }

    #[cold]
    fn error(&self, call: &str, status: c_int) -> Error {
        let kind = match status {
            2 => ErrorKind::OutOfMemory,
            100 => ErrorKind::NoDevice,
            209 => ErrorKind::UnsupportedArchitecture,
            _ => ErrorKind::Device,
        };
        // SAFETY: every status has a static string. Clearing the thread's last error keeps ours
        // from the checks in the user's own HIP code.
        let text = unsafe {
            (self.hipGetLastError)();
            text_at((self.hipGetErrorString)(status))
        };
        Error::new(kind, format!("{call} failed: {text} (HIP error {status})"))
    }
}
