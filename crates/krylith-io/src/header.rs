//! What a file of any format says about itself.

use std::path::Path;

use krylith_core::{Result, Symmetry, ensure};

/// A kind of file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileFormat {
    /// Matrix Market: `.mtx`, `.mm`.
    MatrixMarket,
    /// SciPy's sparse matrices: `.npz`.
    Npz,
    /// NumPy's dense arrays: `.npy`.
    Npy,
    /// PETSc's binary matrices and vectors: `.petsc`.
    Petsc,
    /// Rutherford-Boeing and Harwell-Boeing: `.rb`, `.hb`, `.rua`.
    RutherfordBoeing,
    /// Two vertices on each line, and perhaps a weight. It is only read.
    EdgeList,
    /// A number on each line. It is only read.
    Column,
}

impl FileFormat {
    /// The format that a name's extension, before any `.gz`, asks to be written.
    pub fn of_path(path: impl AsRef<Path>) -> Option<Self> {
        let name = path.as_ref().file_name()?.to_string_lossy().to_ascii_lowercase();
        match name.strip_suffix(".gz").unwrap_or(&name).rsplit_once('.')?.1 {
            "mtx" | "mm" => Some(Self::MatrixMarket),
            "npz" => Some(Self::Npz),
            "npy" => Some(Self::Npy),
            "petsc" => Some(Self::Petsc),
            "rb" | "hb" | "rua" => Some(Self::RutherfordBoeing),
            _ => None,
        }
    }

    /// A name in lower case, such as `matrix-market`.
    pub fn name(self) -> &'static str {
        match self {
            Self::MatrixMarket => "matrix-market",
            Self::Npz => "npz",
            Self::Npy => "npy",
            Self::Petsc => "petsc",
            Self::RutherfordBoeing => "rutherford-boeing",
            Self::EdgeList => "edge-list",
            Self::Column => "column",
        }
    }

    /// Whether a sparse matrix, or a dense one, can be written in it.
    pub fn can_write(self, format: Format) -> bool {
        match self {
            Self::MatrixMarket | Self::Petsc => true,
            Self::Npz | Self::RutherfordBoeing => format == Format::Coordinate,
            Self::Npy => format == Format::Array,
            Self::EdgeList | Self::Column => false,
        }
    }
}

/// How a file lists its matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Sparse: some entries, with their positions.
    Coordinate,
    /// Dense: all values.
    Array,
}

/// What kind of values a file has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Field {
    /// Floating-point numbers.
    Real,
    /// A real and an imaginary part.
    Complex,
    /// Whole numbers.
    Integer,
    /// None: every entry is 1.
    Pattern,
}

impl Format {
    /// The name in a banner.
    pub fn name(self) -> &'static str {
        match self {
            Self::Coordinate => "coordinate",
            Self::Array => "array",
        }
    }
}

impl Field {
    /// The name in a banner.
    pub fn name(self) -> &'static str {
        match self {
            Self::Real => "real",
            Self::Complex => "complex",
            Self::Integer => "integer",
            Self::Pattern => "pattern",
        }
    }
}

/// What a file says about itself.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Header {
    /// The kind of file, once it is unpacked.
    pub file_format: FileFormat,
    /// Sparse or dense.
    pub format: Format,
    /// The kind of values.
    pub field: Field,
    /// Unless general, the file lists one triangle and implies the other.
    pub symmetry: Symmetry,
    /// The numbers of rows and columns. A `vector` object has one column.
    pub shape: (usize, usize),
    /// The number of entries that the file lists.
    pub entries: usize,
    /// The comment lines before the entries, without their first `%` or `#`; or the title.
    pub comments: Vec<String>,
    /// Whether entries have a single index.
    pub(crate) is_vector: bool,
}

/// Refuses the combinations that have no meaning.
pub(crate) fn ensure_meaningful(
    format: Format,
    field: Field,
    symmetry: Symmetry,
    (rows, cols): (usize, usize),
) -> Result<()> {
    let name = symmetry.name();
    ensure!(
        symmetry == Symmetry::General || rows == cols,
        Format,
        "a {name} matrix must be square, but this one is {rows}x{cols}"
    );
    if field == Field::Pattern {
        ensure!(format == Format::Coordinate, Format, "an array cannot have the pattern field");
        ensure!(symmetry != Symmetry::SkewSymmetric, Format, "a pattern matrix cannot be {name}");
    }
    Ok(())
}
