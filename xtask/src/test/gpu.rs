//! A GPU platform's tests, on hardware or on the emulator.

use std::fs;
use std::process::Command;

use anyhow::Result;

use super::emulator::Emulator;
use super::table::{How, Table};
use super::{Options, SPECIAL, WITH_LIBRARIES, examples};
use crate::platform::{Answer, Platform};
use crate::shell::{Artifacts, prepend_library_path};
use crate::toolchains::{CUDA_LIBRARIES, Group, Toolchain};

struct Run<'a> {
    platform: Platform,
    options: &'a Options,
    artifacts: &'a Artifacts,
    table: &'a mut Table,
    /// Whether the other platform is emulated in this run too.
    has_partner: bool,
}

pub(super) fn run(
    platforms: &[Platform],
    artifacts: &Artifacts,
    options: &Options,
    table: &mut Table,
) -> Result<()> {
    let mut emulated = 0;
    for platform in platforms {
        let probe = Answer::of(platform.tool(artifacts.get("probe")?, None).arg("probe"))?;
        emulated += usize::from(!matches!(probe, Answer::Done(_)));
    }
    let has_partner = emulated == 2 && !options.full;
    platforms
        .iter()
        .try_for_each(|&platform| Run { platform, options, artifacts, table, has_partner }.all())
}

impl Run<'_> {
    fn add(&mut self, how: How, what: &str, detail: &str) {
        self.table.add(self.platform.name(), how, what, detail);
    }

    fn ask(&self, toolchain: Option<&Toolchain>, arguments: &[&str]) -> Result<Answer> {
        Answer::of(self.platform.tool(self.artifacts.get("probe")?, toolchain).args(arguments))
    }

    fn tests(&self, skipped: &[&str]) -> Result<Command> {
        let mut command = Command::new(self.artifacts.get("device")?);
        command
            .envs(self.options.data_variable())
            .env("KRYLITH_TEST_BACKEND", self.platform.name())
            .env("KRYLITH_TEST_TOOL", self.artifacts.get("probe")?)
            .env("KRYLITH_TEST_COMMAND", self.artifacts.get("krylith")?);
        command.env("KRYLITH_VENDOR", "off").args(skipped.iter().flat_map(|name| ["--skip", name]));
        Ok(command)
    }

    /// The conformance suite and the providers' own tests, with the vendor's libraries required.
    fn vendor_tests(&self) -> Result<Command> {
        let mut command = self.tests(&[])?;
        command.env("KRYLITH_VENDOR", "require").args(WITH_LIBRARIES);
        Ok(command)
    }

    /// Unless the run is a full one, its emulated machines share out the types: two machines, or
    /// with a partner four.
    fn share_types(&self, command: &mut Command, machine: usize, machines: usize) -> &'static str {
        if self.options.full {
            return "all types";
        }
        let first = (2 * machine + usize::from(self.platform == Platform::Hip)) * machines / 4;
        command.env("KRYLITH_TEST_SHARE", format!("{first}/{machines}"));
        if machines == 4 { "a quarter of the types" } else { "half of the types" }
    }

    fn missing_toolchain(&mut self, what: &str, why: &str) {
        self.add(self.options.without_a_toolchain(), what, why);
    }

    fn all(mut self) -> Result<()> {
        let has_device = match self.ask(None, &["probe"])? {
            Answer::Done(device) => self.on_hardware(&device).map(|()| true)?,
            Answer::Absent(why) if self.options.require_device => {
                self.add(How::Failed, "tests on hardware", &why);
                return Ok(());
            }
            Answer::Absent(why) => {
                // The error goes on to say where it looked, and what to install.
                self.add(
                    How::Skipped,
                    "tests on hardware",
                    why.split([':', ';']).nth(1).unwrap_or(&why).trim(),
                );
                false
            }
            Answer::Failed(why) => {
                self.add(How::Failed, "opening a device", &why);
                false
            }
        };
        self.on_emulator(has_device)?;
        if self.platform == Platform::Hip && !has_device {
            self.load_runtime()?;
        }
        if !has_device {
            self.load_libraries()?;
        }
        Ok(())
    }

    fn on_hardware(&mut self, device: &str) -> Result<()> {
        // krylith picks whichever of these matches the driver, for want of a toolkit in
        // `CUDA_HOME`.
        let extras = if self.platform == Platform::Cuda { Group::Cuda.toolchains() } else { &[] };
        let equipped = |mut command: Command| {
            prepend_library_path(
                &mut command,
                extras.iter().filter_map(Toolchain::root).map(|root| root.join("lib")),
            )
            .map(|()| command)
        };
        let (name, mut survey) = (
            self.platform.name(),
            equipped(self.platform.tool(self.artifacts.get("probe")?, None))?,
        );
        self.table.run_tests(
            name,
            How::Hardware,
            &format!("conformance, on {device}"),
            equipped(self.tests(&SPECIAL)?)?,
        )?;
        let mut command = equipped(examples())?;
        command.env("KRYLITH_SPACE", name);
        self.table.run_tests(name, How::Hardware, "the examples", command)?;
        match Answer::of(survey.arg("survey"))? {
            Answer::Done(libraries) => {
                self.table.run_tests(
                    name,
                    How::Hardware,
                    &format!("conformance, requiring {libraries}"),
                    equipped(self.vendor_tests()?)?,
                )?;
            }
            Answer::Absent(why) | Answer::Failed(why) => {
                self.missing_toolchain("the vendor's libraries", &why)
            }
        }
        Ok(())
    }

    /// NVIDIA's libraries load without a GPU, which shows that they have every function.
    fn load_libraries(&mut self) -> Result<()> {
        let what = "the real libraries' symbols";
        match (self.platform, CUDA_LIBRARIES.root()) {
            (Platform::Hip, _) => {
                self.add(How::Skipped, what, "AMD's libraries install only with ROCm itself")
            }
            (_, None) => self.missing_toolchain(what, "run `cargo xtask setup cuda`"),
            _ => match self.ask(Some(&CUDA_LIBRARIES), &["survey"])? {
                Answer::Done(libraries) => self.add(How::Loaded, what, &libraries),
                Answer::Absent(why) | Answer::Failed(why) => self.add(How::Failed, what, &why),
            },
        }
        Ok(())
    }

    /// With a device, only what needs the emulator runs on it, unless the run is a full one.
    fn on_emulator(&mut self, has_device: bool) -> Result<()> {
        const ASK_FOR_ALL: &str = "they need --backend all";
        let is_once = self.options.emulates_once();
        if is_once && (has_device || self.platform == Platform::Hip) {
            self.add(How::Skipped, "tests on the emulator", ASK_FOR_ALL);
            return Ok(());
        }
        if !Emulator::can_run() {
            self.missing_toolchain("tests on the emulator", Emulator::NEEDS);
            return Ok(());
        }
        let (emulator, name) =
            (Emulator::install(self.artifacts.get("krylith_emulator")?)?, self.platform.name());
        let machines: &[(&str, usize, &str)] = match self.platform {
            Platform::Cuda => &[("sm_90", 32, "shuffled"), ("sm_90", 32, "in-order")],
            Platform::Hip => &[
                ("gfx90a", 64, "shuffled"),
                ("gfx90a", 64, "in-order"),
                ("gfx1100", 32, "shuffled"),
            ],
        };
        let count = if self.options.full {
            machines.len()
        } else if has_device {
            0
        } else {
            2
        };
        let settings =
            |(architecture, _, order)| format!("architecture={architecture},order={order}");
        if count == 0 {
            self.add(
                How::Skipped,
                "emulated conformance, and its coverage",
                "beside a device they need --full",
            );
        }
        // Partners run every kernel between them, and keep one list.
        let (is_first, is_last) = (
            !self.has_partner || self.platform == Platform::Cuda,
            !self.has_partner || self.platform == Platform::Hip,
        );
        if is_first {
            fs::write(emulator.log(), "")?;
        }
        for (position, &machine @ (_, warp, order)) in machines[..count].iter().enumerate() {
            let mut command = self.tests(&SPECIAL)?;
            // These checks have at most two choices of types, which the first machine of each
            // partner has taken.
            if self.has_partner && position > 0 {
                command.args(["--skip", "written_in_rust::"]);
            }
            emulator.apply(&mut command, &settings(machine))?;
            let types =
                self.share_types(&mut command, position, if self.has_partner { 4 } else { 2 });
            self.table.run_tests(
                name,
                How::Emulated,
                &format!("conformance, warp {warp}, {order}, {types}"),
                command,
            )?;
            if is_once {
                let rest = "the other types, mock libraries, failures and planted bugs";
                self.add(How::Skipped, rest, ASK_FOR_ALL);
                return Ok(());
            }
        }
        if count > 0 {
            let mut command = examples();
            emulator.apply(&mut command, &settings(machines[0]))?;
            command.env("KRYLITH_SPACE", name).env_remove("KRYLITH_EMULATOR_LOG");
            self.table.run_tests(name, How::Emulated, "the examples", command)?;

            let mut command = self.vendor_tests()?;
            emulator.apply(&mut command, &settings(machines[1]))?;
            let types =
                self.share_types(&mut command, usize::from(self.platform == Platform::Hip), 2);
            self.table.run_tests(
                name,
                How::Emulated,
                &format!("conformance, requiring stand-in libraries, {types}"),
                command,
            )?;
        }
        let others = [
            ("emulated::", "call counts, failures, policies, planted bugs"),
            ("coverage::", "every listed kernel ran, and no other"),
        ];
        for (filter, what) in &others[..if count > 0 && is_last { 2 } else { 1 }] {
            let mut command = self.tests(&[])?;
            emulator.apply(command.arg(filter), &settings(machines[0]))?;
            self.table.run_tests(name, How::Emulated, what, command)?;
        }
        Ok(())
    }

    /// AMD's runtime installs without a GPU. If it gets as far as counting devices, it has every
    /// function.
    fn load_runtime(&mut self) -> Result<()> {
        let (toolchain, what) = (&self.platform.toolchains()[0], "the real runtime");
        if toolchain.root().is_none() {
            self.missing_toolchain(what, "run `cargo xtask setup hip`");
            return Ok(());
        }
        match self.ask(Some(toolchain), &["probe"])? {
            Answer::Absent(why) if why.contains("sees no device") => {
                self.add(How::Loaded, what, toolchain.name)
            }
            Answer::Done(_) => self.add(How::Loaded, what, toolchain.name),
            Answer::Absent(why) | Answer::Failed(why) => self.add(How::Failed, what, &why),
        }
        Ok(())
    }
}
