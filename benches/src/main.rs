//! Times krylith beside its peers. `cargo xtask bench` installs the peers and runs this.

mod peers;
mod results;
mod suites;
mod timing;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use krylith::{SpaceSpec, Threads};
use krylith_heap as heap;

use crate::results::Results;

#[global_allocator]
static ALLOCATOR: heap::Counting = heap::Counting;

#[derive(Clone, Copy, ValueEnum)]
enum Suite {
    /// Sparse matrix times vector, and CG.
    Spmv,
    /// Products and sums of matrices.
    Sparse,
    /// Whole solves, and the limits on multigrid.
    Solve,
    /// Sparse factorisations.
    Direct,
    /// Scatters, spline convolution and sampling.
    Gnn,
    /// Many small solves, products and integrations.
    Batched,
    /// CG on as many MPI ranks as there are cores, and what ranks send.
    #[cfg(feature = "mpi")]
    Mpi,
    /// Reading Matrix Market files.
    Io,
    /// `#[kernel]` loops, against the same by hand on rayon.
    Kernel,
    /// Small problems, idle threads and shared cores.
    Threads,
    /// The cost of reaching a provider.
    Dispatch,
    /// A GPU's kernels, against its own copy bandwidth and the vendor's libraries.
    Gpu,
    /// One of the processes that the threads suite starts.
    #[value(hide = true)]
    SharingChild,
    /// One of the ranks that the mpi suite starts. `--only` names its job.
    #[cfg(feature = "mpi")]
    #[value(hide = true)]
    Rank,
}

#[derive(Parser)]
#[command(name = "cargo xtask bench")]
struct Options {
    suite: Suite,
    /// A folder with `matrices/` for the corpus, and `targets.tsv` to compare with.
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Also write the results here.
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Run only the cases whose names contain this.
    #[arg(long, value_name = "TEXT", default_value = "")]
    only: String,
    /// The device for the gpu suite, such as cuda or hip:1 [default: the first that opens].
    #[arg(long)]
    space: Option<SpaceSpec>,
    /// The Python environment that has oneMKL and SciPy.
    #[arg(long, value_name = "DIR", default_value = ".")]
    peers: PathBuf,
    /// The conda environment that has GraphBLAS and OpenBLAS, PETSc, MUMPS and CHOLMOD, or PyTorch
    /// with its extensions.
    #[arg(long, value_name = "DIR", default_value = ".")]
    conda_peers: PathBuf,
    /// The conda environment that has DGL.
    #[arg(long, value_name = "DIR", default_value = ".")]
    sampling_peers: PathBuf,
}

fn processor() -> String {
    let info = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let field = |name: &str| {
        let value =
            info.lines().find_map(|line| line.strip_prefix(name)?.trim_start().strip_prefix(':'));
        value.map_or("unknown", str::trim)
    };
    format!("{} (family {}, model {})", field("model name"), field("cpu family"), field("model"))
}

fn main() -> Result<()> {
    let (options, space) = (Options::parse(), Threads::new()?);
    let run = match options.suite {
        Suite::Spmv => suites::spmv::run,
        Suite::Sparse => suites::sparse::run,
        Suite::Solve => suites::solve::run,
        Suite::Direct => suites::direct::run,
        Suite::Gnn => suites::gnn::run,
        Suite::Batched => suites::batched::run,
        #[cfg(feature = "mpi")]
        Suite::Mpi => suites::mpi::run,
        #[cfg(feature = "mpi")]
        Suite::Rank => return suites::mpi::rank(&options.only),
        Suite::Io => suites::io::run,
        Suite::Kernel => suites::kernel::run,
        Suite::Threads => suites::threads::run,
        Suite::Dispatch => suites::dispatch::run,
        Suite::Gpu => suites::gpu::run,
        Suite::SharingChild => return suites::threads::sharing_child(&space),
    };
    println!("{}, {} threads, {}", processor(), space.threads(), space.isa());
    let suite = options.suite.to_possible_value();
    let mut results = Results::new(
        suite.as_ref().map_or("", |suite| suite.get_name()),
        options.data.as_deref(),
        options.json.clone(),
    )?;
    run(&space, &options, &mut results)?;
    results.finish()
}
