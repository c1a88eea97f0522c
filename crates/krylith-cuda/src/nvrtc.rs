//! NVIDIA's JIT compiler.

use std::ffi::c_int;

use krylith_core::{Error, ErrorKind, Result, bail};
use krylith_discovery::components::NVRTC;
use krylith_discovery::{Found, Library, Version};
use krylith_gpu::{Compiled, Compiler, Resources, Rtc, Target};

use crate::toolkit::{self, Generation, PerGeneration};

/// NVRTC has no option for strict aliasing. It does no type-based alias analysis, which the tests
/// check.
pub(crate) const OPTIONS: &[&str] =
    &["-std=c++17", "-default-device", "--fmad=false", "--ptxas-options=-v"];

pub(crate) struct Nvrtc {
    rtc: Rtc,
    version: Version,
    /// Compute capabilities, such as 90, in increasing order.
    capabilities: Vec<c_int>,
}

fn version(library: &Library) -> Result<Version> {
    let (mut major, mut minor) = (0, 0);
    // SAFETY: nvrtc.h declares this signature.
    unsafe {
        library.function::<unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int>("nvrtcVersion")?(
            &mut major, &mut minor,
        )
    };
    Ok(Version(major as u32, minor as u32))
}

impl Nvrtc {
    pub(crate) fn load(generation: Generation) -> Result<&'static (Self, Found)> {
        static LOADED: PerGeneration<Nvrtc> = PerGeneration::new();
        let bind = |library, version| Self::new(library, version, generation);
        LOADED.get_or_load(generation, || NVRTC.load(version, bind))
    }

    fn new(library: Library, version: Version, generation: Generation) -> Result<Self> {
        type Query = unsafe extern "C" fn(*mut c_int) -> c_int;
        toolkit::ensure_runs(NVRTC, &library, version, version.0, generation)?;
        // NVRTC seeks this by name, which fails unless its folder is on the system's path.
        library.neighbour(&format!("libnvrtc-builtins.so.{version}"));
        // SAFETY: this is NVRTC, nvrtc.h declares these signatures, and the list has room for the
        // count.
        unsafe {
            let rtc = Rtc::new(library, "nvrtc")?;
            let mut count = 0;
            rtc.check(rtc.library().function::<Query>("nvrtcGetNumSupportedArchs")?(&mut count))?;
            let mut capabilities = vec![0; count.max(0) as usize];
            rtc.check(rtc.library().function::<Query>("nvrtcGetSupportedArchs")?(
                capabilities.as_mut_ptr(),
            ))?;
            capabilities.sort_unstable();
            Ok(Self { rtc, version, capabilities })
        }
    }
}

// SAFETY: it returns the vendor's output as it is.
unsafe impl Compiler for Nvrtc {
    fn description(&self) -> String {
        format!("NVRTC {}", self.version)
    }

    fn compile(&self, name: &str, source: &str, target: &Target) -> Result<Compiled> {
        /// Before Volta, the lanes of a warp cannot wait for each other.
        const OLDEST: c_int = 70;
        let wanted = toolkit::capability(&target.architecture).unwrap_or(0);
        let generation = Generation::of_capability(wanted);
        if wanted >= OLDEST && generation == Generation::BeforeTuring && self.version.0 >= 13 {
            let (older, _) = Self::load(generation).map_err(|error| {
                let message = format!("cannot compile for {}: {error}", target.architecture);
                Error::new(ErrorKind::UnsupportedArchitecture, message)
            })?;
            return older.compile(name, source, target);
        }
        let supported =
            || self.capabilities.iter().copied().filter(|&capability| capability >= OLDEST);
        let (architecture, output) = match supported().rfind(|&capability| capability <= wanted) {
            Some(capability) if capability == wanted => (format!("-arch=sm_{capability}"), "CUBIN"),
            // The driver of a GPU that is newer than the compiler finishes the job.
            Some(capability) => (format!("-arch=compute_{capability}"), "PTX"),
            None => bail!(
                UnsupportedArchitecture,
                "{} cannot compile for {}, only for sm_{} and later; krylith itself needs sm_{OLDEST}, which NVRTC 12 has",
                self.description(),
                target.architecture,
                supported().next().unwrap_or(OLDEST)
            ),
        };
        self.rtc.compile(name, source, target, &architecture, output)
    }

    fn resources(&self, log: &str) -> Vec<Resources> {
        let report = |text: &str| {
            let number_before = |words: &str| {
                text.split_once(words)?.0.split_whitespace().next_back()?.parse().ok()
            };
            let kernel = text.split_once('\'')?.0.into();
            Some(Resources {
                kernel,
                registers: number_before("registers")?,
                spilled: number_before("bytes stack frame")?,
            })
        };
        log.split("Compiling entry function '").skip(1).filter_map(report).collect()
    }
}
