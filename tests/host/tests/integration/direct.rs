//! The sparse factorisations and their orderings, on matrices large enough for every part of them.

use std::ops::Range;

use krylith::prelude::*;
use krylith::random::Stream;
use krylith::{Complex32, Complex64, Direct, ErrorKind, Factorisation, graph, io};
use krylith_conformance::reference::{Entries, assert_refused, epsilon, random, scalar, wide};
use krylith_conformance::zoo;

type Pattern = Vec<(usize, usize)>;

/// The entries below the diagonal of a matrix of the gallery.
fn lower_pattern(name: &str) -> Result<(usize, Pattern)> {
    let Entries { shape, list } = zoo::gallery::<f64>(name)?;
    Ok((shape.0, list.into_iter().filter(|&(i, j, _)| i > j).map(|(i, j, _)| (i, j)).collect()))
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mirror {
    Conjugate,
    Same,
    Unrelated,
}

/// Random entries on a pattern and its transpose, with a real diagonal.
fn matrix<T: Scalar>(
    (n, pattern): &(usize, Pattern),
    mirror: Mirror,
    diagonal: impl Fn(usize) -> f64,
) -> Entries<T> {
    let (lower, unrelated) = (random::<T>(1, pattern.len()), random::<T>(2, pattern.len()));
    let mut list: Vec<_> = (0..*n).map(|i| (i, i, T::from_f64(diagonal(i)))).collect();
    list.retain(|entry| entry.2 != T::ZERO);
    for (k, &(i, j)) in pattern.iter().enumerate() {
        let image = match mirror {
            Mirror::Conjugate => lower[k].conj(),
            Mirror::Same => lower[k],
            Mirror::Unrelated => unrelated[k],
        };
        list.extend([(i, j, lower[k]), (j, i, image)]);
    }
    Entries { shape: (*n, *n), list }
}

/// The greatest normwise backward error of the solves with each form of `a`.
fn backward_error<T: Scalar>(
    factors: &Direct<Threads, T>,
    a: &CrsMatrix<Threads, T>,
) -> Result<f64> {
    let b = Vector::from_vec(a.space(), random::<T>(3, a.rows()))?;
    let mut worst = 0.0f64;
    for op in [Op::Plain, Op::Transpose, Op::Adjoint, Op::Conjugate] {
        let (mut x, mut r) = (b.zeros_like()?, b.try_clone()?);
        factors.substitute(op, &b, &mut x)?;
        spmv(-T::ONE, op, a, &x, T::ONE, &mut r)?;
        let error = blas1::norm_inf(&r)? / (sparse::norm_inf(a)? * blas1::norm_inf(&x)?);
        assert!(error.is_finite(), "{op:?}");
        worst = worst.max(error.to_f64());
    }
    Ok(worst)
}

fn factors_are_backward_stable<T: Scalar>() -> Result<()> {
    let space = Threads::builder().threads(3).build()?;
    let dense = (290, (0..290).flat_map(|i| (0..i).map(move |j| (i, j))).collect());
    for pattern in [lower_pattern("stencil27:10")?, lower_pattern("poisson2d:40")?, dense] {
        let definite = 4.0 * pattern.1.len() as f64 / pattern.0 as f64 + 4.0;
        let diagonals: [&dyn Fn(usize) -> f64; 4] = [
            &|_| definite,
            &|i| if i % 3 == 0 { -0.5 } else { 1.0 },
            &|i| if i % 4 == 0 { 0.0 } else { definite },
            &|_| 0.0,
        ];
        let kinds = [
            (Factorisation::Cholesky, Mirror::Conjugate, &diagonals[..1]),
            (Factorisation::Ldlt, Mirror::Conjugate, &diagonals[..]),
            (Factorisation::Ldlt, Mirror::Same, &diagonals[..if T::IS_COMPLEX { 4 } else { 0 }]),
            (Factorisation::Lu, Mirror::Unrelated, &diagonals[..]),
        ];
        for (kind, mirror, diagonals) in kinds {
            for (case, diagonal) in diagonals.iter().enumerate() {
                let a = matrix::<T>(&pattern, mirror, diagonal).on(&space)?;
                let mut factors = Direct::analyse(kind, &a)?;
                let (predicted, what) = (factors.nnz(), (kind, mirror, pattern.0, case));
                factors.refresh(&a)?;
                let error = backward_error(&factors, &a)?;
                assert!(error < 10.0 * epsilon::<T>().powf(0.7), "{what:?}: {error:e}");
                // Only a diagonal of zeros may need partial pivoting.
                assert!(case == 3 || factors.nnz() == predicted, "{what:?}");
            }
        }
    }
    Ok(())
}

#[test]
fn real_factors_are_backward_stable() -> Result<()> {
    factors_are_backward_stable::<f64>().and_then(|()| factors_are_backward_stable::<f32>())
}

#[test]
fn complex_factors_are_backward_stable() -> Result<()> {
    factors_are_backward_stable::<Complex64>()?;
    factors_are_backward_stable::<Complex32>()
}

#[test]
fn the_bits_do_not_depend_on_the_threads() -> Result<()> {
    let pattern = lower_pattern("poisson3d:24")?;
    for mirror in [Mirror::Same, Mirror::Unrelated] {
        let entries = matrix::<f64>(&pattern, mirror, |i| if i % 5 == 0 { 0.0 } else { 3.0 });
        let solution = |threads| {
            let space = Threads::builder().threads(threads).build()?;
            let a = entries.on::<_, i32>(&space)?;
            let b = Vector::from_vec(&space, random(1, a.rows()))?;
            let mut x = b.zeros_like()?;
            Direct::new(Factorisation::Automatic, &a)?.solve(&a, &b, &mut x)?;
            x.into_vec()
        };
        let alone = solution(1)?;
        assert!(solution(2)? == alone && solution(7)? == alone, "{mirror:?}");
    }
    Ok(())
}

/// The eigenvalues of the five-point Laplacian are known, and so are those of its shifts.
#[test]
fn inertia_and_determinant_match_the_spectrum() -> Result<()> {
    let (space, side) = (Threads::new()?, 30);
    let laplacian: CrsMatrix<_, f64> = io::generate(&space, &format!("poisson2d:{side}"))?;
    let wave =
        |k: usize| 2.0 - 2.0 * (std::f64::consts::PI * (k + 1) as f64 / (side + 1) as f64).cos();
    for shift in [-1.0, 0.3, 1.7, 3.9, 6.1, 9.0] {
        let spectrum = || (0..side * side).map(|k| wave(k / side) + wave(k % side) - shift);
        let negative = spectrum().filter(|&value| value < 0.0).count();
        let a = spadd(1.0, &laplacian, -shift, &sparse::identity(&space, side * side)?)?;
        let inertia = Direct::new(Factorisation::Ldlt, &a)?.inertia()?;
        assert_eq!((inertia.negative, inertia.positive), (negative, side * side - negative));
        for kind in [Factorisation::Ldlt, Factorisation::Lu] {
            let (sign, logarithm) = Direct::new(kind, &a)?.log_determinant()?;
            let expected: f64 = spectrum().map(|value| value.abs().ln()).sum();
            assert_eq!(sign, if negative % 2 == 0 { 1.0 } else { -1.0 }, "{kind}, {shift}");
            assert!(
                (logarithm - expected).abs() < 1e-7,
                "{kind}, {shift}: {logarithm}, {expected}"
            );
        }
    }
    Ok(())
}

#[test]
fn a_complex_determinant_has_its_phase() -> Result<()> {
    let (p, q, r) = (scalar::<Complex64>(1e-9, 2e-9), scalar(3.0, -1.0), scalar(0.5, 4.0));
    let entries = Entries { shape: (2, 2), list: vec![(0, 0, p), (0, 1, q), (1, 0, q), (1, 1, r)] };
    let a = entries.on::<_, i32>(&Threads::new()?)?;
    for kind in [Factorisation::Ldlt, Factorisation::Lu] {
        let (phase, logarithm) = Direct::new(kind, &a)?.log_determinant()?;
        assert!((wide(phase) * logarithm.exp() - (p * r - q * q)).norm() < 1e-13, "{kind}");
    }
    let inertia = Direct::new(Factorisation::Ldlt, &a)?.inertia();
    assert_refused(inertia, ErrorKind::InvalidArgument, &["Hermitian"]);
    assert_refused(
        Direct::new(Factorisation::Cholesky, &a),
        ErrorKind::InvalidArgument,
        &["use ldlt"],
    );
    Ok(())
}

/// In this order the first panels are singular blocks `[1 1; 1 1]`, with large entries below them.
#[test]
fn a_replaced_pivot_is_refined_away_but_hides_no_singularity() -> Result<()> {
    let (space, blocks, n) = (Threads::new()?, 10, 200);
    let with_coupling = |second: f64| {
        let mut list = Vec::new();
        for (i, j) in (0..blocks).map(|k| (2 * k, 2 * blocks + k)) {
            list.extend([(i, i, 1.0), (i, i + 1, 1.0), (i + 1, i, 1.0), (i + 1, i + 1, 1.0)]);
            list.extend([(i, j, 0.5), (j, i, 0.5), (i + 1, j, second), (j, i + 1, second)]);
        }
        for i in 2 * blocks..n {
            list.extend((2 * blocks..n).map(|j| (i, j, if i == j { 1.0 } else { 1e-3 })));
        }
        Entries { shape: (n, n), list }.on::<_, i32>(&space)
    };
    let order = Vector::from_fn(&space, n, |k| k as i32)?;
    for kind in [Factorisation::Ldlt, Factorisation::Lu] {
        let a = with_coupling(-0.5)?;
        let mut factors = Direct::analyse_in_order(kind, &a, &order)?;
        let predicted = factors.nnz();
        factors.refresh(&a)?;
        assert_refused(factors.log_determinant(), ErrorKind::Unsupported, &["replaced"]);
        assert!(factors.nnz() == predicted && backward_error(&factors, &a)? < 1e-12, "{kind}");
        assert_refused(factors.refresh(&with_coupling(0.5)?), ErrorKind::Singular, &["singular"]);
    }
    Ok(())
}

/// A flow with a pressure in each cell of a grid and two velocities on each edge, in the order of a
/// nested dissection along the edges. Each part leaves its constant pressure with a zero pivot.
#[test]
fn nested_zero_pivots_need_no_partial_pivoting() -> Result<()> {
    const SIDE: usize = 64;
    /// Adds the edges inside a box, and its cells, to `edges`. A cell is an edge to itself.
    fn dissect([rows, columns]: [Range<usize>; 2], edges: &mut Vec<[usize; 2]>) {
        let cell = |i: usize, j: usize| i * SIDE + j;
        if rows.len() * columns.len() == 1 {
            edges.push([cell(rows.start, columns.start); 2]);
        } else if rows.len() >= columns.len() {
            let middle = rows.start.midpoint(rows.end);
            dissect([rows.start..middle, columns.clone()], edges);
            dissect([middle..rows.end, columns.clone()], edges);
            edges.extend(columns.flat_map(|j| [[cell(middle - 1, j), cell(middle, j)]; 2]));
        } else {
            let middle = columns.start.midpoint(columns.end);
            dissect([rows.clone(), columns.start..middle], edges);
            dissect([rows.clone(), middle..columns.end], edges);
            edges.extend(rows.flat_map(|i| [[cell(i, middle - 1), cell(i, middle)]; 2]));
        }
    }
    let mut edges = Vec::new();
    dissect([0..SIDE, 0..SIDE], &mut edges);
    let (n, mut pressures) = (edges.len(), vec![0; SIDE * SIDE]);
    (0..n).filter(|&k| edges[k][0] == edges[k][1]).for_each(|k| pressures[edges[k][0]] = k);
    let (space, noise) = (Threads::new()?, random::<f64>(1, n));
    for (kind, sign) in [(Factorisation::Ldlt, 1.0), (Factorisation::Lu, -1.0)] {
        let mut list = vec![(pressures[0], pressures[0], -sign)];
        for (k, &[from, to]) in edges.iter().enumerate().filter(|(_, edge)| edge[0] != edge[1]) {
            let flux = 1.0 + 0.3 * noise[k];
            list.push((k, k, 2.0 + noise[n - 1 - k]));
            for (p, value) in [(pressures[from], flux), (pressures[to], -flux)] {
                list.extend([(k, p, value), (p, k, sign * value)]);
            }
        }
        let a = Entries { shape: (n, n), list }.on(&space)?;
        let order = Vector::from_fn(&space, n, |k| k as i32)?;
        let mut factors = Direct::analyse_in_order(kind, &a, &order)?;
        let predicted = factors.nnz();
        factors.refresh(&a)?;
        assert_refused(factors.log_determinant(), ErrorKind::Unsupported, &["replaced"]);
        assert!(factors.nnz() == predicted && backward_error(&factors, &a)? < 1e-10, "{kind}");
        assert!(kind == Factorisation::Lu || factors.inertia()?.negative == SIDE * SIDE);
    }
    Ok(())
}

/// A band this wide has enough work for each entry of its factors.
fn wide_band<T: Scalar>(mirror: Mirror, diagonal: impl Fn(usize) -> f64) -> Entries<T> {
    let band = |i: usize| {
        [i.checked_sub(1), i.checked_sub(i % 7 + 2), (i >= 1500).then(|| i * 7919 % 1500)]
    };
    let mut pattern: Pattern =
        (0..3000).flat_map(|i| band(i).into_iter().flatten().map(move |j| (i, j))).collect();
    pattern.sort_unstable();
    pattern.dedup();
    matrix(&(3000, pattern), mirror, diagonal)
}

/// The factors in the natural order, in which they fill in.
fn unordered<T: Scalar>(
    kind: Factorisation,
    a: &CrsMatrix<Threads, T>,
) -> Result<Direct<Threads, T>> {
    Direct::analyse_in_order(kind, a, &Vector::from_fn(a.space(), a.rows(), |k| k as i32)?)
}

fn single_precision_is_refined_to_double<T: Scalar>() -> Result<()> {
    let space = Threads::new()?;
    for (kind, mirror, negative) in [
        (Factorisation::Cholesky, Mirror::Conjugate, 0),
        (Factorisation::Ldlt, Mirror::Conjugate, 1000),
        (Factorisation::Lu, Mirror::Unrelated, 1000),
    ] {
        let a = wide_band::<T>(mirror, |i| if i < negative { -9.0 } else { 9.0 }).on(&space)?;
        let (mut mixed, mut full) =
            (unordered(kind, &a)?, unordered(kind, &a)?.in_full_precision());
        mixed.refresh(&a).and_then(|()| full.refresh(&a))?;
        assert!(mixed.is_mixed_precision() && !full.is_mixed_precision(), "{kind}");
        assert!(backward_error(&mixed, &a)? < 2.0 * epsilon::<T>(), "{kind}");
        assert!(kind == Factorisation::Lu || mixed.inertia()?.negative == negative);

        // Neither end of the range of double precision is lost.
        let ones = Vector::filled(&space, a.rows(), T::ONE)?;
        let (mut b, mut x) = (ones.zeros_like()?, ones.zeros_like()?);
        for unit in [1e-200, 1e200] {
            spmv(T::from_f64(unit), Op::Plain, &a, &ones, T::ZERO, &mut b)?;
            mixed.substitute(Op::Plain, &b, &mut x)?;
            assert!(x.as_slice().iter().all(|&x| (wide(x) / unit - 1.0).norm() < 1e-14), "{kind}");
        }
        assert_eq!(mixed.log_determinant()?, full.log_determinant()?);
        assert!(!mixed.is_mixed_precision());
    }
    Ok(())
}

#[test]
fn large_factors_have_single_precision() -> Result<()> {
    single_precision_is_refined_to_double::<f64>()?;
    single_precision_is_refined_to_double::<Complex64>()
}

#[test]
fn factors_that_serve_many_solves_take_full_precision() -> Result<()> {
    let space = Threads::new()?;
    let a = wide_band::<f64>(Mirror::Same, |_| 9.0).on(&space)?;
    let mut factors = unordered(Factorisation::Cholesky, &a)?;
    let b = (&a * &Vector::filled(&space, a.rows(), 1.0)?)?;
    let mut x = b.zeros_like()?;
    for (solves, is_mixed) in [(6, true), (6, true), (6, true), (60, false), (1, false)] {
        factors.refresh(&a)?;
        for _ in 0..solves {
            factors.substitute(Op::Plain, &b, &mut x)?;
            assert!(x.as_slice().iter().all(|x| (x - 1.0).abs() < 1e-13));
        }
        assert_eq!(factors.is_mixed_precision(), is_mixed, "{solves}");
    }
    Ok(())
}

#[test]
fn single_precision_is_left_where_it_would_lose_digits() -> Result<()> {
    let space = Threads::new()?;
    let laplacian = |leak: f64| {
        let mut a = wide_band::<f64>(Mirror::Same, |_| 0.0);
        let mut sums = vec![leak; a.shape.0];
        for (i, _, value) in &mut a.list {
            (*value, sums[*i]) = (-1.0, sums[*i] + 1.0);
        }
        a.list.extend(sums.into_iter().enumerate().map(|(i, sum)| (i, i, sum)));
        a
    };
    let penalised = wide_band::<f64>(Mirror::Same, |i| if i % 100 == 0 { 1e100 } else { 9.0 });
    for (case, (a, is_mixed)) in [
        (laplacian(1e-2), true),
        (laplacian(1e-4), true),
        (laplacian(1e-7), false),
        (penalised, false),
    ]
    .into_iter()
    .enumerate()
    {
        let a = a.on(&space)?;
        let mut factors = unordered(Factorisation::Cholesky, &a)?;
        factors.refresh(&a)?;
        assert_eq!(factors.is_mixed_precision(), is_mixed, "{case}");
        // The solution is the slowest mode.
        let mut x = Vector::filled(&space, a.rows(), 1.0)?;
        let report = factors.solve(&a, &(&a * &x)?, &mut x)?;
        assert!(
            (report.iterations == 0 || !is_mixed) && report.backward_error.unwrap() < 2e-15,
            "{case}: {report}"
        );
    }
    Ok(())
}

#[test]
fn columns_are_solved_and_judged_one_by_one() -> Result<()> {
    let space = Threads::builder().threads(3).build()?;
    let a: CrsMatrix<_, f64> = io::generate(&space, "convection3d:14")?;
    let tall = sparse::stack(&[[Some(a.view())], [Some(a.view())]])?;
    for a in [&a, &tall] {
        let factors = Direct::new(Factorisation::Automatic, a)?;
        for count in [0, 1, 2, 5, 19] {
            let x = Matrix::from_vec(
                &space,
                (a.cols(), count),
                Layout::RowMajor,
                random(1, a.cols() * count),
            )?;
            let mut b = Matrix::zeros(&space, (a.rows(), count), Layout::RowMajor)?;
            spmm(1.0, Op::Plain, a, &x, 0.0, &mut b)?;
            let mut found = Matrix::zeros(&space, x.shape(), Layout::ColMajor)?;
            assert_eq!(factors.solve_columns(a, &b, &mut found)?.len(), count);
            let pairs =
                found.to_vec(Layout::RowMajor)?.into_iter().zip(x.to_vec(Layout::RowMajor)?);
            assert!(pairs.into_iter().all(|(found, x)| (found - x).abs() < 1e-11), "{count}");
        }
    }
    let factors = Direct::new(Factorisation::Lu, &a)?;
    let b = Matrix::from_fn(&space, (a.rows(), 4), Layout::ColMajor, |i, j| {
        if (i, j) == (5, 2) { f64::NAN } else { 1.0 }
    })?;
    let mut x = Matrix::zeros(&space, b.shape(), Layout::ColMajor)?;
    assert!(
        factors
            .solve_columns(&a, &b, &mut x)
            .is_err_and(|error| error.to_string().contains("column 2"))
    );
    assert!(x.column(3)?.as_slice().iter().all(|x| x.is_finite()));
    assert_refused(
        factors.solve_columns(&a, &b, &mut x.submatrix_mut(.., 1..)?),
        ErrorKind::Shape,
        &["×3"],
    );
    Ok(())
}

#[test]
fn the_automatic_choice_follows_the_values() -> Result<()> {
    let space = Threads::new()?;
    let [symmetric, general] =
        [1.0, 0.5].map(|lower| Entries::<f64>::dense(&[[2.0, 1.0], [lower, 2.0]]));
    let mut factors = Direct::new(Factorisation::Automatic, &symmetric.on::<_, i32>(&space)?)?;
    assert_eq!(factors.factorisation(), Factorisation::Ldlt);
    let a = general.on(&space)?;
    factors.refresh(&a)?;
    assert!(factors.factorisation() == Factorisation::Lu && backward_error(&factors, &a)? < 1e-15);
    Ok(())
}

/// Each pair of unknowns is almost cut off, so its second pivot is rightly tiny.
#[test]
fn tiny_pivots_of_a_definite_matrix_are_kept() -> Result<()> {
    let (space, pairs, leak) = (Threads::new()?, 300, 1e-11);
    let mut a = zoo::gallery::<f64>("poisson2d:20")?;
    for (k, i) in (0..pairs).map(|k| (k, 400 + 2 * k)) {
        a.list.extend([
            (i, i, 1.0),
            (i, i + 1, -1.0),
            (i + 1, i, -1.0),
            (i + 1, i + 1, 1.0 + leak),
        ]);
        a.list.extend([(i + 1, k, -leak), (k, i + 1, -leak)]);
    }
    a.shape = (400 + 2 * pairs, 400 + 2 * pairs);
    let a = a.on::<_, i32>(&space)?;
    let [definite, indefinite] =
        [Factorisation::Cholesky, Factorisation::Ldlt].map(|kind| Direct::new(kind, &a));
    assert!((definite?.log_determinant()?.1 - indefinite?.log_determinant()?.1).abs() < 0.1);
    Ok(())
}

/// Its rows are shuffled, so its pattern is far from symmetric and its diagonal is empty.
#[test]
fn a_matching_restores_the_diagonal() -> Result<()> {
    let space = Threads::new()?;
    let a: CrsMatrix<_, f64> = io::generate(&space, "convection3d:12")?;
    let n = a.rows();
    // A rotation of an even number of rows by an odd number is an odd permutation.
    let rotation = Vector::from_fn(&space, n, |k| ((k + 301) % n) as i32)?;
    let rotated = sparse::permute(&a, Some(rotation.view()), None)?;
    let [straight, matched] = [&a, &rotated].map(|a| Direct::new(Factorisation::Lu, a));
    let (straight, matched) = (straight?, matched?);
    assert_eq!(matched.nnz(), straight.nnz());
    assert!(backward_error(&matched, &rotated)? < 1e-14);
    let (sign, logarithm) = straight.log_determinant()?;
    assert_eq!(matched.log_determinant()?, (-sign, logarithm));
    Ok(())
}

#[test]
fn the_fill_in_is_exact_and_follows_the_order() -> Result<()> {
    let (space, n) = (Threads::new()?, 2000);
    let arrow = (n, (1..n).map(|i| (i, 0)).collect());
    let a =
        matrix::<f64>(&arrow, Mirror::Same, |i| if i == 0 { n as f64 } else { 2.0 }).on(&space)?;
    let natural = Vector::from_fn(&space, n, |k| k as i32)?;
    let entries = |kind, order| Direct::analyse_in_order(kind, &a, order).map(|made| made.nnz());
    assert_eq!(entries(Factorisation::Cholesky, &natural)?, n * (n + 1) / 2);
    assert_eq!(entries(Factorisation::Lu, &natural)?, n * n);
    let dissected = graph::nested_dissection(a.graph())?;
    assert_eq!(entries(Factorisation::Cholesky, &dissected)?, 2 * n - 1);
    assert_eq!(Direct::analyse(Factorisation::Lu, &a)?.nnz(), a.nnz());

    let repeated = Vector::from_fn(&space, n, |k| k.max(1) as i32)?;
    assert_refused(entries(Factorisation::Lu, &repeated), ErrorKind::Structure, &["leaves out 0"]);
    let outside = Vector::from_fn(&space, n, |k| k as i32 + 1)?;
    assert_refused(entries(Factorisation::Lu, &outside), ErrorKind::Structure, &["2000"]);
    assert_refused(entries(Factorisation::Qr, &natural), ErrorKind::InvalidArgument, &["no order"]);
    Ok(())
}

#[test]
fn dissection_orders_any_graph() -> Result<()> {
    let space = Threads::builder().threads(3).build()?;
    let n = 3000;
    let mut patterns = vec![
        zoo::by_rows::<f64, _>((0, 0), |_| None),
        zoo::by_rows((n, n), |_| None),
        zoo::by_rows((n, n), |i| i.checked_sub(1)),
        zoo::by_rows((n, n), |i| [i / 300 * 300]),
        zoo::by_rows((500, 500), |i| (0..500).filter(move |j| (i + j) % 7 > 0)),
    ];
    patterns.extend([zoo::gallery("rmat:12")?, zoo::gallery("block27:8")?]);
    for pattern in patterns {
        let a = pattern.on::<_, i64>(&space)?;
        let mut order = graph::nested_dissection(a.graph())?.into_vec()?;
        let alone = pattern.on::<_, i64>(&Serial::new()?)?;
        assert_eq!(graph::nested_dissection(alone.graph())?.into_vec()?, order);
        order.sort_unstable();
        assert!(order.into_iter().eq(0..a.rows() as i64));
    }
    Ok(())
}

/// George's bound for a grid of side `k` is `829·k³/84` multiplications.
#[test]
fn dissection_beats_minimum_degree_on_meshes() -> Result<()> {
    let space = Threads::new()?;
    for (name, most) in [("poisson2d:250", 829.0 / 84.0 * 250f64.powi(3)), ("poisson3d:30", 2e9)] {
        let a: CrsMatrix<_, f64> = io::generate(&space, name)?;
        let work = |order| {
            Direct::analyse_in_order(Factorisation::Cholesky, &a, &order)
                .map(|made| made.multiplications())
        };
        let dissected = work(graph::nested_dissection(a.graph())?)?;
        let by_degree = work(graph::approximate_minimum_degree(a.graph())?)?;
        assert!(dissected < by_degree.min(most), "{name}: {dissected:e}, {by_degree:e}");
        assert_eq!(Direct::analyse(Factorisation::Cholesky, &a)?.multiplications(), dissected);
    }
    Ok(())
}

/// Scales with a diagonal of ones and nothing larger prove that the order is the best.
#[test]
fn a_random_pattern_gets_its_largest_diagonal() -> Result<()> {
    let n = 20_000;
    let column = |i: usize, k: usize| Stream::new(1).below((4 * i + k) as u64, n);
    let pattern = zoo::by_rows::<f64, _>((n, n), |i| (0..4).map(move |k| column(i, k)).chain([i]));
    let a = pattern.on::<_, i32>(&Threads::new()?)?;
    let scaled = graph::LargeDiagonal::new(&a)?.apply(&a)?;
    assert!(scaled.diagonal()?.as_slice().iter().all(|value| (value.abs() - 1.0).abs() < 1e-9));
    assert!(sparse::norm_max(&scaled)? < 1.0 + 1e-9);
    Ok(())
}

#[test]
fn parts_are_balanced_and_cut_few_edges() -> Result<()> {
    let space = Threads::builder().threads(3).build()?;
    let grid = zoo::gallery::<f64>("poisson2d:120")?;
    let (empty, star) = (zoo::by_rows((500, 500), |_| None), zoo::by_rows((500, 500), |_| [0]));
    // Squares would cut 120 edges for each line across the grid.
    let cases = [(&grid, 1, 0), (&grid, 2, 140), (&grid, 9, 600), (&grid, 16, 900)];
    let odd = [(&empty, 7, 0), (&empty, 500, 0), (&star, 3, 340), (&star, 499, 499)];
    for (pattern, count, most_cut) in cases.into_iter().chain(odd) {
        let a = pattern.on::<_, i32>(&space)?;
        let parts = graph::partition(a.graph(), count)?;
        let (members, labels) = (parts.members()?, parts.labels().as_slice());
        let largest = (1.03 * a.rows() as f64 / count as f64).ceil() as usize;
        assert!((0..count).all(|k| (1..=largest).contains(&members.row(k).unwrap().len())));
        let cut = a.entries().filter(|&(i, j, _)| i > j && labels[i] != labels[j]).count();
        assert!(cut <= most_cut, "{count} parts cut {cut} edges");
    }
    let a = star.on::<_, i32>(&space)?;
    for count in [0, 501] {
        assert_refused(graph::partition(a.graph(), count), ErrorKind::InvalidArgument, &["parts"]);
    }
    Ok(())
}

/// Growth in the factors must not make a singular matrix look merely ill-conditioned.
#[test]
fn factors_with_growth_do_not_hide_a_dependent_row() -> Result<()> {
    let (space, n) = (Threads::new()?, 130);
    for seed in 0..40 {
        let column = |i: usize, k: usize| Stream::new(seed).below((4 * i + k) as u64, n);
        let mut a =
            zoo::by_rows::<f64, _>((n, n), |i| (0..4).map(move |k| column(i, k)).chain([i]));
        a.list.retain(|entry| entry.0 != 7);
        let sum = a.list.iter().filter(|entry| [3, 90].contains(&entry.0));
        a.list.extend(sum.map(|&(_, j, value)| (7, j, value)).collect::<Vec<_>>());
        let a = a.on::<_, i32>(&space)?;
        let b = (&a * &Vector::from_vec(&space, random(seed, n))?)?;
        let outcome = Direct::new(Factorisation::Lu, &a)
            .and_then(|lu| lu.solve(&a, &b, &mut b.zeros_like()?));
        assert!(outcome.is_err(), "{seed}: {outcome:?}");
    }
    Ok(())
}
