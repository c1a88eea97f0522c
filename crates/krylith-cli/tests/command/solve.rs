//! `solve` and `compare`.

use krylith::prelude::*;
use serde_json::json;

use crate::{Folder, REAL, assert_has};

#[test]
fn solve_reports_the_promised_keys_and_writes_x() {
    let folder = Folder::with(&[]);
    let report = folder.json("solve poisson3d:12 --precond jacobi --out x.mtx", 0);
    assert_has(
        &report,
        json!({"converged": true, "reason": "converged", "method": "cg", "precond": "jacobi", "space": "threads"}),
    );
    assert!(
        report["iterations"].as_u64() > Some(10)
            && report["relative_residual"].as_f64().unwrap() <= 1e-8
    );
    assert!(report["setup_seconds"].is_f64() && report["solve_seconds"].is_f64());
    let x = folder.dense("x.mtx");
    assert!(x.len() == 1728 && x.iter().all(|x| (x - 1.0).norm() < 1e-6));

    for method in ["cg", "bicgstab", "gmres"] {
        let report = folder.json(
            &format!(
                "solve poisson2d:9 --method {method} --precond none --rtol 1e-12 --space serial"
            ),
            0,
        );
        assert_has(&report, json!({"method": method, "precond": "none", "space": "serial"}));
        assert!(report["relative_residual"].as_f64().unwrap() <= 1e-12);
    }
    for (given, method, precond) in
        [("IC0", "cg", "ic0"), ("ilu", "cg", "ilu:0"), ("ilut", "bicgstab", "ilut:1e-3")]
    {
        let report = folder.json(&format!("solve poisson2d:9 --precond {given}"), 0);
        assert_has(&report, json!({"method": method, "precond": precond}));
        assert!(report["iterations"].as_u64() < Some(15), "{report}");
    }
    let run = folder.run("solve poisson2d:9");
    assert!(run.out.contains("converged") && run.err.is_empty(), "{}", run.err);
}

#[test]
fn the_solution_does_not_depend_on_the_threads() {
    let folder = Folder::with(&[]);
    let solutions =
        ["--space serial", "--threads 1", "--threads 3", "--space threads:8"].map(|space| {
            folder.json(&format!("solve poisson2d:160 --out x.mtx {space}"), 0);
            folder.text("x.mtx")
        });
    assert!(solutions.iter().all(|x| *x == solutions[0]));
}

#[test]
fn the_default_method_suits_the_matrix() {
    let folder = Folder::with(&[
        ("indefinite.mtx", "coordinate real symmetric", "2 2 3; 1 1 1; 2 1 2; 2 2 1"),
        ("swap.mtx", REAL, "2 2 2; 1 2 1; 2 1 1"),
        ("hermitian.mtx", "coordinate complex hermitian", "2 2 3; 1 1 2 0; 2 1 0 1; 2 2 2 0"),
        ("b.mtx", "array real general", "2 1; 3; 0"),
        ("bi.mtx", "array complex general", "2 1; 0 3; 0 0"),
    ]);
    assert_has(
        &folder.json("solve stencil27:5 --precond jacobi", 0),
        json!({"method": "bicgstab", "precond": "jacobi"}),
    );
    let (one, i) = (Complex64::ONE, Complex64::I);
    for (arguments, method, precond, expected) in [
        ("indefinite.mtx --rhs b.mtx --precond jacobi", "gmres", "jacobi", [-one, 2.0 * one]),
        ("indefinite.mtx --rhs b.mtx", "gmres", "ldlt", [-one, 2.0 * one]),
        ("swap.mtx --rhs bi.mtx --method gmres", "gmres", "none", [0.0 * i, 3.0 * i]),
        ("hermitian.mtx --rhs b.mtx", "cg", "jacobi", [2.0 * one, -i]),
    ] {
        assert_has(
            &folder.json(&format!("solve {arguments} --out x.mtx"), 0),
            json!({"method": method, "precond": precond}),
        );
        assert!(
            folder
                .dense("x.mtx")
                .iter()
                .zip(expected)
                .all(|(x, expected)| (x - expected).norm() < 1e-12),
            "{arguments}"
        );
    }
    assert_has(
        &folder.json("solve indefinite.mtx --rhs b.mtx --method cg", 3),
        json!({"reason": "indefinite_matrix"}),
    );
}

#[test]
fn the_default_says_what_it_chose_and_why() {
    let folder = Folder::with(&[
        ("tall.mtx", REAL, "2 1 2; 1 1 1; 2 1 1"),
        ("flat.mtx", "coordinate real symmetric", "2 2 3; 1 1 1; 2 1 -1; 2 2 1"),
        ("b.mtx", "array real general", "2 1; 3; 1"),
        ("ones.mtx", "array real general", "2 1; 5; 5"),
    ]);
    let report = folder.json("solve poisson3d:24", 0);
    assert_has(&report, json!({"method": "cg", "precond": "amg", "evidence": []}));
    assert!(
        report["attempts"][0]["why"].as_str().unwrap().contains("Hermitian")
            && report["condition_estimate"].as_f64() < Some(10.0),
        "{report}"
    );

    assert_has(
        &folder.json("solve tall.mtx --rhs b.mtx --out x.mtx", 0),
        json!({"reason": "least_squares"}),
    );
    assert!((folder.dense("x.mtx")[0] - 2.0).norm() < 1e-12);

    let refused = folder.run("solve flat.mtx --rhs b.mtx");
    assert!(
        refused.status == 3 && refused.err.contains("probably singular or inconsistent"),
        "{}",
        refused.err
    );
    for null_space in ["constants", "ones.mtx"] {
        let report = folder
            .json(&format!("solve flat.mtx --rhs b.mtx --null-space {null_space} --out x.mtx"), 0);
        assert!(
            (report["removed"].as_f64().unwrap() - 8f64.sqrt()).abs() < 1e-12
                && (folder.dense("x.mtx")[0] - 0.5).norm() < 1e-8,
            "{report}"
        );
    }
}

#[cfg(unix)]
#[test]
fn compare_records_failures_as_rows_and_keeps_names_text() {
    let name = "=1+\"a\",<b>.mtx";
    let folder = Folder::with(&[(name, REAL, "2 2 2; 1 2 1; 2 1 2")]);
    let run = folder.run_with(
        &["compare", "poisson2d:12", name, "absent.mtx", "--csv", "t.csv", "--plot", "p.svg"],
        &[],
    );
    assert!(
        run.status == 1 && run.err.contains("1 of 3") && run.out.contains("cholesky"),
        "{}",
        run.err
    );
    let table = folder.text("t.csv");
    let rows: Vec<_> =
        csv::Reader::from_reader(table.as_bytes()).into_records().map(|row| row.unwrap()).collect();
    let row = |matrix: &str, precond: &str| {
        rows.iter().find(|row| &row[0] == matrix && &row[2] == precond).unwrap()
    };
    assert!(table.starts_with("matrix,method,precond,converged,iterations,relative_residual,setup_seconds,solve_seconds,failure\n"));
    assert!(
        &row("poisson2d:12", "amg")[3] == "true"
            && row("absent.mtx", "")[8].contains("cannot read")
    );
    assert!(
        row(&format!("'{name}"), "jacobi")[8].contains("row 0")
            && &row(&format!("'{name}"), "lu")[3] == "true"
    );
    let plot = folder.text("p.svg");
    let plot = roxmltree::Document::parse(&plot).unwrap();
    assert_eq!(
        plot.descendants().filter(|node| node.has_tag_name("polyline")).count(),
        rows.iter().filter(|row| !row[4].is_empty()).count()
    );
    assert!(plot.descendants().any(|node| node.text() == Some(name)));

    let rows =
        &folder.json("compare poisson2d:12 --case cg --case gmres+ilu:1 --time-limit 0", 0)["rows"];
    assert_has(
        &rows[1],
        json!({"method": "gmres", "precond": "ilu:1", "converged": false, "failure": "time limit"}),
    );
}

#[test]
fn a_solve_that_fails_still_writes_everything() {
    let folder = Folder::with(&[("nan.mtx", REAL, "1 1 1; 1 1 nan")]);
    let report =
        folder.json("solve poisson2d:30 --precond jacobi --max-iter 5 --out x.mtx --plot p.svg", 3);
    assert_has(&report, json!({"converged": false, "reason": "iteration_limit", "iterations": 5}));
    assert!(folder.dense("x.mtx")[0].re > 0.0);
    let plot = folder.text("p.svg");
    let plot = roxmltree::Document::parse(&plot).unwrap();
    assert_eq!(
        plot.descendants().find_map(|node| node.attribute("points")).unwrap().split(' ').count(),
        6
    );

    assert_has(
        &folder.json("solve nan.mtx --plot p.svg", 3),
        json!({"reason": "not_finite", "relative_residual": null}),
    );
    assert!(!folder.text("p.svg").contains("=\"NaN"));
}

#[test]
fn solve_reports_its_errors_and_accepts_the_rounding_floor() {
    let folder = Folder::with(&[
        ("units.mtx", REAL, "2 2 3; 1 1 1; 2 1 -3e15; 2 2 7e15"),
        ("b.mtx", "array real general", "2 1; 1; 0.3"),
    ]);
    let report = folder.json("solve units.mtx --rhs b.mtx --precond lu --out x.mtx", 0);
    assert_has(&report, json!({"converged": true, "reason": "rounding_floor"}));
    assert!(
        ["backward_error", "error_estimate"]
            .iter()
            .all(|key| report[key].as_f64().unwrap() < 1e-14)
    );
    assert!((folder.dense("x.mtx")[1] - 3.0 / 7.0).norm() < 1e-15);
    let strict = folder.json("solve units.mtx --rhs b.mtx --precond lu --rtol 1e-8", 3);
    assert_has(&strict, json!({"reason": "stagnation", "method": "gmres", "precond": "lu"}));
}

#[test]
fn a_matrix_whose_rows_sum_to_zero_gets_another_right_hand_side() {
    let folder = Folder::with(&[]);
    let run = folder.run("solve neumann3d:6 --out x.mtx");
    assert!(run.status == 0 && run.err.contains("random vector"), "{}", run.err);
    // The solution is that vector, but for a constant.
    let (x, drawn) =
        (folder.dense("x.mtx"), |i| krylith::random::Stream::new(1).scalar::<f64>(i as u64));
    assert!((0..216).all(|i| (x[i].re - x[0].re - drawn(i) + drawn(0)).abs() < 1e-5));
}
