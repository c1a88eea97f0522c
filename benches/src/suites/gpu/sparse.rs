//! Sparse operations on a GPU, beside the vendor's.

use anyhow::{Result, ensure};
use krylith::prelude::*;
use krylith::{AnySpace, Ilu, graph};

use super::scale::Scale;
use super::vendor::{Peers, on};
use super::{Bench, ensure_close, queued};
use crate::peers::{Crs, Fingerprint};
use crate::suites::random_vector;
use crate::timing::{Comparison, Contender};

/// Each takes a matrix on the host, and the native space.
type Case = fn(&Peers, &Crs, &AnySpace) -> Result<Option<Comparison>>;

type View<'a> = CrsRef<'a, AnySpace, f64>;

/// `a`, with a diagonal that dominates it.
fn dominant(a: &Crs) -> Result<Crs> {
    Ok(spadd(1.0, a, sparse::norm_inf(a)?, &sparse::identity(a.space(), a.rows())?)?)
}

impl Peers {
    /// Compares the contender of the native space with those of the vendor's. One of the vendor's
    /// may fail, as for want of memory.
    pub(super) fn beside<'a>(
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

    fn spmv<const IS_PLANNED: bool>(
        &self,
        on_host: &Crs,
        native: &AnySpace,
    ) -> Result<Option<Comparison>> {
        let x = random_vector(on_host.space(), on_host.cols())?;
        let expected = (on_host * &x)?;
        let (a, x) = &(on_host.to_space(native)?, x.to_space(native)?);
        self.beside(native, |space, name| {
            let (a, mut y) = (on(space, a)?, Vector::filled(space, a.rows(), f64::NAN)?);
            let plan = IS_PLANNED.then(|| SpmvPlan::new(Op::Plain, &a)).transpose()?;
            let multiply = move |y: &mut Vector<_, _>| match &plan {
                Some(plan) => plan.apply(1.0, &a, x, 0.0, y),
                None => spmv(1.0, Op::Plain, &a, x, 0.0, y),
            };
            multiply(&mut y)?;
            ensure_close("the product", &y, expected.as_slice())?;
            Ok(Contender::self_timed(name, move || queued(space, || multiply(&mut y))))
        })
    }

    fn spmm<const WIDTH: usize>(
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

    /// Compares an operation that makes a matrix of two others. A profile calls it `operation`.
    fn making(
        &self,
        (operation, native): (&str, &AnySpace),
        (operands, expected): ([&Crs; 2], Crs),
        make: fn(View<'_>, View<'_>) -> krylith::Result<CrsMatrix<AnySpace, f64>>,
    ) -> Result<Option<Comparison>> {
        let expected = Fingerprint::of(expected.values().as_slice());
        let (a, b) = &(operands[0].to_space(native)?, operands[1].to_space(native)?);
        self.beside(native, |space, name| {
            let (a, b) = (on(space, a)?, on(space, b)?);
            let (made, profile) = space.profile(|| make(a, b));
            expected.ensure_matches(Fingerprint::of(&made?.values().to_vec()?))?;
            let is_vendors = (profile.entries().iter())
                .any(|entry| entry.operation == operation && entry.provider != "native");
            ensure!(is_vendors == (name != "krylith"), "it left the work to the native kernel");
            Ok(Contender::self_timed(name, move || queued(space, || make(a, b).map(drop))))
        })
    }

    fn spgemm(&self, a: &Crs, native: &AnySpace) -> Result<Option<Comparison>> {
        self.making(("spgemm", native), ([a, a], (a * a)?), |a, b| {
            spgemm(Op::Plain, a, Op::Plain, b)
        })
    }

    fn transpose(&self, a: &Crs, native: &AnySpace) -> Result<Option<Comparison>> {
        let expected = sparse::transpose(a)?;
        self.making(("transpose", native), ([a, a], expected), |a, _| sparse::transpose(a))
    }

    /// `A + 2·Aᵀ`, with the transpose given.
    fn spadd(&self, a: &Crs, native: &AnySpace) -> Result<Option<Comparison>> {
        let image = sparse::transpose(a)?;
        let expected = spadd(1.0, a, 2.0, &image)?;
        self.making(("spadd", native), ([a, &image], expected), |a, b| spadd(1.0, a, 2.0, b))
    }

    /// One solve with the lower triangle, with or without making its plan.
    fn sptrsv<const PLANS: bool>(
        &self,
        on_host: &Crs,
        native: &AnySpace,
    ) -> Result<Option<Comparison>> {
        let lower = sparse::triangle(&dominant(on_host)?, Triangle::Lower, 0)?;
        let solution = random_vector(on_host.space(), on_host.rows())?;
        let (a, b) = &(lower.to_space(native)?, (&lower * &solution)?.to_space(native)?);
        self.beside(native, |space, name| {
            let (a, mut x) = (on(space, a)?, Vector::zeros(space, b.len())?);
            let plan = move || TrisolvePlan::new(Op::Plain, Triangle::Lower, Diagonal::Stored, &a);
            let kept = plan()?;
            kept.solve(&a, b, &mut x)?;
            ensure_close("the solution", &x, solution.as_slice())?;
            let mut solve = move || match PLANS {
                true => plan()?.solve(&a, b, &mut x),
                false => kept.solve(&a, b, &mut x),
            };
            Ok(Contender::self_timed(name, move || queued(space, &mut solve)))
        })
    }

    /// ILU(0) and ten applications. The vendor's side has its solves, and our factorisation.
    fn ilu0(&self, on_host: &Crs, native: &AnySpace) -> Result<Option<Comparison>> {
        let b = random_vector(on_host.space(), on_host.rows())?;
        let mut expected = b.zeros_like()?;
        Ilu::new(on_host)?.apply(b.view(), expected.view_mut())?;
        let (a, b) = &(on_host.to_space(native)?, b.to_space(native)?);
        self.beside(native, |space, name| {
            let (a, mut x) = (on(space, a)?, Vector::zeros(space, b.len())?);
            let run = move |x: &mut Vector<_, _>| {
                let ilu = Ilu::new(a)?;
                (0..10).try_for_each(|_| ilu.apply(b.view(), x.view_mut()))
            };
            run(&mut x)?;
            ensure_close("the result", &x, expected.as_slice())?;
            Ok(Contender::self_timed(name, move || queued(space, || run(&mut x))))
        })
    }
}

impl Bench<'_> {
    /// One case of the suite: the geometric mean over its variants and matrices.
    fn beside_the_vendor(&mut self, case: &str, variants: &[(&str, Case)], matrices: &[&str]) {
        let Some(peers) = self.peers.clone() else { return };
        let mut all = Vec::new();
        for (variant, compare) in variants {
            for matrix in matrices {
                let name = format!("{variant} {matrix}");
                self.attempt(&name, |bench| {
                    if let Some(found) = compare(&peers, &*bench.matrix(matrix)?, &bench.space)? {
                        bench.results.case_with_target(&name, found.clone(), None);
                        all.push(found);
                    }
                    Ok(())
                });
            }
        }
        self.mean(case, &all, variants.len() * matrices.len());
    }

    /// Colouring and aggregation, which no vendor's library has.
    fn graph_algorithms(&mut self, name: &str) -> Result<()> {
        let on_host = self.matrix(name)?;
        let a = on_host.to_space(&self.space)?;
        let colours = [graph::colour(a.graph())?.count(), graph::colour(on_host.graph())?.count()];
        ensure!(colours[0] == colours[1], "the host has other colours");
        self.alone(&format!("colour {name}"), || graph::colour(a.graph()).map(drop))?;
        let (ours, hosts) = (graph::aggregate(a.graph())?, graph::aggregate(on_host.graph())?);
        ensure!(ours.count() == hosts.count(), "the host has other aggregates");
        self.alone(&format!("aggregate {name}"), || graph::aggregate(a.graph()).map(drop))
    }

    pub(super) fn sparse_operations(&mut self, scale: &Scale) {
        let all = [&scale.unstructured[..], &scale.others].concat();
        let squared = [&scale.unstructured[..], &scale.others[..2], &[scale.small_graph]].concat();
        let gallery = scale.gallery.map(|(name, _)| name);
        let planned: [(_, Case); 1] = [("spmv", Peers::spmv::<true>)];
        self.beside_the_vendor("spmv", &planned, &gallery);
        self.beside_the_vendor("spmv unstructured", &planned, &scale.unstructured);
        self.beside_the_vendor("unplanned", &[("unplanned", Peers::spmv::<false>)], &all);
        let widths: [(_, Case); 2] = [("spmm8", Peers::spmm::<8>), ("spmm64", Peers::spmm::<64>)];
        self.beside_the_vendor("spmm", &widths, &all);
        self.beside_the_vendor("spgemm", &[("spgemm", Peers::spgemm)], &squared);
        self.beside_the_vendor("transpose", &[("transpose", Peers::transpose)], &all);
        self.beside_the_vendor("spadd", &[("spadd", Peers::spadd)], &all);
        self.beside_the_vendor("sptrsv", &[("sptrsv", Peers::sptrsv::<false>)], &all);
        self.beside_the_vendor("sptrsv plan", &[("sptrsv plan", Peers::sptrsv::<true>)], &all);
        self.beside_the_vendor(
            "ilu0",
            &[("ilu0", Peers::ilu0)],
            &[all[0], all[1], scale.others[0]],
        );
        for name in all {
            self.attempt(&format!("graph {name}"), |bench| bench.graph_algorithms(name));
        }
    }
}
