//! `krylith multiply`.

use std::path::PathBuf;

use krylith::Index;
use krylith::io::{self, Storage, Writer};
use krylith::prelude::*;

use crate::input::{Job, Loader, Source, is_complex, shape_error};
use crate::{Outcome, output};

#[derive(clap::Args)]
pub(crate) struct Multiply {
    /// The sparse matrix: a file or a gallery name
    a: PathBuf,
    /// A sparse matrix likewise, or an array file: a dense matrix or a vector
    b: PathBuf,
    /// The form of A to use
    #[arg(long, value_enum, default_value = "n", ignore_case = true)]
    op: Form,
    /// Where to write op(A)·B, which is sparse if B is
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Form {
    /// As it is
    N,
    /// Transposed
    T,
    /// Conjugated
    C,
    /// Conjugated and transposed
    H,
}

struct Product<'a> {
    command: &'a Multiply,
    b: Source,
    writer: Writer,
}

/// The same matrix with other indices.
fn reindexed<S: Space, T: Scalar, I: Index, J: Index>(
    a: &CrsMatrix<S, T, I>,
) -> Result<CrsMatrix<S, T, J>> {
    let (offsets, columns) = (a.graph().offsets().to_vec()?, a.graph().columns().to_vec()?);
    CrsMatrix::from_parts(a.space(), a.shape(), offsets, columns, a.values().to_vec()?)
}

impl Multiply {
    fn op(&self) -> Op {
        match self.op {
            Form::N => Op::Plain,
            Form::T => Op::Transpose,
            Form::C => Op::Conjugate,
            Form::H => Op::Adjoint,
        }
    }

    /// The shape of the product.
    fn checked_shape(
        &self,
        a: (usize, usize),
        (rows, n): (usize, usize),
    ) -> Result<(usize, usize)> {
        match self.op().shape(a) {
            (m, k) if k == rows => Ok((m, n)),
            (m, k) => Err(shape_error(
                &self.b,
                format!("op(A) is {m}×{k}, so B needs {k} rows, but it is {rows}×{n}"),
            )),
        }
    }

    /// Uses `A`'s index type, unless `B` or the product outgrows it.
    fn write_sparse<S: Space, T: Scalar, I: Index>(
        &self,
        writer: &Writer,
        a: CrsMatrix<S, T, I>,
        b: CrsMatrix<S, T, i64>,
    ) -> Result<()> {
        self.checked_shape(a.shape(), b.shape())?;
        let out = output::destination(&self.out);
        match reindexed(&b).and_then(|b| spgemm(self.op(), &a, Op::Plain, &b)) {
            Err(error) if error.kind() == krylith::ErrorKind::IndexOverflow => {
                writer.sparse(out, &spgemm(self.op(), &reindexed(&a)?, Op::Plain, &b)?)
            }
            product => writer.sparse(out, &product?),
        }
    }
}

impl<S: Space> Job<S> for Product<'_> {
    type Output = ();

    fn run<T: Scalar, I: Index>(self, a: CrsMatrix<S, T, I>) -> Result<()> {
        let command = self.command;
        let space = a.space().clone();
        match self.b {
            Source::Gallery(name) => {
                command.write_sparse(&self.writer, a, io::generate(&space, &name)?)
            }
            Source::File(b) if b.header().storage == Storage::Sparse => {
                command.write_sparse(&self.writer, a, b.sparse(&space)?)
            }
            Source::File(b) => {
                let shape = command.checked_shape(a.shape(), b.header().shape)?;
                let b = b.dense::<S, T>(&space)?;
                let mut c = Matrix::zeros(&space, shape, b.layout())?;
                spmm(T::ONE, command.op(), &a, &b, T::ZERO, &mut c)?;
                self.writer.dense(output::destination(&command.out), &c)
            }
        }
    }
}

impl Multiply {
    pub(crate) fn run<S: Space>(&self, loader: Loader<'_, S>) -> Result<Outcome> {
        output::ensure_spares(Some(&self.out), &[Some(&self.a), Some(&self.b)])?;
        let (a, b) = (loader.open_one_of_several(&self.a)?, loader.open_one_of_several(&self.b)?);
        let writer = loader.files.writer();
        output::ensure_matrix_path(
            &writer,
            &self.out,
            b.header().map_or(Storage::Sparse, |header| header.storage),
        )?;
        loader.load(a, b.header().is_some_and(is_complex), Product { command: self, b, writer })?;
        Ok(Outcome::Success)
    }
}
