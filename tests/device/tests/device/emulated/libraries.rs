//! The providers' plumbing, against stand-ins for the vendors' libraries.

use std::ffi::{c_int, c_void};

use krylith::prelude::*;
use krylith::{ErrorKind, Policy, Vendors};
use krylith_conformance::reference::assert_refused;

use super::policies::{factorise, open};
use super::{alone, assert_passed, child, control, count, counting, fail_after, role};

#[test]
fn calls_that_a_library_is_known_to_get_wrong_are_kept_from_it() -> Result<()> {
    let space = open("require")?;
    let is_nvidia = crate::backend() == "cuda";
    let long_row = sparse::from_dense::<_, Complex64, i32>(&Matrix::from_fn(
        &space,
        (1, 2049),
        Layout::RowMajor,
        |_, _| Complex64::ONE,
    )?)?;
    let plan =
        krylith::SpgemmPlan::new(Op::Plain, &sparse::identity(&space, 1)?, Op::Plain, &long_row)?;
    assert_eq!(plan.provider(), if is_nvidia { "cusparse" } else { "native" });

    let (a, shape): (CrsMatrix<_, f64>, _) = (sparse::identity(&space, 2)?, (2, 65_536));
    let (b, mut x) = (
        Matrix::from_fn(&space, shape, Layout::ColMajor, |_, j| j as f64)?,
        Matrix::zeros(&space, shape, Layout::ColMajor)?,
    );
    let (outcome, profile) = space.profile(|| &a * &b);
    assert_eq!(
        profile
            .entries()
            .iter()
            .any(|entry| (entry.operation, entry.provider) == ("spmm", "native")),
        is_nvidia
    );
    krylith::trisolve_columns(Op::Plain, Triangle::Lower, Diagonal::Stored, &a, &outcome?, &mut x)?;
    assert_eq!(x.to_vec(Layout::ColMajor)?, b.to_vec(Layout::ColMajor)?);
    Ok(())
}

/// The self-check is too small to show this fault.
#[test]
fn a_graph_that_a_library_makes_is_checked() -> Result<()> {
    alone("broken=long rows", || {
        let a: CrsMatrix<_, f64> = krylith::io::generate(&open("require")?, "poisson2d:3")?;
        assert_refused(&a * &a, ErrorKind::Vendor, &["not sorted"]);
        assert_refused(&a + &a, ErrorKind::Vendor, &["not sorted"]);
        Ok(())
    })
}

#[test]
fn any_call_of_a_library_may_fail_and_nothing_leaks() -> Result<()> {
    alone("", || {
        let work = || {
            let space = open("require")?;
            let mut a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:2")?;
            let (x, mut y) = (
                Matrix::zeros(&space, (4, 2), Layout::RowMajor)?,
                Matrix::zeros(&space, (4, 2), Layout::RowMajor)?,
            );
            spmm(1.0, Op::Transpose, &a, &x, 0.0, &mut y)?;
            krylith::trisolve_columns(Op::Plain, Triangle::Lower, Diagonal::Unit, &a, &x, &mut y)?;
            krylith::SpgemmPlan::new(Op::Plain, &a, Op::Plain, &a)?;
            a = (&a + &a)?;
            factorise(&space).and(a.values().to_vec())
        };
        let expected = work()?;
        // Every call of a first use would take too long, so a prime number of them lies between two
        // failures.
        for calls in (0..).step_by(11) {
            fail_after(Some(calls), false);
            let (outcome, injections) = counting(c"injections", work);
            fail_after(None, false);
            assert!(outcome.is_err() || outcome? == expected);
            assert_eq!(count(c"objects"), 0, "after {calls} calls");
            if injections == 0 {
                assert!(calls > 300);
                break;
            }
        }
        Ok(())
    })
}

#[test]
fn a_lack_of_memory_sets_no_library_aside() -> Result<()> {
    alone("megabytes=16", || {
        let space = open("prefer")?;
        let (x, mut hoard) = (Vector::from_slice(&space, &[3.0, 4.0])?, Vec::new());
        for len in [1 << 20, 1 << 12, 1] {
            hoard.extend(std::iter::from_fn(|| Vector::<_, u8>::zeros(&space, len).ok()));
        }
        assert_refused(blas1::dot(&x, &x), ErrorKind::OutOfMemory, &["self-check"]);
        drop(hoard);
        assert_eq!((blas1::dot(&x, &x)?, space.vendors()[0].has_run), (25.0, true));
        Ok(())
    })
}

#[test]
fn handles_descriptors_and_buffers_are_kept_and_then_released() -> Result<()> {
    alone("", || {
        let space = open("require")?;
        let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:30")?;
        let (b, mut solver) = (Vector::filled(&space, a.rows(), 1.0)?, Solver::cg());
        let mut solve = || solver.solve(&a, &b, &mut b.zeros_like()?);
        solve()?;
        let counts = || [c"descriptors", c"allocations", c"waits", c"library calls"].map(count);
        let (before, iterations, after) = (counts(), solve()?.iterations as u64, counts());
        let [descriptors, allocations, waits, calls] =
            std::array::from_fn(|k| after[k] - before[k]);
        assert!(
            descriptors + allocations == 0 && waits <= iterations / 8 + 8 && calls > iterations,
            "{before:?} {after:?}"
        );
        drop((solver, a, b, space));
        assert_eq!(count(c"objects"), 0);
        Ok(())
    })
}

/// Calls the stand-in for rocSPARSE directly. That for cuSPARSE is the same code.
#[test]
fn the_stand_ins_refuse_a_wrong_order_and_a_short_buffer_and_count_leaks() -> Result<()> {
    type Any = *const c_void;
    type Csr = unsafe extern "C" fn(
        &mut Any,
        i64,
        i64,
        i64,
        Any,
        Any,
        Any,
        c_int,
        c_int,
        c_int,
        c_int,
    ) -> c_int;
    type Spmv = unsafe extern "C" fn(
        Any,
        c_int,
        &f64,
        Any,
        Any,
        &f64,
        Any,
        c_int,
        c_int,
        c_int,
        &mut usize,
        Any,
    ) -> c_int;
    if role().is_none() {
        assert_passed(&child("direct", "architecture=gfx90a").output()?);
        return Ok(());
    }
    let space = Hip::with_vendors(0, &Vendors::all(Policy::Off))?;
    let (indices, numbers) =
        (Vector::from_slice(&space, &[0, 1])?, Vector::from_slice(&space, &[2.0, 3.0, 0.0])?);
    let (short, long) =
        (Vector::<_, u8>::zeros(&space, 512)?, Vector::<_, u8>::zeros(&space, 1000)?);
    let ([mut handle, mut a, mut x, mut y], before) = ([std::ptr::null(); 4], count(c"objects"));
    // SAFETY: these are the stand-ins' signatures, and they check every address.
    unsafe {
        control::<unsafe extern "C" fn(&mut Any) -> c_int>("rocsparse_create_handle")(&mut handle);
        control::<unsafe extern "C" fn(Any, Any) -> c_int>("rocsparse_set_stream")(
            handle,
            space.raw_stream(),
        );
        control::<unsafe extern "C" fn(Any, c_int) -> c_int>("rocsparse_set_pointer_mode")(
            handle, 0,
        );
        let (offsets, number) =
            (indices.as_ptr().cast(), |i| numbers.as_ptr().wrapping_add(i).cast());
        control::<Csr>("rocsparse_create_csr_descr")(
            &mut a,
            1,
            1,
            1,
            offsets,
            offsets,
            number(0),
            2,
            2,
            0,
            152,
        );
        let vector = control::<unsafe extern "C" fn(&mut Any, i64, Any, c_int) -> c_int>(
            "rocsparse_create_dnvec_descr",
        );
        assert_eq!([vector(&mut x, 1, number(1), 152), vector(&mut y, 1, number(2), 152)], [0, 0]);
        let accepts = |stage, buffer: &Vector<_, u8>| {
            control::<Spmv>("rocsparse_spmv")(
                handle,
                111,
                &1.0,
                a,
                x,
                &0.0,
                y,
                152,
                3,
                stage,
                &mut 0,
                buffer.as_ptr().cast(),
            ) == 0
        };
        let calls = [
            (3, &long),
            (2, &long),
            (1, &long),
            (3, &long),
            (2, &short),
            (2, &long),
            (3, &short),
            (3, &long),
        ];
        assert_eq!(
            calls.map(|(stage, buffer)| accepts(stage, buffer)),
            [false, false, true, false, false, true, false, true]
        );
    }
    assert_eq!((numbers.to_vec()?[2], count(c"objects") - before), (6.0, 4));
    Ok(())
}
