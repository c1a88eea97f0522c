//! Norms and symmetry. A norm is zero for a matrix with no entries, and NaN if any entry is.

use super::build::find;
use crate::kernel::{All, Any, Crs, Graph, Max, Sum, Team, parallel_reduce};
use crate::{
    AsVector, CrsRef, GraphRef, Index, Op, Real, Result, Scalar, Space, Vector, blas1, ensure,
    kernel, spmv,
};

#[kernel]
fn row_sum<T: Scalar, I: Index>(team: &mut Team, a: &Crs<T, I>) -> T::Real {
    let values = a.values(team.index());
    team.reduce(0..values.len(), Sum, |k| values[k].abs())
}

/// The largest sum of moduli in a column.
pub fn norm1<'a, S: Space, T: Scalar, I: Index>(
    a: impl Into<CrsRef<'a, S, T, I>>,
) -> Result<T::Real> {
    let a = a.into();
    let mut moduli = Vector::zeros(a.space(), a.nnz())?;
    let mut sums = Vector::zeros(a.space(), a.cols())?;
    blas1::abs(&a.values(), &mut moduli)?;
    let moduli = CrsRef::new(a.graph(), moduli.view())?;
    let ones = Vector::filled(a.space(), a.rows(), T::Real::ONE)?;
    spmv(T::Real::ONE, Op::Transpose, &moduli, &ones, T::Real::ZERO, &mut sums)?;
    blas1::norm_inf(&sums)
}

/// The largest sum of moduli in a row.
pub fn norm_inf<'a, S: Space, T: Scalar, I: Index>(
    a: impl Into<CrsRef<'a, S, T, I>>,
) -> Result<T::Real> {
    let a = a.into();
    let largest = parallel_reduce(
        a.space(),
        a.rows(),
        Max,
        row_sum(a).teams_for(a.graph()).label("norm_inf"),
    )?;
    Ok(if a.rows() == 0 { T::Real::ZERO } else { largest })
}

/// `√(Σ |A[i, j]|²)`, correct even where the squares would overflow or underflow.
pub fn norm_frobenius<'a, S: Space, T: Scalar, I: Index>(
    a: impl Into<CrsRef<'a, S, T, I>>,
) -> Result<T::Real> {
    blas1::norm2(&a.into().values())
}

/// The largest modulus of an entry.
pub fn norm_max<'a, S: Space, T: Scalar, I: Index>(
    a: impl Into<CrsRef<'a, S, T, I>>,
) -> Result<T::Real> {
    blas1::norm_inf(&a.into().values())
}

/// Of a row's entries: the greatest distance from a mirror image, the largest finite modulus, and
/// the ratio of those two. Also whether all images are stored.
#[kernel]
fn mirror<T: Scalar, I: Index>(
    team: &mut Team,
    a: &Crs<T, I>,
    conjugates: bool,
) -> ([T::Real; 3], bool) {
    let i = team.index();
    let zero = T::ZERO.abs();
    let (distance, largest, is_stored) = team.reduce(0..a.columns(i).len(), (Max, Max, All), |k| {
        let j = a.columns(i)[k].to_usize();
        let value = a.values(i)[k];
        let place = find(a.columns(j), i);
        let is_stored = place < a.columns(j).len();
        let image = if is_stored { a.values(j)[place] } else { T::ZERO };
        let image = if conjugates { image.conj() } else { image };
        let distance = if value == image { zero } else { (value - image).abs() };
        (distance, if value.is_finite() { value.abs() } else { zero }, is_stored)
    });
    ([distance, largest, if distance <= zero { zero } else { distance / largest }], is_stored)
}

/// The greatest distance of an entry of a square matrix from that of `op(A)`, which must transpose,
/// relative to the largest entry of its own row. Unlike with [`is_hermitian`], one large row hides
/// nothing.
pub fn asymmetry<S: Space, T: Scalar, I: Index>(a: CrsRef<'_, S, T, I>, op: Op) -> Result<f64> {
    crate::error::ensure_square("symmetry", a.shape())?;
    let each = mirror(a, op == Op::Adjoint).teams_for(a.graph()).label("symmetry");
    let ([.., ratio], _) = parallel_reduce(a.space(), a.rows(), (Max, All), each)?;
    Ok(if a.rows() == 0 { 0.0 } else { ratio.to_f64() })
}

/// Whether the values are mirrored within `tolerance`, and whether the pattern is.
fn symmetry<S: Space, T: Scalar, I: Index>(
    a: CrsRef<'_, S, T, I>,
    conjugates: bool,
    tolerance: f64,
) -> Result<(bool, bool)> {
    ensure!(
        tolerance >= 0.0 && tolerance.is_finite(),
        InvalidArgument,
        "the tolerance {tolerance} is not a number of 0 or more"
    );
    if a.rows() != a.cols() {
        return Ok((false, false));
    }
    let each = mirror(a, conjugates).teams_for(a.graph()).label("symmetry");
    let ([distance, largest, _], pattern) = parallel_reduce(a.space(), a.rows(), (Max, All), each)?;
    Ok((distance.to_f64() <= tolerance * largest.to_f64().max(0.0), pattern))
}

/// Whether `A` is square, and no entry of `A − Aᵀ` exceeds `tolerance` times the largest finite one
/// of `A`. An entry that is not stored counts as zero.
pub fn is_symmetric<'a, S: Space, T: Scalar, I: Index>(
    a: impl Into<CrsRef<'a, S, T, I>>,
    tolerance: f64,
) -> Result<bool> {
    Ok(symmetry(a.into(), false, tolerance)?.0)
}

/// [`is_symmetric`] with `Aᴴ` for `Aᵀ`.
pub fn is_hermitian<'a, S: Space, T: Scalar, I: Index>(
    a: impl Into<CrsRef<'a, S, T, I>>,
    tolerance: f64,
) -> Result<bool> {
    Ok(symmetry(a.into(), true, tolerance)?.0)
}

/// Whether `A` and `Aᵀ` store the same positions.
pub fn has_symmetric_pattern<'a, S: Space, T: Scalar, I: Index>(
    a: impl Into<CrsRef<'a, S, T, I>>,
) -> Result<bool> {
    Ok(symmetry(a.into(), false, 0.0)?.1)
}

#[kernel]
fn rows_differ<I: Index>(i: usize, a: &Graph<I>, b: &Graph<I>) -> bool {
    let (ours, theirs) = (a.columns(i), b.columns(i));
    let mut differ = ours.len() != theirs.len();
    for k in 0..ours.len().min(theirs.len()) {
        differ |= ours[k] != theirs[k];
    }
    differ
}

/// Whether two graphs have one shape and store the same positions. For those that share their
/// arrays, that costs nothing.
pub fn have_same_pattern<'a, 'b, S: Space, I: Index>(
    a: impl Into<GraphRef<'a, S, I>>,
    b: impl Into<GraphRef<'b, S, I>>,
) -> Result<bool> {
    let (a, b) = (a.into(), b.into());
    let arrays = |graph: GraphRef<'_, S, I>| [graph.offsets().as_ptr(), graph.columns().as_ptr()];
    let differ =
        || parallel_reduce(a.space(), a.rows(), Any, rows_differ(a, b).label("compare patterns"));
    Ok(a.shape() == b.shape() && (arrays(a) == arrays(b) || !differ()?))
}
