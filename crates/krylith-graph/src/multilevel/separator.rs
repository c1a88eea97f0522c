//! A small vertex separator, refined as Ashcraft and Liu (1994) do.

use std::collections::BinaryHeap;

use krylith_core::Result;
use krylith_core::algorithm::alloc;

use super::weighted::Weighted;

/// The label of the separator's vertices. The two sides are 0 and 1.
pub(super) const SEPARATOR: u8 = 2;

pub(super) struct Separation {
    pub(super) labels: Vec<u8>,
    /// Of the two sides and of the separator.
    weights: [u32; 3],
    /// The vertices of the separator.
    members: Vec<u32>,
}

/// How hard a separator is sought.
#[derive(Clone, Copy)]
struct Effort {
    /// The largest level that is coarsened by pairs.
    most_paired: usize,
    /// The cuts of the coarsest graph.
    tries: usize,
    /// The most passes of refinement on a level.
    passes: u8,
    /// The moves that a pass makes without a gain, for each vertex of the separator.
    patience: usize,
}

impl Effort {
    /// The few large separators decide most of a factorisation's work, and the many small ones most
    /// of the ordering's.
    fn new(vertices: usize, is_thorough: bool) -> Self {
        match vertices > 10_000 {
            _ if is_thorough => Self { most_paired: usize::MAX, tries: 8, passes: 8, patience: 3 },
            true => Self { most_paired: 2000, tries: 6, passes: 4, patience: 2 },
            false => Self { most_paired: 400, tries: 1, passes: 2, patience: 1 },
        }
    }
}

/// Room for refining.
struct Moves {
    effort: Effort,
    /// For a vertex of the separator, the weight that moving it would pull in.
    pulled: Vec<u32>,
    /// Vertices by their gain, and of equals the latest. An entry whose vertex has left the
    /// separator is stale.
    queue: BinaryHeap<(i64, u32)>,
    /// Each change of a label, with the old label.
    log: Vec<(u32, u8)>,
}

impl Separation {
    pub(super) fn of(graph: &Weighted, is_thorough: bool) -> Result<Self> {
        let effort = Effort::new(graph.len(), is_thorough);
        let pulled = alloc::repeated(0, graph.len())?;
        let mut moves = Moves { effort, pulled, queue: BinaryHeap::new(), log: Vec::new() };
        Self::multilevel(graph, &mut moves)
    }

    fn multilevel(graph: &Weighted, moves: &mut Moves) -> Result<Self> {
        let Some(groups) = graph.coarse_groups(moves.effort.most_paired)? else {
            return graph.best_search(moves.effort.tries, |order| {
                let mut found = Self::around_first_half(graph, order)?;
                found.refine(graph, moves).map(|()| (found.cost(), found))
            });
        };
        let coarse = Self::multilevel(&graph.contracted(&groups)?, moves)?;
        let labels = alloc::collected(groups.labels.iter().map(|&g| coarse.labels[g as usize]))?;
        let mut fine = Self::new(labels, coarse.weights)?;
        fine.refine(graph, moves).map(|()| fine)
    }

    fn new(labels: Vec<u8>, weights: [u32; 3]) -> Result<Self> {
        let members = (0..labels.len() as u32).filter(|&v| labels[v as usize] == SEPARATOR);
        Ok(Self { members: alloc::collected(members)?, labels, weights })
    }

    /// One side is the first vertices of `order`, and the separator is their other neighbours.
    fn around_first_half(graph: &Weighted, order: &[u32]) -> Result<Self> {
        let mut labels = alloc::repeated(1, graph.len())?;
        let mut weights = [0, graph.weights.iter().sum(), 0];
        for &vertex in order {
            if weights[0] >= weights[1] {
                break;
            }
            let others = graph.neighbours(vertex).iter().map(|&other| (other, SEPARATOR));
            for (vertex, new) in others.chain([(vertex, 0)]) {
                let (label, weight) =
                    (&mut labels[vertex as usize], graph.weights[vertex as usize]);
                if *label != 0 {
                    weights[*label as usize] -= weight;
                    weights[new as usize] += weight;
                    *label = new;
                }
            }
        }
        Self::new(labels, weights)
    }

    /// The separator's weight, with a penalty for sides that differ.
    fn cost(&self) -> f32 {
        let [one, other, separator] = self.weights.map(|weight| weight as f32);
        let imbalance = (one - other) / (one + other + separator);
        (separator + 0.5) * (1.0 + 0.5 * imbalance * imbalance)
    }

    /// Pushes the separator to either side in turn, until neither helps.
    fn refine(&mut self, graph: &Weighted, moves: &mut Moves) -> Result<()> {
        let first = u8::from(self.weights[1] < self.weights[0]);
        for pass in 0..moves.effort.passes {
            if !self.push(graph, first ^ (pass & 1), moves)? && pass > 0 {
                break;
            }
        }
        Ok(())
    }

    /// Moves vertices of the separator to side `to`, which pulls in their neighbours on the other
    /// side. It takes the best move each time, even a bad one, and returns to the best state that
    /// it has passed. Returns whether that is a new one.
    fn push(&mut self, graph: &Weighted, to: u8, moves: &mut Moves) -> Result<bool> {
        let Moves { effort, pulled, queue, log } = moves;
        let from = 1 - to;
        let weight = |vertex: u32| graph.weights[vertex as usize];
        let mut time = 0;
        let mut offer = |queue: &mut BinaryHeap<_>, vertex: u32, pulled: u32| {
            let gain = (i64::from(weight(vertex)) - i64::from(pulled)).max(i32::MIN.into());
            time += 1;
            queue.push(((gain << 32) + time, vertex));
        };
        queue.clear();
        log.clear();
        for &vertex in &self.members {
            let across = |&v: &u32| weight(v) * u32::from(self.labels[v as usize] == from);
            pulled[vertex as usize] = graph.neighbours(vertex).iter().map(across).sum();
            offer(queue, vertex, pulled[vertex as usize]);
        }

        let heaviest_side = (0.75 * self.weights.iter().sum::<u32>() as f32) as u32;
        let patience = (effort.patience * self.members.len()).clamp(8, 300);
        let (mut least, mut best_weights, mut best_len) = (self.cost(), self.weights, 0);
        let mut failures = 0;
        while let Some((_, vertex)) = queue.pop() {
            if self.labels[vertex as usize] != SEPARATOR {
                continue;
            }
            if failures == patience || self.weights[to as usize] + weight(vertex) > heaviest_side {
                break;
            }
            alloc::reserve(log, 1 + graph.neighbours(vertex).len())?;
            log.push((vertex, SEPARATOR));
            self.relabel(vertex, to, weight(vertex));
            for &joining in graph.neighbours(vertex) {
                if self.labels[joining as usize] != from {
                    continue;
                }
                log.push((joining, from));
                self.relabel(joining, SEPARATOR, weight(joining));
                let mut across = 0;
                for &other in graph.neighbours(joining) {
                    let label = self.labels[other as usize];
                    across += weight(other) * u32::from(label == from);
                    if label == SEPARATOR {
                        pulled[other as usize] -= weight(joining);
                        offer(queue, other, pulled[other as usize]);
                    }
                }
                pulled[joining as usize] = across;
                offer(queue, joining, across);
            }
            failures += 1;
            if self.cost() < least {
                (least, best_weights, best_len) = (self.cost(), self.weights, log.len());
                failures = 0;
            }
        }

        for (vertex, label) in log.drain(best_len..).rev() {
            self.labels[vertex as usize] = label;
        }
        self.weights = best_weights;
        alloc::reserve(&mut self.members, log.len())?;
        self.members.extend(log.iter().filter(|change| change.1 == from).map(|change| change.0));
        self.members.retain(|&vertex| self.labels[vertex as usize] == SEPARATOR);
        Ok(best_len > 0)
    }

    fn relabel(&mut self, vertex: u32, label: u8, weight: u32) {
        let old = std::mem::replace(&mut self.labels[vertex as usize], label);
        self.weights[old as usize] -= weight;
        self.weights[label as usize] += weight;
    }
}
