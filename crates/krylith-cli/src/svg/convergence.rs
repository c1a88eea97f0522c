//! The relative residual against the iterations, on a logarithmic scale.

use krylith::Report;

use super::{Anchor, INK, Picture};

const CORNER: (f64, f64) = (72.0, 60.0);
const SIZE: (f64, f64) = (600.0, 340.0);
/// A longer history is thinned to the extremes of this many stretches.
const MAX_STRETCHES: usize = 600;

/// The least of 1, 2, 5, 10, 20, … that divides `span` into at most 10 steps.
fn tick_step(span: usize) -> usize {
    let mut steps = std::iter::successors(Some(1usize), |power| power.checked_mul(10))
        .flat_map(|power| [power, 2 * power, 5 * power]);
    steps.find(|step| span / step <= 10).unwrap_or(span)
}

pub(crate) fn convergence(title: &str, report: &Report, rtol: f64) -> Picture {
    // Zeros, infinities and NaNs have no place on the scale.
    let exponent = |relative: f64| Some(relative.log10()).filter(|exponent| exponent.is_finite());
    let points: Vec<_> = report
        .history
        .iter()
        .enumerate()
        .filter_map(|(k, r)| Some((k, exponent(r / report.rhs_norm)?)))
        .collect();
    let (goal, reached) = (exponent(rtol), exponent(report.relative_residual()));
    let exponents = || points.iter().map(|&(_, exponent)| exponent).chain(goal).chain(reached);
    let (low, high) =
        (exponents().fold(-1.0, f64::min).floor(), exponents().fold(0.0, f64::max).ceil());

    let ((left, top), (width, height), last) = (CORNER, SIZE, report.iterations.max(1));
    let (right, bottom) = (left + width, top + height);
    let x = |iteration: usize| left + width * iteration as f64 / last as f64;
    let y = |exponent: f64| top + height * (high - exponent) / (high - low);
    let subtitle = format!(
        "{}: {} after {} iterations, true relative residual {:.2e}",
        report.method,
        report.reason.name().replace('_', " "),
        report.iterations,
        report.relative_residual()
    );
    let mut picture = Picture::new((right + 32.0, bottom + 48.0), title, &subtitle);

    for power in (low as i32..=high as i32).rev().step_by(tick_step((high - low) as usize)) {
        let y = y(power.into());
        picture.element(format_args!(r#"<path d="M{left} {y:.1}H{right}" stroke="gainsboro"/>"#));
        picture.text((left - 8.0, y + 4.0), Anchor::End, &format!("1e{power}"));
    }
    for iteration in (0..=last).step_by(tick_step(last)) {
        picture
            .element(format_args!(r#"<path d="M{:.1} {bottom}v5" stroke="gray"/>"#, x(iteration)));
        picture.text((x(iteration), bottom + 18.0), Anchor::Middle, &iteration.to_string());
    }
    picture.text((left + width / 2.0, bottom + 38.0), Anchor::Middle, "iteration");
    picture.element(format_args!(
        r#"<g transform="translate(18 {}) rotate(-90)">"#,
        top + height / 2.0
    ));
    picture.text((0.0, 0.0), Anchor::Middle, "relative residual");
    picture.element(format_args!("</g>"));
    if let Some(y) = goal.map(y) {
        picture.element(format_args!(
            r#"<path d="M{left} {y:.1}H{right}" stroke="firebrick" stroke-dasharray="5 4"/>"#
        ));
        picture.text((left + 6.0, y - 5.0), Anchor::Start, "tolerance");
    }
    picture.frame(CORNER, SIZE);

    let mut line = String::new();
    for stretch in points.chunks(points.len().div_ceil(MAX_STRETCHES).max(1)) {
        let by_height = |a: &&(usize, f64), b: &&(usize, f64)| a.1.total_cmp(&b.1);
        let mut extremes: Vec<_> = stretch
            .iter()
            .min_by(by_height)
            .into_iter()
            .chain(stretch.iter().max_by(by_height))
            .collect();
        extremes.sort_by_key(|(iteration, _)| iteration);
        extremes.dedup();
        line.extend(
            extremes
                .into_iter()
                .map(|&(iteration, exponent)| format!("{:.1},{:.1} ", x(iteration), y(exponent))),
        );
    }
    picture.element(format_args!(r#"<polyline points="{}" fill="none" stroke="{INK}" stroke-width="1.5" stroke-linejoin="round"/>"#, line.trim_end()));
    if let Some(y) = reached.map(y) {
        picture.element(format_args!(
            r#"<circle cx="{:.1}" cy="{y:.1}" r="3.5" fill="{INK}"/>"#,
            x(report.iterations)
        ));
    }
    picture
}
