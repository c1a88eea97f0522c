//! Matrices of blocks, and their products with dense operands.

use std::ffi::c_int;

use super::{Matrix, ensure_opaque, narrow, product, set_arrays};
use crate::libraries::call::Call;
use crate::libraries::names::typed;
use crate::libraries::{Maker, Object, add, kind, require};
use crate::machine::Handle;
use crate::{deliver, export};

export! {
    fn rocsparse_create_bsr_descr(
        matrix: *mut Handle, rows: i64, cols: i64, entries: i64, direction: c_int, order: i64, offsets: usize, columns: usize, values: usize,
        offset_type: c_int, column_type: c_int, base: c_int, scalar: c_int,
    ) {
        require(direction == 0 && matches!(offset_type, 2 | 3) && column_type == offset_type && base == 0)?;
        let described = Matrix::new([rows, cols, entries], [offsets, columns, values], 1 << offset_type, kind(Maker::Amd, scalar)?)?;
        deliver(matrix, add(Object::Matrix(described.in_blocks(order as c_int)?)))
    }
    fn rocsparse_bsr_set_pointers(matrix: Handle, offsets: usize, columns: usize, values: usize) { set_arrays(matrix, true, [offsets, columns, values]) }
}

/// Whether the product with one column multiplies `y` by a `β` of zero.
fn reads_y(call: Call, order: c_int) -> bool {
    call.session.maker == Maker::Amd && matches!(order, 5 | 8)
}

macro_rules! products {
    ($library:ident $least_order:literal $($info:ident)?) => {
        typed!($library all "bsrmv" => { |of| (
            handle: Handle, direction: c_int, op: c_int, m: c_int, n: c_int, entries: c_int, alpha: usize, description: Handle,
            values: usize, offsets: usize, columns: usize, order: c_int, $($info: Handle,)? x: usize, beta: usize, y: usize,
        ) {
            let call = ensure_opaque(description, "description").and(Call::new("sparse", of, handle))?;
            $(ensure_opaque($info, "info")?;)?
            require(direction == 0 && call.form(op)? == 0 && order >= $least_order)?;
            let a = narrow(of.1, [m, n, entries], [offsets, columns, values])?.in_blocks(order)?.checked(call)?;
            let (x, y, coefficients) = (call.vector(n * order, x, 1)?, call.vector(m * order, y, 1)?, call.coefficients([alpha, beta])?);
            call.queue(move || y.blend(coefficients, &product(a.kind, &a.rows(0), &x.load()), reads_y(call, order), call.error))
        }});
        typed!($library all "bsrmm" => { |of| (
            handle: Handle, direction: c_int, op: c_int, op_x: c_int, m: c_int, width: c_int, n: c_int, entries: c_int, alpha: usize, description: Handle,
            values: usize, offsets: usize, columns: usize, order: c_int, x: usize, ldx: c_int, beta: usize, y: usize, ldy: c_int,
        ) {
            let call = ensure_opaque(description, "description").and(Call::new("sparse", of, handle))?;
            let form_x = call.form(op_x)?;
            require(direction == 0 && call.form(op)? == 0 && form_x < 2 && order >= $least_order)?;
            let a = narrow(of.1, [m, n, entries], [offsets, columns, values])?.in_blocks(order)?.checked(call)?;
            let x = call.matrix(if form_x == 0 { [n * order, width] } else { [width, n * order] }, x, ldx)?;
            let (y, coefficients) = (call.matrix([m * order, width], y, ldy)?, call.coefficients([alpha, beta])?);
            call.queue(move || y.blend(coefficients, &product(a.kind, &a.rows(0), &x.load().form(form_x)), width == 1 && reads_y(call, order), call.error))
        }});
    };
}

products!(cusparse 2);
products!(rocsparse 1 info);
