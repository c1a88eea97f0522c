//! Compiling a loop for each instruction set, and the few SIMD operations that a product needs.

use bytemuck::Pod;
use krylith_core::{Real, Scalar};
use pulp::Simd;

/// Evaluates an expression with the widest instruction set that the processor has. Only what is
/// inlined into it gains.
macro_rules! vectorized {
    ($body:expr) => {
        $crate::numeric::simd::dispatch(
            #[inline(always)]
            || $body,
        )
    };
}
pub(super) use vectorized;

/// The bound makes a closure `FnOnce` alone. Any other is called through a shim that is not inlined.
#[inline(always)]
pub(super) fn dispatch<R>(body: impl FnOnce() -> R) -> R {
    pulp::Arch::new().dispatch(body)
}

/// A real type with its registers. A complex product is computed as a real one.
pub(crate) trait Lanes: Real {
    type Register<S: Simd>: Pod;

    fn splat<S: Simd>(simd: S, value: Self) -> Self::Register<S>;

    /// As many of `values` as fit, and then zeros.
    fn load<S: Simd>(simd: S, values: &[Self]) -> Self::Register<S>;

    fn mul_add<S: Simd>(simd: S, abc: [Self::Register<S>; 3]) -> Self::Register<S>;
}

macro_rules! lanes {
    ($($type:ty: $register:ident, $splat:ident, $load:ident, $mul_add:ident;)*) => {$(
        impl Lanes for $type {
            type Register<S: Simd> = S::$register;

            #[inline(always)]
            fn splat<S: Simd>(simd: S, value: Self) -> S::$register {
                simd.$splat(value)
            }

            #[inline(always)]
            fn load<S: Simd>(simd: S, values: &[Self]) -> S::$register {
                simd.$load(values)
            }

            #[inline(always)]
            fn mul_add<S: Simd>(simd: S, [a, b, c]: [S::$register; 3]) -> S::$register {
                simd.$mul_add(a, b, c)
            }
        }
    )*};
}

lanes! {
    f32: f32s, splat_f32s, partial_load_f32s, mul_add_e_f32s;
    f64: f64s, splat_f64s, partial_load_f64s, mul_add_e_f64s;
}

/// `y −= factor·x`.
#[inline(always)]
pub(super) fn subtract_multiple<T: Scalar>(y: &mut [T], factor: T, x: &[T]) {
    y.iter_mut().zip(x).for_each(|(y, &x)| *y -= factor * x);
}

/// The entry across the diagonal from `value`.
#[inline(always)]
pub(super) fn mirror<T: Scalar>(conjugates: bool, value: T) -> T {
    if T::IS_COMPLEX && conjugates { value.conj() } else { value }
}
