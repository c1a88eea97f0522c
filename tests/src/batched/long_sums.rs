//! Long sums of equal terms in single precision, in each problem of a batch.

use krylith::batched::{self, Batch, Pivoting, Qr, SparseBatch};
use krylith::prelude::*;

use crate::Subject;
use crate::algebra::long_sums::{assert_no_drift, full, terms_on};
use crate::reference::{scalar, wide};

const COUNT: usize = 2;

pub(crate) fn batched_sums_do_not_drift<T: Scalar>(space: &Subject) -> Result<()> {
    let n = terms_on(space).clamp(12_000, 100_000);
    let term = scalar::<T>(0.1, 0.3);
    let sum = wide(term) * n as f64;
    let length = Complex64::from(wide(term).norm() * (n as f64).sqrt());
    let column = |value: T| Batch::from_fn(space, COUNT, (n, 1), |_, _, _| value);
    let (x, ones) = (column(term)?, column(T::ONE)?);
    let mut y = Batch::zeros(space, COUNT, (1, 1))?;

    assert_no_drift("dot", &batched::dot(&ones, &x)?.to_vec()?, sum);
    assert_no_drift("norm2", &batched::norm2(&x)?.to_vec()?, length);
    batched::gemv(T::ONE, Op::Transpose, &x, &ones, T::ZERO, &mut y)?;
    assert_no_drift("gemv", &y.to_vec()?, sum);

    for (op, shape) in [(Op::Plain, (1, n)), (Op::Transpose, (n, 1))] {
        let a = SparseBatch::new(full(space, shape)?, column(term)?)?;
        batched::spmv(T::ONE, op, &a, &ones, T::ZERO, &mut y)?;
        assert_no_drift(&format!("{op:?} spmv"), &y.to_vec()?, sum);
    }

    Qr::new(Pivoting::None, &ones)?.solve(&x, &mut y)?.check()?;
    assert_no_drift("the mean by least squares", &y.to_vec()?, wide(term));
    Ok(())
}
