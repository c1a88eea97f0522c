//! Long sums of equal terms in single precision, which drift the most. Each must be within 1e-5.

use krylith::blas1::columns;
use krylith::prelude::*;
use krylith::{CooMatrix, array, sddmm};
use krylith_core::algorithm::Selection;

use crate::Subject;
use crate::reference::{scalar, wide};
use crate::vendors::is_native;

/// The terms of a long sum: `KRYLITH_TEST_TERMS`, or else far fewer on a device, which may be
/// emulated.
pub(crate) fn terms_on(space: &Subject) -> usize {
    match std::env::var("KRYLITH_TEST_TERMS") {
        Ok(terms) => terms.parse().expect("KRYLITH_TEST_TERMS is a number"),
        Err(_) if space.backend().queue().is_some() => 12_000,
        Err(_) => 1_200_000,
    }
}

/// Asserts that each of `found` is within 1e-5 of `expected`, and that there is one.
#[track_caller]
pub(crate) fn assert_no_drift<T: Scalar>(what: &str, found: &[T], expected: Complex64) {
    let is_near = |&found: &T| (wide(found) - expected).norm() <= 1e-5 * expected.norm();
    let wrong = found.iter().find(|found| !is_near(found));
    assert!(!found.is_empty() && wrong.is_none(), "{what}: {wrong:?}, not {expected}");
}

/// Asserts that element `k` of a scan is `k + first` times `term`.
#[track_caller]
pub(crate) fn assert_scan<T: Scalar>(what: &str, sums: &[T], first: usize, term: T) {
    for (k, sum) in sums.iter().enumerate().step_by(sums.len() / 5000 + 1) {
        assert_no_drift(what, &[*sum], wide(term) * (k + first) as f64);
    }
}

/// The number of terms, a term and their sum, unless a vendor's library would do the adding.
fn long_sum<T: Scalar>(space: &Subject) -> Option<(usize, T, Complex64)> {
    if !["dot", "gemm", "spmv"].iter().all(|operation| is_native(space, operation)) {
        crate::say_skipped("long sums, whose order is the library's own");
        return None;
    }
    let (n, term) = (terms_on(space), scalar::<T>(0.1, 0.3));
    Some((n, term, wide(term) * n as f64))
}

pub(crate) fn long_vectors_do_not_drift<T: Scalar>(space: &Subject) -> Result<()> {
    let Some((n, term, sum)) = long_sum::<T>(space) else { return Ok(()) };
    let (mut x, ones) = (Vector::filled(space, n, term)?, Vector::filled(space, n, T::ONE)?);
    assert_no_drift("sum and dot", &[blas1::sum(&x)?, blas1::dot(&ones, &x)?], sum);
    assert_no_drift("norm1", &[blas1::norm1(&x)?], sum.norm().into());
    assert_no_drift("asum", &[blas1::asum(&x)?], sum.l1_norm().into());
    assert_no_drift("norm2", &[blas1::norm2(&x)?], (sum.norm() / (n as f64).sqrt()).into());
    assert_no_drift("columns", &columns::sum(&MatrixRef::from_column(x.view()))?.to_vec()?, sum);

    let mut total = Vector::zeros(space, 1)?;
    Selection::new(space, &vec![0; n])?.add(x.view(), total.view_mut())?;
    assert_no_drift("selection", &total.to_vec()?, sum);

    let mut exclusive = x.try_clone()?;
    array::inclusive_scan(&mut x).and(array::exclusive_scan(&mut exclusive))?;
    assert_scan("inclusive scan", &x.to_vec()?, 1, term);
    assert_scan("exclusive scan", &exclusive.to_vec()?, 0, term);
    Ok(())
}

pub(crate) fn long_dense_products_do_not_drift<T: Scalar>(space: &Subject) -> Result<()> {
    let Some((n, term, _)) = long_sum::<T>(space) else { return Ok(()) };
    let filled = |shape, layout, value: T| Matrix::from_fn(space, shape, layout, |_, _| value);
    // Few rows, many, and a square too large to be copied for each slice of the terms take
    // different paths.
    let is_quick = space.backend().queue().is_none() && !T::IS_COMPLEX;
    let square = if is_quick { (97, 97, n / 144) } else { (33, 2, n / 16) };
    for (rows, cols, depth) in [(2, 1, n), (9, 1, n / 4), (2, 2, n), square] {
        for layout in
            [Layout::ColMajor, Layout::RowMajor].into_iter().take(if rows < 97 { 2 } else { 1 })
        {
            let (a, b) =
                (filled((rows, depth), layout, term)?, filled((depth, cols), layout, T::ONE)?);
            let mut c = filled((rows, cols), layout, term)?;
            blas3::gemm(T::ONE, Op::Plain, &a, Op::Plain, &b, T::from_f64(1e3), &mut c)?;
            let expected = wide(term) * (depth + 1000) as f64;
            assert_no_drift(&format!("gemm of {a:?}"), &c.to_vec(layout)?, expected);
        }
    }
    let (a, b) =
        (filled((1, n), Layout::RowMajor, term)?, filled((n, 1), Layout::ColMajor, T::ONE)?);
    let mut c = sparse::identity::<_, T, i32>(space, 1)?;
    sddmm(T::ONE, Op::Plain, &a, Op::Plain, &b, T::ZERO, &mut c)?;
    assert_no_drift("sddmm", &c.values().to_vec()?, wide(term) * n as f64);
    Ok(())
}

/// A graph of `rows` full rows.
pub(crate) fn full(space: &Subject, (rows, cols): (usize, usize)) -> Result<CrsGraph<Subject>> {
    let offsets = (0..=rows).map(|i| (i * cols) as i32).collect();
    let columns = (0..rows * cols).map(|k| (k % cols) as i32).collect();
    CrsGraph::from_parts(space, (rows, cols), offsets, columns)
}

pub(crate) fn long_rows_and_columns_do_not_drift<T: Scalar>(space: &Subject) -> Result<()> {
    let Some((n, term, sum)) = long_sum::<T>(space) else { return Ok(()) };
    let (ones, nan) = (Vector::filled(space, n, T::ONE)?, T::from_f64(f64::NAN));
    for (op, shape) in [(Op::Plain, (1, n)), (Op::Transpose, (n, 1))] {
        let mut a = CrsMatrix::new(full(space, shape)?, Vector::filled(space, n, term)?)?;
        let mut y = Vector::filled(space, 1, nan)?;
        // The second product must not see what the first has kept.
        for _ in 0..2 {
            spmv(T::ONE, op, &a, &ones, T::ZERO, &mut y)?;
            assert_no_drift(&format!("{op:?} spmv"), &y.to_vec()?, sum);
        }
        SpmvPlan::new(op, &a)?.apply(T::ONE, &a, &ones, T::ONE, &mut y)?;
        assert_no_drift(&format!("{op:?} plan"), &y.to_vec()?, 2.0 * sum);

        let x = Matrix::from_fn(space, (n, 2), Layout::RowMajor, |_, _| T::ONE)?;
        let mut products = Matrix::zeros(space, (1, 2), Layout::RowMajor)?;
        spmm(T::ONE, op, &a, &x, T::ZERO, &mut products)?;
        assert_no_drift(&format!("{op:?} spmm"), &products.to_vec(Layout::RowMajor)?, sum);
        let norm = if op == Op::Plain { sparse::norm_inf(&a)? } else { sparse::norm1(&a)? };
        assert_no_drift("sparse norm", &[norm], sum.norm().into());

        let blocks = full(space, (shape.0.div_ceil(2), shape.1.div_ceil(2)))?;
        let blocks = BsrMatrix::new(blocks, 2, Vector::filled(space, 2 * n, term)?)?;
        let mut pair = Vector::zeros(space, 2)?;
        blocks.spmv(T::ONE, op, &ones, T::ZERO, &mut pair)?;
        assert_no_drift(&format!("{op:?} blocks"), &pair.to_vec()?, sum);

        if !T::IS_COMPLEX {
            let infinity = T::from_f64(f64::INFINITY);
            a = CrsMatrix::new(
                a.graph().clone(),
                Vector::from_fn(space, n, |k| if k == 700 { infinity } else { term })?,
            )?;
            spmv(T::ONE, op, &a, &ones, T::ZERO, &mut y)?;
            assert_eq!(y.to_vec()?, [infinity], "{op:?}");
        }
    }
    Ok(())
}

pub(crate) fn long_sparse_products_do_not_drift<T: Scalar>(space: &Subject) -> Result<()> {
    let Some((n, term, _)) = long_sum::<T>(space) else { return Ok(()) };
    let n = n / 8;
    let sum = wide(term) * n as f64;
    let row = CrsMatrix::new(full(space, (1, n))?, Vector::filled(space, n, term)?)?;
    // Columns that lie far apart take another accumulator.
    for last in [1, 4_000_000] {
        let (offsets, columns) = ((0..=n).map(|k| 2 * k).collect(), [0, last].repeat(n));
        let b = CrsMatrix::from_parts(space, (n, last + 1), offsets, columns, vec![T::ONE; 2 * n])?;
        assert_no_drift("spgemm", &(&row * &b)?.values().to_vec()?, sum);
        let coarse = krylith::galerkin(Op::Plain, &row, &sparse::identity(space, n)?, &b)?;
        assert_no_drift("galerkin", &coarse.values().to_vec()?, sum);
    }
    let blocks =
        |shape, value| BsrMatrix::new(full(space, shape)?, 2, Vector::filled(space, 4 * n, value)?);
    let product = blocks((1, n), term)?.spgemm(&blocks((n, 1), T::ONE)?)?;
    assert_no_drift("blocks", &product.values().to_vec()?, 2.0 * sum);
    Ok(())
}

/// The last unknown is minus the sum of the others, which are ones.
pub(crate) fn long_substitutions_do_not_drift<T: Scalar>(space: &Subject) -> Result<()> {
    let Some((n, term, _)) = long_sum::<T>(space) else { return Ok(()) };
    let offsets = (0..n + 2).map(|i| if i > n { n } else { 0 }).collect();
    let lower: CrsMatrix<_, T> =
        CrsMatrix::from_parts(space, (n + 1, n + 1), offsets, (0..n).collect(), vec![term; n])?;
    let b = Vector::from_fn(space, n + 1, |i| if i < n { T::ONE } else { T::ZERO })?;
    let (upper, mut x) = (sparse::transpose(&lower)?, b.zeros_like()?);
    for (op, triangle, a) in
        [(Op::Plain, Triangle::Lower, &lower), (Op::Transpose, Triangle::Upper, &upper)]
    {
        trisolve(op, triangle, krylith::Diagonal::Unit, a, &b, &mut x)?;
        assert_no_drift(&format!("{op:?}"), &x.slice(n..)?.to_vec()?, -wide(term) * n as f64);
    }
    Ok(())
}

pub(crate) fn repeated_triplets_do_not_drift<T: Scalar>(space: &Subject) -> Result<()> {
    let Some((n, term, sum)) = long_sum::<T>(space) else { return Ok(()) };
    let (zeros, terms) = (vec![0i32; n], Vector::filled(space, n, term)?);
    let direct = CrsMatrix::<_, T>::from_triplets(space, (1, 1), &zeros, &zeros, &vec![term; n])?;
    let planned =
        Assembly::<_, i32>::from_triplets(space, (1, 1), &zeros, &zeros)?.matrix(&terms)?;
    let places = || Vector::from_slice(space, &zeros);
    let converted = CooMatrix::new((1, 1), places()?, places()?, terms)?.to_crs()?;
    let sums = [direct, planned, converted].map(|a| a.values().to_vec().unwrap()[0]);
    assert_no_drift("triplets", &sums, sum);
    assert!(sums[0] == sums[1] && sums[1] == sums[2], "{sums:?}");
    Ok(())
}
