//! The checks that establish a graph's invariant. Unchecked kernels rest on them.

use crate::backend::{Blocks, ThreadTeam, Work, alloc};
use crate::index::ensure_fits;
use crate::{Base, Index, Result, SourceIndex, bail, ensure};

/// The first of `0..len` for which `is_bad` holds. `work` is the cost of the whole search.
pub(crate) fn first_bad(
    team: &(dyn ThreadTeam + 'static),
    len: usize,
    work: usize,
    is_bad: impl Fn(usize) -> bool + Sync,
) -> Option<usize> {
    let blocks = Blocks::new(len);
    team.reduce(blocks.count(), Work(work), |b| blocks.range(b).find(|&i| is_bad(i)), Option::or)?
}

/// Checks that there are `rows + 1` offsets which rise from `base` to `entries + base`.
pub(crate) fn offsets<J: SourceIndex>(
    team: &(dyn ThreadTeam + 'static),
    rows: usize,
    base: Base,
    offsets: &[J],
    entries: usize,
) -> Result<()> {
    let found = offsets.len();
    let base = base as usize;
    ensure!(
        found.checked_sub(1) == Some(rows),
        Structure,
        "{found} offsets were given for {rows} rows; there must be one more offset than rows"
    );
    let (first, last) = (offsets[0], offsets[rows]);
    let hint =
        if first.to_usize() == 1 { "; import one-based arrays with `Base::One`" } else { "" };
    ensure!(first.to_usize() == base, Structure, "the first offset is {first}, not {base}{hint}");
    if let Some(row) = first_bad(team, rows, rows, |row| offsets[row] > offsets[row + 1]) {
        bail!(
            Structure,
            "the offsets fall from {} to {} at row {row}",
            offsets[row],
            offsets[row + 1]
        );
    }
    ensure!(
        last.to_usize() == entries + base,
        Structure,
        "the last offset is {last}, but {entries} columns were given"
    );
    Ok(())
}

/// Checks zero-based arrays for the whole invariant: offsets that rise, and columns that are in
/// range and strictly increasing within each row.
pub(super) fn graph<I: Index, J: SourceIndex>(
    team: &(dyn ThreadTeam + 'static),
    (rows, cols): (usize, usize),
    row_offsets: &[J],
    columns: &[J],
) -> Result<()> {
    ensure_fits::<I>((rows, cols), columns.len())?;
    offsets(team, rows, Base::Zero, row_offsets, columns.len())?;
    let row = |i: usize| &columns[row_offsets[i].to_usize()..row_offsets[i + 1].to_usize()];
    let outside = |column: &J| column.to_usize() >= cols;
    let is_bad = |i| {
        let row = row(i);
        !row.is_sorted_by(|a, b| a < b) || row.first().into_iter().chain(row.last()).any(outside)
    };
    let Some(i) = first_bad(team, rows, columns.len(), is_bad) else { return Ok(()) };
    if let Some(column) = row(i).iter().find(|column| outside(column)) {
        bail!(Structure, "row {i} has column {column}, outside the {cols} columns");
    }
    bail!(
        Structure,
        "the columns of row {i} are unsorted or repeated; `CrsMatrix::from_unsorted` sorts and sums them"
    )
}

/// The most entries in any row, given valid offsets.
pub(super) fn longest_row<I: Index>(team: &(dyn ThreadTeam + 'static), offsets: &[I]) -> usize {
    let blocks = Blocks::new(offsets.len() - 1);
    let longest = |block| {
        let rows = blocks.range(block);
        let ends = offsets[rows.start..=rows.end].windows(2);
        ends.fold(0, |longest, ends| longest.max(ends[1].to_usize() - ends[0].to_usize()))
    };
    team.reduce(blocks.count(), Work(offsets.len()), longest, usize::max).unwrap_or(0)
}

/// Validated indices as type `I`, in the same allocation when the widths agree.
pub(super) fn adopt<I: Index, J: SourceIndex>(
    team: &(dyn ThreadTeam + 'static),
    indices: Vec<J>,
) -> Result<Vec<I>> {
    if (size_of::<I>(), align_of::<I>()) == (size_of::<J>(), align_of::<J>()) {
        return Ok(bytemuck::cast_vec(indices));
    }
    alloc::from_fn(team, indices.len(), |k| I::from_usize(indices[k].to_usize()))
}
