//! Sparse matrices: a graph with values.

use super::{CrsGraph, GraphRef, HostCrs, Row, RowMut, Stamp, Summary};
use crate::backend::Indices;
use crate::backend::NativeOnly;
use crate::backend::{CrsArgs, CrsArgsMut, CrsValues, Made, MatrixArgs, Span};
use crate::{
    AsVector, AsVectorMut, HostSpace, Index, Result, Scalar, SourceIndex, Space, Vector, VectorMut,
    VectorRef, ensure,
};

/// A sparse matrix in compressed row storage, in the memory of space `S`.
///
/// The values may change; the [`CrsGraph`] may not. Explicit zeros stay stored. Constructors
/// accept any integer type, so say `CrsMatrix<_, f64>` to get the default `i32` indices.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let mut a: CrsMatrix<_, f64> =
///     CrsMatrix::from_triplets(&space, (2, 2), &[0, 1, 0], &[1, 0, 1], &[2.0, 3.0, 0.5])?;
/// assert_eq!(a.get(0, 1), Some(2.5)); // repeats are summed
///
/// blas1::scal(2.0, &mut a.values_mut())?;
/// let row = a.row(1).unwrap();
/// assert_eq!((row.columns(), row.values()), (&[0][..], &[6.0][..]));
/// # Ok::<(), krylith::Error>(())
/// ```
#[doc(alias("CSR", "CsrMatrix", "csr_array", "csr_matrix", "MATSEQAIJ"))]
pub struct CrsMatrix<S, T, I = i32> {
    pub(crate) graph: CrsGraph<S, I>,
    pub(crate) values: Vector<S, T>,
    pub(crate) stamp: Stamp,
}

/// A borrowed sparse matrix: a [`CrsMatrix`], or any graph with any values.
///
/// ```
/// use krylith::prelude::*;
///
/// let space = Serial::new()?;
/// let (offsets, columns, values) = ([0, 1, 2], [1, 0], [2.0, 3.0]); // owned elsewhere
/// let graph: GraphRef<_> = GraphRef::from_slices(&space, (2, 2), &offsets, &columns)?;
/// let a = CrsRef::new(graph, VectorRef::from_slice(&space, &values))?;
///
/// let mut y = [0.0; 2];
/// let x = VectorRef::from_slice(&space, &[1.0, 10.0]);
/// spmv(1.0, Op::Plain, &a, &x, 0.0, &mut VectorMut::from_slice(&space, &mut y))?;
/// assert_eq!(y, [20.0, 3.0]);
/// # Ok::<(), krylith::Error>(())
/// ```
pub struct CrsRef<'a, S, T, I = i32> {
    pub(crate) graph: GraphRef<'a, S, I>,
    pub(crate) values: Span<'a, T>,
    pub(crate) stamp: Stamp,
}

/// A borrowed sparse matrix of either index type, as operations and solvers take it.
pub struct AnyCrsRef<'a, S, T> {
    pub(crate) space: &'a S,
    pub(crate) args: CrsArgs<'a, T>,
    pub(crate) graph_stamp: Stamp,
    pub(crate) values_stamp: Stamp,
}

/// An [`AnyCrsRef`] with its index type again, as kernels need it.
#[expect(missing_debug_implementations, missing_docs, reason = "users never see it")]
pub enum TypedCrsRef<'a, S, T> {
    I32(CrsRef<'a, S, T, i32>),
    I64(CrsRef<'a, S, T, i64>),
}

impl<'a, S: Space, T: Scalar> From<AnyCrsRef<'a, S, T>> for TypedCrsRef<'a, S, T> {
    fn from(a: AnyCrsRef<'a, S, T>) -> Self {
        let typed = a.with_index().map(Self::I32).or_else(|| a.with_index().map(Self::I64));
        typed.expect("an index is an i32 or an i64")
    }
}

/// Anything that an operation can read as a sparse matrix of either index type. As where a
/// [`CrsRef`] is wanted, pass `&a` or a view.
pub trait AsCrs<S: Space, T: Scalar> {
    /// Borrows the matrix and forgets its index type.
    fn as_crs(&self) -> AnyCrsRef<'_, S, T>;
}

impl<S: Space, T: Scalar, A: AsCrs<S, T> + ?Sized> AsCrs<S, T> for &A {
    fn as_crs(&self) -> AnyCrsRef<'_, S, T> {
        (**self).as_crs()
    }
}

fn ensure_values_match<S: Space, T: Scalar, I: Index>(
    graph: GraphRef<'_, S, I>,
    values: VectorRef<'_, S, T>,
) -> Result<()> {
    let entries = graph.nnz();
    let given = values.len();
    ensure!(
        entries == given,
        Shape,
        "the graph has {entries} entries, but {given} values were given"
    );
    graph.space.backend().ensure_shares_memory(values.space.backend(), "new matrix")
}

impl<S: Space, T: Scalar, I: Index> CrsMatrix<S, T, I> {
    /// A matrix with one of `values` for each entry of `graph`, row after row.
    pub fn new(graph: CrsGraph<S, I>, values: Vector<S, T>) -> Result<Self> {
        ensure_values_match(graph.view(), values.view())?;
        Ok(Self { graph, values, stamp: Stamp::fresh() })
    }

    /// Takes over what one of `space`'s providers has made.
    pub(crate) fn adopt(space: &S, (graph, values): Made<I, T>) -> Result<Self> {
        Self::new(CrsGraph::adopt(space, graph)?, Vector::new(space, values))
    }

    /// The matrix for a provider that writes its values.
    pub(crate) fn args_mut(&mut self) -> CrsArgsMut<'_, T> {
        let (graph, values) = self.parts_mut();
        let matrix = CrsRef { graph, values: values.span.into_shared(), stamp: Stamp::fresh() };
        CrsArgsMut(matrix.erase().args)
    }

    /// A matrix that stores a zero for each entry of `graph`.
    pub fn zeros(graph: CrsGraph<S, I>) -> Result<Self> {
        let values = Vector::zeros(graph.space(), graph.nnz())?;
        Self::new(graph, values)
    }

    /// Takes over the three arrays, as [`CrsGraph::from_parts`] does. For unsorted or one-based
    /// arrays there is [`CrsMatrix::from_unsorted`].
    ///
    /// # Errors
    ///
    /// `Structure` unless the offsets rise from zero to the number of nonzeros, and the columns of
    /// each row are in range, sorted and distinct. `IndexOverflow` if the shape or the nonzeros do
    /// not fit `I`.
    pub fn from_parts<J: SourceIndex>(
        space: &S,
        shape: (usize, usize),
        offsets: Vec<J>,
        columns: Vec<J>,
        values: Vec<T>,
    ) -> Result<Self> {
        Self::new(
            CrsGraph::from_parts(space, shape, offsets, columns)?,
            Vector::from_vec(space, values)?,
        )
    }

    /// The graph and the values.
    pub fn into_parts(self) -> (CrsGraph<S, I>, Vector<S, T>) {
        (self.graph, self.values)
    }

    /// The pattern. Clone it to share it with another matrix.
    pub fn graph(&self) -> &CrsGraph<S, I> {
        &self.graph
    }

    /// Borrows the matrix.
    pub fn view(&self) -> CrsRef<'_, S, T, I> {
        CrsRef { graph: self.graph.view(), values: self.values.view().span, stamp: self.stamp }
    }

    /// The values, mutably. Plans made from the old values must be refreshed afterwards.
    pub fn values_mut(&mut self) -> VectorMut<'_, S, T> {
        self.parts_mut().1
    }

    pub(crate) fn parts_mut(&mut self) -> (GraphRef<'_, S, I>, VectorMut<'_, S, T>) {
        self.stamp = Stamp::fresh();
        (self.graph.view(), self.values.view_mut().local())
    }

    /// A copy of the values on the same, shared graph.
    pub fn try_clone(&self) -> Result<Self> {
        Self::new(self.graph.clone(), self.values.try_clone()?)
    }
}

impl<S: HostSpace, T: Scalar, I: Index> CrsMatrix<S, T, I> {
    /// Row `i` with mutable values, if there is such a row.
    pub fn row_mut(&mut self, i: usize) -> Option<RowMut<'_, T, I>> {
        let graph = self.graph.view();
        let extent = graph.extent(i)?;
        self.stamp = Stamp::fresh();
        Some(RowMut { columns: graph.row(i)?, values: self.values.as_mut_slice().get_mut(extent)? })
    }

    /// The entry in row `i` and column `j`, mutably, if it is stored.
    pub fn get_mut(&mut self, i: usize, j: usize) -> Option<&mut T> {
        let position = self.row(i)?.position(j)?;
        self.row_mut(i)?.values.get_mut(position)
    }
}

impl<'a, S: Space, T: Scalar, I: Index> CrsRef<'a, S, T, I> {
    /// A matrix with one of `values` for each entry of `graph`, row after row.
    pub fn new(graph: GraphRef<'a, S, I>, values: VectorRef<'a, S, T>) -> Result<Self> {
        ensure_values_match(graph, values)?;
        Ok(Self { graph, values: values.span, stamp: Stamp::fresh() })
    }

    /// The pattern.
    pub fn graph(&self) -> GraphRef<'a, S, I> {
        self.graph
    }

    /// A copy of the values, on the graph that [`GraphRef::to_shared`] gives.
    pub fn try_clone(&self) -> Result<CrsMatrix<S, T, I>> {
        CrsMatrix::new(self.graph.to_shared()?, self.values().try_clone()?)
    }

    /// The arrays on the host: in place on a host space, and otherwise copied.
    #[doc(hidden)]
    pub fn to_host(self) -> Result<HostCrs<'a, T, I>> {
        let backend = self.graph.space.backend();
        let offsets = self.graph.offsets.fetch_later(backend)?;
        let columns = self.graph.columns.fetch_later(backend)?;
        let values = self.values.fetch(backend)?;
        Ok(HostCrs {
            shape: self.shape(),
            offsets: offsets.wait()?,
            columns: columns.wait()?,
            values,
        })
    }

    pub(crate) fn args(self) -> MatrixArgs<'a, T, I> {
        MatrixArgs { graph: self.graph.args(), values: self.values }
    }

    fn erase(self) -> AnyCrsRef<'a, S, T> {
        let GraphRef { space, shape, stamp, offsets, columns, longest_row, owner } = self.graph;
        let notes = owner.map(|arrays| &arrays.notes);
        let indices = Indices::new(offsets, columns);
        let args = CrsArgs { shape, indices, values: self.values, longest_row, notes };
        AnyCrsRef { space, args, graph_stamp: stamp, values_stamp: self.stamp }
    }
}

impl<'a, S: Space, T: Scalar> AnyCrsRef<'a, S, T> {
    /// The space that holds the matrix.
    pub fn space(&self) -> &'a S {
        self.space
    }

    /// The numbers of rows and columns.
    pub fn shape(&self) -> (usize, usize) {
        self.args.shape
    }

    /// The number of stored entries.
    pub fn nnz(&self) -> usize {
        self.args.values.len()
    }

    /// The matrix with its index type again, if that is `I`.
    fn with_index<I: Index>(self) -> Option<CrsRef<'a, S, T, I>> {
        let CrsArgs { shape, indices, values, longest_row, .. } = self.args;
        let (offsets, columns) = indices.typed()?;
        let space = self.space;
        let stamp = self.graph_stamp;
        let graph = GraphRef { space, shape, stamp, offsets, columns, longest_row, owner: None };
        Some(CrsRef { graph, values, stamp: self.values_stamp })
    }

    /// Overwrites `diagonal` with the entries `A[i, i]`, or zero where they are not stored.
    pub fn diagonal_into(&self, diagonal: &mut impl AsVectorMut<S, T>) -> Result<()> {
        let mut diagonal = diagonal.view_mut();
        let (rows, cols) = self.shape();
        let len = diagonal.len();
        ensure!(
            len == rows.min(cols),
            Shape,
            "the diagonal of a {rows}×{cols} matrix is not of length {len}"
        );
        let backend = diagonal.space.backend();
        backend.ensure_shares_memory(self.space.backend(), "diagonal")?;
        backend.dispatch::<dyn CrsValues<T>, _>(NativeOnly("diagonal"), |provider| {
            provider.diagonal(self.args, diagonal.span.reborrow())
        })
    }
}

impl<'a, S: Space, T: Scalar, I: Index> From<&'a CrsMatrix<S, T, I>> for CrsRef<'a, S, T, I> {
    fn from(matrix: &'a CrsMatrix<S, T, I>) -> Self {
        matrix.view()
    }
}

impl<S, T: Copy, I: Copy> From<&Self> for CrsRef<'_, S, T, I> {
    fn from(matrix: &Self) -> Self {
        *matrix
    }
}

impl<S, T: Copy, I: Copy> Clone for CrsRef<'_, S, T, I> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S, T: Copy, I: Copy> Copy for CrsRef<'_, S, T, I> {}

impl<S, T: Copy> Clone for AnyCrsRef<'_, S, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S, T: Copy> Copy for AnyCrsRef<'_, S, T> {}

impl<S: Space, T: Scalar> AsCrs<S, T> for AnyCrsRef<'_, S, T> {
    fn as_crs(&self) -> AnyCrsRef<'_, S, T> {
        *self
    }
}

/// The methods of every sparse matrix. `$view` gives a `CrsRef` whose borrows last for `$life`.
macro_rules! reading_methods {
    ($type:ty, $($lifetime:lifetime)?, $life:lifetime, |$this:ident| $view:expr) => {
        impl<$($lifetime,)? S: Space, T: Scalar, I: Index> AsCrs<S, T> for $type {
            #[inline]
            fn as_crs(&$this) -> AnyCrsRef<'_, S, T> {
                $view.erase()
            }
        }

        impl<$($lifetime,)? S: Space, T: Scalar, I: Index> $type {
            /// The space that holds the matrix.
            pub fn space(&$this) -> &$life S {
                $this.graph.space()
            }

            /// The number of rows.
            pub fn rows(&self) -> usize {
                self.graph.rows()
            }

            /// The number of columns.
            pub fn cols(&self) -> usize {
                self.graph.cols()
            }

            /// The numbers of rows and columns.
            pub fn shape(&self) -> (usize, usize) {
                self.graph.shape()
            }

            /// The number of stored entries.
            pub fn nnz(&self) -> usize {
                self.graph.nnz()
            }

            /// The stored values, row after row. Their 2-norm is the Frobenius norm.
            pub fn values(&$this) -> VectorRef<$life, S, T> {
                VectorRef::new($this.space(), $view.values)
            }

            /// The entries `A[i, i]`, or zero where they are not stored.
            pub fn diagonal(&self) -> Result<Vector<S, T>> {
                let mut diagonal = Vector::zeros(self.space(), self.rows().min(self.cols()))?;
                self.as_crs().diagonal_into(&mut diagonal)?;
                Ok(diagonal)
            }

            /// Symmetry, row lengths and bandwidth. A matrix on a device is copied to the host.
            pub fn summary(&$this) -> Result<Summary> {
                Ok(Summary::of($this.space().backend().team(), &$view.to_host()?))
            }

            /// A copy on another space.
            pub fn to_space<D: Space>(&self, space: &D) -> Result<CrsMatrix<D, T, I>> {
                CrsMatrix::new(self.graph.to_space(space)?, self.values().to_space(space)?)
            }
        }

        impl<$($lifetime,)? S: HostSpace, T: Scalar, I: Index> $type {
            /// Row `i`, if there is one.
            #[inline]
            pub fn row(&$this, i: usize) -> Option<Row<$life, T, I>> {
                let CrsRef { graph, values, .. } = $view;
                Some(Row { columns: graph.row(i)?, values: values.as_slice().get(graph.extent(i)?)? })
            }

            /// The entry in row `i` and column `j`, if it is stored.
            pub fn get(&self, i: usize, j: usize) -> Option<T> {
                self.row(i)?.get(j)
            }

            /// Every stored entry as `(row, column, value)`, row after row.
            pub fn entries(&self) -> impl Iterator<Item = (usize, usize, T)> {
                let rows = (0..).map_while(|i| Some((i, self.row(i)?)));
                rows.flat_map(|(i, row)| row.iter().map(move |(j, value)| (i, j, value)))
            }
        }
    };
}

reading_methods!(CrsMatrix<S, T, I>, , '_, |self| self.view());
reading_methods!(CrsRef<'a, S, T, I>, 'a, 'a, |self| *self);
