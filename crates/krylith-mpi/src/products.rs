//! Products and transposes of distributed matrices. Rows travel between the hosts, and are
//! multiplied on the space.

use krylith_core::algorithm::alloc::collected;
use krylith_core::{CrsMatrix, Op, Real, Result, Scalar, Space, ensure, sparse};

use crate::halo::{Reach, Requests};
use crate::route::Route;
use crate::rows::{Rows, localised};
use crate::{DistributedMatrix, Distribution};

/// This rank's rows of a distributed matrix, on the host.
pub(crate) struct Piece<T> {
    pub(crate) rows: Distribution,
    pub(crate) cols: Distribution,
    pub(crate) entries: Rows<T>,
}

impl<T: Scalar> Piece<T> {
    /// The rows on the space, and what their columns stand for.
    pub(crate) fn localised<S: Space>(&self, space: &S) -> Result<(CrsMatrix<S, T>, Reach)> {
        let reach = self.entries.reach(&self.cols)?;
        let size = (reach.len(), self.entries.values.len());
        Ok((localised(space, size, self.entries.iter(), |position| reach.number(position))?, reach))
    }

    /// The square matrix of the rows and columns that are within so many steps of this rank's own.
    pub(crate) fn surroundings<S: Space>(
        &self,
        space: &S,
        steps: usize,
    ) -> Result<(CrsMatrix<S, T>, Reach, Requests)> {
        let mut reach =
            Reach::new(&self.cols, self.entries.columns.iter().copied().filter(|_| steps > 0))?;
        let mut step = 1;
        loop {
            let requests = Requests::new(&self.rows, &reach.ghosts)?;
            let ghosts = self.entries.fetch(&requests)?;
            if step < steps {
                let wider =
                    Reach::new(&self.cols, reach.ghosts.iter().chain(&ghosts.columns).copied())?;
                if !self.rows.ranks().all(wider == reach)? {
                    (reach, step) = (wider, step + 1);
                    continue;
                }
            }
            let size = (reach.len(), self.entries.values.len() + ghosts.values.len());
            let matrix =
                localised(space, size, self.entries.between(&ghosts, &reach), |position| {
                    reach.number(position)
                })?;
            return Ok((matrix, reach, requests));
        }
    }

    /// Each rank fetches the rows of `b` that its columns call for.
    pub(crate) fn times<S: Space>(&self, space: &S, b: &Self) -> Result<Self> {
        self.rows.ranks().ensure_is(b.rows.ranks())?;
        let (inner, outer) = (self.cols.global_len(), b.rows.global_len());
        ensure!(
            inner == outer,
            Shape,
            "cannot multiply a matrix of {inner} columns by one of {outer} rows"
        );
        ensure!(
            self.cols.is_like(&b.rows),
            Placement,
            "the columns of one factor are not distributed as the rows of the next; use `redistributed`"
        );
        let (a, inner) = self.localised(space)?;
        let ghosts = b.entries.fetch(&Requests::new(&b.rows, &inner.ghosts)?)?;
        let outer = Reach::new(&b.cols, b.entries.columns.iter().chain(&ghosts.columns).copied())?;
        let size = (outer.len(), b.entries.values.len() + ghosts.values.len());
        let wide = localised(space, size, b.entries.between(&ghosts, &inner), |position| {
            outer.number(position)
        })?;
        let product = krylith_core::spgemm(Op::Plain, &a, Op::Plain, &wide)?;
        drop((a, wide));
        let entries = Rows::of(product.view(), 0..product.rows(), |number| outer.position(number))?;
        Ok(Self { rows: self.rows.clone(), cols: b.cols.clone(), entries })
    }

    /// Each rank transposes its rows, and sends the results that are others' to them.
    pub(crate) fn transposed<S: Space>(&self, space: &S, conjugates: bool) -> Result<Self> {
        let (a, reach) = self.localised(space)?;
        let a = if conjugates { sparse::adjoint(&a) } else { sparse::transpose(&a) }?;
        let (first, own) = (self.rows.own().start, reach.own());
        let local = Rows::of(a.view(), 0..reach.len(), |row| first + row)?;
        let route = Route::new(
            self.rows.ranks(),
            reach.ghosts.iter().map(|&ghost| self.cols.owner(ghost)),
        )?;
        let targets = route.send(reach.ghosts.iter().copied())?;
        let parts = local.send(&route, (0..own.start).chain(own.end..reach.len()))?;
        // Lower ranks have lower positions, so the parts of a row need only be laid end to end.
        let mut order = collected(0..targets.len())?;
        order.sort_by_key(|&k| targets[k]);
        let mut rest = &order[..];
        let parts = &parts;
        let rows = own.map(|number| {
            let count = rest.iter().take_while(|&&k| targets[k] == reach.position(number)).count();
            let theirs =
                rest.split_off(..count).unwrap_or_default().iter().flat_map(|&k| parts.row(k));
            theirs
                .clone()
                .filter(|entry| entry.0 < first)
                .chain(local.row(number))
                .chain(theirs.filter(|entry| entry.0 >= first))
        });
        let entries = Rows::new(local.values.len() + parts.values.len(), rows)?;
        Ok(Self { rows: self.cols.clone(), cols: self.rows.clone(), entries })
    }
}

fn operand<S: Space, T: Scalar>(op: Op, a: &DistributedMatrix<S, T>) -> Result<Piece<T>> {
    let mut piece = a.piece()?;
    if op.transposes() {
        return piece.transposed(a.space(), op.conjugates());
    }
    if op.conjugates() {
        piece.entries.values.iter_mut().for_each(|value| *value = value.conj());
    }
    Ok(piece)
}

/// `op_a(A)·op_b(B)`. The columns of the first must be distributed as the rows of the second.
pub fn spgemm<S: Space, T: Scalar>(
    op_a: Op,
    a: &DistributedMatrix<S, T>,
    op_b: Op,
    b: &DistributedMatrix<S, T>,
) -> Result<DistributedMatrix<S, T>> {
    a.ranks().together(|| {
        a.ranks().ensure_is(b.ranks())?;
        DistributedMatrix::from_piece(
            a.space(),
            &operand(op_a, a)?.times(a.space(), &operand(op_b, b)?)?,
        )
    })
}

/// `op_r(R)·A·P`. For `Pᴴ·A·P`, pass `Op::Adjoint` and `P` twice.
///
/// ```
/// use krylith::mpi::{self, DistributedMatrix, Distribution, Ranks};
/// use krylith::prelude::*;
///
/// let (ranks, space) = (Ranks::world()?, Serial::new()?);
/// let a = mpi::generate::<_, f64>(&space, &ranks, "poisson2d:4")?;
/// let fine: Vec<_> = a.row_distribution().globals().collect();
/// let coarse: Vec<_> = fine.iter().map(|row| row / 4).collect();
/// let lines = Distribution::even(&ranks, 4)?;
/// let p = DistributedMatrix::from_triplets(&space, a.row_distribution(), &lines, &fine, &coarse, &vec![1.0; fine.len()])?;
/// assert_eq!(mpi::galerkin(Op::Adjoint, &p, &a, &p)?.global_nnz(), 10);
/// # Ok::<(), krylith::Error>(())
/// ```
pub fn galerkin<S: Space, T: Scalar>(
    op_r: Op,
    r: &DistributedMatrix<S, T>,
    a: &DistributedMatrix<S, T>,
    p: &DistributedMatrix<S, T>,
) -> Result<DistributedMatrix<S, T>> {
    let ranks = a.ranks();
    let space = a.space();
    ranks.together(|| {
        ranks.ensure_is(r.ranks())?;
        let ap = a.piece()?.times(space, &p.piece()?)?;
        DistributedMatrix::from_piece(space, &operand(op_r, r)?.times(space, &ap)?)
    })
}

impl<S: Space, T: Scalar> DistributedMatrix<S, T> {
    /// `Aᵀ`. A product with a vector takes an [`Op`], and needs no such copy.
    pub fn transpose(&self) -> Result<Self> {
        self.ranks().together(|| Self::from_piece(self.space(), &operand(Op::Transpose, self)?))
    }

    /// `Aᴴ`, the conjugate transpose.
    pub fn adjoint(&self) -> Result<Self> {
        self.ranks().together(|| Self::from_piece(self.space(), &operand(Op::Adjoint, self)?))
    }

    /// Whether the columns are distributed as the rows are, and no entry of `A − Aᴴ` exceeds
    /// `tolerance` times the largest of `A`.
    pub fn is_hermitian(&self, tolerance: f64) -> Result<bool> {
        let ranks = self.ranks();
        let space = self.space();
        ranks.together(|| {
            ensure!(
                tolerance >= 0.0,
                InvalidArgument,
                "the tolerance must not be negative or NaN, but is {tolerance}"
            );
            if !ranks.all(self.row_distribution().is_like(self.col_distribution()))? {
                return Ok(false);
            }
            let pieces = [self.piece()?, operand(Op::Adjoint, self)?];
            let reach = Reach::new(
                self.col_distribution(),
                pieces.iter().flat_map(|piece| &piece.entries.columns).copied(),
            )?;
            let [a, adjoint] = pieces.map(|Piece { entries, .. }| {
                localised(space, (reach.len(), entries.values.len()), entries.iter(), |position| {
                    reach.number(position)
                })
            });
            let (a, adjoint) = (a?, adjoint?);
            let largest = |a: &CrsMatrix<S, T>| ranks.max(sparse::norm_max(a)?.to_f64());
            Ok(largest(&krylith_core::spadd(T::ONE, &a, -T::ONE, &adjoint)?)?
                <= tolerance * largest(&a)?)
        })
    }
}
