//! Vector arithmetic.

use krylith::ErrorKind;
use krylith::prelude::*;

use crate::reference::{Sum, assert_refused, assert_sums, epsilon, random, reals, scalar, wide};

/// Around a register, an unrolled loop, a block, and the point where threads join in.
const LENGTHS: [usize; 14] = [0, 1, 2, 3, 7, 8, 17, 63, 64, 81, 2047, 2049, 6151, 70_001];

struct Operands<S, T> {
    host: [Vec<T>; 3],
    x: Vector<S, T>,
    y: Vector<S, T>,
    z: Vector<S, T>,
}

impl<S: Space, T: Scalar> Operands<S, T> {
    fn new(space: &S, len: usize) -> Result<Self> {
        let host = [1, 2, 3].map(|seed| random::<T>(seed, len));
        let [x, y, z] = host.each_ref().map(|values| Vector::from_slice(space, values));
        Ok(Self { x: x?, y: y?, z: z?, host })
    }

    fn elements(&self) -> impl Iterator<Item = [Complex64; 3]> {
        (0..self.x.len()).map(|i| self.host.each_ref().map(|values| wide(values[i])))
    }

    /// Checks that `update` turns a copy of `z` into the sum of `terms`, element by element.
    #[track_caller]
    fn check<const N: usize>(
        &self,
        what: &str,
        update: impl FnOnce(&mut Vector<S, T>) -> Result<()>,
        terms: impl Fn([Complex64; 3]) -> [Complex64; N],
    ) -> Result<()> {
        let mut z = self.z.try_clone()?;
        update(&mut z)?;
        assert_sums(
            what,
            &z.to_vec()?,
            &self.elements().map(terms).map(Sum::of).collect::<Vec<_>>(),
        );
        Ok(())
    }
}

/// Each element-wise operation, with general and special coefficients.
pub fn updates_match_plain_loops<S: Space, T: Scalar>(space: &S) -> Result<()> {
    let general = scalar::<T>(0.75, -0.5);
    let (g, coefficients) = (wide(general), [T::ZERO, T::ONE, -T::ONE, scalar(-1.25, 2.0)]);
    for len in LENGTHS {
        let v = Operands::<S, T>::new(space, len)?;
        v.check("fill", |z| blas1::fill(general, z), |_| [g])?;
        v.check("copy", |z| blas1::copy(&v.x, z), |[x, _, _]| [x])?;
        v.check("multiply", |z| blas1::multiply(&v.x, &v.y, z), |[x, y, _]| [x * y])?;
        v.check("invert", |z| blas1::invert(z), |[_, _, z]| [z.inv()])?;
        for coefficient in coefficients {
            let c = wide(coefficient);
            v.check("scal", |z| blas1::scal(coefficient, z), |[_, _, z]| [c * z])?;
            v.check("axpy", |z| blas1::axpy(coefficient, &v.x, z), |[x, _, z]| [c * x, z])?;
            v.check(
                "axpby",
                |z| blas1::axpby(general, &v.x, coefficient, z),
                |[x, _, z]| [g * x, c * z],
            )?;
            v.check(
                "update",
                |z| blas1::update(general, &v.x, -general, &v.y, coefficient, z),
                |[x, y, z]| [g * x, -g * y, c * z],
            )?;
            v.check(
                "update",
                |z| blas1::update(general, &v.x, coefficient, &v.y, general, z),
                |[x, y, z]| [g * x, c * y, g * z],
            )?;
        }
    }
    Ok(())
}

/// Both dot products and the three norms.
pub fn reductions_match_plain_loops<S: Space, T: Scalar>(space: &S) -> Result<()> {
    for len in LENGTHS {
        let v = Operands::<S, T>::new(space, len)?;
        let sum = |term: fn([Complex64; 3]) -> Complex64| Sum::of(v.elements().map(term));
        assert!(sum(|[x, y, _]| x.conj() * y).admits(blas1::dot(&v.x, &v.y)?), "{len}");
        assert!(sum(|[x, y, _]| x * y).admits(blas1::dot_unconjugated(&v.x, &v.y)?), "{len}");
        assert!(sum(|[x, _, _]| x.norm().into()).admits(blas1::norm1(&v.x)?), "{len}");
        assert!(sum(|[x, _, _]| x.conj() * x).admits(blas1::norm2(&v.x)?.abs_squared()), "{len}");
        let largest = v.elements().map(|[x, _, _]| x.norm()).fold(0.0, f64::max);
        assert!(Sum::of([largest.into()]).admits(blas1::norm_inf(&v.x)?), "{len}");
    }
    Ok(())
}

/// The operations that do several things in one pass.
pub fn fused_forms_match_their_parts<S: Space, T: Scalar>(space: &S) -> Result<()> {
    let (alpha, beta) = (scalar::<T>(0.75, -0.5), scalar::<T>(-1.25, 2.0));
    let (a, b, one) = (wide(alpha), wide(beta), Complex64::ONE);
    for len in LENGTHS {
        let v = Operands::<S, T>::new(space, len)?;
        for weights in [None, Some(v.y.view())] {
            let weight = |y| if weights.is_some() { y } else { one };
            let mut updated = v.z.try_clone()?;
            let norms = blas1::axpy_norms(alpha, &v.x, &mut updated, weights)?;
            v.check("axpy_norms", |z| blas1::copy(&updated, z), |[x, _, z]| [a * x, z])?;
            let squares: Vec<_> =
                updated.to_vec()?.into_iter().map(|z| wide(z).norm_sqr()).collect();
            assert!(Sum::of(squares.iter().map(Complex64::from)).admits(norms.plain));
            assert!(
                Sum::of(v.elements().zip(&squares).map(|([_, y, _], s)| weight(y) * s))
                    .admits(norms.weighted)
            );

            let mut x = v.x.try_clone()?;
            v.check(
                "advance p",
                |p| blas1::advance(alpha, &mut x, beta, p, &v.x, weights),
                |[x, y, z]| [weight(y) * x, b * z],
            )?;
            v.check("advance x", |z| blas1::copy(&x, z), |[x, _, z]| [x, a * z])?;
        }

        // An odd number, and more than a provider takes at once.
        let many: Vec<_> =
            (0..11).map(|k| if k % 3 == 0 { v.x.view() } else { v.y.view() }).collect();
        let alphas: Vec<_> = (0..11).map(|k| alpha * T::from_f64(k.into())).collect();
        v.check(
            "axpys",
            |z| blas1::axpys(&alphas, &many, z),
            |[x, y, z]| [a * 18.0 * x, a * 37.0 * y, z],
        )?;
        let mut results = [T::ZERO; 11];
        blas1::dots(&many, &v.z, &mut results)?;
        let dot = |k: usize| {
            Sum::of(v.elements().map(|e| e[usize::from(!k.is_multiple_of(3))].conj() * e[2]))
        };
        assert_sums("dots", &results, &(0..11).map(dot).collect::<Vec<_>>());
    }
    Ok(())
}

/// A term whose coefficient is zero is not read.
pub fn zero_coefficients_hide_nan<S: Space, T: Scalar>(space: &S) -> Result<()> {
    let (zero, one, two) = (T::ZERO, T::ONE, T::from_f64(2.0));
    let (ones, nans) =
        (Vector::filled(space, 37, one)?, Vector::filled(space, 37, T::from_f64(f64::NAN))?);
    let check =
        |start: &Vector<S, T>, update: &dyn Fn(&mut Vector<S, T>) -> Result<()>, expected: T| {
            let mut y = start.try_clone()?;
            update(&mut y)?;
            y.to_vec().map(|y| assert_eq!(y, [expected; 37]))
        };
    check(&nans, &|y| blas1::scal(zero, y), zero)?;
    check(&nans, &|y| blas1::axpby(two, &ones, zero, y), two)?;
    check(&nans, &|y| blas1::update(one, &ones, one, &ones, zero, y), two)?;
    check(&nans, &|y| blas1::update(zero, &nans, two, &ones, zero, y), two)?;
    check(&ones, &|y| blas1::axpy(zero, &nans, y), one)?;
    if !T::IS_COMPLEX {
        // Nor does it turn −0 into +0.
        let mut y = ones.try_clone()?;
        blas1::axpby(two, &Vector::filled(space, 37, -zero)?, zero, &mut y)?;
        assert!(y.into_vec()?.iter().all(|y| y.re().to_f64().is_sign_negative()));
    }
    check(&ones, &|y| blas1::axpby(zero, &nans, two, y), two)?;
    check(&ones, &|y| blas1::axpys(&[zero, one], &[nans.view(), ones.view()], y), two)
}

/// From subnormal values to the largest, in short vectors and across blocks.
pub fn norms_survive_any_scale<S: Space, T: Scalar>(space: &S) -> Result<()> {
    let (tiny, huge) = (T::Real::MIN_POSITIVE.to_f64(), T::Real::MAX.to_f64());
    for scale in
        [tiny / 1024.0, tiny, tiny.sqrt() / 64.0, tiny.sqrt(), 1.0, huge.sqrt(), huge / 1024.0]
    {
        for repeats in [1, 4096] {
            let values = reals::<T>(&[3.0 * scale, -4.0 * scale]).repeat(repeats);
            let norm = blas1::norm2(&Vector::from_vec(space, values)?)?.to_f64();
            let expected = 5.0 * scale * (repeats as f64).sqrt();
            assert!(
                (norm / expected - 1.0).abs() <= 32.0 * epsilon::<T>(),
                "{norm} for {expected}"
            );
        }
    }
    assert_eq!(blas1::norm2(&Vector::<S, T>::zeros(space, 100)?)?.to_f64(), 0.0);
    Ok(())
}

/// One NaN or infinity, wherever it is, shows in every norm.
pub fn norms_report_non_finite_values<S: Space, T: Scalar>(space: &S) -> Result<()> {
    for position in [0, 31, 2048, 4999] {
        for bad in [f64::NAN, f64::NEG_INFINITY] {
            let x = Vector::from_fn(space, 5000, |i| {
                T::from_f64(if i == position { bad } else { i as f64 })
            })?;
            for norm in
                [blas1::norm1(&x)?, blas1::norm2(&x)?, blas1::norm_inf(&x)?].map(Real::to_f64)
            {
                assert!(
                    if bad.is_nan() { norm.is_nan() } else { norm == f64::INFINITY },
                    "{norm} for {bad}"
                );
            }
        }
    }
    Ok(())
}

/// Vectors that start anywhere give the same bits, and the elements around them are left alone.
pub fn results_ignore_alignment<S: Space, T: Scalar>(space: &S) -> Result<()> {
    const LEN: usize = 4099;
    let alpha = scalar::<T>(0.75, -0.5);
    let run = |shifts: [usize; 2]| -> Result<_> {
        let padded = |seed, shift| [vec![T::ONE; shift], random(seed, LEN), vec![T::ONE]].concat();
        let x = Vector::from_vec(space, padded(1, shifts[0]))?;
        let mut whole = Vector::from_vec(space, padded(2, shifts[1]))?;
        let (x, mut y) =
            (x.slice(shifts[0]..shifts[0] + LEN)?, whole.slice_mut(shifts[1]..shifts[1] + LEN)?);
        blas1::axpby(alpha, &x, alpha, &mut y)?;
        let sums = (
            blas1::dot(&x, &y)?,
            blas1::norm2(&y)?,
            blas1::axpy_norms(alpha, &x, &mut y, Some(x))?,
        );
        let whole = whole.into_vec()?;
        assert!(whole[..shifts[1]].iter().all(|&before| before == T::ONE));
        Ok((sums, whole[shifts[1]..].to_vec()))
    };
    let is_native = crate::vendors::is_native(space, "dot");
    if !is_native {
        crate::say_skipped("equal bits at any alignment, which vendors do not promise");
    }
    let aligned = run([0, 0])?;
    assert_eq!(aligned.1[LEN], T::ONE);
    [[1, 0], [0, 1], [3, 2]].into_iter().try_for_each(|shifts| {
        run(shifts).map(|shifted| assert!(shifted == aligned || !is_native, "{shifts:?}"))
    })
}

/// `invert` names the first element with no reciprocal, among several and in any block.
pub fn bad_reciprocals_are_located<S: Space, T: Scalar>(space: &S) -> Result<()> {
    for (first, bad) in [(0, 0.0), (2049, f64::NAN), (9000, f64::INFINITY), (9001, 0.0)] {
        let mut x = Vector::from_fn(space, 9002, |i| {
            T::from_f64(if i >= first && (i - first) % 3 == 0 { bad } else { 2.0 })
        })?;
        assert_refused(blas1::invert(&mut x), ErrorKind::Singular, &[&format!("element {first} ")]);
    }
    Ok(())
}

/// A refused call names both lengths and leaves its output alone.
pub fn mismatched_lengths_write_nothing<S: Space, T: Scalar>(space: &S) -> Result<()> {
    let one = T::ONE;
    let (short, x) = (Vector::filled(space, 2, one)?, Vector::filled(space, 3, one)?);
    let (mut y, mut p) = (Vector::<S, T>::zeros(space, 3)?, x.try_clone()?);
    let mut nine = vec![x.view(); 8];
    nine.push(short.view());
    for outcome in [
        blas1::copy(&short, &mut y),
        blas1::axpy(T::ZERO, &short, &mut y),
        blas1::axpby(one, &short, one, &mut y),
        blas1::update(one, &x, one, &short, one, &mut y),
        blas1::multiply(&short, &x, &mut y),
        blas1::axpys(&[one; 9], &nine, &mut y),
        blas1::axpy_norms(one, &x, &mut y, Some(short.view())).map(drop),
        blas1::advance(one, &mut y, one, &mut p, &short, None),
        blas1::dot(&short, &x).map(drop),
        blas1::dots(&nine, &x, &mut [one; 9]),
        y.copy_from_slice(&[one; 2]),
    ] {
        assert_refused(outcome, ErrorKind::Shape, &["2", "3"]);
    }
    assert_eq!(y.to_vec()?, [T::ZERO; 3]);
    Ok(())
}
