//! Summing the matrices and vectors of finite elements.

use std::fmt;

use super::{Assembly, bucket, is_skipped, on_device};
use crate::backend::Indices;
use crate::backend::NativeOnly;
use crate::backend::{Buffer, CrsValues, alloc};
use crate::index::ensure_fits;
use crate::{
    AsMatrix, AsVector, AsVectorMut, CrsGraph, CrsMatrix, Index, Layout, Result, Scalar,
    SourceIndex, Space, VectorRef, bail, ensure,
};

/// A plan for summing values into a vector, as an [`Assembly`] is for a matrix.
///
/// ```
/// use krylith::VectorAssembly;
/// use krylith::prelude::*;
///
/// let space = Serial::new()?;
/// let assembly: VectorAssembly<_> = VectorAssembly::new(&space, 3, &[2, 0, -1, 2])?;
/// let mut b = Vector::filled(&space, 3, 9.0)?;
/// assembly.assemble(&Vector::from_slice(&space, &[1.0, 2.0, 4.0, 8.0])?, &mut b)?;
/// assert_eq!(b.as_slice(), [2.0, 0.0, 9.0]);
/// # Ok::<(), krylith::Error>(())
/// ```
pub struct VectorAssembly<S, I = i32> {
    pub(super) space: S,
    pub(super) positions: usize,
    /// The caller's positions, grouped by the element to which they contribute, and where each
    /// group starts.
    pub(super) sources: Buffer<I>,
    pub(super) offsets: Buffer<I>,
}

impl<S: Space, I: Index> VectorAssembly<S, I> {
    /// Prepares for values of which the `k`th belongs to element `indices[k]` of `len`. Those with
    /// a negative index are left out.
    pub fn new<J: SourceIndex>(space: &S, len: usize, indices: &[J]) -> Result<Self> {
        if let Some(k) = first_beyond(indices, len) {
            bail!(
                Structure,
                "index {k} is {}, outside the {len} elements; indices start at 0",
                indices[k]
            );
        }
        ensure_fits::<I>((len, 1), indices.len())?;
        if on_device::suits(space) {
            return on_device::vector(space, len, indices);
        }
        let backend = space.backend();
        let zeros = alloc::filled(space.backend().team(), indices.len(), J::zeroed())?;
        let (offsets, sources) =
            bucket::positions_by_row(backend.team(), (len, 1), indices, &zeros)?.into_lists();
        let (sources, offsets) =
            (Buffer::new(backend, sources.into())?, Buffer::new(backend, offsets.into())?);
        Ok(Self { space: space.clone(), positions: indices.len(), sources, offsets })
    }

    /// Overwrites `vector` with the sums of `values`, each in the order given.
    pub fn assemble<T: Scalar>(
        &self,
        values: &impl AsVector<S, T>,
        vector: &mut impl AsVectorMut<S, T>,
    ) -> Result<()> {
        let (values, mut vector) = (values.view(), vector.view_mut());
        let backend = self.space.backend();
        super::ensure_one_value_each(self.positions, values.len())?;
        let len = self.offsets.span().len() - 1;
        let given = vector.len();
        ensure!(
            len == given,
            Shape,
            "assemble: the plan is for a vector of {len} elements, not {given}"
        );
        backend.ensure_shares_memory(values.space.backend(), "assemble")?;
        backend.ensure_shares_memory(vector.space.backend(), "assemble")?;
        backend.dispatch::<dyn CrsValues<T>, _>(NativeOnly("assemble"), |provider| {
            let sources = Indices::new(self.offsets.span(), self.sources.span());
            provider.gather_sums(sources, values.span, vector.span.reborrow())
        })
    }
}

pub(super) fn first_beyond<J: SourceIndex>(indices: &[J], len: usize) -> Option<usize> {
    indices.iter().position(|&index| !is_skipped(index) && index.to_usize() >= len)
}

/// A plan for summing element matrices and vectors, which live on the space, into a global matrix
/// and vector.
///
/// It makes the graph once. Each assembly is then one pass with no atomics, in which
/// every sum is taken in the order of the elements.
///
/// ```
/// use krylith::prelude::*;
///
/// #[kernel]
/// fn spring(e: usize, stiffness: &mut [[f64; 2]; 2]) {
///     let k = (e + 1) as f64;
///     *stiffness = [[k, -k], [-k, k]];
/// }
///
/// // Three springs in a row. The first is tied to a wall, which has no unknown.
/// let space = Threads::new()?;
/// let assembly: ElementAssembly<_> = ElementAssembly::new(&space, 3, &[[-1, 0], [0, 1], [1, 2]])?;
/// let mut locals = Matrix::zeros(&space, (3, 4), Layout::RowMajor)?;
/// parallel_for(&space, 3, spring(&mut locals))?;
///
/// let mut a = CrsMatrix::zeros(assembly.graph().clone())?;
/// assembly.assemble_matrix(&locals, &mut a)?;
/// assert_eq!(a.diagonal()?.as_slice(), [3.0, 5.0, 3.0]);
/// # Ok::<(), krylith::Error>(())
/// ```
pub struct ElementAssembly<S, I = i32> {
    matrix: Assembly<S, I>,
    vector: VectorAssembly<S, I>,
    per_element: usize,
}

impl<S: Space, I: Index> ElementAssembly<S, I> {
    /// Each element lists its unknowns, from `0..unknowns`. A negative one is left out, with its
    /// row and its column, which also lets smaller elements be padded to the size of the largest.
    pub fn new<J: SourceIndex, const N: usize>(
        space: &S,
        unknowns: usize,
        elements: &[[J; N]],
    ) -> Result<Self> {
        Self::from_flat(space, unknowns, N, elements.as_flattened())
    }

    /// Makes the plan from a flat array: `connectivity` lists `per_element` unknowns for one
    /// element after another.
    pub fn from_flat<J: SourceIndex>(
        space: &S,
        unknowns: usize,
        per_element: usize,
        connectivity: &[J],
    ) -> Result<Self> {
        let len = connectivity.len();
        let team = space.backend().team();
        ensure!(per_element > 0, InvalidArgument, "an element has at least one unknown");
        ensure!(
            len.is_multiple_of(per_element),
            Shape,
            "{len} indices are not whole elements of {per_element}"
        );
        if let Some(k) = first_beyond(connectivity, unknowns) {
            let element = k / per_element;
            let index = connectivity[k];
            bail!(
                Structure,
                "element {element} has unknown {index}, and there are {unknowns}; indices start at 0"
            );
        }
        let entries = len.saturating_mul(per_element);
        ensure_fits::<I>((unknowns, unknowns), entries)?;
        let matrix = if on_device::suits(space) {
            on_device::elements(space, unknowns, per_element, connectivity)?
        } else {
            let first_of = |k: usize| k / per_element / per_element * per_element;
            let rows = alloc::from_fn(team, entries, |k| connectivity[k / per_element])?;
            let cols =
                alloc::from_fn(team, entries, |k| connectivity[first_of(k) + k % per_element])?;
            Assembly::from_triplets(space, (unknowns, unknowns), &rows, &cols)?
        };
        Ok(Self {
            matrix,
            vector: VectorAssembly::new(space, unknowns, connectivity)?,
            per_element,
        })
    }

    /// The pattern of the global matrix.
    pub fn graph(&self) -> &CrsGraph<S, I> {
        self.matrix.graph()
    }

    /// The number of elements.
    pub fn elements(&self) -> usize {
        self.vector.positions / self.per_element
    }

    /// The rows of `locals` end to end.
    fn flat<'a, T: Scalar>(
        &self,
        locals: &'a impl AsMatrix<S, T>,
        width: usize,
    ) -> Result<VectorRef<'a, S, T>> {
        let locals = locals.view();
        let elements = self.elements();
        let (rows, cols) = locals.shape();
        ensure!(
            (rows, cols) == (elements, width),
            Shape,
            "assemble: {elements} elements of {width} values each need a {elements}×{width} matrix, not {rows}×{cols}"
        );
        match crate::IntoTensor::into_tensor(locals).packed(Layout::RowMajor) {
            Some(values) => Ok(values),
            None => {
                bail!(Shape, "assemble: the elements' values must be in a whole row-major matrix")
            }
        }
    }

    /// Overwrites the values of `matrix`, which must share this plan's graph. Each row of `locals`
    /// is one element's matrix, row after row.
    pub fn assemble_matrix<T: Scalar>(
        &self,
        locals: &impl AsMatrix<S, T>,
        matrix: &mut CrsMatrix<S, T, I>,
    ) -> Result<()> {
        self.matrix.assemble(
            &self.flat(locals, self.per_element.saturating_mul(self.per_element))?,
            matrix,
        )
    }

    /// Overwrites `vector`. Each row of `locals` is one element's vector.
    pub fn assemble_vector<T: Scalar>(
        &self,
        locals: &impl AsMatrix<S, T>,
        vector: &mut impl AsVectorMut<S, T>,
    ) -> Result<()> {
        self.vector.assemble(&self.flat(locals, self.per_element)?, vector)
    }
}

impl<S: Space, I: Index> fmt::Debug for VectorAssembly<S, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let len = self.offsets.span().len() - 1;
        f.debug_struct("VectorAssembly")
            .field("len", &len)
            .field("positions", &self.positions)
            .finish()
    }
}

impl<S: Space, I: Index> fmt::Debug for ElementAssembly<S, I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ElementAssembly")
            .field("graph", self.graph())
            .field("elements", &self.elements())
            .finish()
    }
}
