//! PETSc with hypre, in MPI processes that time themselves. Each solve gets new ones, since ranks
//! that wait would spin in the next contender's time.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use krylith::{Threads, Vector};
use tempfile::TempDir;

use super::Crs;

/// A problem, written out for PETSc.
pub(crate) struct Petsc {
    environment: PathBuf,
    ranks: usize,
    folder: TempDir,
}

/// What either side says of a solve, or of all steps of a transient.
#[derive(serde::Deserialize)]
pub(crate) struct Outcome {
    pub(crate) version: String,
    pub(crate) seconds: f64,
    pub(crate) iterations: usize,
    /// The true relative residual; of a transient, the greatest.
    pub(crate) residual: f64,
    /// That of the solution.
    pub(crate) norm: f64,
}

impl Petsc {
    pub(crate) fn new(environment: &Path, ranks: usize, facts: serde_json::Value) -> Result<Self> {
        let made = Self { environment: environment.into(), ranks, folder: tempfile::tempdir()? };
        made.give("facts", facts.to_string().as_bytes())?;
        made.give("petsc_solve.py", include_bytes!("petsc_solve.py")).map(|()| made)
    }

    pub(crate) fn give<E: bytemuck::Pod>(&self, name: &str, elements: &[E]) -> Result<()> {
        Ok(std::fs::write(self.folder.path().join(name), bytemuck::cast_slice(elements))?)
    }

    pub(crate) fn give_system(&self, a: &Crs, b: &Vector<Threads, f64>) -> Result<()> {
        self.give("offsets", a.graph().offsets().as_slice())?;
        self.give("columns", a.graph().columns().as_slice())?;
        self.give("values", a.values().as_slice())?;
        self.give("rhs", b.as_slice())
    }

    /// Solves to a true relative residual of `rtol`, with these of PETSc's options.
    pub(crate) fn solve(&self, rtol: f64, options: &str) -> Result<Outcome> {
        let (launcher, folder) = (self.environment.join("bin/mpiexec"), self.folder.path());
        let output = Command::new(&launcher)
            .args(["-n", &self.ranks.to_string(), "-bind-to", "hwthread"])
            .arg(self.environment.join("bin/python"))
            .args([&folder.join("petsc_solve.py"), folder])
            .args([
                "-ksp_norm_type",
                "unpreconditioned",
                "-ksp_max_it",
                "5000",
                "-ksp_rtol",
                &rtol.to_string(),
            ])
            .args(options.split_whitespace())
            .envs([("OMP_NUM_THREADS", "1"), ("OPENBLAS_NUM_THREADS", "1")])
            .env_remove("LD_LIBRARY_PATH")
            .output()
            .with_context(|| launcher.display().to_string())?;
        ensure!(
            output.status.success(),
            "PETSc failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        serde_json::from_slice(&output.stdout).context("PETSc gave no answer")
    }
}
