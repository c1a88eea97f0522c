//! Reading rows of a `.npy` file in place.

use std::fs::File;
use std::io;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::{fmt, thread};

use bytemuck::Pod;
use krylith_core::{Element, Error, ErrorKind, Result, bail, ensure};

use super::FeatureStore;
#[cfg(target_os = "linux")]
use super::ring::Rings;
use super::store::ensure_request;
use crate::array::volume;
use krylith_io::plumbing::NpyHeader as Header;

/// How a [`DiskStore`] reads. Each falls back on the next if the system refuses it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DiskAccess {
    /// Through io_uring, and past the system's page cache, which a file larger than memory would
    /// only churn.
    #[default]
    Direct,
    /// Through io_uring and the page cache.
    Ring,
    /// With ordinary reads, from several threads.
    Plain,
}

/// What a [`DiskStore`] can hold: every element but `bool`.
pub trait DiskElement: Element + Pod {}

impl<T: Element + Pod> DiskElement for T {}

/// A C-ordered `.npy` file of any size, as a [`FeatureStore`]. Its first axis gives the rows, and
/// the others together the columns.
///
/// The file is opened for reading alone. A read that is under way has up to 256 requests in flight,
/// in 4 MiB of buffers, which are kept for the next.
///
/// ```no_run
/// use krylith::gnn::{DiskStore, Eviction, FeatureStore, HostCache};
/// use krylith::prelude::*;
///
/// let store = HostCache::new(DiskStore::<f32>::open("features.npy")?, 1_000_000, Eviction::Sieve)?;
/// let rows = store.select(&Vector::from_slice(&Threads::new()?, &[12, 7_000_000])?)?;
/// # Ok::<(), krylith::Error>(())
/// ```
pub struct DiskStore<T> {
    path: PathBuf,
    file: File,
    extents: Vec<usize>,
    rows: Rows,
    is_swapped: bool,
    #[cfg(target_os = "linux")]
    rings: Option<Rings>,
    elements: PhantomData<T>,
}

/// Where a file's rows are.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    start: u64,
    pub(super) bytes: usize,
}

impl Rows {
    pub(super) fn position(self, row: usize) -> u64 {
        self.start + row as u64 * self.bytes as u64
    }

    /// Tells a file that has shrunk from a failure of the system.
    pub(super) fn blame(self, row: usize, error: io::Error) -> Error {
        let place = format!("row {row}, at byte {}", self.position(row));
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Error::new(
                ErrorKind::Format,
                format!("the file has been truncated before the end of {place}"),
            ),
            _ => Error::from(error).within(place),
        }
    }
}

/// NumPy's letter and size for each type of element.
const TYPES: [(&str, &str); 12] = [
    ("i1", "i8"),
    ("u1", "u8"),
    ("i2", "i16"),
    ("u2", "u16"),
    ("i4", "i32"),
    ("u4", "u32"),
    ("i8", "i64"),
    ("u8", "u64"),
    ("f4", "f32"),
    ("f8", "f64"),
    ("c8", "Complex32"),
    ("c16", "Complex64"),
];

/// Whether elements of this type are `T`s with their bytes in the other order.
fn is_swapped<T: Element>(descriptor: &str) -> Result<bool> {
    let name = descriptor.strip_prefix(['<', '>', '|', '=']).unwrap_or(descriptor);
    match TYPES.iter().find(|known| known.0 == name) {
        Some((_, ours)) if *ours == T::NAME => {
            Ok(descriptor.starts_with(if cfg!(target_endian = "big") { '<' } else { '>' }))
        }
        Some((_, ours)) => bail!(
            Format,
            "the elements are {descriptor:?}, so open the file as {ours}, not {}",
            T::NAME
        ),
        None => bail!(
            Format,
            "the elements are {descriptor:?}, for which there is no type; convert them with `astype`, or save their `view` as integers"
        ),
    }
}

#[cfg(unix)]
fn read_at(file: &File, buffer: &mut [u8], position: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, buffer, position)
}

#[cfg(windows)]
fn read_at(file: &File, mut buffer: &mut [u8], mut position: u64) -> io::Result<()> {
    while !buffer.is_empty() {
        match std::os::windows::fs::FileExt::seek_read(file, buffer, position)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            read => (buffer, position) = (&mut buffer[read..], position + read as u64),
        }
    }
    Ok(())
}

impl<T: DiskElement> DiskStore<T> {
    /// Opens a file whose elements are `T`s, for [`DiskAccess::Direct`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, DiskAccess::default())
    }

    /// Opens the file with the given kind of access.
    pub fn open_with(path: impl AsRef<Path>, access: DiskAccess) -> Result<Self> {
        let path = path.as_ref();
        Self::opened(path, access).map_err(|error| error.within(path.display()))
    }

    fn opened(path: &Path, access: DiskAccess) -> Result<Self> {
        // Opening a pipe would wait for its writer.
        ensure!(
            path.metadata()?.is_file(),
            Io,
            "it is not a regular file, so its rows cannot be read in place"
        );
        let mut file = File::open(path)?;
        let Header { descriptor, fortran_order, extents, len } = Header::read(&mut file)?;
        let is_swapped = is_swapped::<T>(&descriptor)?;
        if let Some(position) = fortran_order {
            bail!(
                Format,
                "byte {position} says that the array is in Fortran order, which scatters each row; save `numpy.ascontiguousarray` of it"
            );
        }
        let Some((&count, row)) = extents.split_first() else {
            bail!(Format, "the array is a single number, with no rows")
        };
        let rows = Rows { start: len as u64, bytes: volume(row).saturating_mul(size_of::<T>()) };
        let size = file.metadata()?.len();
        let end = u128::from(rows.start) + count as u128 * rows.bytes as u128;
        ensure!(
            u128::from(size) >= end,
            Format,
            "the file is truncated: it ends at byte {size}, in row {} of {count}, and should end at {end}",
            size.saturating_sub(rows.start) / rows.bytes.max(1) as u64
        );
        ensure!(
            u128::from(size) == end,
            Format,
            "the array ends at byte {end}, and the file goes on to {size}; it is damaged, or holds several arrays"
        );
        ensure!(rows.bytes < usize::MAX, Format, "a row of extents {row:?} cannot be addressed");
        let _ = access;
        Ok(Self {
            #[cfg(target_os = "linux")]
            rings: Rings::new(&file, access),
            path: path.into(),
            file,
            extents,
            rows,
            is_swapped,
            elements: PhantomData,
        })
    }

    /// The array's length along each axis.
    pub fn extents(&self) -> &[usize] {
        &self.extents
    }

    /// The access that the system has granted.
    pub fn access(&self) -> DiskAccess {
        #[cfg(target_os = "linux")]
        if let Some(rings) = &self.rings {
            return rings.access();
        }
        DiskAccess::Plain
    }

    fn read_bytes(&self, rows: &[usize], bytes: &mut [u8]) -> Result<()> {
        /// Threads wait for the disk and not the processor, so their number does not follow from
        /// the cores.
        const THREADS: usize = 16;
        const LEAST_FOR_A_THREAD: usize = 256;
        #[cfg(target_os = "linux")]
        if let Some(outcome) =
            self.rings.as_ref().and_then(|rings| rings.read(self.rows, rows, bytes))
        {
            return outcome;
        }
        let read = |rows: &[usize], bytes: &mut [u8]| {
            rows.iter().zip(bytes.chunks_exact_mut(self.rows.bytes)).try_for_each(
                |(&row, target)| {
                    read_at(&self.file, target, self.rows.position(row))
                        .map_err(|error| self.rows.blame(row, error))
                },
            )
        };
        let share = rows.len().div_ceil(THREADS).max(LEAST_FOR_A_THREAD);
        let mut parts =
            rows.chunks(share).zip(bytes.chunks_mut(share.saturating_mul(self.rows.bytes)));
        let first = parts.next();
        thread::scope(|scope| {
            let others = parts.map(|(rows, bytes)| {
                thread::Builder::new().spawn_scoped(scope, move || read(rows, bytes))
            });
            let others = others.collect::<io::Result<Vec<_>>>()?;
            first.map_or(Ok(()), |(rows, bytes)| read(rows, bytes))?;
            others.into_iter().try_for_each(|other| {
                other.join().unwrap_or_else(|cause| std::panic::resume_unwind(cause))
            })
        })
    }
}

impl<T: DiskElement> FeatureStore<T> for DiskStore<T> {
    fn shape(&self) -> (usize, usize) {
        (self.extents[0], volume(&self.extents[1..]))
    }

    fn read(&self, rows: &[usize], values: &mut [T]) -> Result<()> {
        ensure_request(self.shape(), rows, values.len())?;
        if values.is_empty() {
            return Ok(());
        }
        let bytes = bytemuck::cast_slice_mut(values);
        self.read_bytes(rows, bytes).map_err(|error| error.within(self.path.display()))?;
        if self.is_swapped {
            let number = size_of::<T>() / if T::NAME.starts_with("Complex") { 2 } else { 1 };
            bytes.chunks_exact_mut(number).for_each(<[u8]>::reverse);
        }
        Ok(())
    }
}

impl<T: DiskElement> fmt::Debug for DiskStore<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DiskStore")
            .field("path", &self.path)
            .field("extents", &self.extents)
            .field("access", &self.access())
            .finish()
    }
}
