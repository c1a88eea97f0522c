//! LU with partial pivoting, and QR, of a sparse matrix in compressed columns.

use std::any::Any;

use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::sparse::linalg::LuError;
use faer::sparse::linalg::lu::{self, LuRef, NumericLu, SymbolicLu};
use faer::sparse::linalg::qr::{self, QrRef, SymbolicQr};
use faer::sparse::{SparseColMatRef, SymbolicSparseColMat, SymbolicSparseColMatRef};
use faer::traits::ComplexField;
use faer::traits::math_utils::zero;
use faer::{Conj, MatMut, Par};

use crate::generic::{parallelism, workspace};
use crate::{OutOfMemory, Result};

/// Which factorisation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "their names describe them")]
pub enum Kind {
    Lu,
    Qr,
}

/// Why there are no factors.
#[derive(Debug)]
#[expect(missing_docs, reason = "their names describe them")]
pub enum Failure {
    OutOfMemory,
    NoPivot,
}

impl From<OutOfMemory> for Failure {
    fn from(_: OutOfMemory) -> Self {
        Self::OutOfMemory
    }
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "there is one for each matrix")]
enum Symbolic {
    Lu(SymbolicLu<usize>),
    Qr(SymbolicQr<usize>),
}

/// A pattern, its order, and what its factors would cost.
#[derive(Debug)]
pub struct Analysis {
    pattern: SymbolicSparseColMat<usize>,
    symbolic: Symbolic,
    /// The most entries that the factors can have, whatever the pivots.
    pub entries: f64,
    /// About the most multiplications that finding them takes.
    pub multiplications: f64,
}

fn filled<E: Clone>(len: usize, element: E) -> Result<Vec<E>> {
    let mut all = Vec::new();
    all.try_reserve_exact(len).map_err(|_| OutOfMemory)?;
    all.resize(len, element);
    Ok(all)
}

/// The sum of the counts, and that of their squares.
fn cost(counts: impl Iterator<Item = usize>) -> [f64; 2] {
    counts
        .map(|count| count as f64)
        .fold([0.0; 2], |[sum, squares], count| [sum + count, squares + count * count])
}

/// That of the Cholesky factor of `AᴴA`, which holds each of `L`, `U` and `R` (George and Ng,
/// 1985).
fn normal_cost(
    a: SymbolicSparseColMatRef<'_, usize>,
    order: faer::perm::PermRef<'_, usize>,
) -> Result<[f64; 2]> {
    let m = a.nrows();
    let n = a.ncols();
    let needs = [
        qr::col_etree_scratch::<usize>(m, n),
        qr::postorder_scratch::<usize>(n),
        qr::column_counts_aat_scratch::<usize>(n, m),
        qr::column_counts_aat_scratch::<usize>(m, n),
    ];
    let mut workspace = workspace(StackReq::any_of(&needs))?;
    let by_rows = a.to_row_major().map_err(|_| OutOfMemory)?;
    let stack = MemStack::new(&mut workspace);
    let ([mut tree, mut post, mut counts], mut least) =
        ([filled(n, 0)?, filled(n, 0)?, filled(n, 0)?], filled(m, 0)?);
    let tree = qr::col_etree(a, Some(order), &mut tree, stack);
    qr::postorder(&mut post, tree, stack);
    qr::column_counts_ata(
        &mut counts,
        &mut least,
        by_rows.as_ref().transpose(),
        Some(order),
        tree,
        &post,
        stack,
    );
    Ok(cost(counts.into_iter()))
}

impl Analysis {
    /// Orders the columns.
    ///
    /// # Panics
    ///
    /// Unless the arrays are a sorted pattern of that shape, which must be tall for QR and
    /// otherwise square.
    pub fn new(
        kind: Kind,
        (m, n): (usize, usize),
        offsets: Vec<usize>,
        rows: Vec<usize>,
    ) -> Result<Self> {
        let pattern = SymbolicSparseColMat::new_checked(m, n, offsets, None, rows);
        let a = pattern.as_ref();
        let (symbolic, [entries, multiplications]) = match kind {
            Kind::Lu => {
                let symbolic =
                    lu::factorize_symbolic_lu(a, Default::default()).map_err(|_| OutOfMemory)?;
                let [entries, squares] = normal_cost(a, symbolic.col_perm())?;
                (Symbolic::Lu(symbolic), [2.0 * entries, squares])
            }
            Kind::Qr => {
                let symbolic =
                    qr::factorize_symbolic_qr(a, Default::default()).map_err(|_| OutOfMemory)?;
                let entries = symbolic.len_val() as f64;
                let [_, squares] = normal_cost(a, symbolic.col_perm())?;
                (Symbolic::Qr(symbolic), [entries, 2.0 * squares * m as f64 / n as f64])
            }
        };
        Ok(Self { pattern, symbolic, entries, multiplications })
    }
}

/// The values of factors, and room to solve with them. Every call gets the same analysis.
pub trait Factors<T>: Send {
    /// Factorises the matrix with these values, on at most so many threads of rayon's current pool.
    fn factorise(
        &mut self,
        analysis: &Analysis,
        values: &[T],
        threads: usize,
    ) -> std::result::Result<(), Failure>;

    /// Solves in place, after a factorisation that succeeded. There is an element for each row, of
    /// which the first become the solution.
    fn solve(&mut self, analysis: &Analysis, x: &mut [T]);

    /// The same with the conjugate transpose.
    ///
    /// # Panics
    ///
    /// For QR.
    fn solve_adjoint(&mut self, analysis: &Analysis, x: &mut [T]);
}

struct Numeric<T> {
    lu: NumericLu<usize, T>,
    values: Vec<T>,
    indices: Vec<usize>,
    room: Option<MemBuffer>,
}

impl<T: ComplexField> Factors<T> for Numeric<T> {
    fn factorise(
        &mut self,
        analysis: &Analysis,
        values: &[T],
        threads: usize,
    ) -> std::result::Result<(), Failure> {
        let a = SparseColMatRef::new(analysis.pattern.as_ref(), values);
        let par = parallelism(threads);
        let needs = match &analysis.symbolic {
            Symbolic::Lu(symbolic) => {
                let mut room =
                    workspace(symbolic.factorize_numeric_lu_scratch::<T>(par, Default::default()))?;
                symbolic
                    .factorize_numeric_lu(
                        &mut self.lu,
                        a,
                        par,
                        MemStack::new(&mut room),
                        Default::default(),
                    )
                    .map_err(|error| match error {
                        LuError::SymbolicSingular { .. } => Failure::NoPivot,
                        LuError::Generic(_) => Failure::OutOfMemory,
                    })?;
                symbolic.solve_in_place_scratch::<T>(1, Par::Seq)
            }
            Symbolic::Qr(symbolic) => {
                (self.values, self.indices) = (Vec::new(), Vec::new());
                (self.values, self.indices) =
                    (filled(symbolic.len_val(), zero())?, filled(symbolic.len_idx(), 0)?);
                let mut room =
                    workspace(symbolic.factorize_numeric_qr_scratch::<T>(par, Default::default()))?;
                symbolic.factorize_numeric_qr(
                    &mut self.indices,
                    &mut self.values,
                    a,
                    par,
                    MemStack::new(&mut room),
                    Default::default(),
                );
                symbolic.solve_in_place_scratch::<T>(1, Par::Seq)
            }
        };
        self.room = Some(workspace(needs)?);
        Ok(())
    }

    fn solve(&mut self, analysis: &Analysis, x: &mut [T]) {
        let stack = MemStack::new(self.room.as_mut().expect("a factorisation has succeeded"));
        let x = MatMut::from_column_major_slice_mut(x, analysis.pattern.nrows(), 1);
        match &analysis.symbolic {
            Symbolic::Lu(symbolic) => LuRef::new_unchecked(symbolic, &self.lu)
                .solve_in_place_with_conj(Conj::No, x, Par::Seq, stack),
            Symbolic::Qr(symbolic) => {
                // SAFETY: this analysis filled both arrays.
                unsafe { QrRef::new_unchecked(symbolic, &self.indices, &self.values) }
                    .solve_in_place_with_conj(Conj::No, x, Par::Seq, stack)
            }
        }
    }

    fn solve_adjoint(&mut self, analysis: &Analysis, x: &mut [T]) {
        let Symbolic::Lu(symbolic) = &analysis.symbolic else { panic!("QR has no adjoint solve") };
        let stack = MemStack::new(self.room.as_mut().expect("a factorisation has succeeded"));
        let x = MatMut::from_column_major_slice_mut(x, analysis.pattern.nrows(), 1);
        LuRef::new_unchecked(symbolic, &self.lu).solve_transpose_in_place_with_conj(
            Conj::Yes,
            x,
            Par::Seq,
            stack,
        );
    }
}

/// Factors of each scalar type, with nothing in them. They are made here so that their methods are
/// compiled here.
#[inline(never)]
fn of_each_type() -> [Box<dyn Any>; 4] {
    fn empty<T: ComplexField + 'static>() -> Box<dyn Any> {
        Box::new(Box::new(Numeric::<T> {
            lu: NumericLu::new(),
            values: Vec::new(),
            indices: Vec::new(),
            room: None,
        }) as Box<dyn Factors<T>>)
    }
    [empty::<f32>(), empty::<f64>(), empty::<faer::c32>(), empty::<faer::c64>()]
}

/// Factors with nothing in them yet, if `T` is one of the four scalar types.
pub fn factors<T: 'static>() -> Option<Box<dyn Factors<T>>> {
    of_each_type().into_iter().find_map(|factors| factors.downcast().ok()).map(|factors| *factors)
}
