//! Sparse batches, and their Krylov methods.

use krylith::ErrorKind;
use krylith::batched::{self, Batch, Reports, SparseBatch, SparseSolver, Status};
use krylith::prelude::*;

use super::*;
use crate::reference::{OPS, assert_refused};

/// Tridiagonal, and for each problem less dominant than for the last, so that they take different
/// numbers of iterations.
fn chains<T: Scalar>(count: usize, n: usize, is_hermitian: bool) -> Vec<Dense> {
    let one = |(p, a): (usize, &Dense)| {
        Dense::from_fn((n, n), |i, j| match (i.abs_diff(j), is_hermitian && j > i) {
            (0, _) => ((3.0 + 30.0 / (1 + p * p) as f64) * (1 + i % 3) as f64).into(),
            (1, true) => a.at(j, 0).conj(),
            (1, false) => a.at(i, usize::from(j > i)),
            _ => 0.0.into(),
        })
    };
    random::<T>(1, count, (n, 2)).iter().enumerate().map(one).collect()
}

fn sparse_of<T: Scalar, I: Index>(
    space: &Subject,
    matrices: &[Dense],
) -> Result<SparseBatch<Subject, T, I>> {
    let n = matrices[0].shape.0;
    let places: Vec<_> =
        (0..n).flat_map(|i| (i.max(1) - 1..n.min(i + 2)).map(move |j| (i, j))).collect();
    let offsets =
        (0..=n).map(|i| I::from_usize(places.partition_point(|place| place.0 < i))).collect();
    let graph = CrsGraph::from_parts(
        space,
        (n, n),
        offsets,
        places.iter().map(|place| I::from_usize(place.1)).collect(),
    )?;
    let values =
        |a: &Dense| Dense::from_fn((places.len(), 1), |k, _| a.at(places[k].0, places[k].1));
    SparseBatch::new(graph, batch_of(space, &matrices.iter().map(values).collect::<Vec<_>>())?)
}

fn methods() -> [(SparseSolver, bool); 4] {
    [
        (SparseSolver::cg(), true),
        (SparseSolver::bicgstab(), false),
        (SparseSolver::gmres(), false),
        (SparseSolver::gmres().restart(3), false),
    ]
}

fn solved<T: Scalar, I: Index>(
    solver: SparseSolver,
    a: &SparseBatch<Subject, T, I>,
    b: &Batch<Subject, T>,
) -> Result<(Vec<Dense>, Reports<Subject, T>)> {
    let mut x = Batch::zeros(b.space(), b.count(), b.shape())?;
    solver.solve(a, b, &mut x).map(|reports| (each(&x), reports))
}

pub(crate) fn batched_methods_reach_the_true_residual<T: Scalar, I: Index>(
    space: &Subject,
) -> Result<()> {
    let rtol = 300.0 * epsilon::<T>();
    for ((solver, is_hermitian), (count, n)) in methods()
        .into_iter()
        .flat_map(|method| [(method, (COUNT, 20)), (method, (1, 130)), (method, (2, 0))])
    {
        let (matrices, b) =
            (chains::<T>(count, n, is_hermitian), random_batch::<T>(space, 2, count, (n, 1))?);
        let a = sparse_of::<T, I>(space, &matrices)?;
        for op in OPS {
            let mut y = b.try_clone()?;
            batched::spmv(T::from_f64(2.0), op, &a, &b, -T::ONE, &mut y)?;
            for ((a, b), y) in matrices.iter().zip(each(&b)).zip(each(&y)) {
                let expected = a.op(op).times(&b).scaled(2.0.into()).plus((-1.0).into(), &b);
                assert_close::<T>("spmv", &y, &expected, y.size());
            }
        }
        let mut counts = Vec::new();
        for uses_jacobi in [true, false].into_iter().take(if n == 20 { 2 } else { 1 }) {
            let (x, reports) = solved(solver.rtol(rtol).jacobi(uses_jacobi), &a, &b)?;
            reports.statuses.check()?;
            for (((a, x), b), reported) in
                matrices.iter().zip(x).zip(each(&b)).zip(each(&reports.residuals))
            {
                let residual = a.times(&x).plus((-1.0).into(), &b).size();
                assert!(
                    residual <= 1.05 * rtol * b.size()
                        && (reported.size() - residual).abs() <= 0.05 * rtol * b.size(),
                    "{solver:?}: {residual:e}"
                );
            }
            counts.push(reports.iterations.to_vec()?);
        }
        assert!(
            n != 20 || (counts[0][0] < counts[0][COUNT - 1] && counts[0][0] < counts[1][0]),
            "{solver:?}: {counts:?}"
        );
    }
    Ok(())
}

pub(crate) fn each_sparse_system_ends_on_its_own<T: Scalar, I: Index>(
    space: &Subject,
) -> Result<()> {
    let (n, size) = (8, T::Real::MAX.to_f64().powf(0.7));
    for (solver, is_hermitian) in methods() {
        let (good, sides) = (chains::<T>(COUNT, n, is_hermitian), random::<T>(2, COUNT, (n, 1)));
        let (mut mixed, mut mixed_sides) = (good.clone(), sides.clone());
        (mixed[1].values[n], mixed[3], mixed_sides[4].values[2]) =
            (f64::NAN.into(), mixed[3].scaled(0.0.into()), f64::INFINITY.into());
        (mixed[5], mixed_sides[5], mixed_sides[6]) = (
            mixed[5].scaled(size.into()),
            sides[5].scaled(size.into()),
            sides[6].scaled(0.0.into()),
        );
        let (a, b) = (sparse_of::<T, I>(space, &good)?, batch_of::<T>(space, &sides)?);
        let (alone, reports) = solved(solver, &a, &b)?;
        let (bad, bad_sides) =
            (sparse_of::<T, I>(space, &mixed)?, batch_of::<T>(space, &mixed_sides)?);
        let (among, others) = solved(solver, &bad, &bad_sides)?;
        assert_eq!(
            others.statuses.failures()?,
            [(1, Status::NotFinite), (3, Status::Breakdown), (4, Status::NotFinite)],
            "{solver:?}"
        );
        let [before, after] = [reports, others].map(|reports| reports.iterations.to_vec().unwrap());
        assert!(
            [0, 2, 7, 8, 9, 10].iter().all(|&p| alone[p] == among[p] && before[p] == after[p]),
            "{solver:?}"
        );
        assert!(after[6] == 0 && among[6].size() == 0.0 && after[5].abs_diff(before[5]) <= 1);

        let (_, cut) = solved(solver.jacobi(true).max_iterations(1), &bad, &bad_sides)?;
        let statuses = cut.statuses.to_vec()?;
        assert_eq!(
            (statuses[0], statuses[3], cut.iterations.to_vec()?[0]),
            (Status::NotConverged, Status::Singular { column: 0 }, 1)
        );
        assert_refused(solved(solver.rtol(-1.0), &a, &b), ErrorKind::InvalidArgument, &["rtol"]);
    }
    let indefinite = Dense::from_fn((2, 2), |i, j| [[1.0, 0.0], [0.0, -2.0]][i][j].into());
    let (mut a, b) = (
        sparse_of::<T, I>(space, &[indefinite])?,
        Batch::from_slice(space, 1, (2, 1), &[T::ONE; 2])?,
    );
    assert_eq!(solved(SparseSolver::cg(), &a, &b)?.1.statuses.to_vec()?, [Status::Breakdown]);
    for solver in [SparseSolver::cg(), SparseSolver::bicgstab()] {
        assert_refused(solved(solver.restart(5), &a, &b), ErrorKind::InvalidArgument, &["restart"]);
    }
    *a.values_mut() = b.try_clone()?;
    assert_refused(solved(SparseSolver::cg(), &a, &b), ErrorKind::Shape, &["4 entries"]);
    Ok(())
}

pub(crate) fn units_of_rows_hide_no_error<T: Scalar, I: Index>(space: &Subject) -> Result<()> {
    let of_rows = |rows: [[f64; 3]; 3]| Dense::from_fn((3, 3), |i, j| rows[i][j].into());
    let column = |values: [f64; 3]| Dense::from_fn((3, 1), |i, _| values[i].into());
    // A penalty, a well-scaled problem in the same pack, and unit rows beside a tiny coefficient.
    // Each has the solution (1, 0.6, 0.4).
    let matrices = [
        of_rows([[1e30, -1.0, 0.0], [-1.0, 4.0, -1.0], [0.0, -1.0, 4.0]]),
        of_rows([[4.0, -1.0, 0.0], [-1.0, 4.0, -1.0], [0.0, -1.0, 4.0]]),
        of_rows([[1.0, 0.0, 0.0], [0.0, 4e-12, -1e-12], [0.0, -1e-12, 4e-12]]),
    ];
    let sides = [[1e30, 1.0, 1.0], [3.4, 1.0, 1.0], [1.0, 2e-12, 1e-12]].map(column);
    let (a, b) = (sparse_of::<T, I>(space, &matrices)?, batch_of::<T>(space, &sides)?);
    let (plain, plain_side) =
        (sparse_of::<T, I>(space, &matrices[1..2])?, batch_of::<T>(space, &sides[1..2])?);
    let tolerance = if epsilon::<T>() < 1e-10 { 1e-7 } else { 1e-4 };
    for solver in methods().into_iter().flat_map(|(one, _)| [one, one.jacobi(true)]) {
        let (x, reports) = solved(solver, &a, &b)?;
        reports.statuses.check()?;
        for x in &x {
            let error = x.plus((-1.0).into(), &column([1.0, 0.6, 0.4])).size();
            assert!(error < tolerance, "{solver:?}: {x:?}");
        }
        assert_eq!(x[1], solved(solver, &plain, &plain_side)?.0[0]);
        let cut = solved(solver.max_iterations(1), &a, &b)?.1.statuses.to_vec()?;
        assert_eq!(cut[0], Status::NotConverged, "{solver:?}");
    }
    Ok(())
}
