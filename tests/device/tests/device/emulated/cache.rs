//! The kernel cache, as processes meet it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use krylith::prelude::*;
use krylith_cuda::CudaPlatform;
use krylith_gpu::{Cache, Platform};
use krylith_hip::HipPlatform;

use super::{DRIVERS, assert_passed, child, count, counting, install, role, text_of};

/// As a child, needs two modules, and checks how many it compiled against its role. Returns whether
/// it was one.
fn as_child() -> Result<bool> {
    let Some(expected) = role() else { return Ok(false) };
    let space = crate::space()?;
    let mut x = Vector::filled(&space, 3, 2u32)?;
    krylith::array::inclusive_scan(&mut x)?;
    assert_eq!(x.into_vec()?, [2, 4, 6]);
    assert!(
        expected == "any" || expected == count(c"compilations").to_string(),
        "{}",
        count(c"compilations")
    );
    Ok(true)
}

fn compiling(modules: &str, cache: &Path) -> Command {
    let mut command = child(modules, "");
    command.env("KRYLITH_CACHE_DIR", cache);
    command
}

/// Every file in every architecture's folder.
fn entries(cache: &Path) -> Vec<PathBuf> {
    let paths = |folder: PathBuf| folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths(cache.into()).flat_map(paths).collect()
}

#[test]
fn a_moved_cache_serves_a_machine_with_no_compiler() -> Result<()> {
    if as_child()? {
        return Ok(());
    }
    let root = tempfile::tempdir()?;
    let (old, new) = (root.path().join("old"), root.path().join("näw place"));
    assert_passed(&compiling("2", &old).output()?);
    fs::rename(old, &new)?;
    let mut command = compiling("0", &new);
    install(&mut command, root.path(), DRIVERS);
    assert_passed(&command.output()?);
    Ok(())
}

#[test]
fn many_processes_start_together() -> Result<()> {
    if as_child()? {
        return Ok(());
    }
    let cache = tempfile::tempdir()?;
    let start =
        |_| compiling("any", cache.path()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    for process in (0..8).map(start).collect::<Vec<_>>() {
        assert_passed(&process?.wait_with_output()?);
    }
    assert_eq!(entries(cache.path()).len(), 2);
    assert_passed(&compiling("0", cache.path()).output()?);
    Ok(())
}

#[test]
fn damaged_entries_are_compiled_again() -> Result<()> {
    if as_child()? {
        return Ok(());
    }
    let cache = tempfile::tempdir()?;
    let expect =
        |modules| compiling(modules, cache.path()).output().map(|output| assert_passed(&output));
    expect("2")?;
    let paths = entries(cache.path());
    let whole = fs::read(&paths[0])?;
    fs::write(&paths[0], &whole[..whole.len() / 2])?;
    fs::remove_file(&paths[1])?;
    assert!(Command::new("mkfifo").arg(&paths[1]).status()?.success());
    expect("2")?;
    expect("0")?;

    // An entry that is whole, and that this driver cannot load.
    let architecture =
        paths[0].parent().and_then(Path::file_name).unwrap().to_string_lossy().into_owned();
    let target =
        if crate::backend() == "cuda" { CudaPlatform::target } else { HipPlatform::target }(
            &architecture,
        );
    let module =
        krylith_gpu::modules().into_iter().find(|module| module.name() == "movement").unwrap();
    Cache::at(cache.path()).store(&module, &target, b"code from a newer compiler")?;
    let (root, mut without_compiler) = (tempfile::tempdir()?, compiling("0", cache.path()));
    install(&mut without_compiler, root.path(), DRIVERS);

    assert!(text_of(&without_compiler.output()?).contains("the cached kernels did not load"));
    expect("1")?;
    Ok(expect("0")?)
}

#[test]
fn the_cache_follows_the_home_and_does_without_one() -> Result<()> {
    if as_child()? {
        return Ok(());
    }
    let home = tempfile::tempdir()?;
    // Nobody can write in `/proc`, not even a user whom permissions do not stop.
    for home in [Some(home.path()), Some(Path::new("/proc")), None] {
        let mut command = child("2", "");
        command.env_remove("KRYLITH_CACHE_DIR").env_remove("XDG_CACHE_HOME").env_remove("HOME");
        assert_passed(&command.envs(home.map(|home| ("HOME", home))).output()?);
    }
    assert_eq!(entries(&home.path().join(".cache/krylith/kernels")).len(), 2);
    Ok(())
}

#[test]
fn kernels_that_are_recorded_on_the_host_are_compiled_ahead() -> Result<()> {
    fn norm<S: Space>(space: &S) -> Result<f64> {
        sparse::norm_inf(&sparse::identity::<_, f64, i32>(space, 5)?)
    }
    if role().is_none() {
        assert_passed(&compiling("ahead", tempfile::tempdir()?.path()).output()?);
        return Ok(());
    }
    let (host, space) = (Serial::new()?, crate::space()?);
    let (_, kernels) = host.record_kernels(|| norm(&host));
    let progress = Mutex::new(Vec::new());
    space.compile_kernels(&kernels, |done, all| progress.lock().unwrap().push((done, all)));
    let (done, all) = progress.into_inner().unwrap().into_iter().max().unwrap();
    assert!(done == all && all > 0, "{done} of {all}");

    let (found, compilations) = counting(c"compilations", || norm(&space));
    assert_eq!((found?, compilations), (1.0, 0));
    space.compile_kernels(&kernels, |_, all| assert_eq!(all, 0));
    Ok(())
}
