//! A GPU for tests: one shared library that stands in for the CUDA driver, the HIP runtime, their
//! compilers and their libraries. krylith's own drivers load it when a test puts it in their way
//! under those names.
//!
//! It is strict where hardware is forgiving:
//!
//! - A stream does nothing until somebody waits for it, so a missing wait shows.
//! - Memory starts out as NaNs, ends at a guard page, and is gone the moment that it is freed.
//! - Each lane is a fiber, and only meets others where the source says so.
//! - Every call checks the current device, and every object is counted until it is released.
//!
//! It shows nothing about speed, nor about a real device's memory ordering. [`config`] lists its
//! settings.

#![cfg(target_os = "linux")]

mod compiler;
mod config;
mod control;
mod cuda;
mod grid;
mod hip;
mod libraries;
mod machine;
mod memory;
mod module;
mod rtc;
mod stream;

/// A failure, by the number that CUDA and HIP both have for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Failure {
    InvalidValue = 1,
    OutOfMemory = 2,
    /// It is cuDSS's alone.
    NotSupported = 4,
    NoDevice = 100,
    InvalidDevice = 101,
    InvalidImage = 200,
    InvalidContext = 201,
    NoBinary = 209,
    InvalidHandle = 400,
    NotFound = 500,
    LaunchFailed = 719,
    Unknown = 999,
}

type Outcome<T = ()> = Result<T, Failure>;

/// Exports C functions that return a status. Each may be failed on request, unless it is spared:
/// those that release something, or that only touch the calling thread's own state.
macro_rules! export {
    ($($(#[$spared:ident])? fn $name:ident($($argument:ident: $type:ty),* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> std::ffi::c_int {
            #[allow(unused_unsafe, reason = "some bodies need none")]
            // SAFETY: the caller keeps to the vendor's contract for this function.
            let body = || -> $crate::Outcome { unsafe { $body } };
            let spared: &[&str] = &[$(stringify!($spared))?];
            let outcome = $crate::control::unless_failed(stringify!($name), !spared.is_empty(), body);
            outcome.map_or_else(|failure| failure as std::ffi::c_int, |()| 0)
        }
    )*};
}

use export;

/// Delivers a result through a pointer.
///
/// # Safety
///
/// `place` must be null or valid.
unsafe fn deliver<T>(place: *mut T, value: T) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe { place.as_mut() }.map(|place| *place = value).ok_or(Failure::InvalidValue)
}

/// Writes as much of a text as fits, with a NUL.
///
/// # Safety
///
/// `place` must have room for `room` bytes, which is not zero.
unsafe fn deliver_text(place: *mut u8, room: usize, text: &str) {
    let len = text.len().min(room - 1);
    // SAFETY: the caller's promise.
    unsafe {
        place.copy_from(text.as_ptr(), len);
        place.add(len).write(0);
    }
}
