//! Algorithms on the pattern of a sparse matrix: colourings, aggregates, matchings, partitions and
//! orderings.
//!
//! A square pattern stands for the graph with an edge between `i` and `j` wherever it stores
//! `(i, j)` or `(j, i)`. The diagonal is ignored. All but the orderings, [`partition()`] and
//! [`aggregate_in_order`] run in parallel on the pattern's own space, and what they find from a
//! pattern is the same on every space and in every run.
//!
//! ```
//! use krylith::graph;
//! use krylith::prelude::*;
//!
//! let space = Threads::new()?;
//! let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:20")?;
//! let colours = graph::colour(a.graph())?;
//! let labels = colours.labels().as_slice();
//! assert!(a.entries().all(|(i, j, _)| i == j || labels[i] != labels[j]));
//!
//! // The unknowns of each colour, side by side.
//! let members = colours.members()?;
//! let by_colour = sparse::permute(&a, Some(members.columns()), Some(members.columns()))?;
//! # Ok::<(), krylith::Error>(())
//! ```

// The macros' output names the crate that users depend on.
extern crate krylith_core as krylith;

mod aggregation;
mod bisection;
mod colouring;
mod components;
mod discarded_fill;
mod in_order;
#[doc(hidden)]
pub mod kernel_list;
mod large_diagonal;
mod matching;
mod multilevel;
mod ordering;
mod partition;
mod triangles;
mod undirected;

pub use aggregation::{aggregate, aggregate_rows, independent_set2};
pub use bisection::bisect_coordinates;
pub use colouring::{colour, colour_columns, colour_rows, colour2};
pub use components::connected_components;
pub use discarded_fill::minimum_discarded_fill;
pub use in_order::aggregate_in_order;
pub use large_diagonal::{LargeDiagonal, large_diagonal_order};
pub use matching::{CoarseLevel, coarsen, match_heavy_edges};
pub use multilevel::{dissection_order, nested_dissection, partition};
pub use ordering::{approximate_minimum_degree, reverse_cuthill_mckee};
pub use partition::Partition;
pub use triangles::count_triangles;
pub use undirected::Undirected;
