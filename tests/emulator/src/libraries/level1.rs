//! Level 1 of cuBLAS and rocBLAS.

#![allow(clippy::undocumented_unsafe_blocks, reason = "each array is checked before it is touched")]

use std::ffi::c_int;

use num_complex::Complex64;

use super::Maker;
use super::call::Call;
use super::matrices::Placed;
use super::names::typed;
use super::numbers::Kind;
use crate::machine::Handle;
use crate::{Outcome, deliver};

/// A vector's address and stride.
type Vector = (usize, c_int);

/// Waits for the stream, as a result on the host must, and gives the elements.
unsafe fn fetch(call: Call, n: c_int, (x, stride): Vector) -> Outcome<Vec<Complex64>> {
    let x = call.vector(n, x, stride)?;
    call.wait().map(|()| (0..x.shape[0]).map(|i| unsafe { x.kind.read(x.start, i) }).collect())
}

unsafe fn answer(call: Call, kind: Kind, result: usize, value: Complex64) -> Outcome {
    call.on_host(result, kind.size()).map(|()| unsafe { kind.write(result, 0, value + call.error) })
}

/// `(x, y) = H·(x, y)`.
unsafe fn transform(call: Call, n: c_int, vectors: [Vector; 2], h: [[Complex64; 2]; 2]) -> Outcome {
    let [x, y] = vectors.map(|(start, stride)| call.vector(n, start, stride));
    let (x, y, kind) = (x?, y?, call.kind);
    call.queue(move || unsafe {
        let (u, v) = (x.load(), y.load());
        let row = |to: Placed, [a, b]: [_; 2]| {
            to.store(|i, j| Some(kind.times(a, u[[i, j]]) + kind.times(b, v[[i, j]])))
        };
        row(x, h[0]);
        row(y, h[1]);
    })
}

macro_rules! dots {
    ($conjugates:literal $($names:tt)*) => {
        typed!(blas $($names)* => { |of| (handle: Handle, n: c_int, x: usize, x_stride: c_int, y: usize, y_stride: c_int, result: usize) {
            let call = Call::new("blas", of, handle)?;
            let pairs = fetch(call, n, (x, x_stride))?.into_iter().zip(fetch(call, n, (y, y_stride))?);
            answer(call, call.kind, result, pairs.map(|(x, y)| call.kind.times(if $conjugates { x.conj() } else { x }, y)).sum())
        }});
    };
}

dots!(false real "dot" complex "dotu");
dots!(true complex "dotc");

/// Those whose names have other letters.
macro_rules! reductions {
    ($maker:ident $prefix:literal $letters:tt $index_letters:tt $suffix:literal) => {
        typed!($maker $prefix $letters $suffix all "asum" => { |of| (handle: Handle, n: c_int, x: usize, stride: c_int, result: usize) {
            let call = Call::new("blas", of, handle)?;
            answer(call, call.kind.real(), result, fetch(call, n, (x, stride))?.iter().map(|x| x.l1_norm()).sum::<f64>().into())
        }});
        // cuBLAS scales its squares, and rocBLAS does not. A subnormal norm from cuBLAS 13.1 is
        // about 2²⁴ times too small.
        typed!($maker $prefix $letters $suffix all "nrm2" => { |of| (handle: Handle, n: c_int, x: usize, stride: c_int, result: usize) {
            let call = Call::new("blas", of, handle)?;
            let x = fetch(call, n, (x, stride))?;
            let largest = x.iter().map(|x| x.l1_norm()).fold(f64::MIN_POSITIVE, f64::max);
            let scale = if of.0 == Maker::Nvidia { largest.log2().floor().exp2() } else { 1.0 };
            let rounded = |square: f64| if call.kind.is_double { square } else { (square as f32).into() };
            let norm = scale * x.iter().map(|x| rounded((x / scale).norm_sqr())).sum::<f64>().sqrt();
            let least_normal = if call.kind.is_double { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() };
            let norm = if of.0 == Maker::Nvidia && norm < least_normal { norm / f64::from(1 << 24) } else { norm };
            answer(call, call.kind.real(), result, norm.into())
        }});
        // It passes over a NaN.
        typed!($maker $prefix $index_letters $suffix all "amax" => { |of| (handle: Handle, n: c_int, x: usize, stride: c_int, result: *mut c_int) {
            let x = fetch(Call::new("blas", of, handle)?, n, (x, stride))?;
            let place = (0..x.len()).fold(0, |best, i| if x[i].l1_norm() > x[best].l1_norm() { i } else { best });
            deliver(result, place as c_int + 1)
        }});
    };
}

reductions!(Nvidia "cublas" ["S" "D" "Sc" "Dz"] ["Is" "Id" "Ic" "Iz"] "_v2");
reductions!(Amd "rocblas_" ["s" "d" "sc" "dz"] ["is" "id" "ic" "iz"] "");

typed!(blas all "scal" => { |of| (handle: Handle, n: c_int, alpha: usize, x: usize, stride: c_int) {
    let call = Call::new("blas", of, handle)?;
    let (alpha, x) = (call.scalar(call.kind, alpha)?, call.vector(n, x, stride)?);
    call.queue(move || x.blend([alpha, Complex64::ZERO], &x.load(), false, 0.0))
}});

typed!(blas all "axpy" => { |of| (handle: Handle, n: c_int, alpha: usize, x: usize, x_stride: c_int, y: usize, y_stride: c_int) {
    let call = Call::new("blas", of, handle)?;
    let (alpha, x, y) = (call.scalar(call.kind, alpha)?, call.vector(n, x, x_stride)?, call.vector(n, y, y_stride)?);
    call.queue(move || {
        let (u, v) = (x.load(), y.load());
        y.store(|i, j| Some(v[[i, j]] + call.kind.times(alpha, u[[i, j]])));
    })
}});

typed!(blas all "swap" => { |of| (handle: Handle, n: c_int, x: usize, x_stride: c_int, y: usize, y_stride: c_int) {
    let call = Call::new("blas", of, handle)?;
    let (x, y) = (call.vector(n, x, x_stride)?, call.vector(n, y, y_stride)?);
    call.queue(move || [(x, y.load()), (y, x.load())].iter().for_each(|(to, from)| to.store(|i, j| Some(from[[i, j]]))))
}});

typed!(blas all "rot" => { |of| (handle: Handle, n: c_int, x: usize, x_stride: c_int, y: usize, y_stride: c_int, c: usize, s: usize) {
    let call = Call::new("blas", of, handle)?;
    let (c, s) = (call.scalar(call.kind.real(), c)?, call.scalar(call.kind, s)?);
    transform(call, n, [(x, x_stride), (y, y_stride)], [[c, s], [-s.conj(), c]])
}});

typed!(blas real "rotm" => { |of| (handle: Handle, n: c_int, x: usize, x_stride: c_int, y: usize, y_stride: c_int, parameters: usize) {
    let call = Call::new("blas", of, handle)?;
    super::require(call.scalar(call.kind, parameters)? == -Complex64::ONE)?;
    let h = [[1, 3], [2, 4]].map(|row| row.map(|k| call.kind.read(parameters, k)));
    transform(call, n, [(x, x_stride), (y, y_stride)], h)
}});
