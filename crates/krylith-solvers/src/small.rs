//! Dense matrices that are small enough for the host and plain loops. They need no library, so
//! multigrid and LOBPCG run wherever a kernel does.

use std::ops::{Index, IndexMut};

use krylith_core::{Real, Scalar};

/// A square matrix, column after column.
#[derive(Clone)]
pub(crate) struct Small<T> {
    pub(crate) order: usize,
    pub(crate) elements: Vec<T>,
}

impl<T> Index<[usize; 2]> for Small<T> {
    type Output = T;

    fn index(&self, [i, j]: [usize; 2]) -> &T {
        &self.elements[i + j * self.order]
    }
}

impl<T> IndexMut<[usize; 2]> for Small<T> {
    fn index_mut(&mut self, [i, j]: [usize; 2]) -> &mut T {
        &mut self.elements[i + j * self.order]
    }
}

fn size<T: Scalar>(value: T) -> f64 {
    value.re().to_f64().abs() + value.im().to_f64().abs()
}

impl<T: Scalar> Small<T> {
    pub(crate) fn zeros(order: usize) -> Self {
        Self { order, elements: vec![T::ZERO; order * order] }
    }

    pub(crate) fn column(&self, j: usize) -> &[T] {
        &self.elements[j * self.order..][..self.order]
    }

    fn swap_rows(&mut self, one: usize, other: usize) {
        self.elements.chunks_mut(self.order).for_each(|column| column.swap(one, other));
    }

    fn swap_columns(&mut self, one: usize, other: usize) {
        (0..self.order)
            .for_each(|i| self.elements.swap(i + one * self.order, i + other * self.order));
    }

    /// Inverts a matrix whose diagonal is near 1, by Gauss-Jordan elimination with complete
    /// pivoting. Once all that is left is below `negligible`, the identity stands in for that, so a
    /// semidefinite matrix gets a definite inverse. `exchanges` is room for each step's pivot.
    pub(crate) fn invert(&mut self, negligible: f64, exchanges: &mut [[usize; 2]]) {
        let n = self.order;
        for k in 0..n {
            let mut largest = negligible;
            let mut pivot = None;
            for j in k..n {
                for (i, &value) in self.column(j).iter().enumerate().skip(k) {
                    // Of near equals the diagonal's is taken, which keeps a Hermitian matrix so.
                    let weight = if i == j { 2.0 * size(value) } else { size(value) };
                    if weight > largest {
                        (largest, pivot) = (weight, Some([i, j]));
                    }
                }
            }
            let [row, column] = pivot.unwrap_or([k, k]);
            exchanges[k] = [row, column];
            self.swap_rows(k, row);
            self.swap_columns(k, column);
            let reciprocal = if pivot.is_some() { T::ONE.quotient(self[[k, k]]) } else { T::ONE };
            let (before, rest) = self.elements.split_at_mut(k * n);
            let (own, after) = rest.split_at_mut(n);
            for other in before.chunks_mut(n).chain(after.chunks_mut(n)) {
                let factor = other[k] * reciprocal;
                other
                    .iter_mut()
                    .zip(&*own)
                    .for_each(|(element, &multiplier)| *element -= multiplier * factor);
                other[k] = factor;
            }
            own.iter_mut().for_each(|element| *element *= -reciprocal);
            own[k] = reciprocal;
        }
        for (k, &[row, column]) in exchanges.iter().enumerate().rev() {
            self.swap_columns(k, row);
            self.swap_rows(k, column);
        }
    }

    /// The eigenvalues of a Hermitian matrix, rising, and its eigenvectors, by Jacobi's rotations.
    pub(crate) fn eigenpairs(mut self) -> (Vec<f64>, Self) {
        /// Convergence is quadratic, and takes fewer than ten.
        const MOST_SWEEPS: usize = 30;
        let n = self.order;
        let mut vectors = Self::zeros(self.order);
        (0..n).for_each(|i| vectors[[i, i]] = T::ONE);
        for _ in 0..MOST_SWEEPS {
            let mut has_turned = false;
            for (p, q) in (0..n).flat_map(|q| (0..q).map(move |p| (p, q))) {
                let coupling = self[[p, q]].abs().to_f64();
                let [first, second] = [p, q].map(|i| self[[i, i]].re().to_f64());
                if coupling <= T::Real::EPSILON.to_f64() * first.abs().sqrt() * second.abs().sqrt()
                    || coupling.is_nan()
                {
                    continue;
                }
                let ratio = (second - first) / (2.0 * coupling);
                let tangent = ratio.signum() / (ratio.abs() + ratio.hypot(1.0));
                let cosine = tangent.hypot(1.0).recip();
                let c = T::from_f64(cosine);
                let s =
                    self[[p, q]].quotient(T::from_f64(coupling)) * T::from_f64(tangent * cosine);
                for matrix in [&mut self, &mut vectors] {
                    for i in 0..n {
                        let (left, right) = (matrix[[i, p]], matrix[[i, q]]);
                        (matrix[[i, p]], matrix[[i, q]]) =
                            (c * left - s.conj() * right, s * left + c * right);
                    }
                }
                for j in 0..n {
                    let (upper, lower) = (self[[p, j]], self[[q, j]]);
                    (self[[p, j]], self[[q, j]]) =
                        (c * upper - s * lower, s.conj() * upper + c * lower);
                }
                (self[[p, q]], self[[q, p]], has_turned) = (T::ZERO, T::ZERO, true);
            }
            if !has_turned {
                break;
            }
        }
        let mut pairs: Vec<_> =
            (0..n).map(|i| (self[[i, i]].re().to_f64(), vectors.column(i))).collect();
        pairs.sort_by(|one, other| one.0.total_cmp(&other.0));
        let elements = pairs.iter().flat_map(|pair| pair.1).copied().collect();
        (pairs.iter().map(|pair| pair.0).collect(), Self { order: n, elements })
    }
}
