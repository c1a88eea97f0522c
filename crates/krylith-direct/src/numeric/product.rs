//! `C −= A·D·Bᵀ`, scattered into chosen rows and columns of `C`. Nearly all of a factorisation's
//! arithmetic is done here.
//!
//! `D·Bᵀ` is packed once. Then each tile of `A`'s rows is packed, multiplied in registers, and
//! subtracted straight from its places. An element is one chain of multiply-adds over the whole
//! inner dimension, so its bits do not depend on the tile that holds it.
//!
//! A complex `A` is read as a real matrix with twice the rows, and `B` with twice the columns.

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use krylith_core::algorithm::{Reuse, alloc, prefetch};
use krylith_core::{Result, Scalar};
use pulp::{Arch, Simd, WithSimd};

use super::block::{Block, BlockMut};
use super::pivots::Pivot;
use super::simd::{Lanes, mirror};
use crate::symbolic::MAX_WIDTH;

const CACHE_LINE: usize = 64;
/// The most registers down a tile, and its most real columns.
const TALLEST: usize = 3;
const WIDEST: usize = 8;
/// A last group with at most so many real columns is multiplied only that wide, to skip its padding.
const SHORT_GROUP: usize = 4;

type Register<T, S> = <<T as Scalar>::Real as Lanes>::Register<S>;

/// Room for the packed operands.
pub(super) struct Packed<T> {
    left: Vec<T>,
    right: Vec<T>,
}

impl<T: Scalar> Packed<T> {
    /// For panels of at most this `width`.
    pub(super) fn new(width: usize) -> Result<Self> {
        debug_assert!(width <= MAX_WIDTH);
        Ok(Self {
            left: alloc::repeated(T::ZERO, (TALLEST * width + 1) * CACHE_LINE / size_of::<T>())?,
            right: alloc::repeated(T::ZERO, width * (width + WIDEST))?,
        })
    }
}

pub(super) struct Product<'a, T> {
    pub(super) target: BlockMut<'a, T>,
    /// The target's row for each row of `left`, and its column for each row of `right`. Both rise.
    pub(super) rows: &'a [u32],
    pub(super) columns: &'a [u32],
    pub(super) left: Block<'a, T>,
    /// `D`, unless that is the identity.
    pub(super) middle: Option<&'a [Pivot<T>]>,
    pub(super) right: Block<'a, T>,
    /// Whether the product is with `Bᴴ`, and `D` is Hermitian.
    pub(super) conjugates: bool,
    /// Row `i` needs only its first `i + 1 + diagonal` columns. It may get more.
    pub(super) diagonal: usize,
    pub(super) packed: &'a mut Packed<T>,
}

impl<T: Scalar<Real: Lanes>> WithSimd for Product<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if S::REGISTER_COUNT >= 32 {
            self.in_tiles::<S, TALLEST, WIDEST>(simd)
        } else {
            // A 3×4 tile would need all 16 registers, and the compiler then spills an accumulator.
            self.in_tiles::<S, 2, 6>(simd)
        }
    }
}

impl<T: Scalar<Real: Lanes>> Product<'_, T> {
    const PARTS: usize = size_of::<T>() / size_of::<T::Real>();

    #[inline(never)]
    pub(super) fn subtract(self) {
        Arch::new().dispatch(self);
    }

    /// A tile has at most `M` registers down, and `N` real columns.
    #[inline(always)]
    fn in_tiles<S: Simd, const M: usize, const N: usize>(mut self, simd: S) {
        self.pack_right(N / Self::PARTS);
        let register = size_of::<Register<T, S>>();
        // Without SIMD, a complex element takes two registers.
        let tile_rows = M * register / size_of::<T>();
        for first in (0..self.rows.len()).step_by(tile_rows) {
            let len = tile_rows.min(self.rows.len() - first);
            match (len * size_of::<T>()).div_ceil(register) {
                1 => self.tile::<S, 1, N>(simd, first, len),
                2 if M > 2 => self.tile::<S, 2, N>(simd, first, len),
                _ => self.tile::<S, M, N>(simd, first, len),
            }
        }
    }

    /// Packs `D·Bᵀ` in groups of columns, each row by row. The last group is padded with zeros.
    #[inline(always)]
    fn pack_right(&mut self, group: usize) {
        let Self { right, middle, conjugates, .. } = *self;
        let groups = self.packed.right.chunks_exact_mut(group * right.width);
        for (first, packed) in (0..right.height).step_by(group).zip(groups) {
            let block = right.rows(first..right.height.min(first + group));
            for (p, row) in packed.chunks_exact_mut(group).enumerate() {
                let (column, factor) = (block.column(p), middle.map_or(T::ONE, |d| d[p].diagonal));
                // Reading all before writing any lets the compiler use one register.
                let mut elements = [T::ZERO; WIDEST];
                if column.len() == group {
                    elements[..group].copy_from_slice(&column[..group]);
                } else {
                    (0..group)
                        .for_each(|j| elements[j] = column.get(j).copied().unwrap_or(T::ZERO));
                }
                (0..group).for_each(|j| row[j] = factor * mirror(conjugates, elements[j]));
            }
            for (p, pivot) in middle.unwrap_or_default().iter().enumerate() {
                if pivot.below != T::ZERO {
                    for (j, (&one, &next)) in
                        block.column(p).iter().zip(block.column(p + 1)).enumerate()
                    {
                        packed[p * group + j] += mirror(conjugates, pivot.below * next);
                        packed[(p + 1) * group + j] += pivot.below * mirror(conjugates, one);
                    }
                }
            }
        }
    }

    /// Subtracts `len` rows of the product, which fill `M` registers.
    #[inline(always)]
    fn tile<S: Simd, const M: usize, const N: usize>(&mut self, simd: S, first: usize, len: usize) {
        let lanes = size_of::<Register<T, S>>() / size_of::<T::Real>();
        let left = self.left.rows(first..first + len);
        let room: &mut [T::Real] = cast_slice_mut(&mut self.packed.left);
        let skipped = room.as_ptr().addr().wrapping_neg() % CACHE_LINE / size_of::<T::Real>();
        let room: &mut [Register<T, S>] =
            cast_slice_mut(&mut room[skipped..][..left.width * M * lanes]);
        let tile = room.as_chunks_mut::<M>().0;
        for (p, registers) in tile.iter_mut().enumerate() {
            let column = cast_slice::<T, T::Real>(left.column(p));
            if column.len() == M * lanes {
                cast_slice_mut(registers).copy_from_slice(&column[..M * lanes]);
            } else {
                let (whole, last) = column.split_at((M - 1) * lanes);
                cast_slice_mut(&mut registers[..M - 1]).copy_from_slice(whole);
                registers[M - 1] = T::Real::load(simd, last);
            }
        }

        let rows = &self.rows[first..first + len];
        let needed = self.columns.len().min(first + len + self.diagonal);
        let groups = cast_slice::<T, T::Real>(&self.packed.right)
            .as_chunks::<N>()
            .0
            .chunks_exact(left.width);
        // The next tile's columns lie too far apart for the processor to foresee them.
        let next = self.left.rows(first + len..self.left.height);
        let mut unfetched = 0..if next.height > 0 { next.width } else { 0 };
        let fetches = next.width.div_ceil(needed.div_ceil(N / Self::PARTS));
        for (columns, group) in self.columns[..needed].chunks(N / Self::PARTS).zip(groups) {
            for start in unfetched.by_ref().take(fetches).map(|p| next.column(p).as_ptr()) {
                for line in 0..=size_of::<[Register<T, S>; M]>() / CACHE_LINE {
                    prefetch(start.wrapping_byte_add(line * CACHE_LINE), Reuse::Later);
                }
            }
            let sums = match columns.len() * Self::PARTS {
                ..=SHORT_GROUP => multiply::<T::Real, S, M, N>(simd, tile, group, SHORT_GROUP),
                _ => multiply::<T::Real, S, M, N>(simd, tile, group, N),
            };
            let run = (lanes / Self::PARTS).max(1);
            scatter(
                &mut self.target,
                [rows, columns],
                run,
                cast_slice(sums.as_flattened()),
                M * lanes,
            );
        }
    }
}

/// The first `columns` of the product of a packed tile and a packed group.
#[inline(always)]
fn multiply<R: Lanes, S: Simd, const M: usize, const N: usize>(
    simd: S,
    tile: &[[R::Register<S>; M]],
    group: &[[R; N]],
    columns: usize,
) -> [[R::Register<S>; M]; N] {
    let mut sums = [[R::Register::<S>::zeroed(); M]; N];
    for (a, b) in tile.iter().zip(group) {
        for j in 0..columns {
            let b = R::splat(simd, b[j]);
            for i in 0..M {
                sums[j][i] = R::mul_add(simd, [a[i], b, sums[j][i]]);
            }
        }
    }
    sums
}

/// Subtracts the real columns of a tile, each `stride` long. Every `run` rows are one register, and
/// are subtracted as one where they are consecutive in the target.
#[inline(always)]
fn scatter<T: Scalar>(
    target: &mut BlockMut<'_, T>,
    [rows, columns]: [&[u32]; 2],
    run: usize,
    sums: &[T::Real],
    stride: usize,
) {
    let parts = size_of::<T>() / size_of::<T::Real>();
    for (first, rows) in (0..).step_by(run).zip(rows.chunks(run)) {
        let is_run = rows.len() == run && rows[run - 1] as usize - rows[0] as usize == run - 1;
        for (j, &column) in columns.iter().enumerate() {
            let part = |k: usize| &sums[(parts * j + k) * stride + parts * first..][..parts * run];
            let (re, im) = (part(0), part(parts - 1));
            let element = |i: usize| match T::IS_COMPLEX {
                true => T::from_parts(re[2 * i] - im[2 * i + 1], re[2 * i + 1] + im[2 * i]),
                false => T::from_real(re[i]),
            };
            let column = target.column_mut(column as usize);
            if is_run {
                let places = &mut column[rows[0] as usize..][..run];
                (0..run).for_each(|i| places[i] -= element(i));
            } else {
                (0..run).zip(rows).for_each(|(i, &row)| column[row as usize] -= element(i));
            }
        }
    }
}
