//! Groups of very many members, whose sums must not drift in `f32`, and must have the same bits
//! everywhere.

use krylith::gnn::{
    self, ControlPoints, Extreme, GroupPlan, Groups, Reduce, Spline, SplineConvolution,
    SplineWeights, Variance,
};
use krylith::prelude::*;
use krylith::random::Stream;

use crate::Subject;
use crate::algebra::long_sums::{assert_no_drift, terms_on};

const TERM: f32 = 0.1;

fn times_term(factor: f64) -> Complex64 {
    (f64::from(TERM) * factor).into()
}

pub(crate) fn hubs_do_not_drift(space: &Subject) -> Result<()> {
    let n = terms_on(space);
    let (x, index) = (Vector::filled(space, n, TERM)?, Vector::<_, i32>::zeros(space, n)?);
    let (hub, count) = (&GroupPlan::new(Groups::by_index(&index), &[n])?, n as f64);
    for groups in [Groups::by_index(&index), hub.into()] {
        assert_no_drift("sum", &gnn::reduce(Reduce::Sum, &x, groups)?.to_vec()?, times_term(count));
    }
    assert_no_drift("mean", &gnn::reduce(Reduce::Mean, &x, hub)?.to_vec()?, times_term(1.0));
    let weights = gnn::softmax(&x, hub)?;
    assert_no_drift("softmax", &weights.to_vec()?, count.recip().into());
    assert_no_drift("logsumexp", &gnn::logsumexp(&x, hub)?.to_vec()?, times_term(1.0) + count.ln());
    // With `y` twice a softmax, `y·(g − Σ g·y)` is `−y·g`.
    let slopes = gnn::softmax_gradient(&Vector::filled(space, n, 2.0 / n as f32)?, hub, &x)?;
    assert_no_drift("softmax gradient", &slopes.to_vec()?, times_term(-2.0 / count));
    let alternating = Vector::from_fn(space, n, |k| [0.0, 3.0 * TERM, 3.0 * TERM][k % 3])?;
    let share = (n - n.div_ceil(3)) as f64 / count;
    let deviation = gnn::std(Variance::Population, &alternating, hub)?.to_vec()?;
    assert_no_drift("std", &deviation, times_term(3.0 * (share * (1.0 - share)).sqrt()));

    // One sender has every receiver.
    let star = CrsGraph::<_, i32>::from_parts(space, (n, 1), (0..=n as i32).collect(), vec![0; n])?;
    for how in [Reduce::Sum, Reduce::Max] {
        let slope = gnn::aggregate_gradient(how, &Vector::filled(space, 1, 1f32)?, &star, &x)?;
        assert_no_drift("aggregate gradient", &slope.to_vec()?, times_term(count));
    }
    Ok(())
}

pub(crate) fn spline_hubs_do_not_drift(space: &Subject) -> Result<()> {
    let n = terms_on(space) / 4;
    let filled =
        |rows, value: f32| Matrix::from_fn(space, (rows, 1), Layout::RowMajor, |_, _| value);
    let (x, pseudo, ones) = (filled(n, TERM)?, filled(n, 0.5)?, filled(n, 1.0)?);
    let spline = Spline::new(1, &[ControlPoints::Open(2)])?;
    let weights = Tensor::from_fn(space, [2, 1, 1], Layout::RowMajor, |_| 1f32)?;
    let of_weights =
        spline.basis::<_, _, i32>(&pseudo)?.apply_gradients(&x, &weights, &ones)?.weights;
    assert_no_drift("weighting", &of_weights.to_vec(Layout::RowMajor)?, times_term(0.5 * n as f64));

    let (all, first) = (Vector::from_fn(space, n, |k| k as i32)?, Vector::zeros(space, n)?);
    let layer = SplineConvolution::new(&spline, n, &all, &first)?;
    let y = layer.forward(&x, &pseudo, SplineWeights::new(&weights))?.to_vec(Layout::RowMajor)?;
    assert_no_drift("convolution", &y[..1], times_term(1.0));

    // With so many control points the nodes go in about seventy chunks on the host, each of which
    // adds to the weights' gradient.
    let (points, n) = (8192, if space.backend().queue().is_some() { 8 } else { 2200 });
    let (all, spline) = (all.slice(..n)?, Spline::new(1, &[ControlPoints::Open(points)])?);
    let weights = Tensor::from_fn(space, [points, 1, 1], Layout::RowMajor, |_| 1f32)?;
    let layer = SplineConvolution::new(&spline, n, &all, &all)?;
    let found = layer.backward(
        &filled(n, TERM)?,
        &filled(n, 0.0)?,
        SplineWeights::new(&weights),
        &filled(n, 1.0)?,
    )?;
    assert_no_drift("weights", &found.weights.to_vec(Layout::RowMajor)?[..1], times_term(n as f64));
    Ok(())
}

/// The bits of sums, of sums onto earlier values, and of a softmax and its gradients, for groups
/// whose sizes lie around whole runs.
fn bits_of_long_groups<R: gnn::Float>(
    space: &Subject,
    extents: [usize; 3],
    is_planned: bool,
) -> Result<Vec<u64>> {
    const SIZES: [usize; 8] = [255, 256, 0, 257, 512, 3, 513, 1100];
    let mut keys: Vec<_> = (0..).zip(SIZES).flat_map(|(key, size)| vec![key; size]).collect();
    assert_eq!(keys.len(), extents[1]);
    (1..keys.len()).for_each(|k| keys.swap(k, Stream::new(1).below(k as u64, k + 1)));
    let index = Vector::<_, i32>::from_vec(space, keys)?;
    let drawn =
        |[i, j, k]: [usize; 3]| Stream::new(2).fork((8 * i + k) as u64).scalar::<R>(j as u64);
    let x = Tensor::from_fn(space, extents, Layout::RowMajor, drawn)?;
    let by_index = Groups::by_index(&index).axis(1);
    let plan = GroupPlan::new(by_index, &extents)?;
    let groups = if is_planned { (&plan).into() } else { by_index };
    let mut onto = Tensor::from_fn(space, [extents[0], 8, extents[2]], Layout::RowMajor, drawn)?;
    gnn::accumulate(Reduce::Sum, &x, groups, &mut onto)?;
    let sums = gnn::reduce(Reduce::Sum, &x, groups)?;

    let (keys, found) = (index.to_vec()?, sums.to_vec(Layout::RowMajor)?);
    for (at, &sum) in found.iter().enumerate() {
        let (i, group, k) = (at / (8 * extents[2]), at / extents[2] % 8, at % extents[2]);
        let members = (0..keys.len()).filter(|&j| keys[j] as usize == group);
        let exact: f64 = members.map(|j| drawn([i, j, k]).to_f64()).sum();
        assert!((sum.to_f64() - exact).abs() < 1e-4, "{sum}, not {exact}, at {at}");
    }
    let (y, log_sums) = (gnn::softmax(&x, groups)?, gnn::logsumexp(&x, groups)?);
    // A softmax's gradient sums to zero in each group, and a log-sum-exp's is the softmax.
    let slopes = gnn::softmax_gradient(&y, groups, &x)?;
    let ones = Tensor::from_fn(space, [extents[0], 8, extents[2]], Layout::RowMajor, |_| R::ONE)?;
    let weights = gnn::logsumexp_gradient(&x, groups, &log_sums, &ones)?;
    for (found, expected) in
        weights.to_vec(Layout::RowMajor)?.iter().zip(y.to_vec(Layout::RowMajor)?)
    {
        assert!((found.to_f64() / expected.to_f64() - 1.0).abs() < 1e-5);
    }
    let balance = gnn::reduce(Reduce::Sum, &slopes, groups)?.to_vec(Layout::RowMajor)?;
    assert!(balance.iter().all(|sum| sum.to_f64().abs() < 1e-5), "{balance:?}");
    let results = [sums, onto, y, slopes, weights];
    Ok(results
        .iter()
        .flat_map(|y| y.to_vec(Layout::RowMajor).unwrap())
        .map(|y| y.to_f64().to_bits())
        .collect())
}

pub(crate) fn long_groups_have_the_same_bits_everywhere(space: &Subject) -> Result<()> {
    let serial = Serial::new()?.erased().clone();
    for extents in [[1, 2896, 1], [2, 2896, 3]] {
        for bits in [bits_of_long_groups::<f32>, bits_of_long_groups::<f64>] {
            let expected = bits(&serial, extents, true)?;
            for is_planned in [false, true] {
                assert!(bits(space, extents, is_planned)? == expected, "{extents:?}");
            }
        }
    }
    let large = Vector::filled(space, 1000, i32::MAX)?;
    let hub = Vector::<_, i32>::zeros(space, 1000)?;
    let sum = gnn::reduce(Reduce::Sum, &large, Groups::by_sorted_index(&hub))?;
    assert_eq!(sum.to_vec()?, [i32::MAX.wrapping_mul(1000)]);
    Ok(())
}

/// Two rows, each with offsets of its own that leave gaps, and with runs that are not finite.
pub(crate) fn long_groups_have_their_exponentials(space: &Subject) -> Result<()> {
    const LEN: usize = 2000;
    const OFFSETS: [[i32; 5]; 2] = [[3, 260, 260, 1030, 1600], [300, 556, 1070, 1400, 1999]];
    let value = |row: usize, k: usize| match (row, k) {
        (0, 260..600) | (1, 1070..1400) => f64::NEG_INFINITY,
        (0, 1599) => f64::INFINITY,
        (1, 1700) => f64::NAN,
        _ => 30.0 * Stream::new(row as u64).scalar::<f64>(k as u64),
    };
    let x = Matrix::from_fn(space, (2, LEN), Layout::RowMajor, value)?;
    let offsets = Matrix::from_fn(space, (2, 5), Layout::RowMajor, |row, k| OFFSETS[row][k])?;
    let groups = Groups::by_offsets(&offsets);
    let mut onto = Matrix::from_fn(space, (2, 4), Layout::RowMajor, |_, _| 33.0)?;
    gnn::accumulate_logsumexp(&x, groups, &mut onto)?;
    let found = [
        gnn::softmax(&x, groups)?,
        gnn::log_softmax(&x, groups)?,
        gnn::logsumexp(&x, groups)?,
        onto,
    ];

    let mut logs = vec![f64::NEG_INFINITY; 2 * LEN];
    let mut sums = Vec::new();
    for (row, bounds) in OFFSETS.iter().enumerate() {
        for members in bounds.windows(2).map(|pair| pair[0] as usize..pair[1] as usize) {
            let sum: f64 = members.clone().map(|k| value(row, k).exp()).sum();
            let log_sum = if sum.ln().is_finite() { sum.ln() } else { f64::NAN };
            members.for_each(|k| logs[row * LEN + k] = value(row, k) - log_sum);
            sums.push(sum);
        }
    }
    let expected = [
        logs.iter().map(|log| log.exp()).collect(),
        logs,
        sums.iter().map(|sum| sum.ln()).collect(),
        sums.iter().map(|sum| (sum + 33f64.exp()).ln()).collect(),
    ];
    for (function, (found, expected)) in found.iter().zip(expected).enumerate() {
        for (k, (found, expected)) in
            found.to_vec(Layout::RowMajor)?.into_iter().zip(expected).enumerate()
        {
            let agree = found == expected
                || (found - expected).abs() < 1e-12
                || found.is_nan() && expected.is_nan();
            assert!(agree, "function {function} has {found} at {k}, not {expected}");
        }
    }
    Ok(())
}

/// Two batches of three lanes with few distinct values, so that runs tie. One lane has two NaNs.
pub(crate) fn long_groups_have_their_first_extremes(space: &Subject) -> Result<()> {
    const LEN: usize = 2000;
    let key = |j: usize| [0, 2, 0, 3, 2, 0, 0, 2, 0, 0][j % 10];
    let value = |[i, j, k]: [usize; 3]| match (i, j, k) {
        (1, 900 | 1700, 2) => f64::NAN,
        _ => (150.0 * Stream::new((3 * i + k) as u64).scalar::<f64>(j as u64)).round(),
    };
    let x = Tensor::from_fn(space, [2, LEN, 3], Layout::RowMajor, value)?;
    let index = Vector::<_, i32>::from_fn(space, LEN, |j| key(j) as i32)?;
    let groups = Groups::by_index(&index).axis(1);
    for (extreme, sign) in [(Extreme::Max, 1.0), (Extreme::Min, -1.0)] {
        let (values, positions) = gnn::locate(extreme, &x, groups)?;
        let prior = sign * 149.0;
        let mut onto = Tensor::from_fn(space, [2, 4, 3], Layout::RowMajor, |_| prior)?;
        let beside = gnn::accumulate_located(extreme, &x, groups, &mut onto)?;
        let values = values.to_vec(Layout::RowMajor)?;
        let (positions, beside) =
            (positions.to_vec(Layout::RowMajor)?, beside.to_vec(Layout::RowMajor)?);
        for at in 0..values.len() {
            let member = |j: usize| if j < LEN { value([at / 12, j, at % 3]) } else { 0.0 };
            let rank = |value: f64| if value.is_nan() { f64::MIN } else { -sign * value };
            let first = (0..LEN)
                .filter(|&j| key(j) == at / 3 % 4)
                .min_by(|&j, &l| (rank(member(j)) + 0.0).total_cmp(&(rank(member(l)) + 0.0)))
                .unwrap_or(LEN);
            assert_eq!(positions[at] as usize, first, "{extreme:?} at {at}");
            assert_eq!(values[at].to_bits(), member(first).to_bits(), "{extreme:?} at {at}");
            let beats_prior = rank(member(first)) < rank(prior);
            assert_eq!(beside[at] as usize, if beats_prior { first } else { LEN });
        }
    }
    Ok(())
}
