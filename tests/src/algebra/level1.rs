//! Level 1 beyond what the solvers use.

use krylith::ErrorKind;
use krylith::blas1::columns;
use krylith::prelude::*;

use super::model::{LAYOUTS, Model, nan, whole};
use crate::Subject;
use crate::reference::{assert_refused, epsilon, scalar, wide};

#[track_caller]
fn assert_near<T: Scalar>(found: T, expected: Complex64) {
    assert!(
        (wide(found) - expected).norm() <= 200.0 * epsilon::<T>() * expected.norm(),
        "{found} is not {expected}"
    );
}

fn part_sum<T: Scalar>(value: T) -> f64 {
    wide(value).l1_norm()
}

pub(crate) fn vector_functions_match_plain_loops<T: Scalar>(space: &Subject) -> Result<()> {
    for len in [0, 1, 77, 5003] {
        let [a, b] =
            [1, 2].map(|seed| (0..len).map(|i| whole::<T>(seed, i, 0)).collect::<Vec<_>>());
        let (mut x, mut y) = (Vector::from_slice(space, &a)?, Vector::from_slice(space, &b)?);
        let largest = a.iter().map(|&a| part_sum(a)).fold(0.0, f64::max);
        assert_eq!(blas1::sum(&x)?, a.iter().copied().sum());
        assert_eq!(blas1::asum(&x)?.to_f64(), a.iter().map(|&a| part_sum(a)).sum::<f64>());
        assert_eq!(blas1::iamax(&x)?, a.iter().position(|&a| part_sum(a) == largest));

        let weights = Vector::from_fn(space, len, |i| T::Real::from_f64(0.5 + (i % 4) as f64))?;
        let ratios = || a.iter().zip(0..).map(|(&a, i)| wide(a).norm() / (0.5 + f64::from(i % 4)));
        assert_near(blas1::weighted_norm2(&x, &weights)?, ratios().fold(0.0, f64::hypot).into());
        assert_near(blas1::weighted_norm_inf(&x, &weights)?, ratios().fold(0.0, f64::max).into());

        let mut moduli = weights.zeros_like()?;
        blas1::abs(&x, &mut moduli)?;
        moduli
            .to_vec()?
            .into_iter()
            .zip(&a)
            .for_each(|(found, &a)| assert_near(found, wide(a).norm().into()));
        blas1::swap(&mut x, &mut y)?;
        assert_eq!((&x.to_vec()?, &y.to_vec()?), (&b, &a));
        blas1::reciprocal(&y, &mut x)?;
        for (found, &a) in x.to_vec()?.into_iter().zip(&a) {
            if a == T::ZERO {
                assert!(!found.is_finite())
            } else {
                assert_near(found, wide(a).inv())
            }
        }
    }
    let pair = |first: T, second: T| Vector::from_slice(space, &[first, second]);
    assert_eq!(
        blas1::asum(&pair(scalar(3.0, 4.0), T::ZERO)?)?.to_f64(),
        if T::IS_COMPLEX { 7.0 } else { 3.0 }
    );
    assert_eq!(blas1::iamax(&pair(T::from_f64(f64::INFINITY), nan())?)?, Some(1));
    for size in [T::Real::MAX.to_f64() / 8.0, T::Real::MIN_POSITIVE.to_f64() * 8.0] {
        let (x, ones) = (
            pair(T::from_f64(3.0 * size), T::from_f64(4.0 * size))?,
            Vector::filled(space, 2, T::Real::ONE)?,
        );
        let in_units = |norm: T::Real| T::from_f64(norm.to_f64() / size);
        assert_near(in_units(blas1::weighted_norm2(&x, &ones)?), 5.0.into());
        assert_near(
            in_units(columns::norm2(&MatrixRef::from_column(x.view()))?.to_vec()?[0]),
            5.0.into(),
        );
    }
    assert_refused(
        blas1::swap(&mut pair(T::ONE, T::ONE)?, &mut Vector::zeros(space, 3)?),
        ErrorKind::Shape,
        &["2 and 3"],
    );
    Ok(())
}

pub(crate) fn rotations_annihilate<T: Scalar>(space: &Subject) -> Result<()> {
    let tiny = |value: f64, beside: f64| {
        assert!(value.abs() <= 20.0 * epsilon::<T>() * beside.abs(), "{value} beside {beside}")
    };
    let huge = T::Real::MAX.to_f64() / 64.0;
    for (a, b) in [
        ((3.0, 1.0), (-4.0, 2.0)),
        ((-5.0, 2.0), (1.0, -1.0)),
        ((0.0, 0.0), (-2.0, 1.0)),
        ((2.0, 1.0), (0.0, 0.0)),
        ((huge, 0.0), (huge, huge)),
    ] {
        let (a, b): (T, T) = (scalar(a.0, a.1), scalar(b.0, b.1));
        let (rotation, mut x, mut y) =
            (blas1::rotg(a, b), Vector::filled(space, 70, a)?, Vector::filled(space, 70, b)?);
        blas1::rot(&mut x, &mut y, rotation.c, rotation.s)?;
        let length = wide(a).norm().hypot(wide(b).norm());
        tiny(wide(rotation.r).norm() - length, length);
        tiny(wide(x.to_vec()?[69] - rotation.r).norm(), length);
        tiny(blas1::norm_inf(&y)?.to_f64(), length);
    }
    assert_eq!(blas1::rotg(3.0, -4.0).r, -5.0);
    let (least, most) =
        ((T::Real::MIN_POSITIVE * T::Real::EPSILON).to_f64(), T::Real::MAX.to_f64());
    for (a, b) in [(least, least), (least, 1.0), (most, most)] {
        let rotation = blas1::rotg::<T>(scalar(a, a), scalar(b, 0.0));
        tiny(rotation.c.to_f64().hypot(wide(rotation.s).norm()) - 1.0, 1.0);
    }
    assert_eq!(blas1::rotmg([1.0, 1.0], 1e200, 1.0)?.x, 1e200);
    assert_refused(
        blas1::rotmg([1.0, -1.0], 1e-170, 1e-170),
        ErrorKind::InvalidArgument,
        &["rotmg"],
    );

    let real = T::Real::from_f64;
    for [d1, d2, a, b] in [
        [2.0, 3.0, 5.0, 1.0],
        [2.0, 3.0, 1.0, -5.0],
        [1e9, 1e-9, 1.0, 2.0],
        [1e-9, 1.0, 1.0, 1e-7],
        [4.0, -1.0, 1.0, 1.0],
        [1.0, 1.0, 2.0, 0.0],
    ] {
        let rotation = blas1::rotmg([real(d1), real(d2)], real(a), real(b))?;
        let (mut x, mut y) = (
            Vector::from_slice(space, &[a, 0.0].map(real))?,
            Vector::from_slice(space, &[b, 1.0].map(real))?,
        );
        blas1::rotm(&mut x, &mut y, rotation.h)?;
        let ([e1, e2], x, y) = (rotation.scales.map(Real::to_f64), x.to_vec()?, y.to_vec()?);
        tiny((x[0] - rotation.x).to_f64(), x[0].to_f64());
        tiny(y[0].to_f64(), b * rotation.h[1][1].to_f64());
        // Each column keeps its weighted length.
        for (k, before) in [d1 * a * a + d2 * b * b, d2].into_iter().enumerate() {
            tiny(e1 * x[k].to_f64().powi(2) + e2 * y[k].to_f64().powi(2) - before, before);
        }
        assert!([e1, e2].iter().all(|scale| scale.abs().log2().abs() < 24.0));
    }
    for [d1, d2] in [[-1.0, 1.0], [1.0, -2.0], [f64::INFINITY, 1.0]] {
        assert_refused(
            blas1::rotmg([real(d1), real(d2)], real(1.0), real(1.0)),
            ErrorKind::InvalidArgument,
            &["rotmg"],
        );
    }
    Ok(())
}

pub(crate) fn columns_are_treated_as_vectors<T: Scalar>(space: &Subject) -> Result<()> {
    for (shape, layout) in [((0, 2), 0), ((3, 0), 1), ((5, 3), 0), ((2100, 2), 1), ((2100, 2), 0)]
        .map(|(shape, k)| (shape, LAYOUTS[k]))
    {
        let [a, b, c] = [1, 2, 3].map(|seed| Model::<T>::dense(seed, shape));
        let (frame, y) = (a.framed(space, layout)?, b.matrix(space, layout.other())?);
        let (x, weights) = (
            frame.submatrix(1.., 1..)?,
            Matrix::from_fn(space, shape, layout, |i, j| {
                T::Real::from_f64((1 + i % 3 + j) as f64)
            })?,
        );
        let sums = [columns::sum(&x)?, columns::dot(&x, &y)?, columns::dot_unconjugated(&x, &y)?];
        let norms = [
            columns::asum(&x)?,
            columns::norm1(&x)?,
            columns::norm2(&x)?,
            columns::norm_inf(&x)?,
            columns::weighted_norm2(&x, &weights)?,
            columns::weighted_norm_inf(&x, &weights)?,
        ];
        let (places, [xs, ys], ws) = (
            columns::iamax(&x)?,
            [x, y.view()].map(|m| m.to_layout(Layout::ColMajor)),
            weights.to_layout(Layout::ColMajor)?,
        );
        let (xs, ys) = (xs?, ys?);
        assert_eq!(places.len(), shape.1);
        for (j, place) in places.into_iter().enumerate() {
            let (x, y, w) = (xs.column(j)?, ys.column(j)?, ws.column(j)?);
            for (found, expected) in sums.iter().zip([
                blas1::sum(&x)?,
                blas1::dot(&x, &y)?,
                blas1::dot_unconjugated(&x, &y)?,
            ]) {
                assert_eq!(found.to_vec()?[j], expected);
            }
            let expected = [
                blas1::asum(&x)?,
                blas1::norm1(&x)?,
                blas1::norm2(&x)?,
                blas1::norm_inf(&x)?,
                blas1::weighted_norm2(&x, &w)?,
                blas1::weighted_norm_inf(&x, &w)?,
            ];
            for (found, expected) in norms.iter().zip(expected) {
                assert_near(found.to_vec()?[j], wide(expected));
            }
            assert_eq!(place, blas1::iamax(&x)?);
        }

        let (factors, two) = (Model::<T>::dense(4, (shape.1, 1)), scalar::<T>(2.0, 1.0));
        let (by_column, mut z) = (factors.vector(space)?, c.framed(space, layout)?);
        columns::update(&by_column, &x, two, &y, -T::ONE, &mut z.submatrix_mut(1.., 1..)?)?;
        c.map(|i, j, c| Some(factors.get(j, 0) * a.get(i, j) + two * b.get(i, j) - c))
            .assert_fills_frame("update", &z)?;
        let mut z = c.output(T::ZERO).matrix(space, layout)?;
        columns::axpby(T::ONE, &x, T::ZERO, &mut z)?;
        columns::axpy(two - T::ONE, &x, &mut z)?;
        columns::scal(&by_column, &mut z)?;
        a.map(|_, j, a| Some(two * a * factors.get(j, 0))).assert_fills("axpby and scal", &z)?;
        columns::multiply(&c.vector(space)?, &x, &mut z)?;
        let (weighed, mut other) =
            (a.map(|i, _, a| Some(c.get(i, 0) * a)), y.to_layout(y.layout())?);
        columns::swap(&mut z, &mut other)?;
        columns::rot(&mut z, &mut other, T::Real::from_f64(3.0), two)?;
        b.blend([T::from_f64(3.0), two], &weighed).assert_fills("multiply, swap and rot", &z)?;
        b.blend([-two.conj(), T::from_f64(3.0)], &weighed)
            .assert_fills("multiply, swap and rot", &other)?;
    }
    let (mut x, y) = (
        Matrix::<_, T>::zeros(space, (2, 3), Layout::RowMajor)?,
        Matrix::zeros(space, (3, 2), Layout::RowMajor)?,
    );
    assert_refused(columns::dot(&x, &y), ErrorKind::Shape, &["2×3 and 3×2"]);
    assert_refused(
        columns::scal(&Vector::zeros(space, 2)?, &mut x),
        ErrorKind::Shape,
        &["2×3", "2 coefficients"],
    );
    Ok(())
}

pub(crate) fn selections_gather_and_add<T: Scalar>(space: &Subject) -> Result<()> {
    let places: Vec<i32> = (0..700).map(|k| k * k % 311).collect();
    let (selection, mut whole) = (
        krylith_core::algorithm::Selection::new(space, &places)?,
        crate::reference::random::<T>(1, 311),
    );
    let (mut x, mut values) =
        (Vector::from_slice(space, &whole)?, Vector::zeros(space, places.len())?);
    selection.gather(x.view(), values.view_mut())?;
    let gathered: Vec<_> = places.iter().map(|&place| whole[place as usize]).collect();
    assert_eq!(values.to_vec()?, gathered);
    selection.add(values.view(), x.view_mut())?;
    places.iter().zip(gathered).for_each(|(&place, value)| whole[place as usize] += value);
    assert_eq!(x.to_vec()?, whole);
    Ok(())
}
