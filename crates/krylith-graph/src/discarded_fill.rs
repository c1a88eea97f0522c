//! The order of minimum discarded fill (D'Azevedo, Forsyth and Tang, 1992). It runs a factorisation
//! with no fill on the host, and always takes next the pivot whose elimination would leave out the
//! least.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use krylith_core::algorithm::{Capabilities, alloc};
use krylith_core::{CrsRef, Index, Real, Result, Scalar, Space, Vector, ensure, spadd, sparse};

use krylith_core::algorithm::ensure_square;

/// Judging a pivot takes the square of its row's length, each time that a neighbour goes. Longer
/// rows than this come last.
const LONGEST_JUDGED: usize = 128;

/// A matrix with a symmetric pattern, of which some unknowns have been eliminated.
struct Remainder<T, I> {
    offsets: Vec<I>,
    columns: Vec<I>,
    values: Vec<T>,
    is_gone: Vec<bool>,
    /// The largest modulus at first, in which fill is measured.
    unit: f64,
}

impl<T: Scalar, I: Index> Remainder<T, I> {
    fn entries(&self, row: usize) -> Range<usize> {
        self.offsets[row].to_usize()..self.offsets[row + 1].to_usize()
    }

    fn position(&self, row: usize, column: usize) -> Option<usize> {
        let entries = self.entries(row);
        self.columns[entries.clone()]
            .binary_search(&I::from_usize(column))
            .ok()
            .map(|place| entries.start + place)
    }

    fn get(&self, row: usize, column: usize) -> T {
        self.position(row, column).map_or(T::ZERO, |position| self.values[position])
    }

    /// The neighbours that are left, with their entries in the pivot's row.
    fn neighbours(&self, pivot: usize) -> impl Iterator<Item = (usize, T)> {
        let entries = self.entries(pivot).map(|k| (self.columns[k].to_usize(), self.values[k]));
        entries.filter(move |&(j, _)| j != pivot && !self.is_gone[j])
    }

    /// What eliminating `pivot` would take from each position, with that position if it is stored.
    fn updates(&self, pivot: usize) -> impl Iterator<Item = (Option<usize>, T)> {
        let divisor = self.get(pivot, pivot);
        self.neighbours(pivot).flat_map(move |(i, _)| {
            let multiplier = self.get(i, pivot).quotient(divisor);
            self.neighbours(pivot).map(move |(j, value)| (self.position(i, j), multiplier * value))
        })
    }

    /// The bits of the squared norm of the fill, which are in the same order. It is infinite for a
    /// pivot that is not to be taken yet.
    fn discarded(&self, pivot: usize) -> u64 {
        if self.entries(pivot).len() > LONGEST_JUDGED || self.get(pivot, pivot) == T::ZERO {
            return f64::INFINITY.to_bits();
        }
        let fill = self.updates(pivot).filter(|update| update.0.is_none());
        fill.fold(0.0, |sum, (_, value)| sum + (value.abs().to_f64() / self.unit).powi(2))
            .min(f64::INFINITY)
            .to_bits()
    }
}

/// An order in which a factorisation with no fill leaves out little. It follows the strong
/// couplings of an anisotropic problem, and the flow of a convective one. Element `k` is the old
/// number of the new unknown `k`. It is found on the host, in time that grows with the cube of the
/// rows' length.
#[doc(alias = "mdf")]
pub fn minimum_discarded_fill<'a, S: Space, T: Scalar, I: Index>(
    a: impl Into<CrsRef<'a, S, T, I>>,
) -> Result<Vector<S, I>> {
    let a = a.into();
    ensure_square("minimum_discarded_fill", a.shape())?;
    let team = a.space().host_threads();
    let n = a.rows();
    let unit = sparse::norm_max(a)?.to_f64();
    ensure!(unit.is_finite(), InvalidArgument, "minimum_discarded_fill: an entry is not finite");
    let (graph, values) = spadd(T::ONE, a, T::ZERO, &sparse::transpose(a)?)?.into_parts();
    let (offsets, columns) = graph.into_parts()?;
    let mut rest = Remainder {
        offsets,
        columns,
        values: values.into_vec()?,
        is_gone: alloc::filled(team, n, false)?,
        unit,
    };

    let mut scores = alloc::from_fn(team, n, |i| rest.discarded(i))?;
    let (mut order, mut queue) = (alloc::with_capacity(n)?, alloc::with_capacity(n)?);
    queue.extend(scores.iter().enumerate().map(|(i, &score)| Reverse((score, i))));
    let mut queue = BinaryHeap::from(queue);
    let mut updates = Vec::new();
    while let Some(Reverse((score, pivot))) = queue.pop() {
        if rest.is_gone[pivot] || score != scores[pivot] {
            continue;
        }
        if score < f64::INFINITY.to_bits() {
            updates.extend(
                rest.updates(pivot).filter_map(|(position, value)| Some((position?, value))),
            );
            updates.drain(..).for_each(|(position, value)| rest.values[position] -= value);
        }
        rest.is_gone[pivot] = true;
        order.push(I::from_usize(pivot));
        for (i, _) in rest.neighbours(pivot) {
            let score = rest.discarded(i);
            if std::mem::replace(&mut scores[i], score) != score {
                queue.push(Reverse((score, i)));
            }
        }
    }
    Vector::from_vec(a.space(), order)
}
