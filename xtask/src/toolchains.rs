//! The vendors' run-time compilers and libraries, in a cache folder outside the checkout.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::shell::{responds, run};

pub(crate) struct Toolchain {
    pub(crate) name: &'static str,
    source: Source,
    packages: &'static [&'static str],
    /// The folder, within the installation, whose `lib` has the libraries.
    root: &'static str,
    library: &'static str,
}

enum Source {
    Pip,
    /// pip, for packages whose libraries go beside Python's own and not among its modules.
    PipPrefix,
    CondaForge,
}

pub(crate) const NVRTC_13: Toolchain = Toolchain {
    name: "nvrtc-13.0",
    source: Source::Pip,
    packages: &["nvidia-cuda-nvrtc==13.0.*"],
    root: "nvidia/cu13",
    library: "libnvrtc.so.13",
};

pub(crate) const NVRTC_12: Toolchain = Toolchain {
    name: "nvrtc-12.9",
    source: Source::Pip,
    packages: &["nvidia-cuda-nvrtc-cu12==12.9.*"],
    root: "nvidia/cuda_nvrtc",
    library: "libnvrtc.so.12",
};

pub(crate) const HIP_6: Toolchain = Toolchain {
    name: "hip-6.3",
    source: Source::CondaForge,
    packages: &["hip-runtime-amd=6.3.3"],
    root: "",
    library: "libhiprtc.so.6",
};

pub(crate) const CUDA_LIBRARIES: Toolchain = Toolchain {
    name: "cuda-libraries-13",
    source: Source::Pip,
    packages: &[
        "nvidia-cublas==13.*",
        "nvidia-cusparse==12.*",
        "nvidia-cusolver==12.*",
        "nvidia-cudss-cu13==1.*",
        "nvidia-cuda-nvrtc==13.*",
        "nvidia-nvjitlink==13.*",
        "nvidia-nvtx==13.*",
    ],
    root: "nvidia/cu13",
    library: "libcudss.so.1",
};

pub(crate) const ONEMKL: Toolchain = Toolchain {
    name: "onemkl-2026",
    source: Source::PipPrefix,
    packages: &["mkl==2026.*", "intel-openmp==2026.*"],
    root: "",
    library: "libmkl_rt.so.3",
};

/// SYCL's runtime, headers and run-time compiler, its CPU device, and oneMKL, all of one release.
pub(crate) const ONEAPI: Toolchain = Toolchain {
    name: "oneapi-2026.2",
    source: Source::PipPrefix,
    packages: &[
        "intel-sycl-rt==2026.2.*",
        "intel-opencl-rt==2026.2.*",
        "intel-cmplr-lib-rt==2026.2.*",
        "intel-cmplr-lib-ur==2026.2.*",
        "intel-cmplr-lic-rt==2026.2.*",
        "intel-openmp==2026.2.*",
        "mkl==2026.2.*",
        "mkl-include==2026.2.*",
        "onemkl-sycl-blas==2026.2.*",
        "onemkl-sycl-lapack==2026.2.*",
        "onemkl-sycl-sparse==2026.2.*",
        "onemkl-sycl-include==2026.2.*",
        "tbb==2023.*",
        "tcmlib==1.*",
        "umf==1.*",
    ],
    root: "",
    library: "libsycl.so.9",
};

/// The variables that lead krylith to [`ONEAPI`], and OpenCL to its CPU device. There are none
/// unless it is installed.
pub(crate) fn oneapi_variables() -> Vec<(&'static str, PathBuf)> {
    let variables = |root: PathBuf| {
        [
            ("OCL_ICD_FILENAMES", root.join("lib/libintelocl.so")),
            ("CMPLR_ROOT", root.clone()),
            ("MKLROOT", root),
        ]
    };
    ONEAPI.root().into_iter().flat_map(variables).collect()
}

pub(crate) const OPENBLAS: Toolchain = Toolchain {
    name: "openblas-0.3",
    source: Source::CondaForge,
    packages: &["openblas=0.3"],
    root: "",
    library: "libopenblas.so",
};

/// Only the benchmarks need these.
pub(crate) const PEERS: Toolchain = Toolchain {
    name: "graphblas-9-openblas-0.3",
    source: Source::CondaForge,
    packages: &["graphblas=9", "openblas=0.3"],
    root: "",
    library: "libgraphblas.so",
};

pub(crate) const PETSC: Toolchain = Toolchain {
    name: "petsc-3",
    source: Source::CondaForge,
    packages: &["petsc=3.*=real*", "petsc4py", "mpich", "numpy"],
    root: "",
    library: "libpetsc.so",
};

pub(crate) const DIRECT_SOLVERS: Toolchain = Toolchain {
    name: "direct-solvers",
    source: Source::CondaForge,
    packages: &["python-mumps=0.0.6", "scikit-sparse=0.4", "scipy"],
    root: "",
    library: "libcholmod.so",
};

pub(crate) const TORCH: Toolchain = Toolchain {
    name: "torch-2.7",
    source: Source::CondaForge,
    packages: &[
        "pytorch=2.7.1=cpu*",
        "pytorch_scatter=2.1.2=cpu*",
        "pytorch_spline_conv=1.2.2=cpu*",
        "numpy",
    ],
    root: "",
    library: "libtorch.so",
};

/// GraphBolt is built for an older PyTorch.
pub(crate) const DGL: Toolchain = Toolchain {
    name: "dgl-2.3",
    source: Source::CondaForge,
    packages: &[
        "dgl=2.3.0",
        "pytorch=2.3.1=cpu*",
        "torchdata=0.7.1",
        "pandas",
        "pydantic",
        "pyyaml",
    ],
    root: "",
    library: "libtorch.so",
};

/// What `cargo xtask setup` can be asked for.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Group {
    Cuda,
    Hip,
    Sycl,
    Mkl,
    Cblas,
    Mpi,
}

impl Group {
    pub(crate) fn toolchains(self) -> &'static [Toolchain] {
        match self {
            Self::Cuda => &[NVRTC_13, NVRTC_12, CUDA_LIBRARIES],
            Self::Hip => &[HIP_6],
            Self::Sycl => &[ONEAPI],
            Self::Mkl => &[ONEMKL],
            Self::Cblas => &[OPENBLAS],
            Self::Mpi => &[],
        }
    }
}

/// Written last, so that an installation that was interrupted does not count.
const RECEIPT: &str = "installed";

impl Toolchain {
    fn folder(&self) -> Result<PathBuf> {
        let set = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let caches = set("XDG_CACHE_HOME").or_else(|| Some(set("HOME")?.join(".cache")));
        let all = set("KRYLITH_TOOLCHAINS").or_else(|| Some(caches?.join("krylith/toolchains")));
        Ok(std::path::absolute(
            all.context("set KRYLITH_TOOLCHAINS to a folder for the toolchains")?,
        )?
        .join(self.name))
    }

    /// What `CUDA_HOME` or `ROCM_PATH` should be, if the toolchain is installed.
    pub(crate) fn root(&self) -> Option<PathBuf> {
        let folder = self.folder().ok()?;
        let root = folder.join(self.root);
        (folder.join(RECEIPT).exists() && root.join("lib").join(self.library).exists())
            .then_some(root)
    }

    pub(crate) fn install(&self) -> Result<()> {
        let folder = self.folder()?;
        if self.root().is_some() {
            println!("{} is in {}", self.name, folder.display());
            return Ok(());
        }
        println!("Installing {} into {}", self.name, folder.display());
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        match self.source {
            Source::Pip | Source::PipPrefix => {
                let mut pip = Command::new("python3");
                pip.args(["-m", "pip", "install", "--quiet", "--no-deps", "--ignore-installed"])
                    .args(self.packages);
                run(pip
                    .arg(if matches!(self.source, Source::Pip) { "--target" } else { "--prefix" })
                    .arg(&folder))?;
            }
            Source::CondaForge => {
                let manager =
                    ["micromamba", "mamba", "conda"].into_iter().find(|manager| responds(manager));
                let mut conda =
                    Command::new(manager.with_context(|| {
                        format!("{} needs micromamba, mamba or conda", self.name)
                    })?);
                let options = [
                    "create",
                    "--yes",
                    "--quiet",
                    "--override-channels",
                    "--channel",
                    "conda-forge",
                ];
                run(conda.args(options).arg("--prefix").arg(&folder).args(self.packages))?;
            }
        }
        fs::write(folder.join(RECEIPT), self.packages.join("\n"))?;
        ensure!(self.root().is_some(), "{} brought no {}", self.name, self.library);
        Ok(())
    }
}
