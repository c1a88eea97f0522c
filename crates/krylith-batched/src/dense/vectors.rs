//! Operations on all elements of each problem, whether it is a vector or a matrix.

use krylith_core::{Element, Result, Scalar, Space, blas1, kernel};

use crate::Batch;
use crate::algorithms::elements;
use crate::engine::crew::{Crews, crew_of};
use crate::engine::panel::{get, set};
use crate::engine::stack::{Stack, panel_of};

/// Sets every element.
pub fn fill<S: Space, T: Element>(value: T, y: &mut Batch<S, T>) -> Result<()> {
    blas1::fill(value, &mut y.elements_mut())
}

/// `y = x`.
pub fn copy<S: Space, T: Element>(x: &Batch<S, T>, y: &mut Batch<S, T>) -> Result<()> {
    x.ensure_partner("copy", ("y", y), x.shape())?;
    blas1::copy(&x.elements(), &mut y.elements_mut())
}

/// `x = α·x`.
pub fn scal<S: Space, T: Scalar>(alpha: T, x: &mut Batch<S, T>) -> Result<()> {
    blas1::scal(alpha, &mut x.elements_mut())
}

/// `y = α·x + β·y`.
pub fn axpby<S: Space, T: Scalar>(
    alpha: T,
    x: &Batch<S, T>,
    beta: T,
    y: &mut Batch<S, T>,
) -> Result<()> {
    x.ensure_partner("axpby", ("y", y), x.shape())?;
    blas1::axpby(alpha, &x.elements(), beta, &mut y.elements_mut())
}

/// `z = x·y`, element by element.
pub fn multiply<S: Space, T: Scalar>(
    x: &Batch<S, T>,
    y: &Batch<S, T>,
    z: &mut Batch<S, T>,
) -> Result<()> {
    x.ensure_partner("multiply", ("y", y), x.shape())?;
    x.ensure_partner("multiply", ("z", z), x.shape())?;
    blas1::multiply(&x.elements(), &y.elements(), &mut z.elements_mut())
}

/// Without `x`, it scales `y`.
#[kernel]
fn batched_update<T: Scalar>(
    item: usize,
    crews: Crews,
    alphas: Stack<T>,
    x: Stack<T>,
    y: Stack<T>,
) {
    let (problem, crew) = crew_of(item, crews);
    // SAFETY: see the parent module.
    unsafe {
        let alpha = get(panel_of(alphas, problem), 0, 0);
        let y = panel_of(y, problem);
        if x.rows == 0 {
            elements::scale(crew, alpha, y);
        } else {
            elements::axpy(crew, alpha, panel_of(x, problem), y);
        }
    }
}

/// `x = α·x`, with an `α` for each problem.
pub fn scal_each<S: Space, T: Scalar>(alphas: &Batch<S, T>, x: &mut Batch<S, T>) -> Result<()> {
    x.ensure_partner("scal_each", ("α", alphas), (1, 1))?;
    let kernel = batched_update(x.crews(), alphas.stack(), x.absent(), x.stack_mut());
    x.launch(kernel)
}

/// `y += α·x`, with an `α` for each problem.
pub fn axpy_each<S: Space, T: Scalar>(
    alphas: &Batch<S, T>,
    x: &Batch<S, T>,
    y: &mut Batch<S, T>,
) -> Result<()> {
    x.ensure_partner("axpy_each", ("α", alphas), (1, 1))?;
    x.ensure_partner("axpy_each", ("y", y), x.shape())?;
    x.launch(batched_update(x.crews(), alphas.stack(), x.stack(), y.stack_mut()))
}

/// Computes either `dots` or `norms`. The other is absent.
#[kernel]
fn batched_measure<T: Scalar>(
    item: usize,
    crews: Crews,
    x: Stack<T>,
    y: Stack<T>,
    dots: Stack<T>,
    norms: Stack<T::Real>,
) {
    let (problem, crew) = crew_of(item, crews);
    // SAFETY: see the parent module.
    unsafe {
        if dots.rows > 0 {
            let dot = elements::dot(crew, panel_of(x, problem), panel_of(y, problem));
            if crew.rank == 0 {
                set(panel_of(dots, problem), 0, 0, dot);
            }
        } else {
            let norm = elements::norm(crew, panel_of(x, problem));
            if crew.rank == 0 {
                set(panel_of(norms, problem), 0, 0, norm);
            }
        }
    }
}

/// `Σ conj(x)·y` of each problem.
pub fn dot<S: Space, T: Scalar>(x: &Batch<S, T>, y: &Batch<S, T>) -> Result<Batch<S, T>> {
    x.ensure_partner("dot", ("y", y), x.shape())?;
    let mut dots = x.companion((1, 1))?;
    x.launch(batched_measure(x.crews(), x.stack(), y.stack(), dots.stack_mut(), x.absent()))?;
    Ok(dots)
}

/// `√Σ|x|²` of each problem, free of overflow and underflow on the way.
pub fn norm2<S: Space, T: Scalar>(x: &Batch<S, T>) -> Result<Batch<S, T::Real>> {
    let mut norms = x.companion((1, 1))?;
    x.launch(batched_measure(x.crews(), x.stack(), x.absent(), x.absent(), norms.stack_mut()))?;
    Ok(norms)
}

#[kernel]
fn batched_identity<T: Scalar>(item: usize, crews: Crews, a: Stack<T>) {
    let (problem, crew) = crew_of(item, crews);
    // SAFETY: see the parent module.
    unsafe { elements::set_diagonal(crew, T::ONE, panel_of(a, problem)) };
}

impl<S: Space, T: Scalar> Batch<S, T> {
    /// `count` matrices with ones on the diagonal.
    pub fn identity(space: &S, count: usize, shape: (usize, usize)) -> Result<Self> {
        let mut a = Self::zeros(space, count, shape)?;
        let kernel = batched_identity(a.crews(), a.stack_mut());
        a.launch(kernel).map(|()| a)
    }
}
