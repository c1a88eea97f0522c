//! From a MATRIX argument to a matrix whose scalar and index types suit it.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use krylith::io::{self, Field, Header, Reader};
use krylith::{Complex64, CrsMatrix, Error, ErrorKind, Result, Scalar, Space};

use crate::file_options::FileOptions;

/// What a command does with its matrix, whatever its types turn out to be.
pub(crate) trait Job<S: Space> {
    type Output;

    fn run<T: Scalar, I: krylith::Index>(self, a: CrsMatrix<S, T, I>) -> Result<Self::Output>;
}

/// A MATRIX argument, opened and not yet read.
pub(crate) enum Source {
    File(Box<Reader<'static>>),
    Gallery(String),
}

impl Source {
    fn open(
        space: &impl Space,
        argument: &Path,
        options: impl FnOnce(Reader<'static>) -> Reader<'static>,
    ) -> Result<Self> {
        Ok(match gallery_name(argument) {
            Some(name) => Self::Gallery(name.into()),
            None => Self::File(Box::new(options(open_file(space, argument)?))),
        })
    }

    pub(crate) fn header(&self) -> Option<&Header> {
        match self {
            Self::File(reader) => Some(reader.header()),
            Self::Gallery(_) => None,
        }
    }
}

pub(crate) fn is_complex(header: &Header) -> bool {
    header.field == Field::Complex
}

/// A MATRIX argument, if it looks like a gallery name and there is no such file.
pub(crate) fn gallery_name(argument: &Path) -> Option<&str> {
    let name = argument.to_str()?;
    let (family, size) = name.split_once(':').unwrap_or((name, ""));
    let looks_generated =
        io::gallery_names().any(|known| known == family) || size.parse::<usize>().is_ok();
    (looks_generated && !argument.exists()).then_some(name)
}

pub(crate) struct Loader<'a, S> {
    pub(crate) space: &'a S,
    pub(crate) files: &'a FileOptions,
}

/// Opens a file, or standard input for `-`.
pub(crate) fn open_file(space: &impl Space, path: &Path) -> Result<Reader<'static>> {
    static IS_INPUT_TAKEN: AtomicBool = AtomicBool::new(false);
    if !is_standard_stream(path) {
        return Reader::open_on(space, path);
    }
    if IS_INPUT_TAKEN.swap(true, Ordering::Relaxed) {
        return Err(Error::new(
            ErrorKind::InvalidArgument,
            "only one file can come from standard input",
        ));
    }
    Reader::new("standard input", std::io::stdin())
}

/// The error for a file that is no MATRIX, which the options for tables do not reach.
pub(crate) fn with_advice(error: Error) -> Error {
    match error.to_string() {
        message if message.contains("--format") || message.contains("--base") => Error::new(
            error.kind(),
            format!(
                "{message}. Those options apply to MATRIX, so for this file give them to `krylith convert` first"
            ),
        ),
        _ => error,
    }
}

pub(crate) fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

impl<S: Space> Loader<'_, S> {
    /// Opens the command's only MATRIX.
    pub(crate) fn open(&self, argument: &Path) -> Result<Source> {
        if gallery_name(argument).is_some() && self.files.describes_a_table() {
            let problem = "--format, --base and --undirected are for tables of text, and this is a gallery name";
            return Err(Error::new(ErrorKind::InvalidArgument, problem).within(argument.display()));
        }
        Source::open(self.space, argument, |reader| self.files.for_matrix(reader))
    }

    pub(crate) fn open_one_of_several(&self, argument: &Path) -> Result<Source> {
        Source::open(self.space, argument, |reader| self.files.for_one_of_several(reader))
    }

    /// Runs `job` in double precision: complex if the matrix is, or if `other_is_complex`.
    pub(crate) fn load<J: Job<S>>(
        &self,
        source: Source,
        other_is_complex: bool,
        job: J,
    ) -> Result<J::Output> {
        if other_is_complex || source.header().is_some_and(is_complex) {
            self.load_as::<Complex64, J>(source, job)
        } else {
            self.load_as::<f64, J>(source, job)
        }
    }

    fn load_as<T: Scalar, J: Job<S>>(&self, source: Source, job: J) -> Result<J::Output> {
        let needs_wide_indices = |Header { shape: (rows, cols), entries, .. }: &Header| {
            // Symmetry may double the entries.
            i32::try_from(entries.saturating_mul(2).max(*rows).max(*cols)).is_err()
        };
        match source {
            Source::File(reader) if needs_wide_indices(reader.header()) => {
                job.run::<T, i64>(reader.sparse(self.space)?)
            }
            Source::File(reader) => job.run::<T, i32>(reader.sparse(self.space)?),
            Source::Gallery(name) => match io::generate::<S, T, i32>(self.space, &name) {
                Err(error) if error.kind() == ErrorKind::IndexOverflow => {
                    job.run::<T, i64>(io::generate(self.space, &name)?)
                }
                generated => job.run(generated?),
            },
        }
    }
}

/// The error for operands whose shapes do not fit together.
pub(crate) fn shape_error(path: &Path, problem: String) -> Error {
    Error::new(ErrorKind::Shape, problem).within(path.display())
}
