//! `krylith solve --mpi`, and the example.

use std::ffi::OsString;
use std::process::Output;

use krylith::io;
use krylith::prelude::*;
use serde_json::{Value, json};

use crate::launch::{mpirun, text};
use crate::{ONE_TO_FOUR, assert_near};

fn program(variable: &str) -> OsString {
    std::env::var_os(variable).expect("run this with `cargo xtask test`")
}

fn solve(ranks: usize, arguments: &[&str]) -> Output {
    mpirun(ranks, program("KRYLITH_TEST_COMMAND"))
        .args(["solve", "--mpi"])
        .args(arguments)
        .output()
        .unwrap()
}

#[track_caller]
fn verdict(ranks: usize, arguments: &[&str], status: i32) -> Value {
    let output = solve(ranks, &[arguments, &["--json"]].concat());
    assert_eq!(output.status.code(), Some(status), "{}", text(&output));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn files_are_solved_as_by_one_process() -> Result<()> {
    let (folder, space) = (tempfile::tempdir()?, Serial::new()?);
    let [matrix, rhs, out] = ["a.mtx", "b.mtx", "x.mtx"]
        .map(|name| folder.path().join(name).to_str().unwrap().to_owned());
    let a: CrsMatrix<_, f64> = io::generate(&space, "poisson2d:20")?;
    let b = Vector::from_fn(&space, 400, |i| (i % 7) as f64)?;
    io::write(&matrix, &a).and(io::write_vector(&rhs, &b))?;
    let mut x = b.zeros_like()?;
    Solver::cg().rtol(1e-12).solve(&a, &b, &mut x)?;
    for ranks in ONE_TO_FOUR {
        let said = verdict(ranks, &[&matrix, "--rhs", &rhs, "--out", &out, "--rtol", "1e-12"], 0);
        assert_eq!(
            json!([said["ranks"], said["method"], said["precond"]]),
            json!([ranks, "cg", "amg"])
        );
        assert_near(io::read_vector(&space, &out)?.as_slice(), x.as_slice(), 1e-9);
    }

    std::fs::write(
        &matrix,
        "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 1\n2 2 -2\n",
    )?;
    assert_eq!(verdict(2, &[&matrix, "--precond", "jacobi"], 0)["method"], "gmres");

    // A zero diagonal defeats multigrid, and a matrix need not be square.
    for (entries, method, attempts) in
        [("2 2 2\n1 2 1\n2 1 2\n", "gmres", 2), ("3 2 3\n1 1 1\n2 2 2\n3 1 1\n", "lsmr", 1)]
    {
        std::fs::write(
            &matrix,
            format!("%%MatrixMarket matrix coordinate real general\n{entries}"),
        )?;
        let said = verdict(4, &[&matrix, "--out", &out], 0);
        assert_eq!(
            (said["method"].as_str(), said["attempts"].as_array().map(Vec::len)),
            (Some(method), Some(attempts))
        );
        assert_near(io::read_vector(&space, &out)?.as_slice(), &[1.0; 2], 1e-7);
    }
    Ok(())
}

#[test]
fn tables_and_right_hand_sides_are_read_on_ranks() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let saved = |name: &str, text: &str| {
        let path = folder.path().join(name);
        std::fs::write(&path, text).map(|()| path.to_str().unwrap().to_owned())
    };
    let (table, rhs, out) =
        (saved("a.dat", "1 1 2\n2 2 4\n")?, saved("b.txt", "6 8\n")?, saved("x.csv", "")?);
    let boeing = "Title\n 4 1 1 1 1\nRUA 2 2 2 0\n(3I2) (2I2) (2F4.1) (4F4.1)\nF 1\n 1 2 3\n 1 2\n 2.0 4.0\n 6.0 8.0\n";
    for arguments in [&[&*table, "--base", "1", "--rhs", &rhs][..], &[&saved("a.rua", boeing)?]] {
        verdict(2, &[arguments, &["--out", &out]].concat(), 0);
        assert_near(io::read_vector(&Serial::new()?, &out)?.as_slice(), &[3.0, 2.0], 1e-9);
    }
    Ok(())
}

#[test]
fn options_and_failures_reach_all_ranks() {
    assert_eq!(
        verdict(3, &["convection3d:8", "--precond", "ilu", "--overlap", "1"], 0)["method"],
        "gmres"
    );
    assert_eq!(verdict(3, &["poisson2d:20", "--single-reduction"], 0)["precond"], "jacobi");
    assert_eq!(verdict(3, &["poisson2d:20", "--max-iter", "2"], 3)["reason"], "iteration_limit");
    let output = solve(3, &["absent.mtx"]);
    assert_eq!(
        (output.status.code(), text(&output).matches("error: absent.mtx").count()),
        (Some(1), 1),
        "{}",
        text(&output)
    );
}

#[test]
fn the_example_ends_alike_on_any_ranks() {
    let [one, four] = [1, 4].map(|ranks| {
        let output = mpirun(ranks, program("KRYLITH_TEST_EXAMPLE")).output().unwrap();
        assert!(output.status.success(), "{}", text(&output));
        String::from_utf8(output.stdout).unwrap().lines().last().unwrap().to_owned()
    });
    assert!(one == four && one.contains("left 1.000000"), "{one}; {four}");
}
