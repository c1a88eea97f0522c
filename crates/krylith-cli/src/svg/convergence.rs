//! The relative residual against the iterations, on a logarithmic scale.

use krylith::{ComparisonRow, Report};

use super::{Anchor, INK, Picture};

const CORNER: (f64, f64) = (72.0, 60.0);
const SIZE: (f64, f64) = (600.0, 340.0);
/// The height of a chart with its heading and its labels.
const PANEL: f64 = CORNER.1 + SIZE.1 + 48.0;
/// A longer history is thinned to the extremes of this many stretches.
const MAX_STRETCHES: usize = 600;

/// The least of 1, 2, 5, 10, 20, … that divides `span` into at most 10 steps.
fn tick_step(span: usize) -> usize {
    let mut steps = std::iter::successors(Some(1usize), |power| power.checked_mul(10))
        .flat_map(|power| [power, 2 * power, 5 * power]);
    steps.find(|step| span / step <= 10).unwrap_or(span)
}

/// Zeros, infinities and NaNs have no place on the scale.
fn exponent(relative: f64) -> Option<f64> {
    Some(relative.log10()).filter(|exponent| exponent.is_finite())
}

fn points(report: &Report) -> impl Iterator<Item = (usize, f64)> {
    report.history.iter().enumerate().filter_map(|(k, r)| Some((k, exponent(r / report.rhs_norm)?)))
}

/// Axes that have room for some solves.
struct Chart {
    top: f64,
    exponents: [f64; 2],
    last: usize,
    /// Counts that differ by orders of magnitude are told apart on a logarithmic scale.
    is_logarithmic: bool,
}

impl Chart {
    fn new(top: f64, reports: &[&Report], rtol: f64) -> Self {
        let drawn = |report: &&Report| {
            points(report)
                .map(|point| point.1)
                .chain(exponent(report.relative_residual()))
                .collect::<Vec<_>>()
        };
        let (low, high) = reports
            .iter()
            .flat_map(drawn)
            .chain(exponent(rtol))
            .fold((-1.0f64, 0.0f64), |(low, high), each| (low.min(each), high.max(each)));
        let last = reports.iter().map(|report| report.iterations).fold(1, usize::max);
        Self {
            top,
            exponents: [low.floor(), high.ceil()],
            last,
            is_logarithmic: reports.len() > 1 && last > 100,
        }
    }

    fn x(&self, iteration: usize) -> f64 {
        let scale =
            |count: usize| if self.is_logarithmic { (count as f64).ln_1p() } else { count as f64 };
        CORNER.0 + SIZE.0 * scale(iteration) / scale(self.last)
    }

    fn y(&self, exponent: f64) -> f64 {
        let [low, high] = self.exponents;
        self.top + SIZE.1 * (high - exponent) / (high - low)
    }

    fn axes(&self, picture: &mut Picture, rtol: f64) {
        let left = CORNER.0;
        let (width, height) = SIZE;
        let [low, high] = self.exponents;
        let (right, bottom) = (left + width, self.top + height);
        for power in (low as i32..=high as i32).rev().step_by(tick_step((high - low) as usize)) {
            let y = self.y(power.into());
            picture
                .element(format_args!(r#"<path d="M{left} {y:.1}H{right}" stroke="gainsboro"/>"#));
            picture.text((left - 8.0, y + 4.0), Anchor::End, &format!("1e{power}"));
        }
        let next = |&tick: &usize| {
            tick.checked_add(if self.is_logarithmic {
                (9 * tick).max(1)
            } else {
                tick_step(self.last)
            })
        };
        for iteration in std::iter::successors(Some(0), next).take_while(|&tick| tick <= self.last)
        {
            let x = self.x(iteration);
            picture.element(format_args!(r#"<path d="M{x:.1} {bottom}v5" stroke="gray"/>"#));
            picture.text((x, bottom + 18.0), Anchor::Middle, &iteration.to_string());
        }
        picture.text((left + width / 2.0, bottom + 38.0), Anchor::Middle, "iteration");
        picture.element(format_args!(
            r#"<g transform="translate(18 {}) rotate(-90)">"#,
            self.top + height / 2.0
        ));
        picture.text((0.0, 0.0), Anchor::Middle, "relative residual");
        picture.element(format_args!("</g>"));
        if let Some(y) = exponent(rtol).map(|goal| self.y(goal)) {
            picture.element(format_args!(
                r#"<path d="M{left} {y:.1}H{right}" stroke="firebrick" stroke-dasharray="5 4"/>"#
            ));
            picture.text((left + 6.0, y - 5.0), Anchor::Start, "tolerance");
        }
        picture.frame((left, self.top), SIZE);
    }

    /// The method's estimates as a line, and the true residual at its end as a dot.
    fn curve(&self, picture: &mut Picture, report: &Report, (colour, dashes): (&str, &str)) {
        let (points, mut line): (Vec<_>, _) = (points(report).collect(), String::new());
        // A logarithmic scale has room for each of the first.
        let (first, rest) =
            points.split_at(if self.is_logarithmic { points.len().min(100) } else { 0 });
        for stretch in first.chunks(1).chain(rest.chunks(rest.len().div_ceil(MAX_STRETCHES).max(1)))
        {
            let by_height = |a: &&(usize, f64), b: &&(usize, f64)| a.1.total_cmp(&b.1);
            let mut extremes: Vec<_> = stretch
                .iter()
                .min_by(by_height)
                .into_iter()
                .chain(stretch.iter().max_by(by_height))
                .collect();
            extremes.sort_by_key(|(iteration, _)| iteration);
            extremes.dedup();
            line.extend(extremes.into_iter().map(|&(iteration, exponent)| {
                format!("{:.1},{:.1} ", self.x(iteration), self.y(exponent))
            }));
        }
        picture.element(format_args!(
            r#"<polyline points="{}" fill="none" stroke="{colour}" stroke-dasharray="{dashes}" stroke-width="1.5" stroke-linejoin="round"/>"#,
            line.trim_end()
        ));
        if let Some(y) = exponent(report.relative_residual()).map(|reached| self.y(reached)) {
            picture.element(format_args!(
                r#"<circle cx="{:.1}" cy="{y:.1}" r="3.5" fill="{colour}"/>"#,
                self.x(report.iterations)
            ));
        }
    }
}

pub(crate) fn convergence(title: &str, report: &Report, rtol: f64) -> Picture {
    let subtitle = format!(
        "{}: {} after {} iterations, true relative residual {:.2e}",
        report.method,
        report.reason.name().replace('_', " "),
        report.iterations,
        report.relative_residual()
    );
    let (mut picture, chart) = (
        Picture::new((CORNER.0 + SIZE.0 + 32.0, PANEL), title, &subtitle),
        Chart::new(CORNER.1, &[report], rtol),
    );
    chart.axes(&mut picture, rtol);
    chart.curve(&mut picture, report, (INK, "none"));
    picture
}

/// A chart for each matrix, one under another.
pub(crate) fn comparison(matrices: &[(&str, &[ComparisonRow])], rtol: f64) -> Picture {
    const COLOURS: [&str; 7] =
        [INK, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "black"];
    const DASHES: [&str; 3] = ["none", "6 3", "2 2"];
    let legend = CORNER.0 + SIZE.0 + 16.0;
    let mut picture =
        Picture::new((legend + 200.0, 16.0 + PANEL * matrices.len() as f64), "Convergence", "");
    for (place, &(matrix, rows)) in matrices.iter().enumerate() {
        let (rows, reports): (Vec<_>, Vec<_>) =
            rows.iter().filter_map(|row| Some((row, row.report.as_ref()?))).unzip();
        let chart = Chart::new(CORNER.1 + PANEL * place as f64, &reports, rtol);
        picture.text((CORNER.0 + SIZE.0 / 2.0, chart.top - 10.0), Anchor::Middle, matrix);
        chart.axes(&mut picture, rtol);
        let spacing = (SIZE.1 / rows.len() as f64).min(18.0);
        for (k, (row, report)) in rows.into_iter().zip(reports).enumerate() {
            let style @ (colour, dashes) =
                (COLOURS[k % COLOURS.len()], DASHES[k / COLOURS.len() % DASHES.len()]);
            chart.curve(&mut picture, report, style);
            let y = chart.top + 8.0 + spacing * k as f64;
            picture.element(format_args!(r#"<path d="M{legend} {y:.1}h24" stroke="{colour}" stroke-dasharray="{dashes}" stroke-width="2"/>"#));
            picture.text(
                (legend + 30.0, y + 4.0),
                Anchor::Start,
                &format!("{} + {}", row.method, row.preconditioner),
            );
        }
    }
    picture
}
