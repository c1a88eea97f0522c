//! Vectors, dense matrices and their views.

use krylith::prelude::*;
use krylith::{Element, ErrorKind};

use crate::reference::{Entries, assert_refused, random, reals, scalar};

const LAYOUTS: [Layout; 2] = [Layout::RowMajor, Layout::ColMajor];

/// Values survive every way in and out, and a part reaches only its own elements.
pub fn vectors_round_trip_and_slice<S: Space, T: Scalar>(space: &S) -> Result<()> {
    let mut values = random::<T>(1, 5000);
    let mut x = Vector::from_slice(space, &values)?;
    assert_eq!(x.to_space(&Serial::new()?)?.to_space(space)?.try_clone()?.into_vec()?, values);
    assert_eq!(x.slice(7..4100)?.slice(1..=3)?.to_vec()?, values[8..=10]);
    assert_eq!(x.zeros_like()?.to_vec()?, [T::ZERO; 5000]);

    let (front, mut back) = x.slice_mut(3..9)?.split_at(3)?;
    blas1::copy(&front, &mut back)?;
    values.copy_within(3..6, 6);
    x.slice_mut(4998..)?.copy_from_slice(&[T::ONE; 2])?;
    values[4998..].fill(T::ONE);
    assert_eq!(x.into_vec()?, values);
    Ok(())
}

/// Blocks, transposes, rows and columns, between all layouts.
pub fn dense_views_address_their_blocks<S: Space, T: Scalar>(space: &S) -> Result<()> {
    let element = |i: usize, j: usize| scalar::<T>((1000 * i + j) as f64, j as f64);
    let by_rows = |(rows, cols), at: &dyn Fn(usize, usize) -> T| {
        (0..rows * cols).map(|k| at(k / cols, k % cols)).collect::<Vec<_>>()
    };
    for (from, to) in LAYOUTS.into_iter().flat_map(|from| LAYOUTS.map(|to| (from, to))) {
        for shape @ (rows, cols) in [(1, 1), (1, 70), (70, 1), (0, 3), (3, 0), (131, 150)] {
            let a = Matrix::from_fn(space, shape, from, element)?;
            assert_eq!(a.to_layout(to)?.to_vec(Layout::RowMajor)?, by_rows(shape, &element));
            assert_eq!(a.transposed().to_vec(Layout::ColMajor)?, by_rows(shape, &element));

            let mut b = Matrix::zeros(space, (rows + 3, cols + 5), to)?;
            b.submatrix_mut(1.., 1..)?.fill(T::ONE)?;
            b.submatrix_mut(2..rows + 2, 4..cols + 4)?.copy_from(&a)?;
            let expected = |i: usize, j: usize| match (i.wrapping_sub(2), j.wrapping_sub(4)) {
                (i, j) if i < rows && j < cols => element(i, j),
                _ => T::from_f64((i > 0 && j > 0).into()),
            };
            assert_eq!(b.to_vec(Layout::RowMajor)?, by_rows(b.shape(), &expected));
        }
    }
    let mut a = Matrix::from_fn(space, (4, 5), Layout::ColMajor, element)?;
    assert_eq!(a.submatrix(1..3, 2..)?.column(1)?.to_vec()?, [element(1, 3), element(2, 3)]);
    blas1::fill(T::ONE, &mut a.column_mut(4)?)?;
    assert_eq!(a.transposed().row(4)?.to_vec()?, [T::ONE; 4]);
    assert_refused(a.row(0), ErrorKind::Shape, &["not contiguous"]);
    Ok(())
}

/// Views made from addresses reach the same memory, and bad addresses and graphs are refused.
pub fn raw_addresses_are_used_in_place<S: Space, T: Scalar>(space: &S) -> Result<()> {
    let owner = Entries::<T>::dense(&[[1.0, 2.0], [0.0, 3.0]]).on::<S, i32>(space)?;
    let (offsets, columns, mut block) =
        (owner.graph().offsets(), owner.graph().columns(), Vector::filled(space, 5, T::ONE)?);
    // SAFETY: the owners outlive the views, and `block`'s parts do not overlap.
    unsafe {
        let offsets = VectorRef::from_raw_parts(space, offsets.as_ptr(), 3)?;
        let columns = VectorRef::from_raw_parts(space, columns.as_ptr(), 3)?;
        let values = VectorRef::from_raw_parts(space, owner.values().as_ptr(), 3)?;
        let a = CrsRef::new(GraphRef::from_vectors((2, 2), offsets, columns)?, values)?;
        let start = block.as_mut_ptr();
        let x = VectorRef::from_raw_parts(space, start, 2)?;
        spmv(
            T::ONE,
            Op::Transpose,
            a,
            &x,
            T::ONE,
            &mut VectorMut::from_raw_parts(space, start.wrapping_add(3), 2)?,
        )?;

        assert_refused(
            GraphRef::from_vectors((2, 1), offsets, columns),
            ErrorKind::Structure,
            &["column 1"],
        );
        assert_refused(
            VectorRef::<S, T>::from_raw_parts(space, std::ptr::null(), 1),
            ErrorKind::InvalidArgument,
            &["null"],
        );
        assert_refused(
            VectorRef::from_raw_parts(space, start.wrapping_byte_add(2), 1),
            ErrorKind::InvalidArgument,
            &["aligned"],
        );
        assert_refused(
            VectorRef::from_raw_parts(space, start, usize::MAX / 4),
            ErrorKind::InvalidArgument,
            &["exceed the address space"],
        );
        assert_eq!(
            blas1::norm2(&VectorRef::<S, T>::from_raw_parts(space, std::ptr::null(), 0)?)?.to_f64(),
            0.0
        );
    }
    let strided = MatrixRef::from_vector(block.view(), (2, 2), Layout::RowMajor, 3)?;
    assert_eq!(strided.to_vec(Layout::RowMajor)?, reals::<T>(&[1.0, 1.0, 2.0, 6.0]));
    assert_eq!((strided.as_ptr(), strided.stride()), (block.as_ptr(), 3));
    assert_refused(block.copy_to_slice(&mut [T::ZERO; 4]), ErrorKind::Shape, &["5", "4"]);
    space.fence()
}

/// Containers hold integers and `bool` as well as scalars.
pub fn every_element_type_is_held<S: Space>(space: &S) -> Result<()> {
    fn check<S: Space, T: Element>(space: &S, value: T) -> Result<()> {
        let mut x = Vector::filled(space, 3, value)?.try_clone()?;
        blas1::fill(T::default(), &mut x.slice_mut(1..2)?)?;
        assert_eq!(x.to_vec()?, [value, T::default(), value]);
        let a = Matrix::from_fn(space, (2, 3), Layout::RowMajor, |i, j| {
            if i == j { value } else { T::default() }
        })?;
        let found = a.to_layout(Layout::ColMajor)?.into_vector().into_vec()?;
        assert!(
            found.into_iter().enumerate().all(|(k, element)| (element == value) == (k % 3 == 0))
        );
        Ok(())
    }
    macro_rules! check {
        ($($value:expr),*) => { $(check(space, $value)?;)* };
    }
    check!(true, -1i8, 1u8, -1i16, 1u16, -1i32, 1u32, i64::MIN, u64::MAX);
    Ok(())
}

/// Ranges, lengths and sizes that cannot be.
pub fn bad_shapes_are_refused<S: Space>(space: &S) -> Result<()> {
    let (mut x, a) = (
        Vector::<S, f64>::zeros(space, 4)?,
        Matrix::<S, f64>::zeros(space, (2, 3), Layout::RowMajor)?,
    );
    assert_refused(x.slice(2..5), ErrorKind::Shape, &["2..5", "4"]);
    assert_refused(x.slice(..=usize::MAX), ErrorKind::Shape, &["4 elements"]);
    assert_refused(x.view_mut().split_at(5), ErrorKind::Shape, &["5"]);
    assert_refused(a.submatrix(.., 1..4), ErrorKind::Shape, &["3 columns"]);
    assert_refused(a.row(2), ErrorKind::Shape, &["2 rows"]);
    assert_refused(
        a.to_layout(Layout::ColMajor)?.copy_from(&a.transposed()),
        ErrorKind::Shape,
        &["3×2", "2×3"],
    );
    assert_refused(
        Matrix::from_vec(space, (2, 3), Layout::RowMajor, vec![0.0; 5]),
        ErrorKind::Shape,
        &["6", "5"],
    );
    assert_refused(
        Matrix::<S, f64>::zeros(space, (usize::MAX, 2), Layout::RowMajor),
        ErrorKind::OutOfMemory,
        &[],
    );
    for len in [usize::MAX, usize::MAX / 4096] {
        assert_refused(Vector::<S, f64>::zeros(space, len), ErrorKind::OutOfMemory, &[]);
    }
    Ok(())
}

/// `Debug` and `Display` show small objects whole, and the corners of large ones.
pub fn printing_stays_short<S: Space>(space: &S) -> Result<()> {
    let (name, x) = (space.name(), Vector::from_fn(space, 100_000, |i| i as f64 / 2.0)?);
    assert_eq!(format!("{x:?}"), format!("Vector<f64>(length 100000 on {name})"));
    assert_eq!(format!("{x:.1}"), "[0.0, 0.5, 1.0, 1.5, …, 49998.0, 49998.5, 49999.0, 49999.5]");
    assert_eq!(Vector::from_slice(space, &[1e300, 0.25])?.to_string(), "[1e300, 0.25]");

    let dense = Matrix::from_fn(space, (2, 2), Layout::ColMajor, |i, j| (10 * i + j) as i32)?;
    assert_eq!(
        dense.to_string(),
        format!("Matrix<i32>(2×2, ColMajor, on {name})\n   0   1\n  10  11")
    );
    let sparse: CrsMatrix<S, f64> = Entries::dense(&[[0.0, 2.5], [0.0, 0.0]]).on(space)?;
    assert_eq!(
        sparse.to_string(),
        format!(
            "CrsMatrix<f64, i32>(2×2, 1 entries, on {name})\n  row 0: {{1: 2.5}}\n  row 1: {{}}"
        )
    );

    let large: CrsMatrix<S, f64> = krylith::io::generate(space, "stencil27:10")?;
    let dense = Matrix::<S, f64>::zeros(space, (300, 300), Layout::RowMajor)?;
    for text in [format!("{large:.2}"), large.graph().to_string(), dense.to_string()] {
        assert!(text.lines().count() == 10 && text.len() < 1200, "{text}");
    }
    Ok(())
}
