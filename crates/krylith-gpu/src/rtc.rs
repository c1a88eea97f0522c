//! The interface that NVRTC and hipRTC share, but for the prefix of their names.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use krylith_core::{Error, ErrorKind, Result};
use krylith_discovery::{Library, text_at};

use crate::{Compiled, Target};

type Program = *mut c_void;
type Strings = *const *const c_char;
type Size = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type Contents = unsafe extern "C" fn(Program, *mut c_char) -> c_int;

/// A loaded JIT compiler.
#[derive(Debug)]
pub struct Rtc {
    library: Library,
    prefix: &'static str,
    create: unsafe extern "C" fn(
        *mut Program,
        *const c_char,
        *const c_char,
        c_int,
        Strings,
        Strings,
    ) -> c_int,
    compile: unsafe extern "C" fn(Program, c_int, Strings) -> c_int,
    destroy: unsafe extern "C" fn(*mut Program) -> c_int,
    error_string: unsafe extern "C" fn(c_int) -> *const c_char,
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text)
        .map_err(|_| Error::new(ErrorKind::InvalidArgument, "device source holds a NUL"))
}

impl Rtc {
    /// # Safety
    ///
    /// The library must be NVRTC with the prefix `nvrtc`, or hipRTC with `hiprtc`.
    pub unsafe fn new(library: Library, prefix: &'static str) -> Result<Self> {
        // SAFETY: both headers declare these signatures.
        unsafe {
            Ok(Self {
                create: library.function(&format!("{prefix}CreateProgram"))?,
                compile: library.function(&format!("{prefix}CompileProgram"))?,
                destroy: library.function(&format!("{prefix}DestroyProgram"))?,
                error_string: library.function(&format!("{prefix}GetErrorString"))?,
                library,
                prefix,
            })
        }
    }

    /// The library, for what only one vendor has.
    pub fn library(&self) -> &Library {
        &self.library
    }

    /// Turns a status into an error.
    pub fn check(&self, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: the function returns a static string, or null.
        let text = unsafe { text_at((self.error_string)(status)) };
        Err(Error::new(ErrorKind::Device, text))
    }

    /// Compiles `source`, with the option that names the `architecture`. `output` is
    /// what the library calls the code: `CUBIN`, `PTX` or `Code`.
    pub fn compile(
        &self,
        name: &str,
        source: &str,
        target: &Target,
        architecture: &str,
        output: &str,
    ) -> Result<Compiled> {
        let (file, source) = (c_string(name)?, c_string(source)?);
        let options = target
            .options
            .iter()
            .copied()
            .chain([architecture])
            .map(c_string)
            .collect::<Result<Vec<_>>>()?;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let mut program = null_mut();
        // SAFETY: the strings outlive the program, which is destroyed once, after its last use.
        unsafe {
            self.check((self.create)(
                &mut program,
                source.as_ptr(),
                file.as_ptr(),
                0,
                null(),
                null(),
            ))?;
            let status = (self.compile)(program, options.len() as c_int, options.as_ptr());
            let log = self.fetch(program, "ProgramLog").unwrap_or_default();
            let log = String::from_utf8_lossy(&log).trim_end_matches(['\0', '\n']).to_owned();
            let code = self.check(status).and_then(|()| self.fetch(program, output));
            (self.destroy)(&mut program);
            match code {
                Ok(code) => Ok(Compiled { code, log }),
                Err(error) => {
                    let compiler = self.library.path().display();
                    let message =
                        format!("{compiler} cannot compile the kernels of {name}: {error}\n{log}");
                    Err(Error::new(error.kind(), message))
                }
            }
        }
    }

    /// # Safety
    ///
    /// `program` must be live.
    unsafe fn fetch(&self, program: Program, what: &str) -> Result<Vec<u8>> {
        let name = format!("{}Get{what}", self.prefix);
        // SAFETY: each output has this pair of functions, of which the first sizes the second's
        // buffer.
        unsafe {
            let mut size = 0;
            self.check(self.library.function::<Size>(&format!("{name}Size"))?(program, &mut size))?;
            // hipRTC's sizes leave out the NUL that ends a text.
            let mut bytes = vec![0u8; size + 1];
            self.check(self.library.function::<Contents>(&name)?(
                program,
                bytes.as_mut_ptr().cast(),
            ))?;
            bytes.truncate(size);
            Ok(bytes)
        }
    }
}
