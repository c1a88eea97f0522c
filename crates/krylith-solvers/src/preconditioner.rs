//! What all preconditioners have in common.

use std::fmt;

use krylith_core::algorithm::Capabilities;
use krylith_core::{
    CrsRef, Index, Operator, Result, Scalar, Space, VectorMut, VectorRef, blas1, ensure,
};

use crate::Jacobi;

/// An operator that was made from a matrix, and can follow its values. Multigrid and field splits
/// take any as a part.
#[doc(alias("PC", "PCSHELL"))]
pub trait Preconditioner<S: Space, T: Scalar, I: Index = i32>:
    Operator<S, T> + fmt::Debug + Send + Sync
{
    /// Takes in new values on the same pattern, and keeps what analysis it can. One whose analysis
    /// would be wrong for a different sparsity pattern refuses that, as
    /// [`sparse::have_same_pattern`](krylith_core::sparse::have_same_pattern) lets yours do; the
    /// others make what they can of it.
    fn refresh(&mut self, a: CrsRef<'_, S, T, I>) -> Result<()>;
}

pub(crate) type Boxed<S, T, I> = Box<dyn Preconditioner<S, T, I>>;

impl<S: Space, T: Scalar, I: Index, P: Preconditioner<S, T, I> + ?Sized> Preconditioner<S, T, I>
    for Box<P>
{
    fn refresh(&mut self, a: CrsRef<'_, S, T, I>) -> Result<()> {
        (**self).refresh(a)
    }
}

impl<S: Space, T: Scalar, I: Index> Preconditioner<S, T, I> for Jacobi<S, T> {
    fn refresh(&mut self, a: CrsRef<'_, S, T, I>) -> Result<()> {
        Jacobi::refresh(self, a)
    }
}

/// Implements [`Preconditioner`] by a type's own `refresh`.
macro_rules! refreshed_by_its_method {
    ($type:ident) => {
        impl<S: Space, T: Scalar, I: Index> $crate::Preconditioner<S, T, I> for $type<S, T, I> {
            fn refresh(&mut self, a: CrsRef<'_, S, T, I>) -> Result<()> {
                $type::refresh(self, a)
            }
        }
    };
}

pub(crate) use refreshed_by_its_method;

/// What a preconditioner checks before it is refreshed or applied.
pub(crate) struct Guard {
    name: &'static str,
    order: usize,
    /// Whether no refresh has failed halfway.
    is_whole: bool,
}

impl Guard {
    pub(crate) fn new(name: &'static str, shape: (usize, usize)) -> Result<Self> {
        krylith_core::algorithm::ensure_square(name, shape).map(|()| Self {
            name,
            order: shape.0,
            is_whole: true,
        })
    }

    pub(crate) fn shape(&self) -> (usize, usize) {
        (self.order, self.order)
    }

    /// Refuses a matrix of another shape or device. From here until [`Self::end_refresh`], the
    /// preconditioner cannot be applied.
    pub(crate) fn begin_refresh<S: Space, T: Scalar, I: Index>(
        &mut self,
        space: &S,
        a: CrsRef<'_, S, T, I>,
    ) -> Result<()> {
        let Self { name, order, .. } = *self;
        let (m, n) = a.shape();
        ensure!(
            (m, n) == (order, order),
            Shape,
            "{name} is {order}×{order}, but the matrix is {m}×{n}"
        );
        space.ensure_shares_memory(a.space(), name)?;
        self.is_whole = false;
        Ok(())
    }

    pub(crate) fn end_refresh(&mut self) {
        self.is_whole = true;
    }

    /// This rank's pieces of the operands, to which each rank applies its own preconditioner.
    pub(crate) fn operands<'x, 'y, S: Space, T: Scalar>(
        &self,
        x: VectorRef<'x, S, T>,
        y: VectorMut<'y, S, T>,
    ) -> Result<(VectorRef<'x, S, T>, VectorMut<'y, S, T>)> {
        let Self { name, order: n, .. } = *self;
        let len = x.len();
        ensure!(len == n, Shape, "{name} is {n}×{n}, but x has length {len}");
        blas1::ensure_compatible(name, &x, &y)?;
        ensure!(self.is_whole, StalePlan, "{name}: the last refresh failed; call `refresh` again");
        Ok((x.local(), y.local()))
    }
}

/// The work vectors of a preconditioner that threads share. They hold nothing between calls, so a
/// panic does them no harm.
pub(crate) fn lock<W>(work: &std::sync::Mutex<W>) -> std::sync::MutexGuard<'_, W> {
    work.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// The identity of some order.
#[derive(Debug)]
pub(crate) struct Identity(pub(crate) usize);

impl<S: Space, T: Scalar> Operator<S, T> for Identity {
    fn shape(&self) -> (usize, usize) {
        (self.0, self.0)
    }

    fn apply(&self, x: VectorRef<'_, S, T>, mut y: VectorMut<'_, S, T>) -> Result<()> {
        blas1::copy(&x, &mut y)
    }

    fn apply_adjoint(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<()> {
        self.apply(x, y)
    }

    fn may_run_ahead(&self) -> bool {
        true
    }
}

impl<S: Space, T: Scalar, I: Index> Preconditioner<S, T, I> for Identity {
    fn refresh(&mut self, _: CrsRef<'_, S, T, I>) -> Result<()> {
        Ok(())
    }
}
