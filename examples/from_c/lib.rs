//! A solver for a C program that owns its arrays. Nothing is copied. `main.c` calls it, through
//! `solver.h`.
//!
//! ```sh
//! cargo build --release -p krylith-examples --example from_c
//! cc examples/from_c/main.c -Ltarget/release/examples -lfrom_c -lm -o rod
//! LD_LIBRARY_PATH=target/release/examples ./rod
//! ```

use std::ffi::{c_char, c_int};
use std::panic::catch_unwind;

use krylith::Error;
use krylith::prelude::*;

/// A square matrix in compressed rows that count from zero, as `solver.h` declares it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RawMatrix {
    rows: usize,
    entries: usize,
    offsets: *const i32,
    columns: *const i32,
    values: *const f64,
}

/// # Safety
///
/// As for [`solve_definite`].
unsafe fn solve(a: RawMatrix, b: *const f64, x: *mut f64, rtol: f64) -> Result<Report> {
    let (space, n) = (Threads::new()?, a.rows);
    // SAFETY: the caller's promise. A null address is an error.
    let (offsets, columns, values, b, mut x) = unsafe {
        (
            VectorRef::from_raw_parts(&space, a.offsets, n.saturating_add(1))?,
            VectorRef::from_raw_parts(&space, a.columns, a.entries)?,
            VectorRef::from_raw_parts(&space, a.values, a.entries)?,
            VectorRef::from_raw_parts(&space, b, n)?,
            VectorMut::from_raw_parts(&space, x, n)?,
        )
    };
    // This checks the pattern, so a mistake in it is an error too.
    let a = CrsRef::new(GraphRef::from_vectors((n, n), offsets, columns)?, values)?;
    Solver::cg().rtol(rtol).preconditioner(Jacobi::new(a)?).solve(&a, &b, &mut x)
}

/// Solves `A·x = b` from the `x` that is given. Returns 0 or 1, and leaves the report or the error
/// in `message`.
///
/// # Safety
///
/// Each address is null or has as many elements as the sizes say. `x` and `message` overlap nothing
/// else.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn solve_definite(
    a: RawMatrix,
    b: *const f64,
    x: *mut f64,
    rtol: f64,
    message: *mut c_char,
    room: usize,
) -> c_int {
    // SAFETY: the caller's promise.
    let outcome = catch_unwind(|| unsafe { solve(a, b, x, rtol) })
        .unwrap_or_else(|_| Err(Error::external("the solver panicked")));
    let text = outcome.as_ref().map_or_else(Error::to_string, Report::to_string);
    if !message.is_null() && room > 0 {
        let bytes = [&text.as_bytes()[..text.floor_char_boundary(room - 1)], b"\0"].concat();
        // SAFETY: they fit the room.
        unsafe { message.copy_from_nonoverlapping(bytes.as_ptr().cast(), bytes.len()) };
    }
    outcome.is_err().into()
}
