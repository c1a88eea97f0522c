//! Between dense views and the operands that providers get.

use super::shape::Shape;
use crate::backend::{Dense, DenseMut};
use crate::{MatrixMut, MatrixRef, Op, Scalar, Space};

impl<'a, S: Space, T: Scalar> MatrixRef<'a, S, T> {
    /// `op` of the matrix.
    pub(crate) fn operand(self, op: Op) -> Dense<'a, T> {
        let Shape { rows, cols, layout, stride } = self.shape;
        let conjugates = T::IS_COMPLEX && op.conjugates();
        let plain = Dense { extent: self.span, shape: (rows, cols), layout, stride, conjugates };
        if op.transposes() { plain.transposed() } else { plain }
    }

    /// The stored elements of an operand in `space`'s memory, for a `#[kernel]`. They are not
    /// conjugated.
    pub(crate) fn stored(space: &'a S, operand: Dense<'a, T>) -> Self {
        let Dense { extent, shape: (rows, cols), layout, stride, .. } = operand;
        Self { space, span: extent, shape: Shape { rows, cols, layout, stride } }
    }
}

impl<'a, S: Space, T: Scalar> MatrixMut<'a, S, T> {
    pub(crate) fn into_operand(self) -> (&'a S, DenseMut<'a, T>) {
        let shared =
            MatrixRef { space: self.space, span: self.span.into_shared(), shape: self.shape };
        (self.space, DenseMut(shared.operand(Op::Plain)))
    }

    /// An operand in `space`'s memory, for a `#[kernel]`.
    pub(crate) fn stored(space: &'a S, operand: DenseMut<'a, T>) -> Self {
        let shape = MatrixRef::stored(space, operand.shared()).shape;
        // SAFETY: no operation on a matrix touches its gaps.
        Self { space, span: unsafe { operand.extent() }, shape }
    }
}
