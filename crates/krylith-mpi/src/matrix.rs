//! A sparse matrix whose rows are spread over ranks.
//!
//! A rank keeps its rows in two parts. The *diagonal block* has the columns that the rank owns, and
//! is multiplied while the halo travels. The *coupling* has the rest, and only the rows that have
//! any, so its cost is that of the halo.

use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use krylith_core::algorithm::alloc::collected;
use krylith_core::algorithm::{Capabilities, Selection, multiply_moduli, sharing_failure};
use krylith_core::{
    AnyCrsRef, AsCrs, AsVector, AsVectorMut, CrsMatrix, Op, Operator, Result, Scalar, Space,
    SpmvPlan, Vector, VectorMut, VectorRef, blas1, ensure, spmv,
};

use crate::distribution::distinct;
use crate::halo::{Halo, Requests};
use crate::products::Piece;
use crate::rows::{Rows, localised};
use crate::{Distribution, Ranks};

/// A sparse matrix in compressed row storage, distributed by rows.
///
/// [`row_distribution`](Self::row_distribution) says how `y` is distributed in `y = A·x`, and
/// [`col_distribution`](Self::col_distribution) how `x` is. It is an [`Operator`], so any solver
/// takes it.
///
/// ```
/// use krylith::mpi::{DistributedMatrix, Distribution, Ranks};
/// use krylith::prelude::*;
///
/// let (ranks, space) = (Ranks::world()?, Serial::new()?);
/// let rows = Distribution::even(&ranks, 3)?;
/// // Any rank may give any entry, and all are summed.
/// let a = DistributedMatrix::from_triplets(&space, &rows, &rows, &[0, 2], &[2, 0], &[1.0, 2.0])?;
/// let x = rows.vector_from_fn(&space, |global| global as f64 + 1.0)?;
/// let mut y = x.zeros_like()?;
/// a.spmv(1.0, Op::Plain, &x, 0.0, &mut y)?;
/// assert_eq!(blas1::norm1(&y)?, 5.0 * ranks.size() as f64);
/// # Ok::<(), krylith::Error>(())
/// ```
pub struct DistributedMatrix<S, T> {
    rows: Distribution,
    cols: Distribution,
    pub(crate) own: CrsMatrix<S, T>,
    pub(crate) coupling: CrsMatrix<S, T>,
    /// The coupling's rows, and the positions of its columns.
    coupled: Selection<S>,
    ghosts: Vec<usize>,
    global_nnz: usize,
    plans: bool,
    work: Mutex<Work<S, T>>,
}

struct Work<S, T> {
    halo: Halo<S, T>,
    plan: Option<SpmvPlan<S, T>>,
    /// Elements of `x`, and terms of `y`, in the coupled rows.
    border: [Vector<S, T>; 2],
}

/// What a matrix is made of on one rank.
pub(crate) struct Blocks<S, T> {
    pub(crate) own: CrsMatrix<S, T>,
    pub(crate) coupling: CrsMatrix<S, T>,
    pub(crate) coupled: Vec<i32>,
    pub(crate) ghosts: Vec<usize>,
}

impl<S: Space, T: Scalar> DistributedMatrix<S, T> {
    pub(crate) fn from_blocks(
        rows: &Distribution,
        cols: &Distribution,
        Blocks { own, coupling, coupled, ghosts }: Blocks<S, T>,
    ) -> Result<Self> {
        const LEAST_PLANNED: usize = 4096;
        let space = own.space();
        let border = [Vector::zeros(space, coupled.len())?, Vector::zeros(space, coupled.len())?];
        Ok(Self {
            rows: rows.clone(),
            cols: cols.clone(),
            work: Mutex::new(Work { halo: Halo::new(space, cols, &ghosts)?, plan: None, border }),
            coupled: Selection::new(space, &coupled)?,
            global_nnz: rows.ranks().sum(own.nnz() + coupling.nnz())?,
            plans: own.nnz() >= LEAST_PLANNED,
            own,
            coupling,
            ghosts,
        })
    }

    /// From this rank's sorted rows, of which `row` lists any, with positions for columns.
    pub(crate) fn from_sorted<R: Iterator<Item = (usize, T)>>(
        space: &S,
        rows: &Distribution,
        cols: &Distribution,
        row: impl Fn(usize) -> R,
    ) -> Result<Self> {
        let own = cols.own();
        let all = 0..rows.local_len();
        let is_foreign = |(position, _): &(usize, T)| !own.contains(position);
        let coupled = collected(
            all.clone().filter(|&i| row(i).any(|entry| is_foreign(&entry))).map(|i| i as i32),
        )?;
        let foreign = || coupled.iter().map(|&i| row(i as usize).filter(is_foreign));
        let ghosts = distinct(foreign().flatten().map(|entry| entry.0))?;
        let outside = foreign().flatten().count();
        let inside = all.clone().map(|i| row(i).count()).sum::<usize>() - outside;
        let blocks = Blocks {
            own: localised(space, (own.len(), inside), all.map(&row), |position| {
                own.contains(&position).then(|| position - own.start)
            })?,
            coupling: localised(space, (ghosts.len(), outside), foreign(), |position| {
                ghosts.binary_search(&position).ok()
            })?,
            coupled,
            ghosts,
        };
        Self::from_blocks(rows, cols, blocks)
    }

    pub(crate) fn from_piece(space: &S, piece: &Piece<T>) -> Result<Self> {
        Self::from_sorted(space, &piece.rows, &piece.cols, |i| piece.entries.row(i))
    }

    pub(crate) fn piece(&self) -> Result<Piece<T>> {
        let (own, coupling) = (self.own.view().to_host()?, self.coupling.view().to_host()?);
        let first = self.cols.own().start;
        let mut coupled = self.coupled.places().to_vec()?.into_iter().enumerate().peekable();
        let rows = (0..self.rows.local_len()).map(|i| {
            let foreign =
                coupled.next_if(|&(_, row)| row as usize == i).map(|(k, _)| coupling.row(k));
            let foreign = move || {
                foreign
                    .into_iter()
                    .flat_map(|row| row.iter())
                    .map(|(j, value)| (self.ghosts[j], value))
            };
            let inside = own.row(i).iter().map(move |(j, value)| (first + j, value));
            foreign()
                .filter(move |entry| entry.0 < first)
                .chain(inside)
                .chain(foreign().filter(move |entry| entry.0 >= first))
        });
        Ok(Piece {
            rows: self.rows.clone(),
            cols: self.cols.clone(),
            entries: Rows::new(self.local_nnz(), rows)?,
        })
    }

    /// Says whether the first product makes an [`SpmvPlan`] of the diagonal block, which is faster
    /// but about doubles its memory. By default it does, unless the block is tiny.
    #[must_use]
    pub fn planning(self, plans: bool) -> Self {
        self.work().plan.take_if(|_| !plans);
        Self { plans, ..self }
    }

    /// The space that holds this rank's rows.
    pub fn space(&self) -> &S {
        self.own.space()
    }

    /// The ranks.
    pub fn ranks(&self) -> &Ranks {
        self.rows.ranks()
    }

    /// Who owns which rows.
    pub fn row_distribution(&self) -> &Distribution {
        &self.rows
    }

    /// Who owns which columns.
    pub fn col_distribution(&self) -> &Distribution {
        &self.cols
    }

    /// The numbers of rows and columns on all ranks.
    pub fn global_shape(&self) -> (usize, usize) {
        (self.rows.global_len(), self.cols.global_len())
    }

    /// The number of stored entries on all ranks.
    pub fn global_nnz(&self) -> usize {
        self.global_nnz
    }

    /// The number of stored entries on this rank.
    pub fn local_nnz(&self) -> usize {
        self.own.nnz() + self.coupling.nnz()
    }

    /// How many of the other ranks' elements a product brings here.
    pub fn halo_len(&self) -> usize {
        self.ghosts.len()
    }

    /// The entries whose row and column this rank both owns, by local number.
    pub fn diagonal_block(&self) -> &CrsMatrix<S, T> {
        &self.own
    }

    /// This rank's entries as `(row, column, value)`, by global number, on the host.
    pub fn to_triplets(&self) -> Result<(Vec<usize>, Vec<usize>, Vec<T>)> {
        self.ranks().together(|| {
            let entries = self.piece()?.entries;
            let own = self.cols.own();
            let ghosts =
                Requests::new(&self.cols, &self.ghosts)?.fetch(|local| self.cols.global(local))?;
            let rows = collected(
                self.rows
                    .globals()
                    .zip(entries.iter())
                    .flat_map(|(global, row)| row.map(move |_| global)),
            )?;
            let global = |position: &usize| {
                self.ghosts
                    .binary_search(position)
                    .map_or_else(|_| self.cols.global(position - own.start), |k| ghosts[k])
            };
            Ok((rows, collected(entries.columns.iter().map(global))?, entries.values))
        })
    }

    /// The same matrix with other owners.
    pub fn redistributed(&self, rows: &Distribution, cols: &Distribution) -> Result<Self> {
        self.ranks().together(|| {
            self.ranks().ensure_is(rows.ranks())?;
            let (m, n) = self.global_shape();
            let (p, q) = (rows.global_len(), cols.global_len());
            ensure!((m, n) == (p, q), Shape, "a {m}×{n} matrix cannot be distributed as {p}×{q}");
            let (i, j, values) = self.to_triplets()?;
            Self::from_triplets(self.space(), rows, cols, &i, &j, &values)
        })
    }

    pub(crate) fn ensure_square(&self, name: &str) -> Result<()> {
        krylith_core::algorithm::ensure_square(name, self.global_shape())?;
        ensure!(
            self.rows.is_like(&self.cols),
            Placement,
            "{name}: the columns must be distributed as the rows are"
        );
        Ok(())
    }

    /// The work vectors hold nothing between calls, so a panic does them no harm.
    fn work(&self) -> MutexGuard<'_, Work<S, T>> {
        self.work.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn ensure_fits(&self, op: Op, x: VectorRef<'_, S, T>, y: VectorRef<'_, S, T>) -> Result<()> {
        let (of_y, of_x) =
            if op.transposes() { (&self.cols, &self.rows) } else { (&self.rows, &self.cols) };
        of_x.ensure_holds("spmv: x", x).and(of_y.ensure_holds("spmv: y", y))?;
        [x, y]
            .iter()
            .try_for_each(|vector| self.space().ensure_shares_memory(vector.space(), "spmv"))
    }

    fn plan<'p>(&self, kept: &'p mut Option<SpmvPlan<S, T>>) -> Result<Option<&'p SpmvPlan<S, T>>> {
        match kept {
            Some(plan) => plan.refresh(&self.own)?,
            None if self.plans => *kept = Some(SpmvPlan::new(Op::Plain, &self.own)?),
            None => {}
        }
        Ok(kept.as_ref())
    }

    /// `y = α·op(A)·x + β·y`, with the rules of [`spmv`]. It allocates nothing after the first
    /// time.
    ///
    /// It talks only to neighbours. So a rank that needs nothing from one that has failed gets the
    /// error from its next call that does, and the ranks can go on only from the end of a
    /// [`Ranks::together`] around both.
    pub fn spmv(
        &self,
        alpha: T,
        op: Op,
        x: &impl AsVector<S, T>,
        beta: T,
        y: &mut impl AsVectorMut<S, T>,
    ) -> Result<()> {
        let (x, y) = (x.view(), y.view_mut());
        self.ranks().link.lone_call(|| {
            self.ensure_fits(op, x, y.view())?;
            let Work { halo, plan, border: [picked, terms] } = &mut *self.work();
            let (x, mut y) = (x.local(), y.local());
            if op.transposes() {
                self.coupled.gather(x, picked.view_mut())?;
                spmv(alpha, op, &self.coupling, picked, T::ZERO, &mut halo.ghosts)?;
                return halo.add_to_owners(y, |mut y| spmv(alpha, op, &self.own, &x, beta, &mut y));
            }
            let plan = if op == Op::Plain { self.plan(plan)? } else { None };
            halo.update(x, || match plan {
                Some(plan) => plan.apply(alpha, &self.own, &x, beta, &mut y),
                None => spmv(alpha, op, &self.own, &x, beta, &mut y),
            })?;
            spmv(alpha, op, &self.coupling, &halo.ghosts, T::ZERO, terms)?;
            self.coupled.add(terms.view(), y)
        })
    }
}

impl<S: Space, T: Scalar> Operator<S, T> for DistributedMatrix<S, T> {
    fn shape(&self) -> (usize, usize) {
        self.own.shape()
    }

    fn apply(&self, x: VectorRef<'_, S, T>, mut y: VectorMut<'_, S, T>) -> Result<()> {
        self.spmv(T::ONE, Op::Plain, &x, T::ZERO, &mut y)
    }

    fn apply_dot(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<T> {
        sharing_failure(Some(&*self.ranks().link), || {
            self.ensure_fits(Op::Plain, x, y.view())
                .and_then(|()| self.ensure_square("apply_dot"))?;
            let Work { halo, plan, border: [picked, terms] } = &mut *self.work();
            let (x, mut y) = (x.local(), y.local());
            let planned = self.plan(plan)?.map(|plan| plan.operator(&self.own)).transpose()?;
            let mut dot = [T::ZERO];
            let own = planned.as_ref().map_or(&self.own as &dyn Operator<S, T>, |planned| planned);
            halo.update(x, || own.apply_dot(x, y.view_mut()).map(|part| dot[0] = part))?;
            spmv(T::ONE, Op::Plain, &self.coupling, &halo.ghosts, T::ZERO, terms)?;
            self.coupled.add(terms.view(), y).and(self.coupled.gather(x, picked.view_mut()))?;
            dot[0] += blas1::dot(picked, terms)?;
            self.ranks().communicator().sum(&mut dot).map(|()| dot[0])
        })
    }

    fn apply_adjoint(&self, x: VectorRef<'_, S, T>, mut y: VectorMut<'_, S, T>) -> Result<()> {
        self.spmv(T::ONE, Op::Adjoint, &x, T::ZERO, &mut y)
    }

    fn apply_moduli(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<bool> {
        self.ranks().link.lone_call(|| {
            self.ensure_fits(Op::Plain, x, y.view())?;
            let Work { halo, border: [_, terms], .. } = &mut *self.work();
            let mut y = y.local();
            halo.update(x, || multiply_moduli(Op::Plain, self.own.as_crs(), x, y.view_mut()))?;
            let coupling = self.coupling.as_crs();
            multiply_moduli(Op::Plain, coupling, halo.ghosts.view(), terms.view_mut())?;
            self.coupled.add(terms.view(), y).map(|()| true)
        })
    }

    fn as_local_sparse(&self) -> Option<AnyCrsRef<'_, S, T>> {
        Some(self.own.as_crs())
    }
}

impl<S: Space, T: Scalar> fmt::Debug for DistributedMatrix<S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DistributedMatrix")
            .field("space", &self.space().name())
            .field("rows", &self.rows)
            .field("cols", &self.cols)
            .field("local_nnz", &self.local_nnz())
            .field("halo_len", &self.halo_len())
            .finish_non_exhaustive()
    }
}
