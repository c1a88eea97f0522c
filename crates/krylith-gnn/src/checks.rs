//! Checking indices on their own space, with errors that give the position.

use krylith_core::kernel::{Max, Min, parallel_reduce};
use krylith_core::{Element, Index, Result, Space, VectorRef, bail, ensure, kernel};

/// What a checking kernel returns for a good position. For a bad one it returns the position.
pub(crate) const SOUND: usize = usize::MAX;

#[kernel]
fn itself_twice<I: Index>(_: usize, index: &I) -> (I, I) {
    (*index, *index)
}

/// Unless `run` is zero, each `run` indices must not fall.
#[kernel]
fn misplaced<I: Index>(k: usize, indices: &[I], least: I, greatest: I, run: usize) -> usize {
    let falls = run > 0 && k > 0 && indices[k] < indices[k - 1] && k % run > 0;
    if falls || indices[k] < least || indices[k] > greatest { k } else { SOUND }
}

pub(crate) fn element_at<S: Space, T: Element>(array: VectorRef<'_, S, T>, k: usize) -> Result<T> {
    Ok(array.slice(k..=k)?.to_vec()?[0])
}

/// What indices may be.
#[derive(Clone, Copy)]
pub(crate) struct Rule<'a> {
    operation: &'a str,
    /// How many there are of what they name, if that is known.
    count: Option<usize>,
    what: &'a str,
    run: usize,
    counts_from_the_end: bool,
    is_of_offsets: bool,
}

impl<'a> Rule<'a> {
    /// Each names one of `count` things, which are `what`.
    pub(crate) fn within(
        operation: &'a str,
        count: impl Into<Option<usize>>,
        what: &'a str,
    ) -> Self {
        let count = count.into();
        Self { operation, count, what, run: 0, counts_from_the_end: false, is_of_offsets: false }
    }

    /// Each lies between two of `count` things, or at an end.
    pub(crate) fn offsets(
        operation: &'a str,
        count: impl Into<Option<usize>>,
        what: &'a str,
    ) -> Self {
        Self { is_of_offsets: true, ..Self::within(operation, count, what) }
    }

    /// Each `run` of them is sorted.
    pub(crate) fn sorted(self, run: usize) -> Self {
        Self { run, ..self }
    }

    /// −1 names the last thing.
    pub(crate) fn or_from_the_end(self) -> Self {
        Self { counts_from_the_end: true, ..self }
    }

    /// Returns the greatest index, if there are any. That waits for a GPU.
    pub(crate) fn check<S: Space, I: Index>(
        self,
        indices: VectorRef<'_, S, I>,
    ) -> Result<Option<I>> {
        let (indices, label) = (indices.local(), "check indices");
        if indices.is_empty() {
            return Ok(None);
        }
        let space = indices.space();
        let len = indices.len();
        let bounded = |count: usize| I::from_usize(count.min(I::MAX));
        let count = self.count.unwrap_or(usize::MAX);
        let least = if self.counts_from_the_end { I::ZERO - bounded(count) } else { I::ZERO };
        let greatest = match count.checked_sub(usize::from(!self.is_of_offsets)) {
            Some(last) => bounded(last),
            None => I::ZERO - I::ONE,
        };
        let (low, high) =
            parallel_reduce(space, len, (Min, Max), itself_twice(indices).label(label))?;
        if self.run > 0 || low < least || high > greatest {
            let flaws = misplaced(indices, least, greatest, self.run).label(label);
            match parallel_reduce(space, len, Min, flaws)? {
                SOUND => {}
                k => self.refuse(indices, k, least..=greatest)?,
            }
        }
        Ok(Some(high))
    }

    fn refuse<S: Space, I: Index>(
        self,
        indices: VectorRef<'_, S, I>,
        k: usize,
        range: std::ops::RangeInclusive<I>,
    ) -> Result<()> {
        let Self { operation, what, .. } = self;
        let (index, name) =
            (element_at(indices, k)?, if self.is_of_offsets { "offset" } else { "index" });
        let culprit = format!("{operation}: {name} {index}, at position {k},");
        if range.contains(&index) {
            let before = element_at(indices, k - 1)?;
            bail!(Structure, "{culprit} is less than the {before} before it; they must be sorted");
        }
        match self.count {
            Some(count) if self.counts_from_the_end || index >= I::ZERO => {
                bail!(Structure, "{culprit} is out of range for {count} {what}")
            }
            _ => bail!(Structure, "{culprit} is negative"),
        }
    }
}

/// Refuses a count that `I` cannot hold.
pub(crate) fn ensure_countable<I: Index>(operation: &str, count: usize, what: &str) -> Result<()> {
    let remedy = if size_of::<I>() < 8 { "; use i64 indices" } else { "" };
    ensure!(
        count <= I::MAX,
        IndexOverflow,
        "{operation}: {count} {what} do not fit {}{remedy}",
        I::NAME
    );
    Ok(())
}

/// Refuses a list of edges unless each has two ends, which are below `nodes`.
pub(crate) fn ensure_edges<S: Space, I: Index>(
    operation: &str,
    nodes: usize,
    senders: VectorRef<'_, S, I>,
    receivers: VectorRef<'_, S, I>,
) -> Result<()> {
    let (sent, received) = (senders.len(), receivers.len());
    ensure!(
        sent == received,
        Shape,
        "{operation}: there are {sent} senders and {received} receivers"
    );
    ensure_countable::<I>(operation, nodes, "nodes")?;
    ensure_countable::<I>(operation, sent, "edges")?;
    Rule::within(&format!("{operation}: senders"), nodes, "nodes").check(senders)?;
    Rule::within(&format!("{operation}: receivers"), nodes, "nodes").check(receivers).map(drop)
}
