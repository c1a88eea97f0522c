//! Vectors spread over ranks that are threads, through a fake communicator.

use std::ops::Range;
use std::sync::{Arc, Barrier, Mutex};

use approx::assert_relative_eq;
use krylith::prelude::*;
use krylith::{Communicator, ErrorKind, Method, Reduction};
use krylith_conformance::reference::{assert_refused, random};

const LEN: usize = 60;
/// The middle rank has no rows.
const PIECES: [Range<usize>; 3] = [0..41, 41..41, 41..LEN];

#[derive(Debug)]
struct Rank {
    number: usize,
    world: Arc<(Barrier, Mutex<[Vec<f64>; 3]>)>,
}

impl Communicator for Rank {
    fn rank(&self) -> usize {
        self.number
    }

    fn size(&self) -> usize {
        PIECES.len()
    }

    fn all_reduce(&self, reduction: Reduction, values: &mut [f64]) -> Result<()> {
        let (barrier, messages) = &*self.world;
        messages.lock().unwrap()[self.number] = values.to_vec();
        barrier.wait();
        let all = messages.lock().unwrap().clone();
        barrier.wait();
        for (k, value) in values.iter_mut().enumerate() {
            let parts = all.iter().map(|message| message[k]);
            *value = if reduction == Reduction::Sum {
                parts.sum()
            } else {
                parts.fold(f64::MIN, f64::max)
            };
        }
        Ok(())
    }
}

/// What `body` returns on each rank, given that rank's piece of `whole`.
fn on_ranks<T: Scalar, R: Send>(
    whole: &[T],
    body: impl Fn(Vector<Serial, T>, Range<usize>) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let world = Arc::new((Barrier::new(PIECES.len()), Mutex::default()));
    let rank = |number: usize| {
        let (piece, communicator) =
            (PIECES[number].clone(), Arc::new(Rank { number, world: world.clone() }));
        body(
            Vector::from_slice(&Serial::new()?, &whole[piece.clone()])?.distributed(communicator),
            piece,
        )
    };
    std::thread::scope(|scope| {
        [0, 1, 2]
            .map(|number| scope.spawn(move || rank(number)))
            .into_iter()
            .map(|r| r.join().unwrap())
            .collect()
    })
}

#[test]
fn reductions_are_global() -> Result<()> {
    let reductions = |x: &Vector<Serial, Complex64>| -> Result<[f64; 6]> {
        let (mut y, mut dots) = (x.try_clone()?, [Complex64::ZERO]);
        blas1::dots(&[x.view()], x, &mut dots)?;
        let fused = blas1::axpy_norms(Complex64::I, x, &mut y, Some(x.view().local()))?;
        Ok([
            blas1::dot_unconjugated(x, x)?.im,
            dots[0].re,
            fused.weighted.im,
            blas1::norm1(x)?,
            blas1::norm2(x)?,
            blas1::norm_inf(x)?,
        ])
    };
    let whole = random(1, LEN);
    let expected = reductions(&Vector::from_slice(&Serial::new()?, &whole)?)?;
    for actual in on_ranks(&whole, |x, _| reductions(&x))? {
        assert_relative_eq!(actual[..], expected[..], max_relative = 1e-13);
    }

    let norms =
        |whole: &[f64]| on_ranks(whole, |x, _| Ok([blas1::norm2(&x)?, blas1::norm_inf(&x)?]));
    let mut whole = [1e200; LEN];
    norms(&whole)?.iter().for_each(|norms| {
        assert_relative_eq!(norms[0], 1e200 * (LEN as f64).sqrt(), max_relative = 1e-14)
    });
    whole[50] = f64::NAN;
    assert!(norms(&whole)?.as_flattened().iter().all(|norm| norm.is_nan()));
    Ok(())
}

#[test]
fn the_solvers_run_unchanged() -> Result<()> {
    // A diagonal plus the rank-one term u·uᵀ, which couples the ranks through a global dot product.
    let solve = |method: Method, u: Vector<Serial, f64>, rows: Range<usize>| {
        let diagonal = Vector::from_fn(u.space(), u.len(), |i| (rows.start + i + 1) as f64)?;
        let a = krylith::from_fn((u.len(), u.len()), |x, mut y| {
            blas1::multiply(&diagonal, &x, &mut y)?;
            blas1::axpy(blas1::dot(&u, &x)?, &u, &mut y)
        });
        let (mut b, mut x) = (u.zeros_like()?, u.zeros_like()?);
        blas1::fill(1.0, &mut b)?;
        let jacobi = Jacobi::from_diagonal(diagonal.try_clone()?)?;
        let report = Solver::new(method).preconditioner(jacobi).solve(&a, &b, &mut x)?;
        Ok((report.iterations, x.into_vec()?))
    };
    let u = random(1, LEN);
    for &method in krylith_conformance::solvers::KRYLOV {
        let (iterations, expected) =
            solve(method, Vector::from_slice(&Serial::new()?, &u)?, 0..LEN)?;
        let (counts, pieces): (Vec<_>, Vec<_>) =
            on_ranks(&u, |u, rows| solve(method, u, rows))?.into_iter().unzip();
        assert_eq!(counts, [iterations; 3]);
        assert_relative_eq!(pieces.concat()[..], expected[..], epsilon = 1e-12);
    }
    Ok(())
}

#[test]
fn local_and_distributed_operands_do_not_mix() -> Result<()> {
    let (space, world) = (Serial::new()?, Arc::new((Barrier::new(1), Mutex::default())));
    let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:2")?;
    let x = Vector::filled(&space, 4, 1.0)?.distributed(Arc::new(Rank { number: 0, world }));
    let mut local = Vector::zeros(&space, 4)?;
    assert_refused(blas1::copy(&x, &mut local), ErrorKind::Placement, &["zeros_like"]);
    assert_refused(Solver::cg().solve(&a, &x, &mut local), ErrorKind::Placement, &["zeros_like"]);
    assert_refused(
        spmv(1.0, Op::Plain, &a, &x, 0.0, &mut local),
        ErrorKind::Placement,
        &["local()"],
    );
    spmv(1.0, Op::Plain, &a, &x.view().local(), 0.0, &mut local)?;
    assert_eq!(local.as_slice(), [2.0; 4]);
    Ok(())
}
