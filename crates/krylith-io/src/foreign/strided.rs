//! Another crate's dense view, which may have any strides.

use krylith_core::{
    Element, HostSpace, Layout, MatrixMut, MatrixRef, Result, VectorMut, VectorRef, bail,
};

/// The rows and the columns of a view, and the distances between each.
#[derive(Clone, Copy)]
pub(super) struct Strided {
    pub(super) shape: (usize, usize),
    pub(super) strides: (isize, isize),
}

impl Strided {
    pub(super) fn of<S: HostSpace, T: Element>(a: MatrixRef<'_, S, T>) -> Self {
        let shape = a.shape();
        let stride = a.stride() as isize;
        match a.layout() {
            Layout::RowMajor => Self { shape, strides: (stride, 1) },
            Layout::ColMajor => Self { shape, strides: (1, stride) },
        }
    }

    /// Our layout and stride for it, and the count of elements from its first to its last.
    fn layout(self) -> Result<(Layout, usize, usize)> {
        let Self { shape: (rows, cols), strides: (down, across) } = self;
        if rows == 0 || cols == 0 {
            return Ok((Layout::ColMajor, rows, 0));
        }
        let choices = [
            (Layout::ColMajor, rows, down, cols, across),
            (Layout::RowMajor, cols, across, rows, down),
        ];
        for (layout, len, step, lines, stride) in choices {
            let stride = if lines == 1 { Ok(len) } else { usize::try_from(stride) };
            if let Ok(stride) = stride
                && stride >= len
                && (len == 1 || step == 1)
            {
                return Ok((layout, stride, (lines - 1) * stride + len));
            }
        }
        bail!(
            InvalidArgument,
            "a {rows}×{cols} view with strides of {down} and {across} cannot be borrowed, since neither its rows nor its columns lie whole and in order; copy it"
        )
    }

    /// # Safety
    ///
    /// Each element of the view at `start` must be borrowed for `'a`. Those in its gaps need not
    /// be, as no operation on a matrix touches them.
    pub(super) unsafe fn borrow<'a, S: HostSpace, T: Element>(
        self,
        space: &'a S,
        start: *const T,
    ) -> Result<MatrixRef<'a, S, T>> {
        let (layout, stride, len) = self.layout()?;
        // SAFETY: the caller's promise; the vector only serves to make the matrix.
        let extent = unsafe { VectorRef::from_raw_parts(space, start, len) }?;
        MatrixRef::from_vector(extent, self.shape, layout, stride)
    }

    /// # Safety
    ///
    /// As for [`Self::borrow`], but mutably.
    pub(super) unsafe fn borrow_mut<'a, S: HostSpace, T: Element>(
        self,
        space: &'a S,
        start: *mut T,
    ) -> Result<MatrixMut<'a, S, T>> {
        let (layout, stride, len) = self.layout()?;
        // SAFETY: the caller's promise; the vector only serves to make the matrix.
        let extent = unsafe { VectorMut::from_raw_parts(space, start, len) }?;
        MatrixMut::from_vector(extent, self.shape, layout, stride)
    }
}

/// The refusal of a vector with gaps.
pub(super) fn not_contiguous() -> krylith_core::Error {
    let message =
        "a vector whose elements are not side by side and in order cannot be borrowed; copy it";
    krylith_core::Error::new(krylith_core::ErrorKind::InvalidArgument, message)
}
