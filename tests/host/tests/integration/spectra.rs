//! Eigenvalues that an estimate may miss.

use std::f64::consts::PI;

use krylith::prelude::*;
use krylith::{Chebyshev, ErrorKind, Lobpcg, io};
use krylith_conformance::reference::{Entries, assert_refused};

/// A string of `n` points whose two ends have this on their diagonal too.
fn string(n: usize, ends: f64) -> Entries<f64> {
    let link = |i: usize| [(i, i, 1.0), (i + 1, i + 1, 1.0), (i, i + 1, -1.0), (i + 1, i, -1.0)];
    let list = (0..n - 1).flat_map(link).chain([(0, 0, ends), (n - 1, n - 1, ends)]).collect();
    Entries { shape: (n, n), list }
}

#[test]
fn lobpcg_sees_past_a_penalty() -> Result<()> {
    let space = Threads::new()?;
    for (n, penalty) in [(102, 1e30), (102, 1e16), (600, 1e30), (600, 1e12)] {
        let (a, model) = (string(n, penalty).on::<_, i32>(&space)?, Vector::zeros(&space, n)?);
        let is_right = |values: &[f64]| {
            let exact = |k: usize| 2.0 - 2.0 * (PI * (k + 1) as f64 / (n - 1) as f64).cos();
            (0..2).all(|k| (values[k] / exact(k) - 1.0).abs() < 1e-8)
        };
        let amg = Amg::new(&a)?;
        let values = Lobpcg::new(2).preconditioner(&amg).solve(&a, &model)?.values;
        assert!(is_right(&values), "{n}, {penalty:e}: {values:?}");
        if n < 200 {
            assert!(is_right(&Lobpcg::new(2).solve(&a, &model)?.values));
            // An operator that hides its entries may be too hard, but must not give wrong values.
            let opaque = krylith::from_fn(a.shape(), |x, y| a.apply(x, y));
            let outcome = Lobpcg::new(2).max_iterations(100).solve(&opaque, &model);
            assert!(outcome.is_err() || outcome.is_ok_and(|pairs| is_right(&pairs.values)));
            let preconditioned = Lobpcg::new(2).preconditioner(&amg).solve(&opaque, &model)?;
            assert!(is_right(&preconditioned.values));
        }
    }
    Ok(())
}

#[test]
fn lobpcg_finds_an_eigenvalue_of_zero() -> Result<()> {
    let space = Serial::new()?;
    let (a, model) = (string(30, 0.0).on::<_, i32>(&space)?, Vector::zeros(&space, 30)?);
    let opaque = krylith::from_fn(a.shape(), |x, y| a.apply(x, y));
    for operator in [&a as &dyn Operator<_, _>, &opaque] {
        let values = Lobpcg::new(2).solve(operator, &model)?.values;
        let second = 2.0 - 2.0 * (PI / 30.0).cos();
        assert!(values[0].abs() < 1e-14 && (values[1] - second).abs() < 1e-14, "{values:?}");
    }
    Ok(())
}

#[test]
fn lobpcg_refuses_a_matrix_that_is_not_hermitian() -> Result<()> {
    let space = Serial::new()?;
    let (hermitian, model) = (string(30, 1e30), Vector::zeros(&space, 30)?);
    let mut skew = hermitian.clone();
    skew.list.push((7, 8, 1e-3));
    let [hermitian, skew] = [hermitian.on::<_, i32>(&space)?, skew.on(&space)?];
    for (outcome, name) in [
        (Lobpcg::new(1).solve(&skew, &model), "the matrix is not Hermitian"),
        (Lobpcg::new(1).mass(&skew).solve(&hermitian, &model), "B is not Hermitian"),
    ] {
        assert_refused(outcome, ErrorKind::InvalidArgument, &[name]);
    }
    Ok(())
}

/// A Laplacian has eigenvalues below 2 once its diagonal is scaled away. Three more unknowns, which
/// a random vector hardly has a part of, have one a little above what ten Lanczos steps and their
/// margin allow for.
#[test]
fn polynomials_damp_an_eigenvalue_that_few_unknowns_have() -> Result<()> {
    let space = Threads::new()?;
    let laplacian = Entries::of(&io::generate::<_, f64, i32>(&space, "poisson2d:200")?)?;
    let n = laplacian.shape.0 + 3;
    // The start vector's part along the mode depends on where that is, so try many places.
    for place in (0..24).map(|k| 1601 * k) {
        let moved = |i: usize| if i < place { i } else { i + 3 };
        let block =
            (0..9).map(|k| (place + k / 3, place + k % 3, if k % 4 == 0 { 1.0 } else { 0.72 }));
        let list = laplacian.list.iter().map(|&(i, j, value)| (moved(i), moved(j), value));
        let a =
            Entries { shape: (n, n), list: list.chain(block).collect() }.on::<_, i32>(&space)?;
        let mode = Vector::from_fn(&space, n, |i| f64::from((place..place + 3).contains(&i)))?;
        let mut image = mode.zeros_like()?;
        let (amg, chebyshev) = (Amg::new(&a)?, Chebyshev::new(&a)?);
        for preconditioner in [&amg as &dyn Operator<_, _>, &chebyshev] {
            preconditioner.apply_to(&mode, &mut image)?;
            assert!(blas1::dot(&mode, &image)? > 0.0, "at {place}: {chebyshev:?}");
        }
    }
    Ok(())
}
