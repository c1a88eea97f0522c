//! Stores of features on the host: files, caches and prefetching.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use krylith::ErrorKind;
use krylith::gnn::{
    self, DeviceCache, DiskAccess, DiskStore, Eviction, FeatureStore, FeatureStoreMut, Groups,
    HostCache, Reduce,
};
use krylith::prelude::*;
use krylith::random::Stream;
use krylith_conformance::reference::assert_refused;
use krylith_conformance::say_skipped;

const ACCESSES: [DiskAccess; 3] = [DiskAccess::Direct, DiskAccess::Ring, DiskAccess::Plain];
const POLICIES: [Eviction; 4] = [Eviction::Lru, Eviction::Clock, Eviction::Sieve, Eviction::S3Fifo];

fn npy(version: u8, dictionary: &str, data: &[u8]) -> Vec<u8> {
    let len = (dictionary.len() as u32).to_le_bytes();
    [
        b"\x93NUMPY",
        &[version, 0][..],
        &len[..if version == 1 { 2 } else { 4 }],
        dictionary.as_bytes(),
        data,
    ]
    .concat()
}

fn dictionary(descriptor: &str, shape: &str) -> String {
    format!("{{'descr': '{descriptor}', 'fortran_order': False, 'shape': {shape}, }}      \n")
}

fn saved(folder: &Path, bytes: &[u8]) -> PathBuf {
    let path = folder.join("features.npy");
    std::fs::write(&path, bytes).unwrap();
    path
}

fn table(rows: usize, width: usize) -> Result<Matrix<Serial, u32>> {
    Matrix::from_fn(&Serial::new()?, (rows, width), Layout::RowMajor, |i, j| (i * width + j) as u32)
}

fn read(store: &impl FeatureStore<u32>, rows: &[usize]) -> Result<Vec<u32>> {
    let mut values = vec![u32::MAX; rows.len() * store.shape().1];
    store.read(rows, &mut values).map(|()| values)
}

/// Early rows are the most popular.
fn batch(seed: u64, len: usize, rows: usize) -> Vec<usize> {
    (0..len as u64)
        .map(|k| Stream::new(seed).below(k, rows).pow(2) / rows)
        .chain([rows - 1])
        .collect()
}

#[test]
fn files_read_as_tables_by_every_access() -> Result<()> {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    for (rows, width, len) in [(700, 3, 2000), (9, 5001, 120), (4, 0, 3), (1, 1, 0)] {
        let table = table(rows, width)?;
        let data = bytemuck::cast_slice(&table.to_vec(Layout::RowMajor)?).to_vec();
        let path = saved(
            folder.path(),
            &npy(1, &dictionary("=u4", &format!("({rows}, 1, {width})")), &data),
        );
        for access in ACCESSES {
            let store = DiskStore::<u32>::open_with(&path, access)?;
            if store.access() != access && rows == 1 {
                say_skipped(&format!("{access:?} reads, which this system refuses"));
            }
            assert_eq!((store.shape(), store.extents()), ((rows, width), &[rows, 1, width][..]));
            std::thread::scope(|scope| {
                for seed in 0..3 {
                    let (store, table, rows) = (&store, &table, batch(seed, len, rows));
                    scope.spawn(move || {
                        assert!(
                            read(store, &rows).unwrap() == read(table, &rows).unwrap(),
                            "{access:?}"
                        )
                    });
                }
            });
            let index = Vector::from_slice(table.space(), &[-1, 0])?;
            assert_eq!(
                store.select(&index)?.to_vec(Layout::RowMajor)?,
                gnn::select_rows(&table, &index)?.to_vec(Layout::RowMajor)?
            );
            assert_refused(read(&store, &[0, rows]), ErrorKind::Structure, &["position 1"]);
        }
    }
    Ok(())
}

#[test]
fn headers_are_read_as_any_writer_has_them() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (little, big) =
        ([7u32, 9].map(u32::to_le_bytes).concat(), [7u32, 9].map(u32::to_be_bytes).concat());
    for bytes in [
        npy(2, &dictionary("<u4", "(2,)"), &little),
        npy(3, &dictionary(">u4", "(2, 1)"), &big),
        npy(1, "{\"shape\":(2L,1L),\n\"fortran_order\":False,\"descr\":\"<u4\"}\n", &little),
    ] {
        assert_eq!(read(&DiskStore::open(saved(folder.path(), &bytes))?, &[1, 0])?, [9, 7]);
    }
    let path = saved(
        folder.path(),
        &npy(1, &dictionary(">c8", "(1,)"), &[1f32, 2.0].map(f32::to_be_bytes).concat()),
    );
    let mut value = [Complex32::ZERO];
    DiskStore::open(path)?
        .read(&[0], &mut value)
        .map(|()| assert_eq!(value, [Complex32::new(1.0, 2.0)]))
}

#[test]
fn bad_files_are_refused_with_their_position() -> Result<()> {
    let (folder, header) =
        (tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?, dictionary("<u4", "(3, 2)"));
    let open = |bytes: &[u8]| DiskStore::<u32>::open(saved(folder.path(), bytes));
    let good = npy(1, &header, &[0; 24]);
    let cases: [(Vec<u8>, &[&str]); 15] = [
        ([&good[..], &good].concat(), &["byte 100", "several arrays"]),
        (npy(1, &header.replace('\n', "\r"), &[b'\n'; 25]), &["newline", "byte 76"]),
        (npy(1, &dictionary("<u4", "(0, 4611686018427387904, 8)"), &[]), &["addressed"]),
        (good[..good.len() - 9].to_vec(), &["features.npy", "truncated", "byte 91", "row 1 of 3"]),
        (good[..20].to_vec(), &["truncated", "byte 20", "header"]),
        (npy(1, &header.replace("False", "True"), &[0; 24]), &["Fortran", "byte 43"]),
        (npy(1, &dictionary("<f4", "(3, 2)"), &[0; 24]), &["as f32, not u32"]),
        (npy(1, &dictionary("<f2", "(3, 2)"), &[0; 24]), &["<f2", "astype"]),
        (npy(1, &header.replace("'<u4'", "[('a', '<u4')]"), &[0; 24]), &["record", "byte 20"]),
        (npy(1, &dictionary("<u4", "()"), &[0; 4]), &["no rows"]),
        (npy(1, &dictionary("<u4", "(-3, 2)"), &[0; 24]), &["length", "byte 61"]),
        (npy(1, &dictionary("<u4", "(4294967296, 4294967296, 4294967296)"), &[]), &["truncated"]),
        (npy(1, "{'descr': '<u4', 'shape': (1,)}\n", &[0; 4]), &["fortran_order"]),
        (npy(4, &header, &[0; 24]), &["version 4.0"]),
        (b"PK\x03\x04 and so on".to_vec(), &[".npz"]),
    ];
    for (bytes, words) in cases {
        assert_refused(open(&bytes), ErrorKind::Format, words);
    }
    assert_refused(open(b"\x93NUMPY\x02\x00\xff\xff\xff\xff"), ErrorKind::Limit, &["header"]);
    assert_refused(DiskStore::<u32>::open(folder.path()), ErrorKind::Io, &["regular file"]);
    assert!((0..good.len()).all(|len| open(&good[..len]).is_err()));
    for (k, seed) in (0..good.len() - 24).flat_map(|k| (0..8).map(move |seed| (k, seed))) {
        let mut damaged = good.clone();
        damaged[k] = Stream::new(seed).bits(k as u64) as u8 % 128;
        if let Ok(store) = open(&damaged) {
            assert!(
                store.shape().0 * store.shape().1 == 6,
                "{}",
                String::from_utf8_lossy(&damaged)
            );
        }
    }

    for access in ACCESSES {
        let path = saved(folder.path(), &good);
        let store = DiskStore::<u32>::open_with(&path, access)?;
        std::fs::File::options().write(true).open(&path)?.set_len(good.len() as u64 - 3)?;
        assert_refused(
            read(&store, &[0, 2, 1]),
            ErrorKind::Format,
            &["truncated", "row 2", "byte 92"],
        );
        assert_eq!(read(&store, &[1])?, [0; 2]);
    }
    Ok(())
}

/// The rows that are left after these were read one by one.
fn survivors(policy: Eviction, capacity: usize, reads: &[usize]) -> Result<Vec<usize>> {
    let cache = HostCache::with_partitions(table(30, 1)?, capacity, policy, 1)?;
    reads.iter().try_for_each(|&row| read(&cache, &[row]).map(drop))?;
    Ok((0..30).filter(|&row| cache.contains(row)).collect())
}

#[test]
fn each_policy_drops_its_own_rows() -> Result<()> {
    let reads = [0, 1, 2, 1, 0, 3, 4];
    assert_eq!(survivors(Eviction::Lru, 3, &reads)?, [0, 3, 4]);
    assert_eq!(survivors(Eviction::Clock, 3, &reads)?, [1, 3, 4]);
    assert_eq!(survivors(Eviction::Sieve, 3, &reads)?, [1, 3, 4]);
    // Row 0 keeps its place behind the hand, where the clock sends it round.
    let reads = [0, 1, 2, 0, 3, 4, 5];
    assert_eq!(survivors(Eviction::Clock, 3, &reads)?, [3, 4, 5]);
    assert_eq!(survivors(Eviction::Sieve, 3, &reads)?, [0, 4, 5]);
    // Row 0 is hit on trial, and row 1 comes back as a ghost. A scan then drops neither.
    let reads: Vec<_> = (0..10).chain([0, 10, 1]).chain(11..30).collect();
    assert_eq!(survivors(Eviction::S3Fifo, 10, &reads)?, [0, 1, 22, 23, 24, 25, 26, 27, 28, 29]);
    Ok(())
}

#[test]
fn empty_arrays_of_any_width_are_no_trouble() -> Result<()> {
    let (space, none) = (Serial::new()?, Vector::<_, i32>::zeros(&Serial::new()?, 0)?);
    let empty = |shape| Matrix::<_, f32>::zeros(&space, shape, Layout::RowMajor);
    assert_eq!(empty((0, 1 << 56))?.select(&none)?.shape(), (0, 1 << 56));
    let positions = Matrix::<_, i64>::zeros(&space, (1, 0), Layout::RowMajor)?;
    let slopes = gnn::located_gradient(&empty((usize::MAX, 0))?, 0, &positions, &empty((1, 0))?)?;
    assert_eq!(slopes.shape(), (usize::MAX, 0));
    Ok(())
}

#[test]
fn caches_read_as_their_store() -> Result<()> {
    for (policy, capacity) in POLICIES
        .into_iter()
        .flat_map(|policy| [0, 1, 40, 300, usize::MAX].map(|capacity| (policy, capacity)))
    {
        let (mut plain, mut cache) =
            (table(300, 2)?, HostCache::with_partitions(table(300, 2)?, capacity, policy, 3)?);
        let mut seen = BTreeSet::new();
        for round in 0..20 {
            let rows = batch(round, [5, 30, 500][round as usize % 3], 300);
            seen.extend(rows.clone());
            std::thread::scope(|scope| {
                for _ in 0..2 {
                    scope.spawn(|| {
                        assert!(
                            read(&cache, &rows).unwrap() == read(&plain, &rows).unwrap(),
                            "{policy:?}"
                        )
                    });
                }
            });
            let new: Vec<_> = (0..2 * rows.len() as u32).map(|k| k + 1000 * round as u32).collect();
            plain.write(&rows, &new).and(cache.write(&rows, &new))?;
        }
        let (kept, statistics) =
            ((0..300).filter(|&row| cache.contains(row)).count(), cache.statistics());
        assert_eq!(kept, capacity.min(seen.len()), "{policy:?}");
        assert_eq!(
            (statistics.queries, statistics.misses == statistics.queries),
            (6530, capacity == 0)
        );
    }
    Ok(())
}

/// Changes the first row that it is asked to, and then fails.
struct Failing(Matrix<Serial, u32>);

impl FeatureStore<u32> for Failing {
    fn shape(&self) -> (usize, usize) {
        self.0.shape()
    }

    fn read(&self, rows: &[usize], values: &mut [u32]) -> Result<()> {
        if rows.contains(&3) {
            Err(krylith::Error::external("bad sector"))
        } else {
            self.0.read(rows, values)
        }
    }
}

impl FeatureStoreMut<u32> for Failing {
    fn write(&mut self, rows: &[usize], values: &[u32]) -> Result<()> {
        self.0.write(&rows[..1], &values[..1]).and(Err(krylith::Error::external("disk full")))
    }
}

#[test]
fn a_failing_store_leaves_no_stale_row() -> Result<()> {
    let mut cache = HostCache::new(Failing(table(4, 1)?), 4, Eviction::default())?;
    assert_refused(read(&cache, &[2, 3]), ErrorKind::External, &["bad sector"]);
    assert_eq!(read(&cache, &[0, 1, 2])?, [0, 1, 2]);
    assert_refused(cache.write(&[0, 1], &[8, 9]), ErrorKind::External, &["disk full"]);
    assert_eq!(read(&cache, &[0, 1, 2])?, [8, 1, 2]);

    let space = Serial::new()?;
    let (mut cache, index) = (
        DeviceCache::new(&space, Failing(table(4, 1)?), 4)?,
        Vector::from_slice(&space, &[1, 2, 3])?,
    );
    assert_refused(cache.select(&index), ErrorKind::External, &["bad sector"]);
    let index = index.slice(..2)?;
    assert_eq!(cache.select(&index)?.into_vector().as_slice(), [1, 2]);
    assert_refused(cache.write(&index, &table(2, 1)?), ErrorKind::External, &["disk full"]);
    assert_eq!(cache.select(&index)?.into_vector().as_slice(), [0, 2]);
    Ok(())
}

#[test]
fn prefetching_runs_ahead_by_its_depth_and_ends_with_its_consumer() -> Result<()> {
    let made = AtomicUsize::new(0);
    let first = gnn::prefetch(3, (0..).inspect(|_| _ = made.fetch_add(1, SeqCst)), |batches| {
        let first: Vec<_> = batches.take(2).collect();
        while made.load(SeqCst) < 5 {
            std::thread::yield_now();
        }
        Ok(first)
    })?;
    assert_eq!((first, made.load(SeqCst)), (vec![0, 1], 5));

    let seen = AtomicUsize::new(0);
    let failing = || {
        gnn::prefetch(1, (0..9).inspect(|&k| assert!(k < 2)), |batches| {
            seen.store(batches.count(), SeqCst);
            Ok(())
        })
    };
    assert!(std::panic::catch_unwind(failing).is_err() && seen.load(SeqCst) == 0);
    assert!(
        std::panic::catch_unwind(|| gnn::prefetch(1, 0.., |_| -> Result<()> {
            panic!("in the consumer")
        }))
        .is_err()
    );
    assert_refused(gnn::prefetch(0, 0..1, |_| Ok(())), ErrorKind::InvalidArgument, &["depth"]);
    Ok(())
}

#[test]
fn narrow_integers_count_in_a_wide_type() -> Result<()> {
    let space = Serial::new()?;
    let (x, index) = (
        Vector::from_fn(&space, 300, |k| if k == 0 { -128i8 } else { 100 })?,
        Vector::<_, i32>::zeros(&space, 1)?,
    );
    assert_eq!(gnn::reduce(Reduce::Mean, &x, Groups::by_index(&index))?.as_slice(), [99]);
    let (zeros, positions) = gnn::locate(
        gnn::Extreme::Max,
        &Vector::<_, u8>::zeros(&space, 2)?,
        Groups::by_index(&index),
    )?;
    assert_eq!((zeros.as_slice(), positions.as_slice()), (&[0][..], &[0][..]));
    Ok(())
}
