//! The folders in which a vendor's libraries may be.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// When set, its folders are the only ones searched.
const EXCLUSIVE: &str = "KRYLITH_LIBRARY_PATH";

/// One vendor's habits. Paths are patterns, whose matches are tried with the highest name first.
#[derive(Debug)]
pub(crate) struct Places {
    /// Variables that name an installation.
    variables: &'static [&'static str],
    /// Where an installation, a conda environment or a Python prefix keeps its libraries.
    within: &'static [&'static str],
    /// Where pip's wheels keep them, within `site-packages`.
    wheels: &'static [&'static str],
    /// The usual installations.
    roots: &'static [&'static str],
}

pub(crate) const SYSTEM: Places = Places { variables: &[], within: &[], wheels: &[], roots: &[] };

pub(crate) const CUDA: Places = Places {
    variables: &["CUDA_HOME", "CUDA_PATH", "NVHPC_ROOT"],
    within: &[
        "lib64",
        "lib",
        "targets/*/lib",
        "bin",
        "bin/x64",
        // NVIDIA's HPC SDK keeps the libraries beside the toolkit, under the same version.
        "cuda/lib64",
        "math_libs/lib64",
        "../math_libs/lib64",
        "../../math_libs/*/lib64",
    ],
    wheels: &["nvidia/*/lib"],
    roots: &["/usr/local/cuda", "/usr/local/cuda-*", "/opt/cuda", "/opt/nvidia/hpc_sdk/Linux_*/*"],
};

pub(crate) const ROCM: Places = Places {
    variables: &["ROCM_PATH", "HIP_PATH"],
    within: &["lib", "lib64", "core*/lib"],
    wheels: &["_rocm_sdk_*/lib"],
    roots: &["/opt/rocm", "/opt/rocm-*"],
};

pub(crate) const ONEAPI: Places = Places {
    variables: &["MKLROOT"],
    within: &["lib", "lib/intel64", "bin", "Library/bin"],
    wheels: &[],
    roots: &["/opt/intel/oneapi/mkl/latest"],
};

pub(crate) const DPCPP: Places = Places {
    variables: &["CMPLR_ROOT"],
    within: &["lib"],
    wheels: &[],
    roots: &["/opt/intel/oneapi/compiler/latest"],
};

/// The folders that match `pattern` under `base`, whose own name is taken literally.
fn matches(base: &Path, pattern: &str) -> Vec<PathBuf> {
    let mut found = if pattern.contains('*') {
        let whole = Path::new(&glob::Pattern::escape(&base.to_string_lossy())).join(pattern);
        glob::glob(&whole.to_string_lossy()).into_iter().flatten().flatten().collect()
    } else {
        vec![base.join(pattern)]
    };
    found.reverse();
    found
}

/// A place that was searched, and those of its folders that exist. An empty path is the system's
/// own search.
pub(crate) struct Place {
    pub(crate) description: String,
    pub(crate) folders: Vec<PathBuf>,
}

impl Places {
    /// Everywhere to look, in order.
    pub(crate) fn list(&self) -> Vec<Place> {
        self.list_by(|name| env::var_os(name).filter(|value| !value.is_empty()))
    }

    fn list_by(&self, variable: impl Fn(&str) -> Option<OsString>) -> Vec<Place> {
        let paths = |name| {
            variable(name)
                .iter()
                .flat_map(env::split_paths)
                .filter(|path| path != Path::new(""))
                .collect::<Vec<_>>()
        };
        let place = |description: String, folders: Vec<PathBuf>| Place {
            description,
            folders: folders.into_iter().filter(|folder| folder.is_dir()).collect(),
        };
        if variable(EXCLUSIVE).is_some() {
            return paths(EXCLUSIVE)
                .into_iter()
                .map(|folder| place(format!("{} ({EXCLUSIVE})", folder.display()), vec![folder]))
                .collect();
        }
        let under = |base: &Path, patterns: &[&str]| {
            patterns.iter().flat_map(|pattern| matches(base, pattern)).collect::<Vec<_>>()
        };
        let mut places = Vec::new();
        for &name in self.variables {
            places.push(match variable(name).map(PathBuf::from) {
                Some(root) => {
                    place(format!("{} ({name})", root.display()), under(&root, self.within))
                }
                None => place(format!("{name} (not set)"), Vec::new()),
            });
        }
        places.push(Place {
            description: "the system's library path".into(),
            folders: vec![PathBuf::new()],
        });
        if self.within.is_empty() {
            return places;
        }

        // Python need not be running, so its prefixes are guessed from the environment.
        let on_path = paths("PATH").into_iter().find(|folder| folder.join("python3").is_file());
        let mut prefixes: Vec<_> = ["VIRTUAL_ENV", "CONDA_PREFIX"]
            .into_iter()
            .filter_map(&variable)
            .map(PathBuf::from)
            .collect();
        prefixes.extend(on_path.as_deref().and_then(Path::parent).map(Path::to_owned));
        prefixes.extend(
            variable("HOME")
                .map(|home| Path::new(&home).join(".local"))
                .into_iter()
                .chain(["/usr/local".into()]),
        );
        let environment = |prefix: &PathBuf| {
            let packages = matches(prefix, "lib/python3*/*-packages");
            let wheels = packages.iter().flat_map(|packages| under(packages, self.wheels));
            place(
                prefix.display().to_string(),
                under(prefix, self.within).into_iter().chain(wheels).collect(),
            )
        };
        let usual = |root: &&str| {
            place(
                (*root).into(),
                matches(Path::new(""), root)
                    .iter()
                    .flat_map(|root| under(root, self.within))
                    .collect(),
            )
        };
        let python_path = paths("PYTHONPATH").into_iter().filter(|_| !self.wheels.is_empty());
        // An environment that is active comes before the machine's own installation, and the others
        // after.
        let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(&variable).count();
        places.extend(prefixes[..active].iter().map(environment));
        places.extend(
            python_path
                .map(|folder| place(folder.display().to_string(), under(&folder, self.wheels))),
        );
        places.extend(self.roots.iter().map(usual));
        places.extend(prefixes[active..].iter().map(environment));
        places
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_layout_is_found_in_its_order() -> std::io::Result<()> {
        let base = tempfile::Builder::new().prefix("a [name]*").tempdir()?;
        let expected = [
            "sdk/cuda/12.9/lib64",
            "sdk/cuda/12.9/../../math_libs/12.9/lib64",
            "venv/lib",
            "venv/lib/python3.12/site-packages/nvidia/cusparse/lib",
            "venv/lib/python3.12/site-packages/nvidia/cu13/lib",
            "conda/targets/x86_64-linux/lib",
            "target/nvidia/cu13/lib",
            "home/.local/lib",
            "home/.local/lib/python3.11/site-packages/nvidia/cublas/lib",
        ];
        expected.iter().try_for_each(|folder| std::fs::create_dir_all(base.path().join(folder)))?;
        let mut settings = vec![
            ("CUDA_HOME", "sdk/cuda/12.9"),
            ("VIRTUAL_ENV", "venv"),
            ("CONDA_PREFIX", "conda"),
            ("PYTHONPATH", "target"),
            ("HOME", "home"),
        ];
        let found = |settings: &[(&str, &str)]| {
            let variable = |name: &str| {
                settings
                    .iter()
                    .find(|(known, _)| *known == name)
                    .map(|(_, value)| base.path().join(value).into())
            };
            let folders = CUDA.list_by(variable).into_iter().flat_map(|place| place.folders);
            folders
                .filter_map(|folder| {
                    Some(folder.strip_prefix(base.path()).ok()?.to_string_lossy().into_owned())
                })
                .collect::<Vec<_>>()
        };
        assert_eq!(found(&settings), expected);
        settings.push((EXCLUSIVE, "conda"));
        assert_eq!(found(&settings), ["conda"]);
        Ok(())
    }
}
