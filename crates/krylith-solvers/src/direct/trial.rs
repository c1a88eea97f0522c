//! Judging factors by solving a system with a known random solution.

use krylith_core::algorithm::{DynSpace, Pivots, edit_on_host};
use krylith_core::random::Stream;
use krylith_core::{AsVectorMut, CrsRef, Index, Op, Real, Result, Scalar, VectorMut, blas1, spmv};
use krylith_direct::Scales;

use super::estimates::magnitude;
use super::refinement::{Room, Substitute};

pub(super) struct Trial<'a, T, I> {
    a: CrsRef<'a, DynSpace, T, I>,
    scales: &'a Scales,
    room: &'a mut Room<T>,
    substitute: Substitute<'a, T>,
    has_begun: bool,
}

/// Those of the equilibrated system, in the ∞-norm. They are infinite in place of a NaN.
struct Errors {
    backward: f64,
    forward: f64,
}

/// An element of the equilibrated system's solution.
fn solution<T: Scalar>(i: usize) -> T {
    Stream::new(0).scalar(i as u64)
}

/// The ∞-norm of the vector whose elements `each` makes from the positions and elements of `x`.
fn norm<T: Scalar>(x: VectorMut<'_, DynSpace, T>, each: impl Fn(usize, T) -> T) -> Result<f64> {
    let size = |value: T| if value.is_finite() { magnitude(value) } else { f64::INFINITY };
    edit_on_host(x, |x| x.iter().enumerate().map(|(i, &x)| size(each(i, x))).fold(0.0, f64::max))
}

impl<'a, T: Scalar, I: Index> Trial<'a, T, I> {
    pub(super) fn new(
        a: CrsRef<'a, DynSpace, T, I>,
        scales: &'a Scales,
        room: &'a mut Room<T>,
        substitute: Substitute<'a, T>,
    ) -> Self {
        Self { a, scales, room, substitute, has_begun: false }
    }

    /// Solves at the first call, and refines once at each later one.
    fn step(&mut self) -> Result<Errors> {
        let (a, Scales { rows, columns }, n) = (self.a, self.scales, self.a.rows());
        let times = |x: T, factor: f64| x.scale(T::Real::from_f64(factor));
        let (mut x, rest) = self.room.take(3 * n)?.split_at(n)?;
        let (mut b, mut r) = rest.split_at(n)?;
        if !std::mem::replace(&mut self.has_begun, true) {
            edit_on_host(x.view_mut(), |x| {
                (0..).zip(x).for_each(|(i, x)| *x = times(solution(i), columns[i]));
            })?;
            spmv(T::ONE, Op::Plain, a, &x, T::ZERO, &mut b)?;
            x.fill(T::ZERO)?;
            r.copy_from(&b)?;
        }
        (self.substitute)(false, r.view_mut())?;
        blas1::axpy(T::ONE, &r, &mut x)?;
        r.copy_from(&b)?;
        spmv(-T::ONE, Op::Plain, a, &x, T::ONE, &mut r)?;

        let forward = norm(x.view_mut(), |i, x| times(x, columns[i].recip()) - solution(i))?;
        let size = norm(x, |i, x| times(x, columns[i].recip()))?;
        let [b, r] = [b, r].map(|v| norm(v, |i, v| times(v, rows[i])));
        Ok(Errors { backward: r? / size.max(b?), forward })
    }

    /// The steps that factors in the matrix's precision need, if a few will do.
    ///
    /// The backward error must be small. Unless it is mere rounding at once, the error must be
    /// small too. The factors could otherwise be those of a regular matrix near a singular one,
    /// which no residual would show, and estimates of the condition number would be far too low.
    pub(super) fn steps(mut self, pivots: Pivots) -> Result<Option<usize>> {
        const MOST_STEPS: usize = 5;
        if pivots == Pivots::Definite {
            return Ok(Some(0));
        }
        let epsilon = T::Real::EPSILON.to_f64();
        for steps in 0..=MOST_STEPS {
            let Errors { backward, forward } = self.step()?;
            let is_stable = steps == 0 && pivots == Pivots::Unchanged && backward <= 4.0 * epsilon;
            let is_accurate = backward <= epsilon.powf(0.7) && Self::is_small(forward);
            if forward.is_finite() && (is_stable || is_accurate) {
                return Ok(Some(steps));
            }
        }
        Ok(None)
    }

    /// The steps that give single-precision factors a backward error of `ε`, if `most` will do.
    ///
    /// A random solution has little of the slowest mode, of which a user's may consist. So the steps
    /// follow from the rate at which the error falls, and not from this system's residuals. The
    /// trial goes on until the error is too small to hide a mode that does not converge.
    pub(super) fn steps_from_single(mut self, most: usize) -> Result<Option<usize>> {
        const SLOWEST_RATE: f64 = 0.25;
        let epsilon = T::Real::EPSILON.to_f64();
        let Errors { backward, mut forward } = self.step()?;
        // The first error has faster modes too, which flatter the rate.
        let mut margin = 2.0;
        loop {
            let before = std::mem::replace(&mut forward, self.step()?.forward.max(epsilon));
            if forward >= SLOWEST_RATE * before {
                return Ok(None);
            } else if Self::is_small(forward) {
                let rate = margin * forward / before;
                return Ok((1..=most).find(|&steps| backward * rate.powi(steps as i32) <= epsilon));
            }
            margin = 1.2;
        }
    }

    /// Whether an error is far below any one mode's share of a random solution.
    fn is_small(forward: f64) -> bool {
        forward <= T::Real::EPSILON.to_f64().powf(0.33)
    }
}
