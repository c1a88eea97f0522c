//! Tensors, their parts, and copies between layouts and spaces.

use krylith::prelude::*;
use krylith::{ErrorKind, Mirror, deep_copy};

use crate::reference::assert_refused;

const LAYOUTS: [Layout; 2] = [Layout::RowMajor, Layout::ColMajor];

fn number<const N: usize>(point: [usize; N]) -> i32 {
    point.iter().fold(0, |number, &index| 10 * number + index as i32)
}

/// Boxes and sections have the elements at their points, in either layout.
pub fn tensors_address_their_parts<S: Space>(space: &S) -> Result<()> {
    for layout in LAYOUTS {
        let mut u = Tensor::from_fn(space, [2, 3, 4], layout, number)?;
        assert_eq!(u.subview([1..2, 1..3, 2..4])?.to_vec(Layout::RowMajor)?, [112, 113, 122, 123]);
        assert_eq!(
            u.section::<2>(1, 2)?.subview([.., ..])?.to_vec(Layout::ColMajor)?,
            [20, 120, 21, 121, 22, 122, 23, 123]
        );
        assert_eq!(u.subview([2..2, 0..3, 4..4])?.to_vec(layout)?, [0; 0]);
        u.subview_mut([0..2, 1..2, 1..4])?.section_mut::<2>(2, 1)?.fill(-1)?;
        let expected = Tensor::from_fn(space, [2, 3, 4], layout, |point| {
            if point[1..] == [1, 2] { -1 } else { number(point) }
        })?;
        assert_eq!(u.as_vector().to_vec()?, expected.into_vector().to_vec()?);

        assert_refused(
            u.subview([0..2, 0..4, 0..1]),
            ErrorKind::Shape,
            &["axis 1", "0..4", "3 indices"],
        );
        assert_refused(u.section::<2>(3, 0), ErrorKind::Shape, &["no axis 3"]);
        assert_refused(u.section::<2>(0, 2), ErrorKind::Shape, &["no index 2"]);
        assert_refused(
            TensorRef::from_vector(u.as_vector(), [5, 5], layout),
            ErrorKind::Shape,
            &["25 elements, not 24"],
        );
        assert_refused(
            Tensor::<S, u8, 3>::zeros(space, [1 << 30; 3], layout),
            ErrorKind::OutOfMemory,
            &["does not fit"],
        );
        assert_eq!(
            Tensor::<S, u8, 3>::zeros(space, [usize::MAX, 0, usize::MAX], layout)?
                .to_vec(Layout::RowMajor)?,
            [0; 0]
        );
    }
    Ok(())
}

fn copies<S: Space, D: Space>(from: &S, to: &D) -> Result<()> {
    const EXTENTS: [usize; 4] = [3, 4, 2, 5];
    let whole = EXTENTS.map(|extent| 0..extent);
    for (one, other) in LAYOUTS.into_iter().flat_map(|one| LAYOUTS.map(|other| (one, other))) {
        for part in [
            whole.clone(),
            [1..3, 0..4, 0..2, 0..5],
            [0..3, 1..3, 0..2, 1..4],
            [2..3, 0..4, 1..2, 4..5],
            [0..3, 2..2, 0..2, 0..5],
        ] {
            let source = Tensor::from_fn(from, EXTENTS, one, number)?;
            let mut target = Tensor::from_fn(to, EXTENTS, other, |_| -1)?;
            deep_copy(source.subview(part.clone())?, target.subview_mut(part.clone())?)?;
            let is_inside = |point: [usize; 4]| {
                part.iter().zip(&point).all(|(range, index)| range.contains(index))
            };
            let expected = Tensor::from_fn(to, EXTENTS, other, |point| {
                if is_inside(point) { number(point) } else { -1 }
            })?;
            assert_eq!(
                target.as_vector().to_vec()?,
                expected.as_vector().to_vec()?,
                "{one:?} {other:?} {part:?}"
            );
        }
    }
    // A section across the fastest axis has no contiguous lines.
    for (layout, axis) in
        LAYOUTS.into_iter().flat_map(|layout| (0..3).map(move |axis| (layout, axis)))
    {
        let numbered = |[i, j, k]: [usize; 3]| number([i, j, k, 0]);
        let source = Tensor::from_fn(from, [4, 3, 2], layout.other(), numbered)?;
        let mut target = Tensor::from_fn(to, [4, 3, 2], layout, |_| -1)?;
        deep_copy(source.section::<2>(axis, 1)?, target.section_mut::<2>(axis, 1)?)?;
        target.subview_mut([0..2, 0..2, 0..2])?.section_mut::<2>(axis, 0)?.fill(-2)?;
        let expected = Tensor::from_fn(to, [4, 3, 2], layout, |point| match point[axis] {
            1 => numbered(point),
            0 if point.iter().all(|&index| index < 2) => -2,
            _ => -1,
        })?;
        assert_eq!(target.to_vec(layout)?, expected.to_vec(layout)?, "{layout:?}, axis {axis}");
    }
    let (x, mut y) = (Vector::from_slice(from, &[1.5, 2.5])?, Vector::zeros(to, 3)?);
    deep_copy(&x, y.slice_mut(1..)?)?;
    assert_refused(deep_copy(&x, &mut y), ErrorKind::Shape, &["[2] into [3]"]);
    assert_eq!(y.to_vec()?, [0.0, 1.5, 2.5]);
    Ok(())
}

/// A copy reaches just its own elements, within a space and to and from the host.
pub fn deep_copies_cross_layouts_and_spaces<S: Space>(space: &S) -> Result<()> {
    copies(space, space)?;
    copies(space, &Serial::new()?)?;
    copies(&Serial::new()?, space)
}

/// A mirror shows the elements, and its changes go back.
pub fn mirrors_read_and_write<S: Space>(space: &S) -> Result<()> {
    let mut u = Tensor::from_fn(space, [2, 3], Layout::ColMajor, number)?;
    assert_eq!(Mirror::update(&mut u, |elements| std::mem::replace(&mut elements[1], 7))?, 10);
    Mirror::update(u.subview_mut([0..1, 1..3])?, <[i32]>::reverse)?;
    let mirror = Mirror::new(&u)?;
    assert_eq!(
        (mirror.as_slice(), mirror.get([1, 0]), mirror.get([2, 0])),
        (&[0, 7, 2, 11, 1, 12][..], Some(7), None)
    );
    assert_eq!(Mirror::new(u.section::<1>(0, 1)?)?.as_slice(), [7, 11, 12]);
    Ok(())
}
