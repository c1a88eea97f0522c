//! Plane rotations. They are found on the host, and applied on the space.

use super::{columns, ensure_compatible};
use crate::backend::Blas1;
use crate::backend::Operation;
use crate::{AsVectorMut, MatrixMut, Real, Result, Scalar, Space, ensure};

/// The rotation `[c, s; −conj(s), c]` that takes `(a, b)` to `(r, 0)`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Rotation<T: Scalar> {
    /// The cosine.
    pub c: T::Real,
    /// The sine.
    pub s: T,
    /// What becomes of `a`.
    pub r: T,
}

/// Finds a Givens rotation, with BLAS's signs: `r` has the phase of a complex `a`, and for real
/// numbers the sign of the larger.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Serial::new()?;
/// let (mut x, mut y) = (Vector::from_slice(&space, &[3.0, 5.0])?, Vector::from_slice(&space, &[4.0, 0.0])?);
/// let rotation = blas1::rotg(3.0_f64, 4.0);
/// blas1::rot(&mut x, &mut y, rotation.c, rotation.s)?;
/// assert_eq!((rotation.r, x.as_slice(), y.get(1)), (5.0, &[5.0, 3.0][..], Some(-4.0)));
/// # Ok::<(), krylith::Error>(())
/// ```
pub fn rotg<T: Scalar>(a: T, b: T) -> Rotation<T> {
    if b == T::ZERO {
        return Rotation { c: T::Real::ONE, s: T::ZERO, r: a };
    }
    // Moduli are taken in units of a number's larger part, where they neither overflow nor lose
    // digits.
    let larger = |x: T::Real, y: T::Real| if x > y { x } else { y };
    let unit = |z: T| larger(z.re().abs(), z.im().abs());
    let over = |z: T, size: T::Real| T::from_parts(z.re() / size, z.im() / size);
    let leader = if (T::IS_COMPLEX && a != T::ZERO) || a.abs() > b.abs() { a } else { b };
    let direction = over(leader, unit(leader));
    let common = larger(unit(a), unit(b));
    let phase = over(direction, direction.abs());
    let (a, b) = (over(a, common), over(b, common));
    let length = (a.abs_squared() + b.abs_squared()).sqrt();
    Rotation {
        c: (phase.conj() * over(a, length)).re(),
        s: phase * over(b, length).conj(),
        r: phase.scale(length).scale(common),
    }
}

/// `(xᵢ, yᵢ) = (c·xᵢ + s·yᵢ, c·yᵢ − conj(s)·xᵢ)`.
pub fn rot<S: Space, T: Scalar>(
    x: &mut impl AsVectorMut<S, T>,
    y: &mut impl AsVectorMut<S, T>,
    c: T::Real,
    s: T,
) -> Result<()> {
    let (mut x, mut y) = (x.view_mut(), y.view_mut());
    ensure_compatible("rot", &x, &y)?;
    match y.space.backend().try_dispatch::<dyn Blas1<T>, _>(Operation::Rot, |p| {
        p.rot(x.span.reborrow(), y.span.reborrow(), c, s)
    })? {
        Some(()) => Ok(()),
        None => columns::rot(&mut MatrixMut::from_column(x), &mut MatrixMut::from_column(y), c, s),
    }
}

/// A rotation with no square root, for rows that are kept as `√d₁·x` and `√d₂·y`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ModifiedRotation<R> {
    /// The whole matrix, row after row, in place of BLAS's flag and parts.
    pub h: [[R; 2]; 2],
    /// The new `d₁` and `d₂`.
    pub scales: [R; 2],
    /// What becomes of `x`.
    pub x: R,
}

/// Finds the `H` that takes `(x, y)` to `(x′, 0)` and keeps `Hᵀ·diag(d′)·H = diag(d)` (Lawson,
/// Hanson, Kincaid and Krogh, 1979). The new scales are within `2^±24`. Where BLAS would return
/// zeros for want of a solution, this is an error.
pub fn rotmg<R: Real>([d1, d2]: [R; 2], x: R, y: R) -> Result<ModifiedRotation<R>> {
    let (zero, one) = (R::ZERO, R::ONE);
    // `H` depends on the ratio of `x` and `y` alone, and in units of the larger their squares
    // cannot overflow.
    let unit = if x.abs() > y.abs() {
        x.abs()
    } else if y == zero {
        one
    } else {
        y.abs()
    };
    let given = x;
    let (x, y) = (x / unit, y / unit);
    let (of_x, of_y) = (d1 * x * x, d2 * y * y);
    ensure!(
        of_x.is_finite() && of_y.is_finite(),
        InvalidArgument,
        "rotmg: the scales, x and y must be finite"
    );
    ensure!(d1 >= zero, InvalidArgument, "rotmg: d₁ = {d1} must not be negative");
    ensure!(
        d2 >= zero || y == zero || of_x + of_y > zero,
        InvalidArgument,
        "rotmg: with a negative d₂ = {d2}, d₁·x² + d₂·y² must be positive"
    );
    if d2 * y == zero {
        return Ok(ModifiedRotation { h: [[one, zero], [zero, one]], scales: [d1, d2], x: given });
    }
    let mut rotation = if of_x.abs() > of_y.abs() {
        let (upper, lower) = (d2 * y / (d1 * x), -y / x);
        let determinant = one - upper * lower;
        ModifiedRotation {
            h: [[one, upper], [lower, one]],
            scales: [d1 / determinant, d2 / determinant],
            x: x * determinant,
        }
    } else {
        let (first, last) = (d1 * x / (d2 * y), x / y);
        let determinant = one + first * last;
        ModifiedRotation {
            h: [[first, one], [-one, last]],
            scales: [d2 / determinant, d1 / determinant],
            x: y * determinant,
        }
    };
    rotation.x *= unit;
    let step = R::from_f64(4096.0);
    for (row, scale) in rotation.scales.iter_mut().enumerate() {
        while *scale != zero
            && scale.is_finite()
            && (scale.abs() >= step * step || scale.abs() <= one / (step * step))
        {
            let factor = if scale.abs() > one { step } else { one / step };
            *scale /= factor * factor;
            rotation.h[row] = rotation.h[row].map(|entry| entry * factor);
            rotation.x *= if row == 0 { factor } else { one };
        }
    }
    Ok(rotation)
}

/// `(xᵢ, yᵢ) = H·(xᵢ, yᵢ)`, for any 2×2 matrix given row after row.
pub fn rotm<S: Space, R: Real>(
    x: &mut impl AsVectorMut<S, R>,
    y: &mut impl AsVectorMut<S, R>,
    h: [[R; 2]; 2],
) -> Result<()> {
    let (mut x, mut y) = (x.view_mut(), y.view_mut());
    ensure_compatible("rotm", &x, &y)?;
    match y.space.backend().try_dispatch::<dyn Blas1<R>, _>(Operation::Rotm, |p| {
        p.rotm(x.span.reborrow(), y.span.reborrow(), h)
    })? {
        Some(()) => Ok(()),
        None => columns::rotm(&mut MatrixMut::from_column(x), &mut MatrixMut::from_column(y), h),
    }
}
