//! Files, of which no rank holds more than its share.

use std::fmt;
use std::path::Path;

use krylith_core::algorithm::Capabilities;
use krylith_core::algorithm::alloc::collected;
use krylith_core::{AsVector, Layout, Matrix, Result, Scalar, Space, Symmetry, Vector, ensure};
use krylith_io::plumbing::{Share, SharedFile, both_triangles, write_column};
use krylith_io::{Header, Reader, Storage, Writer};

use crate::link::{Message, Round};
use crate::route::{Route, zeroed};
use crate::{DistributedMatrix, Distribution, Ranks};

/// A file that every rank can open, and whose header has been read.
///
/// Of a Matrix Market, PETSc or `.npy` file, each rank reads one part, and sends the entries to
/// their owners. A Matrix Market file that is compressed, or an array, is parsed whole by every
/// rank, which keeps only its share. Every rank would have to hold any other file, so beyond 4 MiB
/// that is refused. Errors are those of [`Reader`].
pub struct DistributedReader<'a> {
    ranks: Ranks,
    path: &'a Path,
    file: SharedFile<'a>,
}

impl<'a> DistributedReader<'a> {
    /// Opens the file on every rank.
    pub fn open(ranks: &Ranks, path: &'a (impl AsRef<Path> + ?Sized)) -> Result<Self> {
        ranks.together(|| {
            let (path, file) = (path.as_ref(), SharedFile::open(path.as_ref(), ranks.size())?);
            let Header { shape: (rows, cols), entries, storage, field, symmetry, .. } =
                *file.header();
            let facts = [rows, cols, entries, storage as usize, field as usize, symmetry as usize];
            ranks.ensure_same(&format!("the header of {}", path.display()), facts)?;
            Ok(Self { ranks: ranks.clone(), path, file })
        })
    }

    /// What the file says about itself.
    pub fn header(&self) -> &Header {
        self.file.header()
    }

    /// As [`Reader::size_limit`].
    #[must_use]
    pub fn size_limit(self, limit: usize) -> Self {
        self.with(|reader| reader.size_limit(limit))
    }

    /// Sets any of [`Reader`]'s options, as in `.with(|reader| reader.base(1))`. All ranks must set
    /// the same.
    #[must_use]
    pub fn with(self, options: impl FnOnce(Reader<'static>) -> Reader<'static>) -> Self {
        Self { file: self.file.with(options), ..self }
    }

    /// As [`Reader::take_rhs`].
    pub fn take_rhs(&mut self) -> Result<Option<Self>> {
        let file = self.ranks.together(|| self.file.take_rhs())?;
        Ok(file.map(|file| Self { ranks: self.ranks.clone(), path: self.path, file }))
    }

    /// The file's rows and columns, distributed evenly in nodes of so many unknowns, or one by one
    /// if they are not whole nodes. The size limit applies.
    pub fn distributions(&self, unknowns_per_node: usize) -> Result<[Distribution; 2]> {
        self.ranks.together(|| {
            self.file.ensure_within_limit()?;
            let (rows, cols) = self.header().shape;
            let size = Some(unknowns_per_node)
                .filter(|&size| size > 0 && rows % size == 0 && cols % size == 0)
                .unwrap_or(1);
            Ok([
                Distribution::even_nodes(&self.ranks, rows / size, size)?,
                Distribution::even_nodes(&self.ranks, cols / size, size)?,
            ])
        })
    }

    /// Reads a sparse matrix whose rows and columns are distributed evenly.
    pub fn sparse<S: Space, T: Scalar>(self, space: &S) -> Result<DistributedMatrix<S, T>> {
        let [rows, cols] = self.distributions(1)?;
        self.sparse_on(space, &rows, &cols)
    }

    /// Reads a sparse matrix with the given distributions of its rows and columns.
    pub fn sparse_on<S: Space, T: Scalar>(
        self,
        space: &S,
        rows: &Distribution,
        cols: &Distribution,
    ) -> Result<DistributedMatrix<S, T>> {
        self.ranks.clone().together(|| {
            self.file.ensure_within_limit()?;
            self.ensure_shape(rows, cols.global_len())?;
            let is_array = self.header().storage == Storage::Dense;
            let mut share = self.share::<S, T>(space)?;
            if is_array {
                for indices in [&mut share.rows, &mut share.cols] {
                    let mut values = share.values.iter();
                    indices.retain(|_| values.next() != Some(&T::ZERO));
                }
                share.values.retain(|&value| value != T::ZERO);
            }
            DistributedMatrix::from_triplets(
                space,
                rows,
                cols,
                &share.rows,
                &share.cols,
                &share.values,
            )
        })
    }

    /// Reads this rank's rows of a column-major dense matrix.
    pub fn dense<S: Space, T: Scalar>(
        mut self,
        space: &S,
        rows: &Distribution,
    ) -> Result<Matrix<S, T>> {
        self.ranks.clone().together(|| {
            self.file = self.file.for_dense(false)?;
            let width = self.header().shape.1;
            self.ensure_shape(rows, width)?;
            self.file.ensure_dense_fits()?;
            let Share { rows: i, cols: j, values, .. } = self.share::<S, T>(space)?;
            let elements = rows.summed(
                &rows.positions(rows.checked("row", &i, false)?)?,
                &values,
                (width, |k| j[k] as usize),
            )?;
            Matrix::from_vec(space, (rows.local_len(), width), Layout::ColMajor, elements)
        })
    }

    /// Reads a distributed vector. The file must have one column or one row.
    pub fn vector<S: Space, T: Scalar>(
        mut self,
        space: &S,
        rows: &Distribution,
    ) -> Result<Vector<S, T>> {
        self.ranks.clone().together(|| {
            self.file = self.file.for_dense(true)?;
            let is_row = self.header().shape == (1, rows.global_len());
            if is_row { self.ranks.ensure_is(rows.ranks()) } else { self.ensure_shape(rows, 1) }?;
            self.file.ensure_dense_fits()?;
            let share = self.share::<S, T>(space)?;
            rows.vector_from_entries(
                space,
                if is_row { &share.cols } else { &share.rows },
                &share.values,
            )
        })
    }

    fn ensure_shape(&self, rows: &Distribution, q: usize) -> Result<()> {
        let (m, n) = self.header().shape;
        let p = rows.global_len();
        ensure!(
            (m, n) == (p, q),
            Shape,
            "{}: expected {p}×{q}, but found a {m}×{n} matrix",
            self.path.display()
        );
        self.ranks.ensure_is(rows.ranks())
    }

    fn share<S: Space, T: Scalar>(self, space: &S) -> Result<Share<T>> {
        let Self { ranks, path, file } = self;
        let team = space.host_threads();
        let part = [ranks.rank(), ranks.size()];
        let header = file.header().clone();
        let found = file.seek_share(team, part);
        let is_whole =
            ranks.sum(found.as_ref().map_or(usize::MAX, |share| share.listed))? == header.entries;
        let share = found.filter(|_| is_whole).map_or_else(|| file.stream_share(team, part), Ok)?;
        if header.symmetry != Symmetry::General {
            ensure_one_triangle(&ranks, &header, &share)
                .map_err(|error| error.within(path.display()))?;
        }
        Ok(share)
    }
}

/// Refuses a symmetric file that lists an entry and its mirror image. The two meet on the rank that
/// their sum leads to.
fn ensure_one_triangle<T>(ranks: &Ranks, header: &Header, share: &Share<T>) -> Result<()> {
    let listed = || {
        share
            .rows
            .iter()
            .zip(&share.cols)
            .map(|(&i, &j)| [i as usize, j as usize])
            .filter(|[i, j]| i != j)
            .step_by(2)
    };
    if ranks.all(listed().all(|[i, j]| i > j))? || ranks.all(listed().all(|[i, j]| i < j))? {
        return Ok(());
    }
    let entries = collected(listed())?;
    let (route, order) = Route::sorting(ranks, collected(0..entries.len())?, |k| {
        (entries[k][0] + entries[k][1]) % ranks.size()
    })?;
    let mut met = route.send(order.iter().map(|&k| entries[k]))?;
    met.sort_unstable();
    let twice = met.iter().find(|&&[i, j]| i < j && met.binary_search(&[j, i]).is_ok());
    twice.map_or(Ok(()), |&[i, j]| Err(both_triangles(header.symmetry, i, j)))
}

/// Reads a sparse matrix, and distributes it evenly. [`DistributedReader`] has the options.
pub fn read<S: Space, T: Scalar>(
    space: &S,
    ranks: &Ranks,
    path: impl AsRef<Path>,
) -> Result<DistributedMatrix<S, T>> {
    DistributedReader::open(ranks, &path)?.sparse(space)
}

/// Reads a vector with these rows.
pub fn read_vector<S: Space, T: Scalar>(
    space: &S,
    rows: &Distribution,
    path: impl AsRef<Path>,
) -> Result<Vector<S, T>> {
    DistributedReader::open(rows.ranks(), &path)?.vector(space, rows)
}

/// Writes a vector with these rows by global number, in the format of the name. Rank 0 writes its
/// own `path`, and takes one rank's piece at a time.
pub fn write_vector<S: Space, T: Scalar>(
    path: impl AsRef<Path>,
    rows: &Distribution,
    x: &impl AsVector<S, T>,
) -> Result<()> {
    write_vector_with(&Writer::new(), path, rows, x)
}

/// Writes a distributed vector with the `writer`'s format and its width of PETSc's integers.
pub fn write_vector_with<S: Space, T: Scalar>(
    writer: &Writer,
    path: impl AsRef<Path>,
    rows: &Distribution,
    x: &impl AsVector<S, T>,
) -> Result<()> {
    let ranks = rows.ranks();
    let x = x.view();
    ranks.together(|| {
        let piece = rows.by_global_number(x)?;
        let route = Route::new(ranks, piece.iter().filter(|_| ranks.rank() > 0).map(|_| 0))?;
        if ranks.rank() > 0 {
            return ranks.link.exchange(route.forward(), &piece, &mut []);
        }
        let receive = |message: &Message| {
            let round = Round { sends: &[], receives: std::slice::from_ref(message) };
            let mut piece = zeroed(message.len)?;
            ranks.link.exchange(round, &[], &mut piece).map(|()| piece)
        };
        let pieces = std::iter::once(Ok(piece)).chain(route.forward().receives.iter().map(receive));
        write_column(writer, path.as_ref(), x.space().host_threads(), rows.global_len(), pieces)
    })
}

impl fmt::Debug for DistributedReader<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DistributedReader")
            .field("path", &self.path)
            .field("header", self.header())
            .finish_non_exhaustive()
    }
}
