//! torch_scatter, torch_spline_conv, PyTorch's own operations and GraphBolt, in a Python process
//! that times itself.

use std::cell::RefCell;
use std::path::Path;

use anyhow::Result;
use serde_json::json;
use tempfile::TempDir;

use super::python::Python;

/// A process that has one case's operands.
pub(crate) struct Torch {
    python: RefCell<Python>,
    folder: TempDir,
}

/// The ways that the peers have of doing a case.
#[derive(serde::Deserialize)]
pub(crate) struct Ways {
    pub(crate) versions: String,
    pub(crate) names: Vec<String>,
}

impl Torch {
    pub(crate) fn start(environment: &Path) -> Result<Self> {
        // krylith asks for huge pages too.
        let variables = [
            ("THP_MEM_ALLOC_ENABLE", "1"),
            ("DGLBACKEND", "pytorch"),
            ("PYTHONWARNINGS", "ignore:index_reduce"),
        ];
        let python = Python::start(environment, include_str!("torch_gnn.py"), &variables)?;
        Ok(Self { python: python.into(), folder: tempfile::tempdir()? })
    }

    /// `name` ends in NumPy's name for the elements.
    pub(crate) fn give<E: bytemuck::Pod>(&self, name: &str, elements: &[E]) -> Result<()> {
        Ok(std::fs::write(self.folder.path().join(name), bytemuck::cast_slice(elements))?)
    }

    /// Loads what was given, for the function of the script that is called `case`.
    pub(crate) fn prepare(&self, case: &str, facts: serde_json::Value) -> Result<Ways> {
        self.python
            .borrow_mut()
            .ask(json!({ "prepare": case, "folder": self.folder.path(), "facts": facts }))
    }

    /// The result of one way.
    pub(crate) fn result(&self, way: &str) -> Result<Vec<f32>> {
        let path = self.folder.path().join("result");
        self.python.borrow_mut().ask::<()>(json!({ "save": way, "path": path }))?;
        Ok(bytemuck::pod_collect_to_vec(&std::fs::read(path)?))
    }

    /// Seconds for each call, after a warm-up.
    pub(crate) fn time(&self, way: &str, threads: usize) -> Result<f64> {
        self.python.borrow_mut().ask(json!({ "time": way, "threads": threads }))
    }
}
