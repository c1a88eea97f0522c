//! Generated matrices. Each is the same on every run, space and number of threads.

mod equations;

use std::ops::Range;

use krylith_core::algorithm::{
    Blocks, Capabilities, Disjoint, ThreadTeam, Triplets, Work, alloc, ensure_fits,
    from_triplet_blocks,
};
use krylith_core::random::Stream;
use krylith_core::{CrsMatrix, Index, Layout, Matrix, Result, Scalar, Space, bail};

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Poisson { dimensions: u32 },
    Stencil27 { block: usize, shuffled: bool },
    Rmat,
    Anisotropic,
    Neumann,
    Convection,
    Elasticity,
}

const FAMILIES: [(&str, Family); 10] = [
    ("poisson2d", Family::Poisson { dimensions: 2 }),
    ("poisson3d", Family::Poisson { dimensions: 3 }),
    ("stencil27", Family::Stencil27 { block: 1, shuffled: false }),
    ("shuffled27", Family::Stencil27 { block: 1, shuffled: true }),
    ("block27", Family::Stencil27 { block: 3, shuffled: false }),
    ("rmat", Family::Rmat),
    ("anisotropic2d", Family::Anisotropic),
    ("neumann3d", Family::Neumann),
    ("convection3d", Family::Convection),
    ("elasticity3d", Family::Elasticity),
];

const VALUES: Stream = Stream::new(1);
const STRUCTURE: Stream = Stream::new(2);
const WINDOW: usize = 512;
const RMAT_EDGES_PER_ROW: usize = 16;

/// The families that [`generate`] knows, such as `poisson3d`.
pub fn gallery_names() -> impl Iterator<Item = &'static str> {
    FAMILIES.iter().map(|(name, _)| *name)
}

/// Generates the matrix named `family:size`, on the host in parallel.
///
/// | name | matrix |
/// |---|---|
/// | `poisson2d:N`, `poisson3d:N` | 5-point and 7-point Dirichlet Laplacians, `N` points a side |
/// | `stencil27:N` | 27-point pattern on `N³` points, with random values |
/// | `shuffled27:N` | the same, symmetrically permuted within windows of 512 rows |
/// | `block27:N` | 27-point pattern of dense random 3×3 blocks |
/// | `rmat:S` | R-MAT graph with `2^S` rows and 16 edges a row, `a = 0.57`, `b = c = 0.19`; repeated edges are summed |
/// | `anisotropic2d:N` | diffusion 1,000 times as strong along a direction at 30° as across it, by bilinear elements with `N²` inner nodes |
/// | `neumann3d:N` | diffusion on `N³` cells with no flux through the boundary, and a coefficient of 1,000 in an inner cube; singular, with the constants as its null space |
/// | `convection3d:N` | upwind convection and diffusion of 1/1000 on `N³` points, in a flow that turns and rises |
/// | `elasticity3d:N` | linear elasticity on `N³` trilinear hexahedra with one face clamped, and three unknowns at each node |
///
/// Random values lie in `[-1, 1]`, in both parts if complex. The 27-point families add 20 to the
/// diagonal for each unknown of a point, so that they are well conditioned.
///
/// # Errors
///
/// `InvalidArgument` if the name is not in the gallery, and `IndexOverflow` if the matrix does not
/// fit `I`.
pub fn generate<S: Space, T: Scalar, I: Index>(
    space: &S,
    name: &str,
) -> Result<CrsMatrix<S, T, I>> {
    generate_rows(space, name, 0..gallery_size(name)?.0)
}

/// The order of a gallery matrix, and the number of its unknowns at each node.
pub fn gallery_size(name: &str) -> Result<(usize, usize)> {
    let (family, n) = parse(name)?;
    let (rows, _) = family.countable_size(n).map_err(|error| error.within(name))?;
    Ok(match family {
        Family::Stencil27 { block, .. } => (rows, block),
        Family::Elasticity => (rows, 3),
        _ => (rows, 1),
    })
}

/// Some rows of a gallery matrix, which must have them, in memory that does not depend on the
/// others.
pub fn generate_rows<S: Space, T: Scalar, I: Index>(
    space: &S,
    name: &str,
    rows: Range<usize>,
) -> Result<CrsMatrix<S, T, I>> {
    let (family, size) = parse(name)?;
    family.generate(space, size, rows).map_err(|error| error.within(name))
}

/// The vectors that a gallery matrix takes to zero away from its boundary, as columns: the six
/// rigid-body modes for `elasticity3d`, and otherwise the constants.
pub fn near_null_space<S: Space, T: Scalar>(space: &S, name: &str) -> Result<Matrix<S, T>> {
    near_null_space_rows(space, name, 0..gallery_size(name)?.0)
}

/// Some rows of those.
pub fn near_null_space_rows<S: Space, T: Scalar>(
    space: &S,
    name: &str,
    rows: Range<usize>,
) -> Result<Matrix<S, T>> {
    let (family, n) = parse(name)?;
    match family {
        Family::Elasticity => {
            Matrix::from_fn(space, (rows.len(), 6), Layout::ColMajor, |i, mode| {
                T::from_f64(equations::rigid_motion(n, rows.start + i, mode))
            })
        }
        _ => Matrix::from_fn(space, (rows.len(), 1), Layout::ColMajor, |_, _| T::ONE),
    }
}

fn parse(name: &str) -> Result<(Family, usize)> {
    let (family, size) = name.split_once(':').unwrap_or((name, ""));
    let Some(&(_, family)) = FAMILIES.iter().find(|(known, _)| *known == family) else {
        let known: Vec<_> = gallery_names().collect();
        bail!(InvalidArgument, "{name:?} is not in the gallery, which has {}", known.join(", "));
    };
    let Ok(size @ 1..) = size.parse::<usize>() else {
        bail!(
            InvalidArgument,
            "{name:?} needs a positive whole size after a colon, as in poisson3d:100"
        );
    };
    Ok((family, size))
}

impl Family {
    /// The numbers of rows and of entries (for R-MAT, before repeats are summed).
    fn size(self, n: usize) -> Option<(usize, usize)> {
        match self {
            Self::Poisson { dimensions } => {
                let rows = n.checked_pow(dimensions)?;
                let faces = 2 * dimensions as usize;
                Some((rows, rows.checked_mul(faces + 1)? - faces * (rows / n)))
            }
            Self::Stencil27 { block, .. } => {
                let points = (n.checked_mul(3)? - 2).checked_pow(3)?;
                Some((n.checked_pow(3)?.checked_mul(block)?, points.checked_mul(block * block)?))
            }
            Self::Neumann | Self::Convection => Self::Poisson { dimensions: 3 }.size(n),
            Self::Anisotropic => Some((n.checked_pow(2)?, (n.checked_mul(3)? - 2).checked_pow(2)?)),
            Self::Elasticity => {
                let nodes = n.checked_add(1)?.checked_pow(2)?.checked_mul(n)?;
                let line = n.checked_mul(3)?.checked_add(1)?;
                Some((
                    nodes.checked_mul(3)?,
                    line.checked_pow(2)?.checked_mul(line - 3)?.checked_mul(9)?,
                ))
            }
            Self::Rmat => {
                let rows = 2usize.checked_pow(n.try_into().ok()?)?;
                Some((rows, rows.checked_mul(RMAT_EDGES_PER_ROW)?))
            }
        }
    }

    fn countable_size(self, n: usize) -> Result<(usize, usize)> {
        self.size(n).map_or_else(|| bail!(IndexOverflow, "the size is too large to count"), Ok)
    }

    fn generate<S: Space, T: Scalar, I: Index>(
        self,
        space: &S,
        n: usize,
        wanted: Range<usize>,
    ) -> Result<CrsMatrix<S, T, I>> {
        let (order, entries) = self.countable_size(n)?;
        ensure_fits::<I>((order, order), entries)?;
        let share = (entries / order + 2).saturating_mul(wanted.len());
        let rows = (wanted.clone(), order);
        let copies = if self == Self::Rmat { 3 } else { 1 };
        alloc::ensure_available(share.saturating_mul(copies * (size_of::<T>() + size_of::<I>())))?;
        match self {
            Self::Poisson { dimensions } => {
                by_rows(space, rows, |i, row| poisson_row(n, dimensions, i, row))
            }
            Self::Stencil27 { block, shuffled: false } => {
                by_rows(space, rows, |i, row| stencil_row(n, block, i, row))
            }
            Self::Stencil27 { block, shuffled: true } => {
                let reach = WINDOW + n * n + n + 1;
                let first = wanted.start.saturating_sub(reach) / WINDOW * WINDOW;
                let windows = first..order.min((wanted.end + reach).next_multiple_of(WINDOW));
                let (old, new) = window_permutation(space.host_threads(), windows)?;
                by_rows(space, rows, |i, row| {
                    stencil_row(n, block, old[i - first], row);
                    row.iter_mut().for_each(|(column, _)| *column = new[*column - first]);
                    row.sort_unstable_by_key(|&(column, _)| column);
                })
            }
            Self::Rmat => rmat(space, n, entries, wanted),
            Self::Anisotropic => by_rows(space, rows, |i, row| equations::anisotropic(n, i, row)),
            Self::Neumann => by_rows(space, rows, |i, row| equations::neumann(n, i, row)),
            Self::Convection => by_rows(space, rows, |i, row| equations::convection(n, i, row)),
            Self::Elasticity => by_rows(space, rows, |i, row| equations::elasticity(n, i, row)),
        }
    }
}

fn poisson_row<T: Scalar>(n: usize, dimensions: u32, i: usize, row: &mut Vec<(usize, T)>) {
    let strides = (0..dimensions).map(|axis| n.pow(axis));
    let neighbour = T::from_f64(-1.0);
    row.extend(
        strides
            .clone()
            .rev()
            .filter(|stride| !(i / stride).is_multiple_of(n))
            .map(|stride| (i - stride, neighbour)),
    );
    row.push((i, T::from_f64(2.0 * f64::from(dimensions))));
    row.extend(
        strides.filter(|stride| i / stride % n < n - 1).map(|stride| (i + stride, neighbour)),
    );
}

fn stencil_row<T: Scalar>(n: usize, block: usize, i: usize, row: &mut Vec<(usize, T)>) {
    let point = i / block;
    let values = VALUES.fork(i as u64);
    let around = |coordinate: usize| coordinate.saturating_sub(1)..n.min(coordinate + 2);
    for z in around(point / n / n) {
        for y in around(point / n % n) {
            let line = (z * n + y) * n;
            let xs = around(point % n);
            for j in (line + xs.start) * block..(line + xs.end) * block {
                let shift = if j == i { 20.0 * block as f64 } else { 0.0 };
                row.push((j, values.scalar::<T>(j as u64) + T::from_f64(shift)));
            }
        }
    }
}

/// A shuffle within each of some whole windows, as the old number of each new row and its inverse.
fn window_permutation(
    team: &(dyn ThreadTeam + 'static),
    rows: Range<usize>,
) -> Result<(Vec<usize>, Vec<usize>)> {
    let mut old = alloc::from_fn(team, rows.len(), |i| rows.start + i)?;
    let mut new = alloc::filled(team, rows.len(), 0)?;
    for (i, number) in rows.clone().enumerate() {
        let first = i / WINDOW * WINDOW;
        old.swap(i, first + STRUCTURE.below(number as u64, i - first + 1));
    }
    old.iter().zip(rows.clone()).for_each(|(&was, number)| new[was - rows.start] = number);
    Ok((old, new))
}

/// The wanted rows of a matrix of some order, whose sorted rows `list` appends to an empty vector.
fn by_rows<S: Space, T: Scalar, I: Index>(
    space: &S,
    (wanted, order): (Range<usize>, usize),
    list: impl Fn(usize, &mut Vec<(usize, T)>) + Sync,
) -> Result<CrsMatrix<S, T, I>> {
    let rows = wanted.len();
    let list = |i, row: &mut _| list(wanted.start + i, row);
    let team = space.host_threads();
    let blocks = Blocks::new(rows);
    let mut offsets = alloc::filled(team, rows + 1, I::default())?;
    team.for_blocks(&mut offsets[1..], |start, lengths| {
        let mut row = Vec::new();
        for (length, i) in lengths.iter_mut().zip(start..) {
            list(i, &mut row);
            *length = I::from_usize(row.len());
            row.clear();
        }
    });
    let mut entries = 0;
    for offset in &mut offsets {
        entries += offset.to_usize();
        *offset = I::from_usize(entries);
    }
    let mut columns = alloc::filled(team, entries, I::default())?;
    let mut values = alloc::filled(team, entries, T::ZERO)?;
    let (column_slots, value_slots) = (Disjoint::new(&mut columns), Disjoint::new(&mut values));
    team.run(blocks.count(), Work(entries), &|block| {
        let mut row = Vec::new();
        for i in blocks.range(block) {
            list(i, &mut row);
            for ((column, value), slot) in
                row.drain(..).zip(offsets[i].to_usize()..offsets[i + 1].to_usize())
            {
                // SAFETY: the slot belongs to row `i`, which only this task visits.
                unsafe {
                    column_slots.write(slot, I::from_usize(column));
                    value_slots.write(slot, value);
                }
            }
        }
    });
    CrsMatrix::from_parts(space, (rows, order), offsets, columns, values)
}

/// Each edge picks one of four quadrants, `scale` times over (Chakrabarti, Zhan and Faloutsos,
/// 2004).
fn rmat<S: Space, T: Scalar, I: Index>(
    space: &S,
    scale: usize,
    edges: usize,
    wanted: Range<usize>,
) -> Result<CrsMatrix<S, T, I>> {
    const CUMULATIVE: [f64; 3] = [0.57, 0.76, 0.95];
    let coordinate = |edge: usize, bit: usize| {
        let random = STRUCTURE.fork(edge as u64);
        let quadrant =
            |level| CUMULATIVE.iter().filter(|&&bound| random.unit(level) >= bound).count();
        (0..scale as u64).fold(0, |index, level| 2 * index + (quadrant(level) >> bit & 1))
    };
    let team = space.host_threads();
    let blocks = Blocks::new(edges);
    let pieces = team.map(0..blocks.count(), Work(edges.saturating_mul(scale)), |block| {
        let mut piece: (Vec<I>, Vec<I>, Vec<T>) = Default::default();
        let rows = blocks.range(block).map(|edge| (edge, coordinate(edge, 1)));
        piece.extend(rows.filter(|(_, row)| wanted.contains(row)).map(|(edge, row)| {
            (
                I::from_usize(row - wanted.start),
                I::from_usize(coordinate(edge, 0)),
                VALUES.scalar::<T>(edge as u64),
            )
        }));
        piece
    });
    let triplets: Vec<_> =
        pieces.iter().map(|(rows, cols, values)| Triplets { rows, cols, values }).collect();
    from_triplet_blocks(space, (wanted.len(), 1 << scale), &triplets)
}
