//! Compaction, blocks and typed graphs, against plain lists.

use krylith::ErrorKind;
use krylith::gnn::{
    self, Fanout, Float, GraphTypes, Groups, LayerDependence, NeighbourGraph, Query, Reduce,
    SampleKey, Sampler,
};
use krylith::prelude::*;

use super::{
    Listed, assert_near, assert_same_everywhere, indices, lists, matrix, numbers, random_below,
    widened,
};
use crate::Subject;
use crate::reference::{assert_refused, random};

const NODES: usize = 400;
const EDGES: usize = 3000;

/// The senders and the receivers. Early nodes have the most edges, and some are parallel.
fn ends() -> [Vec<usize>; 2] {
    [1, 2].map(|seed| {
        random_below(seed, EDGES, NODES).into_iter().map(|node| node * node / NODES).collect()
    })
}

fn graph<I: Index>(space: &Subject) -> Result<NeighbourGraph<Subject, I>> {
    let [senders, receivers] = ends();
    NeighbourGraph::from_edges(NODES, &indices(space, &senders)?, &indices(space, &receivers)?)
}

fn first_appearances(leading: &[usize], others: impl IntoIterator<Item = usize>) -> Vec<usize> {
    others.into_iter().fold(leading.to_vec(), |mut all, id| {
        all.extend(Some(id).filter(|id| !all.contains(id)));
        all
    })
}

pub(crate) fn ids_are_compacted_and_lists_selected<I: Index>(space: &Subject) -> Result<()> {
    let sources: Vec<_> =
        random_below(3, 700, 300).into_iter().map(|id| id * (I::MAX / 300)).collect();
    let (leading, destinations) = ([sources[9], 1, I::MAX], [I::MAX, sources[0], 1]);
    let [of_sources, of_destinations, of_leading] =
        [&sources[..], &destinations, &leading].map(|ids| indices::<I>(space, ids).unwrap());
    let (small, unique) = (
        gnn::compact(&of_sources, &of_destinations, &of_leading)?,
        first_appearances(&leading, sources.clone()),
    );
    let named = |places| numbers(places).into_iter().map(|place| unique[place]).collect::<Vec<_>>();
    assert_eq!(
        (named(&small.sources), named(&small.destinations)),
        (sources.clone(), destinations.to_vec())
    );
    assert_eq!(numbers(&small.unique), unique);
    assert_refused(
        gnn::compact(&of_sources, &indices(space, &[1, 2])?, &of_leading),
        ErrorKind::Structure,
        &["destination 2", "position 1"],
    );
    assert_refused(
        gnn::compact(&of_sources, &of_leading, &indices(space, &[4, 5, 4])?),
        ErrorKind::Structure,
        &["id 4", "position 2"],
    );
    assert_eq!(gnn::is_in(&of_leading, &of_sources)?.list(), [true, false, false]);

    let (graph, nodes) = (graph::<I>(space)?, indices::<I>(space, &random_below(4, 300, NODES))?);
    let (edges, (offsets, sources)) =
        (graph.in_edges(&nodes)?, gnn::select_segments(graph.offsets(), graph.sources(), &nodes)?);
    assert_eq!((offsets.list(), sources.list()), (edges.offsets().list(), edges.sources().list()));
    let [senders, receivers] = ends();
    let into = |node| {
        (0..EDGES)
            .filter(|&edge| receivers[edge] == node)
            .map(|edge| (senders[edge], edge))
            .collect::<Vec<_>>()
    };
    assert_eq!(lists(&edges), numbers(&nodes).into_iter().map(into).collect::<Vec<_>>());
    assert_eq!(
        gnn::expand_offsets(graph.offsets())?.list(),
        gnn::select_rows(&indices::<I>(space, &receivers)?, graph.edge_ids().unwrap())?.list()
    );
    assert_eq!(numbers(graph.in_edges(&nodes.slice(..0)?)?.offsets()), [0]);

    assert_refused(
        gnn::expand_offsets(&indices::<I>(space, &[1, 2])?),
        ErrorKind::Structure,
        &["start with 0"],
    );
    for (offsets, words) in [
        (&[0, 2, 1, 2][..], "position 2"),
        (&[1, 1, 2, 2], "from 1 to 2"),
        (&[0, 1, 2], "position 1"),
        (&[], "no offsets"),
    ] {
        assert_refused(
            NeighbourGraph::<_, I>::new(indices(space, offsets)?, indices(space, &[0, 2])?),
            ErrorKind::Structure,
            &[words],
        );
    }
    Ok(())
}

pub(crate) fn blocks_chain_and_multiply<R: Float, I: Index>(space: &Subject) -> Result<()> {
    let ([senders, receivers], graph, batch) =
        (ends(), graph::<I>(space)?, vec![3, 0, 399, 3, 120]);
    for replaces in [false, true] {
        let mut queried = batch.clone();
        for (block, fanout) in Sampler::new(&graph)
            .replacing(replaces)
            .blocks(&indices::<I>(space, &batch)?, &[6, 4, 3], 5)?
            .iter()
            .zip([6, 4, 3])
        {
            let (nodes, edges) = (numbers(block.nodes()), lists(block.edges()));
            assert_eq!(
                (block.queried(), &nodes),
                (
                    queried.len(),
                    &first_appearances(
                        &queried,
                        edges.iter().flatten().map(|edge| senders[edge.1])
                    )
                )
            );
            for (own, &node) in edges.iter().zip(&queried) {
                let degree = receivers.iter().filter(|&&receiver| receiver == node).count();
                assert!(
                    own.iter()
                        .all(|&(source, id)| (senders[id], receivers[id]) == (nodes[source], node))
                );
                let distinct = first_appearances(&[], own.iter().map(|edge| edge.1)).len();
                assert_eq!(
                    if replaces { own.len() } else { distinct },
                    if replaces { fanout * degree.min(1) } else { fanout.min(degree) }
                );
            }
            let x = matrix(space, (nodes.len(), 2), &random::<R>(6, 2 * nodes.len()))?;
            let (messages, mut y) = (
                gnn::select_rows(&x, block.edges().sources())?,
                Matrix::zeros(space, (queried.len(), 2), Layout::RowMajor)?,
            );
            let twos = Vector::filled(space, messages.rows(), R::from_f64(2.0))?;
            for (factor, a, how) in [
                (1.0, block.sum_matrix()?, Reduce::Sum),
                (1.0, block.mean_matrix()?, Reduce::Mean),
                (0.5, block.edges().weighted_matrix(nodes.len(), &twos)?, Reduce::Sum),
            ] {
                spmm(R::from_f64(factor), Op::Plain, &a, &x, R::ZERO, &mut y)?;
                assert_near(
                    "block",
                    &y,
                    &widened(&gnn::reduce(
                        how,
                        &messages,
                        Groups::by_offsets(block.edges().offsets()),
                    )?),
                );
            }
            queried = nodes;
        }
    }

    // Each edge has its number as its time, and a source inherits the time of the node that it was
    // drawn for.
    let (stamps, limits) = (Vector::from_fn(space, EDGES, |edge| edge as i64)?, [1000, 2000]);
    let (nodes, times) = (indices::<I>(space, &[0, 0])?, Vector::from_slice(space, &limits)?);
    let blocks = Sampler::new(&graph).edge_times(&stamps)?.blocks(
        Query::new(&nodes).before(&times),
        &[Fanout::Count(9), Fanout::All],
        1,
    )?;
    assert_eq!(numbers(blocks[0].edges().sources()), (2..20).collect::<Vec<_>>());
    let inherited = [&limits[..], &[1000; 9], &[2000; 9]].concat();
    let earlier = |(node, limit): (usize, i64)| {
        receivers[..limit as usize].iter().filter(|&&receiver| receiver == node).count()
    };
    let expected: Vec<_> =
        numbers(blocks[0].nodes()).into_iter().zip(inherited).map(earlier).collect();
    assert_eq!(lists(blocks[1].edges()).iter().map(Vec::len).collect::<Vec<_>>(), expected);
    Ok(())
}

pub(crate) fn samples_are_the_same_everywhere<R: Float, I: Index>(space: &Subject) -> Result<()> {
    assert_same_everywhere(space, |space| {
        let (graph, batch) =
            (graph::<I>(space)?, indices::<I>(space, &random_below(7, 90, NODES))?);
        let weights = Vector::from_vec(
            space,
            random::<R>(8, EDGES).into_iter().map(|weight| weight * weight).collect(),
        )?;
        let (weighted, mut all) = (|| Sampler::new(&graph).weights(&weights), Vec::new());
        for replaces in [false, true] {
            let by_layers = (
                weighted()?.layer_wise(LayerDependence::Independent),
                SampleKey::blend(1, 2, 0.4)?,
            );
            for (sampler, key) in
                [(Sampler::new(&graph), 1.into()), (weighted()?, 1.into()), by_layers]
            {
                let blocks = sampler.replacing(replaces).blocks(&batch, &[3, 2], key)?;
                all.push((blocks[1].nodes().list(), lists(blocks[1].edges())));
            }
        }
        Ok(all)
    })
}

pub(crate) fn typed_edges_keep_to_their_types<I: Index>(space: &Subject) -> Result<()> {
    const SPLIT: usize = 150;
    let ([senders, receivers], types) =
        (ends(), GraphTypes::new(&[0, SPLIT, NODES], &[(0, 0), (1, 0), (0, 1), (1, 1)])?);
    let type_of = |edge: usize| {
        usize::from(senders[edge] >= SPLIT) + 2 * usize::from(receivers[edge] >= SPLIT)
    };
    let of_edges =
        |of: &dyn Fn(usize) -> usize| indices::<I>(space, &Vec::from_iter((0..EDGES).map(of)));
    let untyped = || graph::<I>(space);
    let graph = untyped()?.with_types(types.clone(), &of_edges(&type_of)?)?;
    let (local, first) = ([random_below(9, 60, SPLIT), vec![249, 0, 7, 0]], [0, SPLIT]);
    let nodes = [indices::<I>(space, &local[0])?, indices::<I>(space, &local[1])?];
    let (queries, sampler) = (nodes.each_ref().map(Query::new), Sampler::new(&graph));

    let all: Vec<_> = graph.in_edges_typed(&queries)?.iter().map(lists).collect();
    for (kind, &(from, to)) in types.edge_types().iter().enumerate() {
        let into = |node: &usize| {
            let own = (0..EDGES)
                .filter(|&edge| receivers[edge] == first[to] + node && type_of(edge) == kind);
            own.map(|edge| (senders[edge] - first[from], edge)).collect::<Vec<_>>()
        };
        assert_eq!(all[kind], local[to].iter().map(into).collect::<Vec<_>>());
    }
    // Whatever is given for each edge goes by its number, through both sorts.
    let named = untyped()?.with_edge_ids(&of_edges(&|edge| edge + 7)?)?;
    let named = named.with_types(types.clone(), &of_edges(&type_of)?)?;
    let mask = Vector::from_fn(space, EDGES, |edge| edge % 3 == 0)?;
    let masked = Sampler::new(&named).mask(&mask)?.sample_typed(&queries, &[Fanout::All], 1)?;
    for (found, all) in masked.iter().zip(&all) {
        let kept = all.iter().flatten().filter(|edge| edge.1 % 3 == 0);
        assert_eq!(numbers(found.edge_ids()), kept.map(|edge| edge.1 + 7).collect::<Vec<_>>());
    }
    let (fanouts, pooled) = (
        [2, 0, 1, 3],
        sampler.sample_typed(&queries, &[4], 1)?.iter().map(lists).collect::<Vec<_>>(),
    );
    let apart: Vec<_> = sampler.sample_typed(&queries, &fanouts, 1)?.iter().map(lists).collect();
    for (kind, k) in (0..4).flat_map(|kind| (0..local[kind / 2].len()).map(move |k| (kind, k))) {
        assert!(
            pooled[kind][k].iter().chain(&apart[kind][k]).all(|edge| all[kind][k].contains(edge))
        );
        assert_eq!(apart[kind][k].len(), all[kind][k].len().min(fanouts[kind]));
        assert_eq!(
            pooled[kind][k].len() + pooled[kind ^ 1][k].len(),
            (all[kind][k].len() + all[kind ^ 1][k].len()).min(4)
        );
    }

    let mut queried = local.to_vec();
    for block in sampler.blocks_typed(&queries, &[&fanouts[..], &[2]], 1)? {
        let (nodes, edges): (Vec<_>, Vec<_>) = (
            block.nodes().iter().map(numbers).collect(),
            block.edges().iter().map(lists).collect(),
        );
        for (kind, &(from, to)) in types.edge_types().iter().enumerate() {
            let is_right = |(own, node): (&Vec<(usize, usize)>, &usize)| {
                own.iter().all(|&(source, id)| {
                    (senders[id], receivers[id])
                        == (first[from] + nodes[from][source], first[to] + node)
                })
            };
            assert!(
                edges[kind].len() == queried[to].len()
                    && edges[kind].iter().zip(&queried[to]).all(is_right)
            );
        }
        for from in 0..2 {
            let sources = edges[from]
                .iter()
                .chain(&edges[from + 2])
                .flatten()
                .map(|edge| senders[edge.1] - first[from]);
            assert_eq!(nodes[from], first_appearances(&queried[from], sources));
        }
        queried = nodes;
    }

    let swapped = of_edges(&|edge| type_of(edge) ^ usize::from(edge == 17))?;
    assert_refused(untyped()?.with_types(types, &swapped), ErrorKind::Structure, &["position 17"]);
    assert_refused(
        sampler.sample_typed(&[queries[1]; 2], &[1], 1),
        ErrorKind::Structure,
        &["node type 0", "index 249", "position 0"],
    );
    assert_refused(sampler.sample_typed(&queries, &[1, 1], 1), ErrorKind::Shape, &["2 fanouts"]);
    assert_refused(sampler.sample_typed(&queries[..1], &[1], 1), ErrorKind::Shape, &["1 queries"]);
    assert_refused(untyped()?.in_edges_typed(&queries), ErrorKind::InvalidArgument, &["no types"]);
    assert_refused(GraphTypes::new(&[0, 4], &[(0, 1)]), ErrorKind::Structure, &["edge type 0"]);
    Ok(())
}
