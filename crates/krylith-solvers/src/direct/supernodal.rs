//! Analysing a matrix for supernodal factors, which are allocated when they are first computed.

use std::sync::Arc;

use krylith_core::algorithm::{Capabilities, DynSpace, ThreadTeam, alloc};
use krylith_core::{AsVector, CrsRef, ErrorKind, Index, Result, Scalar, Vector, sparse};
use krylith_direct::{Elimination, Factors, Form, Pattern, SmallPivots, Structure, factors};
use krylith_graph::{Undirected, large_diagonal_order};

use super::ordering::{best_order, on_host};

pub(super) struct Supernodal<T> {
    /// The entries of the factors, and the multiplications.
    pub(super) cost: [f64; 2],
    /// Whether making the pattern symmetric has added many entries.
    pub(super) is_unsymmetric: bool,
    stage: Stage<T>,
}

enum Stage<T> {
    Ordered { pattern: Arc<Pattern>, elimination: Elimination },
    Allocated(Box<dyn Factors<T>>),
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
    pub(super) fn analyse<I: Index>(
        form: Form,
        a: CrsRef<'_, DynSpace, T, I>,
        order: Option<Vec<u32>>,
    ) -> Result<Self> {
        const NAME: &str = "factorisation";
        /// A pattern is unsymmetric if its transpose adds more than this share of its entries.
        const MOST_ADDED: f64 = 0.3;
        let (team, host) = (a.space().host_threads(), a.to_host()?);
        let added =
            |graph: &Undirected<'_, _, _>| (graph.view().nnz() - a.nnz()) as f64 / a.nnz() as f64;
        let matched;
        let mut undirected = Undirected::of(NAME, a.graph())?;
        let mut pattern = Pattern::new(a.graph())?;
        let mut small = SmallPivots::new(team, form, &pattern, host.values())?;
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
            Form::General => [2.0 * entries - a.rows() as f64, 2.0 * multiplications],
            _ => [entries, multiplications],
        };
        let is_unsymmetric = added(&undirected) > MOST_ADDED;
        Ok(Self { cost, is_unsymmetric, stage: Stage::Ordered { pattern, elimination } })
    }

    /// Returns whether there are factors.
    pub(super) fn factorise(
        &mut self,
        team: &(dyn ThreadTeam + 'static),
        form: Form,
        values: &[T],
    ) -> Result<bool> {
        if let Stage::Ordered { pattern, elimination } = &self.stage {
            // The structure of hopeless factors is large too.
            alloc::ensure_available((self.cost[0] as usize).saturating_mul(size_of::<T>()))?;
            let structure = Structure::new(elimination)?;
            self.stage = Stage::Allocated(factors(team, form, pattern.clone(), structure)?);
        }
        self.factors().map_or(Ok(false), |factors| factors.factorise(team, form, values))
    }

    pub(super) fn factors(&mut self) -> Option<&mut dyn Factors<T>> {
        match &mut self.stage {
            Stage::Ordered { .. } => None,
            Stage::Allocated(factors) => Some(&mut **factors),
        }
    }
}
