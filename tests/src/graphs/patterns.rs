//! What is found from a pattern alone.

use std::collections::BTreeSet;

use krylith::ErrorKind;
use krylith::graph::{self, Partition};
use krylith::prelude::*;

use super::{Case, everywhere, labels, numbers};
use crate::Subject;
use crate::reference::{Entries, assert_refused};

type Sets = [BTreeSet<usize>];

/// For each vertex, the others that a step of `first` and then one of `second` lead to.
fn two_steps(first: &Sets, second: &Sets) -> Vec<BTreeSet<usize>> {
    let onward = |(i, near): (usize, &BTreeSet<usize>)| {
        near.iter().flat_map(|&k| second[k].iter().copied()).filter(|&j| j != i).collect()
    };
    first.iter().enumerate().map(onward).collect()
}

fn within_two(near: &Sets) -> Vec<BTreeSet<usize>> {
    two_steps(near, near).iter().zip(near).map(|(far, near)| far | near).collect()
}

/// No rival has a vertex's colour, and each lower colour is that of a rival.
#[track_caller]
fn assert_greedy(name: &str, colours: &[usize], rivals: &Sets) {
    assert_eq!(colours.len(), rivals.len(), "{name}");
    for (&own, rivals) in colours.iter().zip(rivals) {
        let taken: BTreeSet<_> = rivals.iter().map(|&j| colours[j]).collect();
        assert_eq!((0..).find(|colour| !taken.contains(colour)), Some(own), "{name}");
    }
}

pub(crate) fn colourings_are_greedy<I: Index>(space: &Subject) -> Result<()> {
    for case in Case::all() {
        let near = case.neighbours();
        let first = everywhere(space, &|space| labels(graph::colour(&case.graph::<I>(space)?)?))?;
        assert_greedy(case.name, &first, &near);
        let second = everywhere(space, &|space| labels(graph::colour2(&case.graph::<I>(space)?)?))?;
        assert_greedy(case.name, &second, &within_two(&near));
    }
    for (m, n) in [(0, 3), (3, 0), (30, 50), (60, 9)] {
        let all = Case::random("rectangle", 60, 300).with(|_, _| 1.0).list;
        let entries = Entries {
            shape: (m, n),
            list: all.into_iter().filter(|e| e.0 < m && e.1 < n).collect(),
        };
        let (a, mut by_row, mut by_column) =
            (entries.on::<_, I>(space)?, vec![BTreeSet::new(); m], vec![BTreeSet::new(); n]);
        for &(i, j, _) in &entries.list {
            by_row[i].insert(j);
            by_column[j].insert(i);
        }
        assert_greedy(
            "rows",
            &labels(graph::colour_rows(a.graph())?)?,
            &two_steps(&by_row, &by_column),
        );
        assert_greedy(
            "columns",
            &labels(graph::colour_columns(a.graph())?)?,
            &two_steps(&by_column, &by_row),
        );
    }
    Ok(())
}

/// A GPU shares their rows among teams. These need more colours than there is room for at first.
pub(crate) fn hubs_take_their_turns<I: Index>(space: &Subject) -> Result<()> {
    const CLIQUE: usize = 260;
    let clique = (0..CLIQUE * CLIQUE).map(|k| (k / CLIQUE, k % CLIQUE));
    let spokes = (CLIQUE..600).map(|i| (i, if i % 2 == 0 { i % 5 } else { 599 }));
    // The clique takes a round for each vertex, which is too slow to emulate twice.
    let edges = clique.filter(|_| size_of::<I>() == 4).chain(spokes);
    let case = Case::new("hubs", 600, edges);
    let found = everywhere(space, &|space| labels(graph::colour(&case.graph::<I>(space)?)?))?;
    assert_greedy(case.name, &found, &case.neighbours());
    Ok(())
}

/// More than there is room for at first.
pub(crate) fn colours_do_not_run_out(space: &Subject) -> Result<()> {
    assert_eq!(graph::colour2(&Case::star(300).graph::<i32>(space)?)?.count(), 301);
    Ok(())
}

pub(crate) fn aggregates_surround_independent_roots<I: Index>(space: &Subject) -> Result<()> {
    for case in Case::all() {
        let (name, near) = (case.name, case.neighbours());
        let set = everywhere(space, &|space| {
            numbers(graph::independent_set2(&case.graph::<I>(space)?)?.view())
        })?;
        assert!(set.is_sorted_by(|a, b| a < b), "{name}");
        for (i, rivals) in within_two(&near).iter().enumerate() {
            assert_ne!(
                set.contains(&i),
                set.iter().any(|root| rivals.contains(root)),
                "{name}: {i}"
            );
        }

        let parts =
            everywhere(space, &|space| labels(graph::aggregate(&case.graph::<I>(space)?)?))?;
        let inside = |i: usize| near[i].iter().copied().filter(|&j| parts[j] == parts[i]).collect();
        let reach = within_two(&(0..case.n).map(inside).collect::<Vec<_>>());
        for i in 0..case.n {
            let members: Vec<_> = (0..case.n).filter(|&j| parts[j] == parts[i]).collect();
            assert!(
                members.iter().any(|&root| reach[root].len() + 1 == members.len()),
                "{name}: {i}"
            );
            assert_eq!(members.len() == 1, near[i].is_empty(), "{name}: {i}");
        }
        let (rows, cols): (Vec<_>, Vec<_>) =
            near.iter().enumerate().flat_map(|(i, near)| near.iter().map(move |&j| (i, j))).unzip();
        let symmetric = CrsMatrix::<_, f64, I>::from_triplets(
            space,
            (case.n, case.n),
            &rows,
            &cols,
            &vec![1.0; rows.len()],
        )?;
        let greedy = labels(graph::aggregate_in_order(symmetric.graph())?)?;
        for (i, near) in near.iter().enumerate() {
            let has_company = greedy.iter().filter(|&&label| label == greedy[i]).count() > 1;
            assert_eq!(
                [has_company, near.iter().any(|&j| greedy[j] == greedy[i])],
                [!near.is_empty(); 2],
                "{name}: {i}"
            );
        }
        if name == "grid" {
            assert!((case.n / 8..case.n / 4).contains(&BTreeSet::from_iter(parts).len()));
        }
    }
    Ok(())
}

pub(crate) fn components_and_triangles_match_plain_searches<I: Index>(
    space: &Subject,
) -> Result<()> {
    for case in Case::all() {
        let (graph, near) = (case.graph::<I>(space)?, case.neighbours());
        let (mut expected, mut count) = (vec![usize::MAX; case.n], 0);
        while let Some(start) = expected.iter().position(|&label| label == usize::MAX) {
            let mut open = vec![start];
            while let Some(i) = open.pop() {
                expected[i] = count;
                open.extend(near[i].iter().filter(|&&j| expected[j] == usize::MAX));
            }
            count += 1;
        }
        let parts = graph::connected_components(&graph)?;
        let (members, mut sorted) = (parts.members()?, Vec::from_iter(0..case.n));
        sorted.sort_by_key(|&i| expected[i]);
        assert_eq!(
            (members.shape(), numbers(members.columns())?),
            ((count, case.n), sorted),
            "{}",
            case.name
        );
        assert_eq!(labels(parts)?, expected, "{}", case.name);

        let edges = (0..case.n).flat_map(|i| near[i].iter().map(move |&j| (i, j)));
        let corners: usize = edges.map(|(i, j)| near[i].intersection(&near[j]).count()).sum();
        assert_eq!(6 * graph::count_triangles(&graph)?, corners as u64, "{}", case.name);
    }
    Ok(())
}

pub(crate) fn bad_patterns_are_refused(space: &Subject) -> Result<()> {
    let a = Entries::<f64>::dense(&[[1.0; 3]; 2]).on::<_, i32>(space)?;
    for outcome in [
        graph::colour(a.graph()).map(drop),
        graph::colour2(a.graph()).map(drop),
        graph::independent_set2(a.graph()).map(drop),
        graph::aggregate(a.graph()).map(drop),
        graph::connected_components(a.graph()).map(drop),
        graph::count_triangles(a.graph()).map(drop),
        graph::reverse_cuthill_mckee(a.graph()).map(drop),
        graph::approximate_minimum_degree(a.graph()).map(drop),
        graph::minimum_discarded_fill(&a).map(drop),
        graph::match_heavy_edges(&a).map(drop),
        graph::coarsen(&a, 9).map(drop),
        graph::LargeDiagonal::new(&a).map(drop),
    ] {
        assert_refused(outcome, ErrorKind::Shape, &["2×3"]);
    }
    for label in [-1, 2] {
        let labels = Vector::from_slice(space, &[0, label])?;
        assert_refused(Partition::new(labels, 2), ErrorKind::Structure, &["position 1", "2 parts"]);
    }
    Ok(())
}
