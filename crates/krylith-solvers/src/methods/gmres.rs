//! Restarted GMRES (Saad and Schultz, 1986), preconditioned on the right, so that it minimises the
//! residual of the system itself. When the preconditioner varies, it keeps each preconditioned vector
//! (Saad, 1993).
//!
//! The basis is built by classical Gram-Schmidt, whose inner products share their passes over memory
//! and their message. It is repeated when the vector shrinks by more than `1/√2`, which keeps the basis
//! orthogonal to working precision (Daniel, Gragg, Kaufman and Stewart, 1976).

use krylith_core::{AsVectorMut, Real, Reason, Result, Scalar, Space, Vector, blas1};

use super::{Cycle, Failure, Workspace};

/// `√(a² + b²)`, without overflow.
fn hypot<R: Real>(a: R, b: R) -> R {
    R::from_f64(a.to_f64().hypot(b.to_f64()))
}

/// The problem `min ‖β·e₁ − H·y‖`, kept triangular by Givens rotations as `H` grows.
pub(super) struct LeastSquares<T> {
    /// The triangle's columns, one after another.
    triangle: Vec<T>,
    /// Each rotation's `(c, s)`, for the unitary `[c̄ s; −s c]` with `s` real.
    rotations: Vec<(T, T)>,
    /// The rotated right-hand side. Its last element's modulus is the residual.
    rhs: Vec<T>,
    /// The column being built, and a correction to it.
    column: Vec<T>,
    correction: Vec<T>,
}

impl<T> Default for LeastSquares<T> {
    fn default() -> Self {
        Self {
            triangle: vec![],
            rotations: vec![],
            rhs: vec![],
            column: vec![],
            correction: vec![],
        }
    }
}

impl<T: Scalar> LeastSquares<T> {
    fn reset(&mut self, beta: T::Real) {
        self.triangle.clear();
        self.rotations.clear();
        self.rhs.clear();
        self.rhs.push(T::from_real(beta));
    }

    fn column_norm(&self) -> T::Real {
        self.column.iter().map(|h| h.abs()).fold(Scalar::ZERO, hypot)
    }

    /// Makes `w` orthogonal to `basis`, keeps the coefficients as the next column, and returns `‖w‖`.
    fn orthogonalise<S: Space>(
        &mut self,
        basis: &[Vector<S, T>],
        w: &mut Vector<S, T>,
    ) -> Result<T::Real> {
        self.column.clear();
        self.column.resize(basis.len(), T::ZERO);
        self.correction.resize(basis.len(), T::ZERO);
        let mut norm = Scalar::ZERO;
        for _ in 0..2 {
            blas1::dots(basis, w, &mut self.correction)?;
            for (h, correction) in self.column.iter_mut().zip(&mut self.correction) {
                *h += *correction;
                *correction = -*correction;
            }
            blas1::axpys(&self.correction, basis, w)?;
            norm = blas1::norm2(w)?;
            if norm >= self.column_norm() {
                break;
            }
        }
        Ok(norm)
    }

    /// Appends the column, with `below` under it, and returns the new residual.
    fn push(&mut self, below: T::Real) -> Result<T::Real, Reason> {
        let size = hypot(self.column_norm(), below);
        if !size.is_finite() {
            return Err(Reason::NotFinite);
        }
        let (h, last) = (&mut self.column, self.rotations.len());
        for (i, &(c, s)) in self.rotations.iter().enumerate() {
            (h[i], h[i + 1]) = (c.conj() * h[i] + s * h[i + 1], c * h[i + 1] - s * h[i]);
        }
        let pivot = hypot(h[last].abs(), below);
        if pivot <= T::Real::EPSILON * size {
            // The column depends on the others: the matrix is singular on this Krylov space.
            return Err(Reason::Breakdown);
        }
        let (c, s) = (h[last].quotient(T::from_real(pivot)), T::from_real(below / pivot));
        h[last] = T::from_real(pivot);
        self.triangle.extend_from_slice(h);
        self.rotations.push((c, s));
        let g = self.rhs[last];
        self.rhs[last] = c.conj() * g;
        self.rhs.push(-s * g);
        Ok((s * g).abs())
    }

    /// The minimiser `y`, by back substitution. It takes the place of the right-hand side.
    fn solve(&mut self) -> &mut [T] {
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

pub(super) fn cycle<S: Space, T: Scalar>(
    mut cycle: Cycle<'_, '_, '_, S, T>,
    r: &mut Vector<S, T>,
    Workspace { vectors, preconditioned, least_squares }: &mut Workspace<S, T>,
    restart: usize,
) -> Result<Failure> {
    let flexible = cycle.preconditioner.is_some_and(|m| !m.is_linear());
    let mut norm = blas1::norm2(r)?;
    least_squares.reset(norm);

    // `r` holds the next basis vector, before it is normalised.
    let mut failure = None;
    for size in 1..=restart {
        let basis = vectors.first(size, r)?;
        blas1::axpby(T::ONE.quotient(T::from_real(norm)), r, T::ZERO, &mut basis[size - 1])?;
        let kept = if flexible { size } else { usize::from(cycle.preconditioner.is_some()) };
        let z = cycle.precondition(&basis[size - 1], preconditioned.first(kept, r)?.last_mut())?;
        cycle.a.apply(z, r.view_mut())?;
        norm = least_squares.orthogonalise(basis, r)?;
        match least_squares.push(norm) {
            Ok(estimate) if cycle.record(estimate) => continue,
            Ok(_) => {}
            Err(reason) => failure = Some(reason),
        }
        break;
    }

    let y = least_squares.solve();
    if y.iter().any(|y| !y.is_finite()) {
        return Ok(Some(Reason::NotFinite));
    }
    if y.is_empty() {
        return Ok(failure);
    }
    // Summing the correction apart from `x` rounds `x` once, not once for each vector.
    let directions =
        if flexible { preconditioned.first(y.len(), r)? } else { vectors.first(y.len(), r)? };
    blas1::fill(T::ZERO, r)?;
    blas1::axpys(y, directions, r)?;
    let kept = usize::from(cycle.preconditioner.is_some() && !flexible);
    let correction = cycle.precondition(r, preconditioned.first(kept, r)?.last_mut())?;
    blas1::axpy(cycle.step(T::ONE), &correction, &mut cycle.x)?;
    Ok(failure)
}
