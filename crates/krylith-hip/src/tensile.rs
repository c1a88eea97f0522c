//! The files in which rocBLAS keeps its matrix products, one set for each architecture. It aborts
//! the process if it finds none for the device, so they are sought first, in the same places and
//! order.

use std::env;
use std::path::{Path, PathBuf};

use krylith_core::{Result, ensure};
use krylith_discovery::{Library, output};

use crate::api::{Runtime, text_in};

/// The folder of one rocBLAS's Tensile files.
pub(crate) struct TensileFolder(PathBuf);

/// What a folder holds, or nothing if it cannot be read.
fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

impl TensileFolder {
    /// `library` is rocBLAS, or is linked to it.
    pub(crate) fn of(library: &Library) -> Self {
        if let Some(folder) = env::var_os("ROCBLAS_TENSILE_LIBPATH") {
            return Self(folder.into());
        }
        let rocblas =
            library.file_of("rocblas_create_handle").unwrap_or_else(|| library.path().into());
        let usual = rocblas.with_file_name("rocblas/library");
        let others =
            ["../../Tensile/library", "library", "../rocblas/library", "../Tensile/library"];
        // Debian puts the version in the path.
        let versioned =
            entries(&rocblas.with_file_name("rocblas")).map(|path| path.join("library"));
        let mut candidates = (others.into_iter().map(|path| rocblas.with_file_name(path)))
            .chain([usual.clone()])
            .chain(versioned);
        Self(candidates.find(|folder| folder.is_dir()).unwrap_or(usual))
    }

    /// Refuses the calling thread's device if rocBLAS would abort on it.
    pub(crate) fn ensure_supports_current_device(&self) -> Result<()> {
        let (runtime, _) = Runtime::load()?;
        // SAFETY: the output is an integer.
        let number = output(|number| unsafe { runtime.hipGetDevice(number) })?;
        // Such as `gfx90a:sramecc+:xnack-`.
        let full_name = text_in(&runtime.properties(number)?.architecture);
        let mut parts = full_name.split(':');
        let architecture = parts.next().unwrap_or_default();
        let xnack = parts.find(|feature| feature.starts_with("xnack"));

        let subfolders = xnack.map(|mode| format!("{architecture}-{mode}")).into_iter();
        let folder = (subfolders.chain([architecture.into()]).map(|name| self.0.join(name)))
            .find(|folder| folder.is_dir())
            .unwrap_or_else(|| self.0.clone());
        let has_index = |name: &str| {
            ["dat", "yaml"].iter().any(|format| folder.join(name).with_extension(format).is_file())
        };
        // An index of all architectures does not say which were built, but the names of the code
        // objects do.
        let is_built = |file: PathBuf| {
            file.file_name().is_some_and(|name| name.to_string_lossy().contains(architecture))
        };
        ensure!(
            has_index(&format!("TensileLibrary_lazy_{architecture}"))
                || has_index(&format!("TensileLibrary_{architecture}"))
                || (has_index("TensileLibrary") && entries(&folder).any(is_built)),
            UnsupportedArchitecture,
            "rocBLAS has no Tensile file for {architecture} in {}; install a rocBLAS that was built for this GPU, \
             or set ROCBLAS_TENSILE_LIBPATH to the folder of its files",
            folder.display()
        );
        Ok(())
    }
}
