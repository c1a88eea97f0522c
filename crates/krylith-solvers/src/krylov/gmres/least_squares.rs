//! The small problem that picks GMRES's iterate.

use krylith_core::{Real, Reason, Scalar};

/// `√(a² + b²)`, without overflow.
fn hypot<R: Real>(a: R, b: R) -> R {
    R::from_f64(a.to_f64().hypot(b.to_f64()))
}

/// The 2-norm, without overflow.
pub(super) fn norm<T: Scalar>(column: &[T]) -> T::Real {
    column.iter().map(|h| h.abs()).fold(Scalar::ZERO, hypot)
}

/// The problem `min ‖β·e₁ − H·y‖`, kept triangular by Givens rotations as `H` grows.
#[derive(Default)]
pub(super) struct LeastSquares<T> {
    /// The triangle's columns, one after another.
    triangle: Vec<T>,
    /// Each rotation's `(c, s)`, for the unitary `[c̄ s; −s c]` with `s` real.
    rotations: Vec<(T, T)>,
    /// The rotated right-hand side. Its last element's modulus is the residual.
    rhs: Vec<T>,
}

impl<T: Scalar> LeastSquares<T> {
    pub(super) fn reset(&mut self, beta: T::Real) {
        self.triangle.clear();
        self.rotations.clear();
        self.rhs.clear();
        self.rhs.push(T::from_real(beta));
    }

    /// Appends the column `h`, with `below` under it, and returns the new residual.
    pub(super) fn push(&mut self, h: &mut [T], below: T::Real) -> Result<T::Real, Reason> {
        let size = hypot(norm(h), below);
        if !size.is_finite() {
            return Err(Reason::NotFinite);
        }
        let last = self.rotations.len();
        for (i, &(c, s)) in self.rotations.iter().enumerate() {
            (h[i], h[i + 1]) = (c.conj() * h[i] + s * h[i + 1], c * h[i + 1] - s * h[i]);
        }
        let pivot = hypot(h[last].abs(), below);
        if pivot <= T::Real::EPSILON * size {
            // The column depends on the others: the matrix is singular on this Krylov space.
            return Err(Reason::Breakdown);
        }
        let c = h[last].quotient(T::from_real(pivot));
        let s = T::from_real(below / pivot);
        h[last] = T::from_real(pivot);
        self.triangle.extend_from_slice(h);
        self.rotations.push((c, s));
        let g = self.rhs[last];
        self.rhs[last] = c.conj() * g;
        self.rhs.push(-s * g);
        Ok((s * g).abs())
    }

    /// The minimiser `y`, by back substitution. It takes the place of the right-hand side.
    pub(super) fn solve(&mut self) -> &mut [T] {
        let y = &mut self.rhs[..self.rotations.len()];
        for j in (0..y.len()).rev() {
            let column = &self.triangle[j * (j + 1) / 2..][..=j];
            let y_j = y[j].quotient(column[j]);
            y[j] = y_j;
            y[..j].iter_mut().zip(column).for_each(|(y, &r)| *y -= r * y_j);
        }
        y
    }
}
