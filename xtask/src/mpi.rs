//! The system's MPI.

use std::env;
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Result, ensure};

use crate::shell::{responds, run};

/// The first line that the launcher says of itself, if MPI and what its bindings need are
/// installed.
pub(crate) static VERSION: LazyLock<Option<String>> = LazyLock::new(version);

fn has_libclang() -> bool {
    let libraries = Command::new("/sbin/ldconfig").arg("-p").output();
    // Where there is no such list, the build finds out.
    env::var_os("LIBCLANG_PATH").is_some()
        || libraries
            .map_or(true, |list| String::from_utf8_lossy(&list.stdout).contains("libclang-"))
}

fn version() -> Option<String> {
    let output = Command::new("mpirun")
        .arg("--version")
        .output()
        .ok()
        .filter(|_| responds("mpicc") && has_libclang())?;
    String::from_utf8_lossy(&output.stdout).lines().next().map(String::from)
}

/// Installs Debian's Open MPI and libclang, unless they are there.
pub(crate) fn install() -> Result<()> {
    if let Some(version) = version() {
        println!("MPI is installed: {version}");
        return Ok(());
    }
    ensure!(
        responds("apt-get"),
        "there is no apt-get; install an MPI with its mpicc, and libclang, by this system's own means"
    );
    let is_root = Command::new("id").arg("-u").output()?.stdout.trim_ascii() == b"0";
    let apt = || {
        let mut command = Command::new(if is_root { "env" } else { "sudo" });
        command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet=2"]);
        command
    };
    let mpi: &[_] = if responds("mpicc") { &[] } else { &["libopenmpi-dev", "openmpi-bin"] };
    println!("Installing MPI and libclang with apt-get");
    run(apt().arg("update"))?;
    run(apt().args(["install", "--no-install-recommends", "libclang-dev"]).args(mpi))?;
    ensure!(version().is_some(), "the packages brought no mpirun, mpicc or libclang");
    Ok(())
}

/// Keeps Open MPI's ranks to shared memory and loopback, and lets there be more of them than cores.
/// Other libraries ignore these.
pub(crate) fn keep_to_this_machine(command: &mut Command) -> &mut Command {
    command.envs([
        ("OMPI_MCA_pml", "ob1"),
        ("OMPI_MCA_btl", "self,vader"),
        ("OMPI_MCA_oob_tcp_if_include", "lo"),
        ("OMPI_MCA_ess_singleton_isolated", "1"),
        ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
        ("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"),
        ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
        ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
    ])
}
