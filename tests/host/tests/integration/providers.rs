//! Dispatch between providers, and choosing a space by name.

use std::sync::Arc;

use krylith::prelude::*;
use krylith::{Error, ErrorKind, Isa, SpaceSpec};
use krylith_conformance::reference::assert_refused;
use krylith_core::algorithm::{crs_args, span, span_mut};
use krylith_core::backend::*;

/// Answers for one element, declines for two and fails for more.
struct Vendor;

impl Provider for Vendor {
    fn name(&self) -> &'static str {
        "vendor"
    }
}

impl Blas1<f64> for Vendor {
    fn norm1(&self, x: Span<'_, f64>) -> Outcome<f64> {
        match x.len() {
            1 => Ok(-1.0),
            2 => Err(Refusal::Declined("two is too many")),
            _ => Err(Error::external("the library broke").into()),
        }
    }
}

// SAFETY: a plain loop calls each task once.
unsafe impl ThreadTeam for Vendor {
    fn width(&self) -> usize {
        1
    }

    fn run(&self, tasks: usize, _: Work, task: &(dyn Fn(usize) + Sync)) {
        (0..tasks).for_each(task);
    }
}

fn ones_behind_vendor(mut others: Providers, len: usize) -> Result<Vector<DynSpace, f64>> {
    others.push_front::<dyn Blas1<f64>>(Arc::new(Vendor));
    Vector::from_vec(
        &DynSpace::new(Backend::host("test", Arc::new(Vendor), others)),
        vec![1.0; len],
    )
}

#[test]
fn a_decline_moves_on_and_a_failure_does_not() -> Result<()> {
    let native = Serial::new()?;
    // SAFETY: both backends are on the host.
    let ones = |len| ones_behind_vendor(unsafe { native.backend().providers() }.clone(), len);
    assert_eq!(blas1::norm1(&ones(1)?)?, -1.0);
    assert_eq!(blas1::norm1(&ones(2)?)?, 2.0);
    assert_eq!(blas1::norm2(&ones(4)?)?, 2.0);
    assert_refused(blas1::norm1(&ones(3)?), ErrorKind::External, &["the library broke"]);
    Ok(())
}

#[test]
fn when_all_decline_the_error_gives_their_reasons() -> Result<()> {
    let outcome = blas1::norm1(&ones_behind_vendor(Providers::default(), 2)?);
    assert_refused(outcome, ErrorKind::Unsupported, &["norm1", "vendor declined: two is too many"]);
    Ok(())
}

#[test]
fn another_crate_can_define_a_family() -> Result<()> {
    trait Weigh: Provider {
        fn weigh(&self, a: CrsArgs<'_, f64>, x: Span<'_, f64>, y: SpanMut<'_, f64>) -> Outcome<()>;
    }

    impl Weigh for Vendor {
        fn weigh(&self, a: CrsArgs<'_, f64>, x: Span<'_, f64>, y: SpanMut<'_, f64>) -> Outcome<()> {
            y.host()?[0] = a.values().host()?[0] + x.host()?[0];
            Ok(())
        }
    }

    let mut providers = Providers::default();
    providers.push_back::<dyn Weigh>(Arc::new(Vendor));
    let x = ones_behind_vendor(providers, 1)?;
    let (a, mut y) =
        (krylith::io::generate::<_, f64, i32>(x.space(), "poisson2d:1")?, x.zeros_like()?);
    // SAFETY: all three have one element, on the host.
    unsafe {
        x.space().backend().offer::<dyn Weigh, _>("weigh", |provider| {
            provider.weigh(crs_args(a.as_crs()), span(x.view()), span_mut(y.view_mut()))
        })?
    };
    assert_eq!(y.to_vec()?, [5.0]);
    Ok(())
}

#[test]
fn spaces_are_chosen_by_name() -> Result<()> {
    let describe = |name: &str| with_space!(name, |space| Ok::<_, Error>(format!("{space:?}")));
    assert!(describe("serial")?.starts_with("Serial"));
    assert!(describe(" Threads:3 ")?.starts_with("Threads(Threads { threads: 3"));
    for name in [
        "",
        "cpu",
        "threads:0",
        "threads:x",
        "serial:1",
        "threads:1:2",
        "cuda:",
        "hip:-1",
        "cuda:0:1",
        "mkl:0",
        "auto:1",
    ] {
        assert_refused(describe(name), ErrorKind::InvalidArgument, &["serial", "threads"]);
    }
    assert_refused(describe("threads:1000000"), ErrorKind::InvalidArgument, &["4096"]);
    assert_eq!("threads:7".parse::<SpaceSpec>()?.to_string(), "threads:7");
    assert_eq!(
        ["CUDA", "hip:2", "sycl:1"].map(|name| name.parse::<SpaceSpec>().ok()),
        [Some(SpaceSpec::Cuda(0)), Some(SpaceSpec::Hip(2)), Some(SpaceSpec::Sycl(1))]
    );
    assert_refused("sse2".parse::<Isa>(), ErrorKind::InvalidArgument, &["avx2", "portable"]);
    Ok(())
}
