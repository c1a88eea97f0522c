//! Trains a two-layer GraphSAGE network, on sampled batches, to tell which community of a generated
//! graph each node is in.
//!
//! A node's own features are mostly noise, so the network has to learn from its neighbours.
//!
//! `cargo run --release -p krylith-examples --example communities -- --space threads`

use krylith::gnn::{self, Block, Extreme, Groups, NeighbourGraph, Sampler};
use krylith::prelude::*;
use krylith::random::Stream;

const CLASSES: usize = 4;
const FEATURES: usize = 8;
const HIDDEN: usize = 16;
const DEGREE: usize = 16;
const FANOUTS: [usize; 2] = [8, 8];
const BATCH: usize = 50;
const RATE: f32 = 0.5;

/// Node `v` is in community `v % CLASSES`. Four of five edges are drawn within one, and the others
/// from anywhere.
fn communities<S: Space>(space: &S, nodes: usize) -> Result<(NeighbourGraph<S>, Matrix<S, f32>)> {
    let sender = |edge: usize| {
        let (dice, class) = (Stream::new(1).fork(edge as u64), edge / DEGREE % CLASSES);
        let anyone = dice.below(0, nodes);
        (if dice.below(1, 5) > 0 { anyone - anyone % CLASSES + class } else { anyone }) as i32
    };
    let senders = Vector::from_fn(space, nodes * DEGREE, sender)?;
    let receivers = Vector::from_fn(space, nodes * DEGREE, |edge| (edge / DEGREE) as i32)?;
    let feature = |node: usize, k: usize| {
        Stream::new(2).fork(node as u64).scalar::<f32>(k as u64)
            + if k == node % CLASSES { 0.5 } else { 0.0 }
    };
    let features = Matrix::from_fn(space, (nodes, FEATURES), Layout::RowMajor, feature)?;
    Ok((NeighbourGraph::from_edges(nodes, &senders, &receivers)?, features))
}

fn zeros<S: Space>(space: &S, shape: (usize, usize)) -> Result<Matrix<S, f32>> {
    Matrix::zeros(space, shape, Layout::RowMajor)
}

/// `y = x·own + (mean of the neighbours' x)·neighbours`.
struct Layer<S> {
    own: Matrix<S, f32>,
    neighbours: Matrix<S, f32>,
}

/// What a layer's gradients need of its forward pass.
struct Pass<S> {
    x: Matrix<S, f32>,
    averaging: CrsMatrix<S, f32>,
    means: Matrix<S, f32>,
}

impl<S: Space> Layer<S> {
    fn new(space: &S, shape: (usize, usize), seed: u64) -> Result<Self> {
        let random = |seed| {
            let weight = |i: usize, j: usize| {
                Stream::new(seed).fork(i as u64).scalar::<f32>(j as u64) / (shape.0 as f32).sqrt()
            };
            Matrix::from_fn(space, shape, Layout::RowMajor, weight)
        };
        Ok(Self { own: random(seed)?, neighbours: random(seed + 1)? })
    }

    fn forward(&self, block: &Block<S>, x: Matrix<S, f32>) -> Result<(Matrix<S, f32>, Pass<S>)> {
        let (queried, averaging) = (block.queried(), block.mean_matrix()?);
        let (mut means, mut y) =
            (zeros(x.space(), (queried, x.cols()))?, zeros(x.space(), (queried, self.own.cols()))?);
        spmm(1.0, Op::Plain, &averaging, &x, 0.0, &mut means)?;
        blas3::gemm(
            1.0,
            Op::Plain,
            &x.submatrix(..queried, ..)?,
            Op::Plain,
            &self.own,
            0.0,
            &mut y,
        )?;
        blas3::gemm(1.0, Op::Plain, &means, Op::Plain, &self.neighbours, 1.0, &mut y)?;
        Ok((y, Pass { x, averaging, means }))
    }

    /// Takes a step against the gradient `g` of the output, and returns the gradient of the input.
    fn descend(
        &mut self,
        Pass { x, averaging, means }: &Pass<S>,
        g: &Matrix<S, f32>,
    ) -> Result<Matrix<S, f32>> {
        let (mut of_means, mut of_x) =
            (zeros(x.space(), means.shape())?, zeros(x.space(), x.shape())?);
        blas3::gemm(1.0, Op::Plain, g, Op::Transpose, &self.neighbours, 0.0, &mut of_means)?;
        spmm(1.0, Op::Transpose, averaging, &of_means, 0.0, &mut of_x)?;
        blas3::gemm(
            1.0,
            Op::Plain,
            g,
            Op::Transpose,
            &self.own,
            1.0,
            &mut of_x.submatrix_mut(..g.rows(), ..)?,
        )?;
        blas3::gemm(
            -RATE,
            Op::Transpose,
            &x.submatrix(..g.rows(), ..)?,
            Op::Plain,
            g,
            1.0,
            &mut self.own,
        )?;
        blas3::gemm(-RATE, Op::Transpose, means, Op::Plain, g, 1.0, &mut self.neighbours)?;
        Ok(of_x)
    }
}

#[kernel]
fn rectify(_: [usize; 2], x: &mut f32) {
    *x = x.max(0.0);
}

#[kernel]
fn through_rectifier(_: [usize; 2], g: &mut f32, rectified: &f32) {
    *g = if *rectified > 0.0 { *g } else { 0.0 };
}

/// Turns probabilities into the gradient of the batch's mean cross-entropy.
#[kernel]
fn against_labels([k, class]: [usize; 2], p: &mut f32, batch: &[i32]) {
    *p = (*p - if batch[k] as usize % CLASSES == class { 1.0 } else { 0.0 }) / batch.len() as f32;
}

/// Trains on four fifths of the nodes, and returns the accuracy on the others after each epoch.
fn train<S: Space>(space: &S, nodes: usize, epochs: usize) -> Result<Vec<f64>> {
    let ((graph, features), training) = (communities(space, nodes)?, nodes / 5 * 4);
    let (sampler, all) = (Sampler::new(&graph), Vector::from_fn(space, nodes, |node| node as i32)?);
    let (mut first, mut second) =
        (Layer::new(space, (FEATURES, HIDDEN), 3)?, Layer::new(space, (HIDDEN, CLASSES), 5)?);
    let one_segment = Vector::from_slice(space, &[0, CLASSES as i32])?;
    let over_classes = Groups::by_offsets(&one_segment).axis(1);

    let sample = |batch, key: usize| {
        let blocks = sampler.blocks(batch, &FANOUTS, key as u64)?;
        gnn::select_rows(&features, blocks[1].nodes()).map(|x| (batch, blocks, x))
    };
    let forward = |[first, second]: [&Layer<S>; 2], blocks: &[Block<S>], x| -> Result<_> {
        let (mut hidden, inner) = first.forward(&blocks[1], x)?;
        parallel_for(space, [hidden.rows(), HIDDEN], rectify(&mut hidden))?;
        second.forward(&blocks[0], hidden).map(|(scores, outer)| (scores, inner, outer))
    };

    let mut accuracies = Vec::new();
    for epoch in 0..epochs {
        let batches = (0..training).step_by(BATCH).map(|start| {
            sample(all.slice(start..training.min(start + BATCH))?, epoch * nodes + start)
        });
        gnn::prefetch(2, batches, |batches| {
            for sampled in batches {
                let (batch, blocks, x) = sampled?;
                let (scores, inner, outer) = forward([&first, &second], &blocks, x)?;
                let mut g = gnn::softmax(&scores, over_classes)?;
                parallel_for(space, [g.rows(), CLASSES], against_labels(&mut g, batch))?;
                let mut g = second.descend(&outer, &g)?;
                parallel_for(space, [g.rows(), HIDDEN], through_rectifier(&mut g, &outer.x))?;
                first.descend(&inner, &g)?;
            }
            Ok(())
        })?;
        let (_, blocks, x) = sample(all.slice(training..)?, 0)?;
        let (_, guesses) =
            gnn::locate(Extreme::Max, &forward([&first, &second], &blocks, x)?.0, over_classes)?;
        let guesses = guesses.into_vector().into_vec()?;
        let right = (training..)
            .zip(&guesses)
            .filter(|&(node, &guess)| node % CLASSES == guess as usize)
            .count();
        accuracies.push(right as f64 / guesses.len() as f64);
    }
    Ok(accuracies)
}

fn main() -> Result<()> {
    for (epoch, accuracy) in
        train(&krylith_examples::space_from_arguments()?, 20_000, 3)?.iter().enumerate()
    {
        println!("epoch {}: {:.1}% of the held-out nodes are right", epoch + 1, 100.0 * accuracy);
    }
    Ok(())
}

#[test]
fn the_network_learns_from_its_neighbours() -> Result<()> {
    // A node's own features alone give about half.
    let accuracies = train(&krylith::AnySpace::new()?, 1000, 3)?;
    assert!(accuracies[2] > 0.8, "{accuracies:?}");
    Ok(())
}
