//! All that depends on the values. This file refines the solves, and decides how often.

mod block;
mod factorise;
mod factors;
mod pivots;
mod product;
mod simd;
mod substitute;
mod triangle;

use std::sync::Arc;

use krylith_core::algorithm::alloc;
use krylith_core::random::Stream;
use krylith_core::{Op, Real, Result, Scalar};

use self::factors::Supernodal;
use self::simd::Lanes;
use crate::scaling::size;
use crate::{Factors, Form, Pattern, Structure, Team};

/// Factors whose solves take a fixed number of steps of refinement, and so are linear maps.
struct Refined<T: Scalar> {
    factors: Supernodal<T>,
    steps: usize,
    /// The matrix, if there are steps.
    values: Vec<T>,
    /// A right-hand side, a trial solution and a residual. A definite form has none.
    vectors: [Vec<T>; 3],
}

pub(crate) fn boxed<T: Scalar<Real: Lanes>>(
    team: &Team,
    form: Form,
    pattern: Arc<Pattern>,
    structure: Structure,
) -> Result<Box<dyn Factors<T>>> {
    let len = if form == Form::Definite { 0 } else { pattern.rows() };
    let zeros = || alloc::filled(team, len, T::ZERO);
    let factors = Supernodal::new(team, form, pattern, structure)?;
    Ok(Box::new(Refined {
        factors,
        steps: 0,
        values: Vec::new(),
        vectors: [zeros()?, zeros()?, zeros()?],
    }))
}

/// `r −= A·x`, or for the general form `r −= Aᵀ·x` if it `transposes`.
fn subtract_product<T: Scalar>(
    team: &Team,
    (factors, values): (&Supernodal<T>, &[T]),
    transposes: bool,
    x: &[T],
    r: &mut [T],
) {
    team.for_blocks(r, |first, r| {
        for (i, r) in (first..).zip(r) {
            *r -= match factors.by_columns.as_ref().filter(|_| transposes) {
                Some(columns) => {
                    let entries = columns.pattern.row_with(i, &columns.places);
                    entries.map(|(j, place)| values[place] * x[j]).sum::<T>()
                }
                None => factors.pattern.row_with(i, values).map(|(j, value)| value * x[j]).sum(),
            };
        }
    });
}

/// The ∞-norm of a vector with these elements. It is infinite if one is a NaN.
fn norm<T: Scalar>(elements: impl Iterator<Item = T>) -> f64 {
    let finite_size =
        |value: T| if value.is_finite() { size(value).to_f64() } else { f64::INFINITY };
    elements.map(finite_size).fold(0.0, f64::max)
}

impl<T: Scalar<Real: Lanes>> Refined<T> {
    /// Factorises. Returns the steps of refinement that the factors need, if they are of use.
    fn attempt(&mut self, team: &Team, values: &[T], may_replace: bool) -> Result<Option<usize>> {
        Ok(match self.factors.factorise(team, values, may_replace)? {
            true if self.factors.is_definite() => Some(0),
            true => self.needed_steps(team, values),
            false => None,
        })
    }

    /// The steps that solve a system with a known random solution, if a few do.
    ///
    /// The backward error must be small. Unless it is mere rounding at once, the error must be
    /// small too. The factors could otherwise be those of a regular matrix near a singular one,
    /// which no residual would show, and estimates of the condition number would be far too low.
    fn needed_steps(&mut self, team: &Team, values: &[T]) -> Option<usize> {
        const MOST_STEPS: usize = 5;
        let epsilon = T::Real::EPSILON.to_f64();
        let Self { factors, vectors: [b, x, r], .. } = self;
        let random = |i: usize| Stream::new(0).scalar::<T>(i as u64);
        (0..).zip(&mut *x).for_each(|(i, x)| *x = -random(i).scale(factors.scales.columns[i]));
        b.fill(T::ZERO);
        subtract_product(team, (factors, values), false, x, b);
        x.fill(T::ZERO);
        r.copy_from_slice(b);
        (0..=MOST_STEPS).find(|&steps| {
            factors.solve(team, false, r);
            x.iter_mut().zip(&*r).for_each(|(x, &correction)| *x += correction);
            r.copy_from_slice(b);
            subtract_product(team, (factors, values), false, x, r);
            let scales = &factors.scales;
            let scaled =
                || x.iter().zip(&scales.columns).map(|(x, scale)| x.scale(T::Real::ONE / *scale));
            let in_scaled_rows =
                |v: &[T]| norm(v.iter().zip(&scales.rows).map(|(v, &scale)| v.scale(scale)));
            let backward = in_scaled_rows(r) / norm(scaled()).max(in_scaled_rows(b));
            let error = norm((0..).zip(scaled()).map(|(i, x)| x - random(i)));
            let is_stable = steps == 0 && !factors.has_replaced && backward <= 4.0 * epsilon;
            error.is_finite()
                && (is_stable || backward <= epsilon.powf(0.7) && error <= epsilon.powf(0.33))
        })
    }
}

impl<T: Scalar<Real: Lanes>> Factors<T> for Refined<T> {
    fn factorise(&mut self, team: &Team, form: Form, values: &[T]) -> Result<bool> {
        self.factors.form = form;
        let mut steps = self.attempt(team, values, true)?;
        // The tiny pivots of an ill-conditioned matrix may be right.
        if steps.is_none() && self.factors.has_replaced {
            steps = self.attempt(team, values, false)?;
        }
        let Some(steps) = steps else { return Ok(false) };
        self.steps = steps;
        self.values.clear();
        if steps > 0 {
            alloc::reserve_exact(&mut self.values, values.len())?;
            self.values.extend_from_slice(values);
        }
        Ok(true)
    }

    fn solve(&mut self, team: &Team, op: Op, x: &mut [T]) {
        let Self { factors, steps, values, vectors: [b, _, r] } = self;
        let is_transposed = op.transposes();
        let is_conjugated = matches!(op, Op::Conjugate | Op::Adjoint);
        let (transposes, conjugates) = match factors.form {
            Form::General => (is_transposed, is_conjugated),
            Form::Symmetric => (false, is_conjugated),
            Form::Definite | Form::Hermitian => (false, is_conjugated != is_transposed),
        };
        let conjugate = |x: &mut [T]| {
            if T::IS_COMPLEX && conjugates {
                x.iter_mut().for_each(|x| *x = x.conj());
            }
        };
        conjugate(x);
        let pattern = Arc::clone(&factors.pattern);
        if let Some(order) = pattern.row_order().filter(|_| !transposes) {
            r.copy_from_slice(x);
            x.iter_mut().zip(order).for_each(|(x, &old)| *x = r[old as usize]);
        }
        if *steps > 0 {
            b.copy_from_slice(x);
        }
        factors.solve(team, transposes, x);
        for _ in 0..*steps {
            r.copy_from_slice(b);
            subtract_product(team, (factors, values), transposes, x, r);
            factors.solve(team, transposes, r);
            x.iter_mut().zip(&*r).for_each(|(x, &correction)| *x += correction);
        }
        if let Some(order) = pattern.row_order().filter(|_| transposes) {
            r.copy_from_slice(x);
            r.iter().zip(order).for_each(|(&element, &old)| x[old as usize] = element);
        }
        conjugate(x);
    }

    fn negative_eigenvalues(&self) -> usize {
        self.factors.negative_eigenvalues()
    }

    fn log_determinant(&self) -> Option<(T, f64)> {
        (!self.factors.has_replaced).then(|| self.factors.log_determinant())
    }
}
