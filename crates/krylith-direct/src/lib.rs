//! Supernodal factorisations `A = L·D·U` on the host, for a pattern that is symmetric or is made
//! so. Programs use them through `krylith::Direct`.
//!
//! `L` and `U` have unit diagonals and the same pattern, which the order alone decides. `U` is `Lᴴ`
//! or `Lᵀ` where `A` has that symmetry. Pivots are sought only within a panel's diagonal block, so
//! new values need no new memory. Two things make up for that:
//!
//! 1. [`SmallPivots`] moves a row with a tiny diagonal behind a neighbour that will fill it in.
//! 2. A pivot that is still tiny is replaced (Li and Demmel, 1998; Schenk and Gärtner, 2006).
//!
//! The caller must check the factors by a trial solve, and refine. Each element gets its updates in
//! one fixed order, so the bits do not depend on the threads.

// The macros' output names the crate that users depend on.
extern crate krylith_core as krylith;

mod device;
mod numeric;
mod pattern;
mod scaling;
mod small_pivots;
mod symbolic;

use std::any::Any;
use std::sync::Arc;

use krylith_core::algorithm::{DynSpace, Form, Pivots, ThreadTeam};
use krylith_core::{Complex32, Complex64, Result, Scalar, VectorMut};

pub use self::pattern::Pattern;
pub use self::scaling::Scales;
pub use self::small_pivots::SmallPivots;
pub use self::symbolic::{Elimination, Structure};

type Team = dyn ThreadTeam + 'static;

/// The right-hand sides that share one pass over the factors.
pub const BLOCK_COLUMNS: usize = 8;

/// The precision in which factors are computed and stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    /// That of the matrix.
    Working,
    /// Single, on the host only.
    Single,
}

/// The values of factors, and the room to compute them and to solve with them. They are those of
/// the scaled matrix, so each call takes the scales that were fitted to its values.
pub trait Factors<T: Scalar>: Send {
    /// Factorises the matrix with these values. Only the first call allocates.
    ///
    /// Returns `None` if there are no factors: a pivot of a definite form is not positive, or a
    /// diagonal block of another form is singular.
    fn factorise(
        &mut self,
        form: Form,
        values: &[T],
        scales: &Scales,
        may_replace: bool,
    ) -> Result<Option<Pivots>>;

    /// Applies `A⁻¹` to each of the columns that `x` holds one after another, or `A⁻ᵀ` for the
    /// general form if it `transposes`.
    fn solve(
        &mut self,
        scales: &Scales,
        transposes: bool,
        x: VectorMut<'_, DynSpace, T>,
    ) -> Result<()>;

    /// The number of negative eigenvalues of a Hermitian matrix.
    fn negative_eigenvalues(&self) -> usize;

    /// The determinant divided by its modulus, and the logarithm of that modulus. It is `None` if a
    /// pivot has been replaced.
    fn log_determinant(&self, scales: &Scales) -> Option<(T, f64)>;
}

/// A matrix's pattern, with the layout of its factors.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the type's summary describes them")]
pub struct Analysis {
    pub pattern: Arc<Pattern>,
    pub structure: Arc<Structure>,
}

/// Allocates factors. Their form may later change only between Hermitian and symmetric.
pub fn factors<T: Scalar>(
    space: &DynSpace,
    form: Form,
    precision: Precision,
    analysis: Analysis,
) -> Result<Box<dyn Factors<T>>> {
    let make = makers().into_iter().find_map(|make| make.downcast_ref::<Maker<T>>());
    make.expect("there are four scalar types")(space, form, precision, analysis)
}

type Maker<T> = fn(&DynSpace, Form, Precision, Analysis) -> Result<Box<dyn Factors<T>>>;

/// Naming each type here has its factorisation compiled here, and not in the caller's crate.
#[inline(never)]
fn makers() -> [&'static dyn Any; 4] {
    [
        &(numeric::boxed as Maker<f32>),
        &(numeric::boxed as Maker<f64>),
        &(numeric::boxed as Maker<Complex32>),
        &(numeric::boxed as Maker<Complex64>),
    ]
}
