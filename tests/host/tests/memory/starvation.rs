//! Memory that runs out at each large allocation in turn. One that could not fail would abort this
//! process.

use krylith::prelude::*;
use krylith::{ErrorKind, PreconditionerSpec, graph, io};
use krylith_heap::{LARGE, starve};

/// Grants `call` ever more allocations. It must fail for want of memory, until it gives what it
/// gives with plenty.
fn sweep(name: &str, call: &dyn Fn() -> Result<f64>) -> Result<()> {
    let expected = call()?;
    for grants in 0.. {
        match starve(grants, call) {
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{name}, {grants}: {error}")
            }
            Ok(found) => {
                assert!(
                    grants > 0 && found == expected,
                    "{name}, {grants}: {found} for {expected}"
                );
                break;
            }
        }
    }
    Ok(())
}

pub(crate) fn ends_in_an_error_or_the_answer() -> Result<()> {
    let (space, folder) = (Threads::builder().threads(3).build()?, tempfile::tempdir()?);
    let generate = || io::generate::<_, f64, i32>(&space, "poisson2d:182");
    let (a, norm) = (generate()?, |a: Result<CrsMatrix<_, f64>>| sparse::norm_frobenius(&a?));
    assert!(4 * a.rows() >= LARGE);
    let b = Vector::filled(&space, a.rows(), 1.0)?;
    let (rows, cols, values): (Vec<_>, Vec<_>, Vec<_>) = a.entries().collect();
    let (one_row, triplets) = (vec![0; cols.len()], Vector::from_slice(&space, &values)?);

    sweep("generating", &|| norm(generate()))?;
    for name in ["a.mtx", "a.petsc"] {
        let path = folder.path().join(name);
        io::write(&path, &a)?;
        sweep(name, &|| norm(io::read(&space, &path)))?;
    }
    for rows in [&rows, &one_row] {
        sweep("triplets", &|| {
            norm(CrsMatrix::from_triplets(&space, a.shape(), rows, &cols, &values))
        })?;
        sweep("assembly", &|| {
            norm(Assembly::from_triplets(&space, a.shape(), rows, &cols)?.matrix(&triplets))
        })?;
    }
    sweep("sum", &|| norm(&a + &sparse::transpose(&a)?))?;
    sweep("product", &|| norm(&a * &a))?;
    sweep("ordering", &|| Ok(graph::reverse_cuthill_mckee(a.graph())?.as_slice()[0].into()))?;
    for name in ["jacobi", "bjacobi", "sgs", "chebyshev", "ic0", "ilu:1", "amg"] {
        sweep(name, &|| {
            let preconditioner = name.parse::<PreconditionerSpec>()?.build(&a)?;
            let mut solver =
                Solver::gmres().planning(true).fixed_iterations(2).preconditioner(preconditioner);
            Ok(solver.solve(&a, &b, &mut b.zeros_like()?)?.residual)
        })?;
    }
    // It may step down to a method that needs less, but here none is left.
    let refusal = starve(3, || krylith::solve(&a, &b)).map(drop).unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::OutOfMemory, "{refusal}");
    Ok(())
}
