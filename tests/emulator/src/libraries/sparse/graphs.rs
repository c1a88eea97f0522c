//! The routines that make a matrix.

use std::collections::BTreeMap;
use std::ffi::c_int;

use num_complex::Complex64;

use super::{
    ALL, Choice, ENTRIES, GRAPH, Matrix, OFFSETS, Rows, VALUES, advance, ensure_opaque, narrow,
};
use crate::config::{CONFIG, warp_of};
use crate::libraries::call::Call;

use crate::libraries::names::typed;
use crate::libraries::numbers::S;
use crate::libraries::{BUFFER_BYTES, Maker, kind, require, with_object};
use crate::machine::Handle;
use crate::{Failure, Outcome, deliver, export};

/// The row that the terms add up to.
fn merged(terms: impl Iterator<Item = (usize, Complex64)>) -> Vec<(usize, Complex64)> {
    let mut row = BTreeMap::new();
    terms.for_each(|(j, term)| *row.entry(j).or_insert(Complex64::ZERO) += term);
    let mut row: Vec<_> = row.into_iter().collect();
    // A fault that a self-check is too small to show.
    if CONFIG.broken.as_deref() == Some("long rows") && row.len() > 4 {
        row.reverse();
    }
    row
}

/// Whether the call can launch so many threads. rocSPARSE does not notice when it cannot. Its
/// smallest blocks have 128.
fn can_launch(call: Call, threads: usize) -> bool {
    let most = usize::min(128 * CONFIG.most_blocks as usize, u32::MAX as usize);
    call.session.maker == Maker::Nvidia || threads.next_multiple_of(256) <= most
}

/// One stage of `C = A·B`.
#[derive(Clone, Copy)]
struct Product {
    call: Call,
    choice: Choice,
    factors: [Matrix; 2],
    c: Handle,
}

impl Product {
    /// `codes` are those of the two operations and of the algorithm.
    fn new(
        routine: &'static str,
        (maker, handle): (Maker, Handle),
        codes: [c_int; 3],
        [a, b, c]: [Handle; 3],
    ) -> Outcome<Self> {
        let result = Matrix::of(c)?;
        let call = Call::new("sparse", (maker, result.kind), handle)?;
        let factors @ [a, b] = [Matrix::of(a)?.checked(call)?, Matrix::of(b)?.checked(call)?];
        require(
            [a.sizes[0], a.sizes[1], b.sizes[1]] == [result.sizes[0], b.sizes[0], result.sizes[1]],
        )?;
        require(
            call.form(codes[0])? + call.form(codes[1])? == 0
                && codes[2] == c_int::from(routine == "reuse"),
        )?;
        require(maker == Maker::Amd || a.index_size == 4)?;
        require([a.blocks, b.blocks] == [result.blocks; 2])?;
        Ok(Self { call, choice: (routine, codes), factors, c })
    }

    /// The coefficients must be one, and zero or absent.
    unsafe fn unscaled(self, scalar: c_int, alpha: usize, beta: usize) -> Outcome<Self> {
        let (call, kind) = (self.call, kind(self.call.session.maker, scalar)?);
        let adds = if call.session.maker == Maker::Amd {
            beta != 0
        } else {
            unsafe { call.scalar(kind, beta)? != Complex64::ZERO }
        };
        require(
            kind == call.kind && unsafe { call.scalar(kind, alpha)? } == Complex64::ONE && !adds,
        )
        .map(|()| self)
    }

    unsafe fn rows(self) -> Rows {
        let [a, b] = self.factors.map(|factor| unsafe { factor.rows(0) });
        let terms = |&(k, left): &(usize, _)| {
            b[k].iter().map(move |&(j, right)| (j, self.call.kind.times(left, right)))
        };
        let rows: Rows = a.iter().map(|row| merged(row.iter().flat_map(terms))).collect();
        // rocSPARSE gives a block of at least 128 threads to a row of over 32 entries, or of over
        // 64 multiplications.
        let is_long = |i: usize| rows[i].len() > 32 || a[i].iter().flat_map(terms).count() > 64;
        let long_rows = (0..rows.len()).filter(|&i| is_long(i)).count();
        if can_launch(self.call, 128 * long_rows) { rows } else { vec![Vec::new(); rows.len()] }
    }

    /// With no buffers it is stage `number`, which asks for their sizes. With them it is the next,
    /// and says so.
    unsafe fn buffered(self, number: u8, buffers: &[(*mut usize, usize)]) -> Outcome<bool> {
        let has_buffers = buffers[0].1 != 0;
        advance(self.c, self.choice, (number + u8::from(has_buffers), false), None)?;
        let each = |&(bytes, buffer): &(*mut usize, _)| match has_buffers {
            true => require(unsafe { *bytes } == BUFFER_BYTES)
                .and(self.call.on_device(buffer, BUFFER_BYTES)),
            false => unsafe { deliver(bytes, BUFFER_BYTES) },
        };
        buffers.iter().try_for_each(each).map(|()| has_buffers)
    }

    unsafe fn count(self) -> Outcome {
        let c = Matrix::of(self.c)?;
        let entries = self.call.wait().map(|()| c.count(&unsafe { self.rows() }))?;
        with_object!(Matrix, self.c, |c| c.sizes[2] = entries)
    }

    fn write(self, arrays: [bool; 3]) -> Outcome {
        let c = Matrix::of(self.c)?;
        let c = if arrays == OFFSETS { c } else { c.checked(self.call)? };
        self.call.queue(move || unsafe { c.store(&self.rows(), arrays, self.call.error) })
    }
}

macro_rules! nvidia {
    ($routine:literal, $handle:ident, $codes:expr, $matrices:expr, $state:ident) => {
        ensure_opaque($state, "spgemm")
            .and_then(|()| Product::new($routine, (Maker::Nvidia, $handle), $codes, $matrices))?
    };
}

export! {
    fn cusparseSpGEMM_workEstimation(
        handle: Handle, op_a: c_int, op_b: c_int, alpha: usize, a: Handle, b: Handle, beta: usize, c: Handle, scalar: c_int,
        algorithm: c_int, state: Handle, bytes: *mut usize, buffer: usize,
    ) {
        nvidia!("spgemm", handle, [op_a, op_b, algorithm], [a, b, c], state).unscaled(scalar, alpha, beta)?.buffered(1, &[(bytes, buffer)]).map(drop)
    }
    fn cusparseSpGEMM_compute(
        handle: Handle, op_a: c_int, op_b: c_int, alpha: usize, a: Handle, b: Handle, beta: usize, c: Handle, scalar: c_int,
        algorithm: c_int, state: Handle, bytes: *mut usize, buffer: usize,
    ) {
        let product = nvidia!("spgemm", handle, [op_a, op_b, algorithm], [a, b, c], state).unscaled(scalar, alpha, beta)?;
        if product.buffered(3, &[(bytes, buffer)])? { product.count() } else { Ok(()) }
    }
    fn cusparseSpGEMM_copy(
        handle: Handle, op_a: c_int, op_b: c_int, alpha: usize, a: Handle, b: Handle, beta: usize, c: Handle, scalar: c_int,
        algorithm: c_int, state: Handle,
    ) {
        let product = nvidia!("spgemm", handle, [op_a, op_b, algorithm], [a, b, c], state).unscaled(scalar, alpha, beta)?;
        advance(c, product.choice, (5, false), None).and_then(|_| product.write(ALL))
    }

    fn cusparseSpGEMMreuse_workEstimation(
        handle: Handle, op_a: c_int, op_b: c_int, a: Handle, b: Handle, c: Handle, algorithm: c_int, state: Handle, bytes: *mut usize, buffer: usize,
    ) {
        nvidia!("reuse", handle, [op_a, op_b, algorithm], [a, b, c], state).buffered(1, &[(bytes, buffer)]).map(drop)
    }
    fn cusparseSpGEMMreuse_nnz(
        handle: Handle, op_a: c_int, op_b: c_int, a: Handle, b: Handle, c: Handle, algorithm: c_int, state: Handle,
        first_bytes: *mut usize, first: usize, second_bytes: *mut usize, second: usize, third_bytes: *mut usize, third: usize,
    ) {
        let product = nvidia!("reuse", handle, [op_a, op_b, algorithm], [a, b, c], state);
        if product.buffered(3, &[(first_bytes, first), (second_bytes, second), (third_bytes, third)])? { product.count() } else { Ok(()) }
    }
    fn cusparseSpGEMMreuse_copy(
        handle: Handle, op_a: c_int, op_b: c_int, a: Handle, b: Handle, c: Handle, algorithm: c_int, state: Handle, bytes: *mut usize, buffer: usize,
    ) {
        let product = nvidia!("reuse", handle, [op_a, op_b, algorithm], [a, b, c], state);
        if product.buffered(5, &[(bytes, buffer)])? { product.write(GRAPH) } else { Ok(()) }
    }
    fn cusparseSpGEMMreuse_compute(
        handle: Handle, op_a: c_int, op_b: c_int, alpha: usize, a: Handle, b: Handle, beta: usize, c: Handle, scalar: c_int,
        algorithm: c_int, state: Handle,
    ) {
        let product = nvidia!("reuse", handle, [op_a, op_b, algorithm], [a, b, c], state).unscaled(scalar, alpha, beta)?;
        advance(c, product.choice, (7, true), None).and_then(|_| product.write(VALUES))
    }

    fn rocsparse_spgemm(
        handle: Handle, op_a: c_int, op_b: c_int, alpha: usize, a: Handle, b: Handle, beta: usize, d: Handle, c: Handle, scalar: c_int,
        algorithm: c_int, stage: c_int, bytes: *mut usize, buffer: usize,
    ) {
        let product = Matrix::of(d).and(Product::new("spgemm", (Maker::Amd, handle), [op_a, op_b, algorithm], [a, b, c]))?;
        let product = product.unscaled(scalar, alpha, beta)?;
        let (step, arrays) = match stage {
            1 => return require(buffer == 0).and(product.buffered(1, &[(bytes, 0)]).map(drop)),
            2 => return require(product.buffered(1, &[(bytes, buffer)])?).and(product.count()).and(product.write(OFFSETS)),
            3 => ((3, false), ENTRIES),
            4 => ((3, false), [false, true, false]),
            5 => ((4, true), VALUES),
            _ => return Err(Failure::InvalidValue),
        };
        product.call.on_device(buffer, BUFFER_BYTES).and(advance(c, product.choice, step, None)).and_then(|_| product.write(arrays))
    }
}

unsafe fn sum(terms: [(Complex64, Matrix); 2]) -> Rows {
    let scaled = |(factor, a): (_, Matrix)| {
        unsafe { a.rows(0) }
            .into_iter()
            .map(move |row| row.into_iter().map(move |(j, value)| (j, a.kind.times(factor, value))))
    };
    scaled(terms[0]).zip(scaled(terms[1])).map(|(one, other)| merged(one.chain(other))).collect()
}

/// Each term is its description, its entries, its offsets and its columns.
unsafe fn count_sum(
    call: Call,
    [m, n]: [c_int; 2],
    terms: [(Handle, c_int, usize, usize); 2],
    offsets: usize,
    entries: *mut c_int,
) -> Outcome {
    // The columns stand in for values, which are as long.
    let [a, b] = terms.map(|(of, count, offsets, columns)| {
        ensure_opaque(of, "description")
            .and(narrow(S, [m, n, count], [offsets, columns, columns])?.checked(call))
    });
    let (a, b, c) = (a?, b?, narrow(S, [m, n, 0], [offsets, 0, 0])?);
    call.on_device(offsets, (m as usize + 1) * size_of::<c_int>()).and(call.wait())?;
    // rocSPARSE launches a wavefront for each row.
    if !can_launch(call, m as usize * warp_of(&CONFIG.architecture)) {
        return unsafe { deliver(entries, 0) };
    }
    unsafe {
        let rows = sum([a, b].map(|term| (Complex64::ONE, term)));
        c.store(&rows, OFFSETS, 0.0);
        deliver(entries, rows.iter().map(Vec::len).sum::<usize>() as c_int)
    }
}

macro_rules! sums {
    ($library:ident $name:literal ($($extra:ident: $type:ty)?) |$call:ident, $fill:pat_param| $body:expr) => {
        typed!($library all $name => { |of| (
            handle: Handle, m: c_int, n: c_int,
            alpha: usize, of_a: Handle, in_a: c_int, a_values: usize, a_offsets: usize, a_columns: usize,
            beta: usize, of_b: Handle, in_b: c_int, b_values: usize, b_offsets: usize, b_columns: usize,
            of_c: Handle, c_values: usize, c_offsets: usize, c_columns: usize, $($extra: $type)?
        ) {
            let $call = Call::new("sparse", of, handle)?;
            [of_a, of_b, of_c].into_iter().try_for_each(|of| ensure_opaque(of, "description"))?;
            let a = narrow(of.1, [m, n, in_a], [a_offsets, a_columns, a_values])?.checked($call)?;
            let b = narrow(of.1, [m, n, in_b], [b_offsets, b_columns, b_values])?.checked($call)?;
            let [alpha, beta] = $call.coefficients([alpha, beta])?;
            let c = Matrix { arrays: [c_offsets, c_columns, c_values], ..a };
            let is_launched = can_launch($call, m as usize * warp_of(&CONFIG.architecture));
            let $fill = || match is_launched {
                true => c.checked($call).and_then(|c| $call.queue(move || c.store(&sum([(alpha, a), (beta, b)]), ENTRIES, $call.error))),
                false => Ok(()),
            };
            $body
        }});
    };
}

sums!(cusparse "csrgeam2_bufferSizeExt" (bytes: *mut usize) |call, _| deliver(bytes, BUFFER_BYTES));
sums!(cusparse "csrgeam2" (buffer: usize) |call, fill| call.on_device(buffer, BUFFER_BYTES).and_then(|()| fill()));
sums!(rocsparse "csrgeam" () |call, fill| fill());

/// `options` are the action and the base.
fn transpose(
    call: Call,
    [m, n, entries]: [c_int; 3],
    [from, to]: [[usize; 3]; 2],
    options: [c_int; 2],
    buffer: usize,
) -> Outcome {
    require(options == [1, 0]).and(call.on_device(buffer, BUFFER_BYTES))?;
    let (a, t) = (
        narrow(call.kind, [m, n, entries], from)?.checked(call)?,
        narrow(call.kind, [n, m, entries], to)?.checked(call)?,
    );
    call.queue(move || unsafe { t.store(&a.rows(1), ALL, call.error) })
}

export! {
    fn cusparseXcsrgeam2Nnz(
        handle: Handle, m: c_int, n: c_int, of_a: Handle, in_a: c_int, a_offsets: usize, a_columns: usize,
        of_b: Handle, in_b: c_int, b_offsets: usize, b_columns: usize, of_c: Handle, c_offsets: usize, entries: *mut c_int, buffer: usize,
    ) {
        let call = Call::new("sparse", (Maker::Nvidia, S), handle)?;
        ensure_opaque(of_c, "description").and(call.on_device(buffer, BUFFER_BYTES))?;
        count_sum(call, [m, n], [(of_a, in_a, a_offsets, a_columns), (of_b, in_b, b_offsets, b_columns)], c_offsets, entries)
    }
    fn rocsparse_csrgeam_nnz(
        handle: Handle, m: c_int, n: c_int, of_a: Handle, in_a: c_int, a_offsets: usize, a_columns: usize,
        of_b: Handle, in_b: c_int, b_offsets: usize, b_columns: usize, of_c: Handle, c_offsets: usize, entries: *mut c_int,
    ) {
        let call = ensure_opaque(of_c, "description").and(Call::new("sparse", (Maker::Amd, S), handle))?;
        count_sum(call, [m, n], [(of_a, in_a, a_offsets, a_columns), (of_b, in_b, b_offsets, b_columns)], c_offsets, entries)
    }

    fn cusparseCsr2cscEx2_bufferSize(
        _handle: Handle, _m: c_int, _n: c_int, _entries: c_int, _values: usize, _offsets: usize, _columns: usize,
        _new_values: usize, _new_offsets: usize, _new_columns: usize, _scalar: c_int, _action: c_int, _base: c_int, _algorithm: c_int, bytes: *mut usize,
    ) {
        deliver(bytes, BUFFER_BYTES)
    }
    fn cusparseCsr2cscEx2(
        handle: Handle, m: c_int, n: c_int, entries: c_int, values: usize, offsets: usize, columns: usize,
        new_values: usize, new_offsets: usize, new_columns: usize, scalar: c_int, action: c_int, base: c_int, algorithm: c_int, buffer: usize,
    ) {
        let call = require(algorithm == 1).and(Call::new("sparse", (Maker::Nvidia, kind(Maker::Nvidia, scalar)?), handle))?;
        transpose(call, [m, n, entries], [[offsets, columns, values], [new_offsets, new_columns, new_values]], [action, base], buffer)
    }
    fn rocsparse_csr2csc_buffer_size(_handle: Handle, _m: c_int, _n: c_int, _entries: c_int, _offsets: usize, _columns: usize, _action: c_int, bytes: *mut usize) {
        deliver(bytes, BUFFER_BYTES)
    }
}

typed!(rocsparse all "csr2csc" => { |of| (
    handle: Handle, m: c_int, n: c_int, entries: c_int, values: usize, offsets: usize, columns: usize,
    new_values: usize, new_columns: usize, new_offsets: usize, action: c_int, base: c_int, buffer: usize,
) {
    let arrays = [[offsets, columns, values], [new_offsets, new_columns, new_values]];
    transpose(Call::new("sparse", of, handle)?, [m, n, entries], arrays, [action, base], buffer)
}});
