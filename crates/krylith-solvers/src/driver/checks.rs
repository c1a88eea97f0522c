//! What is refused before a solve touches `x`.

use std::hash::{DefaultHasher, Hash, Hasher};

use krylith_core::algorithm::{Capabilities, DynSpace};
use krylith_core::{
    Communicator, Operator, Reduction, Result, Scalar, Side, VectorRef, blas1, ensure,
};

use super::{Algorithm, Driver};
use crate::Method;
use crate::krylov::Choice;
use crate::spectrum::ensure_interval;

impl<T: Scalar> Driver<'_, T> {
    pub(super) fn validate(
        &self,
        a: &dyn Operator<DynSpace, T>,
        preconditioner: Option<&dyn Operator<DynSpace, T>>,
        b: VectorRef<'_, DynSpace, T>,
        x: VectorRef<'_, DynSpace, T>,
    ) -> Result<()> {
        self.validate_options(preconditioner.is_none_or(Operator::is_linear))?;
        let name = self.algorithm.method;
        let ((rows, cols), (m, n)) = (a.shape(), (b.len(), x.len()));
        let here = if b.communicator().is_some() { " on this rank" } else { "" };
        ensure!(
            rows == cols || name == Method::Lsmr,
            Shape,
            "{name} needs a square matrix, but this one is {rows}×{cols}{here}; use lsmr"
        );
        ensure!(
            (m, n) == (rows, cols),
            Shape,
            "{name}: the matrix is {rows}×{cols}{here}, but b has length {m} and x has length {n}"
        );
        let (p, q) = preconditioner.map_or((cols, cols), Operator::shape);
        ensure!(
            (p, q) == (cols, cols),
            Shape,
            "{name}: the matrix is {rows}×{cols}{here}, but the preconditioner is {p}×{q}"
        );
        let matrix = a.as_sparse().map(|a| (a.space(), "the matrix and b"));
        let diagonal = preconditioner
            .and_then(Operator::as_diagonal)
            .map(|d| (d.space(), "the preconditioner and b"));
        for (space, operands) in matrix.into_iter().chain(diagonal) {
            let shared = space.ensure_shares_memory(b.space(), operands);
            shared.map_err(|error| error.within(name))?;
        }
        self.null_space.map_or(Ok(()), |null_space| null_space.ensure_fits(b))?;
        let common = m.min(n);
        blas1::ensure_compatible(name.name(), &b.slice(..common)?, &x.slice(..common)?)
    }

    /// Refuses options that would take the ranks separate ways. Returns the ranks again if they
    /// must vote on stopping.
    pub(super) fn compare_with<'c>(
        &self,
        ranks: &'c dyn Communicator,
        preconditioner: Option<&dyn Operator<DynSpace, T>>,
    ) -> Result<Option<&'c dyn Communicator>> {
        let rules = &self.rules;
        let mut hasher = DefaultHasher::new();
        let Algorithm { method, restart, reduces_once, relaxation, spectrum, side } =
            self.algorithm;
        let [least, greatest] = spectrum.map_or([None; 2], |ends| ends.map(Some));
        (
            (method.name(), restart, reduces_once, side == Side::Left),
            (rules.max_iterations, rules.fixed_iterations, rules.has_test(), rules.reference as u8),
            [rules.rtol, rules.atol, relaxation, least, greatest].map(|x| x.map(f64::to_bits)),
            self.null_space.map(|null_space| {
                [Side::Right, Side::Left].map(|side| null_space.basis(side).count())
            }),
            preconditioner.map(|m| (m.is_linear(), m.as_diagonal().is_some())),
        )
            .hash(&mut hasher);
        let digest = (hasher.finish() >> 11) as f64;
        let mut message = [digest, -digest, f64::from(rules.has_callback())];
        ranks.all_reduce(Reduction::Max, &mut message)?;
        ensure!(
            message[0] == -message[1],
            InvalidArgument,
            "the ranks must all solve with the same method, options and kind of preconditioner"
        );
        Ok((message[2] > 0.0).then_some(ranks))
    }

    fn validate_options(&self, is_linear: bool) -> Result<()> {
        let Algorithm { method: name, restart, reduces_once, relaxation, spectrum, side } =
            self.algorithm;
        self.rules.validate()?;
        for (is_ignored, option, taker) in [
            (restart.is_some() && !name.is_restarted(), "restart", "gmres and fgmres"),
            (relaxation.is_some() && name != Method::Richardson, "relaxation", "richardson"),
            (spectrum.is_some() && name != Method::Chebyshev, "spectrum", "chebyshev"),
        ] {
            ensure!(!is_ignored, InvalidArgument, "{name} takes no {option}, which is for {taker}");
        }
        let omega = relaxation.unwrap_or(1.0);
        ensure!(restart != Some(0), InvalidArgument, "the restart length must be at least 1");
        ensure!(
            omega > 0.0 && omega.is_finite(),
            InvalidArgument,
            "the relaxation must be finite and above 0, not {omega}"
        );
        spectrum.map_or(Ok(()), ensure_interval)?;
        let is_left = side == Side::Left;
        ensure!(
            !is_left || matches!(name, Choice::BuiltIn(Method::BiCgStab | Method::Gmres)),
            InvalidArgument,
            "{name} cannot precondition on the left; bicgstab and gmres can"
        );
        ensure!(
            is_linear
                || !(is_left
                    || matches!(
                        name,
                        Choice::BuiltIn(Method::Minres | Method::Lsmr | Method::Chebyshev)
                    )),
            InvalidArgument,
            "{name}{} needs a fixed linear preconditioner; use fgmres",
            if is_left { " on the left" } else { "" }
        );
        ensure!(
            !reduces_once || name == Method::Cg && is_linear,
            InvalidArgument,
            "a single reduction needs cg, and a fixed linear preconditioner"
        );
        ensure!(
            self.null_space.is_none() || name != Method::Lsmr,
            InvalidArgument,
            "lsmr takes no null space, and needs none"
        );
        Ok(())
    }
}
