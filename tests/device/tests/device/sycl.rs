//! What is SYCL's alone: its shims, what it does when a part is missing, and the paths of a GPU
//! that is not at hand.

use std::collections::BTreeSet;
use std::ffi::c_void;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use krylith::prelude::*;
use krylith::{ErrorKind, Gpu, Policy, SpaceSpec, Vendor, Vendors};
use krylith_conformance::reference::assert_refused;
use krylith_gpu::vendor::{RangeLibrary, VendorOpener};
use krylith_gpu::{Cache, Compiler, Driver, Platform, Target};
use krylith_onemkl::sycl::{SyclPlatform, open_as_a_lesser_gpu};
use tempfile::TempDir;

use crate::processes::{assert_passed, child, role};

fn open(policy: Policy) -> Result<Sycl> {
    Sycl::with_vendors(0, &Vendors::all(policy))
}

fn assert_works(space: &impl Space) -> Result<()> {
    assert_eq!(blas1::norm2(&Vector::filled(space, 4, 1.5f32)?)?, 3.0);
    Ok(())
}

fn in_a_child(role: &str, prepare: impl FnOnce(&mut Command) -> &mut Command) -> Result<()> {
    assert_passed(&prepare(&mut child(role)).output()?);
    Ok(())
}

fn runtime_file() -> Result<PathBuf> {
    Ok(krylith_onemkl::sycl::survey().remove(0).1?.path)
}

/// An installation that has the runtime's own files, but for some.
fn installation_without(is_missing: impl Fn(&str) -> bool) -> Result<TempDir> {
    let (runtime, folder) = (runtime_file()?, tempfile::tempdir()?);
    fs::create_dir(folder.path().join("lib"))?;
    for entry in runtime.parent().map(Path::read_dir).unwrap()? {
        let entry = entry?;
        let (name, place) = (entry.file_name(), folder.path().join("lib").join(entry.file_name()));
        match &*name.to_string_lossy() {
            name if is_missing(name) => {}
            // It looks for its compiler beside its own file.
            name if name.starts_with("libsycl.so") => fs::copy(entry.path(), place).map(drop)?,
            _ => std::os::unix::fs::symlink(entry.path(), place)?,
        }
    }
    Ok(folder)
}

/// A kernel cache that has the runtime's shim and nothing else, and that shim's files.
fn cache_of_the_shim() -> Result<(TempDir, Vec<PathBuf>)> {
    Sycl::device_count()?;
    let (folder, shelf) = (tempfile::tempdir()?, std::env::consts::ARCH);
    fs::create_dir(folder.path().join(shelf))?;
    let mut files = Vec::new();
    for entry in Cache::from_environment().unwrap().folder().join(shelf).read_dir()? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with("sycl-shim") {
            let copy = folder.path().join(shelf).join(entry.file_name());
            fs::copy(entry.path(), &copy)?;
            files.push(copy);
        }
    }
    Ok((folder, files))
}

#[test]
fn the_doctor_lists_every_device_and_auto_leaves_the_cpu() -> Result<()> {
    let off = Vendors::all(Policy::Off);
    let (diagnosis, chosen) = (krylith::doctor(Some(off)), SpaceSpec::Auto.open_with(&off)?);
    for number in 0..Sycl::device_count()? {
        let space = Sycl::with_vendors(number, &off)?;
        let report = diagnosis.spaces.iter().find(|report| report.name == space.name()).unwrap();
        let description = report.description.as_deref().unwrap();
        assert_eq!(report.problem, None);
        assert!(description.contains(&space.device().name), "{description}");
        assert_eq!(description.contains("CPU device"), space.device().is_cpu);
        assert!(!space.device().is_cpu || chosen.name() != space.name());
    }
    Ok(())
}

#[test]
fn a_missing_part_says_what_to_install() -> Result<()> {
    let (kind, words): (_, &[_]) = match role().as_deref() {
        Some("runtime") => (ErrorKind::MissingDriver, &["intel-sycl-rt", "/nowhere"]),
        Some("device") => (ErrorKind::NoDevice, &["OCL_ICD_FILENAMES", "ONEAPI_DEVICE_SELECTOR"]),
        Some("C++") => (ErrorKind::MissingCompiler, &["install g++", "/nowhere/c++"]),
        Some("working C++") => (ErrorKind::MissingCompiler, &["false cannot build sycl-shim"]),
        Some("real C++") => (ErrorKind::MissingCompiler, &["wrote no sycl-shim", "CXX"]),
        Some("headers") => (ErrorKind::MissingCompiler, &["sycl/sycl.hpp", "intel-sycl-rt"]),
        Some(_) => (ErrorKind::MissingCompiler, &["libsycl-jit.so", "intel-sycl-rt"]),
        None => {
            let (empty, (shim, _)) = (tempfile::tempdir()?, cache_of_the_shim()?);
            let bare = installation_without(|name| name.contains("sycl-jit"))?;
            let libraries = bare.path().join("lib");
            for (part, cache, (variable, value)) in [
                ("runtime", &empty, ("KRYLITH_LIBRARY_PATH", Path::new("/nowhere"))),
                ("device", &shim, ("ONEAPI_DEVICE_SELECTOR", Path::new("hip:*"))),
                ("C++", &empty, ("CXX", Path::new("/nowhere/c++"))),
                ("working C++", &empty, ("CXX", Path::new("false"))),
                ("real C++", &empty, ("CXX", Path::new("true"))),
                ("headers", &empty, ("KRYLITH_LIBRARY_PATH", &libraries)),
                ("kernel compiler", &shim, ("KRYLITH_LIBRARY_PATH", &libraries)),
            ] {
                in_a_child(part, |child| {
                    child.env("KRYLITH_CACHE_DIR", cache.path()).env(variable, value)
                })?;
            }
            return Ok(());
        }
    };
    assert_refused(open(Policy::Off).and_then(|space| assert_works(&space)), kind, words);
    assert_works(&SpaceSpec::Auto.open()?)
}

#[test]
fn a_cached_shim_needs_no_compiler_unless_it_is_damaged() -> Result<()> {
    match role().as_deref() {
        Some("whole") => assert!(Sycl::device_count()? > 0),
        Some(_) => assert_refused(
            Sycl::device_count(),
            ErrorKind::MissingCompiler,
            &["not in the kernel cache"],
        ),
        None => {
            let (cache, files) = cache_of_the_shim()?;
            let settings = [("KRYLITH_CACHE_DIR", cache.path()), ("CXX", Path::new("/nowhere"))];
            in_a_child("whole", |child| child.envs(settings))?;
            for file in files {
                let mut bytes = fs::read(&file)?;
                let middle = bytes.len() / 2;
                bytes[middle] ^= 1;
                fs::write(file, bytes)?;
            }
            in_a_child("damaged", |child| child.envs(settings))?;
        }
    }
    Ok(())
}

#[test]
fn onemkl_is_only_needed_if_it_is_required() -> Result<()> {
    let Some(missing) = role() else {
        assert_works(&open(Policy::Off)?)?;
        for missing in ["libmkl_", "libmkl_sycl_"] {
            let folder = installation_without(|name| name.starts_with(missing))?;
            let libraries = folder.path().join("lib");
            in_a_child(missing, |child| child.env("KRYLITH_LIBRARY_PATH", libraries))?;
        }
        return Ok(());
    };
    assert_refused(
        open(Policy::Require),
        ErrorKind::MissingLibrary,
        &["onemkl-sycl-blas", &missing],
    );
    for policy in [Policy::Off, Policy::Auto, Policy::Prefer] {
        let space = open(policy)?;
        assert_works(&space)?;
        assert!(!space.vendors()[0].has_run);
    }
    Ok(())
}

#[test]
fn onemkl_serves_the_host_and_the_device_in_one_process() -> Result<()> {
    let required = Vendors::all(Policy::Require);
    let Some(first) = role() else {
        return ["mkl", "sycl"].into_iter().try_for_each(|first| in_a_child(first, |child| child));
    };
    for name in [&*first, "sycl", "mkl"] {
        let space = name.parse::<SpaceSpec>()?.open_with(&required)?;
        assert_works(&space)?;
        assert!(space.vendors()[0].has_run);
    }
    Ok(())
}

#[test]
fn memory_has_no_type() -> Result<()> {
    assert!(krylith_device_tests::assumptions::allows_type_punning(&open(Policy::Off)?)?);
    Ok(())
}

/// Each of these throws within the runtime.
#[test]
fn exceptions_become_errors() -> Result<()> {
    if role().is_some() {
        assert_refused(open(Policy::Off), ErrorKind::Device, &["ONEAPI_DEVICE_SELECTOR"]);
        return Ok(());
    }
    let space = open(Policy::Off)?;
    let (compiler, target) = (SyclPlatform::compiler()?, SyclPlatform::target("spirv"));
    assert_refused(
        compiler.compile("nonsense", "no_such_type x;", &target),
        ErrorKind::Device,
        &["nonsense", "no_such_type"],
    );
    // SAFETY: the runtime checks what it is given for code.
    let loaded = unsafe { SyclPlatform::open(0)?.load_module(b"not a module") };
    assert_refused(loaded, ErrorKind::Device, &["load"]);
    in_a_child("selector", |child| child.env("ONEAPI_DEVICE_SELECTOR", "nonsense"))?;
    assert_works(&space)
}

/// A failure is reported once, on its own queue, whoever waits first and whichever shim they wait
/// through.
#[test]
fn the_callers_own_code_shares_queues_and_their_failures() -> Result<()> {
    type Queue = *mut c_void;
    // Other tests' waits would get what the handler of the caller's own queue throws.
    if role().is_none() {
        return in_a_child("alone", |child| child);
    }
    let (runtime, folder) = (runtime_file()?, tempfile::tempdir()?);
    let (source, built) = (folder.path().join("own.cpp"), folder.path().join("own.so"));
    fs::write(&source, include_str!("callers_own.cpp"))?;
    let mut compiler = Command::new("c++");
    compiler.args(["-std=c++17", "-w", "-shared", "-fPIC", "-isystem"]);
    compiler.args([&runtime.with_file_name("../include"), &source, &runtime]).arg("-o").arg(&built);
    assert!(compiler.status()?.success());

    let (ours, bystander) = (open(Policy::Off)?.new_stream()?, open(Policy::Off)?.new_stream()?);
    // SAFETY: the signatures are those of the source. Its queues and its code are never freed.
    unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(&built).unwrap()));
        let fill = library.get::<extern "C" fn(Queue, *mut f32, usize, f32)>("fill").unwrap();
        let fail_later = library.get::<extern "C" fn(Queue)>("fail_later").unwrap();
        let new_queue = library.get::<extern "C" fn(Queue, bool) -> Queue>("new_queue").unwrap();
        let wrap =
            |is_in_order| Sycl::from_raw_stream(0, new_queue(ours.raw_stream(), is_in_order));
        assert_refused(wrap(false), ErrorKind::Placement, &["in_order"]);

        for space in [ours.clone(), ours.using(&Vendors::all(Policy::Require))?, wrap(true)?] {
            let mut x = Vector::zeros(&space, 4)?;
            fill(space.raw_stream(), x.as_mut_ptr(), 4, 1.5);
            assert_eq!(blas1::dot(&x, &x)?, 9.0);

            fail_later(space.raw_stream());
            if space.raw_stream() == ours.raw_stream() {
                bystander.fence()?;
            }
            let error = blas1::dot(&x, &x).unwrap_err();
            assert!(error.to_string().contains("the caller's task failed"), "{error}");
            assert_eq!(blas1::dot(&x, &x)?, 9.0);
        }
    }
    Ok(())
}

/// The first device, taken for a GPU that has no `f64`. It loads SPIR-V, as every GPU does.
enum LesserGpu {}

// SAFETY: all its parts are one vendor's.
unsafe impl Platform for LesserGpu {
    const NAME: &'static str = "lesser";
    const LIBRARIES: &'static [(Vendor, VendorOpener)] = SyclPlatform::LIBRARIES;
    const RANGES: Option<RangeLibrary> = None;

    fn target(architecture: &str) -> Target {
        SyclPlatform::target(architecture)
    }

    fn device_count() -> Result<usize> {
        SyclPlatform::device_count()
    }

    fn open(number: usize) -> Result<Box<dyn Driver>> {
        open_as_a_lesser_gpu(number)
    }

    fn compiler() -> Result<&'static dyn Compiler> {
        SyclPlatform::compiler()
    }
}

#[test]
fn a_gpu_without_f64_says_so_and_solves_in_f32() -> Result<()> {
    for policy in [Policy::Off, Policy::Prefer] {
        let gpu = Gpu::<LesserGpu>::with_vendors(0, &Vendors::all(policy))?;
        let space = gpu.erased().clone();
        let doubles = Vector::from_slice(&space, &[3.0f64, 4.0])?;
        assert_refused(blas1::norm2(&doubles), ErrorKind::Unsupported, &["has no f64", "f32"]);

        let a: CrsMatrix<_, f32> = krylith::io::generate(&space, "poisson2d:12")?;
        let b = Vector::filled(&space, a.rows(), 1.0)?;
        let mut solver = Solver::cg().rtol(1e-4).preconditioner(Jacobi::new(&a)?);
        assert_eq!(solver.solve(&a, &b, &mut b.zeros_like()?)?.reason, Reason::Converged);
        assert_eq!(space.vendors()[0].has_run, policy == Policy::Prefer);
    }
    Ok(())
}

/// This comes after the others, which must have started with an empty cache. A module gets there
/// when it is first launched.
#[test]
#[ignore = "it reads the cache that the other tests fill"]
fn every_family_of_kernels_was_launched() -> Result<()> {
    let mut launched = BTreeSet::new();
    for shelf in Cache::from_environment().unwrap().folder().read_dir()? {
        for entry in shelf?.path().read_dir()? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            launched.extend(name.rsplit_once('-').map(|(module, _)| module.to_owned()));
        }
    }
    let modules = krylith_device_tests::modules();
    let mut unrun: BTreeSet<_> = modules.iter().map(|module| module.family()).collect();
    for module in modules.iter().filter(|module| launched.contains(&module.name())) {
        unrun.remove(module.family());
    }
    // This arranges the levels of an elimination, which SYCL finds on the host.
    assert_eq!(unrun, BTreeSet::from(["next_row"]), "never run");
    Ok(())
}
