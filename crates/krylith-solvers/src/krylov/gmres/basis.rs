//! Extending an orthonormal basis.
//!
//! This is classical Gram-Schmidt, whose inner products share their passes over memory and their
//! message. It is repeated when the vector shrinks by more than `1/√2`, which keeps the basis
//! orthogonal to working precision (Daniel, Gragg, Kaufman and Stewart, 1976). A device repeats it
//! every time, since asking would mean waiting, and the answer is nearly always yes.

use std::ops::RangeInclusive;

use krylith_core::algorithm::{Coefficient, DeviceScalars, DynSpace};
use krylith_core::{AsVector, AsVectorMut, Result, Scalar, Vector, blas1};

use super::least_squares::norm;

/// The coefficients of a batch of steps. After the flag in slot 0, each step has its two passes'
/// coefficients and then the norm of what was left.
pub(super) struct GramSchmidt<T> {
    slots: Vec<T>,
    /// Where the slots are until the batch is settled, if it runs on a device.
    device_scalars: Option<DeviceScalars<DynSpace, T>>,
    /// The first slot of the next step to be taken or read.
    next: usize,
    /// The norm of the vector to be normalised first.
    norm: T,
}

impl<T: Scalar> Default for GramSchmidt<T> {
    fn default() -> Self {
        Self { slots: Vec::new(), device_scalars: None, next: 1, norm: T::ONE }
    }
}

impl<T: Scalar> GramSchmidt<T> {
    /// Makes room for steps with bases of these sizes, from a vector of the given norm.
    pub(super) fn begin(
        &mut self,
        sizes: RangeInclusive<usize>,
        norm: T::Real,
        device: Option<&DynSpace>,
    ) -> Result<()> {
        let slots = 1 + sizes.map(|size| 2 * size + 1).sum::<usize>();
        self.slots.clear();
        self.slots.resize(slots, T::ZERO);
        (self.next, self.norm) = (1, T::from_real(norm));
        let roomy = self.device_scalars.take().and_then(|mut device_scalars| {
            (device_scalars.scalars().len() >= slots).then_some(device_scalars)
        });
        self.device_scalars = device
            .map(|space| roomy.map_or_else(|| DeviceScalars::new(space, 2 * slots), Ok))
            .transpose()?;
        Ok(())
    }

    /// `v = w / ‖w‖`, for the first vector or the one just orthogonalised.
    pub(super) fn normalise(
        &mut self,
        w: &Vector<DynSpace, T>,
        v: &mut Vector<DynSpace, T>,
    ) -> Result<()> {
        let norm = match (&mut self.device_scalars, self.next - 1) {
            (_, 0) => self.norm,
            (None, slot) => self.slots[slot],
            (Some(device_scalars), slot) => {
                let term = (Coefficient::over(T::ONE, slot), w.view());
                return device_scalars.combine([term], Coefficient::known(T::ZERO), v.view_mut());
            }
        };
        blas1::axpby(T::ONE.quotient(norm), w, T::ZERO, v)
    }

    /// Makes `w` orthogonal to `basis`.
    pub(super) fn orthogonalise(
        &mut self,
        basis: &[Vector<DynSpace, T>],
        w: &mut Vector<DynSpace, T>,
    ) -> Result<()> {
        let (passes, last) = ([self.next, self.next + basis.len()], self.next + 2 * basis.len());
        self.next = last + 1;
        if let Some(device_scalars) = &mut self.device_scalars {
            for first in passes {
                device_scalars.dots(basis, w.view(), first)?;
                let terms = (first..)
                    .zip(basis)
                    .map(|(slot, v)| (Coefficient::times(-T::ONE, slot), v.view()));
                device_scalars.combine(terms, Coefficient::known(T::ONE), w.view_mut())?;
            }
            return device_scalars.norm2(w.view(), last);
        }
        for first in passes {
            let h = &mut self.slots[first..][..basis.len()];
            let negate = |h: &mut [T]| h.iter_mut().for_each(|h| *h = -*h);
            blas1::dots(basis, w, h)?;
            negate(h);
            blas1::axpys(h, basis, w)?;
            negate(h);
            let removed = norm(h);
            let left = blas1::norm2(w)?;
            self.slots[last] = T::from_real(left);
            if left >= removed {
                break;
            }
        }
        Ok(())
    }

    /// Ends the batch, and waits for its coefficients.
    pub(super) fn settle(&mut self) -> Result<()> {
        self.next = 1;
        let Some(device_scalars) = &mut self.device_scalars else { return Ok(()) };
        device_scalars.scalars().slice(..self.slots.len())?.copy_to_slice(&mut self.slots)
    }

    /// The next step's column of the Hessenberg matrix, and the norm below it.
    pub(super) fn column(&mut self, size: usize) -> (&mut [T], T::Real) {
        let (column, rest) = self.slots[self.next..].split_at_mut(size);
        column.iter_mut().zip(&*rest).for_each(|(h, &correction)| *h += correction);
        self.next += 2 * size + 1;
        (column, rest[size].re())
    }
}
