//! The list of all device modules, for the tests and for the `kernels` tool.

pub mod assumptions;
pub mod stencil;
pub mod tool;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use krylith_core::backend::Module;

/// Every module of every crate. The tests check that nothing outside this list is ever launched,
/// and that every kernel in it is.
pub fn modules() -> Vec<Module> {
    krylith::own_modules().expect("the host can run krylith's kernels")
}

fn is_translated(module: &Module) -> bool {
    module.files().any(|file| file == "patterns.hpp")
}

/// A module's types. A `#[kernel]` is generic Rust, which treats both precisions alike, so there
/// only being real or complex counts.
pub fn traits(module: &Module) -> Vec<&'static str> {
    let is_translated = is_translated(module);
    let class = |&name: &&'static str| match name {
        "f32" | "f64" if is_translated => "real",
        "Complex32" | "Complex64" if is_translated => "complex",
        _ => name,
    };
    let mut all: Vec<_> = module.types().iter().map(class).collect();
    if all.contains(&"complex") {
        all.retain(|&name| name != "real");
    }
    all
}

/// Enough of the modules for each family to have each of its [`traits`]. Of equals, the widest
/// types are taken.
pub fn covering_modules() -> Vec<Module> {
    let (all, mut covering) = (modules(), Vec::new());
    let families: BTreeSet<_> = all.iter().map(Module::family).collect();
    for family in families {
        covering.extend(cover(
            all.iter().filter(|module| module.family() == family).cloned().collect(),
        ));
    }
    covering
}

/// The covering modules, but of each `#[kernel]` only the one whose types need the most registers.
pub fn widest_modules() -> Vec<Module> {
    let bytes = |name: &&str| match *name {
        "Complex64" => 16,
        "Complex32" | "f64" | "i64" => 8,
        _ => 4,
    };
    let width = |module: &Module| module.types().iter().map(bytes).sum::<usize>();
    let mut all = covering_modules();
    all.sort_by_key(|module| (module.family(), Reverse(width(module))));
    all.dedup_by(|next, widest| is_translated(next) && next.family() == widest.family());
    all
}

/// The widest modules, but only every eighth `#[kernel]`, since those share all their C++.
pub fn sample_modules() -> Vec<Module> {
    let (translated, by_hand): (Vec<_>, Vec<_>) =
        widest_modules().into_iter().partition(is_translated);
    by_hand.into_iter().chain(translated.into_iter().step_by(8)).collect()
}

fn cover(mut rest: Vec<Module>) -> Vec<Module> {
    let mut chosen = Vec::<Module>::new();
    let novelty = |module: &Module, chosen: &[Module]| {
        let is_new = |name: &&&str| chosen.iter().all(|other| !traits(other).contains(name));
        traits(module).iter().filter(is_new).count() + usize::from(chosen.is_empty())
    };
    while let Some(best) = (0..rest.len()).rev().max_by_key(|&i| novelty(&rest[i], &chosen))
        && novelty(&rest[best], &chosen) > 0
    {
        chosen.push(rest.remove(best));
    }
    chosen
}
