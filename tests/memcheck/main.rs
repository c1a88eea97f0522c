//! The kernels that index without bounds checks, on operands that end just short of a register or
//! just past one.

// The macros' output names the crate that users depend on.
extern crate krylith_core as krylith;

use std::process::Command;
use std::sync::Arc;

use krylith::algorithm::{Capabilities, Form};
use krylith::kernel::{Crs, Sum, parallel_reduce};
use krylith::random::Stream;
use krylith::*;
use krylith_direct::{Analysis, Elimination, Pattern, Precision, Scales, SmallPivots, Structure};
use krylith_host::{Isa, Threads};

type Sparse<T, I> = CrsMatrix<Threads, T, I>;

/// Calls `check` for each instruction set, with a stencil, a matrix of 3×3 blocks and one with
/// ragged rows, in several orders.
fn for_each_matrix<T: Scalar, I: Index>(check: fn(&Sparse<T, I>) -> Result<()>) -> Result<()> {
    let random = |i: usize, k: usize, bound| Stream::new(i as u64).below(k as u64, bound);
    for isa in Isa::available() {
        let space = Threads::builder().threads(3).isa(isa).build()?;
        for n in [1, 3, 18, 63, 1200] {
            let patterns: [&dyn Fn(usize) -> Vec<usize>; 3] = [
                &|i| vec![i.saturating_sub(1), (i + 1).min(n - 1)],
                &|i| (0..9).map(|k| (random(i / 3, k / 3, n) / 3 * 3 + k % 3) % n).collect(),
                &|i| {
                    (0..if i == n / 2 { 2 * n } else { i % 11 }).map(|k| random(i, k, n)).collect()
                },
            ];
            for columns_of in patterns {
                let row = |i| columns_of(i).into_iter().chain([i]).map(move |j| (i, j));
                let (rows, cols): (Vec<_>, Vec<_>) = (0..n).flat_map(row).unzip();
                let ones = vec![T::ONE; rows.len()];
                check(&CrsMatrix::from_triplets(&space, (n, n), &rows, &cols, &ones)?)?;
            }
        }
    }
    Ok(())
}

/// The sum of the elements. They are small whole numbers, so it is exact.
fn total<T: Scalar>(elements: &[T]) -> f64 {
    elements.iter().map(|element| element.re().to_f64()).sum()
}

#[kernel]
fn row_sum<T: Scalar, I: Index>(i: usize, a: &Crs<T, I>) -> T {
    let mut sum = T::ZERO;
    for k in 0..a.values(i).len() {
        sum += a.values(i)[k];
    }
    sum
}

fn products_with_dense_operands<T: Scalar, I: Index>(a: &Sparse<T, I>) -> Result<()> {
    let (space, n) = (a.space(), a.rows());
    let expected = total(a.values().as_slice());
    assert_eq!(total(&[parallel_reduce(space, n, Sum, row_sum(a))?]), expected);
    let (ones, mut y) = (Vector::filled(space, n, T::ONE)?, Vector::zeros(space, n)?);
    for op in [Op::Plain, Op::Adjoint] {
        spmv(T::ONE, op, a, &ones, T::ZERO, &mut y)?;
        SpmvPlan::new(op, a)?.apply(T::ONE, a, &ones, T::ONE, &mut y)?;
        assert_eq!(total(&[blas1::dot(&ones, &y)?]), 2.0 * expected);
        for (width, layout) in [(3, Layout::ColMajor), (19, Layout::RowMajor)] {
            let x = Matrix::from_fn(space, (n, width), layout, |_, _| T::ONE)?;
            let mut product = Matrix::zeros(space, (n, width), layout)?;
            spmm(T::ONE, op, a, &x, T::ZERO, &mut product)?;
            let mut gram = Matrix::zeros(space, (width, width), layout)?;
            blas3::gemm(T::ONE, Op::Transpose, &x, Op::Plain, &product, T::ZERO, &mut gram)?;
            assert_eq!(total(&gram.to_vec(layout)?), (width * width) as f64 * expected);
        }
    }
    Ok(())
}

fn products_with_sparse_operands<T: Scalar, I: Index>(a: &Sparse<T, I>) -> Result<()> {
    let (space, n) = (a.space(), a.rows());
    let sum_of = |a: &Sparse<T, I>| total(a.values().as_slice());
    assert_eq!(sum_of(&spadd(T::ONE, a, T::ONE, &sparse::transpose(a)?)?), 2.0 * sum_of(a));
    let identity = sparse::identity(space, n)?;
    let square = spgemm(Op::Plain, a, Op::Plain, a)?;
    assert_eq!(sum_of(&galerkin(Op::Plain, a, &identity, a)?), sum_of(&square));

    let mut keys = square.graph().columns().try_clone()?;
    array::sort_by_key(&mut keys, &mut square.values().try_clone()?)?;
    assert!(keys.as_slice().is_sorted());

    let lower = sparse::triangle(a, Triangle::Lower, 0)?;
    let (ones, mut b) = (Vector::filled(space, n, T::ONE)?, Vector::zeros(space, n)?);
    let mut x = b.zeros_like()?;
    for op in [Op::Plain, Op::Transpose] {
        spmv(T::ONE, op, &lower, &ones, T::ZERO, &mut b)?;
        TrisolvePlan::new(op, Triangle::Lower, Diagonal::Stored, &lower)?
            .solve(&lower, &b, &mut x)?;
        assert!((total(x.as_slice()) - n as f64).abs() < 1e-3 * n as f64);
    }
    Ok(())
}

#[test]
fn products_with_dense_operands_stay_in_bounds() -> Result<()> {
    for_each_matrix::<f32, i32>(products_with_dense_operands)?;
    for_each_matrix::<Complex64, i64>(products_with_dense_operands)
}

#[test]
fn products_with_sparse_operands_stay_in_bounds() -> Result<()> {
    for_each_matrix::<f64, i32>(products_with_sparse_operands)
}

/// The factors of a random pattern have narrow panels below, and wide ones that threads share above.
fn factors_solve<T: Scalar>(form: Form, precision: Precision) -> Result<()> {
    const COLUMNS: usize = 11;
    let (space, n) = (Threads::builder().threads(3).build()?, 411);
    let team = space.host_threads();
    let edges = (0..2 * n).map(|k| (k / 2, Stream::new(1).below(k as u64, n)));
    let (rows, cols): (Vec<_>, Vec<_>) = edges.flat_map(|(i, j)| [(i, j), (j, i)]).unzip();
    let couplings: Sparse<T, i32> =
        CrsMatrix::from_triplets(&space, (n, n), &rows, &cols, &vec![T::ONE; rows.len()])?;
    let a = spadd(T::ONE, &couplings, T::from_f64(30.0), &sparse::identity(&space, n)?)?;
    let pattern = Arc::new(Pattern::new(a.graph().view())?);
    // SAFETY: the pattern is symmetric, and the order is a permutation.
    let elimination = unsafe {
        Elimination::new(pattern.clone(), (0..n as u32).collect(), &SmallPivots::default())?
    };
    let analysis = Analysis { pattern, structure: Arc::new(Structure::new(&elimination)?) };
    let mut factors = krylith_direct::factors::<T>(space.erased(), form, precision, analysis)?;
    let scales = Scales::new(team, n)?;
    assert!(factors.factorise(form, a.values().as_slice(), &scales, true)?.is_some());
    let b = (&a * &Vector::filled(&space, n, T::ONE)?)?.into_vec()?;
    for (count, transposes) in [(1, false), (COLUMNS, form == Form::General)] {
        let mut x = Vector::from_vec(&space, b.repeat(count))?;
        factors.solve(&scales, transposes, x.view_mut().erased())?;
        assert!(x.as_slice().iter().all(|&x| (x - T::ONE).abs().to_f64() < 1e-4));
    }
    Ok(())
}

#[test]
fn sparse_factors_stay_in_bounds() -> Result<()> {
    factors_solve::<f64>(Form::Definite, Precision::Single)?;
    factors_solve::<f64>(Form::General, Precision::Working)?;
    factors_solve::<Complex32>(Form::Hermitian, Precision::Working)
}

/// Runs itself again, and there gives a kernel a vector that is longer than its allocation.
#[test]
fn the_sanitizer_sees_inside_the_kernels() -> Result<()> {
    const VARIABLE: &str = "KRYLITH_TEST_OVERRUN";
    if std::env::var_os(VARIABLE).is_some() {
        let (space, elements) = (Threads::new()?, vec![1.0f64; 60]);
        // SAFETY: it is not safe, and the sanitizer ends the process at the first read past the
        // end.
        let too_long = unsafe { std::slice::from_raw_parts(elements.as_ptr(), 64) };
        return blas1::norm2(&VectorRef::from_slice(&space, too_long)).map(drop);
    }
    let mut again = Command::new(std::env::current_exe()?);
    let output = again.arg("the_sanitizer_sees").env(VARIABLE, "1").output()?;
    assert!(String::from_utf8_lossy(&output.stderr).contains("heap-buffer-overflow"), "{output:?}");
    Ok(())
}
