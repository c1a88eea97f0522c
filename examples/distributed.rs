//! Heat flow on a square grid that is spread over MPI ranks, with a conductivity that grows with
//! the temperature.
//!
//! Each rank has some nodes, and the edges to their right and above, whose far ends may be another
//! rank's. Each step reads those ends from ghosts, and sends the edges' entries to whoever owns
//! their rows.
//!
//! `cargo build --release -p krylith-examples --features mpi --example distributed`, and then
//! `mpirun -n 4 target/release/examples/distributed --space serial`

use krylith::SpaceSpec;
use krylith::mpi::{DistributedAmg, DistributedAssembly, Distribution, GhostedVector, Ranks};
use krylith::prelude::*;

const SIDE: usize = 64;
const STEPS: usize = 4;
/// A node's heat capacity over the time step.
const CAPACITY: f64 = 0.01;

/// An edge's 2×2 matrix. The edge from a node to itself has that node's capacity.
#[kernel]
fn edge_matrix(_: usize, entries: &mut [f64; 4], ends: &[i32; 2], u: &[f64]) {
    let mean = 0.5 * (u[ends[0] as usize] + u[ends[1] as usize]);
    let k = 1.0 + mean * mean;
    *entries = if ends[0] == ends[1] { [CAPACITY, 0.0, 0.0, 0.0] } else { [k, -k, -k, k] };
}

/// Returns the heat at the end over that at the start, and the highest temperature.
fn run<S: Space>(space: &S, ranks: &Ranks) -> Result<(f64, f64)> {
    let rows = Distribution::even(ranks, SIDE * SIDE)?;
    let (mut ends, mut ghosts) = (Vec::new(), Vec::new());
    for (local, node) in rows.globals().enumerate() {
        let steps = [(0, true), (1, node % SIDE + 1 < SIDE), (SIDE, node / SIDE + 1 < SIDE)];
        for (step, _) in steps.into_iter().filter(|&(_, is_inside)| is_inside) {
            let mut far = local + step;
            if far >= rows.local_len() {
                far = rows.local_len() + ghosts.len();
                ghosts.push(node + step);
            }
            ends.extend([local as i32, far as i32]);
        }
    }
    let mut u = GhostedVector::zeros(space, &rows, &ghosts)?;
    let globals: Vec<_> = u.globals().collect();
    let positions = |corners: [usize; 4]| -> Vec<_> {
        ends.chunks(2).flat_map(|edge| corners.map(|k| globals[edge[k] as usize])).collect()
    };
    let mut assembly = DistributedAssembly::from_triplets(
        space,
        &rows,
        &rows,
        &positions([0, 0, 1, 1]),
        &positions([0, 1, 0, 1]),
    )?;
    let edges = ends.len() / 2;
    let (ends, mut entries) = (
        Matrix::from_vec(space, (edges, 2), Layout::RowMajor, ends)?,
        Vector::zeros(space, 4 * edges)?,
    );
    let integrate = |u: &mut GhostedVector<S, f64>, entries: &mut Vector<S, f64>| {
        u.update()?;
        let mut matrices =
            MatrixMut::from_vector(entries.view_mut(), (edges, 4), Layout::RowMajor, 4)?;
        parallel_for(space, edges, edge_matrix(&mut matrices, &ends, u.with_ghosts()))
    };

    let mut b = rows.vector_from_fn(space, |node| {
        f64::from(node % SIDE < SIDE / 4 && node / SIDE < SIDE / 2)
    })?;
    let heat = blas1::sum(&b)?;
    blas1::copy(&b, &mut u)?;
    integrate(&mut u, &mut entries)?;
    let mut a = assembly.matrix(&entries)?;
    let mut amg = DistributedAmg::new(&a)?;
    for step in 1..=STEPS {
        blas1::axpby(CAPACITY, &u, 0.0, &mut b)?;
        let report = Solver::cg().rtol(1e-10).preconditioner(&amg).solve(&a, &b, &mut u)?;
        if ranks.rank() == 0 {
            println!("step {step}: {report}");
        }
        integrate(&mut u, &mut entries)?;
        assembly.assemble(&entries, &mut a)?;
        amg.refresh(&a)?;
    }
    Ok((blas1::sum(&u)? / heat, blas1::norm_inf(&u)?))
}

fn on_all_ranks(space: SpaceSpec) -> Result<(f64, f64)> {
    let ranks = Ranks::world()?;
    // Whatever fails on one rank, in a collective call or not, is then an error on all.
    let (kept, hottest) = ranks.together(|| run(&space.open_on(&ranks)?, &ranks))?;
    if ranks.rank() == 0 {
        println!("share of the heat that is left {kept:.6}, highest temperature {hottest:.6}");
    }
    Ok((kept, hottest))
}

fn main() -> Result<()> {
    on_all_ranks(krylith_examples::space_argument()).map(drop)
}

#[test]
fn the_heat_spreads_and_is_kept() -> Result<()> {
    let (kept, hottest) = on_all_ranks(SpaceSpec::from_environment()?)?;
    assert!((kept - 1.0).abs() < 1e-8 && (0.125..0.6).contains(&hottest));
    Ok(())
}
