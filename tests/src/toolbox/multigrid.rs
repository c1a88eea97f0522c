//! Algebraic multigrid.

use krylith::prelude::*;
use krylith::{Aggregation, AmgOptions, CycleKind, ErrorKind, GaussSeidel, SinglePrecision};

use super::{
    applied, assert_close, assert_follows, assert_hermitian_definite, gallery, phase, solved, times,
};
use crate::reference::{Entries, assert_refused, random};
use crate::{Subject, zoo};

fn entries<T: Scalar, I: Index>(a: CrsRef<'_, Subject, T, I>) -> Result<Entries<T>> {
    Entries::of(&a.try_clone()?)
}

/// Each level is `R·A·P` of the one before, before and after a refresh, and the cycles are
/// Hermitian where the matrix is.
pub(crate) fn hierarchies_are_galerkin_and_cycles_hermitian<T: Scalar, I: Index>(
    space: &Subject,
) -> Result<()> {
    for (name, cycle, aggregation) in [
        ("poisson2d:14", CycleKind::V, Aggregation::InOrder),
        ("poisson2d:14", CycleKind::W, Aggregation::Parallel),
        ("convection3d:6", CycleKind::V, Aggregation::Parallel),
    ] {
        let (a, is_hermitian) =
            (gallery::<T>(name)?.on::<_, I>(space)?, name.starts_with("poisson"));
        let mut amg = AmgOptions::new()
            .cycle(cycle)
            .aggregation(aggregation)
            .planning(true)
            .coarsest_rows(12)
            .build(&a)?;
        assert!(
            amg.levels().len() >= 3 && amg.to_string().lines().count() == amg.levels().len() + 2,
            "{amg}"
        );
        for is_refreshed in [false, true] {
            if is_refreshed {
                assert_follows(name, &mut amg, &a)?;
            }
            for pair in amg.levels().windows(2) {
                let [r, a, p, coarse] = [
                    pair[0].restrictor().unwrap(),
                    pair[0].matrix(),
                    pair[0].prolongator().unwrap(),
                    pair[1].matrix(),
                ]
                .map(|each| entries(each).unwrap());
                let x = random::<T>(1, coarse.shape.0);
                assert_close(
                    name,
                    &times(&coarse, Op::Plain, &x),
                    &[&p, &a, &r]
                        .into_iter()
                        .fold(x.clone(), |x, factor| times(factor, Op::Plain, &x)),
                );
                assert!(
                    pair[0].aggregates().unwrap().count() >= coarse.shape.0
                        && 2 * coarse.shape.0 <= a.shape.0
                );
            }
        }
        if is_hermitian {
            assert_hermitian_definite(name, space, &amg)?;
        }
        let report = solved(Solver::gmres().preconditioner(&amg), &a)?;
        assert!(report.iterations <= 25, "{name}: {report}");
    }
    Ok(())
}

/// An unsmoothed prolongator is orthonormal and represents the vectors that it was given, which for
/// a solid saves iterations.
pub(crate) fn near_null_spaces_are_represented<T: Scalar, I: Index>(space: &Subject) -> Result<()> {
    let a = gallery::<T>("elasticity3d:3")?.on::<_, I>(space)?;
    let (n, real) = (
        a.rows(),
        krylith::io::near_null_space::<_, T>(space, "elasticity3d:3")?.to_vec(Layout::ColMajor)?,
    );
    let turned: Vec<_> =
        real.iter().enumerate().map(|(k, &value)| phase::<T>(k % n) * value).collect();
    let modes = Matrix::from_vec(space, (n, 6), Layout::ColMajor, turned.clone())?;
    let options = || AmgOptions::new().unknowns_per_node(3).coarsest_rows(40);
    let plain = options().near_null_space(&modes).smoothed(false).build(&a)?;
    let p = entries(plain.levels()[0].prolongator().unwrap())?;
    turned.chunks(n).for_each(|mode| {
        assert_close("a mode", &times(&p, Op::Plain, &times(&p, Op::Adjoint, mode)), mode)
    });
    let [with, without] = [options().near_null_space(&modes), options()]
        .map(|options| solved(Solver::cg().preconditioner(options.build(&a)?), &a));
    assert!(with?.iterations < without?.iterations);
    Ok(())
}

/// The K cycle, single precision, a level that is only smoothed, and the user's own parts.
pub(crate) fn every_part_of_a_hierarchy_can_be_replaced(space: &Subject) -> Result<()> {
    let a = gallery::<f64>("poisson2d:16")?.on::<_, i32>(space)?;
    let options = || AmgOptions::new().coarsest_rows(4);
    let iterations = |options: AmgOptions<'_, Subject, f64>| {
        Ok::<_, krylith::Error>(
            solved(Solver::cg().preconditioner(options.build(&a)?), &a)?.iterations,
        )
    };
    let deep = gallery::<f64>("poisson2d:30")?.on::<_, i32>(space)?;
    let [v, k] = [CycleKind::V, CycleKind::K].map(|cycle| {
        solved(
            Solver::cg().preconditioner(options().smoothed(false).cycle(cycle).build(&deep)?),
            &deep,
        )
    });
    assert!(k?.iterations < v?.iterations);
    let usual = iterations(options())?;
    assert!(
        usual <= 14
            && iterations(options().smoother(|a| GaussSeidel::new(a)))? <= 14
            && iterations(options().max_levels(1).coarse_solver(|a| Amg::new(a)))? <= 14
    );
    let mut single = SinglePrecision::new(&a, |a| AmgOptions::new().coarsest_rows(4).build(a))?;
    assert!(solved(Solver::cg().preconditioner(&single), &a)?.iterations <= usual + 1);
    single.refresh(&a)?;

    let pairs = |rows: usize| {
        Entries { shape: (rows, rows / 2), list: (0..rows).map(|i| (i, i / 2, 1.0)).collect() }
            .on(space)
    };
    let own = options()
        .prolongator(|level, a| (level == 0).then(|| pairs(a.rows())).transpose())
        .build(&a)?;
    assert!(
        own.levels()[1].matrix().rows() == 128
            && own.levels()[0].aggregates().is_none()
            && own.levels()[1].aggregates().is_some()
    );
    assert_hermitian_definite("a hierarchy with a given prolongator", space, &own)?;

    // Nothing is connected, so nothing is coarsened.
    let diagonal = sparse::identity::<_, f64, i32>(space, 5000)?;
    let smoothed = Amg::new(&diagonal)?;
    assert!(
        smoothed.levels().len() == 1
            && applied(space, &smoothed, &[1.0; 5000])?.iter().all(|x| (x - 1.0).abs() < 0.5)
    );

    assert_refused(
        options().prolongator(|_, _| pairs(6).map(Some)).build(&a),
        ErrorKind::Shape,
        &["6×3"],
    );
    assert_refused(options().unknowns_per_node(3).build(&a), ErrorKind::Shape, &["256 rows"]);
    assert_refused(
        options().strength_threshold(f64::NAN).build(&a),
        ErrorKind::InvalidArgument,
        &["threshold"],
    );
    Ok(())
}

/// A GPU shares these rows among teams in set-up, and among tiles in the fused smoother.
pub(crate) fn long_rows_give_the_hosts_cycle(space: &Subject) -> Result<()> {
    const N: usize = 3000;
    let cycles = |space: &Subject| -> Result<Vec<f64>> {
        let a = zoo::chain_with_hubs(N).on::<_, i32>(space)?;
        let mut all = Vec::new();
        for (steps, plans) in [(1, true), (2, false), (3, false)] {
            let options = AmgOptions::new().aggregation(Aggregation::Parallel).planning(plans);
            let amg = options.smoothing_steps(steps).build(&a)?;
            let mut x = Vector::filled(space, N, f64::NAN)?;
            amg.apply_to(&Vector::from_vec(space, random(1, N))?, &mut x)?;
            all.extend(x.into_vec()?);
        }
        Ok(all)
    };
    assert_close("a cycle", &cycles(space)?, &cycles(Serial::new()?.erased())?);
    Ok(())
}
