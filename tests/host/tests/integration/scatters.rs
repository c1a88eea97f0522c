//! The host's own ways with scatters that are too large for the conformance suite.

use std::collections::BTreeMap;

use krylith::gnn::{self, GroupPlan, Groups, Reduce};
use krylith::prelude::*;
use krylith::random::Stream;

/// Runs of 256 terms in order, whose sums are combined by compensated addition.
fn in_runs(terms: &[f32]) -> f32 {
    let runs = terms.chunks(256).map(|run| run.iter().fold(0.0, |sum, term| sum + term));
    let add = |(sum, rest): (f32, f32), run: f32| {
        let total = sum + (rest + run);
        (total, (rest + run) - (total - sum))
    };
    runs.fold((0.0, 0.0), add).0
}

/// Sums in `f32` show the order of their terms.
fn sums_keep_their_order<I: Index>(space: &Threads, groups: usize) -> Result<()> {
    const LEN: usize = 270_003;
    let key = |k: usize| match k % 5 {
        0 => groups - 1,
        _ => Stream::new(1).below(k as u64, groups),
    };
    let index = Vector::from_fn(space, LEN, |k| I::from_usize(key(k)))?;
    let x = Vector::from_fn(space, LEN, |k| Stream::new(2).scalar::<f32>(k as u64))?;
    let (mut members, mut expected) = (BTreeMap::<_, Vec<_>>::new(), vec![0.0; groups]);
    x.as_slice()
        .iter()
        .enumerate()
        .for_each(|(k, &term)| members.entry(key(k)).or_default().push(term));
    members.into_iter().for_each(|(group, terms)| expected[group] = in_runs(&terms));

    let plan = GroupPlan::new(Groups::by_index(&index), &[LEN])?;
    for by in [Groups::by_index(&index), (&plan).into()] {
        assert!(gnn::reduce(Reduce::Sum, &x, by)?.as_slice() == expected, "{groups}, {by:?}");
    }
    Ok(())
}

#[test]
fn large_scatters_match_a_plain_loop() -> Result<()> {
    let space = Threads::builder().threads(3).build()?;
    for groups in [1, 256, 257, 1 << 14, 70_001, (1 << 23) + 1] {
        sums_keep_their_order::<i32>(&space, groups)?;
        sums_keep_their_order::<i64>(&space, groups)?;
    }
    Ok(())
}
