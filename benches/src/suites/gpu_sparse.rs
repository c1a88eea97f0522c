//! SpMM, SpGEMM and triangular solves on a GPU, beside the vendor's.

use anyhow::{Context, Result};
use krylith::AnySpace;
use krylith::prelude::*;

use super::gpu::{ensure_close, queued};
use super::gpu_peers::{Peers, on};
use super::random_vector;
use crate::peers::{Crs, Fingerprint};
use crate::timing::{Comparison, Contender, time};

/// Each takes a matrix on the host, and the native space.
pub(super) type Case = fn(&Peers, &Crs, &AnySpace) -> Result<Option<Comparison>>;

impl Peers {
    /// Compares the contender of the native space with those of the vendor's. One of the vendor's
    /// may fail, as for want of memory.
    fn beside<'a>(
        &'a self,
        native: &'a AnySpace,
        contender: impl Fn(&'a AnySpace, String) -> Result<Contender<'a>>,
    ) -> Result<Option<Comparison>> {
        let ours = contender(native, "krylith".into())?;
        let theirs = self.spaces().filter_map(|(space, name)| {
            contender(space, name.clone())
                .inspect_err(|error| println!("    skipped: {name}, {error:#}"))
                .ok()
        });
        self.compare(ours, theirs.collect())
    }

    pub(super) fn spmm<const WIDTH: usize>(
        &self,
        on_host: &Crs,
        native: &AnySpace,
    ) -> Result<Option<Comparison>> {
        let (host, shape) = (on_host.space(), (on_host.rows(), WIDTH));
        let x = Matrix::from_vec(
            host,
            shape,
            Layout::RowMajor,
            random_vector(host, shape.0 * WIDTH)?.into_vec()?,
        )?;
        let expected = Fingerprint::of((on_host * &x)?.into_vector().as_slice());
        let (a, x) = &(on_host.to_space(native)?, x.to_space(native)?);
        self.beside(native, |space, name| {
            // The product follows the policy of its output.
            let mut y = Matrix::zeros(space, shape, Layout::RowMajor)?;
            spmm(1.0, Op::Plain, a, x, 0.0, &mut y)?;
            expected.ensure_matches(Fingerprint::of(&y.to_vec(Layout::RowMajor)?))?;
            Ok(Contender::self_timed(name, move || {
                queued(space, || spmm(1.0, Op::Plain, a, x, 0.0, &mut y))
            }))
        })
    }

    pub(super) fn spgemm(&self, on_host: &Crs, native: &AnySpace) -> Result<Option<Comparison>> {
        let (a, expected) =
            (&on_host.to_space(native)?, Fingerprint::of((on_host * on_host)?.values().as_slice()));
        self.beside(native, |space, name| {
            let a = on(space, a)?;
            let square = move || spgemm(Op::Plain, a, Op::Plain, a);
            let (product, profile) = space.profile(square);
            let ran = profile
                .entries()
                .iter()
                .find(|entry| entry.operation == "spgemm")
                .context("nothing ran")?
                .provider;
            anyhow::ensure!(
                (ran == "native") == (name == "krylith"),
                "it left the product to the native kernel"
            );
            expected.ensure_matches(Fingerprint::of(&product?.values().to_vec()?))?;
            Ok(Contender::self_timed(name, move || {
                let (seconds, outcome) = time(|| square().and_then(|_| space.fence()));
                Ok(outcome.map(|()| seconds)?)
            }))
        })
    }

    /// With the lower triangle, and a diagonal that dominates it.
    pub(super) fn sptrsv(&self, on_host: &Crs, native: &AnySpace) -> Result<Option<Comparison>> {
        let (host, n) = (on_host.space(), on_host.rows());
        let lower = spadd(
            1.0,
            &sparse::triangle(on_host, Triangle::Lower, -1)?,
            sparse::norm_inf(on_host)?,
            &sparse::identity(host, n)?,
        )?;
        let solution = random_vector(host, n)?;
        let (a, b) = &(lower.to_space(native)?, (&lower * &solution)?.to_space(native)?);
        self.beside(native, |space, name| {
            let (a, mut x) = (on(space, a)?, Vector::zeros(space, n)?);
            let plan = TrisolvePlan::new(Op::Plain, Triangle::Lower, Diagonal::Stored, &a)?;
            plan.solve(&a, b, &mut x)?;
            ensure_close("the solution", &x, solution.as_slice())?;
            Ok(Contender::self_timed(name, move || queued(space, || plan.solve(&a, b, &mut x))))
        })
    }
}
