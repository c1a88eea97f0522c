//! Installations whose libraries were not built for the device.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use krylith::prelude::*;
use krylith::{AnySpace, ErrorKind};
use krylith_conformance::reference::assert_refused;

use super::policies::{factorise, open};
use super::{assert_passed, child, install, library_path, role};

fn first_providers(space: &AnySpace, operations: [&str; 3]) -> [&'static str; 3] {
    let all = space.providers();
    operations.map(|wanted| all.iter().find(|(operation, _)| *operation == wanted).unwrap().1)
}

/// The current test again, in an installation of these names, on the platform of the architecture
/// in `settings`.
fn installed(role: &str, settings: &str, root: &Path, names: &[&str]) -> Command {
    let mut command = child(role, settings);
    install(&mut command, root, names);
    command
        .env_remove("ROCBLAS_TENSILE_LIBPATH")
        .env("KRYLITH_TEST_BACKEND", if settings.contains("gfx") { "hip" } else { "cuda" });
    command
}

#[test]
fn rocblas_and_rocsolver_are_set_aside_without_a_tensile_file() -> Result<()> {
    const OPERATIONS: [&str; 3] = ["gemm", "spmv", "lu"];
    match role().as_deref() {
        Some("present") => {
            assert_eq!(
                first_providers(&open("auto")?, OPERATIONS),
                ["rocblas", "rocsparse", "rocsolver"]
            );
        }
        Some(_) => {
            let space = open("auto")?;
            assert_eq!(first_providers(&space, OPERATIONS), ["native", "rocsparse", "none"]);
            let a = Matrix::from_fn(&space, (2, 2), Layout::RowMajor, |_, _| 3.0)?;
            assert_eq!((&a * &a)?.to_vec(Layout::RowMajor)?, [18.0; 4]);
            let cause = ["no Tensile file for gfx1100", "rocblas/library"];
            assert_refused(factorise(&space), ErrorKind::MissingLibrary, &cause);
            assert_refused(open("require"), ErrorKind::UnsupportedArchitecture, &cause);

            let diagnosis = krylith::doctor(Some("auto".parse()?));
            let report = diagnosis.spaces.iter().find(|space| space.name == "hip:0").unwrap();
            assert!(report.problem.is_none() && report.warnings.len() == 2, "{diagnosis}");
        }
        None => {
            let names = [
                "libamdhip64.so.7",
                "libhiprtc.so.7",
                "libamd_comgr.so.3",
                "librocblas.so.5",
                "librocsparse.so.1",
                "librocsolver.so.0",
            ];
            for (role, file) in [
                ("absent", "TensileLibrary_lazy_gfx1030.dat"),
                ("absent", "gfx1100-xnack+/TensileLibrary_lazy_gfx1100.dat"),
                ("present", "TensileLibrary_lazy_gfx1100.dat"),
                ("present", "gfx1100/TensileLibrary_lazy_gfx1100.dat"),
                ("present", "gfx1100-xnack-/TensileLibrary_lazy_gfx1100.dat"),
            ] {
                let root = tempfile::tempdir()?;
                let file = root.path().join("lib/rocblas/library").join(file);
                fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(&file, ""))?;
                assert_passed(
                    &installed(role, "architecture=gfx1100", root.path(), &names).output()?,
                );
            }
        }
    }
    Ok(())
}

/// Builds `cuda_13.cpp` into `folder`, under the name of each of CUDA 13's libraries.
fn install_cuda_13(folder: &Path) -> Result<()> {
    let (source, built) = (folder.join("cuda_13.cpp"), folder.join("cuda_13.so"));
    fs::write(&source, include_str!("../../../../emulator/cuda_13.cpp"))?;
    let mut compiler = Command::new(env::var_os("CXX").unwrap_or_else(|| "c++".into()));
    compiler.args(["-shared", "-fPIC", "-Wl,--no-as-needed", "-o"]).args([
        &built,
        &source,
        &library_path(),
    ]);
    assert!(compiler.status()?.success());
    for name in ["libnvrtc.so.13", "libcublas.so.13", "libcusparse.so.12", "libcusolver.so.12"] {
        std::os::unix::fs::symlink(&built, folder.join(name))?;
    }
    Ok(())
}

#[test]
fn a_volta_gpu_passes_over_cuda_13() -> Result<()> {
    const OPERATIONS: [&str; 3] = ["gemm", "spadd", "lu"];
    match role().as_deref() {
        Some("both") => {
            let space = open("auto")?;
            assert_eq!(Vector::filled(&space, 2, 3.0)?.to_vec()?, [3.0; 2]);
            assert_eq!(first_providers(&space, OPERATIONS), ["cublas", "cusparse", "cusolver"]);
            let libraries = krylith::doctor(Some("off".parse()?)).libraries;
            let nvrtc = libraries.iter().find(|library| library.name == "NVRTC").unwrap();
            assert_eq!(nvrtc.version.as_deref(), Some("12.0"));
        }
        Some(_) => {
            let cause = ["version 13.0", "need CUDA 12"];
            assert_refused(
                Vector::filled(&open("auto")?, 2, 3.0),
                ErrorKind::UnsupportedArchitecture,
                &cause,
            );
            assert_refused(open("require"), ErrorKind::MissingLibrary, &cause);
        }
        None => {
            let newer = tempfile::tempdir()?;
            install_cuda_13(newer.path())?;
            let older = [
                "libcuda.so.1",
                "libnvrtc.so.12",
                "libcublas.so.12",
                "libcusparse.so.12",
                "libcusolver.so.11",
            ];
            for (role, names) in [("both", &older[..]), ("only 13", &older[..1])] {
                let root = tempfile::tempdir()?;
                let mut command =
                    installed(role, "architecture=sm_70,version=13,toolkit=12", root.path(), names);
                let path = env::join_paths([newer.path(), &root.path().join("lib")]).unwrap();
                command.env("KRYLITH_LIBRARY_PATH", path).env("KRYLITH_CACHE_DIR", root.path());
                assert_passed(&command.output()?);
            }
        }
    }
    Ok(())
}
