//! `#[kernel]`s on the host's spaces.

use std::sync::Arc;

use krylith::kernel::{Prefix, Sum};
use krylith::prelude::*;
use krylith::{AnySpace, Communicator, ErrorKind, Isa, Reduction};
use krylith_conformance::kernels::language::library::horner;
use krylith_conformance::reference::{assert_refused, random};

/// It calls a function from another crate.
#[kernel]
fn polynomial(i: usize, x: &[f32]) -> f32 {
    horner([0.3, -1.7, 0.9], x[i]).mul_add(x[i], 0.1)
}

#[test]
fn results_and_faults_are_the_same_on_any_threads_and_instruction_set() -> Result<()> {
    let outcome = |space: AnySpace| -> Result<_> {
        let (n, x) = (300_001, Vector::from_vec(&space, random(1, 300_001))?);
        let mut sums = x.zeros_like()?;
        parallel_scan(&space, n, Sum, Prefix::Inclusive, polynomial(&x), &mut sums)?;
        let fault = parallel_reduce(&space, 9 * n, Sum, polynomial(&x)).unwrap_err().to_string();
        Ok((parallel_reduce(&space, n, Sum, polynomial(&x))?, sums.into_vec()?, fault))
    };
    let expected = outcome(AnySpace::Serial(Serial::new()?))?;
    assert!(expected.2.contains("stopped at 300001"), "{}", expected.2);
    for (isa, threads) in Isa::available().flat_map(|isa| [(isa, 2), (isa, 7)]) {
        assert!(
            outcome(AnySpace::Threads(Threads::builder().threads(threads).isa(isa).build()?))?
                == expected
        );
    }
    Ok(())
}

#[test]
fn a_local_result_is_never_passed_off_as_a_global_one() -> Result<()> {
    #[derive(Debug)]
    struct Alone;

    impl Communicator for Alone {
        fn rank(&self) -> usize {
            0
        }

        fn size(&self) -> usize {
            1
        }

        fn all_reduce(&self, _: Reduction, _: &mut [f64]) -> Result<()> {
            Ok(())
        }
    }

    let space = Serial::new()?;
    let (mut x, mut y) =
        (Vector::zeros(&space, 2)?.distributed(Arc::new(Alone)), Vector::zeros(&space, 2)?);
    assert_refused(
        parallel_reduce(&space, 2, Sum, polynomial(&x)),
        ErrorKind::Placement,
        &["`x` is distributed", "local()"],
    );
    assert_refused(
        parallel_scan(&space, 2, Sum, Prefix::Inclusive, polynomial(&x), &mut y),
        ErrorKind::Placement,
        &["`x`"],
    );
    assert_refused(
        parallel_scan(&space, 2, Sum, Prefix::Inclusive, polynomial(&y), &mut x),
        ErrorKind::Placement,
        &["output"],
    );
    assert_eq!(parallel_reduce(&space, 2, Sum, polynomial(x.view().local()))?, 0.2);
    Ok(())
}
