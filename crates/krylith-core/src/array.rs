//! Prefix sums and sorting, in place, on any space. A distributed vector is treated rank by rank.
//!
//! ```
//! use krylith::array;
//! use krylith::prelude::*;
//!
//! let space = Threads::new()?;
//! let mut keys = Vector::from_slice(&space, &[3, 1, 3, 2])?;
//! let mut values = Vector::from_slice(&space, &[0.5, 1.5, 2.5, 3.5])?;
//! array::sort_by_key(&mut keys, &mut values)?;
//! assert_eq!(values.to_vec()?, [1.5, 3.5, 0.5, 2.5]);
//!
//! array::exclusive_scan(&mut keys)?;
//! assert_eq!(keys.to_vec()?, [0, 1, 3, 6]);
//! # Ok::<(), krylith::Error>(())
//! ```

use crate::backend::{NativeOnly, Payload, Scan, Sort};
pub use crate::element::{SortKey, Summand};
use crate::{AsVector, AsVectorMut, Element, Result, Space, blas1};

fn scan<S: Space, T: Summand>(x: &mut impl AsVectorMut<S, T>, inclusive: bool) -> Result<()> {
    let mut x = x.view_mut();
    x.space
        .backend()
        .dispatch::<dyn Scan<T>, _>(NativeOnly("scan"), |p| p.scan(x.span.reborrow(), inclusive))
}

/// Replaces each element by the sum of itself and those before it. Integers wrap around. Scalars
/// are added in an order that depends on the length and the kind of space alone.
pub fn inclusive_scan<S: Space, T: Summand>(x: &mut impl AsVectorMut<S, T>) -> Result<()> {
    scan(x, true)
}

/// Replaces each element by the sum of those before it, with the rules of [`inclusive_scan`]. To
/// turn `n` counts into offsets, scan `n + 1` elements.
pub fn exclusive_scan<S: Space, T: Summand>(x: &mut impl AsVectorMut<S, T>) -> Result<()> {
    scan(x, false)
}

/// Sorts in increasing order. It briefly holds a second copy of the keys.
pub fn sort<S: Space, K: SortKey>(keys: &mut impl AsVectorMut<S, K>) -> Result<()> {
    let mut keys = keys.view_mut();
    keys.space
        .backend()
        .dispatch::<dyn Sort<K>, _>(NativeOnly("sort"), |p| p.sort(keys.span.reborrow(), None))
}

/// Sorts `keys`, and moves `values` with them. Equal keys keep their order. It briefly holds a
/// second copy of both.
pub fn sort_by_key<S: Space, K: SortKey, V: Element>(
    keys: &mut impl AsVectorMut<S, K>,
    values: &mut impl AsVectorMut<S, V>,
) -> Result<()> {
    let (mut keys, mut values) = (keys.view_mut(), values.view_mut());
    blas1::aligned("sort_by_key", keys.view(), values.view())?;
    keys.space.backend().dispatch::<dyn Sort<K>, _>(NativeOnly("sort_by_key"), |p| {
        p.sort(keys.span.reborrow(), Some(Payload::new(values.span.reborrow())))
    })
}
