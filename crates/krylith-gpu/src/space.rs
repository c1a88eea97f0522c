//! The space type of every GPU platform.

use std::any::Any;
use std::collections::HashMap;
use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, LazyLock, Mutex, PoisonError, Weak};

use krylith_core::backend::{Backend, DynSpace, Opener, Providers};
use krylith_core::{Element, Result, Space, Vendors, ensure};
use krylith_host::Threads;

use crate::device::Device;
use crate::stream::{Owner, Stream};
use crate::vendor::{VendorOpener, VendorStream, ranges_if_wanted};
use crate::{DeviceInfo, Handle, PinnedVec, Platform, native};

/// One stream of one GPU: `Cuda`, `Hip` or `Sycl`.
///
/// Calls are queued, and run in order some time after they return. Containers belong to the stream
/// that they were made on, and `to_space` moves them to another.
///
/// ```no_run
/// use krylith::Cuda;
/// use krylith::prelude::*;
///
/// let space = Cuda::new(0)?;
/// let a: CrsMatrix<_, f64> = krylith::io::generate(&space, "poisson3d:100")?;
/// let b = Vector::filled(&space, a.rows(), 1.0)?;
/// let mut x = b.zeros_like()?;
/// Solver::cg().preconditioner(Jacobi::new(&a)?).solve(&a, &b, &mut x)?;
/// println!("{:?} on {}", x.slice(..3)?.to_vec()?, space.device().name);
/// # Ok::<(), krylith::Error>(())
/// ```
pub struct Gpu<P> {
    body: Arc<Body>,
    platform: PhantomData<fn() -> P>,
}

struct Body {
    erased: DynSpace,
    stream: Arc<Stream>,
    native: Providers,
    vendors: Vendors,
}

/// Where a device's memory is, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryUse {
    /// In this process's containers, plans and scratch space.
    pub used: usize,
    /// Freed, and kept for the next allocation.
    pub pooled: usize,
    /// Allocated by no process.
    pub free: usize,
}

/// What is open of one device. It closes when its last space and container are gone.
#[derive(Default)]
struct Opened {
    device: Weak<Device>,
    /// The main stream's spaces, one for each policy.
    main: Vec<Weak<Body>>,
}

type Registry = HashMap<(&'static str, usize), Opened>;
static OPENED: LazyLock<Mutex<Registry>> = LazyLock::new(Mutex::default);

impl Opened {
    fn with<P: Platform, R>(number: usize, body: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        let name = P::NAME;
        let count = P::device_count()?;
        ensure!(count > 0, NoDevice, "{name}: the driver sees no device; {}", P::WITHOUT_A_DEVICE);
        ensure!(
            number < count,
            WrongDeviceNumber,
            "there is no {name}:{number}; devices count from 0, and the last is {name}:{}",
            count - 1
        );
        body(
            OPENED
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .entry((name, number))
                .or_default(),
        )
    }

    fn device<P: Platform>(&mut self, number: usize) -> Result<Arc<Device>> {
        if let Some(device) = self.device.upgrade() {
            return Ok(device);
        }
        let device = Device::open::<P>(number)
            .map_err(|e| e.within(format_args!("{}:{number}", P::NAME)))?;
        let device = Arc::new(device);
        self.device = Arc::downgrade(&device);
        Ok(device)
    }
}

impl<P: Platform> Gpu<P> {
    /// The main stream of the device with the given number, from 0. Every call gives the same one.
    /// It uses the vendor's libraries as `KRYLITH_VENDOR` says.
    pub fn new(number: usize) -> Result<Self> {
        Self::with_vendors(number, &Vendors::from_environment()?)
    }

    /// The same stream under another policy. Containers mix between its spaces, and an operation
    /// follows the policy of its output.
    pub fn with_vendors(number: usize, vendors: &Vendors) -> Result<Self> {
        Opened::with::<P, _>(number, |opened| {
            opened.main.retain(|body| body.strong_count() > 0);
            let open: Vec<_> = opened.main.iter().filter_map(Weak::upgrade).collect();
            let space = match (open.iter().find(|body| body.vendors == *vendors), open.first()) {
                (Some(body), _) => {
                    return Ok(Self { body: Arc::clone(body), platform: PhantomData });
                }
                (None, Some(other)) => {
                    Self::assemble(Arc::clone(&other.stream), other.native.clone(), vendors)?
                }
                (None, None) => {
                    let team = Threads::new()?.backend().shared_team();
                    Self::on(Stream::new(opened.device::<P>(number)?, team)?, vendors)?
                }
            };
            opened.main.push(Arc::downgrade(&space.body));
            Ok(space)
        })
    }

    /// This stream under another policy, as [`Self::with_vendors`] gives it for the main one.
    pub fn using(&self, vendors: &Vendors) -> Result<Self> {
        Self::assemble(Arc::clone(&self.body.stream), self.body.native.clone(), vendors)
    }

    /// A space that queues its work on the caller's `CUstream`, `hipStream_t` or `sycl::queue*`, of
    /// the device with the given number. Null stands for the legacy default stream, which SYCL
    /// lacks. Under CUDA the stream must be in the device's primary context, as those of cudarc and
    /// of the runtime interface are. A SYCL queue must be in order, and in the default context.
    ///
    /// Each call gives a space of its own, whose containers mix with no other's. Wrap a stream
    /// once, and clone the space.
    ///
    /// # Safety
    ///
    /// The stream must outlive this space, its clones, and every container, plan and solver on
    /// them.
    pub unsafe fn from_raw_stream(number: usize, stream: *mut c_void) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::borrowing(number, stream, None) }
    }

    /// [`Self::from_raw_stream`] for a stream that lives as long as `owner`, which the space keeps.
    ///
    /// # Safety
    ///
    /// The stream must not end before `owner` is dropped.
    #[doc(hidden)]
    pub unsafe fn from_owned_stream(
        number: usize,
        stream: *mut c_void,
        owner: Box<dyn Any + Send + Sync>,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::borrowing(number, stream, Some(owner)) }
    }

    /// # Safety
    ///
    /// As for [`Stream::borrowed`].
    unsafe fn borrowing(number: usize, stream: *mut c_void, owner: Option<Owner>) -> Result<Self> {
        let device = Opened::with::<P, _>(number, |opened| opened.device::<P>(number))?;
        let team = Threads::new()?.backend().shared_team();
        // SAFETY: the caller's promise.
        let stream = unsafe { Stream::borrowed(device, team, Handle(stream), owner)? };
        Self::on(stream, &Vendors::from_environment()?)
    }

    fn on(stream: Stream, vendors: &Vendors) -> Result<Self> {
        let stream = Arc::new(stream);
        let native = native::providers(&stream)?;
        Self::assemble(stream, native, vendors)
    }

    fn assemble(stream: Arc<Stream>, native: Providers, &vendors: &Vendors) -> Result<Self> {
        let opener = |open: VendorOpener| -> Opener {
            let stream = VendorStream { stream: Arc::clone(&stream), native: native.clone() };
            Box::new(move || open(stream.clone(), &vendors))
        };
        let libraries = P::LIBRARIES.iter().map(|&(vendor, open)| (vendor, opener(open))).collect();
        let backend = Backend::device(
            &stream.device.name,
            Arc::clone(&stream.team),
            stream.clone(),
            native.clone(),
        );
        // SAFETY: the libraries work on this stream.
        let backend = unsafe {
            backend.with_ranges(ranges_if_wanted(P::RANGES)?).with_libraries(&vendors, libraries)?
        };
        Ok(Self {
            body: Arc::new(Body { erased: DynSpace::new(backend), stream, native, vendors }),
            platform: PhantomData,
        })
    }

    /// The number of devices, which may be zero. It is an error if there is no driver.
    pub fn device_count() -> Result<usize> {
        P::device_count()
    }

    /// A space on a new stream of the same device, whose work may overlap this one's. It has the
    /// same policy.
    pub fn new_stream(&self) -> Result<Self> {
        let Stream { device, team, .. } = &*self.body.stream;
        Self::on(Stream::new(Arc::clone(device), Arc::clone(team))?, &self.body.vendors)
    }

    /// Makes this stream's later work wait for all that `other` has been given so far. The host
    /// does not wait. `to_space` does this by itself; memory shared through raw addresses needs it.
    pub fn wait_for(&self, other: &Self) -> Result<()> {
        self.body.stream.wait_for(&other.body.stream)
    }

    /// The `CUstream`, `hipStream_t` or `sycl::queue*`, on which the caller may queue work of its
    /// own. It lives as long as this space or anything on it.
    pub fn raw_stream(&self) -> *mut c_void {
        self.body.stream.handle.0
    }

    /// A [fence](Space::fence) if a kernel that can have a fault has been queued since the last
    /// wait, and otherwise nothing. Call it before code of your own reads what krylith wrote.
    pub fn report_faults(&self) -> Result<()> {
        self.body.stream.report_faults()
    }

    /// The device's number.
    pub fn number(&self) -> usize {
        self.body.stream.device.number
    }

    /// Describes the device.
    pub fn device(&self) -> &DeviceInfo {
        self.body.stream.device.driver.info()
    }

    /// Zeros in page-locked host memory, which this device copies to and from with no staging.
    ///
    /// ```no_run
    /// use krylith::prelude::*;
    ///
    /// let gpu = Cuda::new(0)?;
    /// let mut on_host = gpu.pinned::<f64>(1 << 24)?;
    /// on_host.fill(1.0);
    /// let x = Vector::from_slice(&gpu, &on_host)?;
    /// x.copy_to_slice(&mut on_host)?;
    /// # Ok::<(), krylith::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `OutOfMemory` if the system cannot lock so much.
    pub fn pinned<T: Element>(&self, len: usize) -> Result<PinnedVec<T>> {
        PinnedVec::zeros(&self.body.stream.device, len)
    }

    /// Where the device's memory is, over all its streams.
    pub fn memory(&self) -> Result<MemoryUse> {
        let Device { pool, driver, name, .. } = &*self.body.stream.device;
        let (used, pooled) = pool.usage();
        Ok(MemoryUse {
            used,
            pooled,
            free: driver.free_memory().map_err(|error| error.within(name))?,
        })
    }

    /// Gives the device's pooled memory back to the driver, for other libraries to use. That
    /// happens by itself when an allocation fails, and when the pool exceeds a quarter of the
    /// device.
    pub fn release_pool(&self) {
        let Device { pool, driver, .. } = &*self.body.stream.device;
        pool.release(&**driver, None);
    }
}

// SAFETY: the backend is never replaced, and clones share it.
unsafe impl<P: Platform> Space for Gpu<P> {
    #[inline]
    fn erased(&self) -> &DynSpace {
        &self.body.erased
    }
}

impl<P> Clone for Gpu<P> {
    fn clone(&self) -> Self {
        Self { body: Arc::clone(&self.body), platform: PhantomData }
    }
}

impl<P: Platform> fmt::Debug for Gpu<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(self.name())
            .field("device", &self.device().name)
            .field("architecture", &self.device().architecture)
            .field("stream", &self.raw_stream())
            .finish()
    }
}
