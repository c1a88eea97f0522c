//! SciPy, in a Python process that times itself.

use std::path::Path;

use anyhow::Result;

use super::python::Python;

pub(crate) struct SciPy(Python);

/// One reading of a file into CSR.
#[derive(serde::Deserialize)]
pub(crate) struct Reading {
    pub(crate) version: String,
    pub(crate) seconds: f64,
    pub(crate) nnz: usize,
    pub(crate) frobenius: f64,
}

impl SciPy {
    pub(crate) fn start(environment: &Path) -> Result<Self> {
        Python::start(environment, include_str!("scipy_read.py"), &[]).map(Self)
    }

    pub(crate) fn read(&mut self, path: &Path) -> Result<Reading> {
        self.0.ask(serde_json::to_value(path)?)
    }
}
