//! The dense operations for one problem, to call inside your own `#[kernel]`.
//!
//! A matrix is an array of rows, so the compiler checks every shape. Each function runs the same
//! algorithm as the call of that name for a whole batch. One that can fail returns whether it has
//! succeeded, and a solve that fails leaves NaN.
//!
//! ```
//! use krylith::batched::small;
//! use krylith::prelude::*;
//!
//! #[kernel]
//! fn relax(_: usize, x: &mut [f64; 2], stiffness: &f64) {
//!     let mut a = [[1.0 + *stiffness, -*stiffness], [-*stiffness, 1.0 + *stiffness]];
//!     assert!(small::solve(&mut a, x));
//! }
//!
//! let space = Threads::new()?;
//! let mut x = Matrix::from_vec(&space, (1, 2), Layout::RowMajor, vec![3.0, 0.0])?;
//! parallel_for(&space, 1, relax(&mut x, &Vector::filled(&space, 1, 1.0)?))?;
//! assert_eq!(x.to_vec(Layout::RowMajor)?, [2.0, 1.0]);
//! # Ok::<(), krylith::Error>(())
//! ```

// A `#[kernel::function]` is always inlined unless it says otherwise. The factorisations leave that
// to the compiler, because LLVM takes minutes over a kernel into which several have been forced.

#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "each has panels of whole arrays that it borrows, in shapes that their types match, and no crew"
)]

use krylith_core::{Element, Scalar, kernel};

use crate::algorithms::condition::{
    Factors, are_suspect, factors_of, require_pivots, require_regular, require_regular_by_trace,
};
use crate::algorithms::products::Modes;
pub use crate::algorithms::triangular::Triangular;
use crate::algorithms::{self, elements, products, triangular};
use crate::engine::address::{address_of, address_of_mut, address_of_slice};
use crate::engine::crew::ALONE;
use crate::engine::panel::{self, ALL, Band, DENSE, Panel, no_pivots, plain, unbanded};
use crate::status::{DONE, LONGEST};

#[kernel::function]
fn matrix<T: Element, const M: usize, const N: usize>(a: &[[T; N]; M]) -> Panel<T, 1> {
    plain(address_of::<T, [[T; N]; M]>(a), M, N)
}

#[kernel::function]
fn matrix_mut<T: Element, const M: usize, const N: usize>(a: &mut [[T; N]; M]) -> Panel<T, 1> {
    plain(address_of_mut::<T, [[T; N]; M]>(a), M, N)
}

#[kernel::function]
fn vector<T: Element, const N: usize>(x: &[T; N]) -> Panel<T, 1> {
    plain(address_of::<T, [T; N]>(x), N, 1)
}

#[kernel::function]
fn vector_mut<T: Element, const N: usize>(x: &mut [T; N]) -> Panel<T, 1> {
    plain(address_of_mut::<T, [T; N]>(x), N, 1)
}

#[kernel::function]
fn is_done(codes: [u32; 1]) -> bool {
    codes[0] == DONE
}

/// Whether `x` is finite. If not it becomes NaN.
#[kernel::function]
unsafe fn is_result<T: Scalar>(so_far: [u32; 1], x: Panel<T, 1>) -> bool {
    unsafe { is_done(elements::conclude(ALONE, so_far, x)) }
}

/// The pivots are the caller's, and so may be anything.
#[kernel::function]
fn checked_pivots<const N: usize>(pivots: &[i32; N], rows: usize) -> Panel<i32, 1> {
    for k in 0..N {
        assert!((pivots[k] as usize) < rows);
    }
    vector(pivots)
}

/// `x = α·x`.
#[kernel::function]
pub fn scal<T: Scalar, const N: usize>(alpha: T, x: &mut [T; N]) {
    unsafe { elements::scale(ALONE, [alpha], vector_mut(x)) };
}

/// `y += α·x`.
#[kernel::function]
pub fn axpy<T: Scalar, const N: usize>(alpha: T, x: &[T; N], y: &mut [T; N]) {
    unsafe { elements::axpy(ALONE, [alpha], vector(x), vector_mut(y)) };
}

/// `xᴴ·y`.
#[kernel::function]
pub fn dot<T: Scalar, const N: usize>(x: &[T; N], y: &[T; N]) -> T {
    unsafe { elements::dot(ALONE, vector(x), vector(y))[0] }
}

/// `√(xᴴ·x)`, free of overflow and underflow on the way.
#[kernel::function]
pub fn norm2<T: Scalar, const N: usize>(x: &[T; N]) -> T::Real {
    unsafe { elements::norm(ALONE, vector(x))[0] }
}

/// `Aᵀ`.
#[kernel::function]
pub fn transpose<T: Scalar, const M: usize, const N: usize>(a: &[[T; N]; M]) -> [[T; M]; N] {
    let mut result = [[T::ZERO; M]; N];
    unsafe { elements::copy(ALONE, false, panel::transposed(matrix(a)), matrix_mut(&mut result)) };
    result
}

/// `Aᴴ`.
#[kernel::function]
pub fn adjoint<T: Scalar, const M: usize, const N: usize>(a: &[[T; N]; M]) -> [[T; M]; N] {
    let mut result = [[T::ZERO; M]; N];
    unsafe { elements::copy(ALONE, true, panel::transposed(matrix(a)), matrix_mut(&mut result)) };
    result
}

/// `y = α·A·x + β·y`.
#[kernel::function]
pub fn gemv<T: Scalar, const M: usize, const N: usize>(
    alpha: T,
    a: &[[T; N]; M],
    x: &[T; N],
    beta: T,
    y: &mut [T; M],
) {
    unsafe {
        products::multiply(
            ALONE,
            [alpha, beta],
            products::PLAIN,
            matrix(a),
            vector(x),
            vector_mut(y),
        )
    };
}

/// `A = A + α·x·yᴴ`.
#[kernel::function]
pub fn ger<T: Scalar, const M: usize, const N: usize>(
    alpha: T,
    x: &[T; M],
    y: &[T; N],
    a: &mut [[T; N]; M],
) {
    let row = panel::transposed(vector(y));
    let modes = Modes { conjugates: [false, true], streams: false };
    unsafe { products::multiply(ALONE, [alpha, T::ONE], modes, vector(x), row, matrix_mut(a)) };
}

/// `C = α·A·B + β·C`.
#[kernel::function]
pub fn gemm<T: Scalar, const M: usize, const K: usize, const N: usize>(
    alpha: T,
    a: &[[T; K]; M],
    b: &[[T; N]; K],
    beta: T,
    c: &mut [[T; N]; M],
) {
    unsafe {
        products::multiply(
            ALONE,
            [alpha, beta],
            products::PLAIN,
            matrix(a),
            matrix(b),
            matrix_mut(c),
        )
    };
}

#[kernel::function]
unsafe fn solve_triangle<T: Scalar>(form: Triangular, a: Panel<T, 1>, b: Panel<T, 1>) -> bool {
    assert!(triangular::side_of(form, b) == a.rows);
    unsafe {
        triangular::substitute(ALONE, form, ALL, a, b);
        is_result(triangular::check_diagonal(form, a), b)
    }
}

/// `x = A⁻¹·x`, for a form of a triangle on the left.
#[kernel::function]
pub fn trsv<T: Scalar, const N: usize>(form: Triangular, a: &[[T; N]; N], x: &mut [T; N]) -> bool {
    unsafe { solve_triangle(form, matrix(a), vector_mut(x)) }
}

/// `B = A⁻¹·B`, or `B·A⁻¹`, for a form of a triangle. It is a fault if `B` does not fit on that
/// side.
#[kernel::function]
pub fn trsm<T: Scalar, const K: usize, const M: usize, const N: usize>(
    form: Triangular,
    a: &[[T; K]; K],
    b: &mut [[T; N]; M],
) -> bool {
    unsafe { solve_triangle(form, matrix(a), matrix_mut(b)) }
}

/// `B = A·B`, or `B·A`, in the same way.
#[kernel::function]
pub fn trmm<T: Scalar, const K: usize, const M: usize, const N: usize>(
    form: Triangular,
    a: &[[T; K]; K],
    b: &mut [[T; N]; M],
) {
    let b = matrix_mut(b);
    assert!(triangular::side_of(form, b) == K);
    unsafe { triangular::apply_triangle(ALONE, form, matrix(a), b) };
}

/// Inverts a triangle in place. Only the triangle and the diagonal of `form` count.
#[kernel::function]
#[inline]
pub fn trtri<T: Scalar, const N: usize>(form: Triangular, a: &mut [[T; N]; N]) -> bool {
    let a = matrix_mut(a);
    unsafe {
        let codes = triangular::check_diagonal(form, a);
        triangular::invert_triangle(ALONE, form, a);
        is_done(triangular::conclude_triangle(ALONE, form, codes, a))
    }
}

/// Fails a suspect problem that is singular to working precision. Few problems are suspect, and an
/// inlined copy would add seconds to the build of each caller.
#[kernel::function]
#[inline(never)]
unsafe fn test_suspect<T: Scalar>(factors: Factors<T, 1>, work: Panel<T, 1>) -> [u32; 1] {
    unsafe { require_regular([DONE], [true], factors, work) }
}

/// LU of a matrix of `N` rows, which fails if it is singular to working precision.
#[kernel::function]
unsafe fn checked_lu<T: Scalar, const N: usize>(
    band: Band,
    a: Panel<T, 1>,
    pivots: Panel<i32, 1>,
) -> [u32; 1] {
    let factors = factors_of(ALONE, false, band, a, pivots);
    let mut work = [[T::ZERO; 2]; N];
    unsafe {
        let finite = algorithms::lu::factorise(ALONE, band, a, pivots);
        let suspects = are_suspect(factors);
        let codes = require_pivots(finite, suspects, factors);
        let is_suspect = is_done(codes) && suspects[0];
        if is_suspect { test_suspect(factors, matrix_mut(&mut work)) } else { codes }
    }
}

/// Overwrites `a` with its factors, as in [`Lu`](crate::Lu).
#[kernel::function]
#[inline]
pub fn lu<T: Scalar, const N: usize>(a: &mut [[T; N]; N], pivots: &mut [i32; N]) -> bool {
    unsafe { is_done(checked_lu::<T, N>(DENSE, matrix_mut(a), vector_mut(pivots))) }
}

/// LU for Newton's method, which tests its corrections itself and so needs no estimate of the
/// condition. It fails only at a pivot that is lost in rounding.
#[kernel::function]
pub(crate) fn lu_code<T: Scalar, const N: usize>(
    a: &mut [[T; N]; N],
    pivots: &mut [i32; N],
) -> u32 {
    let a = matrix_mut(a);
    let pivots = vector_mut(pivots);
    unsafe {
        let finite = algorithms::lu::factorise(ALONE, DENSE, a, pivots);
        require_pivots(finite, [true], factors_of(ALONE, false, DENSE, a, pivots))[0]
    }
}

/// `x = A⁻¹·x`, from the factors of [`lu`].
#[kernel::function]
pub fn lu_solve<T: Scalar, const N: usize>(
    factors: &[[T; N]; N],
    pivots: &[i32; N],
    x: &mut [T; N],
) -> bool {
    let x = vector_mut(x);
    unsafe {
        algorithms::lu::solve(ALONE, DENSE, matrix(factors), checked_pivots(pivots, N), x);
        is_result([DONE], x)
    }
}

/// [`lu`] with no exchanges.
#[kernel::function]
#[inline]
pub fn lu_unpivoted<T: Scalar, const N: usize>(a: &mut [[T; N]; N]) -> bool {
    unsafe { is_done(checked_lu::<T, N>(DENSE, matrix_mut(a), no_pivots())) }
}

/// `x = A⁻¹·x`, from the factors of [`lu_unpivoted`].
#[kernel::function]
pub fn lu_unpivoted_solve<T: Scalar, const N: usize>(
    factors: &[[T; N]; N],
    x: &mut [T; N],
) -> bool {
    let x = vector_mut(x);
    unsafe {
        algorithms::lu::solve(ALONE, DENSE, matrix(factors), no_pivots(), x);
        is_result([DONE], x)
    }
}

#[kernel::function]
unsafe fn eliminate<T: Scalar, const N: usize>(
    band: Band,
    a: Panel<T, 1>,
    pivots: Panel<i32, 1>,
    x: Panel<T, 1>,
) -> bool {
    unsafe {
        let codes = checked_lu::<T, N>(band, a, pivots);
        algorithms::lu::solve(ALONE, band, a, pivots, x);
        is_result(codes, x)
    }
}

/// `x = A⁻¹·x`, with pivoting. It overwrites `a`.
#[kernel::function]
#[inline]
pub fn solve<T: Scalar, const N: usize>(a: &mut [[T; N]; N], x: &mut [T; N]) -> bool {
    let mut pivots = [0i32; N];
    unsafe { eliminate::<T, N>(DENSE, matrix_mut(a), vector_mut(&mut pivots), vector_mut(x)) }
}

/// Overwrites `a` with its inverse.
#[kernel::function]
#[inline]
pub fn invert<T: Scalar, const N: usize>(a: &mut [[T; N]; N]) -> bool {
    let (mut pivots, mut work) = ([0i32; N], [T::ZERO; N]);
    let a = matrix_mut(a);
    let pivots = vector_mut(&mut pivots);
    unsafe {
        let codes = checked_lu::<T, N>(DENSE, a, pivots);
        algorithms::lu::invert(ALONE, a, pivots, vector_mut(&mut work));
        is_result(codes, a)
    }
}

/// Inverts a matrix whose size is known only at run time: `a` is row-major, and `pivots` and `work`
/// are overwritten. It is a fault unless they are as long as a row.
#[kernel::function]
#[inline]
pub fn invert_slice<T: Scalar>(a: &mut [T], pivots: &mut [i32], work: &mut [T]) -> bool {
    let n = pivots.len();
    assert!(n <= LONGEST && work.len() == n && a.len() == n * n);
    let (pivots, work) =
        (plain(address_of_slice(pivots), n, 1), plain(address_of_slice(work), n, 1));
    let a = plain(address_of_slice(a), n, n);
    let factors = factors_of(ALONE, false, DENSE, a, pivots);
    unsafe {
        let mut codes = algorithms::lu::factorise(ALONE, DENSE, a, pivots);
        if is_done(codes) {
            codes = require_regular_by_trace(codes, are_suspect(factors), factors, work);
        }
        algorithms::lu::invert(ALONE, a, pivots, work);
        is_result(codes, a)
    }
}

/// `x = A⁻¹·x` with no pivoting, for a band as in [`Lu::banded`](crate::Lu::banded), which it
/// overwrites.
#[kernel::function]
#[inline]
pub fn solve_banded_unpivoted<T: Scalar, const N: usize, const D: usize>(
    diagonals: &mut [[T; D]; N],
    lower: usize,
    x: &mut [T; N],
) -> bool {
    assert!(lower < D);
    let band = Band { lower, upper: D - lower - 1 };
    let a = unbanded(matrix_mut(diagonals), lower);
    unsafe { eliminate::<T, N>(band, a, no_pivots(), vector_mut(x)) }
}

/// Solves a banded system by LU with partial pivoting. The last `lower` diagonals are room for
/// fill, and must be zero.
#[kernel::function]
#[inline]
pub fn solve_banded<T: Scalar, const N: usize, const D: usize>(
    diagonals: &mut [[T; D]; N],
    lower: usize,
    x: &mut [T; N],
) -> bool {
    assert!(lower < D.div_ceil(2));
    for i in 0..N {
        for k in D - lower..D {
            assert!(diagonals[i][k] == T::ZERO);
        }
    }
    let band = Band { lower, upper: D - lower - 1 };
    let a = unbanded(matrix_mut(diagonals), lower);
    let mut pivots = [0i32; N];
    unsafe { eliminate::<T, N>(band, a, vector_mut(&mut pivots), vector_mut(x)) }
}

/// Cholesky's factorisation of a matrix of `N` rows, which fails if it is singular to working
/// precision.
#[kernel::function]
unsafe fn checked_cholesky<T: Scalar, const N: usize>(width: usize, a: Panel<T, 1>) -> [u32; 1] {
    let factors = factors_of(ALONE, true, Band { lower: width, upper: width }, a, no_pivots());
    let mut work = [[T::ZERO; 2]; N];
    unsafe {
        let codes = algorithms::cholesky::factorise(ALONE, width, a);
        let is_suspect = is_done(codes) && are_suspect(factors)[0];
        if is_suspect { test_suspect(factors, matrix_mut(&mut work)) } else { codes }
    }
}

/// Overwrites the lower triangle with its factor, as in [`Cholesky`](crate::Cholesky).
#[kernel::function]
#[inline]
pub fn cholesky<T: Scalar, const N: usize>(a: &mut [[T; N]; N]) -> bool {
    unsafe { is_done(checked_cholesky::<T, N>(ALL, matrix_mut(a))) }
}

/// `x = A⁻¹·x`, from the factor of [`cholesky`].
#[kernel::function]
pub fn cholesky_solve<T: Scalar, const N: usize>(factor: &[[T; N]; N], x: &mut [T; N]) -> bool {
    let x = vector_mut(x);
    unsafe {
        algorithms::cholesky::solve(ALONE, ALL, matrix(factor), x);
        is_result([DONE], x)
    }
}

/// `x = A⁻¹·x`, for a band as in [`Cholesky::banded`](crate::Cholesky::banded), which it
/// overwrites.
#[kernel::function]
#[inline]
pub fn solve_banded_definite<T: Scalar, const N: usize, const D: usize>(
    diagonals: &mut [[T; D]; N],
    x: &mut [T; N],
) -> bool {
    assert!(D > 0);
    let a = unbanded(matrix_mut(diagonals), D - 1);
    let x = vector_mut(x);
    unsafe {
        let codes = checked_cholesky::<T, N>(D - 1, a);
        algorithms::cholesky::solve(ALONE, D - 1, a, x);
        is_result(codes, x)
    }
}

/// Overwrites `a` with its factors, as in [`Qr`](crate::Qr). It is a fault unless `K` is the
/// shorter side.
#[kernel::function]
#[inline]
pub fn qr<T: Scalar, const M: usize, const N: usize, const K: usize>(
    a: &mut [[T; N]; M],
    taus: &mut [T; K],
) -> bool {
    assert!(K == M.min(N));
    unsafe {
        is_done(algorithms::qr::factorise(ALONE, matrix_mut(a), vector_mut(taus), no_pivots()))
    }
}

/// Householder QR with column pivoting.
#[kernel::function]
#[inline]
pub fn qr_pivoted<T: Scalar, const M: usize, const N: usize, const K: usize>(
    a: &mut [[T; N]; M],
    taus: &mut [T; K],
    pivots: &mut [i32; K],
) -> bool {
    assert!(K == M.min(N));
    unsafe {
        is_done(algorithms::qr::factorise(
            ALONE,
            matrix_mut(a),
            vector_mut(taus),
            vector_mut(pivots),
        ))
    }
}

/// `B = Q·B`, or `Qᴴ·B`, from the factors of either.
#[kernel::function]
pub fn apply_q<T: Scalar, const M: usize, const N: usize, const K: usize, const C: usize>(
    is_adjoint: bool,
    factors: &[[T; N]; M],
    taus: &[T; K],
    b: &mut [[T; C]; M],
) {
    assert!(K == M.min(N));
    unsafe {
        algorithms::qr::apply_q(
            ALONE,
            [is_adjoint; 2],
            matrix(factors),
            vector(taus),
            matrix_mut(b),
        )
    };
}

/// Sets `x` as [`least_squares`](crate::least_squares) does, and overwrites `a` and `b`. Returns
/// the rank, and whether all is finite.
#[kernel::function]
#[inline]
pub fn least_squares<T: Scalar, const M: usize, const N: usize>(
    a: &mut [[T; N]; M],
    b: &mut [T; M],
    tolerance: T::Real,
    x: &mut [T; N],
) -> (usize, bool) {
    let (mut of_taus, mut of_pivots) = ([T::ZERO; N], [0i32; N]);
    let steps = [M.min(N), 1];
    let a = matrix_mut(a);
    let (b, x) = (vector_mut(b), vector_mut(x));
    let taus = panel::block(vector_mut(&mut of_taus), [0, 0], steps);
    let pivots = panel::block(vector_mut(&mut of_pivots), [0, 0], steps);
    unsafe {
        let codes =
            elements::require_finite(ALONE, algorithms::qr::factorise(ALONE, a, taus, pivots), b);
        let ranks = algorithms::qr::solve_shortest(ALONE, tolerance, [a, taus, b, x], pivots);
        (ranks[0] as usize, is_result(codes, x))
    }
}

/// `A = U·diag(values)·Vᴴ`, as in [`Svd`](crate::Svd). It overwrites `a`, and it is a fault unless
/// `K` is the shorter side.
#[kernel::function]
#[inline]
pub fn svd<T: Scalar, const M: usize, const N: usize, const K: usize>(
    a: &mut [[T; N]; M],
    u: &mut [[T; K]; M],
    values: &mut [T::Real; K],
    v: &mut [[T; K]; N],
) -> bool {
    assert!(K == M.min(N));
    let mut work = [T::ZERO; K];
    let panels = [matrix_mut(a), matrix_mut(u), matrix_mut(v), vector_mut(&mut work)];
    unsafe { is_done(algorithms::svd::decompose(ALONE, panels, vector_mut(values), no_pivots())) }
}
