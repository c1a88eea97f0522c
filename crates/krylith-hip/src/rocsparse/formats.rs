//! The routines for dense matrices, blocks and triplets.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use krylith_core::Result;
use krylith_discovery::output;
use krylith_gpu::Handle;
use krylith_gpu::vendor::{
    CommonApi, CsrArrays, DIRECTION_ROW, Descriptor, FormatLibrary, Workspace,
};

use super::graphs::buffer;
use super::{Any, DEFAULT_ALGORITHM, PLAIN, Rocsparse};

// SAFETY: each method makes the calls that it describes.
#[allow(clippy::undocumented_unsafe_blocks, reason = "all rest on the trait's terms")]
unsafe impl FormatLibrary for Rocsparse {
    const SORTS_NONZEROS: bool = true;

    fn common(&self) -> &CommonApi {
        &self.common
    }

    unsafe fn to_dense(
        &self,
        Handle(h): Handle,
        [from, to]: [Any; 2],
        workspace: &mut Workspace,
    ) -> Result<()> {
        let stage = |bytes, buffer| unsafe {
            self.api.rocsparse_sparse_to_dense(h, from, to, DEFAULT_ALGORITHM, bytes, buffer)
        };
        let mut bytes = output(|bytes| stage(bytes, null_mut()))?;
        let buffer = workspace.buffer(bytes)?;
        stage(&raw mut bytes, buffer)
    }

    /// One routine has all three stages. It measures if it has no buffer, and counts if it has no
    /// size.
    unsafe fn count_nonzeros(
        &self,
        Handle(h): Handle,
        [from, to]: [Any; 2],
        workspace: &mut Workspace,
    ) -> Result<i64> {
        let stage = |bytes, buffer| unsafe {
            self.api.rocsparse_dense_to_sparse(h, from, to, DEFAULT_ALGORITHM, bytes, buffer)
        };
        let bytes = output(|bytes| stage(bytes, null_mut()))?;
        stage(null_mut(), workspace.buffer(bytes)?)?;
        unsafe { self.common.nnz(to) }
    }

    unsafe fn list_nonzeros(
        &self,
        Handle(h): Handle,
        [from, to]: [Any; 2],
        workspace: &Workspace,
    ) -> Result<()> {
        let (mut bytes, buffer) = buffer(workspace);
        unsafe {
            self.api.rocsparse_dense_to_sparse(h, from, to, DEFAULT_ALGORITHM, &mut bytes, buffer)
        }
    }

    unsafe fn block_spmv(
        &self,
        Handle(h): Handle,
        (a, order): (CsrArrays, c_int),
        [alpha, beta]: [*const c_void; 2],
        [x, y]: [Any; 2],
    ) -> Result<()> {
        let api = &self.api;
        let bsrmv = self.bsrmv[a.scalar];
        let [m, n, nnz] = a.narrow_sizes();
        let [offsets, columns, values] = a.addresses;
        unsafe {
            // With an empty analysis it takes the algorithm whose results repeat.
            let kind = self.common.description()?;
            let info = Descriptor::new(api.rocsparse_destroy_mat_info, |new| {
                api.rocsparse_create_mat_info(new)
            })?;
            let status = bsrmv(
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
                info.raw(),
                x,
                beta,
                y,
            );
            self.common.check("rocsparse_<t>bsrmv", status)
        }
    }
}
