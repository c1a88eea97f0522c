//! The emulated machine, from `KRYLITH_EMULATOR`: a list such as
//! `architecture=gfx90a,order=shuffled`.

use std::path::PathBuf;
use std::sync::LazyLock;

pub(crate) struct Config {
    /// `devices`: how many there are.
    pub(crate) devices: usize,
    /// `architecture`: as the vendor names it. `gfx9…` has warps of 64, and all others of 32.
    pub(crate) architecture: String,
    /// `order`: `in-order` runs one block at a time and its lanes in turn. `shuffled` starts blocks
    /// in a seeded random order, keeps several resident, and runs any lane that is ready.
    pub(crate) is_shuffled: bool,
    /// `megabytes`: each device's memory.
    pub(crate) memory: usize,
    /// `version`: the major version of CUDA or ROCm, if not the newest.
    pub(crate) version: Option<i32>,
    /// `minor`: the minor version of ROCm.
    minor: i32,
    /// `blocks`: the most blocks in a grid on an AMD device, so that small matrices reach the
    /// limit.
    pub(crate) most_blocks: i32,
    /// `toolkit`: the major version of CUDA that NVRTC and the libraries are from, if not the
    /// driver's.
    toolkit: Option<i32>,
    /// `optimisation`: the host compiler's level. It compiles faster at 1, and deletes endless
    /// loops only from 2.
    pub(crate) optimisation: usize,
    /// `broken`: a library whose results are wrong, or `long rows`, which the sparse ones then
    /// leave unsorted, or `waits`, which a thread then gives up at its first look.
    pub(crate) broken: Option<String>,
    /// From `KRYLITH_EMULATOR_LOG`: a file that gains each kernel's name when it first runs.
    pub(crate) log: Option<PathBuf>,
}

/// Few, so that small problems make kernels loop over the grid.
pub(crate) const MULTIPROCESSORS: i32 = 2;
pub(crate) const DEVICE_NAME: &str = "krylith emulator";

pub(crate) static CONFIG: LazyLock<Config> = LazyLock::new(|| {
    let mut config = Config {
        devices: 2,
        architecture: "sm_90".into(),
        is_shuffled: false,
        memory: 2 << 30,
        version: None,
        minor: 0,
        most_blocks: i32::MAX,
        toolkit: None,
        optimisation: 1,
        broken: None,
        log: std::env::var_os("KRYLITH_EMULATOR_LOG").map(PathBuf::from),
    };
    // A later setting replaces an earlier one.
    for setting in std::env::var("KRYLITH_EMULATOR").unwrap_or_default().split_terminator(',') {
        let number =
            |text: &str| text.parse::<usize>().unwrap_or_else(|_| panic!("{setting} is no number"));
        match setting.split_once('=') {
            Some(("devices", count)) => config.devices = number(count),
            Some(("architecture", name)) => config.architecture = name.into(),
            Some(("order", order @ ("in-order" | "shuffled"))) => {
                config.is_shuffled = order == "shuffled"
            }
            Some(("megabytes", size)) => config.memory = number(size) << 20,
            Some(("toolkit", major)) => config.toolkit = Some(number(major) as i32),
            Some(("broken", library)) => config.broken = Some(library.into()),
            Some(("version", major)) => config.version = Some(number(major) as i32),
            Some(("optimisation", level)) => config.optimisation = number(level),
            Some(("minor", minor)) => config.minor = number(minor) as i32,
            Some(("blocks", count)) => config.most_blocks = number(count) as i32,
            _ => panic!("KRYLITH_EMULATOR has no setting {setting}"),
        }
    }
    config
});

impl Config {
    /// The major and the minor version.
    pub(crate) fn rocm(&self) -> (i32, i32) {
        (self.version.unwrap_or(7), self.minor)
    }

    pub(crate) fn toolkit(&self) -> i32 {
        self.toolkit.or(self.version).unwrap_or(13)
    }
}

pub(crate) fn warp_of(architecture: &str) -> usize {
    if architecture.starts_with("gfx9") { 64 } else { 32 }
}
