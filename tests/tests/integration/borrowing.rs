//! Host containers use the caller's memory, and sprs's, in place.

use krylith::io::sprs::{as_sprs, borrow_sprs, from_sprs, into_sprs};
use krylith::prelude::*;
use krylith::{ErrorKind, Index, SourceIndex};
use krylith_conformance::reference::{Entries, assert_refused};
use sprs::{CsMatI, SpIndex};

fn sample<J: SpIndex>() -> CsMatI<f64, J> {
    let indices = |values: &[usize]| values.iter().map(|&value| J::from_usize(value)).collect();
    CsMatI::new((2, 3), indices(&[0, 2, 3]), indices(&[0, 2, 1]), vec![1.0, 2.0, 3.0])
}

const SAMPLE: [(usize, usize, f64); 3] = [(0, 0, 1.0), (0, 2, 2.0), (1, 1, 3.0)];

fn round_trip_keeps_the_arrays<I: Index, J: SourceIndex + SpIndex>() -> Result<()> {
    let addresses = |a: &CsMatI<f64, J>| {
        [
            a.indptr().raw_storage().as_ptr().addr(),
            a.indices().as_ptr().addr(),
            a.data().as_ptr().addr(),
        ]
    };
    let (space, theirs) = (Threads::new()?, sample::<J>());
    let before = addresses(&theirs);
    let borrowed: CrsRef<_, f64, I> = borrow_sprs(&space, theirs.view())?;
    assert!(
        borrowed.entries().eq(SAMPLE)
            && borrowed.graph().columns().as_slice().as_ptr().addr() == before[1]
    );
    let ours: CrsMatrix<_, f64, I> = from_sprs(&space, theirs)?;
    assert!(ours.entries().eq(SAMPLE));
    let back = into_sprs(ours)?;
    assert_eq!((addresses(&back), back), (before, sample()));
    Ok(())
}

#[test]
fn sprs_matrices_move_without_copies() -> Result<()> {
    round_trip_keeps_the_arrays::<i32, i32>()?;
    round_trip_keeps_the_arrays::<i32, u32>()?;
    round_trip_keeps_the_arrays::<i64, i64>()?;
    round_trip_keeps_the_arrays::<i64, usize>()
}

#[test]
fn other_sprs_matrices_are_converted() -> Result<()> {
    let space = Serial::new()?;
    let ours: CrsMatrix<_, f64, i32> = from_sprs(&space, sample::<usize>().into_csc())?;
    assert!(ours.entries().eq(SAMPLE));
    assert_eq!(as_sprs(ours.view())?, sample::<i32>().view());
    let twin = ours.try_clone()?;
    assert_eq!(into_sprs(ours)?, sample::<usize>());
    assert!(twin.entries().eq(SAMPLE));

    let shifted =
        CsMatI::<f64, u32>::new((2, 3), vec![5, 7, 8], vec![0, 2, 1], vec![1.0, 2.0, 3.0]);
    assert!(from_sprs::<_, _, i32, _>(&space, shifted)?.entries().eq(SAMPLE));
    assert_refused(
        borrow_sprs::<_, _, i32, _>(&space, sample::<usize>().view()),
        ErrorKind::InvalidArgument,
        &["width"],
    );
    assert_refused(
        borrow_sprs::<_, _, i32, _>(&space, sample::<i32>().into_csc().view()),
        ErrorKind::InvalidArgument,
        &["columns"],
    );
    let wide = CrsMatrix::<_, f64, i64>::from_triplets(
        &space,
        (1, 1 << 33),
        &[0],
        &[1usize << 32],
        &[1.0],
    )?;
    assert_refused(into_sprs::<_, _, _, u32>(wide), ErrorKind::IndexOverflow, &[]);
    Ok(())
}

#[test]
fn vectors_keep_their_allocation() -> Result<()> {
    let elements = vec![1.0; 100];
    let address = elements.as_ptr();
    let returned = Vector::from_vec(&Threads::new()?, elements)?.into_vec()?;
    assert_eq!(returned.as_ptr(), address);
    Ok(())
}

#[test]
fn a_strided_slice_is_a_matrix() -> Result<()> {
    let (space, mut elements) = (Serial::new()?, [1, 2, -1, 3, 4]);
    let mut a = MatrixMut::from_slice(&space, (2, 2), Layout::RowMajor, 3, &mut elements)?;
    *a.get_mut(1, 0).unwrap() = 30;
    assert_eq!(
        (a.get(1, 1), a.get(0, 2), a.to_vec(Layout::ColMajor)?),
        (Some(4), None, vec![1, 30, 2, 4])
    );
    a.fill(0)?;
    assert_eq!(elements, [0, 0, -1, 0, 0]);
    for (stride, words) in [(1, "stride 1"), (4, "needs 6"), (usize::MAX, "needs")] {
        assert_refused(
            MatrixRef::from_slice(&space, (2, 2), Layout::ColMajor, stride, &elements),
            ErrorKind::Shape,
            &[words],
        );
    }
    Ok(())
}

#[test]
fn rows_can_be_read_and_changed_and_plans_notice() -> Result<()> {
    let mut a: CrsMatrix<_, f64> =
        Entries { shape: (2, 3), list: SAMPLE.to_vec() }.on(&Serial::new()?)?;
    assert!(a.row(2).is_none() && a.row(usize::MAX).is_none() && a.row_mut(2).is_none());
    assert_eq!(
        [a.get(0, 2), a.get(0, 1), a.get(0, usize::MAX), a.get(9, 0)],
        [Some(2.0), None, None, None]
    );

    let mut plan = SpmvPlan::new(Op::Plain, &a)?;
    a.row_mut(0).unwrap().iter_mut().for_each(|(column, value)| *value += column as f64);
    assert_refused(plan.operator(&a), ErrorKind::StalePlan, &[]);
    plan.refresh(&a)?;
    *a.get_mut(1, 1).unwrap() = 9.0;
    assert_refused(plan.operator(&a), ErrorKind::StalePlan, &[]);
    assert_eq!(a.values().as_slice(), [1.0, 4.0, 9.0]);
    Ok(())
}
