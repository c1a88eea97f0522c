//! Real MPI ranks, on this machine alone. Each test starts this program again under `mpirun`, and
//! compares with the result of one process.

mod algebra;
mod command;
mod failures;
mod files;
mod launch;
mod memory;
mod solves;

use krylith::mpi::{DistributedMatrix, Distribution, Ranks};
use krylith::prelude::*;
use krylith::random::Stream;
use krylith::{AnySpace, SpaceSpec};
use krylith_conformance::reference::{epsilon, wide};

use crate::launch::on_ranks;

#[global_allocator]
static ALLOCATOR: krylith_heap::Counting = krylith_heap::Counting;

/// Tests that run a function of the ranks and their space, on each of these numbers of ranks.
macro_rules! rank_tests {
    ($($counts:expr => $($check:ident),+;)*) => {
        mod under_mpirun {
            #[allow(unused_imports, reason = "the counts may be a constant")]
            use super::*;

            $($(
                #[test]
                fn $check() {
                    crate::on_ranks(&$counts, |ranks| super::$check(ranks, &krylith::SpaceSpec::from_environment()?.open_on(ranks)?));
                }
            )+)*
        }
    };
}
use rank_tests;

const ONE_TO_FOUR: [usize; 4] = [1, 2, 3, 4];

/// Even; lopsided, with no rows on the first of several ranks; and scattered, with none on the
/// third.
fn distributions(ranks: &Ranks, len: usize) -> Result<[Distribution; 3]> {
    let (rank, size) = (ranks.rank(), ranks.size());
    let start = |rank: usize| {
        if rank == size { len } else { len * rank.saturating_sub(1).pow(2) / (size * size) }
    };
    let owner = |row: usize| {
        Some(Stream::new(3).below(row as u64, size)).filter(|&owner| owner != 2).unwrap_or(0)
    };
    let scattered: Vec<_> = (0..len).rev().filter(|&row| owner(row) == rank).collect();
    Ok([
        Distribution::even(ranks, len)?,
        Distribution::contiguous(ranks, start(rank + 1) - start(rank))?,
        Distribution::from_owned(ranks, &scattered)?,
    ])
}

/// `whole`, of whose entries each rank gives some, whoever owns them.
fn spread<T: Scalar>(
    space: &AnySpace,
    [rows, cols]: [&Distribution; 2],
    whole: &CrsMatrix<Serial, T>,
) -> Result<DistributedMatrix<AnySpace, T>> {
    let (i, j, values): (Vec<_>, Vec<_>, Vec<_>) =
        whole.entries().skip(rows.ranks().rank()).step_by(rows.ranks().size()).collect();
    DistributedMatrix::from_triplets(space, rows, cols, &i, &j, &values)
}

fn piece_of<T: Scalar>(
    space: &AnySpace,
    rows: &Distribution,
    whole: &[T],
) -> Result<Vector<AnySpace, T>> {
    rows.vector_from_fn(space, |global| whole[global])
}

#[track_caller]
fn assert_near<T: Scalar>(actual: &[T], expected: &[T], tolerance: f64) {
    let near =
        |(a, b): (&T, &T)| (wide(*a) - wide(*b)).norm() <= tolerance * (1.0 + wide(*b).norm());
    assert!(
        actual.len() == expected.len() && actual.iter().zip(expected).all(near),
        "{actual:?} is not {expected:?}"
    );
}

#[track_caller]
fn assert_piece<T: Scalar>(
    rows: &Distribution,
    x: &impl AsVector<AnySpace, T>,
    whole: &[T],
    tolerance: f64,
) {
    assert_near(
        &x.view().to_vec().unwrap(),
        &rows.globals().map(|global| whole[global]).collect::<Vec<_>>(),
        tolerance,
    );
}

#[track_caller]
fn assert_matrix<T: Scalar>(a: &DistributedMatrix<AnySpace, T>, whole: &CrsMatrix<Serial, T>) {
    assert_eq!((a.global_shape(), a.global_nnz()), (whole.shape(), whole.nnz()));
    let (i, j, values) = a.to_triplets().unwrap();
    let expected: Vec<_> =
        i.iter().zip(&j).map(|(&i, &j)| whole.get(i, j).expect("the entry is stored")).collect();
    assert_eq!(
        i.len(),
        a.row_distribution()
            .globals()
            .map(|row| whole.row(row).unwrap().columns().len())
            .sum::<usize>()
    );
    assert_near(&values, &expected, 200.0 * epsilon::<T>());
}

mod on_gpus {
    use super::*;

    fn check(ranks: &Ranks) -> Result<()> {
        let spec = SpaceSpec::from_environment()?;
        assert_eq!(spec.for_rank(ranks), SpaceSpec::Cuda(ranks.rank() % 2));
        let space = &spec.open_on(ranks)?;
        algebra::products_with_vectors::<f64>(ranks, space)?;
        algebra::ghosts_are_updated_and_added(ranks, space)?;
        algebra::assemblies_take_new_values(ranks, space)?;
        solves::multigrid_solves(ranks, space, "poisson3d:9")?;
        failures::any_rank_may_fail_at_any_time(ranks, space)
    }

    #[test]
    fn halos_go_through_the_host() {
        on_ranks(&[3], check);
    }

    #[test]
    fn halos_go_directly() {
        on_ranks(&[3], |ranks| {
            // SAFETY: the emulator's memory is the host's.
            unsafe { ranks.assume_gpu_aware() };
            check(ranks)
        });
    }
}
