//! AMD's JIT compiler.

use std::ffi::{CStr, c_char, c_int};
use std::sync::OnceLock;

use krylith_core::{Result, ensure};
use krylith_discovery::components::{COMGR, HIPRTC};
use krylith_discovery::{Found, Library, Version, once};
use krylith_gpu::{Compiled, Compiler, Resources, Rtc, Target};

use crate::api::ensure_same_rocm;

pub(crate) struct Hiprtc {
    rtc: Rtc,
    version: Version,
}

pub(crate) const OPTIONS: &[&str] = &[
    "-std=c++17",
    "-O3",
    "-ffp-contract=off",
    // As in Rust, memory has no type and a loop need not end.
    "-fno-strict-aliasing",
    "-fno-finite-loops",
    "-Rpass-analysis=kernel-resource-usage",
    "-fno-caret-diagnostics",
];

/// The architectures of the code object manager, which does hipRTC's work. hipRTC crashes on any
/// other.
pub(crate) fn architectures() -> Result<&'static (Vec<String>, Found)> {
    static LOADED: OnceLock<(Vec<String>, Found)> = OnceLock::new();
    once(&LOADED, || COMGR.load(Library::file_version, |library, _| list_architectures(&library)))
}

fn list_architectures(comgr: &Library) -> Result<Vec<String>> {
    type Count = unsafe extern "C" fn(*mut usize) -> c_int;
    type Name = unsafe extern "C" fn(usize, *mut *const c_char) -> c_int;
    // SAFETY: amd_comgr.h declares these signatures, and a name is a static string.
    unsafe {
        let name_of = comgr.function::<Name>("amd_comgr_get_isa_name")?;
        let mut count = 0;
        comgr.function::<Count>("amd_comgr_get_isa_count")?(&mut count);
        let architecture = |index| {
            let mut name = std::ptr::null();
            let name = (name_of(index, &mut name) == 0).then(|| CStr::from_ptr(name))?;
            // Such as `amdgcn-amd-amdhsa--gfx90a`.
            Some(name.to_str().ok()?.split_once("--")?.1.to_owned())
        };
        Ok((0..count).filter_map(architecture).collect())
    }
}

impl Hiprtc {
    pub(crate) fn load() -> Result<&'static (Self, Found)> {
        static LOADED: OnceLock<(Hiprtc, Found)> = OnceLock::new();
        let bind = |library, version: Version| {
            ensure_same_rocm(HIPRTC, &library, version, version.0)?;
            // SAFETY: this is hipRTC.
            Ok(Self { rtc: unsafe { Rtc::new(library, "hiprtc")? }, version })
        };
        once(&LOADED, || HIPRTC.load(Library::file_version, bind))
    }
}

// SAFETY: it returns the vendor's output as it is.
unsafe impl Compiler for Hiprtc {
    fn description(&self) -> String {
        format!("hipRTC {}", self.version)
    }

    fn compile(
        &self,
        name: &str,
        source: &str,
        target @ Target { architecture, .. }: &Target,
    ) -> Result<Compiled> {
        ensure!(
            architectures()?.0.contains(architecture),
            UnsupportedArchitecture,
            "{} cannot compile for {architecture}; install a version of ROCm that supports this GPU",
            self.description()
        );
        self.rtc.compile(name, source, target, &format!("--offload-arch={architecture}"), "Code")
    }

    fn resources(&self, log: &str) -> Vec<Resources> {
        let report = |text: &str| {
            let number_after =
                |words: &str| text.split_once(words)?.1.split_whitespace().next()?.parse().ok();
            let kernel = text.split_whitespace().next()?.into();
            Some(Resources {
                kernel,
                registers: number_after(" VGPRs:")?,
                spilled: number_after("ScratchSize [bytes/lane]:")?,
            })
        };
        log.split("Function Name: ").skip(1).filter_map(report).collect()
    }
}
