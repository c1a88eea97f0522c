//! Vector arithmetic. The same kernels serve calls whose scalars are on the host and those whose
//! scalars stay on the device.

use krylith_core::backend::{
    Blas1, Coefficient, DeferredBlas1, Outcome, Span, SpanMut, SquaredNorms, Term,
};
use krylith_core::blas1::MAX_GROUP;
use krylith_core::{Result, Scalar, device_module};

use super::{Native, Scratch, alias};

type Group<'a, T, const N: usize> = [Span<'a, T>; N];

device_module! {
    pub(super) struct VectorKernels<T: Scalar>;
    family = "blas1";
    files = ["sums.hpp", "reduce.hpp", "pieces.hpp", "blas1.hpp"];
    constants = [];
    fn combine_1(device_scalars: Span<'_, T>, cs: [Coefficient<T>; 1], xs: Group<'_, T, 1>, gamma: Coefficient<T>, y: SpanMut<'_, T>) = "combine";
    fn combine_2(device_scalars: Span<'_, T>, cs: [Coefficient<T>; 2], xs: Group<'_, T, 2>, gamma: Coefficient<T>, y: SpanMut<'_, T>) = "combine";
    fn combine_group(device_scalars: Span<'_, T>, cs: [Coefficient<T>; MAX_GROUP], xs: Group<'_, T, MAX_GROUP>, gamma: Coefficient<T>, y: SpanMut<'_, T>) = "combine";
    fn multiply(w: Span<'_, T>, x: Span<'_, T>, y: SpanMut<'_, T>);
    fn invert(scratch: Scratch<'_>, x: SpanMut<'_, T>, remainder: SpanMut<'_, i64>);
    fn dots_1(device_scalars: Span<'_, T>, scratch: Scratch<'_>, xs: Group<'_, T, 1>, y: Span<'_, T>, conjugates: bool, results: SpanMut<'_, T>) = "dots";
    fn dots_2(device_scalars: Span<'_, T>, scratch: Scratch<'_>, xs: Group<'_, T, 2>, y: Span<'_, T>, conjugates: bool, results: SpanMut<'_, T>) = "dots";
    fn dots_group(device_scalars: Span<'_, T>, scratch: Scratch<'_>, xs: Group<'_, T, MAX_GROUP>, y: Span<'_, T>, conjugates: bool, results: SpanMut<'_, T>) = "dots";
    fn norm1(scratch: Scratch<'_>, x: Span<'_, T>, result: SpanMut<'_, T>) = "fold_moduli<Sum>";
    fn norm_inf(scratch: Scratch<'_>, x: Span<'_, T>, result: SpanMut<'_, T>) = "fold_moduli<Largest>";
    fn norm2(device_scalars: Span<'_, T>, scratch: Scratch<'_>, x: Span<'_, T>, result: SpanMut<'_, T>);
    fn axpy_norms(device_scalars: Span<'_, T>, scratch: Scratch<'_>, alpha: Coefficient<T>, x: Span<'_, T>, y: SpanMut<'_, T>, weights: Span<'_, T>, results: SpanMut<'_, T>);
    fn advance(device_scalars: Span<'_, T>, alpha: Coefficient<T>, x: SpanMut<'_, T>, beta: Coefficient<T>, p: SpanMut<'_, T>, z: Span<'_, T>, weights: Span<'_, T>);
}

/// The threads for a vector: one for every two pieces of 16 bytes, which keeps the blocks few
/// enough for the device to start them as fast as memory serves them.
fn threads<T: Scalar>(x: Span<'_, T>) -> usize {
    x.bytes().len().div_ceil(32)
}

/// `items`, filled up with `absent`.
fn padded<A: Copy, const N: usize>(mut items: impl Iterator<Item = A>, absent: A) -> [A; N] {
    std::array::from_fn(|_| items.next().unwrap_or(absent))
}

/// The device scalars, and `count` of their slots for results.
pub(super) fn with_results<'a, T: Scalar>(
    device_scalars: &'a SpanMut<'_, T>,
    first: usize,
    count: usize,
) -> (Span<'a, T>, SpanMut<'a, T>) {
    let results = device_scalars.shared().get(first..first + count).expect("core checks the slots");
    // SAFETY: a reduction stores its results after every block has read its coefficients.
    (device_scalars.shared(), unsafe { alias(results) })
}

impl Native {
    fn launch_combine<'x, T: Scalar>(
        &self,
        device_scalars: Span<'_, T>,
        terms: impl ExactSizeIterator<Item = Term<'x, T>> + Clone,
        (gamma, y): (Coefficient<T>, SpanMut<'_, T>),
    ) -> Outcome<()> {
        let launcher = self.launcher();
        let blocks = self.blocks(threads(y.shared()));
        let count = terms.len();
        let cs = terms.clone().map(|term| term.0);
        let xs = terms.map(|term| term.1);
        let zero = Coefficient::known(T::ZERO);
        let none = Span::empty();
        // SAFETY: the vectors have one length.
        Ok(unsafe {
            match count {
                0 | 1 => VectorKernels::combine_1(
                    launcher,
                    blocks,
                    device_scalars,
                    padded(cs, zero),
                    padded(xs, none),
                    gamma,
                    y,
                ),
                2 => VectorKernels::combine_2(
                    launcher,
                    blocks,
                    device_scalars,
                    padded(cs, zero),
                    padded(xs, none),
                    gamma,
                    y,
                ),
                _ => VectorKernels::combine_group(
                    launcher,
                    blocks,
                    device_scalars,
                    padded(cs, zero),
                    padded(xs, none),
                    gamma,
                    y,
                ),
            }
        }?)
    }

    fn combine_known<T: Scalar>(
        &self,
        terms: &[(T, Span<'_, T>)],
        gamma: T,
        y: SpanMut<'_, T>,
    ) -> Outcome<()> {
        let terms = terms.iter().map(|&(coefficient, x)| (Coefficient::known(coefficient), x));
        self.launch_combine(Span::empty(), terms, (Coefficient::known(gamma), y))
    }

    pub(super) fn launch_dots<T: Scalar>(
        &self,
        (device_scalars, results): (Span<'_, T>, SpanMut<'_, T>),
        xs: &[Span<'_, T>],
        y: Span<'_, T>,
        conjugates: bool,
    ) -> Result<()> {
        let launcher = self.launcher();
        let blocks = self.reducing_blocks(threads(y));
        let scratch = self.scratch();
        let count = xs.len();
        let xs = xs.iter().copied();
        let none = Span::empty();
        // SAFETY: the vectors have one length.
        unsafe {
            match count {
                1 => VectorKernels::dots_1(
                    launcher,
                    blocks,
                    device_scalars,
                    scratch,
                    padded(xs, none),
                    y,
                    conjugates,
                    results,
                ),
                2 => VectorKernels::dots_2(
                    launcher,
                    blocks,
                    device_scalars,
                    scratch,
                    padded(xs, none),
                    y,
                    conjugates,
                    results,
                ),
                _ => VectorKernels::dots_group(
                    launcher,
                    blocks,
                    device_scalars,
                    scratch,
                    padded(xs, none),
                    y,
                    conjugates,
                    results,
                ),
            }
        }
    }

    fn one_dot<T: Scalar>(&self, x: Span<'_, T>, y: Span<'_, T>, conjugates: bool) -> Outcome<T> {
        // SAFETY: the kernel stores the result.
        Ok(unsafe {
            self.fetch_one(|result| self.launch_dots((Span::empty(), result), &[x], y, conjugates))
        }?)
    }

    fn launch_norm2<T: Scalar>(
        &self,
        (device_scalars, result): (Span<'_, T>, SpanMut<'_, T>),
        x: Span<'_, T>,
    ) -> Result<()> {
        let blocks = self.reducing_blocks(threads(x));
        // SAFETY: `x` is in this stream's memory, the result has one slot, and the blocks fit the
        // scratch.
        unsafe {
            VectorKernels::norm2(self.launcher(), blocks, device_scalars, self.scratch(), x, result)
        }
    }

    fn launch_axpy_norms<T: Scalar>(
        &self,
        (device_scalars, results): (Span<'_, T>, SpanMut<'_, T>),
        (alpha, x): Term<'_, T>,
        y: SpanMut<'_, T>,
        weights: Option<Span<'_, T>>,
    ) -> Result<()> {
        let blocks = self.reducing_blocks(threads(x));
        let weights = weights.unwrap_or_else(Span::empty);
        // SAFETY: the vectors have one length.
        unsafe {
            VectorKernels::axpy_norms(
                self.launcher(),
                blocks,
                device_scalars,
                self.scratch(),
                alpha,
                x,
                y,
                weights,
                results,
            )
        }
    }
}

impl<T: Scalar> Blas1<T> for Native {
    fn dot(&self, x: Span<'_, T>, y: Span<'_, T>) -> Outcome<T> {
        self.one_dot(x, y, true)
    }

    fn dot_unconjugated(&self, x: Span<'_, T>, y: Span<'_, T>) -> Outcome<T> {
        self.one_dot(x, y, false)
    }

    fn dots(&self, xs: &[Span<'_, T>], y: Span<'_, T>, results: &mut [T]) -> Outcome<()> {
        // SAFETY: the kernel stores a result for each vector.
        Ok(unsafe {
            self.fetch(results, |results| self.launch_dots((Span::empty(), results), xs, y, true))
        }?)
    }

    fn norm1(&self, x: Span<'_, T>) -> Outcome<T::Real> {
        let launcher = self.launcher();
        let blocks = self.reducing_blocks(threads(x));
        // SAFETY: the kernel stores the result.
        Ok(unsafe {
            self.fetch_one(|result| {
                VectorKernels::norm1(launcher, blocks, self.scratch(), x, result)
            })
        }?
        .re())
    }

    fn norm2(&self, x: Span<'_, T>) -> Outcome<T::Real> {
        // SAFETY: the kernel stores the result.
        Ok(unsafe { self.fetch_one(|result| self.launch_norm2((Span::empty(), result), x)) }?.re())
    }

    fn norm_inf(&self, x: Span<'_, T>) -> Outcome<T::Real> {
        let launcher = self.launcher();
        let blocks = self.reducing_blocks(threads(x));
        // SAFETY: the kernel stores the result.
        Ok(unsafe {
            self.fetch_one(|result| {
                VectorKernels::norm_inf(launcher, blocks, self.scratch(), x, result)
            })
        }?
        .re())
    }

    fn scal(&self, alpha: T, x: SpanMut<'_, T>) -> Outcome<()> {
        self.combine_known(&[], alpha, x)
    }

    fn axpby(&self, alpha: T, x: Span<'_, T>, beta: T, y: SpanMut<'_, T>) -> Outcome<()> {
        self.combine_known(&[(alpha, x)], beta, y)
    }

    fn update(
        &self,
        x: (T, Span<'_, T>),
        y: (T, Span<'_, T>),
        gamma: T,
        z: SpanMut<'_, T>,
    ) -> Outcome<()> {
        self.combine_known(&[x, y], gamma, z)
    }

    fn axpys(&self, terms: &[(T, Span<'_, T>)], y: SpanMut<'_, T>) -> Outcome<()> {
        self.combine_known(terms, T::ONE, y)
    }

    fn multiply(&self, w: Span<'_, T>, x: Span<'_, T>, y: SpanMut<'_, T>) -> Outcome<()> {
        // SAFETY: the vectors have one length.
        Ok(unsafe { VectorKernels::multiply(self.launcher(), self.blocks(threads(x)), w, x, y) }?)
    }

    fn invert(&self, x: SpanMut<'_, T>) -> Outcome<Option<usize>> {
        let len = x.shared().len();
        let blocks = self.reducing_blocks(threads(x.shared()));
        // SAFETY: the kernel stores the result.
        let remainder = unsafe {
            self.fetch_one(|result| {
                VectorKernels::invert(self.launcher(), blocks, self.scratch(), x, result)
            })?
        };
        Ok((remainder > 0).then(|| len - remainder as usize))
    }

    fn axpy_norms(
        &self,
        alpha: T,
        x: Span<'_, T>,
        y: SpanMut<'_, T>,
        weights: Option<Span<'_, T>>,
    ) -> Outcome<SquaredNorms<T>> {
        let mut sums = [T::ZERO; 2];
        let term = (Coefficient::known(alpha), x);
        // SAFETY: the kernel stores both sums.
        unsafe {
            self.fetch(&mut sums, |sums| {
                self.launch_axpy_norms((Span::empty(), sums), term, y, weights)
            })?
        };
        Ok(SquaredNorms { plain: sums[0].re(), weighted: sums[1] })
    }

    fn advance(
        &self,
        (alpha, x): (T, SpanMut<'_, T>),
        (beta, p): (T, SpanMut<'_, T>),
        z: Span<'_, T>,
        weights: Option<Span<'_, T>>,
    ) -> Outcome<()> {
        let (x, p) = ((Coefficient::known(alpha), x), (Coefficient::known(beta), p));
        DeferredBlas1::advance(self, Span::empty(), x, p, z, weights)
    }
}

impl<T: Scalar> DeferredBlas1<T> for Native {
    fn dots(
        &self,
        device_scalars: SpanMut<'_, T>,
        xs: &[Span<'_, T>],
        y: Span<'_, T>,
        first: usize,
    ) -> Outcome<()> {
        Ok(self.launch_dots(with_results(&device_scalars, first, xs.len()), xs, y, true)?)
    }

    fn norm2(&self, device_scalars: SpanMut<'_, T>, x: Span<'_, T>, slot: usize) -> Outcome<()> {
        Ok(self.launch_norm2(with_results(&device_scalars, slot, 1), x)?)
    }

    fn combine(
        &self,
        device_scalars: Span<'_, T>,
        terms: &[Term<'_, T>],
        y: (Coefficient<T>, SpanMut<'_, T>),
    ) -> Outcome<()> {
        self.launch_combine(device_scalars, terms.iter().copied(), y)
    }

    fn axpy_norms(
        &self,
        device_scalars: SpanMut<'_, T>,
        x: Term<'_, T>,
        y: SpanMut<'_, T>,
        weights: Option<Span<'_, T>>,
        first: usize,
    ) -> Outcome<()> {
        Ok(self.launch_axpy_norms(with_results(&device_scalars, first, 2), x, y, weights)?)
    }

    fn advance(
        &self,
        device_scalars: Span<'_, T>,
        (alpha, x): (Coefficient<T>, SpanMut<'_, T>),
        (beta, p): (Coefficient<T>, SpanMut<'_, T>),
        z: Span<'_, T>,
        weights: Option<Span<'_, T>>,
    ) -> Outcome<()> {
        let blocks = self.blocks(threads(z));
        let weights = weights.unwrap_or_else(Span::empty);
        // SAFETY: the vectors have one length.
        Ok(unsafe {
            VectorKernels::advance(
                self.launcher(),
                blocks,
                device_scalars,
                alpha,
                x,
                beta,
                p,
                z,
                weights,
            )
        }?)
    }
}
