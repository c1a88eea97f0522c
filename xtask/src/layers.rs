//! Tests that imports point down: between the layers of core, and from algorithm crates to core.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use syn::visit::{self, Visit};
use syn::{Item, UseTree};

use crate::shell::workspace;

/// The second segments of all paths that start with `root`.
struct NamesUnder {
    root: &'static str,
    names: Vec<String>,
}

/// The names at the top of a `use` tree.
fn first_segments(tree: &UseTree) -> Vec<String> {
    match tree {
        UseTree::Path(path) => vec![path.ident.to_string()],
        UseTree::Name(name) => vec![name.ident.to_string()],
        UseTree::Rename(rename) => vec![rename.ident.to_string()],
        UseTree::Group(group) => group.items.iter().flat_map(first_segments).collect(),
        UseTree::Glob(_) => Vec::new(),
    }
}

impl Visit<'_> for NamesUnder {
    fn visit_use_path(&mut self, path: &syn::UsePath) {
        if path.ident == self.root {
            self.names.extend(first_segments(&path.tree));
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 && path.segments[0].ident == self.root {
            self.names.push(path.segments[1].ident.to_string());
        }
        visit::visit_path(self, path);
    }
}

/// What a module's files name under `root`. The module is a folder, or a file without its
/// extension.
fn names_under(root: &'static str, module: &Path) -> Result<Vec<String>> {
    let mut found = NamesUnder { root, names: Vec::new() };
    if module.is_dir() {
        for entry in module.read_dir()? {
            found.names.extend(names_under(root, &entry?.path())?);
        }
    } else {
        found.visit_file(&syn::parse_file(&fs::read_to_string(module.with_extension("rs"))?)?);
    }
    Ok(found.names)
}

#[test]
fn no_module_of_core_imports_from_a_higher_layer() -> Result<()> {
    let source = workspace().join("crates/krylith-core/src");
    let root = fs::read_to_string(source.join("lib.rs"))?;
    let (mut layers, mut homes) = (HashMap::new(), HashMap::new());
    for (layer, text) in root.split("// Layer: ").skip(1).enumerate() {
        let (_, items) = text.split_once('\n').context("a layer has modules")?;
        for item in syn::parse_file(items)?.items {
            match item {
                Item::Mod(module) => _ = layers.insert(module.ident.to_string(), layer),
                Item::Use(syn::ItemUse { tree: UseTree::Path(path), .. }) => {
                    let home = |name| (name, path.ident.to_string());
                    homes.extend(first_segments(&path.tree).into_iter().map(home));
                }
                _ => {}
            }
        }
    }
    assert!(layers["error"] < layers["backend"] && layers["backend"] < layers["algebra"]);
    for (module, own) in &layers {
        for name in names_under("crate", &source.join(module))? {
            let layer = layers.get(&name).or_else(|| layers.get(homes.get(&name)?));
            assert!(layer.is_none_or(|layer| layer <= own), "`{module}` imports `{name}`");
        }
    }
    Ok(())
}

#[test]
fn no_algorithm_crate_imports_the_backend() -> Result<()> {
    for name in ["batched", "direct", "gnn", "graph", "io", "mpi", "solvers"] {
        let names =
            names_under("krylith_core", &workspace().join(format!("crates/krylith-{name}/src")))?;
        assert!(
            names.contains(&"algorithm".into()) && !names.contains(&"backend".into()),
            "{name}"
        );
    }
    Ok(())
}
