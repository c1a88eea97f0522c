//! How much each operation allocates.

use std::io::Write;

use krylith::gnn::{self, FeatureStore, Groups, Reduce};
use krylith::prelude::*;
use krylith::{IluOptions, Method, Reordering, Symmetry, io};
use krylith_conformance::solvers::with_its_options;
use krylith_heap as heap;

fn iterations_allocate_nothing() -> Result<()> {
    let space = Serial::new()?;
    let a: CrsMatrix<_, f64> = io::generate(&space, "poisson2d:100")?;
    let (b, jacobi) = (Vector::filled(&space, a.rows(), 1.0)?, Jacobi::new(&a)?);
    for &method in Method::ALL {
        let mut counts = Vec::new();
        for iterations in [60, 150] {
            let (mut x, mut solver) = (
                b.zeros_like()?,
                with_its_options(method, 30, [1e-3, 2.0])
                    .fixed_iterations(iterations)
                    .preconditioner(&jacobi),
            );
            solver.solve(&a, &b, &mut x.zeros_like()?)?;
            let (report, usage) = heap::measure(|| solver.solve(&a, &b, &mut x));
            // The history, and the partial results of the backward error's reduction. One vector
            // takes 80 kB.
            assert!(
                report?.iterations == iterations && usage.peak < 12 << 10,
                "{method}: {usage:?}"
            );
            counts.push(usage.allocations);
        }
        assert_eq!(counts[0], counts[1], "{method}");
    }
    Ok(())
}

fn products_and_reassembly_allocate_nothing() -> Result<()> {
    let space = Serial::new()?;
    let assembly: Assembly<_> = Assembly::from_triplets(&space, (2, 2), &[1, 0, 1], &[1, 0, 1])?;
    let (values, x) = (Vector::filled(&space, 3, 1.0)?, Vector::filled(&space, 2, 1.0)?);
    let (mut a, mut y) = (assembly.matrix(&values)?, x.zeros_like()?);
    let (outcome, usage) = heap::measure(|| {
        assembly.assemble(&values, &mut a)?;
        [Op::Plain, Op::Adjoint].into_iter().try_for_each(|op| spmv(2.0, op, &a, &x, 1.0, &mut y))
    });
    outcome.map(|()| assert_eq!(usage.allocations, 0))
}

fn planned_algebra_allocates_nothing() -> Result<()> {
    let space = Serial::new()?;
    let a: CrsMatrix<_, f64> = io::generate(&space, "poisson2d:30")?;
    let (mut product, sum) =
        (SpgemmPlan::new(Op::Transpose, &a, Op::Plain, &a)?, SpaddPlan::new(&a, &a)?);
    let solve = TrisolvePlan::new(Op::Plain, Triangle::Lower, Diagonal::Stored, &a)?;
    let (mut square, mut double) =
        (CrsMatrix::zeros(product.graph().clone())?, CrsMatrix::zeros(sum.graph().clone())?);
    let zeros = |rows| Matrix::zeros(&space, (rows, 5), Layout::RowMajor);
    let (x, mut y, mut gram) = (zeros(a.rows())?, zeros(a.rows())?, zeros(5)?);
    let mut step = || {
        product.apply(&a, &a, &mut square)?;
        sum.apply(1.0, &a, 2.0, &a, &mut double)?;
        solve.solve_columns(&a, &x, &mut y)?;
        [Op::Plain, Op::Adjoint]
            .into_iter()
            .try_for_each(|op| spmm(2.0, op, &a, &x, 1.0, &mut y))?;
        blas3::gemm(1.0, Op::Transpose, &x, Op::Plain, &y, 0.0, &mut gram)
    };
    step()?;
    let (outcome, usage) = heap::measure(step);
    outcome.map(|()| assert_eq!(usage.allocations, 0))
}

fn incomplete_factors_cost_their_fill() -> Result<()> {
    let space = Serial::new()?;
    let a: CrsMatrix<_, f64> = io::generate(&space, "poisson3d:16")?;
    let (x, mut y) = (Vector::filled(&space, a.rows(), 1.0)?, Vector::zeros(&space, a.rows())?);
    let banded = IluOptions::level(2).reordering(Reordering::ReverseCuthillMckee);
    for options in [IluOptions::level(0), banded, IluOptions::threshold(1e-3, 5.0)] {
        let (ilu, usage) = heap::measure(|| options.build(&a));
        let mut ilu = ilu?;
        assert!(usage.peak < 4 * 12 * ilu.factors().nnz(), "{ilu:?}: {usage:?}");
        let (outcome, usage) =
            heap::measure(|| ilu.refresh(&a).and_then(|()| ilu.apply(x.view(), y.view_mut())));
        // Its reductions keep a number for each task.
        outcome.map(|()| assert!(usage.peak <= 4096, "{usage:?}"))?;
    }
    Ok(())
}

/// Neither many multiplications nor many columns cost memory, on many threads.
fn sparse_products_peak_near_their_operands() -> Result<()> {
    let (space, n) = (Threads::builder().threads(16).build()?, 1000);
    let band: CrsMatrix<_, f64> = io::generate(&space, "stencil27:35")?;
    let full =
        sparse::from_dense(&Matrix::from_fn(&space, (400, 400), Layout::RowMajor, |_, _| 1.0)?)?;
    let (rows, cols): (Vec<_>, Vec<_>) =
        (0..3 * n).map(|k| (k % n, k * 700_001 % (1 << 30))).unzip();
    let wide = CrsMatrix::from_triplets(&space, (n, 1 << 30), &rows, &cols, &vec![1.0; 3 * n])?;
    let long_rows = |spacing: usize| {
        let (rows, cols): (Vec<_>, Vec<_>) = (0..300_000).map(|k| (k % 3, k * spacing)).unzip();
        CrsMatrix::from_triplets(&space, (3, 1 << 30), &rows, &cols, &vec![1.0; rows.len()])
    };
    let (corner, ones) = (sparse::submatrix(&band, ..n, ..n)?, sparse::submatrix(&full, ..4, ..3)?);
    let long = [long_rows(2)?, long_rows(100)?, long_rows(3000)?];
    for (a, b) in [(&band, &band), (&full, &full), (&corner, &wide)]
        .into_iter()
        .chain(long.iter().map(|b| (&ones, b)))
    {
        let (c, usage) = heap::measure(|| a * b);
        let bytes: usize = [a, b, &c?].map(|m| 4 * (m.rows() + 1) + 12 * m.nnz()).iter().sum();
        assert!(2 * usage.peak < 3 * bytes, "{a:?} by {b:?}: {usage:?} for {bytes}");
    }
    Ok(())
}

fn multigrid_peaks_under_five_matrices() -> Result<()> {
    let space = Threads::builder().threads(8).build()?;
    let a: CrsMatrix<_, f64> = io::generate(&space, "poisson3d:54")?;
    let (b, mut x) = (Vector::filled(&space, a.rows(), 1.0)?, Vector::zeros(&space, a.rows())?);
    let (outcome, usage) =
        heap::measure(|| Solver::cg().preconditioner(Amg::new(&a)?).solve(&a, &b, &mut x));
    outcome.map(|_| assert!(usage.peak < 5 * (4 * a.rows() + 12 * a.nnz()), "{usage:?}"))
}

/// The checks of the values allocate their partial results.
fn refactorising_allocates_no_array() -> Result<()> {
    let space = Serial::new()?;
    let a: CrsMatrix<_, f64> = io::generate(&space, "poisson3d:14")?;
    let indefinite = spadd(1.0, &a, -1.3, &sparse::identity(&space, a.rows())?)?;
    for (name, a) in [("cholesky", &a), ("ldlt", &indefinite), ("lu", &indefinite)] {
        let mut factors = name.parse::<krylith::PreconditionerSpec>()?.build(a)?;
        let (outcome, usage) = heap::measure(|| factors.refresh(a.view()));
        outcome.map(|()| assert!(usage.peak < 4 << 10, "{name}: {usage:?}"))?;
    }
    Ok(())
}

/// A step allocates a report's history, and the room in which a plan arranges one chunk of rows.
fn time_steps_allocate_no_array() -> Result<()> {
    let space = Serial::new()?;
    let mut a: CrsMatrix<_, f64> = io::generate(&space, "poisson2d:100")?;
    let (b, mut x) = (Vector::filled(&space, a.rows(), 1.0)?, Vector::zeros(&space, a.rows())?);
    for name in ["amg", "amg32", "ic0", "sgs", "chebyshev", "bjacobi"] {
        let mut solver = Solver::cg()
            .max_iterations(300)
            .preconditioner(name.parse::<krylith::PreconditionerSpec>()?.build(&a)?);
        for step in 0..2 {
            let (outcome, usage) = heap::measure(|| {
                blas1::scal(1.5, &mut a.values_mut())?;
                solver.refresh(&a)?;
                solver.solve(&a, &b, &mut x)
            });
            assert!(
                outcome?.iterations > 0 && (step == 0 || usage.peak < 24 << 10),
                "{name}: {usage:?}"
            );
        }
    }
    Ok(())
}

/// Beside its result, each takes at most four words for an index, where a message for each edge
/// would take 32.
fn graph_learning_stores_no_message() -> Result<()> {
    let (space, nodes, edges, width) = (Threads::builder().threads(8).build()?, 2000, 60_000, 64);
    let ends = |step| Vector::from_fn(&space, edges, |e| (e * step / 7 % nodes) as i32);
    let (senders, receivers) = (ends(1009)?, ends(5003)?);
    let ones = |rows, cols| Matrix::from_fn(&space, (rows, cols), Layout::RowMajor, |_, _| 1.0f32);
    let (x, messages, pseudo) = (ones(nodes, width)?, ones(edges, width)?, ones(edges, 2)?);
    let spline = gnn::Spline::new(1, &[gnn::ControlPoints::Open(3); 2])?;
    let weights = Tensor::zeros(&space, [spline.points(), width, width], Layout::RowMajor)?;
    let layer = || gnn::SplineConvolution::new(&spline, nodes, &senders, &receivers);
    let (groups, weights) = (Groups::by_index(&receivers), gnn::SplineWeights::new(&weights));
    let graph = gnn::NeighbourGraph::from_edges(nodes, &senders, &receivers)?;
    let sample = graph.in_edges(&Vector::from_fn(&space, nodes, |node| node as i32)?)?;
    let pattern = sample.sum_matrix::<f32>(nodes)?;

    type Call<'a> = &'a dyn Fn() -> Result<Matrix<Threads, f32>>;
    let calls: [(usize, Call<'_>); 8] = [
        (edges, &|| gnn::reduce(Reduce::Max, &messages, groups)),
        (edges, &|| gnn::reduce_gradient(Reduce::Product, &messages, groups, &x)),
        (edges, &|| gnn::softmax(&messages, groups)),
        (edges, &|| gnn::std(gnn::Variance::Sample, &messages, groups)),
        (edges, &|| gnn::aggregate(Reduce::Mean, &x, pattern.graph())),
        (edges, &|| gnn::aggregate_gradient(Reduce::Max, &x, pattern.graph(), &x)),
        (2 * edges, &|| layer()?.forward(&x, &pseudo, weights)),
        (2 * edges, &|| Ok(layer()?.backward(&x, &pseudo, weights, &x)?.x)),
    ];
    for (case, (indices, call)) in calls.into_iter().enumerate() {
        // The first call may grow the buffers that `gemm` keeps.
        let (result, (_, usage)) = (call()?, heap::measure(call));
        let limit = 4 * result.rows() * result.cols() + 32 * indices;
        assert!(usage.peak <= limit, "case {case}: {usage:?} for {limit}");
    }
    Ok(())
}

fn a_disk_store_stays_within_its_cache() -> Result<()> {
    let (space, rows, width, cached) = (Serial::new()?, 1 << 18, 256, 2000);
    let mut file = tempfile::NamedTempFile::new()?;
    let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': ({rows}, {width})}}");
    file.write_all(&[b"\x93NUMPY\x01\0\x76\0", format!("{header:117}\n").as_bytes()].concat())?;
    file.as_file().set_len(128 + 4 * rows * width)?;
    let (outcome, usage) = heap::measure(|| {
        let disk = gnn::DiskStore::<f32>::open(file.path())?;
        let store = gnn::HostCache::new(disk, cached, gnn::Eviction::S3Fifo)?;
        (0..100).try_for_each(|batch| {
            let index = Vector::from_fn(&space, 300, |k| (k * 800 + batch) as i32)?;
            store.select(&index).map(drop)
        })
    });
    // The file has 256 MiB, of which 29 are read. The reader's buffers take 4.
    outcome.map(|()| assert!(usage.peak < 1100 * cached + (5 << 20), "{usage:?}"))
}

#[kernel::function]
fn decay(_: f64, [y]: [f64; 1], _rates: &[f64]) -> [f64; 1] {
    [-y]
}

fn batches_allocate_nothing_for_each_problem() -> Result<()> {
    use krylith::batched::ode::{Bdf, Parameters};
    use krylith::batched::{self, Batch, Lu, Pivoting, SparseBatch, Svd};

    let space = Serial::new()?;
    let allocations = |count| -> Result<_> {
        let a = Batch::from_fn(&space, count, (2, 2), |_, i, j| if i == j { 3.0 } else { 1.0 })?;
        let [b, mut x] =
            [1.0, 0.0].map(|value| Batch::from_fn(&space, count, (2, 1), |_, _, _| value).unwrap());
        let graph: CrsGraph<_> = CrsGraph::from_parts(&space, (2, 2), vec![0, 1, 2], vec![0, 1])?;
        let diagonals = SparseBatch::new(graph, b.try_clone()?)?;
        let mut y = Matrix::from_fn(&space, (count, 1), Layout::RowMajor, |_, _| 1.0)?;
        let (outcome, usage) = heap::measure(|| {
            Lu::new(Pivoting::Largest, &a)
                .and(Svd::new(&a))
                .and(batched::least_squares(&a, &b, None))?;
            batched::SparseSolver::gmres().solve(&diagonals, &b, &mut x)?.statuses.check()?;
            Bdf::new().integrate(decay, Parameters::none(), [0.0, 1.0], &mut y)?.statuses.check()
        });
        outcome.map(|()| usage.allocations)
    };
    let (few, many) = (allocations(100)?, allocations(10_000)?);
    assert!(many < few + 50, "{many} allocations, against {few}");
    Ok(())
}

fn reading_peaks_under_three_matrices() -> Result<()> {
    let (space, folder) = (Threads::builder().threads(8).build()?, tempfile::tempdir().unwrap());
    let path = folder.path().join("a.mtx");
    for (name, symmetry) in
        [("stencil27:35", Symmetry::General), ("poisson2d:450", Symmetry::Symmetric)]
    {
        let a: CrsMatrix<_, f64> = io::generate(&space, name)?;
        io::Writer::new().symmetry(symmetry).sparse(&path, a.view())?;
        let (read, usage) = heap::measure(|| io::read::<_, f64, i32>(&space, &path));
        let bytes = 4 * (a.rows() + 1) + 12 * a.nnz();
        assert!(
            read?.nnz() == a.nnz() && a.nnz() >= 1_000_000 && usage.peak < 3 * bytes,
            "{name}: {usage:?} for {bytes}"
        );
    }
    Ok(())
}

/// With new values, a refresh and a failure among them.
fn ten_thousand_solves_keep_nothing() -> Result<()> {
    let space = Threads::builder().threads(3).build()?;
    let mut a: CrsMatrix<_, f64> = io::generate(&space, "poisson2d:6")?;
    let b = Vector::filled(&space, a.rows(), 1.0)?;
    let mut kept = Solver::cg().planning(true).preconditioner(Amg::new(&a)?);
    let mut solve = |step: usize| {
        blas1::scal([2.0, 0.5][step % 2], &mut a.values_mut())?;
        let mut x = b.zeros_like()?;
        let outcome = match step % 4 {
            0 => kept.refresh(&a).and_then(|()| kept.solve(&a, &b, &mut x)),
            1 => Solver::gmres().preconditioner(krylith::Ilu::new(&a)?).solve(&a, &b, &mut x),
            2 => krylith::solve(&a, &b).map(|(_, report)| report),
            _ => Solver::bicgstab().max_iterations(1).solve(&a, &b, &mut x),
        };
        let report = outcome.or_else(krylith::Error::into_report)?;
        assert_eq!(report.relative_residual() <= 1e-8, step % 4 < 3, "{report}");
        Ok::<_, krylith::Error>(())
    };
    (0..8).try_for_each(&mut solve)?;
    let (outcome, usage) = heap::measure(|| (0..10_000).try_for_each(&mut solve));
    outcome.map(|()| assert!(usage.kept < 1000 && usage.peak < 1 << 20, "{usage:?}"))
}

fn huge_claims_are_refused_in_little_memory() -> Result<()> {
    let space = Threads::new()?;
    for size in [
        "1000000000000 1000000000000 1",
        "5 5 1000000000000",
        "1000000000000 1000000000000 1000000000000",
    ] {
        let text = format!("%%MatrixMarket matrix coordinate real general\n{size}\n1 1 1\n");
        let (outcome, usage) =
            heap::measure(|| io::Reader::new("", text.as_bytes())?.sparse::<_, f64, i64>(&space));
        assert!(outcome.is_err() && usage.peak < 10 << 20, "{size}: {usage:?}");
    }
    Ok(())
}

pub(crate) fn stays_within_its_limits() -> Result<()> {
    iterations_allocate_nothing()?;
    products_and_reassembly_allocate_nothing()?;
    planned_algebra_allocates_nothing()?;
    incomplete_factors_cost_their_fill()?;
    multigrid_peaks_under_five_matrices()?;
    time_steps_allocate_no_array()?;
    refactorising_allocates_no_array()?;
    sparse_products_peak_near_their_operands()?;
    graph_learning_stores_no_message()?;
    a_disk_store_stays_within_its_cache()?;
    batches_allocate_nothing_for_each_problem()?;
    reading_peaks_under_three_matrices()?;
    ten_thousand_solves_keep_nothing()?;
    huge_claims_are_refused_in_little_memory()
}
