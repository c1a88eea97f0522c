//! A bisection of given proportions that cuts few edges, refined as Fiduccia and Mattheyses (1982)
//! do.

use std::collections::BinaryHeap;

use krylith_core::Result;
use krylith_core::algorithm::alloc;

use super::weighted::Weighted;

/// The weight that side 0 is to have, and by how much it may miss that.
#[derive(Clone, Copy)]
pub(super) struct Balance {
    pub(super) target: u32,
    pub(super) slack: u32,
}

pub(super) struct EdgeCut {
    pub(super) sides: Vec<u8>,
    first_weight: u32,
    /// The weight of the edges between the sides.
    cut: i64,
    /// How much moving each vertex would lower that.
    gains: Vec<i64>,
}

impl EdgeCut {
    pub(super) fn of(graph: &Weighted, balance: Balance) -> Result<Self> {
        const MOST_PAIRED: usize = 20_000;
        const TRIES: usize = 6;
        // A coarse level cannot be balanced more finely than its vertices allow.
        let heaviest = graph.weights.iter().copied().max().unwrap_or(0);
        let own = Balance { slack: balance.slack.max(heaviest.saturating_sub(1)), ..balance };
        if let Some(groups) = graph.coarse_groups(MOST_PAIRED)? {
            let coarse = Self::of(&graph.contracted(&groups)?, balance)?;
            let sides = alloc::collected(groups.labels.iter().map(|&g| coarse.sides[g as usize]))?;
            return Self::refined(graph, sides, own);
        }
        graph.best_search(TRIES, |order| {
            let (mut sides, mut weight) = (alloc::repeated(1, graph.len())?, 0);
            for &vertex in order {
                sides[vertex as usize] = u8::from(weight >= balance.target);
                weight += graph.weights[vertex as usize];
            }
            Self::refined(graph, sides, own).map(|found| (found.cost(own), found))
        })
    }

    fn refined(graph: &Weighted, sides: Vec<u8>, balance: Balance) -> Result<Self> {
        const MOST_PASSES: usize = 8;
        let gains = alloc::repeated(0, graph.len())?;
        let mut made = Self { sides, first_weight: 0, cut: 0, gains };
        for vertex in 0..graph.len() {
            let side = made.sides[vertex];
            made.first_weight += graph.weights[vertex] * u32::from(side == 0);
            for (other, weight) in graph.weighted_neighbours(vertex as u32) {
                let is_cut = made.sides[other as usize] != side;
                made.gains[vertex] += if is_cut { weight } else { -weight };
                made.cut += if is_cut && side == 0 { weight } else { 0 };
            }
        }
        for _ in 0..MOST_PASSES {
            if !made.improve(graph, balance)? {
                break;
            }
        }
        Ok(made)
    }

    /// The weight by which the balance is missed, and then the cut.
    fn cost(&self, balance: Balance) -> (u32, i64) {
        (self.first_weight.abs_diff(balance.target).saturating_sub(balance.slack), self.cut)
    }

    /// Moves the best vertex of the side that is too heavy, even at a loss and each at most once,
    /// and returns to the best state that it has passed. Returns whether that is a new one.
    fn improve(&mut self, graph: &Weighted, balance: Balance) -> Result<bool> {
        const PATIENCE: usize = 300;
        let mut least = self.cost(balance);
        // For each side, vertices by their gain, and of equals the latest. Old gains are stale.
        let mut queues = [BinaryHeap::new(), BinaryHeap::new()];
        for vertex in 0..graph.len() as u32 {
            let side = self.sides[vertex as usize];
            let is_across = |&other: &u32| self.sides[other as usize] != side;
            if least.0 > 0 || graph.neighbours(vertex).iter().any(is_across) {
                queues[side as usize].push((self.gains[vertex as usize], 0, vertex));
            }
        }
        let mut has_moved = alloc::repeated(false, graph.len())?;
        let (mut moves, mut best_len) = (alloc::with_capacity(graph.len())?, 0);
        while let Some((gain, _, vertex)) =
            queues[usize::from(self.first_weight < balance.target)].pop()
        {
            if has_moved[vertex as usize] || gain != self.gains[vertex as usize] {
                continue;
            }
            has_moved[vertex as usize] = true;
            moves.push(vertex);
            self.switch(graph, vertex);
            for &other in graph.neighbours(vertex) {
                let entry = (self.gains[other as usize], moves.len(), other);
                queues[self.sides[other as usize] as usize].push(entry);
            }
            if self.cost(balance) < least {
                (least, best_len) = (self.cost(balance), moves.len());
            } else if moves.len() > best_len + PATIENCE {
                break;
            }
        }
        moves[best_len..].iter().for_each(|&vertex| self.switch(graph, vertex));
        Ok(best_len > 0)
    }

    fn switch(&mut self, graph: &Weighted, vertex: u32) {
        let (place, side) = (vertex as usize, 1 - self.sides[vertex as usize]);
        let weight = graph.weights[place];
        self.first_weight =
            if side == 0 { self.first_weight + weight } else { self.first_weight - weight };
        self.cut -= self.gains[place];
        (self.sides[place], self.gains[place]) = (side, -self.gains[place]);
        for (other, weight) in graph.weighted_neighbours(vertex) {
            self.gains[other as usize] +=
                if self.sides[other as usize] == side { -2 * weight } else { 2 * weight };
        }
    }
}
