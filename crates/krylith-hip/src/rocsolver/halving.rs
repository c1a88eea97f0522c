//! Factorisations by halves, which keep clear of rocSOLVER's races before ROCm 7.14.
//!
//! The small kernels of `potrf` and `trtri` share elements between wavefronts without a barrier.
//! They are right while one wavefront holds a whole column, so they get diagonal blocks of that
//! size, and rocBLAS does the rest.

use std::ffi::c_int;
use std::ops::{Range, RangeInclusive};

use krylith_core::backend::vendor::Codes;
use krylith_core::{Diagonal, Result, Triangle};
use krylith_gpu::vendor::{ScalarKind, SolverCall, Workspace};

use super::{Any, In, Rocsolver};

/// The lanes of the narrowest wavefront.
pub(super) const RACE_FREE_ORDER: c_int = 32;
/// The orders that `trtri`'s small kernel takes and one wavefront does not hold.
pub(super) const RACY_INVERSES: RangeInclusive<c_int> = 33..=64;

const CODES: Codes = Codes::CBLAS;

/// A real number on the host, as a scalar of any kind: the imaginary part follows, and is zero.
#[repr(C, align(16))]
struct Coefficient {
    double: [f64; 2],
    single: [f32; 2],
}

static ONE: Coefficient = Coefficient { double: [1.0, 0.0], single: [1.0, 0.0] };
static MINUS_ONE: Coefficient = Coefficient { double: [-1.0, 0.0], single: [-1.0, 0.0] };

impl Coefficient {
    fn address(&self, scalar: ScalarKind) -> In {
        let (single, double): (In, In) = (self.single.as_ptr().cast(), self.double.as_ptr().cast());
        scalar.pick([single, double, single, double])
    }
}

/// The address of an element of the call's matrix.
fn element(call: SolverCall, row: c_int, column: c_int) -> Any {
    let position = row as usize + column as usize * call.shape[0] as usize;
    call.matrix.wrapping_byte_add(position * call.scalar.size())
}

impl Rocsolver {
    /// `potrf` of the lower triangle. It overwrites the upper one.
    ///
    /// # Safety
    ///
    /// As for [`SolverLibrary::factorise`](krylith_gpu::vendor::SolverLibrary::factorise).
    pub(super) unsafe fn cholesky_by_halves(
        &self,
        call: SolverCall,
        workspace: &Workspace,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            let info = self.cholesky_of_block(call, 0..call.shape[0], workspace)?;
            workspace.write_info(call.info, info)
        }
    }

    /// Factorises the diagonal block of these rows, and returns `info`, counted in the whole
    /// matrix.
    ///
    /// # Safety
    ///
    /// As above, and the rows must be the matrix's.
    unsafe fn cholesky_of_block(
        &self,
        call: SolverCall,
        Range { start, end }: Range<c_int>,
        workspace: &Workspace,
    ) -> Result<c_int> {
        let (h, scalar, stride) = (call.handle.0, call.scalar, call.shape[0]);
        let lower = CODES.triangle(Triangle::Lower);
        let stored = CODES.diagonal(Diagonal::Stored);
        let a11 = element(call, start, start);
        if end - start <= RACE_FREE_ORDER {
            // SAFETY: the block lies within the matrix.
            let info = unsafe {
                let status = self.potrf[scalar](h, lower, end - start, a11, stride, call.info);
                self.api.check("rocsolver_<t>potrf", status)?;
                workspace.read_info(call.info)?
            };
            return Ok(if info > 0 { start + info } else { info });
        }

        let n1 = (end - start + RACE_FREE_ORDER - 1) / RACE_FREE_ORDER / 2 * RACE_FREE_ORDER;
        let (middle, n2) = (start + n1, end - start - n1);
        let (a21, a22) = (element(call, middle, start), element(call, middle, middle));
        let (one, minus_one) = (ONE.address(scalar), MINUS_ONE.address(scalar));
        let ([plain, transpose, adjoint], [_, right]) = (CODES.forms, CODES.sides);
        let adjoint = scalar.pick([transpose, transpose, adjoint, adjoint]);
        // SAFETY: each block lies within the matrix.
        unsafe {
            let info = self.cholesky_of_block(call, start..middle, workspace)?;
            if info != 0 {
                return Ok(info);
            }
            // L₂₁ = A₂₁·L₁₁⁻ᴴ.
            let trsm = self.trsm[scalar];
            let status =
                trsm(h, right, lower, adjoint, stored, n2, n1, one, a11, stride, a21, stride);
            self.api.check("rocblas_<t>trsm", status)?;
            // A₂₂ −= L₂₁·L₂₁ᴴ.
            let status = self.gemm[scalar](
                h, plain, adjoint, n2, n2, n1, minus_one, a21, stride, a21, stride, one, a22,
                stride,
            );
            self.api.check("rocblas_<t>gemm", status)?;
            self.cholesky_of_block(call, middle..end, workspace)
        }
    }

    /// `trtri` of an order in [`RACY_INVERSES`]. The block off the diagonal is solved with the
    /// diagonal block on each side of it, and negated. Then those two are inverted.
    ///
    /// # Safety
    ///
    /// As for [`SolverLibrary::factorise`](krylith_gpu::vendor::SolverLibrary::factorise).
    pub(super) unsafe fn invert_by_halves(
        &self,
        call: SolverCall,
        triangle: Triangle,
        diagonal: Diagonal,
    ) -> Result<()> {
        let (h, scalar, stride) = (call.handle.0, call.scalar, call.shape[0]);
        let halves = [0..stride / 2, stride / 2..stride];
        let [rows, columns] = if triangle == Triangle::Upper {
            [&halves[0], &halves[1]]
        } else {
            [&halves[1], &halves[0]]
        };
        let (m, n) = (rows.end - rows.start, columns.end - columns.start);
        let off_diagonal = element(call, rows.start, columns.start);
        let triangle = CODES.triangle(triangle);
        let diagonal = CODES.diagonal(diagonal);
        let ([plain, ..], [left, right]) = (CODES.forms, CODES.sides);
        for (side, half, alpha) in [(left, rows, &MINUS_ONE), (right, columns, &ONE)] {
            let alpha = alpha.address(scalar);
            let block = element(call, half.start, half.start);
            // SAFETY: both blocks lie within the matrix.
            let status = unsafe {
                self.trsm[scalar](
                    h,
                    side,
                    triangle,
                    plain,
                    diagonal,
                    m,
                    n,
                    alpha,
                    block,
                    stride,
                    off_diagonal,
                    stride,
                )
            };
            self.api.check("rocblas_<t>trsm", status)?;
        }
        halves.into_iter().try_for_each(|Range { start, end }| {
            let block = element(call, start, start);
            // SAFETY: the block lies within the matrix.
            let status = unsafe {
                self.trtri[scalar](h, triangle, diagonal, end - start, block, stride, call.info)
            };
            self.api.check("rocsolver_<t>trtri", status)
        })
    }
}
