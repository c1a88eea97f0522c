//! Stiff chemistry in every cell of a grid, with diffusion between the cells, by operator
//! splitting.
//!
//! Each cell has Robertson's three reactions, at rates that follow its temperature. The fastest is
//! a billion times as fast as the slowest.
//!
//! `cargo run --release -p krylith-examples --example kinetics -- --space threads`

use krylith::batched::ode::{Bdf, Parameters};
use krylith::kernel::View;
use krylith::prelude::*;

const SPECIES: usize = 3;
const STEP: f64 = 4.0;
/// The share of a difference between neighbours that diffuses in a step.
const MIXING: f64 = 0.1;

#[kernel::function]
fn react(_: f64, [a, b, c]: [f64; SPECIES], temperature: &[f64]) -> [f64; SPECIES] {
    let activity = (5.0 * (1.0 - 1.0 / temperature[0])).exp();
    let (slow, fast) = (1e4 * b * c - 0.04 * activity * a, 3e7 * b * b);
    [slow, -slow - fast, fast]
}

/// Nothing leaves through the walls.
#[kernel]
fn diffuse([cell, k]: [usize; 2], mixed: &mut f64, y: &View<f64, 2>, side: usize) {
    let (i, j) = (cell / side, cell % side);
    let (up, down) = (i.max(1) - 1, (i + 1).min(side - 1));
    let (left, right) = (j.max(1) - 1, (j + 1).min(side - 1));
    let around = y[[up * side + j, k]]
        + y[[down * side + j, k]]
        + y[[i * side + left, k]]
        + y[[i * side + right, k]];
    *mixed = y[[cell, k]] + MIXING * (around - 4.0 * y[[cell, k]]);
}

/// Returns the species of each cell. The grid is hottest in its first.
fn simulate<S: Space>(space: &S, side: usize, steps: usize) -> Result<Matrix<S, f64>> {
    let cells = side * side;
    let temperature = |cell: usize, _| 1.5 - 0.4 * (cell / side + cell % side) as f64 / side as f64;
    let temperatures = Matrix::from_fn(space, (cells, 1), Layout::RowMajor, temperature)?;
    let mut y =
        Matrix::from_fn(space, (cells, SPECIES), Layout::RowMajor, |_, k| f64::from(k == 0))?;
    // These equations are unstable below zero, where an error within the tolerance could take a
    // scarce species.
    let method = Bdf::new().atols(&[1e-8, 1e-12, 1e-8]).nonnegative();
    let mut mixed = y.try_clone()?;
    for step in 0..steps {
        let times = [step, step + 1].map(|k| k as f64 * STEP);
        method
            .integrate(react, Parameters::each(&temperatures), times, &mut y)?
            .statuses
            .check()?;
        parallel_for(space, [cells, SPECIES], diffuse(&mut mixed, &y, side))?;
        std::mem::swap(&mut y, &mut mixed);
    }
    Ok(y)
}

fn main() -> Result<()> {
    let y =
        simulate(&krylith_examples::space_from_arguments()?, 128, 10)?.to_vec(Layout::RowMajor)?;
    println!("hottest cell: {:.6?}\ncoldest cell: {:.6?}", &y[..SPECIES], &y[y.len() - SPECIES..]);
    Ok(())
}

#[test]
fn mass_is_kept_and_heat_speeds_the_reaction() -> Result<()> {
    let y = simulate(&krylith::AnySpace::new()?, 4, 2)?.to_vec(Layout::RowMajor)?;
    assert!((y.iter().sum::<f64>() - 16.0).abs() < 1e-8 && y.iter().all(|&y| y > 0.0));
    assert!(y[0] + 0.1 < y[15 * SPECIES], "{y:?}");
    Ok(())
}
