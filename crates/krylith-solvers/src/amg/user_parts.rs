//! Building a hierarchy on the user's typed space, with the parts that the user supplies.

use krylith_core::algorithm::{Capabilities, DynSpace, ErasedOperator, Retype};
use krylith_core::{CrsRef, Index, Result, Scalar, Space};

use super::hierarchy::Hierarchy;
use super::options::Builder;
use super::setup::{ProlongatorBuilder, SolverBuilder, UserParts};
use super::tentative::Modes;
use super::{Amg, AmgOptions, Level, NAME};

fn solver_builder<'a, S: Space, T: Scalar, I: Index>(
    space: &'a S,
    build: &'a Builder<'_, S, T, I>,
) -> Box<SolverBuilder<'a, T, I>> {
    Box::new(move |a| {
        Ok(Box::new(ErasedOperator { space: space.clone(), inner: build(a.retyped(space))? }))
    })
}

/// The hierarchy of `a`, from these near-null-space vectors or else from those of the options.
pub fn build<S: Space, T: Scalar, I: Index>(
    options: &AmgOptions<'_, S, T, I>,
    a: CrsRef<'_, S, T, I>,
    modes: Option<Modes<S, T>>,
) -> Result<Amg<S, T, I>> {
    let space = a.space();
    let smoother = options.smoother.as_ref().map(|build| solver_builder(space, build));
    let coarse_solver = options.coarse_solver.as_ref().map(|build| solver_builder(space, build));
    let prolongator = options.prolongator.as_ref().map(|build| -> Box<ProlongatorBuilder<T, I>> {
        Box::new(|depth, a| {
            let Some(p) = build(depth, a.retyped(space))? else { return Ok(None) };
            space.ensure_shares_memory(p.space(), NAME)?;
            let erased = p.space().erased().clone();
            Ok(Some(p.retyped(&erased)))
        })
    });
    let parts = UserParts {
        smoother: smoother.as_deref().map(|build| build as _),
        coarse_solver: coarse_solver.as_deref().map(|build| build as _),
        prolongator: prolongator.as_deref().map(|build| build as _),
    };
    let (hierarchy, levels) =
        Hierarchy::build(&options.settings, &parts, a.erased(), modes.map(Modes::erased))?;
    let typed = |level: Level<DynSpace, T, I>| Level {
        space: space.clone(),
        operators: level.operators,
        aggregates: level.aggregates.map(|aggregates| aggregates.retyped(space)),
    };
    Ok(Amg { hierarchy, levels: levels.into_iter().map(typed).collect() })
}
