//! Loaded code.

use std::ffi::c_void;
use std::io::Write;
use std::sync::{Arc, Once};

use crate::compiler::entry_symbol;
use crate::config::{CONFIG, warp_of};
use crate::grid::{Launch, Run};
use crate::{Failure, Outcome, memory};

/// What the stand-in compilers make. A driver gets only its address, so it starts with its length.
pub(crate) struct Image<'a> {
    pub(crate) architecture: &'a str,
    pub(crate) library: &'a [u8],
}

const MAGIC: &[u8; 8] = b"emulated";

impl Image<'_> {
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let body = [self.architecture.as_bytes(), b"\n", self.library].concat();
        [MAGIC, &(body.len() as u64).to_le_bytes(), &body[..]].concat()
    }

    /// # Safety
    ///
    /// The address must be that of a whole image, or of at least eight bytes of something else.
    unsafe fn at(address: *const u8) -> Option<Self> {
        // SAFETY: the caller's promise.
        let body = unsafe {
            let len = (address.cast::<[u8; 8]>().read() == *MAGIC)
                .then(|| address.add(8).cast::<[u8; 8]>().read())?;
            std::slice::from_raw_parts(address.add(16), u64::from_le_bytes(len) as usize)
        };
        let (architecture, rest) = body.split_at(body.iter().position(|&byte| byte == b'\n')?);
        Some(Self { architecture: str::from_utf8(architecture).ok()?, library: &rest[1..] })
    }
}

/// A kernel, as `builtins.hpp` describes it.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    run: Run,
    count: usize,
    sizes: [usize; 32],
}

pub(crate) struct Module {
    pub(crate) device: usize,
    library: libloading::Library,
}

pub(crate) struct Function {
    pub(crate) module: Arc<Module>,
    name: String,
    entry: Entry,
    logged: Once,
}

impl Module {
    /// # Safety
    ///
    /// As for [`Image::at`].
    pub(crate) unsafe fn load(device: usize, image: *const u8) -> Outcome<Self> {
        // SAFETY: the caller's promise.
        let image = unsafe { Image::at(image) }.ok_or(Failure::InvalidImage)?;
        // NVIDIA's driver finishes code for a virtual architecture that is no newer than the
        // device's.
        let capability = |name: &str, prefix| name.strip_prefix(prefix)?.parse::<u32>().ok();
        let is_portable = capability(image.architecture, "compute_")
            .is_some_and(|needed| capability(&CONFIG.architecture, "sm_") >= Some(needed));
        if image.architecture != CONFIG.architecture && !is_portable {
            return Err(Failure::NoBinary);
        }
        let mut file = tempfile::NamedTempFile::new().map_err(|_| Failure::Unknown)?;
        file.write_all(image.library).map_err(|_| Failure::Unknown)?;
        // SAFETY: the stand-in compiler made the library, which has no initialisers.
        let library =
            unsafe { libloading::Library::new(file.path()) }.map_err(|_| Failure::InvalidImage)?;
        Ok(Self { device, library })
    }

    pub(crate) fn function(self: &Arc<Self>, name: &str) -> Outcome<Function> {
        // SAFETY: the stand-in compiler gives this symbol an entry.
        let entry = unsafe {
            **self.library.get::<*const Entry>(entry_symbol(name)).map_err(|_| Failure::NotFound)?
        };
        Ok(Function { module: Arc::clone(self), name: name.into(), entry, logged: Once::new() })
    }
}

impl Function {
    /// Copies the arguments, and returns the launch for later.
    ///
    /// # Safety
    ///
    /// `arguments` must point to the address of a value for each parameter.
    pub(crate) unsafe fn prepare(
        self: Arc<Self>,
        [blocks, threads, shared_bytes]: [u32; 3],
        arguments: *const *const u8,
    ) -> impl FnOnce() -> Result<(), String> + Send {
        let copy = |(position, &size): (usize, &usize)| {
            let mut value = vec![0u128; size.div_ceil(16)];
            // SAFETY: the caller's promise.
            unsafe { value.as_mut_ptr().cast::<u8>().copy_from(*arguments.add(position), size) };
            value
        };
        let values: Vec<_> =
            self.entry.sizes[..self.entry.count].iter().enumerate().map(copy).collect();
        move || {
            self.logged.call_once(|| self.log());
            let arguments: Vec<_> =
                values.iter().map(|value| value.as_ptr().cast::<c_void>()).collect();
            let launch = Launch {
                run: self.entry.run,
                arguments: arguments.as_ptr(),
                blocks,
                shared_bytes,
                threads: threads as usize,
                warp: warp_of(&CONFIG.architecture),
                is_shuffled: CONFIG.is_shuffled,
            };
            // SAFETY: these are copies of the kernel's arguments.
            let outcome = memory::watching(&self.name, || unsafe { launch.execute() });
            outcome.map_err(|problem| format!("kernel {}: {problem}", self.name))
        }
    }

    fn log(&self) {
        let Some(path) = &CONFIG.log else { return };
        let file = std::fs::File::options().create(true).append(true).open(path);
        file.and_then(|mut file| file.write_all(format!("{}\n", self.name).as_bytes()))
            .expect("the log can be written");
    }
}
