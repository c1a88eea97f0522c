//! What the host does only for batches that its caches cannot hold.

use krylith::batched::{self, Batch};
use krylith::prelude::*;

#[test]
fn a_product_that_goes_past_the_caches_is_whole() -> Result<()> {
    let (space, count, (m, n)) = (Threads::new()?, 60_001, (5, 7));
    let left = |problem: usize, i: usize, _| (problem + i) as f64;
    let right = |problem: usize, _, j: usize| (problem % 11 + j) as f64;
    let a = Batch::from_fn(&space, count, (m, 1), left)?;
    let b = Batch::from_fn(&space, count, (1, n), right)?;
    let mut c = Batch::from_fn(&space, count, (m, n), |_, _, _| f64::NAN)?;
    // The first call overwrites, and the second must read what it left.
    for (alpha, beta, multiple) in [(2.0, 0.0, 2.0), (1.0, 3.0, 7.0)] {
        batched::gemm(alpha, Op::Plain, &a, Op::Plain, &b, beta, &mut c)?;
        for (k, found) in c.to_vec()?.into_iter().enumerate() {
            let (problem, i, j) = (k / (m * n), k / n % m, k % n);
            assert_eq!(found, multiple * left(problem, i, 0) * right(problem, 0, j), "at {k}");
        }
    }
    Ok(())
}
