//! Products, sums and transposes.

use std::ffi::c_int;

use std::sync::Mutex;

use krylith_core::backend::vendor::{ensure_product_is_ordinary, ensure_sum_is_ordinary};
use krylith_core::backend::{
    GraphArgs, Made, MatrixArgs, Outcome, PlannedSpgemm, ProductPlan, Refusal, Spadd, SpanMut,
    Spgemm, Transpose, alloc,
};
use krylith_core::{Error, ErrorKind, Index, Scalar};

use super::api::{GENERAL, Handle, Matrix, OPERATIONS, Routines};
use super::lock;

pub(super) const FULL_PRODUCT: c_int = 90;
const COUNT: c_int = 91;
const FINISH_PRODUCT: c_int = 92;

impl<T: Scalar, I: Index> Routines<T, I> {
    /// # Safety
    ///
    /// The factors must chain. If the stage is the last, `c` must be the result of the first.
    pub(super) unsafe fn product(
        &self,
        [a, b]: &[Matrix; 2],
        stage: c_int,
        c: *mut Handle,
    ) -> c_int {
        // SAFETY: the caller's promise.
        unsafe {
            (self.sp2m)(
                OPERATIONS[0],
                GENERAL,
                a.handle,
                OPERATIONS[0],
                GENERAL,
                b.handle,
                stage,
                c,
            )
        }
    }
}

impl<T: Scalar, I: Index> Transpose<T, I> for Routines<T, I> {
    fn transpose(&self, a: MatrixArgs<'_, T, I>) -> Outcome<Made<I, T>> {
        self.ensure_callable()?;
        let a = self.matrix(a)?;
        // SAFETY: the handle is live, and so are its arrays.
        self.copied(
            self.make("convert_csr", |made| unsafe {
                (self.convert)(a.handle, OPERATIONS[1], made)
            })?,
        )
    }
}

impl<T: Scalar, I: Index> Spadd<T, I> for Routines<T, I> {
    fn spadd(&self, [first, second]: [(T, MatrixArgs<'_, T, I>); 2]) -> Outcome<Made<I, T>> {
        self.ensure_callable()?;
        ensure_sum_is_ordinary([first.1.graph, second.1.graph])?;
        let [(alpha, a), (beta, b)] =
            if second.0 == T::ONE { [first, second] } else { [second, first] };
        if beta != T::ONE {
            return Err(Refusal::Absent("its sum has only one coefficient"));
        }
        let (a, b) = (self.matrix(a)?, self.matrix(b)?);
        // SAFETY: the handles are live, and of one shape.
        self.copied(self.make("add", |made| unsafe {
            (self.add)(OPERATIONS[0], a.handle, alpha, b.handle, made)
        })?)
    }
}

impl<T: Scalar, I: Index> Spgemm<T, I> for Routines<T, I> {
    fn spgemm(&self, [a, b]: [MatrixArgs<'_, T, I>; 2]) -> Outcome<Made<I, T>> {
        self.ensure_callable()?;
        ensure_product_is_ordinary([a.graph, b.graph])?;
        let factors = [self.matrix(a)?, self.matrix(b)?];
        // SAFETY: the factors chain.
        self.copied(
            self.make("sp2m", |made| unsafe { self.product(&factors, FULL_PRODUCT, made) })?,
        )
    }

    fn plan(&self, [a, b]: [GraphArgs<'_, I>; 2]) -> Outcome<ProductPlan<T, I>> {
        self.ensure_callable()?;
        ensure_product_is_ordinary([a, b])?;
        let ones = alloc::filled(self.mkl.team(), a.columns.len().max(b.columns.len()), T::ONE)?;
        let factors = [self.describe(a, ones[..].into())?, self.describe(b, ones[..].into())?];
        // SAFETY: the factors chain, and these are the two stages.
        let mut c = unsafe {
            let mut c = self.make("sp2m", |made| self.product(&factors, COUNT, made))?;
            self.call("sp2m", || self.product(&factors, FINISH_PRODUCT, &mut c.handle))
                .map(|()| c)?
        };
        let arrays = self.sorted(&mut c, None)?;
        let graph = self.graph(&arrays)?;
        let bytes =
            size_of_val(arrays.ends) + size_of_val(arrays.columns) + size_of_val(arrays.values);
        Ok((graph, Box::new(Plan { routines: self.clone(), product: Mutex::new(c), bytes })))
    }
}

/// oneMKL's own copy of a product, whose rows it has counted.
struct Plan<T, I> {
    routines: Routines<T, I>,
    product: Mutex<Matrix>,
    bytes: usize,
}

impl<T: Scalar, I: Index> PlannedSpgemm<T, I> for Plan<T, I> {
    fn apply(
        &self,
        [a, b]: [MatrixArgs<'_, T, I>; 2],
        (graph, values): (GraphArgs<'_, I>, SpanMut<'_, T>),
    ) -> Outcome<()> {
        let routines = &self.routines;
        let mut c = lock(&self.product);
        let factors = [routines.matrix(a)?, routines.matrix(b)?];
        // SAFETY: the factors have the graphs that were counted.
        routines.call("sp2m", || unsafe {
            routines.product(&factors, FINISH_PRODUCT, &mut c.handle)
        })?;
        let found = routines.sorted(&mut c, None)?;
        if found.columns != graph.columns.host()? {
            return Err(Error::new(
                ErrorKind::Vendor,
                "spgemm: oneMKL found another graph than it had planned",
            )
            .into());
        }
        values.host()?.copy_from_slice(found.values);
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.bytes
    }
}
