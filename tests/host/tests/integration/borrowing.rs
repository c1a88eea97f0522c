//! Host containers use the caller's memory in place.

use krylith::ErrorKind;
use krylith::prelude::*;
use krylith_conformance::reference::{Entries, assert_refused};

const SAMPLE: [(usize, usize, f64); 3] = [(0, 0, 1.0), (0, 2, 2.0), (1, 1, 3.0)];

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

#[test]
fn sizes_that_are_never_reached_may_be_huge() -> Result<()> {
    let (space, ones) = (Serial::new()?, [1.0; 64]);
    let column = MatrixRef::from_slice(&space, (64, 1), Layout::ColMajor, usize::MAX / 2, &ones)?;
    let mut c = Matrix::zeros(&space, (64, 64), Layout::RowMajor)?;
    blas3::gemm(1.0, Op::Plain, &column, Op::Transpose, &column, 0.0, &mut c)?;
    assert_eq!(c.into_vector().as_slice(), [1.0; 64 * 64]);
    let wide = CrsMatrix::<_, f64, i64>::from_parts(
        &space,
        (1, 1 << 62),
        vec![0i64, 1],
        vec![5],
        vec![1.0],
    )?;
    assert!(SpmvPlan::new(Op::Plain, &wide)?.fits(&wide));
    Ok(())
}
