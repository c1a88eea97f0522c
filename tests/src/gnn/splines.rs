//! Splines against their recurrence, and the convolution against its parts.

use krylith::ErrorKind;
use krylith::gnn::{
    self, Basis, ControlPoints, Float, Groups, Reduce, Spline, SplineConvolution, SplineWeights,
};
use krylith::prelude::*;

use super::derivatives::assert_gradient;
use super::{
    Listed, assert_near, cube, indices, matrix, numbers, random_below, random_cube, widened,
};
use crate::Subject;
use crate::reference::{assert_refused, random, reals};

/// The B-spline on the knots `0, 1, …, degree + 1`, by Cox and de Boor.
fn cardinal(degree: usize, t: f64) -> f64 {
    match degree as f64 {
        0.0 => f64::from((0.0..1.0).contains(&t)),
        p => (t * cardinal(degree - 1, t) + (p + 1.0 - t) * cardinal(degree - 1, t - 1.0)) / p,
    }
}

fn splines() -> Result<Vec<Spline>> {
    (1..=3)
        .map(|degree| {
            Spline::new(
                degree,
                &[ControlPoints::Open(degree + 2), ControlPoints::Closed(4 / degree.min(2))],
            )
        })
        .collect()
}

/// Well away from the knots of [`splines`].
fn coordinates<R: Real>(edges: usize) -> Vec<R> {
    let quarters = random_below(1, 2 * edges, 4).into_iter().zip(random::<f64>(2, 2 * edges));
    quarters
        .map(|(quarter, offset)| R::from_f64((quarter as f64 + 0.5 + 0.4 * offset) / 4.0))
        .collect()
}

pub(crate) fn bases_follow_their_recurrence<R: Float, I: Index>(space: &Subject) -> Result<()> {
    let pseudo = [coordinates::<R>(6), reals(&[0.0, 0.0, 1.0, 1.0, 0.5, 0.25])].concat();
    for spline in splines()? {
        let basis: Basis<_, R, I> = spline.basis(&matrix(space, (9, 2), &pseudo)?)?;
        let (degree, slots, &[ControlPoints::Open(open), ControlPoints::Closed(closed)]) =
            (spline.degree(), spline.slots(), spline.dimensions())
        else {
            unreachable!()
        };
        let (mut values, mut points) = (Vec::new(), Vec::new());
        for (u, slot) in pseudo.chunks(2).flat_map(|u| (0..slots).map(move |slot| (u, slot))) {
            let along = |u: R, k: usize, intervals: usize, count: usize| {
                let v = u.to_f64() * intervals as f64;
                (cardinal(degree, v.fract() + (degree - k) as f64), (v as usize + k) % count)
            };
            let (first, second) = (
                along(u[0], slot % (degree + 1), open - degree, open),
                along(u[1], slot / (degree + 1), closed, closed),
            );
            values.push(first.0 * second.0);
            points.push(first.1 + open * second.1);
        }
        assert_near("basis", basis.values(), &values);
        assert_eq!(numbers(basis.points()), points);

        let (inside, g) = (&pseudo[..12], matrix(space, (6, slots), &random::<R>(3, 6 * slots))?);
        let gradient = spline.basis_gradient(&matrix(space, (6, 2), inside)?, &g)?;
        let at = |u: &[R]| {
            spline.basis::<_, R, I>(&matrix(space, (6, 2), u)?).map(|basis| widened(basis.values()))
        };
        assert_gradient("basis", inside, &widened(&g), &widened(&gradient), &at)?;
    }
    Ok(())
}

pub(crate) fn weightings_match_plain_loops<R: Float, I: Index>(space: &Subject) -> Result<()> {
    let (edges, slots, extents @ [_, inputs, outputs]) = (5, 3, [4, 2, 260]);
    let (points, operands) = (
        random_below(4, edges * slots, 4),
        [edges * inputs, 4 * inputs * outputs, edges * slots]
            .map(|len| random::<R>(len as u64, len)),
    );
    let parts = |[x, weights, values]: [&[R]; 3]| -> Result<_> {
        let points =
            Matrix::from_vector(indices::<I>(space, &points)?, (edges, slots), Layout::RowMajor)?;
        Ok((
            Basis::new(matrix(space, (edges, slots), values)?, points)?,
            matrix(space, (edges, inputs), x)?,
            cube(space, extents, weights)?,
        ))
    };
    let all @ [x, weights, values] = operands.each_ref().map(Vec::as_slice);
    let term = |e: usize, s: usize, i: usize, o: usize| {
        (values[e * slots + s]
            * x[e * inputs + i]
            * weights[(points[e * slots + s] * inputs + i) * outputs + o])
            .to_f64()
    };
    let expected: Vec<f64> = (0..edges * outputs)
        .map(|k| {
            (0..slots * inputs)
                .map(|j| term(k / outputs, j / inputs, j % inputs, k % outputs))
                .sum()
        })
        .collect();
    let ((basis, x, weights), g) =
        (parts(all)?, matrix(space, (edges, outputs), &random::<R>(5, edges * outputs))?);
    assert_near("weighting", &basis.apply(&x, &weights)?, &expected);
    let found = basis.apply_gradients(&x, &weights, &g)?;
    for (k, gradient) in
        [widened(&found.x), widened(&found.weights), widened(&found.basis)].iter().enumerate()
    {
        assert_gradient(&format!("operand {k}"), all[k], &widened(&g), gradient, &|changed| {
            let (basis, x, weights) =
                parts(std::array::from_fn(|j| if j == k { changed } else { all[j] }))?;
            basis.apply(&x, &weights).map(|y| widened(&y))
        })?;
    }
    Ok(())
}

pub(crate) fn convolutions_match_their_parts<R: Float, I: Index>(space: &Subject) -> Result<()> {
    let (edges, inputs, outputs) = (30, 3, 2);
    // The last has so many control points that its nodes take several chunks.
    let fine = Spline::new(1, &[ControlPoints::Open(129), ControlPoints::Closed(128)])?;
    for (number, spline) in splines()?.into_iter().chain([fine]).enumerate() {
        let (nodes, averages) = (12, number % 2 == 1);
        let (senders, receivers) = (
            indices::<I>(space, &random_below(6, edges, nodes))?,
            indices::<I>(space, &random_below(7, edges, nodes - 1))?,
        );
        let layer =
            SplineConvolution::new(&spline, nodes, &senders, &receivers)?.averaging(averages);
        let extents = [spline.points(), inputs, outputs];
        let lens = [nodes * inputs, 0, extents.iter().product(), inputs * outputs, outputs];
        let operands = lens
            .map(|len| if len == 0 { coordinates::<R>(edges) } else { random(len as u64, len) });
        let parts = |[x, pseudo, weights, root, bias]: [&[R]; 5]| -> Result<_> {
            let (x, pseudo) =
                (matrix(space, (nodes, inputs), x)?, matrix(space, (edges, 2), pseudo)?);
            Ok((
                x,
                pseudo,
                cube(space, extents, weights)?,
                matrix(space, (inputs, outputs), root)?,
                Vector::from_slice(space, bias)?,
            ))
        };
        let all = operands.each_ref().map(Vec::as_slice);
        let (x, pseudo, weights, root, bias) = parts(all)?;

        let (basis, sent, by) = (
            spline.basis::<_, R, I>(&pseudo)?,
            gnn::select_rows(&x, &senders)?,
            Groups::by_index(&receivers).count(nodes),
        );
        let how = if averages { Reduce::Mean } else { Reduce::Sum };
        let messages = basis.apply(&sent, &weights)?;
        let mut expected = widened(&gnn::reduce(how, &messages, by)?);
        assert_near(
            "messages",
            &layer.forward(&x, &pseudo, SplineWeights::new(&weights))?,
            &expected,
        );
        for (k, y) in expected.iter_mut().enumerate() {
            let own = (0..inputs).map(|i| {
                (all[0][k / outputs * inputs + i] * all[3][i * outputs + k % outputs]).to_f64()
            });
            *y += own.sum::<f64>() + all[4][k % outputs].to_f64();
        }
        let (parameters, g) = (
            SplineWeights::new(&weights).root(&root).bias(&bias),
            matrix(space, (nodes, outputs), &random::<R>(8, nodes * outputs))?,
        );
        assert_near("convolution", &layer.forward(&x, &pseudo, parameters)?, &expected);

        let found = layer.backward(&x, &pseudo, parameters, &g)?;
        let gradients = [
            widened(&found.x),
            widened(&found.pseudo),
            widened(&found.weights),
            widened(&found.root.unwrap()),
            widened(&found.bias.unwrap()),
        ];
        // A step would cross the fine spline's knots, so there the parts' gradient stands in.
        for (k, gradient) in gradients.iter().enumerate().filter(|&(k, _)| (number, k) != (3, 1)) {
            assert_gradient(
                &format!("operand {k} of {spline:?}"),
                all[k],
                &widened(&g),
                gradient,
                &|changed| {
                    let (x, pseudo, weights, root, bias) =
                        parts(std::array::from_fn(|j| if j == k { changed } else { all[j] }))?;
                    layer
                        .forward(&x, &pseudo, SplineWeights::new(&weights).root(&root).bias(&bias))
                        .map(|y| widened(&y))
                },
            )?;
        }
        let of_basis = basis
            .apply_gradients(&sent, &weights, &gnn::reduce_gradient(how, &messages, by, &g)?)?
            .basis;
        let [mut ours, mut theirs] =
            [found.pseudo, spline.basis_gradient(&pseudo, &of_basis)?].map(Matrix::into_vector);
        blas1::scal(R::from_f64(1.0 / 128.0), &mut ours)
            .and(blas1::scal(R::from_f64(1.0 / 128.0), &mut theirs))?;
        assert_near("coordinates", &ours, &widened(&theirs));
    }
    Ok(())
}

pub(crate) fn spline_ends_and_bad_splines<R: Float, I: Index>(space: &Subject) -> Result<()> {
    let (spline, node) =
        (Spline::new(1, &[ControlPoints::Open(3)])?, indices::<I>(space, &[0, 0])?);
    let layer = SplineConvolution::new(&spline, 1, &node, &node)?.averaging(false);
    let (one, weights) =
        (matrix(space, (1, 1), &[R::ONE])?, cube(space, [3, 1, 1], &reals::<R>(&[1.0, 2.0, 7.0]))?);
    let (at, parameters) =
        (|u: f64| matrix(space, (2, 1), &reals::<R>(&[0.0, u])), SplineWeights::new(&weights));
    assert_eq!(widened(&layer.forward(&one, &at(1.0)?, parameters)?), [8.0]);
    assert_eq!(widened(&layer.backward(&one, &at(1.0)?, parameters, &one)?.pseudo), [2.0, 10.0]);

    for (u, shown) in [(-0.25, "-0.25"), (1.5, "1.5"), (f64::NAN, "NaN")] {
        let words = ["coordinate 0 of edge 1", shown];
        assert_refused(
            layer.forward(&one, &at(u)?, parameters),
            ErrorKind::InvalidArgument,
            &words,
        );
        assert_refused(
            layer.backward(&one, &at(u)?, parameters, &one),
            ErrorKind::InvalidArgument,
            &words,
        );
        assert_refused(spline.basis::<_, R, I>(&at(u)?), ErrorKind::InvalidArgument, &words);
    }
    let (pseudo, too_few) = (at(1.0)?, random_cube::<R>(space, [2, 1, 1], 1)?);
    assert_refused(
        layer.forward(&one, &pseudo, SplineWeights::new(&too_few)),
        ErrorKind::Shape,
        &["[2, 1, 1]", "[3, 1, 1]"],
    );
    assert_refused(layer.forward(&pseudo, &pseudo, parameters), ErrorKind::Shape, &["x has"]);
    assert_refused(
        layer.forward(&one, &pseudo, parameters.root(&pseudo)),
        ErrorKind::Shape,
        &["root"],
    );
    assert_refused(
        layer.backward(&one, &pseudo, parameters, &pseudo),
        ErrorKind::Shape,
        &["gradient"],
    );
    assert_refused(
        spline.basis::<_, R, I>(&pseudo)?.apply(&pseudo, &too_few),
        ErrorKind::Structure,
        &["position 2", "2 control points"],
    );
    let beyond = indices::<I>(space, &[0, 1])?;
    assert_refused(
        SplineConvolution::new(&spline, 1, &node, &beyond),
        ErrorKind::Structure,
        &["receivers", "position 1"],
    );
    assert_refused(
        Spline::new(3, &[ControlPoints::Closed(2), ControlPoints::Open(3)]),
        ErrorKind::InvalidArgument,
        &["dimension 1", "4 or more"],
    );
    assert_refused(
        Spline::new(4, &[ControlPoints::Open(9)]),
        ErrorKind::InvalidArgument,
        &["degree"],
    );
    assert_refused(
        Spline::new(1, &[ControlPoints::Open(usize::MAX); 2]),
        ErrorKind::InvalidArgument,
        &["more than"],
    );

    let none = indices::<I>(space, &[])?;
    let y = SplineConvolution::new(&spline, 1, &none, &none)?.forward(
        &one,
        &matrix(space, (0, 1), &[])?,
        parameters.root(&one),
    )?;
    assert_eq!(y.list(), [R::ONE]);
    Ok(())
}
