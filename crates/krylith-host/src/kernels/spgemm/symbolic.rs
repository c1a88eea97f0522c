//! The columns of a product's rows, as unions of bit sets (Deveci, Trott and Rajamanickam, 2018).
//! Reading the bits in order gives sorted rows.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::mem::MaybeUninit;
use std::ops::Range;

use krylith_core::backend::{Disjoint, ThreadTeam, alloc};
use krylith_core::{Index, Result};
use pulp::Simd;

use super::table::{Table, grow};
use crate::kernels::crs::Crs;
use crate::kernels::new_rows::{accumulate, written};
use crate::simd::vectorized;

const BITS: usize = u64::BITS as usize;

/// A graph whose entries are words of 64 columns, each with the mask of those that are stored.
pub(super) struct Words<I> {
    offsets: Vec<I>,
    words: Vec<I>,
    masks: Vec<u64>,
}

impl<I: Index> Words<I> {
    pub(super) fn of(team: &(dyn ThreadTeam + 'static), b: Crs<'_, (), I>) -> Result<Self> {
        let word = |column: &I| column.to_usize() / BITS;
        let mut offsets = alloc::filled(team, b.rows() + 1, I::ZERO)?;
        let lengths = Disjoint::new(&mut offsets[1..]);
        b.share_rows(team, 1, &|rows| {
            // SAFETY: the ranges do not overlap.
            for (length, row) in unsafe { lengths.slice(rows.clone()) }.iter_mut().zip(rows) {
                let columns = b.columns_of(row);
                let changes =
                    columns.windows(2).filter(|pair| word(&pair[0]) != word(&pair[1])).count();
                *length = I::from_usize(changes + usize::from(!columns.is_empty()));
            }
        });
        accumulate((b.rows(), b.cols), &mut offsets)?;
        let count = offsets[b.rows()].to_usize();
        // SAFETY: ranges of rows share no words, and a row writes each of those that it counted.
        let (words, (masks, ())) = unsafe {
            written(count, |words| {
                written(count, |masks| {
                    b.share_rows(team, 1, &|rows| {
                        for row in rows {
                            let own = offsets[row].to_usize()..offsets[row + 1].to_usize();
                            let words = words.part(own.clone());
                            let masks = masks.part(own);
                            let (mut place, mut current, mut mask) = (usize::MAX, usize::MAX, 0);
                            for column in b.columns_of(row) {
                                let is_new = word(column) != current;
                                (place, current) =
                                    (place.wrapping_add(is_new.into()), word(column));
                                mask = (mask & u64::from(is_new).wrapping_sub(1))
                                    | 1 << (column.to_usize() % BITS);
                                words[place].write(I::from_usize(current));
                                masks[place].write(mask);
                            }
                        }
                    });
                    Ok(())
                })
            })?
        };
        Ok(Self { offsets, words, masks })
    }

    #[inline(always)]
    fn row(&self, k: I) -> (&[I], &[u64]) {
        let own = self.offsets[k.to_usize()].to_usize()..self.offsets[k.to_usize() + 1].to_usize();
        (&self.words[own.clone()], &self.masks[own])
    }

    /// Calls `emit` with each word of the rows `inner` and the union of its masks, in order. Its
    /// workspace is a cursor for each row.
    #[inline(never)]
    fn merge(&self, inner: &[I], emit: &mut dyn FnMut(usize, u64)) -> Result<()> {
        let extents = inner.iter().map(|k| [0, 1].map(|side| self.offsets[k.to_usize() + side]));
        let mut cursors = alloc::with_capacity(inner.len())?;
        cursors.extend(
            extents
                .filter(|[start, end]| start < end)
                .map(|[start, end]| Reverse((self.words[start.to_usize()], start, end))),
        );
        let mut cursors = BinaryHeap::from(cursors);
        let mut united = 0;
        while let Some(&Reverse((word, position, end))) = cursors.peek() {
            let next = position + I::ONE;
            match cursors.peek_mut() {
                Some(mut least) if next < end => {
                    *least = Reverse((self.words[next.to_usize()], next, end))
                }
                least => drop(least.map(PeekMut::pop)),
            }
            united |= self.masks[position.to_usize()];
            if cursors.peek().is_none_or(|Reverse(least)| least.0 != word) {
                emit(word.to_usize(), std::mem::take(&mut united));
            }
        }
        Ok(())
    }
}

/// One thread's bit sets, which are all zero between rows.
#[derive(Default)]
pub(super) struct Marks {
    masks: Vec<u64>,
    touched: Vec<usize>,
    table: Table,
}

impl Marks {
    /// Unites the rows `inner` of `b`, and calls `emit` with each word and its mask, which may be
    /// empty. The words rise if they are `SORTED`.
    #[inline(always)]
    fn unite<I: Index, const SORTED: bool>(
        &mut self,
        inner: &[I],
        b: &Words<I>,
        window: usize,
        mut emit: impl FnMut(usize, u64),
    ) -> Result<()> {
        let (mut low, mut high, mut terms) = (usize::MAX, 0, 0);
        for &k in inner {
            if let words @ [first, ..] = b.row(k).0 {
                (low, high, terms) = (
                    low.min(first.to_usize()),
                    high.max(words[words.len() - 1].to_usize()),
                    terms + words.len(),
                );
            }
        }
        let Some(span) = high.checked_sub(low).map(|gap| gap + 1) else { return Ok(()) };
        let Self { masks, touched, table } = self;
        // A word stands for many columns, so a small share of the window goes far.
        let window = window / 8;
        if span <= window.min(2 * terms) {
            // Reading the whole span costs less than noting which of its words are touched.
            grow(masks, span, 0)?;
            for (words, bits) in inner.iter().map(|&k| b.row(k)) {
                for (word, mask) in words.iter().zip(bits) {
                    // SAFETY: every word of these rows lies in the span.
                    unsafe { *masks.get_unchecked_mut(word.to_usize() - low) |= mask };
                }
            }
            for (mask, word) in masks[..span].iter_mut().zip(low..) {
                emit(word, std::mem::take(mask));
            }
            return Ok(());
        }
        let hashes = span > window;
        if hashes && Table::slots(terms) > window {
            return b.merge(inner, &mut emit);
        }
        grow(masks, if hashes { table.reset(terms)? } else { span }, 0)?;
        grow(touched, terms.min(span + 1), 0)?;
        let mut count = 0;
        for (words, bits) in inner.iter().map(|&k| b.row(k)) {
            for (word, mask) in words.iter().zip(bits) {
                let slot = if hashes { table.slot(word.to_usize()) } else { word.to_usize() - low };
                touched[count] = slot;
                count += usize::from(masks[slot] == 0);
                masks[slot] |= mask;
            }
        }
        let word = |slot: usize| if hashes { table.key(slot) } else { low + slot };
        if SORTED {
            touched[..count].sort_unstable_by_key(|&slot| word(slot));
        }
        for &slot in &touched[..count] {
            emit(word(slot), std::mem::take(&mut masks[slot]));
        }
        Ok(())
    }

    /// Finds the `lengths` of the product's rows from `first` on.
    #[inline(never)]
    pub(super) fn count<A: Simd, I: Index>(
        &mut self,
        simd: A,
        (a, b, words): (Crs<'_, (), I>, Crs<'_, (), I>, &Words<I>),
        window: usize,
        first: usize,
        lengths: &mut [I],
    ) -> Result<()> {
        vectorized!(simd, {
            for (length, row) in lengths.iter_mut().zip(first..) {
                let mut count = 0;
                match a.columns_of(row) {
                    [k] => count = b.columns_of(k.to_usize()).len(),
                    inner => self.unite::<I, false>(inner, words, window, |_, mask| {
                        count += mask.count_ones() as usize
                    })?,
                }
                *length = I::from_usize(count);
            }
            Ok(())
        })
    }

    /// Writes all the `columns` of some rows, which are as many as were counted.
    #[inline(never)]
    pub(super) fn list<A: Simd, I: Index>(
        &mut self,
        simd: A,
        (a, words): (Crs<'_, (), I>, &Words<I>),
        window: usize,
        rows: Range<usize>,
        columns: &mut [MaybeUninit<I>],
    ) -> Result<()> {
        /// A word's columns are written this many at a time, past its last, so that few words need
        /// a second turn.
        const BURST: usize = 4;
        vectorized!(simd, {
            let mut filled = 0;
            for row in rows {
                self.unite::<I, true>(
                    a.columns_of(row),
                    words,
                    window,
                    #[inline(always)]
                    |word, mut mask| {
                        while mask != 0 {
                            let room = &mut columns[filled..];
                            let count = (mask.count_ones() as usize).min(BURST);
                            let mut write = |slot: &mut MaybeUninit<I>| {
                                slot.write(I::from_usize(
                                    word * BITS + mask.trailing_zeros() as usize,
                                ));
                                mask &= mask.wrapping_sub(1);
                            };
                            match room.first_chunk_mut::<BURST>() {
                                Some(burst) => burst.iter_mut().for_each(&mut write),
                                None => room[..count].iter_mut().for_each(&mut write),
                            }
                            filled += count;
                        }
                    },
                )?;
            }
            assert_eq!(filled, columns.len());
            Ok(())
        })
    }
}
