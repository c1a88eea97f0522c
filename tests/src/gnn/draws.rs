//! One hop of sampling: who is eligible, and how often each outcome comes.

use std::collections::BTreeMap;

use krylith::ErrorKind;
use krylith::gnn::{Fanout, Float, LayerDependence, NeighbourGraph, Query, SampleKey, Sampler};
use krylith::prelude::*;

use super::{indices, lists};
use crate::Subject;
use crate::reference::{assert_refused, reals};

/// Asserts by Pearson's test that outcomes have these probabilities, at five standard deviations.
#[track_caller]
fn assert_distribution<K: Ord + std::fmt::Debug>(
    what: &str,
    outcomes: impl Iterator<Item = K>,
    law: impl IntoIterator<Item = (K, f64)>,
) {
    let mut table: BTreeMap<_, _> = law
        .into_iter()
        .filter(|entry| entry.1 > 0.0)
        .map(|(outcome, p)| (outcome, (p, 0.0)))
        .collect();
    let mut total = 0.0;
    for outcome in outcomes {
        table.get_mut(&outcome).unwrap_or_else(|| panic!("{what}: {outcome:?} cannot be")).1 += 1.0;
        total += 1.0;
    }
    let statistic: f64 =
        table.values().map(|(p, seen)| (seen - p * total).powi(2) / (p * total)).sum();
    let freedom = (table.len() - 1) as f64;
    // Wilson and Hilferty's cube root is nearly normal.
    let (variance, root) = (2.0 / (9.0 * freedom), (statistic / freedom).cbrt());
    assert!(
        total > 0.0 && (root - 1.0 + variance) / variance.sqrt() < 5.0,
        "{what}: χ² is {statistic:.1} for {table:?}"
    );
}

/// `nodes` nodes with `degree` edges each, of which no two have the same source. Those sources have
/// no edges.
fn stars<I: Index>(
    space: &Subject,
    nodes: usize,
    degree: usize,
) -> Result<(NeighbourGraph<Subject, I>, Vector<Subject, I>)> {
    let offsets: Vec<_> = (0..=nodes * degree).map(|node| node.min(nodes) * degree).collect();
    let graph = NeighbourGraph::new(
        indices(space, &offsets)?,
        indices(space, &(0..nodes * degree).collect::<Vec<_>>())?,
    )?;
    Ok((graph, indices(space, &(0..nodes).collect::<Vec<_>>())?))
}

/// The places in their stars of each node's edges, sorted.
fn drawn<I: Index>(
    sampler: &Sampler<'_, Subject, I>,
    nodes: &Vector<Subject, I>,
    (degree, fanout): (usize, usize),
    key: SampleKey,
) -> Result<Vec<Vec<usize>>> {
    let mut all: Vec<Vec<_>> = lists(&sampler.sample(nodes, fanout, key)?)
        .iter()
        .map(|own| own.iter().map(|edge| edge.1 % degree).collect())
        .collect();
    all.iter_mut().for_each(|own| own.sort());
    Ok(all)
}

fn pairs(degree: usize, law: impl Fn(usize, usize) -> f64) -> Vec<(Vec<usize>, f64)> {
    (0..degree)
        .flat_map(|i| (i..degree).map(move |j| (i, j)))
        .map(|(i, j)| (vec![i, j], law(i, j)))
        .collect()
}

pub(crate) fn draws_have_their_distributions<R: Float, I: Index>(space: &Subject) -> Result<()> {
    const NODES: usize = 3000;
    let (graph, nodes) = stars::<I>(space, NODES, 5)?;
    let (shares, flags) = ([0.1, 0.2, 0.0, 0.3, 0.4], [true, true, false, true, true]);
    // They are subnormal, so only their ratios can matter.
    let weights = Vector::from_vec(
        space,
        reals::<R>(&shares.map(|share| share / 64.0 * R::MIN_POSITIVE.to_f64()).repeat(NODES)),
    )?;
    let mask = Vector::from_vec(space, flags.repeat(NODES))?;
    let samplers = || -> Result<_> {
        let new = || Sampler::new(&graph);
        Ok([
            ("uniform", new(), [0.2; 5]),
            ("masked", new().mask(&mask)?, flags.map(|flag| f64::from(flag) / 4.0)),
            ("weighted", new().weights(&weights)?, shares),
        ])
    };
    let one_by_one =
        |p: [f64; 5]| {
            pairs(5, |i, j| {
                if i == j { 0.0 } else { p[i] * p[j] * (1.0 / (1.0 - p[i]) + 1.0 / (1.0 - p[j])) }
            })
        };
    for (what, sampler, p) in samplers()? {
        assert_distribution(
            what,
            drawn(&sampler, &nodes, (5, 2), 1.into())?.into_iter(),
            one_by_one(p),
        );
        let independent = pairs(5, |i, j| p[i] * p[j] * if i == j { 1.0 } else { 2.0 });
        assert_distribution(
            what,
            drawn(&sampler.replacing(true), &nodes, (5, 2), 2.into())?.into_iter(),
            independent,
        );
    }
    for key in [3.into(), SampleKey::blend(3, 4, 0.3)?] {
        for (what, sampler, p) in samplers()? {
            // The chance that a uniform number over this weight is the least.
            let least = |i: usize| {
                (0..1000)
                    .map(|k| {
                        (0..5)
                            .filter(|&j| j != i)
                            .map(|j| (1.0 - (k as f64 + 0.5) / 1000.0 * p[j] / p[i]).max(0.0))
                            .product::<f64>()
                    })
                    .sum::<f64>()
                    / 1000.0
            };
            let found =
                drawn(&sampler.layer_wise(LayerDependence::Independent), &nodes, (5, 1), key)?;
            assert_distribution(
                what,
                found.into_iter(),
                (0..5).filter(|&i| p[i] > 0.0).map(|i| (vec![i], least(i))),
            );
        }
    }
    let sampler = Sampler::new(&graph).layer_wise(LayerDependence::Independent).replacing(true);
    let two_of_ten = pairs(5, |i, j| if i == j { 1.0 / 45.0 } else { 4.0 / 45.0 });
    assert_distribution(
        "layer-wise",
        drawn(&sampler, &nodes, (5, 2), 5.into())?.into_iter(),
        two_of_ten,
    );

    // One node many times, with a fanout that takes the other method.
    let ((graph, _), again) = (stars::<I>(space, 1, 20)?, indices::<I>(space, &[0; 1000])?);
    let left_out = drawn(&Sampler::new(&graph), &again, (20, 19), 6.into())?
        .into_iter()
        .map(|own| 190 - own.iter().sum::<usize>());
    assert_distribution("all but one", left_out, (0..20).map(|i| (i, 0.05)));
    Ok(())
}

pub(crate) fn layers_share_their_sources<I: Index>(space: &Subject) -> Result<()> {
    // Every node has an edge from each of 200 sources, in an order of its own.
    let sources: Vec<_> = (0..4 * 200).map(|k| k * [1, 3, 7, 9][k / 200] % 200).collect();
    let offsets: Vec<_> = (0..=200).map(|node: usize| 200 * node.min(4)).collect();
    let (graph, nodes) = (
        NeighbourGraph::<_, I>::new(indices(space, &offsets)?, indices(space, &sources)?)?,
        indices::<I>(space, &[0, 1, 2, 3])?,
    );
    let sampler = Sampler::new(&graph).layer_wise(LayerDependence::Independent);
    let chosen = |key: SampleKey| {
        let mut all: Vec<Vec<_>> = lists(&sampler.sample(&nodes, 40, key)?)
            .iter()
            .map(|own| own.iter().map(|edge| edge.0).collect())
            .collect();
        all.iter_mut().for_each(|own| own.sort());
        assert!(all.iter().all(|own| *own == all[0]));
        Ok::<_, krylith::Error>(all.remove(0))
    };
    assert_ne!(chosen(1.into())?, chosen(2.into())?);
    let [start, near, end] = [0.0, 0.05, 1.0].map(|blend| chosen(SampleKey::blend(1, 2, blend)?));
    let (start, near, end) = (start?, near?, end?);
    let shared = |other: &[usize]| start.iter().filter(|source| other.contains(source)).count();
    assert!(shared(&near) >= 35 && shared(&end) <= 18, "{} and {}", shared(&near), shared(&end));
    assert_eq!(end, chosen(SampleKey::blend(2, 3, 0.0)?)?);

    for (layers, are_shared) in
        [(LayerDependence::Dependent, true), (LayerDependence::Independent, false)]
    {
        let blocks = Sampler::new(&graph).layer_wise(layers).blocks(&nodes, &[40, 40], 7)?;
        assert_eq!(blocks[0].nodes().len() == blocks[1].nodes().len(), are_shared);
    }
    Ok(())
}

pub(crate) fn only_eligible_edges_are_drawn<R: Float, I: Index>(space: &Subject) -> Result<()> {
    let graph = NeighbourGraph::<_, I>::new(
        indices(space, &[0, 5, 5, 6])?,
        indices(space, &[2, 0, 1, 2, 2, 1])?,
    )?
    .with_edge_ids(&indices(space, &[10, 11, 12, 13, 14, 15])?)?
    .with_node_attribute("born", Vector::from_slice(space, &[i64::MIN, 3, 5])?)?
    .with_edge_attribute("sent", Vector::from_slice(space, &[1i64, 2, 3, 4, 5, 6])?)?;
    let (nodes, born, sent) = (
        indices::<I>(space, &[0, 1, 0, 2])?,
        graph.node_attribute::<i64>("born")?,
        graph.edge_attribute::<i64>("sent")?,
    );
    let ids = |sampler: &Sampler<'_, Subject, I>, query, fanout| -> Result<Vec<Vec<usize>>> {
        Ok(lists(&sampler.sample(query, fanout, 1)?)
            .iter()
            .map(|own| own.iter().map(|edge| edge.1).collect())
            .collect())
    };
    let (plain, all) = (Query::new(&nodes), vec![10, 11, 12, 13, 14]);
    for (replaces, fanout) in [(false, Fanout::All), (true, Fanout::All), (false, Fanout::Count(5))]
    {
        assert_eq!(
            ids(&Sampler::new(&graph).replacing(replaces), plain, fanout)?,
            [all.clone(), vec![], all.clone(), vec![15]]
        );
    }
    assert_eq!(ids(&Sampler::new(&graph).replacing(true), plain, 0.into())?, [[0; 0]; 4]);
    assert_eq!(ids(&Sampler::new(&graph).replacing(true), plain, 7.into())?[3], [15; 7]);
    let weights = Vector::from_vec(
        space,
        reals::<R>(&[0.0, R::MAX.to_f64(), 0.0, R::MIN_POSITIVE.to_f64(), 0.0, 0.0]),
    )?;
    assert_eq!(
        ids(&Sampler::new(&graph).weights(&weights)?, plain, 2.into())?,
        [vec![11, 13], vec![], vec![11, 13], vec![]]
    );

    let mask = Vector::from_slice(space, &[true, false, true, true, true, true])?;
    let weighted = || Sampler::new(&graph).weights(&weights);
    for both in [weighted()?.mask(&mask)?, Sampler::new(&graph).mask(&mask)?.weights(&weights)?] {
        assert_eq!(ids(&both, plain, 2.into())?[0], [13]);
    }
    assert_refused(weighted()?.weights(&weights), ErrorKind::InvalidArgument, &["already"]);

    // Far below the greatest weight, whether that is eligible or not, the others still differ.
    let steps = [0.0, 1e-36, 1e-18, 1e-27, 1e36, 0.0];
    let (steep, early) =
        (Vector::from_vec(space, reals::<R>(&steps))?, Vector::filled(space, 4, 5i64)?);
    let sampler = Sampler::new(&graph).weights(&steep)?;
    assert!(
        [[12, 14], [14, 12]].iter().any(|both| ids(&sampler, plain, 2.into()).unwrap()[0] == both)
    );
    let sampler = sampler.edge_times(sent)?.replacing(true);
    assert_eq!(ids(&sampler, plain.before(&early), 9.into())?[0], [12; 9]);

    let (times, windows) = (
        Vector::from_slice(space, &[5i64, 9, -2, 7])?,
        Vector::from_slice(space, &[3, 9, i64::MAX, 1])?,
    );
    let (by_node, by_edge) =
        (Sampler::new(&graph).node_times(born)?, Sampler::new(&graph).edge_times(sent)?);
    let (timed, windowed) = (plain.before(&times), plain.before(&times).within(&windows));
    assert_eq!(ids(&by_node, timed, Fanout::All)?, [vec![11, 12], vec![], vec![11], vec![15]]);
    assert_eq!(ids(&by_node, windowed, Fanout::All)?, [vec![12], vec![], vec![11], vec![]]);
    assert_eq!(ids(&by_edge, windowed, 9.into())?, [vec![12, 13], vec![], vec![], vec![]]);
    let both = by_edge.node_times(born)?.replacing(true);
    assert_eq!(ids(&both, windowed, 3.into())?, [vec![12; 3], vec![], vec![], vec![]]);

    let refused = |outcome, kind, words: &[&str]| assert_refused(outcome, kind, words);
    refused(ids(&both, plain, 1.into()), ErrorKind::InvalidArgument, &["`before`"]);
    refused(
        ids(&Sampler::new(&graph), timed, 1.into()),
        ErrorKind::InvalidArgument,
        &["node_times"],
    );
    refused(ids(&both, plain.before(sent), 1.into()), ErrorKind::Shape, &["6 times for 4 nodes"]);
    refused(ids(&both, timed, usize::MAX.into()), ErrorKind::IndexOverflow, &["too many"]);
    assert_refused(
        Sampler::new(&graph).sample(&indices::<I>(space, &[2, 3])?, 1, 1),
        ErrorKind::Structure,
        &["position 1", "3 nodes"],
    );
    assert_refused(
        Sampler::new(&graph).sample(&nodes, 1, SampleKey::blend(1, 2, 0.5)?),
        ErrorKind::InvalidArgument,
        &["layer-wise"],
    );
    assert_refused(SampleKey::blend(1, 2, f64::NAN), ErrorKind::InvalidArgument, &["NaN"]);
    for bad in [-1.0, f64::NAN, f64::INFINITY] {
        let weights = Vector::from_vec(space, reals::<R>(&[1.0, 1.0, 1.0, bad, 1.0, bad]))?;
        assert_refused(
            Sampler::new(&graph).weights(&weights),
            ErrorKind::InvalidArgument,
            &[&bad.to_string(), "position 3"],
        );
    }
    assert_refused(Sampler::new(&graph).edge_times(born), ErrorKind::Shape, &["3 for 6 edges"]);
    assert_refused(
        graph.node_attribute::<f32>("born"),
        ErrorKind::InvalidArgument,
        &["i64", "f32"],
    );
    assert_refused(graph.edge_attribute::<i64>("born"), ErrorKind::InvalidArgument, &["\"sent\""]);
    Ok(())
}
