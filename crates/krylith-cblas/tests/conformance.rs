//! The conformance suite, with the linked BLAS required.

use krylith_conformance::krylith::{Policy, Result, Threads, Vendors};

fn spaces() -> Result<Vec<Threads>> {
    Ok(vec![krylith_cblas::cblas(Threads::builder(), &Vendors::all(Policy::Require))?])
}

krylith_conformance::suite!(spaces: core, algebra);

#[test]
fn the_library_is_asked_for_what_it_has() -> Result<()> {
    use krylith_conformance::krylith::Space;
    use krylith_conformance::vendors::Types;

    let providers = spaces()?[0].providers();
    let its: Vec<_> = providers
        .iter()
        .filter(|(_, provider)| *provider == "cblas")
        .map(|(operation, _)| *operation)
        .collect();
    assert_eq!(
        its.join(" "),
        "dot dot_unconjugated norm1 norm2 scal axpy asum iamax swap rot rotm gemv ger syr her syr2 her2 trsv gemm trmm trsm"
    );
    let ran =
        krylith_conformance::vendors::who_runs_what(spaces()?.remove(0).erased(), Types::Real)?;
    assert_eq!(ran, providers);
    Ok(())
}
