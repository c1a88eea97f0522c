//! The routines that make a matrix, and the product with blocks.

use std::ffi::c_int;
use std::ptr::null_mut;

use krylith_core::{Error, ErrorKind, Result};
use krylith_discovery::output;
use krylith_gpu::Handle;
use krylith_gpu::vendor::{CsrArrays, Descriptor, GraphLibrary, ProductCall, SumCall, Workspace};

use super::api::{Geam, Reuse};
use super::{Any, Cusparse, DEFAULT_ALGORITHM, INDEX_BASE_ZERO, PLAIN, REMOVED};
use crate::toolkit::data_type;

/// The planned product whose results repeat.
const SPGEMM_DETERMINISTIC: c_int = 1;
const CSR2CSC_ALG1: c_int = 1;
const ACTION_NUMERIC: c_int = 1;

/// Calls a stage with no buffer, which asks for its size, and then with one.
pub(super) fn with_buffer(
    workspace: &mut Workspace,
    stage: impl Fn(*mut usize, Any) -> Result<()>,
) -> Result<()> {
    let mut bytes = output(|bytes| stage(bytes, null_mut()))?;
    let buffer = workspace.buffer(bytes)?;
    stage(&mut bytes, buffer)
}

impl Cusparse {
    fn reuse(&self) -> Result<&Reuse> {
        self.reuse.as_ref().ok_or_else(|| Error::new(ErrorKind::Unsupported, REMOVED))
    }

    /// # Safety
    ///
    /// As for [`GraphLibrary::fill_sum`].
    unsafe fn geam<Last>(
        &self,
        routine: Geam<Last>,
        call: SumCall,
        kind: Any,
        c: [Any; 3],
        last: Last,
    ) -> Result<()> {
        let SumCall { handle: Handle(h), coefficients: [alpha, beta], terms } = call;
        let [[m, n, in_a], [.., in_b]] = terms.map(CsrArrays::narrow_sizes);
        let [a, b] = terms.map(|term| term.addresses);
        // SAFETY: the caller's promise.
        let status = unsafe {
            routine(
                h, m, n, alpha, kind, in_a, a[2], a[0], a[1], beta, kind, in_b, b[2], b[0], b[1],
                kind, c[2], c[0], c[1], last,
            )
        };
        self.common.check("cusparse<t>csrgeam2", status)
    }
}

// SAFETY: each method makes the calls that it describes.
#[allow(clippy::undocumented_unsafe_blocks, reason = "all rest on the trait's terms")]
unsafe impl GraphLibrary for Cusparse {
    unsafe fn count_product(&self, call: ProductCall, workspace: &mut Workspace) -> Result<i64> {
        let ProductCall {
            handle: Handle(h),
            coefficients: [one, zero],
            descriptors: [a, b, c],
            ..
        } = call;
        let api = &self.api;
        let ty = data_type(call.scalar);
        unsafe {
            let state = workspace.keep(Descriptor::new(api.cusparseSpGEMM_destroyDescr, |new| {
                api.cusparseSpGEMM_createDescr(new)
            })?);
            if call.is_planned {
                let Reuse { estimate, count, .. } = self.reuse()?;
                let alg = SPGEMM_DETERMINISTIC;
                with_buffer(workspace, |bytes, buffer| {
                    self.common.check(
                        "cusparseSpGEMMreuse_workEstimation",
                        estimate(h, PLAIN, PLAIN, a, b, c, alg, state, bytes, buffer),
                    )
                })?;
                let count = |[first, second, third]: &mut [usize; 3], [x, y, z]: [Any; 3]| {
                    self.common.check(
                        "cusparseSpGEMMreuse_nnz",
                        count(h, PLAIN, PLAIN, a, b, c, alg, state, first, x, second, y, third, z),
                    )
                };
                let mut sizes = [0; 3];
                count(&mut sizes, [null_mut(); 3])?;
                let buffers = [
                    workspace.buffer(sizes[0])?,
                    workspace.buffer(sizes[1])?,
                    workspace.buffer(sizes[2])?,
                ];
                count(&mut sizes, buffers)?;
                // The next stage needs the last two.
                workspace.keep_buffers(2);
            } else {
                let alg = DEFAULT_ALGORITHM;
                with_buffer(workspace, |bytes, buffer| {
                    api.cusparseSpGEMM_workEstimation(
                        h, PLAIN, PLAIN, one, a, b, zero, c, ty, alg, state, bytes, buffer,
                    )
                })?;
                with_buffer(workspace, |bytes, buffer| {
                    api.cusparseSpGEMM_compute(
                        h, PLAIN, PLAIN, one, a, b, zero, c, ty, alg, state, bytes, buffer,
                    )
                })?;
            }
            self.common.nnz(c)
        }
    }

    unsafe fn fill_product(&self, call: ProductCall, workspace: &mut Workspace) -> Result<()> {
        let ProductCall {
            handle: Handle(h),
            coefficients: [one, zero],
            descriptors: [a, b, c],
            ..
        } = call;
        let api = &self.api;
        let ty = data_type(call.scalar);
        let state = workspace.last_descriptor();
        if !call.is_planned {
            return unsafe {
                api.cusparseSpGEMM_copy(
                    h,
                    PLAIN,
                    PLAIN,
                    one,
                    a,
                    b,
                    zero,
                    c,
                    ty,
                    DEFAULT_ALGORITHM,
                    state,
                )
            };
        }
        let copy = self.reuse()?.copy;
        with_buffer(workspace, |bytes, buffer| {
            let status = unsafe {
                copy(h, PLAIN, PLAIN, a, b, c, SPGEMM_DETERMINISTIC, state, bytes, buffer)
            };
            self.common.check("cusparseSpGEMMreuse_copy", status)
        })?;
        // The values need this buffer and the one before.
        workspace.keep_buffers(2);
        Ok(())
    }

    unsafe fn refill_product(&self, call: ProductCall, workspace: &Workspace) -> Result<()> {
        let ProductCall {
            handle: Handle(h),
            coefficients: [one, zero],
            descriptors: [a, b, c],
            ..
        } = call;
        let compute = self.reuse()?.compute;
        let ty = data_type(call.scalar);
        let state = workspace.last_descriptor();
        let status = unsafe {
            compute(h, PLAIN, PLAIN, one, a, b, zero, c, ty, SPGEMM_DETERMINISTIC, state)
        };
        self.common.check("cusparseSpGEMMreuse_compute", status)
    }

    unsafe fn count_sum(
        &self,
        call: SumCall,
        offsets: Any,
        workspace: &mut Workspace,
    ) -> Result<c_int> {
        let (h, terms) = (call.handle.0, call.terms);
        let kind = workspace.keep(self.common.description()?);
        let [[m, n, in_a], [.., in_b]] = terms.map(CsrArrays::narrow_sizes);
        let [a, b] = terms.map(|term| term.addresses);
        unsafe {
            let measure = self.geam_bytes[terms[0].scalar];
            let buffer = workspace.buffer(output(|bytes| {
                self.geam(measure, call, kind, [offsets, null_mut(), null_mut()], bytes)
            })?)?;
            output(|entries| {
                self.api.cusparseXcsrgeam2Nnz(
                    h, m, n, kind, in_a, a[0], a[1], kind, in_b, b[0], b[1], kind, offsets,
                    entries, buffer,
                )
            })
        }
    }

    unsafe fn fill_sum(
        &self,
        call: SumCall,
        (_, sum): (i64, [Any; 3]),
        workspace: &Workspace,
    ) -> Result<()> {
        unsafe {
            self.geam(
                self.geam[call.terms[0].scalar],
                call,
                workspace.last_descriptor(),
                sum,
                workspace.last_buffer(),
            )
        }
    }

    unsafe fn transpose(
        &self,
        Handle(h): Handle,
        a: CsrArrays,
        t: [Any; 3],
        workspace: &mut Workspace,
    ) -> Result<()> {
        let api = &self.api;
        let [m, n, nnz] = a.narrow_sizes();
        let ty = data_type(a.scalar);
        let a = a.addresses;
        let (action, base, alg) = (ACTION_NUMERIC, INDEX_BASE_ZERO, CSR2CSC_ALG1);
        unsafe {
            let bytes = output(|bytes| {
                api.cusparseCsr2cscEx2_bufferSize(
                    h, m, n, nnz, a[2], a[0], a[1], t[2], t[0], t[1], ty, action, base, alg, bytes,
                )
            })?;
            api.cusparseCsr2cscEx2(
                h,
                m,
                n,
                nnz,
                a[2],
                a[0],
                a[1],
                t[2],
                t[0],
                t[1],
                ty,
                action,
                base,
                alg,
                workspace.buffer(bytes)?,
            )
        }
    }
}
