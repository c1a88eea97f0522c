//! CG with Jacobi, beside the same method made of oneMKL calls. Times include all set-up.

use anyhow::{Result, ensure};
use krylith::prelude::*;

use super::{random_vector, thread_counts};
use crate::peers::Crs;
use crate::peers::mkl::{Mkl, Tuning};
use crate::timing::{Comparison, Contender, compare};

const RTOL: f64 = 1e-8;

fn with_krylith(a: &Crs, b: &Vector<Threads, f64>) -> Result<Vector<Threads, f64>> {
    let mut x = b.zeros_like()?;
    Solver::cg().rtol(RTOL).preconditioner(Jacobi::new(a)?).solve(a, b, &mut x)?;
    Ok(x)
}

/// Its vectors come from krylith, so that both sides get the same kind of pages.
fn with_mkl(
    mkl: &Mkl,
    tuning: Tuning,
    a: &Crs,
    b: &Vector<Threads, f64>,
) -> Result<Vector<Threads, f64>> {
    let (matrix, jacobi) = (mkl.matrix(a, Op::Plain, tuning)?, Jacobi::new(a)?);
    let mut vectors = [b.zeros_like()?, b.try_clone()?, b.zeros_like()?, b.zeros_like()?];
    // `q = A·p` and `z = M⁻¹·r` are never needed together, so they share a vector.
    let [x, r, p, qz] = vectors.each_mut().map(Vector::as_mut_slice);
    let inverse = jacobi.inverse_diagonal().as_slice();
    let threshold = RTOL * RTOL * mkl.dot(r, r);
    mkl.multiply(inverse, r, p);
    let mut rz = mkl.dot(r, p);
    for _ in 0..10_000 {
        let pq = match tuning {
            Tuning::OptimisedForDot => matrix.apply_dot(p, qz)?,
            _ => matrix.apply(p, qz).map(|()| mkl.dot(p, qz))?,
        };
        mkl.axpy(-rz / pq, qz, r);
        let converged = mkl.dot(r, r) <= threshold;
        mkl.axpy(rz / pq, p, x);
        if converged {
            break;
        }
        mkl.multiply(inverse, r, qz);
        let previous = std::mem::replace(&mut rz, mkl.dot(r, qz));
        mkl.axpby(1.0, qz, rz / previous, p);
    }
    let [x, ..] = vectors;
    Ok(x)
}

pub(super) fn compare_with_mkl(mkl: &Mkl, a: &Crs) -> Result<Comparison> {
    let b = &random_vector(a.space(), a.rows())?;
    let check = |name: &str, x: Vector<Threads, f64>| {
        let mut r = b.to_vec()?;
        a.entries().for_each(|(i, j, value)| r[i] -= value * x.as_slice()[j]);
        let squares = |v: &[f64]| v.iter().map(|v| v * v).sum::<f64>();
        let residual = (squares(&r) / squares(b.as_slice())).sqrt();
        ensure!(residual <= 1.001 * RTOL, "{name} left a relative residual of {residual:e}");
        Ok(())
    };
    check("krylith", with_krylith(a, b)?)?;
    let mut peers = Vec::new();
    for threads in thread_counts(a.space().threads()) {
        for tuning in [Tuning::Optimised, Tuning::OptimisedForDot] {
            let name = format!("oneMKL {tuning}, {threads} threads");
            let solve = move || {
                mkl.use_threads(threads);
                with_mkl(mkl, tuning, a, b)
            };
            check(&name, solve()?)?;
            peers.push(Contender::new(name, move || solve().map(drop)).uses_openmp(threads > 1));
        }
    }
    compare(Contender::new("krylith", || with_krylith(a, b).map(drop)), peers)
}
