//! `−Δu = f` on a bent square, with `u` given on the boundary, by linear triangles.
//!
//! Element matrices, assembly, the constraint, the solve and the error all stay on the space.
//!
//! `cargo run --release -p krylith-examples --example finite_elements -- --space threads`

#![forbid(unsafe_code)]

use krylith::kernel::{Sum, Value, View};
use krylith::prelude::*;

#[kernel::function]
fn exact([x, y]: [f64; 2]) -> f64 {
    x.exp() * (3.0 * y).sin()
}

#[kernel::function]
fn source(point: [f64; 2]) -> f64 {
    8.0 * exact(point)
}

#[derive(Clone, Copy, Value)]
#[repr(C)]
struct Triangle {
    /// The side that faces each corner, and its middle.
    sides: [[f64; 2]; 3],
    middles: [[f64; 2]; 3],
    area: f64,
}

#[kernel::function]
fn triangle(corners: &[i32; 3], nodes: &View<f64, 2>) -> Triangle {
    let mut shape = Triangle { sides: [[0.0; 2]; 3], middles: [[0.0; 2]; 3], area: 0.0 };
    for a in 0..3 {
        let (from, to) = (corners[(a + 1) % 3] as usize, corners[(a + 2) % 3] as usize);
        for axis in 0..2 {
            shape.sides[a][axis] = nodes[[to, axis]] - nodes[[from, axis]];
            shape.middles[a][axis] = 0.5 * (nodes[[to, axis]] + nodes[[from, axis]]);
        }
    }
    let [one, other, _] = shape.sides;
    Triangle { area: 0.5 * (one[0] * other[1] - one[1] * other[0]).abs(), ..shape }
}

/// Integrals are taken at the middles of the sides, which is exact for quadratics.
#[kernel]
fn integrate(
    _: usize,
    stiffness: &mut [[f64; 3]; 3],
    load: &mut [f64; 3],
    corners: &[i32; 3],
    nodes: &View<f64, 2>,
    f: impl Fn([f64; 2]) -> f64,
) {
    let Triangle { sides, middles, area } = triangle(corners, nodes);
    for a in 0..3 {
        for b in 0..3 {
            stiffness[a][b] =
                (sides[a][0] * sides[b][0] + sides[a][1] * sides[b][1]) / (4.0 * area);
        }
        load[a] = area / 6.0 * (f(middles[(a + 1) % 3]) + f(middles[(a + 2) % 3]));
    }
}

#[kernel]
fn interpolate(_: usize, value: &mut f64, node: &[f64; 2]) {
    *value = exact(*node);
}

#[kernel]
fn squared_error(_: usize, corners: &[i32; 3], nodes: &View<f64, 2>, u: &[f64]) -> f64 {
    let (shape, mut sum) = (triangle(corners, nodes), 0.0);
    for a in 0..3 {
        let computed = 0.5 * (u[corners[(a + 1) % 3] as usize] + u[corners[(a + 2) % 3] as usize]);
        sum += (computed - exact(shape.middles[a])).powi(2);
    }
    sum * shape.area / 3.0
}

/// The error in the L² norm, with `n` squares a side.
fn solve<S: Space>(space: &S, n: usize) -> Result<f64> {
    let (unknowns, elements, number) =
        ((n + 1) * (n + 1), 2 * n * n, |i, j| (i * (n + 1) + j) as i32);
    let nodes = Matrix::from_fn(space, (unknowns, 2), Layout::RowMajor, |node, axis| {
        let (x, y) = ((node / (n + 1)) as f64 / n as f64, (node % (n + 1)) as f64 / n as f64);
        [x + 0.2 * y * y, y + 0.1 * (3.0 * x).sin()][axis]
    })?;
    let halves = |(i, j)| [(i, j), (i + 1, j), (i + 1, j + 1), (i, j), (i + 1, j + 1), (i, j + 1)];
    let connectivity: Vec<_> =
        (0..n * n).flat_map(|k| halves((k / n, k % n))).map(|(i, j)| number(i, j)).collect();
    let boundary: Vec<_> =
        (0..=n).flat_map(|k| [number(0, k), number(n, k), number(k, 0), number(k, n)]).collect();

    let assembly: ElementAssembly<S> =
        ElementAssembly::new(space, unknowns, connectivity.as_chunks::<3>().0)?;
    let constraint = Dirichlet::new(assembly.graph(), &boundary)?;
    let corners = Matrix::from_vec(space, (elements, 3), Layout::RowMajor, connectivity)?;

    let mut stiffness = Matrix::zeros(space, (elements, 9), Layout::RowMajor)?;
    let mut loads = Matrix::zeros(space, (elements, 3), Layout::RowMajor)?;
    parallel_for(space, elements, integrate(&mut stiffness, &mut loads, &corners, &nodes, source))?;
    let (mut a, mut b) =
        (CrsMatrix::zeros(assembly.graph().clone())?, Vector::zeros(space, unknowns)?);
    assembly.assemble_matrix(&stiffness, &mut a)?;
    assembly.assemble_vector(&loads, &mut b)?;

    let (mut given, mut u) = (b.zeros_like()?, b.zeros_like()?);
    parallel_for(space, unknowns, interpolate(&mut given, &nodes))?;
    constraint.constrain_symmetric(&mut a, 4.0, &given, &mut b)?;
    let report = Solver::cg().rtol(1e-11).preconditioner(Jacobi::new(&a)?).solve(&a, &b, &mut u)?;

    let error = parallel_reduce(space, elements, Sum, squared_error(&corners, &nodes, &u))?.sqrt();
    println!("{elements:6} triangles: {:4} iterations, error {error:.3e}", report.iterations);
    Ok(error)
}

fn main() -> Result<()> {
    let space = krylith_examples::space_from_arguments()?;
    [8, 16, 32, 64, 128].into_iter().try_for_each(|n| solve(&space, n).map(drop))
}

#[test]
fn the_error_falls_with_the_square_of_the_spacing() -> Result<()> {
    let space = krylith::AnySpace::new()?;
    let errors = [solve(&space, 8)?, solve(&space, 16)?, solve(&space, 32)?];
    assert!(errors.windows(2).all(|pair| (pair[0] / pair[1] - 4.0).abs() < 0.1), "{errors:?}");
    Ok(())
}
