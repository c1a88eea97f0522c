//! [`Compiler`] on SYCL's own, which makes SPIR-V.
//!
//! A GPU's driver translates that when it is loaded, and has a cache of its own. The CPU device has
//! none, and takes longer than the compiler, so what is cached for it is already translated.

use std::ffi::CString;

use krylith_core::{Error, ErrorKind, Result, bail};
use krylith_gpu::{Compiled, Compiler, Resources, Target};

use super::api::{Runtime, Sink};
use super::driver::{Device, PORTABLE, architecture};

pub(super) const OPTIONS: &[&str] = &[
    "-std=c++17",
    // The default is fast and loose.
    "-ffp-model=precise",
    "-ffp-contract=off",
    "-Wno-overriding-option",
    // As in Rust, memory has no type.
    "-fno-strict-aliasing",
    // Each launch passes every argument.
    "-fno-sycl-dead-args-optimization",
    "-fno-sycl-instrument-device-code",
    "-fsycl-device-code-split=off",
];

impl Runtime {
    /// A device that can stand for an architecture. The compiler needs one, though SPIR-V is the
    /// same for all.
    fn device_for(&self, wanted: &str) -> Result<Device> {
        for number in 0..self.device_count()? {
            if wanted == PORTABLE || architecture(&self.describe(number)?) == wanted {
                return Device::open(number);
            }
        }
        match wanted {
            PORTABLE => {
                bail!(NoDevice, "SYCL's compiler needs a device, for which the CPU device will do")
            }
            _ => {
                bail!(UnsupportedArchitecture, "SYCL compiles for {PORTABLE}, and not for {wanted}")
            }
        }
    }
}

// SAFETY: it returns the vendor's output as it is.
unsafe impl Compiler for Runtime {
    fn description(&self) -> String {
        format!("the compiler of libsycl {}", self.found.version)
    }

    fn compile(&self, name: &str, source: &str, target: &Target) -> Result<Compiled> {
        let api = &self.api;
        let device = self.device_for(&target.architecture)?;
        let c_string = |text: &str| CString::new(text).map_err(Error::external);
        // oneAPI 2025 would link libraries that no kernel calls, and that pip's packages lack.
        let without_libraries = (self.found.version.0 == 8).then_some("-fno-sycl-device-lib=all");
        let options = target.options.iter().copied().chain(without_libraries).map(c_string);
        let source = c_string(source)?;
        let options = options.collect::<Result<Vec<_>>>()?;
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let (mut code, mut log) = (Vec::new(), Vec::new());
        let explain = |error: Error| match error.kind() {
            ErrorKind::Unsupported => Error::new(
                ErrorKind::MissingCompiler,
                format!(
                    "the kernels of {name} are not in the cache, and {} has no libsycl-jit.so beside it; install the DPC++ \
                     compiler of oneAPI 2025.3 or later, or pip's intel-sycl-rt",
                    self.found.path.display()
                ),
            ),
            _ => error.within(format_args!("SYCL cannot compile the kernels of {name}")),
        };
        // SAFETY: the device is open, and the strings and the code outlive the calls.
        unsafe {
            let (code_sink, log_sink) = (Sink::new(&mut code), Sink::new(&mut log));
            api.krylith_compile(
                device.raw(),
                source.as_ptr(),
                options.as_ptr(),
                options.len(),
                code_sink,
                log_sink,
            )
            .map_err(explain)?;
            if target.architecture != PORTABLE {
                let spirv = std::mem::take(&mut code);
                api.krylith_translate(
                    device.raw(),
                    spirv.as_ptr(),
                    spirv.len(),
                    Sink::new(&mut code),
                )
                .map_err(explain)?;
            }
        }
        Ok(Compiled { code, log: String::from_utf8_lossy(&log).into() })
    }

    /// Only a GPU's driver allocates registers.
    fn resources(&self, _: &str) -> Vec<Resources> {
        Vec::new()
    }
}
