//! Incomplete factorisations, against their definitions.

use std::collections::{BTreeMap, BTreeSet};

use krylith::prelude::*;
use krylith::random::Stream;
use krylith::{
    ErrorKind, Ilu, IluOptions, IncompleteCholesky, IncompleteCholeskyOptions, PreconditionerSpec,
    Reordering,
};

use crate::reference::{Entries, Sum, assert_refused, epsilon, random, scalar, wide};
use crate::{Subject, zoo};

const REORDERINGS: [Reordering; 4] = [
    Reordering::Natural,
    Reordering::ReverseCuthillMckee,
    Reordering::MinimumDegree,
    Reordering::MinimumDiscardedFill,
];

type Map = BTreeMap<(usize, usize), Complex64>;

fn map<T: Scalar, I: Index>(a: CrsRef<'_, Subject, T, I>) -> Result<Map> {
    Ok(Entries::of(&a.to_space(a.space())?)?
        .list
        .into_iter()
        .map(|(i, j, value)| ((i, j), wide(value)))
        .collect())
}

/// A five-point grid that couples by `along` within a line, and by 1 between lines. It is Hermitian
/// and definite.
fn grid<T: Scalar>(side: usize, along: f64) -> Entries<T> {
    let mut list = Vec::new();
    for i in 0..side * side {
        list.push((i, i, T::from_f64(2.0 + 2.0 * along)));
        for (step, size) in [(1, along), (side, 1.0)] {
            if i + step < side * side && (step > 1 || (i + 1) % side > 0) {
                let value: T = if T::IS_COMPLEX {
                    scalar(-0.96 * size, 0.28 * size)
                } else {
                    T::from_f64(-size)
                };
                list.extend([(i, i + step, value), (i + step, i, value.conj())]);
            }
        }
    }
    Entries { shape: (side * side, side * side), list }
}

/// A dominant diagonal, a few entries anywhere in each row, and a full row and column.
fn scattered<T: Scalar>(n: usize) -> Entries<T> {
    let draw = |i: usize, k| Stream::new(i as u64).below(k, n);
    let others =
        (0..n).flat_map(|i| [(i, draw(i, 0)), (i, draw(i, 1)), (i, n / 2), (n / 3, i), (i, i)]);
    let value = |i, j| match Stream::new(i as u64).scalar::<T>(j as u64) {
        value if i == j => value + T::from_f64(if i == n / 3 { -2.0 * n as f64 } else { 6.0 }),
        value => value,
    };
    Entries {
        shape: (n, n),
        list: BTreeSet::from_iter(others).into_iter().map(|(i, j)| (i, j, value(i, j))).collect(),
    }
}

/// Asserts that `lower·upper` is `a`, in its new order, wherever `pattern` has an entry, and that
/// `m` is the inverse of that product.
#[track_caller]
fn assert_factorises<T: Scalar, I: Index>(
    a: &CrsMatrix<Subject, T, I>,
    orders: [Option<VectorRef<'_, Subject, I>>; 2],
    [lower, upper, pattern]: [&Map; 3],
    m: &dyn Operator<Subject, T>,
) -> Result<()> {
    let (arranged, mut product) =
        (map(sparse::permute(a, orders[0], orders[1])?.view())?, BTreeMap::<_, Sum>::new());
    for (&(i, k), left) in lower {
        for (&(_, j), right) in upper.range((k, 0)..(k + 1, 0)) {
            let sum = product.entry((i, j)).or_default();
            *sum = sum.plus(left * right);
        }
    }
    for at in pattern.keys() {
        let expected = arranged.get(at).copied().unwrap_or_default();
        assert!(
            product[at].admits(scalar::<T>(expected.re, expected.im)),
            "{at:?} is {:?}, not {expected}",
            product[at]
        );
    }

    let old = |side: usize| -> Result<Vec<usize>> {
        orders[side].map_or(Ok((0..a.rows()).collect()), |order| {
            Ok(order.to_vec()?.iter().map(|i| i.to_usize()).collect())
        })
    };
    let (rows, cols, b) = (old(0)?, old(1)?, random::<T>(1, a.rows()));
    let list =
        product.iter().map(|(&(i, j), sum)| (rows[i], cols[j], scalar(sum.value.re, sum.value.im)));
    let mut x = Vector::filled(a.space(), a.rows(), T::from_f64(f64::NAN))?;
    m.apply(Vector::from_slice(a.space(), &b)?.view(), x.view_mut())?;
    let residual =
        Entries { shape: a.shape(), list: list.collect() }.relative_residual(&b, &x.to_vec()?);
    assert!(b.is_empty() || residual < 200.0 * epsilon::<T>(), "{residual}");
    Ok(())
}

#[track_caller]
fn assert_ilu<T: Scalar, I: Index>(
    a: &CrsMatrix<Subject, T, I>,
    ilu: &Ilu<Subject, T, I>,
) -> Result<()> {
    let both = map(ilu.factors())?;
    let (upper, mut lower): (Map, Map) = both.iter().partition(|((i, j), _)| i <= j);
    lower.extend((0..a.rows()).map(|i| ((i, i), Complex64::ONE)));
    assert_eq!(ilu.shift(), 0.0);
    assert_factorises(a, [ilu.row_order(), ilu.column_order()], [&lower, &upper, &both], ilu)
}

pub(crate) fn ilu_matches_its_matrix_on_its_pattern<T: Scalar, I: Index>(
    space: &Subject,
) -> Result<()> {
    let patterns = [
        IluOptions::level(0),
        IluOptions::level(1),
        IluOptions::threshold(1e-2, 2.0),
        IluOptions::fixed_point(1.5, 2),
    ];
    for (turn, entries) in
        [grid::<T>(0, 1.0), grid(1, 1.0), grid(6, 3.0), scattered(40)].into_iter().enumerate()
    {
        for (k, options) in patterns.into_iter().enumerate() {
            let mut a = entries.on::<_, I>(space)?;
            let mut ilu =
                options.reordering(REORDERINGS[(turn + k) % 4]).large_diagonal(k == 2).build(&a)?;
            assert_ilu(&a, &ilu)?;
            sparse::scale_rows(
                &Vector::from_fn(space, a.rows(), |i| scalar(1.0 + (i % 3) as f64, 0.5))?,
                &mut a,
            )?;
            ilu.refresh(&a)?;
            assert_ilu(&a, &ilu)?;
        }
    }
    // Only an exchange of rows gives this one a diagonal.
    let mut shifted = scattered::<T>(30);
    shifted.list.iter_mut().for_each(|entry| entry.0 = (entry.0 + 7) % 30);
    let a = shifted.on::<_, I>(space)?;
    for reordering in [Reordering::Natural, Reordering::MinimumDegree] {
        assert_ilu(
            &a,
            &IluOptions::level(0).large_diagonal(true).reordering(reordering).build(&a)?,
        )?;
    }
    Ok(())
}

pub(crate) fn cholesky_matches_its_matrix_on_its_pattern<T: Scalar, I: Index>(
    space: &Subject,
) -> Result<()> {
    for (turn, reordering) in REORDERINGS.into_iter().enumerate() {
        let b = scattered::<T>([25, 0, 12, 12][turn]).on::<_, I>(space)?;
        for mut a in [grid(7, 2.0).on(space)?, spgemm(Op::Adjoint, &b, Op::Plain, &b)?] {
            let mut ic = IncompleteCholeskyOptions::default().reordering(reordering).build(&a)?;
            blas1::scal(T::from_f64(3.0), &mut a.values_mut())?;
            ic.refresh(&a)?;
            let lower = map(ic.l())?;
            let upper = lower.iter().map(|(&(i, j), value)| ((j, i), value.conj())).collect();
            assert_eq!((2 * lower.len() - a.rows(), ic.shift()), (a.nnz(), 0.0));
            assert_factorises(&a, [ic.order(); 2], [&lower, &upper, &lower], &ic)?;
        }
    }
    Ok(())
}

pub(crate) fn fill_keeps_to_its_rule(space: &Subject) -> Result<()> {
    let (entries, n) = (scattered::<f64>(36), 36);
    let a = entries.on::<_, i32>(space)?;
    let pattern = |options: IluOptions| {
        Ok::<_, krylith::Error>(BTreeSet::from_iter(map(options.build(&a)?.factors())?.into_keys()))
    };
    let mut levels = vec![vec![n + 1; n]; n];
    entries.list.iter().for_each(|&(i, j, _)| levels[i][j] = 0);
    for (k, i, j) in
        (0..n).flat_map(|k| (k + 1..n).flat_map(move |i| (k + 1..n).map(move |j| (k, i, j))))
    {
        levels[i][j] = levels[i][j].min(levels[i][k] + levels[k][j] + 1);
    }
    let up_to = |level: usize| {
        (0..n * n).map(|k| (k / n, k % n)).filter(|&(i, j)| levels[i][j] <= level.min(n)).collect()
    };
    for level in [0, 1, 2, usize::MAX] {
        assert_eq!(pattern(IluOptions::level(level))?, up_to(level), "level {level}");
    }
    assert_eq!(pattern(IluOptions::threshold(0.0, f64::INFINITY))?, up_to(n));
    assert_eq!(pattern(IluOptions::fixed_point(f64::INFINITY, 1))?, up_to(1));
    assert_eq!(pattern(IluOptions::threshold(0.5, 9.0))?.len(), n);
    assert!((a.nnz()..=3 * a.nnz() / 2).contains(&pattern(IluOptions::fixed_point(1.5, 3))?.len()));
    assert_eq!(pattern(IluOptions::fixed_point(1e-3, 1))?.len(), n);
    let uniform = grid::<f64>(4, 1.0).on::<_, i32>(space)?;
    assert_eq!(IluOptions::fixed_point(0.75, 2).build(&uniform)?.factors().nnz(), 48);
    let thin = pattern(IluOptions::threshold(0.0, 0.01))?;
    assert!(thin.len() > 2 * n && (0..n).all(|i| thin.range((i, 0)..(i + 1, 0)).count() <= 3));
    Ok(())
}

pub(crate) fn better_factors_take_fewer_iterations(space: &Subject) -> Result<()> {
    let iterations = |a: &CrsMatrix<Subject, f64>, m: &dyn Operator<Subject, f64>| {
        let b = Vector::from_vec(space, random(1, a.rows()))?;
        Ok::<_, krylith::Error>(
            Solver::bicgstab().preconditioner(m).solve(a, &b, &mut b.zeros_like()?)?.iterations,
        )
    };
    let a = grid::<f64>(12, 1.0).on(space)?;
    let of = |name: &str| iterations(&a, &name.parse::<PreconditionerSpec>()?.build(&a)?);
    let counts = [of("jacobi")?, of("ic0")?, of("parilut")?, of("ilut")?];
    assert!(counts.is_sorted_by(|a, b| a > b), "{counts:?}");

    // Its scattered order hides the lines along which this one is strongly coupled.
    let mut hidden = grid::<f64>(12, 100.0);
    hidden.list.iter_mut().for_each(|(i, j, _)| (*i, *j) = (*i * 61 % 144, *j * 61 % 144));
    let a = hidden.on(space)?;
    let in_order =
        |reordering| iterations(&a, &IluOptions::level(0).reordering(reordering).build(&a)?);
    let counts = [in_order(Reordering::Natural)?, in_order(Reordering::MinimumDiscardedFill)?];
    assert!(counts[0] > 2 * counts[1], "{counts:?}");
    Ok(())
}

pub(crate) fn lost_pivots_are_shifted_or_named<T: Scalar, I: Index>(space: &Subject) -> Result<()> {
    let of = |rows: &[[f64; 2]]| Entries::<T>::dense(rows).on::<_, I>(space);
    let (hollow, singular) = (of(&[[1.0, 1.0], [1.0, 0.0]])?, of(&[[1.0; 2]; 2])?);
    let mut strict = IluOptions::level(0).shifts(false).build(&hollow)?;
    assert_eq!(map(strict.factors())?[&(1, 1)], -Complex64::ONE);
    let (x, mut y) = (Vector::filled(space, 2, T::ONE)?, Vector::zeros(space, 2)?);
    assert_refused(strict.refresh(&singular), ErrorKind::Singular, &["row 1", "shift"]);
    assert_refused(strict.apply(x.view(), y.view_mut()), ErrorKind::StalePlan, &["refresh"]);
    strict.refresh(&hollow)?;
    assert_refused(strict.refresh(&grid(2, 1.0).on(space)?), ErrorKind::Shape, &["2×2", "4×4"]);
    assert_refused(
        strict.apply(x.slice(1..)?, y.view_mut()),
        ErrorKind::Shape,
        &["2×2", "length 1"],
    );
    strict.apply(x.view(), y.view_mut())?;
    assert_eq!(y.to_vec()?, [T::ONE, T::ZERO]);

    let shifted = Ilu::new(&singular)?;
    assert_eq!(
        (shifted.shift(), map(shifted.factors())?[&(0, 0)].re),
        (1.0 / 1024.0, 1.0 + 2.0 / 1024.0)
    );
    for options in
        [IluOptions::level(1), IluOptions::threshold(0.0, 2.0), IluOptions::fixed_point(2.0, 2)]
    {
        assert!(options.build(&of(&[[0.0, 1.0], [1.0, 0.0]])?)?.shift() > 0.0);
        assert_refused(
            options.build(&of(&[[0.0; 2], [1.0; 2]])?),
            ErrorKind::Singular,
            &["row 0", "no shift"],
        );
        let broken = of(&[[1.0; 2], [f64::NAN, 1.0]])?;
        assert_refused(
            options.reordering(Reordering::ReverseCuthillMckee).build(&broken),
            ErrorKind::InvalidArgument,
            &["row 1", "not finite"],
        );
        assert_refused(options.build(&of(&[[1.0; 2]])?), ErrorKind::Shape, &["1×2"]);
    }
    assert_refused(
        IluOptions::threshold(f64::NAN, 2.0).build(&hollow),
        ErrorKind::InvalidArgument,
        &["drop"],
    );
    assert_refused(
        IluOptions::fixed_point(-1.0, 2).build(&hollow),
        ErrorKind::InvalidArgument,
        &["fill"],
    );

    assert_refused(
        IluOptions::fixed_point(2.0, 0).build(&hollow),
        ErrorKind::InvalidArgument,
        &["step"],
    );
    assert_refused(
        IncompleteCholesky::new(&of(&[[2.0, 1.0], [0.0, 2.0]])?),
        ErrorKind::InvalidArgument,
        &["not Hermitian"],
    );
    // Rounding is all that is left of the first one's last pivot, and the second one's first pivot
    // swamps its other row.
    let cancelling = Entries::<T>::dense(&[[1.0, 0.0, 0.1], [0.0, 1.0, 0.3], [3.0, -1.0, 0.0]])
        .on::<_, I>(space)?;
    for (a, row) in [(cancelling, "row 2"), (of(&[[1e-18, 1.0], [1.0, 1.0]])?, "row 1")] {
        assert_refused(IluOptions::level(0).shifts(false).build(&a), ErrorKind::Singular, &[row]);
    }
    // No scaling in this precision gives it a large diagonal.
    let flow =
        (0..4400usize).flat_map(|i| [(i, i.wrapping_sub(1), -4.0), (i, i, 2.0), (i, i + 1, 2.0)]);
    let flow = Entries {
        shape: (4400, 4400),
        list: flow.filter(|e| e.1 < 4400).map(|(i, j, value)| (i, j, T::from_f64(value))).collect(),
    };
    assert!(
        IluOptions::threshold(1e-3, 5.0)
            .large_diagonal(true)
            .build(&flow.on::<_, I>(space)?)?
            .row_order()
            .is_some()
    );

    // It is definite, and IC(0) breaks down on it (Kershaw, 1978).
    let rows = [
        [3.0, -2.0, 0.0, 2.0],
        [-2.0, 3.0, -2.0, 0.0],
        [0.0, -2.0, 3.0, -2.0],
        [2.0, 0.0, -2.0, 3.0],
    ];
    let kershaw = Entries::<T>::dense(&rows).on::<_, I>(space)?;
    let unshifted = IncompleteCholeskyOptions::default().shifts(false).build(&kershaw);
    assert_refused(unshifted, ErrorKind::Singular, &["row 3", "not positive"]);
    assert_eq!(IncompleteCholesky::new(&kershaw)?.shift(), 0.25);
    assert_refused(
        IncompleteCholesky::new(&of(&[[1.0, 0.0], [0.0, -1.0]])?),
        ErrorKind::Singular,
        &["row 1", "no shift"],
    );
    Ok(())
}

/// Wide levels and long runs, on threads; and rows that a GPU shares among a team.
pub(crate) fn factors_have_the_same_bits_everywhere(space: &Subject) -> Result<()> {
    let side = if space.name().starts_with("threads") { 30 } else { 9 };
    let values = |space: &Subject| -> Result<_> {
        let grid: CrsMatrix<_, f64> = krylith::io::generate(space, &format!("poisson3d:{side}"))?;
        let hubs = zoo::chain_with_hubs(600).on::<_, i32>(space)?;
        let mut all = Vec::new();
        for a in [grid, hubs] {
            all.extend(Ilu::new(&a)?.factors().values().to_vec()?);
            all.extend(IncompleteCholesky::new(&a)?.l().values().to_vec()?);
        }
        Ok(all)
    };
    assert!(values(space)? == values(Serial::new()?.erased())?);

    let a = zoo::chain_with_hubs(600).on::<_, i32>(Serial::new()?.erased())?;
    let l = IncompleteCholesky::new(&a)?.l().try_clone()?;
    let product = spgemm(Op::Plain, &l, Op::Transpose, &l)?;
    let product = map(product.view())?;
    assert!(map(a.view())?.iter().all(|(at, value)| (product[at] - value).norm() < 1e-10));
    Ok(())
}
