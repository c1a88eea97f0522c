//! Copies of other ranks' rows, and the exchange that keeps them up to date.

use std::ops::Range;

use bytemuck::Pod;
use krylith_core::algorithm::alloc::collected;
use krylith_core::algorithm::{Selection, ensure_fits};
use krylith_core::{AsVector, AsVectorMut, Result, Scalar, Space, Vector, VectorMut, VectorRef};

use crate::Distribution;
use crate::distribution::distinct;
use crate::route::Route;

/// A rank's own positions and some others, its *ghosts*, numbered together in rising order. So a
/// sorted row stays sorted in these numbers.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Reach {
    own: Range<usize>,
    pub(crate) ghosts: Vec<usize>,
    /// How many of them come first.
    below: usize,
}

impl Reach {
    pub(crate) fn new(rows: &Distribution, positions: impl Iterator<Item = usize>) -> Result<Self> {
        let own = rows.own();
        let ghosts = distinct(positions.filter(|position| !own.contains(position)))?;
        ensure_fits::<i32>((own.len() + ghosts.len(), 0), 0)?;
        Ok(Self { below: ghosts.partition_point(|&ghost| ghost < own.start), own, ghosts })
    }

    pub(crate) fn len(&self) -> usize {
        self.own.len() + self.ghosts.len()
    }

    /// The numbers of the rank's own positions.
    pub(crate) fn own(&self) -> Range<usize> {
        self.below..self.below + self.own.len()
    }

    pub(crate) fn number(&self, position: usize) -> Option<usize> {
        if self.own.contains(&position) {
            return Some(self.below + position - self.own.start);
        }
        self.ghosts
            .binary_search(&position)
            .ok()
            .map(|k| if k < self.below { k } else { k + self.own.len() })
    }

    pub(crate) fn position(&self, number: usize) -> usize {
        match number.checked_sub(self.below) {
            None => self.ghosts[number],
            Some(local) if local < self.own.len() => self.own.start + local,
            Some(_) => self.ghosts[number - self.own.len()],
        }
    }
}

/// Which of this rank's rows the others want, and how they travel.
pub(crate) struct Requests {
    /// From the owners.
    pub(crate) route: Route,
    /// Local numbers, in the order of sending.
    pub(crate) wanted: Vec<i32>,
}

impl Requests {
    /// Asks for the rows at rising positions.
    pub(crate) fn new(rows: &Distribution, positions: &[usize]) -> Result<Self> {
        let route =
            Route::new(rows.ranks(), positions.iter().map(|&position| rows.owner(position)))?;
        let wanted = route.send(positions.iter().copied())?;
        Ok(Self {
            route: route.reversed(),
            wanted: collected(wanted.iter().map(|position| (position - rows.own().start) as i32))?,
        })
    }

    /// What the owners say of the rows that were asked for.
    pub(crate) fn fetch<P: Pod>(&self, of_row: impl Fn(usize) -> P) -> Result<Vec<P>> {
        self.route.send(self.wanted.iter().map(|&row| of_row(row as usize)))
    }

    /// A vector's own elements between those of the ghosts, which are the rows that were asked for.
    pub(crate) fn widen<S: Space, T: Scalar>(
        &self,
        reach: &Reach,
        own: VectorRef<'_, S, T>,
    ) -> Result<Vector<S, T>> {
        let elements = own.to_vec()?;
        let ghosts = self.fetch(|row| elements[row])?;
        let (lower, upper) = ghosts.split_at(reach.below);
        Vector::from_vec(
            own.space(),
            collected(lower.iter().chain(&elements).chain(upper).copied())?,
        )
    }
}

/// The exchange of ghosts on a space. It allocates nothing.
pub(crate) struct Halo<S, T> {
    route: Route,
    wanted: Selection<S>,
    /// The elements that others want.
    packed: Vector<S, T>,
    pub(crate) ghosts: Vector<S, T>,
}

impl<S: Space, T: Scalar> Halo<S, T> {
    /// The halo of these rising positions.
    pub(crate) fn new(space: &S, rows: &Distribution, ghosts: &[usize]) -> Result<Self> {
        let Requests { route, wanted } = Requests::new(rows, ghosts)?;
        Ok(Self {
            route,
            packed: Vector::zeros(space, wanted.len())?,
            wanted: Selection::new(space, &wanted)?,
            ghosts: Vector::zeros(space, ghosts.len())?,
        })
    }

    /// Sets the ghosts to their owners' elements, and runs `meanwhile` as they travel.
    pub(crate) fn update(
        &mut self,
        own: VectorRef<'_, S, T>,
        meanwhile: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.wanted.gather(own.local(), self.packed.view_mut())?;
        self.route.ranks.link.exchange_vectors(
            self.route.forward(),
            self.packed.view(),
            self.ghosts.view_mut(),
            meanwhile,
        )
    }

    /// Adds the ghosts to their owners' elements, by rising rank. `meanwhile` has those elements
    /// first.
    pub(crate) fn add_to_owners(
        &mut self,
        own: VectorMut<'_, S, T>,
        meanwhile: impl FnOnce(VectorMut<'_, S, T>) -> Result<()>,
    ) -> Result<()> {
        let mut own = own.local();
        let link = &self.route.ranks.link;
        link.exchange_vectors(
            self.route.backward(),
            self.ghosts.view(),
            self.packed.view_mut(),
            || meanwhile(own.view_mut()),
        )?;
        self.wanted.add(self.packed.view(), own)
    }
}
