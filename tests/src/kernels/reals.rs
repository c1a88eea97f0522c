//! Real and complex arithmetic, maths functions and random numbers.

use krylith::prelude::*;
use krylith::random::Stream;

use super::{pairs, rows_of};
use crate::reference::{epsilon, wide};

/// Whether two values have the same bits, or are both NaN.
fn is_same<T: Scalar>(a: T, b: T) -> bool {
    let bits = |x: T::Real| (!x.is_nan()).then(|| x.to_f64().to_bits());
    bits(a.re()) == bits(b.re()) && bits(a.im()) == bits(b.im())
}

/// Within what either vendor documents for any of these functions, and the host's own error.
fn is_near<T: Scalar>(actual: T, expected: T) -> bool {
    is_same(actual, expected)
        || (wide(actual) - wide(expected)).norm() <= 16.0 * epsilon::<T>() * wide(expected).norm()
}

/// Checks a table for each type: a kernel evaluates its left column on all pairs of values, and
/// plain Rust its right.
macro_rules! check {
    ($space:ident, $values:expr, $agrees:ident, [$($type:ty),*] |$a:ident, $b:ident| $rows:tt) => {{
        $({
            type T = $type;
            check!(@one $space, $values, $agrees, |$a, $b| $rows);
        })*
        Ok(())
    }};
    (@one $space:ident, $values:expr, $agrees:ident, |$a:ident, $b:ident| [$($kernel:expr $(=> $plain:expr)?,)*]) => {
        const NAMES: &[&str] = &[$(stringify!($kernel)),*];

        #[kernel]
        fn evaluate(_: usize, results: &mut [T; NAMES.len()], left: &T, right: &T) {
            let ($a, $b) = (*left, *right);
            *results = [$($kernel),*];
        }

        let [left, right] = pairs::<S, T>($space, &$values)?;
        let mut results = Matrix::zeros($space, (left.len(), NAMES.len()), Layout::RowMajor)?;
        parallel_for($space, left.len(), evaluate(&mut results, &left, &right))?;
        for ((row, $a), $b) in rows_of(&results)?.iter().zip(left.to_vec()?).zip(right.to_vec()?) {
            for ((&actual, expected), name) in row.iter().zip([$(check!(@first $($plain,)? $kernel,)),*]).zip(NAMES) {
                assert!($agrees(actual, expected), "{name} of {:?} and {:?} is {actual:?}, not {expected:?}", $a, $b);
            }
        }
    };
    (@first $first:expr, $($rest:expr,)?) => { $first };
}

fn edges<R: Real>() -> Vec<R> {
    let tiny = R::MIN_POSITIVE;
    let plain = [0.0, 0.1, 0.5, 1.0, 1.5, 2.5, 3.0, 1e10 + 0.5, f64::INFINITY].map(R::from_f64);
    let positive = plain.into_iter().chain([
        tiny,
        tiny * R::EPSILON,
        tiny / R::from_f64(3.0),
        R::MAX,
        R::ONE + R::EPSILON,
    ]);
    positive.flat_map(|x| [x, -x]).chain([R::from_f64(f64::NAN)]).collect()
}

/// Arithmetic, roots, rounding and comparisons are IEEE's, with subnormals, and nothing is fused
/// unasked.
pub fn exact_operations_have_rusts_bits<S: Space>(space: &S) -> Result<()> {
    check!(space, edges(), is_same, [f32, f64] |a, b| [
        a + b, a - b, a * b, a / b, a % b, -a, a * a - b,
        a.mul_add(a, -b), a.sqrt(), a.abs(), a.recip(), a.signum(), a.copysign(b), a.rem_euclid(b),
        a.floor(), a.ceil(), a.round(), a.round_ties_even(), a.trunc(), a.fract(), a.clamp(-1.0, 2.0),
        a.min(b) => if a == b { a } else { a.min(b) },
        a.max(b) => if a == b { a } else { a.max(b) },
        a.powi(3) => a * (a * a),
        a.powi(-2) => 1.0 / (a * a),
        T::from_f64(a.to_f64() * 0.1), T::from_bits(a.to_bits() >> 1 & 0xffff_fff0) * 0.0, T::from(7u8) * T::sqrt(a),
        T::from((a < b) as u8 + 2 * (a <= b) as u8 + 4 * (a == b) as u8 + 8 * (a != b) as u8 + 16 * (a > b) as u8),
        T::from(a.is_nan() as u8 + 2 * a.is_finite() as u8 + 4 * a.is_infinite() as u8),
    ])
}

/// Each function is the one of its name.
pub fn functions_are_within_a_few_units<S: Space>(space: &S) -> Result<()> {
    let values =
        [-40.0, -2.5, -1.0, -0.3, -0.0, 0.0, 1e-9, 0.7, 1.0, 3.0, 25.0, f64::INFINITY, f64::NAN];
    check!(
        space,
        values.map(T::from_f64),
        is_near,
        [f32, f64] | a,
        b | [
            a.sin(),
            a.cos(),
            a.tan(),
            a.asin(),
            a.acos(),
            a.atan(),
            a.atan2(b),
            a.hypot(b),
            a.cbrt(),
            a.powf(b),
            a.sinh(),
            a.cosh(),
            a.tanh(),
            a.asinh(),
            a.acosh(),
            a.atanh(),
            a.exp(),
            a.exp2(),
            a.exp_m1(),
            a.ln(),
            a.ln_1p(),
            a.log2(),
            a.log10(),
        ]
    )
}

/// Operators have the bits of num-complex, with real operands too, and functions are near its own.
pub fn complex_arithmetic_matches<S: Space>(space: &S) -> Result<()> {
    fn values<T: Scalar>(parts: &[f64]) -> Vec<T> {
        parts
            .iter()
            .flat_map(|&re| parts.iter().map(move |&im| crate::reference::scalar(re, im)))
            .collect()
    }
    let exact: Result<()> = check!(space, values(&[-0.0, 0.3, -7.0, 1e30, f64::INFINITY]), is_same, [Complex32, Complex64] |a, b| [
        a + b, a - b, a * b, a / b, -a,
        a + b.re, a - b.re, a * b.re, a / b.re, a.im + b, a.im - b, a.im * b, a.im / b, 2.0 * a,
        { let mut z = a; z *= b; z += 1.0; z.im -= b.im; z } => { let z = a * b + 1.0; T::new(z.re, z.im - b.im) },
        a.conj(), a.quotient(b), a.scale(b.im), T::from_parts(a.im(), b.re()), T::from_real(a.norm_sqr()), T::from(a.abs_squared()),
        T { re: (a == b) as u8 as _, im: (a != b) as u8 as _ }, T::new(a.is_nan() as u8 as _, a.is_finite() as u8 as _),
    ]);
    exact?;
    let infinity = f64::INFINITY;
    let special: Result<()> = check!(space, vec![Complex64::new(-infinity, infinity), Complex64::new(-infinity, -infinity)], is_same, [Complex64] |a, b| [
        a.sqrt() => T::new(f64::INFINITY, a.im),
        b.exp() => T::new(0.0, 0.0),
        T::from_real(-a.re).exp() => T::new(f64::INFINITY, 0.0),
    ]);
    special?;
    check!(space, values(&[-2.0, -0.25, 0.5, 3.0]), is_near, [Complex32, Complex64] |a, b| [
        a.exp(), a.ln(), a.sqrt(), a.sin(), a.cos(), a.sinh(), a.cosh(), a.powi(5), a.powi(-2),
        a.recip() => a.inv(),
        a.mul_add(b, a) => a * b + a,
        T::new(a.abs(), b.arg()), T::from_real(a.norm()),
        T::from_real(-a.re * a.re).sqrt() => T::new(0.0, a.re.abs()),
    ])
}

/// A kernel draws the numbers that the host does.
pub fn random_streams_are_the_hosts<S: Space>(space: &S) -> Result<()> {
    #[kernel]
    fn draw(i: usize, results: &mut [u64; 6], stream: Stream) {
        let (own, position) = (stream.fork(i as u64), u64::MAX - i as u64);
        let z: Complex32 = own.scalar(2);
        *results = [
            stream.bits(position),
            own.below(0, usize::MAX / (i + 1)) as u64,
            own.unit(1).to_bits(),
            z.im.to_bits() as u64 ^ (z.re.to_bits() as u64) << 32,
            own.scalar::<f64>(3).to_bits(),
            Stream::new(i as u64).bits(0),
        ];
    }

    let (stream, mut results) =
        (Stream::new(11), Matrix::zeros(space, (300, 6), Layout::RowMajor)?);
    parallel_for(space, 300, draw(&mut results, stream))?;
    for (row, i) in rows_of(&results)?.iter().zip(0..) {
        let own = stream.fork(i);
        let z: Complex32 = own.scalar(2);
        let expected = [
            stream.bits(u64::MAX - i),
            own.below(0, usize::MAX / (i as usize + 1)) as u64,
            own.unit(1).to_bits(),
            u64::from(z.im.to_bits()) ^ u64::from(z.re.to_bits()) << 32,
            own.scalar::<f64>(3).to_bits(),
            Stream::new(i).bits(0),
        ];
        assert_eq!(row, &expected, "{i}");
    }
    Ok(())
}
