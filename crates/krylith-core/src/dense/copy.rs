//! Copies between layouts and spaces, and mirrors on the host.

use std::borrow::Cow;
use std::fmt;

use super::axes::Axes;
use super::elementwise;
use crate::backend::{Movement, NativeOnly, Span, Strided};
use crate::{
    AsVector, Element, IntoTensor, IntoTensorMut, Result, Space, TensorMut, TensorRef, Vector,
    VectorMut, VectorRef, ensure,
};

/// An extent, its stride in the target and its stride in the source.
type Axis = [usize; 3];

/// Merges the axes that continue each other. The first of the rest has no gaps in the target, and
/// the second is the longest other.
fn in_order_of_copying(mut axes: Vec<Axis>) -> Vec<Axis> {
    axes.retain(|axis| axis[0] > 1);
    axes.sort_by_key(|axis| axis[1]);
    axes.dedup_by(|outer, inner| {
        let continues = [1, 2].iter().all(|&side| outer[side] == inner[0] * inner[side]);
        inner[0] *= if continues { outer[0] } else { 1 };
        continues
    });
    // Providers need lines that have no gaps in the target.
    if axes.first().is_none_or(|axis| axis[1] != 1) {
        axes.insert(0, [1; 3]);
    }
    axes.resize(axes.len().max(2), [1; 3]);
    axes[1..].sort_by_key(|axis| std::cmp::Reverse(axis[0]));
    axes
}

impl<S: Space, T: Element, const N: usize> TensorMut<'_, S, T, N> {
    /// Copies from memory of the same space, as one matrix for each point of the shortest axes.
    pub(super) fn assign(mut self, source: Span<'_, T>, strides: [usize; N]) -> Result<()> {
        if self.axes.len() == 0 {
            return Ok(());
        }
        let axes = (0..N).map(|k| [self.axes.extents[k], self.axes.strides[k], strides[k]]);
        let axes = in_order_of_copying(axes.collect());
        let (col, row, rest) = (axes[0], axes[1], &axes[2..]);
        let strided = |side: usize| Strided { row: row[side], col: col[side] };
        for mut count in 0..rest.iter().map(|axis| axis[0]).product() {
            let (mut to, mut from) = (0, 0);
            for &[extent, ours, theirs] in rest {
                (to, from, count) =
                    (to + count % extent * ours, from + count % extent * theirs, count / extent);
            }
            let end = self.span.shared().len();
            let source = source.get(from..source.len());
            let target = self.span.reborrow().get(to..end);
            let (source, mut target) = source.zip(target).ok_or_else(super::vector::outside)?;
            self.space.backend().dispatch::<dyn Movement<T>, _>(
                NativeOnly("copy"),
                |provider| {
                    provider.copy_strided(
                        (row[0], col[0]),
                        (source, strided(2)),
                        (target.reborrow(), strided(1)),
                    )
                },
            )?;
        }
        Ok(())
    }
}

/// Copies between memories that are not the same.
fn transfer<S: Space, D: Space, T: Element>(
    from: VectorRef<'_, S, T>,
    mut to: VectorMut<'_, D, T>,
) -> Result<()> {
    match (from.span.host(), to.space.backend().queue()) {
        (Ok(elements), _) => to.copy_from_slice(elements),
        (_, None) => from.copy_to_slice(to.span.into_slice()),
        _ => elementwise::copy(&from.to_space(to.space)?, &mut to),
    }
}

/// Copies a vector, a matrix or a tensor into another of the same extents, in any layout and on any
/// space.
///
/// ```
/// use krylith::prelude::*;
///
/// let (here, there) = (Serial::new()?, Threads::new()?);
/// let a = Matrix::from_vec(&here, (2, 2), Layout::RowMajor, vec![1, 2, 3, 4])?;
/// let mut u = Tensor::zeros(&there, [3, 3], Layout::ColMajor)?;
/// krylith::deep_copy(&a, u.subview_mut([1..3, 0..2])?)?;
/// assert_eq!(u.to_vec(Layout::RowMajor)?, [0, 0, 0, 1, 2, 0, 3, 4, 0]);
/// # Ok::<(), krylith::Error>(())
/// ```
pub fn deep_copy<'a, 'b, S: Space, D: Space, T: Element, const N: usize>(
    source: impl IntoTensor<'a, S, T, N>,
    target: impl IntoTensorMut<'b, D, T, N>,
) -> Result<()> {
    copy_tensor(source.into_tensor(), target.into_tensor_mut())
}

fn copy_tensor<S: Space, D: Space, T: Element, const N: usize>(
    source: TensorRef<'_, S, T, N>,
    mut target: TensorMut<'_, D, T, N>,
) -> Result<()> {
    let (extents, room) = (source.extents(), target.extents());
    let layout = target.layout();
    ensure!(extents == room, Shape, "cannot copy extents {extents:?} into {room:?}");
    if source.space.backend().shares_memory(target.space.backend()) {
        return target.assign(source.span, source.strides());
    }
    let (packed, repacked);
    packed = match source.packed(layout) {
        Some(elements) => elements,
        None => {
            repacked = source.to_layout(layout)?.into_vector();
            repacked.view()
        }
    };
    match target.view_mut().packed(layout) {
        Some(elements) => transfer(packed, elements),
        None => {
            let arrived = packed.to_space(target.space)?;
            target.assign(arrived.view().span, Axes::packed(extents, layout)?.strides)
        }
    }
}

/// A container's elements on the host, whatever its space: the same memory on a host space, and
/// otherwise a copy. The elements of a part with gaps are always copied.
///
/// ```
/// use krylith::Mirror;
/// use krylith::prelude::*;
///
/// fn set_corner<S: Space>(a: &mut Matrix<S, f64>) -> Result<Option<f64>> {
///     Mirror::update(&mut *a, |elements| elements[0] = 5.0)?;
///     Ok(Mirror::new(&*a)?.get([0, 0]))
/// }
///
/// assert_eq!(set_corner(&mut Matrix::zeros(&Serial::new()?, (2, 2), Layout::RowMajor)?)?, Some(5.0));
/// # Ok::<(), krylith::Error>(())
/// ```
pub struct Mirror<'a, T: Element, const N: usize> {
    pub(crate) elements: Cow<'a, [T]>,
    axes: Axes<N>,
}

impl<'a, T: Element, const N: usize> Mirror<'a, T, N> {
    /// Mirrors `container`, which cannot change meanwhile.
    pub fn new<S: Space>(container: impl IntoTensor<'a, S, T, N>) -> Result<Self> {
        let tensor = container.into_tensor();
        let elements = match tensor.packed(tensor.layout()) {
            Some(packed) => packed.span.fetch(tensor.space.backend())?,
            None => tensor.to_vec(tensor.layout())?.into(),
        };
        Ok(Self { elements, axes: Axes::packed(tensor.extents(), tensor.layout())? })
    }

    /// Lets `change` work on all elements, in the order of the container's layout, and copies them
    /// back if need be.
    pub fn update<S: Space, R>(
        container: impl IntoTensorMut<'a, S, T, N>,
        change: impl FnOnce(&mut [T]) -> R,
    ) -> Result<R> {
        let mut tensor = container.into_tensor_mut();
        let layout = tensor.layout();
        let space = tensor.space;
        if let Some(elements) =
            tensor.view_mut().packed(layout).and_then(|packed| packed.span.host().ok())
        {
            return Ok(change(elements));
        }
        let mut elements = tensor.to_vec(layout)?;
        let result = change(&mut elements);
        let changed = Vector::from_vec(space, elements)?;
        let axes = Axes::packed(tensor.extents(), layout)?;
        tensor.assign(changed.view().span, axes.strides).map(|()| result)
    }

    /// All elements, in the order of the container's layout.
    pub fn as_slice(&self) -> &[T] {
        &self.elements
    }

    /// The element at `point`, if there is one.
    pub fn get(&self, point: [usize; N]) -> Option<T> {
        self.elements.get(self.axes.position(point)?).copied()
    }
}

impl<T: Element, const N: usize> fmt::Debug for Mirror<'_, T, N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {:?} mirror of {}", self.axes.extents, self.axes.layout, T::NAME)
    }
}
