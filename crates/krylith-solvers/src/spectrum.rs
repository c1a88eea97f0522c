//! The ends of a spectrum, from the tridiagonal matrix of the Lanczos process, and what Chebyshev's
//! iteration makes of them.

use krylith_core::algorithm::DynSpace;
use krylith_core::kernel::parallel_for;
use krylith_core::random::Stream;
use krylith_core::{
    AsVector, AsVectorMut, Error, Operator, Reason, Result, Scalar, Space, Vector, VectorRef,
    ensure, kernel,
};

use crate::Method;
use crate::driver::{Driver, Role};
use crate::monitor::default_rtol;
use crate::null_space::NullVectors;

#[kernel]
fn draw<T: Scalar>(i: usize, x: &mut T, stream: Stream) {
    *x = stream.scalar::<T>(i as u64);
}

/// Fills `x` with numbers between −1 and 1, which differ from rank to rank.
pub(crate) fn randomise<S: Space, T: Scalar>(stream: Stream, x: &mut Vector<S, T>) -> Result<()> {
    let stream = stream.fork(x.communicator().map_or(0, |ranks| ranks.rank() as u64));
    let x = x.view_mut().local();
    parallel_for(&x.space().clone(), x.len(), draw(x, stream).label("random vector"))
}

/// The least and the greatest eigenvalue of a symmetric tridiagonal matrix, by bisection on the
/// signs of its pivots. Each row is its diagonal entry and the one to the left.
pub(crate) fn extreme_eigenvalues(rows: &[[f64; 2]]) -> [f64; 2] {
    const HALVINGS: usize = 52;
    let size = rows.iter().flatten().fold(f64::MIN_POSITIVE, |size, entry| entry.abs().max(size));
    // Both ends are sought in one pass, where their divisions overlap.
    let mut brackets = [[-3.0, 3.0]; 2];
    for _ in 0..HALVINGS {
        let middles = brackets.map(|[low, high]| f64::midpoint(low, high));
        let (mut pivots, mut below) = ([1.0; 2], [0; 2]);
        for [diagonal, beside] in rows.iter().map(|row| row.map(|entry| entry * size.recip())) {
            for end in 0..2 {
                pivots[end] =
                    diagonal - middles[end] - beside * beside / (pivots[end] + f64::MIN_POSITIVE);
                below[end] += usize::from(pivots[end] < 0.0);
            }
        }
        brackets[0][usize::from(below[0] > 0)] = middles[0];
        brackets[1][usize::from(below[1] == rows.len())] = middles[1];
    }
    [brackets[0][1] * size, brackets[1][0] * size]
}

/// The tridiagonal matrices that the cycles of CG build without knowing it (Saad, 2003, section
/// 6.7.3), one after another down the diagonal.
#[derive(Default)]
pub(crate) struct Lanczos {
    rows: Vec<[f64; 2]>,
    /// The last `rᴴz` and `1/α` of this cycle.
    last: Option<[f64; 2]>,
}

impl Lanczos {
    /// Makes room for so many iterations. Those past a few thousand add little, and are left out.
    pub(crate) fn reset(&mut self, iterations: usize) {
        self.rows.clear();
        self.rows.reserve_exact(iterations.min(1 << 12));
    }

    pub(crate) fn begin(&mut self) {
        self.last = None;
    }

    pub(crate) fn push_cg(&mut self, [rz, pq]: [f64; 2]) {
        let own = pq / rz;
        let last = self.last.map(|[last_rz, last]| (rz / last_rz, last));
        let row = last.map_or([own, 0.0], |(beta, last)| [own + beta * last, beta.sqrt() * last]);
        if self.rows.len() < self.rows.capacity() && row.iter().all(|entry| entry.is_finite()) {
            self.rows.push(row);
        }
        self.last = Some([rz, own]);
    }

    pub(crate) fn extremes(&self) -> Option<[f64; 2]> {
        (!self.rows.is_empty()).then(|| extreme_eigenvalues(&self.rows))
    }
}

/// An estimate of the greatest eigenvalue lies below it, and Chebyshev's polynomials grow outside
/// their interval.
pub(crate) const MARGIN: f64 = 1.1;

/// An interval for Chebyshev's iteration, or else why CG could not find one.
pub(crate) fn estimate_by_cg<T: Scalar>(
    a: &dyn Operator<DynSpace, T>,
    preconditioner: Option<&dyn Operator<DynSpace, T>>,
    null_space: Option<&dyn NullVectors<T>>,
    model: VectorRef<'_, DynSpace, T>,
) -> Result<Result<[f64; 2], Reason>> {
    let mut cg = Driver::new(Method::Cg.into());
    let (mut b, mut x) = (model.zeros_like()?, model.zeros_like()?);
    (cg.rules.max_iterations, cg.null_space) = (Some(30), null_space);
    cg.rules.rtol = Some(default_rtol::<T::Real>());
    randomise(Stream::new(1), &mut b)?;
    let report = match cg.solve(Role::Outer, a, preconditioner, b.view(), x.view_mut()) {
        Err(error) if error.report().is_some_and(|report| report.reason == Reason::InnerSolve) => {
            return Err(error);
        }
        outcome => outcome.or_else(Error::into_report)?,
    };
    Ok(match (report.reason, report.spectrum) {
        (
            Reason::Converged | Reason::IterationLimit | Reason::Stagnation,
            Some([least, greatest]),
        ) => Ok([least, MARGIN * greatest]),
        (reason, _) => Err(if reason.is_success() { Reason::Breakdown } else { reason }),
    })
}

pub(crate) fn ensure_interval([least, greatest]: [f64; 2]) -> Result<()> {
    ensure!(
        0.0 < least && least <= greatest && greatest.is_finite(),
        InvalidArgument,
        "a spectrum must be positive, finite and in order, not from {least} to {greatest}"
    );
    Ok(())
}

/// Gives one `[momentum, weight]` after another, for the steps `d = momentum·d + weight·M⁻¹·r`
/// whose residual polynomials are least on the interval.
pub(crate) fn chebyshev_steps([least, greatest]: [f64; 2]) -> impl FnMut() -> [f64; 2] {
    let centre = least.midpoint(greatest);
    let width = (greatest - centre) / centre;
    let mut last = None;
    move || {
        let (momentum, gain) = last.map_or((0.0, 2.0), |last: f64| {
            let gain = 1.0 / (1.0 - width * width * last / 4.0);
            (gain - 1.0, gain)
        });
        let weight = if last.replace(gain).is_some() { gain } else { 1.0 };
        [momentum, weight / centre]
    }
}
