//! A user's own method on the solvers' fused layer.

use std::convert::Infallible;

use krylith::ErrorKind;
use krylith::method::{Failure, Iteration, KrylovMethod, Number, Step, WorkVector, WorkVectors};
use krylith::prelude::*;

use crate::Subject;
use crate::reference::assert_refused;

/// CG as it is printed, with no fusion. It spends `idle` scalar operations in each iteration.
struct PlainCg {
    idle: usize,
}

impl<T: Scalar> KrylovMethod<T> for PlainCg {
    fn name(&self) -> &'static str {
        "plain cg"
    }

    fn needs_hermitian(&self) -> bool {
        true
    }

    fn iterate(
        &self,
        it: &mut Iteration<'_, T>,
        r: &mut WorkVector<T>,
        work: &mut WorkVectors<T>,
    ) -> Step<Infallible> {
        let [p, q, z] = work.like(r)?;
        let mut rz = it.precondition_dot(r, p)?;
        loop {
            let alpha = rz / it.apply_dot(p, q)?.positive_or(Failure::IndefiniteMatrix)?;
            let alpha = (0..self.idle).fold(alpha, |alpha, _| alpha * Number::ONE);
            it.add_to_solution(alpha, p)?;
            let norm = it.axpy_norm(-alpha, q, r)?;
            it.finish_iteration(norm)?;
            let next_rz = it.precondition_dot(r, z)?;
            it.axpby(Number::ONE, z, next_rz / rz, p)?;
            rz = next_rz;
        }
    }
}

/// Claims that the residual is zero, and leaves the solution alone.
struct Boaster;

impl<T: Scalar> KrylovMethod<T> for Boaster {
    fn name(&self) -> &'static str {
        "boaster"
    }

    fn iterate(
        &self,
        it: &mut Iteration<'_, T>,
        r: &mut WorkVector<T>,
        _: &mut WorkVectors<T>,
    ) -> Step<Infallible> {
        loop {
            let zero = it.norm2(r)? * Number::ZERO;
            it.finish_iteration(zero)?;
        }
    }
}

pub(crate) fn a_users_method_is_driven_like_a_built_in_one<T: Scalar, I: Index>(
    space: &Subject,
) -> Result<()> {
    let mut a: CrsMatrix<_, T, I> = krylith::io::generate(space, "poisson2d:12")?;
    let b = Vector::filled(space, a.rows(), T::ONE)?;
    let jacobi = Jacobi::new(&a)?;
    let solve = |solver: Solver<'_, Subject, T>, a: &CrsMatrix<_, T, I>| {
        solver.rtol(1e-4).preconditioner(&jacobi).solve(a, &b, &mut b.zeros_like()?)
    };
    let (own, built_in) =
        (solve(Solver::custom(&PlainCg { idle: 0 }), &a)?, solve(Solver::cg(), &a)?);
    assert_eq!((own.method, own.iterations), ("plain cg", built_in.iterations));
    assert!(own.relative_residual() <= 1e-4 && own.history.len() == own.iterations + 1);

    let boast = solve(Solver::custom(&Boaster), &a).unwrap_err().into_report()?;
    assert_eq!((boast.reason, boast.relative_residual()), (Reason::Stagnation, 1.0));

    let long_winded = solve(Solver::custom(&PlainCg { idle: 100 }), &a);
    match space.backend().launcher() {
        Some(_) => assert_refused(long_winded, ErrorKind::Unsupported, &["scalar operations"]),
        None => assert_eq!(long_winded?.iterations, own.iterations),
    }

    blas1::scal(-T::ONE, &mut a.values_mut())?;
    let failure = solve(Solver::custom(&PlainCg { idle: 0 }), &a).unwrap_err().into_report()?;
    assert_eq!(failure.reason, Reason::IndefiniteMatrix);
    Ok(())
}
