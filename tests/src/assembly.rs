//! Building sparse matrices.

use std::collections::BTreeMap;

use krylith::prelude::*;
use krylith::random::Stream;
use krylith::{ErrorKind, Index};

use crate::reference::{Entries, assert_refused, random};

/// Random triplets, with many repeats if the shape is small.
fn triplets<T: Scalar>(shape: (usize, usize), count: usize) -> Entries<T> {
    let position = |k: usize| {
        (Stream::new(1).below(k as u64, shape.0), Stream::new(2).below(k as u64, shape.1))
    };
    let list = random(3, count)
        .into_iter()
        .enumerate()
        .map(|(k, value)| (position(k).0, position(k).1, value));
    Entries { shape, list: list.collect() }
}

/// The sorted entries, with repeats summed in their given order.
fn summed<T: Scalar>(entries: &Entries<T>) -> Vec<(usize, usize, T)> {
    let mut map = BTreeMap::new();
    for &(row, col, value) in &entries.list {
        map.entry((row, col)).and_modify(|sum| *sum += value).or_insert(value);
    }
    map.into_iter().map(|((row, col), value)| (row, col, value)).collect()
}

fn cases<T: Scalar>() -> [Entries<T>; 5] {
    let mut distinct = triplets((900, 1 << 30), 40_000);
    distinct.list.sort_by_key(|&(row, _, _)| row);
    [
        triplets((3, 2), 0),
        triplets((1, 1), 5),
        triplets((1, 5000), 40_000),
        triplets((700, 90), 70_001),
        distinct,
    ]
}

/// Assembly, once and repeated, gives exactly the sums in the caller's order.
pub fn triplets_match_a_map<S: Space, T: Scalar, I: Index>(space: &S) -> Result<()> {
    for entries in cases::<T>() {
        let (expected, (rows, cols, values)) = (summed(&entries), entries.arrays());
        assert!(Entries::of(&entries.on::<S, I>(space)?)?.list == expected);

        let assembly = Assembly::<S, I>::from_triplets(space, entries.shape, &rows, &cols)?;
        let mut a =
            assembly.matrix(&Vector::filled(space, values.len(), T::from_f64(f64::NAN))?)?;
        assembly.assemble(&Vector::from_vec(space, values)?, &mut a)?;
        assert!(Entries::of(&a)?.list == expected);
    }
    Ok(())
}

/// The same for CRS arrays with unsorted rows, from either base.
pub fn unsorted_rows_are_imported<S: Space, T: Scalar, I: Index>(space: &S) -> Result<()> {
    for (mut entries, base) in
        cases::<T>().into_iter().zip([Base::One, Base::Zero].into_iter().cycle())
    {
        entries.list.sort_by_key(|&(row, _, _)| row);
        let (expected, (rows, cols, values)) = (summed(&entries), entries.arrays());
        let shifted = |index: usize| (index + base as usize) as u32;
        let offsets: Vec<_> =
            (0..=entries.shape.0).map(|i| shifted(rows.partition_point(|&row| row < i))).collect();
        let columns: Vec<_> = cols.into_iter().map(shifted).collect();

        let a = CrsMatrix::<S, T, I>::from_unsorted(
            space,
            entries.shape,
            base,
            &offsets,
            &columns,
            &values,
        )?;
        assert!(Entries::of(&a)?.list == expected);
        let assembly =
            Assembly::<S, I>::from_unsorted(space, entries.shape, base, &offsets, &columns)?;
        assert!(
            Entries::of(&assembly.matrix(&Vector::from_vec(space, values)?)?)?.list == expected
        );
    }
    Ok(())
}

/// Every way in which arrays can fail to be a matrix, with the place named.
pub fn bad_structure_is_refused<S: Space, T: Scalar, I: Index>(space: &S) -> Result<()> {
    let ones = |count: usize| vec![T::ONE; count];
    let broken: [(&[i64], &[i64], &str); 10] = [
        (&[], &[], "0 offsets"),
        (&[0, 1], &[0], "2 offsets"),
        (&[1, 2, 3], &[1, 1], "Base::One"),
        (&[0, 2, 1], &[0], "fall from 2 to 1 at row 1"),
        (&[0, -1, 1], &[0], "fall from 0 to -1 at row 0"),
        (&[0, 1, 3], &[0, 1], "last offset is 3"),
        (&[0, 1, 2], &[0, 3], "row 1 has column 3"),
        (&[0, 1, 2], &[-1, 0], "row 0 has column -1"),
        (&[0, 0, 3], &[0, 1 << 32, 2], "row 1 has column 4294967296"),
        (&[0, 0, 1], &[i64::MIN], "row 1 has column -9"),
    ];
    for (offsets, columns, words) in broken {
        let values = ones(columns.len());
        let imported = CrsMatrix::<S, T, I>::from_unsorted(
            space,
            (2, 3),
            Base::Zero,
            offsets,
            columns,
            &values,
        );
        assert_refused(imported, ErrorKind::Structure, &[words]);
        let adopted = CrsMatrix::<S, T, I>::from_parts(
            space,
            (2, 3),
            offsets.to_vec(),
            columns.to_vec(),
            values,
        );
        assert_refused(adopted, ErrorKind::Structure, &[words]);
    }
    for columns in [vec![1, 0], vec![1, 1]] {
        let graph = CrsGraph::<S, I>::from_parts(space, (2, 3), vec![0, 0, 2], columns);
        assert_refused(graph, ErrorKind::Structure, &["row 1", "from_unsorted"]);
    }
    let zero_in_one_based =
        CrsMatrix::<S, T, I>::from_unsorted(space, (1, 3), Base::One, &[1, 2], &[0], &ones(1));
    assert_refused(zero_in_one_based, ErrorKind::Structure, &["row 1 has column 0", "from 1"]);

    for (row, col) in [(2, 0), (0, 3), (-1, 0), (0, i32::MIN)] {
        let (mut rows, mut cols) = (vec![1; 9000], vec![2; 9000]);
        (rows[8500], cols[8500]) = (row, col);
        let a = CrsMatrix::<S, T, I>::from_triplets(space, (2, 3), &rows, &cols, &ones(9000));
        assert_refused(
            a,
            ErrorKind::Structure,
            &["triplet 8500", &format!("({row}, {col})"), "2×3"],
        );
    }
    assert_refused(
        CrsMatrix::<S, T, I>::from_triplets(space, (2, 3), &[0], &[0, 1], &ones(1)),
        ErrorKind::Shape,
        &[],
    );
    assert_refused(
        CrsMatrix::<S, T, I>::from_triplets(space, (2, 3), &[0], &[0], &ones(2)),
        ErrorKind::Shape,
        &[],
    );
    assert_refused(
        CrsMatrix::<S, T, I>::from_parts(space, (1, 3), vec![0, 1], vec![0], ones(2)),
        ErrorKind::Shape,
        &[],
    );

    let [ours, other] =
        [(); 2].map(|()| Assembly::<S, I>::from_triplets(space, (2, 3), &[0], &[0]));
    let (ours, values) = (ours?, Vector::from_vec(space, ones(1))?);
    assert_refused(
        ours.assemble(&values, &mut other?.matrix(&values)?),
        ErrorKind::StalePlan,
        &["different sparsity pattern"],
    );
    assert_refused(
        ours.matrix(&Vector::from_vec(space, ones(2))?),
        ErrorKind::Shape,
        &["2 values", "1 positions"],
    );
    Ok(())
}
