//! A rank's memory is that of its share, and an iteration allocates nothing.

use krylith::mpi::{self, DistributedAmg, Ranks};
use krylith::prelude::*;
use krylith::{AnySpace, io};
use krylith_heap::measure;

use crate::launch::shared_file;

crate::rank_tests! {
    [4] => memory_follows_the_share, iterations_allocate_nothing;
}

fn memory_follows_the_share(ranks: &Ranks, space: &AnySpace) -> Result<()> {
    const NAME: &str = "poisson3d:40";
    let alone = Ranks::new(&mpi::rsmpi::topology::SimpleCommunicator::self_comm())?;
    let paths = ["a.mtx", "a.petsc"].map(shared_file);
    let write = |path| io::write(path, &io::generate::<_, f64, i32>(space, NAME)?);
    ranks.together(|| paths.iter().filter(|_| ranks.rank() == 0).try_for_each(write))?;
    let peaks = |ranks| -> Result<_> {
        let [text, binary] = paths
            .each_ref()
            .map(|path| measure(|| mpi::read::<_, f64>(space, ranks, path).map(drop)));
        let generated = measure(|| mpi::generate::<_, f64>(space, ranks, NAME));
        let a = text.0.and(binary.0).and(generated.0)?;
        let product = measure(|| mpi::galerkin(Op::Adjoint, &a, &a, &a).map(drop));
        product.0.map(|()| [text.1.peak, binary.1.peak, generated.1.peak, product.1.peak])
    };
    let (ours, whole) = (peaks(ranks)?, peaks(&alone)?);
    assert!(
        ours.iter().zip(whole).all(|(ours, whole)| 5 * ours < 2 * whole),
        "{ours:?} of {whole:?}"
    );
    Ok(())
}

fn iterations_allocate_nothing(ranks: &Ranks, space: &AnySpace) -> Result<()> {
    let a = mpi::generate::<_, f64>(space, ranks, "poisson3d:16")?;
    let (b, amg) = (a.row_distribution().vector_from_fn(space, |_| 1.0)?, DistributedAmg::new(&a)?);
    let allocations = |iterations| {
        let (outcome, usage) = measure(|| {
            Solver::cg().fixed_iterations(iterations).preconditioner(&amg).solve(
                &a,
                &b,
                &mut b.zeros_like()?,
            )
        });
        outcome.map(|_| usage.allocations)
    };
    allocations(1)?;
    assert_eq!(allocations(3)?, allocations(8)?);
    Ok(())
}
