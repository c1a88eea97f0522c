//! What this machine offers krylith, and what it lacks.

use std::fmt;
use std::path::PathBuf;

use krylith_core::{ErrorKind, Result, Space, Vendors};
use krylith_host::{Isa, Threads};

use crate::{AnySpace, SpaceSpec};

/// The report of [`doctor`]. It displays as the `krylith doctor` command prints it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diagnosis {
    /// The instruction sets that the processor has, the widest first.
    pub instruction_sets: Vec<Isa>,
    /// Every library that this build can load, or is linked to.
    pub libraries: Vec<LibraryReport>,
    /// Every kind of space, with one entry for each GPU.
    pub spaces: Vec<SpaceReport>,
    /// Where compiled kernels are kept, if anywhere.
    pub kernel_cache: Option<PathBuf>,
    /// Settings in the environment that are not valid.
    pub problems: Vec<String>,
}

/// One library in a [`Diagnosis`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LibraryReport {
    /// What people call it.
    pub name: &'static str,
    /// The space that uses it.
    pub space: &'static str,
    /// Whether that space needs it, whatever the policy.
    pub required: bool,
    /// The library's version, if it was found and reports one.
    pub version: Option<String>,
    /// The library's file, if a search found it.
    pub path: Option<PathBuf>,
    /// Why it cannot be used, and what to do, if so.
    pub problem: Option<String>,
}

/// One space in a [`Diagnosis`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SpaceReport {
    /// The name that selects it.
    pub name: String,
    /// The space's device or threads, if it opened.
    pub description: Option<String>,
    /// Who serves each operation that any vendor has, as [`Space::providers`] says.
    pub providers: Vec<(&'static str, &'static str)>,
    /// Why it does not work, if it does not.
    pub problem: Option<String>,
    /// The libraries that are installed and yet are not used, with the reasons.
    pub warnings: Vec<String>,
}

/// Looks for every library and device, and runs a tiny kernel on each space, under the given policy
/// or else that of `KRYLITH_VENDOR`. Whatever fails goes into the report.
///
/// ```
/// let diagnosis = krylith::doctor(None);
/// assert!(diagnosis.spaces.iter().any(|space| space.name == "threads" && space.problem.is_none()));
/// println!("{diagnosis}");
/// ```
pub fn doctor(vendors: Option<Vendors>) -> Diagnosis {
    let settings = [SpaceSpec::from_environment().map(drop), Vendors::from_environment().map(drop)];
    let vendors = vendors.unwrap_or_else(|| Vendors::from_environment().unwrap_or_default());
    let libraries = libraries();
    Diagnosis {
        instruction_sets: Isa::available().collect(),
        spaces: SpaceSpec::present().into_iter().map(|spec| examine(spec, &vendors)).collect(),
        libraries,
        #[cfg(any(feature = "cuda-native", feature = "hip-native", feature = "sycl-native"))]
        kernel_cache: krylith_gpu::Cache::from_environment().map(|cache| cache.folder().into()),
        #[cfg(not(any(
            feature = "cuda-native",
            feature = "hip-native",
            feature = "sycl-native"
        )))]
        kernel_cache: None,
        problems: settings
            .into_iter()
            .filter_map(|setting| Some(setting.err()?.to_string()))
            .collect(),
    }
}

fn libraries() -> Vec<LibraryReport> {
    #[allow(unused_mut, reason = "it depends on the features")]
    let mut reports = Vec::new();
    #[cfg(any(
        feature = "cuda-native",
        feature = "hip-native",
        feature = "sycl-native",
        feature = "mkl"
    ))]
    {
        let surveys: &[fn() -> Vec<krylith_discovery::Finding>] = &[
            #[cfg(feature = "cuda-native")]
            krylith_cuda::survey,
            #[cfg(feature = "hip-native")]
            krylith_hip::survey,
            #[cfg(feature = "sycl-native")]
            krylith_onemkl::sycl::survey,
            #[cfg(feature = "mkl")]
            krylith_onemkl::survey,
        ];
        reports.extend(surveys.iter().flat_map(|survey| survey()).map(|(component, found)| {
            LibraryReport {
                name: component.title,
                space: component.space,
                required: component.absence != ErrorKind::MissingLibrary,
                version: found.as_ref().ok().map(|found| found.version.to_string()),
                path: found.as_ref().ok().map(|found| found.path.clone()),
                problem: found.err().map(|error| error.to_string()),
            }
        }));
    }
    #[cfg(feature = "cblas")]
    reports.extend([LibraryReport {
        name: krylith_cblas::LINKED,
        space: "cblas",
        required: true,
        version: None,
        path: None,
        problem: None,
    }]);
    reports
}

fn describe(space: &AnySpace) -> String {
    let threads = |space: &Threads| format!("{} threads, {}", space.threads(), space.isa());
    #[cfg(any(feature = "cuda-native", feature = "hip-native", feature = "sycl-native"))]
    let gpu = |device: &crate::DeviceInfo| {
        let remark = match (device.is_cpu, device.has_f64) {
            (true, _) => "; it is the CPU device, which auto never takes",
            (_, false) => "; it has no f64, so auto never takes it",
            _ => "",
        };
        format!(
            "{}, {}, {:.1} GB{remark}",
            device.name,
            device.architecture,
            device.memory as f64 / 1e9
        )
    };
    match space {
        AnySpace::Serial(space) => format!("1 thread, {}", space.isa()),
        AnySpace::Threads(space) => threads(space),
        #[cfg(feature = "cuda-native")]
        AnySpace::Cuda(space) => gpu(space.device()),
        #[cfg(feature = "hip-native")]
        AnySpace::Hip(space) => gpu(space.device()),
        #[cfg(feature = "sycl-native")]
        AnySpace::Sycl(space) => gpu(space.device()),
    }
}

fn examine(spec: SpaceSpec, vendors: &Vendors) -> SpaceReport {
    let mut report = SpaceReport {
        name: spec.to_string(),
        description: None,
        providers: Vec::new(),
        problem: None,
        warnings: Vec::new(),
    };
    let mut fill = || -> Result<()> {
        // A policy is no fault of a space that has no libraries.
        let space = if matches!(spec, SpaceSpec::Serial | SpaceSpec::Threads(_)) {
            spec.open_with(&Vendors::default())
        } else {
            spec.open_with(vendors)
        }?;
        (report.description, report.providers) = (Some(describe(&space)), space.providers());
        for status in space.vendors() {
            let failure = space
                .backend()
                .ensure_usable(status.vendor)
                .err()
                .filter(|error| error.kind() != ErrorKind::MissingLibrary);
            report.warnings.extend(
                failure
                    .and(status.set_aside)
                    .map(|reason| format!("{} is set aside: {reason}", status.vendor)),
            );
        }
        space.run_a_kernel()
    };
    report.problem = fill().err().map(|error| error.to_string());
    report
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sets: Vec<_> = self.instruction_sets.iter().map(|isa| isa.name()).collect();
        writeln!(
            f,
            "krylith {}, on {} with {}",
            env!("CARGO_PKG_VERSION"),
            std::env::consts::ARCH,
            sets.join(", ")
        )?;
        self.problems.iter().try_for_each(|problem| writeln!(f, "problem: {problem}"))?;

        writeln!(f, "\nSpaces")?;
        for SpaceReport { name, description, providers, problem, warnings } in &self.spaces {
            // The libraries below say where they were sought.
            let problem = problem
                .as_deref()
                .map(|problem| problem.split(". Sought ").next().unwrap_or(problem));
            match (description, problem) {
                (Some(description), None) => writeln!(f, "  {name:<9} works: {description}")?,
                (Some(description), Some(problem)) => {
                    writeln!(f, "  {name:<9} does not work: {description}: {problem}")?
                }
                (None, problem) => {
                    writeln!(f, "  {name:<9} unavailable: {}", problem.unwrap_or_default())?
                }
            }
            let mut names: Vec<_> = providers
                .iter()
                .map(|(_, provider)| *provider)
                .filter(|&provider| provider != "native")
                .collect();
            names.dedup();
            for name in &names {
                let operations: Vec<_> = providers
                    .iter()
                    .filter(|(_, provider)| provider == name)
                    .map(|(operation, _)| *operation)
                    .collect();
                writeln!(f, "{:12}{name}: {}", "", operations.join(", "))?;
            }
            if !providers.is_empty() {
                writeln!(
                    f,
                    "{:12}native: {}",
                    "",
                    if names.is_empty() { "everything" } else { "the rest" }
                )?;
            }
            warnings.iter().try_for_each(|warning| writeln!(f, "{:12}warning: {warning}", ""))?;
        }

        writeln!(f, "\nLibraries")?;
        for LibraryReport { name, space, required, version, path, problem } in &self.libraries {
            let need =
                format!("{} {space}", if *required { "required by" } else { "optional for" });
            match (problem, version.as_ref().zip(path.as_ref())) {
                (Some(problem), _) => writeln!(
                    f,
                    "  {name} ({need}): missing\n      {}",
                    problem.replace(". Sought ", "\n      sought ")
                )?,
                (None, Some((version, path))) => {
                    writeln!(f, "  {name} ({need}): {version}, {}", path.display())?
                }
                (None, None) => writeln!(f, "  {name} ({need}): linked")?,
            }
        }
        match &self.kernel_cache {
            Some(folder) => write!(f, "\nKernel cache: {}", folder.display()),
            None => write!(f, "\nKernel cache: none"),
        }
    }
}
