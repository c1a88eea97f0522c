//! `−u″ = π²·sin(πx)` on (0, 1), with no matrix: the operator is a closure over the caller's slices.
//!
//! `cargo run --release -p krylith-examples --example matrix_free`

use std::f64::consts::PI;

use krylith::prelude::*;

/// The largest error against `u = sin(πx)`, with `n` inner points.
fn largest_error<S: HostSpace>(space: &S, n: usize) -> Result<f64> {
    let h = 1.0 / (n + 1) as f64;
    let laplacian = krylith::from_fn((n, n), |u: VectorRef<S, f64>, mut y| {
        let at = |i: usize| u.get(i).unwrap_or(0.0);
        for (i, y) in y.as_mut_slice().iter_mut().enumerate() {
            *y = (2.0 * at(i) - at(i.wrapping_sub(1)) - at(i + 1)) / (h * h);
        }
        Ok(())
    });
    let exact: Vec<f64> = (1..=n).map(|i| (PI * i as f64 * h).sin()).collect();
    let b = Vector::from_fn(space, n, |i| PI * PI * exact[i])?;
    let mut u = vec![0.0; n];
    Solver::cg().solve(&laplacian, &b, &mut VectorMut::from_slice(space, &mut u))?;
    Ok(u.iter().zip(&exact).map(|(u, exact)| (u - exact).abs()).fold(0.0, f64::max))
}

fn main() -> Result<()> {
    let space = Serial::new()?;
    for n in [15, 31, 63, 127] {
        println!("{n:4} points: error {:.2e}", largest_error(&space, n)?);
    }
    Ok(())
}

#[test]
fn the_error_falls_with_the_square_of_the_spacing() -> Result<()> {
    let space = Serial::new()?;
    let ratio = largest_error(&space, 31)? / largest_error(&space, 63)?;
    assert!((ratio - 4.0).abs() < 0.01, "{ratio}");
    Ok(())
}
