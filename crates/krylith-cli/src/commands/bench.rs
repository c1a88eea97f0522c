//! `krylith bench`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use krylith::prelude::*;
use krylith::random::Stream;
use krylith::{AnySpace, Error, ErrorKind, Index, Policy, SpaceSpec, Vendors};

use crate::input::{Job, Loader};
use crate::{Outcome, output};

#[derive(clap::Args)]
pub(crate) struct Bench {
    /// A file or a gallery name
    matrix: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// The JSON keys, on which scripts rely.
#[derive(Default, serde::Serialize)]
struct Table {
    rows: usize,
    cols: usize,
    nnz: usize,
    timings: Vec<Timing>,
    skipped: Vec<Skipped>,
}

#[derive(serde::Serialize)]
struct Timing {
    space: String,
    provider: &'static str,
    operation: &'static str,
    seconds: f64,
    gigabytes_per_second: f64,
}

#[derive(serde::Serialize)]
struct Skipped {
    space: String,
    provider: Option<&'static str>,
    reason: String,
}

/// The median, over a few rounds, of the seconds that a call takes.
fn seconds(space: &AnySpace, call: &mut dyn FnMut() -> Result<()>) -> Result<f64> {
    const ROUND: Duration = Duration::from_millis(20);
    let mut round = |calls: u32| {
        let start = Instant::now();
        (0..calls).try_for_each(|_| call()).and_then(|()| space.fence()).map(|()| start.elapsed())
    };
    let mut calls = 1;
    while round(calls)? < ROUND {
        calls *= 2;
    }
    let mut times = [(); 5].map(|()| round(calls)).into_iter().collect::<Result<Vec<_>>>()?;
    times.sort();
    Ok(times[2].as_secs_f64() / f64::from(calls))
}

/// The user's matrix with a vector for each side, and the right answers, on the host.
struct Problem<T, I> {
    a: CrsMatrix<AnySpace, T, I>,
    sides: [Side<T>; 2],
}

/// The plain or the transposed product, with its `x` and its result.
type Side<T> = (Op, Vector<AnySpace, T>, Vector<AnySpace, T>);

impl<T: Scalar, I: Index> Problem<T, I> {
    fn new(a: CrsMatrix<AnySpace, T, I>) -> Result<Self> {
        let side = |op: Op| {
            let (rows, cols) = op.shape(a.shape());
            let x = Vector::from_fn(a.space(), cols, |i| Stream::new(1).scalar(i as u64))?;
            let mut y = Vector::zeros(a.space(), rows)?;
            spmv(T::ONE, op, &a, &x, T::ZERO, &mut y).map(|()| (op, x, y))
        };
        Ok(Self { sides: [side(Op::Plain)?, side(Op::Transpose)?], a })
    }

    /// Times each operation that `provider` runs on `space`.
    fn time(
        &self,
        space: &AnySpace,
        provider: &'static str,
        timings: &mut Vec<Timing>,
    ) -> Result<()> {
        let mut measure = |operation, bytes: usize, call: &mut dyn FnMut() -> Result<()>| {
            // The first call compiles and loads. The profile says who ran it.
            let (outcome, profile) = space.profile(&mut *call);
            outcome?;
            if profile.entries().iter().any(|entry| entry.provider == provider) {
                let seconds = seconds(space, call)?;
                timings.push(Timing {
                    space: space.name().into(),
                    provider,
                    operation,
                    seconds,
                    gigabytes_per_second: bytes as f64 / seconds / 1e9,
                });
            }
            Ok::<_, Error>(())
        };
        let a = self.a.to_space(space)?;
        let scalar = size_of::<T>();
        let bytes =
            (a.rows() + 1 + a.nnz()) * size_of::<I>() + (a.nnz() + a.rows() + a.cols()) * scalar;
        let names = [["spmv", "planned spmv"], ["transposed spmv", "planned transposed spmv"]];
        for ((op, x, expected), [unplanned, planned]) in self.sides.iter().zip(names) {
            let (x, expected) = (x.to_space(space)?, expected.to_space(space)?);
            let plan = SpmvPlan::new(*op, &a)?;
            let mut y = expected.zeros_like()?;
            for (operation, plan) in [(unplanned, None), (planned, Some(&plan))] {
                let multiply = |y: &mut Vector<_, T>| match plan {
                    Some(plan) => plan.apply(T::ONE, &a, &x, T::ZERO, y),
                    None => spmv(T::ONE, *op, &a, &x, T::ZERO, y),
                };
                multiply(&mut y).and_then(|()| blas1::axpy(-T::ONE, &expected, &mut y))?;
                // Rounding is relative to the terms, which may cancel.
                let difference = blas1::norm_inf(&y)?.to_f64();
                let size = blas1::norm1(&a.values())?.to_f64();
                if size.is_finite() && (difference.is_nan() || difference > 1e-10 * size) {
                    return Err(Error::new(
                        ErrorKind::Vendor,
                        format!("its {operation} is wrong by {difference:e}"),
                    ));
                }
                measure(operation, bytes, &mut || multiply(&mut y))?;
            }
        }
        let x = self.sides[0].1.to_space(space)?;
        let mut y = x.try_clone()?;
        measure("dot", 2 * scalar * x.len(), &mut || blas1::dot(&x, &y).map(drop))?;
        measure("axpy", 3 * scalar * x.len(), &mut || blas1::axpy(T::from_f64(0.5), &x, &mut y))
    }
}

struct Contest {
    spaces: Vec<SpaceSpec>,
    /// Limits the providers, if given.
    vendors: Option<Vendors>,
}

impl Contest {
    /// The providers to try on a space, each with the policy that has it run.
    fn providers(&self, space: &AnySpace) -> Vec<(&'static str, Vendors)> {
        let wishes = self.vendors.unwrap_or_default();
        let off = Vendors::all(Policy::Off);
        let base = if wishes.may_vary() { off.unrepeatable() } else { off };
        let vendors = space
            .vendors()
            .into_iter()
            .map(|status| status.vendor)
            .filter(|&vendor| wishes.policy(vendor) != Policy::Off);
        // `mkl` without its library is `threads`, which is timed by itself.
        let is_redundant = self.spaces.len() > 1
            && matches!(space, AnySpace::Threads(_))
            && !space.vendors().is_empty();
        let native =
            (!is_redundant && wishes.general() != Policy::Require).then_some(("native", off));
        native
            .into_iter()
            .chain(vendors.map(|vendor| (vendor.name(), base.with(vendor, Policy::Require))))
            .collect()
    }
}

impl Job<AnySpace> for Contest {
    type Output = Table;

    fn run<T: Scalar, I: Index>(self, a: CrsMatrix<AnySpace, T, I>) -> Result<Table> {
        let mut table = Table { rows: a.rows(), cols: a.cols(), nnz: a.nnz(), ..Table::default() };
        let problem = Problem::new(a)?;
        for &spec in &self.spaces {
            let mut skip = |provider, error: Error| {
                table.skipped.push(Skipped {
                    space: spec.to_string(),
                    provider,
                    reason: error.to_string(),
                })
            };
            let plain = match spec.open_with(&Vendors::all(Policy::Off)) {
                Ok(space) => space,
                Err(error) if self.spaces.len() == 1 => return Err(error),
                Err(error) => {
                    skip(None, error);
                    continue;
                }
            };
            for (provider, vendors) in self.providers(&plain) {
                let timed = spec
                    .open_with(&vendors)
                    .and_then(|space| problem.time(&space, provider, &mut table.timings));
                timed.unwrap_or_else(|error| skip(Some(provider), error));
            }
        }
        Ok(table)
    }
}

impl Bench {
    pub(crate) fn run(
        &self,
        loader: Loader<'_, AnySpace>,
        spaces: Vec<SpaceSpec>,
        vendors: Option<Vendors>,
    ) -> Result<Outcome> {
        let table = loader.load(loader.open(&self.matrix)?, false, Contest { spaces, vendors })?;
        if self.json {
            output::print_json(&table)?;
        } else {
            output::print(format_args!("{}×{}, {} entries\n", table.rows, table.cols, table.nnz))?;
            output::print(format_args!(
                "{:<9} {:<10} {:<24} {:>12} {:>9}",
                "space", "provider", "operation", "µs", "GB/s"
            ))?;
            for Timing { space, provider, operation, seconds, gigabytes_per_second: rate } in
                &table.timings
            {
                output::print(format_args!(
                    "{space:<9} {provider:<10} {operation:<24} {:>12.2} {rate:>9.1}",
                    seconds * 1e6
                ))?;
            }
            for Skipped { space, provider, reason } in &table.skipped {
                // `krylith doctor` says where it looked, and what to install.
                let reason = reason.split(';').next().unwrap_or(reason);
                output::note(format_args!("skipped {}: {reason}", provider.unwrap_or(space)));
            }
        }
        if table.timings.is_empty() {
            return Err(Error::new(
                ErrorKind::Unsupported,
                "nothing could be timed; `krylith doctor` may say why",
            ));
        }
        Ok(Outcome::Success)
    }
}
