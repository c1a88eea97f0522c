//! SpMM, SpGEMM, SpAdd, triangular solves and `gemm`, beside oneMKL, GraphBLAS, OpenBLAS, sprs and
//! faer.
//!
//! A sparse result is made, sorted and freed within the time of every contender.

use std::cell::RefCell;

use anyhow::{Context, Result};
use krylith::io::FromKrylith;
use krylith::prelude::*;

use super::{LIMITS_FROM, corpus, matrix_bytes, random_vector, thread_counts};
use crate::peers::graphblas::GraphBlas;
use crate::peers::mkl::{Mkl, Tuning};
use crate::peers::openblas::OpenBlas;
use crate::peers::{Crs, Fingerprint, rust};
use crate::results::Results;
use crate::timing::{Comparison, Contender, compare, median};
use crate::{Options, heap};

struct Peers {
    mkl: Mkl,
    graphblas: GraphBlas,
    openblas: OpenBlas,
    thread_counts: Vec<usize>,
}

#[derive(Clone, Copy)]
enum Operation {
    Product,
    Sum,
}

/// A contender whose first result has been checked.
fn checked<'a, R>(
    name: String,
    expected: Fingerprint,
    mut call: impl FnMut() -> Result<R> + 'a,
    fingerprint: impl Fn(R) -> Result<Fingerprint>,
) -> Result<Contender<'a>> {
    expected.ensure_matches(fingerprint(call()?)?).with_context(|| name.clone())?;
    Ok(Contender::new(name, move || call().map(drop)))
}

impl Peers {
    fn spmm(&self, a: &Crs, width: usize) -> Result<Comparison> {
        let (space, n) = (a.space(), a.rows());
        let x = Matrix::from_vec(
            space,
            (n, width),
            Layout::RowMajor,
            random_vector(space, n * width)?.into_vec()?,
        )?;
        let (elements, mut expected) = (&x.to_vec(Layout::RowMajor)?, vec![0.0; n * width]);
        for (i, j, value) in a.entries() {
            (0..width).for_each(|c| expected[i * width + c] += value * elements[j * width + c]);
        }
        let (expected, y) =
            (Fingerprint::of(&expected), &RefCell::new(Vector::zeros(space, n * width)?));
        let of_y = |()| {
            let fingerprint = Fingerprint::of(y.borrow().as_slice());
            blas1::fill(0.0, &mut *y.borrow_mut())?;
            Ok(fingerprint)
        };
        // Every contender but GraphBLAS, which keeps its own, reads the same memory.
        let x = x.into_vector();
        let (rows, elements) =
            (MatrixRef::from_vector(x.view(), (n, width), Layout::RowMajor, width)?, x.as_slice());
        let ours = || {
            let mut y = y.borrow_mut();
            Ok(spmm(
                1.0,
                Op::Plain,
                a,
                &rows,
                0.0,
                &mut MatrixMut::from_vector(y.view_mut(), (n, width), Layout::RowMajor, width)?,
            )?)
        };
        let copies = [self.graphblas.sparse(a)?, self.graphblas.dense((n, width), elements)?];
        let (mut peers, [copy_a, copy_x]) = (Vec::new(), &copies);
        for &threads in &self.thread_counts {
            for tuning in [Tuning::None, Tuning::OptimisedForRows(width as i32)] {
                self.mkl.use_threads(threads);
                let matrix = self.mkl.matrix(a, Op::Plain, tuning)?;
                let call = move || {
                    self.mkl.use_threads(threads);
                    matrix.apply_to_rows(width, elements, y.borrow_mut().as_mut_slice())
                };
                peers.push(
                    checked(format!("oneMKL {tuning}, {threads} threads"), expected, call, of_y)?
                        .uses_openmp(threads > 1),
                );
            }
            let sum = self.graphblas.dense((n, width), y.borrow().as_slice())?;
            sum.add_product(copy_a, copy_x)?;
            expected.ensure_matches(sum.fingerprint()?).context("GraphBLAS")?;
            let call = move || {
                self.graphblas.use_threads(threads).and_then(|()| sum.add_product(copy_a, copy_x))
            };
            peers.push(
                Contender::new(format!("GraphBLAS, {threads} threads"), call)
                    .uses_openmp(threads > 1),
            );
        }
        compare(checked("krylith".into(), expected, ours, of_y)?, peers)
    }

    fn combine(&self, operation: Operation, a: &Crs, b: &Crs) -> Result<Comparison> {
        let is_product = matches!(operation, Operation::Product);
        let (sprs_a, sprs_b) = (
            sprs::CsMatViewI::<f64, i32>::from_krylith(a.view())?,
            sprs::CsMatViewI::<f64, i32>::from_krylith(b.view())?,
        );
        let sprs = move || Ok(if is_product { &sprs_a * &sprs_b } else { &sprs_a + &sprs_b });
        let expected = Fingerprint::of(sprs()?.data());
        let (in_mkl, in_graphblas) = (
            &[
                self.mkl.matrix(a, Op::Plain, Tuning::None)?,
                self.mkl.matrix(b, Op::Plain, Tuning::None)?,
            ],
            &[self.graphblas.sparse(a)?, self.graphblas.sparse(b)?],
        );
        let mut peers = vec![Contender::new("sprs", move || sprs().map(drop))];
        for &threads in &self.thread_counts {
            let name = |library: &str| format!("{library}, {threads} threads");
            let mkl = move || {
                self.mkl.use_threads(threads);
                if is_product { in_mkl[0].times(&in_mkl[1]) } else { in_mkl[0].plus(&in_mkl[1]) }
            };
            let graphblas = move || {
                self.graphblas.use_threads(threads)?;
                if is_product {
                    in_graphblas[0].times(&in_graphblas[1])
                } else {
                    in_graphblas[0].plus(&in_graphblas[1])
                }
            };
            peers.push(
                checked(name("oneMKL"), expected, mkl, |c| c.fingerprint())?
                    .uses_openmp(threads > 1),
            );
            peers.push(
                checked(name("GraphBLAS"), expected, graphblas, |c| c.fingerprint())?
                    .uses_openmp(threads > 1),
            );
        }
        let threads = a.space().threads();
        peers.push(checked(
            "faer".into(),
            expected,
            rust::faer_combination(is_product, [a, b], threads),
            |values| Ok(Fingerprint::of(values.val())),
        )?);
        let ours = || Ok(if is_product { a * b } else { a + b }?);
        compare(
            checked("krylith".into(), expected, ours, |c| {
                Ok(Fingerprint::of(c.values().as_slice()))
            })?,
            peers,
        )
    }

    fn sptrsv(&self, l: &Crs) -> Result<Comparison> {
        let solution = random_vector(l.space(), l.rows())?;
        let (b, x, expected) = (
            &(l * &solution)?,
            &RefCell::new(solution.zeros_like()?),
            Fingerprint::of(solution.as_slice()),
        );
        let of_x = |()| {
            let fingerprint = Fingerprint::of(x.borrow().as_slice());
            Ok(blas1::fill(0.0, &mut *x.borrow_mut()).map(|()| fingerprint)?)
        };
        let in_sprs = sprs::CsMatViewI::<f64, i32>::from_krylith(l.view())?;
        let sprs = move || {
            let mut x = x.borrow_mut();
            x.as_mut_slice().copy_from_slice(b.as_slice());
            Ok(sprs::linalg::trisolve::lsolve_csr_dense_rhs(in_sprs.view(), x.as_mut_slice())?)
        };
        let mut peers = vec![checked("sprs".into(), expected, sprs, of_x)?];
        for &threads in &self.thread_counts {
            for tuning in [Tuning::None, Tuning::OptimisedForSolves] {
                self.mkl.use_threads(threads);
                let matrix = self.mkl.matrix(l, Op::Plain, tuning)?;
                let call = move || {
                    self.mkl.use_threads(threads);
                    matrix.solve_lower(b.as_slice(), x.borrow_mut().as_mut_slice())
                };
                peers.push(
                    checked(format!("oneMKL {tuning}, {threads} threads"), expected, call, of_x)?
                        .uses_openmp(threads > 1),
                );
            }
        }
        let plan = TrisolvePlan::new(Op::Plain, Triangle::Lower, Diagonal::Stored, l)?;
        println!("{}", plan.schedule());
        compare(
            checked(
                "krylith".into(),
                expected,
                || Ok(plan.solve(l, b, &mut *x.borrow_mut())?),
                of_x,
            )?,
            peers,
        )
    }

    fn gemm(&self, space: &Threads, n: usize) -> Result<Comparison> {
        let (both, c) =
            (random_vector(space, 2 * n * n)?, &RefCell::new(Vector::zeros(space, n * n)?));
        let (a, b) = both.as_slice().split_at(n * n);
        let of_c = |()| {
            Ok(Fingerprint::of(
                &std::mem::replace(&mut *c.borrow_mut(), Vector::zeros(space, n * n)?)
                    .into_vec()?,
            ))
        };
        self.mkl.gemm(n, a, b, c.borrow_mut().as_mut_slice());
        let (expected, mut peers) = (of_c(())?, Vec::new());
        for &threads in &self.thread_counts {
            let mkl = move || {
                self.mkl.use_threads(threads);
                self.mkl.gemm(n, a, b, c.borrow_mut().as_mut_slice());
                Ok(())
            };
            let openblas = move || {
                self.openblas.gemm(threads, n, a, b, c.borrow_mut().as_mut_slice());
                Ok(())
            };
            peers.push(
                checked(format!("oneMKL, {threads} threads"), expected, mkl, of_c)?
                    .uses_openmp(threads > 1),
            );
            peers.push(
                checked(format!("OpenBLAS, {threads} threads"), expected, openblas, of_c)?
                    .uses_openmp(threads > 1),
            );
        }
        let ours = || {
            let (square, mut c) = (
                |elements| MatrixRef::from_slice(space, (n, n), Layout::RowMajor, n, elements),
                c.borrow_mut(),
            );
            let mut c = MatrixMut::from_vector(c.view_mut(), (n, n), Layout::RowMajor, n)?;
            Ok(blas3::gemm(1.0, Op::Plain, &square(a)?, Op::Plain, &square(b)?, 0.0, &mut c)?)
        };
        compare(checked("krylith".into(), expected, ours, of_c)?, peers)
    }
}

fn seconds(call: impl FnMut() -> Result<()>) -> Result<f64> {
    let mut contender = Contender::new("krylith", call);
    Ok(median((0..3).map(|_| contender.sample()).collect::<Result<Vec<_>>>()?))
}

/// The memory of one square, and the time of its values alone.
fn describe_square(case: &str, a: &Crs, whole: f64, results: &mut Results) -> Result<()> {
    let (c, usage) = heap::measure(|| a * a);
    let bytes = 2 * matrix_bytes(a) + matrix_bytes(&c?);
    results.at_most(
        case,
        "peak, over operands and result",
        usage.peak as f64 / bytes as f64,
        (bytes / 12 >= LIMITS_FROM).then_some(1.5),
    );
    let mut plan = SpgemmPlan::new(Op::Plain, a, Op::Plain, a)?;
    let mut c = CrsMatrix::zeros(plan.graph().clone())?;
    results.at_most(
        case,
        "with a plan, over one call",
        seconds(|| Ok(plan.apply(a, a, &mut c)?))? / whole,
        None,
    );
    Ok(())
}

/// Ten times the work must take about ten times as long, on a grid and with columns that no window
/// holds.
fn scaling(space: &Threads, results: &mut Results) -> Result<()> {
    let grid = |n| -> Result<[Crs; 2]> {
        let a: Crs = krylith::io::generate(space, &format!("poisson2d:{n}"))?;
        Ok([a.try_clone()?, a])
    };
    let spread = |[a, b]: [Crs; 2]| -> Result<[Crs; 2]> {
        Ok([a, sparse::kron(&b, &CrsMatrix::from_triplets(space, (1, 400), &[0], &[0], &[1.0])?)?])
    };
    for (name, pairs) in [
        ("spgemm on a grid", [grid(600)?, grid(1897)?]),
        ("spgemm, very wide", [spread(grid(600)?)?, spread(grid(1897)?)?]),
    ] {
        let [small, large] = pairs.map(|[a, b]| seconds(|| Ok((&a * &b).map(drop)?)));
        println!("{name}");
        results.at_most(
            name,
            "time at ten times the size, over ten times that at one",
            large? / small? / 10.0,
            Some(2.0),
        );
    }
    Ok(())
}

pub(crate) fn run(space: &Threads, options: &Options, results: &mut Results) -> Result<()> {
    let peers = Peers {
        mkl: Mkl::load(&options.peers)?,
        graphblas: GraphBlas::load(&options.conda_peers)?,
        openblas: OpenBlas::load(&options.conda_peers)?,
        thread_counts: thread_counts(space.threads()),
    };
    println!("{}\n", peers.mkl.version());
    let (wanted, generate) = (
        |case: &String| case.contains(&options.only),
        |name| krylith::io::generate::<_, f64, i32>(space, name),
    );
    for (name, width) in
        [("stencil27:96", 8), ("stencil27:96", 64), ("rmat:20", 8), ("rmat:20", 64)]
    {
        if let Some(case) = Some(format!("spmm{width} {name}")).filter(wanted) {
            results.case(&case, peers.spmm(&generate(name)?, width)?);
        }
    }
    for name in ["stencil27:48", "rmat:15"] {
        if let Some(case) = Some(format!("spgemm {name}")).filter(wanted) {
            let a = generate(name)?;
            let comparison = peers.combine(Operation::Product, &a, &a)?;
            results.case(&case, comparison.clone());
            describe_square(&case, &a, comparison.seconds, results)?;
        }
    }
    if let Some(case) = Some("spgemm corpus".into()).filter(wanted) {
        let mut comparisons = Vec::new();
        for (name, a) in corpus(space, options)? {
            let left = if a.rows() == a.cols() { a.try_clone()? } else { sparse::transpose(&a)? };
            comparisons.push(
                peers
                    .combine(Operation::Product, &left, &a)
                    .inspect(|comparison| results.row(&name, comparison, None))?,
            );
        }
        if !comparisons.is_empty() {
            results.case(&case, Comparison::mean(&comparisons));
        }
    }
    if let Some(case) = Some("spadd rmat:20".into()).filter(wanted) {
        let a = generate("rmat:20")?;
        results.case(&case, peers.combine(Operation::Sum, &a, &sparse::transpose(&a)?)?);
    }
    if let Some(case) = Some("sptrsv poisson3d:100".into()).filter(wanted) {
        results.case(
            &case,
            peers.sptrsv(&sparse::triangle(&generate("poisson3d:100")?, Triangle::Lower, 0)?)?,
        );
    }
    if let Some(case) = Some("gemm 2048".into()).filter(wanted) {
        results.case(&case, peers.gemm(space, 2048)?);
    }
    if wanted(&"scaling".into()) { scaling(space, results) } else { Ok(()) }
}
