//! The kernels through the vendors' real compilers.

use anyhow::Result;

use super::Options;
use super::table::{How, Table};
use crate::platform::{Answer, Platform};
use crate::shell::Artifacts;

/// What a platform's main compiler, or an older one, is asked: a description, and the `kernels`
/// tool's arguments.
fn tasks(platform: Platform, is_main: bool, full: bool) -> Vec<(String, Vec<&'static str>)> {
    // A `#[kernel]` is the same source everywhere, so the quickest compiler sees to its types.
    let types = match (full, platform, is_main) {
        (true, ..) => "all",
        (_, Platform::Cuda, true) => "covering",
        (_, _, true) => "widest",
        _ => "sample",
    };
    let mut all = Vec::new();
    for &architecture in platform.architectures(full) {
        let own = vec!["compile", architecture, "--types", types];
        all.push((format!("kernels for {architecture}"), own));
        if is_main || full {
            let theirs = vec!["compile-tests", architecture];
            all.push((format!("the tests' #[kernel]s for {architecture}"), theirs));
        }
    }
    all
}

pub(super) fn run(
    platforms: &[Platform],
    artifacts: &Artifacts,
    options: &Options,
) -> Result<Table> {
    let mut table = Table::default();
    for &platform in platforms {
        let program = artifacts.get("kernels")?;
        for (position, toolchain) in platform.toolchains().iter().enumerate() {
            for (what, arguments) in tasks(platform, position == 0, options.full) {
                // Only the main toolchain gives way to the machine's own.
                let answer = match position == 0 || toolchain.root().is_some() {
                    true => Answer::of(platform.tool(program, Some(toolchain)).args(arguments))?,
                    false => Answer::Absent(String::new()),
                };
                let (how, detail) = match answer {
                    Answer::Done(summary) => (How::Compiled, summary),
                    Answer::Failed(why) => (How::Failed, why),
                    Answer::Absent(_) => (
                        options.without_a_toolchain(),
                        format!("no {}: run `cargo xtask setup`", toolchain.name),
                    ),
                };
                table.add(platform.name(), how, &what, &detail);
            }
        }
    }
    Ok(table)
}
