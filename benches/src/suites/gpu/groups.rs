//! Scatters and softmax over even groups and over hubs, beside PyTorch's atomics.

use anyhow::{Result, ensure};
use krylith::gnn::{self, GroupPlan, Groups, Reduce};
use krylith::prelude::*;
use krylith::random::Stream;

use super::{Bench, Record};
use crate::timing::Comparison;

const ROWS: usize = 5_000_000;
const GROUPS: usize = 250_000;

/// Row `e` is in group `GROUPS·uᵖ`, for a uniform `u`. Each case has its name, that power and the
/// width, and then the milliseconds on an H100 of PyTorch's sum and of PyTorch Geometric's softmax.
const CASES: [(&str, i32, usize, [f64; 2]); 4] = [
    ("even", 1, 1, [0.08, 0.51]),
    ("even", 1, 32, [0.62, 9.6]),
    ("hubs", 6, 1, [1.2, 3.9]),
    ("hubs", 6, 32, [2.4, 17.0]),
];

impl Bench<'_> {
    fn scatter(
        &mut self,
        (name, power, width, records): (&str, i32, usize, [f64; 2]),
        divisor: usize,
    ) -> Result<Option<Comparison>> {
        let (rows, count) = (ROWS / divisor, GROUPS / divisor);
        let group = |e| (count as f64 * Stream::new(5).unit(e as u64).powi(power)) as i32;
        let host_index = Vector::from_fn(self.host, rows, group)?;
        let host_x = Matrix::from_fn(self.host, (rows, width), Layout::RowMajor, |e, lane| {
            Stream::new(6).scalar::<f32>((e * width + lane) as u64)
        })?;
        let (index, x) = (host_index.to_space(&self.space)?, host_x.to_space(&self.space)?);
        let groups = Groups::by_index(&index).count(count);
        let on_host = Groups::by_index(&host_index).count(count);
        let sums = gnn::reduce(Reduce::Sum, &x, groups)?.to_vec(Layout::RowMajor)?;
        let expected = gnn::reduce(Reduce::Sum, &host_x, on_host)?.to_vec(Layout::RowMajor)?;
        ensure!(sums == expected, "the host has other sums");
        let shares = gnn::softmax(&x, groups)?.to_vec(Layout::RowMajor)?;
        let expected = gnn::softmax(&host_x, on_host)?.to_vec(Layout::RowMajor)?;
        ensure!(shares == expected, "the host has another softmax");

        let [sum, softmax] = records.map(|milliseconds| Record { peer: "PyTorch", milliseconds });
        let comparison = self.beside_record(&format!("scatter {name} {width}"), sum, || {
            gnn::reduce(Reduce::Sum, &x, groups).map(drop)
        })?;
        let plan = GroupPlan::new(groups, &[rows, width])?;
        self.alone("    with a plan", || gnn::reduce(Reduce::Sum, &x, &plan).map(drop))?;
        self.beside_record(&format!("softmax {name} {width}"), softmax, || {
            gnn::softmax(&x, groups).map(drop)
        })?;
        Ok(comparison)
    }

    pub(super) fn scatters(&mut self, divisor: usize) {
        let mut all = Vec::new();
        for case @ (name, _, width, _) in CASES {
            self.attempt(&format!("scatter {name} {width}"), |bench| {
                bench.scatter(case, divisor).map(|found| all.extend(found))
            });
        }
        self.mean("scatter", &all, CASES.len());
    }
}
