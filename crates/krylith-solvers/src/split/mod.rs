//! Preconditioners that treat each field of a coupled problem by itself.

mod fields;
mod schur;

use std::fmt;
use std::sync::Mutex;

use krylith_core::{
    AsVector, AsVectorMut, CrsMatrix, CrsRef, Index, Op, Operator, Result, Scalar, Space, Vector,
    VectorMut, VectorRef, blas1, ensure, spmv,
};
use krylith_graph::Partition;

use self::fields::Fields;
use self::schur::Complement;
use crate::Preconditioner;
use crate::preconditioner::{Boxed, Guard, lock, refreshed_by_its_method};

const NAME: &str = "field split";

/// Which factors of `[A B; C D] = [I 0; C·A⁻¹ I]·[A 0; 0 −S]·[I A⁻¹·B; 0 I]` a preconditioner has,
/// where `S = C·A⁻¹·B − D`. With exact parts, GMRES takes the number of iterations given (Murphy,
/// Golub and Wathen, 2000).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SchurForm {
    /// `A` and `+S` alone, which for a saddle point is positive definite, as MINRES needs. Three,
    /// if `D` is zero.
    Diagonal,
    /// The first two. Two.
    Lower,
    /// The last two. Two.
    Upper,
    /// All three, which solves with `A` twice. One.
    Full,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Combination {
    Additive,
    Multiplicative,
    Schur(SchurForm),
}

/// How a [`FieldSplit`] combines its fields.
#[must_use]
pub struct FieldSplitOptions<'a, S, T, I = i32> {
    combination: Combination,
    complement: Option<CrsRef<'a, S, T, I>>,
}

/// A preconditioner with one of its own for each field: a set of unknowns, such as the velocities
/// or the pressures. `examples/stokes.rs` has a saddle point.
///
/// ```
/// use krylith::graph::Partition;
/// use krylith::prelude::*;
/// use krylith::FieldSplitOptions;
///
/// let space = Threads::new()?;
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "elasticity3d:5")?;
/// let axes = Partition::new(Vector::from_fn(&space, a.rows(), |i| (i % 3) as i32)?, 3)?;
/// let split = FieldSplitOptions::additive().build(&a, &axes, |_, block| Amg::new(block))?;
/// let b = Vector::filled(&space, a.rows(), 1.0)?;
/// Solver::cg().preconditioner(split).solve(&a, &b, &mut b.zeros_like()?)?;
/// # Ok::<(), krylith::Error>(())
/// ```
#[doc(alias("PCFIELDSPLIT", "Schur"))]
pub struct FieldSplit<S, T, I = i32> {
    guard: Guard,
    combination: Combination,
    fields: Fields<S, I>,
    /// Row after row of the blocks, where they are needed.
    blocks: Vec<Option<CrsMatrix<S, T, I>>>,
    complement: Option<Complement<S, T, I>>,
    parts: Vec<Boxed<S, T, I>>,
    /// Each field's right-hand side and solution.
    work: Mutex<Vec<[Vector<S, T>; 2]>>,
}

impl<'a, S: Space, T: Scalar, I: Index> FieldSplitOptions<'a, S, T, I> {
    /// Each field alone, as in block Jacobi.
    pub fn additive() -> Self {
        Self { combination: Combination::Additive, complement: None }
    }

    /// Each field after those before it, as in block Gauss-Seidel.
    pub fn multiplicative() -> Self {
        Self { combination: Combination::Multiplicative, complement: None }
    }

    /// Two fields, of which the second gets an approximation of the Schur complement `S` in place
    /// of its own block. By default that is `C·diag(A)⁻¹·B − D`.
    pub fn schur(form: SchurForm) -> Self {
        Self { combination: Combination::Schur(form), complement: None }
    }

    /// Approximates `S` by a copy of this matrix, such as the pressure's mass matrix over the
    /// viscosity. A refresh leaves it as it is.
    pub fn complement(self, s: impl Into<CrsRef<'a, S, T, I>>) -> Self {
        Self { complement: Some(s.into()), ..self }
    }

    /// Calls `build` with the number and the matrix of each field. To return several types, box
    /// them as [`PreconditionerSpec`](crate::PreconditionerSpec) does.
    ///
    /// # Errors
    ///
    /// `Shape` unless the matrix is square and the partition is of its unknowns. `InvalidArgument`
    /// if a Schur complement does not have two fields. An error from building a field's
    /// preconditioner is passed on.
    pub fn build<'m, P: Preconditioner<S, T, I> + 'static>(
        &self,
        a: impl Into<CrsRef<'m, S, T, I>>,
        fields: &Partition<S, I>,
        mut build: impl FnMut(usize, CrsRef<'_, S, T, I>) -> Result<P>,
    ) -> Result<FieldSplit<S, T, I>> {
        let a = a.into();
        let combination = self.combination;
        let count = fields.count();
        let guard = Guard::new(NAME, a.shape())?;
        let n = a.rows();
        let len = fields.labels().len();
        let is_schur = matches!(combination, Combination::Schur(_));
        ensure!(
            n == len,
            Shape,
            "{NAME}: the matrix is {n}×{n}, but the partition is of {len} unknowns"
        );
        ensure!(
            count == 2 || !is_schur,
            InvalidArgument,
            "{NAME}: a Schur complement needs two fields, not {count}"
        );
        ensure!(
            is_schur || self.complement.is_none(),
            InvalidArgument,
            "{NAME}: only `schur` takes a complement"
        );
        let fields = Fields::new(fields)?;
        let is_needed =
            |(i, j)| i == j || is_schur || (i > j && combination == Combination::Multiplicative);
        let places = (0..count).flat_map(|i| (0..count).map(move |j| (i, j)));
        let blocks = places
            .map(|place| is_needed(place).then(|| fields.block(a, place)).transpose())
            .collect::<Result<Vec<_>>>()?;
        let complement = quarters(&blocks)
            .filter(|_| is_schur)
            .map(|quarters| Complement::new(quarters, self.complement))
            .transpose()?;
        let zeros = |field| Vector::zeros(a.space(), fields.len(field));
        let work =
            (0..count).map(|field| Ok([zeros(field)?, zeros(field)?])).collect::<Result<_>>()?;
        let mut made = FieldSplit {
            guard,
            combination,
            fields,
            blocks,
            complement,
            parts: Vec::new(),
            work: Mutex::new(work),
        };
        for field in 0..count {
            let part = made.matrix(field).map(|matrix| build(field, matrix)).transpose();
            made.parts.extend(
                part.map_err(|error| error.within(format_args!("field {field}")))?
                    .map(|part| Box::new(part) as Boxed<S, T, I>),
            );
        }
        Ok(made)
    }
}

fn quarters<M>(blocks: &[Option<M>]) -> Option<[&M; 4]> {
    if let [Some(a), Some(b), Some(c), Some(d)] = blocks { Some([a, b, c, d]) } else { None }
}

impl<S: Space, T: Scalar, I: Index> FieldSplit<S, T, I> {
    /// Takes new values into the blocks, outside whose patterns entries are left out, and refreshes
    /// each field's preconditioner.
    pub fn refresh<'a>(&mut self, a: impl Into<CrsRef<'a, S, T, I>>) -> Result<()> {
        let a = a.into();
        let count = self.parts.len();
        self.guard.begin_refresh(self.fields.space(), a)?;
        for (k, block) in self.blocks.iter_mut().enumerate() {
            block
                .as_mut()
                .map_or(Ok(()), |block| self.fields.refill(a, (k / count, k % count), block))?;
        }
        if let Some((complement, quarters)) = self.complement.as_mut().zip(quarters(&self.blocks)) {
            complement.refresh(quarters)?;
        }
        let mut parts = std::mem::take(&mut self.parts);
        let refreshed = parts.iter_mut().enumerate().try_for_each(|(field, part)| {
            self.matrix(field)
                .map_or(Ok(()), |matrix| part.refresh(matrix))
                .map_err(|error| error.within(format_args!("field {field}")))
        });
        self.parts = parts;
        refreshed.map(|()| self.guard.end_refresh())
    }

    /// The block of one field's rows and another's columns, if this kind of split keeps it.
    pub fn block(&self, row: usize, column: usize) -> Option<CrsRef<'_, S, T, I>> {
        let count = self.fields.count();
        (row < count && column < count)
            .then(|| self.blocks[row * count + column].as_ref().map(CrsMatrix::view))?
    }

    /// What a field's preconditioner was made from: its own block, or the approximation of `S`.
    pub fn matrix(&self, field: usize) -> Option<CrsRef<'_, S, T, I>> {
        self.complement
            .as_ref()
            .filter(|_| field == 1)
            .map(Complement::matrix)
            .or(self.block(field, field))
    }

    /// A field's preconditioner.
    pub fn part(&self, field: usize) -> Option<&dyn Preconditioner<S, T, I>> {
        self.parts.get(field).map(|part| &**part)
    }

    /// Solves for one field, after taking what the fields `known` contribute from its right-hand
    /// side.
    fn solve(
        &self,
        field: usize,
        known: std::ops::Range<usize>,
        work: &mut [[Vector<S, T>; 2]],
    ) -> Result<()> {
        for (other, block) in known.filter_map(|other| Some((other, self.block(field, other)?))) {
            let Ok([[b, _], [_, x]]) = work.get_disjoint_mut([field, other]) else { continue };
            spmv(-T::ONE, Op::Plain, block, x, T::ONE, b)?;
        }
        let [b, x] = &mut work[field];
        self.parts[field].apply(b.view(), x.view_mut())?;
        let is_negated = field == 1
            && matches!(self.combination, Combination::Schur(form) if form != SchurForm::Diagonal);
        if is_negated { blas1::scal(-T::ONE, x) } else { Ok(()) }
    }
}

impl<S: Space, T: Scalar, I: Index> Operator<S, T> for FieldSplit<S, T, I> {
    fn shape(&self) -> (usize, usize) {
        self.guard.shape()
    }

    fn apply(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<()> {
        let (x, mut y) = self.guard.operands(x, y)?;
        let work = &mut **lock(&self.work);
        let mut all = 0..self.parts.len();
        work.iter_mut()
            .enumerate()
            .try_for_each(|(field, [b, _])| self.fields.gather(field, x, b))?;
        match self.combination {
            Combination::Additive | Combination::Schur(SchurForm::Diagonal) => {
                all.try_for_each(|field| self.solve(field, 0..0, work))?
            }
            Combination::Schur(SchurForm::Upper) => self.solve(1, 0..0, work)?,
            _ => all.try_for_each(|field| self.solve(field, 0..field, work))?,
        }
        if matches!(self.combination, Combination::Schur(SchurForm::Upper | SchurForm::Full)) {
            self.solve(0, 1..2, work)?;
        }
        work.iter()
            .enumerate()
            .try_for_each(|(field, [_, found])| self.fields.scatter(field, found, y.view_mut()))
    }

    fn is_linear(&self) -> bool {
        self.parts.iter().all(|part| part.is_linear())
    }

    fn may_run_ahead(&self) -> bool {
        self.parts.iter().all(|part| part.may_run_ahead())
    }
}

refreshed_by_its_method!(FieldSplit);

impl<S, T, I> fmt::Debug for FieldSplitOptions<'_, S, T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FieldSplitOptions")
            .field("combination", &self.combination)
            .finish_non_exhaustive()
    }
}

impl<S: Space, T: Scalar, I: Index> fmt::Debug for FieldSplit<S, T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FieldSplit")
            .field("combination", &self.combination)
            .field("parts", &self.parts)
            .finish_non_exhaustive()
    }
}
