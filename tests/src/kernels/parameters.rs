//! Each kind of parameter, and the checks of arguments.

use krylith::ErrorKind;
use krylith::kernel::{Atomic, Crs, CrsRow, Graph, Scratch, Segments, Unsynced, View};
use krylith::prelude::*;

use super::rows_of;
use crate::reference::assert_refused;

const LAYOUTS: [Layout; 2] = [Layout::RowMajor, Layout::ColMajor];

#[kernel]
fn accumulate<const N: usize>(point: [usize; N], y: &mut i64, x: &i64, whole: &View<i64, N>) {
    let mut mirrored = point;
    for axis in 0..N {
        mirrored[axis] = whole.extents()[axis] - 1 - point[axis];
    }
    *y += 1000 * *x + whole[mirrored];
}

fn accumulates<S: Space, const N: usize>(
    space: &S,
    extents: [usize; N],
    layouts: [Layout; 2],
) -> Result<()> {
    let number =
        |point: [usize; N]| point.iter().fold(0, |number, &index| 50 * number + index as i64);
    let (padded, inner) = (extents.map(|extent| extent + 2), extents.map(|extent| 1..extent + 1));
    let x = Tensor::from_fn(space, extents, layouts[0], number)?;
    let mut y = Tensor::from_fn(space, padded, layouts[1], |_| 1)?;
    let range = extents.map(|extent| extent.min(1)..extent);
    parallel_for(space, range.clone(), accumulate(y.subview_mut(inner)?, &x, &x))?;
    let expected = Tensor::from_fn(space, padded, layouts[1], |padded| {
        let point = padded.map(|index| index.wrapping_sub(1));
        match range.iter().zip(&point).all(|(range, index)| range.contains(index)) {
            true => {
                1 + 1000 * number(point)
                    + number(std::array::from_fn(|k| extents[k] - 1 - point[k]))
            }
            false => 1,
        }
    })?;
    assert!(
        y.to_vec(Layout::RowMajor)? == expected.to_vec(Layout::RowMajor)?,
        "{extents:?} {layouts:?}"
    );
    Ok(())
}

/// Each item of a range runs once, on its own element of a part of a tensor, and nothing else
/// changes.
pub fn own_elements_follow_any_layout<S: Space>(space: &S) -> Result<()> {
    for layouts in LAYOUTS.into_iter().flat_map(|one| LAYOUTS.map(|other| [one, other])) {
        [[0], [1], [2], [9001]]
            .into_iter()
            .try_for_each(|extents| accumulates(space, extents, layouts))?;
        [[0, 3], [2, 2], [70, 131], [3000, 2]]
            .into_iter()
            .try_for_each(|extents| accumulates(space, extents, layouts))?;
        [[3, 0, 3], [2, 3, 4], [19, 31, 23]]
            .into_iter()
            .try_for_each(|extents| accumulates(space, extents, layouts))?;
    }
    // A column of a row-major matrix has gaps.
    let mut a = Tensor::from_fn(space, [3, 2], Layout::RowMajor, |[i, j]| (2 * i + j) as i64)?;
    let x = Vector::from_slice(space, &[1, 2, 3])?;
    parallel_for(space, 3, accumulate::<_, 1>(a.section_mut(1, 1)?, &x, &x))?;
    assert_eq!(a.to_vec(Layout::RowMajor)?, [0, 1004, 2, 2005, 4, 3006]);
    Ok(())
}

/// Reverses the item's elements, by way of scratch memory that must arrive zeroed, and adds its
/// number.
#[kernel]
fn reverse(i: usize, own: &mut [i32], copy: &mut [i32], other: &mut [u8]) {
    for k in 0..own.len() {
        copy[own.len() - 1 - k] += own[k] + other[0] as i32;
    }
    other[0] = 77;
    for k in 0..own.len() {
        own[k] = copy[k] + 1000 * i as i32;
    }
}

/// Rows, segments and scratch memory belong to one item each.
pub fn rows_and_segments_are_apart<S: Space>(space: &S) -> Result<()> {
    let mut a = Matrix::from_fn(space, (3, 4), Layout::RowMajor, |i, j| (10 * i + j) as i32)?;
    parallel_for(space, 2, reverse(a.submatrix_mut(1.., 1..)?, Scratch::new(3), Scratch::new(1)))?;
    assert_eq!(rows_of(&a)?, [[0, 1, 2, 3], [10, 13, 12, 11], [20, 1023, 1022, 1021]]);

    let lengths = (0..700).map(|i| i * i % 7);
    let offsets: Vec<i32> = [0]
        .into_iter()
        .chain(lengths)
        .scan(2, |end, len| Some(std::mem::replace(end, *end + len) + len))
        .collect();
    let before: Vec<i32> = (0..offsets[700] + 3).collect();
    let mut expected = before.clone();
    for (ends, i) in offsets.windows(2).zip(0..) {
        let segment = &mut expected[ends[0] as usize..ends[1] as usize];
        segment.reverse();
        segment.iter_mut().for_each(|element| *element += 1000 * i);
    }
    let (narrow, wide) = (
        Vector::from_slice(space, &offsets)?,
        Vector::from_fn(space, 701, |k| i64::from(offsets[k]))?,
    );
    // The larger scratch memory does not fit a GPU's shared memory.
    for scratch in [6, 300].map(Scratch::new) {
        let (mut x, mut y) =
            (Vector::from_slice(space, &before)?, Vector::from_slice(space, &before)?);
        parallel_for(
            space,
            700,
            reverse(Segments::new(&narrow, &mut x)?, scratch, Scratch::new(1)),
        )?;
        let mut segments = Segments::new(&wide, &mut y)?;
        parallel_for(space, 300, reverse(&mut segments, scratch, Scratch::new(1)))?;
        parallel_for(space, 300..700, reverse(&mut segments, scratch, Scratch::new(1)))?;
        assert!(x.to_vec()? == expected && y.to_vec()? == expected);
    }

    let mut x = Vector::<_, i32>::zeros(space, 5)?;
    for (offsets, culprit) in [
        (&[0, 5, 0, 5][..], "offset 1 "),
        (&[-1, 2], "offset 0 "),
        (&[0, 6], "offset 1 "),
        (&[], "no offsets"),
    ] {
        assert_refused(
            Segments::new(&Vector::from_slice(space, offsets)?, &mut x),
            ErrorKind::Structure,
            &[culprit],
        );
    }
    Ok(())
}

fn sparse_rows<S: Space, T: Scalar, I: Index>(space: &S) -> Result<()> {
    #[kernel]
    fn weigh<T: Scalar, I: Index>(i: usize, row: &mut CrsRow<T, I>, graph: &Graph<I>) {
        assert!(row.len() == graph.columns(i).len() && graph.rows() + 1 == graph.cols());
        for k in 0..row.len() {
            let weight = 10 * (graph.start(i) + k) + row.columns()[k].to_usize();
            row.values_mut()[k] = row.values()[k] * T::from_f64(weight as f64);
        }
    }

    #[kernel]
    fn multiply<T: Scalar, I: Index>(i: usize, y: &mut T, a: &Crs<T, I>, x: &[T]) {
        for k in 0..a.columns(i).len() {
            *y += a.values(i)[k] * x[a.columns(i)[k].to_usize()];
        }
    }

    let reals = crate::reference::reals::<T>;
    let mut a = CrsMatrix::<S, T, I>::from_triplets(
        space,
        (3, 4),
        &[0, 0, 2],
        &[1, 3, 2],
        &reals(&[1.0, 2.0, 3.0]),
    )?;
    let (graph, plan) = (a.graph().clone(), SpmvPlan::new(Op::Plain, &a)?);
    parallel_for(space, 3, weigh(&mut a, &graph))?;
    assert_eq!(a.values().to_vec()?, reals(&[1.0, 26.0, 66.0]));
    let (x, mut y) =
        (Vector::from_vec(space, reals(&[0.0, 1.0, 10.0, 100.0]))?, Vector::zeros(space, 3)?);
    assert_refused(plan.apply(T::ONE, &a, &x, T::ZERO, &mut y), ErrorKind::StalePlan, &[]);
    parallel_for(space, 3, multiply(&mut y, &a, &x))?;
    assert_eq!(y.to_vec()?, reals(&[2601.0, 0.0, 660.0]));

    let mut numbers = Vector::from_slice(space, &[1, 2, 3])?;
    parallel_for(
        space,
        3,
        reverse(Segments::like_rows(&graph, &mut numbers)?, Scratch::new(2), Scratch::new(1)),
    )?;
    assert_eq!(numbers.to_vec()?, [2, 1, 2003]);
    Ok(())
}

/// A kernel sees a matrix's rows, and its changes make plans stale.
pub fn sparse_rows_are_read_and_written<S: Space>(space: &S) -> Result<()> {
    sparse_rows::<S, f32, i32>(space)?;
    sparse_rows::<S, Complex64, i64>(space)
}

fn integer_atomics<S: Space, I: Index>(space: &S) -> Result<()> {
    #[kernel]
    fn update<I: Index>(i: usize, ticket: &mut I, cells: &[Atomic<I>]) {
        let value = I::from_usize(i) - I::from_usize(100);
        *ticket = cells[0].fetch_add(I::ONE);
        cells[1].fetch_min(value);
        cells[2].fetch_max(value);
        cells[3].fetch_or(I::ONE << (i % 20) as u32);
        cells[4].fetch_and(!(I::ONE << (i % 3) as u32));
        cells[5].fetch_xor(value);
        cells[7].add(cells[6].swap(value));
        let mut seen = cells[8].load();
        loop {
            let found = cells[8].compare_exchange(seen, seen + I::from_usize(3));
            if found == seen {
                break;
            }
            seen = found;
        }
        cells[9].store(I::from_usize(42));
    }

    let (n, number) = (20_001, |value: i64| I::from_usize(value as usize));
    let (mut tickets, mut cells) = (
        Vector::zeros(space, n)?,
        Vector::from_slice(space, &[0, 0, 0, 0, 15, 0, 0, 0, 0, 0].map(number))?,
    );
    parallel_for(space, n, update(&mut tickets, &mut cells))?;
    let (mut tickets, mut cells, values) =
        (tickets.into_vec()?, cells.into_vec()?, -100..n as i64 - 100);
    tickets.sort_unstable();
    assert!(tickets.into_iter().eq((0..n).map(I::from_usize)));
    let last = cells.remove(6);
    cells[6] += last;
    let (parity, sum) = (values.clone().fold(0, |all, value| all ^ value), values.sum());
    assert_eq!(cells, [20_001, -100, 19_900, 0xf_ffff, 8, parity, sum, 60_003, 42].map(number));
    Ok(())
}

/// Every update arrives, for every type, and `unsafe` writes go where they are told.
pub fn atomics_lose_nothing<S: Space>(space: &S) -> Result<()> {
    #[kernel]
    fn scatter<T: Scalar>(i: usize, sums: &View<Atomic<T>, 2>, extremes: &[Atomic<T::Real>], z: T) {
        sums[[i % 2, i % 3]].add(z);
        let value = z.re() * Scalar::from_f64(i as f64 - 7.0);
        extremes[0].fetch_min(value);
        extremes[1].fetch_max(value);
        extremes[2].fetch_add(z.re());
    }

    fn scatters<S: Space, T: Scalar>(space: &S) -> Result<()> {
        let (z, reals) =
            (crate::reference::scalar::<T>(0.5, -2.0), crate::reference::reals::<T::Real>);
        let (mut sums, mut extremes) = (
            Matrix::zeros(space, (2, 3), Layout::ColMajor)?,
            Vector::from_vec(space, reals(&[f64::NAN, 0.0, 0.0]))?,
        );
        parallel_for(space, 18_000, scatter(&mut sums, &mut extremes, z))?;
        assert_eq!(sums.to_vec(Layout::RowMajor)?, [z * T::from_f64(3000.0); 6]);
        assert_eq!(extremes.to_vec()?, reals(&[-3.5, 8996.0, 9000.0]));
        Ok(())
    }

    #[kernel]
    unsafe fn permute(i: usize, target: &[Unsynced<u16>], order: &[i32]) {
        // SAFETY: `order` is a permutation, with an element for each item.
        unsafe {
            let cell = &target[*order.get_unchecked(i) as usize];
            cell.write(cell.read() + i as u16);
        }
    }

    integer_atomics::<S, i32>(space)?;
    integer_atomics::<S, i64>(space)?;
    scatters::<S, f64>(space)?;
    scatters::<S, Complex32>(space)?;
    let (mut target, order) =
        (Vector::filled(space, 4, 10)?, Vector::from_slice(space, &[2, 0, 3, 1])?);
    // SAFETY: that is a permutation.
    parallel_for(space, 4, unsafe { permute(&mut target, &order) })?;
    assert_eq!(target.to_vec()?, [11, 13, 10, 12]);
    Ok(())
}

/// A launch that does not fit its arguments is refused, by the parameter's name, before anything
/// runs.
pub fn bad_arguments_run_nothing<S: Space>(space: &S) -> Result<()> {
    #[kernel]
    fn triple(_: usize, row: &mut [i32; 3], all: &[i32]) {
        *row = [all.len() as i32; 3];
    }

    let (mut y, x) = (
        Tensor::zeros(space, [4, 3], Layout::RowMajor)?,
        Tensor::from_fn(space, [4, 2], Layout::RowMajor, |_| 1)?,
    );
    let refused = |outcome, words: &[&str]| assert_refused(outcome, ErrorKind::Shape, words);
    refused(
        parallel_for(space, [4, 3], accumulate(&mut y, &x, &x)),
        &["kernel `accumulate`", "to 3 along index 1", "`x` has only 2"],
    );
    refused(
        parallel_for(space, [4..5, 0..1], accumulate(&mut y, &x, &x).label("mine")),
        &["kernel `mine`", "`y` has only 4"],
    );
    assert_refused(
        parallel_for(space, [usize::MAX, 2], accumulate(&mut y, &x, &x)),
        ErrorKind::InvalidArgument,
        &["counted"],
    );
    #[expect(clippy::reversed_empty_ranges, reason = "it is as empty here as in a `for`")]
    parallel_for(space, [9..2, 0..usize::MAX], accumulate(&mut y, &x, &x))?;
    assert_eq!(y.to_vec(Layout::RowMajor)?, [0; 12]);

    let matrix = |cols, layout| Matrix::<_, i32>::zeros(space, (2, cols), layout);
    let (all, grid) = (Vector::zeros(space, 2)?, Tensor::zeros(space, [2, 2], Layout::RowMajor)?);
    refused(
        parallel_for(space, 2, triple(&mut matrix(4, Layout::RowMajor)?, &all)),
        &["`row`", "rows of 3", "have 4"],
    );
    refused(
        parallel_for(space, 2, triple(&mut matrix(3, Layout::ColMajor)?, &all)),
        &["`row`", "row-major"],
    );
    refused(
        parallel_for(space, 3, triple(&mut matrix(3, Layout::RowMajor)?, &all)),
        &["`row` has only 2"],
    );
    refused(
        parallel_for(space, 2, triple(&mut matrix(3, Layout::RowMajor)?, grid.section(1, 0)?)),
        &["`all`", "View"],
    );
    let huge = reverse(Scratch::new(usize::MAX), Scratch::new(1), Scratch::new(1));
    assert_refused(parallel_for(space, 1, huge), ErrorKind::InvalidArgument, &["`own`", "1 GiB"]);
    Ok(())
}
