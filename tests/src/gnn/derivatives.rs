//! Every gradient, against central differences.

use krylith::gnn::{self, Extreme, Float, Groups, Reduce, Variance};
use krylith::prelude::*;

use super::{Cube, Listed, cube, indices, random_below, random_cube, widened};
use crate::Subject;
use crate::reference::{epsilon, random, reals};

/// Asserts that `gradient` is that of `g·function(x)`, along some random directions.
#[track_caller]
pub(super) fn assert_gradient<R: Real>(
    what: &str,
    x: &[R],
    g: &[f64],
    gradient: &[f64],
    function: &dyn Fn(&[R]) -> Result<Vec<f64>>,
) -> Result<()> {
    let (step, tolerance) = (epsilon::<R>().cbrt() / 4.0, 300.0 * epsilon::<R>().cbrt().powi(2));
    assert_eq!(gradient.len(), x.len(), "{what}");
    for seed in 0..2 {
        let direction = random::<f64>(100 + seed, x.len());
        let [ahead, behind] = [step, -step].map(|step| {
            reals::<R>(
                &x.iter().zip(&direction).map(|(x, d)| x.to_f64() + step * d).collect::<Vec<_>>(),
            )
        });
        let (high, low) = (function(&ahead)?, function(&behind)?);
        // What is the same on both sides may be infinite.
        let measured: f64 =
            (0..g.len()).filter(|&k| high[k] != low[k]).map(|k| g[k] * (high[k] - low[k])).sum();
        let terms = (0..x.len()).map(|k| gradient[k] * (ahead[k].to_f64() - behind[k].to_f64()));
        let (predicted, size) =
            (terms.clone().sum::<f64>(), terms.map(|term| term * term).sum::<f64>().sqrt());
        assert!(
            size > 0.0 && (measured - predicted).abs() <= tolerance * size,
            "{what}: {measured:e}, and not {predicted:e}"
        );
    }
    Ok(())
}

/// Values that lie too far apart for a step to change their order. One is zero.
fn distinct_values<R: Real>(len: usize) -> Vec<R> {
    (0..len).map(|k| R::from_f64(((k * 29 % len) as f64 - (len / 2) as f64) / 16.0)).collect()
}

pub(crate) fn group_gradients_match_differences<R: Float, I: Index>(space: &Subject) -> Result<()> {
    let (extents, values) = ([2, 9, 2], distinct_values::<R>(36));
    let (x, g, of_members) = (
        cube(space, extents, &values)?,
        random_cube::<R>(space, [2, 4, 2], 1)?,
        random_cube::<R>(space, extents, 2)?,
    );
    let (index, offsets) =
        (indices::<I>(space, &random_below(3, 9, 3))?, indices::<I>(space, &[1, 4, 4, 5, 8])?);
    for by in [Groups::by_index(&index).count(4), Groups::by_offsets(&offsets)]
        .map(|groups| groups.axis(1))
    {
        let check = |what: &str,
                     g: &Cube<R>,
                     gradient: Cube<R>,
                     function: &dyn Fn(&Cube<R>) -> Result<Cube<R>>| {
            let at = |values: &[R]| function(&cube(space, extents, values)?).map(|y| widened(&y));
            assert_gradient(
                &format!("{what}, {by:?}"),
                &values,
                &widened(g),
                &widened(&gradient),
                &at,
            )
        };
        for how in [Reduce::Sum, Reduce::Product, Reduce::Mean, Reduce::Min, Reduce::Max] {
            check(&format!("{how:?}"), &g, gnn::reduce_gradient(how, &x, by, &g)?, &|x| {
                gnn::reduce(how, x, by)
            })?;
        }
        let positions = gnn::locate(Extreme::Max, &x, by)?.1;
        assert_eq!(
            gnn::located_gradient(&x, -2, &positions, &g)?.list(),
            gnn::reduce_gradient(Reduce::Max, &x, by, &g)?.list()
        );
        for variance in [Variance::Sample, Variance::Population] {
            check("std", &g, gnn::std_gradient(variance, &x, by, &g)?, &|x| {
                gnn::std(variance, x, by)
            })?;
        }
        check(
            "logsumexp",
            &g,
            gnn::logsumexp_gradient(&x, by, &gnn::logsumexp(&x, by)?, &g)?,
            &|x| gnn::logsumexp(x, by),
        )?;
        let g = &of_members;
        check("softmax", g, gnn::softmax_gradient(&gnn::softmax(&x, by)?, by, g)?, &|x| {
            gnn::softmax(x, by)
        })?;
        check(
            "log_softmax",
            g,
            gnn::log_softmax_gradient(&gnn::log_softmax(&x, by)?, by, g)?,
            &|x| gnn::log_softmax(x, by),
        )?;
    }
    let by = Groups::by_index(&index).axis(1).count(4);
    let gather =
        |values: &[R]| gnn::gather(&cube(space, [2, 4, 2], values)?, by).map(|y| widened(&y));
    assert_gradient(
        "gather",
        &g.list(),
        &widened(&of_members),
        &widened(&gnn::reduce(Reduce::Sum, &of_members, by)?),
        &gather,
    )
}

pub(crate) fn aggregate_gradients_match_differences<R: Float, I: Index>(
    space: &Subject,
) -> Result<()> {
    let graph = CrsGraph::<_, I>::from_parts(
        space,
        (4, 6),
        vec![0, 3, 3, 4, 8],
        vec![0, 2, 3, 2, 0, 1, 2, 5],
    )?;
    let (extents, values, g) =
        ([6, 1, 3], distinct_values::<R>(18), random_cube::<R>(space, [4, 1, 3], 4)?);
    for how in [Reduce::Sum, Reduce::Product, Reduce::Mean, Reduce::Min, Reduce::Max] {
        let gradient = gnn::aggregate_gradient(how, &cube(space, extents, &values)?, &graph, &g)?;
        let at = |values: &[R]| {
            gnn::aggregate(how, &cube(space, extents, values)?, &graph).map(|y| widened(&y))
        };
        assert_gradient(&format!("{how:?}"), &values, &widened(&g), &widened(&gradient), &at)?;
    }
    Ok(())
}
