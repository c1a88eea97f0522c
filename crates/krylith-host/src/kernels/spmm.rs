//! Products of a sparse matrix and dense ones.
//!
//! A row of `Y` is summed in registers, a panel of columns at a time. Its order depends on the row
//! and the panel alone, so the split changes no bits.

use std::ops::Range;

use krylith_core::backend::{
    CrsArgs, CrsArgsMut, Dense, DenseMut, Disjoint, Indices, Outcome, Spmm, ThreadTeam, Work, alloc,
};
use krylith_core::summation::{compensated, fold_runs_if, longest_run};
use krylith_core::{Index, Op};
use pulp::Simd;

use super::Native;
use super::by_columns::{Owners, for_owned};
use super::crs::{Crs, with_crs};
use super::dense::dot;
use super::long_columns::LongColumns;
use super::streaming::{Buffer, MAX_PIECE_BYTES, Stream};
use super::strided::{Grid, blended, scaled};
use super::strips::Strips;
use crate::simd::{CACHE_LINE, Lanes, Pack, Reuse, prefetch, prefetch_stream, vectorized};

/// `Y = α·op(A)·X + β·Y`, with operands whose shapes chain.
#[derive(Clone, Copy)]
struct Product<'a, T, I> {
    a: Crs<'a, T, I>,
    conjugates: bool,
    x: Grid<T>,
    y: Grid<T>,
    factors: [T; 2],
    /// Whether `Y` is only written, has no gaps, and is too large to stay in the caches.
    streams: bool,
}

/// More than this is assumed to fall out of the caches near a core.
const CACHED_BYTES: usize = 8 << 20;

#[inline(always)]
fn add_packs<A: Simd, T: Lanes, const N: usize>(
    mut sums: [Pack<A, T>; N],
    others: [Pack<A, T>; N],
) -> [Pack<A, T>; N] {
    for p in 0..N {
        sums[p] = sums[p] + others[p];
    }
    sums
}

impl<T: Lanes, I: Index> Product<'_, T, I> {
    /// Columns `first..first + PACKS·LANES` of the row of `Y` that is written at `to`. Unless the
    /// panel `IS_WHOLE`, it may be strided or short.
    ///
    /// # Safety
    ///
    /// No other task may have this row.
    #[inline(always)]
    unsafe fn panel<
        A: Simd,
        const PACKS: usize,
        const IS_WHOLE: bool,
        const PREFETCHES: bool,
        const SPLITS: bool,
    >(
        &self,
        simd: A,
        row: usize,
        first: usize,
        to: *mut T,
    ) -> usize {
        let (Self { a, x, y, .. }, lanes) = (self, Pack::<A, T>::LANES);
        let width = (PACKS * lanes).min(x.cols - first);
        let entries = a.entries(row..row + 1);
        let ahead = (32 * CACHE_LINE / size_of::<[Pack<A, T>; PACKS]>()).clamp(8, 16);
        let start = x.address(0, first);
        // A macro, because a closure called from three places might not be inlined.
        macro_rules! add {
            ($sums:ident, $k:expr) => {{
                let row_of_x = |k: usize| {
                    start.wrapping_add(a.columns.get_unchecked(k).to_usize() * x.strides.row)
                };
                if PREFETCHES {
                    let later = row_of_x(($k + ahead).min(a.nnz() - 1));
                    for line in 0..size_of::<[Pack<A, T>; PACKS]>() / CACHE_LINE + 1 {
                        prefetch(later.wrapping_byte_add(line * CACHE_LINE), Reuse::Likely);
                    }
                }
                let (from, value) = (row_of_x($k), *a.values.get_unchecked($k));
                let value = Pack::splat(
                    simd,
                    if T::IS_COMPLEX && self.conjugates { value.conj() } else { value },
                );
                for p in 0..PACKS {
                    let factor = match IS_WHOLE {
                        true => Pack::read(simd, from.add(p * lanes)),
                        false => Pack::from_fn(simd, |l| {
                            *from.add((p * lanes + l).min(width - 1) * x.strides.col)
                        }),
                    };
                    $sums[p] = value.mul_add(factor, $sums[p]);
                }
            }};
        }
        // SAFETY: entries exist, their columns are rows of `X`, and only the panel's first `width`
        // columns are reached.
        unsafe {
            let sums = fold_runs_if::<SPLITS, _>(
                entries,
                longest_run::<T>(),
                #[inline(always)]
                |run| {
                    let (mut sums, mut others) =
                        ([Pack::zero(simd); PACKS], [Pack::zero(simd); PACKS]);
                    let mut k = run.start;
                    // A narrow panel has too few sums to cover the latency of an addition.
                    if const { PACKS <= 4 } {
                        while k + 4 <= run.end {
                            add!(sums, k);
                            add!(others, k + 1);
                            add!(sums, k + 2);
                            add!(others, k + 3);
                            k += 4;
                        }
                    }
                    for k in k..run.end {
                        add!(sums, k);
                    }
                    if PACKS <= 4 { add_packs(sums, others) } else { sums }
                },
                add_packs,
            );
            let to = to.add(first * y.strides.col);
            #[expect(
                clippy::needless_range_loop,
                reason = "an iterator would be compiled again for each variant"
            )]
            for p in 0..PACKS {
                let sum = sums[p];
                if IS_WHOLE {
                    let to = to.add(p * lanes);
                    let result = match self.factors == [T::ONE, T::ZERO] {
                        true => sum,
                        false => Pack::from_fn(simd, |l| {
                            blended(self.factors, sum.lane(l), || *to.add(l))
                        }),
                    };
                    result.write(to);
                } else {
                    for l in 0..lanes.min(width.saturating_sub(p * lanes)) {
                        let to = to.add((p * lanes + l) * y.strides.col);
                        *to = blended(self.factors, sum.lane(l), || *to);
                    }
                }
            }
        }
        width
    }

    /// With `PREFETCHES`, the rows of `X` are fetched ahead. If it `SPLITS`, long rows are added in
    /// runs.
    ///
    /// # Safety
    ///
    /// No other task may have these rows.
    #[inline(always)]
    unsafe fn rows<A: Simd, const PREFETCHES: bool, const SPLITS: bool>(
        self,
        simd: A,
        rows: Range<usize>,
    ) {
        /// Few enough rows for their entries to stay in the cache between panels, and many enough
        /// to fill the lines of a column.
        const ROWS_OF_COLUMNS: usize = 256;
        let lanes = Pack::<A, T>::LANES;
        let cols = self.x.cols;
        // SAFETY: the caller's promise. A whole panel is only taken where it fits.
        unsafe {
            if !(self.x.has_whole_rows() && self.y.has_whole_rows()) {
                for start in rows.clone().step_by(ROWS_OF_COLUMNS) {
                    for first in (0..cols).step_by(lanes) {
                        for row in start..rows.end.min(start + ROWS_OF_COLUMNS) {
                            self.panel::<A, 1, false, false, SPLITS>(
                                simd,
                                row,
                                first,
                                self.y.address(row, 0),
                            );
                        }
                    }
                }
                return;
            }
            let mut buffer = Buffer::new();
            let mut stream =
                self.streams.then(|| Stream::new(&mut buffer, self.y.address(rows.start, 0)));
            for row in rows {
                let to = match &mut stream {
                    Some(stream) => stream.piece(cols),
                    None => self.y.address(row, 0),
                };
                let start = self.a.offsets[row].to_usize();
                let mut first = 0;
                prefetch_stream(self.a.values.as_ptr().add(start), 32);
                prefetch_stream(self.a.columns.as_ptr().add(start), 32);
                while first < cols {
                    first += match (cols - first) / lanes {
                        0 => self.panel::<A, 1, false, false, SPLITS>(simd, row, first, to),
                        1 => self.panel::<A, 1, true, PREFETCHES, SPLITS>(simd, row, first, to),
                        2 | 3 => self.panel::<A, 2, true, PREFETCHES, SPLITS>(simd, row, first, to),
                        4..8 => self.panel::<A, 4, true, PREFETCHES, SPLITS>(simd, row, first, to),
                        _ => self.panel::<A, 8, true, PREFETCHES, SPLITS>(simd, row, first, to),
                    };
                }
            }
            if let Some(stream) = stream {
                stream.finish();
            }
        }
    }

    /// The transposed product, in which each thread owns some rows of `Y`. If it `COMPENSATES`,
    /// `rests` has a zero for each element of `Y`.
    fn scatter<const COMPENSATES: bool>(&self, team: &dyn ThreadTeam, rests: &mut [T]) {
        let rests = Disjoint::new(rests);
        let Self { a, x, y, factors: [alpha, beta], .. } = self;
        let width = x.cols;
        let has_whole_rows = x.has_whole_rows() && y.has_whole_rows();
        // SAFETY: the columns of the entries that an owner visits are its own rows of `Y`, and
        // `A`'s rows are those of `X`.
        Owners::new(team, a).visit(team, Work(a.nnz().saturating_mul(width)), |owned| unsafe {
            for to in owned
                .clone()
                .flat_map(|i| (0..width).map(move |j| y.address(i, j)))
                .filter(|_| *beta != T::ONE)
            {
                *to = if *beta == T::ZERO { T::ZERO } else { scaled(*beta, *to) };
            }
            for_owned(a, &owned, |row, entries| {
                for (column, &value) in a.columns[entries.clone()].iter().zip(&a.values[entries]) {
                    let value = scaled(*alpha, if self.conjugates { value.conj() } else { value });
                    let from = x.address(row, 0);
                    let to = y.address(column.to_usize(), 0);
                    if COMPENSATES {
                        let first = column.to_usize() * width;
                        for (j, rest) in rests.slice(first..first + width).iter_mut().enumerate() {
                            let (to, term) =
                                (to.add(j * y.strides.col), value * *from.add(j * x.strides.col));
                            (*to, *rest) = compensated(*to, *rest + term);
                        }
                    } else if has_whole_rows {
                        let pairs = std::slice::from_raw_parts_mut(to, width)
                            .iter_mut()
                            .zip(std::slice::from_raw_parts(from, width));
                        pairs.for_each(|(to, &from)| *to += value * from);
                    } else {
                        (0..width).for_each(|j| {
                            *to.add(j * y.strides.col) += value * *from.add(j * x.strides.col)
                        });
                    }
                }
            });
        });
    }
}

/// Whether a sample of rows reaches, between neighbours, further than the caches do.
fn is_scattered<T, I: Index>(a: &Crs<'_, T, I>, row_bytes: usize) -> bool {
    const SAMPLES: usize = 64;
    let reach = |k: usize| {
        let near = &a.columns[k * a.nnz() / SAMPLES..];
        let near = &near[..near.len().min(32)];
        near.iter().max().zip(near.iter().min()).map_or(0, |(&high, &low)| (high - low).to_usize())
    };
    (0..SAMPLES).filter(|&k| reach(k).saturating_mul(row_bytes) > CACHED_BYTES).count()
        > SAMPLES / 4
}

impl<A: Simd> Native<A> {
    fn sample<T: Lanes, I: Index>(
        &self,
        factors: [T; 2],
        [a, b]: [Grid<T>; 2],
        c: Crs<'_, (), I>,
        values: &mut [T],
    ) {
        let simd = self.simd;
        let values = Disjoint::new(values);
        let b = b.transposed();
        // SAFETY: ranges of rows share no entries, and the graph has the shape of the product.
        c.share_rows(&*self.team, a.cols, &|rows| unsafe {
            vectorized!(simd, {
                for row in rows {
                    for (value, column) in
                        values.slice(c.entries(row..row + 1)).iter_mut().zip(c.columns_of(row))
                    {
                        *value = blended(
                            factors,
                            dot(simd, (a, row), (b, column.to_usize()), 0..a.cols),
                            || *value,
                        );
                    }
                }
            })
        });
    }
}

impl<A: Simd, T: Lanes> Spmm<T> for Native<A> {
    fn spmm(
        &self,
        alpha: T,
        (op, a): (Op, CrsArgs<'_, T>),
        x: Dense<'_, T>,
        beta: T,
        y: DenseMut<'_, T>,
    ) -> Outcome<()> {
        let (x, y) = (Grid::of(x)?, Grid::of_mut(y)?);
        let simd = self.simd;
        let conjugates = T::IS_COMPLEX && op.conjugates();
        let row_bytes = y.cols * size_of::<T>();
        let streams = beta == T::ZERO
            && y.rows * row_bytes > 4 * CACHED_BYTES
            && y.strides.row == y.cols
            && y.strides.col == 1
            && row_bytes <= MAX_PIECE_BYTES;
        let has_long_rows = a.longest_row() > longest_run::<T>();
        let has_long_columns = op.transposes() && LongColumns::of(&*self.team, a)?.is_some();
        with_crs!(a => {
            let strips = Strips::of(a.pattern(), row_bytes).filter(|_| x.has_whole_rows());
            let prefetches = strips.is_none() && x.rows * row_bytes > CACHED_BYTES && is_scattered(&a, row_bytes);
            let product = Product { a, conjugates, x, y, factors: [alpha, beta], streams };
            if T::IS_SINGLE && has_long_columns {
                product.scatter::<true>(&*self.team, &mut alloc::filled(&*self.team, y.rows * y.cols, T::ZERO)?);
            } else if op.transposes() {
                product.scatter::<false>(&*self.team, &mut []);
            } else {
                // SAFETY: the ranges do not overlap.
                let body = |rows: Range<usize>| unsafe {
                    if T::IS_SINGLE && has_long_rows {
                        vectorized!(simd, product.rows::<A, true, true>(simd, rows));
                    } else if prefetches {
                        vectorized!(simd, product.rows::<A, true, false>(simd, rows));
                    } else {
                        vectorized!(simd, product.rows::<A, false, false>(simd, rows));
                    }
                };
                match strips {
                    Some(strips) => strips.share_rows(&*self.team, &body),
                    None => a.share_rows(&*self.team, x.cols, &body),
                }
            }
        });
        Ok(())
    }

    fn sddmm(
        &self,
        alpha: T,
        [a, b]: [Dense<'_, T>; 2],
        beta: T,
        mut c: CrsArgsMut<'_, T>,
    ) -> Outcome<()> {
        let (graph, values) = c.parts();
        let operands = [Grid::of(a)?, Grid::of(b)?];
        let cols = b.shape().1;
        let values = values.host()?;
        match graph {
            Indices::I32 { offsets, ids } => self.sample(
                [alpha, beta],
                operands,
                Crs { cols, offsets: offsets.host()?, columns: ids.host()?, values: &[] },
                values,
            ),
            Indices::I64 { offsets, ids } => self.sample(
                [alpha, beta],
                operands,
                Crs { cols, offsets: offsets.host()?, columns: ids.host()?, values: &[] },
                values,
            ),
        }
        Ok(())
    }
}
