//! The GPU vendor's libraries as peers, through krylith's providers, with each of their algorithms.

use anyhow::{Result, ensure};
use krylith::prelude::*;
use krylith::{AnySpace, Policy, SpaceSpec, Vendors};

use super::{OnDevice, ROUNDS};
use crate::timing::{Comparison, Contender, compare_in, time};

type Matrix = CrsMatrix<AnySpace, f64>;

const RTOL: f64 = 1e-8;

/// The native space's own stream, with the libraries required.
pub(super) struct Peers {
    spaces: [AnySpace; 2],
    is_timed: bool,
}

/// The same arrays as a matrix of another space, so that plans go to its providers.
pub(super) fn on<'a>(
    space: &'a AnySpace,
    a: &'a Matrix,
) -> krylith::Result<CrsRef<'a, AnySpace, f64>> {
    let (offsets, columns) = (a.graph().offsets(), a.graph().columns());
    // SAFETY: the spaces have one stream, and `a` is borrowed as long as the view.
    let offsets = unsafe { VectorRef::from_raw_parts(space, offsets.as_ptr(), offsets.len())? };
    CrsRef::new(GraphRef::from_vectors(a.shape(), offsets, columns)?, a.values())
}

/// CG with Jacobi from the libraries' calls. They have no element-wise product and no `axpby`, so
/// those two are native.
fn cg(a: CrsRef<'_, AnySpace, f64>, b: &OnDevice) -> krylith::Result<OnDevice> {
    let (plan, jacobi) = (SpmvPlan::new(Op::Plain, &a)?, Jacobi::new(&a)?);
    let zeros = || Vector::zeros(a.space(), b.len());
    let (mut x, mut r, mut p, mut qz) = (zeros()?, zeros()?, zeros()?, zeros()?);
    blas1::copy(b, &mut r)?;
    blas1::multiply(&jacobi.inverse_diagonal(), &r, &mut p)?;
    let (threshold, mut rz) = (RTOL * RTOL * blas1::dot(&r, &r)?, blas1::dot(&r, &p)?);
    for _ in 0..10_000 {
        plan.apply(1.0, &a, &p, 0.0, &mut qz)?;
        let alpha = rz / blas1::dot(&p, &qz)?;
        blas1::axpy(-alpha, &qz, &mut r)?;
        blas1::axpy(alpha, &p, &mut x)?;
        if blas1::dot(&r, &r)? <= threshold {
            break;
        }
        blas1::multiply(&jacobi.inverse_diagonal(), &r, &mut qz)?;
        let previous = std::mem::replace(&mut rz, blas1::dot(&r, &qz)?);
        blas1::axpby(1.0, &qz, rz / previous, &mut p)?;
    }
    a.space().fence().map(|()| x)
}

impl Peers {
    pub(super) fn open(native: &AnySpace, is_timed: bool) -> krylith::Result<Self> {
        let (spec, required) = (native.name().parse::<SpaceSpec>()?, Vendors::all(Policy::Require));
        Ok(Self {
            spaces: [spec.open_with(&required)?, spec.open_with(&required.unrepeatable())?],
            is_timed,
        })
    }

    /// Each space, with the name of its algorithms.
    pub(super) fn spaces(&self) -> impl Iterator<Item = (&AnySpace, String)> {
        self.spaces
            .iter()
            .zip(["repeatable", "fastest"].map(|kind| format!("the vendor's {kind} algorithm")))
    }

    pub(super) fn compare(
        &self,
        ours: Contender<'_>,
        peers: Vec<Contender<'_>>,
    ) -> Result<Option<Comparison>> {
        if !self.is_timed {
            println!("    the vendor's is checked too");
        }
        self.is_timed.then(|| compare_in(ROUNDS, ours, peers)).transpose()
    }

    /// Times include set-up on both sides.
    pub(super) fn solve(
        &self,
        a: &Matrix,
        b: &OnDevice,
        ours: impl Fn() -> krylith::Result<()>,
    ) -> Result<Option<Comparison>> {
        fn once(call: impl FnOnce() -> krylith::Result<()>) -> Result<f64> {
            let (seconds, outcome) = time(call);
            Ok(outcome.map(|()| seconds)?)
        }
        let mut peers = Vec::new();
        for space in &self.spaces {
            let (view, mut residual) = (on(space, a)?, b.try_clone()?);
            spmv(-1.0, Op::Plain, a, &cg(view, b)?, 1.0, &mut residual)?;
            ensure!(
                blas1::norm2(&residual)? <= 1.01 * RTOL * blas1::norm2(b)?,
                "the vendor's solve is wrong"
            );
            let name = SpmvPlan::new(Op::Plain, &view)?.layout();
            peers.push(Contender::self_timed(name, move || once(|| cg(view, b).map(drop))));
        }
        self.compare(Contender::self_timed("krylith", || once(&ours)), peers)
    }
}
