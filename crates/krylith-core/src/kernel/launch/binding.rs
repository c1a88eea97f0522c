//! Checking a kernel's arguments against each other and against the range.

#![allow(missing_docs, missing_debug_implementations, reason = "only the macros name these")]

use std::ops::Range;

use super::Frame;
use super::domain::Grid;
use crate::kernel::Argument;
use crate::kernel::parameters::{Bound, Parameter};
use crate::language::source::Source;
use crate::{Element, Error, Layout, Result, Space, TensorRef, bail, ensure};

/// What the arguments so far ask of a launch. Each finding keeps the name of its parameter.
pub struct Binding<'a, S> {
    current: &'static str,
    space: Option<(&'static str, &'a S)>,
    /// Along each index, the least extent of the containers of which each item has a part.
    limits: [(&'static str, usize); 3],
    distributed: Option<&'static str>,
    layout: Option<Layout>,
    scratch_bytes: usize,
}

impl<'a, S: Space> Binding<'a, S> {
    pub(super) fn new() -> Self {
        let limits = [("", usize::MAX); 3];
        Self { current: "", space: None, limits, distributed: None, layout: None, scratch_bytes: 0 }
    }

    #[inline]
    pub fn argument<P: Parameter<N>, const N: usize>(
        &mut self,
        name: &'static str,
        argument: impl Argument<'a, S, P, N>,
    ) -> Result<P::Bound> {
        self.current = name;
        argument.bind(self).map_err(|error| of_argument(error, name))
    }

    pub(in crate::kernel) fn admit_space(&mut self, space: &'a S) -> Result<()> {
        let (_, first) = *self.space.get_or_insert((self.current, space));
        first.backend().ensure_shares_memory(space.backend(), "with the arguments before it")
    }

    pub(in crate::kernel) fn admit<T: Element, const M: usize>(
        &mut self,
        tensor: TensorRef<'a, S, T, M>,
    ) -> Result<TensorRef<'a, S, T, M>> {
        self.distributed = self.distributed.or(tensor.is_distributed.then_some(self.current));
        self.admit_space(tensor.space).map(|()| tensor)
    }

    pub(in crate::kernel) fn limit(&mut self, extents: &[usize]) {
        for (limit, &extent) in
            self.limits.iter_mut().zip(extents).filter(|(limit, extent)| **extent < limit.1)
        {
            *limit = (self.current, extent);
        }
    }

    /// The first container with as many indices as the loop decides its order.
    pub(in crate::kernel) fn suggest_layout(&mut self, layout: Layout) {
        self.layout.get_or_insert(layout);
    }

    /// Returns where this part of an item's scratch memory starts.
    pub(in crate::kernel) fn reserve_scratch(&mut self, bytes: usize) -> Result<usize> {
        const MAX_BYTES: usize = 1 << 30;
        let start = self.scratch_bytes;
        ensure!(
            bytes <= MAX_BYTES - start,
            InvalidArgument,
            "an item has at most 1 GiB of scratch memory"
        );
        self.scratch_bytes = (start + bytes).next_multiple_of(16);
        Ok(start)
    }

    /// Checks the arguments against the space and the range. `combines` says that the items'
    /// results become one.
    pub(super) fn frame<'s, const N: usize>(
        &self,
        (label, team_size): (&'static str, Option<usize>),
        space: &'s S,
        ranges: [Range<usize>; N],
        combines: bool,
    ) -> Result<Frame<'s, N>> {
        let grid = Grid::new(ranges, self.layout == Some(Layout::ColMajor))?;
        self.ensure_fits(space, &grid)?;
        if let Some(name) = self.distributed.filter(|_| combines) {
            bail!(
                Placement,
                "`{name}` is distributed, and the result would be this rank's alone; pass its `local()`"
            );
        }
        let backend = space.backend();
        let scratch_bytes = self.scratch_bytes;
        Ok(Frame { backend, label, grid, team_size, scratch_bytes })
    }

    fn ensure_fits<const N: usize>(&self, space: &S, grid: &Grid<N>) -> Result<()> {
        if let Some((name, theirs)) = self.space {
            let shared = space.backend().ensure_shares_memory(theirs.backend(), "with the space");
            shared.map_err(|error| of_argument(error, name))?;
        }
        for (axis, (name, extent)) in self.limits.into_iter().enumerate().take(N) {
            let end = grid.start[axis] + grid.extents[axis];
            ensure!(
                end <= extent || grid.count == 0,
                Shape,
                "the range runs to {end}{}, and `{name}` has only {extent}",
                if N > 1 { format!(" along index {axis}") } else { String::new() }
            );
        }
        Ok(())
    }
}

#[cold]
fn of_argument(error: Error, name: &str) -> Error {
    error.within(format_args!("`{name}`"))
}

/// A list of bound arguments, laid out as in C++.
#[derive(Clone)]
#[repr(C)]
pub struct Cons<Head, Tail> {
    pub head: Head,
    pub tail: Tail,
}

/// The end of a list. An empty struct takes a byte in C++.
#[derive(Clone)]
#[repr(C)]
pub struct Nil(u8);

pub const NIL: Nil = Nil(0);

pub trait BoundList: Clone {
    const LEN: usize;

    fn list_type(source: &mut Source) -> String;
}

impl BoundList for Nil {
    const LEN: usize = 0;

    fn list_type(_: &mut Source) -> String {
        "Unit".into()
    }
}

impl<Head: Bound, Tail: BoundList> BoundList for Cons<Head, Tail> {
    const LEN: usize = 1 + Tail::LEN;

    fn list_type(source: &mut Source) -> String {
        source.template("Cons", &[Head::bound_type, Tail::list_type])
    }
}
