//! Factors of a matrix whose rows are equilibrated first, and what solves with them tell of its
//! condition.

use krylith_core::algorithm::{HostCrs, ThreadTeam, alloc, nearest_power_of_two};
use krylith_core::random::Stream;
use krylith_core::{Index, Real, Result, Scalar, ensure};

use super::Factorisation;
use super::host::HostFactors;
use crate::driver::ONE_DIGIT;

pub(super) struct EquilibratedFactors<T> {
    factorisation: Factorisation,
    factors: HostFactors<T>,
    /// A power of two near the largest entry of each row.
    row_sizes: Vec<f64>,
    /// Whether the factors are of the rows divided by their sizes.
    is_scaled: bool,
    /// Skeel's condition number, once it has been estimated.
    condition: Option<f64>,
    /// An element for each row. Solves work on it.
    pub(super) vector: Vec<T>,
}

/// The greater modulus of the two parts, which cannot overflow.
fn magnitude<T: Scalar>(value: T) -> f64 {
    value.re().abs().max(value.im().abs()).to_f64()
}

fn largest<T: Scalar>(x: &[T]) -> (usize, f64) {
    let sizes = x.iter().map(|&element| magnitude(element)).enumerate();
    sizes.max_by(|one, other| one.1.total_cmp(&other.1)).unwrap_or_default()
}

impl<T: Scalar> EquilibratedFactors<T> {
    /// The rows of `transpose` are the matrix's columns.
    pub(super) fn analyse<I: Index>(
        factorisation: Factorisation,
        team: &(dyn ThreadTeam + 'static),
        transpose: &HostCrs<'_, T, I>,
    ) -> Result<Self> {
        let rows = transpose.shape().1;
        Ok(Self {
            factorisation,
            factors: HostFactors::analyse(factorisation, team, transpose)?,
            row_sizes: alloc::filled(team, rows, 0.0)?,
            is_scaled: false,
            condition: None,
            vector: alloc::filled(team, rows, T::ZERO)?,
        })
    }

    /// The most entries of the factors, and the most multiplications.
    pub(super) fn cost(&self) -> [f64; 2] {
        self.factors.cost()
    }

    /// Factorises the matrix whose columns are the rows of `transpose`.
    pub(super) fn factorise<I: Index>(
        &mut self,
        team: &(dyn ThreadTeam + 'static),
        transpose: &HostCrs<'_, T, I>,
    ) -> Result<()> {
        let (rows, values) = (transpose.columns(), transpose.values());
        self.measure_rows(rows, values);
        let scale = |k: usize| T::Real::from_f64(self.row_sizes[rows[k].to_usize()].recip());
        let scaled = self
            .is_scaled
            .then(|| alloc::from_fn(team, values.len(), |k| values[k].scale(scale(k))))
            .transpose()?;
        // Each entry may have an index, and growing arrays and frontal matrices take about as much
        // again.
        let bytes = (self.cost()[0] as usize + values.len() + 4 * self.vector.len())
            .saturating_mul(2 * size_of::<T>() + size_of::<usize>());
        let name = self.factorisation.name();
        let threads = alloc::threads_with_room(team, bytes).map_err(|error| error.within(name))?;
        self.condition = None;
        self.factors.factorise(scaled.as_deref().unwrap_or(values), threads)?;
        match self.factorisation {
            Factorisation::Qr => self.ensure_independent_columns(transpose),
            _ => self.ensure_nonzero_pivots(),
        }
    }

    /// Partial pivoting compares rows, so LU needs them in like units. Cholesky's rounding does not
    /// depend on units, and weights are part of a least-squares problem.
    fn measure_rows<I: Index>(&mut self, rows: &[I], values: &[T]) {
        self.row_sizes.fill(0.0);
        for (row, &value) in rows.iter().zip(values) {
            let size = &mut self.row_sizes[row.to_usize()];
            *size = size.max(magnitude(value));
        }
        let (mut least, mut greatest) = (f64::INFINITY, 0.0f64);
        for size in &mut self.row_sizes {
            (least, greatest) = (least.min(*size), greatest.max(*size));
            *size = nearest_power_of_two::<T::Real>(*size);
        }
        // The reciprocal of a tiny pivot would overflow.
        let is_tiny = greatest < T::Real::MIN_POSITIVE.sqrt().to_f64();
        self.is_scaled =
            self.factorisation == Factorisation::Lu && (greatest > 10.0 * least || is_tiny);
    }

    /// Sets the vector to seeded random numbers times `weight`.
    fn draw(&mut self, seed: u64, weight: impl Fn(&Self, usize) -> f64) {
        for i in 0..self.vector.len() {
            let random: T = Stream::new(seed).scalar(i as u64);
            self.vector[i] = random.scale(T::Real::from_f64(weight(self, i)));
        }
    }

    /// A pivot of zero leaves an infinity or a NaN in any solution.
    fn ensure_nonzero_pivots(&mut self) -> Result<()> {
        self.draw(1, |this, i| this.row_sizes[i].min(1.0));
        self.solve();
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
    fn ensure_independent_columns<I: Index>(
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
            self.solve();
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
                self.solve();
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

    fn divide_by_row_sizes(&mut self) {
        for (element, size) in self.vector.iter_mut().zip(&self.row_sizes) {
            *element = element.scale(T::Real::from_f64(size.recip()));
        }
    }

    /// Applies `A⁻¹` to the vector. For QR, its first elements become the least-squares solution.
    pub(super) fn solve(&mut self) {
        if self.is_scaled {
            self.divide_by_row_sizes();
        }
        self.factors.solve(&mut self.vector);
    }

    /// Applies `A⁻ᴴ` to the vector.
    fn solve_adjoint(&mut self) {
        self.factors.solve_adjoint(&mut self.vector);
        if self.is_scaled {
            self.divide_by_row_sizes();
        }
    }

    /// A lower estimate of `‖ |A⁻¹|·w ‖∞` by one step of Hager's method (1984): a solve with random
    /// signs shows which row of `A⁻¹` matters most, and a solve with the adjoint gives that row.
    fn estimate(&mut self, w: impl Fn(&Self, usize) -> f64) -> f64 {
        self.draw(1, &w);
        self.solve();
        let (row, sample) = largest(&self.vector);
        self.vector.fill(T::ZERO);
        // The inverse of a matrix with tiny entries would overflow.
        let unit = self.row_sizes.iter().copied().fold(1.0, f64::min).sqrt();
        self.vector[row] = T::from_f64(unit);
        self.solve_adjoint();
        let term = |(i, z): (usize, &T)| z.abs().to_f64() * (w(self, i) / unit);
        let terms = self.vector.iter().enumerate().map(term);
        let sum: f64 = terms.sum();
        if (sum + sample).is_nan() { f64::INFINITY } else { sum.max(sample) }
    }

    /// An estimate of the condition number of the equilibrated square matrix.
    pub(super) fn condition(&mut self) -> f64 {
        let condition =
            self.condition.unwrap_or_else(|| self.estimate(|this, i| this.row_sizes[i]));
        *self.condition.insert(condition)
    }

    /// An estimate of `‖ |A⁻¹|·w ‖∞`. The condition number bounds that with no solve, which will do
    /// if the bound is at most `enough`.
    pub(super) fn amplify(&mut self, w: &[T], enough: f64) -> f64 {
        // Subnormal numbers are rounded by a fixed amount, however small they are.
        let least = T::Real::MIN_POSITIVE.to_f64() * T::Real::EPSILON.to_f64();
        let w = |i: usize| w[i].re().to_f64().max(least);
        let scaled = self.row_sizes.iter().enumerate().map(|(i, size)| w(i) / size);
        let bound = scaled.fold(0.0, f64::max) * self.condition();
        if bound <= enough { bound } else { self.estimate(|_, i| w(i)) }
    }
}
