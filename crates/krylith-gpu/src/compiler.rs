//! From a module to code for one architecture.

use krylith_core::Result;
use krylith_core::backend::{BLOCK, Module};

/// The C++ that a compiler takes, and so the part of the prelude that differs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// CUDA's, which HIP shares.
    Cuda,
    /// SYCL's.
    Sycl,
}

impl Dialect {
    /// The most shared memory that a launch may ask for, for each block.
    pub(crate) fn dynamic_shared_bytes(self) -> usize {
        match self {
            // Every device has 48 KiB, of which reductions need some.
            Self::Cuda => 32 << 10,
            // A kernel that uses any holds it all, and SYCL promises only 32 KiB.
            Self::Sycl => 16 << 10,
        }
    }
}

/// What code is compiled for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// The vendor's name for the architecture, such as `sm_90` or `gfx90a`.
    pub architecture: String,
    /// The lanes in its warps.
    pub warp: usize,
    /// The compiler's language.
    pub dialect: Dialect,
    /// The compiler's options, but for the architecture.
    pub options: &'static [&'static str],
}

/// A compiler's output.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// What a driver loads.
    pub code: Vec<u8>,
    /// Warnings and remarks.
    pub log: String,
}

/// What one kernel needs of the device, as its compiler reports it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resources {
    /// The kernel's symbol.
    pub kernel: String,
    /// Vector registers for each thread.
    pub registers: usize,
    /// Bytes for each thread that lie in memory, as spills or as a stack frame.
    pub spilled: usize,
}

/// A vendor's JIT compiler.
///
/// # Safety
///
/// The code that it returns must be that of the source.
pub unsafe trait Compiler: Send + Sync {
    /// The compiler and its version, in words.
    fn description(&self) -> String;

    /// Compiles a whole translation unit.
    fn compile(&self, name: &str, source: &str, target: &Target) -> Result<Compiled>;

    /// Reads each kernel's needs from a [`Compiled::log`].
    fn resources(&self, log: &str) -> Vec<Resources>;
}

macro_rules! prelude {
    ($($file:literal),*) => {
        concat!($("#line 1 \"", $file, "\"\n", include_str!(concat!("../kernels/", $file))),*)
    };
}

/// All that the compiler sees of a module: first the prelude, which every crate's device source may
/// use.
pub(crate) fn translation_unit(module: &Module, &Target { warp, dialect, .. }: &Target) -> String {
    let shared = dialect.dynamic_shared_bytes();
    let constants = format!(
        "constexpr int WARP = {warp}, BLOCK = {BLOCK};\n#define MOST_DYNAMIC_SHARED_BYTES {shared}\n"
    );
    let dialect = match dialect {
        Dialect::Cuda => prelude!("prelude/cuda_and_hip.hpp"),
        Dialect::Sycl => prelude!("prelude/sycl.hpp"),
    };
    let common = prelude!("prelude/memory.hpp", "prelude/scalar.hpp", "prelude/collective.hpp");
    let basics = prelude!("prelude/basics.hpp");
    [&constants, basics, dialect, common, &module.source(), "END_OF_MODULE\n"].concat()
}

/// Compiles a module, whatever the cache holds.
pub fn compile(compiler: &dyn Compiler, module: &Module, target: &Target) -> Result<Compiled> {
    compiler.compile(&module.name(), &translation_unit(module, target), target)
}
