//! A loaded library, and its functions.

use std::error::Error as _;
use std::ffi::{CStr, c_char, c_void};
use std::path::{Path, PathBuf};

use krylith_core::{Error, ErrorKind, Result};

use crate::Version;

/// A shared library, which stays loaded until the process ends: vendors' libraries do not survive
/// being unloaded.
#[derive(Debug)]
pub struct Library {
    library: &'static libloading::Library,
    path: PathBuf,
    kind: ErrorKind,
}

/// The file that the system chose for a bare name.
#[cfg(target_os = "linux")]
fn loaded_file(name: &Path) -> Option<PathBuf> {
    use std::os::unix::ffi::OsStrExt;

    let name = std::ffi::CString::new(name.as_os_str().as_bytes()).ok()?;
    // SAFETY: the library is loaded and stays so. Its link map starts with an address and then its
    // path.
    unsafe {
        let handle = libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        let mut map: *const c_void = std::ptr::null();
        let has_map = !handle.is_null()
            && libc::dlinfo(handle, libc::RTLD_DI_LINKMAP, (&raw mut map).cast()) == 0;
        has_map.then(|| {
            std::ffi::OsStr::from_bytes(
                CStr::from_ptr(map.cast::<*const c_char>().add(1).read()).to_bytes(),
            )
            .into()
        })
    }
}

#[cfg(not(target_os = "linux"))]
fn loaded_file(_: &Path) -> Option<PathBuf> {
    None
}

impl Library {
    /// Loads a path, or a bare name from the system's path. Returns `None` if it is simply not
    /// there, and the reason if it is damaged or lacks a library of its own.
    pub(crate) fn open(path: &Path, kind: ErrorKind) -> Result<Option<Self>, String> {
        let is_bare = path.parent() == Some(Path::new(""));
        // Opening a pipe would wait for ever.
        if !is_bare && !path.is_file() {
            return Ok(None);
        }
        // SAFETY: loading runs the library's initialisers, which the vendor made for this.
        match unsafe { libloading::Library::new(path) } {
            Ok(library) => {
                // A library may have been loaded before under another name, so the one asked for is
                // kept.
                let folder = is_bare.then(|| loaded_file(path)).flatten();
                let path = folder.map_or_else(|| path.into(), |file| file.with_file_name(path));
                Ok(Some(Self { library: Box::leak(Box::new(library)), path, kind }))
            }
            Err(error) => {
                let reason = error.source().map_or_else(|| error.to_string(), ToString::to_string);
                let is_absent = is_bare
                    && (cfg!(not(target_os = "linux"))
                        || reason.starts_with(&format!("{}: cannot open", path.display())));
                if is_absent {
                    Ok(None)
                } else {
                    Err(format!("{} does not load: {reason}", path.display()))
                }
            }
        }
    }

    /// Loads a library that is held in memory, so that no folder need be writable or allow
    /// execution. Its errors have the given kind.
    ///
    /// # Safety
    ///
    /// Its initialisers must be sound.
    #[cfg(target_os = "linux")]
    pub unsafe fn from_bytes(name: &str, code: &[u8], kind: ErrorKind) -> Result<Self> {
        use std::io::Write;
        use std::os::fd::{FromRawFd, IntoRawFd};

        // SAFETY: the name is a C string, and a descriptor that is returned is new.
        let mut file = match unsafe { libc::memfd_create(c"krylith".as_ptr(), libc::MFD_CLOEXEC) } {
            -1 => return Err(std::io::Error::last_os_error().into()),
            // SAFETY: as above.
            descriptor => unsafe { std::fs::File::from_raw_fd(descriptor) },
        };
        file.write_all(code)?;
        // The loader knows a library by its path, so the descriptor must never come to mean
        // another.
        let path = format!("/proc/self/fd/{}", file.into_raw_fd());
        match Self::open(path.as_ref(), kind) {
            Ok(Some(library)) => Ok(Self { path: name.into(), ..library }),
            Ok(None) => Err(Error::new(kind, format!("{name} cannot be loaded without /proc"))),
            Err(reason) => Err(Error::new(kind, reason.replace(&path, name))),
        }
    }

    /// Refuses, since only Linux can.
    ///
    /// # Safety
    ///
    /// As on Linux.
    #[cfg(not(target_os = "linux"))]
    pub unsafe fn from_bytes(name: &str, _: &[u8], kind: ErrorKind) -> Result<Self> {
        Err(Error::new(kind, format!("{name} can only be loaded on Linux")))
    }

    /// Its file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The version in its file's name, or in that of the file which it links to.
    pub fn file_version(&self) -> Result<Version> {
        let of = |path: &Path| Version::parse(path.file_name()?.to_str()?.split_once(".so.")?.1);
        let named = of(&self.path).unwrap_or(Version(1, 0));
        Ok(self
            .path
            .canonicalize()
            .ok()
            .as_deref()
            .and_then(of)
            .filter(|linked| linked.0 == named.0)
            .unwrap_or(named))
    }

    /// Loads a library by a path from this one's folder, or else by its name from the system's
    /// path.
    pub fn neighbour(&self, path: &str) -> Option<Self> {
        let candidates = [self.path.with_file_name(path), Path::new(path).file_name()?.into()];
        candidates.iter().find_map(|path| Self::open(path, self.kind).ok()?)
    }

    /// The file that defines a symbol: this library's own, or that of one which it is linked to.
    #[cfg(target_os = "linux")]
    pub fn file_of(&self, symbol: &str) -> Option<PathBuf> {
        use std::os::unix::ffi::OsStrExt;

        // SAFETY: the address is only looked up, and the name of a loaded file is a C string.
        unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            let is_known = libc::dladdr(self.address(symbol).ok()?, &mut info) != 0;
            is_known.then(|| {
                std::ffi::OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into()
            })
        }
    }

    /// `None`, since only Linux tells.
    #[cfg(not(target_os = "linux"))]
    pub fn file_of(&self, _: &str) -> Option<PathBuf> {
        None
    }

    /// The function of the given name.
    ///
    /// # Safety
    ///
    /// `F` must be a pointer to a function of its signature.
    #[inline]
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        const { assert!(size_of::<F>() == size_of::<*const c_void>()) };
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        self.address(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
    }

    fn address(&self, name: &str) -> Result<*const c_void> {
        // SAFETY: any symbol has an address.
        unsafe { self.library.get::<*const c_void>(name) }.map(|symbol| *symbol).map_err(|error| {
            let message =
                format!("{} has no {name}, so it is too old or damaged", self.path.display());
            Error::new(self.kind, message).with_source(error)
        })
    }
}

/// What a call stores through one of its arguments.
pub fn output<T: Default>(call: impl FnOnce(*mut T) -> Result<()>) -> Result<T> {
    let mut value = T::default();
    call(&mut value).map(|()| value)
}

/// A library's static string, which may be null.
///
/// # Safety
///
/// The address must be null or that of a C string.
pub unsafe fn text_at(address: *const c_char) -> String {
    if address.is_null() {
        return "unknown error".into();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(address) }.to_string_lossy().into()
}

/// Defines a table of a library's functions, all of which `new` looks up.
///
/// Those in `checked` return zero or a status. Each gets a method that passes a failure to the
/// table's own `fn error(&self, call: &str, status: c_int) -> Error`. The others are plain fields.
#[macro_export]
macro_rules! function_table {
    (
        $(#[$attribute:meta])*
        $visibility:vis struct $table:ident;
        plain { $($plain:ident: $signature:ty,)* }
        checked { $($name:ident($($argument:ident: $type:ty),* $(,)?);)* }
    ) => {
        $(#[$attribute])*
        #[allow(non_snake_case, reason = "as in the header")]
        $visibility struct $table {
            $($visibility $plain: $signature,)*
            $($name: unsafe extern "C" fn($($type),*) -> ::std::ffi::c_int,)*
        }

        #[allow(non_snake_case, clippy::too_many_arguments, reason = "as in the header")]
        impl $table {
            /// # Safety
            ///
            /// The library's functions must have these signatures.
            $visibility unsafe fn new(library: &$crate::Library) -> ::krylith_core::Result<Self> {
                // SAFETY: the caller's promise.
                unsafe {
                    Ok(Self {
                        $($plain: library.function(stringify!($plain))?,)*
                        $($name: library.function(stringify!($name))?,)*
                    })
                }
            }

            $(
                $visibility unsafe fn $name(&self, $($argument: $type),*) -> ::krylith_core::Result<()> {
                    // SAFETY: the caller vouches for the arguments.
                    match unsafe { (self.$name)($($argument),*) } {
                        0 => Ok(()),
                        status => Err(self.error(stringify!($name), status)),
                    }
                }
            )*
        }
    };
}
