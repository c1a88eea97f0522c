//! The stand-ins for NVRTC, hipRTC and the code object manager.

#![allow(non_snake_case, reason = "as in the vendors' headers")]

use std::ffi::{CStr, c_char, c_int};

use crate::compiler::compile;
use crate::config::CONFIG;
use crate::{Failure, Outcome, deliver, export};

const ISAS: [&CStr; 3] =
    [c"amdgcn-amd-amdhsa--gfx90a", c"amdgcn-amd-amdhsa--gfx942", c"amdgcn-amd-amdhsa--gfx1100"];

/// NVRTC 13 has dropped Volta.
fn capabilities() -> &'static [c_int] {
    if CONFIG.toolkit() < 13 { &[70, 75, 80, 90] } else { &[75, 80, 90] }
}

#[derive(Default)]
struct Program {
    source: String,
    log: Vec<u8>,
    code: Vec<u8>,
    /// NVRTC has no cubin for a virtual architecture.
    is_virtual: bool,
}

type Strings = *const *const c_char;

impl Program {
    unsafe fn compile(&mut self, count: c_int, options: Strings) -> Outcome {
        // SAFETY: the caller passes that many C strings.
        let options = (0..count as usize)
            .map(|i| unsafe { CStr::from_ptr(*options.add(i)) }.to_str().unwrap_or_default());
        // The host's compiler is never allowed to fuse, so this is only like a real one if that is
        // not either.
        options
            .clone()
            .find(|option| ["--fmad=false", "-ffp-contract=off"].contains(option))
            .ok_or(Failure::InvalidValue)?;
        let architecture = options
            .clone()
            .find_map(|option| option.split_once("-arch="))
            .ok_or(Failure::InvalidValue)?
            .1;
        let is_known = match architecture.split_once('_') {
            Some((_, capability)) => {
                capability.parse().is_ok_and(|capability| capabilities().contains(&capability))
            }
            None => ISAS.iter().any(|isa| isa.to_bytes().ends_with(architecture.as_bytes())),
        };
        assert!(
            is_known,
            "the real hipRTC crashes on an architecture that it does not know, such as {architecture}"
        );
        self.is_virtual = architecture.starts_with("compute_");
        let options: Vec<_> = options.collect();
        self.code = compile(&self.source, architecture, &options).map_err(|error| {
            self.log = error.to_string().into();
            Failure::Unknown
        })?;
        Ok(())
    }

    fn cubin(&self) -> &[u8] {
        if self.is_virtual { &[] } else { &self.code }
    }
}

unsafe fn deliver_all<T: Copy>(place: *mut T, items: &[T]) -> Outcome {
    // SAFETY: the caller has asked for the size.
    unsafe { place.copy_from(items.as_ptr(), items.len()) };
    Ok(())
}

macro_rules! compilers {
    ($($create:ident $compile:ident $destroy:ident $log_size:ident $log:ident $code_size:ident $code:ident $error:ident;)*) => {$(
        export! {
            fn $create(program: *mut *mut Program, source: *const c_char, _name: usize, _count: c_int, _headers: usize, _names: usize) {
                let source = CStr::from_ptr(source).to_string_lossy().into();
                deliver(program, Box::into_raw(Box::new(Program { source, ..Program::default() })))
            }
            fn $compile(program: &mut Program, count: c_int, options: Strings) { program.compile(count, options) }
            #[spared] fn $destroy(program: *mut *mut Program) {
                drop(Box::from_raw(*program));
                deliver(program, std::ptr::null_mut())
            }
            fn $log_size(program: &Program, size: *mut usize) { deliver(size, program.log.len()) }
            fn $log(program: &Program, log: *mut u8) { deliver_all(log, &program.log) }
            fn $code_size(program: &Program, size: *mut usize) { deliver(size, program.cubin().len()) }
            fn $code(program: &Program, code: *mut u8) { deliver_all(code, program.cubin()) }
        }

        #[unsafe(no_mangle)]
        extern "C" fn $error(_status: c_int) -> *const c_char {
            c"the emulator's compiler failed".as_ptr()
        }
    )*};
}

compilers! {
    nvrtcCreateProgram nvrtcCompileProgram nvrtcDestroyProgram nvrtcGetProgramLogSize nvrtcGetProgramLog
        nvrtcGetCUBINSize nvrtcGetCUBIN nvrtcGetErrorString;
    hiprtcCreateProgram hiprtcCompileProgram hiprtcDestroyProgram hiprtcGetProgramLogSize hiprtcGetProgramLog
        hiprtcGetCodeSize hiprtcGetCode hiprtcGetErrorString;
}

export! {
    fn nvrtcVersion(major: *mut c_int, minor: *mut c_int) { deliver(major, CONFIG.toolkit()).and(deliver(minor, 0)) }
    fn nvrtcGetNumSupportedArchs(count: *mut c_int) { deliver(count, capabilities().len() as c_int) }
    fn nvrtcGetSupportedArchs(list: *mut c_int) { deliver_all(list, capabilities()) }
    fn nvrtcGetPTXSize(program: &Program, size: *mut usize) { deliver(size, program.code.len()) }
    fn nvrtcGetPTX(program: &Program, code: *mut u8) { deliver_all(code, &program.code) }
    fn amd_comgr_get_isa_count(count: *mut usize) { deliver(count, ISAS.len()) }
    fn amd_comgr_get_isa_name(index: usize, name: *mut *const c_char) {
        deliver(name, ISAS.get(index).ok_or(Failure::InvalidValue)?.as_ptr())
    }
}
