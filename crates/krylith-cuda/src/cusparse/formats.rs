//! The routines for dense matrices, blocks and triplets.

use std::ffi::{c_int, c_void};

use krylith_core::{Error, ErrorKind, Result};
use krylith_discovery::output;
use krylith_gpu::Handle;
use krylith_gpu::vendor::{CommonApi, CsrArrays, DIRECTION_ROW, FormatLibrary, Workspace};

use super::{Any, Cusparse, DEFAULT_ALGORITHM, PLAIN, REMOVED};

// SAFETY: each method makes the calls that it describes.
#[allow(clippy::undocumented_unsafe_blocks, reason = "all rest on the trait's terms")]
unsafe impl FormatLibrary for Cusparse {
    const SORTS_NONZEROS: bool = false;

    fn common(&self) -> &CommonApi {
        &self.common
    }

    unsafe fn to_dense(
        &self,
        Handle(h): Handle,
        [from, to]: [Any; 2],
        workspace: &mut Workspace,
    ) -> Result<()> {
        let api = &self.api;
        let alg = DEFAULT_ALGORITHM;
        unsafe {
            let bytes =
                output(|bytes| api.cusparseSparseToDense_bufferSize(h, from, to, alg, bytes))?;
            api.cusparseSparseToDense(h, from, to, alg, workspace.buffer(bytes)?)
        }
    }

    unsafe fn count_nonzeros(
        &self,
        Handle(h): Handle,
        [from, to]: [Any; 2],
        workspace: &mut Workspace,
    ) -> Result<i64> {
        let api = &self.api;
        let alg = DEFAULT_ALGORITHM;
        unsafe {
            let bytes =
                output(|bytes| api.cusparseDenseToSparse_bufferSize(h, from, to, alg, bytes))?;
            api.cusparseDenseToSparse_analysis(h, from, to, alg, workspace.buffer(bytes)?)?;
            self.common.nnz(to)
        }
    }

    unsafe fn list_nonzeros(
        &self,
        Handle(h): Handle,
        [from, to]: [Any; 2],
        workspace: &Workspace,
    ) -> Result<()> {
        unsafe {
            self.api.cusparseDenseToSparse_convert(
                h,
                from,
                to,
                DEFAULT_ALGORITHM,
                workspace.last_buffer(),
            )
        }
    }

    unsafe fn block_spmv(
        &self,
        Handle(h): Handle,
        (a, order): (CsrArrays, c_int),
        [alpha, beta]: [*const c_void; 2],
        [x, y]: [Any; 2],
    ) -> Result<()> {
        let bsrmv =
            self.bsrmv.as_ref().ok_or_else(|| Error::new(ErrorKind::Unsupported, REMOVED))?
                [a.scalar];
        let [m, n, nnz] = a.narrow_sizes();
        let [offsets, columns, values] = a.addresses;
        let kind = self.common.description()?;
        let status = unsafe {
            bsrmv(
                h,
                DIRECTION_ROW,
                PLAIN,
                m,
                n,
                nnz,
                alpha,
                kind.raw(),
                values,
                offsets,
                columns,
                order,
                x,
                beta,
                y,
            )
        };
        self.common.check("cusparse<t>bsrmv", status)
    }
}
