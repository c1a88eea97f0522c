//! Heat flow along a rod whose conductivity grows with its temperature.
//!
//! Each time step assembles new values into the same pattern and solves from the last answer. The
//! solver keeps its work vectors and its plan.
//!
//! `cargo run --release -p krylith-examples --example time_steps -- --space threads`

use krylith::prelude::*;

const NODES: usize = 2000;
const TIME_STEP: f64 = 1e-5;

/// The temperatures after `steps` steps. The ends are insulated, and the left half starts hot.
fn simulate<S: Space>(space: &S, steps: usize) -> Result<Vec<f64>> {
    // Each element between two nodes adds a 2×2 block, and each node adds 1 to the diagonal.
    let blocks = (0..NODES - 1).flat_map(|e| [(e, e), (e, e + 1), (e + 1, e), (e + 1, e + 1)]);
    let (rows, cols): (Vec<_>, Vec<_>) = blocks.chain((0..NODES).map(|i| (i, i))).unzip();
    let assembly: Assembly<S> = Assembly::from_triplets(space, (NODES, NODES), &rows, &cols)?;
    let contributions = |temperature: &[f64]| {
        let blocks = temperature.windows(2).flat_map(|ends| {
            let k = TIME_STEP * (NODES * NODES) as f64 * (1.0 + (ends[0] + ends[1]) / 2.0);
            [k, -k, -k, k]
        });
        Vector::from_vec(space, blocks.chain([1.0; NODES]).collect())
    };

    let mut temperature = Vector::from_fn(space, NODES, |i| f64::from(i < NODES / 2))?;
    let mut previous = temperature.zeros_like()?;
    let mut a = assembly.matrix(&contributions(&temperature.to_vec()?)?)?;
    let mut solver = Solver::cg().rtol(1e-10).preconditioner(Jacobi::new(&a)?);
    for step in 1..=steps {
        assembly.assemble(&contributions(&temperature.to_vec()?)?, &mut a)?;
        solver.refresh(&a)?;
        blas1::copy(&temperature, &mut previous)?;
        println!("step {step}: {}", solver.solve(&a, &previous, &mut temperature)?);
    }
    temperature.into_vec()
}

fn main() -> Result<()> {
    let temperature = simulate(&krylith_examples::space_from_arguments()?, 10)?;
    println!("the middle of the rod is at {:.4}", temperature[NODES / 2]);
    Ok(())
}

#[test]
fn heat_spreads_and_is_conserved() -> Result<()> {
    let temperature = simulate(&krylith::AnySpace::new()?, 5)?;
    assert!((temperature.iter().sum::<f64>() - 1000.0).abs() < 1e-5);
    assert!((0.4..0.6).contains(&temperature[NODES / 2]));
    Ok(())
}
