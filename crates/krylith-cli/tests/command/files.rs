//! The subcommands that describe, convert and multiply files.

use std::fs;
use std::process::Command;

use krylith::prelude::*;
use serde_json::json;

use crate::{Folder, REAL, assert_has};

#[test]
fn multiply_applies_each_form() {
    let folder = Folder::with(&[
        ("a.mtx", "coordinate complex general", "2 2 1; 1 2 0 1"),
        ("b.mtx", "array real general", "2 2; 1; 2; 3; 4"),
        ("wide.mtx", REAL, "4 70 1; 1 70 1"),
    ]);
    for (op, imaginary) in
        [("n", [2, 4, 0, 0]), ("c", [-2, -4, 0, 0]), ("t", [0, 0, 1, 3]), ("h", [0, 0, -1, -3])]
    {
        assert_eq!(folder.run(&format!("multiply a.mtx b.mtx --op {op} --out c.mtx.gz")).status, 0);
        assert_eq!(folder.dense("c.mtx.gz"), imaginary.map(|im| Complex64::new(0.0, im.into())));
    }
    assert_eq!(folder.run("multiply poisson2d:2 wide.mtx --out c.mtx").status, 0);
    assert!(
        folder.dense("c.mtx").iter().skip(69).step_by(70).map(|c| c.re).eq([4.0, -1.0, -1.0, 0.0])
    );
}

#[test]
fn a_sparse_b_gives_a_sparse_product() {
    let folder = Folder::with(&[
        ("a.mtx", "coordinate complex general", "4 2 1; 1 2 0 1"),
        ("tall.mtx", REAL, "3 1 0"),
    ]);
    assert_eq!(folder.run("multiply a.mtx poisson2d:2 --op h --out c.mtx").status, 0);
    assert!(
        folder.text("c.mtx").contains("coordinate complex")
            && folder.text("c.mtx").contains("\n2 4 3\n")
    );
    assert_eq!(folder.dense("c.mtx")[4..], [-4.0, 1.0, 1.0, 0.0].map(|im| Complex64::new(0.0, im)));
    let refused = folder.run("multiply a.mtx tall.mtx --out c.mtx");
    assert!(
        refused.status != 0 && refused.err.contains("4×2") && refused.err.contains("3×1"),
        "{}",
        refused.err
    );
    assert!(folder.text("c.mtx").contains("\n2 4 3\n"));
}

#[test]
fn info_describes_the_matrix() {
    let folder = Folder::with(&[("a.mtx", REAL, "2 5 2; 1 1 3; 1 5 -4")]);
    let lengths = json!({"min": 0, "mean": 1.0, "max": 2, "empty": 1});
    let expected = json!({"rows": 2, "cols": 5, "nnz": 2, "frobenius": 5.0, "symmetry": "general", "bandwidth": 4, "row_lengths": lengths});
    assert_has(&folder.json("info a.mtx", 0), expected);
    assert_has(
        &folder.json("info poisson3d:4", 0),
        json!({"nnz": 352, "symmetry": "symmetric", "bandwidth": 16}),
    );
}

#[cfg(unix)]
#[test]
fn names_and_comments_stay_text_in_pictures() {
    let (name, comment) = ("<g onload=\"x()\">&'\u{1}.mtx", "</desc><script>x()</script>]]>&amp");
    let folder = Folder::with(&[(name, REAL, &format!("%{comment}; 1 1 1; 1 1 2"))]);
    for (command, flag) in [("info", "--spy"), ("solve", "--plot")] {
        assert_eq!(folder.run_with(&[command, name, flag, "p.svg"], &[]).status, 0);
        let picture = folder.text("p.svg");
        let picture = roxmltree::Document::parse(&picture).unwrap();
        let text_of = |tag: &str| {
            picture.descendants().find(|node| node.has_tag_name(tag)).and_then(|node| node.text())
        };
        assert_eq!(text_of("title"), Some(&*name.replace('\u{1}', "\u{fffd}")));
        assert_eq!(
            (text_of("desc"), text_of("script")),
            ((command == "info").then_some(comment), None)
        );
    }
}

#[cfg(unix)]
#[test]
fn output_to_a_redirected_stream_adds_to_it() {
    let folder = Folder::with(&[]);
    let script = r#"echo kept > log; { "$0" solve poisson2d:1 --out /dev/stdout --json; "$0" solve poisson2d:1 --out /dev/fd/3 3>> log > /dev/null; } >> log"#;
    let status = Command::new("sh")
        .args(["-c", script, env!("CARGO_BIN_EXE_krylith")])
        .current_dir(&folder.0)
        .status();
    let (log, x) = (folder.text("log"), "%%MatrixMarket matrix array real general\n1 1\n1.0\n");
    assert!(
        status.unwrap().success()
            && log.starts_with(&format!("kept\n{x}{{"))
            && log.ends_with(&format!("}}\n{x}")),
        "{log}"
    );
}

#[test]
fn convert_keeps_the_banner_and_the_comments() {
    let folder = Folder::with(&[
        ("a.mtx", "coordinate integer symmetric", "% kept; 2 2 2; 1 1 7; 2 1 -3"),
        ("d.mtx", "array complex hermitian", "2 2; 1.0 0.0; 0.1 -2.5; 3.0 0.0"),
        ("twice.mtx", "coordinate pattern general", "1 1 2; 1 1; 1 1"),
    ]);
    for name in ["a.mtx", "d.mtx"] {
        assert_eq!(
            folder.run(&format!("convert {name} b.mtx.gz")).status
                + folder.run("convert b.mtx.gz c.mtx").status,
            0
        );
        assert_eq!(folder.text("c.mtx"), folder.text(name));
    }
    assert!(folder.run("convert twice.mtx twice.mtx").err.contains("real"));
    assert_eq!(folder.dense("twice.mtx"), [2.0.into()]);
}

#[test]
fn options_choose_how_a_table_is_read() {
    let folder = Folder::with(&[]);
    folder.save("a.dat", "1 1 4\n1 2 -1\n2 2 5\n");
    let refusal = folder.run("solve a.dat");
    assert!(refusal.status == 1 && refusal.err.contains("--format dense"), "{}", refusal.err);
    assert_has(
        &folder.json("info a.dat --format dense", 0),
        json!({"rows": 3, "nnz": 9, "file_format": "dense-table"}),
    );
    let facts = folder.json("info a.dat --base 1 --undirected", 0);
    assert_has(&facts, json!({"rows": 2, "nnz": 4, "symmetry": "symmetric"}));
    assert!(facts["reading"].as_str().unwrap().contains("counting from 1"));
    folder.save("b.csv", "\"\",\"x\"\n\"1\",2\n\"2\",10\n");
    folder.json("solve a.dat --format triplets --base 1 --rhs b.csv --out x.csv", 0);
    assert_eq!(folder.text("x.csv"), "1.0\n2.0\n");
    assert_eq!(folder.run("multiply a.dat x.csv --base 1 --out - --to csv").out, "2.0\n10.0\n");
    assert_eq!(folder.run("info poisson2d:2 --undirected").status, 1);
}

#[test]
fn a_dash_is_standard_input_and_output() {
    let folder = Folder::with(&[]);
    let script = r#""$0" convert poisson2d:2 /dev/stdout | "$0" convert - - --to csv | gzip | "$0" solve - --out - --to csv 2> report
        "$0" convert poisson2d:200 - | head -c 2"#;
    let mut shell = Command::new("bash");
    let run = shell.args(["-eo", "pipefail", "-c", script, env!("CARGO_BIN_EXE_krylith")]);
    let run = run.current_dir(&folder.0).output().unwrap();
    assert!(run.status.success() && run.stderr.is_empty(), "{run:?}");
    let out = String::from_utf8(run.stdout).unwrap();
    let x: Vec<f64> =
        out.strip_suffix("%%").unwrap().lines().map(|line| line.parse().unwrap()).collect();
    assert!(x.len() == 4 && x.iter().all(|x| (x - 1.0).abs() < 1e-12), "{out}");
    assert!(folder.text("report").contains("converged"));
    assert!(folder.run("solve poisson2d:2 --out - --plot -").err.contains("only one file"));
}

#[test]
fn solve_takes_the_right_hand_side_that_comes_with_the_matrix() {
    let folder = Folder::with(&[]);
    folder.save("a.rua", "Title\n 4 1 1 1 1\nRUA 2 2 2 0\n(3I2) (2I2) (2F4.1) (4F4.1)\nFNN 2 0\n 1 2 3\n 1 2\n 2.0 4.0\n 6.0 8.0 0.0 1.0\n");
    let run = folder.run("solve a.rua --out x.petsc --petsc-indices 64");
    assert!(run.status == 0 && run.err.contains("first of the 2 right-hand sides"), "{}", run.err);
    assert_eq!(folder.dense("x.petsc"), [3.0.into(), 2.0.into()]);
    assert_eq!(fs::metadata(folder.0.path().join("x.petsc")).unwrap().len(), 32);
}
