//! Analysing a matrix for supernodal factors, which are allocated when they are first computed.

use std::sync::Arc;

use krylith_core::algorithm::{Capabilities, DynSpace, FactorCost, Form, alloc};
use krylith_core::{AsVector, CrsRef, ErrorKind, Index, Result, Scalar, Vector, sparse};
use krylith_direct::{
    Analysis, Elimination, Factors, Pattern, Precision, Scales, SmallPivots, Structure, factors,
};
use krylith_graph::{Undirected, large_diagonal_order};

use super::ordering::{best_order, on_host};

pub(super) struct Supernodal<T> {
    pub(super) cost: FactorCost,
    /// Whether making the pattern symmetric has added many entries.
    pub(super) is_unsymmetric: bool,
    stage: Stage,
    factors: Option<(Precision, Box<dyn Factors<T>>)>,
}

enum Stage {
    Ordered { pattern: Arc<Pattern>, elimination: Elimination },
    Structured(Analysis),
}

/// The rows in the order of a large diagonal, unless these values have none. Later ones may.
fn matching<T: Scalar, I: Index>(
    a: CrsRef<'_, DynSpace, T, I>,
) -> Result<Option<Vector<DynSpace, I>>> {
    match large_diagonal_order(a) {
        Err(error) if matches!(error.kind(), ErrorKind::Singular | ErrorKind::InvalidArgument) => {
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}

impl<T: Scalar> Supernodal<T> {
    /// It may fit the scales to `a`.
    pub(super) fn analyse<I: Index>(
        form: Form,
        a: CrsRef<'_, DynSpace, T, I>,
        scales: &mut Scales,
        order: Option<Vec<u32>>,
    ) -> Result<Self> {
        const NAME: &str = "factorisation";
        /// A pattern is unsymmetric if its transpose adds more than this share of its entries.
        const MOST_ADDED: f64 = 0.3;
        let added =
            |graph: &Undirected<'_, _, _>| (graph.view().nnz() - a.nnz()) as f64 / a.nnz() as f64;
        let matched;
        let mut undirected = Undirected::of(NAME, a.graph())?;
        let mut pattern = Pattern::new(a.graph())?;
        let mut small = SmallPivots::default();
        if form != Form::Definite {
            let host = a.to_host()?;
            scales.fit(a.space().host_threads(), form, &host);
            small = SmallPivots::new(&host, scales)?;
        }
        // A symmetric pattern would lose its symmetry, and finds partners for its small pivots.
        if form == Form::General
            && order.is_none()
            && added(&undirected) > MOST_ADDED
            && !small.is_empty()
            && let Some(rows) = matching(a)?
        {
            matched = sparse::permute(a, Some(rows.view()), None)?;
            undirected = Undirected::of(NAME, matched.graph().view())?;
            pattern = pattern.with_rows_in_order(on_host(rows.view())?)?;
            small = SmallPivots::default();
        }
        let pattern = Arc::new(pattern);
        let is_symmetric = undirected.view().nnz() == a.nnz();
        let graph =
            if is_symmetric { pattern.clone() } else { Arc::new(Pattern::new(undirected.view())?) };
        // SAFETY: the graph is undirected. Orderings give permutations, and the user's has been
        // checked.
        let eliminate = |order| unsafe { Elimination::new(graph.clone(), order, &small) };
        let elimination = order.map_or_else(|| best_order(&undirected, &eliminate), eliminate)?;
        let (entries, multiplications) = (elimination.entries(), elimination.multiplications());
        let cost = match form {
            Form::General => FactorCost {
                entries: 2.0 * entries - a.rows() as f64,
                multiplications: 2.0 * multiplications,
            },
            _ => FactorCost { entries, multiplications },
        };
        let is_unsymmetric = added(&undirected) > MOST_ADDED;
        Ok(Self {
            cost,
            is_unsymmetric,
            stage: Stage::Ordered { pattern, elimination },
            factors: None,
        })
    }

    /// Factors of this precision, which replace any of another.
    pub(super) fn allocated(
        &mut self,
        space: &DynSpace,
        form: Form,
        precision: Precision,
    ) -> Result<&mut dyn Factors<T>> {
        let analysis = match &self.stage {
            Stage::Structured(analysis) => analysis.clone(),
            Stage::Ordered { pattern, elimination } => {
                // The structure of hopeless factors is large too.
                alloc::ensure_available(
                    (self.cost.entries as usize).saturating_mul(size_of::<T::Single>()),
                )?;
                Analysis {
                    pattern: pattern.clone(),
                    structure: Arc::new(Structure::new(elimination)?),
                }
            }
        };
        self.stage = Stage::Structured(analysis.clone());
        let kept = self.factors.take().filter(|kept| kept.0 == precision).map(|kept| kept.1);
        let made = kept.map_or_else(|| factors(space, form, precision, analysis), Ok)?;
        Ok(&mut *self.factors.insert((precision, made)).1)
    }

    pub(super) fn precision(&self) -> Option<Precision> {
        Some(self.factors.as_ref()?.0)
    }

    pub(super) fn factors(&mut self) -> Option<&mut dyn Factors<T>> {
        Some(&mut *self.factors.as_mut()?.1)
    }
}
