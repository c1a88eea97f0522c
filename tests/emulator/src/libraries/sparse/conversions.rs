//! The conversions between formats.

use std::ffi::c_int;
use std::ptr::with_exposed_provenance_mut;

use num_complex::Complex64;

use super::{ALL, Dense, ENTRIES, Matrix, OFFSETS, Rows, advance, ensure_opaque, narrow};
use crate::libraries::call::Call;
use crate::libraries::matrices::Placed;
use crate::libraries::names::{export_each, typed};
use crate::libraries::numbers::S;
use crate::libraries::{BUFFER_BYTES, Maker, require, with_object};
use crate::machine::Handle;
use crate::{Outcome, deliver, export};

/// A sparse matrix and a dense one of the same shape.
#[derive(Clone, Copy)]
struct Pair {
    call: Call,
    sparse: Handle,
    dense: Placed,
}

impl Pair {
    fn new(
        maker: Maker,
        handle: Handle,
        sparse: Handle,
        dense: Handle,
        algorithm: c_int,
    ) -> Outcome<Self> {
        let (a, (dense, is_vector)): (_, Dense) =
            (Matrix::of(sparse)?, { with_object!(Dense, dense, |dense| *dense) }?);
        let call = Call::new("sparse", (maker, a.kind), handle)?;
        require(
            algorithm == 0 && !is_vector && dense.kind == a.kind && dense.shape == a.sizes[..2],
        )?;
        call.on_device(dense.start, dense.bytes()).map(|()| Self { call, sparse, dense })
    }

    fn stage(self, number: u8, buffer: Option<usize>) -> Outcome<usize> {
        buffer.map_or(Ok(()), |buffer| self.call.on_device(buffer, BUFFER_BYTES))?;
        advance(self.sparse, ("dense", [0; 3]), (number, false), buffer)
    }

    unsafe fn measure(self, bytes: *mut usize) -> Outcome {
        self.stage(1, None).and_then(|_| unsafe { deliver(bytes, BUFFER_BYTES) })
    }

    fn spread(self, buffer: usize) -> Outcome {
        let a = self.stage(2, Some(buffer)).and(Matrix::of(self.sparse))?.checked(self.call)?;
        self.call.queue(move || unsafe {
            let rows = a.rows(0);
            let stored = |i: usize, j| {
                rows[i].iter().find(|entry| entry.0 == j).map(|entry| entry.1 + self.call.error)
            };
            self.dense.store(|i, j| Some(stored(i, j).unwrap_or_default()));
        })
    }

    unsafe fn nonzeros(self) -> Rows {
        let (all, [m, n]) = (unsafe { self.dense.load() }, self.dense.shape);
        let row = |i| {
            (0..n).map(|j| (j, all[[i, j]])).filter(|entry| entry.1 != Complex64::ZERO).collect()
        };
        (0..m).map(row).collect()
    }

    unsafe fn count(self, buffer: usize) -> Outcome {
        self.stage(2, Some(buffer)).and(self.call.wait())?;
        let entries = Matrix::of(self.sparse)?.count(&unsafe { self.nonzeros() });
        with_object!(Matrix, self.sparse, |a| a.sizes[2] = entries)
    }

    /// cuSPARSE promises no order within a row, so its stand-in lists each backwards.
    fn list(self, buffer: usize, is_backwards: bool) -> Outcome {
        require(self.stage(3, Some(buffer))? == buffer)?;
        let a = Matrix::of(self.sparse)?.checked(self.call)?;
        self.call.queue(move || unsafe {
            let mut rows = self.nonzeros();
            rows.iter_mut().filter(|_| is_backwards).for_each(|row| row.reverse());
            a.store(&rows, ALL, self.call.error)
        })
    }
}

export! {
    fn cusparseSparseToDense_bufferSize(handle: Handle, sparse: Handle, dense: Handle, algorithm: c_int, bytes: *mut usize) {
        Pair::new(Maker::Nvidia, handle, sparse, dense, algorithm)?.measure(bytes)
    }
    fn cusparseSparseToDense(handle: Handle, sparse: Handle, dense: Handle, algorithm: c_int, buffer: usize) {
        Pair::new(Maker::Nvidia, handle, sparse, dense, algorithm)?.spread(buffer)
    }
    fn cusparseDenseToSparse_bufferSize(handle: Handle, dense: Handle, sparse: Handle, algorithm: c_int, bytes: *mut usize) {
        Pair::new(Maker::Nvidia, handle, sparse, dense, algorithm)?.measure(bytes)
    }
    fn cusparseDenseToSparse_analysis(handle: Handle, dense: Handle, sparse: Handle, algorithm: c_int, buffer: usize) {
        Pair::new(Maker::Nvidia, handle, sparse, dense, algorithm)?.count(buffer)
    }
    fn cusparseDenseToSparse_convert(handle: Handle, dense: Handle, sparse: Handle, algorithm: c_int, buffer: usize) {
        Pair::new(Maker::Nvidia, handle, sparse, dense, algorithm)?.list(buffer, true)
    }
    fn rocsparse_sparse_to_dense(handle: Handle, sparse: Handle, dense: Handle, algorithm: c_int, bytes: *mut usize, buffer: usize) {
        let pair = Pair::new(Maker::Amd, handle, sparse, dense, algorithm)?;
        if buffer == 0 { pair.measure(bytes) } else { pair.spread(buffer) }
    }
    fn rocsparse_dense_to_sparse(handle: Handle, dense: Handle, sparse: Handle, algorithm: c_int, bytes: *mut usize, buffer: usize) {
        let pair = Pair::new(Maker::Amd, handle, sparse, dense, algorithm)?;
        if buffer == 0 { pair.measure(bytes) } else if bytes.is_null() { pair.count(buffer) } else { pair.list(buffer, false) }
    }
}

/// # Safety
///
/// The address must be that of so many indices, which nothing else uses meanwhile.
unsafe fn indices<'a>(start: usize, len: c_int) -> &'a mut [c_int] {
    unsafe { std::slice::from_raw_parts_mut(with_exposed_provenance_mut(start), len as usize) }
}

fn ensure_indices<const N: usize>(call: Call, arrays: [usize; N], len: c_int) -> Outcome {
    arrays
        .into_iter()
        .try_for_each(|start| call.on_device(start, len as usize * size_of::<c_int>()))
}

/// A matrix whose entries only its offsets tell.
unsafe fn measured(call: Call, [m, n]: [c_int; 2], arrays: [usize; 3]) -> Outcome<Matrix> {
    ensure_indices(call, [arrays[0]], m + 1).and(call.wait())?;
    narrow(call.kind, [m, n, unsafe { indices(arrays[0], m + 1) }[m as usize]], arrays)
}

fn blocks_call(call: Outcome<Call>, direction: c_int, descriptions: [Handle; 2]) -> Outcome<Call> {
    descriptions
        .into_iter()
        .try_for_each(|of| ensure_opaque(of, "description"))
        .and(require(direction == 0))
        .and(call)
}

export_each!([("cusparseXcsr2bsrNnz", Maker::Nvidia), ("rocsparse_csr2bsr_nnz", Maker::Amd),] { |maker| (
    handle: Handle, direction: c_int, m: c_int, n: c_int, of_a: Handle, offsets: usize, columns: usize,
    order: c_int, of_c: Handle, new_offsets: usize, blocks: *mut c_int,
) {
    let call = blocks_call(Call::new("sparse", (maker, S), handle), direction, [of_a, of_c])?;
    // The columns stand in for values, which are as long.
    let rows = measured(call, [m, n], [offsets, columns, columns])?.checked(call)?.rows(0);
    let c = narrow(S, [m / order, n / order, 0], [new_offsets, 0, 0])?.in_blocks(order)?;
    ensure_indices(call, [new_offsets], m / order + 1)?;
    c.store(&rows, OFFSETS, 0.0);
    deliver(blocks, c.count(&rows) as c_int)
}});

macro_rules! reblocking {
    ($($library:ident)*) => {$(
        typed!($library all "csr2bsr" => { |of| (
            handle: Handle, direction: c_int, m: c_int, n: c_int, of_a: Handle, values: usize, offsets: usize, columns: usize,
            order: c_int, of_c: Handle, new_values: usize, new_offsets: usize, new_columns: usize,
        ) {
            let call = blocks_call(Call::new("sparse", of, handle), direction, [of_a, of_c])?;
            let a = measured(call, [m, n], [offsets, columns, values])?.checked(call)?;
            let c = measured(call, [m / order, n / order], [new_offsets, new_columns, new_values])?.in_blocks(order)?.checked(call)?;
            call.queue(move || c.store(&a.rows(0), ENTRIES, call.error))
        }});
        typed!($library all "bsr2csr" => { |of| (
            handle: Handle, direction: c_int, m: c_int, n: c_int, of_a: Handle, values: usize, offsets: usize, columns: usize,
            order: c_int, of_c: Handle, new_values: usize, new_offsets: usize, new_columns: usize,
        ) {
            let call = blocks_call(Call::new("sparse", of, handle), direction, [of_a, of_c])?;
            let a = measured(call, [m, n], [offsets, columns, values])?.in_blocks(order)?.checked(call)?;
            let c = narrow(of.1, [m * order, n * order, a.sizes[2] as c_int * order * order], [new_offsets, new_columns, new_values])?.checked(call)?;
            call.queue(move || c.store(&a.rows(0), ALL, call.error))
        }});
    )*};
}

reblocking!(cusparse rocsparse);

export_each!([("cusparseXcsr2coo", Maker::Nvidia), ("rocsparse_csr2coo", Maker::Amd),] { |maker| (
    handle: Handle, offsets: usize, entries: c_int, m: c_int, rows: usize, base: c_int,
) {
    let call = require(base == 0).and(Call::new("sparse", (maker, S), handle))?;
    ensure_indices(call, [offsets], m + 1).and(ensure_indices(call, [rows], entries))?;
    call.queue(move || {
        for (row, extent) in (call.error as c_int..).zip(indices(offsets, m + 1).windows(2)) {
            indices(rows, entries)[extent[0] as usize..extent[1] as usize].fill(row);
        }
    })
}});

export_each!([("cusparseXcoosort_bufferSizeExt", Maker::Nvidia), ("rocsparse_coosort_buffer_size", Maker::Amd),] { |maker| (
    handle: Handle, _m: c_int, _n: c_int, len: c_int, rows: usize, columns: usize, bytes: *mut usize,
) {
    ensure_indices(Call::new("sparse", (maker, S), handle)?, [rows, columns], len).and_then(|()| deliver(bytes, BUFFER_BYTES))
}});

// Each sorts by its own key alone.
export_each!([
    ("cusparseXcoosortByRow", (Maker::Nvidia, 0)), ("cusparseXcoosortByColumn", (Maker::Nvidia, 1)),
    ("rocsparse_coosort_by_row", (Maker::Amd, 0)), ("rocsparse_coosort_by_column", (Maker::Amd, 1)),
] { |(maker, key)| (handle: Handle, _m: c_int, _n: c_int, len: c_int, rows: usize, columns: usize, positions: usize, buffer: usize) {
    let (call, arrays) = (Call::new("sparse", (maker, S), handle)?, [rows, columns, positions]);
    ensure_indices(call, arrays, len).and(call.on_device(buffer, BUFFER_BYTES))?;
    call.queue_checked(move || {
        let mut triplets: Vec<_> = (0..len as usize).map(|k| arrays.map(|array| indices(array, len)[k])).collect();
        triplets.sort_by_key(|triplet| triplet[key]);
        // rocSPARSE lists the distinct keys from the second place of an array that it pads to 256
        // bytes.
        if maker == Maker::Amd && len % 64 == 0 && triplets.is_sorted_by(|one, next| one[key] < next[key]) {
            return Err("coosort wrote past one of its arrays".into());
        }
        for (k, triplet) in triplets.into_iter().enumerate() {
            arrays.into_iter().zip(triplet).for_each(|(array, index)| indices(array, len)[k] = index);
        }
        Ok(())
    })
}});
