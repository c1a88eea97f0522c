//! Each way in which a GPU can be absent or fail has its own error, and leaks nothing.

use krylith::prelude::*;
use krylith::{ErrorKind, Gpu};
use krylith_conformance::reference::assert_refused;
use krylith_gpu::Platform;

use super::{
    DRIVERS, alone, assert_passed, child, count, counting, fail_after, install, role, with_only,
};

on_the_platform!(
    no_driver,
    a_damaged_driver,
    no_device,
    no_compiler,
    older_versions,
    an_unsupported_architecture,
    exhausted_memory,
    threads_that_run_out_together_both_get_the_pools_memory,
    any_call_may_fail,
);

fn sum<P: Platform>(space: &Gpu<P>) -> Result<f64> {
    blas1::norm1(&Vector::filled(space, 3, 2.0)?)
}

fn no_driver<P: Platform>() -> Result<()> {
    with_only(&[], "", || {
        let name = if P::NAME == "cuda" { "libcuda.so.1" } else { "libamdhip64.so.6" };
        assert_refused(
            Gpu::<P>::new(0),
            ErrorKind::MissingDriver,
            &[name, "KRYLITH_LIBRARY_PATH", "install"],
        );
        assert_refused(Gpu::<P>::device_count(), ErrorKind::MissingDriver, &[name]);
        Ok(())
    })
}

/// A file that is no library, and a library that is not the driver.
fn a_damaged_driver<P: Platform>() -> Result<()> {
    if let Some(words) = role() {
        assert_refused(Gpu::<P>::new(0), ErrorKind::MissingDriver, &[&words]);
        return Ok(());
    }
    let maps = std::fs::read_to_string("/proc/self/maps")?;
    let other_library = maps
        .split_whitespace()
        .find(|path| path.contains("libgcc_s"))
        .expect("Rust programs link it");
    for (contents, words) in
        [(b"text".to_vec(), "too short"), (std::fs::read(other_library)?, "too old or damaged")]
    {
        let (root, mut command) = (tempfile::tempdir()?, child(words, ""));
        install(&mut command, root.path(), &[]);
        DRIVERS
            .iter()
            .try_for_each(|name| std::fs::write(root.path().join("lib").join(name), &contents))?;
        assert_passed(&command.output()?);
    }
    Ok(())
}

fn no_device<P: Platform>() -> Result<()> {
    alone("devices=0", || {
        assert_refused(Gpu::<P>::new(0), ErrorKind::NoDevice, &[P::NAME, "no device"]);
        assert_eq!((Gpu::<P>::device_count()?, count(c"objects")), (0, 0));
        Ok(())
    })
}

fn no_compiler<P: Platform>() -> Result<()> {
    with_only(DRIVERS, "", || {
        let (space, root) = (Gpu::<P>::new(0)?, std::env::var("KRYLITH_LIBRARY_PATH").unwrap());
        let name = if P::NAME == "cuda" { "libnvrtc.so.13" } else { "libhiprtc.so.7" };
        assert_refused(sum(&space), ErrorKind::MissingCompiler, &[name, &root, "install"]);
        // What needs no kernel still works.
        assert_eq!(Vector::from_slice(&space, &[1, 2])?.try_clone()?.into_vec()?, [1, 2]);
        drop(space);
        assert_eq!(count(c"objects"), 0);
        Ok(())
    })
}

/// CUDA 12 and ROCm 6 work, under their own file names, and CUDA 11 is refused.
fn older_versions<P: Platform>() -> Result<()> {
    let names = [
        "libcuda.so.1",
        "libnvrtc.so.12",
        "libamdhip64.so.6",
        "libhiprtc.so.6",
        "libamd_comgr.so.2",
    ];
    let major = if P::NAME == "cuda" { 12 } else { 6 };
    if role().is_some_and(|role| role == "too old") {
        assert_refused(Gpu::<P>::new(0), ErrorKind::MissingDriver, &["11.0", "12.0", "update"]);
        return Ok(());
    }
    with_only(&names, &format!("version={major}"), || {
        let space = Gpu::<P>::new(0)?;
        assert_eq!((space.device().driver_version.0, sum(&space)?), (major, 6.0));
        assert!(P::compiler()?.description().contains(&major.to_string()));
        Ok(())
    })?;
    if role().is_none() && P::NAME == "cuda" {
        assert_passed(&child("too old", "version=11").output()?);
    }
    Ok(())
}

fn an_unsupported_architecture<P: Platform>() -> Result<()> {
    if role().is_some_and(|role| role == "newer") {
        return sum(&Gpu::<P>::new(0)?).map(|sum| assert_eq!(sum, 6.0));
    }
    let architecture = if P::NAME == "cuda" { "sm_61" } else { "gfx1999" };
    alone(&format!("architecture={architecture}"), || {
        assert_refused(
            sum(&Gpu::<P>::new(0)?),
            ErrorKind::UnsupportedArchitecture,
            &[architecture, "RTC"],
        );
        assert_eq!(count(c"objects"), 0);
        Ok(())
    })?;
    if role().is_none() && P::NAME == "cuda" {
        // NVIDIA's driver finishes the code of a compiler that is older than the GPU.
        assert_passed(&child("newer", "architecture=sm_120").output()?);
    }
    Ok(())
}

fn exhausted_memory<P: Platform>() -> Result<()> {
    alone("megabytes=16", || {
        let (space, other) = (Gpu::<P>::new(0)?, Gpu::<P>::new(0)?.new_stream()?);
        let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:40")?;
        let b = Vector::filled(&space, a.rows(), 1.0)?;
        let mut hoard = Vec::new();
        for bytes in [1 << 20, 1 << 10] {
            hoard.extend(std::iter::from_fn(|| Vector::<_, u8>::zeros(&other, bytes).ok()));
        }
        assert_refused(
            b.zeros_like(),
            ErrorKind::OutOfMemory,
            &[space.name(), "device memory", "of 16.8 MB"],
        );

        // The solve runs out at one allocation after another, until there is room for them all.
        // That room is in another stream's pool.
        let mut refusals = 0;
        let report = loop {
            hoard.truncate(hoard.len() - 6);
            let outcome = b.zeros_like().and_then(|mut x| Solver::cg().solve(&a, &b, &mut x));
            match outcome {
                Err(error) if error.kind() == ErrorKind::OutOfMemory => refusals += 1,
                outcome => break outcome?,
            }
        };
        assert!(report.relative_residual() <= 1e-8 && refusals >= 5, "{refusals}");
        drop((a, b, hoard, space, other));
        assert_eq!(count(c"objects"), 0);
        Ok(())
    })
}

fn threads_that_run_out_together_both_get_the_pools_memory<P: Platform>() -> Result<()> {
    alone("megabytes=8", || {
        let space = Gpu::<P>::new(0)?;
        let kibibytes = |count: usize| Vector::<_, u8>::zeros(&space, count << 10);
        let (_ballast, start) = (kibibytes(6144)?, std::sync::Barrier::new(2));
        for _ in 0..300 {
            space.release_pool();
            drop(kibibytes(1792)?);
            let allocate = || (start.wait(), kibibytes(896)).1;
            let (ours, theirs) = std::thread::scope(|scope| {
                let other = scope.spawn(allocate);
                (allocate(), other.join().unwrap())
            });
            ours.and(theirs)?;
        }
        Ok(())
    })
}

/// Opens a device, makes every kind of driver call, and closes it.
fn tour<P: Platform>() -> Result<Vec<f64>> {
    let space = Gpu::<P>::new(1)?;
    let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:3")?;
    let (b, mut x) = (Vector::filled(&space, 9, 1.0)?, Vector::zeros(&space, 9)?);
    Solver::cg().fixed_iterations(1).solve(&a, &b, &mut x)?;
    SpmvPlan::new(Op::Transpose, &a)?.apply(1.0, &a, &b, 1.0, &mut x)?;
    space.fence()?;
    let libraries = space.using(&krylith::Vendors::all(krylith::Policy::Require))?;
    // SAFETY: this is `x`, on its own stream.
    let mut shared = unsafe { VectorMut::from_raw_parts(&libraries, x.as_mut_ptr(), 9)? };
    spmv(1.0, Op::Plain, &a, &b, 1.0, &mut shared)?;
    x.to_space(&space.new_stream()?)?.into_vec()
}

/// Fails each call of the tour in turn, once and then for good.
fn any_call_may_fail<P: Platform>() -> Result<()> {
    alone("", || {
        let expected = tour::<P>()?;
        for lasts in [false, true] {
            let mut errors = 0;
            for calls in 0.. {
                fail_after(Some(calls), lasts);
                let (outcome, injections) = counting(c"injections", tour::<P>);
                fail_after(None, false);
                assert_eq!(count(c"objects"), 0, "after {calls} calls: {outcome:?}");
                match outcome {
                    Ok(x) => assert_eq!(x, expected, "after {calls} calls"),
                    Err(error) => {
                        assert!(error.to_string().contains(P::NAME), "{error}");
                        errors += 1;
                    }
                }
                if injections == 0 {
                    break;
                }
            }
            assert!(errors > 80, "{errors}");
        }
        Ok(())
    })
}
