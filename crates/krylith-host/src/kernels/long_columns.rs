//! Which transposed products must compensate their sums.
//!
//! They add to each element of the output once for each entry of a column. In single precision a
//! long column would drift, so each element then needs a second one for its rounding errors.

use std::sync::{Arc, Mutex};

use krylith_core::backend::{CrsArgs, Outcome, ThreadTeam, alloc};
use krylith_core::summation::longest_run;
use krylith_core::{Index, Result, Scalar};

use super::by_columns::count_columns;
use super::crs::{Crs, with_crs};

/// A note on a graph, so that only its first product counts the columns or allocates.
pub(super) struct LongColumns {
    longest: usize,
    rests: Mutex<Vec<f32>>,
}

impl LongColumns {
    /// The note, if `a` has a column that is too long for a plain sum.
    pub(super) fn of<T: Scalar>(
        team: &(dyn ThreadTeam + 'static),
        a: CrsArgs<'_, T>,
    ) -> Outcome<Option<Arc<Self>>> {
        if a.shape().0 <= longest_run::<T>() {
            return Ok(None);
        }
        let args = a;
        let note = with_crs!(a => args.note_or(|| Self::count(team, a.pattern())))?;
        Ok((note.longest > longest_run::<T>()).then_some(note))
    }

    fn count<I: Index>(team: &(dyn ThreadTeam + 'static), a: Crs<'_, (), I>) -> Result<Self> {
        let mut counts = alloc::filled(team, a.cols, I::default())?;
        count_columns(team, a, &mut counts);
        let longest = counts.into_iter().max().map_or(0, I::to_usize);
        Ok(Self { longest, rests: Mutex::default() })
    }

    /// Lends `work` `len` elements of single precision, which hold anything. A second thread gets
    /// others meanwhile.
    pub(super) fn with_rests<T: Scalar>(
        &self,
        len: usize,
        work: impl FnOnce(&mut [T]),
    ) -> Result<()> {
        let mut kept = self.rests.try_lock();
        let mut own = Vec::new();
        let rests = kept.as_deref_mut().unwrap_or(&mut own);
        let needed = len * size_of::<T>() / size_of::<f32>();
        if rests.len() < needed {
            *rests = alloc::with_capacity(needed)?;
            rests.resize(needed, 0.0);
        }
        work(bytemuck::cast_slice_mut(&mut rests[..needed]));
        Ok(())
    }
}
