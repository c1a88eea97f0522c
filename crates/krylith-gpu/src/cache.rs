//! Compiled modules on disk.
//!
//! An entry is `ARCHITECTURE/MODULE-HASH`, where the hash covers the whole source and the options,
//! but not the compiler, nor for kernels a path. So the folder can be moved, also to a machine with
//! no compiler. Entries appear by renaming, so processes need no lock, and each starts with a
//! checksum of its name and its code, so a damaged one is never loaded.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use krylith_core::backend::Module;
use sha2::{Digest, Sha256};

use crate::Target;
use crate::compiler::translation_unit;

/// A folder of compiled modules.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
}

fn checksum(name: &str, code: &[u8]) -> [u8; 32] {
    Sha256::new().chain_update(name).chain_update(code).finalize().into()
}

/// An entry's path within the folder. `inputs` are all that its content depends on.
fn entry(shelf: &str, name: &str, inputs: [&str; 2]) -> String {
    let hash = checksum(inputs[0], inputs[1].as_bytes());
    let digits: String = hash[..16].iter().map(|byte| format!("{byte:02x}")).collect();
    let folder = shelf.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("{folder}/{name}-{digits}")
}

fn module_entry(module: &Module, target: &Target) -> String {
    let options = target.options.join("\n");
    let source = translation_unit(module, target);
    entry(&target.architecture, &module.name(), [&options, &source])
}

impl Cache {
    /// The cache in `folder`, which need not exist yet.
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }

    /// `KRYLITH_CACHE_DIR`, or else `krylith/kernels` in the user's cache folder, if there is one.
    pub fn from_environment() -> Option<Self> {
        let set = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let standard = || {
            let caches = set("XDG_CACHE_HOME").or_else(|| set("LOCALAPPDATA"));
            Some(caches.or_else(|| Some(set("HOME")?.join(".cache")))?.join("krylith/kernels"))
        };
        set("KRYLITH_CACHE_DIR").or_else(standard).map(Self::at)
    }

    /// Where the entries are.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// A module's code, if the cache has it whole.
    pub fn load(&self, module: &Module, target: &Target) -> Option<Vec<u8>> {
        self.read(&module_entry(module, target))
    }

    /// Adds a module's code, or replaces it.
    pub fn store(&self, module: &Module, target: &Target, code: &[u8]) -> io::Result<()> {
        self.write(&module_entry(module, target), code)
    }

    /// A library for the host that was compiled with these options from this source, if the cache
    /// has it whole.
    pub fn load_library(&self, name: &str, options_and_source: [&str; 2]) -> Option<Vec<u8>> {
        self.read(&entry(env::consts::ARCH, name, options_and_source))
    }

    /// Adds such a library, or replaces it.
    pub fn store_library(
        &self,
        name: &str,
        options_and_source: [&str; 2],
        code: &[u8],
    ) -> io::Result<()> {
        self.write(&entry(env::consts::ARCH, name, options_and_source), code)
    }

    fn read(&self, name: &str) -> Option<Vec<u8>> {
        /// No module comes near this, so a larger file is not worth reading.
        const MAX_BYTES: u64 = 1 << 28;
        let path = self.folder.join(name);
        // Opening a pipe would wait for ever.
        fs::metadata(&path).ok().filter(|file| file.is_file() && file.len() <= MAX_BYTES)?;
        let bytes = fs::read(path).ok()?;
        let (stored, code) = bytes.split_first_chunk()?;
        (*stored == checksum(name, code)).then(|| code.to_vec())
    }

    fn write(&self, name: &str, code: &[u8]) -> io::Result<()> {
        let path = self.folder.join(name);
        let folder = path.parent().unwrap_or(&self.folder);
        fs::create_dir_all(folder)?;
        // Opened as any file is, so that the umask decides who else can use the cache.
        let create = |path: &Path| fs::File::create_new(path);
        let mut file = tempfile::Builder::new().make_in(folder, create)?;
        file.write_all(&checksum(name, code))?;
        file.write_all(code)?;
        Ok(file.persist(path).map(drop)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(architecture: &str, warp: usize) -> Target {
        Target {
            architecture: architecture.into(),
            warp,
            dialect: crate::Dialect::Cuda,
            options: &[],
        }
    }

    #[test]
    fn an_entry_serves_only_its_own_module_and_target() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let modules = crate::modules();
        let cache = Cache::at(folder.path().join("new/folder"));
        let own = target("gfx90a", 64);
        cache.store(&modules[0], &own, b"code")?;
        assert_eq!(cache.load(&modules[0], &own).as_deref(), Some(&b"code"[..]));
        for (module, target) in [
            (&modules[1], own.clone()),
            (&modules[0], target("gfx90a", 32)),
            (&modules[0], target("gfx942", 64)),
            (&modules[0], Target { dialect: crate::Dialect::Sycl, ..own.clone() }),
            (&modules[0], Target { options: &["-O0"], ..own.clone() }),
        ] {
            assert_eq!(cache.load(module, &target), None);
        }
        // Nor does it under another entry's name.
        let path = |module| cache.folder().join(module_entry(module, &own));
        fs::copy(path(&modules[0]), path(&modules[1]))?;
        assert_eq!(cache.load(&modules[1], &own), None);
        Ok(())
    }

    #[test]
    fn every_truncation_and_every_changed_byte_is_noticed() -> io::Result<()> {
        let folder = tempfile::tempdir()?;
        let module = &crate::modules()[0];
        let target = target("sm_90", 32);
        let cache = Cache::at(folder.path());
        cache.store(module, &target, b"code")?;
        let path = folder.path().join(module_entry(module, &target));
        let whole = fs::read(&path)?;
        for position in 0..whole.len() {
            let mut changed = whole.clone();
            changed[position] ^= 1;
            for damaged in [&whole[..position], &changed] {
                fs::write(&path, damaged)?;
                assert_eq!(cache.load(module, &target), None, "{position}");
            }
        }
        Ok(())
    }
}
