//! Compiles and runs the C program. `cargo test` builds its library, unless it is told to build
//! only this test.
#![cfg(target_os = "linux")]

use std::env;
use std::process::Command;

#[test]
fn a_c_program_solves_in_its_own_arrays() -> std::io::Result<()> {
    let libraries = env::current_exe()?.with_file_name("../examples");
    let program = concat!(env!("CARGO_TARGET_TMPDIR"), "/rod");
    let mut compiler = Command::new(env::var_os("CC").unwrap_or_else(|| "cc".into()));
    compiler.args(["-std=c99", "-Wall", "-Wextra", "-Werror", "from_c/main.c", "-o", program]);
    assert!(compiler.arg("-L").arg(&libraries).args(["-lfrom_c", "-lm"]).status()?.success());

    let output = Command::new(program).env("LD_LIBRARY_PATH", libraries).output()?;
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && text.contains("cg converged") && text.contains("column 200"),
        "{text}"
    );
    Ok(())
}
