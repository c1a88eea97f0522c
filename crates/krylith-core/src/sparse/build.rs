//! What every operation needs that makes a graph on the space.

use crate::backend::Indices;
use crate::backend::{Buffer, CrsValues, GraphArgs, NativeOnly, NewGraph, Span};
use crate::index::ensure_fits;
use crate::kernel::{Atomic, Max, Segments, Sum, parallel_for, parallel_reduce};
use crate::{
    AsVectorMut, CrsGraph, CrsMatrix, Element, Index, Result, Scalar, Space, Vector, VectorRef,
    array, ensure, kernel,
};

/// How many of the sorted `items` are less than `bound`.
#[kernel::function]
pub fn count_below<I: Index>(items: &[I], bound: usize) -> usize {
    let mut low = 0;
    let mut high = items.len();
    while low < high {
        let middle = low + (high - low) / 2;
        if items[middle].to_usize() < bound { low = middle + 1 } else { high = middle }
    }
    low
}

/// The place of `wanted` among the sorted `items`, or their number if it is not there.
#[kernel::function]
pub fn find<I: Index>(items: &[I], wanted: usize) -> usize {
    let place = count_below(items, wanted);
    if place < items.len() && items[place].to_usize() == wanted { place } else { items.len() }
}

#[kernel]
fn as_count<I: Index>(_: usize, length: &I) -> (u64, usize) {
    (length.to_usize() as u64, length.to_usize())
}

/// If the row is checked, and is not a rising list of columns below `cols`, this is the largest
/// `usize`.
#[kernel]
fn row_length<I: Index>(
    i: usize,
    offsets: &[I],
    columns: &[I],
    cols: usize,
    checks: bool,
) -> usize {
    let (start, end) = (offsets[i].to_usize(), offsets[i + 1].to_usize());
    if checks {
        let is_last = i + 2 == offsets.len();
        if start > end
            || end > columns.len()
            || (i == 0 && start > 0)
            || (is_last && end < columns.len())
        {
            return usize::MAX;
        }
        for k in start..end {
            if columns[k].to_usize() >= cols || (k > start && columns[k] <= columns[k - 1]) {
                return usize::MAX;
            }
        }
    }
    end - start
}

#[kernel]
fn own_position<I: Index>(k: usize, position: &mut I) {
    *position = I::from_usize(k);
}

#[kernel]
fn pick<I: Index>(_: usize, picked: &mut I, position: &I, from: &[I]) {
    *picked = from[position.to_usize()];
}

#[kernel]
fn first_of_key<I: Index>(key: usize, bound: &mut I, sorted: &[I]) {
    *bound = I::from_usize(count_below(sorted, key));
}

/// How many of the `sorted` keys are below each of `0..=count`: the offsets of their runs.
pub fn bounds_of_keys<S: Space, I: Index>(
    sorted: VectorRef<'_, S, I>,
    count: usize,
) -> Result<Vector<S, I>> {
    let mut bounds = Vector::zeros(sorted.space, count + 1)?;
    let each = first_of_key(&mut bounds, sorted).label("find segments");
    parallel_for(sorted.space, count + 1, each).map(|()| bounds)
}

#[kernel]
fn count_key<I: Index>(_: usize, key: &I, counts: &[Atomic<I>]) {
    counts[key.to_usize()].add(I::ONE);
}

/// How often each of `0..count` occurs among the `keys`.
pub fn count_keys<S: Space, I: Index>(
    keys: VectorRef<'_, S, I>,
    count: usize,
) -> Result<Vector<S, I>> {
    let mut counts = Vector::zeros(keys.space, count)?;
    let each = count_key(keys, &mut counts).label("count keys");
    parallel_for(keys.space, keys.len(), each).map(|()| counts)
}

/// `[0, 1, …, len − 1]`.
pub fn positions<S: Space, I: Index>(space: &S, len: usize) -> Result<Vector<S, I>> {
    let mut all = Vector::zeros(space, len)?;
    parallel_for(space, len, own_position(&mut all).label("positions")).map(|()| all)
}

/// `[from[positions[0]], from[positions[1]], …]`.
pub fn picked<S: Space, I: Index>(
    from: VectorRef<'_, S, I>,
    positions: VectorRef<'_, S, I>,
) -> Result<Vector<S, I>> {
    let mut all = Vector::zeros(from.space, positions.len())?;
    parallel_for(from.space, all.len(), pick(&mut all, positions, from).label("gather"))
        .map(|()| all)
}

/// Sums lists of `values` into `output`, as [`CrsValues::gather_sums`] does.
///
/// # Safety
///
/// There must be a list for each output, of positions within `values`, all in the output's memory.
pub(crate) unsafe fn gather_sums<S: Space, T: Scalar, I: Index>(
    (offsets, positions): (Option<Span<'_, I>>, Span<'_, I>),
    values: Span<'_, T>,
    output: &mut impl AsVectorMut<S, T>,
) -> Result<()> {
    let lists = Indices::new(offsets.unwrap_or(Span::empty()), positions);
    let mut output = output.view_mut();
    output.space.backend().dispatch::<dyn CrsValues<T>, _>(NativeOnly("gather"), |provider| {
        provider.gather_sums(lists, values, output.span.reborrow())
    })
}

impl<S: Space, I: Index> CrsGraph<S, I> {
    /// Takes over what one of `space`'s providers has made.
    pub(crate) fn adopt(space: &S, graph: NewGraph<I>) -> Result<Self> {
        let longest_row = match graph.longest_row {
            Some(known) => known,
            None => check_graph(space, graph.args())?,
        };
        Ok(Self::from_buffers(space, graph.shape, longest_row, graph.arrays))
    }
}

/// The longest row of a graph that a vendor's library has made, or an error if it is not valid.
fn check_graph<S: Space, I: Index>(space: &S, graph: GraphArgs<'_, I>) -> Result<usize> {
    let (rows, cols) = graph.shape;
    let [offsets, columns] = [graph.offsets, graph.columns].map(|span| VectorRef::new(space, span));
    let lengths = row_length(offsets, columns, cols, true).label("check graph");
    let longest = if offsets.len() == rows + 1 {
        parallel_reduce(space, rows, Max, lengths)?
    } else {
        usize::MAX
    };
    ensure!(
        longest != usize::MAX,
        Vendor,
        "a vendor's library made a matrix whose rows are not sorted or not in range; turn it off"
    );
    Ok(longest)
}

/// The graph with no entries.
pub(crate) fn empty_graph<S: Space, I: Index>(
    space: &S,
    shape: (usize, usize),
) -> Result<CrsGraph<S, I>> {
    let [offsets, columns] = [shape.0 + 1, 0].map(|len| Buffer::zeros(space.backend(), len));
    // SAFETY: every row is empty.
    CrsGraph::adopt(space, unsafe { NewGraph::new(shape, offsets?, columns?, 0) })
}

/// The graph whose row `i` has the one entry `columns[i]`. The host does not wait for it.
///
/// # Safety
///
/// The columns must be below `cols`, and the index type must be able to count rows and columns.
pub unsafe fn one_entry_a_row<S: Space, I: Index>(
    columns: Vector<S, I>,
    cols: usize,
) -> Result<CrsGraph<S, I>> {
    let (space, rows) = (columns.space().clone(), columns.len());
    let offsets = positions(&space, rows + 1)?.into_buffer();
    // SAFETY: the caller's promise.
    let graph = unsafe { NewGraph::new((rows, cols), offsets, columns.into_buffer(), rows.min(1)) };
    CrsGraph::adopt(&space, graph)
}

/// Where the rows of a matrix will start, before it has columns.
#[expect(missing_debug_implementations, reason = "it lasts for part of one call")]
pub struct Rows<S, I> {
    shape: (usize, usize),
    offsets: Vector<S, I>,
    entries: usize,
    /// Absent if the rows have not been measured.
    longest_row: Option<usize>,
}

impl<S: Space, I: Index> Rows<S, I> {
    /// Calls `measure` on a zero for each row, which it makes the row's length.
    ///
    /// # Safety
    ///
    /// No length may be negative.
    pub unsafe fn measured(
        space: &S,
        shape: (usize, usize),
        measure: impl FnOnce(&mut Vector<S, I>) -> Result<()>,
    ) -> Result<Self> {
        ensure_fits::<I>(shape, 0)?;
        let mut lengths = Vector::zeros(space, shape.0 + 1)?;
        measure(&mut lengths)?;
        let each = as_count(&lengths).label("count entries");
        let totals = parallel_reduce(space, shape.0, (Sum, Max), each)?;
        // SAFETY: the caller's promise, and these are the lengths' totals.
        unsafe { Self::of_lengths(shape, lengths, totals) }
    }

    /// Takes the rows' lengths and one more element, whose sum and maximum are known. The host does
    /// not wait.
    ///
    /// # Safety
    ///
    /// No length may be negative or exceed `longest_row`, and their sum must be `entries`.
    pub unsafe fn of_lengths(
        shape: (usize, usize),
        lengths: Vector<S, I>,
        (entries, longest_row): (u64, usize),
    ) -> Result<Self> {
        let entries = usize::try_from(entries).unwrap_or(usize::MAX);
        ensure_fits::<I>(shape, entries)?;
        let mut offsets = lengths;
        array::exclusive_scan(&mut offsets)?;
        Ok(Self { shape, offsets, entries, longest_row: Some(longest_row) })
    }

    /// Takes offsets that are known.
    ///
    /// # Safety
    ///
    /// There must be an offset for each row and one more, rising from zero to `entries`.
    pub unsafe fn new(shape: (usize, usize), offsets: Vector<S, I>, entries: usize) -> Self {
        Self { shape, offsets, entries, longest_row: None }
    }

    /// Where each row starts, and then where the last one ends.
    pub fn offsets(&self) -> &Vector<S, I> {
        &self.offsets
    }

    /// A zero for each entry.
    pub fn zeros<E: Element>(&self) -> Result<Vector<S, E>> {
        Vector::zeros(self.offsets.space(), self.entries)
    }

    /// The result of [`Self::zeros`], cut into the rows from `first` on.
    pub fn cut<'a, E: Element>(
        &'a self,
        first: usize,
        elements: &'a mut Vector<S, E>,
    ) -> Result<Segments<'a, S, E>> {
        assert!(first <= self.shape.0 && elements.len() == self.entries);
        // SAFETY: the offsets rise to the number of entries.
        Ok(unsafe { Segments::valid(self.offsets.slice(first..)?, elements.view_mut()) })
    }

    /// The graph with these columns, which are the result of [`Self::zeros`].
    ///
    /// # Safety
    ///
    /// Each row's columns must be in range, and rise.
    pub unsafe fn into_graph(self, columns: Vector<S, I>) -> Result<CrsGraph<S, I>> {
        let space = columns.space().clone();
        let longest = match self.longest_row {
            Some(known) => known,
            None => {
                let lengths = row_length(&self.offsets, &columns, 0, false).label("longest row");
                parallel_reduce(&space, self.shape.0, Max, lengths)?
            }
        };
        // SAFETY: the caller's promise.
        let graph = unsafe {
            NewGraph::new(self.shape, self.offsets.into_buffer(), columns.into_buffer(), longest)
        };
        CrsGraph::adopt(&space, graph)
    }

    /// Makes the matrix, with the values that `fill` writes.
    ///
    /// # Safety
    ///
    /// As for [`Self::into_graph`].
    pub unsafe fn into_matrix<T: Scalar>(
        self,
        columns: Vector<S, I>,
        values: Vector<S, T>,
    ) -> Result<CrsMatrix<S, T, I>> {
        // SAFETY: the caller's promise.
        CrsMatrix::new(unsafe { self.into_graph(columns)? }, values)
    }
}
