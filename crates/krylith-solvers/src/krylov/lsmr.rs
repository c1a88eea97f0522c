//! LSMR (Fong and Saunders, 2011), preconditioned on the right. It is MINRES on the normal
//! equations, by way of the bidiagonalisation of Golub and Kahan.
//!
//! The names are the paper's. Its scalars are on the host, in double precision.

use krylith_core::algorithm::DynSpace;
use krylith_core::{AsVector, AsVectorMut, Real, Reason, Result, Scalar, Vector, blas1};

use super::{Cycle, Ending};
use crate::method::WorkVectors;

/// Scales `v` to a norm of 1 unless it is zero, and returns the norm that it had.
fn normalise<T: Scalar>(v: &mut Vector<DynSpace, T>) -> Result<f64> {
    let norm = blas1::norm2(v)?.to_f64();
    blas1::scal(T::from_f64(if norm > 0.0 { norm.recip() } else { 1.0 }), v).map(|()| norm)
}

/// The cosine, the sine and the length that turn `(a, b)` onto the first axis.
fn rotation(a: f64, b: f64) -> (f64, f64, f64) {
    match a.hypot(b) {
        0.0 => (1.0, 0.0, 0.0),
        length => (a / length, b / length, length),
    }
}

/// The recurrence for `‖r‖`, of the paper's section 3.
struct ResidualNorm {
    beta_ddot: f64,
    beta_dot: f64,
    rho_dot: f64,
    tau_tilde: f64,
    theta_tilde: f64,
    zeta: f64,
}

impl ResidualNorm {
    fn next(&mut self, (c, s): (f64, f64), theta_bar: f64, rho_bar: f64, zeta: f64) -> f64 {
        let beta_hat = c * self.beta_ddot;
        let (c_tilde, s_tilde, rho_tilde) = rotation(self.rho_dot, theta_bar);
        self.beta_ddot *= -s;
        self.beta_dot = c_tilde * beta_hat - s_tilde * self.beta_dot;
        self.tau_tilde = (self.zeta - self.theta_tilde * self.tau_tilde) / rho_tilde;
        (self.theta_tilde, self.rho_dot, self.zeta) = (s_tilde * rho_bar, c_tilde * rho_bar, zeta);
        (self.beta_dot - (zeta - self.theta_tilde * self.tau_tilde) / self.rho_dot)
            .hypot(self.beta_ddot)
    }
}

/// `y = M⁻ᴴ·Aᴴ·u`.
fn apply_adjoint<T: Scalar>(
    cycle: &Cycle<'_, T>,
    u: &Vector<DynSpace, T>,
    y: &mut Vector<DynSpace, T>,
    between: Option<&mut Vector<DynSpace, T>>,
) -> Result<()> {
    let Some((m, between)) = cycle.preconditioner.zip(between) else {
        return cycle.a.operator().apply_adjoint(u.view(), y.view_mut());
    };
    cycle.a.operator().apply_adjoint(u.view(), between.view_mut())?;
    m.apply_adjoint(between.view(), y.view_mut())
}

pub(super) fn cycle<T: Scalar>(
    mut cycle: Cycle<'_, T>,
    u: &mut Vector<DynSpace, T>,
    like_r: &mut WorkVectors<T>,
    like_x: &mut WorkVectors<T>,
) -> Result<Ending> {
    let [av] = like_r.like(u)?;
    let ([v, next, h, h_bar], mut rest) =
        like_x.split(usize::from(cycle.preconditioner.is_some()), &cycle.x)?;
    let mut between = rest.next();
    let real = T::from_f64;
    let first_beta = normalise(u)?;
    apply_adjoint(&cycle, u, v, between.as_deref_mut())?;
    let mut alpha = normalise(v)?;
    if !(alpha > 0.0 && alpha.is_finite()) {
        return Ok(Some(if alpha == 0.0 { Reason::Breakdown } else { Reason::NotFinite }));
    }
    // The scalars are those of the matrix divided by this, so that their products stay in range.
    let unit = std::mem::replace(&mut alpha, 1.0);
    let (mut alpha_bar, mut zeta_bar) = (alpha, first_beta);
    let mut theta = 0.0;
    let (mut rho, mut rho_bar, mut c_bar, mut s_bar) = (1.0, 1.0, 1.0, 0.0);
    let mut residual = ResidualNorm {
        beta_ddot: first_beta,
        beta_dot: 0.0,
        rho_dot: 1.0,
        tau_tilde: 0.0,
        theta_tilde: 0.0,
        zeta: 0.0,
    };
    loop {
        // The directions are kept preconditioned, so that they are those of `x`.
        let z = cycle.precondition(v, between.as_deref_mut())?;
        blas1::axpby(T::ONE, &z, real(-theta / rho), h)?;
        cycle.a.operator().apply(z, av.view_mut())?;
        blas1::axpby(real(unit.recip()), av, real(-alpha), u)?;
        let beta = normalise(u)?;
        apply_adjoint(&cycle, u, next, between.as_deref_mut())?;
        blas1::axpby(real(unit.recip()), next, real(-beta), v)?;
        alpha = normalise(v)?;

        let old_product = rho * rho_bar;
        let (c, s, new_rho) = rotation(alpha_bar, beta);
        (rho, theta, alpha_bar) = (new_rho, s * alpha, c * alpha);
        let theta_bar = s_bar * rho;
        (c_bar, s_bar, rho_bar) = rotation(c_bar * rho, theta);
        let zeta = c_bar * zeta_bar;
        zeta_bar *= -s_bar;
        let step = zeta / (rho * rho_bar);
        let estimate = residual.next((c, s), theta_bar, rho_bar, zeta);
        if !(step.is_finite() && estimate.is_finite()) {
            return Ok(Some(if (alpha + beta).is_finite() {
                Reason::Breakdown
            } else {
                Reason::NotFinite
            }));
        }
        blas1::axpby(T::ONE, h, real(-theta_bar * rho / old_product), h_bar)?;
        blas1::axpy(real(step * (cycle.scale / unit)), h_bar, &mut cycle.x)?;

        // `|ζ̄|` is `‖Aᴴr‖`, which began as `‖r‖`.
        let is_least =
            zeta_bar.abs() <= cycle.settings.reduction.max(T::Real::EPSILON.to_f64()) * estimate;
        if !cycle.goes_on_after(&[real(estimate)])? || is_least {
            return Ok(None);
        }
    }
}
