//! Stokes flow in a square cavity whose lid slides, on a staggered grid.
//!
//! The system `[A Bᵀ; B 0]` is symmetric and indefinite, and leaves the pressure's level open.
//! MINRES solves it with multigrid for the velocities and the identity, which is the pressure's
//! mass matrix in this scaling, for the Schur complement. Its iterations then hardly grow with the
//! grid.
//!
//! `cargo run --release -p krylith-examples --example stokes -- --space threads`

use krylith::graph::Partition;
use krylith::prelude::*;
use krylith::{FieldSplitOptions, NullSpace, PreconditionerSpec, SchurForm};

/// The matrix and the right-hand side for `n` cells a side. The velocities of each axis come first,
/// and then the pressures times the spacing.
fn discretise<S: Space>(space: &S, n: usize) -> Result<(CrsMatrix<S, f64>, Vector<S, f64>)> {
    let faces = n * (n - 1);
    let (mut entries, mut rhs) = (Vec::new(), vec![0.0; 2 * faces + n * n]);
    for (axis, along, across) in
        (0..2 * faces).map(|k| (k / faces, k % (n - 1), k % faces / (n - 1)))
    {
        let own = axis * faces + across * (n - 1) + along;
        // A wall that the flow runs beside is half a cell away.
        let walls = usize::from(across == 0) + usize::from(across == n - 1);
        entries.push((own, own, 4.0 + walls as f64));
        rhs[own] = if axis == 0 && across == n - 1 { 2.0 } else { 0.0 };
        let cell =
            |along| 2 * faces + if axis == 0 { across * n + along } else { along * n + across };
        let next = [(along + 2 < n, own + 1), (across + 1 < n, own + n - 1)];
        let neighbours = next.into_iter().filter(|next| next.0).map(|next| (next.1, -1.0));
        for (other, value) in neighbours.chain([(cell(along), -1.0), (cell(along + 1), 1.0)]) {
            entries.extend([(own, other, value), (other, own, value)]);
        }
    }
    let (rows, cols, values): (Vec<_>, Vec<_>, Vec<_>) = entries.into_iter().collect();
    let a = CrsMatrix::from_triplets(space, (rhs.len(), rhs.len()), &rows, &cols, &values)?;
    Ok((a, Vector::from_vec(space, rhs)?))
}

/// Returns the iterations, and the speed at the middle of the cavity. `n` is even.
fn cavity<S: Space>(space: &S, n: usize) -> Result<(usize, f64)> {
    let (a, b) = discretise(space, n)?;
    let is_pressure = |i: usize| i >= a.rows() - n * n;
    let fields =
        Partition::new(Vector::from_fn(space, a.rows(), |i| i32::from(is_pressure(i)))?, 2)?;
    let level =
        NullSpace::new(&[Vector::from_fn(space, a.rows(), |i| f64::from(is_pressure(i)))?])?;

    let (mass, parts): (_, [PreconditionerSpec; 2]) =
        (sparse::identity(space, n * n)?, ["amg".parse()?, "jacobi".parse()?]);
    let split = FieldSplitOptions::schur(SchurForm::Diagonal).complement(&mass).build(
        &a,
        &fields,
        |field, block| parts[field].build(block),
    )?;
    let mut x = b.zeros_like()?;
    let report = Solver::minres().null_space(&level).preconditioner(split).solve(&a, &b, &mut x)?;

    let (x, above) = (x.into_vec()?, n / 2 * (n - 1) + n / 2 - 1);
    let speed = (x[above] + x[above - (n - 1)]) / 2.0;
    println!(
        "{n:4} cells a side: {:3} iterations, speed {speed:.4} at the middle",
        report.iterations
    );
    Ok((report.iterations, speed))
}

fn main() -> Result<()> {
    let space = krylith_examples::space_from_arguments()?;
    [32, 64, 128, 256].into_iter().try_for_each(|n| cavity(&space, n).map(drop))
}

#[test]
fn the_flow_turns_back_under_the_lid() -> Result<()> {
    let space = krylith::AnySpace::new()?;
    let [coarse, fine] = [cavity(&space, 10)?, cavity(&space, 20)?];
    // The error falls with the square of the spacing, towards −0.205.
    assert!(
        ((4.0 * fine.1 - coarse.1) / 3.0 + 0.205).abs() < 2e-3 && fine.0 < 70,
        "{coarse:?} {fine:?}"
    );
    Ok(())
}
