//! The orders from 9 to 64, whose problems a GPU keeps in registers. Each type has its own
//! device kernels, so every machine runs all four.

use krylith::batched::{self, Lu, Pivoting, Status};
use krylith::prelude::*;

use super::{Dense, assert_close, batch_of, each, random, random_batch};
use crate::Subject;
use crate::reference::{scalar, wide};

/// The factors, the pivots and the statuses.
type Outcome<T> = (Vec<T>, Vec<i32>, Vec<Status>);

fn factorised<T: Scalar>(space: &Subject, pivoting: Pivoting, all: &[Dense]) -> Result<Outcome<T>> {
    let lu = Lu::new(pivoting, &batch_of::<T>(space, all)?)?;
    Ok((lu.factors().to_vec()?, lu.pivots().to_vec()?, lu.statuses().to_vec()?))
}

pub(crate) fn middling_eliminations_have_the_hosts_bits(space: &Subject) -> Result<()> {
    eliminations::<f64>(space)?;
    eliminations::<f32>(space)?;
    eliminations::<Complex64>(space)?;
    eliminations::<Complex32>(space)
}

pub(crate) fn middling_products_match_plain_loops(space: &Subject) -> Result<()> {
    products::<f64>(space)?;
    products::<f32>(space)?;
    products::<Complex64>(space)?;
    products::<Complex32>(space)
}

fn eliminations<T: Scalar>(space: &Subject) -> Result<()> {
    let host = Serial::new()?.erased().clone();
    for (n, count, pivoting) in [
        (9, 35, Pivoting::Largest),
        (16, 4, Pivoting::None),
        (32, 4, Pivoting::Largest),
        (35, 5, Pivoting::Largest),
        (64, 3, Pivoting::None),
    ] {
        // The last two fail: one has a column of zeros, and one a NaN above its diagonal.
        let mut all = random::<T>(1, count, (n, n));
        (0..n).for_each(|i| all[count - 2].values[i * n + 3] = Complex64::ZERO);
        all[count - 1].values[n - 1] = f64::NAN.into();
        let (factors, pivots, statuses) = factorised::<T>(space, pivoting, &all)?;
        let expected = factorised::<T>(&host, pivoting, &all)?;
        let finite = |len: usize| ..len / count * (count - 1);
        assert!(factors[finite(factors.len())] == expected.0[finite(factors.len())], "order {n}");
        assert_eq!(pivots[finite(pivots.len())], expected.1[finite(pivots.len())], "order {n}");
        assert_eq!(statuses[count - 2..], [Status::Singular { column: 3 }, Status::NotFinite]);
        assert!(pivoting == Pivoting::None || statuses == expected.2, "order {n}: {statuses:?}");
    }
    Ok(())
}

/// The operands are interleaved or not, each by its own shape.
fn products<T: Scalar>(space: &Subject) -> Result<()> {
    let alpha = scalar::<T>(0.5, -1.0);
    for ([m, k, n], count, [op_a, op_b], beta) in [
        ([9, 20, 14], 35, [Op::Plain, Op::Adjoint], T::ZERO),
        ([33, 5, 18], 3, [Op::Conjugate, Op::Plain], scalar(-2.0, 0.25)),
        ([18, 21, 19], 3, [Op::Adjoint, Op::Plain], scalar(0.5, 1.0)),
        ([17, 19, 20], 2, [Op::Plain, Op::Transpose], T::ZERO),
        ([20, 17, 10], 2, [Op::Transpose, Op::Transpose], T::ONE),
    ] {
        let made = |seed, shape| random_batch::<T>(space, seed, count, shape);
        let (a, b, mut c) =
            (made(1, op_a.shape((m, k)))?, made(2, op_b.shape((k, n)))?, made(3, (m, n))?);
        let before = each(&c);
        if beta == T::ZERO {
            batched::fill(T::from_f64(f64::NAN), &mut c)?;
        }
        batched::gemm(alpha, op_a, &a, op_b, &b, beta, &mut c)?;
        for (((a, b), c), before) in each(&a).iter().zip(each(&b)).zip(each(&c)).zip(before) {
            let expected =
                a.op(op_a).times(&b.op(op_b)).scaled(wide(alpha)).plus(wide(beta), &before);
            assert_close::<T>("gemm", &c, &expected, a.size() * b.size() + before.size());
        }
    }
    Ok(())
}
