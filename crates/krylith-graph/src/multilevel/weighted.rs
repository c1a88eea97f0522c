//! An undirected graph on the host whose vertices stand for groups of unknowns.

use std::ops::Range;

use krylith_core::algorithm::alloc;
use krylith_core::random::Stream;
use krylith_core::{GraphRef, Index, Result, Space, ensure};

const NONE: u32 = u32::MAX;

/// It has no loops. A vertex's neighbours are in any order.
pub(super) struct Weighted {
    pub(super) offsets: Vec<u32>,
    pub(super) ends: Vec<u32>,
    /// Empty if all are 1.
    pub(super) edge_weights: Vec<u32>,
    pub(super) weights: Vec<u32>,
}

/// Some vertices of a graph, with the edges between them.
pub(super) struct Subgraph {
    pub(super) graph: Weighted,
    /// The number of each in the whole graph.
    pub(super) vertices: Vec<u32>,
}

/// The vertices of a graph in numbered groups.
pub(super) struct Groups {
    pub(super) labels: Vec<u32>,
    /// The vertices, sorted by group.
    pub(super) members: Vec<u32>,
    pub(super) count: usize,
}

impl Weighted {
    /// A copy of a symmetric pattern, with the edges between the vertices that it `keeps`.
    pub(super) fn of<S: Space, I: Index>(
        operation: &str,
        pattern: GraphRef<'_, S, I>,
        keeps: &impl Fn(usize) -> bool,
    ) -> Result<Self> {
        let (n, entries) = (pattern.rows(), pattern.nnz());
        ensure!(
            n <= i32::MAX as usize && entries < NONE as usize - 1,
            IndexOverflow,
            "{operation}: {n} rows with {entries} entries do not fit 32-bit indices"
        );
        let [starts, columns] = pattern.to_host()?;
        let mut ends = alloc::repeated(0, entries + 1)?;
        let mut offsets = alloc::repeated(0, n + 1)?;
        let mut len = 0;
        for i in 0..n {
            for j in &columns[starts[i].to_usize()..starts[i + 1].to_usize()] {
                let j = j.to_usize();
                ends[len] = j as u32;
                len += usize::from((i != j) & keeps(i) & keeps(j));
            }
            offsets[i + 1] = len as u32;
        }
        ends.truncate(len);
        Ok(Self { offsets, ends, edge_weights: Vec::new(), weights: alloc::repeated(1, n)? })
    }

    pub(super) fn len(&self) -> usize {
        self.weights.len()
    }

    fn edges(&self, vertex: u32) -> Range<usize> {
        self.offsets[vertex as usize] as usize..self.offsets[vertex as usize + 1] as usize
    }

    pub(super) fn neighbours(&self, vertex: u32) -> &[u32] {
        &self.ends[self.edges(vertex)]
    }

    fn edge_weight(&self, edge: usize) -> u32 {
        self.edge_weights.get(edge).copied().unwrap_or(1)
    }

    pub(super) fn weighted_neighbours(&self, vertex: u32) -> impl Iterator<Item = (u32, i64)> {
        self.edges(vertex).map(|edge| (self.ends[edge], self.edge_weight(edge).into()))
    }

    /// The vertices that have this `label`, with edges of weight 1. `names` has the number of each
    /// vertex in the whole graph.
    pub(super) fn subgraph(&self, names: &[u32], labels: &[u8], label: u8) -> Result<Subgraph> {
        let inside =
            alloc::collected((0..self.len() as u32).filter(|&v| labels[v as usize] == label))?;
        let mut numbers = alloc::repeated(NONE, self.len())?;
        (0..).zip(&inside).for_each(|(number, &vertex)| numbers[vertex as usize] = number);
        let most_edges: usize = inside.iter().map(|&vertex| self.edges(vertex).len()).sum();
        let mut offsets = alloc::repeated(0, inside.len() + 1)?;
        let mut ends = alloc::repeated(0, most_edges + 1)?;
        let mut len = 0;
        for (&vertex, end) in inside.iter().zip(&mut offsets[1..]) {
            for &other in self.neighbours(vertex) {
                ends[len] = numbers[other as usize];
                len += usize::from(ends[len] != NONE);
            }
            *end = len as u32;
        }
        ends.truncate(len);
        let picked = |from: &[u32]| alloc::collected(inside.iter().map(|&v| from[v as usize]));
        let graph =
            Self { offsets, ends, edge_weights: Vec::new(), weights: picked(&self.weights)? };
        Ok(Subgraph { graph, vertices: picked(names)? })
    }

    /// The graph with a vertex for each group. Weights add up.
    pub(super) fn contracted(&self, groups: &Groups) -> Result<Self> {
        let spare = self.ends.len();
        let mut offsets = alloc::repeated(0, groups.count + 1)?;
        let mut weights = alloc::repeated(0, groups.count)?;
        let mut ends = alloc::repeated(0, spare + 1)?;
        let mut edge_weights = alloc::repeated(0u32, spare + 1)?;
        // One more than the place of the last edge to each group.
        let mut places = alloc::repeated(0u32, groups.count)?;
        let mut len = 0;
        for &vertex in &groups.members {
            let group = groups.labels[vertex as usize] as usize;
            let start = offsets[group];
            weights[group] += self.weights[vertex as usize];
            // Edges inside the group go to the spare place. The loop then has no branch.
            places[group] = spare as u32 + 1;
            for edge in self.edges(vertex) {
                let other = groups.labels[self.ends[edge] as usize];
                let known = places[other as usize];
                let is_new = known <= start;
                len += u32::from(is_new);
                let place = if is_new { len } else { known };
                places[other as usize] = place;
                ends[place as usize - 1] = other;
                let weight = &mut edge_weights[place as usize - 1];
                *weight = weight.wrapping_add(self.edge_weight(edge));
            }
            places[group] = 0;
            offsets[group + 1] = len;
        }
        ends.truncate(len as usize);
        edge_weights.truncate(len as usize);
        Ok(Self { offsets, ends, edge_weights, weights })
    }

    /// The groups that make the next level, unless this one is the coarsest. A graph of more than
    /// `most_paired` vertices is coarsened by stars, which is faster than by pairs, and rougher.
    pub(super) fn coarse_groups(&self, most_paired: usize) -> Result<Option<Groups>> {
        const COARSEST: usize = 100;
        let heaviest = 1 + self.weights.iter().sum::<u32>() / (COARSEST as u32 / 2);
        let groups = match self.len() {
            ..=COARSEST => return Ok(None),
            len if len <= most_paired => self.heavy_pairs(heaviest)?,
            _ => self.stars(heaviest)?,
        };
        Ok((10 * groups.count <= 9 * self.len()).then_some(groups))
    }

    /// The cheapest of what `cut` makes of several breadth-first orders. Every other one starts
    /// from the last vertex of the order before it, which lies at the rim.
    pub(super) fn best_search<Cost: PartialOrd, Cut>(
        &self,
        tries: usize,
        mut cut: impl FnMut(&[u32]) -> Result<(Cost, Cut)>,
    ) -> Result<Cut> {
        let mut best: Option<(Cost, Cut)> = None;
        let mut order = alloc::with_capacity(self.len())?;
        self.breadth_first(0, &mut order)?;
        for attempt in 0..tries {
            let seed = match attempt % 2 {
                0 => order[self.len() - 1],
                _ => Stream::new(0).below(attempt as u64, self.len()) as u32,
            };
            self.breadth_first(seed, &mut order)?;
            let found = cut(&order)?;
            best = best.filter(|best| best.0 <= found.0).or(Some(found));
        }
        Ok(best.expect("there is at least one try").1)
    }

    /// Lists all vertices, breadth first from `seed` and then from those that it does not reach.
    fn breadth_first(&self, seed: u32, order: &mut Vec<u32>) -> Result<()> {
        let mut is_listed = alloc::repeated(false, self.len())?;
        let mut is_new = |vertex: &u32| !std::mem::replace(&mut is_listed[*vertex as usize], true);
        let mut next = 0;
        order.clear();
        for seed in std::iter::once(seed).chain(0..self.len() as u32) {
            order.extend(Some(seed).filter(&mut is_new));
            while let Some(&vertex) = order.get(next) {
                order.extend(self.neighbours(vertex).iter().copied().filter(&mut is_new));
                next += 1;
            }
        }
        Ok(())
    }

    /// Pairs each vertex with the free neighbour that has the heaviest edge for its own weight.
    /// No pair weighs more than `heaviest`.
    fn heavy_pairs(&self, heaviest: u32) -> Result<Groups> {
        let mut labels = alloc::repeated(NONE, self.len())?;
        let mut members = alloc::with_capacity(self.len())?;
        let mut count = 0;
        for vertex in 0..self.len() as u32 {
            if labels[vertex as usize] != NONE {
                continue;
            }
            let room = heaviest.saturating_sub(self.weights[vertex as usize]);
            let (mut partner, mut best) = (vertex, 0.0);
            for edge in self.edges(vertex) {
                let other = self.ends[edge];
                let weight = self.weights[other as usize];
                let is_free = (labels[other as usize] == NONE) & (weight <= room);
                let rating = (self.edge_weight(edge) * u32::from(is_free)) as f32 / weight as f32;
                (partner, best) = if rating > best { (other, rating) } else { (partner, best) };
            }
            (labels[vertex as usize], labels[partner as usize]) = (count, count);
            members.push(vertex);
            members.extend((partner != vertex).then_some(partner));
            count += 1;
        }
        Ok(Groups { labels, members, count: count as usize })
    }

    /// Groups each vertex that is still free with its first free neighbours, up to six vertices.
    /// No group weighs more than `heaviest`, unless it is a single vertex.
    fn stars(&self, heaviest: u32) -> Result<Groups> {
        let mut labels = alloc::repeated(NONE, self.len())?;
        let mut members = alloc::with_capacity(self.len())?;
        let mut count = 0;
        for vertex in 0..self.len() as u32 {
            if labels[vertex as usize] != NONE {
                continue;
            }
            let (mut weight, end) = (self.weights[vertex as usize], members.len() + 6);
            labels[vertex as usize] = count;
            members.push(vertex);
            for &other in self.neighbours(vertex) {
                if labels[other as usize] == NONE
                    && weight + self.weights[other as usize] <= heaviest
                {
                    weight += self.weights[other as usize];
                    labels[other as usize] = count;
                    members.push(other);
                    if members.len() == end {
                        break;
                    }
                }
            }
            count += 1;
        }
        Ok(Groups { labels, members, count: count as usize })
    }

    /// Groups the vertices that are adjacent and have the same other neighbours, such as the
    /// unknowns of one node. It compares hashes, since a wrong group only costs some fill-in.
    ///
    /// The groups are numbered breadth first, so that neighbours are close in memory.
    pub(super) fn indistinguishable(&self) -> Result<Groups> {
        let hash = |vertex: u32| Stream::new(0).bits(vertex.into());
        let keys = alloc::collected((0..self.len() as u32).map(|vertex| {
            self.neighbours(vertex).iter().fold(hash(vertex), |key, &v| key.wrapping_add(hash(v)))
        }))?;
        let mut labels = alloc::repeated(NONE, self.len())?;
        let mut members = alloc::with_capacity(self.len())?;
        let mut is_queued = alloc::repeated(false, self.len())?;
        let mut queue = alloc::with_capacity(self.len())?;
        let (mut count, mut next) = (0, 0);
        for seed in 0..self.len() as u32 {
            queue.extend((!std::mem::replace(&mut is_queued[seed as usize], true)).then_some(seed));
            while let Some(&vertex) = queue.get(next) {
                next += 1;
                if labels[vertex as usize] != NONE {
                    continue;
                }
                labels[vertex as usize] = count;
                members.push(vertex);
                for &other in self.neighbours(vertex) {
                    if keys[other as usize] == keys[vertex as usize]
                        && labels[other as usize] == NONE
                    {
                        labels[other as usize] = count;
                        members.push(other);
                    }
                    if !std::mem::replace(&mut is_queued[other as usize], true) {
                        queue.push(other);
                    }
                }
                count += 1;
            }
        }
        Ok(Groups { labels, members, count: count as usize })
    }
}
