//! What solves with the factors tell of a matrix's rank and condition.

use krylith_core::algorithm::{HostCrs, alloc};
use krylith_core::random::Stream;
use krylith_core::{Index, Op, Real, Result, Scalar, ensure};

use super::any_factors::AnyFactors;
use crate::driver::ONE_DIGIT;

/// The greater modulus of the two parts, which cannot overflow.
pub(super) fn magnitude<T: Scalar>(value: T) -> f64 {
    value.re().abs().max(value.im().abs()).to_f64()
}

fn largest<T: Scalar>(x: &[T]) -> (usize, f64) {
    let sizes = x.iter().map(|&element| magnitude(element)).enumerate();
    sizes.max_by(|one, other| one.1.total_cmp(&other.1)).unwrap_or_default()
}

impl<T: Scalar, I: Index> AnyFactors<T, I> {
    /// Sets the vector to seeded random numbers times `weight`.
    fn draw(&mut self, seed: u64, weight: impl Fn(&Self, usize) -> f64) {
        for i in 0..self.vector.len() {
            let random: T = Stream::new(seed).scalar(i as u64);
            self.vector[i] = random.scale(T::Real::from_f64(weight(self, i)));
        }
    }

    /// A pivot of zero leaves an infinity or a NaN in any solution.
    pub(super) fn ensure_nonzero_pivots(&mut self) -> Result<()> {
        self.draw(1, |this, i| this.row_sizes[i].min(1.0));
        self.solve_vector(Op::Plain)?;
        ensure!(
            self.vector.iter().all(|element| element.is_finite()),
            Singular,
            "{}: the matrix is singular, since a pivot is zero",
            self.factorisation
        );
        Ok(())
    }

    /// The solution `y` for a random right-hand side lies along the least singular vector, and is
    /// about as large as the reciprocal of that singular value. The columns are dependent if that
    /// value is near `ε`, or if the factors cannot recover `y` from `A·y`.
    pub(super) fn ensure_independent_columns(
        &mut self,
        transpose: &HostCrs<'_, T, I>,
    ) -> Result<()> {
        const SAMPLES: u64 = 3;
        let epsilon = T::Real::EPSILON.to_f64();
        let column_norm = |j: usize| {
            transpose.row(j).iter().map(|(_, value)| value.abs().to_f64()).fold(0.0, f64::hypot)
        };
        let norms = alloc::collected((0..transpose.shape().0).map(column_norm))?;
        let scaled_norm = |x: &[T]| {
            x.iter()
                .zip(&norms)
                .map(|(x, norm)| (x.abs().to_f64() * norm).powi(2))
                .sum::<f64>()
                .sqrt()
        };
        for seed in 0..SAMPLES {
            self.draw(seed, |_, _| 1.0);
            self.solve_vector(Op::Plain)?;
            let size = scaled_norm(&self.vector);
            let mut is_independent = size * epsilon < 0.25;
            if is_independent && size * epsilon.cbrt() > 1.0 {
                let y = alloc::collected(self.vector[..norms.len()].iter().copied())?;
                self.vector.fill(T::ZERO);
                for (j, &element) in y.iter().enumerate() {
                    transpose
                        .row(j)
                        .iter()
                        .for_each(|(i, value)| self.vector[i] += value * element);
                }
                self.solve_vector(Op::Plain)?;
                self.vector.iter_mut().zip(y).for_each(|(found, given)| *found -= given);
                is_independent = scaled_norm(&self.vector) <= ONE_DIGIT * size;
            }
            ensure!(
                is_independent,
                Singular,
                "qr: the matrix is singular, since its columns are dependent to working precision"
            );
        }
        Ok(())
    }

    /// A lower estimate of `‖ |A⁻¹|·w ‖∞` by one step of Hager's method (1984): a solve with random
    /// signs shows which row of `A⁻¹` matters most, and a solve with the adjoint gives that row.
    fn estimate(&mut self, w: impl Fn(&Self, usize) -> f64) -> Result<f64> {
        self.draw(1, &w);
        self.solve_vector(Op::Plain)?;
        let (row, sample) = largest(&self.vector);
        self.vector.fill(T::ZERO);
        // The inverse of a matrix with tiny entries would overflow.
        let unit = self.row_sizes.iter().copied().fold(1.0, f64::min).sqrt();
        self.vector[row] = T::from_f64(unit);
        self.solve_vector(Op::Adjoint)?;
        let term = |(i, z): (usize, &T)| z.abs().to_f64() * (w(self, i) / unit);
        let terms = self.vector.iter().enumerate().map(term);
        let sum: f64 = terms.sum();
        Ok(if (sum + sample).is_nan() { f64::INFINITY } else { sum.max(sample) })
    }

    /// An estimate of the condition number of the equilibrated square matrix.
    pub(super) fn condition(&mut self) -> Result<f64> {
        let condition =
            self.condition.map_or_else(|| self.estimate(|this, i| this.row_sizes[i]), Ok)?;
        Ok(*self.condition.insert(condition))
    }

    /// An estimate of `‖ |A⁻¹|·w ‖∞`. The condition number bounds that with no solve, which will do
    /// if the bound is at most `enough`.
    pub(super) fn amplify(&mut self, w: &[T], enough: f64) -> Result<f64> {
        // Subnormal numbers are rounded by a fixed amount, however small they are.
        let least = T::Real::MIN_POSITIVE.to_f64() * T::Real::EPSILON.to_f64();
        let w = |i: usize| w[i].re().to_f64().max(least);
        let scaled = self.row_sizes.iter().enumerate().map(|(i, size)| w(i) / size);
        let bound = scaled.fold(0.0, f64::max) * self.condition()?;
        if bound <= enough { Ok(bound) } else { self.estimate(|_, i| w(i)) }
    }
}
