//! The tool through which `cargo xtask` gives the kernels to a platform's real compiler.

use std::process::ExitCode;

use clap::{Subcommand, ValueEnum};
use krylith::{Error, ErrorKind, Result};
use krylith_core::backend::Module;
use krylith_core::ensure;
use krylith_device_tests::tool::{self, Tool};
use krylith_device_tests::{
    assumptions, covering_modules, modules, sample_modules, stencil, widest_modules,
};
use krylith_gpu::{Cache, Compiler, Platform, Resources, Target};
use rayon::prelude::*;

#[derive(Clone, Copy, ValueEnum)]
enum Types {
    /// Every combination.
    All,
    /// Enough to have each.
    Covering,
    /// The same, but only the widest for a `#[kernel]`.
    Widest,
    /// The same, but only some of the `#[kernel]`s.
    Sample,
}

#[derive(Subcommand)]
enum Task {
    /// Compiles every kernel into the cache.
    Precompile {
        architecture: String,
        /// Those of the tests too.
        #[arg(long)]
        tests: bool,
    },
    /// Compiles the `#[kernel]`s of the tests, and fails on a warning, or on an assumption that
    /// Rust does not allow. With NVRTC it also counts a stencil's registers.
    CompileTests { architecture: String },
    /// Compiles the kernels, and fails on a warning or a spill.
    Compile {
        architecture: String,
        #[arg(long, value_enum, default_value = "covering")]
        types: Types,
        /// Lists each kernel's registers on standard error.
        #[arg(long)]
        verbose: bool,
    },
}

/// Returns the compiler's log.
fn without_warnings(compiler: &dyn Compiler, module: &Module, target: &Target) -> Result<String> {
    let log = krylith_gpu::compile(compiler, module, target)?.log;
    ensure!(!log.contains("warning"), Device, "{} has warnings:\n{log}", module.name());
    Ok(log)
}

fn check(compiler: &dyn Compiler, module: &Module, target: &Target) -> Result<Vec<Resources>> {
    let log = without_warnings(compiler, module, target)?;
    let resources = compiler.resources(&log);
    for entry in module.entries() {
        let spilled = resources.iter().find(|used| used.kernel == *entry).map(|used| used.spilled);
        ensure!(spilled.is_some(), Device, "the compiler reports nothing on {entry}:\n{log}");
        ensure!(
            spilled == Some(0),
            Device,
            "{entry} keeps {} bytes a thread in memory",
            spilled.unwrap_or(0)
        );
    }

    Ok(resources)
}

fn precompile<P: Platform>(architecture: &str, tests: bool) -> Result<String> {
    let cache = Cache::from_environment().ok_or_else(|| {
        Error::new(ErrorKind::Io, "set KRYLITH_CACHE_DIR to a folder for the kernels")
    })?;
    let mut all = modules();
    if tests {
        all.extend(krylith_conformance::kernels::all()?.modules());
    }
    let (compiled, compiler) =
        (krylith::fill_cache::<P>(&cache, architecture, &all)?, P::compiler()?.description());
    Ok(format!(
        "{compiler} compiled {compiled} of {} modules into {}",
        all.len(),
        cache.folder().display()
    ))
}

/// Fails if the compiler assumes strict aliasing, or that loops end.
fn check_assumptions(compiler: &dyn Compiler, target: &Target) -> Result<()> {
    let check = |module: &Module| {
        let resources = compiler.resources(&without_warnings(compiler, module, target)?);
        ensure!(
            resources.iter().any(|used| used.spilled > 0),
            Device,
            "{} has optimised away the {}",
            compiler.description(),
            module.family()
        );
        Ok(())
    };
    all_or_problems(assumptions::kernels()?.modules().iter().map(check).collect()).map(drop)
}

/// Fails if a `#[kernel]` stencil takes over 1.3 times the registers of one in C++.
fn check_stencil(compiler: &dyn Compiler, target: &Target) -> Result<()> {
    let registers = |module: &Module| Ok(check(compiler, module, target)?[0].registers);
    let counts = stencil::modules()?.iter().map(registers).collect::<Result<Vec<_>>>()?;
    let [ours, by_hand] = counts[..] else { unreachable!("there are two modules") };
    ensure!(
        10 * ours <= 13 * by_hand,
        Device,
        "the stencil takes {ours} registers as a #[kernel], and {by_hand} in C++"
    );
    Ok(())
}

/// These may keep arrays in memory, so spills are no failure.
fn compile_tests<P: Platform>(architecture: &str) -> Result<String> {
    let (compiler, target) = (P::compiler()?, P::target(architecture));
    // SYCL's compiler reports nothing of a thread's memory.
    if P::NAME != "sycl" {
        check_assumptions(compiler, &target)?;
    }
    if P::NAME == "cuda" {
        check_stencil(compiler, &target)?;
    }
    let all = krylith_conformance::kernels::all()?.modules();
    all_or_problems(
        all.par_iter().map(|module| without_warnings(compiler, module, &target)).collect(),
    )?;
    Ok(format!("{}: {} modules, no warnings", compiler.description(), all.len()))
}

fn all_or_problems<T>(outcomes: Vec<Result<T>>) -> Result<Vec<T>> {
    let problems: Vec<_> = outcomes
        .iter()
        .filter_map(|outcome| outcome.as_ref().err())
        .map(Error::to_string)
        .collect();
    ensure!(problems.is_empty(), Device, "{}", problems.join("\n"));
    outcomes.into_iter().collect()
}

impl Tool for Task {
    fn run<P: Platform>(self) -> Result<String> {
        match self {
            Task::Precompile { architecture, tests } => precompile::<P>(&architecture, tests),
            Task::CompileTests { architecture } => compile_tests::<P>(&architecture),
            Task::Compile { architecture, types, verbose } => {
                compile::<P>(&architecture, types, verbose)
            }
        }
    }
}

fn compile<P: Platform>(architecture: &str, types: Types, verbose: bool) -> Result<String> {
    let compiler = P::compiler()?;
    let target = P::target(architecture);
    let chosen = match types {
        Types::All => modules(),
        Types::Covering => covering_modules(),
        Types::Widest => widest_modules(),
        Types::Sample => sample_modules(),
    };
    // A compiler that crashes on an unknown architecture must never be handed one.
    let unknown = krylith_gpu::compile(compiler, &chosen[0], &P::target("sm_1")).map(drop);
    ensure!(
        unknown.is_err_and(|error| error.kind() == ErrorKind::UnsupportedArchitecture),
        Device,
        "sm_1 was not refused"
    );

    let outcomes = chosen.par_iter().map(|module| check(compiler, module, &target)).collect();
    let kernels = all_or_problems(outcomes)?.concat();
    kernels
        .iter()
        .filter(|_| verbose)
        .for_each(|used| eprintln!("{:4} {}", used.registers, used.kernel));
    Ok(format!(
        "{}: {} kernels in {} of {} modules, no spills, at most {} registers",
        compiler.description(),
        kernels.len(),
        chosen.len(),
        modules().len(),
        kernels.iter().map(|used| used.registers).max().unwrap_or(0)
    ))
}

fn main() -> ExitCode {
    tool::main::<Task>()
}
