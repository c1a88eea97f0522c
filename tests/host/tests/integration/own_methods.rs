//! What a user's own method or preconditioner builds on.

use krylith::prelude::*;

#[test]
fn a_method_of_the_users_own_is_judged_by_its_true_residual() -> Result<()> {
    let space = Serial::new()?;
    let a = sparse::identity::<_, f64, i32>(&space, 2)?;
    let b = Vector::filled(&space, 2, 1.0)?;
    for (claim, value, verdict) in [
        (Reason::IterationLimit, 1.05, Reason::Converged),
        (Reason::IterationLimit, 1.2, Reason::IterationLimit),
        (Reason::Converged, 1.2, Reason::Stagnation),
        (Reason::Converged, f64::NAN, Reason::NotFinite),
    ] {
        let outcome =
            Report::new("own", claim).verify(0.1, &a, &b, &Vector::filled(&space, 2, value)?);
        assert_eq!(outcome.is_ok(), verdict == Reason::Converged);
        assert_eq!(outcome.or_else(krylith::Error::into_report)?.reason, verdict);
    }
    assert!(Report::new("own", Reason::Converged).into_result().is_err());
    Ok(())
}

#[test]
fn patterns_are_compared_by_shape_and_position() -> Result<()> {
    let space = Serial::new()?;
    let graph = |cols, columns: [i32; 2]| {
        CrsGraph::<_>::from_parts(&space, (2, cols), vec![0, 1, 2], columns.into())
    };
    let a = graph(2, [0, 1])?;
    for (b, is_same) in [
        (a.clone(), true),
        (graph(2, [0, 1])?, true),
        (graph(2, [0, 0])?, false),
        (graph(3, [0, 1])?, false),
    ] {
        assert_eq!(sparse::have_same_pattern(&a, &b)?, is_same);
    }
    Ok(())
}
