//! The dense operations of `krylith::batched`, called inside kernels.

use krylith::ErrorKind;
use krylith::batched::small::{self, Triangular};
use krylith::kernel::Scratch;
use krylith::prelude::*;
use krylith::random::Stream;

use crate::Subject;
use crate::reference::{assert_refused, random};

type Z = Complex64;

/// How far `x` is from `y`. A failure is NaN.
#[kernel::function]
fn gap<const N: usize>(is_done: bool, x: [Z; N], y: [Z; N]) -> f64 {
    let mut difference = x;
    small::axpy(-Z::ONE, &y, &mut difference);
    if is_done { small::norm2(&difference) } else { f64::NAN }
}

#[kernel::function]
fn product<const M: usize, const N: usize>(a: &[[Z; N]; M], x: [Z; N]) -> [Z; M] {
    let mut y = [Z::ZERO; M];
    small::gemv(Z::ONE, a, &x, Z::ZERO, &mut y);
    y
}

/// Each way of solving must give `x` back from `A·x`.
#[kernel]
fn eliminate_in_every_way(
    _: usize,
    gaps: &mut [f64; 8],
    given: &[[Z; 3]; 3],
    x: &[Z; 3],
    upper: Triangular,
) {
    let mut a = [[Z::ZERO; 3]; 3];
    small::gemm(Z::ONE, &small::adjoint(given), given, Z::ZERO, &mut a);
    small::ger(Z::ONE, x, x, &mut a);
    let (b, mut pivots) = (product(&a, *x), [0i32; 3]);
    let (mut f, mut y) = (a, b);
    gaps[0] = gap(small::solve(&mut f, &mut y), y, *x);
    (f, y) = (a, b);
    gaps[1] = gap(small::lu(&mut f, &mut pivots) && small::lu_solve(&f, &pivots, &mut y), y, *x);
    (f, y) = (a, b);
    gaps[2] = gap(small::lu_unpivoted(&mut f) && small::lu_unpivoted_solve(&f, &mut y), y, *x);
    (f, y) = (a, b);
    gaps[3] = gap(small::cholesky(&mut f) && small::cholesky_solve(&f, &mut y), y, *x);
    f = a;
    gaps[4] = gap(small::invert(&mut f), product(&f, b), *x);

    let mut column = small::transpose(&[*x]);
    small::trmm(upper, &a, &mut column);
    let mut other = column;
    (f, y) = (a, small::transpose(&column)[0]);
    gaps[5] = gap(small::trsv(upper, &a, &mut y), y, *x);
    gaps[6] = gap(small::trsm(upper, &a, &mut column), small::transpose(&column)[0], *x);
    let is_done = small::trtri(upper, &mut f);
    small::trmm(upper, &f, &mut other);
    gaps[7] = gap(is_done, small::transpose(&other)[0], *x);
}

#[kernel]
fn decompose_in_every_way(
    _: usize,
    gaps: &mut [f64; 6],
    a: &[[Z; 3]; 3],
    x: &[Z; 3],
    upper: Triangular,
) {
    let (b, zeros) = (product(a, *x), [Z::ZERO; 3]);
    let (mut f, mut taus, mut column) = (*a, zeros, small::transpose(&[b]));
    let is_done = small::qr(&mut f, &mut taus);
    small::apply_q(true, &f, &taus, &mut column);
    gaps[0] = gap(is_done && small::trsm(upper, &f, &mut column), small::transpose(&column)[0], *x);
    let (mut side, mut y) = (b, zeros);
    f = *a;
    let (rank, is_done) = small::least_squares(&mut f, &mut side, 1e-12, &mut y);
    gaps[1] = gap(is_done && rank == 3, y, *x);

    let (mut u, mut v, mut values) = (*a, *a, [0.0; 3]);
    f = *a;
    let is_done = small::svd(&mut f, &mut u, &mut values, &mut v);
    y = product(&small::adjoint(&v), *x);
    for k in 0..3 {
        y[k] = y[k].scale(values[k]);
    }
    gaps[2] = gap(is_done, product(&u, y), b);

    // `[1, 4, 1]` takes `(1, −1, 1)` to `(3, −2, 3)`.
    let (one, four, signs) = (Z::ONE, Z::new(4.0, 0.0), [Z::ONE, -Z::ONE, Z::ONE]);
    let side = [four - one, -one - one, four - one];
    let (mut band, mut roomy, mut half) =
        ([[one, four, one]; 3], [[one, four, one, Z::ZERO]; 3], [[one, four]; 3]);
    y = side;
    gaps[3] = gap(small::solve_banded_unpivoted(&mut band, 1, &mut y), y, signs);
    y = side;
    gaps[4] = gap(small::solve_banded(&mut roomy, 1, &mut y), y, signs);
    y = side;
    gaps[5] = gap(small::solve_banded_definite(&mut half, &mut y), y, signs);
}

#[kernel]
fn solve_with_pivot(_: usize, x: &mut [f64; 2], pivot: i32) -> bool {
    let mut singular = [[1.0, 2.0], [2.0, 4.0]];
    small::lu_solve(&[[1.0, 0.0], [0.0, 1.0]], &[pivot, 1], x) && small::solve(&mut singular, x)
}

pub(crate) fn small_problems_are_solved_inside_kernels(space: &Subject) -> Result<()> {
    let rows = |seed, cols| {
        Matrix::from_vec(space, (9, cols), Layout::RowMajor, random::<Z>(seed, 9 * cols))
    };
    let (a, x) = (rows(1, 9)?, rows(2, 3)?);
    let [mut first, mut second] = [8, 6]
        .map(|cols| Matrix::from_fn(space, (9, cols), Layout::RowMajor, |_, _| f64::NAN).unwrap());
    let [plain, adjoint] =
        [Op::Plain, Op::Adjoint].map(|op| Triangular::new(op, Triangle::Upper, Diagonal::Stored));
    parallel_for(space, 9, eliminate_in_every_way(&mut first, &a, &x, adjoint))?;
    parallel_for(space, 9, decompose_in_every_way(&mut second, &a, &x, plain))?;
    for gaps in [first.to_vec(Layout::RowMajor)?, second.to_vec(Layout::RowMajor)?] {
        assert!(gaps.iter().all(|&gap| gap < 1e-12), "{gaps:?}");
    }

    let mut x = Matrix::from_vec(space, (1, 2), Layout::RowMajor, vec![1.0, 2.0])?;
    assert!(!parallel_reduce(space, 1, kernel::Any, solve_with_pivot(&mut x, 1))?);
    assert!(x.to_vec(Layout::RowMajor)?.iter().all(|x| x.is_nan()));
    assert_refused(
        parallel_reduce(space, 1, kernel::Any, solve_with_pivot(&mut x, 2)),
        ErrorKind::Fault,
        &["pivots"],
    );
    Ok(())
}

/// How many of the ways of solving succeed for a line with these conductances, whose first point is
/// held by `penalty`.
#[kernel]
fn count_successes(
    _: usize,
    conductances: &[f64; 2],
    dense: &mut [f64],
    pivots: &mut [i32],
    work: &mut [f64],
    penalty: f64,
) -> u32 {
    let (mut a, mut band, mut roomy, mut half) =
        ([[0.0; 3]; 3], [[0.0; 3]; 3], [[0.0; 4]; 3], [[0.0; 2]; 3]);
    for i in 0..3 {
        let left = if i > 0 { conductances[i - 1] } else { penalty };
        let right = if i < 2 { conductances[i] } else { 0.0 };
        (band[i], half[i]) = ([-left, left + right, -right], [-left, left + right]);
        roomy[i] = [-left, left + right, -right, 0.0];
        for j in i.max(1) - 1..(i + 2).min(3) {
            a[i][j] = band[i][j + 1 - i];
            dense[3 * i + j] = a[i][j];
        }
    }
    let (mut copies, mut sides, mut exchanges) = ([a; 5], [[1.0; 3]; 4], [0i32; 3]);
    small::solve(&mut copies[0], &mut sides[0]) as u32
        + small::lu(&mut copies[1], &mut exchanges) as u32
        + small::lu_unpivoted(&mut copies[2]) as u32
        + small::invert(&mut copies[3]) as u32
        + small::cholesky(&mut copies[4]) as u32
        + small::solve_banded_unpivoted(&mut band, 1, &mut sides[1]) as u32
        + small::solve_banded(&mut roomy, 1, &mut sides[2]) as u32
        + small::solve_banded_definite(&mut half, &mut sides[3]) as u32
        + small::invert_slice(dense, pivots, work) as u32
}

pub(crate) fn small_singular_problems_fail(space: &Subject) -> Result<()> {
    const LINES: usize = 64;
    // The conductances differ so much that the rounding of one hides in no pivot's own terms.
    let conductance = |i: usize, k: usize| 1e3f64.powf(Stream::new(1).scalar((2 * i + k) as u64));
    let lines = Matrix::from_fn(space, (LINES, 2), Layout::RowMajor, conductance)?;
    for (penalty, expected) in [(0.0, 0), (1e30, 9 * LINES as u32)] {
        let (dense, pivots, work) = (Scratch::new(9), Scratch::new(3), Scratch::new(3));
        let kernel = count_successes(&lines, dense, pivots, work, penalty);
        assert_eq!(parallel_reduce(space, LINES, kernel::Sum, kernel)?, expected);
    }
    Ok(())
}
