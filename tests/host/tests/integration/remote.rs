//! A space whose memory the host cannot address, as a GPU's cannot be.
//!
//! Its addresses are host addresses with a high bit flipped, so any code above the providers that
//! dereferenced one would crash. Its sparse kernels are plain loops.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use krylith::array::{SortKey, Summand};
use krylith::prelude::*;
use krylith::{Element, Error, ErrorKind, SourceIndex};
use krylith_conformance::reference::assert_refused;
use krylith_core::backend::*;

#[derive(Default)]
struct Device {
    live_bytes: AtomicUsize,
    transfers: AtomicUsize,
}

fn flipped<T>(address: *const T) -> *mut T {
    address.cast_mut().map_addr(|address| address ^ 1 << 54)
}

fn layout(bytes: usize) -> std::alloc::Layout {
    std::alloc::Layout::from_size_align(bytes.max(1), 16).unwrap()
}

// SAFETY: allocations come from the host's allocator, and everything happens at once.
unsafe impl Queue for Device {
    fn allocate(&self, bytes: usize) -> Result<*mut u8> {
        if bytes > 1 << 30 {
            return Err(Error::new(ErrorKind::OutOfMemory, "the device is full"));
        }
        self.live_bytes.fetch_add(bytes, Relaxed);
        // SAFETY: the size is not zero.
        Ok(flipped(unsafe { std::alloc::alloc(layout(bytes)) }))
    }

    unsafe fn free(&self, address: *mut u8, bytes: usize) {
        self.live_bytes.fetch_sub(bytes, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { std::alloc::dealloc(flipped(address), layout(bytes)) }
    }

    unsafe fn zero(&self, address: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { flipped(address).write_bytes(0, bytes) };
        Ok(())
    }

    fn fence(&self) -> Result<()> {
        Ok(())
    }

    unsafe fn upload(&self, host: *const u8, device: *mut u8, bytes: usize) -> Result<()> {
        self.transfers.fetch_add(1, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { host.copy_to(flipped(device), bytes) };
        Ok(())
    }

    unsafe fn download(&self, device: *const u8, host: *mut u8, bytes: usize) -> Result<()> {
        self.transfers.fetch_add(1, Relaxed);
        // SAFETY: the caller's promise.
        unsafe { host.copy_from(flipped(device), bytes) };
        Ok(())
    }
}

fn read<T: Element>(span: Span<'_, T>) -> &[T] {
    assert!(span.host().is_err());
    // SAFETY: providers get only spans of their own memory.
    unsafe { std::slice::from_raw_parts(flipped(span.as_ptr()), span.len()) }
}

fn write<T: Element>(mut span: SpanMut<'_, T>) -> &mut [T] {
    // SAFETY: providers get only spans of their own memory, and this one is exclusive.
    unsafe { std::slice::from_raw_parts_mut(flipped(span.as_mut_ptr()), read(span.shared()).len()) }
}

/// The lists of an `Indices`.
fn lists(indices: Indices<'_>) -> Vec<Vec<usize>> {
    fn typed<I: krylith::Index>(offsets: &[I], ids: &[I]) -> Vec<Vec<usize>> {
        let ids: Vec<_> = ids.iter().map(|&id| SourceIndex::to_usize(id)).collect();
        match offsets {
            [] => ids.chunks(1).map(<[_]>::to_vec).collect(),
            _ => offsets
                .windows(2)
                .map(|ends| ids[ends[0].to_usize()..ends[1].to_usize()].to_vec())
                .collect(),
        }
    }
    match indices {
        Indices::I32 { offsets, ids } => typed(read(offsets), read(ids)),
        Indices::I64 { offsets, ids } => typed(read(offsets), read(ids)),
    }
}

fn entries<T: Scalar>(a: CrsArgs<'_, T>) -> impl Iterator<Item = ((usize, usize), &T)> {
    let positions = lists(a.indices())
        .into_iter()
        .enumerate()
        .flat_map(|(i, row)| row.into_iter().map(move |j| (i, j)));
    positions.zip(read(a.values()))
}

/// Element-wise kernels run on the host's own providers, after translating their addresses.
struct Kernels(Serial);

impl Provider for Kernels {
    fn name(&self) -> &'static str {
        "remote"
    }
}

trait OnHost {
    fn on_host(self) -> Self;
}

macro_rules! on_host {
    ($($type:ty: |$this:ident| $body:expr;)*) => {$(
        impl<T: Element> OnHost for $type {
            fn on_host($this) -> Self {
                $body
            }
        }
    )*};
}

on_host! {
    Span<'_, T>: |self| read(self).into();
    SpanMut<'_, T>: |self| write(self).into();
    Option<Span<'_, T>>: |self| self.map(OnHost::on_host);
    (T, Span<'_, T>): |self| (self.0, self.1.on_host());
    (T, SpanMut<'_, T>): |self| (self.0, self.1.on_host());
    (Span<'_, T>, Strided): |self| (self.0.on_host(), self.1);
    (SpanMut<'_, T>, Strided): |self| (self.0.on_host(), self.1);
}

macro_rules! forward {
    ($family:ident: $(fn $method:ident($($argument:ident: $type:ty $(=> $translated:expr)?),*) -> $output:ty;)*) => {$(
        fn $method(&self, $($argument: $type),*) -> Outcome<$output> {
            $($(let $argument = $translated;)?)*
            // SAFETY: core checked the operands, and they are now on the host.
            unsafe { self.0.backend().providers() }.of::<dyn $family<T>>().next().unwrap().$method($($argument),*)
        }
    )*};
}

impl<T: Element> Movement<T> for Kernels {
    forward! { Movement:
        fn fill(value: T, y: SpanMut<'_, T> => y.on_host()) -> ();
        fn copy(x: Span<'_, T> => x.on_host(), y: SpanMut<'_, T> => y.on_host()) -> ();
        fn copy_strided(shape: (usize, usize), x: (Span<'_, T>, Strided) => x.on_host(), y: (SpanMut<'_, T>, Strided) => y.on_host()) -> ();
    }
}

impl<T: Scalar> Blas1<T> for Kernels {
    forward! { Blas1:
        fn dot(x: Span<'_, T> => x.on_host(), y: Span<'_, T> => y.on_host()) -> T;
        fn dot_unconjugated(x: Span<'_, T> => x.on_host(), y: Span<'_, T> => y.on_host()) -> T;
        fn dots(xs: &[Span<'_, T>] => &xs.iter().map(|x| x.on_host()).collect::<Vec<_>>(), y: Span<'_, T> => y.on_host(), results: &mut [T]) -> ();
        fn norm1(x: Span<'_, T> => x.on_host()) -> T::Real;
        fn norm2(x: Span<'_, T> => x.on_host()) -> T::Real;
        fn norm_inf(x: Span<'_, T> => x.on_host()) -> T::Real;
        fn scal(alpha: T, x: SpanMut<'_, T> => x.on_host()) -> ();
        fn axpby(alpha: T, x: Span<'_, T> => x.on_host(), beta: T, y: SpanMut<'_, T> => y.on_host()) -> ();
        fn update(x: (T, Span<'_, T>) => x.on_host(), y: (T, Span<'_, T>) => y.on_host(), gamma: T, z: SpanMut<'_, T> => z.on_host()) -> ();
        fn axpys(terms: &[(T, Span<'_, T>)] => &terms.iter().map(|t| t.on_host()).collect::<Vec<_>>(), y: SpanMut<'_, T> => y.on_host()) -> ();
        fn multiply(w: Span<'_, T> => w.on_host(), x: Span<'_, T> => x.on_host(), y: SpanMut<'_, T> => y.on_host()) -> ();
        fn invert(x: SpanMut<'_, T> => x.on_host()) -> Option<usize>;
        fn axpy_norms(alpha: T, x: Span<'_, T> => x.on_host(), y: SpanMut<'_, T> => y.on_host(), w: Option<Span<'_, T>> => w.on_host()) -> SquaredNorms<T>;
        fn advance(x: (T, SpanMut<'_, T>) => x.on_host(), p: (T, SpanMut<'_, T>) => p.on_host(), z: Span<'_, T> => z.on_host(), w: Option<Span<'_, T>> => w.on_host()) -> ();
    }
}

impl<T: Summand> Scan<T> for Kernels {
    forward! { Scan: fn scan(x: SpanMut<'_, T> => x.on_host(), inclusive: bool) -> (); }
}

impl<T: SortKey> Sort<T> for Kernels {
    forward! { Sort: fn sort(keys: SpanMut<'_, T> => keys.on_host(), payload: Option<Payload<'_>> => payload.map(on_host)) -> (); }
}

fn on_host(payload: Payload<'_>) -> Payload<'_> {
    // SAFETY: the bytes are those of elements of this width, and are only moved as such.
    unsafe {
        let (width, bytes) = (payload.width(), payload.into_bytes().on_host());
        match width {
            1 => Payload::new(bytes),
            2 => Payload::new(bytes.cast::<u16>()),
            4 => Payload::new(bytes.cast::<u32>()),
            8 => Payload::new(bytes.cast::<u64>()),
            _ => Payload::new(bytes.cast::<Complex64>()),
        }
    }
}

impl<T: Scalar> CrsValues<T> for Kernels {
    fn diagonal(&self, a: CrsArgs<'_, T>, diagonal: SpanMut<'_, T>) -> Outcome<()> {
        let diagonal = write(diagonal);
        diagonal.fill(T::ZERO);
        entries(a).filter(|((i, j), _)| i == j).for_each(|((i, _), &value)| diagonal[i] = value);
        Ok(())
    }

    fn gather_sums(
        &self,
        sources: Indices<'_>,
        input: Span<'_, T>,
        output: SpanMut<'_, T>,
    ) -> Outcome<()> {
        for (sum, list) in write(output).iter_mut().zip(lists(sources)) {
            *sum = list.into_iter().map(|k| read(input)[k]).sum();
        }
        Ok(())
    }
}

/// A plan that keeps nothing, has no fused product and is fussy about alignment, as a vendor's may
/// be.
struct InPlace {
    op: Op,
    needs_alignment: bool,
}

impl<T: Scalar> PlannedSpmv<T> for InPlace {
    fn apply(
        &self,
        alpha: T,
        a: CrsArgs<'_, T>,
        x: Span<'_, T>,
        beta: T,
        y: SpanMut<'_, T>,
    ) -> Outcome<()> {
        if self.needs_alignment && !y.shared().as_ptr().addr().is_multiple_of(16) {
            return Err(Refusal::Declined("y is not aligned"));
        }
        let (x, y) = (read(x), write(y));
        y.iter_mut().for_each(|y| *y = if beta == T::ZERO { beta } else { beta * *y });
        for (position, &value) in entries(a) {
            let (i, j) = self.op.shape(position);
            y[i] += alpha * x[j] * if self.op.conjugates() { value.conj() } else { value };
        }
        Ok(())
    }

    fn refresh(&mut self, _: CrsArgs<'_, T>) -> Result<()> {
        Ok(())
    }

    fn bytes(&self) -> usize {
        0
    }

    fn layout(&self) -> String {
        "in place".into()
    }
}

impl<T: Scalar> Spmv<T> for Kernels {
    fn spmv(
        &self,
        alpha: T,
        (op, a): (Op, CrsArgs<'_, T>),
        x: Span<'_, T>,
        beta: T,
        y: SpanMut<'_, T>,
    ) -> Outcome<()> {
        InPlace { op, needs_alignment: false }.apply(alpha, a, x, beta, y)
    }

    fn plan(&self, op: Op, _: CrsArgs<'_, T>) -> Outcome<Box<dyn PlannedSpmv<T>>> {
        Ok(Box::new(InPlace { op, needs_alignment: true }))
    }
}

// SAFETY: a plain loop calls each task once.
unsafe impl ThreadTeam for Kernels {
    fn width(&self) -> usize {
        1
    }

    fn run(&self, tasks: usize, _: Work, task: &(dyn Fn(usize) + Sync)) {
        // Backwards, since no order is promised.
        (0..tasks).rev().for_each(task);
    }
}

fn remote(device: &Arc<Device>) -> Result<DynSpace> {
    let (kernels, mut providers) = (Arc::new(Kernels(Serial::new()?)), Providers::default());
    macro_rules! register {
        ($($family:ident),* for $types:tt) => { $(register!($family $types);)* };
        ($family:ident [$($type:ty),*]) => { $(providers.push_back::<dyn $family<$type>>(kernels.clone());)* };
    }
    register!(Blas1, Spmv, CrsValues, Movement, Scan for [f32, f64, Complex32, Complex64]);
    register!(Movement for [bool, i8, u8, i16, u16, i32, u32, i64, u64]);
    register!(Scan, Sort for [i32, u32, i64, u64]);
    register!(Sort for [f32, f64]);
    let name = format!("remote:{:p}", *device);
    Ok(DynSpace::new(Backend::device(name, kernels, device.clone(), providers)))
}

fn spaces() -> Result<Vec<DynSpace>> {
    Ok(vec![remote(&Arc::default())?])
}

krylith_conformance::suite!(spaces: core);

#[test]
fn a_solve_transfers_nothing_and_leaks_nothing() -> Result<()> {
    let device = Arc::default();
    let a: CrsMatrix<_, f64> = krylith::io::generate(&remote(&device)?, "poisson2d:12")?;
    let b = Vector::filled(a.space(), a.rows(), 1.0)?;
    let before = device.transfers.load(Relaxed);
    for &method in krylith_conformance::solvers::KRYLOV {
        Solver::new(method).preconditioner(Jacobi::new(&a)?).solve(&a, &b, &mut b.zeros_like()?)?;
    }
    assert_eq!(device.transfers.load(Relaxed), before);
    drop((a, b));
    assert_eq!(device.live_bytes.load(Relaxed), 0);
    Ok(())
}

#[test]
fn mixing_devices_is_an_error() -> Result<()> {
    let (first, second) = (remote(&Arc::default())?, remote(&Arc::default())?);
    let a: CrsMatrix<_, f64> = krylith::io::generate(&first, "poisson2d:2")?;
    let (x, mut y) = (Vector::filled(&first, 4, 1.0)?, Vector::zeros(&second, 4)?);
    for outcome in [
        blas1::axpy(1.0, &x, &mut y),
        spmv(1.0, Op::Plain, &a, &x.to_space(&second)?, 0.0, &mut y),
        SpmvPlan::new(Op::Plain, &a)?.apply(1.0, &a, &x, 0.0, &mut y),
        Solver::cg().solve(&a, &x, &mut y).map(drop),
        a.as_crs().diagonal_into(&mut y),
        CrsMatrix::new(a.graph().clone(), Vector::<_, f64>::zeros(&second, a.nnz())?).map(drop),
    ] {
        assert_refused(outcome, ErrorKind::Placement, &["different devices", "to_space"]);
    }
    Ok(())
}

#[test]
fn a_device_that_cannot_compile_refuses_kernels() -> Result<()> {
    #[kernel]
    fn clear(_: usize, y: &mut f64) {
        *y = 0.0;
    }

    let space = remote(&Arc::default())?;
    let outcome = parallel_for(&space, 2, clear(&mut Vector::zeros(&space, 2)?));
    assert_refused(outcome, ErrorKind::Unsupported, &["kernel `clear`", "device source"]);
    Ok(())
}
