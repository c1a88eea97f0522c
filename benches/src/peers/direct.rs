//! PARDISO, MUMPS and CHOLMOD, in Python processes that time themselves, and faer.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use faer::linalg::solvers::Solve;
use faer::sparse::linalg::solvers::{Llt, Lu, SymbolicLlt, SymbolicLu};
use faer::{Mat, MatRef, Side};
use krylith::prelude::*;
use serde_json::json;
use tempfile::TempDir;

use super::Crs;
use super::python::Python;
use super::rust::in_faer;
use crate::timing::time;

/// What a solver is told of a matrix.
#[derive(Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Form {
    Definite,
    Hermitian,
    Symmetric,
    General,
}

/// One run of a solver.
#[derive(Clone, Copy, serde::Deserialize)]
pub(crate) struct Run {
    /// The seconds for the analysis, the factorisation and a solve.
    pub(crate) solve: f64,
    /// The seconds for a second factorisation.
    pub(crate) refactor: f64,
    /// The entries of the factors, or zero if the solver does not tell.
    pub(crate) entries: usize,
}

/// A system, written out for the peers.
pub(crate) struct Written {
    folder: TempDir,
    form: Form,
    is_complex: bool,
}

impl Written {
    pub(crate) fn new<T: Scalar>(
        a: &CrsMatrix<Threads, T>,
        b: &Vector<Threads, T>,
        form: Form,
    ) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let write = |name: &str, bytes: &[u8]| std::fs::write(folder.path().join(name), bytes);
        write("offsets", bytemuck::cast_slice(a.graph().offsets().as_slice()))?;
        write("columns", bytemuck::cast_slice(a.graph().columns().as_slice()))?;
        write("values", bytemuck::cast_slice(a.values().as_slice()))?;
        write("rhs", bytemuck::cast_slice(b.as_slice()))?;
        Ok(Self { folder, form, is_complex: T::IS_COMPLEX })
    }

    /// A run of `solver` in a Python `environment` that has it. The process stays for further runs.
    pub(crate) fn solver(
        &self,
        solver: &str,
        environment: &Path,
    ) -> Result<impl FnMut() -> Result<Run> + use<>> {
        let mut python = Python::start(environment, include_str!("direct_solve.py"), &[])?;
        let Self { folder, form, is_complex } = self;
        let request = json!({"solver": solver, "folder": folder.path(), "form": form, "is_complex": is_complex});
        Ok(move || {
            python.ask::<Result<Run, String>>(request.clone())?.map_err(|error| anyhow!(error))
        })
    }
}

/// Times the three stages of a solver, and then the second again.
fn in_stages<Symbolic: Clone, Factors>(
    analyse: impl Fn() -> Result<Symbolic>,
    factorise: impl Fn(Symbolic) -> Result<Factors>,
    solve: impl Fn(&Factors) -> Mat<f64>,
) -> Result<(Run, Mat<f64>)> {
    let (whole, solved) = time(|| -> Result<_> {
        let symbolic = analyse()?;
        Ok((solve(&factorise(symbolic.clone())?), symbolic))
    });
    let (x, symbolic) = solved?;
    let (refactor, factors) = time(|| factorise(symbolic));
    factors.map(|_| (Run { solve: whole, refactor, entries: 0 }, x))
}

/// faer's Cholesky of a definite matrix, or else its LU, on all threads.
pub(crate) fn faer_run(a: &Crs, b: &[f64], form: Form) -> Result<Run> {
    let transpose = in_faer(a).transpose();
    let rhs = MatRef::from_column_major_slice(b, b.len(), 1);
    let (run, x) = match form {
        Form::Definite => in_stages(
            || Ok(SymbolicLlt::try_new(transpose.symbolic(), Side::Lower)?),
            |symbolic| Ok(Llt::try_new_with_symbolic(symbolic, transpose, Side::Lower)?),
            |factors| factors.solve(rhs),
        ),
        _ => in_stages(
            || Ok(SymbolicLu::try_new(transpose.symbolic())?),
            |symbolic| Ok(Lu::try_new_with_symbolic(symbolic, transpose)?),
            |factors| factors.solve_transpose(rhs),
        ),
    }?;
    let x = Vector::from_slice(a.space(), x.col_as_slice(0))?;
    let mut r = Vector::from_slice(a.space(), b)?;
    spmv(-1.0, Op::Plain, a, &x, 1.0, &mut r)?;
    let error = blas1::norm_inf(&r)? / (sparse::norm_inf(a)? * blas1::norm_inf(&x)?);
    ensure!(error < 1e-10, "it left a backward error of {error:.0e}");
    Ok(run)
}
