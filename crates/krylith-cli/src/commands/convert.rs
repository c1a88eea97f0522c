//! `krylith convert`.

use std::path::{Path, PathBuf};

use krylith::io::{Field, FileFormat, Storage, Writer};
use krylith::prelude::*;
use krylith::{ErrorKind, Index};

use crate::input::{Job, Loader, Source, is_complex};
use crate::{Outcome, output};

#[derive(clap::Args)]
pub(crate) struct Convert {
    /// A file or a gallery name. In Matrix Market, a file keeps its field, symmetry and comments
    #[arg(value_name = "IN")]
    input: PathBuf,
    /// A name ending in .mtx, .npz, .npy, .csv, .tsv, .petsc or .rb, and then in .gz to compress
    /// it; or -
    #[arg(value_name = "OUT")]
    output: PathBuf,
}

struct WriteSparse<'a> {
    writer: Writer,
    path: &'a Path,
}

impl<S: Space> Job<S> for WriteSparse<'_> {
    type Output = ();

    fn run<T: Scalar, I: Index>(self, a: CrsMatrix<S, T, I>) -> Result<()> {
        write_or_widen(self.writer, T::IS_COMPLEX, |writer| writer.sparse(self.path, &a))
    }
}

/// Falls back to the real field where a file's own cannot hold its values: a pattern's repeated
/// entries sum to more than 1, and an integer may exceed 64 bits.
fn write_or_widen(
    writer: Writer,
    is_complex: bool,
    write: impl Fn(&Writer) -> Result<()>,
) -> Result<()> {
    match write(&writer) {
        Err(error) if error.kind() == ErrorKind::Format && !is_complex => {
            output::note(format_args!("{error}; writing the real field"));
            write(&writer.field(Field::Real))
        }
        written => written,
    }
}

impl Convert {
    pub(crate) fn run<S: Space>(&self, loader: Loader<'_, S>) -> Result<Outcome> {
        let path = output::destination(&self.output);
        let is_stream =
            path.starts_with("/dev") || path.metadata().is_ok_and(|found| !found.is_file());
        let file_format = (loader.files.format_for(path))
            .or(is_stream.then_some(FileFormat::MatrixMarket))
            .ok_or_else(|| output::unknown_format(path))?;
        output::reserve(&self.output)?;
        let source = loader.open(&self.input)?;
        let writer = source.header().map_or(loader.files.writer(), |header| {
            let writer = loader.files.writer().field(header.field).symmetry(header.symmetry);
            header.comments.iter().fold(writer, |writer, comment| writer.comment(comment))
        });
        match source {
            Source::File(reader)
                if file_format == FileFormat::Npy
                    || reader.header().storage == Storage::Dense
                        && file_format.can_write(Storage::Dense) =>
            {
                if is_complex(reader.header()) {
                    writer.dense(path, &reader.dense::<S, Complex64>(loader.space)?)?;
                } else {
                    let a = reader.dense::<S, f64>(loader.space)?;
                    write_or_widen(writer, false, |writer| writer.dense(path, &a))?;
                }
            }
            source => loader.load(source, false, WriteSparse { writer, path })?,
        }
        Ok(Outcome::Success)
    }
}
