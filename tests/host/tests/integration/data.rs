//! The checks over whatever the tables of `cargo xtask test --data DIR` list.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use approx::assert_relative_eq;
use krylith::prelude::*;
use krylith::{ErrorKind, Isa, io};
use krylith_conformance::reference::{Entries, random, wide};

type Row = HashMap<String, String>;

/// The rows of a table in the data folder, each with the path of its `file`.
fn table(folder: &str, name: &str) -> Vec<(PathBuf, Row)> {
    let folder = PathBuf::from(
        std::env::var_os("KRYLITH_TEST_DATA").expect("run `cargo xtask test --data DIR`"),
    )
    .join(folder);
    let text = std::fs::read_to_string(folder.join(name)).unwrap();
    let mut lines = text.lines().map(|line| line.split('\t').map(String::from));
    let keys: Vec<_> = lines.next().unwrap().collect();
    let rows: Vec<_> = lines
        .map(|fields| keys.iter().cloned().zip(fields).collect::<Row>())
        .map(|row| (folder.join(&row["file"]), row))
        .collect();
    assert!(!rows.is_empty(), "{name} lists nothing");
    rows
}

fn check_matrix<T: Scalar>(space: &Threads, path: &Path, row: &Row) -> Result<()> {
    let number = |key: &str| row[key].parse::<f64>().unwrap();
    let reader = io::Reader::open(path)?;
    assert_eq!(
        [reader.header().field.name(), reader.header().symmetry.name()],
        [&row["field"], &row["symmetry"]]
    );
    let a: CrsMatrix<_, T> = reader.sparse(space)?;
    assert_eq!(
        [a.rows(), a.cols(), a.nnz()].map(|count| count as f64),
        ["rows", "cols", "nnz"].map(number)
    );
    assert_relative_eq!(
        blas1::norm2(&a.values())?.to_f64(),
        number("frobenius"),
        max_relative = 1e-12
    );

    let products = [(Op::Plain, "norm_Ax"), (Op::Adjoint, "norm_AHx")];
    for (isa, (op, key)) in Isa::available().flat_map(|isa| products.map(|product| (isa, product)))
    {
        let space = &Threads::builder().isa(isa).build()?;
        let a = a.to_space(space)?;
        let (rows, cols) = op.shape(a.shape());
        let (x, mut y) = (
            Vector::from_fn(space, cols, |j| T::from_f64(1.0 + (j % 7) as f64 / 8.0))?,
            Vector::zeros(space, rows)?,
        );
        spmv(T::ONE, op, &a, &x, T::ZERO, &mut y)?;
        assert_relative_eq!(blas1::norm2(&y)?.to_f64(), number(key), max_relative = 1e-12);
        SpmvPlan::new(op, &a)?.apply(T::ONE, &a, &x, -T::ONE, &mut y)?;
        assert!(blas1::norm2(&y)?.to_f64() <= 1e-12 * number(key));
    }

    let op = if row["product"] == "A*A" { Op::Plain } else { Op::Adjoint };
    let (product, x) = (
        spgemm(op, &a, Op::Plain, &a)?,
        Vector::from_fn(space, a.cols(), |j| T::from_f64(1.0 + (j % 7) as f64))?,
    );
    assert_eq!(product.nnz() as f64, number("product_nnz"));
    let mut difference = (&product * &x)?;
    spmv(T::ONE, op, &a, &(&a * &x)?, -T::ONE, &mut difference)?;
    assert!(
        blas1::norm2(&difference)?.to_f64()
            <= 1e-14 * number("frobenius").powi(2) * blas1::norm2(&x)?.to_f64()
    );

    if row["spd"] == "yes" {
        assert!(a.summary()?.hermitian && a.summary()?.positive_diagonal);
        let (ones, mut b, mut x) = (
            Vector::filled(space, a.rows(), T::ONE)?,
            a.diagonal()?,
            Vector::zeros(space, a.rows())?,
        );
        spmv(T::ONE, Op::Plain, &a, &ones, T::ZERO, &mut b)?;
        // The reference counts stop on the plain residual alone.
        let report = Solver::cg()
            .atol(1e-8 * blas1::norm2(&b)?.to_f64())
            .max_iterations(20_000)
            .preconditioner(Jacobi::new(&a)?)
            .solve(&a, &b, &mut x)?;
        assert_relative_eq!(
            report.iterations as f64,
            number("cg_jacobi_iters"),
            epsilon = 2.0,
            max_relative = 0.05
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs --data DIR"]
fn application_matrices_match_their_reference_values() -> Result<()> {
    let space = Threads::new()?;
    for (path, row) in table("matrices", "reference.tsv") {
        println!("{}", row["file"]);
        if row["field"] == "complex" {
            check_matrix::<Complex64>(&space, &path, &row)
        } else {
            check_matrix::<f64>(&space, &path, &row)
        }?;
    }
    Ok(())
}

/// The numbers in a text, such as `4`, `0.375` and `3x2`.
fn numbers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_digit() && c != '.' && c != 'x')
        .filter(|word| word.starts_with(|c: char| c.is_ascii_digit()))
}

/// A matrix that is singular may fail, but must say so. Only a skew one of odd order is known to
/// be.
fn solve_by_default<T: Scalar>(space: &Threads, path: &Path, row: &Row) -> Result<()> {
    let a: CrsMatrix<_, T> = io::read(space, path)?;
    let b = (&a * &Vector::from_vec(space, random(1, a.cols()))?)?;
    match krylith::solve(&a, &b) {
        Ok((x, _)) => {
            assert!(Entries::of(&a)?.relative_residual(b.as_slice(), x.as_slice()) <= 1e-8)
        }
        Err(error) => assert!(
            row["symmetry"] == "skew-symmetric"
                && a.rows() % 2 == 1
                && error.to_string().contains("probably singular"),
            "{error}"
        ),
    }
    Ok(())
}

#[test]
#[ignore = "needs --data DIR"]
fn the_default_solves_every_application_matrix_with_values() -> Result<()> {
    let space = Threads::new()?;
    for (path, row) in table("matrices", "reference.tsv") {
        println!("{}", row["file"]);
        match &*row["field"] {
            "pattern" => {}
            "complex" => solve_by_default::<Complex64>(&space, &path, &row)?,
            _ => solve_by_default::<f64>(&space, &path, &row)?,
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs --data DIR"]
fn sample_files_give_their_matrix_or_name_their_fault() -> Result<()> {
    let space = Threads::new()?;
    for (path, row) in
        [table("formats", "expected.tsv"), table("formats/tables", "expected.tsv")].concat()
    {
        println!("{}", row["file"]);
        let (sparse, dense) = (
            io::read::<_, Complex64, i32>(&space, &path),
            io::read_dense::<_, Complex64>(&space, &path),
        );
        let (head, rest) = row["expected"].split_once(": ").unwrap();
        if head == "error" {
            for error in [sparse.unwrap_err(), dense.unwrap_err()] {
                let message = error.to_string();
                let cause = message.strip_prefix(path.to_str().unwrap()).unwrap();
                assert_eq!(error.kind(), ErrorKind::Format, "{message}");
                assert!(
                    numbers(rest).all(|wanted| numbers(cause).any(|found| found == wanted)),
                    "{message} is not: {rest}"
                );
            }
            continue;
        }
        if let (true, Err(first), Err(second)) = (head.starts_with("or-refused "), &sparse, &dense)
        {
            for message in [first, second].map(ToString::to_string) {
                assert!(
                    message.matches(" --").count() + message.matches("(--").count() >= 2,
                    "{message}"
                );
            }
            continue;
        }
        let (sparse, dense, head) = (sparse?, dense?, head.trim_start_matches("or-refused "));
        assert_eq!(
            [sparse.shape(), dense.shape()].map(|(rows, cols)| format!("{rows}x{cols}")),
            [head; 2]
        );
        for (i, line) in rest.split("; ").enumerate() {
            for (j, cell) in line.split(' ').enumerate() {
                let expected = cell.parse::<f64>().map_or_else(|_| cell.parse().unwrap(), wide);
                for actual in [sparse.get(i, j).unwrap_or_default(), dense.get(i, j).unwrap()] {
                    assert!(
                        actual == expected || (actual.is_nan() && expected.is_nan()),
                        "{}: ({i}, {j}) is {actual}",
                        row["file"]
                    );
                }
            }
        }
    }
    Ok(())
}

#[test]
#[ignore = "needs --data DIR"]
fn files_of_other_formats_match_their_reference_values() -> Result<()> {
    let space = Threads::new()?;
    for (path, row) in table("formats", "expected_other.tsv") {
        let (a, number): (CrsMatrix<_, f64>, _) =
            (io::read(&space, &path)?, |key: &str| row[key].parse::<f64>().unwrap());
        let y = (&a * &Vector::from_fn(&space, a.cols(), |j| 1.0 + (j % 7) as f64 / 8.0)?)?;
        let found = [
            a.rows() as f64,
            a.cols() as f64,
            a.nnz() as f64,
            blas1::norm2(&a.values())?,
            blas1::norm2(&y)?,
        ];
        assert_relative_eq!(
            found[..],
            ["rows", "cols", "nnz", "frobenius", "norm_Ax"].map(number)[..],
            max_relative = 1e-13
        );
    }
    Ok(())
}
