//! Turning the rows below a factorised diagonal block into rows of the factor.

use krylith_core::Scalar;

use super::block::{Block, BlockMut};
use super::pivots::{Inverse, Pivot};
use super::product::{Packed, Product};
use super::simd::{Lanes, mirror, subtract_multiple, vectorized};
use crate::scaling::size;

/// So many rows are finished at a time, while they stay in the cache.
const ROWS: usize = 192;
/// Narrower triangles are not halved.
const NARROW: usize = 8;

static IN_PLACE: [u32; ROWS] = {
    let (mut places, mut k) = ([0; ROWS], 0);
    while k < ROWS {
        places[k] = k as u32;
        k += 1;
    }
    places
};

pub(super) struct Triangle<'a, T> {
    /// Below its diagonal it has the transpose of the block's unit upper triangle.
    pub(super) transposed: Block<'a, T>,
    pub(super) pivots: &'a [Pivot<T>],
    pub(super) conjugates: bool,
    /// Whether tiny entries become zero. In single precision their products would be subnormal,
    /// which many processors compute a hundred times as slowly.
    pub(super) flushes: bool,
}

impl<T: Scalar<Real: Lanes>> Triangle<'_, T> {
    /// `X ← X·U⁻¹·D⁻¹`, after the pivots' exchanges of its columns if it `exchanges`.
    pub(super) fn divide(&self, mut x: BlockMut<'_, T>, exchanges: bool, packed: &mut Packed<T>) {
        let height = x.view().height;
        for first in (0..height).step_by(ROWS) {
            let mut x = x.rows_mut(first..height.min(first + ROWS));
            for (k, pivot) in self.pivots.iter().enumerate().filter(|_| exchanges) {
                if usize::from(pivot.exchange) != k {
                    let [one, other] = x.pair_mut([k, pivot.exchange.into()]);
                    one.swap_with_slice(other);
                }
            }
            self.substitute(&mut x, self.transposed, packed);
            vectorized!(self.divide_by_pivots(&mut x));
            if self.flushes {
                vectorized!(flush(&mut x));
            }
        }
    }

    fn substitute(&self, x: &mut BlockMut<'_, T>, triangle: Block<'_, T>, packed: &mut Packed<T>) {
        let width = triangle.width;
        if width <= NARROW {
            return vectorized!(for j in 1..width {
                for p in 0..j {
                    let [known, column] = x.pair_mut([p, j]);
                    subtract_multiple(
                        column,
                        mirror(self.conjugates, triangle.column(p)[j]),
                        known,
                    );
                }
            });
        }
        let half = (width / 2).next_multiple_of(NARROW);
        let [mut left, mut right] = x.split(half);
        self.substitute(&mut left, triangle.rows(0..half).columns(0..half), packed);
        let height = left.view().height;
        Product {
            target: right.rows_mut(0..height),
            rows: &IN_PLACE[..height],
            columns: &IN_PLACE[..width - half],
            left: left.view(),
            middle: None,
            right: triangle.rows(half..width).columns(0..half),
            conjugates: self.conjugates,
            diagonal: width,
            packed,
        }
        .subtract();
        self.substitute(&mut right, triangle.rows(half..width).columns(half..width), packed);
    }

    #[inline(always)]
    fn divide_by_pivots(&self, x: &mut BlockMut<'_, T>) {
        let mut k = 0;
        while k < self.pivots.len() {
            let (inverse, order) = Pivot::invert(&self.pivots[k..], self.conjugates);
            match inverse {
                Inverse::Single(inverse) => x.column_mut(k).iter_mut().for_each(|x| *x *= inverse),
                Inverse::Pair([upper, lower]) => {
                    let [one, next] = x.pair_mut([k, k + 1]);
                    for (x, y) in one.iter_mut().zip(next) {
                        (*x, *y) = (*x * upper[0] + *y * lower[0], *x * upper[1] + *y * lower[1]);
                    }
                }
            }
            k += order;
        }
    }
}

#[inline(always)]
fn flush<T: Scalar>(x: &mut BlockMut<'_, T>) {
    let tiny = T::Real::from_f64(1e-15);
    for j in 0..x.view().width {
        x.column_mut(j).iter_mut().for_each(|x| *x = if size(*x) < tiny { T::ZERO } else { *x });
    }
}
