//! The checks of the graph algorithms. Each tests what defines a result, on plain sets of
//! neighbours.

pub(crate) mod orders;
pub(crate) mod patterns;
pub(crate) mod weights;

use std::collections::BTreeSet;

use krylith::graph::Partition;
use krylith::prelude::*;
use krylith::random::Stream;

use crate::Subject;
use crate::reference::Entries;

/// A square pattern, as it is stored.
struct Case {
    name: &'static str,
    n: usize,
    entries: BTreeSet<(usize, usize)>,
}

impl Case {
    fn new(
        name: &'static str,
        n: usize,
        entries: impl IntoIterator<Item = (usize, usize)>,
    ) -> Self {
        Self { name, n, entries: entries.into_iter().collect() }
    }

    fn mirrored(mut self) -> Self {
        self.entries.extend(self.entries.clone().into_iter().map(|(i, j)| (j, i)));
        self
    }

    fn grid(side: usize) -> Self {
        let n = side * side;
        let steps =
            (0..n).flat_map(|i| [(i, i), (i, i + usize::from((i + 1) % side > 0)), (i, i + side)]);
        Self::new("grid", n, steps.filter(|&(_, j)| j < n)).mirrored()
    }

    fn star(leaves: usize) -> Self {
        Self::new("star", leaves + 1, (0..leaves).map(|i| (i, leaves)))
    }

    /// Low numbers are the popular ones.
    fn random(name: &'static str, n: usize, entries: u64) -> Self {
        let draw = |k, bound| Stream::new(entries).below(k, bound);
        Self::new(
            name,
            n,
            (0..entries).map(|k| (draw(3 * k, n), draw(3 * k + 1, 1 + draw(3 * k + 2, n)))),
        )
    }

    fn all() -> Vec<Self> {
        vec![
            Self::new("empty", 0, []),
            Self::new("no edges", 3, [(1, 1)]),
            Self::new("ring one way", 41, (0..41).map(|i| (i, (i + 1) % 41))),
            Self::new("as many above as below", 3, [(0, 1), (2, 0)]),
            Self::new("clique", 12, (0..144).map(|k| (k / 12, k % 12))),
            Self::grid(17),
            Self::star(40),
            Self::random("scattered", 300, 200),
            Self::random("skewed", 120, 400).mirrored(),
        ]
    }

    fn neighbours(&self) -> Vec<BTreeSet<usize>> {
        let mut sets = vec![BTreeSet::new(); self.n];
        for &(i, j) in self.entries.iter().filter(|(i, j)| i != j) {
            sets[i].insert(j);
            sets[j].insert(i);
        }
        sets
    }

    fn with<T: Scalar>(&self, value: impl Fn(usize, usize) -> T) -> Entries<T> {
        Entries {
            shape: (self.n, self.n),
            list: self.entries.iter().map(|&(i, j)| (i, j, value(i, j))).collect(),
        }
    }

    fn graph<I: Index>(&self, space: &Subject) -> Result<CrsGraph<Subject, I>> {
        Ok(self.with(|_, _| 1.0).on(space)?.into_parts().0)
    }
}

fn numbers<I: Index>(x: VectorRef<'_, Subject, I>) -> Result<Vec<usize>> {
    Ok(x.to_vec()?.into_iter().map(|index| index.to_usize()).collect())
}

/// The labels of a partition that has no empty part.
#[track_caller]
fn labels<I: Index>(parts: Partition<Subject, I>) -> Result<Vec<usize>> {
    let labels = numbers(parts.labels())?;
    assert!(BTreeSet::from_iter(labels.iter().copied()).into_iter().eq(0..parts.count()));
    Ok(labels)
}

/// What `find` gives, which must be what it gives on one thread of the host.
#[track_caller]
fn everywhere(
    space: &Subject,
    find: &dyn Fn(&Subject) -> Result<Vec<usize>>,
) -> Result<Vec<usize>> {
    let found = find(space)?;
    assert_eq!(found, find(Serial::new()?.erased())?);
    Ok(found)
}
