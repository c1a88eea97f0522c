//! Block Jacobi, Chebyshev and Gauss-Seidel.

use krylith::prelude::*;
use krylith::{
    BlockJacobi, ChebyshevOptions, ErrorKind, GaussSeidelOptions, PreconditionerSpec, Sweep,
};

use super::{
    applied, assert_close, assert_follows, assert_hermitian_definite, gallery, solved, times,
};
use crate::reference::{Entries, assert_refused, random};
use crate::{Subject, zoo};

/// The entries that `keeps` takes, with the diagonal divided by `omega`.
fn part<T: Scalar>(a: &Entries<T>, omega: f64, keeps: impl Fn(usize, usize) -> bool) -> Entries<T> {
    let kept = a.list.iter().filter(|entry| keeps(entry.0, entry.1));
    Entries {
        shape: a.shape,
        list: kept
            .map(|&(i, j, value)| {
                (i, j, value * T::from_f64(if i == j { omega.recip() } else { 1.0 }))
            })
            .collect(),
    }
}

/// Each solves with its own part of the matrix: the blocks, or a triangle in the order of the
/// colours.
pub(crate) fn relaxations_solve_with_their_splitting<T: Scalar, I: Index>(
    space: &Subject,
) -> Result<()> {
    let (entries, b) = (zoo::gallery::<T>("stencil27:4")?, random::<T>(1, 64));
    let a = entries.on::<_, I>(space)?;
    let mut blocks = BlockJacobi::new(&a, 5)?;
    assert_close(
        "block jacobi",
        &times(
            &part(&entries, 1.0, |i, j| i / 5 == j / 5),
            Op::Plain,
            &applied(space, &blocks, &b)?,
        ),
        &b,
    );
    assert_follows("block jacobi", &mut blocks, &a)?;
    let swap = Entries::<T>::dense(&[[0.0, 2.0], [4.0, 0.0]]).on::<_, I>(space)?;
    assert_close(
        "a block that needs pivoting",
        &applied(space, &BlockJacobi::new(&swap, 2)?, &[T::from_f64(4.0); 2])?,
        &[T::ONE, T::from_f64(2.0)],
    );

    use GaussSeidelOptions as Options;
    for (options, omega, is_block) in [
        (Options::multicolour(), 1.3, false),
        (Options::clusters(), 0.8, false),
        (Options::blocks(3), 1.0, true),
        (Options::two_stage(24), 1.1, false),
    ] {
        for sweep in [Sweep::Forward, Sweep::Backward] {
            let (mut made, what) = (
                options.direction(sweep).relaxation(omega).build(&a)?,
                format!("{options:?} {sweep:?}"),
            );
            let mut turn: Vec<_> = (0..64).map(|i| (I::ZERO, i)).collect();
            if let Some((groups, colours)) = made.groups().zip(made.colours()) {
                let (offsets, members, colours) = (
                    groups.offsets().to_vec()?,
                    groups.columns().to_vec()?,
                    colours.labels().to_vec()?,
                );
                for (group, extent) in offsets.windows(2).enumerate() {
                    for i in members[extent[0].to_usize()..extent[1].to_usize()]
                        .iter()
                        .map(|i| i.to_usize())
                    {
                        turn[i] = (colours[group], if is_block { group } else { i });
                    }
                }
            }
            let triangle = part(&entries, omega, |i, j| {
                if sweep == Sweep::Forward { turn[j] <= turn[i] } else { turn[j] >= turn[i] }
            });
            assert_close(&what, &times(&triangle, Op::Plain, &applied(space, &made, &b)?), &b);
            if sweep == Sweep::Forward {
                assert_follows(&what, &mut made, &a)?;
            }
        }
    }
    Ok(())
}

/// The symmetric forms suit CG, and Chebyshev's is its polynomial.
pub(crate) fn symmetric_relaxations_are_hermitian<T: Scalar, I: Index>(
    space: &Subject,
) -> Result<()> {
    let entries = gallery::<T>("poisson2d:8")?;
    let (a, b) = (entries.on::<_, I>(space)?, random::<T>(1, 64));
    use GaussSeidelOptions as Options;
    for options in [
        Options::multicolour().sweeps(2),
        Options::clusters().relaxation(1.4),
        Options::blocks(4),
        Options::two_stage(2),
    ] {
        assert_hermitian_definite(&format!("{options:?}"), space, &options.build(&a)?)?;
    }
    let mut chebyshev = ChebyshevOptions::degree(4).build(&a)?;
    assert!((1.93..=2.0).contains(&chebyshev.spectrum()[1]), "{chebyshev:?}");
    assert_hermitian_definite("chebyshev", space, &chebyshev)?;
    assert!(
        solved(Solver::cg().preconditioner(&chebyshev), &a)?.iterations
            < solved(Solver::cg(), &a)?.iterations
    );
    assert_follows("chebyshev", &mut chebyshev, &a)?;

    // On [1, 3] the residual is T₂(2 − λ) / T₂(2) = 1 − λ·(8 − 2·λ) / 7, and here λ is A / 4.
    let expected: Vec<_> = b
        .iter()
        .zip(times(&entries, Op::Plain, &b))
        .map(|(&b, ab)| (T::from_f64(8.0) * b - T::from_f64(0.5) * ab) * T::from_f64(1.0 / 28.0))
        .collect();
    assert_close(
        "two steps",
        &applied(space, &ChebyshevOptions::degree(2).spectrum(1.0, 3.0).build(&a)?, &b)?,
        &expected,
    );
    Ok(())
}

/// Every preconditioner takes an empty matrix, and refuses wrong shapes and a row of zeros. One
/// whose refresh failed is not applied.
pub(crate) fn bad_matrices_are_refused_by_every_preconditioner(space: &Subject) -> Result<()> {
    let of = |shape, list| Entries::<f64> { shape, list }.on::<_, i32>(space);
    let (good, hollow) =
        (of((2, 2), vec![(0, 0, 1.0), (1, 1, 1.0)])?, of((2, 2), vec![(0, 0, 1.0), (1, 1, 0.0)])?);
    for name in ["bjacobi:1", "sgs", "chebyshev", "amg", "amg32"] {
        let spec: PreconditionerSpec = name.parse()?;
        assert!(applied(space, &spec.build(&of((0, 0), vec![])?)?, &[])?.is_empty());
        assert_refused(spec.build(&of((1, 2), vec![(0, 0, 1.0)])?), ErrorKind::Shape, &["1×2"]);
        assert_refused(spec.build(&hollow), ErrorKind::Singular, &["row 1"]);
        assert_refused(
            spec.build(&of((1, 1), vec![(0, 0, f64::NAN)])?),
            ErrorKind::Singular,
            &["row 0"],
        );
        let mut made = spec.build(&good)?;
        assert_refused(applied(space, &made, &[1.0]), ErrorKind::Shape, &["length 1"]);
        assert_refused(made.refresh(hollow.view()), ErrorKind::Singular, &["row 1"]);
        assert_refused(applied(space, &made, &[1.0; 2]), ErrorKind::StalePlan, &["refresh"]);
        made.refresh(good.view())?;
        if name != "bjacobi:1" {
            assert_refused(
                made.refresh(of((2, 2), vec![(0, 1, 1.0), (1, 0, 1.0)])?.view()),
                ErrorKind::StalePlan,
                &["a different sparsity pattern"],
            );
        }
    }
    Ok(())
}
