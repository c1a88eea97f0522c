//! Device source to a shared library, by the host's C++ compiler.

use std::process::Command;
use std::{env, fs, io};

use crate::config::{CONFIG, warp_of};
use crate::control::{Counter, count};
use crate::module::Image;

const BUILTINS: &str = include_str!("../builtins.hpp");

/// The symbol of a kernel's [`Entry`](crate::module::Entry).
pub(crate) fn entry_symbol(kernel: &str) -> String {
    format!("emulated_{kernel}")
}

/// What the host's compiler may assume, which is as much as the real one may under these options.
fn assumptions(is_nvrtc: bool, options: &[&str]) -> [&'static str; 2] {
    // NVRTC has no type-based alias analysis, which `kernels cuda compile-tests` checks of the real
    // one.
    let allows_punning = is_nvrtc || options.contains(&"-fno-strict-aliasing");
    let keeps_loops = !is_nvrtc && options.contains(&"-fno-finite-loops");
    [
        if allows_punning { "-fno-strict-aliasing" } else { "-fstrict-aliasing" },
        if keeps_loops { "-fno-finite-loops" } else { "-ffinite-loops" },
    ]
}

/// Returns what a stand-in driver can load, or else the compiler's complaints.
pub(crate) fn compile(source: &str, architecture: &str, options: &[&str]) -> io::Result<Vec<u8>> {
    count(Counter::Compilations);
    let kernels =
        source.lines().filter_map(|line| Some(line.strip_prefix("KERNEL ")?.split_once('(')?.0));
    let entry = |name| {
        format!(
            "extern \"C\" const auto {} = emulator::entry<{name}>({name});\n",
            entry_symbol(name)
        )
    };
    let entries: String = kernels.map(entry).collect();

    let mut source = source.to_owned();
    if CONFIG.broken.as_deref() == Some("waits") {
        source = source.replace("++polls", "(polls = MOST_POLLS)");
    }

    let folder = tempfile::tempdir()?;
    let (input, output) = (folder.path().join("module.cpp"), folder.path().join("module.so"));
    fs::write(&input, format!("{BUILTINS}#line 1 \"source\"\n{source}\n{entries}"))?;
    let mut command = Command::new(env::var_os("CXX").unwrap_or_else(|| "c++".into()));
    command.args([
        "-std=c++17",
        &format!("-O{}", CONFIG.optimisation),
        "-shared",
        "-fPIC",
        "-fno-exceptions",
        "-fno-math-errno",
        "-nostdlib",
        "-s",
    ]);
    command.args([
        "-fsanitize=signed-integer-overflow,shift,float-cast-overflow",
        "-fsanitize-undefined-trap-on-error",
    ]);
    command.arg("-ffp-contract=off").args(assumptions(architecture.contains('_'), options));
    #[cfg(target_arch = "x86_64")]
    command.args(
        is_x86_feature_detected!("fma").then_some(["-mfma", "-mpopcnt"]).into_iter().flatten(),
    );
    command.arg(match architecture.split_once('_') {
        Some((_, capability)) => format!("-D__CUDA_ARCH__={capability}0"),
        None => "-D__HIPCC_RTC__".into(),
    });
    command.arg(format!("-DEMULATED_WARP={}", warp_of(architecture)));
    let finished = command.arg(&input).args(["-lgcc", "-lm", "-o"]).arg(&output).output()?;
    if !finished.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&finished.stderr)));
    }
    Ok(Image { architecture, library: &fs::read(output)? }.to_bytes())
}
