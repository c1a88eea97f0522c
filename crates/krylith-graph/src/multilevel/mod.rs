//! Cutting a graph on the host by the multilevel method (Karypis and Kumar, 1998): it is coarsened,
//! the coarsest graph is cut by a breadth-first search, and the cut is refined on each level on the
//! way back.

mod dissection;
mod edge_cut;
mod kway;
mod leaf;
mod separator;
mod weighted;

pub use self::dissection::{dissection_order, nested_dissection};
pub use self::kway::partition;
