//! The cache on a space, against its table.

use krylith::ErrorKind;
use krylith::gnn::{DeviceCache, FeatureStore, Float};
use krylith::prelude::*;

use super::{Listed, indices, matrix, random_below};
use crate::Subject;
use crate::reference::{assert_refused, random};

pub(crate) fn device_caches_read_as_their_store<R: Float, I: Index>(space: &Subject) -> Result<()> {
    const ROWS: usize = 500;
    let mut values = random::<R>(1, 3 * ROWS);
    let table = Matrix::from_vec(&Serial::new()?, (ROWS, 3), Layout::RowMajor, values.clone())?;
    let mut cache = DeviceCache::new(space, table, 130)?;
    assert_eq!(cache.capacity(), 192);
    for (seed, len) in [(2, 0), (3, 40), (4, 600), (5, 90), (6, 90)] {
        let rows = random_below(seed, len, ROWS);
        let (index, expected): (_, Vec<_>) = (
            indices::<I>(space, &rows)?,
            rows.iter().flat_map(|row| values[3 * row..][..3].to_vec()).collect(),
        );
        assert_eq!(
            (cache.select(&index)?.list(), cache.store().select(&index)?.list()),
            (expected.clone(), expected)
        );
        let (changed, new) = (random_below(seed + 10, 200, ROWS), random::<R>(seed + 10, 600));
        cache.write(&indices::<I>(space, &changed)?, &matrix(space, (200, 3), &new)?)?;
        changed
            .iter()
            .zip(new.chunks(3))
            .for_each(|(row, new)| values[3 * row..][..3].copy_from_slice(new));
    }
    assert_eq!(
        cache.select(&Vector::from_slice(space, &[!I::ZERO])?)?.list(),
        values[3 * ROWS - 3..]
    );
    assert_refused(
        cache.select(&indices::<I>(space, &[0, ROWS])?),
        ErrorKind::Structure,
        &["position 1", "500 rows"],
    );

    // In one set, the rows that were used last stay.
    let mut cache = DeviceCache::new(space, cache.into_store(), 1)?;
    let mut misses = |rows: std::ops::Range<usize>| {
        let before = cache.statistics().misses;
        cache
            .select(&indices::<I>(space, &rows.collect::<Vec<_>>())?)
            .map(|_| cache.statistics().misses - before)
    };
    let counts = [
        misses(0..32)?,
        misses(32..64)?,
        misses(0..32)?,
        misses(64..96)?,
        misses(0..32)?,
        misses(32..96)?,
        misses(0..100)?,
    ];
    assert_eq!((counts, cache.statistics().queries), ([32, 32, 0, 32, 0, 32, 36], 324));
    Ok(())
}
