//! Supernodal factorisations `A = L·D·U` on the host, for a pattern that is symmetric or is made
//! so. Programs use them through `krylith::Direct`.
//!
//! `L` and `U` have unit diagonals and the same pattern, which the order alone decides. `U` is `Lᴴ`
//! or `Lᵀ` where `A` has that symmetry. Pivots are sought only within a panel's diagonal block, so
//! new values need no new memory. Three things make up for that:
//!
//! 1. [`SmallPivots`] moves a row with a tiny diagonal behind a neighbour that will fill it in.
//! 2. A pivot that is still tiny is replaced (Li and Demmel, 1998; Schenk and Gärtner, 2006).
//! 3. A trial solve finds how many steps of refinement every solve needs, or refuses the factors.
//!
//! Each element gets its updates in one fixed order, so the bits do not depend on the threads.

mod numeric;
mod pattern;
mod scaling;
mod small_pivots;
mod symbolic;

use std::any::Any;
use std::sync::Arc;

use krylith_core::algorithm::ThreadTeam;
use krylith_core::{Complex32, Complex64, Op, Result, Scalar};

pub use self::pattern::Pattern;
pub use self::small_pivots::SmallPivots;
pub use self::symbolic::{Elimination, Structure};

type Team = dyn ThreadTeam + 'static;

/// What a factorisation may assume of the values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Hermitian, with no pivoting. Every pivot must be positive.
    Definite,
    /// Hermitian, with 1×1 and 2×2 pivots.
    Hermitian,
    /// The same for a complex matrix that equals its transpose.
    Symmetric,
    /// Nothing. Rows are exchanged.
    General,
}

impl Form {
    /// Whether an entry is the conjugate of the one across the diagonal.
    fn conjugates(self) -> bool {
        matches!(self, Self::Definite | Self::Hermitian)
    }
}

/// The values of factors, and the room to compute them and to solve with them.
pub trait Factors<T>: Send {
    /// Factorises the matrix with these values. Only the first call allocates, and the first whose
    /// factors need refinement.
    ///
    /// Returns false if there are no factors: a pivot of a definite form is not positive, or
    /// another form cannot be made accurate without pivots from outside the panels.
    fn factorise(&mut self, team: &Team, form: Form, values: &[T]) -> Result<bool>;

    /// Replaces `x` by `op(A)⁻¹·x`.
    fn solve(&mut self, team: &Team, op: Op, x: &mut [T]);

    /// The number of negative eigenvalues of a Hermitian matrix.
    fn negative_eigenvalues(&self) -> usize;

    /// The determinant divided by its modulus, and the logarithm of that modulus. It is `None` if a
    /// pivot has been replaced.
    fn log_determinant(&self) -> Option<(T, f64)>;
}

/// Allocates the factors of a matrix with this `pattern`. Their form may later change only between
/// Hermitian and symmetric.
pub fn factors<T: Scalar>(
    team: &Team,
    form: Form,
    pattern: Arc<Pattern>,
    structure: Structure,
) -> Result<Box<dyn Factors<T>>> {
    let make = makers().into_iter().find_map(|make| make.downcast_ref::<Maker<T>>());
    make.expect("there are four scalar types")(team, form, pattern, structure)
}

type Maker<T> = fn(&Team, Form, Arc<Pattern>, Structure) -> Result<Box<dyn Factors<T>>>;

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
