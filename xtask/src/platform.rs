//! What the commands need to know of each GPU platform.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Result;

use crate::toolchains::{HIP_6, NVRTC_12, NVRTC_13, Toolchain};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Platform {
    Cuda,
    Hip,
}

/// What the `probe` or `kernels` tool answered.
pub(crate) enum Answer {
    Done(String),
    /// A driver, a device or a compiler is not there.
    Absent(String),
    Failed(String),
}

impl Platform {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::Hip => "hip",
        }
    }

    /// Its compilers: the main one first, and the oldest last.
    pub(crate) fn toolchains(self) -> &'static [Toolchain] {
        match self {
            Self::Cuda => &[NVRTC_13, NVRTC_12],
            Self::Hip => &[HIP_6],
        }
    }

    /// The architectures to compile for: every time, or all of them.
    pub(crate) fn architectures(self, all: bool) -> &'static [&'static str] {
        let architectures: &[_] = match self {
            Self::Cuda => &["sm_90", "sm_80"],
            Self::Hip => &["gfx90a", "gfx1100", "gfx942"],
        };
        if all { architectures } else { &architectures[..1] }
    }

    /// The variable in which CMake's users list their GPUs.
    pub(crate) fn architectures_variable(self) -> &'static str {
        match self {
            Self::Cuda => "CUDAARCHS",
            Self::Hip => "GPU_TARGETS",
        }
    }

    /// The variable that leads krylith to an installation.
    pub(crate) fn root_variable(self) -> &'static str {
        match self {
            Self::Cuda => "CUDA_HOME",
            Self::Hip => "ROCM_PATH",
        }
    }

    /// One of the tools for this platform, with `toolchain` if that is installed, and otherwise
    /// with whatever the machine has.
    pub(crate) fn tool(self, program: &Path, toolchain: Option<&Toolchain>) -> Command {
        let mut command = Command::new(program);
        command
            .arg(self.name())
            .envs(toolchain.and_then(Toolchain::root).map(|root| (self.root_variable(), root)));
        command
    }
}

impl Answer {
    pub(crate) fn of(tool: &mut Command) -> Result<Self> {
        let output = tool.stderr(Stdio::inherit()).output()?;
        let text = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        Ok(match output.status.code() {
            Some(0) => Self::Done(text),
            Some(3) => Self::Absent(text),
            _ => Self::Failed(format!("{text} ({})", output.status)),
        })
    }
}
