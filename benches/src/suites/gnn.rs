//! Scatters, segments, spline convolution and sampling in `f32`, beside the packages for PyTorch.
//! Every call is one-shot: it checks and plans, and allocates its result.

use anyhow::{Result, ensure};
use krylith::gnn::{
    self, ControlPoints, Extreme, Groups, NeighbourGraph, Reduce, Sampler, Spline,
    SplineConvolution, SplineWeights,
};
use krylith::prelude::*;
use krylith::random::Stream;
use serde_json::json;

use super::thread_counts;
use crate::peers::torch::{Torch, Ways};
use crate::results::Results;
use crate::timing::{Contender, compare};
use crate::{Options, heap};

const ROWS: usize = 5_000_000;
const GROUPS: usize = 250_000;

type Dense = Matrix<Threads, f32>;

fn random(space: &Threads, seed: u64, len: usize) -> Result<Vector<Threads, f32>> {
    Ok(Vector::from_fn(space, len, |k| Stream::new(seed).scalar(k as u64))?)
}

fn random_below(
    space: &Threads,
    seed: u64,
    len: usize,
    bound: usize,
) -> Result<Vector<Threads, i32>> {
    Ok(Vector::from_fn(space, len, |k| Stream::new(seed).below(k as u64, bound) as i32)?)
}

fn rows_of(elements: Vector<Threads, f32>, width: usize) -> Result<Dense> {
    let rows = elements.len() / width;
    Ok(Matrix::from_vector(elements, (rows, width), Layout::RowMajor)?)
}

struct Suite<'a> {
    space: &'a Threads,
    options: &'a Options,
    results: &'a mut Results,
}

impl Suite<'_> {
    fn time(
        &mut self,
        case: &str,
        (torch, ways): (&Torch, &Ways),
        ours: impl FnMut() -> Result<()>,
    ) -> Result<()> {
        let contender = |way: &String, threads: usize| {
            let way = way.clone();
            Contender::self_timed(format!("{way}, {threads} threads"), move || {
                torch.time(&way, threads)
            })
            .uses_openmp(true)
        };
        let counts = thread_counts(self.space.threads());
        let peers = ways
            .names
            .iter()
            .flat_map(|way| counts.iter().map(|&threads| contender(way, threads)))
            .collect();
        self.results.case(case, compare(Contender::new("krylith", ours), peers)?);
        println!("    {}", ways.versions);
        Ok(())
    }

    /// Checks each peer's result against ours, and reports the memory beyond that result, in words
    /// for each of `indices`.
    fn dense(
        &mut self,
        case: &str,
        (torch, ways): (&Torch, &Ways),
        indices: usize,
        ours: impl Fn() -> krylith::Result<Dense>,
    ) -> Result<()> {
        let (result, usage) = heap::measure(&ours);
        let result = result?.into_vector();
        for way in &ways.names {
            let theirs = torch.result(way)?;
            let agrees = |(a, b): (&f32, &f32)| (a - b).abs() <= 1e-4 * a.abs().max(1.0);
            ensure!(
                theirs.len() == result.len() && result.as_slice().iter().zip(&theirs).all(agrees),
                "{case}: {way} has another result"
            );
        }
        let extra = usage.peak.saturating_sub(size_of_val(result.as_slice()));
        drop(result);
        self.time(case, (torch, ways), || Ok(ours().map(drop)?))?;
        self.results.at_most(
            case,
            "memory beyond the result, in words an index",
            extra as f64 / (8 * indices) as f64,
            Some(4.0),
        );
        Ok(())
    }

    fn scatter(&mut self, case: &str, reduction: &str, width: usize) -> Result<()> {
        let (x, index) =
            (random(self.space, 1, ROWS * width)?, random_below(self.space, 2, ROWS, GROUPS)?);
        let torch = Torch::start(&self.options.conda_peers)?;
        torch.give("x.float32", x.as_slice()).and(torch.give("index.int32", index.as_slice()))?;
        let ways = torch.prepare("scatter", json!({ "reduction": reduction, "groups": GROUPS }))?;
        let (x, groups) = (rows_of(x, width)?, Groups::by_index(&index).count(GROUPS));
        self.dense(case, (&torch, &ways), ROWS, || match reduction {
            "sum" => gnn::reduce(Reduce::Sum, &x, groups),
            "max" => gnn::locate(Extreme::Max, &x, groups).map(|found| found.0),
            _ => gnn::softmax(&x, groups),
        })
    }

    fn segments(&mut self, case: &str, width: usize) -> Result<()> {
        let x = random(self.space, 1, ROWS * width)?;
        let mut offsets = Vector::<_, i32>::zeros(self.space, GROUPS + 1)?;
        random_below(self.space, 2, ROWS, GROUPS)?
            .as_slice()
            .iter()
            .for_each(|&group| offsets.as_mut_slice()[group as usize] += 1);
        krylith::array::exclusive_scan(&mut offsets)?;
        let torch = Torch::start(&self.options.conda_peers)?;
        torch
            .give("x.float32", x.as_slice())
            .and(torch.give("offsets.int32", offsets.as_slice()))?;
        let (ways, x) = (torch.prepare("segments", json!({ "width": width }))?, rows_of(x, width)?);
        self.dense(case, (&torch, &ways), GROUPS, || {
            gnn::reduce(Reduce::Sum, &x, Groups::by_offsets(&offsets))
        })
    }

    fn spline(&mut self, case: &str) -> Result<()> {
        let (nodes, edges, channels, sizes) = (50_000, 400_000, 32, [5, 5]);
        let (space, spline, torch) = (
            self.space,
            Spline::new(1, &sizes.map(ControlPoints::Open))?,
            Torch::start(&self.options.conda_peers)?,
        );
        let (senders, receivers) =
            (random_below(space, 1, edges, nodes)?, random_below(space, 2, edges, nodes)?);
        torch
            .give("senders.int32", senders.as_slice())
            .and(torch.give("receivers.int32", receivers.as_slice()))?;
        let given = |name: &str, values: Vector<Threads, f32>| {
            torch.give(&format!("{name}.float32"), values.as_slice()).map(|()| values)
        };
        let pseudo = rows_of(
            given(
                "pseudo",
                Vector::from_fn(space, 2 * edges, |k| Stream::new(3).unit(k as u64) as f32)?,
            )?,
            2,
        )?;
        let x = rows_of(given("x", random(space, 4, nodes * channels)?)?, channels)?;
        let weights = given("weights", random(space, 5, spline.points() * channels * channels)?)?;
        let weights =
            Tensor::from_vector(weights, [spline.points(), channels, channels], Layout::RowMajor)?;
        let (root, bias) = (
            rows_of(given("root", random(space, 6, channels * channels)?)?, channels)?,
            given("bias", random(space, 7, channels)?)?,
        );
        let ways = torch.prepare("spline", json!({ "channels": channels, "sizes": sizes }))?;
        self.dense(case, (&torch, &ways), 2 * edges, || {
            SplineConvolution::new(&spline, nodes, &senders, &receivers)?.forward(
                &x,
                &pseudo,
                SplineWeights::new(&weights).root(&root).bias(&bias),
            )
        })
    }

    fn sample(&mut self, case: &str) -> Result<()> {
        const FANOUTS: [usize; 3] = [15, 10, 5];
        let graph = NeighbourGraph::from_pattern(
            krylith::io::generate::<_, f32, i32>(self.space, "rmat:20")?.graph(),
        )?;
        let stride = graph.nodes() / 1024;
        let batch = Vector::from_fn(self.space, 1024, |k| {
            (k * stride + Stream::new(1).below(k as u64, stride)) as i32
        })?;
        let torch = Torch::start(&self.options.sampling_peers)?;
        for (name, ids) in
            [("offsets", graph.offsets()), ("sources", graph.sources()), ("batch", &batch)]
        {
            torch.give(&format!("{name}.int32"), ids.as_slice())?;
        }
        let (ways, sampler) =
            (torch.prepare("sample", json!({ "fanouts": FANOUTS }))?, Sampler::new(&graph));
        let sizes =
            |block: &gnn::Block<Threads>| [block.edges().sources().len(), block.nodes().len()];
        let (ours, theirs): (Vec<_>, _) = (
            sampler.blocks(&batch, &FANOUTS, 0)?.iter().flat_map(sizes).collect(),
            torch.result(&ways.names[0])?,
        );
        let is_alike = ours
            .iter()
            .zip(&theirs)
            .all(|(&ours, theirs)| (ours as f32 / theirs - 1.0).abs() < 0.05);
        ensure!(
            ours[0] as f32 == theirs[0] && is_alike,
            "{case}: the hops' edges and nodes are {ours:?}, and the peer's {theirs:?}"
        );
        let mut keys = 1u64..;
        self.time(case, (&torch, &ways), || {
            Ok(sampler.blocks(&batch, &FANOUTS, keys.next().unwrap_or(0)).map(drop)?)
        })?;
        println!(
            "    {} nodes and {} edges; the last hop has {} edges from {} nodes",
            graph.nodes(),
            graph.edges(),
            ours[4],
            ours[5]
        );
        Ok(())
    }
}

pub(crate) fn run(space: &Threads, options: &Options, results: &mut Results) -> Result<()> {
    type Case = fn(&mut Suite<'_>, &str) -> Result<()>;
    let cases: [(&str, Case); 7] = [
        ("scatter-sum width 32", |suite, case| suite.scatter(case, "sum", 32)),
        ("scatter-sum width 1", |suite, case| suite.scatter(case, "sum", 1)),
        ("scatter-max width 32", |suite, case| suite.scatter(case, "max", 32)),
        ("scatter-softmax width 32", |suite, case| suite.scatter(case, "softmax", 32)),
        ("segment-csr-sum width 32", |suite, case| suite.segments(case, 32)),
        ("spline-conv", |suite, case| suite.spline(case)),
        ("sample-neighbors", |suite, case| suite.sample(case)),
    ];
    let mut suite = Suite { space, options, results };
    for (case, run) in cases.into_iter().filter(|(case, _)| case.contains(&options.only)) {
        if let Err(error) = run(&mut suite, case) {
            suite.results.failure(case, &error);
        }
    }
    Ok(())
}
