//! The options for reading and writing files, which every subcommand has.

use std::path::Path;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use krylith::io::{FileFormat, Reader, TableFormat, Writer};

#[derive(clap::Args)]
#[command(next_help_heading = "Files")]
pub(crate) struct FileOptions {
    /// What the rows of a MATRIX that is a table mean [default: what the file shows]
    #[arg(long, global = true, value_enum, ignore_case = true)]
    format: Option<Rows>,
    /// Whether its indices count from 0 or 1 [default: what the file shows]
    #[arg(long, global = true, value_name = "0|1", value_parser = clap::value_parser!(u8).range(0..=1))]
    base: Option<u8>,
    /// Mirror each of its entries across the diagonal
    #[arg(long, global = true)]
    undirected: bool,
    /// Accept files that declare up to N rows and columns [default: 10 million, or 16 for each
    /// entry]
    #[arg(long, global = true, value_name = "N")]
    size_limit: Option<usize>,
    /// Write a matrix or a vector in this format [default: that of the name's extension, or mtx]
    #[arg(long, global = true, value_name = "EXTENSION", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(["mtx", "csv", "tsv", "npz", "npy", "petsc", "rb"])
        .try_map(|extension| FileFormat::of_path(format!(".{extension}")).ok_or("no such format")))]
    to: Option<FileFormat>,
    /// Write PETSc's integers with so many bits, as your PETSc was built [default: 32 where they
    /// fit]
    #[arg(long, global = true, value_name = "BITS")]
    #[arg(value_parser = PossibleValuesParser::new(["32", "64"]).try_map(|bits| bits.parse::<u32>()))]
    petsc_indices: Option<u32>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Rows {
    /// Each is a row of the matrix
    Dense,
    /// Each has a row index, a column index and a value
    Triplets,
    /// Each has two vertices, and perhaps a weight
    Edges,
}

impl FileOptions {
    pub(crate) fn limited<'a>(&self, reader: Reader<'a>) -> Reader<'a> {
        self.size_limit.into_iter().fold(reader, Reader::size_limit)
    }

    /// For a MATRIX.
    pub(crate) fn for_matrix<'a>(&self, reader: Reader<'a>) -> Reader<'a> {
        let format = self.format.map(|rows| match rows {
            Rows::Dense => TableFormat::Dense,
            Rows::Triplets => TableFormat::Triplets,
            Rows::Edges => TableFormat::Edges,
        });
        let reader = format.into_iter().fold(self.limited(reader), Reader::format);
        let reader = self.base.into_iter().map(usize::from).fold(reader, Reader::base);
        if self.undirected { reader.undirected() } else { reader }
    }

    /// For one of several matrices, where the options may be meant for another. They skip what is
    /// no table, or is plainly dense.
    pub(crate) fn for_one_of_several<'a>(&self, reader: Reader<'a>) -> Reader<'a> {
        match reader.header().file_format {
            FileFormat::EdgeList | FileFormat::Triplets | FileFormat::Table => {
                self.for_matrix(reader)
            }
            _ => self.limited(reader),
        }
    }

    /// For an array of vectors, which is no list of edges.
    pub(crate) fn for_array<'a>(&self, reader: Reader<'a>) -> Reader<'a> {
        match reader.header().file_format {
            FileFormat::EdgeList | FileFormat::Table => {
                self.limited(reader).format(TableFormat::Dense)
            }
            _ => self.limited(reader),
        }
    }

    pub(crate) fn describes_a_table(&self) -> bool {
        self.format.is_some() || self.base.is_some() || self.undirected
    }

    /// The format that was asked for, by the option or by the name.
    pub(crate) fn format_for(&self, path: &Path) -> Option<FileFormat> {
        self.to.or(FileFormat::of_path(path))
    }

    pub(crate) fn writer(&self) -> Writer {
        let writer = self.to.into_iter().fold(Writer::new(), Writer::file_format);
        self.petsc_indices.into_iter().fold(writer, Writer::petsc_index_bits)
    }
}
