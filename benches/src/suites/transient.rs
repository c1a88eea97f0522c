//! Heat flow in a cube whose conductivity is `1 + u²`, with a random source and one face held at 1.
//! Each step of implicit Euler takes the conductivity of the step before.
//!
//! Planning the assembly, and each step's assembly, constraint, refresh and solve count. The
//! element integrals are the user's code, and count on neither side.

use anyhow::Result;
use krylith::prelude::*;
use serde_json::json;

use super::random_vector;
use super::solve::{ROUNDS, RTOL, petsc_solvers};
use crate::Options;
use crate::peers::petsc::Petsc;
use crate::timing::{Comparison, Contender, compare_in, time};

const SIDE: usize = 48;
const NODES: usize = (SIDE + 1).pow(3);
const STEPS: usize = 50;
const TIME_STEP: f64 = 1e-2;
/// What an element gives each of its corners' diagonal entries, with the equations divided by the
/// spacing.
const CAPACITY: f64 = 1.0 / (8.0 * (SIDE * SIDE) as f64 * TIME_STEP);
/// That of a node that is held, which is about that of the others.
const DIAGONAL: f64 = 3.0;

struct Mesh {
    corners: Vec<i32>,
    held: Vec<i32>,
    /// That of a unit cube with conductivity 1.
    stiffness: [f64; 64],
    source: Vec<f64>,
}

impl Mesh {
    fn new(space: &Threads) -> Result<Self> {
        let corner = |k: usize| {
            (0..3)
                .map(|axis| {
                    (k / 8 / SIDE.pow(axis) % SIDE + (k >> axis & 1)) * (SIDE + 1).pow(axis)
                })
                .sum::<usize>() as i32
        };
        let by_axes_apart = [4.0, 0.0, -1.0, -1.0];
        Ok(Self {
            corners: (0..8 * SIDE.pow(3)).map(corner).collect(),
            held: (0..NODES as i32).step_by(SIDE + 1).collect(),
            stiffness: std::array::from_fn(|k| {
                by_axes_apart[((k / 8) ^ (k % 8)).count_ones() as usize] / 12.0
            }),
            source: random_vector(space, NODES)?
                .as_slice()
                .iter()
                .map(|each| each * CAPACITY)
                .collect(),
        })
    }

    fn integrate(&self, u: &[f64], matrices: &mut [f64], b: &mut [f64]) {
        b.fill(0.0);
        for (corners, matrix) in self.corners.chunks(8).zip(matrices.chunks_mut(64)) {
            let mean = corners.iter().map(|&node| u[node as usize]).sum::<f64>() / 8.0;
            for (k, entry) in matrix.iter_mut().enumerate() {
                *entry = (1.0 + mean * mean) * self.stiffness[k]
                    + if k % 9 == 0 { CAPACITY } else { 0.0 };
            }
            corners
                .iter()
                .map(|&node| node as usize)
                .for_each(|node| b[node] += CAPACITY * u[node] + self.source[node]);
        }
    }

    /// Returns the seconds that count, the iterations, and the norm of the last solution.
    fn simulate(&self, space: &Threads) -> Result<(f64, usize, f64)> {
        let (mut u, mut b, given) = (
            Vector::zeros(space, NODES)?,
            Vector::zeros(space, NODES)?,
            Vector::filled(space, NODES, 1.0)?,
        );
        let mut matrices = Vector::zeros(space, 8 * self.corners.len())?;
        let (mut seconds, plans) = time(|| -> Result<_> {
            let assembly: ElementAssembly<_> =
                ElementAssembly::from_flat(space, NODES, 8, &self.corners)?;
            Ok((
                Dirichlet::new(assembly.graph(), &self.held)?,
                CrsMatrix::zeros(assembly.graph().clone())?,
                assembly,
            ))
        });
        let ((constraint, mut a, assembly), mut solver, mut iterations) = (plans?, None, 0);
        for _ in 0..STEPS {
            self.integrate(u.as_slice(), matrices.as_mut_slice(), b.as_mut_slice());
            let (step, report) = time(|| -> Result<_> {
                assembly.assemble_matrix(
                    &MatrixRef::from_vector(
                        matrices.view(),
                        (assembly.elements(), 64),
                        Layout::RowMajor,
                        64,
                    )?,
                    &mut a,
                )?;
                constraint.constrain_symmetric(&mut a, DIAGONAL, &given, &mut b)?;
                let solver = match &mut solver {
                    None => solver.insert(Solver::cg().rtol(RTOL).preconditioner(Jacobi::new(&a)?)),
                    Some(solver) => {
                        solver.refresh(&a)?;
                        solver
                    }
                };
                Ok(solver.solve(&a, &b, &mut u)?)
            });
            (seconds, iterations) = (seconds + step, iterations + report?.iterations);
        }
        Ok((seconds, iterations, blas1::norm2(&u)?))
    }
}

pub(super) fn compare_with_petsc(space: &Threads, options: &Options) -> Result<Comparison> {
    let (mesh, facts) =
        (Mesh::new(space)?, json!({"steps": STEPS, "capacity": CAPACITY, "diagonal": DIAGONAL}));
    let petsc = Petsc::new(&options.conda_peers, space.threads(), facts)?;
    petsc.give("corners", &mesh.corners).and(petsc.give("held", &mesh.held))?;
    petsc.give("stiffness", &mesh.stiffness).and(petsc.give("source", &mesh.source))?;
    let (_, iterations, norm) = mesh.simulate(space)?;
    println!("transient: {iterations} iterations");
    compare_in(
        ROUNDS,
        Contender::self_timed("krylith", || Ok(mesh.simulate(space)?.0)),
        petsc_solvers(&petsc, true, norm),
    )
}
