//! rocBLAS's need for a file of matrix products that were built for the device.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, process};

use super::Maker;
use super::call::Call;
use crate::config::CONFIG;

/// The file that the emulator was loaded as.
fn own_file() -> PathBuf {
    // SAFETY: the address is in a loaded library, whose name is a C string.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(own_file as *const _, &mut info);
        Path::new(OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes())).into()
    }
}

/// As rocBLAS does in its first matrix product, aborts the process if the file is missing.
pub(super) fn load(call: Call) {
    if call.session.maker != Maker::Amd {
        return;
    }
    let base = env::var_os("ROCBLAS_TENSILE_LIBPATH")
        .map_or_else(|| own_file().with_file_name("rocblas/library"), PathBuf::from);
    let architecture = &CONFIG.architecture;
    let subfolders = [format!("{architecture}-xnack-"), architecture.clone()];
    let folder = subfolders.map(|name| base.join(name)).into_iter().find(|folder| folder.exists());
    let file = folder.unwrap_or(base).join(format!("TensileLibrary_lazy_{architecture}.dat"));
    if !file.exists() {
        eprintln!("the stand-in for rocBLAS cannot read {}", file.display());
        process::abort();
    }
}
