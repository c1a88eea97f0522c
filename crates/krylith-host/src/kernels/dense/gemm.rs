//! `C = α·A·B + β·C` by packed panels and a tile of registers (Goto and van de Geijn, 2008).
//!
//! Each task packs what it needs, so none waits for another. An element's terms are added in blocks
//! that depend on the shape alone.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use krylith_core::Result;
use krylith_core::backend::{Blas3, Dense, DenseMut, Outcome, Work};
use krylith_core::summation::{compensated, longest_run};
use pulp::Simd;

use super::with_scratch;
use crate::kernels::Native;
use crate::kernels::strided::{Grid, blended};
use crate::simd::{CACHE_LINE, Lanes, Pack, Reuse, prefetch, vectorized};

/// The columns of `B` that are packed at once, to stay in the second cache.
const WIDTH: usize = 128;
/// The rows of `A` that are packed at once.
const HEIGHT: usize = 1032;

/// Copies `lines` of a matrix's rows, in panels of `width` that are stored column after column and
/// padded with zeros.
///
/// # Safety
///
/// The elements must exist, and `packed` must have room for whole panels.
#[inline(always)]
unsafe fn pack<T: Lanes>(
    matrix: Grid<T>,
    lines: Range<usize>,
    depth: Range<usize>,
    width: usize,
    packed: &mut [T],
) {
    let is_contiguous = matrix.strides.row == 1 && !(T::IS_COMPLEX && matrix.conjugates);
    let (size, whole) = (width * depth.len(), if is_contiguous { lines.len() / width } else { 0 });
    // SAFETY: the caller's promise.
    unsafe {
        // Several panels at a time, so that memory is read in long runs.
        for group in (0..whole).step_by(WIDTH / width) {
            for (place, k) in depth.clone().enumerate() {
                for panel in group..whole.min(group + WIDTH / width) {
                    let from = matrix.address(lines.start + panel * width, k);
                    for l in (0..width).step_by(CACHE_LINE / size_of::<T>()) {
                        prefetch(from.wrapping_add(l + 4 * matrix.strides.col), Reuse::Likely);
                    }
                    for (l, slot) in
                        packed[panel * size + place * width..][..width].iter_mut().enumerate()
                    {
                        *slot = *from.add(l);
                    }
                }
            }
        }
        for (panel, first) in packed.chunks_mut(size).zip(lines.clone().step_by(width)).skip(whole)
        {
            let count = width.min(lines.end - first);
            for (slots, k) in panel.chunks_exact_mut(width).zip(depth.clone()) {
                if count < width {
                    slots.iter_mut().enumerate().for_each(|(l, slot)| {
                        *slot = if l < count { matrix.get(first + l, k) } else { T::ZERO }
                    });
                } else {
                    slots
                        .iter_mut()
                        .enumerate()
                        .for_each(|(l, slot)| *slot = matrix.get(first + l, k));
                }
            }
        }
    }
}

/// Multiplies two panels into the tile of `C` at `(i, j)`, as far as `ends`. The rows of `C` are
/// contiguous. The tile has `ROWS` of `PACKS` registers. Meanwhile it fetches the memory from
/// `upcoming` on, and returns how far it got.
///
/// # Safety
///
/// The panels must be equally deep, and no other task may have those elements of `C`.
#[inline(always)]
unsafe fn tile<A: Simd, T: Lanes, const ROWS: usize, const PACKS: usize>(
    simd: A,
    [a, b]: [&[T]; 2],
    factors: [T; 2],
    c: Grid<T>,
    (i, j): (usize, usize),
    ends: (usize, usize),
    mut upcoming: *const T,
) -> *const T {
    const UNROLL: usize = 4;
    let lanes = Pack::<A, T>::LANES;
    let mut sums = [[Pack::zero(simd); PACKS]; ROWS];
    let mut left = a.len() / ROWS;
    let (mut a, mut b) = (a.as_ptr(), b.as_ptr());
    // SAFETY: the caller's promise.
    unsafe {
        for row in 0..ROWS {
            for l in (0..PACKS * lanes).step_by(CACHE_LINE / size_of::<T>()) {
                prefetch(c.address(i + row, j + l), Reuse::Likely);
            }
            prefetch(c.address(i + row, j + PACKS * lanes - 1), Reuse::Likely);
        }
        macro_rules! step {
            () => {{
                let mut line = [Pack::zero(simd); PACKS];
                for (p, pack) in line.iter_mut().enumerate() {
                    *pack = Pack::read(simd, b.add(p * lanes));
                }
                for (row, sums) in sums.iter_mut().enumerate() {
                    let factor = Pack::splat(simd, *a.add(row));
                    for (sum, pack) in sums.iter_mut().zip(line) {
                        *sum = factor.mul_add(pack, *sum);
                    }
                }
                (left, a, b) = (left - 1, a.add(ROWS), b.add(PACKS * lanes));
            }};
        }
        while left >= UNROLL {
            prefetch(upcoming, Reuse::Later);
            upcoming = upcoming.wrapping_byte_add(CACHE_LINE);
            for _ in 0..UNROLL {
                step!();
            }
        }
        while left > 0 {
            step!();
        }
        if i + ROWS <= ends.0 && j + PACKS * lanes <= ends.1 {
            for (row, sums) in sums.into_iter().enumerate() {
                for (p, sum) in sums.into_iter().enumerate() {
                    let to = c.address(i + row, j).add(p * lanes);
                    Pack::from_fn(simd, |l| blended(factors, sum.lane(l), || *to.add(l))).write(to);
                }
            }
        } else {
            // A copy, so that indexing it does not keep the sums in memory during the loop.
            let edge = std::hint::black_box(sums);
            for (sums, i) in edge.iter().zip(i..ends.0) {
                for column in 0..(PACKS * lanes).min(ends.1 - j) {
                    let to = c.address(i, j + column);
                    *to = blended(factors, sums[column / lanes].lane(column % lanes), || *to);
                }
            }
        }
    }
    upcoming
}

/// A block of a product, whose operands chain.
#[derive(Clone)]
struct Part<T> {
    a: Grid<T>,
    /// `Bᵀ`.
    bt: Grid<T>,
    c: Grid<T>,
    factors: [T; 2],
    rows: Range<usize>,
    cols: Range<usize>,
    depth: Range<usize>,
}

/// The most terms that are added straight into `C`.
const fn slab_depth<T: Lanes>() -> usize {
    longest_run::<T>().saturating_mul(32)
}

impl<T: Lanes> Part<T> {
    /// For a long sum in single precision: the products of slabs of the terms are combined by
    /// compensated addition, a block of `C` at a time.
    ///
    /// # Safety
    ///
    /// No other task may have this block of `C`.
    unsafe fn multiply_in_slabs<A: Simd>(&self, simd: A) -> Result<()> {
        const SIDE: usize = 384;
        let corners = self
            .rows
            .clone()
            .step_by(SIDE)
            .flat_map(|i| self.cols.clone().step_by(SIDE).map(move |j| (i, j)));
        for (i, j) in corners {
            let (rows, cols) = (SIDE.min(self.rows.end - i), SIDE.min(self.cols.end - j));
            with_scratch(2 * rows * cols, |scratch: &mut [T]| {
                scratch.fill(T::ZERO);
                let (sums, partials) = scratch.split_at_mut(rows * cols);
                for start in self.depth.clone().step_by(slab_depth::<T>()) {
                    let slab = Part {
                        a: self.a.below(i),
                        bt: self.bt.below(j),
                        c: Grid::packed(partials, (rows, cols)),
                        factors: [T::ONE; 2],
                        rows: 0..rows,
                        cols: 0..cols,
                        depth: start..self.depth.end.min(start + slab_depth::<T>()),
                    };
                    // SAFETY: the scratch memory is this task's own.
                    unsafe { slab.multiply_in_tiles(simd)? };
                    for (sum, partial) in sums.iter_mut().zip(&mut *partials) {
                        (*sum, *partial) = compensated(*sum, *partial);
                    }
                }
                for (k, &sum) in sums.iter().enumerate() {
                    let to = self.c.address(i + k / cols, j + k % cols);
                    // SAFETY: the caller's promise.
                    unsafe { *to = blended(self.factors, sum, || *to) };
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// # Safety
    ///
    /// No other task may have this block of `C`.
    #[inline(never)]
    unsafe fn multiply_in_tiles<A: Simd>(&self, simd: A) -> Result<()> {
        // As many rows as leave registers for the factors: complex products need more, and AVX-512
        // has 32. The squarer tile loads less.
        // SAFETY: the caller's promise.
        unsafe {
            if const { size_of::<Pack<A, T>>() == 64 && !T::IS_COMPLEX } {
                match self.c.cols > 2 * Pack::<A, T>::LANES {
                    true => self.multiply::<A, 6, 4>(simd),
                    false => self.multiply::<A, 12, 2>(simd),
                }
            } else if const { T::IS_COMPLEX } {
                self.multiply::<A, 4, 2>(simd)
            } else {
                self.multiply::<A, 6, 2>(simd)
            }
        }
    }

    /// # Safety
    ///
    /// No other task may have this block of `C`.
    unsafe fn multiply<A: Simd, const ROWS: usize, const PACKS: usize>(
        &self,
        simd: A,
    ) -> Result<()> {
        // So deep that a tile's rows of `A` stay in the first cache. Processors with the widest
        // tiles have the largest caches.
        let depth_bytes = if PACKS > 2 { 3072 } else { 2048 };
        let width = PACKS * Pack::<A, T>::LANES;
        let step = (depth_bytes / size_of::<T>()).min(longest_run::<T>());
        let blocks = |range: &Range<usize>, size: usize| {
            let end = range.end;
            range.clone().step_by(size).map(move |start| start..end.min(start + size))
        };
        let deepest = step.min(self.depth.len());
        let tallest = HEIGHT.min(self.rows.len()).next_multiple_of(ROWS);
        with_scratch((WIDTH + tallest) * deepest, |scratch: &mut [T]| {
            let (packed_b, packed_a) = scratch.split_at_mut(WIDTH * deepest);
            // SAFETY: the caller's promise. The scratch memory holds whole panels of the largest
            // blocks.
            vectorized!(simd, unsafe {
                for depth in blocks(&self.depth, step) {
                    let factors = [
                        self.factors[0],
                        if depth.start == self.depth.start { self.factors[1] } else { T::ONE },
                    ];
                    for rows in blocks(&self.rows, HEIGHT) {
                        pack(self.a, rows.clone(), depth.clone(), ROWS, packed_a);
                        for cols in blocks(&self.cols, WIDTH) {
                            pack(self.bt, cols.clone(), depth.clone(), width, packed_b);
                            for (a, i) in
                                packed_a.chunks(ROWS * depth.len()).zip(rows.clone().step_by(ROWS))
                            {
                                let mut upcoming = a.as_ptr_range().end;
                                for (b, j) in packed_b
                                    .chunks(width * depth.len())
                                    .zip(cols.clone().step_by(width))
                                {
                                    upcoming = tile::<A, T, ROWS, PACKS>(
                                        simd,
                                        [a, b],
                                        factors,
                                        self.c,
                                        (i, j),
                                        (rows.end, cols.end),
                                        upcoming,
                                    );
                                }
                            }
                        }
                    }
                }
            });
            Ok(())
        })
    }
}

impl<A: Simd> Native<A> {
    /// # Safety
    ///
    /// The parts must share no elements of `C`.
    unsafe fn multiply_parts<T: Lanes>(
        &self,
        count: usize,
        work: Work,
        part: impl Fn(usize) -> Part<T> + Sync,
    ) -> Result<()> {
        let failure = Mutex::new(Ok(()));
        self.team.run(count, work, &|task| {
            // SAFETY: the caller's promise.
            let outcome = unsafe {
                match part(task) {
                    part if part.depth.len() > slab_depth::<T>() => {
                        part.multiply_in_slabs(self.simd)
                    }
                    part => part.multiply_in_tiles(self.simd),
                }
            };
            if outcome.is_err() {
                *failure.lock().unwrap_or_else(PoisonError::into_inner) = outcome;
            }
        });
        failure.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    /// A small `C` with many terms, as in the Gram matrix of a few vectors: slices of the terms go
    /// to copies of `C`, which are added in order.
    fn multiply_deep<T: Lanes>(&self, whole: &Part<T>, slices: usize, work: Work) -> Result<()> {
        let Part { c, factors, .. } = *whole;
        let area = c.rows * c.cols;
        let size = whole.depth.len().div_ceil(slices);
        let slices = whole.depth.len().div_ceil(size);
        with_scratch(slices * area, |copies: &mut [T]| {
            let start = Grid::packed(copies, (slices * c.rows, c.cols));
            // SAFETY: each slice has its own copy, and afterwards this is the only task.
            unsafe {
                self.multiply_parts(slices, work, |slice| Part {
                    c: start.below(slice * c.rows),
                    factors: [T::ONE, T::ZERO],
                    depth: slice * size..whole.depth.end.min((slice + 1) * size),
                    ..whole.clone()
                })?;
                for (i, j) in (0..area).map(|k| (k / c.cols, k % c.cols)) {
                    let sum = (0..slices).map(|slice| start.get(slice * c.rows + i, j)).sum();
                    *c.address(i, j) = blended(factors, sum, || *c.address(i, j));
                }
            }
            Ok(())
        })
    }
}

impl<A: Simd, T: Lanes> Blas3<T> for Native<A> {
    fn gemm(
        &self,
        alpha: T,
        [a, b]: [Dense<'_, T>; 2],
        beta: T,
        c: DenseMut<'_, T>,
    ) -> Outcome<()> {
        const SMALL_AREA: usize = 96 * 96;
        const SLICE: usize = 2048;
        const TASK_WORK: usize = 1 << 18;
        let a = Grid::of(a)?;
        let bt = Grid::of(b)?.transposed();
        let c = Grid::of_mut(c)?;
        let factors = [alpha, beta];
        let (a, bt, c) = if c.strides.col == 1 { (a, bt, c) } else { (bt, a, c.transposed()) };
        match (c.rows, c.cols) {
            (_, 1) => self.matrix_times_vector(factors, a, bt, c),
            (1, _) => self.matrix_times_vector(factors, bt, a, c.transposed()),
            (m, n) => {
                let whole = Part { a, bt, c, factors, rows: 0..m, cols: 0..n, depth: 0..a.cols };
                let products = (m * n).saturating_mul(a.cols);
                if m * n <= SMALL_AREA && a.cols >= 2 * SLICE {
                    return Ok(self.multiply_deep(
                        &whole,
                        (a.cols / SLICE).min(64),
                        Work(products),
                    )?);
                }
                // Nearly square blocks pack the least, and a few for each thread even out their
                // speeds.
                let tasks = (products / TASK_WORK).clamp(1, 3 * self.team.width() - 2);
                let down =
                    ((tasks as f64 * m as f64 / n as f64).sqrt().round() as usize).clamp(1, tasks);
                let (height, width) = (
                    m.div_ceil(down).next_multiple_of(12),
                    n.div_ceil(tasks / down).next_multiple_of(32),
                );
                let across = n.div_ceil(width);
                let block = |task: usize| {
                    let (i, j) = (task / across * height, task % across * width);
                    Part { rows: i..m.min(i + height), cols: j..n.min(j + width), ..whole.clone() }
                };
                // SAFETY: the blocks do not overlap.
                unsafe { self.multiply_parts(m.div_ceil(height) * across, Work(products), block)? };
            }
        }
        Ok(())
    }
}
