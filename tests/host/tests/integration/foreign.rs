//! Other crates' containers, without copies where the layouts agree.

use faer::sparse::{SparseColMat, SparseRowMat, SparseRowMatRef, SymbolicSparseRowMat};
use krylith::io::{FromForeign, FromKrylith};
use krylith::prelude::*;
use krylith::{CcsMatrix, ErrorKind, SourceIndex};
use krylith_conformance::reference::assert_refused;
use nalgebra::{DMatrix, DMatrixView, DMatrixViewMut, DVector, DVectorView, DVectorViewMut, Dyn};
use nalgebra_sparse::{CscMatrix, CsrMatrix};
use ndarray::{
    Array1, Array2, Array3, ArrayView1, ArrayView2, ArrayViewMut1, ArrayViewMut2, ShapeBuilder, s,
};
use sprs::{CsMatI, CsMatViewI, SpIndex};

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
    let borrowed: CrsRef<_, f64, I> = CrsRef::from_foreign(&space, theirs.view())?;
    assert!(
        borrowed.entries().eq(SAMPLE)
            && borrowed.graph().columns().as_slice().as_ptr().addr() == before[1]
    );
    let ours: CrsMatrix<_, f64, I> = CrsMatrix::from_foreign(&space, theirs)?;
    assert!(ours.entries().eq(SAMPLE));
    let back = CsMatI::from_krylith(ours)?;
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
    let ours: CrsMatrix<_, f64, i32> =
        CrsMatrix::from_foreign(&space, sample::<usize>().into_csc())?;
    assert!(ours.entries().eq(SAMPLE));
    assert_eq!(CsMatViewI::<_, i32>::from_krylith(ours.view())?, sample::<i32>().view());
    let twin = ours.try_clone()?;
    assert_eq!(CsMatI::<_, usize>::from_krylith(ours)?, sample::<usize>());
    assert!(twin.entries().eq(SAMPLE));

    let shifted =
        CsMatI::<f64, u32>::new((2, 3), vec![5, 7, 8], vec![0, 2, 1], vec![1.0, 2.0, 3.0]);
    assert!(CrsMatrix::<_, _, i32>::from_foreign(&space, shifted)?.entries().eq(SAMPLE));
    assert_refused(
        CrsRef::<_, _, i32>::from_foreign(&space, sample::<usize>().view()),
        ErrorKind::InvalidArgument,
        &["width"],
    );
    assert_refused(
        CrsRef::<_, _, i32>::from_foreign(&space, sample::<i32>().into_csc().view()),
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
    assert_refused(CsMatI::<_, u32>::from_krylith(wide), ErrorKind::IndexOverflow, &[]);
    Ok(())
}

fn ours(space: &Serial) -> Result<CrsMatrix<Serial, f64, i64>> {
    CrsMatrix::from_foreign(space, sample::<i64>())
}

fn addresses(a: CrsRef<'_, Serial, f64, i64>) -> [usize; 3] {
    [
        a.graph().offsets().as_ptr().addr(),
        a.graph().columns().as_ptr().addr(),
        a.values().as_ptr().addr(),
    ]
}

#[test]
fn faers_and_nalgebras_sparse_matrices_move_without_copies() -> Result<()> {
    let space = Serial::new()?;
    let a = ours(&space)?;
    let before = addresses(a.view());
    let lent = SparseRowMatRef::<usize, _>::from_krylith(a.view())?;
    assert_eq!(
        (lent.get(0, 2), addresses(CrsRef::from_foreign(&space, lent)?)),
        (Some(&2.0), before)
    );
    assert_refused(
        SparseRowMatRef::<u32, _>::from_krylith(a.view()),
        ErrorKind::InvalidArgument,
        &["width"],
    );

    let in_faer = SparseRowMat::<usize, _>::from_krylith(a)?;
    let in_nalgebra =
        CsrMatrix::from_krylith(CrsMatrix::<_, _, i64>::from_foreign(&space, in_faer)?)?;
    assert!(in_nalgebra.triplet_iter().map(|(i, j, &value)| (i, j, value)).eq(SAMPLE));
    assert_eq!(addresses(CrsRef::from_foreign(&space, &in_nalgebra)?), before);

    let transpose =
        CcsMatrix::from_transposed(CrsMatrix::<_, _, i64>::from_foreign(&space, in_nalgebra)?);
    let in_faer = SparseColMat::<usize, _>::from_krylith(transpose)?;
    assert_eq!((in_faer.shape(), in_faer.get(2, 0)), ((3, 2), Some(&2.0)));
    let in_nalgebra =
        CscMatrix::from_krylith(CcsMatrix::<_, _, i64>::from_foreign(&space, in_faer)?)?;
    assert_eq!(in_nalgebra.index_entry(2, 0).into_value(), 2.0);
    let back = CcsMatrix::from_foreign(&space, in_nalgebra)?.into_transposed();
    assert!(back.entries().eq(SAMPLE) && addresses(back.view()) == before);
    Ok(())
}

#[test]
fn faers_loose_rows_are_copied_or_refused() -> Result<()> {
    let space = Serial::new()?;
    let unsorted =
        SymbolicSparseRowMat::new_unsorted_checked(2, 3, vec![0u32, 2, 3], None, vec![2, 0, 1]);
    let roomy = SymbolicSparseRowMat::new_checked(
        2,
        3,
        vec![0u32, 3, 4],
        Some(vec![2, 1]),
        vec![0, 2, 0, 1],
    );
    for (pattern, values, kind) in [
        (unsorted, vec![2.0, 1.0, 3.0], ErrorKind::Structure),
        (roomy, vec![1.0, 2.0, f64::NAN, 3.0], ErrorKind::InvalidArgument),
    ] {
        let theirs = SparseRowMat::new(pattern, values);
        assert_refused(CrsRef::<_, _, i32>::from_foreign(&space, theirs.as_ref()), kind, &[]);
        assert!(CrsMatrix::<_, _, i32>::from_foreign(&space, theirs)?.entries().eq(SAMPLE));
    }
    Ok(())
}

fn numbered(i: usize, j: usize) -> f64 {
    (10 * i + j) as f64
}

/// Each view goes through all three crates, and what is written at the end arrives in its own
/// elements alone.
#[test]
fn dense_views_address_the_same_elements_in_every_crate() -> Result<()> {
    let space = Serial::new()?;
    for layout in [Layout::RowMajor, Layout::ColMajor] {
        for (rows, cols) in
            [(0..5, 0..4), (1..4, 2..4), (2..3, 0..4), (0..5, 3..4), (1..1, 0..4), (0..5, 2..2)]
        {
            let mut a = Matrix::from_fn(&space, (5, 4), layout, numbered)?;
            let (shape, block) =
                ((rows.len(), cols.len()), a.submatrix(rows.clone(), cols.clone())?);
            let in_faer = faer::MatRef::from_krylith(block)?;
            let in_ndarray = ArrayView2::from_krylith(MatrixRef::from_foreign(&space, in_faer)?)?;
            let in_nalgebra = DMatrixView::<_, Dyn, Dyn>::from_krylith(MatrixRef::from_foreign(
                &space, in_ndarray,
            )?)?;
            let back = MatrixRef::from_foreign(&space, in_nalgebra)?;
            assert_eq!(
                [in_faer.shape(), in_ndarray.dim(), in_nalgebra.shape(), back.shape()],
                [shape; 4]
            );
            for (i, j) in (0..shape.0).flat_map(|i| (0..shape.1).map(move |j| (i, j))) {
                let all = [
                    in_faer[(i, j)],
                    in_ndarray[(i, j)],
                    in_nalgebra[(i, j)],
                    back.get(i, j).unwrap(),
                ];
                assert_eq!(all, [numbered(rows.start + i, cols.start + j); 4]);
            }

            let in_faer = faer::MatMut::from_krylith(a.submatrix_mut(rows.clone(), cols.clone())?)?;
            let in_ndarray =
                ArrayViewMut2::from_krylith(MatrixMut::from_foreign(&space, in_faer)?)?;
            let in_nalgebra = DMatrixViewMut::<_, Dyn, Dyn>::from_krylith(
                MatrixMut::from_foreign(&space, in_ndarray)?,
            )?;
            MatrixMut::from_foreign(&space, in_nalgebra)?.fill(-1.0)?;
            let expected =
                |i, j| if rows.contains(&i) && cols.contains(&j) { -1.0 } else { numbered(i, j) };
            assert_eq!(
                a.to_vec(layout)?,
                Matrix::from_fn(&space, (5, 4), layout, expected)?.to_vec(layout)?
            );
        }
    }
    Ok(())
}

#[test]
fn vectors_keep_their_address_in_every_crate() -> Result<()> {
    let space = Serial::new()?;
    let x = Vector::from_slice(&space, &[1.0, 2.0, 3.0])?;
    let (address, in_ndarray) = (x.as_ptr(), Array1::from_krylith(x)?);
    let mut x = Vector::from_foreign(
        &space,
        DVector::from_krylith(Vector::from_foreign(&space, in_ndarray)?)?,
    )?;

    let view = VectorRef::from_foreign(&space, faer::ColRef::from_krylith(x.view())?)?;
    let view = VectorRef::from_foreign(&space, ArrayView1::from_krylith(view)?)?;
    let view = VectorRef::from_foreign(&space, DVectorView::from_krylith(view)?)?;
    assert_eq!((view.as_ptr(), view.as_slice()), (address, &[1.0, 2.0, 3.0][..]));
    let view = VectorMut::from_foreign(&space, faer::ColMut::from_krylith(x.view_mut())?)?;
    let view = VectorMut::from_foreign(&space, ArrayViewMut1::from_krylith(view)?)?;
    let view = VectorMut::from_foreign(&space, DVectorViewMut::from_krylith(view)?)?;
    assert_eq!((view.as_ptr(), view.len()), (address, 3));
    Ok(())
}

#[test]
fn dense_containers_are_copied_only_where_layouts_differ() -> Result<()> {
    let space = Serial::new()?;
    for layout in [Layout::RowMajor, Layout::ColMajor] {
        let a = Matrix::from_fn(&space, (3, 2), layout, numbered)?;
        let (address, in_ndarray) = (a.as_ptr(), Array2::from_krylith(a)?);
        assert_eq!((in_ndarray[(2, 1)], in_ndarray.as_ptr()), (21.0, address));
        let in_nalgebra = DMatrix::from_krylith(Matrix::from_foreign(&space, in_ndarray)?)?;
        assert_eq!(in_nalgebra, DMatrix::from_fn(3, 2, numbered));
        let back = Matrix::from_foreign(&space, in_nalgebra)?;
        assert_eq!(
            (back.get(2, 1), back.as_ptr() == address),
            (Some(21.0), layout == Layout::ColMajor)
        );

        let shape = (2, 3, 4).set_f(layout == Layout::ColMajor);
        let theirs =
            Array3::from_shape_fn(shape, |(i, j, k)| 100 * i as i32 + 10 * j as i32 + k as i32);
        let (copy, address) = (theirs.clone(), theirs.as_ptr());
        let tensor = Tensor::from_foreign(&space, theirs)?;
        assert_eq!(tensor.get([1, 2, 3]), Some(123));
        let back = Array3::from_krylith(tensor)?;
        assert_eq!((back.as_ptr(), back), (address, copy));
    }
    let whole = Array2::from_shape_fn((4, 4), |(i, j)| numbered(i, j));
    for part in [s![1..3, ..], s![..;2, ..;2], s![..;-1, ..]] {
        let ours = Matrix::from_foreign(&space, whole.clone().slice_move(part))?;
        assert_eq!(Array2::from_krylith(ours)?, whole.slice(part));
    }
    let in_faer = faer::Mat::from_fn(3, 2, numbered);
    assert_eq!(Matrix::from_foreign(&space, in_faer.reverse_rows())?.get(0, 1), Some(21.0));
    assert_eq!(Vector::from_foreign(&space, in_faer.row(2).transpose())?.as_slice(), [20.0, 21.0]);
    Ok(())
}

#[test]
fn views_whose_layouts_we_lack_are_refused() -> Result<()> {
    let (space, whole, kind) =
        (Serial::new()?, Array2::<f64>::zeros((4, 4)), ErrorKind::InvalidArgument);
    let first = whole.row(0);
    for view in
        [whole.slice(s![..;2, ..;2]), whole.slice(s![..;-1, ..]), first.broadcast((3, 4)).unwrap()]
    {
        assert_refused(MatrixRef::from_foreign(&space, view), kind, &["strides", "copy it"]);
    }
    assert_refused(VectorRef::from_foreign(&space, whole.column(1)), kind, &["side by side"]);
    let (in_faer, mut in_nalgebra) = (faer::Mat::<f64>::zeros(4, 4), DVector::<f64>::zeros(4));
    assert_refused(
        VectorRef::from_foreign(&space, in_faer.row(0).transpose()),
        kind,
        &["side by side"],
    );
    assert_refused(
        VectorRef::from_foreign(&space, in_nalgebra.rows_with_step(0, 2, 1)),
        kind,
        &["side by side"],
    );
    assert_refused(
        VectorMut::from_foreign(&space, in_nalgebra.rows_with_step_mut(0, 2, 1)),
        kind,
        &["side by side"],
    );
    Ok(())
}
