//! Stand-ins for NVIDIA's and AMD's BLAS, sparse, solver and profiler libraries.
//!
//! Their arithmetic is plain loops. What they are for is to refuse a caller that breaks the rules.

#![allow(non_snake_case, reason = "as in the vendors' headers")]

mod call;
mod dense;
mod level1;
mod matrices;
mod names;
mod numbers;
mod solvers;
mod sparse;
mod tensile;
mod textbook;

use std::collections::HashMap;
use std::ffi::{c_char, c_int};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, MutexGuard};

use self::numbers::{C, D, Kind, S, Z};
use crate::config::CONFIG;
use crate::control::{Counter, count};
use crate::machine::{Device, Handle};
use crate::{Failure, Outcome, cuda, deliver, export, hip};

/// What every routine asks for. It is more than the pool would hand out for a shorter request.
const BUFFER_BYTES: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Maker {
    Nvidia,
    Amd,
}

impl Maker {
    fn pick<T>(self, nvidia: T, amd: T) -> T {
        if self == Self::Nvidia { nvidia } else { amd }
    }

    fn current(self) -> Outcome<Device> {
        if self == Self::Nvidia { cuda::current() } else { Ok(hip::current()) }
    }
}

/// The scalar type of a library's code.
fn kind(maker: Maker, code: c_int) -> Outcome<Kind> {
    let mut known = maker.pick([0, 1, 4, 5], [151, 152, 154, 155]).into_iter().zip([S, D, C, Z]);
    known.find(|&(known, _)| known == code).map(|(_, kind)| kind).ok_or(Failure::InvalidValue)
}

/// What a library's handle knows. Nothing is assumed that the caller has not set.
#[derive(Clone, Copy)]
struct Session {
    library: &'static str,
    maker: Maker,
    device: Device,
    stream: Option<Handle>,
    has_host_scalars: bool,
    allows_atomics: bool,
}

#[derive(Clone, Copy)]
enum Object {
    Session(Session),
    Matrix(sparse::Matrix),
    Dense(sparse::Dense),
    Spmv(sparse::SpmvInputs),
    /// A descriptor that has only a kind.
    Opaque(&'static str),
}

fn objects() -> MutexGuard<'static, HashMap<Handle, Object>> {
    static OBJECTS: LazyLock<Mutex<HashMap<Handle, Object>>> = LazyLock::new(Mutex::default);
    OBJECTS.lock().unwrap()
}

/// The handles and descriptors that have not been destroyed.
pub(crate) fn live_objects() -> usize {
    objects().len()
}

fn add(object: Object) -> Handle {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    count(Counter::Descriptors);
    let handle = 16 * NEXT.fetch_add(1, Relaxed) + 8;
    objects().insert(handle, object);
    handle
}

/// Reads or changes an object of one kind.
macro_rules! with_object {
    ($kind:ident, $handle:expr, |$object:pat_param| $body:expr) => {
        match $crate::libraries::objects().get_mut(&$handle) {
            Some($crate::libraries::Object::$kind($object)) => Ok($body),
            _ => Err($crate::Failure::InvalidHandle),
        }
    };
}

macro_rules! destroy {
    ($kind:ident, $handle:expr) => {{ $crate::libraries::with_object!($kind, $handle, |_| ()) }
        .map(|()| _ = $crate::libraries::objects().remove(&$handle))};
}

use {destroy, with_object};

fn require(holds: bool) -> Outcome {
    holds.then_some(()).ok_or(Failure::InvalidValue)
}

impl Session {
    /// A handle of `library`'s that is ready for work, with its stream.
    fn ready(handle: Handle, library: &str) -> Outcome<(Self, Handle)> {
        let session: Self = { with_object!(Session, handle, |session| *session) }?;
        require(session.library == library && session.has_host_scalars && !session.allows_atomics)?;
        require(session.maker.current()?.0 == session.device.0)?;
        count(Counter::LibraryCalls);
        Ok((session, session.stream.ok_or(Failure::InvalidValue)?))
    }
}

macro_rules! sessions {
    ($($library:literal $maker:ident: $create:ident $destroy:ident $set_stream:ident $($set_pointer_mode:ident)?;)*) => {
        export! {$(
            fn $create(handle: *mut Handle) {
                let (maker, allows_atomics) = (Maker::$maker, $library == "rocblas");
                let session = Session { library: $library, maker, device: maker.current()?, stream: None, has_host_scalars: matches!($library, "cusolver" | "cudss"), allows_atomics };
                deliver(handle, add(Object::Session(session)))
            }
            #[spared] fn $destroy(handle: Handle) { destroy!(Session, handle) }
            fn $set_stream(handle: Handle, stream: Handle) { with_object!(Session, handle, |session| session.stream = Some(stream)) }
            $(fn $set_pointer_mode(handle: Handle, mode: c_int) { with_object!(Session, handle, |session| session.has_host_scalars = mode == 0) })?
        )*}
    };
}

sessions! {
    "cublas" Nvidia: cublasCreate_v2 cublasDestroy_v2 cublasSetStream_v2 cublasSetPointerMode_v2;
    "cusparse" Nvidia: cusparseCreate cusparseDestroy cusparseSetStream cusparseSetPointerMode;
    "cusolver" Nvidia: cusolverDnCreate cusolverDnDestroy cusolverDnSetStream;
    "cudss" Nvidia: cudssCreate cudssDestroy cudssSetStream;
    "rocblas" Amd: rocblas_create_handle rocblas_destroy_handle rocblas_set_stream rocblas_set_pointer_mode;
    "rocsparse" Amd: rocsparse_create_handle rocsparse_destroy_handle rocsparse_set_stream rocsparse_set_pointer_mode;
}

export! {
    fn rocblas_set_atomics_mode(handle: Handle, mode: c_int) { with_object!(Session, handle, |session| session.allows_atomics = mode != 0) }
    #[spared] fn cublasGetProperty(which: c_int, value: *mut c_int) { deliver(value, if which == 0 { CONFIG.toolkit() } else { 0 }) }
    #[spared] fn cusolverGetProperty(which: c_int, value: *mut c_int) { deliver(value, if which == 0 { CONFIG.toolkit() - 1 } else { 4 }) }
    #[spared] fn cudssGetProperty(which: c_int, value: *mut c_int) { deliver(value, c_int::from(which == 0)) }
    #[spared] fn cusparseGetProperty(which: c_int, value: *mut c_int) { deliver(value, if which == 0 { 12 } else { 2 * CONFIG.toolkit() - 19 }) }
}

macro_rules! texts {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(status: c_int) -> *const c_char {
            crate::machine::describe(status)
        }
    )*};
}

texts!(cublasGetStatusString cusparseGetErrorString rocblas_status_to_string);

macro_rules! ranges {
    ($($push:ident $pop:ident;)*) => {
        export! {$(
            #[spared] fn $push(name: *const c_char) {
                require(std::ffi::CStr::from_ptr(name).to_bytes().starts_with(b"krylith ")).map(|()| count(Counter::RangesOpened))
            }
            #[spared] fn $pop() {
                count(Counter::RangesClosed);
                Ok(())
            }
        )*}
    };
}

ranges! {
    nvtxRangePushA nvtxRangePop;
    roctxRangePushA roctxRangePop;
}
