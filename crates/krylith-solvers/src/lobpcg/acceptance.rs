//! Whether the matrix suits LOBPCG, and whether a pair is as accurate as rounding allows.

use krylith_core::algorithm::Equilibration;
use krylith_core::random::Stream;
use krylith_core::{
    AsVector, AsVectorMut, Operator, Real, Result, Scalar, Space, Vector, VectorRef, blas1, ensure,
};

use crate::spectrum::randomise;

/// What is known of the sizes of an operator's rows.
pub(super) struct Rows<'a, S, T> {
    a: &'a dyn Operator<S, T>,
    /// Absent if the entries are not stored.
    equilibration: Option<Equilibration<S, T>>,
    /// About `‖A‖`.
    norm: f64,
    room: [Vector<S, T>; 3],
}

impl<'a, S: Space, T: Scalar> Rows<'a, S, T> {
    /// Measures `a`, and refuses it by this name if it is stored and not Hermitian.
    pub(super) fn of(
        name: &str,
        a: &'a dyn Operator<S, T>,
        model: VectorRef<'_, S, T>,
    ) -> Result<Self> {
        let mut room = [model.zeros_like()?, model.zeros_like()?, model.zeros_like()?];
        let [v, image, _] = &mut room;
        let equilibration = Equilibration::new(a, [v, image], None)?;
        let norm = match &equilibration {
            Some(rows) => rows.greatest_norm(),
            None => {
                randomise(Stream::new(1), v)?;
                a.apply(v.view(), image.view_mut())?;
                (blas1::norm2(image)? / blas1::norm2(v)?).to_f64()
            }
        };
        let mut rows = Self { a, equilibration, norm, room };
        ensure!(!rows.is_skew()?, InvalidArgument, "lobpcg: {name} is not Hermitian");
        Ok(rows)
    }

    /// Whether the entries are stored, and `uᴴ·A·v` is not `(A·u)ᴴ·v`. Here `u` is random and
    /// `v = D·w` for a random `w`. Both sums then have terms of at most 1, so no large row hides
    /// another.
    fn is_skew(&mut self) -> Result<bool> {
        let Some(rows) = &self.equilibration else { return Ok(false) };
        let [u, v, image] = &mut self.room;
        randomise(Stream::new(1), u)?;
        blas1::multiply(rows.weights(), u, v)?;
        randomise(Stream::new(2), u)?;
        self.a.apply(v.view(), image.view_mut())?;
        let one_way = blas1::dot(u, image)?;
        let size = blas1::norm2(image)?.to_f64();
        self.a.apply(u.view(), image.view_mut())?;
        let skew = (one_way - blas1::dot(image, v)?).abs().to_f64();
        Ok(skew > T::Real::EPSILON.to_f64().powf(2.0 / 3.0) * size)
    }

    /// The reciprocals of the rows' norms, if those differ so much that LOBPCG needs a
    /// preconditioner.
    pub(super) fn needed_weights(&self) -> Option<&Vector<S, T>> {
        self.equilibration.as_ref().filter(|rows| rows.is_needed()).map(Equilibration::weights)
    }

    /// Whether `r = A·x − λ·B·x`, whose norm is given, is no larger than the rounding of `A·x`.
    /// That rounding is of the terms that this very `x` gives, and each row counts in its own
    /// units.
    pub(super) fn is_rounding(
        &mut self,
        x: &Vector<S, T>,
        r: &Vector<S, T>,
        residual: f64,
    ) -> Result<bool> {
        let share = 32.0 * T::Real::EPSILON.to_f64();
        if residual > share * self.norm * blas1::norm2(x)?.to_f64() {
            return Ok(false);
        }
        let [terms, signs, room] = &mut self.room;
        let Some(rows) = &self.equilibration else {
            // Random signs keep the terms from cancelling.
            randomise(Stream::new(1), signs)?;
            blas1::multiply(signs, x, room)?;
            self.a.apply(room.view(), terms.view_mut())?;
            return Ok(residual <= 2.0 * share * blas1::norm2(terms)?.to_f64());
        };
        self.a.apply_moduli(x.view(), terms.view_mut())?;
        // A row of zeros has no terms, and an `x` that lies in such rows has an eigenvalue of zero.
        let least = T::Real::EPSILON.to_f64() * blas1::norm2(x)?.to_f64();
        Ok(rows.norm(r, room)? <= share * rows.norm(terms, room)?.max(least))
    }
}
