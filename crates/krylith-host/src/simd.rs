//! One SIMD register of any scalar type, on any instruction set.
//!
//! Kernels are written once over [`Pack`]. Everything here must be inlined into a [`vectorized!`]
//! block, which is compiled with the instruction set enabled. There are thousands of such copies,
//! so this file uses plain index loops: iterator adapters would add much to the time of a build.

use std::ops::{Add, Mul};

use bytemuck::{Pod, Zeroable};
pub(crate) use krylith_core::backend::{Reuse, prefetch};
use krylith_core::{Complex32, Complex64, Scalar};
use pulp::Simd;

pub(crate) const CACHE_LINE: usize = 64;

/// Evaluates an expression in a function compiled for the instruction set of `$simd`.
macro_rules! vectorized {
    ($simd:expr, $body:expr) => {
        pulp::Simd::vectorize(
            $simd,
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use vectorized;

/// Maps a scalar type to pulp's register type and instructions for it.
pub(crate) trait Lanes: Scalar {
    type Register<A: Simd>: Pod + Send + Sync;

    fn splat<A: Simd>(simd: A, value: Self) -> Self::Register<A>;
    fn plus<A: Simd>(simd: A, a: Self::Register<A>, b: Self::Register<A>) -> Self::Register<A>;
    fn times<A: Simd>(simd: A, a: Self::Register<A>, b: Self::Register<A>) -> Self::Register<A>;
    fn times_plus<A: Simd>(simd: A, abc: [Self::Register<A>; 3]) -> Self::Register<A>;
    fn conj_times_plus<A: Simd>(simd: A, abc: [Self::Register<A>; 3]) -> Self::Register<A>;
    fn total<A: Simd>(simd: A, a: Self::Register<A>) -> Self;
}

macro_rules! lanes {
    ($($type:ty: $register:ident, $splat:ident, $add:ident, $mul:ident, $fma:ident, $conj_fma:ident, $sum:ident;)*) => {$(
        impl Lanes for $type {
            type Register<A: Simd> = A::$register;

            #[inline(always)]
            fn splat<A: Simd>(simd: A, value: Self) -> A::$register {
                simd.$splat(value)
            }

            #[inline(always)]
            fn plus<A: Simd>(simd: A, a: A::$register, b: A::$register) -> A::$register {
                simd.$add(a, b)
            }

            #[inline(always)]
            fn times<A: Simd>(simd: A, a: A::$register, b: A::$register) -> A::$register {
                simd.$mul(a, b)
            }

            #[inline(always)]
            fn times_plus<A: Simd>(simd: A, [a, b, c]: [A::$register; 3]) -> A::$register {
                simd.$fma(a, b, c)
            }

            #[inline(always)]
            fn conj_times_plus<A: Simd>(simd: A, [a, b, c]: [A::$register; 3]) -> A::$register {
                simd.$conj_fma(a, b, c)
            }

            #[inline(always)]
            fn total<A: Simd>(simd: A, a: A::$register) -> Self {
                simd.$sum(a)
            }
        }
    )*};
}

lanes! {
    f32: f32s, splat_f32s, add_f32s, mul_f32s, mul_add_e_f32s, mul_add_e_f32s, reduce_sum_f32s;
    f64: f64s, splat_f64s, add_f64s, mul_f64s, mul_add_e_f64s, mul_add_e_f64s, reduce_sum_f64s;
    Complex32: c32s, splat_c32s, add_c32s, mul_e_c32s, mul_add_e_c32s, conj_mul_add_e_c32s, reduce_sum_c32s;
    Complex64: c64s, splat_c64s, add_c64s, mul_e_c64s, mul_add_e_c64s, conj_mul_add_e_c64s, reduce_sum_c64s;
}

/// [`Pack::LANES`] values of `T` in one register of instruction set `A`.
#[derive(Clone, Copy)]
pub(crate) struct Pack<A: Simd, T: Lanes>(A, T::Register<A>);

impl<A: Simd, T: Lanes> Pack<A, T> {
    pub(crate) const LANES: usize = size_of::<T::Register<A>>() / size_of::<T>();

    #[inline(always)]
    pub(crate) fn zero(simd: A) -> Self {
        Self(simd, Zeroable::zeroed())
    }

    #[inline(always)]
    pub(crate) fn splat(simd: A, value: T) -> Self {
        Self(simd, T::splat(simd, value))
    }

    /// The register `[lane(0), lane(1), …]`. Scalar loads beat the processors' gather instructions.
    #[inline(always)]
    pub(crate) fn from_fn(simd: A, mut lane: impl FnMut(usize) -> T) -> Self {
        let mut register: T::Register<A> = Zeroable::zeroed();
        for i in 0..Self::LANES {
            // SAFETY: a register is an array of that many values.
            unsafe { (&raw mut register).cast::<T>().add(i).write(lane(i)) };
        }
        Self(simd, register)
    }

    /// # Safety
    ///
    /// `source` must be valid for reading [`Self::LANES`] values.
    #[inline(always)]
    pub(crate) unsafe fn read(simd: A, source: *const T) -> Self {
        // SAFETY: the caller's promise; any bits make a valid register.
        Self(simd, unsafe { source.cast::<T::Register<A>>().read_unaligned() })
    }

    /// # Safety
    ///
    /// `target` must be valid for writing [`Self::LANES`] values.
    #[inline(always)]
    pub(crate) unsafe fn write(self, target: *mut T) {
        // SAFETY: the caller's promise.
        unsafe { target.cast::<T::Register<A>>().write_unaligned(self.1) }
    }

    #[inline(always)]
    pub(crate) fn lane(&self, i: usize) -> T {
        assert!(i < Self::LANES);
        // SAFETY: a register is an array of that many values.
        unsafe { (&raw const self.1).cast::<T>().add(i).read() }
    }

    /// `self·factor + addend`, fused where the instruction set can.
    #[inline(always)]
    pub(crate) fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(self.0, T::times_plus(self.0, [self.1, factor.1, addend.1]))
    }

    /// `conj(self)·factor + addend`.
    #[inline(always)]
    pub(crate) fn conj_mul_add(self, factor: Self, addend: Self) -> Self {
        Self(self.0, T::conj_times_plus(self.0, [self.1, factor.1, addend.1]))
    }

    /// The sum of the lanes.
    #[inline(always)]
    pub(crate) fn sum(self) -> T {
        T::total(self.0, self.1)
    }
}

impl<A: Simd, T: Lanes> Add for Pack<A, T> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0, T::plus(self.0, self.1, other.1))
    }
}

impl<A: Simd, T: Lanes> Mul for Pack<A, T> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self(self.0, T::times(self.0, self.1, other.1))
    }
}

/// Where arrays start, each of which must have `len` elements.
#[inline]
fn addresses<T, const IN: usize, const OUT: usize>(
    len: usize,
    inputs: [&[T]; IN],
    outputs: [&mut [T]; OUT],
) -> ([*const T; IN], [*mut T; OUT]) {
    let mut sources = [std::ptr::null(); IN];
    let mut targets = [std::ptr::null_mut(); OUT];
    for k in 0..IN {
        assert!(inputs[k].len() == len);
        sources[k] = inputs[k].as_ptr();
    }
    for k in 0..OUT {
        assert!(outputs[k].len() == len);
        targets[k] = outputs[k].as_mut_ptr();
    }
    (sources, targets)
}

/// Streams through equally long arrays a register at a time.
///
/// `step` gets the registers of `inputs` and `outputs` at one position, and `SUMS` running sums.
/// The outputs are stored back, and the sums' totals returned. Past the arrays' end, lanes are
/// zero.
#[inline(always)]
pub(crate) fn sweep<A: Simd, T: Lanes, const IN: usize, const OUT: usize, const SUMS: usize>(
    simd: A,
    inputs: [&[T]; IN],
    outputs: [&mut [T]; OUT],
    step: impl Fn([Pack<A, T>; IN], &mut [Pack<A, T>; OUT], &mut [Pack<A, T>; SUMS]),
) -> [T; SUMS] {
    /// Independent sums, to cover the latency of an addition.
    const UNROLL: usize = 4;
    let lanes = Pack::<A, T>::LANES;
    let len = if IN > 0 { inputs[0].len() } else { outputs[0].len() };
    let (sources, targets) = addresses(len, inputs, outputs);

    let zero = Pack::zero(simd);
    let mut sums = [[zero; SUMS]; UNROLL];
    // A macro, because a closure called from three places might not be inlined.
    macro_rules! visit {
        ($sums:expr, |$from:ident| $load:expr, |$pack:ident, $to:ident| $store:expr) => {{
            let (mut read, mut written) = ([zero; IN], [zero; OUT]);
            for k in 0..IN + OUT {
                let $from = if k < IN { sources[k] } else { targets[k - IN] };
                *if k < IN { &mut read[k] } else { &mut written[k - IN] } = $load;
            }
            step(read, &mut written, $sums);
            for k in 0..OUT {
                let ($pack, $to) = (written[k], targets[k]);
                $store;
            }
        }};
    }

    let mut at = 0;
    // SAFETY: every array has `len` elements, and each access is to positions below `len`.
    unsafe {
        while at + UNROLL * lanes <= len {
            for sums in &mut sums {
                visit!(sums, |from| Pack::read(simd, from.add(at)), |pack, to| pack
                    .write(to.add(at)));
                at += lanes;
            }
        }
        while at + lanes <= len {
            visit!(&mut sums[0], |from| Pack::read(simd, from.add(at)), |pack, to| pack
                .write(to.add(at)));
            at += lanes;
        }
        if at < len {
            visit!(
                &mut sums[1],
                |from| Pack::from_fn(simd, |i| if at + i < len {
                    *from.add(at + i)
                } else {
                    T::ZERO
                }),
                |pack, to| for i in 0..len - at {
                    *to.add(at + i) = pack.lane(i)
                }
            );
        }
    }
    let mut totals = [T::ZERO; SUMS];
    for k in 0..SUMS {
        totals[k] = ((sums[0][k] + sums[1][k]) + (sums[2][k] + sums[3][k])).sum();
    }
    totals
}

/// [`sweep`] in a function compiled for the instruction set, with its step inlined.
macro_rules! vector_sweep {
    ($simd:expr, $inputs:expr, $outputs:expr, |$read:pat_param, $written:pat_param, $sums:pat_param| $step:expr) => {
        $crate::simd::vectorized!(
            $simd,
            $crate::simd::sweep(
                $simd,
                $inputs,
                $outputs,
                #[inline(always)]
                |$read, $written, $sums| $step,
            )
        )
    };
}
pub(crate) use vector_sweep;

/// Prefetches the cache lines that a stream, now reading `count` values at `address`, needs soon.
#[inline(always)]
pub(crate) fn prefetch_stream<T>(address: *const T, count: usize) {
    const AHEAD_BYTES: usize = 2048;

    for line in 0..(count * size_of::<T>()).div_ceil(CACHE_LINE) {
        prefetch(address.wrapping_byte_add(AHEAD_BYTES + line * CACHE_LINE), Reuse::Likely);
    }
}
