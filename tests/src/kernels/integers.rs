//! Integer operators, methods, casts and literals, at their edges.

use krylith::prelude::*;

use super::{pairs, rows_of};

/// Words whose low bits are the edges of every width.
fn edges() -> Vec<u64> {
    let powers = [0, 1, 3, 5, 6, 7, 8, 15, 16, 24, 31, 32, 53, 63].map(|shift| 1u64 << shift);
    let near = powers.into_iter().flat_map(|power| [power - 1, power, power + 1]);
    let mut words: Vec<_> =
        near.chain([u64::MAX, u64::MAX - 1, u64::MAX - 6, 0x9e37_79b9_7f4a_7c15]).collect();
    words.sort_unstable();
    words.dedup();
    words
}

/// Defines a check in which a kernel evaluates the left column, for every integer type, and plain
/// Rust the right. `$b` is any value, and `$d` is the same unless that is zero.
macro_rules! table {
    ($(#[$doc:meta])* $check:ident |$a:ident, $b:ident, $d:ident, $n:ident| $rows:tt) => {
        $(#[$doc])*
        pub fn $check<S: Space>(space: &S) -> Result<()> {
            table!(@types space |$a, $b, $d, $n| $rows; i8 u8 i16 u16 i32 u32 i64 u64 isize usize)
        }
    };
    (@types $space:ident |$a:ident, $b:ident, $d:ident, $n:ident| $rows:tt; $($type:ident)*) => {{
        const NAMES: &[&str] = table!(@names $rows);
        const TYPES: &[&str] = &[$(stringify!($type)),*];
        mod of {
            use super::*;
            pub(super) const WIDTH: usize = table!(@names $rows).len();
            $(table!(@function $type |$a, $b, $d, $n| $rows);)*
        }

        #[kernel]
        fn evaluate(_: usize, results: &mut [[u64; of::WIDTH]; TYPES.len()], a: &u64, b: &u64) {
            *results = [$(of::$type(*a, *b)),*];
        }

        let [left, right] = pairs($space, &edges())?;
        let mut results = Matrix::zeros($space, (left.len(), TYPES.len() * NAMES.len()), Layout::RowMajor)?;
        parallel_for($space, left.len(), evaluate(&mut results, &left, &right))?;
        for ((row, a), b) in rows_of(&results)?.iter().zip(left.to_vec()?).zip(right.to_vec()?) {
            let expected = [$({
                let ($a, $b, $n) = (a as $type, b as $type, b as u32);
                let $d = if $b == 0 { 3 } else { $b };
                table!(@expected $rows)
            }),*];
            for (k, (actual, expected)) in row.iter().zip(expected.as_flattened()).enumerate() {
                assert_eq!(actual, expected, "{} in {}, of {a:#x} and {b:#x}", NAMES[k % NAMES.len()], TYPES[k / NAMES.len()]);
            }
        }
        Ok(())
    }};
    (@names [$($kernel:expr => $plain:expr,)*]) => { &[$(stringify!($kernel)),*] };
    (@expected [$($kernel:expr => $plain:expr,)*]) => { [$(($plain) as u64),*] };
    (@function $type:ident |$a:ident, $b:ident, $d:ident, $n:ident| [$($kernel:expr => $plain:expr,)*]) => {
        #[kernel::function]
        pub(super) fn $type(left: u64, right: u64) -> [u64; WIDTH] {
            let ($a, $b, $n) = (left as $type, right as $type, right as u32);
            let $d = if $b == 0 { 3 } else { $b };
            [$(($kernel) as u64),*]
        }
    };
}

table! {
    /// Overflow wraps, shifts take their count modulo the width, and narrow types are not promoted.
    operators_wrap_at_every_width |a, b, d, n| [
        a + b => a.wrapping_add(b),
        a - b => a.wrapping_sub(b),
        a * b => a.wrapping_mul(b),
        a / d => a.wrapping_div(d),
        a % d => a.wrapping_rem(d),
        (a + b) / 2 => a.wrapping_add(b) / 2,
        a * b > a => a.wrapping_mul(b) > a,
        -(a as i8) => (a as i8).wrapping_neg(),
        -(a as i32) => (a as i32).wrapping_neg(),
        -(a as i64) => (a as i64).wrapping_neg(),
        a & b => a & b,
        a | b => a | b,
        a ^ b => a ^ b,
        !a >> 1 => !a >> 1,
        a << b => a.wrapping_shl(b as u32),
        a >> b => a.wrapping_shr(b as u32),
        a << n >> n as i8 => a.wrapping_shl(n).wrapping_shr(n),
        a == b => a == b,
        a != b => a != b,
        a < b => a < b,
        a <= b => a <= b,
        a > b => a > b,
        a >= b => a >= b,
        (a < b) ^ !(a == 1) & (b > 5) | (a == b) => (a < b) ^ (a != 1) & (b > 5) | (a == b),
        { let mut x = a; x += b; x *= a; x -= 1; x /= d; x } => a.wrapping_add(b).wrapping_mul(a).wrapping_sub(1).wrapping_div(d),
        { let mut x = a; x <<= n; x ^= b; x >>= 3; x |= 4; x &= a; x %= d; x }
            => (((a.wrapping_shl(n) ^ b) >> 3 | 4) & a).wrapping_rem(d),
    ]
}

table! {
    /// Where the standard library would panic on overflow, these wrap.
    methods_match_the_standard_library |a, b, d, n| [
        a.min(b) => a.min(b),
        a.max(b) => a.max(b),
        a.clamp(b.min(d / 2), b.max(d / 2)) => a.clamp(b.min(d / 2), b.max(d / 2)),
        a.abs() => if a as i128 >= 0 { a } else { a.wrapping_neg() },
        a.signum() => (a as i128).signum(),
        a.pow(n) => a.wrapping_pow(n),
        a.count_ones() => a.count_ones(),
        a.leading_zeros() => a.leading_zeros(),
        a.trailing_zeros() => a.trailing_zeros(),
        a.rotate_left(n) => a.rotate_left(n),
        a.rotate_right(n) => a.rotate_right(n),
        a.wrapping_add(b).wrapping_mul(d).wrapping_sub(a).wrapping_neg()
            => a.wrapping_add(b).wrapping_mul(d).wrapping_sub(a).wrapping_neg(),
        a.saturating_add(b) => a.saturating_add(b),
        a.saturating_sub(b) => a.saturating_sub(b),
        a.div_euclid(d) => a.wrapping_div_euclid(d),
        a.rem_euclid(d) => a.wrapping_rem_euclid(d),
        a.div_ceil(d) => {
            let (whole, rest) = (a.wrapping_div(d), a.wrapping_rem(d) as i128);
            whole.wrapping_add((rest * (d as i128).signum() > 0).into())
        },
    ]
}

/// Defines `$name(x)` twice, as a marked function and in `plain`: `x` as every type, by way of
/// `$from`.
macro_rules! casts {
    ($($name:ident($x:ident: $input:ty) = $from:expr;)*) => {
        $(casts!(@one #[kernel::function] $name($x: $input) = $from);)*

        #[allow(clippy::unnecessary_cast, reason = "a type is cast to itself too")]
        mod plain {
            $(casts!(@one $name($x: $input) = $from);)*
        }
    };
    (@one $(#[$marker:meta])? $name:ident($x:ident: $input:ty) = $from:expr) => {
        $(#[$marker])?
        pub(super) fn $name($x: $input) -> [u64; 12] {
            let y = $from;
            let (single, double) = (y as f32, y as f64);
            [
                y as i8 as u64, y as u8 as u64, y as i16 as u64, y as u16 as u64, y as i32 as u64, y as u32 as u64,
                y as i64 as u64, y as u64, y as isize as u64, y as usize as u64,
                if single.is_nan() { 1 } else { single.to_bits() as u64 },
                if double.is_nan() { 1 } else { double.to_bits() },
            ]
        }
    };
}

casts! {
    from_i8(x: u64) = x as i8;
    from_u8(x: u64) = x as u8;
    from_i16(x: u64) = x as i16;
    from_u16(x: u64) = x as u16;
    from_i32(x: u64) = x as i32;
    from_u32(x: u64) = x as u32;
    from_i64(x: u64) = x as i64;
    from_u64(x: u64) = x;
    from_isize(x: u64) = x as isize;
    from_usize(x: u64) = x as usize;
    from_bool(x: u64) = (x > 4) as i8;
    from_f32(x: u64) = f64::from_bits(x) as f32;
    from_f64(x: u64) = f64::from_bits(x);
}

macro_rules! every_cast {
    ($(#[$marker:meta])? $name:ident $(in $module:ident)?) => {
        $(#[$marker])?
        fn $name(x: u64) -> [[u64; 12]; 13] {
            $(use $module::*;)?
            [
                from_i8(x), from_u8(x), from_i16(x), from_u16(x), from_i32(x), from_u32(x), from_i64(x), from_u64(x),
                from_isize(x), from_usize(x), from_bool(x), from_f32(x), from_f64(x),
            ]
        }
    };
}

every_cast!(
    #[kernel::function]
    every_cast
);
every_cast!(every_plain_cast in plain);

/// Integers truncate and round to nearest; reals saturate, and NaN gives 0.
pub fn casts_match_rusts<S: Space>(space: &S) -> Result<()> {
    #[kernel]
    fn cast(_: usize, results: &mut [[u64; 12]; 13], x: &u64) {
        *results = every_cast(*x);
    }

    let limits =
        [7, 8, 15, 16, 24, 31, 32, 63, 64, 127, 128, 1023].map(|exponent| 2f64.powi(exponent));
    let near =
        limits.into_iter().flat_map(|x| [x, x.next_down(), x.next_up(), x - 0.5, x - 1.0, x + 1.0]);
    let reals = near.chain([0.0, 0.5, 0.99, 1.5, 1e-310, 1e-40, 1e-46, f64::INFINITY, f64::NAN]);
    // The last rounds differently to `f32` at once and by way of `f64`.
    let words: Vec<_> = reals
        .flat_map(|x| [x, -x].map(f64::to_bits))
        .chain(edges())
        .chain([(1 << 60) + (1 << 36) + 1])
        .collect();
    let mut results = Matrix::zeros(space, (words.len(), 12 * 13), Layout::RowMajor)?;
    parallel_for(space, words.len(), cast(&mut results, &Vector::from_slice(space, &words)?))?;
    for (row, word) in rows_of(&results)?.iter().zip(words) {
        assert_eq!(
            row,
            every_plain_cast(word).as_flattened(),
            "{word:#x}, or {:e}",
            f64::from_bits(word)
        );
    }
    Ok(())
}

/// A literal has the type that rustc infers, however far away the reason is.
pub fn literals_keep_their_types<S: Space>(space: &S) -> Result<()> {
    const TABLE: [(i16, f32); 2] = [(-3, 0.1), (i16::MIN, f32::NEG_INFINITY)];

    #[kernel]
    fn literals(_: usize, results: &mut [u64; 13], byte: u8, single: f32) {
        const HALF: f64 = 1.0 / 2.0;
        let (one, hundred, tenth, plain) = (1, 200, 0.1, 1);
        let (shifted, sum) = (one << 40, hundred + hundred);
        *results = [
            shifted,
            (sum / 2).max(byte) as u64,
            (tenth * single).to_bits() as u64,
            (plain << 31) as u64,
            3_000_000_000 as u64,
            -9_223_372_036_854_775_808i64 as u64,
            u64::MAX,
            (-128i8 / -1) as u64,
            (-0.0f64).to_bits(),
            5e-324f64.to_bits(),
            (HALF + std::f64::consts::PI).to_bits(),
            TABLE[1].0 as u64 + TABLE[0].1.to_bits() as u64,
            b'a' as u64 + const { u64::BITS as u64 },
        ];
    }

    let mut results = Matrix::zeros(space, (1, 13), Layout::RowMajor)?;
    parallel_for(space, 1, literals(&mut results, 0, 3.0))?;
    let expected = [
        1 << 40,
        72,
        (0.1f32 * 3.0).to_bits().into(),
        i32::MIN as u64,
        3_000_000_000,
        1 << 63,
        u64::MAX,
        -128i64 as u64,
        1 << 63,
        1,
        (0.5 + std::f64::consts::PI).to_bits(),
        u64::from(0.1f32.to_bits()) - 32768,
        161,
    ];
    assert_eq!(rows_of(&results)?, [expected]);
    Ok(())
}
