//! cuDSS. Its factors are dense, so it declines all but small matrices.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::{Mutex, MutexGuard};

use num_complex::Complex64;

use super::super::{Session, textbook};
use super::{
    Call, Maker, Matrix, Object, Placed, Values, add, destroy, ensure_opaque, kind, require,
    with_object,
};
use crate::machine::Handle;
use crate::{Failure, Outcome, deliver, export};

const MOST_ROWS: usize = 200;
const GENERAL: c_int = 0;

/// What a matrix's descriptor, a configuration or a solver's data holds beyond its [`Object`].
#[derive(Clone, Default)]
struct State {
    matrix_type: c_int,
    solve_mode: c_int,
    /// The descriptor that has been analysed.
    analysed: Option<Handle>,
    /// The matrix as it was when it was factorised.
    factorised: Option<Values>,
    /// It stays until it is reset.
    info: c_int,
}

fn states() -> MutexGuard<'static, BTreeMap<Handle, State>> {
    static STATES: Mutex<BTreeMap<Handle, State>> = Mutex::new(BTreeMap::new());
    STATES.lock().unwrap()
}

fn with_state<R>(handle: Handle, call: impl FnOnce(&mut State) -> R) -> Outcome<R> {
    states().get_mut(&handle).map(call).ok_or(Failure::InvalidHandle)
}

fn create(object: Object, state: State) -> Handle {
    let handle = add(object);
    states().insert(handle, state);
    handle
}

fn destroy_opaque(handle: Handle, name: &str) -> Outcome {
    ensure_opaque(handle, name)?;
    states().remove(&handle);
    destroy!(Opaque, handle)
}

/// The matrix that cuDSS would see, which for a symmetric type is made from one triangle.
unsafe fn dense(a: Matrix, matrix_type: c_int) -> Values {
    let mut dense = Values::new(a.kind, [a.sizes[0]; 2], |_, _| Complex64::ZERO);
    for (i, row) in unsafe { a.rows(0) }.into_iter().enumerate() {
        for (j, value) in row.into_iter().filter(|entry| matrix_type == GENERAL || entry.0 <= i) {
            if matrix_type != GENERAL {
                dense[[j, i]] = if matrix_type % 2 == 0 { value.conj() } else { value };
            }
            dense[[i, j]] = value;
        }
    }
    dense
}

/// The first pivot that fails, from 1, or else 0.
fn failed_pivot(mut a: Values, matrix_type: c_int) -> usize {
    if matrix_type >= 3 {
        return textbook::cholesky(&mut a);
    }
    textbook::lu(&mut a);
    (0..a.shape[0]).position(|k| a[[k, k]] == Complex64::ZERO).map_or(0, |k| k + 1)
}

fn solved(mut a: Values, mut b: Values) -> Values {
    for (k, row) in textbook::lu(&mut a).into_iter().enumerate() {
        (b[[k, 0]], b[[row - 1, 0]]) = (b[[row - 1, 0]], b[[k, 0]]);
    }
    a.solve(true, a.triangle(false, true).solve(false, b))
}

fn execute(
    handle: Handle,
    phase: c_int,
    [config, data]: [Handle; 2],
    operands: [Handle; 3],
) -> Outcome {
    ensure_opaque(config, "config").and(ensure_opaque(data, "data"))?;
    let a = Matrix::of(operands[0])?;
    let call = Call::new("dss", (Maker::Nvidia, a.kind), handle)?;
    let (a, matrix_type) = (a.checked(call)?, with_state(operands[0], |state| state.matrix_type)?);
    let vector = |handle: Handle| {
        let placed: Placed = with_object!(Dense, handle, |dense| dense.0)?;
        require(placed.kind == a.kind && placed.shape == [a.sizes[0], 1])?;
        call.on_device(placed.start, placed.bytes()).map(|()| placed)
    };
    let (x, b, state) =
        (vector(operands[1])?, vector(operands[2])?, with_state(data, |state| state.clone())?);
    require(x.start != b.start && (phase == 3 || state.analysed == Some(operands[0])))?;
    match phase {
        3 if a.sizes[0] > MOST_ROWS => Err(Failure::NotSupported),
        3 => call.wait().and(with_state(data, |state| state.analysed = Some(operands[0]))),
        4 => {
            call.wait()?;
            let values = unsafe { dense(a, matrix_type) };
            let failed = failed_pivot(values.clone(), matrix_type) as c_int;
            with_state(data, |state| {
                state.info = state.info.max(failed);
                state.factorised = (failed == 0).then_some(values);
            })
        }
        0x3f0 => {
            let mode = with_state(config, |state| state.solve_mode)?;
            let values = state.factorised.ok_or(Failure::InvalidValue)?.form(mode as usize);
            call.queue(move || unsafe {
                let found = solved(values, b.load());
                x.store(|i, j| Some(found[[i, j]] + call.error));
            })
        }
        _ => Err(Failure::InvalidValue),
    }
}

unsafe fn report<V>(place: *mut u8, bytes: usize, value: V) -> Outcome {
    require(bytes == size_of::<V>()).and_then(|()| unsafe { deliver(place.cast(), value) })
}

export! {
    fn cudssConfigCreate(config: *mut Handle) { deliver(config, create(Object::Opaque("config"), State::default())) }
    #[spared] fn cudssConfigDestroy(config: Handle) { destroy_opaque(config, "config") }
    fn cudssConfigSet(config: Handle, parameter: c_int, value: *const c_int, bytes: usize) {
        ensure_opaque(config, "config").and(require(bytes == size_of::<c_int>()))?;
        match (parameter, *value) {
            (4, mode @ 0..=2) => with_state(config, |state| state.solve_mode = mode),
            (24, 0 | 1) => Ok(()),
            _ => Err(Failure::InvalidValue),
        }
    }

    fn cudssDataCreate(handle: Handle, data: *mut Handle) {
        Session::ready(handle, "cudss").and_then(|_| deliver(data, create(Object::Opaque("data"), State::default())))
    }
    #[spared] fn cudssDataDestroy(handle: Handle, data: Handle) { Session::ready(handle, "cudss").and_then(|_| destroy_opaque(data, "data")) }
    fn cudssDataSet(handle: Handle, data: Handle, parameter: c_int, value: *const c_int, bytes: usize) {
        Session::ready(handle, "cudss").and(require(parameter == 0 && bytes == size_of::<c_int>()))?;
        with_state(data, |state| state.info = *value)
    }
    fn cudssDataGet(handle: Handle, data: Handle, parameter: c_int, value: *mut u8, bytes: usize, written: *mut usize) {
        let (state, _) = (with_state(data, |state| state.clone())?, Session::ready(handle, "cudss")?);
        let n = Matrix::of(state.analysed.ok_or(Failure::InvalidValue)?)?.sizes[0] as i64;
        deliver(written, bytes)?;
        match parameter {
            0 => report(value, bytes, state.info),
            1 => report(value, bytes, n * n),
            2 => report(value, bytes, 0i32),
            26 => report(value, bytes, 2 * n.pow(3) / 3),
            _ => Err(Failure::InvalidValue),
        }
    }

    fn cudssMatrixCreateCsr(
        matrix: *mut Handle, rows: i64, cols: i64, entries: i64, offsets: usize, ends: usize, columns: usize, values: usize,
        offset_type: c_int, index_type: c_int, scalar: c_int, matrix_type: c_int, view: c_int, base: c_int,
    ) {
        let kind = kind(Maker::Nvidia, scalar)?;
        let types = if kind.is_complex { &[0, 1, 2, 4][..] } else { &[0, 1, 3] };
        require(rows == cols && ends == 0 && [offset_type, index_type, view, base] == [10, 10, 0, 0] && types.contains(&matrix_type))?;
        let described = Matrix::new([rows, cols, entries], [offsets, columns, values], size_of::<i32>(), kind)?;
        deliver(matrix, create(Object::Matrix(described), State { matrix_type, ..State::default() }))
    }
    fn cudssMatrixCreateDn(matrix: *mut Handle, rows: i64, cols: i64, stride: i64, values: usize, scalar: c_int, layout: c_int) {
        require(cols == 1 && stride >= rows && layout == 0)?;
        deliver(matrix, add(Object::Dense((Placed::column(kind(Maker::Nvidia, scalar)?, values, rows as usize), false))))
    }
    #[spared] fn cudssMatrixDestroy(matrix: Handle) {
        states().remove(&matrix);
        destroy!(Matrix, matrix).or_else(|_| destroy!(Dense, matrix))
    }

    fn cudssExecute(handle: Handle, phase: c_int, config: Handle, data: Handle, a: Handle, x: Handle, b: Handle) {
        execute(handle, phase, [config, data], [a, x, b])
    }
}
