//! Vector arithmetic.
//!
//! These rules hold on every space and provider:
//!
//! - A term whose coefficient is zero is not read, so a NaN in it does not spread. [`axpy_norms`]
//!   and [`advance`] are the exceptions.
//! - Operands must have one length, device and distribution. Otherwise nothing is written.
//! - Dot products and norms of distributed vectors are global.
//!
//! ```
//! use krylith::prelude::*;
//!
//! let space = Threads::new()?;
//! let x: Vector<_, f64> = Vector::from_slice(&space, &[3.0, 4.0])?;
//! let mut y = Vector::filled(&space, 2, 1.0)?;
//! blas1::axpby(2.0, &x, -1.0, &mut y)?;
//! assert_eq!(y.as_slice(), [5.0, 7.0]);
//! assert_eq!(blas1::dot(&x, &y)?, 43.0);
//! assert_eq!(blas1::norm2(&x)?, 5.0);
//! # Ok::<(), krylith::Error>(())
//! ```

pub mod columns;
mod elementwise;
mod rotations;
mod sums;

pub use self::elementwise::{abs, reciprocal, swap};
pub use self::rotations::{ModifiedRotation, Rotation, rot, rotg, rotm, rotmg};
pub use self::sums::{asum, iamax, sum, weighted_norm_inf, weighted_norm2};
pub use crate::backend::SquaredNorms;
use crate::backend::{Blas1, NativeOnly, Operation, Outcome, Route, Span};
pub(crate) use crate::dense::elementwise::{aligned, matching};
pub use crate::dense::elementwise::{copy, fill};
use crate::{AsVector, AsVectorMut, Element, Result, Scalar, Space, VectorMut, VectorRef, ensure};

/// How many vectors [`dots`] and [`axpys`] hand to a provider at once.
#[doc(hidden)]
pub const MAX_GROUP: usize = 8;

/// Refuses, in the name of `operation`, vectors that the functions here could not combine.
#[doc(hidden)]
pub fn ensure_compatible<S: Space, T: Element>(
    operation: &str,
    x: &impl AsVector<S, T>,
    y: &impl AsVector<S, T>,
) -> Result<()> {
    matching(operation, x.view(), y.view()).map(drop)
}

#[inline]
fn dispatch<S: Space, T: Scalar, R>(
    space: &S,
    route: impl Into<Route>,
    call: impl FnMut(&(dyn Blas1<T> + 'static)) -> Outcome<R>,
) -> Result<R> {
    space.backend().dispatch(route, call)
}

/// `xᴴy = Σ conj(xᵢ)·yᵢ`, the inner product.
///
/// # Errors
///
/// `Shape` if the lengths differ, and `Placement` if the vectors are on different devices or are
/// distributed differently.
pub fn dot<S: Space, T: Scalar>(x: &impl AsVector<S, T>, y: &impl AsVector<S, T>) -> Result<T> {
    let (x, y) = (x.view(), y.view());
    y.distribution.or(x.distribution).sum(|| {
        let x = matching("dot", x, y)?;
        dispatch(y.space, Operation::Dot, |p| p.dot(x, y.span))
    })
}

/// `xᵀy = Σ xᵢ·yᵢ`, which differs from [`dot`] only for complex vectors.
pub fn dot_unconjugated<S: Space, T: Scalar>(
    x: &impl AsVector<S, T>,
    y: &impl AsVector<S, T>,
) -> Result<T> {
    let (x, y) = (x.view(), y.view());
    y.distribution.or(x.distribution).sum(|| {
        let x = matching("dot_unconjugated", x, y)?;
        dispatch(y.space, Operation::DotUnconjugated, |p| p.dot_unconjugated(x, y.span))
    })
}

/// `results[k] = xs[k]ᴴy`, in fewer passes over `y`, and fewer messages, than separate calls.
pub fn dots<S: Space, T: Scalar>(
    xs: &[impl AsVector<S, T>],
    y: &impl AsVector<S, T>,
    results: &mut [T],
) -> Result<()> {
    let y = y.view();
    let ranks = xs.iter().fold(y.distribution, |ranks, x| ranks.or(x.view().distribution));
    ranks.local(|| local_dots(xs, y, results))?;
    y.distribution.sum_each(results)
}

fn local_dots<S: Space, T: Scalar>(
    xs: &[impl AsVector<S, T>],
    y: VectorRef<'_, S, T>,
    results: &mut [T],
) -> Result<()> {
    let (m, n) = (xs.len(), results.len());
    ensure!(m == n, Shape, "dots: there is room for {n} results of {m} vectors");
    xs.iter().try_for_each(|x| ensure_compatible("dots", x, &y))?;
    for (xs, results) in xs.chunks(MAX_GROUP).zip(results.chunks_mut(MAX_GROUP)) {
        let mut group = [y.span; MAX_GROUP];
        for (span, x) in group.iter_mut().zip(xs) {
            *span = matching("dots", x.view(), y)?;
        }
        dispatch(y.space, NativeOnly("dots"), |p| p.dots(&group[..xs.len()], y.span, results))?;
    }
    Ok(())
}

/// `Σ |xᵢ|`, where `|·|` is the modulus ([`asum`] takes `|re| + |im|` instead).
pub fn norm1<S: Space, T: Scalar>(x: &impl AsVector<S, T>) -> Result<T::Real> {
    let x = x.view();
    x.distribution.sum(|| dispatch(x.space, Operation::Norm1, |p| p.norm1(x.span)))
}

/// `√(Σ |xᵢ|²)`, correct even where the squares would overflow or underflow.
pub fn norm2<S: Space, T: Scalar>(x: &impl AsVector<S, T>) -> Result<T::Real> {
    let x = x.view();
    x.distribution.hypot(|| dispatch(x.space, Operation::Norm2, |p| p.norm2(x.span)))
}

/// `max |xᵢ|`: zero for an empty vector, and NaN if any element is.
pub fn norm_inf<S: Space, T: Scalar>(x: &impl AsVector<S, T>) -> Result<T::Real> {
    let x = x.view();
    x.distribution.max(|| dispatch(x.space, NativeOnly("norm_inf"), |p| p.norm_inf(x.span)))
}

/// `x = α·x`.
pub fn scal<S: Space, T: Scalar>(alpha: T, x: &mut impl AsVectorMut<S, T>) -> Result<()> {
    if alpha == T::ZERO {
        return fill(T::ZERO, x);
    }
    if alpha == T::ONE {
        return Ok(());
    }
    let mut x = x.view_mut();
    dispatch(x.space, Operation::Scal, |p| p.scal(alpha, x.span.reborrow()))
}

/// `y = α·x + y`.
///
/// # Errors
///
/// `Shape` if the lengths differ, and `Placement` if the vectors are on different devices or are
/// distributed differently.
pub fn axpy<S: Space, T: Scalar>(
    alpha: T,
    x: &impl AsVector<S, T>,
    y: &mut impl AsVectorMut<S, T>,
) -> Result<()> {
    let mut y = y.view_mut();
    let x = matching("axpy", x.view(), y.view())?;
    if alpha == T::ZERO {
        return Ok(());
    }
    dispatch(y.space, Operation::Axpy, |p| p.axpby(alpha, x, T::ONE, y.span.reborrow()))
}

/// `y = α·x + β·y`.
///
/// # Errors
///
/// `Shape` if the lengths differ, and `Placement` if the vectors are on different devices or are
/// distributed differently.
pub fn axpby<S: Space, T: Scalar>(
    alpha: T,
    x: &impl AsVector<S, T>,
    beta: T,
    y: &mut impl AsVectorMut<S, T>,
) -> Result<()> {
    let mut y = y.view_mut();
    let x = matching("axpby", x.view(), y.view())?;
    if alpha == T::ZERO {
        return scal(beta, &mut y);
    }
    dispatch(y.space, Operation::Axpby, |p| p.axpby(alpha, x, beta, y.span.reborrow()))
}

/// `z = α·x + β·y + γ·z`, in one pass.
pub fn update<S: Space, T: Scalar>(
    alpha: T,
    x: &impl AsVector<S, T>,
    beta: T,
    y: &impl AsVector<S, T>,
    gamma: T,
    z: &mut impl AsVectorMut<S, T>,
) -> Result<()> {
    let mut z = z.view_mut();
    let terms = [
        (alpha, matching("update", x.view(), z.view())?),
        (beta, matching("update", y.view(), z.view())?),
    ];
    if alpha == T::ZERO {
        return axpby(beta, y, gamma, &mut z);
    }
    if beta == T::ZERO {
        return axpby(alpha, x, gamma, &mut z);
    }
    dispatch(z.space, NativeOnly("update"), |p| {
        p.update(terms[0], terms[1], gamma, z.span.reborrow())
    })
}

/// `y = y + Σ alphas[k]·xs[k]`, in fewer passes over `y` than separate calls.
pub fn axpys<S: Space, T: Scalar>(
    alphas: &[T],
    xs: &[impl AsVector<S, T>],
    y: &mut impl AsVectorMut<S, T>,
) -> Result<()> {
    let (m, n) = (alphas.len(), xs.len());
    ensure!(m == n, Shape, "axpys: {m} coefficients were given for {n} vectors");
    let mut y = y.view_mut();
    xs.iter().try_for_each(|x| ensure_compatible("axpys", x, &y))?;
    for (alphas, xs) in alphas.chunks(MAX_GROUP).zip(xs.chunks(MAX_GROUP)) {
        let mut group = [(T::ZERO, Span::empty()); MAX_GROUP];
        let mut count = 0;
        for (&alpha, x) in alphas.iter().zip(xs).filter(|(alpha, _)| **alpha != T::ZERO) {
            group[count] = (alpha, matching("axpys", x.view(), y.view())?);
            count += 1;
        }
        dispatch(y.space, NativeOnly("axpys"), |p| p.axpys(&group[..count], y.span.reborrow()))?;
    }
    Ok(())
}

/// `yᵢ = wᵢ·xᵢ`, the element-wise product. `w` acts as a diagonal matrix on this rank's piece, so
/// it need not be distributed.
pub fn multiply<S: Space, T: Scalar>(
    w: &impl AsVector<S, T>,
    x: &impl AsVector<S, T>,
    y: &mut impl AsVectorMut<S, T>,
) -> Result<()> {
    let mut y = y.view_mut();
    let x = matching("multiply", x.view(), y.view())?;
    let w = aligned("multiply", w.view(), y.view())?;
    dispatch(y.space, NativeOnly("multiply"), |p| p.multiply(w, x, y.span.reborrow()))
}

/// `xᵢ = 1/xᵢ`. Returns the position of the first element that has no finite, nonzero reciprocal.
pub(crate) fn invert_elements<S: Space, T: Scalar>(
    mut x: VectorMut<'_, S, T>,
) -> Result<Option<usize>> {
    dispatch(x.space, NativeOnly("invert"), |p| p.invert(x.span.reborrow()))
}

/// `xᵢ = 1/xᵢ`. An element with no finite, nonzero reciprocal is an error that names the first
/// such, after all have been inverted. [`reciprocal`] checks nothing.
pub fn invert<S: Space, T: Scalar>(x: &mut impl AsVectorMut<S, T>) -> Result<()> {
    if let Some(i) = invert_elements(x.view_mut())? {
        crate::bail!(
            Singular,
            "invert: element {i} is zero or not finite, or its reciprocal is; elements start at 0"
        );
    }
    Ok(())
}

/// `y = α·x + y`, and the new `y`'s squared norms from the same pass.
///
/// With a diagonal preconditioner as `weights`, this gives CG both `rᴴr` and `rᴴM⁻¹r` as it updates
/// the residual. The squares can overflow, unlike in [`norm2`].
pub fn axpy_norms<S: Space, T: Scalar>(
    alpha: T,
    x: &impl AsVector<S, T>,
    y: &mut impl AsVectorMut<S, T>,
    weights: Option<VectorRef<'_, S, T>>,
) -> Result<SquaredNorms<T>> {
    let (x, mut y) = (x.view(), y.view_mut());
    let local = y.distribution.or(x.distribution).local(|| {
        let x = matching("axpy_norms", x, y.view())?;
        let weights = weights.map(|w| aligned("axpy_norms", w, y.view())).transpose()?;
        dispatch(y.space, NativeOnly("axpy_norms"), |p| {
            p.axpy_norms(alpha, x, y.span.reborrow(), weights)
        })
    })?;
    let mut sums = [T::from_real(local.plain), local.weighted];
    y.distribution.sum_each(&mut sums)?;
    Ok(SquaredNorms { plain: sums[0].re(), weighted: sums[1] })
}

/// Steps along a search direction and renews it, in one pass: `x = x + α·p`, and then
/// `pᵢ = wᵢ·zᵢ + β·pᵢ`, with `w` the `weights` or ones.
pub fn advance<S: Space, T: Scalar>(
    alpha: T,
    x: &mut impl AsVectorMut<S, T>,
    beta: T,
    p: &mut impl AsVectorMut<S, T>,
    z: &impl AsVector<S, T>,
    weights: Option<VectorRef<'_, S, T>>,
) -> Result<()> {
    let (mut x, mut p) = (x.view_mut(), p.view_mut());
    ensure_compatible("advance", &x, &p)?;
    let z = matching("advance", z.view(), p.view())?;
    let weights = weights.map(|w| aligned("advance", w, p.view())).transpose()?;
    dispatch(x.space, NativeOnly("advance"), |provider| {
        provider.advance((alpha, x.span.reborrow()), (beta, p.span.reborrow()), z, weights)
    })
}
