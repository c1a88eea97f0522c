//! Checks for a space whose vendors' libraries are required. The conformance suite runs on it too.

use krylith::prelude::*;
use krylith::{Direct, ErrorKind, Factorisation, sddmm};
use krylith_conformance::reference::assert_refused;
use krylith_conformance::vendors::{Types, who_runs_what};
use krylith_core::algorithm::try_gemm_batched;

#[test]
fn each_operation_runs_where_the_space_says() -> Result<()> {
    let space = crate::space()?.erased().clone();
    let native = |all: Vec<(&'static str, &str)>| {
        let own = all.into_iter().filter(|(_, provider)| *provider == "native");
        own.map(|(operation, _)| operation).collect::<Vec<_>>().join(", ")
    };
    // No BLAS has the 1-norm of a complex vector.
    const NARROW_ON_A_GPU: &str = "spadd, spadd plan, transpose, block spmv, block spmm, block spgemm, to blocks, from blocks, to triplets, from triplets, sparse factorisation";
    const NOT_FOR_SYCL: &str = "axpby, batched gemm, sddmm, spgemm plan, spadd plan, block spmv, block spmm, block spgemm, to blocks, from blocks, to_dense, from_dense, to triplets, from triplets, sparse factorisation";
    let (always, complex_and_wide) = match crate::backend().as_str() {
        "mkl" => (
            "batched gemm, sddmm, spadd plan",
            "norm1, syr, syr2, batched gemm, sddmm, spadd plan".into(),
        ),
        "cuda" => (
            "axpby, block spgemm",
            format!(
                "norm1, axpby, spgemm, spgemm plan, {}",
                NARROW_ON_A_GPU.replace("to triplets", "from_dense, to triplets")
            ),
        ),
        "sycl" => (
            NOT_FOR_SYCL,
            format!(
                "norm1, {}",
                NOT_FOR_SYCL.replace("spadd plan", "spadd, spadd plan, transpose")
            ),
        ),
        _ => ("axpby, sparse factorisation", format!("norm1, axpby, {NARROW_ON_A_GPU}")),
    };
    assert_eq!(native(space.providers()), always);
    assert_eq!(who_runs_what(&space, Types::Real)?, space.providers());
    assert_eq!(native(who_runs_what(&space, Types::ComplexAndWide)?), complex_and_wide);
    assert!(space.vendors().iter().all(|status| status.has_run && status.set_aside.is_none()));
    Ok(())
}

/// The conformance suite checks the solves. Here the factors change hands.
#[test]
fn a_library_keeps_the_factors_until_it_cannot_serve() -> Result<()> {
    let space = crate::space()?;
    let library =
        space.providers().into_iter().find(|pair| pair.0 == "sparse factorisation").unwrap().1;
    let laplacian: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:10")?;
    let shifted = spadd(1.0, &laplacian, -0.5, &sparse::identity(&space, 100)?)?;
    let b = Vector::filled(&space, 100, 1.0)?;
    for kind in [Factorisation::Lu, Factorisation::Ldlt] {
        let mut factors = Direct::new(kind, &laplacian)?;
        factors.refresh(&shifted)?;
        assert!(factors.solve(&shifted, &b, &mut b.zeros_like()?)?.relative_residual() < 1e-12);
        assert_eq!(factors.provider(), library, "{kind}");
        // Three eigenvalues lie below the shift.
        assert_eq!((factors.log_determinant()?.0, factors.provider()), (-1.0, "native"));
    }
    assert_eq!(Direct::new(Factorisation::Ldlt, &shifted)?.inertia()?.negative, 3);
    assert_refused(
        Direct::new(Factorisation::Cholesky, &shifted),
        ErrorKind::Singular,
        &["use ldlt"],
    );
    Ok(())
}

/// More problems than one call of rocBLAS may take. They are tiny, to spare the emulator.
#[test]
fn long_batches_are_multiplied_in_parts() -> Result<()> {
    const COUNT: usize = 66_000;
    let space = crate::space()?;
    let a = Matrix::from_fn(&space, (COUNT, 2), Layout::RowMajor, |k, j| (k + j) as f64)?;
    let mut c = Matrix::zeros(&space, (COUNT, 1), Layout::RowMajor)?;
    let factors = [(Op::Plain, a.view()), (Op::Transpose, a.view())];
    let is_taken = try_gemm_batched(COUNT, [1.0, 0.0], factors, c.view_mut())?;
    assert_eq!(is_taken, !space.providers().contains(&("batched gemm", "native")));
    let expected = (0..COUNT).map(|k| if is_taken { (k * k + (k + 1).pow(2)) as f64 } else { 0.0 });
    assert!(c.into_vector().into_vec()?.into_iter().eq(expected));
    Ok(())
}

/// A fused step would take the product away from the library.
#[test]
fn smoothers_leave_their_products_to_the_library() -> Result<()> {
    let space = crate::space()?;
    let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:32")?;
    let (amg, b) = (Amg::new(&a)?, Vector::filled(&space, a.rows(), 1.0)?);
    let mut solver = Solver::cg().preconditioner(&amg);
    let (report, profile) = space.profile(|| solver.solve(&a, &b, &mut b.zeros_like()?));
    assert!(report?.iterations <= 14);
    let mut products = profile
        .entries()
        .iter()
        .filter(|entry| entry.operation.contains("spmv") || entry.operation == "relaxation");
    assert!(
        products.clone().count() >= 2 && products.all(|entry| entry.provider != "native"),
        "{profile}"
    );
    Ok(())
}

/// An analysis is kept, and must follow whichever values, widths and layouts each call brings.
#[test]
fn analyses_follow_their_operands() -> Result<()> {
    let space = crate::space()?;
    let mut a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:2")?;
    let mut plan = TrisolvePlan::new(Op::Plain, Triangle::Lower, Diagonal::Stored, &a)?;
    let (rows, columns) = (Layout::RowMajor, Layout::ColMajor);
    for (scale, width, layout) in
        [(2.0, 2, rows), (4.0, 2, rows), (8.0, 6, columns), (16.0, 2, columns)]
    {
        blas1::scal(2.0, &mut a.values_mut())?;
        plan.refresh(&a)?;
        let filled = |value| Matrix::from_fn(&space, (4, width), layout, |_, _| value);
        let (x, mut y, mut c) = (filled(8.0)?, filled(f64::NAN)?, a.try_clone()?);
        for op in [Op::Plain, Op::Transpose] {
            y.fill(f64::NAN).and(spmm(1.0, op, &a, &x, 0.0, &mut y))?;
            assert_eq!(y.to_vec(rows)?, vec![16.0 * scale; 4 * width]);
        }
        plan.solve_columns(&a, &x, &mut y)?;
        assert_eq!(y.to_vec(columns)?, [2.0, 2.5, 2.5, 3.25].map(|x| x / scale).repeat(width));
        sddmm(1.0, Op::Plain, &x, Op::Transpose, &x, 0.0, &mut c)?;
        assert_eq!(c.values().to_vec()?, [64.0 * width as f64; 12]);
    }
    Ok(())
}

/// Descriptors are kept with the graph, and must follow whichever values each call brings.
#[test]
fn matrices_that_share_a_graph_keep_their_own_values() -> Result<()> {
    let space = crate::space()?;
    let first: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:3")?;
    let (mut second, x, mut y) =
        (first.try_clone()?, Vector::filled(&space, 9, 1.0)?, Vector::zeros(&space, 9)?);
    let mut plan = SpmvPlan::new(Op::Plain, &first)?;
    for factor in [2.0, 6.0] {
        blas1::axpby(factor, &first.values(), 0.0, &mut second.values_mut())?;
        for (a, expected) in [(&second, 12.0 * factor), (&second, 12.0 * factor), (&first, 12.0)] {
            spmv(1.0, Op::Plain, a, &x, 0.0, &mut y)?;
            plan.refresh(a).and_then(|()| plan.apply(1.0, a, &x, 1.0, &mut y))?;
            assert_eq!(blas1::norm1(&y)?, 2.0 * expected);
        }
    }
    Ok(())
}

/// A library's result reaches the host by a way of its own.
#[test]
fn a_vendors_result_reports_an_earlier_fault() -> Result<()> {
    krylith_conformance::checks::faults_arrive_by_any_read_back(crate::space()?.erased())
}
