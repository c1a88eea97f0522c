//! Incomplete LU.

use krylith_core::algorithm::{DynSpace, Retype, ensure_square, precompiled};
use krylith_core::{CrsRef, Index, Result, Scalar, Space, VectorRef, ensure};

use super::elimination::Kind;
use super::factors::{Factors, preconditioner_of_factors};
use super::fixed_point::by_fixed_point;
use super::order::{Order, Reordering, listed};
use super::patterns::{by_level, by_threshold};

/// The preconditioner `(L·U)⁻¹`, where `L·U` equals the matrix wherever the factors have an entry.
/// [`IluOptions`] chooses those.
///
/// It is a snapshot: it stays as it is when the matrix changes, until [`refresh`](Self::refresh).
/// Set-up copies the pattern to the host, and a refresh does not.
///
/// ```
/// use krylith::prelude::*;
/// use krylith::{Ilu, IluOptions};
///
/// let space = Threads::new()?;
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:40")?;
/// let b = Vector::filled(&space, a.rows(), 1.0)?;
/// let iterations = |ilu| Ok::<_, krylith::Error>(Solver::gmres().preconditioner(ilu).solve(&a, &b, &mut b.zeros_like()?)?.iterations);
/// assert!(iterations(IluOptions::level(2).build(&a)?)? < iterations(Ilu::new(&a)?)?);
/// # Ok::<(), krylith::Error>(())
/// ```
#[doc(alias("PCILU", "spilu", "spiluk", "ILUT"))]
pub struct Ilu<S: Space, T: Scalar, I = i32> {
    space: S,
    factors: Factors<T, I>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Pattern {
    Level(usize),
    Threshold { drop: f64, fill: f64 },
    FixedPoint { fill: f64, steps: usize },
}

/// Which entries an [`Ilu`] keeps, and in what order it takes the unknowns. The diagonal is always
/// kept, stored or not.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct IluOptions {
    pattern: Pattern,
    reordering: Reordering,
    large_diagonal: bool,
    shifts: bool,
}

impl IluOptions {
    fn with(pattern: Pattern) -> Self {
        Self { pattern, reordering: Reordering::Natural, large_diagonal: false, shifts: true }
    }

    /// ILU(k): the matrix's entries, and those that chains of up to `level` eliminations fill in.
    pub fn level(level: usize) -> Self {
        Self::with(Pattern::Level(level))
    }

    /// ILUT: the entries above `drop` times the largest of the matrix's row. Each side of the
    /// diagonal keeps only its largest, up to `fill` times half the length of that row, or of the
    /// average one if that is longer. Try 1e-3 and 5. The matrix is copied to the host to find
    /// them.
    pub fn threshold(drop: f64, fill: f64) -> Self {
        Self::with(Pattern::Threshold { drop, fill })
    }

    /// ParILUT: the largest entries, up to `fill` times as many as the matrix has. They are found
    /// in parallel on the space, in `steps` that each admit all the fill of the one before and then
    /// drop the smallest. Try 2 and 5.
    pub fn fixed_point(fill: f64, steps: usize) -> Self {
        Self::with(Pattern::FixedPoint { fill, steps })
    }

    /// Takes the unknowns in another order.
    pub fn reordering(self, reordering: Reordering) -> Self {
        Self { reordering, ..self }
    }

    /// Says whether first to exchange rows so that the diagonal is
    /// [large](krylith_graph::LargeDiagonal), and to judge entries in that scaling. It is off by
    /// default, and is the cure for zeros on the diagonal.
    pub fn large_diagonal(self, large_diagonal: bool) -> Self {
        Self { large_diagonal, ..self }
    }

    /// Says what to do if a pivot is lost. By default each diagonal entry moves away from zero by a
    /// [`shift`](Ilu::shift) times the sum of its row's sizes, which starts at 2⁻¹⁰ and doubles
    /// until that helps. Otherwise it is an error that names the row.
    pub fn shifts(self, shifts: bool) -> Self {
        Self { shifts, ..self }
    }

    /// Factorises a square matrix.
    ///
    /// # Errors
    ///
    /// `Shape` unless the matrix is square. `InvalidArgument` for an entry that is not finite, or
    /// an option that is out of range. `Singular` for a zero pivot that no permitted shift cures.
    pub fn build<'a, S: Space, T: Scalar, I: Index>(
        &self,
        a: impl Into<CrsRef<'a, S, T, I>>,
    ) -> Result<Ilu<S, T, I>> {
        let a = a.into();
        Ok(Ilu { space: a.space().clone(), factors: Factors::lu(self, a.erased())? })
    }
}

#[precompiled]
impl<T: Scalar, I: Index> Factors<T, I> {
    fn lu(options: &IluOptions, a: CrsRef<'_, DynSpace, T, I>) -> Result<Self> {
        ensure_square(Kind::Lu.name(), a.shape())?;
        if let Pattern::Threshold { drop, .. } = options.pattern {
            ensure!(
                (0.0..1.0).contains(&drop),
                InvalidArgument,
                "ilu: the drop tolerance must be at least 0 and below 1, not {drop}"
            );
        }
        if let Pattern::Threshold { fill, .. } | Pattern::FixedPoint { fill, .. } = options.pattern
        {
            ensure!(fill > 0.0, InvalidArgument, "ilu: the fill must be above 0, not {fill}");
        }
        ensure!(
            !matches!(options.pattern, Pattern::FixedPoint { steps: 0, .. }),
            InvalidArgument,
            "ilu: there must be at least one step"
        );
        let (order, copy) = Order::find(a, options.reordering, options.large_diagonal)?;
        let arranged = copy.as_ref().map_or(a, |copy| copy.view());
        let graph = match options.pattern {
            Pattern::Level(level) => by_level(arranged, level)?,
            Pattern::Threshold { drop, fill } => by_threshold(arranged, drop, fill)?,
            Pattern::FixedPoint { fill, steps } => by_fixed_point(arranged, fill, steps)?,
        };
        drop(copy);
        Self::new(Kind::Lu, a, order, graph, options.shifts)
    }
}

impl<S: Space, T: Scalar, I: Index> Ilu<S, T, I> {
    /// ILU(0), which has the matrix's own pattern.
    ///
    /// # Errors
    ///
    /// `Shape` unless the matrix is square. `InvalidArgument` for an entry that is not finite.
    /// `Singular` for a zero pivot that no permitted shift cures.
    pub fn new<'a>(a: impl Into<CrsRef<'a, S, T, I>>) -> Result<Self> {
        IluOptions::level(0).build(a)
    }

    /// `U` in the upper triangle, and below it `L`, whose diagonal is ones.
    pub fn factors(&self) -> CrsRef<'_, S, T, I> {
        self.factors.matrix().retyped(&self.space)
    }

    /// The matrix's row that each row of the factors is, unless they are in its own order.
    pub fn row_order(&self) -> Option<VectorRef<'_, S, I>> {
        listed(&self.factors.order().old_rows).map(|order| order.retyped(&self.space))
    }

    /// The matrix's column that each column of the factors is, unless they are in the natural
    /// order.
    pub fn column_order(&self) -> Option<VectorRef<'_, S, I>> {
        listed(&self.factors.order().old_columns).map(|order| order.retyped(&self.space))
    }
}

preconditioner_of_factors!(Ilu);
