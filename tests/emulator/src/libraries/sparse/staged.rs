//! The generic routines with dense operands. Each is measured, prepared and then computed.

use std::ffi::c_int;
use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use num_complex::Complex64;

use super::{Dense, Matrix, advance, ensure_opaque, product};
use crate::config::CONFIG;
use crate::control::{Counter, count};
use crate::libraries::call::Call;
use crate::libraries::matrices::{Placed, Values};
use crate::libraries::{BUFFER_BYTES, Maker, kind, require, with_object};
use crate::machine::Handle;
use crate::{Failure, Outcome, deliver, export};

static IS_ODD_CALL: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
pub(super) enum Stage {
    Measure(*mut usize),
    Prepare(usize),
    /// cuSPARSE's solves remember their buffer.
    Compute(Option<usize>),
    /// A product whose descriptor, and no buffer, holds the analysis.
    ComputeWithoutBuffer,
}

/// What all stages share.
pub(super) struct Arguments {
    pub(super) routine: &'static str,
    pub(super) maker: Maker,
    pub(super) handle: Handle,
    /// The two operations, and the algorithm.
    pub(super) codes: [c_int; 3],
    /// A solve has only the first.
    pub(super) coefficients: [usize; 2],
    /// The sparse matrix first.
    pub(super) operands: [Handle; 3],
    pub(super) scalar: c_int,
}

impl Arguments {
    /// Whether the library has this algorithm, for this form.
    fn has_algorithm(&self, form: usize) -> bool {
        match (self.routine, self.maker, self.codes[2]) {
            ("spmv", Maker::Nvidia, 2) | ("spmv", Maker::Amd, 3) => true,
            ("spmv", Maker::Nvidia, 3) | ("spmv", Maker::Amd, 2) | ("spmm", Maker::Nvidia, 12) => {
                form == 0
            }
            ("spmm", Maker::Nvidia, 4 | 6) | ("spmm", Maker::Amd, 1 | 4) => true,
            ("sddmm", _, 0) => form == 0,
            ("spsv" | "spsm", maker, 0) => form < 2 || maker == Maker::Nvidia,
            _ => false,
        }
    }

    pub(super) unsafe fn run(self, stage: Stage) -> Outcome {
        let Self { routine, maker, codes, operands: [matrix, x, y], .. } = self;
        let call = Call::new("sparse", (maker, kind(maker, self.scalar)?), self.handle)?;
        let (a, form, form_x) =
            (Matrix::of(matrix)?.checked(call)?, call.form(codes[0])?, call.form(codes[1])?);
        let dense = |handle| -> Outcome<Placed> {
            let (placed, is_vector): Dense = { with_object!(Dense, handle, |dense| *dense) }?;
            require(is_vector == routine.ends_with('v') && placed.kind == call.kind)?;
            call.on_device(placed.start, placed.bytes()).map(|()| placed)
        };
        let (x, y, is_solve) = (dense(x)?, dense(y)?, routine.starts_with("sps"));
        let turned = |[m, n]: [usize; 2], form| if form == 0 { [m, n] } else { [n, m] };
        let ([m, n], [p, q]) = (turned([a.sizes[0], a.sizes[1]], form), turned(x.shape, form_x));
        let fit = if routine == "sddmm" {
            [p, q, y.shape[1]] == [m, y.shape[0], n]
        } else {
            [m, n, q] == [y.shape[0], p, y.shape[1]]
        };
        require(fit && self.has_algorithm(form) && (form_x == 0 || routine == "spmm"))?;
        // What some version of each is known to need.
        let is_aligned =
            a.arrays.into_iter().chain([x.start, y.start]).all(|start| start.is_multiple_of(16));
        require(maker == Maker::Amd || (is_aligned && m.min(n) > 1))?;
        require(
            routine != "spmm"
                || (x.strides[0] == 1) == (y.strides[0] == 1)
                || [p, q, m].contains(&1),
        )?;
        require(
            !is_solve
                || (x.start != y.start
                    && x.strides[0] + y.strides[0] == 2
                    && !a.attributes.contains(&None)),
        )?;
        let coefficients = unsafe { call.coefficients(self.coefficients)? };

        // A solve's analysis has a copy of the values.
        let copied = if is_solve { a.sizes[2] * call.kind.size() } else { 0 };
        let (choice, bytes) = ((routine, codes), BUFFER_BYTES + copied);
        let seal = |buffer: usize| with_exposed_provenance_mut::<Handle>(buffer + BUFFER_BYTES - 8);
        match stage {
            Stage::Measure(place) => {
                advance(matrix, choice, (1, false), None).and(unsafe { deliver(place, bytes) })
            }
            Stage::Prepare(buffer) => {
                call.on_device(buffer, bytes)
                    .and_then(|()| advance(matrix, choice, (2, false), Some(buffer)))?;
                call.queue(move || unsafe {
                    seal(buffer).write(matrix);
                    let [to, from] =
                        [buffer + BUFFER_BYTES, a.arrays[2]].map(with_exposed_provenance_mut::<u8>);
                    to.copy_from(from, copied);
                })
            }
            Stage::Compute(_) | Stage::ComputeWithoutBuffer => {
                if let Stage::Compute(Some(given)) = stage {
                    require(a.progress.is_some_and(|done| done.buffer == given))?;
                }
                let buffer = advance(matrix, choice, (3, true), None)?;
                let has_buffer = matches!(stage, Stage::Compute(_));
                // As the real ones are known to.
                let reads_y =
                    maker == Maker::Amd && (form > 0 || (routine, codes[2]) == ("spmv", 2));
                // From rocSPARSE 5 on, that algorithm may add a row's parts in any order.
                let may_reorder = (routine, maker, codes[2]) == ("spmm", Maker::Amd, 1);
                let is_backwards =
                    may_reorder && CONFIG.rocm() >= (10, 0) && IS_ODD_CALL.fetch_not(Relaxed);
                call.queue_checked(move || unsafe {
                    if has_buffer && seal(buffer).read() != matrix {
                        return Err("the buffer of an analysis was used for something else".into());
                    }
                    match routine {
                        "sddmm" => sample(call, coefficients, [x, y], a),
                        _ if is_solve => {
                            let analysed = Matrix {
                                arrays: [a.arrays[0], a.arrays[1], buffer + BUFFER_BYTES],
                                ..a
                            };
                            y.blend(
                                [coefficients[0], Complex64::ONE],
                                &solve(analysed, form, x.load()),
                                true,
                                call.error,
                            );
                        }
                        _ => {
                            let mut rows = a.rows(form);
                            rows.iter_mut().filter(|_| is_backwards).for_each(|row| row.reverse());
                            let found = product(a.kind, &rows, &x.load().form(form_x));
                            y.blend(coefficients, &found, reads_y, call.error);
                        }
                    }
                    Ok(())
                })
            }
        }
    }
}

/// It multiplies by `β`, whatever that is.
unsafe fn sample(call: Call, [alpha, beta]: [Complex64; 2], factors: [Placed; 2], c: Matrix) {
    let ([x, y], mut rows, kind) =
        unsafe { (factors.map(|factor| factor.load()), c.rows(0), c.kind) };
    for (i, row) in rows.iter_mut().enumerate() {
        for (j, value) in row {
            let sum = (0..x.shape[1]).map(|k| kind.times(x[[i, k]], y[[k, *j]])).sum();
            *value = kind.times(alpha, sum) + kind.times(beta, *value);
        }
    }
    unsafe { c.store(&rows, [false, false, true], call.error) };
}

unsafe fn solve(a: Matrix, form: usize, mut x: Values) -> Values {
    let (rows, [is_upper, is_unit]) =
        (unsafe { a.rows(form) }, a.attributes.map(|value| value == Some(true)));
    let (n, is_upper) = (rows.len(), is_upper ^ (form > 0));
    for (step, j) in
        (0..n).flat_map(|step| (0..x.shape[1]).map(move |j| (step, j))).collect::<Vec<_>>()
    {
        let i = if is_upper { n - 1 - step } else { step };
        let known = rows[i].iter().filter(|entry| entry.0 != i && (entry.0 > i) == is_upper);
        let sum: Complex64 = known.map(|&(k, value)| value * x[[k, j]]).sum();
        let pivot = rows[i]
            .iter()
            .find(|entry| entry.0 == i && !is_unit)
            .map_or(Complex64::ONE, |entry| entry.1);
        x[[i, j]] = (x[[i, j]] - sum) / pivot;
    }
    x
}

fn numbered(stage: c_int, bytes: *mut usize, buffer: usize) -> Outcome<Stage> {
    require(!bytes.is_null())?;
    let stages = [Stage::Measure(bytes), Stage::Prepare(buffer), Stage::Compute(Some(buffer))];
    stages.get((stage as usize).wrapping_sub(1)).copied().ok_or(Failure::InvalidValue)
}

/// ROCm 7 has deprecated `rocsparse_spmv`.
fn deprecated(stage: Stage) -> Stage {
    if CONFIG.rocm() >= (7, 0) {
        count(Counter::DeprecatedCalls);
    }
    stage
}

/// Each routine's shared arguments in the order of its interface, and then each function with its
/// own.
macro_rules! stages {
    ($($routine:literal $shared:tt => $parts:tt { $($name:ident of $maker:ident $own:tt $stage:expr;)* })*) => {
        $($(stages!(@one $routine $shared $parts $name $maker $own $stage);)*)*
    };
    (
        @one $routine:literal ($($shared:ident: $shared_type:ty),*) ($op:expr, $op_x:expr, $coefficients:expr, $operands:expr)
        $name:ident $maker:ident ($($own:ident: $own_type:ty),*) $stage:expr
    ) => {
        export! {
            fn $name(handle: Handle, $($shared: $shared_type,)* scalar: c_int, algorithm: c_int, $($own: $own_type),*) {
                let (maker, op_x): (_, Option<c_int>) = (Maker::$maker, $op_x);
                let codes = [$op, op_x.unwrap_or(maker.pick(0, 111)), algorithm];
                Arguments { routine: $routine, maker, handle, codes, coefficients: $coefficients, operands: $operands, scalar }.run($stage)
            }
        }
    };
}

stages! {
    "spmv" (op: c_int, alpha: usize, a: Handle, x: Handle, beta: usize, y: Handle) => (op, None, [alpha, beta], [a, x, y]) {
        cusparseSpMV_bufferSize of Nvidia (bytes: *mut usize) Stage::Measure(bytes);
        cusparseSpMV_preprocess of Nvidia (buffer: usize) Stage::Prepare(buffer);
        cusparseSpMV of Nvidia (buffer: usize) Stage::Compute(Some(buffer));
        rocsparse_spmv of Amd (stage: c_int, bytes: *mut usize, buffer: usize) deprecated(numbered(stage, bytes, buffer)?);
    }
    "spmm" (op: c_int, op_x: c_int, alpha: usize, a: Handle, x: Handle, beta: usize, y: Handle) => (op, Some(op_x), [alpha, beta], [a, x, y]) {
        cusparseSpMM_bufferSize of Nvidia (bytes: *mut usize) Stage::Measure(bytes);
        cusparseSpMM_preprocess of Nvidia (buffer: usize) Stage::Prepare(buffer);
        cusparseSpMM of Nvidia (buffer: usize) Stage::Compute(Some(buffer));
        rocsparse_spmm of Amd (stage: c_int, bytes: *mut usize, buffer: usize) numbered(stage, bytes, buffer)?;
    }
    "sddmm" (op_x: c_int, op_y: c_int, alpha: usize, x: Handle, y: Handle, beta: usize, c: Handle) => (op_x, Some(op_y), [alpha, beta], [c, x, y]) {
        cusparseSDDMM_bufferSize of Nvidia (bytes: *mut usize) Stage::Measure(bytes);
        cusparseSDDMM_preprocess of Nvidia (buffer: usize) Stage::Prepare(buffer);
        cusparseSDDMM of Nvidia (buffer: usize) Stage::Compute(Some(buffer));
        rocsparse_sddmm_buffer_size of Amd (bytes: *mut usize) Stage::Measure(bytes);
        rocsparse_sddmm_preprocess of Amd (buffer: usize) Stage::Prepare(buffer);
        rocsparse_sddmm of Amd (buffer: usize) Stage::Compute(Some(buffer));
    }
    "spsv" (op: c_int, alpha: usize, a: Handle, x: Handle, y: Handle) => (op, None, [alpha; 2], [a, x, y]) {
        cusparseSpSV_bufferSize of Nvidia (solve: Handle, bytes: *mut usize) ensure_opaque(solve, "spsv").map(|()| Stage::Measure(bytes))?;
        cusparseSpSV_analysis of Nvidia (solve: Handle, buffer: usize) ensure_opaque(solve, "spsv").map(|()| Stage::Prepare(buffer))?;
        cusparseSpSV_solve of Nvidia (solve: Handle) ensure_opaque(solve, "spsv").map(|()| Stage::Compute(None))?;
        rocsparse_spsv of Amd (stage: c_int, bytes: *mut usize, buffer: usize) numbered(stage, bytes, buffer)?;
    }
    "spsm" (op: c_int, op_x: c_int, alpha: usize, a: Handle, x: Handle, y: Handle) => (op, Some(op_x), [alpha; 2], [a, x, y]) {
        cusparseSpSM_bufferSize of Nvidia (solve: Handle, bytes: *mut usize) ensure_opaque(solve, "spsm").map(|()| Stage::Measure(bytes))?;
        cusparseSpSM_analysis of Nvidia (solve: Handle, buffer: usize) ensure_opaque(solve, "spsm").map(|()| Stage::Prepare(buffer))?;
        cusparseSpSM_solve of Nvidia (solve: Handle) ensure_opaque(solve, "spsm").map(|()| Stage::Compute(None))?;
        rocsparse_spsm of Amd (stage: c_int, bytes: *mut usize, buffer: usize) numbered(stage, bytes, buffer)?;
    }
}
