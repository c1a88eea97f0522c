//! oneMKL's routines for many square matrices, which follow one another in column-major order or
//! are in its compact layout.

use std::ffi::c_int;

use super::{COLUMN_MAJOR, Mkl};

const NO_TRANSPOSE: c_int = 111;
const LEFT: c_int = 141;
/// The triangle and the diagonal of each factor.
const FACTORS: [(c_int, c_int); 2] = [(122, 132), (121, 131)];

/// The number of matrices of `n × cols` in `elements`.
fn count_of(elements: &[f64], n: usize, cols: usize) -> c_int {
    assert!(elements.len().is_multiple_of(n * cols));
    (elements.len() / (n * cols)).try_into().expect("benchmark batches have 32-bit counts")
}

impl Mkl {
    /// How many problems the compact layout interleaves. Every count must be a multiple of that.
    pub(crate) fn compact_lanes(&self) -> usize {
        // SAFETY: these take numbers alone.
        unsafe { (self.compact_size)(1, 1, (self.compact_format)(), 1) as usize / size_of::<f64>() }
    }

    /// Solves with no pivoting, in the compact layout.
    pub(crate) fn solve_compact(&self, n: usize, a: &mut [f64], b: &mut [f64]) {
        let (count, side, mut info) = (count_of(a, n, n), n as c_int, 0);
        assert!(
            count == count_of(b, n, 1) && (count as usize).is_multiple_of(self.compact_lanes())
        );
        // SAFETY: both arrays hold that many whole packs.
        unsafe {
            let (format, a, b) = ((self.compact_format)(), a.as_mut_ptr(), b.as_mut_ptr());
            (self.getrfnp_compact)(COLUMN_MAJOR, side, side, a, side, &mut info, format, count);
            for (triangle, diagonal) in FACTORS {
                (self.trsm_compact)(
                    COLUMN_MAJOR,
                    LEFT,
                    triangle,
                    NO_TRANSPOSE,
                    diagonal,
                    side,
                    1,
                    1.0,
                    a,
                    side,
                    b,
                    side,
                    format,
                    count,
                );
            }
        }
    }

    /// Solves with pivoting. `integers` are overwritten, and are as many as the elements of `b` and
    /// one more for each problem.
    pub(crate) fn solve_batch(
        &self,
        n: usize,
        a: &mut [f64],
        b: &mut [f64],
        integers: &mut [c_int],
    ) {
        let (count, side, square) = (count_of(a, n, n), n as c_int, (n * n) as c_int);
        let (pivots, infos) = integers.split_at_mut(b.len());
        assert!(count == count_of(b, n, 1) && infos.len() == count as usize);
        let (a, b, pivots, infos) =
            (a.as_mut_ptr(), b.as_mut_ptr(), pivots.as_mut_ptr(), infos.as_mut_ptr());
        // SAFETY: each array holds that many problems.
        unsafe {
            (self.getrf_batch)(&side, &side, a, &side, &square, pivots, &side, &count, infos);
            (self.getrs_batch)(
                c"N".as_ptr(),
                &side,
                &1,
                a,
                &side,
                &square,
                pivots,
                &side,
                b,
                &side,
                &side,
                &count,
                infos,
            );
        }
    }

    /// `C = A·B`, in either layout.
    pub(crate) fn gemm_batch(
        &self,
        is_compact: bool,
        n: usize,
        [a, b]: [&[f64]; 2],
        c: &mut [f64],
    ) {
        let (count, side, square) = (count_of(c, n, n), n as c_int, (n * n) as c_int);
        assert!(
            a.len() == c.len()
                && b.len() == c.len()
                && (count as usize).is_multiple_of(self.compact_lanes())
        );
        let (a, b, c, plain) = (a.as_ptr(), b.as_ptr(), c.as_mut_ptr(), NO_TRANSPOSE);
        // SAFETY: each array holds that many problems, in whole packs.
        unsafe {
            if is_compact {
                (self.gemm_compact)(
                    COLUMN_MAJOR,
                    plain,
                    plain,
                    side,
                    side,
                    side,
                    1.0,
                    a,
                    side,
                    b,
                    side,
                    0.0,
                    c,
                    side,
                    (self.compact_format)(),
                    count,
                );
            } else {
                (self.gemm_strided)(
                    COLUMN_MAJOR,
                    plain,
                    plain,
                    side,
                    side,
                    side,
                    1.0,
                    a,
                    side,
                    square,
                    b,
                    side,
                    square,
                    0.0,
                    c,
                    side,
                    square,
                    count,
                );
            }
        }
    }
}
