//! Householder QR on faer's reflections and products.
//!
//! faer's own estimates the rank, and leaves out any column within `16·m·ε` of those before it. In
//! `f32` that is every column of a matrix with half a million rows. This leaves out none.

use faer::linalg::householder::make_householder_in_place;
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::traits::ComplexField;
use faer::traits::math_utils::{from_f64, from_real, is_finite, one, zero};
use faer::{Accum, MatMut, MatRef, Par};

use crate::Result;
use crate::generic::zeros;

/// The most reflections that are applied together.
const PANEL: usize = 32;

/// Applies the product of the reflections `I − v·vᴴ/τ`, or its adjoint. The product is
/// `I − V·T⁻¹·Vᴴ`, where `T` is the upper triangle of `VᴴV` with the `τ`s on its diagonal.
fn reflect<T: ComplexField>(
    v: MatRef<'_, T>,
    taus: &[T],
    is_adjoint: bool,
    target: MatMut<'_, T>,
    par: Par,
) -> Result<()> {
    let mut t = zeros::<T>(taus.len(), taus.len())?;
    let mut w = zeros::<T>(taus.len(), target.ncols())?;
    matmul(t.as_mut(), Accum::Replace, v.adjoint(), v, one(), par);
    taus.iter().enumerate().for_each(|(k, tau)| t[(k, k)] = tau.clone());
    matmul(w.as_mut(), Accum::Replace, v.adjoint(), target.as_ref(), one(), par);
    if is_adjoint {
        solve_lower_triangular_in_place(t.adjoint(), w.as_mut(), par);
    } else {
        solve_upper_triangular_in_place(t.as_ref(), w.as_mut(), par);
    }
    matmul(target, Accum::Add, v, w.as_ref(), from_f64(-1.0), par);
    Ok(())
}

/// Makes the first columns of `a` upper triangular, one for each of `taus`, and applies the same
/// reflections to the rest. `v` starts as zeros.
fn triangularise<T: ComplexField>(
    mut a: MatMut<'_, T>,
    mut v: MatMut<'_, T>,
    taus: &mut [T],
    par: Par,
) -> Result<()> {
    let step = if taus.len() > PANEL { PANEL } else { taus.len().div_ceil(2) };
    for (taus, first) in taus.chunks_mut(step).zip((0..).step_by(step)) {
        let (mut panel, rest) = a.as_mut().get_mut(first.., first..).split_at_col_mut(taus.len());
        let mut v = v.as_mut().get_mut(first.., first..first + taus.len());
        if let [tau] = taus {
            let (mut head, mut tail) = panel.as_mut().col_mut(0).split_at_row_mut(1);
            let found = make_householder_in_place(&mut head[0], tail.as_mut()).tau;
            // Below a head with nothing under it, there is no reflection, and `v` stays zero.
            *tau = if is_finite(&found) { from_real(&found) } else { one() };
            if is_finite(&found) {
                v[(0, 0)] = one();
                v.as_mut().col_mut(0).get_mut(1..).copy_from(tail);
            }
        } else {
            triangularise(panel, v.as_mut(), taus, par)?;
        }
        if rest.ncols() > 0 {
            reflect(v.as_ref(), taus, true, rest, par)?;
        }
    }
    Ok(())
}

/// Leaves `R` in the upper triangle of `a`, and the first columns of `Q` in `q`.
pub(crate) fn factorise<T: ComplexField>(
    a: MatMut<'_, T>,
    mut q: MatMut<'_, T>,
    par: Par,
) -> Result<()> {
    let mut v = zeros::<T>(q.nrows(), q.ncols())?;
    let mut taus = vec![zero(); q.ncols()];
    triangularise(a, v.as_mut(), &mut taus, par)?;
    q.fill(zero());
    q.as_mut().diagonal_mut().fill(one());
    taus.chunks(PANEL).enumerate().rev().try_for_each(|(panel, taus)| {
        let first = panel * PANEL;
        reflect(
            v.get(first.., first..first + taus.len()),
            taus,
            false,
            q.as_mut().get_mut(first.., first..),
            par,
        )
    })
}
