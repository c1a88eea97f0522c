//! LOBPCG (Knyazev, 2001), on a basis that is kept orthonormal (Hetmaniuk and Lehoucq, 2006).

mod acceptance;

use std::fmt;

use krylith_core::algorithm::ensure_square;
use krylith_core::random::Stream;
use krylith_core::{
    AsVector, AsVectorMut, Operator, Real, Result, Scalar, Space, Vector, VectorRef, bail, blas1,
    ensure,
};

use self::acceptance::Rows;
use crate::NullSpace;
use crate::monitor::default_rtol;
use crate::small::Small;
use crate::spectrum::randomise;

/// A few of the least or the greatest eigenpairs of `A·x = λ·B·x`, where `A` is Hermitian and `B`,
/// by default the identity, is positive definite too.
///
/// It succeeds only once each `‖A·x − λ·B·x‖`, computed from scratch, is at most `rtol·|λ|·‖B·x‖`,
/// or has fallen to the rounding of that pair's own product. A stored matrix that is not Hermitian
/// is refused.
///
/// ```
/// use krylith::Lobpcg;
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:30")?;
/// let amg = Amg::new(&a)?;
/// let pairs = Lobpcg::new(3).preconditioner(&amg).solve(&a, &Vector::zeros(&space, a.rows())?)?;
/// assert!((pairs.values[0] - 8.0 * (std::f64::consts::PI / 62.0).sin().powi(2)).abs() < 1e-12);
/// # Ok::<(), krylith::Error>(())
/// ```
#[must_use]
#[doc(alias("eigsh", "eigenvalues"))]
pub struct Lobpcg<'a, S, T> {
    count: usize,
    wants_greatest: bool,
    rtol: Option<f64>,
    max_iterations: usize,
    mass: Option<&'a dyn Operator<S, T>>,
    preconditioner: Option<&'a dyn Operator<S, T>>,
    null_space: Option<&'a NullSpace<S, T>>,
    guesses: &'a [Vector<S, T>],
}

/// What [`Lobpcg`] has found, from the end of the spectrum inwards.
#[derive(Debug)]
#[non_exhaustive]
pub struct Eigenpairs<S: Space, T: Scalar> {
    /// The eigenvalues.
    pub values: Vec<f64>,
    /// The eigenvectors, orthonormal in the inner product of `B`.
    pub vectors: Vec<Vector<S, T>>,
    /// Each `‖A·x − λ·B·x‖`.
    pub residuals: Vec<f64>,
    /// The number of iterations.
    pub iterations: usize,
}

/// Vectors, and their images under `A` and under `B`. Without a `B` the last list is empty.
struct Basis<S, T>([Vec<Vector<S, T>>; 3]);

impl<S: Space, T: Scalar> Basis<S, T> {
    fn len(&self) -> usize {
        self.0[0].len()
    }

    fn weighted(&self) -> &[Vector<S, T>] {
        if self.0[2].is_empty() { &self.0[0] } else { &self.0[2] }
    }

    /// Replaces the basis by one combination of it for each column. The old vectors become spares.
    fn combine(&mut self, columns: &[Vec<T>], spares: &mut Vec<Vector<S, T>>) -> Result<()> {
        for old in self.0.iter_mut().filter(|list| !list.is_empty()) {
            let mut new = Vec::new();
            for coefficients in columns {
                let sum = new.push_mut(spares.pop().map_or_else(|| old[0].zeros_like(), Ok)?);
                blas1::fill(T::ZERO, sum).and_then(|()| blas1::axpys(coefficients, old, sum))?;
            }
            spares.append(&mut std::mem::replace(old, new));
        }
        Ok(())
    }

    /// The Ritz values and vectors, rising.
    fn project(&self) -> Result<(Vec<f64>, Small<T>)> {
        let mut gram = Small::zeros(self.len());
        for (j, image) in self.0[1].iter().enumerate() {
            blas1::dots(&self.0[0][..=j], image, &mut gram.elements[j * self.len()..][..=j])?;
            (0..j).for_each(|i| gram[[j, i]] = gram[[i, j]].conj());
        }
        Ok(gram.eigenpairs())
    }
}

/// Appends the part of `new` that is orthogonal to the orthonormal `columns`, unless next to
/// nothing is left of it.
fn extend_small<T: Scalar>(columns: &mut Vec<Vec<T>>, mut new: Vec<T>) {
    let norm = |v: &[T]| v.iter().map(|element| element.abs_squared()).sum::<T::Real>().sqrt();
    let given = norm(&new);
    for column in columns.iter().chain(columns.iter()) {
        let part: T = column.iter().zip(&new).map(|(c, &v)| c.conj() * v).sum();
        new.iter_mut().zip(column).for_each(|(v, &c)| *v -= part * c);
    }
    let left = norm(&new);
    if left > T::Real::EPSILON.sqrt() * given {
        columns.push(new.into_iter().map(|element| element.quotient(T::from_real(left))).collect());
    }
}

impl<'a, S: Space, T: Scalar> Lobpcg<'a, S, T> {
    /// Seeks the `count` least eigenvalues.
    pub fn new(count: usize) -> Self {
        Self {
            count,
            wants_greatest: false,
            rtol: None,
            max_iterations: 1000,
            mass: None,
            preconditioner: None,
            null_space: None,
            guesses: &[],
        }
    }

    /// Seeks the greatest instead.
    pub fn greatest(self) -> Self {
        Self { wants_greatest: true, ..self }
    }

    /// Sets the tolerance. The default is 1e-8, or 3e-4 in single precision. An eigenvalue's error
    /// goes with the square of its residual.
    pub fn rtol(self, rtol: f64) -> Self {
        Self { rtol: Some(rtol), ..self }
    }

    /// Fails after `limit` iterations. The default is 1,000.
    pub fn max_iterations(self, limit: usize) -> Self {
        Self { max_iterations: limit, ..self }
    }

    /// Sets `B`.
    pub fn mass(self, b: &'a impl Operator<S, T>) -> Self {
        Self { mass: Some(b), ..self }
    }

    /// Preconditions with a positive definite operator. For the least eigenvalues it approximates
    /// `A⁻¹`, and by default the rows of a stored matrix are equilibrated if they differ much.
    pub fn preconditioner(self, preconditioner: &'a impl Operator<S, T>) -> Self {
        Self { preconditioner: Some(preconditioner), ..self }
    }

    /// Seeks only among the vectors that are orthogonal to these, in the inner product of `B`. They
    /// may be any eigenvectors that are known.
    pub fn null_space(self, null_space: &'a NullSpace<S, T>) -> Self {
        Self { null_space: Some(null_space), ..self }
    }

    /// Starts from these vectors. Seeded random ones make up the number.
    pub fn starting_from(self, guesses: &'a [Vector<S, T>]) -> Self {
        Self { guesses, ..self }
    }

    /// Appends the part of `v` that is orthogonal to both bases, unless next to nothing is left of
    /// it.
    fn extend(
        &self,
        a: &dyn Operator<S, T>,
        (basis, fixed): (&mut Basis<S, T>, &Basis<S, T>),
        mut v: Vector<S, T>,
        spares: &mut Vec<Vector<S, T>>,
    ) -> Result<()> {
        let given = blas1::norm2(&v)?;
        ensure!(given.is_finite(), NotConverged, "lobpcg met a NaN or an infinity");
        blas1::scal(
            T::from_f64(given.to_f64().max(T::Real::MIN_POSITIVE.to_f64()).recip()),
            &mut v,
        )?;
        // Twice is enough.
        for _ in 0..2 {
            for others in [fixed, basis] {
                let mut parts = vec![T::ZERO; others.len()];
                blas1::dots(others.weighted(), &v, &mut parts)?;
                parts.iter_mut().for_each(|part| *part = -*part);
                blas1::axpys(&parts, &others.0[0], &mut v)?;
            }
        }
        let left = blas1::norm2(&v)?.to_f64();
        if left <= 100.0 * T::Real::EPSILON.to_f64() {
            spares.push(v);
            return Ok(());
        }
        let mut image = |operator: &dyn Operator<S, T>, v: &Vector<S, T>| {
            let mut image = spares.pop().map_or_else(|| v.zeros_like(), Ok)?;
            operator.apply(v.view(), image.view_mut()).map(|()| image)
        };
        blas1::scal(T::from_f64(left.recip()), &mut v)?;
        if let Some(mass) = self.mass {
            let mut weighted = image(mass, &v)?;
            let square = blas1::dot(&v, &weighted)?.re().to_f64();
            ensure!(square > 0.0, InvalidArgument, "lobpcg: B is not positive definite");
            [&mut v, &mut weighted]
                .into_iter()
                .try_for_each(|x| blas1::scal(T::from_f64(square.sqrt().recip()), x))?;
            basis.0[2].push(weighted);
        }
        basis.0[1].push(image(a, &v)?);
        basis.0[0].push(v);
        Ok(())
    }

    /// Finds the eigenpairs. `model` is any vector that `a` takes: it gives the space and the
    /// distribution, and is not read.
    ///
    /// # Errors
    ///
    /// `NotConverged` if the eigenpairs are not found within the iteration limit. `InvalidArgument`
    /// if a stored matrix is not Hermitian, or `B` is not positive definite. `Shape` if the
    /// dimensions do not match.
    pub fn solve(
        &self,
        a: &(impl Operator<S, T> + ?Sized),
        model: &impl AsVector<S, T>,
    ) -> Result<Eigenpairs<S, T>> {
        /// The images are combined along with their vectors, and so drift. They are computed afresh
        /// this often.
        const FRESH_EVERY: usize = 32;
        let a = &a as &dyn Operator<S, T>;
        let model = model.view();
        let count = self.count;
        let rtol = self.rtol.unwrap_or(default_rtol::<T::Real>());
        ensure_square("lobpcg", a.shape())?;
        for (name, operator) in
            [("the matrix", Some(a)), ("B", self.mass), ("the preconditioner", self.preconditioner)]
        {
            let len = model.len();
            let (m, n) = operator.map_or(a.shape(), Operator::shape);
            ensure!(
                (m, n) == (len, len),
                Shape,
                "lobpcg: {name} is {m}×{n}, but the vectors have length {len}"
            );
        }
        ensure!(
            rtol >= 0.0 && rtol.is_finite(),
            InvalidArgument,
            "rtol must be finite and not negative, but is {rtol}"
        );

        let mut rows = Rows::of("the matrix", a, model)?;
        self.mass.map(|mass| Rows::of("B", mass, model)).transpose()?;
        let weights = rows.needed_weights().filter(|_| !self.wants_greatest);
        let weights = weights.map(Vector::try_clone).transpose()?;
        let scaling = weights.as_ref().map(|weights| {
            krylith_core::from_fn(a.shape(), |x: VectorRef<'_, S, T>, mut y| {
                blas1::multiply(weights, &x, &mut y)
            })
        });
        let preconditioner =
            self.preconditioner.or(scaling.as_ref().map(|m| m as &dyn Operator<S, T>));

        let empty = || Basis::<S, T>(Default::default());
        let mut spares = Vec::new();
        let (mut fixed, mut basis) = (empty(), empty());
        for known in self.null_space.map_or(&[][..], NullSpace::basis) {
            self.extend(a, (&mut fixed, &empty()), known.try_clone()?, &mut spares)?;
        }
        for guess in self.guesses {
            self.extend(a, (&mut basis, &fixed), guess.try_clone()?, &mut spares)?;
        }
        // One more than is wanted keeps a close neighbour of the last from slowing it.
        for seed in basis.len()..=count {
            let before = basis.len();
            let mut random = model.zeros_like()?;
            randomise(Stream::new(seed as u64), &mut random)?;
            // Where large rows hold some unknowns near zero, only a preconditioned vector is small
            // enough there to leave any digit of the rest.
            if let Some(preconditioner) = preconditioner.filter(|_| !self.wants_greatest) {
                let mut smooth = model.zeros_like()?;
                preconditioner.apply(random.view(), smooth.view_mut())?;
                self.extend(a, (&mut basis, &fixed), smooth, &mut spares)?;
            }
            if basis.len() == before {
                self.extend(a, (&mut basis, &fixed), random, &mut spares)?;
            }
            if basis.len() == before {
                break;
            }
        }
        let width = basis.len();
        ensure!(
            count <= width,
            InvalidArgument,
            "lobpcg: {count} eigenpairs were asked for, and there are {width}"
        );

        let mut iterations = 0;
        let mut is_fresh = true;
        loop {
            let (mut values, ritz) = basis.project()?;
            let order: Vec<_> = (0..width)
                .map(|k| if self.wants_greatest { basis.len() - 1 - k } else { k })
                .collect();
            values = order.iter().map(|&k| values[k]).collect();
            let mut columns: Vec<_> = order.iter().map(|&k| ritz.column(k).to_vec()).collect();
            // The next directions are the parts of the new vectors that lie outside the old ones.
            for k in (0..width).filter(|_| basis.len() > width) {
                let mut direction = columns[k].clone();
                direction[..width].fill(T::ZERO);
                extend_small(&mut columns, direction);
            }
            basis.combine(&columns, &mut spares)?;

            let (mut residuals, mut unsettled) = (Vec::new(), Vec::new());
            for (k, &value) in values.iter().enumerate() {
                let mut r = spares.pop().map_or_else(|| model.zeros_like(), Ok)?;
                let weighted = &basis.weighted()[k];
                blas1::update(
                    T::ONE,
                    &basis.0[1][k],
                    T::from_f64(-value),
                    weighted,
                    T::ZERO,
                    &mut r,
                )?;
                let norm = *residuals.push_mut(blas1::norm2(&r)?.to_f64());
                let is_settled = norm <= rtol * value.abs() * blas1::norm2(weighted)?.to_f64()
                    || rows.is_rounding(&basis.0[0][k], &r, norm)?;
                match is_settled {
                    true => spares.push(r),
                    false => unsettled.push((k, r)),
                }
            }
            let first_unsettled = unsettled.first().map_or(width, |first| first.0);
            let vectors = &mut basis.0[0];
            if first_unsettled >= count && is_fresh {
                (values, residuals) = (values[..count].to_vec(), residuals[..count].to_vec());
                return Ok(Eigenpairs {
                    values,
                    vectors: vectors.drain(..count).collect(),
                    residuals,
                    iterations,
                });
            }
            if first_unsettled < count && iterations >= self.max_iterations {
                let value = values[first_unsettled];
                let residual = residuals[first_unsettled];
                bail!(
                    NotConverged,
                    "lobpcg reached its limit of {iterations} iterations with {first_unsettled} of {count} eigenpairs; the next is near {value:e}, with a residual of {residual:.2e}"
                );
            }
            is_fresh = first_unsettled >= count;
            iterations += usize::from(!is_fresh);
            if is_fresh || iterations.is_multiple_of(FRESH_EVERY) {
                let [mut vectors, images, weighted] = std::mem::replace(&mut basis, empty()).0;
                spares.extend(
                    images
                        .into_iter()
                        .chain(weighted)
                        .chain(vectors.drain(if is_fresh { width } else { vectors.len() }..)),
                );
                vectors
                    .into_iter()
                    .try_for_each(|v| self.extend(a, (&mut basis, &fixed), v, &mut spares))?;
                ensure!(
                    basis.len() >= width,
                    NotConverged,
                    "lobpcg: the basis has become linearly dependent"
                );
            }
            for (_, mut r) in unsettled.into_iter().filter(|_| !is_fresh) {
                if let Some(preconditioner) = preconditioner {
                    let mut w = spares.pop().map_or_else(|| model.zeros_like(), Ok)?;
                    preconditioner.apply(r.view(), w.view_mut())?;
                    spares.push(std::mem::replace(&mut r, w));
                }
                self.extend(a, (&mut basis, &fixed), r, &mut spares)?;
            }
        }
    }
}

impl<S, T> fmt::Debug for Lobpcg<'_, S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lobpcg")
            .field("count", &self.count)
            .field("rtol", &self.rtol)
            .finish_non_exhaustive()
    }
}
