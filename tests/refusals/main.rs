//! What `#[kernel]` refuses to compile, and in which words. `TRYBUILD=overwrite` renews the
//! expected messages.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

/// In a child process, the folder of the cases whose messages are to be recorded.
const COPIES: &str = "KRYLITH_TEST_REFUSALS";

/// The lines that a case's errors point at.
fn refused_lines(messages: &Path) -> io::Result<BTreeSet<usize>> {
    let text = fs::read_to_string(messages)?;
    let places =
        text.lines().zip(text.lines().skip(1)).filter(|(line, _)| line.starts_with("error"));
    Ok(places.filter_map(|(_, place)| place.rsplit(':').nth(1)?.parse().ok()).collect())
}

/// Another compiler words its messages differently, so it must only refuse the same lines. trybuild
/// records them for copies of the cases.
fn compare_lines() -> io::Result<()> {
    let copies = Path::new(env!("CARGO_TARGET_TMPDIR")).join("refusals");
    fs::create_dir_all(&copies)?;
    let mut cases = Vec::new();
    for entry in fs::read_dir("cases")? {
        let case = entry?.path();
        if let Some(name) =
            case.file_name().filter(|_| case.extension().is_some_and(|found| found == "rs"))
        {
            fs::copy(&case, copies.join(name))?;
            cases.push([copies.join(name), case].map(|path| path.with_extension("stderr")));
        }
    }
    let child = Command::new(env::current_exe()?)
        .env(COPIES, &copies)
        .env("TRYBUILD", "overwrite")
        .output()?;
    assert!(child.status.success(), "{}", String::from_utf8_lossy(&child.stderr));
    for [found, expected] in cases {
        let lines = refused_lines(&expected)?;
        assert!(!lines.is_empty(), "{} has no error", expected.display());
        assert_eq!(refused_lines(&found)?, lines, "{}", found.display());
    }
    Ok(())
}

#[test]
fn each_refusal_points_at_its_line_and_says_what_to_write() -> io::Result<()> {
    let version = Command::new("rustc").arg("--version").output()?.stdout;
    let is_tested_version =
        version.starts_with(concat!("rustc ", env!("CARGO_PKG_RUST_VERSION"), ".").as_bytes());
    match env::var_os(COPIES) {
        Some(copies) => trybuild::TestCases::new().compile_fail(Path::new(&copies).join("*.rs")),
        None if is_tested_version => trybuild::TestCases::new().compile_fail("cases/*.rs"),
        None => compare_lines()?,
    }
    Ok(())
}
