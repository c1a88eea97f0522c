//! The routines that make a matrix, and the product with blocks.

use std::ffi::c_int;
use std::ptr::{null, null_mut};

use krylith_core::Result;
use krylith_discovery::output;
use krylith_gpu::Handle;
use krylith_gpu::vendor::{CsrArrays, GraphLibrary, ProductCall, SumCall, Workspace};

use super::{Any, DEFAULT_ALGORITHM, INDEX_BASE_ZERO, PLAIN, Rocsparse, data_type};

const ACTION_NUMERIC: c_int = 1;

#[derive(Clone, Copy)]
enum Stage {
    Measure = 1,
    Count = 2,
    Compute = 3,
    Symbolic = 4,
    Numeric = 5,
}

impl Rocsparse {
    /// Returns the size of the buffer. With no `β` the matrix to add is not read, and `C` stands in
    /// for it.
    ///
    /// # Safety
    ///
    /// As for [`GraphLibrary::count_product`].
    unsafe fn product_stage(
        &self,
        call: ProductCall,
        stage: Stage,
        (mut bytes, buffer): (usize, Any),
    ) -> Result<usize> {
        let ProductCall {
            handle: Handle(h), coefficients: [one, _], descriptors: [a, b, c], ..
        } = call;
        let ty = data_type(call.scalar);
        let (alg, stage) = (DEFAULT_ALGORITHM, stage as c_int);
        // SAFETY: the caller's promise.
        unsafe {
            self.api.rocsparse_spgemm(
                h,
                PLAIN,
                PLAIN,
                one,
                a,
                b,
                null(),
                c,
                c,
                ty,
                alg,
                stage,
                &mut bytes,
                buffer,
            )?
        };
        Ok(bytes)
    }
}

pub(super) fn buffer(workspace: &Workspace) -> (usize, Any) {
    (workspace.bytes(), workspace.last_buffer())
}

// SAFETY: each method makes the calls that it describes.
#[allow(clippy::undocumented_unsafe_blocks, reason = "all rest on the trait's terms")]
unsafe impl GraphLibrary for Rocsparse {
    unsafe fn count_product(&self, call: ProductCall, workspace: &mut Workspace) -> Result<i64> {
        unsafe {
            workspace.buffer(self.product_stage(call, Stage::Measure, (0, null_mut()))?)?;
            self.product_stage(call, Stage::Count, buffer(workspace))?;
            self.common.nnz(call.descriptors[2])
        }
    }

    unsafe fn fill_product(&self, call: ProductCall, workspace: &mut Workspace) -> Result<()> {
        let stage = if call.is_planned { Stage::Symbolic } else { Stage::Compute };
        unsafe { self.product_stage(call, stage, buffer(workspace)) }.map(drop)
    }

    unsafe fn refill_product(&self, call: ProductCall, workspace: &Workspace) -> Result<()> {
        unsafe { self.product_stage(call, Stage::Numeric, buffer(workspace)) }.map(drop)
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
        output(|entries| unsafe {
            self.api.rocsparse_csrgeam_nnz(
                h, m, n, kind, in_a, a[0], a[1], kind, in_b, b[0], b[1], kind, offsets, entries,
            )
        })
    }

    unsafe fn fill_sum(
        &self,
        call: SumCall,
        (_, c): (i64, [Any; 3]),
        workspace: &Workspace,
    ) -> Result<()> {
        let SumCall { handle: Handle(h), coefficients: [alpha, beta], terms } = call;
        let [[m, n, in_a], [.., in_b]] = terms.map(CsrArrays::narrow_sizes);
        let [a, b] = terms.map(|term| term.addresses);
        let geam = self.geam[terms[0].scalar];
        let kind = workspace.last_descriptor();
        let status = unsafe {
            geam(
                h, m, n, alpha, kind, in_a, a[2], a[0], a[1], beta, kind, in_b, b[2], b[0], b[1],
                kind, c[2], c[0], c[1],
            )
        };
        self.common.check("rocsparse_<t>csrgeam", status)
    }

    unsafe fn transpose(
        &self,
        Handle(h): Handle,
        a: CsrArrays,
        t: [Any; 3],
        workspace: &mut Workspace,
    ) -> Result<()> {
        let csr2csc = self.csr2csc[a.scalar];
        let [m, n, nnz] = a.narrow_sizes();
        let a = a.addresses;
        unsafe {
            let bytes = output(|bytes| {
                self.api.rocsparse_csr2csc_buffer_size(
                    h,
                    m,
                    n,
                    nnz,
                    a[0],
                    a[1],
                    ACTION_NUMERIC,
                    bytes,
                )
            })?;
            let buffer = workspace.buffer(bytes)?;
            let status = csr2csc(
                h,
                m,
                n,
                nnz,
                a[2],
                a[0],
                a[1],
                t[2],
                t[1],
                t[0],
                ACTION_NUMERIC,
                INDEX_BASE_ZERO,
                buffer,
            );
            self.common.check("rocsparse_<t>csr2csc", status)
        }
    }
}
