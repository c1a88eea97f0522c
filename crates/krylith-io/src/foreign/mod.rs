//! Conversions to and from other crates' containers.

#[cfg(feature = "faer")]
mod faer;
#[cfg(any(feature = "faer", feature = "nalgebra", feature = "sprs"))]
mod indices;
#[cfg(feature = "nalgebra")]
mod nalgebra;
#[cfg(feature = "ndarray")]
mod ndarray;
#[cfg(feature = "sprs")]
mod sprs;
#[cfg(any(feature = "faer", feature = "nalgebra", feature = "ndarray"))]
mod strided;

use krylith_core::{Result, Space};

/// A container or a view, from that of faer, nalgebra, ndarray or sprs. Each needs the feature of
/// its name.
///
/// A view is never a copy: it is refused if the layouts do not agree. A container that is given by
/// value keeps its arrays on a host space wherever they do agree. Index types agree if they are
/// equally wide, so `u32` pairs with `i32`, and `usize` with `i64`. Sparse patterns are validated.
///
/// ```
/// use krylith::io::{FromForeign, FromKrylith};
/// use krylith::prelude::*;
///
/// let theirs = sprs::CsMat::new((2, 2), vec![0, 1, 2], vec![1, 0], vec![2.0, 3.0]);
/// let address = theirs.data().as_ptr();
/// let ours = CrsMatrix::<_, f64, i64>::from_foreign(&Threads::new()?, theirs)?;
/// let back = sprs::CsMat::from_krylith(ours)?;
/// assert_eq!(back.data().as_ptr(), address);
/// # Ok::<(), krylith::Error>(())
/// ```
pub trait FromForeign<'a, S: Space, F>: Sized {
    /// Takes over or borrows `theirs`.
    fn from_foreign(space: &'a S, theirs: F) -> Result<Self>;
}

/// The way back from [`FromForeign`], by the same rules. A container on a device is copied to the
/// host, and so is a graph that another matrix shares.
pub trait FromKrylith<K>: Sized {
    /// Takes over or borrows `ours`.
    fn from_krylith(ours: K) -> Result<Self>;
}
