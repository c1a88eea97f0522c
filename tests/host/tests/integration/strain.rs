//! Living beside the user's own threads, pools and panics.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use krylith::prelude::*;
use krylith::{AmgOptions, PreconditionerSpec};
use krylith_conformance::reference::random;
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

#[test]
fn the_users_pool_sets_the_width() -> Result<()> {
    let (pool, space) =
        (Arc::new(ThreadPoolBuilder::new().num_threads(5).build().unwrap()), Threads::new()?);
    assert_eq!(pool.install(|| space.threads()), 5);
    assert_eq!(space.threads(), rayon::current_num_threads());
    assert_eq!(Threads::builder().pool(pool).build()?.threads(), 5);
    Ok(())
}

#[test]
fn one_space_and_one_plan_serve_a_whole_pool_at_once() -> Result<()> {
    let space = Threads::new()?;
    let a: CrsMatrix<_, f64> = krylith_conformance::zoo::popular_columns().on(&space)?;
    let (plan, x) = (SpmvPlan::new(Op::Plain, &a)?, Vector::from_vec(&space, random(1, a.cols()))?);
    let product = |scale: u8| {
        let (mut scaled, mut y) = (x.try_clone()?, Vector::zeros(&space, a.rows())?);
        blas1::scal(2f64.powi(scale.into()), &mut scaled)?;
        plan.apply(0.5f64.powi(scale.into()), &a, &scaled, 0.0, &mut y).and(y.into_vec())
    };
    let pool = ThreadPoolBuilder::new().num_threads(6).build().unwrap();
    let products =
        pool.install(|| (0..48).into_par_iter().map(product).collect::<Result<Vec<_>>>())?;
    let expected = product(0)?;
    assert!(products.iter().all(|y| *y == expected));
    Ok(())
}

#[test]
fn a_panic_in_the_users_code_propagates_and_leaves_everything_usable() -> Result<()> {
    let space = Threads::builder().threads(3).build()?;
    let panicking = || {
        Vector::from_fn(&space, 1 << 20, |i| {
            if i == 900_000 { panic!("the user's fault") } else { 0.0 }
        })
    };
    assert!(catch_unwind(AssertUnwindSafe(panicking)).is_err());

    let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:150")?;
    let (b, mut solver) = (Vector::filled(&space, a.rows(), 1.0)?, Solver::cg());
    let faulty = krylith::from_fn(a.shape(), |_, _| panic!("the user's fault"));
    assert!(
        catch_unwind(AssertUnwindSafe(|| solver.solve(&faulty, &b, &mut b.zeros_like()?))).is_err()
    );
    assert!(solver.solve(&a, &b, &mut b.zeros_like()?)?.relative_residual() <= 1e-8);
    Ok(())
}

/// One matrix, large enough to be shared out, and preconditioners that keep work vectors.
struct Shared {
    a: CrsMatrix<Threads, f64>,
    preconditioners: Vec<Box<dyn Preconditioner<Threads, f64>>>,
}

impl Shared {
    const CASES: usize = 12;

    fn on(space: &Threads) -> Result<Self> {
        let a = krylith::io::generate(space, "poisson3d:34")?;
        let build = |name: &&str| name.parse::<PreconditionerSpec>()?.build(&a);
        let preconditioners =
            ["amg", "ic0", "chebyshev", "sgs"].iter().map(build).collect::<Result<_>>()?;
        Ok(Self { a, preconditioners })
    }

    fn solve(&self, case: usize) -> Result<Vec<f64>> {
        let b = Vector::from_vec(self.a.space(), random(case as u64, self.a.rows()))?;
        let (mut x, preconditioner) = (b.zeros_like()?, &self.preconditioners[case % 4]);
        Solver::cg()
            .rtol(1e-2)
            .planning(case >= 8)
            .preconditioner(preconditioner)
            .solve(&self.a, &b, &mut x)?;
        x.into_vec()
    }

    fn one_by_one(&self) -> Result<Vec<Vec<f64>>> {
        (0..Self::CASES).map(|case| self.solve(case)).collect()
    }
}

#[test]
fn many_threads_share_one_space_one_matrix_and_its_preconditioners() -> Result<()> {
    let shared = &Shared::on(&Threads::builder().threads(4).build()?)?;
    let at_once = thread::scope(|scope| {
        let running: Vec<_> =
            (0..Shared::CASES).map(|case| scope.spawn(move || shared.solve(case))).collect();
        running.into_iter().map(|thread| thread.join().unwrap()).collect::<Result<Vec<_>>>()
    })?;
    assert!(at_once == shared.one_by_one()?);
    Ok(())
}

/// A thread that took up another solve while it held a preconditioner's lock would wait for itself.
#[test]
fn solves_run_inside_the_users_pool_whichever_the_space_has() -> Result<()> {
    for width in [1, 3] {
        let pool = Arc::new(ThreadPoolBuilder::new().num_threads(width).build().unwrap());
        for builder in [
            Threads::builder(),
            Threads::builder().pool(pool.clone()),
            Threads::builder().threads(2),
        ] {
            let shared = Shared::on(&builder.build()?)?;
            let cases = (0..Shared::CASES).into_par_iter();
            let at_once =
                pool.install(|| cases.map(|case| shared.solve(case)).collect::<Result<Vec<_>>>())?;
            assert!(at_once == shared.one_by_one()?);
        }
    }
    Ok(())
}

/// Jacobi's preconditioner, which panics on whichever thread has its last element when a countdown
/// ends.
#[derive(Debug)]
struct Unreliable(Jacobi<Threads, f64>, Arc<AtomicUsize>);

impl Operator<Threads, f64> for Unreliable {
    fn shape(&self) -> (usize, usize) {
        self.0.shape()
    }

    fn apply(&self, x: VectorRef<'_, Threads, f64>, y: VectorMut<'_, Threads, f64>) -> Result<()> {
        if self.1.fetch_sub(1, Ordering::Relaxed) == 0 {
            Vector::from_fn(x.space(), 1 << 18, |i| {
                i32::from(i < 250_000 || panic!("the user's fault"))
            })?;
        }
        self.0.apply(x, y)
    }
}

impl Preconditioner<Threads, f64> for Unreliable {
    fn refresh(&mut self, a: CrsRef<'_, Threads, f64>) -> Result<()> {
        self.0.refresh(a)
    }
}

#[test]
fn a_panic_deep_in_a_solve_poisons_no_solver_and_no_preconditioner() -> Result<()> {
    let space = Threads::builder().threads(3).build()?;
    let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:40")?;
    let (b, countdown) =
        (Vector::filled(&space, a.rows(), 1.0)?, Arc::new(AtomicUsize::new(usize::MAX)));
    let options =
        AmgOptions::new().smoother(|level| Ok(Unreliable(Jacobi::new(level)?, countdown.clone())));
    let amg = options.build(&a)?;
    for method in [Method::Cg, Method::Gmres, Method::BiCgStab, Method::Minres] {
        let mut solver = Solver::new(method).fixed_iterations(4).preconditioner(&amg);
        let mut solve = || solver.solve(&a, &b, &mut b.zeros_like()?).map(|report| report.residual);
        let expected = solve()?;
        for calls in [0, 1, 5] {
            countdown.store(calls, Ordering::Relaxed);
            let cause = catch_unwind(AssertUnwindSafe(&mut solve)).unwrap_err();
            assert_eq!((cause.downcast_ref(), solve()?), (Some(&"the user's fault"), expected));
        }
    }
    Ok(())
}
