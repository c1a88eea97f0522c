//! An order of the rows that keeps a grid's neighbouring planes in the cache.
//!
//! In the rows' own order, a product with a wide `X` fetches each of its planes once for each plane
//! that needs it. Taking one *strip* of every plane before the next strip fetches them little more
//! than once.

use std::ops::Range;

use krylith_core::Index;
use krylith_core::backend::{ThreadTeam, Work};
use krylith_core::random::Stream;

use super::crs::Crs;

/// Three strips of `X` fit a core's second cache.
const STRIP_BYTES: usize = 384 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Strips {
    rows: usize,
    /// The rows in a plane, and in a strip.
    plane: usize,
    strip: usize,
}

impl Strips {
    /// It gives none unless most of a sample of rows agree on how far away the next plane is, and
    /// that is too far for the cache.
    pub(super) fn of<I: Index>(a: Crs<'_, (), I>, row_bytes: usize) -> Option<Self> {
        const SAMPLES: usize = 16;
        let rows = a.rows();
        let strip = STRIP_BYTES / row_bytes;
        if strip == 0 || rows < 9 * strip {
            return None;
        }
        // The middle one of a row's far columns is its own place in the next plane.
        let distance = |sample: usize| {
            let row = Stream::new(0).below(sample as u64, rows);
            let columns = a.columns_of(row);
            let halfway = row + columns.last()?.to_usize().checked_sub(row)? / 2;
            let far = &columns[columns.partition_point(|column| column.to_usize() < halfway)..];
            Some(far[far.len() / 2].to_usize() - row)
        };
        let mut distances: [_; SAMPLES] = std::array::from_fn(distance);
        distances.sort_unstable();
        let plane = distances[SAMPLES / 2]?;
        let votes = distances.iter().filter(|&&distance| distance == Some(plane)).count();
        (2 * votes > SAMPLES && plane >= 3 * strip).then_some(Self { rows, plane, strip })
    }

    /// Calls `body` with ranges of rows, which do not overlap and leave none out.
    pub(super) fn share_rows(self, team: &dyn ThreadTeam, body: &(dyn Fn(Range<usize>) + Sync)) {
        /// A task also fetches a plane before its first and one after its last.
        const FEWEST_PLANES: usize = 8;
        let Self { rows, plane, strip } = self;
        let (planes, strips) = (rows.div_ceil(plane), plane.div_ceil(strip));
        let depth = (planes * strips / (16 * team.width())).max(FEWEST_PLANES).min(planes);
        team.run(planes.div_ceil(depth) * strips, Work(usize::MAX), &|task| {
            let (first, offset) = (task / strips * depth, task % strips * strip);
            for start in (first..first + depth)
                .map(|number| number * plane + offset)
                .filter(|&start| start < rows)
            {
                body(start..rows.min(start + strip.min(plane - offset)));
            }
        });
    }
}
