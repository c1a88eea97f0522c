//! What would be a panic in plain Rust.

use krylith::ErrorKind;
use krylith::kernel::{Crs, Prefix, Sum, View};
use krylith::prelude::*;

use crate::reference::assert_refused;

#[kernel::function]
fn ratio(total: i64, parts: i64) -> i64 {
    total / parts
}

const RATIO_LINE: u32 = line!() - 3;

/// Item `[1, 2]` has fault number `how`. `zero` keeps the compilers from knowing.
#[kernel]
fn misbehave(
    [i, j]: [usize; 2],
    y: &mut i64,
    how: usize,
    zero: usize,
    x: &[i64],
    u: &View<i64, 2>,
    a: &Crs<f64>,
) {
    let (mut local, none) = ([1; 3], zero as i64);
    if i != 1 || j != 2 {
        return;
    }
    *y = match how {
        0 => x[x.len()],
        1 => x[zero - 1],
        2 => local[zero + 3],
        3 => u[[0, 2]],
        4 => x[2..zero + 1].len() as i64,
        5 => x[..5].len() as i64,
        6 => ratio(ratio(6, 3), none),
        7 => 1 % none,
        8 => none.rem_euclid(none),
        9 => a.columns(zero + 4).len() as i64,
        10 => none.clamp(1, none),
        11 => {
            for _ in (0..3).step_by(zero) {}
            0
        }
        12 => {
            local.swap(0, zero + 7);
            0
        }
        13 => {
            // With any value in place of the missing element, this might never end.
            let mut k = 0;
            while x[k] != 99 {
                k += 1;
            }
            0
        }
        14 => {
            assert!(zero > 0, "it is {positive}");
            0
        }
        _ => 5,
    };
}

/// The message has the kernel, the item, the values, the expression and its line, and the space
/// goes on working.
pub fn every_fault_is_an_error_that_names_its_kernel<S: Space>(space: &S) -> Result<()> {
    let (x, u) = (Vector::zeros(space, 4)?, Matrix::zeros(space, (3, 2), Layout::RowMajor)?);
    let (a, mut y) = (
        krylith::io::generate(space, "poisson2d:2")?,
        Matrix::zeros(space, (2, 3), Layout::RowMajor)?,
    );
    let division =
        format!("an integer is divided by zero, in `total / parts` at {}:{RATIO_LINE}", file!());
    let messages = [
        "index 4 is out of range for length 4, in `x[x.len()]`",
        "index -1 is out of range for length 4",
        "index 3 is out of range for length 3, in `local[zero + 3]`",
        "index 2 is out of range for length 2",
        "2..1 is not a range within length 4",
        "0..5 is not a range within length 4",
        &division,
        "divided by zero, in `1 % none`",
        "divided by zero",
        "index 4 is out of range for length 4, in `a.columns(zero + 4)`",
        "the bounds are in the wrong order",
        "step is zero",
        "index 7 is out of range for length 3",
        "index 4 is out of range for length 4, in `x[k]`",
        "it is {positive}",
    ];
    for (how, message) in messages.into_iter().enumerate() {
        let outcome = parallel_for(space, [2, 3], misbehave(&mut y, how, 0, &x, &u, &a))
            .and_then(|()| space.fence());
        assert_refused(
            outcome,
            ErrorKind::Fault,
            &["kernel `misbehave` stopped at [1, 2]: ", message],
        );
        assert_eq!(y.to_vec(Layout::RowMajor)?, [0; 6], "{how}");
    }
    parallel_for(space, [2, 3], misbehave(&mut y, messages.len(), 0, &x, &u, &a))?;
    assert_eq!(y.to_vec(Layout::RowMajor)?, [0, 0, 0, 0, 0, 5]);
    Ok(())
}

/// It has a fault wherever `i + by` is past the end.
#[kernel]
pub fn shift(i: usize, y: &mut f64, x: &[f64], by: usize) {
    *y = x[i + by];
}

#[kernel]
fn shifted(i: usize, x: &[f64], by: usize) -> f64 {
    x[i + by]
}

type ReadBack<'a, S> = &'a dyn Fn(&Vector<S, f64>) -> Result<()>;

/// No result that may rest on a faulty kernel reaches the host, and each fault is reported once.
pub fn faults_arrive_by_any_read_back<S: Space>(space: &S) -> Result<()> {
    let (host, n) = (Serial::new()?, 30_000);
    let (x, mut y) = (Vector::filled(space, n, 1.0)?, Vector::zeros(space, n)?);
    let a: CrsMatrix<S, f64> = krylith::io::generate(space, "poisson2d:3")?;
    let read_backs: [ReadBack<'_, S>; 8] = [
        &|_| space.fence(),
        &|y| y.to_vec().map(drop),
        &|y| y.to_space(&host).map(drop),
        &|y| blas1::dot(y, y).map(drop),
        &|y| blas1::norm2(y).map(drop),
        &|y| parallel_reduce(space, 1, Sum, shifted(y, 0)).map(drop),
        &|y| {
            parallel_scan(space, n, Sum, Prefix::Inclusive, shifted(y, 0), &mut y.zeros_like()?)
                .map(drop)
        },
        &|y| Solver::cg().solve(&a, &y.slice(..9)?, &mut Vector::zeros(space, 9)?).map(drop),
    ];
    for read_back in read_backs {
        let outcome = parallel_for(space, n, shift(&mut y, &x, 1).label("too far"))
            .and_then(|()| parallel_for(space, n, shift(&mut y, &x, 0)))
            .and_then(|()| read_back(&y));
        assert_refused(outcome, ErrorKind::Fault, &["kernel `too far` stopped at 29999"]);
        read_back(&y)?;
    }
    assert_refused(
        parallel_reduce(space, n, Sum, shifted(&x, n / 2)),
        ErrorKind::Fault,
        &["kernel `shifted`"],
    );
    let printed = parallel_for(space, n, shift(&mut y, &x, 1)).and_then(|()| {
        assert!(y.to_string().contains("unreadable") && y.to_string().contains("`shift`"));
        space.fence()
    });
    assert_refused(printed, ErrorKind::Fault, &["kernel `shift` stopped at 29999"]);
    space.fence()?;
    let outcome = parallel_scan(space, n, Sum, Prefix::Inclusive, shifted(&x, 1), &mut y);
    assert_refused(outcome, ErrorKind::Fault, &["kernel `shifted` stopped at 29999"]);
    Ok(())
}
