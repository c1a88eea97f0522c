//! faer's factorisations and its ordering, behind functions that are not generic. They are compiled
//! here and once, whatever else is rebuilt.
//!
//! Each dense factorisation is the method of its name in `krylith_core::backend::Lapack`. Its last
//! argument is the most threads that it may use, of rayon's current pool.

mod generic;
mod ordering;
mod qr;
pub mod sparse;

pub use ordering::minimum_degree;

/// A column-major matrix with no gaps.
#[derive(Debug)]
#[expect(missing_docs, reason = "the type's summary describes them")]
pub struct Packed<'a, T> {
    pub rows: usize,
    pub cols: usize,
    pub elements: &'a mut [T],
}

/// A workspace could not be allocated.
#[derive(Debug)]
pub struct OutOfMemory;

type Result<T> = std::result::Result<T, OutOfMemory>;

/// `f32`, `f64`, and their complex types.
#[expect(missing_docs, reason = "the crate's summary describes them")]
pub trait Factorisable: Sized {
    type Part;

    fn lu(a: Packed<'_, Self>, rows: &mut [i64], threads: usize) -> Result<()>;
    fn cholesky(a: Packed<'_, Self>, threads: usize) -> Result<Option<usize>>;
    fn qr(a: Packed<'_, Self>, q: Packed<'_, Self>, threads: usize) -> Result<()>;
    fn invert(a: Packed<'_, Self>, is_lower_and_is_unit: [bool; 2], threads: usize) -> Result<()>;
    fn svd(
        a: Packed<'_, Self>,
        values: &mut [Self::Part],
        vectors: Option<[Packed<'_, Self>; 2]>,
        threads: usize,
    ) -> Result<bool>;
    fn eigen(
        a: Packed<'_, Self>,
        values: &mut [Self::Part],
        wants_vectors: bool,
        threads: usize,
    ) -> Result<bool>;
}

macro_rules! factorisable {
    (@methods $type:ty: $part:ty, $($name:ident($($argument:ident: $of_type:ty),*) -> $output:ty;)*) => {
        impl Factorisable for $type {
            type Part = $part;

            $(
                #[inline(never)]
                fn $name($($argument: $of_type,)* threads: usize) -> Result<$output> {
                    generic::$name($($argument,)* threads)
                }
            )*
        }
    };
    ($($type:ty: $part:ty),*) => {$(
        factorisable! { @methods $type: $part,
            lu(a: Packed<'_, Self>, rows: &mut [i64]) -> ();
            cholesky(a: Packed<'_, Self>) -> Option<usize>;
            qr(a: Packed<'_, Self>, q: Packed<'_, Self>) -> ();
            invert(a: Packed<'_, Self>, form: [bool; 2]) -> ();
            svd(a: Packed<'_, Self>, values: &mut [$part], vectors: Option<[Packed<'_, Self>; 2]>) -> bool;
            eigen(a: Packed<'_, Self>, values: &mut [$part], wants_vectors: bool) -> bool;
        }
    )*};
}

factorisable!(f32: f32, f64: f64, faer::c32: f32, faer::c64: f64);
