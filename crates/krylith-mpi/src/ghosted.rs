//! A distributed vector with copies of other ranks' elements.

use std::fmt;

use krylith_core::algorithm::alloc::collected;
use krylith_core::algorithm::{Selection, ensure_fits};
use krylith_core::{
    AsVector, AsVectorMut, Result, Scalar, SourceIndex, Space, Vector, VectorMut, VectorRef, blas1,
};

use crate::Distribution;
use crate::distribution::distinct;
use crate::halo::Halo;

/// A rank's own elements, and behind them its *ghosts*: copies of whichever others it asks for.
///
/// Operations and solvers see the distributed vector of the own elements.
/// [`with_ghosts`](Self::with_ghosts) has both, in the local numbers that a mesh uses.
///
/// ```
/// use krylith::mpi::{Distribution, GhostedVector, Ranks};
/// use krylith::prelude::*;
///
/// let (ranks, space) = (Ranks::world()?, Serial::new()?);
/// let rows = Distribution::contiguous(&ranks, 2)?;
/// let next = 2 * (ranks.rank() + 1) % rows.global_len(); // around a ring
/// let mut u = GhostedVector::<_, f64>::zeros(&space, &rows, &[next])?;
/// blas1::fill(1.0, &mut u)?;
/// u.update()?;
/// assert_eq!(u.with_ghosts().as_slice(), [1.0, 1.0, 1.0]);
/// u.add_to_owners()?;
/// assert_eq!(u.view().as_slice(), [2.0, 1.0]);
/// # Ok::<(), krylith::Error>(())
/// ```
pub struct GhostedVector<S, T> {
    rows: Distribution,
    ghosts: Vec<usize>,
    elements: Vector<S, T>,
    halo: Halo<S, T>,
    /// Where each of the caller's ghosts is in the halo.
    places: Selection<S>,
}

impl<S: Space, T: Scalar> GhostedVector<S, T> {
    /// Zeros, with ghosts of these global numbers. They may come in any order, may repeat, and may
    /// be the rank's own.
    pub fn zeros<J: SourceIndex>(space: &S, rows: &Distribution, ghosts: &[J]) -> Result<Self> {
        rows.ranks().together(|| {
            let len = rows.local_len() + ghosts.len();
            let ghosts = rows.checked("ghost", ghosts, false)?;
            ensure_fits::<i32>((len, 0), 0)?;
            let positions = rows.positions(collected(ghosts.iter().copied())?)?;
            let sorted = distinct(positions.iter().copied())?;
            let places = collected(
                positions
                    .iter()
                    .map(|position| sorted.partition_point(|other| other < position) as i32),
            )?;
            Ok(Self {
                rows: rows.clone(),
                ghosts,
                elements: rows.attached(Vector::zeros(space, len))?,
                halo: Halo::new(space, rows, &sorted)?,
                places: Selection::new(space, &places)?,
            })
        })
    }

    /// Who owns which elements.
    pub fn distribution(&self) -> &Distribution {
        &self.rows
    }

    /// The global number of each element of [`with_ghosts`](Self::with_ghosts).
    #[doc(alias = "local_to_global")]
    pub fn globals(&self) -> impl Iterator<Item = usize> {
        self.rows.globals().chain(self.ghosts.iter().copied())
    }

    /// The own elements and then the ghosts, as a local vector.
    pub fn with_ghosts(&self) -> VectorRef<'_, S, T> {
        self.elements.view().local()
    }

    /// The owned elements and then the ghosts, mutably.
    pub fn with_ghosts_mut(&mut self) -> VectorMut<'_, S, T> {
        self.elements.view_mut().local()
    }

    /// Sets each ghost to its owner's element.
    pub fn update(&mut self) -> Result<()> {
        self.rows.ranks().link.lone_call(|| {
            let (own, ghosts) = self.elements.view_mut().local().split_at(self.rows.local_len())?;
            self.halo.update(own.view(), || Ok(()))?;
            self.places.gather(self.halo.ghosts.view(), ghosts)
        })
    }

    /// Adds each ghost to its owner's element, in an order that repeats. The ghosts stay as they
    /// are.
    #[doc(alias = "reverse")]
    pub fn add_to_owners(&mut self) -> Result<()> {
        self.rows.ranks().link.lone_call(|| {
            let (own, ghosts) = self.elements.view_mut().local().split_at(self.rows.local_len())?;
            blas1::fill(T::ZERO, &mut self.halo.ghosts)?;
            self.places.add(ghosts.view(), self.halo.ghosts.view_mut())?;
            self.halo.add_to_owners(own, |_| Ok(()))
        })
    }
}

const OWN_COME_FIRST: &str = "the vector starts with the own elements";

impl<S: Space, T: Scalar> AsVector<S, T> for GhostedVector<S, T> {
    fn view(&self) -> VectorRef<'_, S, T> {
        self.elements.slice(..self.rows.local_len()).expect(OWN_COME_FIRST)
    }
}

impl<S: Space, T: Scalar> AsVectorMut<S, T> for GhostedVector<S, T> {
    fn view_mut(&mut self) -> VectorMut<'_, S, T> {
        self.elements.slice_mut(..self.rows.local_len()).expect(OWN_COME_FIRST)
    }
}

impl<S, T> fmt::Debug for GhostedVector<S, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GhostedVector")
            .field("rows", &self.rows)
            .field("ghosts", &self.ghosts.len())
            .finish_non_exhaustive()
    }
}
