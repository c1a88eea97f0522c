//! What can be told about a sparse matrix in one pass.

use strum::IntoStaticStr;

use super::HostCrs;
use crate::backend::{Blocks, ThreadTeam, Work};
use crate::{Index, Scalar};

/// How a matrix relates to its transpose.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Symmetry {
    /// In no particular way.
    General,
    /// `Aᵀ = A`.
    Symmetric,
    /// `Aᵀ = −A`.
    SkewSymmetric,
    /// `Aᴴ = A`.
    Hermitian,
}

impl std::fmt::Display for Symmetry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}

impl Symmetry {
    /// The name that Matrix Market uses, such as `skew-symmetric`.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// The structure of a sparse matrix. Comparisons are exact, and absent entries count as zero.
///
/// ```
/// use krylith::prelude::*;
///
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&Serial::new()?, "poisson2d:10")?;
/// let summary = a.summary()?;
/// assert!(summary.hermitian && summary.positive_diagonal);
/// assert_eq!((summary.longest_row, summary.upper_bandwidth), (5, 10));
/// # Ok::<(), krylith::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// Whether `Aᵀ = A`.
    pub symmetric: bool,
    /// Whether `Aᴴ = A`.
    pub hermitian: bool,
    /// Whether `Aᵀ = −A`.
    pub skew_symmetric: bool,
    /// Whether `A` and `Aᵀ` store the same positions.
    pub symmetric_pattern: bool,
    /// Whether every diagonal entry is real and positive.
    pub positive_diagonal: bool,
    /// The number of diagonal entries that are zero or absent.
    pub zero_diagonals: usize,
    /// The number of values that are infinite or NaN.
    pub non_finite_values: usize,
    /// The fewest entries in a row.
    pub shortest_row: usize,
    /// The most entries in a row.
    pub longest_row: usize,
    /// The number of rows with no entries.
    pub empty_rows: usize,
    /// The largest `i − j` of a stored entry, or zero.
    pub lower_bandwidth: usize,
    /// The largest `j − i` of a stored entry, or zero.
    pub upper_bandwidth: usize,
}

impl Summary {
    /// The first of symmetric, Hermitian and skew-symmetric that holds.
    pub fn symmetry(&self) -> Symmetry {
        match self {
            Self { symmetric: true, .. } => Symmetry::Symmetric,
            Self { hermitian: true, .. } => Symmetry::Hermitian,
            Self { skew_symmetric: true, .. } => Symmetry::SkewSymmetric,
            _ => Symmetry::General,
        }
    }

    pub(super) fn of<T: Scalar, I: Index>(
        team: &(dyn ThreadTeam + 'static),
        a: &HostCrs<'_, T, I>,
    ) -> Self {
        let (rows, cols) = a.shape();
        let square = rows == cols;
        let of_no_rows = Self {
            symmetric: square,
            hermitian: square,
            skew_symmetric: square,
            symmetric_pattern: square,
            positive_diagonal: true,
            zero_diagonals: 0,
            non_finite_values: 0,
            shortest_row: if rows == 0 { 0 } else { usize::MAX },
            longest_row: 0,
            empty_rows: 0,
            lower_bandwidth: 0,
            upper_bandwidth: 0,
        };
        let blocks = Blocks::new(rows);
        let of_block = |block| blocks.range(block).fold(of_no_rows, |sum, i| sum.with_row(a, i));
        team.reduce(blocks.count(), Work(a.nnz()), of_block, Self::merge).unwrap_or(of_no_rows)
    }

    fn with_row<T: Scalar, I: Index>(mut self, a: &HostCrs<'_, T, I>, i: usize) -> Self {
        let row = a.row(i);
        let len = row.columns().len();
        self.shortest_row = self.shortest_row.min(len);
        self.longest_row = self.longest_row.max(len);
        self.empty_rows += usize::from(len == 0);
        if i < a.shape().1 {
            let diagonal = row.get(i).unwrap_or(T::ZERO);
            self.zero_diagonals += usize::from(diagonal == T::ZERO);
            self.positive_diagonal &= diagonal == diagonal.conj() && diagonal.re() > Scalar::ZERO;
        }
        for (j, value) in row.iter() {
            self.non_finite_values += usize::from(!value.is_finite());
            self.lower_bandwidth = self.lower_bandwidth.max(i.saturating_sub(j));
            self.upper_bandwidth = self.upper_bandwidth.max(j.saturating_sub(i));
            if self.symmetric || self.hermitian || self.skew_symmetric || self.symmetric_pattern {
                let stored = a.row(j).get(i);
                let mirror = stored.unwrap_or(T::ZERO);
                self.symmetric_pattern &= stored.is_some();
                self.symmetric &= mirror == value;
                self.hermitian &= mirror == value.conj();
                self.skew_symmetric &= mirror == -value;
            }
        }
        self
    }

    fn merge(self, other: Self) -> Self {
        Self {
            symmetric: self.symmetric && other.symmetric,
            hermitian: self.hermitian && other.hermitian,
            skew_symmetric: self.skew_symmetric && other.skew_symmetric,
            symmetric_pattern: self.symmetric_pattern && other.symmetric_pattern,
            positive_diagonal: self.positive_diagonal && other.positive_diagonal,
            zero_diagonals: self.zero_diagonals + other.zero_diagonals,
            non_finite_values: self.non_finite_values + other.non_finite_values,
            shortest_row: self.shortest_row.min(other.shortest_row),
            longest_row: self.longest_row.max(other.longest_row),
            empty_rows: self.empty_rows + other.empty_rows,
            lower_bandwidth: self.lower_bandwidth.max(other.lower_bandwidth),
            upper_bandwidth: self.upper_bandwidth.max(other.upper_bandwidth),
        }
    }
}
