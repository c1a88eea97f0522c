//! Bad input, bad usage and too little memory.

use std::process::Command;

use serde_json::json;

use crate::{Folder, REAL, assert_has};

#[test]
fn bad_input_exits_with_1_and_spares_existing_files() {
    let folder = Folder::with(&[
        ("bad.mtx", REAL, "2 2 1; 1 9 1"),
        ("wide.mtx", REAL, "1 2 1; 1 1 1"),
        ("hollow.mtx", REAL, "2 2 1; 1 1 1"),
        ("huge.mtx", REAL, "1 1000000000000 0"),
        ("out.mtx", REAL, "0 0 0"),
    ]);
    let before = folder.text("out.mtx");
    for (line, words) in [
        ("convert bad.mtx out.mtx", "bad.mtx: line 3: column index 9"),
        ("solve absent.mtx --out out.mtx", "absent.mtx: cannot read"),
        ("info .", "cannot read"),
        ("solve wide.mtx --method cg --out out.mtx", "1×2"),
        ("solve poisson2d:2 --null-space hollow.mtx", "hollow.mtx: these vectors have 2 rows"),
        ("solve poisson2d:2 --rhs out.mtx --out out.mtx", "would replace"),
        ("solve poisson2d:2 --null-space constants", "does not take vector 0 to zero"),
        ("solve poisson2d:2 --method lsmr --precond amg", "lsmr takes"),
        ("solve wide.mtx --precond jacobi", "minimum-norm"),
        ("solve hollow.mtx --precond amg32 --near-null-space hollow.mtx", "only amg"),
        ("compare out.mtx --csv out.mtx", "would replace"),
        ("compare absent.mtx --csv out.mtx", "absent.mtx: cannot read"),
        (
            "solve poisson2d:2 --rhs wide.mtx --out out.mtx",
            "wide.mtx: the right-hand side has 2 rows",
        ),
        ("solve poisson2d:2 --rhs hollow.mtx", "expected a vector"),
        ("solve hollow.mtx --precond jacobi", "row 1"),
        ("multiply poisson2d:2 hollow.mtx --out out.mtx", "needs 4 rows"),
        ("info huge.mtx", "--size-limit"),
        ("info out.mtx --spy out.mtx", ".svg"),
        ("solve out.mtx --out ./out.mtx", "would replace"),
        ("multiply out.mtx hollow.mtx --out out.mtx", "would replace"),
        ("multiply hollow.mtx out.mtx --out out.mtx", "would replace"),
        ("solve poisson2d:2 --out same --plot same", "would replace"),
        ("info missing:1.mtx", "cannot read"),
        ("info poisson5d:3", "poisson3d"),
        ("info poisson3d:100000", "out of memory"),
        ("convert hollow.mtx out.txt", ".mtx"),
        ("solve poisson2d:2 --out x.npz", ".npy"),
        ("solve poisson2d:2 --plot nowhere/p.svg", "no folder nowhere"),
    ] {
        let run = folder.run(line);
        assert!(
            run.status == 1 && run.out.is_empty() && run.err.contains(words),
            "{line}: {} {}",
            run.status,
            run.err
        );
    }
    assert_eq!(folder.text("out.mtx"), before);
    assert_has(
        &folder.json("info huge.mtx --size-limit 1000000000000", 0),
        json!({"cols": 1_000_000_000_000u64}),
    );
    assert!(
        folder
            .run_with(&["info", "poisson2d:2"], &[("KRYLITH_ISA", "mmx")])
            .err
            .contains("KRYLITH_ISA")
    );
    assert_eq!(
        folder.run_with(&["solve", "poisson2d:9"], &[("KRYLITH_ISA", "portable")]).status,
        0
    );
}

#[test]
fn bad_usage_exits_with_2() {
    let folder = Folder::with(&[]);
    let options = [
        "--method lu",
        "--precond ilu:many",
        "--rtol -1",
        "--rtol nan",
        "--max-iter x",
        "--threads 0",
        "--space moon",
        "--restart 0",
    ];
    let others = [
        "",
        "solve",
        "factor a",
        "multiply a b",
        "multiply a b --op x --out c",
        "convert a",
        "compare",
        "compare a --case cg+",
        "compare a --time-limit -1",
    ]
    .map(String::from);
    for line in
        options.map(|option| format!("solve poisson2d:2 {option}")).into_iter().chain(others)
    {
        assert_eq!(folder.run(&line).status, 2, "{line}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_cap_on_memory_is_an_error_and_no_crash() {
    let script = r#"ulimit -v 1500000 && exec "$0" solve poisson3d:300 --space threads:2"#;
    let mut shell = std::process::Command::new("sh");
    let output = shell.args(["-c", script, env!("CARGO_BIN_EXE_krylith")]).output().unwrap();
    let text = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code().is_some_and(|code| code > 0) && text.contains("out of memory"),
        "{text}"
    );
}

/// faer's products reserve address space on each thread, and abort if there is none.
#[test]
#[cfg(target_os = "linux")]
fn a_cap_on_memory_gives_an_answer_or_an_error() {
    let run = |megabytes: usize, threads: &str, arguments: &str| {
        let script = format!("ulimit -v {}; exec \"$0\" {arguments}", megabytes << 10);
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &script, env!("CARGO_BIN_EXE_krylith")])
            .env("RAYON_NUM_THREADS", threads);
        shell.output().unwrap()
    };
    let least = (1..).map(|k| 16 * k).find(|&cap| run(cap, "1", "--version").status.success());
    for (threads, step) in [("2", 12), ("64", 60)] {
        let mut statuses = Vec::new();
        for cap in (0..12).map(|k| least.unwrap() + step * k).chain([5000]) {
            let output = run(cap, threads, "solve stencil27:8 --precond lu");
            let said = String::from_utf8_lossy(&output.stderr);
            let is_refusal = output.status.code() == Some(1) && said.contains("out of memory");
            assert!(output.status.success() || is_refusal, "{cap} MB, {}: {said}", output.status);
            statuses.push(output.status.success());
        }
        assert!(!statuses[0] && statuses[12], "{statuses:?}");
    }
}
