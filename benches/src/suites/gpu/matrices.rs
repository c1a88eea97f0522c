//! Large matrices with no stencil to find, beside those of the gallery.

use std::array::from_fn;

use anyhow::Result;
use krylith::prelude::*;
use krylith::random::Stream;
use rayon::prelude::*;

use crate::peers::Crs;

type Point = [f64; 3];
type Row = Vec<(usize, f64)>;

/// The matrix of a name such as `tets:128`, from this file or else from the gallery.
pub(super) fn generate(host: &Threads, name: &str) -> Result<Crs> {
    match name.split_once(':') {
        Some(("tets", side)) => tetrahedra(host, side.parse()?),
        Some(("cloud", points)) => point_cloud(host, points.parse()?),
        Some(("roads", side)) => roads(host, side.parse()?),
        Some(("circuit", rows)) => circuit(host, rows.parse()?),
        _ => Ok(krylith::io::generate(host, name)?),
    }
}

/// A square matrix. Entries of a row that share a column are added in order.
fn from_rows(host: &Threads, n: usize, row: impl Fn(usize) -> Row + Sync) -> Result<Crs> {
    let merged = |i| -> Row {
        let mut terms = row(i);
        terms.sort_by_key(|term| term.0);
        let columns = terms.chunk_by(|a, b| a.0 == b.0);
        columns.map(|terms| (terms[0].0, terms.iter().map(|term| term.1).sum())).collect()
    };
    let rows: Vec<Row> = (0..n).into_par_iter().map(merged).collect();
    let mut offsets = vec![0];
    rows.iter().for_each(|row| offsets.push(offsets[offsets.len() - 1] + row.len() as i32));
    let (columns, values) = rows.iter().flatten().map(|&(j, value)| (j as i32, value)).unzip();
    Ok(CrsMatrix::from_parts(host, (n, n), offsets, columns, values)?)
}

fn random_point(number: usize) -> Point {
    from_fn(|axis| Stream::new(7).unit(3 * number as u64 + axis as u64))
}

/// The place of a point of the unit cube along Morton's curve.
fn morton(point: Point) -> u32 {
    let cell = point.map(|x| (x.clamp(0.0, 0.9999) * 1024.0) as u32);
    (0..30).map(|bit| (cell[bit % 3] >> (bit / 3) & 1) << bit).sum()
}

fn minus(a: Point, b: Point) -> Point {
    from_fn(|k| a[k] - b[k])
}

fn dot(a: Point, b: Point) -> f64 {
    (0..3).map(|k| a[k] * b[k]).sum()
}

fn cross(a: Point, b: Point) -> Point {
    from_fn(|k| a[(k + 1) % 3] * b[(k + 2) % 3] - a[(k + 2) % 3] * b[(k + 1) % 3])
}

/// One row of a linear tetrahedron's stiffness, with a smooth coefficient of contrast 400.
fn stiffness_row(corners: [Point; 4], row: usize) -> [f64; 4] {
    let edges: [Point; 3] = from_fn(|k| minus(corners[k + 1], corners[0]));
    let [a, b, c]: [Point; 3] = from_fn(|k| cross(edges[(k + 1) % 3], edges[(k + 2) % 3]));
    let normals = [from_fn(|k| -(a[k] + b[k] + c[k])), a, b, c];
    let coefficient = (3.0 * corners[0].iter().map(|x| (9.0 * x).sin()).product::<f64>()).exp();
    let weight = coefficient / (6.0 * dot(edges[0], a).abs());
    normals.map(|normal| weight * dot(normals[row], normal))
}

/// Diffusion on a jittered grid of `side³` nodes whose cubes are each cut into six tetrahedra. The
/// unknowns are the inner nodes, in Morton order.
fn tetrahedra(host: &Threads, side: usize) -> Result<Crs> {
    let steps = [side * side, side, 1];
    let place = |node: usize| steps.map(|step| node / step % side);
    let position = |node| -> Point {
        let jitter = random_point(node);
        from_fn(|k| (place(node)[k] as f64 + 0.3 + 0.4 * jitter[k]) / side as f64)
    };
    let points: Vec<Point> = (0..side.pow(3)).into_par_iter().map(position).collect();
    let is_inner = |&node: &usize| place(node).iter().all(|x| (1..side - 1).contains(x));
    let mut nodes: Vec<usize> = (0..points.len()).filter(is_inner).collect();
    nodes.par_sort_by_cached_key(|&node| morton(points[node]));
    let mut unknowns = vec![None; points.len()];
    nodes.iter().enumerate().for_each(|(unknown, &node)| unknowns[node] = Some(unknown));
    from_rows(host, nodes.len(), |i| {
        let mut terms = Row::new();
        for (first, second) in [(0, 1), (0, 2), (1, 0), (1, 2), (2, 0), (2, 1)] {
            let path = [0, steps[first], steps[first] + steps[second], steps.iter().sum()];
            for corner in 0..4 {
                let element = path.map(|step| nodes[i] - path[corner] + step);
                let values = stiffness_row(element.map(|node| points[node]), corner);
                terms.extend((0..4).filter_map(|k| Some((unknowns[element[k]]?, values[k]))));
            }
        }
        terms
    })
}

/// The Laplacian of `W + Wᵀ`, with `ground` added to its diagonal.
fn laplacian(w: &Crs, ground: impl Fn(usize) -> f64 + Sync) -> Result<Crs> {
    let (host, n) = (w.space(), w.rows());
    let w = spadd(1.0, w, 1.0, &sparse::transpose(w)?)?;
    let degrees = (&w * &Vector::filled(host, n, 1.0)?)?.into_vec()?;
    Ok(spadd(1.0, &from_rows(host, n, |i| vec![(i, degrees[i] + ground(i))])?, -1.0, &w)?)
}

/// The Laplacian of each random point's 12 nearest neighbours, grounded at one face of the cube, in
/// Morton order.
fn point_cloud(host: &Threads, n: usize) -> Result<Crs> {
    const NEIGHBOURS: usize = 12;
    let mut points: Vec<Point> = (0..n).map(random_point).collect();
    points.par_sort_by_cached_key(|&point| morton(point));
    // With three points to a cell, the neighbours are within two cells.
    let side = (n as f64 / 3.0).cbrt().ceil() as usize;
    let cell_of = |point: Point| point.map(|x| (x * side as f64) as usize);
    let number = |[x, y, z]: [usize; 3]| (x * side + y) * side + z;
    let mut cells = vec![Vec::new(); side.pow(3)];
    (0..n).for_each(|i| cells[number(cell_of(points[i]))].push(i));
    let mean_distance = 1.05 / (n as f64).cbrt();
    let weights = from_rows(host, n, |i| {
        let [xs, ys, zs] = cell_of(points[i]).map(|x| x.saturating_sub(2)..side.min(x + 3));
        let mut near = Row::new();
        for (x, y) in xs.flat_map(|x| ys.clone().map(move |y| (x, y))) {
            let others = zs.clone().flat_map(|z| &cells[number([x, y, z])]).filter(|&&j| j != i);
            let gaps = others.map(|&j| (j, minus(points[i], points[j])));
            near.extend(gaps.map(|(j, gap)| (j, dot(gap, gap))));
        }
        if near.len() > NEIGHBOURS {
            near.select_nth_unstable_by(NEIGHBOURS, |a, b| a.1.total_cmp(&b.1));
        }
        let nearest = near.iter().take(NEIGHBOURS);
        nearest.map(|&(j, square)| (j, (-square.sqrt() / mean_distance).exp())).collect()
    })?;
    laplacian(&weights, |i| f64::from(points[i][0] < 0.02))
}

/// A road network: half the edges of a square grid, and so two entries a row.
fn roads(host: &Threads, side: usize) -> Result<Crs> {
    let n = side * side;
    let onwards = from_rows(host, n, |i| {
        let [across, down, length] = random_point(i);
        let edges = [(i + 1, across), (i + side, down)].into_iter();
        edges.filter(|&(j, draw)| j < n && draw < 0.5).map(|(j, _)| (j, 1.0 + length)).collect()
    })?;
    Ok(spadd(1.0, &onwards, 1.0, &sparse::transpose(&onwards)?)?)
}

/// A circuit: about seven entries a row, with a bus of some 250 in every 300 rows.
fn circuit(host: &Threads, n: usize) -> Result<Crs> {
    const BLOCK: usize = 18_000;
    const BUS_EVERY: usize = 300;
    let wires = from_rows(host, n, |i| {
        let [near, far, bus] = random_point(i);
        let block = i - i % BLOCK;
        let on_bus = (bus < 0.85).then(|| block + (far * 60.0) as usize * BUS_EVERY);
        let local = (0..(near * 5.0) as usize).map(|k| i + 1 + k * (1 + (far * 40.0) as usize));
        local.chain(on_bus).filter(|&j| j < n && j != i).map(|j| (j, 1.0 + near)).collect()
    })?;
    laplacian(&wires, |_| 1.0)
}
