//! oneMKL owns the matrices that it makes, so each is sorted and copied out.

use std::ptr::null;

use krylith_core::backend::{Made, NewGraph, Outcome, alloc};
use krylith_core::{Index, Layout, Result, Scalar, ensure};

use super::api::{Matrix, Routines, ZERO_BASED, layout_code};

/// The arrays of a matrix that oneMKL has made.
pub(super) struct Exported<'a, T, I> {
    shape: (usize, usize),
    /// Those of the rows.
    pub(super) ends: &'a [I],
    pub(super) columns: &'a [I],
    pub(super) values: &'a [T],
}

/// # Safety
///
/// Unless `len` is zero, the address must be that of so many elements.
pub(super) unsafe fn slice<'a, E>(start: *const E, len: usize) -> &'a [E] {
    // SAFETY: the caller's promise.
    if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, len) } }
}

impl<T: Scalar, I: Index> Routines<T, I> {
    /// The arrays of a matrix in row storage, or of one whose blocks have the order given.
    pub(super) fn sorted<'a>(
        &self,
        made: &'a mut Matrix,
        blocks: Option<usize>,
    ) -> Result<Exported<'a, T, I>> {
        let mut base = 0;
        let [mut rows, mut cols, mut order] = [I::ONE; 3];
        let mut values = null();
        let [mut starts, mut ends, mut columns] = [null(); 3];
        let mut layout = layout_code(Layout::RowMajor);
        // SAFETY: the handle owns its arrays, and stays borrowed. Its entries run to the end of the
        // last row.
        unsafe {
            self.call("order", || (self.order)(made.handle))?;
            let a = made.handle;
            let (m, n) = (&raw mut rows, &raw mut cols);
            let (from, to, ids) = (&raw mut starts, &raw mut ends, &raw mut columns);
            self.call("export", || match blocks {
                None => (self.export)(a, &mut base, m, n, from, to, ids, &mut values),
                Some(_) => (self.export_bsr)(
                    a,
                    &mut base,
                    &mut layout,
                    m,
                    n,
                    &mut order,
                    from,
                    to,
                    ids,
                    &mut values,
                ),
            })?;
            let [starts, ends] = [starts, ends].map(|array| slice(array, rows.to_usize()));
            let has_no_gaps = starts.iter().eq([I::ZERO].iter().chain(ends).take(starts.len()));
            ensure!(
                base == ZERO_BASED && has_no_gaps,
                Vendor,
                "oneMKL made a matrix with gaps between its rows"
            );
            let entries = ends.last().map_or(0, |end| end.to_usize());
            let order = order.to_usize();
            ensure!(
                (order, layout) == (blocks.unwrap_or(1), layout_code(Layout::RowMajor)),
                Vendor,
                "oneMKL made blocks of another order or layout than it was asked for"
            );
            let (columns, values) =
                (slice(columns, entries), slice(values, entries * order * order));
            Ok(Exported { shape: (rows.to_usize(), cols.to_usize()), ends, columns, values })
        }
    }

    pub(super) fn graph(
        &self,
        Exported { shape, ends, columns, .. }: &Exported<'_, T, I>,
    ) -> Result<NewGraph<I>> {
        let team = self.mkl.team();
        let offsets = alloc::from_fn(team, ends.len() + 1, |i| {
            i.checked_sub(1).map_or(I::ZERO, |row| ends[row])
        })?;
        Ok(NewGraph::unchecked(*shape, offsets, alloc::copied(team, columns)?))
    }

    pub(super) fn copied(&self, made: Matrix) -> Outcome<Made<I, T>> {
        self.copied_as(made, None)
    }

    pub(super) fn copied_as(&self, mut made: Matrix, blocks: Option<usize>) -> Outcome<Made<I, T>> {
        let arrays = self.sorted(&mut made, blocks)?;
        Ok((self.graph(&arrays)?, alloc::copied(self.mkl.team(), arrays.values)?.into()))
    }
}
