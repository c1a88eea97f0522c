//! Putting the emulator where krylith's drivers look for the real libraries.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::Result;

use crate::shell::{prepend_library_path, responds};

const NAMES: [&str; 15] = [
    "libcuda.so",
    "libcuda.so.1",
    "libnvrtc.so.13",
    "libamdhip64.so.7",
    "libhiprtc.so.7",
    "libamd_comgr.so.3",
    "libcublas.so.13",
    "libcusparse.so.12",
    "libcusolver.so.12",
    "libcudss.so.1",
    "libnvtx3interop.so.1",
    "librocblas.so.5",
    "librocsparse.so.1",
    "librocsolver.so.0",
    "libroctx64.so.4",
];

/// The stand-in for rocBLAS has Tensile files for these, as the real one has for some
/// architectures.
const TENSILE_ARCHITECTURES: [&str; 3] = ["gfx90a", "gfx942", "gfx1100"];
const TENSILE_FOLDER: &str = "lib/rocblas/library";

/// A folder that looks like an installation of both CUDA and ROCm.
pub(super) struct Emulator {
    library: PathBuf,
    root: PathBuf,
}

impl Emulator {
    pub(super) const NEEDS: &str = "it needs Linux, and g++ as c++ or CXX";

    pub(super) fn can_run() -> bool {
        cfg!(target_os = "linux") && responds(env::var_os("CXX").unwrap_or_else(|| "c++".into()))
    }

    /// The folder is beside the library. Its kernel cache lasts until the emulator changes.
    pub(super) fn install(library: &Path) -> Result<Self> {
        let (root, mut hasher) = (library.with_file_name("emulator"), DefaultHasher::new());
        hasher.write(&[fs::read(library)?, NAMES.concat().into()].concat());
        let stamp = root.join(format!("{:016x}", hasher.finish()));
        if !stamp.exists() {
            if root.exists() {
                fs::remove_dir_all(&root)?;
            }
            let tensile = root.join(TENSILE_FOLDER);
            fs::create_dir_all(&tensile)?;
            for architecture in TENSILE_ARCHITECTURES {
                fs::write(tensile.join(format!("TensileLibrary_lazy_{architecture}.dat")), "")?;
            }
            #[cfg(unix)]
            NAMES.iter().try_for_each(|name| {
                std::os::unix::fs::symlink(library, root.join("lib").join(name))
            })?;
            fs::write(stamp, "")?;
        }
        Ok(Self { library: library.into(), root })
    }

    /// Where the emulator lists the kernels that have run.
    pub(super) fn log(&self) -> PathBuf {
        self.root.join("kernels.log")
    }

    /// Makes `command` run on the emulator, with these settings.
    pub(super) fn apply(&self, command: &mut Command, settings: &str) -> Result<()> {
        command
            .env("KRYLITH_LIBRARY_PATH", self.root.join("lib"))
            .env_remove("KRYLITH_SPACE")
            .env_remove("KRYLITH_RANGES");
        command.env("KRYLITH_CACHE_DIR", self.root.join("cache"));
        // One file is every library here, so its folder is that of whichever name was loaded first.
        command.env("ROCBLAS_TENSILE_LIBPATH", self.root.join(TENSILE_FOLDER));
        command
            .env("KRYLITH_EMULATOR", settings)
            .env("KRYLITH_EMULATOR_LIBRARY", &self.library)
            .env("KRYLITH_EMULATOR_LOG", self.log());
        // The test of cudarc has it seek the driver by name.
        prepend_library_path(command, [self.root.join("lib")])
    }
}
