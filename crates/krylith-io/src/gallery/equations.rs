//! The rows of discretised equations that are hard for solvers, each in its own way. Every function
//! lists one sorted row, for `n` points or elements a side.

use std::f64::consts::PI;

use krylith_core::Scalar;

type Row<T> = Vec<(usize, T)>;

/// The neighbours of point `i` in a cube, by rising number: each with its axis and its direction.
/// The point itself has direction 0.
fn star(n: usize, i: usize) -> impl Iterator<Item = (Option<usize>, usize, isize)> {
    [(2, -1), (1, -1), (0, -1), (0, 0), (0, 1), (1, 1), (2, 1)].into_iter().map(
        move |(axis, direction)| {
            let stride = n.pow(axis as u32);
            let is_inside =
                (i / stride % n).checked_add_signed(direction).is_some_and(|place| place < n);
            (is_inside.then(|| i.wrapping_add_signed(direction * stride as isize)), axis, direction)
        },
    )
}

fn point(n: usize, i: usize) -> [usize; 3] {
    [i % n, i / n % n, i / n / n]
}

/// Bilinear elements for diffusion that is 1,000 times as strong along a direction at 30° as across
/// it.
pub(super) fn anisotropic<T: Scalar>(n: usize, i: usize, row: &mut Row<T>) {
    let (sin, cos) = (PI / 6.0).sin_cos();
    let weak = 1e-3;
    let (xx, yy, xy) =
        (cos * cos + weak * sin * sin, sin * sin + weak * cos * cos, (1.0 - weak) * sin * cos);
    let (stiffness, mass, slope) =
        ([-1.0, 2.0, -1.0], [1.0 / 6.0, 2.0 / 3.0, 1.0 / 6.0], [-0.5, 0.0, 0.5]);
    let around =
        |coordinate: usize| (0..3).filter(move |step| (1..=n).contains(&(coordinate + step)));
    for (y, x) in around(i / n).flat_map(|y| around(i % n).map(move |x| (y, x))) {
        let value = xx * stiffness[x] * mass[y] + yy * mass[x] * stiffness[y]
            - 2.0 * xy * slope[x] * slope[y];
        row.push((i + y * n + x - n - 1, T::from_f64(value)));
    }
}

/// Finite volumes with no flux through the boundary. The coefficient is 1,000 in the middle half of
/// each axis, and a face has the harmonic mean of its two cells'.
pub(super) fn neumann<T: Scalar>(n: usize, i: usize, row: &mut Row<T>) {
    let coefficient =
        |i| if point(n, i).iter().all(|x| (n..3 * n).contains(&(4 * x + 2))) { 1e3 } else { 1.0 };
    let face = |j| 2.0 / (1.0 / coefficient(i) + 1.0 / coefficient(j));
    let neighbours = || star(n, i).filter_map(|neighbour| neighbour.0);
    let diagonal = neighbours().filter(|&j| j != i).map(face).sum();
    row.extend(neighbours().map(|j| (j, T::from_f64(if j == i { diagonal } else { -face(j) }))));
}

/// `−Δu/1000 + w·∇u` in the unit cube by upwind differences, times the spacing, with `u = 0`
/// outside. The flow turns about the middle and rises.
pub(super) fn convection<T: Scalar>(n: usize, i: usize, row: &mut Row<T>) {
    let spacing = 1.0 / (n + 1) as f64;
    let [x, y, _] = point(n, i).map(|x| 2.0 * (x + 1) as f64 * spacing - 1.0);
    let flow = [2.0 * y * (1.0 - x * x), -2.0 * x * (1.0 - y * y), 0.25];
    let coupling = |axis: usize, direction: isize| {
        1e-3 / spacing + (-(direction as f64) * flow[axis]).max(0.0)
    };
    let diagonal = star(n, i)
        .filter(|neighbour| neighbour.2 != 0)
        .map(|(_, axis, direction)| coupling(axis, direction))
        .sum();
    row.extend(star(n, i).filter_map(|(j, axis, direction)| {
        Some((j?, T::from_f64(if direction == 0 { diagonal } else { -coupling(axis, direction) })))
    }));
}

/// The place of an elastic cube's node. Those of the clamped face, where `x` is 0, have no
/// unknowns.
fn node(n: usize, number: usize) -> [usize; 3] {
    [number % n + 1, number / n % (n + 1), number / n / (n + 1)]
}

/// `∫ ∂φ/∂x_p · ∂ψ/∂x_q` for the trilinear functions of two neighbouring nodes, which is a product
/// of integrals along the axes.
fn gradient_product(n: usize, from: [usize; 3], to: [usize; 3], (p, q): (usize, usize)) -> f64 {
    let along = |axis: usize| {
        let a = from[axis];
        let b = to[axis];
        // The elements that have both. A function rises on the one before its node.
        let shared = a.max(b).saturating_sub(1)..(a.min(b) + 1).min(n);
        let slope = |node: usize, element: usize| if element < node { 1.0 } else { -1.0 };
        let integral = |element| match (axis == p, axis == q) {
            (true, true) => slope(a, element) * slope(b, element),
            (true, false) => slope(a, element) / 2.0,
            (false, true) => slope(b, element) / 2.0,
            (false, false) => (if a == b { 2.0 } else { 1.0 }) / 6.0,
        };
        shared.map(integral).sum::<f64>()
    };
    (0..3).map(along).product()
}

/// Linear elasticity on unit cubes, with Young's modulus 1 and Poisson's ratio 0.3.
pub(super) fn elasticity<T: Scalar>(n: usize, i: usize, row: &mut Row<T>) {
    const RATIO: f64 = 0.3;
    let (lambda, mu) = (RATIO / ((1.0 + RATIO) * (1.0 - 2.0 * RATIO)), 0.5 / (1.0 + RATIO));
    let from = node(n, i / 3);
    let p = i % 3;
    let around = |axis: usize| {
        from[axis].saturating_sub(1).max(usize::from(axis == 0))..=n.min(from[axis] + 1)
    };
    for to @ [x, y, z] in
        around(2).flat_map(|z| around(1).flat_map(move |y| around(0).map(move |x| [x, y, z])))
    {
        let integral = |pair| gradient_product(n, from, to, pair);
        for q in 0..3 {
            let laplacian =
                if p == q { (0..3).map(|axis| integral((axis, axis))).sum() } else { 0.0 };
            row.push((
                3 * (x - 1 + n * (y + (n + 1) * z)) + q,
                T::from_f64(lambda * integral((p, q)) + mu * (integral((q, p)) + laplacian)),
            ));
        }
    }
}

/// Unknown `i` of a translation along an axis, for modes 0 to 2, or of a rotation about one.
pub(super) fn rigid_motion(n: usize, i: usize, mode: usize) -> f64 {
    let place = node(n, i / 3).map(|x| x as f64 / n as f64 - 0.5);
    let component = i % 3;
    match (mode, (component + 3 - mode % 3) % 3) {
        (0..3, offset) => f64::from(offset == 0),
        (_, 1) => -place[(mode + 2) % 3],
        (_, 2) => place[(mode + 1) % 3],
        _ => 0.0,
    }
}
