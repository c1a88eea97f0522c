//! The words that say which form or part of a matrix an operation uses.

/// Which form of a matrix an operation uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// `A`.
    Plain,
    /// `Aᵀ`.
    Transpose,
    /// `A` with every entry conjugated.
    Conjugate,
    /// `Aᴴ`, the conjugate transpose.
    Adjoint,
}

impl Op {
    /// Whether rows and columns change places.
    pub fn transposes(self) -> bool {
        matches!(self, Self::Transpose | Self::Adjoint)
    }

    /// Whether entries are conjugated.
    pub fn conjugates(self) -> bool {
        matches!(self, Self::Conjugate | Self::Adjoint)
    }

    /// The shape of `op(A)`, given that of `A`.
    pub fn shape(self, (rows, cols): (usize, usize)) -> (usize, usize) {
        if self.transposes() { (cols, rows) } else { (rows, cols) }
    }

    /// How messages write `op(A)`, given `A`'s name and shape.
    pub(crate) fn describe(self, name: &str, shape: (usize, usize)) -> String {
        let (rows, cols) = self.shape(shape);
        let mark = if self.transposes() { " transposed" } else { "" };
        format!("{name}{mark} is {rows}×{cols}")
    }
}

/// One side of a matrix's diagonal, as the matrix is stored: before any [`Op`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Triangle {
    /// The diagonal and what is below it.
    Lower,
    /// The diagonal and what is above it.
    Upper,
}

impl Triangle {
    /// The opposite side, which is where this one lies in the transpose.
    #[must_use]
    pub fn other(self) -> Self {
        if self == Self::Lower { Self::Upper } else { Self::Lower }
    }
}

/// What a triangular matrix has on its diagonal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Diagonal {
    /// The values that are stored there.
    Stored,
    /// Ones, whatever is stored there.
    Unit,
}

/// Where a triangular matrix stands in a product.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// `op(A)·X`.
    Left,
    /// `X·op(A)`.
    Right,
}

/// The order of a dense matrix's or a tensor's elements in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "kebab-case")
)]
pub enum Layout {
    /// Each row is contiguous: the last index is the fastest, as in C.
    RowMajor,
    /// Each column is contiguous: the first index is the fastest, as in Fortran.
    ColMajor,
}

impl Layout {
    /// The layout of the transpose.
    #[must_use]
    pub fn other(self) -> Self {
        if self == Self::RowMajor { Self::ColMajor } else { Self::RowMajor }
    }
}
