//! The checks that every distributed preconditioner makes.

use krylith_core::{AsVector, Result, Scalar, Space, VectorMut, VectorRef, ensure};

use crate::{DistributedMatrix, Distribution};

#[derive(Debug)]
pub(crate) struct Guard {
    name: &'static str,
    rows: Distribution,
    /// Whether no refresh has failed on any rank.
    is_whole: bool,
}

impl Guard {
    pub(crate) fn new(name: &'static str, rows: &Distribution) -> Self {
        Self { name, rows: rows.clone(), is_whole: true }
    }

    pub(crate) fn is_whole(&self) -> bool {
        self.is_whole
    }

    pub(crate) fn shape(&self) -> (usize, usize) {
        (self.rows.local_len(), self.rows.local_len())
    }

    /// Runs `work` on all ranks. If it fails on any, none applies the preconditioner until another
    /// refresh has succeeded.
    pub(crate) fn refresh<S: Space, T: Scalar>(
        &mut self,
        a: &DistributedMatrix<S, T>,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let ranks = self.rows.ranks();
        let name = self.name;
        self.is_whole = false;
        ranks.together(|| {
            ranks.ensure_is(a.ranks()).and(a.ensure_square(name))?;
            ensure!(
                self.rows.is_like(a.row_distribution()),
                Placement,
                "{name}: the matrix is distributed differently than before"
            );
            work()
        })?;
        self.is_whole = true;
        Ok(())
    }

    pub(crate) fn apply<'x, 'y, S: Space, T: Scalar>(
        &self,
        (x, y): (VectorRef<'x, S, T>, VectorMut<'y, S, T>),
        work: impl FnOnce(VectorRef<'x, S, T>, VectorMut<'y, S, T>) -> Result<()>,
    ) -> Result<()> {
        let Self { name, rows, is_whole } = self;
        rows.ranks().link.lone_call(|| {
            let held = rows.ensure_holds("x", x).and(rows.ensure_holds("y", y.view()));
            held.map_err(|error| error.within(name))?;
            ensure!(*is_whole, StalePlan, "{name}: the last refresh failed; call `refresh` again");
            work(x, y)
        })
    }
}
