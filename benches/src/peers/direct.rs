//! PARDISO, MUMPS and CHOLMOD, in Python processes that time themselves, and faer.

use std::path::Path;

use anyhow::{Result, anyhow};
use faer::MatRef;
use faer::linalg::solvers::Solve;
use faer::sparse::linalg::solvers::{Llt, Lu, SymbolicLlt, SymbolicLu};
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

/// faer's Cholesky of a definite matrix, or else its LU, on all threads.
pub(crate) fn faer_run(a: &Crs, b: &[f64], form: Form) -> Result<Run> {
    let transpose = in_faer(a).transpose();
    let rhs = MatRef::from_column_major_slice(b, b.len(), 1);
    let (solve, solved, refactor);
    if form == Form::Definite {
        let factorise =
            |symbolic| Llt::try_new_with_symbolic(symbolic, transpose, faer::Side::Lower);
        (solve, solved) = time(|| -> Result<_> {
            let symbolic = SymbolicLlt::try_new(transpose.symbolic(), faer::Side::Lower)?;
            let x = factorise(symbolic.clone())?.solve(rhs);
            Ok((
                x,
                Box::new(move || Ok(drop(factorise(symbolic)?))) as Box<dyn FnOnce() -> Result<()>>,
            ))
        });
    } else {
        let factorise = |symbolic| Lu::try_new_with_symbolic(symbolic, transpose);
        (solve, solved) = time(|| -> Result<_> {
            let symbolic = SymbolicLu::try_new(transpose.symbolic())?;
            let x = factorise(symbolic.clone())?.solve_transpose(rhs);
            Ok((
                x,
                Box::new(move || Ok(drop(factorise(symbolic)?))) as Box<dyn FnOnce() -> Result<()>>,
            ))
        });
    }
    let (x, again) = solved?;
    let x = Vector::from_slice(a.space(), x.col_as_slice(0))?;
    let mut r = Vector::from_slice(a.space(), b)?;
    spmv(-1.0, Op::Plain, a, &x, 1.0, &mut r)?;
    let error = blas1::norm_inf(&r)? / (sparse::norm_inf(a)? * blas1::norm_inf(&x)?);
    anyhow::ensure!(error < 1e-10, "it left a backward error of {error:.0e}");
    let outcome;
    (refactor, outcome) = time(again);
    outcome.map(|()| Run { solve, refactor, entries: 0 })
}
