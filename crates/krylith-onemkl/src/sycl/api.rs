//! The SYCL runtime, as the shim of `devices.cpp` and `kernels.cpp` offers it.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::{Mutex, OnceLock, PoisonError};

use krylith_core::{Error, ErrorKind, Result};
use krylith_discovery::components::SYCL_RUNTIME;
use krylith_discovery::{Found, Library, function_table, once, output};

use super::shim::{self, Header, LastMessage, Shim, shim_source};

/// The address of one of the shim's objects.
pub(super) type Any = *mut c_void;

/// The shim's `Description`.
#[repr(C)]
pub(super) struct Description {
    name: [u8; 256],
    driver_version: [u8; 64],
    pub(super) memory: u64,
    pub(super) largest_work_group: u64,
    /// The sum of the powers of two that a sub-group may have for a size.
    pub(super) sub_group_sizes: u32,
    pub(super) compute_units: u32,
    pub(super) is_cpu: bool,
    pub(super) has_f64: bool,
    pub(super) has_usm: bool,
}

impl Description {
    pub(super) fn name(&self) -> String {
        text(&self.name)
    }

    pub(super) fn driver_version(&self) -> String {
        text(&self.driver_version)
    }
}

fn text(field: &[u8]) -> String {
    CStr::from_bytes_until_nul(field).unwrap_or_default().to_string_lossy().trim().into()
}

/// The shim's `Sink`, which appends to a vector.
#[repr(C)]
pub(super) struct Sink<'a> {
    take: unsafe extern "C" fn(&mut Vec<u8>, *const u8, usize),
    target: &'a mut Vec<u8>,
}

impl<'a> Sink<'a> {
    pub(super) fn new(target: &'a mut Vec<u8>) -> Self {
        unsafe extern "C" fn take(target: &mut Vec<u8>, bytes: *const u8, count: usize) {
            if count > 0 {
                // SAFETY: the shim lends that many bytes.
                target.extend_from_slice(unsafe { std::slice::from_raw_parts(bytes, count) });
            }
        }
        Self { take, target }
    }
}

function_table! {
    pub(super) struct Api;
    plain {
        krylith_last_message: LastMessage,
        krylith_services: unsafe extern "C" fn() -> Any,
    }
    checked {
        krylith_device_count(count: *mut usize);
        krylith_describe(number: usize, description: *mut Description);
        krylith_open(number: usize, device: *mut Any);
        krylith_close(device: Any);
        krylith_free_memory(device: Any, bytes: *mut usize);
        krylith_allocate(device: Any, bytes: usize, address: *mut *mut u8);
        krylith_allocate_pinned(device: Any, bytes: usize, address: *mut *mut u8);
        krylith_free(device: Any, address: *mut u8);
        krylith_create_queue(device: Any, queue: *mut Any);
        krylith_destroy_queue(queue: Any);
        krylith_examine_queue(device: Any, queue: Any, is_here: *mut bool, is_in_order: *mut bool);
        krylith_wait_for_queue(queue: Any);
        krylith_create_event(event: *mut Any);
        krylith_destroy_event(event: Any);
        krylith_record_event(event: Any, queue: Any);
        krylith_wait_for_event(event: Any);
        krylith_queue_wait(queue: Any, event: Any);
        krylith_copy(queue: Any, from: *const u8, to: *mut u8, bytes: usize);
        krylith_zero(queue: Any, address: *mut u8, bytes: usize);
        krylith_compile(
            device: Any, source: *const c_char, options: *const *const c_char, count: usize, code: Sink<'_>, log: Sink<'_>,
        );
        krylith_translate(device: Any, spirv: *const u8, bytes: usize, code: Sink<'_>);
        krylith_load_spirv(device: Any, code: *const u8, bytes: usize, module: *mut Any);
        krylith_load_translated(device: Any, code: *const u8, bytes: usize, module: *mut Any);
        krylith_unload(module: Any);
        krylith_function(module: Any, name: *const c_char, sizes: *const usize, count: usize, function: *mut Any);
        krylith_launch(queue: Any, function: Any, blocks: usize, threads: usize, arguments: *const *const c_void);
    }
}

impl Api {
    fn error(&self, call: &str, status: c_int) -> Error {
        shim::error(self.krylith_last_message, call, status, ErrorKind::Device)
    }
}

pub(super) struct Runtime {
    pub(super) api: Api,
    pub(super) found: Found,
}

impl Runtime {
    pub(super) fn load() -> Result<&'static Self> {
        static LOADED: OnceLock<Runtime> = OnceLock::new();
        // So that threads do not each build the shim.
        static LOADING: Mutex<()> = Mutex::new(());
        let _loading = LOADING.lock().unwrap_or_else(PoisonError::into_inner);
        once(&LOADED, || {
            let (library, found) =
                SYCL_RUNTIME.load(Library::file_version, |library, _| Ok(library))?;
            // The runtime and oneMKL seek the last of these by its name alone, and the system's may
            // not know Intel's variables. pip's needs the others, and does not say where they are.
            for name in ["libintlc.so.5", "libimf.so", "libirng.so", "libsvml.so", "libOpenCL.so.1"]
            {
                library.neighbour(name);
            }
            let shim = Shim {
                name: "sycl-shim",
                source: shim_source!("devices.cpp", "kernels.cpp"),
                headers: &[Self::header(&found)],
                libraries: std::slice::from_ref(&found.path),
                search_path: None,
                absence: ErrorKind::MissingCompiler,
            };
            // SAFETY: the table is that of this source.
            let api = unsafe { shim.load(|shim| Api::new(shim))? };
            Ok(Self { api, found })
        })
    }

    /// The header of the runtime that was found.
    pub(super) fn header(found: &Found) -> Header<'_> {
        Header {
            name: "sycl/sycl.hpp",
            beside: &found.path,
            remedy: "install the DPC++ compiler, or pip's intel-sycl-rt, which have the headers",
        }
    }

    pub(super) fn device_count(&self) -> Result<usize> {
        // SAFETY: it only stores a number.
        let count = output(|count| unsafe { self.api.krylith_device_count(count) });
        count.map_err(|error| error.within("cannot list the devices; check ONEAPI_DEVICE_SELECTOR"))
    }

    pub(super) fn describe(&self, number: usize) -> Result<Description> {
        // SAFETY: zeros are a valid description, and the shim checks the number.
        unsafe {
            let mut description = std::mem::zeroed();
            self.api.krylith_describe(number, &mut description).map(|()| description)
        }
    }
}
