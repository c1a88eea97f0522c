//! From triplets on any rank to a distributed matrix.

use std::fmt;

use krylith_core::algorithm::alloc::collected;
use krylith_core::algorithm::{ensure_fits, gather};
use krylith_core::{
    AsVector, AsVectorMut, Assembly, CrsMatrix, CrsRef, Index, Result, Scalar, SourceIndex, Space,
    Vector, blas1, ensure,
};

use crate::distribution::{ABSENT, distinct};
use crate::matrix::Blocks;
use crate::route::Route;
use crate::{DistributedMatrix, Distribution};

/// A pattern that remembers where each rank's entries went, so that new values, in the same order,
/// take one exchange and no sorting or allocation.
///
/// An entry is summed on its row's owner: first that rank's values in their order, and then the
/// others' by rising rank.
///
/// ```
/// use krylith::mpi::{DistributedAssembly, Distribution, Ranks};
/// use krylith::prelude::*;
///
/// let (ranks, space) = (Ranks::world()?, Serial::new()?);
/// let rows = Distribution::even(&ranks, 2)?;
/// let mut assembly = DistributedAssembly::from_triplets(&space, &rows, &rows, &[0, 1, 0], &[0, 1, 0])?;
/// let mut a = assembly.matrix(&VectorRef::from_slice(&space, &[1.0, 1.0, 1.0]))?;
/// assembly.assemble(&VectorRef::from_slice(&space, &[2.0, 7.0, 0.5]), &mut a)?;
/// if ranks.rank() == 0 {
///     assert_eq!(a.diagonal_block().get(0, 0), Some(2.5 * ranks.size() as f64));
/// }
/// # Ok::<(), krylith::Error>(())
/// ```
pub struct DistributedAssembly<S, T> {
    rows: Distribution,
    cols: Distribution,
    route: Route,
    /// The entries of other ranks' rows.
    leaving: Vector<S, i32>,
    packed: Vector<S, T>,
    /// The caller's values, and then those that arrive.
    values: Vector<S, T>,
    given: usize,
    own: Assembly<S>,
    coupling: Assembly<S>,
    coupled: Vec<i32>,
    ghosts: Vec<usize>,
}

impl<S: Space, T: Scalar> DistributedAssembly<S, T> {
    /// Prepares for values that come in the order of these zero-based global triplets. Those with a
    /// negative row or column are left out.
    pub fn from_triplets<J: SourceIndex>(
        space: &S,
        rows: &Distribution,
        cols: &Distribution,
        i: &[J],
        j: &[J],
    ) -> Result<Self> {
        rows.ranks().together(|| Self::new(space, [rows, cols], [i, j], true))
    }

    fn new<J: SourceIndex>(
        space: &S,
        [rows, cols]: [&Distribution; 2],
        [i, j]: [&[J]; 2],
        skips_negative: bool,
    ) -> Result<Self> {
        let ranks = rows.ranks();
        let given = i.len();
        let (own_rows, own_cols) = (rows.own(), cols.own());
        ranks.ensure_is(cols.ranks())?;
        ensure!(given == j.len(), Shape, "{given} rows were given for {} columns", j.len());
        let (i, j) =
            (rows.checked("row", i, skips_negative)?, cols.checked("column", j, skips_negative)?);
        let (i, j) = (rows.positions(i)?, cols.positions(j)?);
        let leaves = |&k: &usize| i[k] != ABSENT && j[k] != ABSENT && !own_rows.contains(&i[k]);
        let (route, leaving) =
            Route::sorting(ranks, collected((0..given).filter(leaves))?, |k| rows.owner(i[k]))?;
        let arrived = route.send(leaving.iter().map(|&k| [i[k], j[k]]))?;
        ensure_fits::<i32>((0, 0), given + arrived.len())?;

        // Each value has a local row and the position of a column, unless it does not stay here.
        let entries = || {
            let all = i.iter().zip(&j).map(|(&i, &j)| [i, j]).chain(arrived.iter().copied());
            all.map(|[i, j]| {
                (own_rows.contains(&i) && j != ABSENT).then(|| [i - own_rows.start, j])
            })
        };
        let foreign = || entries().flatten().filter(|[_, j]| !own_cols.contains(j));
        let (coupled, ghosts) =
            (distinct(foreign().map(|[i, _]| i))?, distinct(foreign().map(|[_, j]| j))?);
        let block = |shape, place: &dyn Fn([usize; 2]) -> Option<[usize; 2]>| {
            let [i, j] = [0, 1].map(|axis| {
                collected(
                    entries().map(|entry| entry.and_then(place).map_or(-1, |at| at[axis] as i32)),
                )
            });
            Assembly::from_triplets(space, shape, &i?, &j?)
        };
        Ok(Self {
            rows: rows.clone(),
            cols: cols.clone(),
            route,
            packed: Vector::zeros(space, leaving.len())?,
            leaving: Vector::from_vec(space, collected(leaving.iter().map(|&k| k as i32))?)?,
            values: Vector::zeros(space, given + arrived.len())?,
            given,
            own: block((own_rows.len(), own_cols.len()), &|[i, j]| {
                own_cols.contains(&j).then(|| [i, j - own_cols.start])
            })?,
            coupling: block(
                (coupled.len(), ghosts.len()),
                &|[i, j]| match own_cols.contains(&j) {
                    true => None,
                    false => {
                        Some([coupled.binary_search(&i).ok()?, ghosts.binary_search(&j).ok()?])
                    }
                },
            )?,
            coupled: collected(coupled.iter().map(|&i| i as i32))?,
            ghosts,
        })
    }

    /// A new matrix assembled from `values`, on this assembly's pattern.
    pub fn matrix(&mut self, values: &impl AsVector<S, T>) -> Result<DistributedMatrix<S, T>> {
        self.rows.ranks().clone().together(|| {
            let blocks = Blocks {
                own: CrsMatrix::zeros(self.own.graph().clone())?,
                coupling: CrsMatrix::zeros(self.coupling.graph().clone())?,
                coupled: collected(self.coupled.iter().copied())?,
                ghosts: collected(self.ghosts.iter().copied())?,
            };
            let mut matrix = DistributedMatrix::from_blocks(&self.rows, &self.cols, blocks)?;
            self.assemble(values, &mut matrix).map(|()| matrix)
        })
    }

    /// Overwrites the values of `matrix`, which must have come from [`Self::matrix`]. If any rank's
    /// operands are refused, no rank's matrix changes.
    pub fn assemble(
        &mut self,
        values: &impl AsVector<S, T>,
        matrix: &mut DistributedMatrix<S, T>,
    ) -> Result<()> {
        let ranks = self.rows.ranks();
        let values = values.view().local();
        ranks.together(|| {
            ensure!(
                values.len() == self.given,
                Shape,
                "{} values were given for {} positions",
                values.len(),
                self.given
            );
            ensure!(
                std::ptr::eq(
                    matrix.own.graph().offsets().as_ptr(),
                    self.own.graph().offsets().as_ptr()
                ),
                StalePlan,
                "assemble: the matrix has a different sparsity pattern; make it with this assembly's `matrix`"
            );
            gather(&self.leaving, values, self.packed.view_mut())?;
            let (mut kept, arrived) = self.values.view_mut().split_at(self.given)?;
            ranks.link.exchange_vectors(self.route.forward(), self.packed.view(), arrived, || {
                blas1::copy(&values, &mut kept)
            })
        })?;
        ranks.together(|| {
            self.own
                .assemble(&self.values, &mut matrix.own)
                .and(self.coupling.assemble(&self.values, &mut matrix.coupling))
        })
    }
}

impl<S: Space, T: Scalar> DistributedMatrix<S, T> {
    /// Assembles zero-based global entries that any rank may give, in any order. Values at one
    /// position are summed. To assemble one pattern many times, use a [`DistributedAssembly`].
    pub fn from_triplets<J: SourceIndex>(
        space: &S,
        rows: &Distribution,
        cols: &Distribution,
        i: &[J],
        j: &[J],
        values: &[T],
    ) -> Result<Self> {
        rows.ranks().together(|| {
            DistributedAssembly::new(space, [rows, cols], [i, j], false)?
                .matrix(&Vector::from_slice(space, values)?)
        })
    }

    /// From each rank's own rows, as a local matrix whose columns are the global ones.
    pub fn from_rows<'a, I: Index>(
        rows: &Distribution,
        cols: &Distribution,
        local: impl Into<CrsRef<'a, S, T, I>>,
    ) -> Result<Self> {
        let local = local.into();
        rows.ranks().together(|| {
            rows.ranks().ensure_is(cols.ranks())?;
            let (m, n) = local.shape();
            let (p, q) = (rows.local_len(), cols.global_len());
            let host = local.to_host()?;
            ensure!(
                (m, n) == (p, q),
                Shape,
                "this rank's rows are {m}×{n}, but it owns {p} and there are {q} columns"
            );
            if cols.is_contiguous() {
                return Self::from_sorted(local.space(), rows, cols, |i| host.row(i).iter());
            }
            let entries = || {
                rows.globals()
                    .enumerate()
                    .flat_map(|(i, global)| host.row(i).iter().map(move |(j, _)| [global, j]))
            };
            let [i, j] = [0, 1].map(|axis| collected(entries().map(|entry| entry[axis])));
            DistributedAssembly::new(local.space(), [rows, cols], [&i?, &j?], false)?
                .matrix(&local.values())
        })
    }
}

impl<S: Space, T: Scalar> fmt::Debug for DistributedAssembly<S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DistributedAssembly")
            .field("rows", &self.rows)
            .field("positions", &self.given)
            .finish_non_exhaustive()
    }
}
