//! Algebraic multigrid by smoothed aggregation (Vaněk, Mandel and Brezina, 1996).
//!
//! A level groups its nodes along their strong connections. The near-null-space vectors, cut into
//! those aggregates, are the columns of a tentative prolongator, which a step of Jacobi smooths.
//! The next level's matrix is `R·A·P`.

mod aggregated;
mod coarsest;
mod cycle;
mod hierarchy;
mod level;
mod options;
mod setup;
mod strength;
mod tentative;
mod user_parts;

use std::fmt;

use krylith_core::{CrsRef, Index, Operator, Result, Scalar, Space, VectorMut, VectorRef};

pub use self::cycle::CycleKind;
use self::hierarchy::Hierarchy;
pub use self::level::Level;
use self::level::Smoother;
pub use self::options::{Aggregation, AmgOptions};
use crate::erased::UserPreconditioner;
use crate::preconditioner::refreshed_by_its_method;

/// What a hierarchy that is spread over ranks is made of.
pub mod parts {
    pub use super::aggregated::{Aggregated, Border};
    pub use super::level::{mend_diagonal, on_level};
    pub use super::options::Settings;
    pub use super::tentative::Modes;
    pub use super::user_parts::build;
    pub use crate::relaxation::{
        DiagonalSummary, Polynomial, Smoothed, Start, Work, invert_diagonal, smoothing_ratio,
    };
}

const NAME: &str = "amg";

/// One cycle of algebraic multigrid, for matrices that come from diffusion, elasticity and the
/// like. [`AmgOptions`] has the options.
///
/// It is built and applied on the matrix's space. Only the coarsest matrix visits the host, to be
/// inverted. It displays as a table of its levels.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson3d:24")?;
/// let b = Vector::filled(&space, a.rows(), 1.0)?;
/// let amg = Amg::new(&a)?;
/// println!("{amg}");
/// let report = Solver::cg().preconditioner(&amg).solve(&a, &b, &mut b.zeros_like()?)?;
/// assert!(report.iterations <= 20 && amg.operator_complexity() < 1.7);
/// # Ok::<(), krylith::Error>(())
/// ```
#[doc(alias = "multigrid")]
#[doc(alias("PCGAMG", "smoothed_aggregation_solver"))]
pub struct Amg<S, T, I = i32> {
    hierarchy: Hierarchy<T, I>,
    /// There is at least one.
    levels: Vec<Level<S, T, I>>,
}

impl<S: Space, T: Scalar, I: Index> Amg<S, T, I> {
    /// Builds the hierarchy with the default options, which suit one unknown at each node.
    ///
    /// # Errors
    ///
    /// `Shape` unless the matrix is square. `Singular` if a diagonal entry is absent or zero, or an
    /// entry is not finite.
    pub fn new<'a>(a: impl Into<CrsRef<'a, S, T, I>>) -> Result<Self> {
        AmgOptions::new().build(a)
    }

    /// Takes new values on the same pattern. It keeps the aggregates, the prolongators and the
    /// restrictors, and computes the coarse matrices and the smoothers again. The first refresh
    /// plans those products, and later ones allocate nothing on the space.
    ///
    /// # Errors
    ///
    /// `Shape` or `StalePlan` for a matrix with another shape or sparsity pattern. `Singular` if a
    /// diagonal entry is absent or zero, or an entry is not finite. After an error in the values,
    /// the preconditioner cannot be applied until a refresh succeeds.
    pub fn refresh<'a>(&mut self, a: impl Into<CrsRef<'a, S, T, I>>) -> Result<()> {
        self.hierarchy.refresh(&mut self.levels, a.into().erased())
    }

    /// The levels, from the finest.
    pub fn levels(&self) -> &[Level<S, T, I>] {
        &self.levels
    }

    fn complexity(&self, of: impl Fn(CrsRef<'_, S, T, I>) -> usize) -> f64 {
        let all: usize = self.levels.iter().map(|level| of(level.matrix())).sum();
        all.max(1) as f64 / of(self.levels[0].matrix()).max(1) as f64
    }

    /// The entries of all levels' matrices, over those of the finest.
    pub fn operator_complexity(&self) -> f64 {
        self.complexity(|a| a.nnz())
    }

    /// The rows of all levels' matrices, over those of the finest.
    pub fn grid_complexity(&self) -> f64 {
        self.complexity(|a| a.rows())
    }
}

impl<S: Space, T: Scalar, I: Index> Operator<S, T> for Amg<S, T, I> {
    fn shape(&self) -> (usize, usize) {
        self.hierarchy.guard.shape()
    }

    fn apply(&self, x: VectorRef<'_, S, T>, y: VectorMut<'_, S, T>) -> Result<()> {
        self.hierarchy.apply(&self.levels, x.erased(), y.erased())
    }

    fn is_linear(&self) -> bool {
        self.hierarchy.cycle.kind != CycleKind::K && self.parts().all(|part| part.is_linear())
    }

    fn may_run_ahead(&self) -> bool {
        self.hierarchy.cycle.kind != CycleKind::K && self.parts().all(|part| part.may_run_ahead())
    }
}

impl<S: Space, T: Scalar, I: Index> Amg<S, T, I> {
    /// The preconditioners that the user has supplied.
    fn parts(&self) -> impl Iterator<Item = &dyn UserPreconditioner<T, I>> {
        let smoothers = self.levels.iter().filter_map(|level| match &level.operators.smoother {
            Smoother::Given(given) => Some(&**given),
            _ => None,
        });
        smoothers.chain(self.hierarchy.coarsest.given())
    }
}

refreshed_by_its_method!(Amg);

impl<S: Space, T: Scalar, I: Index> fmt::Display for Amg<S, T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "level {:>11} {:>12} {:>7} {:>12}", "rows", "entries", "a row", "prolongator")?;
        for (depth, level) in self.levels.iter().enumerate() {
            let rows = level.matrix().rows();
            let entries = level.matrix().nnz();
            let transfer = level
                .prolongator()
                .map_or(self.hierarchy.coarsest.name().into(), |p| p.nnz().to_string());
            writeln!(
                f,
                "{depth:>5} {rows:>11} {entries:>12} {:>7.1} {transfer:>12}",
                entries as f64 / rows.max(1) as f64
            )?;
        }
        write!(
            f,
            "{:?} cycle, operator complexity {:.2}, grid complexity {:.2}",
            self.hierarchy.cycle.kind,
            self.operator_complexity(),
            self.grid_complexity()
        )
    }
}

impl<S: Space, T: Scalar, I: Index> fmt::Debug for Amg<S, T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Amg")
            .field("cycle", &self.hierarchy.cycle.kind)
            .field("levels", &self.levels)
            .finish_non_exhaustive()
    }
}
