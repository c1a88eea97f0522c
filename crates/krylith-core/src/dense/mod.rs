//! Dense containers and their views.

mod axes;
mod copy;
pub(crate) mod elementwise;
mod matrix;
mod operand;
mod raw;
mod shape;
mod tensor;
mod vector;

pub use copy::{Mirror, deep_copy};
pub use matrix::{AsMatrix, AsMatrixMut, Matrix, MatrixMut, MatrixRef};
pub(crate) use shape::resolve;
pub use tensor::{IntoTensor, IntoTensorMut, Tensor, TensorMut, TensorRef};
pub use vector::{AsVector, AsVectorMut, Vector, VectorMut, VectorRef};
