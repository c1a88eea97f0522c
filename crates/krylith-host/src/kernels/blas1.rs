//! Vector arithmetic. Each operation is one pass over its operands, block by block.

use std::ops::Range;

use krylith_core::Scalar;
use krylith_core::backend::{
    Blas1, Blocks, Disjoint, Outcome, Span, SpanMut, SquaredNorms, ThreadTeam, Work,
};
use krylith_core::blas1::MAX_GROUP;
use krylith_core::summation::{RUN, fold_runs};
use pulp::Simd;

use super::Native;
use crate::simd::{Lanes, Pack, vector_sweep};

/// What a pass does to one range of its vectors, given that part of every output. It returns its
/// sums.
type Block<'a, T, const OUT: usize, const SUMS: usize> =
    dyn Fn(Range<usize>, [&mut [T]; OUT]) -> [T; SUMS] + Sync + 'a;

impl<A: Simd> Native<A> {
    /// Calls `block` on each of the [`Blocks`] of `0..len`, and adds up its results in order.
    /// `streams` is the number of arrays that a block goes through.
    #[inline(always)]
    pub(super) fn sum_blocks<T: Lanes, const OUT: usize, const SUMS: usize>(
        &self,
        (len, streams): (usize, usize),
        outputs: [&mut [T]; OUT],
        block: &Block<'_, T, OUT, SUMS>,
    ) -> [T; SUMS] {
        // A sweep keeps four registers of sums.
        let run = 4 * Pack::<A, T>::LANES * RUN;
        // A stream of SIMD loads costs a fraction of what a sparse entry does.
        let work = Work(len * streams * size_of::<T>() / 32);
        sum_in_runs(&*self.team, [len, run], work, outputs, block)
    }
}

/// The part of [`Native::sum_blocks`] that is the same for every instruction set and every pass.
fn sum_in_runs<T: Scalar, const OUT: usize, const SUMS: usize>(
    team: &(dyn ThreadTeam + 'static),
    [len, run]: [usize; 2],
    work: Work,
    outputs: [&mut [T]; OUT],
    block: &Block<'_, T, OUT, SUMS>,
) -> [T; SUMS] {
    let blocks = Blocks::new(len);
    let outputs = outputs.map(Disjoint::new);
    let total_of = |range: Range<usize>| {
        // SAFETY: blocks do not overlap, nor do their runs, and each is visited once.
        let parts = outputs.each_ref().map(|output| unsafe { output.slice(range.clone()) });
        block(range, parts)
    };
    let add = |a: [T; SUMS], b: [T; SUMS]| std::array::from_fn(|k| a[k] + b[k]);
    let task = |number| match const { T::IS_SINGLE && SUMS > 0 } {
        true => fold_runs(blocks.range(number), run, total_of, add),
        false => total_of(blocks.range(number)),
    };
    team.reduce(blocks.count(), work, task, add).unwrap_or([T::ZERO; SUMS])
}

/// Runs `$step` over whole vectors, which it sees as registers of the same names, and returns the
/// totals of its sums. The `$coefficient`s are broadcast to registers too.
macro_rules! pass {
    (
        $native:expr, [$($coefficient:ident),*], [$($input:ident),*], [$($output:ident),*], [$($sum:ident),*]
        => $step:expr
    ) => {{
        let simd = $native.simd;
        let lengths = [$($input.len(),)* $($output.len(),)*];
        $native.sum_blocks((lengths[0], lengths.len()), [$($output),*], &|_range, outputs| {
            vector_sweep!(simd, [$(&$input[_range.clone()]),*], outputs, |[$($input),*], [$($output),*], [$($sum),*]| {
                $(let $coefficient = Pack::splat(simd, $coefficient);)*
                $step
            })
        })
    }};
}
pub(super) use pass;

impl<A: Simd, T: Lanes<Real: Lanes>> Blas1<T> for Native<A> {
    fn dot(&self, x: Span<'_, T>, y: Span<'_, T>) -> Outcome<T> {
        let (x, y) = (x.host()?, y.host()?);
        let [sum] = pass!(self, [], [x, y], [], [sum] => *sum = x.conj_mul_add(y, *sum));
        Ok(sum)
    }

    fn dot_unconjugated(&self, x: Span<'_, T>, y: Span<'_, T>) -> Outcome<T> {
        if !T::IS_COMPLEX {
            return self.dot(x, y);
        }
        let (x, y) = (x.host()?, y.host()?);
        let [sum] = pass!(self, [], [x, y], [], [sum] => *sum = x.mul_add(y, *sum));
        Ok(sum)
    }

    fn dots(&self, xs: &[Span<'_, T>], y: Span<'_, T>, results: &mut [T]) -> Outcome<()> {
        let simd = self.simd;
        let y = y.host()?;
        let mut slices = [&[][..]; MAX_GROUP];
        for (slice, x) in slices.iter_mut().zip(xs) {
            *slice = x.host()?;
        }
        // The block of `y` stays in the cache while the vectors pass by it in pairs.
        let sums = self.sum_blocks((y.len(), xs.len() + 1), [], &|range, []| {
            let mut sums = [T::ZERO; MAX_GROUP];
            for (pair, sums) in slices[..xs.len()].chunks(2).zip(sums.chunks_mut(2)) {
                let inputs = [pair[0], pair[pair.len() - 1], y].map(|x| &x[range.clone()]);
                sums.copy_from_slice(&vector_sweep!(
                    simd,
                    inputs,
                    [],
                    |[u, v, y], [], [uy, vy]| {
                        (*uy, *vy) = (u.conj_mul_add(y, *uy), v.conj_mul_add(y, *vy))
                    }
                ));
            }
            sums
        });
        results.copy_from_slice(&sums[..xs.len()]);
        Ok(())
    }

    fn norm1(&self, x: Span<'_, T>) -> Outcome<T::Real> {
        Ok(self.sum_of_moduli(x.host()?))
    }

    fn norm2(&self, x: Span<'_, T>) -> Outcome<T::Real> {
        Ok(self.euclidean_norm(bytemuck::cast_slice(x.host()?)))
    }

    fn norm_inf(&self, x: Span<'_, T>) -> Outcome<T::Real> {
        Ok(self.largest_modulus(x.host()?))
    }

    fn scal(&self, alpha: T, x: SpanMut<'_, T>) -> Outcome<()> {
        let x = x.host()?;
        pass!(self, [alpha], [], [x], [] => *x = alpha * *x);
        Ok(())
    }

    fn axpby(&self, alpha: T, x: Span<'_, T>, beta: T, y: SpanMut<'_, T>) -> Outcome<()> {
        let (x, y) = (x.host()?, y.host()?);
        if beta == T::ZERO {
            pass!(self, [alpha], [x], [y], [] => *y = alpha * x);
        } else if beta == T::ONE {
            pass!(self, [alpha], [x], [y], [] => *y = alpha.mul_add(x, *y));
        } else {
            pass!(self, [alpha, beta], [x], [y], [] => *y = alpha.mul_add(x, beta * *y));
        }
        Ok(())
    }

    fn update(
        &self,
        (alpha, x): (T, Span<'_, T>),
        (beta, y): (T, Span<'_, T>),
        gamma: T,
        z: SpanMut<'_, T>,
    ) -> Outcome<()> {
        let (x, y, z) = (x.host()?, y.host()?, z.host()?);
        if gamma == T::ZERO {
            pass!(self, [alpha, beta], [x, y], [z], [] => *z = alpha.mul_add(x, beta * y));
        } else {
            pass!(self, [alpha, beta, gamma], [x, y], [z], []
                => *z = alpha.mul_add(x, beta.mul_add(y, gamma * *z)));
        }
        Ok(())
    }

    fn axpys(&self, terms: &[(T, Span<'_, T>)], y: SpanMut<'_, T>) -> Outcome<()> {
        let simd = self.simd;
        let y = y.host()?;
        let mut group = [(T::ZERO, &[][..]); MAX_GROUP];
        for (slot, &(alpha, x)) in group.iter_mut().zip(terms) {
            *slot = (alpha, x.host()?);
        }
        let (pairs, odd) = group[..terms.len()].as_chunks::<2>();
        self.sum_blocks((y.len(), terms.len() + 1), [y], &|range, [y]| {
            for pair in pairs {
                let [alpha, beta] = pair.map(|(coefficient, _)| Pack::splat(simd, coefficient));
                let inputs = pair.map(|(_, x)| &x[range.clone()]);
                vector_sweep!(simd, inputs, [y], |[u, v], [y], []| *y =
                    beta.mul_add(v, alpha.mul_add(u, *y)));
            }
            for &(alpha, x) in odd {
                let alpha = Pack::splat(simd, alpha);
                vector_sweep!(simd, [&x[range.clone()]], [y], |[x], [y], []| *y =
                    alpha.mul_add(x, *y));
            }
            []
        });
        Ok(())
    }

    fn multiply(&self, w: Span<'_, T>, x: Span<'_, T>, y: SpanMut<'_, T>) -> Outcome<()> {
        let (w, x, y) = (w.host()?, x.host()?, y.host()?);
        pass!(self, [], [w, x], [y], [] => *y = w * x);
        Ok(())
    }

    fn invert(&self, x: SpanMut<'_, T>) -> Outcome<Option<usize>> {
        let x = x.host()?;
        let blocks = Blocks::new(x.len());
        let work = Work(x.len());
        let x = Disjoint::new(x);
        let task = |number| {
            let range = blocks.range(number);
            // SAFETY: blocks do not overlap, and each is visited once.
            let x = unsafe { x.slice(range.clone()) };
            x.iter_mut().for_each(|x| *x = T::ONE.quotient(*x));
            Some(range.start + x.iter().position(|&x| x == T::ZERO || !x.is_finite())?)
        };
        Ok(self.team.reduce(blocks.count(), work, task, Option::or).flatten())
    }

    fn axpy_norms(
        &self,
        alpha: T,
        x: Span<'_, T>,
        y: SpanMut<'_, T>,
        weights: Option<Span<'_, T>>,
    ) -> Outcome<SquaredNorms<T>> {
        let (x, y) = (x.host()?, y.host()?);
        let Some(w) = weights.map(Span::host).transpose()? else {
            let [plain] = pass!(self, [alpha], [x], [y], [plain] => {
                *y = alpha.mul_add(x, *y);
                *plain = y.conj_mul_add(*y, *plain);
            });
            return Ok(SquaredNorms { plain: plain.re(), weighted: T::from_real(plain.re()) });
        };
        let [plain, weighted] = pass!(self, [alpha], [x, w], [y], [plain, weighted] => {
            *y = alpha.mul_add(x, *y);
            *plain = y.conj_mul_add(*y, *plain);
            *weighted = y.conj_mul_add(w * *y, *weighted);
        });
        Ok(SquaredNorms { plain: plain.re(), weighted })
    }

    fn advance(
        &self,
        (alpha, x): (T, SpanMut<'_, T>),
        (beta, p): (T, SpanMut<'_, T>),
        z: Span<'_, T>,
        weights: Option<Span<'_, T>>,
    ) -> Outcome<()> {
        let (x, p, z) = (x.host()?, p.host()?, z.host()?);
        match weights.map(Span::host).transpose()? {
            None => pass!(self, [alpha, beta], [z], [x, p], []
                => (*x, *p) = (alpha.mul_add(*p, *x), beta.mul_add(*p, z))),
            Some(w) => pass!(self, [alpha, beta], [z, w], [x, p], []
                => (*x, *p) = (alpha.mul_add(*p, *x), beta.mul_add(*p, w * z))),
        };
        Ok(())
    }
}
