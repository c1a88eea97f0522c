//! Parameters from sparse matrices.

use std::fmt;

use super::{Argument, Bound, Parameter, SuitsItem, Whole, whole_parameter};
use crate::kernel::launch::{Binding, Item};
use crate::language::checks::Container;
use crate::language::fault::{Checked, ensure_index};
use crate::language::source::Source;
use crate::language::value::Referent;
use crate::{CrsGraph, CrsMatrix, CrsRef, GraphRef, Index, Result, Scalar, Space};

/// A whole sparse pattern inside a kernel.
#[repr(C)]
pub struct Graph<I = i32> {
    offsets: *const I,
    columns: *const I,
    shape: [usize; 2],
}

/// A whole sparse matrix inside a kernel.
///
/// ```
/// use krylith::prelude::*;
///
/// #[kernel]
/// fn product(i: usize, y: &mut f64, a: &kernel::Crs<f64>, x: &[f64]) {
///     let columns = a.columns(i);
///     let values = a.values(i);
///     *y = 0.0;
///     for k in 0..columns.len() {
///         *y += values[k] * x[columns[k] as usize];
///     }
/// }
///
/// let space = Serial::new()?;
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson2d:2")?;
/// let (x, mut y) = (Vector::filled(&space, 4, 1.0)?, Vector::zeros(&space, 4)?);
/// parallel_for(&space, a.rows(), product(&mut y, &a, &x))?;
/// assert_eq!(y.as_slice(), [2.0; 4]);
/// # Ok::<(), krylith::Error>(())
/// ```
#[repr(C)]
pub struct Crs<T, I = i32> {
    graph: Graph<I>,
    values: *mut T,
}

/// An item's own row of a sparse matrix, whose values it may change.
#[repr(C)]
pub struct CrsRow<T, I = i32> {
    columns: *const I,
    values: *mut T,
    len: usize,
}

impl<I: Index> Graph<I> {
    fn over<'a, S: Space>(graph: GraphRef<'a, S, I>, binding: &mut Binding<'a, S>) -> Result<Self> {
        binding.admit_space(graph.space)?;
        Ok(Self {
            offsets: graph.offsets.as_ptr(),
            columns: graph.columns.as_ptr(),
            shape: graph.shape.into(),
        })
    }

    /// The start and the length of a row.
    ///
    /// # Safety
    ///
    /// There must be such a row.
    #[inline(always)]
    unsafe fn extent(&self, i: usize) -> (usize, usize) {
        // SAFETY: a graph has an offset on either side of each row.
        let [start, end] = unsafe { *self.offsets.add(i).cast::<[I; 2]>() }.map(I::to_usize);
        (start, end - start)
    }

    #[inline(always)]
    fn checked_extent(&self, i: usize) -> Checked<(usize, usize)> {
        // SAFETY: the row has been checked.
        ensure_index(i, self.shape[0]).map(|()| unsafe { self.extent(i) })
    }
}

macro_rules! pattern_methods {
    ($(<$($generic:ident: $bound:ident),*> $type:ty, |$this:ident| $graph:expr;)*) => {$(
        #[krylith_macros::device_methods]
        impl<$($generic: $bound),*> $type {
            /// The number of rows.
            #[inline(always)]
            pub fn rows(&$this) -> usize {
                $graph.shape[0]
            }

            /// The number of columns.
            #[inline(always)]
            pub fn cols(&$this) -> usize {
                $graph.shape[1]
            }

            /// The position of row `i`'s first entry among all entries.
            #[inline(always)]
            pub fn start(&$this, i: usize) -> Checked<usize> {
                Ok($graph.checked_extent(i)?.0)
            }

            /// The columns of row `i`, which rise.
            #[inline(always)]
            pub fn columns(&$this, i: usize) -> Checked<&[I]> {
                let (start, len) = $graph.checked_extent(i)?;
                // SAFETY: a graph's offsets lie within its columns.
                Ok(unsafe { std::slice::from_raw_parts($graph.columns.add(start), len) })
            }
        }

        impl<$($generic: $bound),*> fmt::Debug for $type {
            fn fmt(&$this, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}×{} sparse matrix", $this.rows(), $this.cols())
            }
        }
    )*};
}

pattern_methods! {
    <I: Index> Graph<I>, |self| self;
    <T: Scalar, I: Index> Crs<T, I>, |self| self.graph;
}

#[krylith_macros::device_methods]
impl<T: Scalar, I: Index> Crs<T, I> {
    /// The values of row `i`.
    #[inline(always)]
    pub fn values(&self, i: usize) -> Checked<&[T]> {
        let (start, len) = self.graph.checked_extent(i)?;
        // SAFETY: there is a value for each column.
        Ok(unsafe { std::slice::from_raw_parts(self.values.add(start), len) })
    }

    fn name(source: &mut Source) -> String {
        format!("Crs<{}, {}>", T::device_type(source), I::device_type(source))
    }
}

whole_parameter!(<I: Index> Graph<I>, |source| format!("Graph<{}>", I::device_type(source)));
whole_parameter!(<T: Scalar, I: Index> Crs<T, I>, |source| Crs::<T, I>::name(source));

macro_rules! whole_arguments {
    (graphs: $($graph:ty => $view:expr),*; matrices: $($matrix:ty),*) => {
        // SAFETY: a graph is valid.
        $(unsafe impl<'a, S: Space, I: Index, const N: usize> Argument<'a, S, &'static Graph<I>, N> for $graph {
            fn bind(self, binding: &mut Binding<'a, S>) -> Result<Whole<Graph<I>>> {
                Graph::over($view(self), binding).map(Whole)
            }
        })*

        // SAFETY: as above, and a matrix has a value for each entry.
        $(unsafe impl<'a, S: Space, T: Scalar, I: Index, const N: usize> Argument<'a, S, &'static Crs<T, I>, N> for $matrix {
            fn bind(self, binding: &mut Binding<'a, S>) -> Result<Whole<Crs<T, I>>> {
                let matrix: CrsRef<'a, S, T, I> = self.into();
                Ok(Whole(Crs { graph: Graph::over(matrix.graph(), binding)?, values: matrix.values().as_ptr().cast_mut() }))
            }
        })*
    };
}

whole_arguments! {
    graphs: &'a CrsGraph<S, I> => CrsGraph::view, GraphRef<'a, S, I> => std::convert::identity,
        &GraphRef<'a, S, I> => Clone::clone;
    matrices: &'a CrsMatrix<S, T, I>, CrsRef<'a, S, T, I>, &CrsRef<'a, S, T, I>
}

#[krylith_macros::device_methods]
impl<T: Scalar, I: Index> CrsRow<T, I> {
    /// The number of entries.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are none.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The columns, which rise.
    #[inline(always)]
    pub fn columns(&self) -> &[I] {
        // SAFETY: the launch borrows the matrix.
        unsafe { std::slice::from_raw_parts(self.columns, self.len) }
    }

    /// The values.
    #[inline(always)]
    pub fn values(&self) -> &[T] {
        // SAFETY: the launch borrows the matrix, and this item alone has the row.
        unsafe { std::slice::from_raw_parts(self.values, self.len) }
    }

    /// The values, mutably.
    #[inline(always)]
    pub fn values_mut(&mut self) -> &mut [T] {
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts_mut(self.values, self.len) }
    }
}

impl<T, I> fmt::Debug for CrsRow<T, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CrsRow").field("len", &self.len).finish_non_exhaustive()
    }
}

impl<T, I> Container for CrsRow<T, I> {}
impl<T, I> SuitsItem for &mut CrsRow<T, I> {}

// SAFETY: C++ has a type of this name, with the same methods.
unsafe impl<T: Scalar, I: Index> Referent for CrsRow<T, I> {
    fn reference_type(source: &mut Source) -> String {
        format!("CrsRow<{}, {}>*", T::device_type(source), I::device_type(source))
    }
}

/// What a launch holds of a matrix of which each item has a row.
#[derive(Clone)]
#[repr(transparent)]
#[expect(missing_debug_implementations, reason = "nothing outside names it")]
pub struct OwnRows<T, I>(Whole<Crs<T, I>>);

// SAFETY: C++'s `OwnRows` holds the matrix alone.
unsafe impl<T: Scalar, I: Index> Bound for OwnRows<T, I> {
    fn bound_type(source: &mut Source) -> String {
        format!("OwnRows<{}, {}>", T::device_type(source), I::device_type(source))
    }
}

// SAFETY: rows do not overlap.
unsafe impl<T: Scalar, I: Index> Parameter<1> for &'static mut CrsRow<T, I> {
    type Bound = OwnRows<T, I>;
    type Lent = CrsRow<T, I>;
    type Given<'x> = &'x mut CrsRow<T, I>;

    #[inline(always)]
    unsafe fn lend(
        OwnRows(Whole(Crs { graph, values })): &Self::Bound,
        item: Item<1>,
    ) -> Self::Lent {
        // SAFETY: the item is a row of the matrix.
        unsafe {
            let (start, len) = graph.extent(item.point[0]);
            CrsRow { columns: graph.columns.add(start), values: values.add(start), len }
        }
    }

    #[inline(always)]
    unsafe fn give(lent: &mut Self::Lent) -> Self::Given<'_> {
        lent
    }
}

// SAFETY: the rows limit the range.
unsafe impl<'a, S: Space, T: Scalar, I: Index> Argument<'a, S, &'static mut CrsRow<T, I>, 1>
    for &'a mut CrsMatrix<S, T, I>
{
    fn bind(self, binding: &mut Binding<'a, S>) -> Result<OwnRows<T, I>> {
        let (graph, mut values) = self.parts_mut();
        binding.limit(&[graph.rows()]);
        Ok(OwnRows(Whole(Crs { graph: Graph::over(graph, binding)?, values: values.as_mut_ptr() })))
    }
}
