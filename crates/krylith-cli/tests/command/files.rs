//! The subcommands that describe, convert and multiply files.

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
