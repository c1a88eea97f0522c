//! Block Jacobi and additive Schwarz (Dryja and Widlund, 1987), and its restricted form (Cai and
//! Sarkis, 1999).

use std::fmt;
use std::sync::{Mutex, PoisonError};

use krylith_core::{
    AsVector, AsVectorMut, CrsGraph, CrsMatrix, CrsRef, Operator, Result, Scalar, Space, Vector,
    VectorMut, VectorRef, blas1, ensure,
};
use krylith_solvers::Preconditioner;

use crate::DistributedMatrix;
use crate::halo::{Halo, Reach};
use crate::snapshot::Guard;

const NAME: &str = "schwarz";

/// How far a rank's subdomain reaches into the others' rows, in steps along the matrix's entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Overlap {
    /// Not at all, which is block Jacobi. Applying it sends nothing.
    None,
    /// The results of all subdomains are added. That is Hermitian if the local preconditioners are,
    /// as CG needs.
    Additive(usize),
    /// Each rank keeps only the results in its own rows. That takes half the messages and usually
    /// fewer iterations, and is not Hermitian.
    Restricted(usize),
}

impl Overlap {
    fn steps(self) -> usize {
        match self {
            Self::None => 0,
            Self::Additive(steps) | Self::Restricted(steps) => steps,
        }
    }
}

/// A local preconditioner `P` on each rank's subdomain.
///
/// ```
/// use krylith::mpi::{self, Overlap, Ranks, Schwarz};
/// use krylith::prelude::*;
/// use krylith::Ilu;
///
/// let (ranks, space) = (Ranks::world()?, Serial::new()?);
/// let a = mpi::generate::<_, f64>(&space, &ranks, "convection3d:12")?;
/// let b = a.row_distribution().vector_from_fn(&space, |_| 1.0)?;
/// let schwarz = Schwarz::new(&a, Overlap::Restricted(1), |subdomain| Ilu::new(subdomain))?;
/// Solver::gmres().preconditioner(schwarz).solve(&a, &b, &mut b.zeros_like()?)?;
/// # Ok::<(), krylith::Error>(())
/// ```
#[doc(alias = "block_jacobi", alias = "asm")]
pub struct Schwarz<S, T, P> {
    guard: Guard,
    overlap: Overlap,
    local: P,
    wider: Option<Wider<S, T>>,
    /// These flags hold only if they do on all ranks, since a solver chooses its reductions by
    /// them.
    is_linear: bool,
    is_diagonal: bool,
}

/// A subdomain that overlaps.
struct Wider<S, T> {
    reach: Reach,
    graph: CrsGraph<S>,
    work: Mutex<Work<S, T>>,
}

/// The halo, and the local preconditioner's two operands.
type Work<S, T> = (Halo<S, T>, [Vector<S, T>; 2]);

impl<S: Space, T: Scalar, P: Operator<S, T>> Schwarz<S, T, P> {
    /// `build` gets the subdomain's matrix, which is empty on a rank with no rows. Its errors count
    /// rows within the subdomain.
    pub fn new(
        a: &DistributedMatrix<S, T>,
        overlap: Overlap,
        build: impl FnOnce(CrsRef<'_, S, T>) -> Result<P>,
    ) -> Result<Self> {
        let ranks = a.ranks();
        let space = a.space();
        ranks.together(|| {
            a.ensure_square(NAME)?;
            ranks.ensure_same(
                "the overlap",
                [overlap.steps(), usize::from(matches!(overlap, Overlap::Additive(1..)))],
            )?;
            let (local, wider) = if overlap.steps() == 0 {
                (build(a.own.view())?, None)
            } else {
                let (matrix, reach, _) = a.piece()?.surroundings(space, overlap.steps())?;
                let operands =
                    [Vector::zeros(space, reach.len())?, Vector::zeros(space, reach.len())?];
                let work =
                    Mutex::new((Halo::new(space, a.row_distribution(), &reach.ghosts)?, operands));
                (build(matrix.view())?, Some(Wider { reach, graph: matrix.graph().clone(), work }))
            };
            let order =
                wider.as_ref().map_or(a.row_distribution().local_len(), |wider| wider.reach.len());
            let (m, n) = local.shape();
            ensure!(
                (m, n) == (order, order),
                Shape,
                "{NAME}: the subdomain is {order}×{order}, but its preconditioner is {m}×{n}"
            );
            let is_linear = ranks.all(local.is_linear())?;
            let is_diagonal = ranks.all(wider.is_none() && local.as_diagonal().is_some())?;
            Ok(Self {
                guard: Guard::new(NAME, a.row_distribution()),
                overlap,
                local,
                wider,
                is_linear,
                is_diagonal,
            })
        })
    }

    /// This rank's preconditioner.
    pub fn local(&self) -> &P {
        &self.local
    }

    /// `local` runs the local preconditioner or its adjoint. The flags say whether it reads, and
    /// whether it writes, other ranks' rows.
    fn run(
        &self,
        [reads, writes]: [bool; 2],
        (x, y): (VectorRef<'_, S, T>, VectorMut<'_, S, T>),
        local: impl FnOnce(VectorRef<'_, S, T>, VectorMut<'_, S, T>) -> Result<()>,
    ) -> Result<()> {
        self.guard.apply((x, y), |x, y| {
            let (x, mut y) = (x.local(), y.local());
            let Some(Wider { reach, work, .. }) = &self.wider else { return local(x, y) };
            let (halo, [wide_x, wide_y]) =
                &mut *work.lock().unwrap_or_else(PoisonError::into_inner);
            let own = reach.own();
            // The ghosts below the own rows and those above, each in the halo and in the subdomain.
            let sides = [
                (0..own.start, 0..own.start),
                (own.start..reach.ghosts.len(), own.end..reach.len()),
            ];
            let mut copy_own = || blas1::copy(&x, &mut wide_x.slice_mut(own.clone())?);
            if reads {
                halo.update(x, copy_own)
            } else {
                copy_own().and(blas1::fill(T::ZERO, &mut halo.ghosts))
            }?;
            for (in_halo, in_subdomain) in sides.clone() {
                blas1::copy(&halo.ghosts.slice(in_halo)?, &mut wide_x.slice_mut(in_subdomain)?)?;
            }
            local(wide_x.view(), wide_y.view_mut())?;
            if !writes {
                return blas1::copy(&wide_y.slice(own)?, &mut y);
            }
            for (in_halo, in_subdomain) in sides {
                blas1::copy(&wide_y.slice(in_subdomain)?, &mut halo.ghosts.slice_mut(in_halo)?)?;
            }
            halo.add_to_owners(y, |mut y| blas1::copy(&wide_y.slice(own)?, &mut y))
        })
    }
}

impl<S: Space, T: Scalar, P: Preconditioner<S, T>> Schwarz<S, T, P> {
    /// Takes new values on the same pattern. With an overlap they are fetched again, through the
    /// host.
    pub fn refresh(&mut self, a: &DistributedMatrix<S, T>) -> Result<()> {
        self.guard.refresh(a, || {
            let Some(Wider { reach, graph, .. }) = &self.wider else {
                return self.local.refresh(a.own.view());
            };
            let (matrix, found, _) = a.piece()?.surroundings(a.space(), self.overlap.steps())?;
            let is_same =
                found == *reach && matrix.graph().view().to_host()? == graph.view().to_host()?;
            ensure!(
                is_same,
                StalePlan,
                "{NAME}: the matrix has a different sparsity pattern than before; build a new preconditioner"
            );
            self.local.refresh(CrsMatrix::new(graph.clone(), matrix.into_parts().1)?.view())
        })
    }
}

impl<S: Space, T: Scalar, P: Operator<S, T>> Operator<S, T> for Schwarz<S, T, P> {
    fn shape(&self) -> (usize, usize) {
        self.guard.shape()
    }

    fn apply(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<()> {
        self.run([true, matches!(self.overlap, Overlap::Additive(_))], (x, y), |x, y| {
            self.local.apply(x, y)
        })
    }

    fn apply_adjoint(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<()> {
        self.run([matches!(self.overlap, Overlap::Additive(_)), true], (x, y), |x, y| {
            self.local.apply_adjoint(x, y)
        })
    }

    fn as_diagonal(&self) -> Option<VectorRef<'_, S, T>> {
        self.local.as_diagonal().filter(|_| self.is_diagonal && self.guard.is_whole())
    }

    fn is_linear(&self) -> bool {
        self.is_linear
    }
}

impl<S, T, P: fmt::Debug> fmt::Debug for Schwarz<S, T, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schwarz")
            .field("overlap", &self.overlap)
            .field("local", &self.local)
            .finish_non_exhaustive()
    }
}
