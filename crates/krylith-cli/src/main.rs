//! The `krylith` command.

mod commands;
mod file_options;
mod input;
mod output;
mod svg;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use krylith::{AnySpace, Policy, Report, Result, Space, SpaceSpec, Vendor, Vendors};

use crate::commands::{Bench, Compare, Convert, Doctor, Info, Multiply, Solve};
use crate::file_options::FileOptions;
use crate::input::Loader;

const AFTER_HELP: &str = "\
A MATRIX is a file: Matrix Market, .npz, .npy, PETSc, Harwell-Boeing, a table such as CSV, or the
SuiteSparse collection's .tar.gz. It may be packed with gzip, bzip2, xz, zstd or zip. Or it is a gallery
name: poisson2d:N, poisson3d:N, stencil27:N, shuffled27:N, block27:N, rmat:S, anisotropic2d:N,
neumann3d:N, convection3d:N or elasticity3d:N. The name - is standard input or output.

Exit status: 0 success, 1 bad input or failure, 2 bad usage, 3 the solve did not converge.";

/// Solve, multiply, inspect and convert sparse matrices.
#[derive(Parser)]
#[command(name = "krylith", version, after_help = AFTER_HELP)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Where to run: auto, serial, threads, mkl, cblas, cuda, hip or sycl; cuda:N and the like
    /// choose device N [default: KRYLITH_SPACE, or threads]
    #[arg(long, global = true, display_order = 100)]
    space: Option<SpaceSpec>,
    /// When to use vendors' libraries: auto, prefer, require or off, for all or as in cusparse=off
    /// [default: KRYLITH_VENDOR, or auto]
    #[arg(long, global = true, value_name = "POLICY", display_order = 100)]
    vendor: Option<Vendors>,
    /// Print the time of each operation and its provider on standard error
    #[arg(long, global = true, display_order = 100)]
    profile: bool,
    /// Print each call, its provider and any reason for declining it on standard error
    #[arg(long, global = true, display_order = 100)]
    trace: bool,
    /// The number of threads [default: all cores]
    #[arg(long, global = true, value_name = "N", display_order = 100)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,
    #[command(flatten)]
    files: FileOptions,
}

#[derive(Subcommand)]
enum Command {
    /// Solve A·x = b, or find its least-squares solution
    #[command(after_help = AFTER_HELP)]
    Solve(Solve),
    /// Try the methods and preconditioners that suit each matrix
    #[command(after_help = AFTER_HELP)]
    Compare(Compare),
    /// Multiply a sparse matrix by a sparse or a dense one
    #[command(after_help = AFTER_HELP)]
    Multiply(Multiply),
    /// Describe a matrix
    #[command(after_help = AFTER_HELP)]
    Info(Info),
    /// Write a matrix in the format of OUT's extension
    #[command(after_help = AFTER_HELP)]
    Convert(Convert),
    /// Time every space and provider on a matrix
    #[command(after_help = AFTER_HELP)]
    Bench(Bench),
    /// List the processor's features, the devices and the libraries, and say what is missing
    Doctor(Doctor),
}

/// How a command ended.
#[derive(Clone, Copy)]
enum Outcome {
    Success = 0,
    /// The error has been printed.
    Failure = 1,
    NotConverged = 3,
}

impl Outcome {
    fn of(report: &Report) -> Self {
        if report.reason.is_success() { Self::Success } else { Self::NotConverged }
    }

    fn or_print(outcome: Result<Self>) -> Self {
        match outcome {
            Err(error) if output::is_broken_pipe(&error) => Self::Success,
            outcome => outcome.inspect_err(output::error).unwrap_or(Self::Failure),
        }
    }
}

impl Arguments {
    fn with_threads(&self, space: SpaceSpec) -> SpaceSpec {
        let count = self.threads.map(usize::from);
        match space {
            SpaceSpec::Threads(own) => SpaceSpec::Threads(count.or(own)),
            SpaceSpec::Mkl(own) => SpaceSpec::Mkl(count.or(own)),
            SpaceSpec::Cblas(own) => SpaceSpec::Cblas(count.or(own)),
            _ => space,
        }
    }

    fn space(&self) -> Result<SpaceSpec> {
        Ok(self.with_threads(self.space.map_or_else(SpaceSpec::from_environment, Ok)?))
    }

    fn open(&self, space: SpaceSpec) -> Result<AnySpace> {
        let vendors = self.vendor.map_or_else(Vendors::from_environment, Ok)?;
        let mut space = space.open_with(&vendors)?;
        match (&space, self.threads) {
            // `auto` came down to the host.
            (AnySpace::Threads(threads), Some(count))
                if threads.threads() != usize::from(count) =>
            {
                space = self.with_threads(space.name().parse()?).open_with(&vendors)?;
            }
            (AnySpace::Threads(_), _) | (_, None | Some(1)) => {}
            _ => output::note(format_args!("--threads has no effect on --space {}", space.name())),
        }
        for &vendor in Vendor::ALL {
            let is_wanted = matches!(vendors.policy(vendor), Policy::Prefer | Policy::Require)
                && vendors.policy(vendor) != vendors.general();
            if is_wanted && space.vendors().iter().all(|status| status.vendor != vendor) {
                output::note(format_args!(
                    "{vendor}={} has no effect on --space {}",
                    vendors.policy(vendor),
                    space.name()
                ));
            }
        }
        Ok(space)
    }

    /// Runs a command on the one space that was asked for.
    fn on_space(
        &self,
        command: impl FnOnce(Loader<'_, AnySpace>) -> Result<Outcome>,
    ) -> Result<Outcome> {
        self.on(&self.open(self.space()?)?, command)
    }

    /// Rank 0 speaks for all, and does so before any rank ends, since mpirun may then end the
    /// others.
    #[cfg(feature = "mpi")]
    fn on_ranks(&self, command: &Solve) -> Result<Outcome> {
        let ranks = krylith::mpi::Ranks::world()?;
        if ranks.rank() > 0 {
            output::fall_silent();
        }
        Ok(Outcome::or_print(ranks.together(|| {
            let space = ranks.together(|| self.open(self.space()?.for_rank(&ranks)))?;
            self.on(&space, |loader| command.run_on(&ranks, loader))
        })))
    }

    #[cfg(not(feature = "mpi"))]
    fn on_ranks(&self, _: &Solve) -> Result<Outcome> {
        let problem = "--mpi needs the feature `mpi`, which this program lacks; install it with --features mpi";
        Err(krylith::Error::new(krylith::ErrorKind::Unsupported, problem))
    }

    fn on(
        &self,
        space: &AnySpace,
        command: impl FnOnce(Loader<'_, AnySpace>) -> Result<Outcome>,
    ) -> Result<Outcome> {
        let run = || command(Loader { space, files: &self.files });
        if !self.profile {
            return run();
        }
        let (outcome, profile) = space.profile(run);
        output::aside(profile);
        outcome
    }

    fn run(&self) -> Result<Outcome> {
        match &self.command {
            Command::Solve(command) if command.mpi => self.on_ranks(command),
            Command::Solve(command) => self.on_space(|loader| command.run(loader)),
            Command::Compare(command) => self.on_space(|loader| command.execute(loader)),
            Command::Multiply(command) => self.on_space(|loader| command.run(loader)),
            Command::Info(command) => self.on_space(|loader| command.run(loader)),
            Command::Convert(command) => self.on_space(|loader| command.run(loader)),
            Command::Bench(command) => {
                let spaces = self
                    .space
                    .filter(|&space| space != SpaceSpec::Auto)
                    .map_or_else(SpaceSpec::present, |space| vec![space]);
                let spaces = spaces.into_iter().map(|space| self.with_threads(space)).collect();
                let host =
                    self.with_threads(SpaceSpec::Threads(None)).open_with(&Vendors::default())?;
                command.run(Loader { space: &host, files: &self.files }, spaces, self.vendor)
            }
            Command::Doctor(command) => command.run(self.vendor),
        }
    }
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    output::show_traces(arguments.trace);
    ExitCode::from(Outcome::or_print(arguments.run()) as u8)
}
