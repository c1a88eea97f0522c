//! The policies, against stand-ins for the vendors' libraries.

use krylith::prelude::*;
use krylith::{AnySpace, ErrorKind, Gpu, Policy, SpaceSpec, Vendor, Vendors};
use krylith_conformance::reference::assert_refused;
use krylith_conformance::vendors::{Types, who_runs_what};
use krylith_gpu::Platform;

use super::{DRIVERS, assert_passed, child, count, counting, role, with_only};

on_the_platform!(
    spaces_of_one_stream_mix_under_any_policy,
    unaligned_arrays_are_copied_or_declined
);

pub(super) fn open(policy: &str) -> Result<AnySpace> {
    crate::backend().parse::<SpaceSpec>()?.open_with(&policy.parse()?)
}

/// The platform's BLAS and its sparse library.
fn libraries() -> [&'static str; 2] {
    if crate::backend() == "cuda" { ["cublas", "cusparse"] } else { ["rocblas", "rocsparse"] }
}

/// Who runs a dot product and a sparse product under `auto`.
fn by_default() -> [&'static str; 2] {
    if crate::backend() == "cuda" { ["native"; 2] } else { libraries() }
}

fn solver() -> &'static str {
    if crate::backend() == "cuda" { "cusolver" } else { "rocsolver" }
}

pub(super) fn factorise(space: &AnySpace) -> Result<()> {
    krylith::lapack::Lu::new(&Matrix::from_vec(space, (1, 1), Layout::RowMajor, vec![1.0])?)
        .map(drop)
}

/// Who runs a dot product, a product and a transposed one.
fn providers(space: &AnySpace) -> Result<[&'static str; 3]> {
    let ran = who_runs_what(space.erased(), Types::Real)?;
    assert_eq!(ran, space.providers());
    Ok(["dot", "spmv", "transposed spmv"]
        .map(|wanted| ran.iter().find(|(operation, _)| *operation == wanted).unwrap().1))
}

#[test]
fn each_policy_gives_the_libraries_their_share() -> Result<()> {
    let ([blas, sparse], [dot, spmv]) = (libraries(), by_default());
    for (policy, expected) in [
        ("auto".into(), [dot, spmv, "native"]),
        ("unrepeatable".into(), [dot, spmv, sparse]),
        ("prefer".into(), [blas, sparse, sparse]),
        ("off".into(), ["native"; 3]),
        (format!("off,{sparse}=require"), ["native", sparse, sparse]),
        (format!("require,{sparse}=off,onemkl=require"), [blas, "native", "native"]),
    ] {
        assert_eq!(providers(&open(&policy)?)?, expected, "{policy}");
    }
    let (outcome, calls) = counting(c"library calls", || providers(&open("off")?));
    assert_eq!((outcome?.len(), calls), (3, 0));
    Ok(())
}

#[test]
fn auto_leaves_out_what_breaks_a_promise() -> Result<()> {
    let sparse = libraries()[1];
    let of = |policy| -> Result<_> {
        let all = open(policy)?.providers();
        Ok(["spgemm", "trisolve", "spmm", "spadd"].map(|wanted| all.contains(&(wanted, sparse))))
    };
    let is_nvidia = sparse == "cusparse";
    assert_eq!(
        [of("auto")?, of("unrepeatable")?, of("prefer")?],
        [[false, is_nvidia, false, true], [!is_nvidia, true, false, true], [true; 4]]
    );
    assert_refused(
        factorise(&open("off")?),
        ErrorKind::Unsupported,
        &[&format!("{}=auto", solver()), "to_space"],
    );
    Ok(())
}

#[test]
fn a_missing_library_is_an_error_only_if_it_is_required() -> Result<()> {
    let compilers = ["libnvrtc.so.13", "libhiprtc.so.7", "libamd_comgr.so.3"];
    with_only(&[DRIVERS, &compilers].concat(), "", || {
        let (sparse, place) = (libraries()[1], std::env::var("KRYLITH_LIBRARY_PATH").unwrap());
        assert_refused(
            open(&format!("{sparse}=require")),
            ErrorKind::MissingLibrary,
            &[&format!("lib{sparse}.so"), &place, "install"],
        );
        assert_refused(
            SpaceSpec::Auto.open_with(&Vendors::all(Policy::Require)),
            ErrorKind::MissingLibrary,
            &["BLAS"],
        );
        let space = open("prefer")?;
        assert!(
            space.providers().iter().all(|(_, provider)| ["native", "none"].contains(provider))
        );
        assert_refused(
            factorise(&space),
            ErrorKind::MissingLibrary,
            &[&format!("lib{}.so", solver()), "install", "to_space"],
        );
        assert_eq!(
            blas1::dot(&Vector::filled(&space, 2, 3.0)?, &Vector::filled(&space, 2, 2.0)?)?,
            12.0
        );
        assert!(space.vendors().iter().all(|status| !status.has_run && status.set_aside.is_some()));
        Ok(())
    })
}

#[test]
fn a_library_that_fails_its_self_check_is_set_aside_or_refused() -> Result<()> {
    let [blas, sparse] = libraries();
    let Some(broken) = role() else {
        for library in [blas, sparse, solver()] {
            assert_passed(&child(library, &format!("broken={library}")).output()?);
        }
        return Ok(());
    };
    let [dot, spmv] = by_default();
    let expected =
        [dot, spmv, "native"].map(|provider| if provider == broken { "native" } else { provider });
    let first = |wanted| {
        open("auto").map(|space| {
            space.providers().into_iter().find(|(operation, _)| *operation == wanted).unwrap().1
        })
    };
    assert_eq!([first("dot")?, first("spmv")?, first("transposed spmv")?], expected);
    for (library, operations) in [
        (blas, &["gemv", "gemm", "batched gemm"][..]),
        (
            sparse,
            &["sddmm", "block spmv", "spadd", "transpose", "to blocks", "to_dense", "to triplets"],
        ),
        (solver(), &["qr"]),
    ] {
        operations.iter().try_for_each(|wanted| {
            first(wanted).map(|found| assert_eq!(found == library, library != broken, "{wanted}"))
        })?;
    }
    assert_refused(open("require"), ErrorKind::Vendor, &[&broken, "self-check"]);
    assert_eq!(count(c"objects"), 0);
    Ok(())
}

#[test]
fn versions_that_do_not_fit_are_refused_with_both() -> Result<()> {
    let (names, settings, refusals): (&[_], _, [&[&str]; 3]) = match crate::backend().as_str() {
        "cuda" => (
            &["libcuda.so.1", "libnvrtc.so.13", "libcublas.so.11", "libcusparse.so.12"],
            "version=12,toolkit=13",
            [
                &["version 13.0", "supports 12.0"],
                &["version 11.0", "12.0 or later"],
                &["version 12.7", "CUDA 13", "supports 12.0"],
            ],
        ),
        _ => (
            &["libamdhip64.so.6", "libhiprtc.so.7", "librocblas.so.5", "librocsparse.so.0"],
            "version=6",
            [
                &["version 7.0", "runtime is 6.0"],
                &["ROCm 7", "runtime is 6.0"],
                &["librocsparse.so.0 is version 0.1", "ROCm 6 or later"],
            ],
        ),
    };
    with_only(names, settings, || {
        assert_refused(
            Vector::filled(&open("off")?, 1, 1),
            ErrorKind::MissingCompiler,
            refusals[0],
        );
        for (library, words) in libraries().into_iter().zip(&refusals[1..]) {
            assert_refused(open(&format!("{library}=require")), ErrorKind::MissingLibrary, words);
        }
        Ok(())
    })
}

fn spaces_of_one_stream_mix_under_any_policy<P: Platform>() -> Result<()> {
    let native = Gpu::<P>::with_vendors(1, &Vendors::all(Policy::Off))?;
    let vendor = Gpu::<P>::with_vendors(1, &Vendors::all(Policy::Require))?;
    let (x, mut y) = (Vector::filled(&native, 2, 3.0)?, Vector::filled(&vendor, 2, 1.0)?);
    assert_eq!(counting(c"library calls", || blas1::axpy(2.0, &x, &mut y)).1, 1);
    assert_eq!(y.into_vec()?, [7.0; 2]);
    assert_eq!(
        vendor.new_stream()?.providers(),
        native.using(&Vendors::all(Policy::Prefer))?.providers()
    );
    Ok(())
}

fn unaligned_arrays_are_copied_or_declined<P: Platform>() -> Result<()> {
    for policy in [Policy::Prefer, Policy::Require] {
        let space = Gpu::<P>::with_vendors(0, &Vendors::all(policy))?;
        let graph: CrsGraph<_> = CrsGraph::from_parts(&space, (2, 2), vec![0, 1, 1], vec![0])?;
        let (values, mut y) = (
            Vector::from_slice(&space, &[2.0, 3.0, 4.0])?,
            Vector::from_slice(&space, &[5.0, 7.0, 8.0])?,
        );
        let [aligned, unaligned] =
            [0, 1].map(|start| CrsRef::new(graph.view(), values.slice(start..=start)?));
        spmv(1.0, Op::Plain, &aligned?, &values.slice(1..)?, 1.0, &mut y.slice_mut(1..)?)?;
        let outcome =
            spmv(1.0, Op::Plain, &unaligned?, &values.slice(1..)?, 1.0, &mut y.slice_mut(..2)?);
        if space
            .vendors()
            .iter()
            .any(|status| (status.vendor, status.policy) == (Vendor::Cusparse, Policy::Require))
        {
            assert_refused(outcome, ErrorKind::Unsupported, &["cusparse is required", "aligned"]);
        } else {
            assert_eq!(outcome.and_then(|()| y.into_vec())?, [14.0, 13.0, 8.0]);
        }
    }
    Ok(())
}

#[test]
fn ranges_are_opened_and_closed_on_request() -> Result<()> {
    let ranges = || -> Result<_> {
        blas1::norm2(&Vector::filled(&open("off")?, 2, 1.0f64)?)?;
        Ok([c"ranges opened", c"ranges closed"].map(count))
    };
    assert_eq!(ranges()?, if role().is_some() { [2, 2] } else { [0, 0] });
    if role().is_none() {
        assert_passed(&child("ranges", "").env("KRYLITH_RANGES", "1").output()?);
    }
    Ok(())
}
