//! Conversions between formats. Those to triplets and with dense matrices are only in recent
//! versions.

use std::ptr::null;

use krylith_core::backend::vendor::ensure_blocks_are_countable;
use krylith_core::backend::{
    BlockArgs, Buffer, Conversions, Dense, DenseMut, FromTriplets, Made, MatrixArgs, Outcome,
    Refusal, TripletArgs, alloc,
};
use krylith_core::{Error, ErrorKind, Index, Layout, Scalar};

use super::api::{GENERAL, Matrix, OPERATIONS, Routines, ZERO_BASED, layout_code};
use super::dense::sizes;
use super::export::slice;

const TOO_OLD: Refusal = Refusal::Absent("this version does not have the routine");
const PLAIN: std::ffi::c_int = OPERATIONS[0];

impl<T: Scalar, I: Index> Routines<T, I> {
    fn in_rows(&self, a: &Matrix) -> Outcome<Made<I, T>> {
        // SAFETY: the handle is live, and so are its arrays.
        self.copied(
            self.make("convert_csr", |made| unsafe { (self.convert)(a.handle, PLAIN, made) })?,
        )
    }
}

impl<T: Scalar, I: Index> Conversions<T, I> for Routines<T, I> {
    fn rows_to_blocks(&self, a: MatrixArgs<'_, T, I>, order: usize) -> Outcome<Made<I, T>> {
        self.ensure_callable()?;
        ensure_blocks_are_countable(a.graph, order)?;
        let a = self.matrix(a)?;
        let layout = layout_code(Layout::RowMajor);
        // SAFETY: the handle is live, and so are its arrays.
        let made = self.make("convert_bsr", |made| unsafe {
            (self.convert_bsr)(a.handle, I::from_usize(order), layout, PLAIN, made)
        })?;
        self.copied_as(made, Some(order))
    }

    fn blocks_to_rows(&self, a: BlockArgs<'_, T, I>) -> Outcome<Made<I, T>> {
        self.in_rows(&self.blocks(a)?)
    }

    fn rows_to_dense(&self, a: MatrixArgs<'_, T, I>, mut dense: DenseMut<'_, T>) -> Outcome<()> {
        self.ensure_callable()?;
        let convert = self.convert_dense.ok_or(TOO_OLD)?;
        let layout = layout_code(dense.shared().layout());
        let a = self.matrix(a)?;
        let [_, stride, _] = sizes(dense.shared(), dense.shared())?;
        // SAFETY: the matrices have one shape.
        Ok(self.call("convert_dense", || unsafe {
            convert(a.handle, GENERAL, layout, stride, dense.as_mut_ptr())
        })?)
    }

    fn dense_to_rows(&self, dense: Dense<'_, T>) -> Outcome<Made<I, T>> {
        self.ensure_callable()?;
        let convert = self.dense2csr.ok_or(TOO_OLD)?;
        let layout = layout_code(dense.layout());
        let rows = I::from_usize(dense.shape().0);
        let [cols, stride, _] = sizes(dense, dense)?;
        // SAFETY: those are the matrix's sizes.
        let gather = |made| unsafe {
            convert(rows, cols, layout, stride, dense.as_ptr(), ZERO_BASED, GENERAL, made)
        };
        match self.make("dense2csr", gather) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                Err(Refusal::Absent("it cannot allocate the result, as for any matrix of zeros"))
            }
            made => self.copied(made?),
        }
    }

    fn row_indices(&self, a: MatrixArgs<'_, T, I>) -> Outcome<Buffer<I>> {
        self.ensure_callable()?;
        let (convert, export) = self.convert_coo.zip(self.export_coo).ok_or(TOO_OLD)?;
        let source = self.matrix(a)?;
        let [mut m, mut n, mut len] = [I::ZERO; 3];
        let [mut rows, mut columns] = [null(); 2];
        // SAFETY: the new handle owns its arrays, and outlives their use.
        unsafe {
            let made = self.make("convert_coo", |made| convert(source.handle, PLAIN, made))?;
            self.call("export_coo", || {
                export(
                    made.handle,
                    &mut 0,
                    &mut m,
                    &mut n,
                    &mut len,
                    &mut rows,
                    &mut columns,
                    &mut null(),
                )
            })?;
            if slice(columns, len.to_usize()) != a.graph.columns.host()? {
                return Err(Error::new(ErrorKind::Vendor, "oneMKL reordered the triplets").into());
            }
            Ok(alloc::copied(self.mkl.team(), slice(rows, len.to_usize()))?.into())
        }
    }

    fn triplets_to_rows(&self, a: TripletArgs<'_, T, I>) -> Outcome<FromTriplets<T, I>> {
        self.ensure_callable()?;
        let [m, n, len] = [a.shape.0, a.shape.1, a.values.len()].map(I::from_usize);
        let (rows, columns, values) = (a.rows.as_ptr(), a.columns.as_ptr(), a.values.as_ptr());
        // SAFETY: the triplets are in range, and oneMKL only reads them.
        let triplets = self.make("create_coo", |made| unsafe {
            (self.create_coo)(made, ZERO_BASED, m, n, len, rows, columns, values)
        })?;
        self.in_rows(&triplets).map(FromTriplets::Matrix)
    }
}
