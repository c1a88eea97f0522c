//! Scatters, segments and gathers, against lists of each group's members.

use krylith::gnn::{self, Extreme, Float, GroupPlan, Groups, Reduce, Reducible, Variance};
use krylith::prelude::*;
use krylith::{ErrorKind, sparse};

use super::{
    Cube, Listed, assert_near, assert_same_everywhere, cube, indices, matrix, numbers,
    random_below, random_cube, widened,
};
use crate::Subject;
use crate::reference::{assert_refused, reals};

/// For each element of a result, the positions and the places in `x` of its members.
fn members(
    extents: [usize; 3],
    axis: usize,
    count: usize,
    group_of: &dyn Fn([usize; 3]) -> Option<usize>,
) -> Vec<Vec<(usize, usize)>> {
    let mut results = extents;
    results[axis] = count;
    let mut all = vec![Vec::new(); results.iter().product()];
    for place in 0..extents.iter().product() {
        let point =
            [place / extents[2] / extents[1], place / extents[2] % extents[1], place % extents[2]];
        if let Some(group) = group_of(point) {
            let mut target = point;
            target[axis] = group;
            all[(target[0] * results[1] + target[1]) * results[2] + target[2]]
                .push((point[axis], place));
        }
    }
    all
}

fn assert_reductions<R: Float, I: Index>(
    x: &Cube<R>,
    groups: Groups<'_, Subject, I>,
    axis: usize,
    members: &[Vec<(usize, usize)>],
) -> Result<()> {
    let (values, len, what) = (x.list(), x.extents()[axis], &format!("{groups:?} of {x:?}"));
    let each = |reduce: &dyn Fn(&mut dyn Iterator<Item = R>, usize) -> R| -> Vec<R> {
        members
            .iter()
            .map(|own| reduce(&mut own.iter().map(|member| values[member.1]), own.len()))
            .collect()
    };
    // In the order of their positions, so the bits are known.
    let sums = each(&|own, _| own.fold(R::ZERO, |sum, value| sum + value));
    let mut y = gnn::reduce(Reduce::Sum, x, groups)?;
    assert_eq!(y.list(), sums, "{what}");
    let means =
        each(&|own, n| own.fold(R::ZERO, |sum, value| sum + value) / R::from_f64(n.max(1) as f64));
    gnn::reduce_into(Reduce::Mean, x, groups, &mut y)?;
    assert_eq!(y.list(), means, "{what}");
    let products: Vec<_> = members
        .iter()
        .zip(&means)
        .map(|(own, &mean)| own.iter().fold(mean, |product, member| product * values[member.1]))
        .collect();
    gnn::accumulate(Reduce::Product, x, groups, &mut y)?;
    assert_eq!(y.list(), products, "{what}");
    gnn::reduce_into(Reduce::Sum, x, groups, &mut y)?;
    assert_eq!(y.list(), sums, "{what}");

    for (extreme, sign) in [(Extreme::Min, 1.0), (Extreme::Max, -1.0)] {
        let size = |member: &&(usize, usize)| sign * values[member.1].to_f64();
        let best = members.iter().map(|own| own.iter().min_by(|a, b| size(a).total_cmp(&size(b))));
        let expected: (Vec<_>, Vec<_>) =
            best.map(|best| best.map_or((R::ZERO, len), |best| (values[best.1], best.0))).unzip();
        let (found, positions) = gnn::locate(extreme, x, groups)?;
        assert_eq!((found.list(), numbers(&positions)), expected, "{what}");
    }

    let wide = |own: &[(usize, usize)]| {
        own.iter().map(|member| values[member.1].to_f64()).collect::<Vec<_>>()
    };
    let logs: Vec<_> = members
        .iter()
        .map(|own| wide(own).iter().map(|value| value.exp()).sum::<f64>().ln())
        .collect();
    assert_near(what, &gnn::logsumexp(x, groups)?, &logs);
    let deviation = |own: Vec<f64>| {
        let mean = own.iter().sum::<f64>() / own.len() as f64;
        (own.iter().map(|value| (value - mean).powi(2)).sum::<f64>()
            / (own.len().max(2) - 1) as f64)
            .sqrt()
    };
    assert_near(
        what,
        &gnn::std(Variance::Sample, x, groups)?,
        &members.iter().map(|own| deviation(wide(own))).collect::<Vec<_>>(),
    );
    let (mut shares, mut spread) =
        (vec![f64::NEG_INFINITY; values.len()], vec![R::ZERO; values.len()]);
    for (k, own) in members.iter().enumerate() {
        own.iter().for_each(|&(_, place)| {
            (shares[place], spread[place]) = (values[place].to_f64() - logs[k], sums[k])
        });
    }
    assert_near(what, &gnn::log_softmax(x, groups)?, &shares);
    assert_near(
        what,
        &gnn::softmax(x, groups)?,
        &shares.iter().map(|share| share.exp()).collect::<Vec<_>>(),
    );
    assert_eq!(gnn::reduce_gradient(Reduce::Sum, x, groups, &y)?.list(), spread, "{what}");
    Ok(())
}

/// Along every axis, with every kind of stretching, planned and not.
pub(crate) fn scatters_match_lists_of_members<R: Float, I: Index>(space: &Subject) -> Result<()> {
    const COUNT: usize = 5;
    let shapes = [
        ([40, 1, 1], 0),
        ([9, 1, 300], 0),
        ([2, 9, 3], 1),
        ([3, 2, 7], 2),
        ([0, 2, 2], 0),
        ([2, 3, 0], 1),
    ];
    for (extents, axis) in shapes {
        let x = random_cube::<R>(space, extents, 1)?;
        let along = random_below(2, extents[axis], COUNT - 1);
        let (index, expected) = (
            indices::<I>(space, &along)?,
            members(extents, axis, COUNT, &|point| Some(along[point[axis]])),
        );
        let groups = Groups::by_index(&index).axis(axis as isize - 3).count(COUNT);
        assert_reductions(&x, groups, axis, &expected)?;
        assert_reductions(&x, (&GroupPlan::new(groups, &extents)?).into(), axis, &expected)?;
    }
    let (extents, x) = ([2, 6, 3], random_cube::<R>(space, [2, 6, 3], 3)?);
    for (own, axis) in [
        ([2, 6, 3], 1),
        ([2, 6, 1], 1),
        ([1, 6, 3], 1),
        ([2, 1, 3], 1),
        ([2, 6, 1], 0),
        ([2, 6, 1], 2),
        ([1, 6, 1], 1),
    ] {
        let given = random_below(4, own.iter().product(), COUNT);
        let index = Tensor::from_vector(indices::<I>(space, &given)?, own, Layout::RowMajor)?;
        let group_of = |[i, j, k]: [usize; 3]| {
            Some(given[(i % own[0] * own[1] + j % own[1]) * own[2] + k % own[2]])
        };
        assert_reductions(
            &x,
            Groups::by_index(&index).axis(axis as isize).count(COUNT),
            axis,
            &members(extents, axis, COUNT, &group_of),
        )?;
    }
    Ok(())
}

pub(crate) fn segments_match_lists_of_members<R: Float, I: Index>(space: &Subject) -> Result<()> {
    let (extents, x) = ([2, 7, 3], random_cube::<R>(space, [2, 7, 3], 5)?);
    let (offsets, sorted) =
        ([[1, 1, 4, 6], [0, 5, 7, 7]], [[0, 0, 2, 2, 2, 3, 3], [1, 1, 1, 1, 1, 1, 2]]);
    for batches in [1, 2] {
        let table = |rows: &[usize]| {
            Matrix::from_vector(
                indices::<I>(space, rows)?,
                (batches, rows.len() / batches),
                Layout::RowMajor,
            )
        };
        let by_offsets = table(offsets[..batches].as_flattened())?;
        let segment_of = |[i, j, _]: [usize; 3]| {
            offsets[i % batches].windows(2).position(|ends| (ends[0]..ends[1]).contains(&j))
        };
        assert_reductions(
            &x,
            Groups::by_offsets(&by_offsets),
            1,
            &members(extents, 1, 3, &segment_of),
        )?;
        let by_index = table(sorted[..batches].as_flattened())?;
        let count = 4;
        let expected = members(extents, 1, count, &|[i, j, _]| Some(sorted[i % batches][j]));
        assert_reductions(&x, Groups::by_sorted_index(&by_index), 1, &expected)?;
    }

    let rows = matrix(space, (3, 2), &reals::<R>(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]))?
        .to_layout(Layout::ColMajor)?;
    let gathered = gnn::gather(&rows, Groups::by_offsets(&indices::<I>(space, &[1, 3, 3, 4])?))?;
    assert_eq!(widened(&gathered), [0.0, 0.0, 1.0, 2.0, 1.0, 2.0, 5.0, 6.0]);
    let gathered =
        gnn::gather(&rows, Groups::by_sorted_index(&indices::<I>(space, &[0, 1, 1])?).axis(1))?;
    assert_eq!(widened(&gathered), [1.0, 2.0, 2.0, 3.0, 4.0, 4.0, 5.0, 6.0, 6.0]);
    let from_the_end = Vector::from_slice(space, &[!I::ZERO, I::ZERO, I::ZERO - I::from_usize(3)])?;
    assert_eq!(widened(&gnn::select_rows(&rows, &from_the_end)?), [5.0, 6.0, 1.0, 2.0, 1.0, 2.0]);
    Ok(())
}

/// Enough positions for every thread to sort a part, with one group much larger than the others.
pub(crate) fn groups_have_the_same_bits_everywhere<R: Float, I: Index>(
    space: &Subject,
) -> Result<()> {
    const LEN: usize = 13_000;
    let keys: Vec<_> =
        random_below(6, LEN, 600).into_iter().map(|key| key.saturating_sub(100)).collect();
    assert_same_everywhere(space, |space| {
        let (x, index) = (random_cube::<R>(space, [LEN, 1, 1], 7)?, indices::<I>(space, &keys)?);
        let plan = GroupPlan::new(Groups::by_index(&index), &[LEN])?;
        let sums = gnn::reduce(Reduce::Sum, &x, &plan)?;
        assert_eq!(gnn::reduce(Reduce::Sum, &x, Groups::by_index(&index))?.list(), sums.list());
        let others = [
            gnn::softmax(&x, &plan)?,
            gnn::logsumexp(&x, &plan)?,
            gnn::std(Variance::Population, &x, &plan)?,
            sums,
        ];
        Ok(others.map(|result| result.list()))
    })
}

pub(crate) fn special_values_reach_only_their_groups<R: Float, I: Index>(
    space: &Subject,
) -> Result<()> {
    let (nan, inf, huge) = (f64::NAN, f64::INFINITY, R::MAX.to_f64() * 0.75);
    let groups = [
        [1.0, nan, nan],
        [-inf, -inf, -inf],
        [inf, 0.0, inf],
        [-inf, 0.0, 0.0],
        [0.1, 0.1, 0.1],
        [huge, 0.0, -huge],
    ];
    let x = Vector::from_vec(space, reals::<R>(groups.as_flattened()))?;
    let offsets = indices::<I>(space, &[0, 3, 6, 9, 12, 15, 18, 18])?;
    let (by, tenth, third) = (Groups::by_offsets(&offsets), R::from_f64(0.1).to_f64(), 1.0 / 3.0);
    let (greatest, positions) = gnn::locate(Extreme::Max, &x, by)?;
    assert_near("max", &greatest, &[nan, -inf, inf, 0.0, tenth, huge, 0.0]);
    assert_eq!(numbers(&positions), [1, 3, 6, 10, 12, 15, 18]);
    assert_near(
        "min",
        &gnn::reduce(Reduce::Min, &x, by)?,
        &[nan, -inf, 0.0, -inf, tenth, -huge, 0.0],
    );
    assert_near(
        "logsumexp",
        &gnn::logsumexp(&x, by)?,
        &[nan, -inf, inf, 2f64.ln(), 0.1 + 3f64.ln(), huge, -inf],
    );
    let shares = [[nan; 3], [nan; 3], [nan; 3], [0.0, 0.5, 0.5], [third; 3], [1.0, 0.0, 0.0]];
    assert_near("softmax", &gnn::softmax(&x, by)?, shares.as_flattened());
    assert_near(
        "log_softmax",
        &gnn::log_softmax(&x, by)?.slice(..15)?.try_clone()?,
        &shares[..5].as_flattened().iter().map(|p| p.ln()).collect::<Vec<_>>(),
    );
    assert_near("std", &gnn::std(Variance::Sample, &x, by)?, &[nan, nan, nan, nan, 0.0, huge, 0.0]);
    let slopes = gnn::std_gradient(Variance::Sample, &x, by, &Vector::filled(space, 7, R::ONE)?)?;
    assert_eq!(widened(&slopes)[12..], [0.0, 0.0, 0.0, 0.5, 0.0, -0.5]);

    let mut y = Vector::from_vec(space, reals::<R>(&[5.0, -inf, nan, 0.0, 0.0, 0.0, -2.0]))?;
    assert_eq!(
        numbers(&gnn::accumulate_located(Extreme::Max, &x, by, &mut y)?),
        [1, 18, 18, 18, 12, 15, 18]
    );
    assert_near("accumulated max", &y, &[nan, -inf, nan, 0.0, tenth, huge, -2.0]);
    gnn::accumulate_logsumexp(&x, by, &mut y)?;
    assert_near(
        "accumulated logsumexp",
        &y,
        &[nan, -inf, nan, 3f64.ln(), 0.1 + 4f64.ln(), huge, -2.0],
    );
    Ok(())
}

pub(crate) fn integers_are_reduced_exactly<I: Index + Reducible>(space: &Subject) -> Result<()> {
    let (most, signed) = (I::from_usize(I::MAX), |value: i32| {
        if value < 0 { !I::from_usize(!value as usize) } else { I::from_usize(value as usize) }
    });
    let x = Vector::from_slice(
        space,
        &[most, signed(-7), most, signed(0), !most, most - I::ONE, !most],
    )?;
    let index = indices::<I>(space, &[0, 1, 0, 1, 3, 0, 3])?;
    let reduced = |how| gnn::reduce(how, &x, Groups::by_index(&index)).map(|y| y.list());
    assert_eq!(reduced(Reduce::Mean)?, [most - I::ONE, signed(-4), I::ZERO, !most]);
    assert_eq!(reduced(Reduce::Sum)?, [most - signed(3), signed(-7), I::ZERO, I::ZERO]);
    assert_eq!(reduced(Reduce::Product)?, [most - I::ONE, I::ZERO, I::ONE, I::ZERO]);
    let (greatest, positions) = gnn::locate(Extreme::Max, &x, Groups::by_index(&index))?;
    assert_eq!(
        (greatest.list(), numbers(&positions)),
        (vec![most, I::ZERO, I::ZERO, !most], vec![0, 3, 7, 4])
    );
    let mut y = Vector::from_slice(space, &[1, 8, -5, 2].map(signed))?;
    gnn::accumulate(Reduce::Mean, &x, Groups::by_index(&index), &mut y)?;
    assert_eq!(y.list(), [most, I::ZERO, signed(-5), !most + I::ONE]);
    Ok(())
}

pub(crate) fn aggregates_are_gathers_and_then_segments<R: Float, I: Index>(
    space: &Subject,
) -> Result<()> {
    let chosen = random_below(8, 12 * 9, 3);
    let pattern = Matrix::from_fn(space, (12, 9), Layout::RowMajor, |i, j| {
        if i != 4 && chosen[9 * i + j] == 0 { R::ONE } else { R::ZERO }
    })?;
    let graph = sparse::from_dense::<_, R, I>(&pattern)?.into_parts().0;
    let (x, offsets) = (random_cube::<R>(space, [9, 2, 3], 9)?, graph.offsets());
    let (messages, by) = (gnn::select_rows(&x, &graph.columns())?, Groups::by_offsets(&offsets));
    for how in [Reduce::Sum, Reduce::Product, Reduce::Mean, Reduce::Min, Reduce::Max] {
        assert_eq!(
            gnn::aggregate(how, &x, &graph)?.list(),
            gnn::reduce(how, &messages, by)?.list(),
            "{how:?}"
        );
    }
    let columns: Vec<_> = numbers(&graph.columns().try_clone()?).into_iter().chain([9]).collect();
    let expected: Vec<_> = numbers(&gnn::locate(Extreme::Min, &messages, by)?.1)
        .into_iter()
        .map(|edge| columns[edge])
        .collect();
    let (least, rows) = gnn::aggregate_located(Extreme::Min, &x, &graph)?;
    assert_eq!(numbers(&rows), expected);
    assert_eq!(
        gnn::located_gradient(&x, 0, &rows, &least)?.list(),
        gnn::aggregate_gradient(Reduce::Min, &x, &graph, &least)?.list()
    );
    assert_refused(
        gnn::aggregate(Reduce::Sum, &messages, &graph),
        ErrorKind::Shape,
        &["9 columns"],
    );
    Ok(())
}

pub(crate) fn bad_groups_are_located<R: Float, I: Index>(space: &Subject) -> Result<()> {
    let (x, mut y) = (Vector::filled(space, 4, R::ONE)?, Vector::filled(space, 3, R::ONE)?);
    let (unsorted, beyond) =
        (indices::<I>(space, &[0, 2, 1, 2])?, indices::<I>(space, &[0, 1, 5, 7])?);
    let negative = Vector::from_slice(space, &[I::ZERO, I::ONE, I::ONE, !I::ZERO])?;
    let (none, short, plan) = (
        indices::<I>(space, &[])?,
        indices::<I>(space, &[0, 1])?,
        GroupPlan::new(Groups::by_index(&unsorted), &[4])?,
    );
    let (square, other) = (
        Matrix::<_, I>::zeros(space, (2, 2), Layout::RowMajor)?,
        GroupPlan::new(Groups::by_index(&short).count(3), &[2])?,
    );
    let cases: [(Groups<'_, Subject, I>, ErrorKind, &[&str]); 13] = [
        (Groups::by_index(&beyond), ErrorKind::Structure, &["index 5", "position 2", "3 groups"]),
        (
            Groups::by_index(&negative),
            ErrorKind::Structure,
            &["index -1", "position 3", "negative"],
        ),
        (
            Groups::by_sorted_index(&unsorted),
            ErrorKind::Structure,
            &["index 1", "position 2", "sorted"],
        ),
        (
            Groups::by_offsets(&unsorted),
            ErrorKind::Structure,
            &["offset 1", "position 2", "sorted"],
        ),
        (
            Groups::by_offsets(&beyond),
            ErrorKind::Structure,
            &["offset 5", "position 2", "4 positions"],
        ),
        (Groups::by_offsets(&none), ErrorKind::Structure, &["no offsets"]),
        (Groups::by_offsets(&short).count(3), ErrorKind::Shape, &["1 groups, not 3"]),
        (Groups::by_index(&short), ErrorKind::Shape, &["[2]", "[4]"]),
        (Groups::by_index(&square).axis(0), ErrorKind::Shape, &["[2, 2]", "[4]"]),
        (Groups::by_index(&unsorted).axis(-2), ErrorKind::Shape, &["no axis -2"]),
        (Groups::by_index(&unsorted).count(9), ErrorKind::Shape, &["[3]", "[9]"]),
        (Groups::from(&plan).count(4), ErrorKind::InvalidArgument, &["3 groups"]),
        (Groups::from(&other), ErrorKind::StalePlan, &["2 positions", "[4]"]),
    ];
    for (groups, kind, words) in cases {
        assert_refused(gnn::accumulate(Reduce::Sum, &x, groups, &mut y), kind, words);
    }
    assert_eq!(y.list(), [R::ONE; 3]);
    assert_refused(
        gnn::softmax(&x, Groups::by_index(&negative)),
        ErrorKind::Structure,
        &["softmax", "position 3"],
    );
    assert_refused(
        gnn::gather(&y, Groups::by_index(&beyond)),
        ErrorKind::Structure,
        &["gather", "position 2"],
    );
    assert_refused(gnn::select_rows(&y, &beyond), ErrorKind::Structure, &["position 2", "3 rows"]);
    assert_refused(
        gnn::select_rows(&x.slice(..0)?, &negative.slice(3..)?),
        ErrorKind::Structure,
        &["index -1", "0 rows"],
    );
    assert_refused(
        gnn::located_gradient(&x, 0, &beyond, &x),
        ErrorKind::Structure,
        &["5", "position 2"],
    );
    let mut gapped = cube(space, [3, 2, 1], &[R::ONE; 6])?;
    let (x, mut gapped) =
        (cube(space, [4, 1, 1], &[R::ONE; 4])?, gapped.subview_mut([0..3, 0..1, 0..1])?);
    assert_refused(
        gnn::reduce_into(Reduce::Sum, &x, &plan, &mut gapped),
        ErrorKind::Shape,
        &["row-major"],
    );
    Ok(())
}
