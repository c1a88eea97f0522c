//! The SYCL space's tests, on an Intel GPU or else on the CPU device.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;

use super::table::{How, Table};
use super::{Backend, Options, SPECIAL, WITH_LIBRARIES, examples};
use crate::platform::Answer;
use crate::shell::Artifacts;
use crate::toolchains::oneapi_variables;

/// The part takes each check with its first choice of types alone, since a module takes seconds to
/// compile.
const FIRST_TYPES: (&str, &str) = ("KRYLITH_TEST_SHARE", "0/8");

/// Parts of some checks' names, after the share of their types that is `Complex32`.
const COMPLEX_CHECKS: [(&str, &[&str]); 2] =
    [("2/8", &["transposes", "factors_rebuild"]), ("1/8", &["lsmr", "sparse_factors_solve"])];

struct Run<'a> {
    artifacts: &'a Artifacts,
    cache: PathBuf,
}

impl Run<'_> {
    fn equipped(&self, mut command: Command) -> Command {
        command.envs(oneapi_variables()).env("KRYLITH_CACHE_DIR", &self.cache);
        command
    }

    fn ask(&self, task: &str) -> Result<Answer> {
        Answer::of(self.equipped(Command::new(self.artifacts.get("probe")?)).args(["sycl", task]))
    }

    fn tests(&self, policy: &str, arguments: &[&str]) -> Result<Command> {
        let mut command = self.equipped(Command::new(self.artifacts.get("device")?));
        command.env("KRYLITH_TEST_BACKEND", "sycl").env("KRYLITH_VENDOR", policy).args(arguments);
        Ok(command)
    }

    /// Launches the families of kernels that only complex types use, and checks that none is left.
    fn complete_the_part(&self, how: How, table: &mut Table) -> Result<()> {
        for (share, checks) in COMPLEX_CHECKS {
            let mut command = self.tests("prefer", checks)?;
            command.env("KRYLITH_TEST_SHARE", share);
            table.run_tests(
                "sycl",
                how,
                &format!("in Complex32: {}", checks.join(", ")),
                command,
            )?;
        }
        let command = self.tests("off", &["--ignored", "sycl::"])?;
        table.run_tests("sycl", how, "every family of kernels ran", command)?;
        table.add(
            "sycl",
            How::Skipped,
            "other types, and the examples",
            "they need --backend sycl",
        );
        Ok(())
    }
}

pub(super) fn run(artifacts: &Artifacts, options: &Options, table: &mut Table) -> Result<()> {
    let is_whole = options.full || options.includes_only(&[Backend::Sycl]);
    let shelf = if is_whole { "sycl-cache" } else { "sycl-cache-of-the-part" };
    let run = Run { artifacts, cache: artifacts.get("krylith")?.with_file_name(shelf) };
    // What it then holds shows which kernels the part has launched.
    if !is_whole && run.cache.exists() {
        fs::remove_dir_all(&run.cache)?;
    }

    let device = match run.ask("probe")? {
        Answer::Done(device) => device,
        Answer::Absent(why) if !options.require_device => {
            let why =
                format!("run `cargo xtask setup sycl`; {}", why.split(';').next().unwrap_or(&why));
            table.add("sycl", options.without_a_toolchain(), "conformance", &why);
            return Ok(());
        }
        Answer::Absent(why) | Answer::Failed(why) => {
            table.add("sycl", How::Failed, "opening a device", &why);
            return Ok(());
        }
    };
    let how = if device.contains("(cpu-") { How::CpuDevice } else { How::Hardware };
    if how == How::CpuDevice {
        let verdict = if options.require_device { How::Failed } else { How::Skipped };
        table.add("sycl", verdict, "tests on a GPU", "there is only the CPU device");
    }

    let (share, types) =
        if is_whole { (None, "all types") } else { (Some(FIRST_TYPES), "f64 and i32") };
    let mut command = run.tests("off", &SPECIAL.map(|name| ["--skip", name]).concat())?;
    command.envs(share).envs(options.data_variable());
    table.run_tests("sycl", how, &format!("conformance, {types}, on {device}"), command)?;
    if is_whole {
        let mut command = run.equipped(examples());
        command.env("KRYLITH_SPACE", "sycl");
        table.run_tests("sycl", how, "the examples", command)?;
    }

    match run.ask("survey")? {
        Answer::Done(library) => {
            let mut command = run.tests("require", &WITH_LIBRARIES)?;
            command.envs(share);
            table.run_tests(
                "sycl",
                how,
                &format!("conformance, {types}, requiring {library}"),
                command,
            )?;
            if !is_whole {
                run.complete_the_part(how, table)?;
            }
            let what = "shims, missing parts, SPIR-V, a device without f64";
            table.run_tests("sycl", how, what, run.tests("off", &["sycl::"])?)
        }
        Answer::Absent(why) => {
            let what = "oneMKL, and all after it: other types, coverage, shims, SPIR-V";
            table.add("sycl", options.without_a_toolchain(), what, &why);
            Ok(())
        }
        Answer::Failed(why) => {
            table.add("sycl", How::Failed, "loading oneMKL", &why);
            Ok(())
        }
    }
}
