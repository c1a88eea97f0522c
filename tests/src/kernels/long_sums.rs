//! Reductions and scans of many equal terms in `f32`.

use krylith::kernel::{Fold, Max, Prefix, Segment, Sum, Team};
use krylith::prelude::*;

use crate::Subject;
use crate::algebra::long_sums::{assert_no_drift, assert_scan, terms_on};

const TERM: f32 = 0.1;

#[kernel]
fn term(_: usize) -> f32 {
    TERM
}

#[kernel]
fn terms_of_a_grid(_: [usize; 2]) -> ([f32; 3], f32) {
    ([TERM; 3], TERM)
}

/// Scans the row, and returns its sum both ways.
#[kernel]
fn add_in_a_team(team: &mut Team, row: &mut Segment<f32>) -> [f32; 2] {
    let sum = team.reduce(0..row.len(), Sum, |k| row[k]);
    [sum, team.scan(row, Sum)]
}

#[kernel::function]
fn plus(a: f32, b: f32) -> f32 {
    a + b
}

#[kernel]
fn fold_in_a_team(team: &mut Team, terms: usize) -> f32 {
    team.reduce(0..terms, Fold::new(0.0, plus), |_| TERM)
}

pub(crate) fn long_reductions_do_not_drift(space: &Subject) -> Result<()> {
    let n = terms_on(space);
    let sum = Complex64::from(f64::from(TERM) * n as f64);
    assert_no_drift("reduce", &[parallel_reduce(space, n, Sum, term())?], sum);
    let (sums, greatest) = parallel_reduce(space, [n / 2, 2], (Sum, Max), terms_of_a_grid())?;
    assert_no_drift("reduce over short rows", &sums, sum);
    assert_eq!(greatest, TERM);

    let mut output = Vector::zeros(space, n)?;
    let total = parallel_scan(space, n, Sum, Prefix::Inclusive, term(), &mut output)?;
    assert_no_drift("total of a scan", &[total], sum);
    assert_scan("scan", &output.to_vec()?, 1, TERM);

    let mut row = Matrix::from_fn(space, (1, n), Layout::RowMajor, |_, _| TERM)?;
    let sums = parallel_reduce(space, 1, Sum, add_in_a_team(&mut row).team_size(32))?;
    assert_no_drift("team", &sums, sum);
    assert_scan("team scan", &row.to_vec(Layout::RowMajor)?, 0, TERM);

    assert_no_drift("fold", &[parallel_reduce(space, n, Fold::new(0.0, plus), term())?], sum);
    // Each member of the team then takes enough terms to drift.
    let terms = n.max(1 << 20);
    let folded = parallel_reduce(space, 1, Sum, fold_in_a_team(terms).team_size(32))?;
    assert_no_drift("fold in a team", &[folded], (f64::from(TERM) * terms as f64).into());
    Ok(())
}
