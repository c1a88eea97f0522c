//! Patterns that follow from eliminating the rows in turn, on the host: by level of fill (Watts,
//! 1981), and by threshold (Saad, 1994).

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use krylith_core::algorithm::{HostCrs, alloc, ensure_fits};
use krylith_core::{CrsGraph, CrsRef, Index, Real, Result, Scalar, Space};

/// What an elimination keeps of each entry, and which entries it keeps.
trait Rule<T> {
    type Entry: Copy + Send + Sync;

    /// Starts on a row with these values.
    fn begin(&mut self, _values: &[T]) {}

    fn of_matrix(&self, value: T) -> Self::Entry;

    /// The multiplier that an entry left of the diagonal gives, unless it is dropped.
    fn multiplier(&self, entry: Self::Entry, pivot: Self::Entry) -> Option<Self::Entry>;

    /// An entry, present or not, less the product of a multiplier and one of `U`.
    fn update(&self, entry: Option<Self::Entry>, product: [Self::Entry; 2]) -> Option<Self::Entry>;

    /// Drops what it will from one side of the diagonal.
    fn thin(&self, _entries: &mut Vec<(usize, Self::Entry)>) {}

    /// What later rows divide by.
    fn pivot(&self, diagonal: Self::Entry) -> Self::Entry {
        diagonal
    }
}

/// An entry's level is the number of eliminations on the shortest path to it.
struct Level(usize);

impl<T> Rule<T> for Level {
    type Entry = usize;

    fn of_matrix(&self, _: T) -> usize {
        0
    }

    fn multiplier(&self, level: usize, _: usize) -> Option<usize> {
        (level < self.0).then_some(level)
    }

    fn update(&self, level: Option<usize>, [left, above]: [usize; 2]) -> Option<usize> {
        Some(level.unwrap_or(usize::MAX).min(left + above + 1)).filter(|&level| level <= self.0)
    }
}

struct Threshold {
    drop: f64,
    fill: f64,
    mean_length: f64,
    /// Of the current row.
    norm: f64,
    room: usize,
}

fn size<T: Scalar>(value: T) -> f64 {
    value.abs().to_f64()
}

impl<T: Scalar> Rule<T> for Threshold {
    type Entry = T;

    fn begin(&mut self, values: &[T]) {
        self.norm = values.iter().copied().map(size).fold(0.0, f64::max);
        self.room = (self.fill * self.mean_length.max(values.len() as f64) / 2.0).ceil() as usize;
    }

    fn of_matrix(&self, value: T) -> T {
        value
    }

    fn multiplier(&self, value: T, pivot: T) -> Option<T> {
        (size(value) > self.drop * self.norm).then(|| value.quotient(pivot))
    }

    fn update(&self, value: Option<T>, [left, above]: [T; 2]) -> Option<T> {
        Some(value.unwrap_or(T::ZERO) - left * above)
    }

    fn thin(&self, entries: &mut Vec<(usize, T)>) {
        entries.retain(|entry| size(entry.1) > self.drop * self.norm);
        if entries.len() > self.room {
            entries.select_nth_unstable_by(self.room, |a, b| {
                size(b.1).total_cmp(&size(a.1)).then(a.0.cmp(&b.0))
            });
            entries.truncate(self.room);
        }
    }

    fn pivot(&self, diagonal: T) -> T {
        if diagonal == T::ZERO { T::from_f64((self.drop + 1e-4) * self.norm) } else { diagonal }
    }
}

/// The offsets and columns of the factors of a matrix that stores its whole diagonal.
fn eliminate<T: Scalar, I: Index, R: Rule<T>>(
    a: &HostCrs<'_, T, I>,
    mut rule: R,
) -> Result<[Vec<I>; 2]> {
    let n = a.shape().0;
    let mut offsets = alloc::with_capacity(n + 1)?;
    let mut columns = Vec::new();
    // The rows of `U`, each with its pivot first.
    let mut upper_offsets = alloc::with_capacity::<usize>(n + 1)?;
    let mut upper = Vec::<(I, R::Entry)>::new();
    // The current row by column, which is all `None` between rows, and the columns on either side
    // of its diagonal.
    let mut row = alloc::with_capacity::<Option<R::Entry>>(n)?;
    let (mut pending, mut beyond) = (BinaryHeap::new(), Vec::new());
    let (mut left, mut right) = (Vec::new(), Vec::new());
    row.resize(n, None);
    offsets.push(I::ZERO);
    upper_offsets.push(0);
    for i in 0..n {
        rule.begin(a.row(i).values());
        for (j, value) in a.row(i).iter() {
            row[j] = Some(rule.of_matrix(value));
            if j < i { pending.push(Reverse(j)) } else { beyond.push(j) }
        }
        while let Some(Reverse(k)) = pending.pop()
            && let Some(entry) = row[k].take()
        {
            left.push((k, entry));
            let above = &upper[upper_offsets[k]..upper_offsets[k + 1]];
            let Some(multiplier) = rule.multiplier(entry, above[0].1) else { continue };
            for (j, factor) in above[1..].iter().map(|&(j, factor)| (j.to_usize(), factor)) {
                let updated = rule.update(row[j], [multiplier, factor]);
                if std::mem::replace(&mut row[j], updated).is_none() && updated.is_some() {
                    if j < i { pending.push(Reverse(j)) } else { beyond.push(j) }
                }
            }
        }
        let pivot = rule.pivot(row[i].take().unwrap_or(rule.of_matrix(T::ZERO)));
        right.extend(beyond.drain(..).filter_map(|j| Some((j, row[j].take()?))));
        for side in [&mut left, &mut right] {
            rule.thin(side);
            side.sort_unstable_by_key(|entry| entry.0);
        }
        right.insert(0, (i, pivot));
        ensure_fits::<I>((n, n), columns.len() + left.len() + right.len())?;
        alloc::reserve(&mut columns, left.len() + right.len())?;
        alloc::reserve(&mut upper, right.len())?;
        columns.extend(left.drain(..).chain(right.iter().copied()).map(|(j, _)| I::from_usize(j)));
        upper.extend(right.drain(..).map(|(j, entry)| (I::from_usize(j), entry)));
        offsets.push(I::from_usize(columns.len()));
        upper_offsets.push(upper.len());
    }
    columns.shrink_to_fit();
    Ok([offsets, columns])
}

fn pattern<S: Space, T: Scalar, I: Index>(
    a: CrsRef<'_, S, T, I>,
    rule: impl Rule<T>,
) -> Result<CrsGraph<S, I>> {
    let [offsets, columns] = eliminate(&a.to_host()?, rule)?;
    CrsGraph::from_parts(a.space(), a.shape(), offsets, columns)
}

/// The entries of at most this level.
pub(super) fn by_level<S: Space, T: Scalar, I: Index>(
    a: CrsRef<'_, S, T, I>,
    level: usize,
) -> Result<CrsGraph<S, I>> {
    if level == 0 { a.graph().to_shared() } else { pattern(a, Level(level.min(a.rows()))) }
}

/// The entries above `drop` times the largest of the matrix's row, and of those the largest that
/// `fill` has room for.
pub(super) fn by_threshold<S: Space, T: Scalar, I: Index>(
    a: CrsRef<'_, S, T, I>,
    drop: f64,
    fill: f64,
) -> Result<CrsGraph<S, I>> {
    let mean_length = a.nnz() as f64 / a.rows() as f64;
    pattern(a, Threshold { drop, fill, mean_length, norm: 0.0, room: 0 })
}
