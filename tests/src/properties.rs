//! Seeded property tests against sprs. Values are small integers, so every sum is exact.

use krylith::Index;
use krylith::prelude::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::products::both_ways;
use crate::reference::{Entries, OPS, scalar, wide};

/// A runner that tries the same `cases` every time.
pub fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config {
        cases,
        rng_seed: RngSeed::Fixed(2026),
        failure_persistence: None,
        ..Config::default()
    })
}

/// A diagonal that starts at a row and column, its length, and whether its values are equal.
type Diagonal = (usize, usize, usize, bool);

/// Diagonals, dense blocks and stray entries, overlapping at will.
fn matrices<T: Scalar>() -> impl Strategy<Value = Entries<T>> {
    use proptest::collection::vec;
    let diagonals = vec((0..8usize, 0..30usize, 0..400usize, any::<bool>()), 0..6);
    let blocks = vec((0..200usize, 0..200usize, 1..14usize), 0..12);
    ((1..200usize, 1..200usize), diagonals, blocks).prop_map(|(shape, diagonals, blocks)| {
        let value = |k: usize| scalar::<T>((k % 7) as f64 - 3.0, (k % 3) as f64);
        let along = |(i, j, len, equal): Diagonal| {
            (0..len).map(move |k| (i + k, j + k, value(if equal { j } else { k })))
        };
        let within = |(i, j, size): (usize, usize, usize)| {
            (0..size * size).map(move |k| (i + k / size, j + k % size, value(k)))
        };
        let all = diagonals.into_iter().flat_map(along).chain(blocks.into_iter().flat_map(within));
        Entries { shape, list: all.filter(|&(i, j, _)| i < shape.0 && j < shape.1).collect() }
    })
}

/// Assembly gives sprs's arrays, and every form of the product gives sprs's result.
pub fn assembly_and_products_agree_with_sprs<S: Space, T: Scalar, I: Index>(
    space: &S,
) -> Result<()> {
    let outcome = runner(48).run(&matrices::<T>(), |entries| {
        let (rows, cols, values) = entries.arrays();
        let theirs: sprs::CsMat<Complex64> = sprs::TriMat::from_triplets(
            entries.shape,
            rows,
            cols,
            values.into_iter().map(wide).collect(),
        )
        .to_csr();
        let ours = entries.on::<S, I>(space)?;
        let stored =
            Entries::of(&ours)?.list.into_iter().map(|(i, j, value)| (wide(value), (i, j)));
        prop_assert!(stored.eq(theirs.iter().map(|(&value, position)| (value, position))));

        for op in OPS {
            let form =
                if op.transposes() { theirs.transpose_view().to_csr() } else { theirs.clone() };
            let form = form.map(|value| if op.conjugates() { value.conj() } else { *value });
            let x: Vec<T> =
                (0..form.cols()).map(|j| scalar((j % 5) as f64 - 1.0, (j % 2) as f64)).collect();
            let mut expected = vec![Complex64::new(-1.0, 0.0); form.rows()];
            sprs::prod::mul_acc_mat_vec_csr(
                form.view(),
                x.iter().map(|&x| wide(x) * 2.0).collect::<Vec<_>>(),
                &mut expected[..],
            );
            let planned = (op, &ours, &SpmvPlan::new(op, &ours)?);
            for actual in
                both_ways(planned, (T::from_f64(2.0), &x), (-T::ONE, &vec![T::ONE; form.rows()]))?
            {
                prop_assert_eq!(
                    actual.into_iter().map(wide).collect::<Vec<_>>(),
                    &expected[..],
                    "{:?}",
                    op
                );
            }
        }
        Ok(())
    });
    outcome.map_err(|failure| krylith::Error::external(failure.to_string()))
}
