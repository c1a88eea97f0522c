//! A Krylov method of your own, for every space and scalar type: conjugate residuals, for a
//! Hermitian matrix.
//!
//! `cargo run --release -p krylith-examples --example own_method -- --space threads`

use krylith::prelude::*;

/// Takes at most 1,000 iterations from `x = 0`.
fn conjugate_residuals<S: Space, T: Scalar>(
    a: &impl Operator<S, T>,
    b: &Vector<S, T>,
    rtol: f64,
) -> Result<(Vector<S, T>, Report)> {
    // Vectors that are made from `b` share its space, and its distribution over ranks.
    let (mut x, mut r, mut ar) = (b.zeros_like()?, b.try_clone()?, b.zeros_like()?);
    let (mut p, mut ap) = (b.zeros_like()?, b.zeros_like()?);
    let (goal, mut old) = (rtol * blas1::norm2(b)?.to_f64(), T::ONE);
    let mut report = Report::new("conjugate residuals", Reason::IterationLimit);
    while report.iterations < 1000 && blas1::norm2(&r)?.to_f64() > goal {
        a.apply_to(&r, &mut ar)?;
        let rho = blas1::dot(&r, &ar)?;
        blas1::axpby(T::ONE, &r, rho / old, &mut p)?;
        blas1::axpby(T::ONE, &ar, rho / old, &mut ap)?;
        let alpha = rho / blas1::dot(&ap, &ap)?;
        blas1::axpy(alpha, &p, &mut x)?;
        blas1::axpy(-alpha, &ap, &mut r)?;
        (old, report.iterations) = (rho, report.iterations + 1);
    }
    // A recurrence alone proves nothing, so the true residual decides.
    report.verify(rtol, a, b, &x).map(|report| (x, report))
}

/// Returns the relative residual.
fn run<S: Space>(space: &S) -> Result<f64> {
    let a: CrsMatrix<S, f64> = krylith::io::generate(space, "poisson3d:12")?;
    let (_, report) = conjugate_residuals(&a, &Vector::filled(space, a.rows(), 1.0)?, 1e-8)?;
    println!("{report}");
    Ok(report.relative_residual())
}

fn main() -> Result<()> {
    run(&krylith_examples::space_from_arguments()?).map(drop)
}

#[test]
fn it_converges() -> Result<()> {
    run(&krylith::AnySpace::new()?).map(|residual| assert!(residual <= 1e-8))
}
