//! The tests that start MPI ranks.

use std::process::Command;

use anyhow::Result;

use super::Options;
use super::emulator::Emulator;
use super::table::{How, Table};
use crate::mpi;
use crate::shell::Artifacts;

pub(super) fn run(artifacts: &Artifacts, options: &Options, table: &mut Table) -> Result<()> {
    let Some(version) = &*mpi::VERSION else {
        table.add(
            "mpi",
            options.without_a_toolchain(),
            "ranks",
            "no MPI: run `cargo xtask setup mpi`",
        );
        return Ok(());
    };
    let tests = || -> Result<Command> {
        let mut command = Command::new(artifacts.get("ranks")?);
        mpi::keep_to_this_machine(&mut command)
            .envs(options.data_variable())
            .envs([
                ("OMPI_MCA_mpi_yield_when_idle", "1"),
                ("OMPI_MCA_hwloc_base_binding_policy", "none"),
            ])
            .env("KRYLITH_TEST_COMMAND", artifacts.get("krylith")?)
            .env("KRYLITH_TEST_EXAMPLE", artifacts.get("distributed")?)
            .env("KRYLITH_VENDOR", "off")
            .env_remove("KRYLITH_SPACE");
        Ok(command)
    };
    let mut command = tests()?;
    command.args(["--skip", "on_gpus::"]);
    table.run_tests(
        "mpi",
        How::Hardware,
        &format!("1 to 8 ranks on one machine, {version}"),
        command,
    )?;

    let what = "3 ranks on 2 GPUs, staged and direct";
    if !Emulator::can_run() {
        table.add("mpi", options.without_a_toolchain(), what, Emulator::NEEDS);
        return Ok(());
    }
    let mut command = tests()?;
    Emulator::install(artifacts.get("krylith_emulator")?)?
        .apply(command.arg("on_gpus::"), "devices=2")?;
    command.env("KRYLITH_SPACE", "cuda").env_remove("KRYLITH_EMULATOR_LOG");
    table.run_tests("mpi", How::Emulated, what, command)
}
