//! Levels 2 and 3 of cuBLAS and rocBLAS.

#![allow(clippy::undocumented_unsafe_blocks, reason = "each array is checked before it is touched")]

use std::ffi::c_int;

use num_complex::Complex64;

use super::call::Call;
use super::matrices::Placed;
use super::names::typed;
use crate::Outcome;
use crate::machine::Handle;

/// The matrix whose form of that code has the shape, with the form.
fn factor(
    call: Call,
    code: c_int,
    [m, n]: [c_int; 2],
    start: usize,
    stride: c_int,
) -> Outcome<(Placed, usize)> {
    let form = call.form(code)?;
    Ok((call.matrix(if form == 0 { [m, n] } else { [n, m] }, start, stride)?, form))
}

unsafe fn multiply(
    call: Call,
    coefficients: [usize; 2],
    factors: [(Placed, usize); 2],
    c: Placed,
) -> Outcome {
    let coefficients = unsafe { call.coefficients(coefficients)? };
    call.queue(move || unsafe {
        let [a, b] = factors.map(|(factor, form)| factor.load().form(form));
        c.blend(coefficients, &a.times(&b), false, call.error);
    })
}

typed!(blas all "gemv" => { |of| (
    handle: Handle, form: c_int, m: c_int, n: c_int, alpha: usize, a: usize, lda: c_int, x: usize, x_stride: c_int,
    beta: usize, y: usize, y_stride: c_int,
) {
    let call = Call::new("blas", of, handle)?;
    let (a, form) = (call.matrix([m, n], a, lda)?, call.form(form)?);
    let [rows, cols] = if form == 0 { [m, n] } else { [n, m] };
    multiply(call, [alpha, beta], [(a, form), (call.vector(cols, x, x_stride)?, 0)], call.vector(rows, y, y_stride)?)
}});

typed!(blas all "gemm" => { |of| (
    handle: Handle, form_a: c_int, form_b: c_int, m: c_int, n: c_int, k: c_int, alpha: usize, a: usize, lda: c_int,
    b: usize, ldb: c_int, beta: usize, c: usize, ldc: c_int,
) {
    let call = Call::new("blas", of, handle)?;
    super::tensile::load(call);
    let factors = [factor(call, form_a, [m, k], a, lda)?, factor(call, form_b, [k, n], b, ldb)?];
    multiply(call, [alpha, beta], factors, call.matrix([m, n], c, ldc)?)
}});

/// The two libraries name it differently.
macro_rules! batched_gemm {
    ($($name:tt)*) => {
        typed!($($name)* => { |of| (
            handle: Handle, form_a: c_int, form_b: c_int, m: c_int, n: c_int, k: c_int, alpha: usize, a: usize, lda: c_int, a_step: i64,
            b: usize, ldb: c_int, b_step: i64, beta: usize, c: usize, ldc: c_int, c_step: i64, count: c_int,
        ) {
            let call = Call::new("blas", of, handle)?;
            super::tensile::load(call);
            // As rocBLAS does on gfx12 before ROCm 6.4.
            super::require(count <= call.pick(c_int::MAX, 1 << 16))?;
            (0..count as usize).try_for_each(|problem| {
                let [a, b, c] = [(a, a_step), (b, b_step), (c, c_step)].map(|(start, step)| start + problem * step as usize * call.kind.size());
                let factors = [factor(call, form_a, [m, k], a, lda)?, factor(call, form_b, [k, n], b, ldb)?];
                multiply(call, [alpha, beta], factors, call.matrix([m, n], c, ldc)?)
            })
        }});
    };
}

batched_gemm!(Nvidia "cublas" ["S" "D" "C" "Z"] "" all "gemmStridedBatched");
batched_gemm!(rocblas all "gemm_strided_batched");

/// Adds `α·x·y′` for each term, in one triangle if that is given.
unsafe fn update(
    call: Call,
    terms: Vec<(Complex64, Placed, Placed)>,
    conjugates: bool,
    is_upper: Option<bool>,
    a: Placed,
) -> Outcome {
    call.queue(move || unsafe {
        let outer = |(alpha, x, y): &(_, Placed, Placed)| {
            (*alpha, x.load().times(&y.load().form(1 + usize::from(conjugates))))
        };
        let (old, terms): (_, Vec<(Complex64, _)>) = (a.load(), terms.iter().map(outer).collect());
        a.store(|i, j| {
            let sum = old[[i, j]]
                + terms.iter().map(|(alpha, outer)| alpha * outer[[i, j]]).sum::<Complex64>()
                + call.error;
            let is_written = is_upper.is_none_or(|is_upper| i == j || (i < j) == is_upper);
            is_written.then_some(if conjugates && is_upper.is_some() && i == j {
                sum.re.into()
            } else {
                sum
            })
        });
    })
}

macro_rules! updates {
    ($conjugates:literal: [$($ger:tt)*] [$($syr:tt)*] [$($syr2:tt)*]) => {
        typed!(blas $($ger)* => { |of| (
            handle: Handle, m: c_int, n: c_int, alpha: usize, x: usize, x_stride: c_int, y: usize, y_stride: c_int, a: usize, lda: c_int,
        ) {
            let call = Call::new("blas", of, handle)?;
            let term = (call.scalar(call.kind, alpha)?, call.vector(m, x, x_stride)?, call.vector(n, y, y_stride)?);
            update(call, vec![term], $conjugates, None, call.matrix([m, n], a, lda)?)
        }});
        typed!(blas $($syr)* => { |of| (handle: Handle, triangle: c_int, n: c_int, alpha: usize, x: usize, stride: c_int, a: usize, lda: c_int) {
            let call = Call::new("blas", of, handle)?;
            let (alpha, x) = (call.scalar(if $conjugates { call.kind.real() } else { call.kind }, alpha)?, call.vector(n, x, stride)?);
            update(call, vec![(alpha, x, x)], $conjugates, Some(call.is_upper(triangle)?), call.matrix([n, n], a, lda)?)
        }});
        typed!(blas $($syr2)* => { |of| (
            handle: Handle, triangle: c_int, n: c_int, alpha: usize, x: usize, x_stride: c_int, y: usize, y_stride: c_int, a: usize, lda: c_int,
        ) {
            let call = Call::new("blas", of, handle)?;
            let (alpha, x, y) = (call.scalar(call.kind, alpha)?, call.vector(n, x, x_stride)?, call.vector(n, y, y_stride)?);
            let terms = vec![(alpha, x, y), (if $conjugates { alpha.conj() } else { alpha }, y, x)];
            update(call, terms, $conjugates, Some(call.is_upper(triangle)?), call.matrix([n, n], a, lda)?)
        }});
    };
}

updates!(false: [real "ger" complex "geru"] [all "syr"] [all "syr2"]);
updates!(true: [complex "gerc"] [complex "her"] [complex "her2"]);

/// `C = α·op(T)·B` or `α·op(T)⁻¹·B`, or with the triangle on the right. The codes are of the
/// triangle, the form and the diagonal.
unsafe fn triangular(
    call: Call,
    (divides, is_right, alpha): (bool, bool, Complex64),
    [triangle, form, diagonal]: [c_int; 3],
    (a, lda): (usize, c_int),
    [b, c]: [Placed; 2],
) -> Outcome {
    let (is_upper, form, is_unit) =
        (call.is_upper(triangle)?, call.form(form)?, call.is_unit(diagonal)?);
    let (a, side) =
        (call.matrix([b.shape[usize::from(is_right)] as c_int; 2], a, lda)?, usize::from(is_right));
    call.queue(move || unsafe {
        let (t, b) =
            (a.load().triangle(is_upper, is_unit).form(form).form(side), b.load().form(side));
        let found =
            if divides { t.solve(is_upper ^ (form > 0) ^ is_right, b) } else { t.times(&b) };
        c.blend([alpha, Complex64::ZERO], &found.form(side), false, call.error);
    })
}

typed!(blas all "trsv" => { |of| (handle: Handle, triangle: c_int, form: c_int, diagonal: c_int, n: c_int, a: usize, lda: c_int, x: usize, stride: c_int) {
    let call = Call::new("blas", of, handle)?;
    triangular(call, (true, false, Complex64::ONE), [triangle, form, diagonal], (a, lda), [call.vector(n, x, stride)?; 2])
}});

typed!(blas all "trsm" => { |of| (
    handle: Handle, side: c_int, triangle: c_int, form: c_int, diagonal: c_int, m: c_int, n: c_int, alpha: usize, a: usize, lda: c_int,
    b: usize, ldb: c_int,
) {
    let call = Call::new("blas", of, handle)?;
    let action = (true, call.is_right(side)?, call.scalar(call.kind, alpha)?);
    triangular(call, action, [triangle, form, diagonal], (a, lda), [call.matrix([m, n], b, ldb)?; 2])
}});

typed!(blas all "trmm" => { |of| (
    handle: Handle, side: c_int, triangle: c_int, form: c_int, diagonal: c_int, m: c_int, n: c_int, alpha: usize, a: usize, lda: c_int,
    b: usize, ldb: c_int, c: usize, ldc: c_int,
) {
    let call = Call::new("blas", of, handle)?;
    let action = (false, call.is_right(side)?, call.scalar(call.kind, alpha)?);
    triangular(call, action, [triangle, form, diagonal], (a, lda), [call.matrix([m, n], b, ldb)?, call.matrix([m, n], c, ldc)?])
}});
