//! What a file of any format says about itself.

use std::path::Path;

use krylith_core::{Result, Symmetry, ensure};
use strum::IntoStaticStr;

/// A kind of file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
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
    /// A table with two vertices in each row, and perhaps a weight.
    EdgeList,
    /// A table with one column of numbers.
    Column,
    /// A table with a row index, a column index and a value in each row.
    Triplets,
    /// A table with several columns that is a dense matrix.
    DenseTable,
    /// A table that has no one reading with the [options](crate::Reader::format) so far. Reading it
    /// gives an error that says why.
    Table,
    /// Comma-separated values: `.csv`. It is written as a dense table or as triplets, and read back
    /// as such.
    Csv,
    /// Tab-separated values: `.tsv`.
    Tsv,
}

impl std::fmt::Display for FileFormat {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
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
            "csv" => Some(Self::Csv),
            "tsv" => Some(Self::Tsv),
            _ => None,
        }
    }

    /// A name in lower case, such as `matrix-market`.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether a sparse matrix, or a dense one, can be written in it.
    pub fn can_write(self, storage: Storage) -> bool {
        match self {
            Self::MatrixMarket | Self::Petsc | Self::Csv | Self::Tsv => true,
            Self::Npz | Self::RutherfordBoeing => storage == Storage::Sparse,
            Self::Npy => storage == Storage::Dense,
            Self::EdgeList | Self::Column | Self::Triplets | Self::DenseTable | Self::Table => {
                false
            }
        }
    }

    /// Whether a file that is read as this is a table of text, to which
    /// [`Reader::format`](crate::Reader::format) and its like apply.
    pub fn is_table(self) -> bool {
        matches!(
            self,
            Self::EdgeList | Self::Column | Self::Triplets | Self::DenseTable | Self::Table
        )
    }
}

/// How a file lists its matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Storage {
    /// Some entries, with their positions.
    Sparse,
    /// All values.
    Dense,
}

/// What kind of values a file has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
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

impl Storage {
    /// The name in a banner.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Sparse => "coordinate",
            Self::Dense => "array",
        }
    }
}

impl std::fmt::Display for Field {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(self.name())
    }
}

impl Field {
    /// The name in a banner.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// What a file says about itself.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Header {
    /// The kind of file, once it is unpacked.
    pub file_format: FileFormat,
    /// Sparse or dense.
    pub storage: Storage,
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
    /// How a table is read, in words: which columns mean what, and which are left out.
    pub reading: Option<String>,
    /// Whether entries have a single index.
    pub(crate) is_vector: bool,
}

impl Header {
    /// The header of a file with no symmetry and no comments.
    pub(crate) fn general(
        file_format: FileFormat,
        storage: Storage,
        field: Field,
        shape: (usize, usize),
        entries: usize,
    ) -> Self {
        let symmetry = Symmetry::General;
        let comments = Vec::new();
        Self {
            file_format,
            storage,
            field,
            symmetry,
            shape,
            entries,
            comments,
            reading: None,
            is_vector: false,
        }
    }
}

/// Refuses the combinations that have no meaning.
pub(crate) fn ensure_meaningful(
    storage: Storage,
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
        ensure!(storage == Storage::Sparse, Format, "an array cannot have the pattern field");
        ensure!(symmetry != Symmetry::SkewSymmetric, Format, "a pattern matrix cannot be {name}");
    }
    Ok(())
}
