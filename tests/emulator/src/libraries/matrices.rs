//! Dense matrices of any scalar type, on the device by address and on the host as values.

use std::ops::{Index, IndexMut};

use num_complex::Complex64;

use super::numbers::Kind;

/// A matrix on the device. The strides are between rows and between columns.
#[derive(Clone, Copy)]
pub(super) struct Placed {
    pub(super) kind: Kind,
    pub(super) start: usize,
    pub(super) shape: [usize; 2],
    pub(super) strides: [usize; 2],
}

impl Placed {
    pub(super) fn column(kind: Kind, start: usize, len: usize) -> Self {
        Self { kind, start, shape: [len, 1], strides: [1, len] }
    }

    /// From its first element to its last.
    pub(super) fn bytes(self) -> usize {
        ((self.shape[0] - 1) * self.strides[0] + (self.shape[1] - 1) * self.strides[1] + 1)
            * self.kind.size()
    }

    /// # Safety
    ///
    /// It must be allocated.
    pub(super) unsafe fn load(self) -> Values {
        // SAFETY: the caller's promise.
        Values::new(self.kind, self.shape, |i, j| unsafe {
            self.kind.read(self.start, i * self.strides[0] + j * self.strides[1])
        })
    }

    /// Overwrites the elements for which `element` gives a value.
    ///
    /// # Safety
    ///
    /// It must be allocated.
    pub(super) unsafe fn store(self, element: impl Fn(usize, usize) -> Option<Complex64>) {
        for (i, j) in (0..self.shape[1]).flat_map(|j| (0..self.shape[0]).map(move |i| (i, j))) {
            if let Some(value) = element(i, j) {
                // SAFETY: the caller's promise.
                unsafe {
                    self.kind.write(self.start, i * self.strides[0] + j * self.strides[1], value)
                };
            }
        }
    }

    /// `self = α·product + β·self + error`, which is not read if `β` is zero unless it `is_read`.
    ///
    /// # Safety
    ///
    /// It must be allocated.
    pub(super) unsafe fn blend(
        self,
        [alpha, beta]: [Complex64; 2],
        product: &Values,
        is_read: bool,
        error: f64,
    ) {
        assert_eq!(self.shape, product.shape);
        // SAFETY: the caller's promise.
        unsafe {
            let old = self.load();
            let kept = |place| {
                if beta == Complex64::ZERO && !is_read {
                    beta
                } else {
                    self.kind.times(beta, old[place])
                }
            };
            self.store(|i, j| Some(self.kind.times(alpha, product[[i, j]]) + kept([i, j]) + error));
        }
    }
}

/// A matrix on the host, in double precision.
#[derive(Clone)]
pub(super) struct Values {
    pub(super) kind: Kind,
    pub(super) shape: [usize; 2],
    columns: Vec<Complex64>,
}

impl Values {
    pub(super) fn new(
        kind: Kind,
        shape @ [rows, cols]: [usize; 2],
        element: impl Fn(usize, usize) -> Complex64,
    ) -> Self {
        Self {
            kind,
            shape,
            columns: (0..rows * cols).map(|k| element(k % rows, k / rows)).collect(),
        }
    }

    pub(super) fn identity(kind: Kind, shape: [usize; 2]) -> Self {
        Self::new(kind, shape, |i, j| f64::from(u8::from(i == j)).into())
    }

    /// `A`, `Aᵀ` or `Aᴴ`, for 0, 1 or 2.
    pub(super) fn form(self, form: usize) -> Self {
        let transposed = |i, j| if form == 2 { self[[j, i]].conj() } else { self[[j, i]] };
        if form == 0 {
            self
        } else {
            Self::new(self.kind, [self.shape[1], self.shape[0]], transposed)
        }
    }

    pub(super) fn times(&self, other: &Self) -> Self {
        assert_eq!(self.shape[1], other.shape[0]);
        let sum =
            |i, j| (0..self.shape[1]).map(|k| self.kind.times(self[[i, k]], other[[k, j]])).sum();
        Self::new(self.kind, [self.shape[0], other.shape[1]], sum)
    }

    /// One triangle, with zeros in the other.
    pub(super) fn triangle(&self, is_upper: bool, is_unit: bool) -> Self {
        Self::new(self.kind, self.shape, |i, j| match i.cmp(&j) {
            order if order.is_eq() && is_unit => Complex64::ONE,
            order if order.is_eq() || order.is_lt() == is_upper => self[[i, j]],
            _ => Complex64::ZERO,
        })
    }

    /// `T⁻¹·B` for a triangular matrix. As the real libraries do, it multiplies by the reciprocals
    /// of the diagonal.
    pub(super) fn solve(&self, is_upper: bool, mut b: Self) -> Self {
        let n = self.shape[0];
        for (j, step) in (0..b.shape[1]).flat_map(|j| (0..n).map(move |step| (j, step))) {
            let (i, known) = if is_upper { (n - 1 - step, n - step..n) } else { (step, 0..step) };
            let sum: Complex64 = known.map(|k| self[[i, k]] * b[[k, j]]).sum();
            b[[i, j]] = (b[[i, j]] - sum) * self[[i, i]].inv();
        }
        b
    }
}

impl Index<[usize; 2]> for Values {
    type Output = Complex64;

    fn index(&self, [i, j]: [usize; 2]) -> &Complex64 {
        &self.columns[i + j * self.shape[0]]
    }
}

impl IndexMut<[usize; 2]> for Values {
    fn index_mut(&mut self, [i, j]: [usize; 2]) -> &mut Complex64 {
        &mut self.columns[i + j * self.shape[0]]
    }
}
