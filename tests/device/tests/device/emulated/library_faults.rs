//! Faults of the real libraries, which the stand-ins reproduce and which must not reach a result.

use krylith::prelude::*;
use krylith::{AnySpace, CooMatrix, ErrorKind, lapack};
use krylith_conformance::reference::assert_refused;

use super::policies::open;
use super::{alone, assert_passed, child, counting, install, role};

/// The call's result, and whether the sparse library ran `operation` in it.
fn by_library<R>(
    space: &AnySpace,
    operation: &str,
    call: impl FnOnce() -> Result<R>,
) -> Result<(R, bool)> {
    let (outcome, profile) = space.profile(call);
    let mut entries = profile.entries().iter();
    Ok((outcome?, entries.any(|entry| entry.operation == operation && entry.provider != "native")))
}

fn is_amd() -> bool {
    crate::backend() == "hip"
}

/// Its runtime, its compiler and its sparse library.
const ROCM_6: &[&str] =
    &["libamdhip64.so.6", "libhiprtc.so.6", "libamd_comgr.so.2", "librocsparse.so.1"];

/// Runs `body` in a process of its own for each of the machines.
fn on_each(machines: &[&str], body: impl FnOnce() -> Result<()>) -> Result<()> {
    if role().is_some() {
        return body();
    }
    for settings in machines {
        let (root, mut command) = (tempfile::tempdir()?, child(settings, settings));
        if *settings == "version=6" {
            install(&mut command, root.path(), ROCM_6);
        }
        assert_passed(&command.output()?);
    }
    Ok(())
}

#[test]
fn a_subnormal_norm_is_right() -> Result<()> {
    alone("", || {
        let space = open("auto")?;
        let (double, single) = (f64::MIN_POSITIVE / 1024.0, f32::MIN_POSITIVE / 1024.0);
        let x = Vector::from_slice(&space, &[3.0 * double, -4.0 * double])?;
        assert_eq!(blas1::norm2(&x)?, 5.0 * double);
        let z = Vector::from_slice(&space, &[Complex32::new(3.0 * single, -4.0 * single)])?;
        assert_eq!(blas1::norm2(&z)?, 5.0 * single);
        Ok(())
    })
}

/// A launch has at most 2¹⁵ threads here, where a real one has 2³².
#[test]
fn sums_and_products_that_would_overflow_a_grid_keep_their_entries() -> Result<()> {
    alone("blocks=256", || {
        let space = open("prefer")?;
        let ones = |shape| -> Result<CrsMatrix<_, f64>> {
            sparse::from_dense(&Matrix::from_fn(
                &Serial::new()?,
                shape,
                Layout::RowMajor,
                |_, _| 1.0,
            )?)?
            .to_space(&space)
        };
        for (rows, overflows) in [(400, false), (513, true)] {
            let a = ones((rows, 2))?;
            let (sum, ran) = by_library(&space, "spadd", || &a + &a)?;
            assert_eq!(sum.values().to_vec()?, vec![2.0; 2 * rows]);
            assert_eq!(ran, !(overflows && is_amd()));
        }
        // Rows of 33 entries overflow its grid, and so do those of 65 multiplications.
        for (inner, cols, overflows) in [(2, 32, false), (1, 33, true), (5, 13, true)] {
            let (a, b) = (ones((257, inner))?, ones((inner, cols))?);
            let (product, ran) = by_library(&space, "spgemm", || &a * &b)?;
            assert_eq!(product.values().to_vec()?, vec![inner as f64; 257 * cols]);
            assert_eq!(ran, !(overflows && is_amd()));
        }
        Ok(())
    })
}

#[test]
fn triplets_that_share_no_row_or_no_column_are_sorted() -> Result<()> {
    alone("", || {
        let space = open("auto")?;
        for (len, shape) in [(1024, (1024, 1024)), (64, (64, 1)), (64, (1, 64)), (65, (65, 65))] {
            let falling =
                |size: usize| Vector::from_fn(&space, len, |k| ((len - 1 - k) % size) as i32);
            let values = Vector::from_fn(&space, len, |k| (len - 1 - k) as f64)?;
            let triplets = CooMatrix::new(shape, falling(shape.0)?, falling(shape.1)?, values)?;
            let (a, calls) = counting(c"library calls", || triplets.to_crs());
            assert_eq!(a?.values().to_vec()?, Vec::from_iter((0..len).map(|k| k as f64)));
            assert!(len != 65 || calls > 0, "other lengths stay with the library");
        }
        Ok(())
    })
}

#[test]
fn a_product_with_blocks_overwrites_a_nan() -> Result<()> {
    alone("", || {
        let space = open("prefer")?;
        for order in [4, 5, 8] {
            let graph: CrsGraph<_> = CrsGraph::from_parts(&space, (1, 1), vec![0, 1], vec![0])?;
            let a = BsrMatrix::new(graph, order, Vector::filled(&space, order * order, 1.0f32)?)?;
            let (x, mut y) =
                (Vector::filled(&space, order, 1.0)?, Vector::filled(&space, order, f32::NAN)?);
            a.spmv(1.0, Op::Plain, &x, 0.0, &mut y)?;
            assert_eq!(y.to_vec()?, vec![order as f32; order]);

            let column =
                |value| Matrix::from_fn(&space, (order, 1), Layout::ColMajor, |_, _| value);
            let mut y = column(f32::NAN)?;
            a.spmm(1.0, Op::Plain, &column(1.0)?, 0.0, &mut y)?;
            assert_eq!(y.to_vec(Layout::ColMajor)?, vec![order as f32; order]);
        }
        Ok(())
    })
}

/// The largest difference between the elements of `A·op(B)` and of `C`, which is formed on the
/// host.
fn distance<T: Scalar>(
    a: MatrixRef<'_, AnySpace, T>,
    (op, b): (Op, MatrixRef<'_, AnySpace, T>),
    c: impl Fn(usize, usize) -> T,
) -> Result<f64> {
    let (n, a, b) = (a.rows(), a.to_vec(Layout::RowMajor)?, b.to_vec(Layout::RowMajor)?);
    let right =
        |k: usize, j: usize| if op == Op::Adjoint { b[j * n + k].conj() } else { b[k * n + j] };
    let error = |(i, j)| (0..n).map(|k| a[i * n + k] * right(k, j)).sum::<T>() - c(i, j);
    let errors = (0..n * n).map(|place| error((place / n, place % n)).abs().to_f64());
    Ok(errors.max_by(f64::total_cmp).unwrap_or(0.0))
}

fn factorisations_of_order<T: Scalar>(space: &AnySpace, n: usize, tolerance: f64) -> Result<()> {
    let number = |re: f64, im: f64| T::from_parts(Scalar::from_f64(re), Scalar::from_f64(im));
    // Hermitian, and diagonally dominant.
    let element = |i: usize, j: usize| match i == j {
        true => number(3.0 + (i % 3) as f64, 0.0),
        false => {
            number(((i + j) % 7) as f64 / 7.0 / n as f64, (i as f64 - j as f64) / (n * n) as f64)
        }
    };
    let matrix = |element: &(dyn Fn(usize, usize) -> T + Sync)| {
        Matrix::from_fn(space, (n, n), Layout::ColMajor, element)
    };
    let identity = |i, j| if i == j { T::ONE } else { T::ZERO };

    let cholesky = lapack::Cholesky::new(&matrix(&element)?)?;
    let error = distance(cholesky.l(), (Op::Adjoint, cholesky.l()), element)?;
    assert!(error < tolerance, "cholesky of order {n}: {error}");
    let indefinite =
        matrix(&|i, j| if (i, j) == (n - 1, n - 1) { -T::ONE } else { element(i, j) })?;
    assert_refused(
        lapack::Cholesky::new(&indefinite).map(drop),
        ErrorKind::Singular,
        &[&format!("row {} is", n - 1)],
    );

    let (a, mut inverse) = (matrix(&element)?, matrix(&identity)?);
    lapack::Lu::new(&a)?.solve_columns_in_place(Op::Plain, &mut inverse)?;
    let error = distance(a.view(), (Op::Plain, inverse.view()), identity)?;
    assert!(error < tolerance, "lu of order {n}: {error}");

    for (triangle, diagonal) in
        [(Triangle::Lower, Diagonal::Stored), (Triangle::Upper, Diagonal::Unit)]
    {
        let part = |i: usize, j: usize| match i == j {
            true if diagonal == Diagonal::Unit => T::ONE,
            false if (i < j) != (triangle == Triangle::Upper) => T::ZERO,
            _ => element(i, j),
        };
        let (a, mut inverse) = (matrix(&part)?, matrix(&part)?);
        lapack::trtri(triangle, diagonal, &mut inverse)?;
        let error = distance(a.view(), (Op::Plain, inverse.view()), identity)?;
        assert!(error < tolerance, "trtri of order {n}: {error}");
    }
    Ok(())
}

#[test]
fn factorisations_that_span_wavefronts_are_right() -> Result<()> {
    let amd = ["architecture=gfx1100,version=7,minor=2", "architecture=gfx1100,version=7,minor=14"];
    on_each(if is_amd() { &amd } else { &["architecture=sm_90"] }, || {
        let space = open("auto")?;
        for n in [32, 33, 63, 64, 100] {
            factorisations_of_order::<f32>(&space, n, 1e-4)?;
            factorisations_of_order::<Complex64>(&space, n, 1e-12)?;
        }
        Ok(())
    })
}

#[test]
fn products_repeat_and_need_nothing_deprecated_in_any_version() -> Result<()> {
    // CUDA 12's `spmm` does not repeat, so it is declined, and that must not fail the self-check.
    let machines: &[_] = if is_amd() {
        &["version=6", "version=7", "version=10"]
    } else {
        &["toolkit=12", "toolkit=13"]
    };
    on_each(machines, || {
        let space = open("off,rocsparse=require,cusparse=require")?;
        // Its sum is 1 from the left, and 0 from the right.
        let row = [1e20, -1e20, 1.0];
        let a: CrsMatrix<_, f64> =
            CrsMatrix::from_parts(&space, (2, 3), vec![0, 3, 3], vec![0, 1, 2], row.to_vec())?;
        let x = Matrix::from_fn(&space, (3, 2), Layout::RowMajor, |_, _| 1.0)?;
        let product = || (&a * &x)?.to_vec(Layout::RowMajor);
        assert_eq!(product()?, product()?);

        let (y, deprecated) =
            counting(c"deprecated calls", || (&a * &Vector::filled(&space, 3, 1.0)?)?.to_vec());
        assert_eq!((y?, deprecated), (vec![1.0, 0.0], 0));
        assert!(space.vendors().iter().all(|status| status.set_aside.is_none()));
        Ok(())
    })
}
