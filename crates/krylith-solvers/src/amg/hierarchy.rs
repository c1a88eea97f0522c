//! Applying and refreshing a hierarchy.

use std::sync::Mutex;

use krylith_core::algorithm::{DynSpace, precompiled};
use krylith_core::{CrsRef, Index, Result, Scalar, VectorMut, VectorRef};

use super::NAME;
use super::coarsest::Coarsest;
use super::cycle::{CycleSettings, LevelWork};
use super::level::{Levels, on_level};
use crate::preconditioner::{Guard, lock};

/// All of an [`Amg`](super::Amg) but its levels, which users see with the type of their space.
pub(super) struct Hierarchy<T, I> {
    pub(super) guard: Guard,
    pub(super) cycle: CycleSettings,
    pub(super) coarsest: Coarsest<T, I>,
    /// One for each level.
    pub(super) work: Mutex<Vec<LevelWork<T>>>,
}

#[precompiled]
impl<T: Scalar, I: Index> Hierarchy<T, I> {
    pub(super) fn apply(
        &self,
        levels: &dyn Levels<T, I>,
        x: VectorRef<'_, DynSpace, T>,
        y: VectorMut<'_, DynSpace, T>,
    ) -> Result<()> {
        let (x, mut y) = self.guard.operands(x, y)?;
        self.cycle.run(levels, 0, &self.coarsest, &mut lock(&self.work), x, &mut y)
    }

    pub(super) fn refresh(
        &mut self,
        levels: &mut dyn Levels<T, I>,
        a: CrsRef<'_, DynSpace, T, I>,
    ) -> Result<()> {
        let (finest, _) = levels.pair_mut(0);
        self.guard.begin_refresh(finest.a.matrix().space(), a)?;
        finest.a.refresh(NAME, a)?;
        for (depth, work) in lock(&self.work).iter_mut().enumerate() {
            let (level, next) = levels.pair_mut(depth);
            level
                .refresh_smoother(self.cycle.is_hermitian, &mut work.smoothing)
                .map_err(|error| on_level(depth, error))?;
            match next {
                Some(next) => level.refresh_next(next)?,
                None => self.coarsest.refresh(level.a.matrix().view())?,
            }
        }
        self.guard.end_refresh();
        Ok(())
    }
}
