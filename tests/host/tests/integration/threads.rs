//! The same bits on any number of threads.

use krylith::prelude::*;
use krylith::random::Stream;
use krylith::{AnySpace, Method};
use krylith_conformance::reference::{OPS, random};

/// The bits of everything that is computed in parallel, on problems large enough to be shared out.
fn results<S: Space, T: Scalar>(space: &S) -> Result<Vec<(String, Vec<u8>)>> {
    let mut results = Vec::new();
    let mut keep =
        |name: String, values: &[T]| results.push((name, bytemuck::cast_slice(values).to_vec()));
    let (x, y) = (
        Vector::from_vec(space, random::<T>(1, 1_200_001))?,
        Vector::from_vec(space, random(2, 1_200_001))?,
    );
    keep("dots".into(), &[blas1::dot(&x, &y)?, blas1::dot_unconjugated(&x, &y)?]);
    keep("norms".into(), &[blas1::norm1(&x)?, blas1::norm2(&x)?].map(T::from_real));

    for name in ["poisson3d:40", "stencil27:23", "block27:11", "rmat:15"] {
        let a: CrsMatrix<S, T> = krylith::io::generate(space, name)?;
        keep(name.into(), &a.values().to_vec()?);
        let (x, mut y) = (x.slice(..a.cols())?, y.slice(..a.rows())?.try_clone()?);
        for op in OPS {
            spmv(T::from_f64(0.3), op, &a, &x, T::from_f64(0.7), &mut y)?;
            SpmvPlan::new(op, &a)?.apply(T::from_f64(0.3), &a, &x, T::from_f64(0.7), &mut y)?;
            keep(format!("{name} {op:?}"), &y.to_vec()?);
        }
        if name.starts_with("poisson") {
            for &method in Method::ALL {
                Solver::new(method)
                    .planning(true)
                    .fixed_iterations(12)
                    .preconditioner(Jacobi::new(&a)?)
                    .solve(&a, &x, &mut y)?;
                keep(format!("{name} {method}"), &y.to_vec()?);
            }
        }
    }
    Ok(results)
}

fn same_bits_on<T: Scalar>(counts: &[usize]) -> Result<()> {
    let expected = results::<_, T>(&Serial::new()?)?;
    for &count in counts {
        for (actual, expected) in
            results::<_, T>(&Threads::builder().threads(count).build()?)?.iter().zip(&expected)
        {
            assert!(actual == expected, "{} differs on {count} threads", actual.0);
        }
    }
    Ok(())
}

#[test]
fn real_results_have_the_same_bits_on_1_2_3_and_8_threads() -> Result<()> {
    same_bits_on::<f64>(&[1, 2, 3, 8]).and(same_bits_on::<f32>(&[3]))
}

#[test]
fn complex_results_have_the_same_bits_on_1_2_3_and_8_threads() -> Result<()> {
    same_bits_on::<Complex64>(&[2, 3]).and(same_bits_on::<Complex32>(&[1, 8]))
}

/// Each is large enough to be shared out. The first product also streams its result, and the second
/// prefetches.
#[test]
fn matrix_operations_have_the_same_bits_on_any_number_of_threads() -> Result<()> {
    fn results(threads: usize) -> Result<Vec<Vec<f64>>> {
        let space = AnySpace::Threads(Threads::builder().threads(threads).build()?);
        let random = |shape, layout| {
            Matrix::from_fn(&space, shape, layout, |i, j| Stream::new(i as u64).scalar(j as u64))
        };
        let mut all = Vec::new();
        for (name, width) in [("poisson3d:42", 64), ("rmat:14", 128)] {
            let a: CrsMatrix<_, f64> = krylith::io::generate(&space, name)?;
            let (x, mut y) = (
                random((a.cols(), width), Layout::RowMajor)?,
                random((a.rows(), width), Layout::RowMajor)?,
            );
            for op in [Op::Plain, Op::Transpose] {
                spmm(2.0, op, &a, &x, 0.0, &mut y)?;
                let mut last = y.submatrix(.., width - 1..)?.to_layout(Layout::ColMajor)?;
                spmm(2.0, op, &a, &x.submatrix(.., width - 1..)?, -1.0, &mut last)?;
                assert!(blas1::norm_inf(&last.into_vector())? < 1e-10, "{name}");
                all.push(blas1::columns::sum(&y)?.into_vec()?);
            }
            let (top, mut solution) = (
                sparse::submatrix(&a, a.rows() / 2.., ..)?,
                x.submatrix(.., ..1)?.to_layout(Layout::ColMajor)?.into_vector(),
            );
            let lower = sparse::triangle(&a, Triangle::Lower, -1)?;
            TrisolvePlan::new(Op::Plain, Triangle::Lower, Diagonal::Unit, &lower)?
                .solve_in_place(&lower, &mut solution)?;
            all.extend([
                (&top * &lower)?.values().to_vec()?,
                (&a + &sparse::transpose(&a)?)?.values().to_vec()?,
                solution.into_vec()?,
            ]);
        }
        for (m, k, n) in [(150, 300, 170), (9, 9000, 7), (3000, 50, 1)] {
            all.push(
                (&random((m, k), Layout::ColMajor)? * &random((k, n), Layout::RowMajor)?)?
                    .into_vector()
                    .into_vec()?,
            );
        }
        Ok(all)
    }
    let bits = |threads| {
        results(threads).map(|all| all.into_iter().flatten().map(f64::to_bits).collect::<Vec<_>>())
    };
    let alone = bits(1)?;
    assert!(bits(2)? == alone && bits(7)? == alone);
    Ok(())
}
