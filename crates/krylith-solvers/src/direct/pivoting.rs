//! faer's LU with partial pivoting, and its QR.

use krylith_core::algorithm::{FactorCost, HostCrs, ThreadTeam, alloc};
use krylith_core::{Error, ErrorKind, Index, Op, Real, Result, Scalar};
use krylith_faer::sparse::{Analysis, Factors, Failure, Kind, factors};

use super::Factorisation;

pub(super) struct Pivoting<T> {
    factorisation: Factorisation,
    analysis: Analysis,
    factors: Box<dyn Factors<T>>,
    /// What the rows were multiplied by. It is empty if they were left as they are.
    row_scales: Vec<f64>,
}

fn explained(factorisation: Factorisation, failure: Failure) -> Error {
    let (kind, problem) = match failure {
        Failure::OutOfMemory => (ErrorKind::OutOfMemory, "out of memory"),
        Failure::NoPivot => {
            (ErrorKind::Singular, "the matrix is singular, since a column has no pivot")
        }
    };
    Error::new(kind, problem).within(factorisation.name())
}

impl<T: Scalar> Pivoting<T> {
    /// The rows of `transpose` are the matrix's columns. Any factorisation but QR is done as LU.
    pub(super) fn analyse<I: Index>(
        factorisation: Factorisation,
        team: &(dyn ThreadTeam + 'static),
        transpose: &HostCrs<'_, T, I>,
    ) -> Result<Self> {
        let kind = if factorisation == Factorisation::Qr { Kind::Qr } else { Kind::Lu };
        let (n, m) = transpose.shape();
        let offsets = transpose.offsets();
        let rows = alloc::collected(transpose.columns().iter().map(|row| row.to_usize()))?;
        // Some of the ordering's arrays abort if they cannot be had.
        alloc::ensure_room(size_of::<[usize; 8]>() * (transpose.nnz() + m + n))?;
        let offsets = alloc::from_fn(team, n + 1, |j| offsets[j].to_usize())?;
        let analysis = Analysis::new(kind, (m, n), offsets, rows);
        let analysis = analysis.map_err(|failure| explained(factorisation, failure.into()))?;
        let factors = factors().expect("faer has every scalar type");
        Ok(Self { factorisation, analysis, factors, row_scales: Vec::new() })
    }

    /// The most entries of the factors, and the most multiplications.
    pub(super) fn cost(&self) -> FactorCost {
        FactorCost {
            entries: self.analysis.entries,
            multiplications: self.analysis.multiplications,
        }
    }

    /// Factorises the matrix whose columns are the rows of `transpose`, and whose own rows have
    /// these sizes.
    pub(super) fn factorise<I: Index>(
        &mut self,
        team: &(dyn ThreadTeam + 'static),
        transpose: &HostCrs<'_, T, I>,
        row_sizes: &[f64],
    ) -> Result<()> {
        self.choose_scales(row_sizes)?;
        let (rows, values) = (transpose.columns(), transpose.values());
        let row_scales = &self.row_scales;
        let scale = |k: usize| values[k].scale(T::Real::from_f64(row_scales[rows[k].to_usize()]));
        let scaled = (!row_scales.is_empty()).then(|| alloc::from_fn(team, values.len(), scale));
        let scaled = scaled.transpose()?;
        // Each entry may have an index, and growing arrays and frontal matrices take about as much
        // again.
        let bytes = (self.analysis.entries as usize + values.len() + 4 * row_sizes.len())
            .saturating_mul(2 * size_of::<T>() + size_of::<usize>());
        let name = self.factorisation.name();
        let threads = alloc::threads_with_room(team, bytes).map_err(|error| error.within(name))?;
        self.factors
            .factorise(&self.analysis, scaled.as_deref().unwrap_or(values), threads)
            .map_err(|failure| explained(self.factorisation, failure))
    }

    /// Partial pivoting compares rows, so LU needs them in like units. For QR, weights are part of
    /// the least-squares problem.
    fn choose_scales(&mut self, row_sizes: &[f64]) -> Result<()> {
        let least = row_sizes.iter().copied().fold(f64::INFINITY, f64::min);
        let greatest = row_sizes.iter().copied().fold(0.0, f64::max);
        // The reciprocal of a tiny pivot would overflow.
        let is_tiny = greatest < T::Real::MIN_POSITIVE.sqrt().to_f64();
        let is_scaled =
            self.factorisation != Factorisation::Qr && (greatest > 10.0 * least || is_tiny);
        self.row_scales =
            alloc::collected(row_sizes.iter().filter(|_| is_scaled).map(|size| size.recip()))?;
        Ok(())
    }

    /// Replaces `x` by `op(A)⁻¹·x`. QR takes no transpose, and leaves the least-squares solution in
    /// the first elements.
    pub(super) fn solve(&mut self, op: Op, x: &mut [T]) {
        let scale = |x: &mut [T]| {
            for (element, &scale) in x.iter_mut().zip(&self.row_scales) {
                *element = element.scale(T::Real::from_f64(scale));
            }
        };
        let conjugate = |x: &mut [T]| {
            if matches!(op, Op::Conjugate | Op::Transpose) {
                x.iter_mut().for_each(|element| *element = element.conj());
            }
        };
        conjugate(x);
        if op.transposes() {
            self.factors.solve_adjoint(&self.analysis, x);
            scale(x);
        } else {
            scale(x);
            self.factors.solve(&self.analysis, x);
        }
        conjugate(x);
    }
}
