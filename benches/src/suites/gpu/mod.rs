//! A GPU's kernels and solves: against the device's own bandwidth, the vendor's libraries, loops in
//! C++, and the times that hypre and PyTorch took on the same kind of card.

mod assembly;
mod bandwidth;
mod dense;
mod groups;
mod loops;
mod matrices;
mod scale;
mod solves;
mod sparse;
mod vendor;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use krylith::prelude::*;
use krylith::{AnySpace, DeviceInfo, Policy, SpaceSpec, Vendors};

use self::scale::{FULL, MODEST, TINY};
use self::vendor::Peers;
use super::random_vector;
use crate::Options;
use crate::peers::Crs;
use crate::results::{Results, duration};
use crate::timing::{Comparison, median, time};

type OnDevice = Vector<AnySpace, f64>;

/// A GPU's times hardly drift, and it is at hand only briefly.
const ROUNDS: usize = 5;

/// The card on which each [`Record`] was taken.
const CARD_OF_RECORDS: &str = "H100 80GB HBM3";

/// The time of a peer that this program cannot run.
#[derive(Clone, Copy)]
struct Record {
    peer: &'static str,
    milliseconds: f64,
}

struct Bench<'a> {
    host: &'a Threads,
    /// The device, with no vendor's library.
    space: AnySpace,
    /// The emulator's times say nothing about any GPU, so none is taken.
    is_timed: bool,
    /// Whether this is the card of the records.
    has_records: bool,
    /// A case runs if its name contains one of these parts, which commas separate.
    only: &'a str,
    /// The two ends of the copy that streaming kernels are compared with.
    copied: (OnDevice, RefCell<OnDevice>),
    peers: Option<Rc<Peers>>,
    matrices: HashMap<String, Rc<Crs>>,
    results: &'a mut Results,
}

/// Seconds for each call. A short one is repeated, to hide the wait at the end.
fn queued(space: &AnySpace, mut call: impl FnMut() -> krylith::Result<()>) -> Result<f64> {
    const SHORT: f64 = 2e-3;
    space.fence()?;
    let mut each_of = |calls: usize| {
        let (seconds, outcome) =
            time(|| (0..calls).try_for_each(|_| call()).and_then(|()| space.fence()));
        outcome.map(|()| seconds / calls as f64)
    };
    let once = each_of(1)?;
    Ok(if once < SHORT { each_of(20)? } else { once })
}

fn ensure_close(what: &str, found: &OnDevice, expected: &[f64]) -> Result<()> {
    let tolerance = 1e-12 * expected.iter().fold(0.0, |largest, y| y.abs().max(largest));
    ensure!(
        found.to_vec()?.iter().zip(expected).all(|(y, e)| (y - e).abs() <= tolerance),
        "{what} is wrong"
    );
    Ok(())
}

impl Bench<'_> {
    /// A matrix on the host, which is generated once.
    fn matrix(&mut self, name: &str) -> Result<Rc<Crs>> {
        if !self.matrices.contains_key(name) {
            self.matrices.insert(name.into(), Rc::new(matrices::generate(self.host, name)?));
        }
        Ok(Rc::clone(&self.matrices[name]))
    }

    /// The median time of a call whose result has been checked. `None` on the emulator.
    fn seconds(
        &self,
        case: &str,
        mut call: impl FnMut() -> krylith::Result<()>,
    ) -> Result<Option<f64>> {
        /// A call of so many seconds is timed once.
        const LONG: f64 = 1.0;
        if !self.is_timed {
            println!("{case:<30} checked, and not timed on the emulator");
            return Ok(call().map(|()| None)?);
        }
        let mut samples = vec![queued(&self.space, &mut call)?];
        while samples.len() < ROUNDS && samples[0] < LONG {
            samples.push(queued(&self.space, &mut call)?);
        }
        Ok(Some(median(samples)))
    }

    /// Times a call that has no peer.
    fn alone(&self, case: &str, call: impl FnMut() -> krylith::Result<()>) -> Result<()> {
        if let Some(seconds) = self.seconds(case, call)? {
            println!("{case:<51} {:>10}", duration(seconds));
        }
        Ok(())
    }

    /// Times a call, and compares it with a record if this is the same kind of card.
    fn beside_record(
        &mut self,
        case: &str,
        Record { peer, milliseconds }: Record,
        call: impl FnMut() -> krylith::Result<()>,
    ) -> Result<Option<Comparison>> {
        if !self.has_records {
            return self.alone(case, call).map(|()| None);
        }
        let (peer, peer_seconds) = (format!("{peer}, as recorded"), milliseconds / 1e3);
        let comparison = self.seconds(case, call)?.map(|seconds| Comparison {
            ratio: peer_seconds / seconds,
            peer,
            seconds,
            peer_seconds,
        });
        comparison
            .iter()
            .for_each(|found| self.results.case_with_target(case, found.clone(), None));
        Ok(comparison)
    }

    /// Records the geometric mean of a case, if all its parts were compared.
    fn mean(&mut self, case: &str, parts: &[Comparison], count: usize) {
        if parts.len() == count {
            self.results.case(case, Comparison::mean(parts));
        }
    }

    /// Runs a group of cases if it is asked for, and goes on whatever happens.
    fn attempt(&mut self, name: &str, cases: impl FnOnce(&mut Self) -> Result<()>) {
        if self.only.split(',').any(|part| name.contains(part))
            && let Err(error) = cases(self)
        {
            self.results.failure(name, &error);
        }
    }
}

fn device_of(space: &AnySpace) -> Result<&DeviceInfo> {
    match space {
        AnySpace::Cuda(space) => Ok(space.device()),
        AnySpace::Hip(space) => Ok(space.device()),
        AnySpace::Sycl(space) => Ok(space.device()),
        _ => bail!("{} is not a GPU", space.name()),
    }
}

pub(crate) fn run(host: &Threads, options: &Options, results: &mut Results) -> Result<()> {
    let open = |spec: SpaceSpec| spec.open_with(&Vendors::all(Policy::Off));
    let space = match options.space {
        Some(spec) => open(spec)?,
        None => open(SpaceSpec::Cuda(0)).or_else(|cuda| open(SpaceSpec::Hip(0)).context(cuda))?,
    };
    let DeviceInfo {
        name,
        architecture,
        multiprocessors,
        driver_version: (major, minor),
        is_cpu,
        ..
    } = device_of(&space)?;
    println!(
        "{}: {name}, {architecture}, {multiprocessors} multiprocessors, driver {major}.{minor}",
        space.name()
    );
    let is_timed = !name.contains("emulator");
    let scale = match (is_timed, is_cpu) {
        (false, _) => TINY,
        (true, true) => MODEST,
        (true, false) => FULL,
    };
    if *is_cpu {
        results.waive_targets("they are for GPUs, and this is the CPU device");
    }
    let has_records = name.contains(CARD_OF_RECORDS);
    if is_timed && !has_records {
        println!("skipped: hypre and PyTorch, whose times are of an {CARD_OF_RECORDS}");
    }
    let from = random_vector(&space, scale.vector)?;
    let to = RefCell::new(from.zeros_like()?);
    let peers = Peers::open(&space, is_timed)
        .inspect_err(|error| println!("skipped: the vendor's libraries, {error}"));
    let mut bench = Bench {
        host,
        space,
        is_timed,
        has_records,
        only: &options.only,
        copied: (from, to),
        peers: peers.ok().map(Rc::new),
        matrices: HashMap::new(),
        results,
    };

    bench.default_solves(scale.default_solves);
    for name in &scale.default_solves[..3] {
        bench.attempt(&format!("variant {name}"), |bench| bench.multigrid_variants(name));
    }
    bench.attempt("kernel", |bench| bench.loops(scale.vector, scale.cube));
    bench.batches(scale.divisor);
    bench.scatters(scale.divisor);
    bench.sparse_operations(&scale);
    for name in scale.jacobi_solves {
        bench.attempt(&format!("cg-jacobi {name}"), |bench| bench.jacobi_solve(name));
    }
    bench.attempt("assembly", |bench| bench.assembly(scale.cube / 4));
    bench.attempt("dense gemm", |bench| bench.dense_product(scale.cube * 10));
    bench.attempt("vectors", |bench| bench.vectors(scale.vector));
    bench.attempt("arrays", |bench| bench.arrays(scale.vector));
    bench.attempt("transfers", |bench| bench.transfers(scale.vector));
    for (name, is_regular) in scale.gallery {
        bench.attempt(&format!("bandwidth {name}"), |bench| bench.products(name, is_regular));
    }
    Ok(())
}
