//! The integrators and Newton's method of `krylith::batched::ode`.

use krylith::ErrorKind;
use krylith::batched::Status;
use krylith::batched::ode::{Bdf, Integration, Newton, Parameters, RungeKutta, Tableau};
use krylith::prelude::*;
use krylith::random::Stream;

use crate::Subject;
use crate::reference::assert_refused;

const CIRCLE: f64 = 0.0;
const VAN_DER_POL: f64 = 1.0;
const ROBERTSON: f64 = 2.0;
const BLOW_UP: f64 = 3.0;
const EQUATIONS: f64 = 4.0;
const BURN_OUT: f64 = 5.0;
const RELAXATION: f64 = 6.0;
const FAR_ROOTS: f64 = 7.0;
const MIXED_UNITS: f64 = 8.0;
const SWITCHED_ON: f64 = 9.0;
const DRAINED: f64 = 10.0;
const ROUNDED_ZERO: f64 = 11.0;
const NOISY_TOTAL: f64 = 12.0;

/// One function for all the problems, so that each integrator is compiled once. `p` has the problem
/// and a number of its own.
#[kernel::function]
fn model<R: Real>(t: R, [a, b, c]: [R; 3], p: &[R]) -> [R; 3] {
    if p[0] == R::from_f64(CIRCLE) {
        // From `(1, 0, 1)`, this goes through `(cos t², sin t², 1 / (1 + t))`.
        [-(t + t) * b, (t + t) * a * (a * a + b * b), -c * c]
    } else if p[0] == R::from_f64(VAN_DER_POL) {
        [b, p[1] * (R::ONE - a * a) * b - a, R::ZERO]
    } else if p[0] == R::from_f64(ROBERTSON) {
        let (slow, fast) =
            (R::from_f64(1e4) * b * c - R::from_f64(0.04) * a, R::from_f64(3e7) * b * b);
        [slow, -slow - fast, fast]
    } else if p[0] == R::from_f64(BURN_OUT) {
        // Its stiffness dies away, beside a spring.
        [R::ONE - p[1] * (R::from_f64(-10.0) * t).exp() * (a - R::ONE), c, -b]
    } else if p[0] == R::from_f64(RELAXATION) {
        [-p[1] * (a - R::ONE), R::ONE, -c]
    } else if p[0] == R::from_f64(FAR_ROOTS) {
        [a + b - p[1], a - b, c.exp() - R::from_f64(2.0)]
    } else if p[0] == R::from_f64(MIXED_UNITS) {
        // A decay and a growth in any units, and what the decay produces in units of its own.
        [-a, b, p[1] * a - c]
    } else if p[0] == R::from_f64(SWITCHED_ON) {
        let since = t - R::ONE;
        if since > R::ZERO { [p[1] - a, p[1] * since, a] } else { [-a, R::ZERO, a] }
    } else if p[0] == R::from_f64(DRAINED) {
        // The first component is empty at time 2, and has no root below zero.
        [-a.max(R::ZERO).sqrt(), -R::ONE, R::ZERO]
    } else if p[0] == R::from_f64(ROUNDED_ZERO) {
        // The root's first component is zero but for rounding.
        [(a + b) * R::from_f64(3.0) - R::from_f64(0.3), b - R::from_f64(0.1), c * c - p[1]]
    } else if p[0] == R::from_f64(NOISY_TOTAL) {
        // The last slope is zero but for rounding.
        [b, -a, (a + b) * p[1] - a * p[1] - b * p[1]]
    } else if p[0] == R::from_f64(BLOW_UP) {
        [p[1] * a * a, R::ZERO * (R::ONE - t + p[1]).sqrt(), R::ONE]
    } else {
        // Undamped, Newton's method leaves the arctangent's root from beyond 1.4.
        [a.atan(), b * b - p[1], c - a * b - t]
    }
}

#[kernel::function]
fn robertson_jacobian(_: f64, [_, b, c]: [f64; 3], _: &[f64]) -> [[f64; 3]; 3] {
    [[-0.04, 1e4 * c, 1e4 * b], [0.04, -1e4 * c - 6e7 * b, -1e4 * b], [0.0, 6e7 * b, 0.0]]
}

fn rows<R: Real, const N: usize>(space: &Subject, rows: &[[f64; N]]) -> Result<Matrix<Subject, R>> {
    Matrix::from_fn(space, (rows.len(), N), Layout::RowMajor, |i, j| R::from_f64(rows[i][j]))
}

type Run<'a> = &'a dyn Fn(
    Parameters<'_, Subject, f64>,
    &mut Matrix<Subject, f64>,
) -> Result<Integration<Subject, f64>>;

/// The state that one problem reaches, and its steps.
fn reached(space: &Subject, p: [f64; 2], start: [f64; 3], run: Run<'_>) -> Result<(Vec<f64>, u32)> {
    let (p, mut y) = (Vector::from_slice(space, &p)?, rows(space, &[start])?);
    let ends = run(Parameters::shared(&p), &mut y)?;
    ends.statuses.check()?;
    Ok((y.to_vec(Layout::RowMajor)?, ends.steps.to_vec()?[0]))
}

/// The error at time 1 on the circle, and the steps.
fn circled(space: &Subject, run: Run<'_>) -> Result<(f64, f64)> {
    let (y, steps) = reached(space, [CIRCLE, 0.0], [1.0, 0.0, 1.0], run)?;
    let errors = y.iter().zip([1f64.cos(), 1f64.sin(), 0.5]).map(|(y, exact)| y - exact);
    Ok((errors.fold(0.0, f64::hypot), steps.into()))
}

fn order_between([coarse, fine]: [(f64, f64); 2]) -> f64 {
    (coarse.0 / fine.0).ln() / (fine.1 / coarse.1).ln()
}

pub(crate) fn integrators_show_their_order(space: &Subject) -> Result<()> {
    const STEPS: usize = 500;
    let tableaus = [
        (Tableau::euler(), 1, 0),
        (Tableau::heun(), 2, 1),
        (Tableau::bogacki_shampine(), 3, 2),
        (Tableau::rk4(), 4, 0),
        (Tableau::fehlberg(), 5, 4),
        (Tableau::cash_karp(), 5, 4),
        (Tableau::dormand_prince(), 5, 4),
        (Tableau::verner(), 6, 5),
        (Tableau::new(&[&[0.5]], &[0.0, 1.0])?.with_embedded(&[1.0, 0.0], 1)?, 2, 1),
    ];
    for (tableau, order, embedded) in tableaus {
        let with = |method: RungeKutta| {
            circled(space, &|p, y| method.integrate(model::<f64>, p, [0.0, 1.0], y))
        };
        let method = RungeKutta::new(tableau);
        let found = order_between([
            with(method.clone().fixed_steps(STEPS / order as usize))?,
            with(method.clone().fixed_steps(2 * (STEPS / order as usize)))?,
        ]);
        assert!((found - f64::from(order)).abs() < 0.35, "{found} for {method:?}");
        if embedded == 0 {
            assert_refused(with(method), ErrorKind::InvalidArgument, &["fixed_steps"]);
            continue;
        }
        // The steps grow in number as the tolerance to a power that shows the embedded order.
        let rtol = 10f64.powi(-2 * embedded - 1);
        let [coarse, fine] =
            [rtol, rtol / 100.0].map(|rtol| with(method.clone().rtol(rtol).atol(rtol)).unwrap());
        let power = 100f64.ln() / (fine.1 / coarse.1).ln();
        assert!(
            coarse.0 < 30.0 * rtol && (power / f64::from(embedded + 1) - 1.0).abs() < 0.15,
            "{coarse:?}, {power} for {method:?}"
        );
    }
    for order in 1..=5 {
        let with = |rtol: f64| {
            let method = Bdf::new().max_order(order).rtol(rtol).atol(rtol);
            circled(space, &|p, y| method.integrate(model::<f64>, p, [0.0, 1.0], y))
        };
        let rtol = 10f64.powf(-3.0 - 1.6 * order as f64);
        let found = order_between([with(rtol)?, with(rtol / 100.0)?]);
        assert!((found / order as f64 - 1.0).abs() < 0.25, "{found} for order {order}");
    }
    Ok(())
}

// These are from SciPy 1.17's Radau IIA, at a relative tolerance of 1e-11.
const ROBERTSON_AT_40: [f64; 3] = [0.715_827_068_7, 9.185_534_765e-6, 0.284_163_745_7];
const ROBERTSON_AT_4E5: [f64; 3] = [4.938_274_521e-3, 1.984_994_088e-8, 0.995_061_705_6];
const MILD_OSCILLATOR_AT_10: [f64; 2] = [-2.008_340_783, 0.032_907_065_86];
const STIFF_OSCILLATOR_AT_1000: [f64; 2] = [-1.863_646_255, 7.535_430_865e-4];

pub(crate) fn stiff_problems_match_another_solver(space: &Subject) -> Result<()> {
    let assert_near = |(found, steps): (Vec<f64>, u32), expected: &[f64], rtol: f64, most: u32| {
        let is_near = found
            .iter()
            .zip(expected)
            .all(|(found, expected)| (found / expected - 1.0).abs() < rtol);
        assert!(is_near && steps < most, "{found:?} in {steps} steps, for {expected:?}");
    };
    let bdf = Bdf::new().rtol(1e-8).atols(&[1e-10, 1e-14, 1e-10]);
    for (end, expected) in [(40.0, ROBERTSON_AT_40), (4e5, ROBERTSON_AT_4E5)] {
        let robertson = |run: Run<'_>| reached(space, [ROBERTSON, 0.0], [1.0, 0.0, 0.0], run);
        assert_near(
            robertson(&|p, y| bdf.integrate(model::<f64>, p, [0.0, end], y))?,
            &expected,
            1e-6,
            1200,
        );
        let exact = robertson(&|p, y| {
            bdf.integrate_with_jacobian(model::<f64>, robertson_jacobian, p, [0.0, end], y)
        })?;
        assert_near(exact, &expected, 1e-6, 1200);
    }
    let oscillator = |mu, run: Run<'_>| reached(space, [VAN_DER_POL, mu], [2.0, 0.0, 0.0], run);
    assert_near(
        oscillator(1000.0, &|p, y| bdf.integrate(model::<f64>, p, [0.0, 1000.0], y))?,
        &STIFF_OSCILLATOR_AT_1000,
        1e-5,
        2500,
    );
    let explicit = RungeKutta::new(Tableau::dormand_prince()).rtol(1e-9).atol(1e-11);
    assert_near(
        oscillator(1.0, &|p, y| explicit.integrate(model::<f64>, p, [0.0, 10.0], y))?,
        &MILD_OSCILLATOR_AT_10,
        1e-6,
        500,
    );

    let backwards: [Run<'_>; 2] =
        [&|p, y| bdf.integrate(model::<f64>, p, [1.0, 0.5], y), &|p, y| {
            explicit.integrate(model::<f64>, p, [1.0, 0.5], y)
        }];
    for run in backwards {
        let found = reached(space, [CIRCLE, 0.0], [1f64.cos(), 1f64.sin(), 0.5], run)?;
        assert_near(found, &[0.25f64.cos(), 0.25f64.sin(), 1.0 / 1.5], 1e-6, 100);
    }

    let (p, mut y) =
        (rows::<f32, 2>(space, &[[ROBERTSON, 0.0]])?, rows::<f32, 3>(space, &[[1.0, 0.0, 0.0]])?);
    let ends = Bdf::new().integrate(model::<f32>, Parameters::each(&p), [0.0, 40.0], &mut y)?;
    ends.statuses.check()?;
    let found = y.to_vec(Layout::RowMajor)?.into_iter().map(f64::from).collect();
    assert_near((found, ends.steps.to_vec()?[0]), &ROBERTSON_AT_40, 3e-3, 300);
    Ok(())
}

pub(crate) fn each_integration_ends_on_its_own(space: &Subject) -> Result<()> {
    // The second has a pole at time 1, and the third the root of a negative number from then on.
    let p = rows::<f64, 2>(
        space,
        &[[CIRCLE, 0.0], [BLOW_UP, 1.0], [BLOW_UP, 0.0], [CIRCLE, 0.0], [VAN_DER_POL, 1e6]],
    )?;
    let starts =
        [[1.0, 0.0, 1.0], [1.0, 0.0, 0.0], [1.0, 0.0, 0.0], [1.0, f64::NAN, 1.0], [2.0, 0.0, 0.0]];
    let (bdf, explicit) =
        (Bdf::new().max_steps(2000), RungeKutta::new(Tableau::cash_karp()).max_steps(2000));
    let cases: [(Run<'_>, _); 2] = [
        (&|p, y| bdf.integrate(model::<f64>, p, [0.0, 2.0], y), Status::Done),
        (&|p, y| explicit.integrate(model::<f64>, p, [0.0, 2.0], y), Status::NotConverged),
    ];
    for (run, of_the_stiff) in cases {
        let mut y = rows(space, &starts)?;
        let ends = run(Parameters::each(&p), &mut y)?;
        assert_eq!(
            ends.statuses.to_vec()?,
            [
                Status::Done,
                Status::StepTooSmall,
                Status::NotFinite,
                Status::NotFinite,
                of_the_stiff
            ]
        );
        let (times, y) = (ends.times.to_vec()?, y.to_vec(Layout::RowMajor)?);
        assert!(
            times[0] == 2.0
                && times[3] == 0.0
                && times[1..3].iter().all(|t| (t - 1.0).abs() < 1e-3),
            "{times:?}"
        );
        assert!(
            y[..9].iter().all(|y| y.is_finite())
                && y[..3] == reached(space, [CIRCLE, 0.0], starts[0], run)?.0
        );

        assert_refused(
            run(Parameters::each(&p), &mut rows(space, &starts[..2])?),
            ErrorKind::Shape,
            &["5 rows", "2 problems"],
        );
        assert_refused(run(Parameters::each(&p), &mut p.try_clone()?), ErrorKind::Shape, &[]);
        let outcome = run(Parameters::none(), &mut rows(space, &starts)?)
            .and_then(|ends| ends.statuses.to_vec());
        assert_refused(outcome, ErrorKind::Fault, &["p[0]"]);
    }

    let with =
        |method: Bdf, end| circled(space, &|p, y| method.integrate(model::<f64>, p, [0.0, end], y));
    assert_eq!(with(Bdf::new(), 0.0)?.1, 0.0);
    assert!(with(Bdf::new().max_step(1e-3).first_step(1e-4), 1.0)?.1 >= 1000.0);
    assert_refused(with(Bdf::new(), f64::NAN), ErrorKind::InvalidArgument, &["NaN"]);
    assert_refused(with(Bdf::new().rtol(1e-16), 1.0), ErrorKind::InvalidArgument, &["rtol"]);
    assert_refused(with(Bdf::new().atol(0.0), 1.0), ErrorKind::InvalidArgument, &["atol"]);
    assert_refused(with(Bdf::new().atols(&[1.0; 2]), 1.0), ErrorKind::Shape, &["2 absolute"]);
    assert_refused(with(Bdf::new().max_order(6), 1.0), ErrorKind::InvalidArgument, &["order is 6"]);
    assert_refused(Tableau::new(&[&[1.0]], &[0.5, 0.6]), ErrorKind::InvalidArgument, &["1.1"]);
    assert_refused(Tableau::new(&[&[1.0, 0.0]], &[0.5; 2]), ErrorKind::Shape, &["row 0"]);
    Ok(())
}

pub(crate) fn newton_finds_roots_or_says_why_not(space: &Subject) -> Result<()> {
    let p =
        rows::<f64, 2>(space, &[4.0, 9.0, -1.0, f64::NAN, 4.0].map(|square| [EQUATIONS, square]))?;
    let mut y = rows::<f64, 3>(
        space,
        &[[0.5, 1.0, 0.0], [30.0, -100.0, 0.0], [0.0, 3.0, 0.0], [0.0; 3], [1e200, 1.0, 0.0]],
    )?;
    let roots = Newton::new().solve(model::<f64>, Parameters::each(&p), 7.0, &mut y)?;
    let (statuses, y) = (roots.statuses.to_vec()?, y.to_vec(Layout::RowMajor)?);
    assert!(statuses[..2] == [Status::Done; 2] && statuses[2] != Status::Done, "{statuses:?}");
    assert!(
        statuses[3] == Status::NotFinite && matches!(statuses[4], Status::Singular { .. }),
        "{statuses:?}"
    );
    assert!(
        y.iter().zip([0.0, 2.0, 7.0, 0.0, -3.0, 7.0]).all(|(y, root)| (y - root).abs() < 1e-10),
        "{y:?}"
    );
    assert!(roots.iterations.to_vec()?[0] <= 7);
    Ok(())
}

pub(crate) fn integrators_keep_up_with_stiffness_and_time(space: &Subject) -> Result<()> {
    let reached =
        |p: [f64; 2], start: [f64; 3], method: Bdf, times: [f64; 2]| -> Result<Vec<f64>> {
            let mut y = rows(space, &[start])?;
            method
                .integrate(model::<f64>, Parameters::each(&rows(space, &[p])?), times, &mut y)?
                .statuses
                .check()?;
            y.to_vec(Layout::RowMajor)
        };
    // While the rate is large, `a − 1` is its reciprocal; then `a` grows as the time does. Euler's
    // constant joins the two.
    for rate in [1e7f64, 1e9, 1e12] {
        let (found, expected) = (
            reached([BURN_OUT, rate], [0.0, 0.0, 1.0], Bdf::new(), [0.0, 10.0])?[0],
            11.0 - ((rate / 10.0).ln() + 0.577_215_7) / 10.0,
        );
        assert!((found - expected).abs() < 1e-3, "{found}, not {expected}");
    }
    let late = reached([RELAXATION, 1e12], [0.0, 0.0, 1.0], Bdf::new(), [1e9, 1e9 + 1.0])?;
    assert!(
        late.iter()
            .zip([1.0, 1.0, (-1f64).exp()])
            .all(|(found, expected)| (found - expected).abs() < 1e-4),
        "{late:?}"
    );
    let counted = reached(
        [RELAXATION, 1.0],
        [1.0, 0.0, 0.0],
        Bdf::new().max_step(0.003),
        [1e13, 1e13 + 10.0],
    )?[1];
    assert!((counted - 10.0).abs() < 1e-9, "{counted}");
    let (p, mut y) = (rows(space, &[[RELAXATION, 100.0]])?, rows(space, &[[0.0, 0.0, 1.0]])?);
    RungeKutta::new(Tableau::dormand_prince())
        .integrate(model::<f64>, Parameters::each(&p), [1e15, 1e15 + 1.0], &mut y)?
        .statuses
        .check()?;
    assert!((y.to_vec(Layout::RowMajor)?[2] - (-1f64).exp()).abs() < 1e-5);

    // Differences must be neither too long for the function nor too short for its rounding.
    for (method, sum) in [(Newton::new().atol(1e-3).rtol(1e-12), 0.0), (Newton::new(), 1e6)] {
        let (p, mut y) = (rows(space, &[[FAR_ROOTS, sum]])?, rows(space, &[[0.0; 3]])?);
        method.solve(model::<f64>, Parameters::each(&p), 0.0, &mut y)?.statuses.check()?;
        let root = y.to_vec(Layout::RowMajor)?;
        assert!(
            (root[0] - sum / 2.0).abs() < 1e-3 && (root[2] - 2f64.ln()).abs() < 1e-3,
            "{root:?}"
        );
    }
    Ok(())
}

/// Both integrators, with their default tolerances and some flags of non-negativity.
fn with_both_integrators(
    flags: &[bool],
    end: f64,
    check: impl Fn(Run<'_>) -> Result<()>,
) -> Result<()> {
    let bdf = Bdf::new().nonnegative_where(flags);
    let explicit = RungeKutta::new(Tableau::dormand_prince()).nonnegative_where(flags);
    check(&|p, y| bdf.integrate(model::<f64>, p, [0.0, end], y))?;
    check(&|p, y| explicit.integrate(model::<f64>, p, [0.0, end], y))
}

#[track_caller]
fn assert_relative(found: &[f64], expected: [f64; 3], rtol: f64) {
    let is_near =
        |(found, expected): (&f64, f64)| (found - expected).abs() <= rtol * expected.abs();
    assert!(found.iter().zip(expected).all(is_near), "{found:?}, not {expected:?}");
}

pub(crate) fn default_tolerances_follow_the_scale(space: &Subject) -> Result<()> {
    let (decayed, grown) = ((-3f64).exp(), 3f64.exp());
    with_both_integrators(&[false], 3.0, |run| {
        for (a, b, share) in [(1e-12, 1e-12, 1.0), (1e20, 1e-30, 1.0), (1.0, 1.0, 1e-9)] {
            let (found, steps) = reached(space, [MIXED_UNITS, share], [a, b, 0.0], run)?;
            assert_relative(&found, [a * decayed, b * grown, 3.0 * share * a * decayed], 1e-4);
            assert!(steps < 400, "{steps} steps");
        }
        // Each call starts from the noise that the one before has left.
        let mut state = [1.0, 0.5, 0.0];
        for _ in 0..8 {
            let (found, steps) = reached(space, [NOISY_TOTAL, 0.3], state, run)?;
            assert!(found[2].abs() < 1e-13 && steps < 200, "{found:?} in {steps} steps");
            state.copy_from_slice(&found);
        }
        // Whether a few probes see the noise depends on the last digits of the state.
        let draws = Stream::new(1);
        let start = |i, j| draws.scalar::<f64>((3 * i + j) as u64) * [1.0, 1.0, 1e-16][j];
        let mut y = Matrix::from_fn(space, (100, 3), Layout::RowMajor, start)?;
        let p = Vector::from_slice(space, &[NOISY_TOTAL, 0.3])?;
        let ends = run(Parameters::shared(&p), &mut y)?;
        ends.statuses.check()?;
        assert!(ends.steps.to_vec()?.iter().all(|&steps| steps < 1000));

        // From rest, with a source that jumps at time 1 and one that starts to grow there.
        let sources = [-15, -11, -7, -3, -1, 0, 1, 4, 9, 15].map(|k| [SWITCHED_ON, 10f64.powi(k)]);
        let mut y = rows(space, &[[0.0; 3]; 10])?;
        let ends = run(Parameters::each(&rows(space, &sources)?), &mut y)?;
        ends.statuses.check()?;
        assert!(ends.steps.to_vec()?.iter().all(|&steps| steps < 1500));
        let left = (-2f64).exp();
        for (found, [_, size]) in y.to_vec(Layout::RowMajor)?.chunks(3).zip(sources) {
            assert_relative(found, [1.0 - left, 2.0, 1.0 + left].map(|y| size * y), 1e-4);
        }
        Ok(())
    })?;

    let searched = |p: [f64; 2], guess: [f64; 3]| -> Result<_> {
        let (p, mut y) = (rows(space, &[p])?, rows::<f64, 3>(space, &[guess])?);
        let roots = Newton::new().solve(model::<f64>, Parameters::each(&p), 0.0, &mut y)?;
        Ok((roots.statuses.to_vec()?[0], y.to_vec(Layout::RowMajor)?))
    };
    for root in [1e-4, 1e-10, 1e-20] {
        for guess in [1.0, 3.0 * root] {
            let (status, y) = searched([EQUATIONS, root * root], [0.5, guess, 0.0])?;
            assert!(
                status == Status::Done && (y[1] / root - 1.0).abs() < 1e-6,
                "{status:?}, {y:?}"
            );
            let (status, y) = searched([EQUATIONS, -root * root], [0.5, guess, 0.0])?;
            assert_ne!(status, Status::Done, "{y:?}");
        }
        for guess in [[1.0; 3], [1e-17, 0.1, root]] {
            let (status, y) = searched([ROUNDED_ZERO, root * root], guess)?;
            let is_root = y[0].abs() < 1e-15 && (y[2] / root - 1.0).abs() < 1e-6;
            assert!(status == Status::Done && is_root, "{status:?}, {y:?} from {guess:?}");
        }
    }
    Ok(())
}

pub(crate) fn constraints_keep_components_nonnegative(space: &Subject) -> Result<()> {
    // With no constraint, the first of these ends near −4.6e7.
    for (method, error) in [(Bdf::new().rtol(1e-3).atol(1e-6), 1e-7), (Bdf::new(), 2e-9)] {
        let method = method.nonnegative();
        let run: Run<'_> = &|p, y| method.integrate(model::<f64>, p, [0.0, 1e11], y);
        let (y, steps) = reached(space, [ROBERTSON, 0.0], [1.0, 0.0, 0.0], run)?;
        assert!(y.iter().all(|&y| y >= 0.0) && steps < 2000, "{y:?} in {steps} steps");
        assert!((y[0] - 2.083e-8).abs() < error && (y[2] - 1.0).abs() < 1e-6, "{y:?}");
    }
    with_both_integrators(&[true, false, true], 3.0, |run| {
        let (y, _) = reached(space, [DRAINED, 0.0], [1.0, 1.0, 0.0], run)?;
        assert!((0.0..1e-9).contains(&y[0]) && (y[1] + 2.0).abs() < 1e-6, "{y:?}");
        let p = rows(space, &[[DRAINED, 0.0]])?;
        let ends = run(Parameters::each(&p), &mut rows(space, &[[1.0, -1.0, -1.0]])?)?;
        assert_eq!(ends.statuses.to_vec()?, [Status::Negative { component: 2 }]);
        Ok(())
    })?;
    with_both_integrators(&[true; 2], 1.0, |run| {
        assert_refused(circled(space, run), ErrorKind::Shape, &["2 flags"]);
        Ok(())
    })?;
    let fixed = || RungeKutta::new(Tableau::rk4()).fixed_steps(10);
    for method in [fixed().nonnegative(), fixed().rtol(1e-3), fixed().max_steps(5)] {
        let outcome = circled(space, &|p, y| method.integrate(model::<f64>, p, [0.0, 1.0], y));
        assert_refused(outcome, ErrorKind::InvalidArgument, &["fixed_steps"]);
    }
    Ok(())
}
