//! `krylith multiply`.

use std::path::PathBuf;

use krylith::Index;
use krylith::io::{self, Reader};
use krylith::prelude::*;

use crate::input::{Job, Loader, is_complex, shape_error};
use crate::{Outcome, output};

#[derive(clap::Args)]
pub(crate) struct Multiply {
    /// The sparse matrix: a file or a gallery name
    a: PathBuf,
    /// A file, read as a dense matrix or vector
    b: PathBuf,
    /// The form of A to use
    #[arg(long, value_enum, default_value = "n", ignore_case = true)]
    op: Form,
    /// Where to write op(A)·B, as a Matrix Market array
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
    b: Reader<'static>,
}

impl<S: Space> Job<S> for Product<'_> {
    type Output = ();

    fn run<T: Scalar, I: Index>(self, a: CrsMatrix<S, T, I>) -> Result<()> {
        /// A plan costs up to 30 products.
        const WORTH_PLANNING: usize = 64;
        let op = match self.command.op {
            Form::N => Op::Plain,
            Form::T => Op::Transpose,
            Form::C => Op::Conjugate,
            Form::H => Op::Adjoint,
        };
        let ((m, k), (rows, n)) = (op.shape(a.shape()), self.b.header().shape);
        if k != rows {
            return Err(shape_error(
                &self.command.b,
                format!("op(A) is {m}×{k}, so B needs {k} rows, but it is {rows}×{n}"),
            ));
        }
        let b = self.b.dense::<S, T>(a.space())?;
        let mut c = Matrix::zeros(a.space(), (m, n), Layout::ColMajor)?;
        let plan = (n >= WORTH_PLANNING).then(|| SpmvPlan::new(op, &a)).transpose()?;
        for j in 0..n {
            let (x, mut y) = (b.column(j)?, c.column_mut(j)?);
            match &plan {
                Some(plan) => plan.apply(T::ONE, &a, &x, T::ZERO, &mut y)?,
                None => spmv(T::ONE, op, &a, &x, T::ZERO, &mut y)?,
            }
        }
        io::write_dense(&self.command.out, &c)
    }
}

impl Multiply {
    pub(crate) fn run<S: Space>(&self, loader: Loader<'_, S>) -> Result<Outcome> {
        output::ensure_market_path(&self.out)?;
        output::ensure_spares(Some(&self.out), &[Some(&self.a)])?;
        let (a, b) = (loader.open(&self.a)?, loader.open_file(&self.b)?);
        loader.load(a, is_complex(b.header()), Product { command: self, b })?;
        Ok(Outcome::Success)
    }
}
