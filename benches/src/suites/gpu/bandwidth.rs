//! Kernels that stream memory, each against the time in which the device copies as many bytes.

use anyhow::{Result, ensure};
use krylith::array;
use krylith::prelude::*;

use super::{Bench, ROUNDS, ensure_close, queued};
use crate::results::duration;
use crate::suites::{matrix_bytes, random_vector};
use crate::timing::{Contender, compare_in, time};

const VECTOR_TARGET: f64 = 0.90;
const REGULAR_TARGET: f64 = 0.85;

impl Bench<'_> {
    /// Times a call that must move `bytes`, and whose result has been checked.
    fn measure(
        &mut self,
        case: &str,
        bytes: usize,
        target: Option<f64>,
        mut call: impl FnMut() -> krylith::Result<()>,
    ) -> Result<()> {
        if !self.is_timed {
            println!("{case:<30} checked, and not timed on the emulator");
            return Ok(());
        }
        let (space, (from, to)) = (&self.space, &self.copied);
        let copies = bytes as f64 / (16 * from.len()) as f64;
        let copy = Contender::self_timed("a copy of as many bytes", || {
            Ok(copies * queued(space, || blas1::copy(from, &mut *to.borrow_mut()))?)
        });
        let comparison = compare_in(
            ROUNDS,
            Contender::self_timed("krylith", || queued(space, &mut call)),
            vec![copy],
        )?;
        let rates = [comparison.seconds, comparison.peer_seconds]
            .map(|seconds| bytes as f64 / seconds / 1e9);
        self.results.case_with_target(case, comparison, target);
        println!("    {:.0} GB/s; the copy {:.0} GB/s", rates[0], rates[1]);
        Ok(())
    }

    pub(super) fn vectors(&mut self, len: usize) -> Result<()> {
        let on_host = random_vector(self.host, len)?;
        let (x, squares) = (on_host.to_space(&self.space)?, blas1::dot(&on_host, &on_host)?);
        let mut y = x.try_clone()?;
        let sums = [blas1::dot(&x, &y)?, blas1::norm2(&x)?.powi(2)];
        ensure!(sums.iter().all(|sum| (sum / squares - 1.0).abs() < 1e-12), "a sum is wrong");
        self.measure("dot", 16 * len, Some(VECTOR_TARGET), || blas1::dot(&x, &y).map(drop))?;
        self.measure("norm2", 8 * len, None, || blas1::norm2(&x).map(drop))?;
        blas1::axpy(-2.0, &x, &mut y)?;
        ensure_close("axpy", &y, &on_host.as_slice().iter().map(|x| -x).collect::<Vec<_>>())?;
        self.measure("axpy", 24 * len, Some(VECTOR_TARGET), || blas1::axpy(0.5, &x, &mut y))
    }

    pub(super) fn arrays(&mut self, len: usize) -> Result<()> {
        let mut on_host =
            Vector::from_fn(self.host, len, |i| (i as u32).wrapping_mul(0x9e37_79b1))?;
        let unsorted = on_host.to_space(&self.space)?;
        let mut keys = unsorted.try_clone()?;
        array::sort(&mut keys).and(array::inclusive_scan(&mut keys))?;
        array::sort(&mut on_host).and(array::inclusive_scan(&mut on_host))?;
        ensure!(keys.to_vec()? == on_host.as_slice(), "the sort or the scan is wrong");
        self.measure("scan u32", 8 * len, None, || array::inclusive_scan(&mut keys))?;
        // A copy to start from, and four passes that each read and write every key.
        self.measure("sort u32", 40 * len, None, || {
            blas1::copy(&unsorted, &mut keys).and(array::sort(&mut keys))
        })
    }

    /// Uploads and downloads, which no copy on the device is a measure of.
    pub(super) fn transfers(&mut self, len: usize) -> Result<()> {
        let mut on_host = random_vector(self.host, len)?;
        let mut on_device = Vector::zeros(&self.space, len)?;
        self.alone(&format!("upload {} MB", len / 125_000), || {
            deep_copy(&on_host, &mut on_device)
        })?;
        ensure_close("the upload", &on_device, on_host.as_slice())?;
        self.alone(&format!("download {} MB", len / 125_000), || {
            deep_copy(&on_device, &mut on_host)
        })
    }

    pub(super) fn products(&mut self, name: &str, is_regular: bool) -> Result<()> {
        let on_host = self.matrix(name)?;
        let (host_x, a) =
            (random_vector(self.host, on_host.cols())?, on_host.to_space(&self.space)?);
        let (x, mut expected) = (host_x.to_space(&self.space)?, host_x.zeros_like()?);
        let (bytes, mut y) = (matrix_bytes(&on_host) + 8 * (a.rows() + a.cols()), x.zeros_like()?);
        let target = is_regular.then_some(REGULAR_TARGET);
        for (op, prefix) in [(Op::Plain, ""), (Op::Transpose, "transposed ")] {
            spmv(1.0, op, &*on_host, &host_x, 0.0, &mut expected)?;
            let plan = SpmvPlan::new(op, &a)?;
            blas1::fill(f64::NAN, &mut y).and(plan.apply(1.0, &a, &x, 0.0, &mut y))?;
            ensure_close("the planned product", &y, expected.as_slice())?;
            self.measure(&format!("planned {prefix}{name}"), bytes, target, || {
                plan.apply(1.0, &a, &x, 0.0, &mut y)
            })?;
            println!("    {}", plan.layout());
            drop(plan);
            if self.is_timed {
                let (seconds, planned) =
                    time(|| SpmvPlan::new(op, &a).and_then(|_| self.space.fence()));
                println!("    planning takes {}", planned.map(|()| duration(seconds))?);
            }
            blas1::fill(f64::NAN, &mut y).and(spmv(1.0, op, &a, &x, 0.0, &mut y))?;
            ensure_close("the unplanned product", &y, expected.as_slice())?;
            let (case, target) =
                (format!("unplanned {prefix}{name}"), target.filter(|_| op == Op::Plain));
            self.measure(&case, bytes, target, || spmv(1.0, op, &a, &x, 0.0, &mut y))?;
        }
        Ok(())
    }
}
