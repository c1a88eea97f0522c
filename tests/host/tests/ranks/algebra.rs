//! Vectors, assembly and products.

use krylith::mpi::{
    self, DistributedAssembly, DistributedMatrix, Distribution, GhostedVector, Ranks, rsmpi,
};
use krylith::prelude::*;
use krylith::random::Stream;
use krylith::{AnySpace, ErrorKind, galerkin};
use krylith_conformance::reference::{assert_refused, epsilon, random, scalar};

use crate::{
    ONE_TO_FOUR, assert_matrix, assert_near, assert_piece, distributions, piece_of, spread,
};

crate::rank_tests! {
    ONE_TO_FOUR => products_match_one_process, ghosts_are_updated_and_added, assemblies_take_new_values, matrix_products_match_one_process;
    [1, 2, 3, 4, 7] => reductions_are_global_and_agree;
}

const OPS: [Op; 4] = [Op::Plain, Op::Conjugate, Op::Transpose, Op::Adjoint];

fn random_matrix<T: Scalar>(
    seed: u64,
    (rows, cols): (usize, usize),
) -> Result<CrsMatrix<Serial, T>> {
    let indices = |axis, bound| -> Vec<_> {
        (0..3 * rows as u64).map(|k| Stream::new(seed).fork(axis).below(k, bound)).collect()
    };
    CrsMatrix::from_triplets(
        &Serial::new()?,
        (rows, cols),
        &indices(0, rows),
        &indices(1, cols),
        &random(seed, 3 * rows),
    )
}

fn reductions_are_global_and_agree(ranks: &Ranks, space: &AnySpace) -> Result<()> {
    for (rows, scale) in distributions(ranks, 50)?.iter().zip([1.0, 1e200, 1e-200]) {
        let whole: Vec<f64> = random::<f64>(1, 50).iter().map(|value| value * scale).collect();
        let (x, one) = (piece_of(space, rows, &whole)?, Vector::from_slice(space, &whole)?);
        let measures = |x| {
            Ok::<_, krylith::Error>(
                [blas1::norm2(x)?, blas1::norm1(x)?, blas1::norm_inf(x)?, blas1::sum(x)?]
                    .map(|size| size / scale),
            )
        };
        assert_near(&measures(&x)?, &measures(&one)?, 1e-14);
        let root = ranks.size() - 1;
        assert_eq!(rows.gather(&x, root)?, (ranks.rank() == root).then_some(whole));

        let (each, sum) = (Distribution::contiguous(ranks, 1)?, blas1::sum(&x)?);
        assert!(
            each.gather(&each.vector_from_fn(space, |_| sum)?, 0)?
                .into_iter()
                .flatten()
                .all(|theirs| theirs.to_bits() == sum.to_bits())
        );
        let summed = rows.vector_from_entries(space, &[7, -1, 49, 7], &[1.0, 5.0, 2.0, 3.0])?;
        let expected: Vec<_> = (0..50)
            .map(|row| {
                ranks.size() as f64 * (4.0 * f64::from(row == 7) + 2.0 * f64::from(row == 49))
            })
            .collect();
        assert_piece(rows, &summed, &expected, 0.0);
    }
    assert_eq!((ranks.local_rank(), ranks.local_size()), (ranks.rank(), ranks.size()));
    assert!(
        ranks.threads() == 1
            || ranks.threads() * ranks.size() <= std::thread::available_parallelism()?.get()
    );
    Ok(())
}

pub(crate) fn products_with_vectors<T: Scalar>(ranks: &Ranks, space: &AnySpace) -> Result<()> {
    let (host, alpha) = (Serial::new()?, scalar::<T>(0.5, -2.0));
    for shape @ (m, n) in [(2, 3), (41, 29)] {
        let whole = random_matrix::<T>(1, shape)?;
        for (rows, cols) in
            distributions(ranks, m)?.iter().zip(distributions(ranks, n)?.iter().cycle().skip(1))
        {
            let a = spread(space, [rows, cols], &whole)?.planning(true);
            assert_matrix(&a, &whole);
            for (op, beta) in OPS.into_iter().zip([T::ZERO, T::ONE, alpha, T::ZERO]) {
                let (of_y, of_x) = if matches!(op, Op::Plain | Op::Conjugate) {
                    (rows, cols)
                } else {
                    (cols, rows)
                };
                let (x, mut y) =
                    (random::<T>(2, of_x.global_len()), random::<T>(3, of_y.global_len()));
                if beta == T::ZERO {
                    y.fill(T::from_f64(f64::NAN));
                }
                let mut piece = piece_of(space, of_y, &y)?;
                a.spmv(alpha, op, &piece_of(space, of_x, &x)?, beta, &mut piece)?;
                spmv(
                    alpha,
                    op,
                    &whole,
                    &VectorRef::from_slice(&host, &x),
                    beta,
                    &mut VectorMut::from_slice(&host, &mut y),
                )?;
                assert_piece(of_y, &piece, &y, 100.0 * epsilon::<T>());
            }
        }
    }
    Ok(())
}

fn products_match_one_process(ranks: &Ranks, space: &AnySpace) -> Result<()> {
    products_with_vectors::<f64>(ranks, space)
        .and(products_with_vectors::<Complex32>(ranks, space))?;
    // Slabs of a grid send one plane to each neighbour.
    let a = mpi::generate::<_, f64>(space, ranks, "poisson3d:12")?;
    let (x, mut y) = (a.col_distribution().zeros(space)?, a.row_distribution().zeros(space)?);
    let (before, neighbours) = (
        ranks.traffic(),
        usize::from(ranks.rank() > 0) + usize::from(ranks.rank() + 1 < ranks.size()),
    );
    a.spmv(1.0, Op::Plain, &x, 0.0, &mut y)?;
    let sent = ranks.traffic() - before;
    assert_eq!(
        [sent.messages, sent.bytes, sent.reductions, a.halo_len()],
        [neighbours, neighbours * 144 * 8, 0, neighbours * 144]
    );
    Ok(())
}

pub(crate) fn ghosts_are_updated_and_added(ranks: &Ranks, space: &AnySpace) -> Result<()> {
    const LEN: usize = 23;
    let ghosts = |rank: usize| -> Vec<_> {
        (0..9 * (rank as u64 % 3) + 5).map(|k| Stream::new(rank as u64).below(k, LEN)).collect()
    };
    for rows in &distributions(ranks, LEN)? {
        let mut whole = random::<f64>(1, LEN);
        let mut u = GhostedVector::zeros(space, rows, &ghosts(ranks.rank()))?;
        blas1::copy(&piece_of(space, rows, &whole)?, &mut u)?;
        u.update()?;
        assert_eq!(
            u.with_ghosts().to_vec()?,
            u.globals().map(|global| whole[global]).collect::<Vec<_>>()
        );
        blas1::fill(1.0, &mut u.with_ghosts_mut().slice_mut(rows.local_len()..)?)?;
        u.add_to_owners()?;
        (0..ranks.size()).flat_map(ghosts).for_each(|global| whole[global] += 1.0);
        assert_piece(rows, &u, &whole, 1e-15);
    }
    Ok(())
}

pub(crate) fn assemblies_take_new_values(ranks: &Ranks, space: &AnySpace) -> Result<()> {
    const LEN: usize = 13;
    let (count, ours) = (100 * ranks.size(), 100 * ranks.rank()..100 * ranks.rank() + 100);
    let [i, j] = [1, 2].map(|seed| {
        (0..count as u64)
            .map(|k| Stream::new(seed).below(k, LEN + 1) as i64 - 1)
            .collect::<Vec<_>>()
    });
    let host = Serial::new()?;
    let whole = |values: &[f64]| {
        Assembly::from_triplets(&host, (LEN, LEN), &i, &j)?
            .matrix(&VectorRef::from_slice(&host, values))
    };
    let all = distributions(ranks, LEN)?;
    for (rows, other) in all.iter().zip(all.iter().cycle().skip(1)) {
        let mut assembly = DistributedAssembly::from_triplets(
            space,
            rows,
            rows,
            &i[ours.clone()],
            &j[ours.clone()],
        )?;
        let [first, second] = [1, 2].map(|seed| random::<f64>(seed, count));
        let piece = |values: &[f64]| Vector::from_slice(space, &values[ours.clone()]);
        let mut a = assembly.matrix(&piece(&first)?)?.planning(true);
        assert_matrix(&a, &whole(&first)?);
        let (x, mut y) = (rows.vector_from_fn(space, |_| 1.0)?, rows.zeros(space)?);
        a.apply(x.view(), y.view_mut())?;

        assembly.assemble(&piece(&second)?, &mut a)?;
        let expected = whole(&second)?;
        assert_near(
            &[a.apply_dot(x.view(), y.view_mut())?],
            &[blas1::sum(&expected.values())?],
            1e-13,
        );
        let mut moved = a.redistributed(other, rows)?;
        assert_matrix(&moved, &expected);
        assert_refused(
            assembly.assemble(&piece(&first)?, &mut moved),
            ErrorKind::StalePlan,
            &["a different sparsity pattern"],
        );
        let short = Vector::zeros(space, 100 - usize::from(ranks.rank() == 0))?;
        assert_refused(assembly.assemble(&short, &mut a), ErrorKind::Shape, &["99 values"]);
        assert_matrix(&a, &expected);

        let own = Vector::from_vec(&host, rows.globals().map(|row| row as i32).collect())?;
        assert_matrix(
            &DistributedMatrix::from_rows(
                rows,
                other,
                &sparse::select(&expected, Some(own.view()), None)?.to_space(space)?,
            )?,
            &expected,
        );
    }
    Ok(())
}

fn matrix_products_match_one_process(ranks: &Ranks, space: &AnySpace) -> Result<()> {
    let (whole_a, whole_p) =
        (random_matrix::<Complex32>(1, (37, 37))?, random_matrix(2, (37, 11))?);
    for (fine, coarse) in
        distributions(ranks, 37)?.iter().zip(distributions(ranks, 11)?.iter().rev())
    {
        let (a, p) =
            (spread(space, [fine, fine], &whole_a)?, spread(space, [fine, coarse], &whole_p)?);
        assert_matrix(&p.transpose()?, &sparse::transpose(&whole_p)?);
        assert_matrix(
            &mpi::galerkin(Op::Adjoint, &p, &a, &p)?,
            &galerkin(Op::Adjoint, &whole_p, &whole_a, &whole_p)?,
        );
        for op in OPS {
            assert_matrix(
                &mpi::spgemm(op, &a, Op::Plain, &p)?,
                &spgemm(op, &whole_a, Op::Plain, &whole_p)?,
            );
        }
        assert_eq!(
            [
                mpi::spgemm(Op::Plain, &p, Op::Adjoint, &p)?.is_hermitian(1e-6)?,
                a.is_hermitian(1e-6)?,
                p.is_hermitian(1.0)?
            ],
            [true, false, false]
        );
        assert_refused(
            mpi::spgemm(Op::Plain, &p, Op::Plain, &a),
            ErrorKind::Shape,
            &["11 columns", "37 rows"],
        );
    }
    Ok(())
}

#[test]
fn the_users_own_communicator_is_kept_to() {
    use rsmpi::traits::{Communicator, CommunicatorCollectives};
    crate::launch::in_processes(&[3], || {
        let universe = rsmpi::initialize().unwrap();
        let world = universe.world();
        let part =
            world.split_by_color(rsmpi::topology::Color::with_value(world.rank() % 2)).unwrap();
        let (ranks, space) = (Ranks::new(&part)?, krylith::SpaceSpec::Serial.open()?);
        let x = Distribution::contiguous(&ranks, 5)?.vector_from_fn(&space, |_| 1.0)?;
        world.barrier();
        assert_eq!(blas1::dot(&x, &x)?, [10.0, 5.0][world.rank() as usize % 2]);
        let elsewhere =
            std::thread::scope(|scope| scope.spawn(|| blas1::dot(&x, &x)).join().unwrap());
        assert_refused(elsewhere, ErrorKind::Communication, &["this thread"]);
        Ok(())
    });
}
