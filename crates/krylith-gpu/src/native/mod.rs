//! The native providers of every GPU space: launch logic for the kernels in `kernels/`.
//!
//! Core has checked the operands, and has made sure that they lie in this stream's memory. That is
//! what the launches here rely on, unless they say more.

mod blas1;
mod crs;
mod dense;
mod form;
mod movement;
mod scan;
mod sort;
mod spgemm;
mod spmm;
mod spmv;
mod transpose;
mod trisolve;
mod waiting;

use std::sync::{Arc, Mutex};

use krylith_core::backend::{
    BLOCK, Blas1, Blas2, Blas3, CrsValues, DeferredBlas1, DeviceArray, Geometry, Launcher, Levels,
    Module, Movement, Provider, Providers, Queue, Scan, Sort, Span, SpanMut, Spgemm, Spmm, Spmv,
    Transpose, Trisolve, alloc,
};
use krylith_core::blas1::MAX_GROUP;
use krylith_core::{Complex32, Complex64, Element, Result, device_struct};

use crate::stream::Stream;

/// The kernels, on one stream. Plans keep a clone.
#[derive(Clone)]
struct Native {
    stream: Arc<Stream>,
    geometry: Geometry,
    scratch: Arc<(DeviceArray<u8>, DeviceArray<u32>)>,
    /// Where results wait for the host, so that a reduction allocates nothing.
    results: Arc<Mutex<DeviceArray<Complex64>>>,
}

device_struct! {
    /// Where the blocks of a reduction meet.
    struct Scratch<'a> {
        partials: SpanMut<'a, u8>,
        /// Zero between launches.
        arrivals: SpanMut<'a, u32>,
    }
}

impl Provider for Native {
    fn name(&self) -> &'static str {
        "native"
    }
}

/// A reduction's blocks for each multiprocessor: several rounds of the most that it can hold, so
/// that an uneven last round costs little, and few enough for one block to add up their results
/// quickly.
const REDUCING_BLOCKS: usize = 24;

/// A second handle on memory that one kernel reads and writes, or that kernels on a stream take
/// turns with.
///
/// # Safety
///
/// The result must only go to kernels on the memory's own stream, which expect the sharing.
unsafe fn alias<'a, T: Element>(span: Span<'a, T>) -> SpanMut<'a, T> {
    // SAFETY: the host never touches device memory, and the stream runs one kernel at a time.
    unsafe { SpanMut::from_raw_parts(span.as_ptr().cast_mut(), span.len(), false) }
}

impl Native {
    fn new(stream: &Arc<Stream>) -> Result<Self> {
        let geometry = stream.geometry();
        let bytes =
            geometry.multiprocessors * REDUCING_BLOCKS * size_of::<[Complex64; MAX_GROUP]>();
        let scratch =
            (DeviceArray::zeros(stream.clone(), bytes)?, DeviceArray::zeros(stream.clone(), 1)?);
        let results = Arc::new(Mutex::new(DeviceArray::zeros(stream.clone(), MAX_GROUP)?));
        Ok(Self { stream: Arc::clone(stream), geometry, scratch: Arc::new(scratch), results })
    }

    fn launcher(&self) -> &dyn Launcher {
        &*self.stream
    }

    fn scratch(&self) -> Scratch<'_> {
        // SAFETY: each reduction is one kernel, which is done with the scratch space when it ends.
        unsafe {
            Scratch {
                partials: alias(self.scratch.0.span()),
                arrivals: alias(self.scratch.1.span()),
            }
        }
    }

    /// The blocks for a loop over the grid that has work for `threads` threads.
    fn blocks(&self, threads: usize) -> usize {
        threads.div_ceil(BLOCK).min(1 << 20)
    }

    /// The same for a loop that ends in a reduction. It depends on nothing but `threads` and the
    /// device.
    fn reducing_blocks(&self, threads: usize) -> usize {
        threads.div_ceil(BLOCK).clamp(1, self.geometry.multiprocessors * REDUCING_BLOCKS)
    }

    /// The lanes for a group that has work for about `wanted`: a power of two, and at most a warp.
    fn lanes_for(&self, wanted: usize) -> usize {
        wanted.min(self.geometry.warp).next_power_of_two()
    }

    fn download<T: Element>(&self, span: Span<'_, T>) -> Result<Vec<T>> {
        let mut host = alloc::filled(&*self.stream.team, span.len(), T::default())?;
        // SAFETY: both ranges have the span's length.
        unsafe {
            self.stream.download(
                span.as_ptr().cast(),
                host.as_mut_ptr().cast(),
                size_of_val(&*host),
            )?
        };
        Ok(host)
    }

    /// # Safety
    ///
    /// No element may be read before it is written.
    unsafe fn uninit<T: Element>(&self, len: usize) -> Result<DeviceArray<T>> {
        // SAFETY: the caller's promise.
        unsafe { DeviceArray::uninit(self.stream.clone(), len) }
    }

    fn zeros<T: Element>(&self, len: usize) -> Result<DeviceArray<T>> {
        DeviceArray::zeros(self.stream.clone(), len)
    }

    /// Runs `launch` on room for some results, and waits for them.
    ///
    /// # Safety
    ///
    /// `launch` must write them all.
    unsafe fn fetch<T: Element>(
        &self,
        results: &mut [T],
        launch: impl FnOnce(SpanMut<'_, T>) -> Result<()>,
    ) -> Result<()> {
        let bytes = size_of_val(results);
        if let Ok(mut kept) = self.results.try_lock()
            && bytes <= kept.bytes()
        {
            let start = kept.span_mut().as_mut_ptr();
            // SAFETY: the room is large enough and aligned for any element, and the lock keeps it
            // for this call.
            unsafe {
                launch(SpanMut::from_raw_parts(start.cast(), results.len(), false))?;
                return self.stream.download(start.cast(), results.as_mut_ptr().cast(), bytes);
            }
        }
        // SAFETY: the caller's promise.
        let mut on_device = unsafe { self.uninit(results.len())? };
        launch(on_device.span_mut())?;
        on_device.read_tail(results)
    }

    /// [`Self::fetch`] for one result.
    unsafe fn fetch_one<T: Element>(
        &self,
        launch: impl FnOnce(SpanMut<'_, T>) -> Result<()>,
    ) -> Result<T> {
        let mut result = [T::default()];
        // SAFETY: the caller's promise.
        unsafe { self.fetch(&mut result, launch)? };
        Ok(result[0])
    }
}

/// Every family for every type.
pub(crate) fn providers(stream: &Arc<Stream>) -> Result<Providers> {
    let native = Arc::new(Native::new(stream)?);
    let mut providers = Providers::default();
    macro_rules! register {
        ($($family:ident),* for $types:tt) => { $(register!($family $types);)* };
        ($family:ident, $index:ty: $($type:ty),*) => { $(providers.push_back::<dyn $family<$type, $index>>(native.clone());)* };
        ($family:ident [$($type:ty),*]) => { $(providers.push_back::<dyn $family<$type>>(native.clone());)* };
    }
    register!(DeferredBlas1, Blas1, Spmv, Movement, CrsValues, Scan for [f64, f32, Complex64, Complex32]);
    register!(Blas2, Blas3, Spmm, Trisolve for [f64, f32, Complex64, Complex32]);
    register!(Spgemm, i32: f64, f32, Complex64, Complex32);
    register!(Spgemm, i64: f64, f32, Complex64, Complex32);
    register!(Transpose, i32: f64, f32, Complex64, Complex32);
    register!(Transpose, i64: f64, f32, Complex64, Complex32);
    register!(Movement, Scan, Sort for [i32, u32, i64, u64]);
    register!(Levels for [i32, i64]);
    register!(Movement for [bool, i8, u8, i16, u16]);
    register!(Sort for [f64, f32]);
    Ok(providers)
}

/// The modules of vector operations and sparse products, for the types that `kernels` have.
pub(crate) fn common_modules(kernels: &[Module]) -> Vec<Module> {
    const FAMILIES: [&str; 10] = [
        "blas1",
        "crs",
        "product_graph",
        "product_values",
        "strips",
        "packing",
        "transpose",
        "sort",
        "scan",
        "movement",
    ];
    // Counts and keys are unsigned, whatever the index type.
    let is_used = |name: &&str| {
        name.starts_with('u') || kernels.iter().any(|kernel| kernel.types().contains(name))
    };
    let is_common =
        |module: &Module| FAMILIES.contains(&module.family()) && module.types().iter().all(is_used);
    modules().into_iter().filter(is_common).collect()
}

/// Every module that this crate can launch.
pub fn modules() -> Vec<Module> {
    macro_rules! modules_of {
        ($kernels:ident $(, $index:ty)?) => {
            [
                $kernels::<f64 $(, $index)?>::module(),
                $kernels::<f32 $(, $index)?>::module(),
                $kernels::<Complex64 $(, $index)?>::module(),
                $kernels::<Complex32 $(, $index)?>::module(),
            ]
        };
    }
    use self::blas1::VectorKernels;
    use self::crs::CrsKernels;
    use self::dense::DenseKernels;
    use self::scan::ScanKernels;
    use self::sort::SortKernels;
    use self::spgemm::{ProductGraphKernels, ProductValueKernels};
    use self::spmm::SpmmKernels;
    use self::spmv::{PackingKernels, StripKernels};
    use self::transpose::TransposeKernels;
    use self::trisolve::{AnalysisKernels, TrisolveKernels};
    let mut modules = vec![movement::MovementKernels::module()];
    modules.extend(modules_of!(VectorKernels));
    modules.extend(modules_of!(ScanKernels));
    modules.extend([ScanKernels::<u32>::module(), ScanKernels::<u64>::module()]);
    modules.extend([SortKernels::<u32>::module(), SortKernels::<u64>::module()]);
    modules.extend([TransposeKernels::<i32>::module(), TransposeKernels::<i64>::module()]);
    modules.extend([modules_of!(CrsKernels, i32), modules_of!(CrsKernels, i64)].concat());
    modules.extend([modules_of!(PackingKernels, i32), modules_of!(PackingKernels, i64)].concat());
    modules.extend(modules_of!(StripKernels));
    modules.extend(modules_of!(DenseKernels));
    modules.extend([modules_of!(SpmmKernels, i32), modules_of!(SpmmKernels, i64)].concat());
    modules.extend([ProductGraphKernels::<i32>::module(), ProductGraphKernels::<i64>::module()]);
    modules.extend(
        [modules_of!(ProductValueKernels, i32), modules_of!(ProductValueKernels, i64)].concat(),
    );
    modules.extend([AnalysisKernels::<i32>::module(), AnalysisKernels::<i64>::module()]);
    modules.extend([modules_of!(TrisolveKernels, i32), modules_of!(TrisolveKernels, i64)].concat());
    modules
}
