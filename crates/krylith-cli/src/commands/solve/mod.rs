//! `krylith solve`.

#[cfg(feature = "mpi")]
mod on_ranks;
mod rehearsal;
mod verdict;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::builder::{PossibleValuesParser, RangedU64ValueParser, TypedValueParser};
use indicatif::{ProgressBar, ProgressStyle};
use krylith::io::{self, Reader, Writer};
use krylith::prelude::*;
use krylith::random::Stream;
use krylith::{AutoSolver, Error, Index, Method, NullSpace, PreconditionerSpec, Progress};

use self::verdict::Facts;
use crate::input::{Job, Loader, Source, is_complex, open_file, shape_error, with_advice};
use crate::{Outcome, output};

#[derive(clap::Args)]
pub(crate) struct Solve {
    /// A file or a gallery name
    matrix: PathBuf,
    /// The right-hand side, a file of one column [default: the one that comes with MATRIX; or
    /// A·ones, or A times a random vector if that is zero]
    #[arg(long, value_name = "FILE")]
    rhs: Option<PathBuf>,
    /// The Krylov method [default: one that suits the matrix]
    #[arg(long, value_name = "M", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(Method::ALL.iter().map(|m| m.name())).try_map(|name| name.parse::<Method>()))]
    method: Option<Method>,
    /// The preconditioner: none, jacobi, bjacobi:SIZE, gs, sgs, sor:OMEGA, ssor:OMEGA,
    /// chebyshev:DEGREE, ic0, ilu:K, ilut:DROP, parilut:FILL, amg, amg:w, amg:k, amg32, direct, lu,
    /// cholesky, ldlt or qr [default: ever stronger ones, until one works; with --method, jacobi
    /// where that can be used]
    #[arg(long, value_name = "P")]
    precond: Option<PreconditionerSpec>,
    /// Declare the matrix singular: the word constants, or an array whose columns span its null
    /// space
    #[arg(long, value_name = "FILE")]
    null_space: Option<PathBuf>,
    /// Give multigrid the columns of this array, such as a solid's rigid-body modes
    #[arg(long, value_name = "FILE")]
    near_null_space: Option<PathBuf>,
    /// Succeed when ‖b − A·x‖ ≤ R·‖b‖, also with the rows equilibrated [default: 1e-8, or what
    /// rounding allows]
    #[arg(long, value_name = "R", value_parser = tolerance, allow_hyphen_values = true)]
    rtol: Option<f64>,
    /// Give up after N iterations in all
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    max_iter: usize,
    /// Restart gmres every N iterations [default: 30]
    #[arg(long, value_name = "N")]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    restart: Option<usize>,
    /// Write x, converged or not, as .mtx, .csv, .npy or .petsc
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Draw the residual against the iterations
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Spread the rows over the ranks that mpirun has started. Every preconditioner but amg then
    /// works on each rank's own rows
    #[arg(long)]
    pub(crate) mpi: bool,
    /// With --mpi, let each rank's preconditioner reach N steps into the others' rows
    #[arg(long, value_name = "N", requires = "mpi", requires = "precond")]
    overlap: Option<usize>,
    /// With --mpi, use cg in the form with one reduction an iteration
    #[arg(long, requires = "mpi")]
    single_reduction: bool,
}

/// What plots and progress bars take as the tolerance if none is given.
pub(super) const DEFAULT_RTOL: f64 = 1e-8;

pub(super) fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|value: &f64| value.is_finite() && *value >= 0.0)
        .ok_or("expected a number that is not negative, such as 1e-8")
}

/// A bar on standard error, if that is a terminal. It shows the digits gained of those wanted, or
/// the share of the iterations used if that is larger.
fn progress_bar(rtol: f64, limit: usize) -> impl FnMut(&Progress<'_>) -> ControlFlow<()> + Send {
    const STEPS: u64 = 1000;
    let style = ProgressStyle::with_template("[{wide_bar}] {msg}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(STEPS).with_style(style.progress_chars("=> "));
    let hidden = bar.is_hidden();
    let mut drawn = Instant::now();
    move |progress| {
        if !hidden && drawn.elapsed() > Duration::from_millis(50) {
            let relative = progress.residual / progress.rhs_norm;
            let done = (relative.ln() / rtol.ln()).max(progress.iterations as f64 / limit as f64);
            bar.set_message(format!("iteration {}, residual {relative:.1e}", progress.iterations));
            bar.set_position((done.clamp(0.0, 1.0) * STEPS as f64) as u64);
            drawn = Instant::now();
        }
        ControlFlow::Continue(())
    }
}

struct System<'a> {
    command: &'a Solve,
    writer: Writer,
    rhs: Option<Reader<'static>>,
    null_space: Option<Reader<'static>>,
    near_null_space: Option<Reader<'static>>,
}

impl<S: Space> Job<S> for System<'_> {
    type Output = Outcome;

    fn run<T: Scalar, I: Index>(self, a: CrsMatrix<S, T, I>) -> Result<Outcome> {
        let command = self.command;
        let space = a.space();
        let (rows, cols) = a.shape();
        let b = match self.rhs {
            Some(reader) if command.rhs.is_some() => reader.vector(space).map_err(with_advice)?,
            Some(reader) => {
                command.announce_own_rhs(reader.header(), rows)?;
                first_column(&reader.dense(space)?, Vector::zeros(space, rows)?)?
            }
            None => default_rhs(&a, Vector::zeros(space, rows)?, |element| {
                Vector::from_fn(space, cols, element)
            })?,
        };
        if let Some(path) = command.rhs.as_ref().filter(|_| b.len() != rows) {
            return Err(shape_error(
                path,
                format!(
                    "the right-hand side has {} rows, but the matrix is {rows}×{cols}",
                    b.len()
                ),
            ));
        }

        let columns = |reader: Option<Reader<'_>>| {
            reader.map(|reader| reader.dense::<S, T>(space)).transpose()
        };
        let (null_vectors, near_null_space) =
            (columns(self.null_space)?, columns(self.near_null_space)?);
        for (path, vectors) in
            [(&command.null_space, &null_vectors), (&command.near_null_space, &near_null_space)]
        {
            if let Some((path, len)) = path
                .as_ref()
                .zip(vectors.as_ref().map(Matrix::rows))
                .filter(|&(_, len)| len != cols)
            {
                return Err(shape_error(
                    path,
                    format!("these vectors have {len} rows, but the matrix is {rows}×{cols}"),
                ));
            }
        }
        let mut x = Vector::zeros(space, cols)?;
        let null_space = match (&command.null_space, null_vectors) {
            (Some(path), Some(vectors)) => Some(
                NullSpace::from_columns(&vectors).map_err(|error| error.within(path.display()))?,
            ),
            (Some(_), None) => Some(NullSpace::constants(&x)?),
            (None, _) => None,
        };
        rehearsal::compile_kernels(&a, command.quiet_solver())?;
        let mut solver = command.solver();
        if let Some(null_space) = &null_space {
            solver = solver.null_space(null_space);
        }
        if let Some(vectors) = &near_null_space {
            solver = solver.near_null_space(vectors);
        }
        let outcome = solver.solve(&a, &b, &mut x).or_else(Error::into_report);
        // That clears the progress bar.
        drop(solver);
        let report = outcome.map_err(|error| error.within(command.matrix.display()))?;

        let written = command.out.as_ref().map_or(Ok(()), |path| {
            self.writer.dense(output::destination(path), &MatrixRef::from_column(x.view()))
        });
        let non_finite_values =
            if report.reason == Reason::NotFinite { a.summary()?.non_finite_values } else { 0 };
        let facts = Facts {
            space,
            shape: a.shape(),
            entries: a.nnz(),
            is_complex: T::IS_COMPLEX,
            ranks: 1,
            non_finite_values,
        };
        command.deliver(&report, facts, written)
    }
}

/// Copies it into `b`, whose rows on this rank are those of `columns`.
fn first_column<S: Space, T: Scalar>(
    columns: &Matrix<S, T>,
    mut b: Vector<S, T>,
) -> Result<Vector<S, T>> {
    MatrixMut::from_column(b.view_mut().local()).copy_from(&columns.submatrix(.., ..1)?)?;
    Ok(b)
}

/// Sets `b` to `A·ones`, or to `A` times a random vector if every row sums to zero. `vector` makes
/// one like `x` from its elements by number.
fn default_rhs<S: Space, T: Scalar>(
    a: &impl Operator<S, T>,
    mut b: Vector<S, T>,
    vector: impl Fn(&(dyn Fn(usize) -> T + Sync)) -> Result<Vector<S, T>>,
) -> Result<Vector<S, T>> {
    let ones = vector(&|_| T::ONE)?;
    a.apply_moduli(ones.view(), b.view_mut())?;
    let rounding = 64.0 * f64::EPSILON * blas1::norm_inf(&b)?.to_f64();
    a.apply_to(&ones, &mut b)?;
    if rounding > 0.0 && rounding.is_finite() && blas1::norm_inf(&b)?.to_f64() <= rounding {
        output::note("A·ones is zero, so b is A times a random vector; give --rhs for another");
        a.apply_to(&vector(&|i| Stream::new(1).scalar(i as u64))?, &mut b)?;
    }
    Ok(b)
}

impl Solve {
    fn null_file(&self) -> Option<&Path> {
        self.null_space.as_deref().filter(|path| *path != Path::new("constants"))
    }

    /// Says that the right-hand side comes from the matrix's file, or refuses one that does not
    /// have its `rows`.
    fn announce_own_rhs(&self, header: &io::Header, rows: usize) -> Result<()> {
        let (len, count) = header.shape;
        if len != rows || count == 0 {
            let problem = format!(
                "its own right-hand side is {len}×{count}, but the matrix has {rows} rows; give --rhs"
            );
            return Err(shape_error(&self.matrix, problem));
        }
        let which = if count == 1 {
            "the right-hand side".into()
        } else {
            format!("the first of the {count} right-hand sides")
        };
        output::note(format_args!(
            "b is {which} in {}; give --rhs for another",
            self.matrix.display()
        ));
        Ok(())
    }

    fn ensure_outputs_are_writable(&self, writer: &Writer) -> Result<()> {
        self.out
            .as_deref()
            .map(|path| output::ensure_matrix_path(writer, path, io::Storage::Dense))
            .transpose()?;
        self.plot.as_deref().map(output::ensure_svg_path).transpose()?;
        let inputs = [
            Some(&*self.matrix),
            self.rhs.as_deref(),
            self.null_file(),
            self.near_null_space.as_deref(),
        ];
        output::ensure_spares(self.out.as_deref(), &inputs)?;
        output::ensure_spares(self.plot.as_deref(), &[&inputs[..], &[self.out.as_deref()]].concat())
    }

    pub(crate) fn run<S: Space>(&self, loader: Loader<'_, S>) -> Result<Outcome> {
        let writer = loader.files.writer();
        self.ensure_outputs_are_writable(&writer)?;
        let mut source = loader.open(&self.matrix)?;
        let rhs = match (&self.rhs, &mut source) {
            (Some(path), _) => Some(loader.files.limited(open_file(loader.space, path)?)),
            (None, Source::File(matrix)) => matrix.take_rhs()?,
            (None, Source::Gallery(_)) => None,
        };
        let open_array =
            |path| open_file(loader.space, path).map(|reader| loader.files.for_array(reader));
        let null_space = self.null_file().map(open_array).transpose()?;
        let near_null_space = self.near_null_space.as_deref().map(open_array).transpose()?;
        let any_is_complex = [&rhs, &null_space, &near_null_space]
            .into_iter()
            .flatten()
            .any(|reader| is_complex(reader.header()));
        loader.load(
            source,
            any_is_complex,
            System { command: self, writer, rhs, null_space, near_null_space },
        )
    }

    fn solver<'a, S: Space, T: Scalar>(&self) -> AutoSolver<'a, S, T> {
        self.quiet_solver().observer(progress_bar(self.rtol.unwrap_or(DEFAULT_RTOL), self.max_iter))
    }

    fn quiet_solver<'a, S: Space, T: Scalar>(&self) -> AutoSolver<'a, S, T> {
        let solver = AutoSolver::new().max_iterations(self.max_iter);
        let solver = self.rtol.into_iter().fold(solver, AutoSolver::rtol);
        let solver = self.method.into_iter().fold(solver, AutoSolver::method);
        let solver = self.precond.into_iter().fold(solver, AutoSolver::preconditioner);
        self.restart.into_iter().fold(solver, AutoSolver::restart)
    }
}
