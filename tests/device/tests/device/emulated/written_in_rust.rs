//! What `#[kernel]`s ask of a driver.

use krylith::ErrorKind;
use krylith::kernel::Sum;
use krylith::prelude::*;
use krylith_conformance::reference::assert_refused;

use super::{DRIVERS, alone, assert_passed, child, count, counting, install, role, text_of};

#[kernel]
fn inverse(i: usize, y: &mut i32, from: i32) {
    *y = 60 / (from + i as i32);
}

#[kernel]
fn element(_: usize, y: &i32) -> i32 {
    *y
}

fn work<S: Space>(space: &S) -> Result<i32> {
    let mut y = Vector::zeros(space, 3)?;
    parallel_for(space, 3, inverse(&mut y, 1))?;
    parallel_reduce(space, 3, Sum, element(&y))
}

#[test]
fn looking_for_faults_adds_no_wait() -> Result<()> {
    alone("", || {
        let space = crate::space()?;
        let mut y = Vector::zeros(&space, 3)?;
        work(&space)?;
        let (outcome, waits) = counting(c"waits", || {
            (0..5).try_for_each(|_| parallel_for(&space, 3, inverse(&mut y, 1)))
        });
        assert_eq!((outcome?, waits), ((), 0));
        let (sum, waits) = counting(c"waits", || work(&space));
        assert_eq!((sum?, waits), (110, 1));
        Ok(())
    })
}

#[test]
fn a_fault_keeps_to_its_stream_and_follows_a_copy() -> Result<()> {
    alone("", || {
        let before = count(c"objects");
        {
            let (one, other) = (crate::space()?, crate::space()?);
            let mut y = Vector::zeros(&one, 3)?;
            parallel_for(&one, 3, inverse(&mut y, -1))?;
            assert_eq!(work(&other)?, 110);
            assert_refused(
                y.to_space(&other),
                ErrorKind::Fault,
                &["kernel `inverse` stopped at 1"],
            );
            assert_refused(
                parallel_for(&other, 3, inverse(&mut y, 1)),
                ErrorKind::Placement,
                &["`y`", "different streams"],
            );
            parallel_for(&one, 3, inverse(&mut y, -1))?;
        }
        assert_eq!(count(c"objects"), before);
        Ok(())
    })
}

#[test]
fn memory_has_no_type() -> Result<()> {
    alone("", || {
        assert!(krylith_device_tests::assumptions::allows_type_punning(&crate::space()?)?);
        Ok(())
    })
}

/// A loop that is kept would run for ever, so this one's condition ends the process instead.
#[test]
fn a_loop_without_side_effects_is_not_deleted() -> Result<()> {
    // SAFETY: it is not safe, and only runs on the emulator, which catches the read.
    #[kernel::function(unsafe(device = "return *reinterpret_cast<u32*>(address) == 0;"))]
    fn is_zero_at(address: usize) -> bool {
        address == 0
    }

    #[kernel]
    fn spin(_: usize, y: &mut i32, address: usize) {
        while is_zero_at(address) {}
        *y = 1;
    }

    if role().is_some() {
        let space = crate::space()?;
        let mut y = Vector::zeros(&space, 1)?;
        return parallel_for(&space, 1, spin(&mut y, 16)).and(y.to_vec().map(drop));
    }
    let text = text_of(&child("spin", "optimisation=2").output()?);
    assert!(text.contains("memory that is not allocated"), "{text}");
    Ok(())
}

#[test]
fn recursion_through_another_function_is_refused_by_name() -> Result<()> {
    #[kernel::function]
    fn is_even(n: usize) -> bool {
        n == 0 || is_odd(n - 1)
    }

    #[kernel::function]
    fn is_odd(n: usize) -> bool {
        n != 0 && is_even(n - 1)
    }

    #[kernel]
    fn parity(i: usize) -> u32 {
        is_even(i) as u32
    }

    assert_refused(
        parallel_reduce(&crate::space()?, 3, Sum, parity()),
        ErrorKind::Device,
        &["is_even calls itself"],
    );
    Ok(())
}

#[test]
fn precompiled_kernels_serve_a_machine_with_no_compiler() -> Result<()> {
    if role().is_some() {
        assert_eq!((work(&crate::space()?)?, count(c"compilations")), (110, 0));
        return Ok(());
    }
    // The emulator's own cache has most of krylith's modules already, which saves compiling them
    // again.
    let (host, cache) =
        (Serial::new()?, std::env::var_os("KRYLITH_CACHE_DIR").expect("the tests have a cache"));
    let (sum, kernels) = host.record_kernels(|| work(&host));
    assert_eq!((sum?, kernels.len()), (110, 2));
    let architecture = if crate::backend() == "cuda" { "sm_90" } else { "gfx90a" };
    let root = tempfile::tempdir()?;
    let copy = root.path().join("cache");
    std::fs::create_dir_all(copy.join(architecture))?;
    for entry in
        std::path::Path::new(&cache).join(architecture).read_dir().into_iter().flatten().flatten()
    {
        if !["inverse-", "element-"]
            .iter()
            .any(|name| entry.file_name().to_string_lossy().starts_with(name))
        {
            // Other tests' temporary files come and go.
            let _ = std::fs::copy(entry.path(), copy.join(architecture).join(entry.file_name()));
        }
    }
    assert!(krylith::precompile(&kernels, architecture, &copy)? >= 2);
    assert_eq!(krylith::precompile(&kernels, architecture, &copy)?, 0);
    assert_refused(
        krylith::precompile(&kernels, "90", &copy),
        ErrorKind::InvalidArgument,
        &["sm_90"],
    );

    let mut command = child("bare", "");
    install(&mut command, root.path(), DRIVERS);
    assert_passed(&command.env("KRYLITH_CACHE_DIR", copy).output()?);
    Ok(())
}
