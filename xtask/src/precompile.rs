//! `cargo xtask precompile`: filling the kernel cache for machines that have a driver and no
//! compiler.

use std::env;
use std::path::Path;

use anyhow::{Result, bail, ensure};

use crate::platform::{Answer, Platform};
use crate::shell::{Artifacts, cargo};

/// The architectures in a list as CMake takes it, such as `80;90-real` or `gfx90a:xnack+;gfx1100`.
fn architectures(platform: Platform, list: &str) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for item in list.split([';', ',', ' ']).filter(|item| !item.is_empty()) {
        // krylith's code needs no variant of an architecture, and runs on all of them.
        let bare = item.split([':', '-']).next().unwrap_or(item);
        let digits = bare.trim_start_matches("sm_").trim_end_matches(['a', 'f']).replace('.', "");
        let name = match platform {
            Platform::Cuda if digits.parse::<u32>().is_ok() => format!("sm_{digits}"),
            Platform::Hip if bare.starts_with("gfx") && !item.contains("generic") => bare.into(),
            _ => bail!(
                "{item:?} in {} is not one architecture, such as 90 or gfx90a",
                platform.architectures_variable()
            ),
        };
        if !names.contains(&name) {
            names.push(name);
        }
    }
    Ok(names)
}

/// The architectures that `CUDAARCHS` or `GPU_TARGETS` lists.
pub(crate) fn architectures_asked_for(platform: Platform) -> Result<Vec<String>> {
    architectures(platform, &env::var(platform.architectures_variable()).unwrap_or_default())
}

/// Compiles every kernel, and perhaps the tests' own, into the cache in `folder`, or else into the
/// user's own.
pub(crate) fn fill(
    platform: Platform,
    tool: &Path,
    architecture: &str,
    folder: Option<&Path>,
    with_tests: bool,
) -> Result<()> {
    // The oldest compiler's code loads on every driver.
    let mut tool = platform.tool(tool, platform.toolchains().last());
    tool.args(["precompile", architecture])
        .args(with_tests.then_some("--tests"))
        .envs(folder.map(|folder| ("KRYLITH_CACHE_DIR", folder)));
    match Answer::of(&mut tool)? {
        Answer::Done(summary) => println!("{architecture}: {summary}"),
        Answer::Absent(why) => bail!("{why}\n`cargo xtask setup {}` installs one", platform.name()),
        Answer::Failed(why) => bail!("{why}"),
    }
    Ok(())
}

pub(crate) fn run(folder: Option<&Path>) -> Result<()> {
    let mut targets = Vec::new();
    for platform in [Platform::Cuda, Platform::Hip] {
        targets.extend(architectures_asked_for(platform)?.into_iter().map(|name| (platform, name)));
    }
    ensure!(
        !targets.is_empty(),
        "name the GPUs in CUDAARCHS, as in \"80;90\", or in GPU_TARGETS, as in \"gfx90a;gfx1100\""
    );
    let artifacts = Artifacts::of(cargo("build").args([
        "--package",
        "krylith-device-tests",
        "--test",
        "kernels",
    ]))?;
    targets.iter().try_for_each(|(platform, name)| {
        fill(*platform, artifacts.get("kernels")?, name, folder, false)
    })
}

#[test]
fn lists_are_read_as_cmake_writes_them() -> Result<()> {
    assert_eq!(
        architectures(Platform::Cuda, "80-real;90a;90-virtual, sm_100f 8.6")?,
        ["sm_80", "sm_90", "sm_100", "sm_86"]
    );
    assert_eq!(
        architectures(Platform::Hip, "gfx90a:xnack+;gfx90a:xnack-;gfx1100;")?,
        ["gfx90a", "gfx1100"]
    );
    for (platform, list) in [
        (Platform::Cuda, "native"),
        (Platform::Cuda, "gfx90a"),
        (Platform::Hip, "90"),
        (Platform::Hip, "gfx11-generic"),
    ] {
        assert!(architectures(platform, list).is_err(), "{list}");
    }
    Ok(())
}
