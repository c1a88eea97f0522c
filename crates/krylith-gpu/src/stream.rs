//! One stream of one device, as core sees it: a queue and a launcher.

use std::any::Any;
use std::ffi::c_void;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use krylith_core::backend::{
    BLOCK, Download, EntryPoint, Fallible, FaultLog, Geometry, Launcher, Module, Outcome, Queue,
    Refusal, ThreadTeam,
};
use krylith_core::{Error, ErrorKind, Result, bail, ensure};

use crate::device::Device;
use crate::faults::Faults;
use crate::mailbox::{Mailbox, Tickets};
use crate::staging::{Route, Staging};
use crate::{Direction, Driver, Handle, native};

pub(crate) type Owner = Box<dyn Any + Send + Sync>;

pub(crate) struct Stream {
    pub(crate) device: Arc<Device>,
    pub(crate) handle: Handle,
    is_owned: bool,
    /// What keeps a borrowed stream alive, if the caller does not.
    _owner: Option<Owner>,
    pub(crate) team: Arc<dyn ThreadTeam>,
    staging: Mutex<Staging>,
    mailbox: Mailbox,
    tickets: Tickets,
    faults: Faults,
}

impl Stream {
    pub(crate) fn new(device: Arc<Device>, team: Arc<dyn ThreadTeam>) -> Result<Self> {
        let handle = device.driver.create_stream().map_err(|error| error.within(&device.name))?;
        Ok(Self {
            device,
            handle,
            is_owned: true,
            _owner: None,
            team,
            staging: Mutex::default(),
            mailbox: Mailbox::default(),
            tickets: Tickets::default(),
            faults: Faults::default(),
        })
    }

    /// # Safety
    ///
    /// `handle` must be a stream of this platform that outlives the result, or else `owner`.
    pub(crate) unsafe fn borrowed(
        device: Arc<Device>,
        team: Arc<dyn ThreadTeam>,
        handle: Handle,
        owner: Option<Owner>,
    ) -> Result<Self> {
        // CUDA and HIP both name the default streams with small numbers, which not all their calls
        // accept.
        const LEGACY: usize = 1;
        const PER_THREAD: usize = 2;
        ensure!(
            handle.0.addr() != PER_THREAD,
            Placement,
            "the per-thread stream differs by thread, and a space cannot"
        );
        let handle = if handle.0.addr() == LEGACY { Handle(std::ptr::null_mut()) } else { handle };
        // SAFETY: the caller's promise.
        let is_here = unsafe { device.driver.owns_stream(handle) };
        ensure!(
            is_here.map_err(|error| error.within(&device.name))?,
            Placement,
            "the stream is not in the primary context of {}: it belongs to another device or context",
            device.name
        );
        Ok(Self {
            device,
            handle,
            is_owned: false,
            _owner: owner,
            team,
            staging: Mutex::default(),
            mailbox: Mailbox::default(),
            tickets: Tickets::default(),
            faults: Faults::default(),
        })
    }

    fn driver(&self) -> &dyn Driver {
        &*self.device.driver
    }

    /// Names the device in an error.
    fn here(&self) -> impl Fn(Error) -> Error {
        |error| error.within(&self.device.name)
    }

    fn staging(&self) -> (MutexGuard<'_, Staging>, Route<'_>) {
        (self.staging.lock().unwrap_or_else(PoisonError::into_inner), self.route())
    }

    fn route(&self) -> Route<'_> {
        Route {
            driver: self.driver(),
            stream: self.handle,
            team: &*self.team,
            tickets: &self.tickets,
        }
    }

    /// Calls `wait`, which must wait for all that the stream has been given, and reports any fault.
    fn waiting(&self, wait: impl FnOnce() -> Result<()>) -> Result<()> {
        self.tickets.around(|| self.faults.around(self.route(), &self.device.name, wait))
    }

    /// Waits, and leaves any fault for the next fence.
    pub(crate) fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is live.
        unsafe { self.driver().synchronize_stream(self.handle) }.map_err(self.here())
    }

    /// Waits only if a kernel that can have a fault has been queued since the last wait. Whatever
    /// takes a result off the stream by a way of its own calls this.
    pub(crate) fn report_faults(&self) -> Result<()> {
        if self.faults.are_possible() { self.fence() } else { Ok(()) }
    }

    /// Calls a vendor's library with the device current, and again without the pool if it runs out
    /// of memory.
    pub(crate) fn with_device<R>(&self, mut call: impl FnMut() -> Result<R>) -> Result<R> {
        let mut result = None;
        self.call_with_device(&mut || call().map(|value| result = Some(value)))?;
        Ok(result.expect("the driver made the call"))
    }

    fn call_with_device(&self, call: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        let attempt = || self.driver().with_current(call);
        self.device.pool.making_room(self.driver(), attempt).map_err(self.here())
    }

    /// Makes later work here wait for all that `other` has been given so far.
    pub(crate) fn wait_for(&self, other: &Self) -> Result<()> {
        if std::ptr::eq(self, other) {
            return Ok(());
        }
        let event = other.driver().create_event().map_err(other.here())?;
        // SAFETY: all handles are live, and an event may be destroyed while it is awaited.
        unsafe {
            let recorded = other.driver().record_event(event, other.handle);
            let awaited = recorded.and_then(|()| self.driver().wait_for_event(self.handle, event));
            awaited.and(other.driver().destroy_event(event)).map_err(self.here())
        }
    }

    /// Copies between the device and page-locked memory, and waits for that.
    ///
    /// # Safety
    ///
    /// Both ranges must be valid for `bytes` bytes.
    unsafe fn copy_pinned(
        &self,
        direction: Direction,
        from: *const u8,
        to: *mut u8,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.driver().copy(self.handle, direction, from, to, bytes) }
            .map_err(self.here())?;
        self.synchronize()
    }

    /// Queues a copy within the device.
    ///
    /// # Safety
    ///
    /// Both ranges must be valid for `bytes` bytes, and must not overlap.
    pub(crate) unsafe fn copy(&self, from: *const u8, to: *mut u8, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe { self.driver().copy(self.handle, Direction::Within, from, to, bytes) }
            .map_err(self.here())
    }
}

// SAFETY: all work goes to one in-order stream. The drivers align to 256 bytes, the pool reuses a
// block only on the stream that freed it, and staging is done with the host's side when it returns.
unsafe impl Queue for Stream {
    fn allocate(&self, bytes: usize) -> Result<*mut u8> {
        if bytes == 0 {
            return Ok(std::ptr::without_provenance_mut(16));
        }
        self.device.pool.allocate(self.driver(), self.handle, bytes).map_err(self.here())
    }

    unsafe fn free(&self, address: *mut u8, bytes: usize) {
        if bytes > 0 {
            // SAFETY: the caller's promise.
            unsafe { self.device.pool.free(self.driver(), self.handle, address, bytes) }
        }
    }

    unsafe fn zero(&self, address: *mut u8, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe { self.driver().zero(self.handle, address, bytes) }.map_err(self.here())
    }

    unsafe fn upload(&self, host: *const u8, device: *mut u8, bytes: usize) -> Result<()> {
        if bytes > 0 && self.device.pinned.contains(host, bytes) {
            // SAFETY: the caller's promise.
            return unsafe { self.copy_pinned(Direction::Upload, host, device, bytes) };
        }
        let (mut staging, route) = self.staging();
        // SAFETY: the caller's promise.
        unsafe { staging.upload(route, host, device, bytes) }.map_err(self.here())
    }

    unsafe fn download(&self, device: *const u8, host: *mut u8, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return self.report_faults();
        }
        self.waiting(|| {
            if self.device.pinned.contains(host, bytes) {
                // SAFETY: the caller's promise.
                return unsafe { self.copy_pinned(Direction::Download, device, host, bytes) };
            }
            let (mut staging, route) = self.staging();
            // SAFETY: the caller's promise.
            unsafe { staging.download(route, device, host, bytes) }.map_err(self.here())
        })
    }

    unsafe fn start_download(
        &self,
        device: *const u8,
        bytes: usize,
    ) -> Result<Option<Box<dyn Download + '_>>> {
        // SAFETY: the caller's promise.
        let letter = unsafe { self.mailbox.post((self, self.route()), device, bytes) };
        Ok(letter.map_err(self.here())?.map(|letter| Box::new(letter) as _))
    }

    unsafe fn import(
        &self,
        source: &dyn Queue,
        from: *const u8,
        to: *mut u8,
        bytes: usize,
    ) -> Outcome<()> {
        let source = (source as &dyn Any).downcast_ref::<Self>();
        let Some(source) = source.filter(|source| Arc::ptr_eq(&source.device, &self.device)) else {
            return Err(Refusal::Declined("the source is on another device"));
        };
        source.report_faults()?;
        self.wait_for(source)?;
        // SAFETY: the caller's promise.
        unsafe { self.copy(from, to, bytes)? };
        // The source's stream may next overwrite or reuse what is being read.
        Ok(source.wait_for(self)?)
    }

    fn fence(&self) -> Result<()> {
        self.waiting(|| self.synchronize())
    }

    fn postpone(&self, fault: Error) {
        self.faults.postpone(fault);
    }

    fn has_f64(&self) -> bool {
        self.driver().info().has_f64
    }

    fn launcher(&self) -> Option<&dyn Launcher> {
        Some(self)
    }
}

impl Launcher for Stream {
    fn geometry(&self) -> Geometry {
        let info = self.driver().info();
        Geometry {
            warp: info.warp,
            multiprocessors: info.multiprocessors.max(1),
            shared_bytes: self.device.target.dialect.dynamic_shared_bytes(),
        }
    }

    fn compile_ahead(&self, mut modules: Vec<Module>, progress: &(dyn Fn(usize, usize) + Sync)) {
        // The longest come first.
        modules.splice(..0, native::common_modules(&modules));
        self.device.fill_cache(&modules, &*self.team, progress);
    }

    unsafe fn launch(
        &self,
        kernel: EntryPoint,
        blocks: usize,
        arguments: &[*const c_void],
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.queue_kernel(kernel, (blocks, 0), arguments) }
    }

    unsafe fn launch_fallible(
        &self,
        fallible: Fallible,
        grid: (usize, usize),
        argument: *const c_void,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        self.with_fault_log(fallible, |log| unsafe {
            self.queue_kernel(fallible.kernel, grid, &[(&raw const log).cast(), argument])
        })
    }
}

impl Stream {
    /// Lets `launch` queue a kernel that may leave a fault in the log.
    pub(crate) fn with_fault_log(
        &self,
        suspect: Fallible,
        launch: impl FnOnce(FaultLog) -> Result<()>,
    ) -> Result<()> {
        let log =
            self.device.pool.making_room(self.driver(), || self.faults.log(self.route(), suspect));
        let queued = launch(log.map_err(self.here())?);
        self.faults.become_possible();
        queued
    }

    /// # Safety
    ///
    /// As for [`Launcher::launch`].
    unsafe fn queue_kernel(
        &self,
        kernel: EntryPoint,
        (blocks, shared_bytes): (usize, usize),
        arguments: &[*const c_void],
    ) -> Result<()> {
        /// HIP counts a grid's threads in 32 bits.
        const MAX_BLOCKS: usize = u32::MAX as usize / BLOCK;
        let name = || (kernel.module)().entries()[kernel.index].clone();
        match blocks {
            0 => return Ok(()),
            1..=MAX_BLOCKS => {}
            _ => bail!(Unsupported, "{}: {blocks} blocks are too many for one launch", name()),
        }
        let function = self.device.function(kernel)?;
        let grid = (blocks as u32, BLOCK as u32);
        // SAFETY: the function is this device's, and the caller vouches for the arguments.
        let launch = || unsafe {
            self.driver().launch(self.handle, function, grid, shared_bytes as u32, arguments)
        };
        let launched = self.device.pool.making_room(self.driver(), launch);
        launched
            .map_err(|error| error.within(format_args!("launching {}", name())))
            .map_err(self.here())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // Nobody is left to hear of a failure, and what can still be released should be.
        if let Err(error) = self.fence()
            && error.kind() == ErrorKind::Fault
        {
            tracing::warn!(target: "krylith", "nothing waited for {}, where {error}", self.device.name);
        }
        let driver = &*self.device.driver;
        self.device.pool.release(driver, Some(self.handle));
        // SAFETY: the stream has no work left, and nothing else refers to it.
        unsafe {
            self.staging.get_mut().unwrap_or_else(PoisonError::into_inner).release(driver);
            self.mailbox.release(driver);
            self.faults.release(driver);
            if self.is_owned {
                let _ = driver.destroy_stream(self.handle);
            }
        }
    }
}
