//! Tests that count the emulator's calls, fail them, or change the machine that it shows.

mod budgets;
mod cache;
mod command;
mod counting;
mod failures;
mod installations;
mod libraries;
mod library_faults;
mod planted_bugs;
mod policies;
mod written_in_rust;

use std::ffi::{CStr, c_char};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use libloading::Library;

use crate::processes::{assert_passed, role, text_of};

fn library_path() -> PathBuf {
    env::var_os("KRYLITH_EMULATOR_LIBRARY").expect("this test needs the emulator").into()
}

/// One of the emulator's own functions. The library is the one that the drivers load.
///
/// # Safety
///
/// `F` must be the function's type.
unsafe fn control<F: Copy>(name: &str) -> F {
    // SAFETY: the caller's promise. The library is never unloaded.
    unsafe { *Box::leak(Box::new(Library::new(library_path()).unwrap())).get(name).unwrap() }
}

/// A count of this thread's calls, or of the process's `objects`.
fn count(what: &CStr) -> u64 {
    // SAFETY: that is its type, and it takes a C string.
    unsafe {
        control::<unsafe extern "C" fn(*const c_char) -> u64>("emulator_count")(what.as_ptr())
    }
}

/// How much a count rose during a call.
fn counting<R>(what: &CStr, call: impl FnOnce() -> R) -> (R, u64) {
    let before = count(what);
    (call(), count(what) - before)
}

/// Lets this many of the thread's calls succeed, and fails the next, or with `lasts` all that
/// follow.
fn fail_after(calls: Option<u64>, lasts: bool) {
    // SAFETY: that is its type.
    let set = unsafe { control::<extern "C" fn(i64, bool)>("emulator_fail_after") };
    set(calls.map_or(-1, |calls| calls as i64), lasts);
}

/// The current test again, in a process of its own, on a machine with some settings changed.
fn child(role: &str, settings: &str) -> Command {
    let mut command = crate::processes::child(role);
    command.env_remove("KRYLITH_EMULATOR_LOG");
    command
        .env("KRYLITH_EMULATOR", format!("{},{settings}", env::var("KRYLITH_EMULATOR").unwrap()));
    command
}

/// Runs `body` in a process of its own, where nothing else is counted and nothing is open yet.
fn alone(settings: &str, body: impl FnOnce() -> krylith::Result<()>) -> krylith::Result<()> {
    if role().is_some() {
        return body();
    }
    assert_passed(&child("alone", settings).output()?);
    Ok(())
}

/// Makes `root` an installation that has the emulator under these names alone, and leads `command`
/// to it.
fn install(command: &mut Command, root: &Path, names: &[&str]) {
    fs::create_dir_all(root.join("lib")).unwrap();
    names.iter().for_each(|name| {
        std::os::unix::fs::symlink(library_path(), root.join("lib").join(name)).unwrap()
    });
    command.env("KRYLITH_LIBRARY_PATH", root.join("lib"));
}

/// The drivers' names, without their compilers'.
const DRIVERS: &[&str] = &["libcuda.so.1", "libamdhip64.so.7"];

/// Runs `body` in a process that has the emulator under these names alone, and an empty cache.
fn with_only(
    names: &[&str],
    settings: &str,
    body: impl FnOnce() -> krylith::Result<()>,
) -> krylith::Result<()> {
    if role().is_some() {
        return body();
    }
    let (root, mut command) = (tempfile::tempdir()?, child("alone", settings));
    install(&mut command, root.path(), names);
    assert_passed(&command.env("KRYLITH_CACHE_DIR", root.path()).output()?);
    Ok(())
}
