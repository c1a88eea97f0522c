//! Bratu's problem `−Δu = λ·eᵘ` on the unit square, by Newton's method. One multigrid hierarchy
//! serves every step: a refresh keeps its aggregates and its transfers, and recomputes the coarse
//! matrices.
//!
//! `cargo run --release -p krylith-examples --example newton -- --space threads`

use krylith::kernel::{Crs, CrsRow};
use krylith::prelude::*;

const LAMBDA: f64 = 6.0;

/// One row of `F(u) = L·u − h²·λ·eᵘ`, and of its Jacobian.
#[kernel]
fn linearise(
    i: usize,
    f: &mut f64,
    jacobian: &mut CrsRow<f64, i32>,
    laplacian: &Crs<f64, i32>,
    u: &[f64],
    strength: f64,
) {
    let (columns, values, source) =
        (laplacian.columns(i), laplacian.values(i), strength * u[i].exp());
    *f = -source;
    for k in 0..columns.len() {
        *f += values[k] * u[columns[k] as usize];
        jacobian.values_mut()[k] = values[k] - if columns[k] as usize == i { source } else { 0.0 };
    }
}

/// Returns the greatest `u`, and `‖F‖` before each step and at the end.
fn bratu<S: Space>(space: &S, side: usize) -> Result<(f64, Vec<f64>)> {
    let laplacian: CrsMatrix<S, f64> = krylith::io::generate(space, &format!("poisson2d:{side}"))?;
    let (mut jacobian, strength) =
        (laplacian.try_clone()?, LAMBDA / ((side + 1) * (side + 1)) as f64);
    let mut u = Vector::zeros(space, laplacian.rows())?;
    let (mut f, mut step, mut norms) = (u.zeros_like()?, u.zeros_like()?, Vec::new());
    let mut solver = Solver::cg().rtol(1e-6).preconditioner(Amg::new(&laplacian)?);
    for _ in 0..20 {
        parallel_for(space, u.len(), linearise(&mut f, &mut jacobian, &laplacian, &u, strength))?;
        let norm = blas1::norm2(&f)?;
        norms.push(norm);
        if norm <= 1e-9 * norms[0] {
            return Ok((blas1::norm_inf(&u)?, norms));
        }
        solver.refresh(&jacobian)?;
        blas1::fill(0.0, &mut step)?;
        println!("‖F‖ = {norm:.1e}: {}", solver.solve(&jacobian, &f, &mut step)?);
        blas1::axpy(-1.0, &step, &mut u)?;
    }
    Err(krylith::Error::external("Newton's method did not converge"))
}

fn main() -> Result<()> {
    let (greatest, _) = bratu(&krylith_examples::space_from_arguments()?, 255)?;
    println!("u is at most {greatest:.5}");
    Ok(())
}

#[test]
fn the_steps_converge_quadratically() -> Result<()> {
    let (greatest, norms) = bratu(&krylith::AnySpace::new()?, 23)?;
    assert!((greatest - 0.797).abs() < 2e-3 && norms.len() <= 6, "{greatest} {norms:?}");
    Ok(())
}
