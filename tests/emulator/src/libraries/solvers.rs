//! cuSOLVER and rocSOLVER.

#![allow(clippy::undocumented_unsafe_blocks, reason = "each array is checked before it is touched")]

use std::ffi::{c_int, c_schar};
use std::ptr::with_exposed_provenance_mut;

use super::call::Call;
use super::matrices::{Placed, Values};
use super::names::typed;
use super::{BUFFER_BYTES, Maker, kind, require, tensile, textbook};
use crate::config::{CONFIG, warp_of};
use crate::machine::Handle;
use crate::{Outcome, deliver, export};

/// A call with its matrix, and the place for its `info` if it has one.
#[derive(Clone, Copy)]
struct Task {
    call: Call,
    a: Placed,
    info: Option<usize>,
}

impl Task {
    fn new(
        call: Call,
        shape: [c_int; 2],
        (a, stride): (usize, c_int),
        info: Option<usize>,
    ) -> Outcome<Self> {
        tensile::load(call);
        info.map_or(Ok(()), |info| call.on_device(info, size_of::<c_int>()))?;
        Ok(Self { call, a: call.matrix(shape, a, stride)?, info })
    }

    /// cuSOLVER's workspace, whose length is in elements.
    fn with_work(self, work: usize, len: c_int) -> Outcome<Self> {
        require(len as usize == BUFFER_BYTES)
            .and(self.call.on_device(work, BUFFER_BYTES * self.call.kind.size()))
            .map(|()| self)
    }

    /// rocSOLVER's small kernels give a wrong result, before the version that `mends` them, if they
    /// have more `threads` than a wavefront.
    fn racing(self, threads: c_int, mends: (i32, i32)) -> Self {
        let races = CONFIG.rocm() < mends && threads as usize > warp_of(&CONFIG.architecture);
        Self {
            call: Call { error: self.call.error + f64::from(u8::from(races)), ..self.call },
            ..self
        }
    }

    fn reals(self, start: usize) -> Outcome<Placed> {
        Call { kind: self.call.kind.real(), ..self.call }.vector(self.a.shape[1] as c_int, start, 1)
    }

    /// Queues work on the matrix, which gives the `info`.
    fn run(self, work: impl FnOnce(&mut Values) -> usize + Send + 'static) -> Outcome {
        self.call.queue(move || unsafe {
            let mut a = self.a.load();
            let info = work(&mut a) as c_int;
            self.a.store(|i, j| Some(a[[i, j]] + self.call.error));
            self.info
                .into_iter()
                .for_each(|place| with_exposed_provenance_mut::<c_int>(place).write(info));
        })
    }

    fn lu(self, pivots: usize) -> Outcome {
        self.call.on_device(pivots, self.a.shape[0] * size_of::<c_int>())?;
        self.run(move |a| {
            for (k, pivot) in textbook::lu(a).into_iter().enumerate() {
                unsafe {
                    with_exposed_provenance_mut::<c_int>(pivots).add(k).write(pivot as c_int)
                };
            }
            (0..a.shape[0]).find(|&k| a[[k, k]].l1_norm() == 0.0).map_or(0, |k| k + 1)
        })
    }

    fn cholesky(self, triangle: c_int) -> Outcome {
        require(!self.call.is_upper(triangle)?)?;
        self.run(textbook::cholesky)
    }

    fn reflections(self, taus: usize) -> Outcome {
        let taus = self.call.vector(self.a.shape[0].min(self.a.shape[1]) as c_int, taus, 1)?;
        self.run(move |a| {
            let found = textbook::reflections(a);
            unsafe { taus.store(|k, _| Some(found[k])) };
            0
        })
    }

    fn basis(self, count: c_int, taus: usize) -> Outcome {
        let ([m, n], taus) = (self.a.shape, self.call.vector(count, taus, 1)?);
        require(m >= n && n == count as usize)?;
        self.run(move |a| {
            let taus = unsafe { taus.load() };
            *a = textbook::basis(a, &(0..n).map(|k| taus[[k, 0]]).collect::<Vec<_>>());
            0
        })
    }

    fn inverse(self, triangle: c_int, diagonal: c_int) -> Outcome {
        let (is_upper, is_unit) = (self.call.is_upper(triangle)?, self.call.is_unit(diagonal)?);
        self.run(move |a| {
            *a = a.triangle(is_upper, is_unit).solve(is_upper, Values::identity(a.kind, a.shape));
            0
        })
    }

    /// `codes` are the library's for no vectors and for the thin ones.
    fn svd(
        self,
        (jobs, codes): ([c_int; 2], [c_int; 2]),
        values: usize,
        [u, vh]: [(usize, c_int); 2],
    ) -> Outcome {
        let ([m, n], values) = (self.a.shape.map(|size| size as c_int), self.reals(values)?);
        require(m >= n && jobs[0] == jobs[1] && codes.contains(&jobs[0]) && u.1 >= m && vh.1 >= n)?;
        let vectors = match jobs[0] == codes[1] {
            true => {
                vec![self.call.matrix([m, n], u.0, u.1)?, self.call.matrix([n, n], vh.0, vh.1)?]
            }
            false => Vec::new(),
        };
        self.run(move |a| unsafe {
            let (u, found, v) = textbook::svd(a.clone());
            values.store(|k, _| Some(found[k].into()));
            vectors
                .iter()
                .zip([u, v.form(2)])
                .for_each(|(to, from)| to.store(|i, j| Some(from[[i, j]])));
            0
        })
    }

    fn eigen(self, (job, codes): (c_int, [c_int; 2]), triangle: c_int, values: usize) -> Outcome {
        require(codes.contains(&job) && !self.call.is_upper(triangle)?)?;
        let values = self.reals(values)?;
        self.run(move |a| {
            let (found, vectors) = textbook::eigen(a);
            unsafe { values.store(|k, _| Some(found[k].into())) };
            if job == codes[1] {
                *a = vectors;
            }
            0
        })
    }
}

/// Shortens the start of each routine.
macro_rules! task {
    ($of:ident, $handle:ident, $($rest:expr),*) => {
        Task::new(Call::new("solver", $of, $handle)?, $($rest),*)?
    };
}

macro_rules! measures {
    ($($real:literal $complex:literal ($($argument:ident: $type:ty),*);)*) => {$(
        typed!(Nvidia "cusolverDn" ["S" "D" "C" "Z"] "_bufferSize" real $real complex $complex => { |of| (handle: Handle, $($argument: $type,)* len: *mut c_int) {
            Call::new("solver", of, handle).and(deliver(len, BUFFER_BYTES as c_int))
        }});
    )*};
}

measures! {
    "getrf" "getrf" (_m: c_int, _n: c_int, _a: usize, _lda: c_int);
    "potrf" "potrf" (_triangle: c_int, _n: c_int, _a: usize, _lda: c_int);
    "geqrf" "geqrf" (_m: c_int, _n: c_int, _a: usize, _lda: c_int);
    "orgqr" "ungqr" (_m: c_int, _n: c_int, _k: c_int, _a: usize, _lda: c_int, _taus: usize);
    "gesvd" "gesvd" (_m: c_int, _n: c_int);
    "syevd" "heevd" (_job: c_int, _triangle: c_int, _n: c_int, _a: usize, _lda: c_int, _values: usize);
}

typed!(cusolver all "getrf" => { |of| (handle: Handle, m: c_int, n: c_int, a: usize, lda: c_int, work: usize, pivots: usize, info: usize) {
    task!(of, handle, [m, n], (a, lda), Some(info)).with_work(work, BUFFER_BYTES as c_int)?.lu(pivots)
}});
typed!(cusolver all "potrf" => { |of| (handle: Handle, triangle: c_int, n: c_int, a: usize, lda: c_int, work: usize, len: c_int, info: usize) {
    task!(of, handle, [n, n], (a, lda), Some(info)).with_work(work, len)?.cholesky(triangle)
}});
typed!(cusolver all "geqrf" => { |of| (handle: Handle, m: c_int, n: c_int, a: usize, lda: c_int, taus: usize, work: usize, len: c_int, info: usize) {
    task!(of, handle, [m, n], (a, lda), Some(info)).with_work(work, len)?.reflections(taus)
}});
typed!(cusolver real "orgqr" complex "ungqr" => { |of| (
    handle: Handle, m: c_int, n: c_int, k: c_int, a: usize, lda: c_int, taus: usize, work: usize, len: c_int, info: usize,
) {
    task!(of, handle, [m, n], (a, lda), Some(info)).with_work(work, len)?.basis(k, taus)
}});
typed!(cusolver all "gesvd" => { |of| (
    handle: Handle, left: c_schar, right: c_schar, m: c_int, n: c_int, a: usize, lda: c_int, values: usize, u: usize, ldu: c_int,
    vh: usize, ldvh: c_int, work: usize, len: c_int, unconverged: usize, info: usize,
) {
    let task = task!(of, handle, [m, n], (a, lda), Some(info)).with_work(work, len)?;
    task.reals(unconverged)?;
    task.svd(([left, right].map(c_int::from), [b'N', b'S'].map(c_int::from)), values, [(u, ldu), (vh, ldvh)])
}});
typed!(cusolver real "syevd" complex "heevd" => { |of| (
    handle: Handle, job: c_int, triangle: c_int, n: c_int, a: usize, lda: c_int, values: usize, work: usize, len: c_int, info: usize,
) {
    task!(of, handle, [n, n], (a, lda), Some(info)).with_work(work, len)?.eigen((job, [0, 1]), triangle, values)
}});

export! {
    // It counts elements on the device, as some real versions do.
    fn cusolverDnXtrtri_bufferSize(
        _handle: Handle, _triangle: c_int, _diagonal: c_int, _n: i64, _scalar: c_int, _a: usize, _lda: i64,
        device_bytes: *mut usize, host_bytes: *mut usize,
    ) {
        deliver(device_bytes, BUFFER_BYTES).and(deliver(host_bytes, BUFFER_BYTES))
    }
    fn cusolverDnXtrtri(
        handle: Handle, triangle: c_int, diagonal: c_int, n: i64, scalar: c_int, a: usize, lda: i64,
        on_device: usize, _device_bytes: usize, on_host: usize, host_bytes: usize, info: usize,
    ) {
        let of = (Maker::Nvidia, kind(Maker::Nvidia, scalar)?);
        let task = task!(of, handle, [n as c_int; 2], (a, lda as c_int), Some(info)).with_work(on_device, host_bytes as c_int)?;
        task.call.on_host(on_host, 16).and_then(|()| task.inverse(triangle, diagonal))
    }
}

typed!(rocsolver all "getrf" => { |of| (handle: Handle, m: c_int, n: c_int, a: usize, lda: c_int, pivots: usize, info: usize) {
    // The small kernel has a thread for each row. It takes wide matrices, and the last 32 rows of
    // others.
    task!(of, handle, [m, n], (a, lda), Some(info)).racing(if m < n && n <= 60 { m } else { m.min(32) }, (7, 12)).lu(pivots)
}});
typed!(rocsolver all "potrf" => { |of| (handle: Handle, triangle: c_int, n: c_int, a: usize, lda: c_int, info: usize) {
    // A thread for each element below the diagonal divides it by the pivot, which the first thread
    // overwrites.
    task!(of, handle, [n, n], (a, lda), Some(info)).racing(n - 1, (7, 13)).cholesky(triangle)
}});
typed!(rocsolver all "geqrf" => { |of| (handle: Handle, m: c_int, n: c_int, a: usize, lda: c_int, taus: usize) {
    task!(of, handle, [m, n], (a, lda), None).reflections(taus)
}});
typed!(rocsolver real "orgqr" complex "ungqr" => { |of| (handle: Handle, m: c_int, n: c_int, k: c_int, a: usize, lda: c_int, taus: usize) {
    task!(of, handle, [m, n], (a, lda), None).basis(k, taus)
}});
typed!(rocsolver all "trtri" => { |of| (handle: Handle, triangle: c_int, diagonal: c_int, n: c_int, a: usize, lda: c_int, info: usize) {
    task!(of, handle, [n, n], (a, lda), Some(info)).racing(if n < 64 { n } else { 0 }, (7, 14)).inverse(triangle, diagonal)
}});
typed!(rocsolver all "gesvd" => { |of| (
    handle: Handle, left: c_int, right: c_int, m: c_int, n: c_int, a: usize, lda: c_int, values: usize, u: usize, ldu: c_int,
    vh: usize, ldvh: c_int, off_diagonal: usize, mode: c_int, info: usize,
) {
    let task = task!(of, handle, [m, n], (a, lda), Some(info));
    task.reals(off_diagonal).and(require(matches!(mode, 201 | 202)))?;
    task.svd(([left, right], [194, 192]), values, [(u, ldu), (vh, ldvh)])
}});
typed!(rocsolver real "syevd" complex "heevd" => { |of| (
    handle: Handle, job: c_int, triangle: c_int, n: c_int, a: usize, lda: c_int, values: usize, off_diagonal: usize, info: usize,
) {
    let task = task!(of, handle, [n, n], (a, lda), Some(info));
    task.reals(off_diagonal)?;
    task.eigen((job, [213, 211]), triangle, values)
}});
