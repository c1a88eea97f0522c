//! The factors, from faer.

use krylith_core::algorithm::{HostCrs, ThreadTeam, alloc};
use krylith_core::{Error, ErrorKind, Index, Result, Scalar};
use krylith_faer::sparse::{Analysis, Factors, Failure, Kind, factors};

use super::Factorisation;

pub(super) struct HostFactors<T> {
    factorisation: Factorisation,
    analysis: Analysis,
    factors: Box<dyn Factors<T>>,
}

fn explained(factorisation: Factorisation, failure: Failure) -> Error {
    let (kind, problem) = match failure {
        Failure::OutOfMemory => (ErrorKind::OutOfMemory, "out of memory"),
        Failure::NoPivot => {
            (ErrorKind::Singular, "the matrix is singular, since a column has no pivot")
        }
        Failure::NotDefinite => (
            ErrorKind::Singular,
            "a pivot is not positive, so the matrix is not positive definite; use lu",
        ),
    };
    Error::new(kind, problem).within(factorisation.name())
}

impl<T: Scalar> HostFactors<T> {
    /// The rows of `transpose` are the matrix's columns.
    pub(super) fn analyse<I: Index>(
        factorisation: Factorisation,
        team: &(dyn ThreadTeam + 'static),
        transpose: &HostCrs<'_, T, I>,
    ) -> Result<Self> {
        let kind = match factorisation {
            Factorisation::Lu => Kind::Lu,
            Factorisation::Cholesky => Kind::Cholesky,
            Factorisation::Qr => Kind::Qr,
        };
        let (n, m) = transpose.shape();
        let offsets = transpose.offsets();
        let mut rows = alloc::with_capacity(transpose.nnz())?;
        rows.extend((0..n).flat_map(|j| transpose.row(j).iter().map(|entry| entry.0)));
        // Some of the ordering's arrays abort if they cannot be had.
        alloc::ensure_room(size_of::<[usize; 8]>() * (transpose.nnz() + m + n))?;
        let analysis = Analysis::new(
            kind,
            (m, n),
            alloc::from_fn(team, n + 1, |j| offsets[j].to_usize())?,
            rows,
        );
        let analysis = analysis.map_err(|failure| explained(factorisation, failure.into()))?;
        Ok(Self {
            factorisation,
            analysis,
            factors: factors().expect("faer has every scalar type"),
        })
    }

    /// The most entries of the factors, and the most multiplications.
    pub(super) fn cost(&self) -> [f64; 2] {
        [self.analysis.entries, self.analysis.multiplications]
    }

    pub(super) fn factorise(&mut self, values: &[T], threads: usize) -> Result<()> {
        self.factors
            .factorise(&self.analysis, values, threads)
            .map_err(|failure| explained(self.factorisation, failure))
    }

    pub(super) fn solve_adjoint(&mut self, x: &mut [T]) {
        self.factors.solve_adjoint(&self.analysis, x);
    }

    pub(super) fn solve(&mut self, x: &mut [T]) {
        self.factors.solve(&self.analysis, x);
    }
}
