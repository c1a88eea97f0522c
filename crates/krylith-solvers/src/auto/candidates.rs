//! What to try, in which order, and why.

use krylith_core::{Result, ensure};

use super::survey::Survey;
use crate::{CycleKind, Factorisation, Method, PreconditionerSpec};

/// A method and a preconditioner for the default solve to try.
#[derive(Clone)]
pub(super) struct Candidate {
    pub(super) method: Method,
    pub(super) preconditioner: PreconditionerSpec,
    pub(super) why: String,
    /// The most multiplications that its factors may take, if it has any.
    pub(super) budget: f64,
    /// The candidate is given up once it seems to need more iterations than this.
    pub(super) patience: usize,
    /// The candidate's tolerance, if that is not the user's.
    pub(super) rtol: Option<f64>,
    /// Whether the candidate may scale columns that are dependent, since its initial guess already
    /// has the least norm.
    pub(super) is_polishing: bool,
}

/// What a factorisation may cost to come before all iterations, and to come before the costlier
/// ones: a few milliseconds, and a few seconds.
const TRIVIAL: f64 = 1e7;
const CHEAP: f64 = 3e10;
/// The supernodal factors of a square matrix are several times as fast as QR.
const CHEAP_SQUARE: f64 = 2e11;

/// Whether a matrix of so many entries is worth ordering, to see whether its factors are trivial.
pub(super) fn is_small(entries: usize) -> bool {
    entries <= 50_000
}

const AMG: PreconditionerSpec = PreconditionerSpec::Amg { cycle: CycleKind::V, single: false };
const ILU0: PreconditionerSpec = PreconditionerSpec::Ilu { level: 0 };

impl Candidate {
    pub(super) fn new(
        method: Method,
        preconditioner: PreconditionerSpec,
        why: impl Into<String>,
        patience: usize,
    ) -> Self {
        Self {
            method,
            preconditioner,
            why: why.into(),
            budget: f64::INFINITY,
            patience,
            rtol: None,
            is_polishing: false,
        }
    }

    fn direct(factorisation: Factorisation, budget: f64) -> Self {
        let method = if factorisation == Factorisation::Qr { Method::Lsmr } else { Method::Gmres };
        let why = match budget {
            TRIVIAL => "the matrix is small",
            CHEAP | CHEAP_SQUARE => "its factors are cheap",
            _ => "nothing cheaper is left",
        };
        Self { budget, ..Self::new(method, PreconditionerSpec::Direct(factorisation), why, 60) }
    }

    /// Refuses a choice of the user's that could not work on a matrix of this shape, or would leave
    /// out their near-null-space vectors.
    pub(super) fn ensure_sensible(&self, (m, n): (usize, usize), has_modes: bool) -> Result<()> {
        use PreconditionerSpec::*;
        let name = self.preconditioner;
        ensure!(
            !has_modes || matches!(name, Amg { single: false, .. }),
            InvalidArgument,
            "only amg takes a near null space, and the preconditioner is {name}"
        );
        let suits_lsmr = match name {
            None | Jacobi | BlockJacobi { .. } => true,
            Direct(Factorisation::Automatic) => m != n,
            Direct(kind) => {
                m != n && kind == if m > n { Factorisation::Qr } else { Factorisation::Cholesky }
            }
            _ => false,
        };
        ensure!(
            self.method != Method::Lsmr || suits_lsmr,
            InvalidArgument,
            "lsmr takes none, jacobi or bjacobi, or qr for a tall matrix and cholesky for a wide one, but not {name}"
        );
        ensure!(
            m >= n || name != Jacobi,
            InvalidArgument,
            "with jacobi, a {m}×{n} matrix would not get its minimum-norm solution"
        );
        Ok(())
    }
}

/// The candidates for a square matrix with so many entries, whose rows may be in very different
/// units.
pub(super) fn for_square(survey: &Survey, entries: usize, has_mixed_units: bool) -> Vec<Candidate> {
    let may_be_definite = survey.is_hermitian && survey.has_positive_diagonal;
    let factorisations =
        &[Factorisation::Cholesky, Factorisation::Automatic][usize::from(!may_be_definite)..];
    // The factors of a matrix that is known to be singular are of no use.
    let direct = |budget| {
        factorisations
            .iter()
            .filter(|_| !survey.annihilates_constants)
            .map(move |&kind| Candidate::direct(kind, budget))
    };
    let method = if may_be_definite { Method::Cg } else { Method::BiCgStab };
    let mut candidates = Vec::new();
    if survey.is_very_dominant {
        candidates.push(Candidate::new(
            method,
            PreconditionerSpec::Jacobi,
            "the diagonal dominates",
            200,
        ));
    }
    if is_small(entries) {
        candidates.extend(direct(TRIVIAL));
    }
    if may_be_definite {
        candidates.push(Candidate::new(
            method,
            AMG,
            "the matrix is Hermitian, with a positive diagonal",
            400,
        ));
    } else if survey.zero_diagonals == 0 {
        candidates.push(Candidate::new(method, ILU0, "the diagonal has no zero", 300));
        if survey.is_nearly_dominant {
            // Such units mostly come from boundary rows that replace those of a diffusion, which
            // ILU leaves with a large error. On a GPU its triangular solves cost as much as a
            // cycle.
            let comes_first = has_mixed_units || survey.is_massively_parallel;
            let place = candidates.len() - usize::from(comes_first);
            candidates.insert(
                place,
                Candidate::new(Method::Gmres, AMG, "the diagonal nearly dominates", 300),
            );
        }
    }
    candidates.extend(direct(CHEAP_SQUARE));
    if may_be_definite {
        candidates.push(Candidate::new(
            method,
            PreconditionerSpec::Ic0,
            "the matrix may still be definite",
            2000,
        ));
    }
    for (drop, why) in [(1e-3, "it copes with a weak diagonal"), (1e-5, "it keeps more fill")] {
        candidates.push(Candidate::new(Method::Gmres, PreconditionerSpec::Ilut { drop }, why, 600));
    }
    candidates.extend(direct(f64::INFINITY));
    if survey.is_hermitian {
        candidates.push(Candidate::new(
            Method::Minres,
            PreconditionerSpec::None,
            "it copes with a singular Hermitian matrix",
            5000,
        ));
    }
    candidates.push(Candidate::new(
        Method::Lsmr,
        PreconditionerSpec::None,
        "it copes with any singular matrix",
        5000,
    ));
    candidates
}

/// The candidates for a square system that seems to have no solution.
pub(super) fn for_inconsistent(entries: usize) -> Vec<Candidate> {
    is_small(entries).then(|| Candidate::direct(Factorisation::Lu, TRIVIAL)).into_iter().collect()
}

/// The candidates for a tall matrix. Jacobi stands for scaling the columns. That changes which
/// solution has the least norm, so it is refused unless the columns are independent, and is not
/// worth that test where their norms are even.
pub(super) fn for_tall(entries: usize, has_even_columns: bool) -> Vec<Candidate> {
    let scaling =
        if has_even_columns { PreconditionerSpec::None } else { PreconditionerSpec::Jacobi };
    for_rectangle(entries, Factorisation::Qr, scaling, "the matrix is tall")
}

/// The candidates for a wide matrix. Cholesky is that of `A·Aᴴ`.
pub(super) fn for_wide(entries: usize) -> Vec<Candidate> {
    for_rectangle(entries, Factorisation::Cholesky, PreconditionerSpec::None, "the matrix is wide")
}

fn for_rectangle(
    entries: usize,
    factorisation: Factorisation,
    scaling: PreconditionerSpec,
    why: &str,
) -> Vec<Candidate> {
    let direct =
        |budget| Candidate { method: Method::Lsmr, ..Candidate::direct(factorisation, budget) };
    let plain = |patience| {
        Candidate::new(Method::Lsmr, PreconditionerSpec::None, "it copes with any rank", patience)
    };
    let first = is_small(entries).then(|| direct(TRIVIAL));
    let rest = [
        Candidate::new(Method::Lsmr, scaling, why, 2000),
        direct(CHEAP),
        plain(7000),
        direct(f64::INFINITY),
    ];
    first.into_iter().chain(rest).collect()
}

/// The candidates when the user has chosen the method, the preconditioner or both.
pub(super) fn for_choice(
    survey: Option<&Survey>,
    method: Option<Method>,
    preconditioner: Option<PreconditionerSpec>,
) -> Vec<Candidate> {
    let may_be_definite =
        survey.is_some_and(|survey| survey.is_hermitian && survey.has_positive_diagonal);
    let preconditioner = preconditioner.unwrap_or(match (survey, method) {
        (Some(Survey { zero_diagonals: 1.., .. }) | None, _) | (_, Some(Method::Lsmr)) => {
            PreconditionerSpec::None
        }
        (_, Some(Method::Minres)) if !may_be_definite => PreconditionerSpec::None,
        _ => PreconditionerSpec::Jacobi,
    });
    let candidate = |method, why| Candidate::new(method, preconditioner, why, usize::MAX);
    // A positive diagonal only suggests that a matrix is definite, and BiCGStab may break down, so
    // GMRES stands behind both.
    let first = match (method, preconditioner) {
        (Some(method), _) => return vec![candidate(method, "it was asked for")],
        _ if survey.is_none() => return vec![candidate(Method::Lsmr, "the matrix is not square")],
        (_, PreconditionerSpec::Direct(_)) => {
            return vec![candidate(Method::Gmres, "it refines what the factors give")];
        }
        _ if may_be_definite && preconditioner.keeps_symmetry() => {
            candidate(Method::Cg, "the matrix is Hermitian, with a positive diagonal")
        }
        _ => candidate(Method::BiCgStab, "the system is not known to be definite"),
    };
    vec![first, candidate(Method::Gmres, "it cannot break down")]
}
