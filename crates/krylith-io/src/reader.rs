//! From a file's entries to a container.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use krylith_core::algorithm::{
    Capabilities, ThreadTeam, Triplets, alloc, ensure_fits, from_triplet_blocks,
};
use krylith_core::{
    CrsMatrix, Error, ErrorKind, Index, Layout, Matrix, Result, Scalar, SourceIndex, Space,
    Symmetry, Vector, ensure,
};

use crate::detect::{Content, Detected, FindRhs, Means, detect};
use crate::file::read_error;
use crate::loaded::Loaded;
use crate::market::body;
use crate::market::entries::Entries;
use crate::placement::{array_positions, ensure_one_triangle, place_array_value};
use crate::stored::Stored;
use crate::table::{Options, Table, Wanted};
use crate::{Field, FileFormat, Header, Storage, TableFormat};

/// A file of any [format](FileFormat), which is told by its content, and whose header has been
/// read.
///
/// The header tells which types to ask for. A Matrix Market file's entries are then parsed in
/// parallel on the space's host threads. Errors name the file, and the line and its text where
/// there is one.
///
/// ```
/// use krylith::io::{Field, Reader};
/// use krylith::prelude::*;
///
/// let text = "%%MatrixMarket matrix coordinate complex hermitian\n2 2 1\n2 1 3 4\n";
/// let reader = Reader::new("example", text.as_bytes())?;
/// assert_eq!(reader.header().field, Field::Complex);
/// let a: CrsMatrix<_, Complex64> = reader.sparse(&Serial::new()?)?;
/// assert_eq!(a.get(0, 1), Some(Complex64::new(3.0, -4.0)));
/// # Ok::<(), krylith::Error>(())
/// ```
///
/// A table of text that can be read in two ways gives an error when it is read, unless
/// [`format`](Self::format), [`base`](Self::base) or [`undirected`](Self::undirected) chooses. The
/// error calls them `--format`, `--base` and `--undirected`, as the command does.
///
/// ```
/// use krylith::io::{Reader, TableFormat};
/// use krylith::prelude::*;
///
/// let (space, text) = (Serial::new()?, "1 1 4\n1 2 -1\n2 2 5\n".as_bytes());
/// assert!(Reader::new("example", text)?.sparse::<_, f64, i32>(&space).is_err());
/// let reader = Reader::new("example", text)?.format(TableFormat::Triplets).base(1);
/// let a: CrsMatrix<_, f64> = reader.sparse(&space)?;
/// assert_eq!((a.shape(), a.get(0, 1)), ((2, 2), Some(-1.0)));
/// # Ok::<(), krylith::Error>(())
/// ```
pub struct Reader<'a> {
    name: String,
    content: Content<'a>,
    header: Header,
    size_limit: Option<usize>,
    /// A table's cells, which are kept until it is read, since an option may change their meaning.
    table: Option<Box<Table>>,
    options: Options,
    /// Why the file cannot be read with those options.
    refusal: Option<Error>,
    rhs: Option<FindRhs>,
}

impl Reader<'static> {
    /// Opens a file. Its compression and its format are recognised by its content, whatever the
    /// name.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path.as_ref(), Means::default())
    }

    /// Opens a file with the space's host threads. A table has no header that gives its shape, so
    /// all of it is parsed when it is opened.
    pub fn open_on(space: &impl Space, path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(
            path.as_ref(),
            Means { team: Some(space.host_threads()), ..Means::default() },
        )
    }

    pub(crate) fn open_with(path: &Path, means: Means<'_>) -> Result<Self> {
        let name = path.display().to_string();
        let file = File::open(path).map_err(|error| read_error(error).within(&name))?;
        let origin = file.try_clone().ok().map(|again| (path, again));
        Self::of(name, detect(Box::new(file), origin, means))
    }
}

impl<'a> Reader<'a> {
    /// Reads from any stream, which errors will call `name`.
    pub fn new(name: impl Into<String>, input: impl Read + Send + 'a) -> Result<Self> {
        Self::of(name.into(), detect(Box::new(input), None, Means::default()))
    }

    fn of(name: String, detected: Result<Detected<'a>>) -> Result<Self> {
        let Detected { header, content, table, rhs } =
            detected.map_err(|error| error.within(&name))?;
        let options = Options::default();
        let reader =
            Self { name, content, header, size_limit: None, table, options, refusal: None, rhs };
        Ok(reader.with(options))
    }

    /// Reads a table anew with these options, and refuses them for any other file.
    fn with(mut self, options: Options) -> Self {
        let Options { format, base, is_undirected, .. } = options;
        let invalid = |problem: String| Some(Error::new(ErrorKind::InvalidArgument, problem));
        self.options = options;
        self.refusal = match (&self.table, base) {
            (_, Some(base @ 2..)) => invalid(format!("indices count from 0 or 1, not from {base}")),
            (Some(table), _) => {
                (self.header, self.content) =
                    (table.open_header(), Content::Loaded(Loaded::default()));
                let reading = table.interpret(options);
                reading
                    .map(|(header, loaded)| {
                        (self.header, self.content) = (header, Content::Loaded(loaded))
                    })
                    .err()
            }
            (None, None) if format.is_none() && !is_undirected => None,
            (None, _) => invalid(format!(
                "--format, --base and --undirected are for tables of text, and this file is {}",
                self.header.file_format
            )),
        };
        self
    }

    /// Says what the rows of a table mean, whatever its header or its numbers suggest.
    #[must_use]
    pub fn format(self, format: TableFormat) -> Self {
        let options = Options { format: Some(format), ..self.options };
        self.with(options)
    }

    /// Says whether the indices in a table count from 0 or from 1.
    #[must_use]
    pub fn base(self, base: usize) -> Self {
        let options = Options { base: Some(base), ..self.options };
        self.with(options)
    }

    /// Mirrors each entry of a table across the diagonal. An edge that is listed in both directions
    /// counts once, and must have one weight.
    #[must_use]
    pub fn undirected(self) -> Self {
        let options = Options { is_undirected: true, ..self.options };
        self.with(options)
    }

    /// Lets the container that is asked for count as evidence of what a table is.
    pub(crate) fn wanting(self, wanted: Wanted) -> Self {
        let options = Options { wanted, ..self.options };
        let is_settled = self.header.file_format == FileFormat::Column
            || self.header.file_format == FileFormat::DenseTable && wanted == Wanted::Dense;
        if is_settled { self } else { self.with(options) }
    }

    /// Opens the right-hand sides that come with the matrix, if there are any: those in a
    /// Harwell-Boeing file, or `NAME_b` in an archive of the SuiteSparse collection. A second call
    /// gives `None`.
    pub fn take_rhs(&mut self) -> Result<Option<Reader<'static>>> {
        let name = format!("the right-hand side in {}", self.name);
        let found = self.rhs.take().and_then(|find| find().transpose());
        let reader = found.map(|detected| Reader::of(name, detected)).transpose()?;
        Ok(reader.map(|reader| Reader { size_limit: self.size_limit, ..reader }))
    }

    /// What the file says about itself.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Accepts up to `limit` rows and columns, and as many elements when reading into a dense
    /// matrix.
    ///
    /// The default is 10 million, or 16 for each entry in the file if that is more, so that a tiny
    /// file cannot claim much memory.
    #[must_use]
    pub fn size_limit(self, limit: usize) -> Self {
        Self { size_limit: Some(limit), ..self }
    }

    /// Reads a sparse matrix. Repeated positions are summed, and a listed zero stays stored, except
    /// in an array file.
    pub fn sparse<S: Space, T: Scalar, I: Index>(
        mut self,
        space: &S,
    ) -> Result<CrsMatrix<S, T, I>> {
        self.read_sparse(space).map_err(|error| error.within(&self.name))
    }

    /// Reads a column-major dense matrix.
    pub fn dense<S: Space, T: Scalar>(self, space: &S) -> Result<Matrix<S, T>> {
        self.wanting(Wanted::Dense).into_matrix(space)
    }

    /// Reads a vector. The file must have one column or one row.
    pub fn vector<S: Space, T: Scalar>(self, space: &S) -> Result<Vector<S, T>> {
        let reader = self.wanting(Wanted::Vector);
        let (name, (rows, cols)) = (&reader.name, reader.header.shape);
        reader.ensure_accepted().map_err(|error| error.within(name))?;
        ensure!(
            rows == 1 || cols == 1,
            Shape,
            "{name}: expected a vector, but found a {rows}×{cols} matrix"
        );
        Ok(reader.into_matrix(space)?.into_vector())
    }

    fn into_matrix<S: Space, T: Scalar>(mut self, space: &S) -> Result<Matrix<S, T>> {
        let elements =
            self.read_dense(space.host_threads()).map_err(|error| error.within(&self.name))?;
        Matrix::from_vec(space, self.header.shape, Layout::ColMajor, elements)
    }

    pub(crate) fn ensure_accepted(&self) -> Result<()> {
        self.refusal
            .as_ref()
            .map_or(Ok(()), |error| Err(Error::new(error.kind(), error.to_string())))
    }

    fn ensure_within_limit(&self, size: usize, what: &str) -> Result<()> {
        let entries = self.header.entries;
        let limit = self.size_limit.unwrap_or(entries.saturating_mul(16).max(10_000_000));
        let line = self.size_line().map_or_else(String::new, |line| format!("line {line}: "));
        ensure!(
            size <= limit,
            Limit,
            "{line}{size} {what} exceed the size limit of {limit} for a file of {entries} entries"
        );
        Ok(())
    }

    /// The number of a Matrix Market file's size line.
    fn size_line(&self) -> Option<usize> {
        if let Content::Market { size_line, .. } = self.content { Some(size_line) } else { None }
    }

    /// The number of the size line, if the file's own bytes are its text.
    pub(crate) fn plain_size_line(&self) -> Option<usize> {
        self.size_line().filter(|_| matches!(self.content, Content::Market { is_plain: true, .. }))
    }

    pub(crate) fn stored(&self) -> Option<&Stored> {
        if let Content::Stored(stored) = &self.content { Some(stored) } else { None }
    }

    pub(crate) fn ensure_dense_fits(&self) -> Result<()> {
        self.ensure_accepted()?;
        let (rows, cols) = self.header.shape;
        self.ensure_within_limit(rows.saturating_mul(cols), "dense elements")
    }

    pub(crate) fn ensure_readable<T: Scalar, I: Index>(&self) -> Result<()> {
        self.ensure_accepted()?;
        let header = &self.header;
        ensure!(
            T::IS_COMPLEX || header.field != Field::Complex,
            Format,
            "the file is complex, so it cannot be read as {}",
            T::NAME
        );
        self.ensure_within_limit(header.shape.0, "rows")?;
        self.ensure_within_limit(header.shape.1, "columns")?;
        ensure_fits::<I>(header.shape, 0)
    }

    /// Gives `take` all entries, some at a time.
    pub(crate) fn stream<T: Scalar, I: Index>(
        &mut self,
        team: &(dyn ThreadTeam + 'static),
        take: &mut dyn FnMut(Entries<T, I>) -> Result<()>,
    ) -> Result<()> {
        self.ensure_readable::<T, I>()?;
        self.table = None;
        match &mut self.content {
            Content::Market { input, size_line, .. } => {
                body::read(team, &self.header, input, *size_line, take)
            }
            Content::Stored(stored) if self.header.storage == Storage::Sparse => {
                stored.stream(&self.header, 0..self.header.entries, take)
            }
            Content::Stored(stored) => {
                take(stored.columns(&self.header)?.into_entries(&self.header, 0)?)
            }
            Content::Loaded(loaded) => take(std::mem::take(loaded).into_entries(&self.header, 0)?),
        }
    }

    fn read_entries<T: Scalar, I: Index>(
        &mut self,
        team: &(dyn ThreadTeam + 'static),
    ) -> Result<Vec<Entries<T, I>>> {
        let mut pieces = Vec::new();
        self.stream(team, &mut |piece| {
            alloc::reserve(&mut pieces, 1).map(|()| pieces.push(piece))
        })?;
        ensure_one_triangle(self.header.symmetry, &pieces)?;
        Ok(pieces)
    }

    fn read_sparse<S: Space, T: Scalar, I: Index>(
        &mut self,
        space: &S,
    ) -> Result<CrsMatrix<S, T, I>> {
        let mut pieces = self.read_entries::<T, I>(space.host_threads())?;
        if self.header.storage == Storage::Dense {
            let mut positions = array_positions(&self.header);
            for piece in &mut pieces {
                for value in std::mem::take(&mut piece.values) {
                    place_array_value(&self.header, &mut positions, value, |row, col, value| {
                        if value != T::ZERO {
                            piece.push(row, col, value);
                        }
                    })?;
                }
            }
        }
        let blocks =
            pieces.iter().map(|p| Triplets { rows: &p.rows, cols: &p.cols, values: &p.values });
        from_triplet_blocks(space, self.header.shape, &blocks.collect::<Vec<_>>())
    }

    fn read_dense<T: Scalar>(&mut self, team: &(dyn ThreadTeam + 'static)) -> Result<Vec<T>> {
        let (rows, cols) = self.header.shape;
        self.ensure_dense_fits()?;
        let mut pieces = self.read_entries::<T, i64>(team)?;
        if let ([whole], Storage::Dense, Symmetry::General) =
            (&mut pieces[..], self.header.storage, self.header.symmetry)
        {
            return Ok(std::mem::take(&mut whole.values));
        }
        let mut elements = alloc::filled(team, rows.saturating_mul(cols), T::ZERO)?;
        let mut add = |row: usize, col: usize, value: T| {
            let element = &mut elements[col * rows + row];
            // Not adding the first value keeps its every bit: the sign of a zero, a NaN's payload.
            *element = if *element == T::ZERO { value } else { *element + value };
        };
        let mut positions = array_positions(&self.header);
        for piece in pieces {
            for (k, &value) in piece.values.iter().enumerate() {
                match self.header.storage {
                    Storage::Dense => {
                        place_array_value(&self.header, &mut positions, value, &mut add)?
                    }
                    Storage::Sparse => {
                        add(piece.rows[k].to_usize(), piece.cols[k].to_usize(), value)
                    }
                }
            }
        }
        Ok(elements)
    }
}

impl fmt::Debug for Reader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader")
            .field("name", &self.name)
            .field("header", &self.header)
            .finish_non_exhaustive()
    }
}
