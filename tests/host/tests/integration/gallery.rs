//! Generated matrices, and what a summary says of them.

use krylith::prelude::*;
use krylith::{ErrorKind, Symmetry};
use krylith_conformance::reference::{Entries, assert_refused};

fn generate(name: &str) -> Result<CrsMatrix<Threads, f64>> {
    krylith::io::generate(&Threads::new()?, name)
}

#[test]
fn laplacians_have_their_known_eigenvector() -> Result<()> {
    let (n, angle) = (9usize, std::f64::consts::PI / 10.0);
    for dimensions in [2, 3] {
        let a = generate(&format!("poisson{dimensions}d:{n}"))?;
        let mode = |i: usize| {
            (0..dimensions).map(|axis| (angle * (i / n.pow(axis) % n + 1) as f64).sin()).product()
        };
        let x = Vector::from_fn(a.space(), n.pow(dimensions), mode)?;
        let mut y = x.try_clone()?;
        spmv(1.0, Op::Plain, &a, &x, -f64::from(dimensions) * (2.0 - 2.0 * angle.cos()), &mut y)?;
        assert!(blas1::norm_inf(&y)? < 1e-14);
    }
    Ok(())
}

#[test]
fn the_27_point_families_have_their_patterns() -> Result<()> {
    let (plain, shuffled, blocks) =
        (generate("stencil27:12")?, generate("shuffled27:12")?, generate("block27:12")?);
    assert_eq!(
        [plain.nnz(), shuffled.nnz(), blocks.nnz()],
        [1, 1, 9].map(|size| size * 34usize.pow(3))
    );
    assert_eq!(plain.summary()?.upper_bandwidth, 12 * 12 + 12 + 1);
    assert!(blocks.entries().all(|(i, j, _)| plain.get(i / 3, j / 3).is_some()));

    // The diagonal's values are distinct, so they reveal the permutation.
    let diagonal = plain.diagonal()?.into_vec()?;
    let old: Vec<_> = shuffled
        .diagonal()?
        .as_slice()
        .iter()
        .map(|d| diagonal.iter().position(|e| e == d).unwrap())
        .collect();
    assert!(
        shuffled.entries().all(
            |(i, j, value)| plain.get(old[i], old[j]) == Some(value) && old[i] / 512 == i / 512
        )
    );
    assert!(old.iter().enumerate().filter(|(i, old)| i == *old).count() < 20);
    Ok(())
}

#[test]
fn rmat_fills_its_quadrants_in_proportion() -> Result<()> {
    let (a, mut counts) = (generate("rmat:15")?, [0.0; 4]);
    a.entries().for_each(|(i, j, _)| counts[2 * (i >> 14) + (j >> 14)] += 1.0 / a.nnz() as f64);
    assert!(a.shape() == (1 << 15, 1 << 15) && (14 << 15..16 << 15).contains(&a.nnz()));
    assert!(
        counts
            .iter()
            .zip([0.57, 0.19, 0.19, 0.05])
            .all(|(share, expected): (&f64, _)| (share - expected).abs() < 0.04),
        "{counts:?}"
    );
    Ok(())
}

#[test]
fn the_smallest_sizes_work_and_bad_names_do_not() -> Result<()> {
    for family in krylith::io::gallery_names() {
        assert!(generate(&format!("{family}:1"))?.nnz() > 0);
        for size in ["", ":", ":0", ":-3", ":1.5", ":2:2", ":99999999999999999999999"] {
            assert_refused(
                generate(&format!("{family}{size}")),
                ErrorKind::InvalidArgument,
                &[family],
            );
        }
        assert_refused(
            generate(&format!("{family}:{}", usize::MAX)),
            ErrorKind::IndexOverflow,
            &[family],
        );
    }
    assert_refused(generate("poisson4d:3"), ErrorKind::InvalidArgument, &["poisson2d", "rmat"]);
    assert_refused(
        krylith::io::generate::<_, f64, i64>(&Serial::new()?, "poisson3d:100000"),
        ErrorKind::OutOfMemory,
        &[],
    );
    Ok(())
}

#[test]
fn a_summary_tells_the_symmetries_apart() -> Result<()> {
    let (space, i, one) = (Serial::new()?, Complex64::I, Complex64::ONE);
    let summary = |shape, list: &[(usize, usize, Complex64)]| {
        Entries { shape, list: list.to_vec() }.on::<_, i32>(&space)?.summary()
    };
    for (mirror, symmetry) in [
        (one + i, Symmetry::Symmetric),
        (one - i, Symmetry::Hermitian),
        (-one - i, Symmetry::SkewSymmetric),
        (i, Symmetry::General),
    ] {
        assert_eq!(summary((2, 2), &[(0, 1, one + i), (1, 0, mirror)])?.symmetry(), symmetry);
    }
    let lopsided = summary((2, 2), &[(0, 0, one), (0, 1, Complex64::ZERO), (1, 1, one)])?;
    assert!(lopsided.symmetric && !lopsided.symmetric_pattern && lopsided.positive_diagonal);
    let wide = summary((3, 9), &[(0, 0, i), (0, 8, one * f64::NAN), (2, 1, one)])?;
    assert_eq!(
        (wide.symmetry(), wide.positive_diagonal, wide.zero_diagonals, wide.non_finite_values),
        (Symmetry::General, false, 2, 1)
    );
    assert_eq!(
        [
            wide.shortest_row,
            wide.longest_row,
            wide.empty_rows,
            wide.lower_bandwidth,
            wide.upper_bandwidth
        ],
        [0, 2, 1, 1, 8]
    );
    Ok(())
}

/// Away from where they are held, the equations take their near-null-space vectors to zero.
#[test]
fn the_hard_families_have_their_structure() -> Result<()> {
    type IsFree = fn(usize) -> bool;
    let cases: [(_, _, IsFree); 4] = [
        ("anisotropic2d:3", true, |i| i == 4),
        ("neumann3d:4", true, |_| true),
        ("convection3d:3", false, |i| i == 13),
        ("elasticity3d:3", true, |i| i / 3 % 3 > 0),
    ];
    for (name, is_symmetric, is_free) in cases {
        let a = generate(name)?;
        assert_eq!(sparse::is_symmetric(&a, 1e-14)?, is_symmetric, "{name}");
        let modes = krylith::io::near_null_space(a.space(), name)?;
        let images = (&a * &modes)?.to_vec(Layout::RowMajor)?;
        for (i, row) in images.chunks(modes.cols()).enumerate() {
            assert_eq!(row.iter().all(|image| image.abs() < 1e-11), is_free(i), "{name}: row {i}");
        }
    }
    // The energy of a bilinear function is `∫ ∇u·K∇u`: along the strong direction a node's second
    // moment is −2, and across it 1,000 times less.
    let (a, (sin, cos)) = (generate("anisotropic2d:3")?, 30f64.to_radians().sin_cos());
    for ([x, y], expected) in [([cos, sin], -2.0), ([-sin, cos], -2e-3)] {
        let moment = |(_, j, value): (usize, usize, f64)| {
            value * (x * ((j % 3) as f64 - 1.0) + y * ((j / 3) as f64 - 1.0)).powi(2)
        };
        assert!(
            (a.entries().filter(|entry| entry.0 == 4).map(moment).sum::<f64>() - expected).abs()
                < 1e-12
        );
    }
    Ok(())
}
