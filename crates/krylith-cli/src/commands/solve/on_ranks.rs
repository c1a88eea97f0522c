//! `krylith solve --mpi`.

use std::time::{Duration, Instant};

use krylith::io::{Reader, Writer};
use krylith::mpi::{
    self, DistributedAmgOptions, DistributedMatrix, DistributedReader, Distribution, Overlap,
    Ranks, Schwarz,
};
use krylith::prelude::*;
use krylith::{Attempt, CycleKind, Error, ErrorKind, Method, NullSpace, PreconditionerSpec};

use super::{Facts, Solve, default_rhs, first_column};
use crate::file_options::FileOptions;
use crate::input::{Loader, gallery_name, is_complex, is_standard_stream, with_advice};
use crate::{Outcome, output};

const AMG: PreconditionerSpec = PreconditionerSpec::Amg { cycle: CycleKind::V, single: false };

/// The command's files, opened on every rank.
struct Files<'a> {
    matrix: Option<DistributedReader<'a>>,
    rhs: Option<DistributedReader<'a>>,
    null_space: Option<DistributedReader<'a>>,
    near_null_space: Option<DistributedReader<'a>>,
}

struct System<S, T> {
    a: DistributedMatrix<S, T>,
    b: Vector<S, T>,
    /// True if the matrix was tested, and found to be Hermitian.
    is_hermitian: bool,
    null_space: Option<NullSpace<S, T>>,
    near_null_space: Option<Matrix<S, T>>,
    unknowns_per_node: usize,
}

/// One thing to try.
#[derive(Clone, Copy)]
struct Step {
    method: Method,
    preconditioner: PreconditionerSpec,
    overlap: usize,
    why: &'static str,
}

/// A generated matrix, on ranks that split no node.
fn in_whole_nodes<S: Space, T: Scalar>(
    a: DistributedMatrix<S, T>,
    unknowns_per_node: usize,
) -> Result<DistributedMatrix<S, T>> {
    let (rows, cols) = a.global_shape();
    let mut split = [(a.row_distribution().local_len() % unknowns_per_node) as f64];
    a.ranks().communicator().sum(&mut split)?;
    if split == [0.0] || rows != cols || !rows.is_multiple_of(unknowns_per_node) {
        return Ok(a);
    }
    let nodes = Distribution::even_nodes(a.ranks(), rows / unknowns_per_node, unknowns_per_node)?;
    a.redistributed(&nodes, &nodes)
}

impl Solve {
    pub(crate) fn run_on<S: Space>(&self, ranks: &Ranks, loader: Loader<'_, S>) -> Result<Outcome> {
        let options = loader.files;
        let writer = loader.files.writer();
        ranks.together(|| {
            if ranks.rank() == 0 { self.ensure_outputs_are_writable(&writer) } else { Ok(()) }
        })?;
        let open = |path, with: fn(&FileOptions, Reader<'static>) -> Reader<'static>| {
            if is_standard_stream(path) {
                let problem =
                    "only a regular file can be read by several ranks, not standard input";
                return Err(Error::new(ErrorKind::InvalidArgument, problem));
            }
            Ok(DistributedReader::open(ranks, path)?.with(|reader| with(options, reader)))
        };
        let is_file = gallery_name(&self.matrix).is_none();
        let mut matrix =
            is_file.then(|| open(&self.matrix, FileOptions::for_matrix)).transpose()?;
        let open_array = |path| open(path, FileOptions::for_array);
        let files = Files {
            rhs: match (&self.rhs, &mut matrix) {
                (Some(path), _) => Some(open(path, FileOptions::limited)?),
                (None, Some(matrix)) => matrix.take_rhs()?,
                (None, None) => None,
            },
            matrix,
            null_space: self.null_file().map(open_array).transpose()?,
            near_null_space: self.near_null_space.as_deref().map(open_array).transpose()?,
        };
        let all = [&files.matrix, &files.rhs, &files.null_space, &files.near_null_space];
        if all.into_iter().flatten().any(|reader| is_complex(reader.header())) {
            self.solve_on(ranks, &writer, &self.read::<S, Complex64>(ranks, loader.space, files)?)
        } else {
            self.solve_on(ranks, &writer, &self.read::<S, f64>(ranks, loader.space, files)?)
        }
    }

    fn read<S: Space, T: Scalar>(
        &self,
        ranks: &Ranks,
        space: &S,
        files: Files<'_>,
    ) -> Result<System<S, T>> {
        // A solid has six rigid-body modes in space, and three in the plane.
        let unknowns_per_node =
            match files.near_null_space.as_ref().map(|reader| reader.header().shape) {
                Some((rows, 6)) if rows % 3 == 0 => 3,
                Some((rows, 3)) if rows % 2 == 0 => 2,
                _ => 1,
            };
        let a: DistributedMatrix<S, T> = match files.matrix {
            Some(reader) => {
                let [rows, cols] = reader.distributions(unknowns_per_node)?;
                reader.sparse_on(space, &rows, &cols)?
            }
            None => {
                let a = mpi::generate(space, ranks, &self.matrix.to_string_lossy())?;
                in_whole_nodes(a, unknowns_per_node)?
            }
        };
        let ones = a.col_distribution().vector_from_fn(space, |_| T::ONE)?;
        let b = match files.rhs {
            Some(reader) if self.rhs.is_some() => {
                reader.vector(space, a.row_distribution()).map_err(with_advice)?
            }
            Some(reader) => {
                let rows = a.row_distribution();
                self.announce_own_rhs(reader.header(), rows.global_len())?;
                first_column(&reader.dense(space, rows)?, rows.zeros(space)?)?
            }
            None => default_rhs(&a, a.row_distribution().zeros(space)?, |element| {
                a.col_distribution().vector_from_fn(space, element)
            })?,
        };
        let columns = |reader: Option<DistributedReader<'_>>| {
            reader.map(|reader| reader.dense::<S, T>(space, a.col_distribution())).transpose()
        };
        let null_space = match (&self.null_space, columns(files.null_space)?) {
            (Some(path), Some(vectors)) => {
                let column = |j| {
                    let mut column = ones.zeros_like()?;
                    MatrixMut::from_column(column.view_mut().local())
                        .copy_from(&vectors.submatrix(.., j..=j)?)
                        .map(|()| column)
                };
                let vectors = (0..vectors.cols()).map(column).collect::<Result<Vec<_>>>()?;
                Some(NullSpace::new(&vectors).map_err(|error| error.within(path.display()))?)
            }
            (Some(_), None) => Some(NullSpace::constants(&ones)?),
            (None, _) => None,
        };
        let near_null_space = columns(files.near_null_space)?;
        // The test transposes the matrix. Only the choice of a method, and multigrid, need it.
        let chooses_method = self.method.is_none() && !self.single_reduction;
        let needs_test = chooses_method || self.precond == Some(AMG);
        Ok(System {
            is_hermitian: needs_test && a.is_hermitian(64.0 * f64::EPSILON)?,
            a,
            b,
            null_space,
            near_null_space,
            unknowns_per_node,
        })
    }

    fn ensure_preconditioner_suits(&self, rows: usize, cols: usize) -> Result<()> {
        let problem = match (self.precond, self.overlap.is_some_and(|steps| steps > 0)) {
            (Some(spec @ (PreconditionerSpec::None | AMG)), true) => {
                format!("--overlap does not apply to {spec}")
            }
            (Some(spec @ PreconditionerSpec::Amg { .. }), _) if spec != AMG => {
                format!("with --mpi there is only amg, and not {spec}")
            }
            (Some(spec), _) if rows != cols && spec != PreconditionerSpec::None => {
                format!("with --mpi, {spec} needs a square matrix, but this one is {rows}×{cols}")
            }
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::InvalidArgument, problem))
    }

    fn steps(&self, is_square: bool, is_hermitian: bool) -> Vec<Step> {
        use PreconditionerSpec as Spec;
        let step =
            |method, preconditioner, overlap, why| Step { method, preconditioner, overlap, why };
        let suited = |spec: Spec| match is_hermitian && spec.keeps_symmetry() {
            _ if !is_square => Method::Lsmr,
            true => Method::Cg,
            false => Method::Gmres,
        };
        let asked = "it was asked for";
        let overlap = self.overlap.unwrap_or(0);
        match (self.method.or(self.single_reduction.then_some(Method::Cg)), self.precond) {
            (None, Some(spec)) if suited(spec) == Method::Cg => vec![
                step(Method::Cg, spec, overlap, asked),
                step(Method::Gmres, spec, overlap, "cg did not work"),
            ],
            (method, Some(spec)) => {
                vec![step(method.unwrap_or(suited(spec)), spec, overlap, asked)]
            }
            (method, None) if !is_square => vec![step(
                method.unwrap_or(Method::Lsmr),
                Spec::None,
                0,
                "the matrix is not square",
            )],
            (Some(method), None) => vec![
                step(method, Spec::Jacobi, 0, asked),
                step(method, Spec::None, 0, "jacobi did not work"),
            ],
            (None, None) => vec![
                step(
                    suited(AMG),
                    AMG,
                    0,
                    if is_hermitian {
                        "the matrix is Hermitian"
                    } else {
                        "the matrix is not Hermitian"
                    },
                ),
                step(Method::Gmres, Spec::Ilut { drop: 1e-3 }, 1, "multigrid did not work"),
                step(
                    if is_hermitian { Method::Minres } else { Method::Gmres },
                    Spec::None,
                    0,
                    "no preconditioner worked",
                ),
            ],
        }
    }

    /// The report, converged or not.
    fn attempt<S: Space, T: Scalar>(
        &self,
        system: &System<S, T>,
        step: Step,
        limit: usize,
        x: &mut Vector<S, T>,
    ) -> Result<Report> {
        let System { a, b, null_space, .. } = system;
        let started = Instant::now();
        let preconditioner: Option<Box<dyn Operator<S, T>>> = match step.preconditioner {
            PreconditionerSpec::None => None,
            AMG => {
                let options = DistributedAmgOptions::new()
                    .hermitian(system.is_hermitian)
                    .unknowns_per_node(system.unknowns_per_node);
                let options = system
                    .near_null_space
                    .iter()
                    .fold(options, DistributedAmgOptions::near_null_space);
                Some(Box::new(
                    null_space.iter().fold(options, DistributedAmgOptions::null_space).build(a)?,
                ))
            }
            spec => {
                let needs_symmetry =
                    matches!(step.method, Method::Cg | Method::Minres | Method::Chebyshev);
                let overlap = if needs_symmetry {
                    Overlap::Additive(step.overlap)
                } else {
                    Overlap::Restricted(step.overlap)
                };
                Some(Box::new(Schwarz::new(a, overlap, |subdomain| spec.build(subdomain))?))
            }
        };
        let solver =
            Solver::new(step.method).max_iterations(limit).single_reduction(self.single_reduction);
        let solver = self.rtol.into_iter().fold(solver, Solver::rtol);
        // It is left out for a method that the command has chosen, and refused for one that the
        // user has.
        let is_asked_for = self.method.is_some() || self.single_reduction;
        let restart = self.restart.filter(|_| is_asked_for || step.method.is_restarted());
        let solver = restart.into_iter().fold(solver, Solver::restart);
        let mut solver = null_space.iter().fold(solver, Solver::null_space);
        let setup_time = started.elapsed();
        blas1::fill(T::ZERO, x)?;
        let outcome = match preconditioner {
            Some(preconditioner) => solver.preconditioner(preconditioner).solve(a, b, x),
            None => solver.solve(a, b, x),
        };
        let mut report = outcome.or_else(Error::into_report)?;
        report.setup_time += setup_time;
        Ok(report)
    }

    fn solve_on<S: Space, T: Scalar>(
        &self,
        ranks: &Ranks,
        writer: &Writer,
        system: &System<S, T>,
    ) -> Result<Outcome> {
        /// What a step of the default solve may take, unless it is the last.
        const PATIENCE: usize = 500;
        let a = &system.a;
        let (rows, cols) = system.a.global_shape();
        self.ensure_preconditioner_suits(rows, cols)?;
        let steps = self.steps(rows == cols, system.is_hermitian);
        let mut x = a.col_distribution().zeros(a.space())?;
        let mut attempts = Vec::new();
        let (mut iterations, mut lost, mut last) = (0, Duration::ZERO, None);
        for (k, &step) in steps.iter().enumerate() {
            let is_last = k + 1 == steps.len();
            let left = self.max_iter - iterations;
            let started = Instant::now();
            let is_final = is_last || self.method.is_some() || self.single_reduction;
            let outcome = self.attempt(
                system,
                step,
                if is_final || self.precond.is_some() { left } else { left.min(PATIENCE) },
                &mut x,
            );
            let overlap = if step.overlap > 0 {
                format!(" and overlap {}", step.overlap)
            } else {
                String::new()
            };
            let attempt = attempts.push_mut(Attempt::new(
                step.method.name(),
                format!("{}{overlap}", step.preconditioner),
                step.why,
            ));
            match outcome {
                Ok(mut report) => {
                    (attempt.outcome, iterations) =
                        (report.to_string(), iterations + report.iterations);
                    (report.iterations, report.setup_time) = (iterations, report.setup_time + lost);
                    // An error estimate comes only with an `x` at the rounding floor, on which no
                    // method improves.
                    let is_settled = report.reason.is_success() || report.error_estimate.is_some();
                    last = Some(report);
                    if is_settled || is_final || iterations == self.max_iter {
                        break;
                    }
                }
                // The ranks' errors may differ in kind, so all are passed over alike.
                Err(error) if !is_last => attempt.outcome = error.to_string(),
                Err(error) => return Err(error.within(self.matrix.display())),
            }
            lost += started.elapsed();
        }
        let mut report =
            last.ok_or_else(|| Error::new(ErrorKind::Unsupported, "no method could start"))?;
        attempts.last_mut().into_iter().for_each(|attempt| attempt.is_returned = true);
        report.attempts = attempts;

        let mut non_finite = [0.0];
        if report.reason == Reason::NotFinite {
            non_finite[0] =
                a.to_triplets()?.2.iter().filter(|value| !value.is_finite()).count() as f64;
            ranks.communicator().sum(&mut non_finite)?;
        }
        let written = self.out.as_ref().map_or(Ok(()), |path| {
            mpi::write_vector_with(writer, output::destination(path), a.col_distribution(), &x)
        });
        let facts = Facts {
            space: a.space(),
            shape: (rows, cols),
            entries: a.global_nnz(),
            is_complex: T::IS_COMPLEX,
            ranks: ranks.size(),
            non_finite_values: non_finite[0] as usize,
        };
        ranks.together(|| {
            if ranks.rank() == 0 {
                self.deliver(&report, facts, written)
            } else {
                Ok(Outcome::of(&report))
            }
        })
    }
}
