//! Statements, aggregates, references and calls.

use krylith::kernel::{Checked, Function, Integer, Sum, Value};
use krylith::prelude::*;

/// Defines each function twice: marked, and as plain Rust in `$plain`.
macro_rules! twice {
    ($plain:ident: $($function:item)*) => {
        $(#[kernel::function] $function)*

        #[allow(clippy::all, reason = "odd code is the point")]
        mod $plain {
            #[allow(unused_imports, reason = "not every set has structs")]
            use super::{Particle, Wrapper};
            $($function)*
        }
    };
}

/// A struct with padding, nesting and generic parameters.
#[derive(Clone, Copy, Debug, PartialEq, Value)]
#[repr(C)]
pub struct Particle<R, const D: usize> {
    is_alive: bool,
    position: [R; D],
    class: Wrapper,
    r#type: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Value)]
#[repr(C)]
struct Wrapper(i16, i64);

twice! { plain_flow:
    pub(super) fn branches(n: i64) -> i64 {
        const SEVEN: i64 = 7;
        let class = match n {
            i64::MIN..-10 => 1,
            -10..=-8 | -1 => 2,
            0 => return 99,
            SEVEN => 3,
            small @ (1 | 2) => small * 100,
            even if even % 2 == 0 && { let half = even / 2; half > 5 } => even + 1000,
            30.. => 5,
            _ => if n < 0 { 6 } else if n < 20 { 7 } else { 8 },
        };
        let sign = match n > 3 { true => 1, false => -1 };
        class * sign
    }

    pub(super) fn loops(n: i64) -> i64 {
        let mut total = 0;
        'rows: for i in 0..n {
            for j in (0..=i).rev() {
                if j == 3 { continue; }
                if i + j == 17 { continue 'rows; }
                if i * j > 400 { break 'rows; }
                total = (3 * total + j) % 1009;
            }
            total += 1;
        }
        let mut k = n;
        while k > 1 && { total += 1; total % 50 != 0 } {
            k = if k % 2 == 0 { k / 2 } else { 3 * k + 1 };
            if k % 3 == 0 { continue; }
            total += 2;
        }
        let found = loop {
            k += 7;
            match k % 5 { 0 => break k, 1 => continue, _ => {} }
            total += 1;
        };
        let early = 'search: {
            for i in 2..n { if n % i == 0 { break 'search i; } }
            -1
        };
        total * 10_000 + found * 100 + early
    }

    pub(super) fn ranges(n: i64) -> i64 {
        let (mut hash, step, small) = (0, (n.abs() % 5 + 1) as usize, n as i8);
        for i in (-7..n).step_by(step) { hash = (31 * hash + i) % 1_000_003; }
        for i in (n..=20).rev().step_by(step) { hash = (31 * hash + i) % 1_000_003; }
        for i in (small..9).step_by(step).rev() { hash = (31 * hash + i as i64) % 1_000_003; }
        for i in 250..=u8::MAX { hash += i as i64; }
        for i in (i8::MIN..=i8::MAX).step_by(85) { hash -= i as i64; }
        for i in (0..=u64::MAX).rev().step_by(usize::MAX / 2) { hash += (i % 1000) as i64; }
        for _ in (n..n).rev() { hash = 0; }
        let mut end = 3;
        for mut i in 0..end { end += 1; i *= 2; hash += i; }
        hash + end
    }

    pub(super) fn order_of_evaluation(n: i64) -> i64 {
        let mut x = n;
        let sum = x + { x *= 2; x } * { x += 1; x };
        let mut log = [0; 3];
        let mut next = 0;
        log[{ next += 1; next }] = { next += 1; 10 + next as i64 };
        log[{ next -= 2; next }] += next as i64;
        let skipped = n > 0 || { x = 1000; false };
        let x = x + 1;
        let größe = { let x = 2 * x; x } + x;
        let _ = n < 5 && { return sum };
        sum + log[0] + 7 * log[1] + 11 * log[2] + größe + skipped as i64
    }
}

twice! { plain_data:
    pub(super) fn sort(items: &mut [i64]) {
        for end in (1..items.len()).rev() {
            for k in 0..end { if items[k] > items[k + 1] { items.swap(k, k + 1); } }
        }
    }

    pub(super) fn digest(items: &[i64]) -> i64 {
        let mut hash = items.is_empty() as i64;
        for k in 0..items.len() { hash = (hash * 131 + items[k]) % 1_000_003; }
        hash
    }

    pub(super) fn nudge(particle: &mut Particle<i64, 2>, by: &i64) -> (i64, bool) {
        particle.position[1] += *by;
        (*particle).class.0 = -particle.class.0;
        (particle.position[1], particle.is_alive)
    }

    pub(super) fn arrays(n: i64) -> i64 {
        let mut grid = [[n; 3]; 2];
        let copy = grid;
        grid[1] = [n * n % 7, -n, 3];
        let [first, _, last] = grid[1];
        (grid[0][0], grid[0][2], _) = (last, first, 0);
        sort(&mut grid[1]);
        sort(&mut grid[0][1..]);
        let chosen: &[i64] = if n % 2 == 0 { &grid[0] } else { &[n, 2 * n] };
        let (mut low, mut high) = (1, 2);
        let either = if n > 4 { &mut low } else { &mut high };
        *either += digest(&chosen[..1]) + chosen[1..].len() as i64;
        digest(chosen) + digest(&grid[1][..]) + digest(&copy[1][2..2]) + copy[1][1] + 3 * low - high
    }

    pub(super) fn structs(n: i64) -> i64 {
        let start = Particle { r#type: 4, position: [n, -n], is_alive: n > 2, class: Wrapper(n as i16, 9) };
        let mut moved = Particle { r#type: 200, ..start };
        let (height, is_alive) = nudge(&mut moved, &(n + 5));
        let Particle { class: Wrapper(charge, mass), position: [x, _], .. } = moved;
        let mut nested = (n, (height, [charge; 2]), ());
        nested.1.1[0] += 1;
        x + nested.1.0 * mass + nested.1.1[0] as i64 + start.position[1] + (moved.r#type + is_alive as u8) as i64
    }
}

#[kernel]
fn tabulate(i: usize, y: &mut i64, function: impl Fn(i64) -> i64) {
    *y = function(i as i64 - 15);
}

fn assert_agrees<S: Space>(
    space: &S,
    marked: impl Function<fn(i64) -> Checked<i64>>,
    plain: fn(i64) -> i64,
) -> Result<()> {
    let (mut y, expected) = (Vector::zeros(space, 60)?, (-15..45).map(plain).collect::<Vec<_>>());
    parallel_for(space, 60, tabulate(&mut y, marked))?;
    assert_eq!(y.to_vec()?, expected);
    assert_eq!(marked.on_host()(-15)?, expected[0]);
    Ok(())
}

/// Branches, loops, jumps and the order of effects.
pub fn control_flow_is_rusts<S: Space>(space: &S) -> Result<()> {
    assert_agrees(space, branches, plain_flow::branches)?;
    assert_agrees(space, loops, plain_flow::loops)?;
    assert_agrees(space, ranges, plain_flow::ranges)?;
    assert_agrees(space, order_of_evaluation, plain_flow::order_of_evaluation)
}

/// Arrays, tuples and structs are copied, references are not, and all cross to and from a device
/// whole.
pub fn aggregates_and_references_are_rusts<S: Space>(space: &S) -> Result<()> {
    type Mixed = (u8, Particle<f32, 3>, (), [(bool, Complex64); 2]);

    #[kernel]
    fn echo(_: usize, mixed: Mixed, _flag: bool, (scale, _): (i16, u8)) -> Mixed {
        let mut changed = mixed;
        changed.1.class.0 *= scale;
        changed
    }

    #[kernel::function]
    fn livelier(a: Mixed, b: Mixed) -> Mixed {
        if a.1.is_alive { a } else { b }
    }

    assert_agrees(space, arrays, plain_data::arrays)?;
    assert_agrees(space, structs, plain_data::structs)?;
    let particle = Particle {
        is_alive: true,
        position: [1.5, -2.0, 3.0],
        class: Wrapper(-4, 1 << 40),
        r#type: 9,
    };
    let mixed =
        (7, particle, (), [(true, Complex64::new(1.0, 2.0)), (false, Complex64::new(3.0, 4.0))]);
    let none = kernel::Fold::new(
        (0, Particle { is_alive: false, ..particle }, (), [(false, Complex64::ZERO); 2]),
        livelier,
    );
    let expected = (7, Particle { class: Wrapper(-12, 1 << 40), ..particle }, (), mixed.3);
    assert_eq!(parallel_reduce(space, 700, none, echo(mixed, true, (3, 0)))?, expected);
    Ok(())
}

/// Marked functions for other modules and crates to call.
pub mod library {
    use super::*;

    /// The polynomial with these coefficients, the highest first.
    #[kernel::function]
    pub fn horner<T: Scalar, const N: usize>(coefficients: [T; N], x: T) -> T {
        let mut sum = T::ZERO;
        for k in 0..N {
            sum = sum * x + coefficients[k];
        }
        sum
    }

    /// One step of the midpoint rule for `y′ = f(t, y)`.
    #[kernel::function]
    pub fn midpoint<R: Real, F, const N: usize>(f: F, t: R, y: &mut [R; N], step: R)
    where
        F: Fn(R, &[R; N], &mut [R; N]),
    {
        let (mut slope, mut middle, half) = (*y, *y, step * R::from_f64(0.5));
        f(t, y, &mut slope);
        for k in 0..N {
            middle[k] += half * slope[k];
        }
        f(t + half, &middle, &mut slope);
        for k in 0..N {
            y[k] += step * slope[k];
        }
    }
}

/// Generic arguments are inferred or given, and a function can be passed through several calls.
pub fn functions_are_generic_and_passed<S: Space>(space: &S) -> Result<()> {
    use library::midpoint as advance;

    #[kernel::function]
    fn oscillator<R: Real>(t: R, y: &[R; 2], slope: &mut [R; 2]) {
        *slope = [y[1], library::horner::<R, 2>([R::ONE, -y[0]], t)];
    }

    #[kernel]
    fn integrate<R: Real, const N: usize>(
        _: usize,
        y: &mut [R; N],
        step: R,
        rhs: impl Fn(R, &[R; N], &mut [R; N]),
    ) {
        // A variable may share a marked function's name.
        let oscillator = R::ONE;
        advance(rhs, oscillator, y, step);
    }

    #[kernel::function]
    fn triangle<I: Integer>(n: I) -> I {
        let mut sum = I::ZERO;
        for k in I::ONE..=n {
            sum += k;
        }
        sum
    }

    #[kernel]
    fn mixed<T: Scalar, I: Index, const SHIFT: u32>(i: usize, z: T) -> (T, I) {
        let count = triangle(I::from_usize(i)) << SHIFT;
        (library::horner([T::ONE, T::from_f64(count.to_usize() as f64)], z.conj()), count)
    }

    let mut y = Matrix::from_vec(space, (2, 2), Layout::RowMajor, vec![1.0f32, 0.0, 0.0, 2.0])?;
    parallel_for(space, 2, integrate(&mut y, 0.5, oscillator))?;
    assert_eq!(y.to_vec(Layout::RowMajor)?, [1.0, 0.125, 1.125, 2.375]);
    assert_eq!(parallel_reduce(space, 4, (Sum, Sum), mixed::<_, _, i32, 1>(0.5f32))?, (22.0, 20));
    let z = Complex64::new(1.0, 2.0);
    assert_eq!(
        parallel_reduce(space, 4, (Sum, Sum), mixed::<_, _, i64, 0>(z))?,
        (Complex64::new(14.0, -8.0), 10)
    );
    Ok(())
}

/// With `unsafe(device = …)` a GPU runs the text and the host the body, which may be any Rust.
pub fn device_source_replaces_a_body<S: Space>(space: &S) -> Result<()> {
    // SAFETY: the text reads the slice within its size, and sums as the body does.
    #[kernel::function(unsafe(
        device = "I sum = 0; for (u64 k = 0; k < items.size; ++k) sum += items.data[k]; return sum * SCALE;"
    ))]
    fn scaled_sum<I: Index, const SCALE: usize>(items: &[I]) -> I {
        items.iter().fold(I::ZERO, |sum, &item| sum + item) * I::from_usize(SCALE)
    }

    #[kernel]
    fn total(i: usize, x: &[i32]) -> i32 {
        scaled_sum::<_, 10>(&x[..i])
    }

    // SAFETY: the text writes the kernel's own element.
    #[kernel(unsafe(device = "*y = count_lanes(i);"))]
    fn count_bits(i: usize, y: &mut i32) {
        *y = format!("{i:b}").matches('1').count() as i32;
    }

    let mut x = Vector::zeros(space, 4)?;
    parallel_for(space, 4, count_bits(&mut x))?;
    assert_eq!((x.to_vec()?, parallel_reduce(space, 5, Sum, total(&x))?), (vec![0, 1, 1, 2], 70));
    Ok(())
}
