//! Factorisations as textbooks have them. They square their elements with no guard, as some of the
//! real ones do.

use num_complex::Complex64;

use super::matrices::Values;

/// Gaussian elimination in place. Returns the interchanges, from 1.
pub(super) fn lu(a: &mut Values) -> Vec<usize> {
    let n = a.shape[0];
    let step = |k| {
        let pivot = (k..n)
            .fold(k, |best, i| if a[[i, k]].l1_norm() > a[[best, k]].l1_norm() { i } else { best });
        (0..n).for_each(|j| (a[[k, j]], a[[pivot, j]]) = (a[[pivot, j]], a[[k, j]]));
        for i in k + 1..n {
            a[[i, k]] = a[[i, k]] / a[[k, k]];
            (k + 1..n).for_each(|j| a[[i, j]] = a[[i, j]] - a[[i, k]] * a[[k, j]]);
        }
        pivot + 1
    };
    (0..n).map(step).collect()
}

/// In place, with rubbish above the diagonal. Returns the first pivot that is not positive, from 1,
/// or else 0. It passes over a NaN.
pub(super) fn cholesky(a: &mut Values) -> usize {
    let n = a.shape[0];
    for (i, j) in (0..n).flat_map(|j| (j..n).map(move |i| (i, j))) {
        let rest = a[[i, j]] - (0..j).map(|k| a[[i, k]] * a[[j, k]].conj()).sum::<Complex64>();
        if i == j && rest.re <= 0.0 {
            return j + 1;
        }
        a[[j, i]] = f64::NAN.into();
        a[[i, j]] = if i == j { rest.re.sqrt().into() } else { rest / a[[j, j]] };
    }
    0
}

/// Applies `I − τ·v·vᴴ` to a column, where `v` has a one in row `k` and the tail below it.
fn reflect(tau: Complex64, (k, tail): (usize, &[Complex64]), a: &mut Values, j: usize) {
    let v = || [Complex64::ONE].into_iter().chain(tail.iter().copied()).zip(k..);
    let step = tau * v().map(|(v, i)| v.conj() * a[[i, j]]).sum::<Complex64>();
    v().for_each(|(v, i)| a[[i, j]] -= step * v);
}

fn tail(a: &Values, k: usize) -> Vec<Complex64> {
    (k + 1..a.shape[0]).map(|i| a[[i, k]]).collect()
}

/// Householder's QR in LAPACK's form. Returns the `τ`s.
pub(super) fn reflections(a: &mut Values) -> Vec<Complex64> {
    let [m, n] = a.shape;
    let step = |k| {
        let (head, norm) = (a[[k, k]], (k..m).map(|i| a[[i, k]].norm_sqr()).sum::<f64>().sqrt());
        if norm == 0.0 {
            return Complex64::ZERO;
        }
        let beta = -norm.copysign(head.re);
        (k + 1..m).for_each(|i| a[[i, k]] /= head - beta);
        a[[k, k]] = beta.into();
        let (tau, tail) = ((beta - head) / beta, tail(a, k));
        (k + 1..n).for_each(|j| reflect(tau.conj(), (k, &tail), a, j));
        tau
    };
    (0..m.min(n)).map(step).collect()
}

/// The `Q` of [`reflections`], for a matrix that is not wide.
pub(super) fn basis(a: &Values, taus: &[Complex64]) -> Values {
    let mut q = Values::identity(a.kind, a.shape);
    for (k, &tau) in taus.iter().enumerate().rev() {
        let tail = tail(a, k);
        (k..taus.len()).for_each(|j| reflect(tau, (k, &tail), &mut q, j));
    }
    q
}

/// `U`, the falling values and `V` of a matrix that is not wide, by Jacobi's rotations of its
/// columns.
pub(super) fn svd(mut a: Values) -> (Values, Vec<f64>, Values) {
    let [m, n] = a.shape;
    let mut v = Values::identity(a.kind, [n, n]);
    let dot = |a: &Values, p, q| (0..m).map(|i| a[[i, p]].conj() * a[[i, q]]).sum::<Complex64>();
    for (p, q) in (0..30).flat_map(|_| (0..n).flat_map(|q| (0..q).map(move |p| (p, q)))) {
        let (first, second, mixed) = (dot(&a, p, p).re, dot(&a, q, q).re, dot(&a, p, q));
        if mixed.norm() > 1e-15 * (first * second).sqrt() + 1e-100 {
            let ratio = (second - first) / (2.0 * mixed.norm());
            let tangent = (ratio.abs() + ratio.hypot(1.0)).recip().copysign(ratio);
            let c = tangent.hypot(1.0).recip();
            let s = c * tangent * mixed / mixed.norm();
            for x in [&mut a, &mut v] {
                for i in 0..x.shape[0] {
                    (x[[i, p]], x[[i, q]]) =
                        (c * x[[i, p]] - s.conj() * x[[i, q]], s * x[[i, p]] + c * x[[i, q]]);
                }
            }
        }
    }
    let mut order: Vec<_> = (0..n).map(|j| (dot(&a, j, j).re.sqrt(), j)).collect();
    order.sort_by(|one, other| other.0.total_cmp(&one.0));
    let [mut a, v] = [a, v].map(|x| Values::new(x.kind, x.shape, |i, j| x[[i, order[j].1]]));
    // This gives orthonormal columns even for values of zero.
    let taus = reflections(&mut a);
    let q = basis(&a, &taus);
    let u = Values::new(a.kind, a.shape, |i, j| q[[i, j]] * a[[j, j]].re.signum());
    (u, order.iter().map(|(value, _)| *value).collect(), v)
}

/// The rising values and the vectors of the Hermitian matrix in the lower triangle. Once it is
/// shifted to be definite, they are singular ones.
pub(super) fn eigen(lower: &Values) -> (Vec<f64>, Values) {
    let n = lower.shape[0];
    let element = |i: usize, j| if i >= j { lower[[i, j]] } else { lower[[j, i]].conj() };
    let shift = (0..n).map(|i| (0..n).map(|j| element(i, j).norm()).sum()).fold(0.0, f64::max);
    let (_, values, v) = svd(Values::new(lower.kind, [n, n], |i, j| {
        element(i, j) + if i == j { shift } else { 0.0 }
    }));
    (
        values.iter().rev().map(|value| value - shift).collect(),
        Values::new(v.kind, [n, n], |i, j| v[[i, n - 1 - j]]),
    )
}
