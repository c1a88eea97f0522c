//! The benchmarks' peers that Cargo cannot build, in a Python environment under `target/`.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use crate::shell::{run, workspace};

/// Installs what `suite` needs, unless that was done before, and returns the environment's folder.
pub(crate) fn install_for(suite: &str) -> Result<PathBuf> {
    let environment = workspace().join("target/peers");
    let packages: &[&str] = match suite {
        "spmv" | "sparse" | "solve" | "batched" | "dispatch" => &["mkl"],
        "direct" => &["mkl", "scikit-fem"],
        "io" => &["scipy"],
        _ => &[],
    };
    for package in packages {
        let receipt = environment.join(format!("{package}.installed"));
        if !receipt.exists() {
            eprintln!("Installing {package} into {}", environment.display());
            run(Command::new("python3").args(["-m", "venv"]).arg(&environment))?;
            run(Command::new(environment.join("bin/python"))
                .args(["-m", "pip", "install", "--quiet", package]))?;
            std::fs::write(receipt, "")?;
        }
    }
    Ok(environment)
}
