//! A few tiny calls with known answers, which a group of a library's routines must pass before it
//! is given real ones. They catch a library that is broken, or whose interface is not the one that
//! krylith was written for. They run no native kernel.

mod dense;
mod formats;
mod sparse;

use crate::backend::vendor::Group;
use crate::backend::{Backend, DynSpace, NativeOnly, Opener, Outcome, Provider, Providers};
use crate::{Complex32, Error, ErrorKind, Real, Result, Scalar, Space, Vendor, Vendors, ensure};

impl Backend {
    /// Puts libraries ahead of the native providers. Those that are required are loaded now.
    ///
    /// # Safety
    ///
    /// The providers must work on this backend's memory.
    pub unsafe fn with_libraries(
        self,
        vendors: &Vendors,
        libraries: Vec<(Vendor, Opener)>,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { self.with_checked_libraries(vendors, libraries, run) }
    }
}

impl DynSpace {
    /// `None` if the library has no routine for the call.
    fn ask<F: Provider + ?Sized, R>(
        &self,
        call: impl FnMut(&F) -> Outcome<R>,
    ) -> Result<Option<R>> {
        self.backend().try_dispatch(NativeOnly("self-check"), call)
    }
}

fn run(backend: &Backend, group: Group, providers: &Providers) -> Result<()> {
    let space = DynSpace::new(backend.with_only(providers.clone()));
    let has_f64 = backend.queue().is_none_or(|queue| queue.has_f64());
    let check_real = if has_f64 { check::<f64> } else { check::<f32> };
    check_real(&space, group).and_then(|()| check::<Complex32>(&space, group)).map_err(|error| {
        let kind =
            if error.kind() == ErrorKind::OutOfMemory { error.kind() } else { ErrorKind::Vendor };
        Error::new(kind, format!("it failed its self-check: {error}"))
    })
}

fn check<T: Scalar>(space: &DynSpace, group: Group) -> Result<()> {
    match group {
        Group::Vectors => dense::vectors::<T>(space),
        Group::Exchanges => dense::exchanges::<T>(space),
        Group::Level2 => dense::level2::<T>(space),
        Group::Level3 => dense::level3::<T>(space),
        Group::Batches => dense::batches::<T>(space),
        Group::Factorisations => dense::factorisations::<T>(space),
        Group::Spmv => sparse::spmv::<T>(space),
        Group::Spmm => sparse::spmm::<T>(space),
        Group::Sddmm => sparse::sddmm::<T>(space),
        Group::Spgemm => sparse::spgemm::<T>(space),
        Group::Spadd => sparse::spadd::<T>(space),
        Group::Transpose => sparse::transpose::<T>(space),
        Group::Trisolve => sparse::trisolve::<T>(space),
        Group::SparseFactorisations => sparse::factorisation::<T>(space),
        Group::BlockSpmv => formats::block_spmv::<T>(space),
        Group::BlockSpmm => formats::block_spmm::<T>(space),
        Group::BlockSpgemm => formats::block_spgemm::<T>(space),
        Group::BlockConversions => formats::block_conversions::<T>(space),
        Group::DenseConversions => formats::dense_conversions::<T>(space),
        Group::TripletConversions => formats::triplet_conversions::<T>(space),
    }
}

/// `re + i·im`, or `re` for a real type.
fn number<T: Scalar>(re: f64, im: f64) -> T {
    T::from_parts(Scalar::from_f64(re), Scalar::from_f64(im))
}

/// A 2×2 matrix, column after column.
type Square<T> = [T; 4];

/// Two that have no symmetry, and are far from singular.
fn samples<T: Scalar>() -> [Square<T>; 2] {
    [
        [(1.0, 2.0), (-3.0, 1.0), (2.0, -1.0), (5.0, 4.0)],
        [(1.0, -2.0), (4.0, 1.0), (-2.0, 3.0), (3.0, 1.0)],
    ]
    .map(|parts| parts.map(|(re, im)| number(re, im)))
}

fn times<T: Scalar>(a: Square<T>, b: Square<T>) -> Square<T> {
    std::array::from_fn(|k| a[k % 2] * b[k / 2 * 2] + a[k % 2 + 2] * b[k / 2 * 2 + 1])
}

/// The samples are small whole numbers, so a mistake is far larger than any rounding.
fn expect<T: Scalar>(what: &str, found: &[T], expected: &[T]) -> Result<()> {
    let is_near = |(&found, &expected): (&T, &T)| (found - expected).abs().to_f64() < 1e-3;
    ensure!(
        found.len() == expected.len() && found.iter().zip(expected).all(is_near),
        Vendor,
        "{what} of {} gave {found:?}, not {expected:?}",
        T::NAME
    );
    Ok(())
}
