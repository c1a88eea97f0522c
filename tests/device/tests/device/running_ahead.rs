//! Solves whose iterations are queued before the host knows that they are needed.

use std::ops::ControlFlow;

use krylith::prelude::*;
use krylith::{AnySpace, Error, Method};
use krylith_conformance::reference::random;
use krylith_conformance::solvers::with_its_options;

pub(crate) struct System {
    pub(crate) a: CrsMatrix<AnySpace, f64>,
    pub(crate) b: Vector<AnySpace, f64>,
    pub(crate) jacobi: Jacobi<AnySpace, f64>,
}

impl System {
    pub(crate) fn new(name: &str) -> Result<Self> {
        let a: CrsMatrix<_, f64> = krylith::io::generate(&crate::space()?, name)?;
        Ok(Self {
            b: Vector::from_vec(a.space(), random(1, a.rows()))?,
            jacobi: Jacobi::new(&a)?,
            a,
        })
    }

    /// The report and `x`, with Jacobi fused into the method or as an operator like any other.
    fn solve(
        &self,
        solver: Solver<'_, AnySpace, f64>,
        is_fused: bool,
    ) -> Result<(Report, Vec<f64>)> {
        let opaque = krylith::from_fn(self.a.shape(), |x, y| self.jacobi.apply(x, y)).run_ahead();
        let preconditioner: &dyn Operator<_, _> = if is_fused { &self.jacobi } else { &opaque };
        let mut x = self.b.zeros_like()?;
        let report = solver
            .planning(true)
            .preconditioner(preconditioner)
            .solve(&self.a, &self.b, &mut x)
            .or_else(Error::into_report)?;
        Ok((report, x.into_vec()?))
    }
}

/// The tolerances end the solve at every place within a batch.
#[test]
fn the_count_is_exact_and_later_iterations_leave_x_alone() -> Result<()> {
    let system = System::new("poisson2d:30")?;
    let methods = Method::ALL.iter().filter(|&&method| method != Method::Lsmr);
    for (&method, is_fused) in methods.flat_map(|method| [(method, true), (method, false)]) {
        let solver = || with_its_options(method, 50, [0.1, 2.0]);
        let history = system.solve(solver().fixed_iterations(19), is_fused)?.0.history;
        let is_record = |&count: &usize| {
            history[..count].iter().all(|&earlier| earlier > 1.001 * history[count])
        };
        let counts: Vec<_> = (1..history.len()).filter(is_record).collect();
        assert!(counts.len() > 10, "{method}: {history:?}");
        for count in counts {
            let (report, x) = system.solve(solver().atol(1.0001 * history[count]), is_fused)?;
            assert_eq!(
                (report.reason, &report.history[..]),
                (Reason::Converged, &history[..=count]),
                "{method}"
            );
            assert!(
                x == system.solve(solver().fixed_iterations(count), is_fused)?.1,
                "{method} after {count}"
            );
        }
    }
    Ok(())
}

/// A test of the user's own needs the host in every iteration, so there the scalars never leave it.
#[test]
fn scalars_on_the_device_agree_with_those_on_the_host() -> Result<()> {
    let system = System::new("poisson3d:9")?;
    for &method in Method::ALL {
        let (ahead, _) = system.solve(Solver::new(method).atol(1e-4), true)?;
        let (in_step, _) = system.solve(
            Solver::new(method).converged_when(|progress| progress.residual <= 1e-4),
            true,
        )?;
        assert_eq!(ahead.iterations, in_step.iterations, "{method}");
        assert!(
            ahead.history.iter().zip(&in_step.history).all(|(a, b)| (a / b - 1.0).abs() < 1e-4),
            "{method}"
        );
    }
    Ok(())
}

#[test]
fn observers_get_the_whole_history_in_batches() -> Result<()> {
    let system = System::new("poisson2d:30")?;
    for method in [Method::Cg, Method::BiCgStab] {
        let mut calls = Vec::new();
        let watching = Solver::new(method).observer(|progress| {
            calls.push(progress.history.to_vec());
            ControlFlow::Continue(())
        });
        let (report, _) = system.solve(watching, true)?;
        assert!(
            calls.len() <= report.iterations.div_ceil(8) + 2
                && calls.last() == Some(&report.history),
            "{report}"
        );
        assert!(calls.iter().all(|history| report.history.starts_with(history)));

        let (stopped, x) =
            system.solve(Solver::new(method).observer(|_| ControlFlow::Break(())), true)?;
        assert_eq!((stopped.reason, stopped.iterations), (Reason::Stopped, 3));
        assert!(x == system.solve(Solver::new(method).fixed_iterations(3), true)?.1);
    }
    Ok(())
}
