//! Dense solves and products, of batches and of one large matrix, beside cuBLAS.

use anyhow::{Result, ensure};
use krylith::batched::{self, Batch, Pivoting};
use krylith::prelude::*;
use krylith::random::Stream;

use super::{Bench, Record, queued};
use crate::timing::{Comparison, Contender};

/// The order and the count, and PyTorch's milliseconds on an H100 for the solves and the products.
/// Its products took less time than a pass over three batches does, so ours are squares.
const CASES: [(usize, usize, [f64; 2]); 4] = [
    (8, 1_000_000, [2.8, 3.3]),
    (16, 200_000, [1.8, 0.70]),
    (32, 100_000, [3.6, 0.58]),
    (64, 20_000, [11.0, 0.44]),
];

/// A vendor's library takes only batches of a higher order.
const LARGEST_INTERLEAVED: usize = 16;

impl Bench<'_> {
    fn batch(&mut self, n: usize, count: usize, records: [f64; 2]) -> Result<Vec<Comparison>> {
        let space = &self.space.clone();
        let random = |seed, shape| {
            Batch::from_fn(space, count, shape, |problem, i, j| {
                Stream::new(seed).scalar::<f64>(((problem * n + i) * n + j) as u64)
            })
        };
        let (a, x) = (random(1, (n, n))?, random(2, (n, 1))?);
        let (mut c, mut rhs) = (a.try_clone()?, x.try_clone()?);
        batched::gemv(1.0, Op::Plain, &a, &x, 0.0, &mut rhs)?;
        let residual = |a: &Batch<_, f64>, x: &Batch<_, f64>, rhs: &Batch<_, f64>| -> Result<f64> {
            let mut residual = rhs.try_clone()?;
            batched::gemv(-1.0, Op::Plain, a, x, 1.0, &mut residual)?;
            Ok(blas1::norm2(&residual.to_tensor()?.as_vector())? / (count as f64).sqrt())
        };

        // PyTorch copies its input too.
        let solve = || {
            let (mut factors, mut found) = (a.try_clone()?, rhs.try_clone()?);
            batched::solve_in_place(Pivoting::Largest, &mut factors, &mut found).map(|_| found)
        };
        ensure!(residual(&a, &solve()?, &rhs)? < 1e-10, "a solution is wrong");
        let multiply = |c: &mut _| batched::gemm(1.0, Op::Plain, &a, Op::Plain, &a, 0.0, c);
        multiply(&mut c)?;
        let mut image = x.try_clone()?;
        batched::gemv(1.0, Op::Plain, &a, &rhs, 0.0, &mut image)?;
        ensure!(residual(&c, &x, &image)? < 1e-10, "a product is wrong");

        let [solves, products] =
            records.map(|milliseconds| Record { peer: "PyTorch", milliseconds });
        let solves =
            self.beside_record(&format!("batched lu {n}"), solves, || solve().map(drop))?;
        let products =
            self.beside_record(&format!("batched gemm {n}"), products, || multiply(&mut c))?;
        if let Some(peers) = self.peers.clone().filter(|_| n > LARGEST_INTERLEAVED) {
            let comparison = peers.beside(space, |space, name| {
                // The product follows the policy of its output.
                let (a, mut c) = (&a, Batch::zeros(space, count, (n, n))?);
                let square = |c: &mut _| batched::gemm(1.0, Op::Plain, a, Op::Plain, a, 0.0, c);
                square(&mut c)?;
                ensure!(residual(&c, &x, &image)? < 1e-10, "a product is wrong");
                Ok(Contender::self_timed(name, move || queued(space, || square(&mut c))))
            })?;
            let case = format!("variant batched gemm {n}");
            comparison
                .into_iter()
                .for_each(|found| self.results.case_with_target(&case, found, None));
        }
        Ok(solves.into_iter().chain(products).collect())
    }

    /// A square of ones, of order `n`.
    pub(super) fn dense_product(&mut self, n: usize) -> Result<()> {
        let (Some(peers), native) = (self.peers.clone(), &self.space) else { return Ok(()) };
        let a = &Matrix::from_fn(native, (n, n), Layout::ColMajor, |_, _| 1.0)?;
        let comparison = peers.beside(native, |space, name| {
            let mut c = Matrix::zeros(space, (n, n), Layout::ColMajor)?;
            let square =
                |c: &mut Matrix<_, _>| blas3::gemm(1.0, Op::Plain, a, Op::Plain, a, 0.0, c);
            square(&mut c)?;
            ensure!(c.to_vec(Layout::ColMajor)?.iter().all(|&x| x == n as f64), "it is wrong");
            Ok(Contender::self_timed(name, move || queued(space, || square(&mut c))))
        })?;
        let case = format!("dense gemm {n}");
        comparison.into_iter().for_each(|found| self.results.case_with_target(&case, found, None));
        Ok(())
    }

    pub(super) fn batches(&mut self, divisor: usize) {
        let mut all = Vec::new();
        for (n, count, records) in CASES {
            self.attempt(&format!("batched {n}"), |bench| {
                bench.batch(n, count / divisor, records).map(|found| all.extend(found))
            });
        }
        self.mean("batched", &all, 2 * CASES.len());
    }
}
