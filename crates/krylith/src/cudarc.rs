//! A stream and its memory, shared with [cudarc](https://docs.rs/cudarc) 0.19 with no copy and no
//! `unsafe`. Your own dependency on cudarc chooses its CUDA version and how it loads the driver.
//!
//! ```no_run
//! use cudarc::driver::CudaContext;
//! use krylith::cudarc::SharedStream;
//! use krylith::prelude::*;
//!
//! let stream = CudaContext::new(0)?.new_stream()?;
//! let shared = SharedStream::new(&stream)?;
//! let mut yours = stream.clone_htod(&[1.0f64, 2.0, 3.0])?;
//! let ours = Vector::filled(shared.space(), 3, 10.0)?;
//! shared.with_slice_mut(&mut yours, |mut y| blas1::axpy(1.0, &ours, &mut y))?;
//! assert_eq!(stream.clone_dtoh(&yours)?, [11.0, 12.0, 13.0]);
//! assert_eq!(shared.lend(&ours, |view| stream.clone_dtoh(&view))??, [10.0; 3]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut};
use krylith_core::algorithm::Capabilities;
use krylith_core::{AsVector, AsVectorMut, Element, Result, VectorMut, VectorRef, ensure};
use krylith_cuda::Cuda;

/// A stream of cudarc's, and the space that queues its work there. Work of the two libraries runs
/// in the order of the calls, with no fences between.
///
/// Memory is lent for the length of a closure, after which cudarc's other streams are ordered with
/// this one. Before cudarc can see what a `#[kernel]` wrote, the host waits to learn of any fault.
#[derive(Clone, Debug)]
pub struct SharedStream {
    space: Cuda,
    stream: Arc<CudaStream>,
}

impl SharedStream {
    /// Wraps a stream, which then lives as long as the space and its containers. Each call gives a
    /// space of its own, so wrap a stream once and clone the result.
    ///
    /// # Errors
    ///
    /// `Placement` for the per-thread stream, and for one outside its device's primary context.
    pub fn new(stream: &Arc<CudaStream>) -> Result<Self> {
        let (number, handle) = (stream.context().ordinal(), stream.cu_stream().cast());
        // SAFETY: the stream lives as long as its owner.
        let space =
            unsafe { Cuda::from_owned_stream(number, handle, Box::new(Arc::clone(stream))) }?;
        Ok(Self { space, stream: Arc::clone(stream) })
    }

    /// The space, for containers and kernels.
    pub fn space(&self) -> &Cuda {
        &self.space
    }

    /// The stream.
    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    /// cudarc frees a slice in the order of its own stream, which must come after our work on it.
    fn ensure_holds<T>(&self, slice: &CudaSlice<T>) -> Result<()> {
        ensure!(
            *slice.stream() == self.stream,
            Placement,
            "cudarc: the slice was allocated on another stream"
        );
        Ok(())
    }

    /// Calls `read` with a slice of this stream as a vector.
    ///
    /// # Errors
    ///
    /// `Placement` if the slice was allocated on another stream, and those of `read`.
    pub fn with_slice<T: Element, R>(
        &self,
        slice: &CudaSlice<T>,
        read: impl FnOnce(VectorRef<'_, Cuda, T>) -> Result<R>,
    ) -> Result<R> {
        self.ensure_holds(slice)?;
        let (address, _in_use) = slice.device_ptr(&self.stream);
        // SAFETY: the slice is on this device, and is borrowed as long as the vector.
        read(unsafe { VectorRef::from_raw_parts(&self.space, address as _, slice.len()) }?)
    }

    /// Calls `write` with a slice of this stream as an output.
    ///
    /// # Errors
    ///
    /// `Placement` if the slice was allocated on another stream, those of `write`, and `Fault` if
    /// a kernel on this stream has had one.
    pub fn with_slice_mut<T: Element, R>(
        &self,
        slice: &mut CudaSlice<T>,
        write: impl FnOnce(VectorMut<'_, Cuda, T>) -> Result<R>,
    ) -> Result<R> {
        self.ensure_holds(slice)?;
        let len = slice.len();
        let (address, _in_use) = slice.device_ptr_mut(&self.stream);
        // SAFETY: the slice is on this device, and is borrowed mutably as long as the vector.
        let result = write(unsafe { VectorMut::from_raw_parts(&self.space, address as _, len) }?)?;
        self.space.report_faults().map(|()| result)
    }

    /// Calls `read` with a vector of this space as a view, for a copy or a kernel of cudarc's.
    ///
    /// # Errors
    ///
    /// `Placement` if the vector belongs to another stream, and `Fault` if a kernel on this stream
    /// has had one.
    pub fn lend<T: Element, R>(
        &self,
        vector: &impl AsVector<Cuda, T>,
        read: impl FnOnce(CudaView<'_, T>) -> R,
    ) -> Result<R> {
        Ok(read(self.slice_of(vector.view())?.slice().as_view()))
    }

    /// [`Self::lend`], for cudarc to write.
    pub fn lend_mut<T: Element, R>(
        &self,
        vector: &mut impl AsVectorMut<Cuda, T>,
        write: impl FnOnce(CudaViewMut<'_, T>) -> R,
    ) -> Result<R> {
        Ok(write(self.slice_of(vector.view_mut().view())?.slice().as_view_mut()))
    }

    /// The result must be dropped while the vector is still borrowed.
    fn slice_of<T: Element>(&self, vector: VectorRef<'_, Cuda, T>) -> Result<Lent<T>> {
        self.space.ensure_shares_memory(vector.space(), "cudarc")?;
        self.space.report_faults()?;
        // SAFETY: the elements are initialised and stay borrowed, and the slice is never freed.
        let mut slice =
            unsafe { self.stream.upgrade_device_ptr(vector.as_ptr() as _, vector.len()) };
        // This marks the slice as written here, so that other streams wait for our work so far.
        drop(slice.device_ptr_mut(&self.stream));
        Ok(Lent(Some(slice)))
    }
}

/// A slice that does not own its memory. When this is dropped, the shared stream waits for the work
/// that other streams have queued on it.
struct Lent<T>(Option<CudaSlice<T>>);

impl<T> Lent<T> {
    fn slice(&mut self) -> &mut CudaSlice<T> {
        self.0.as_mut().expect("only dropping takes it")
    }
}

impl<T> Drop for Lent<T> {
    fn drop(&mut self) {
        self.0.take().map(CudaSlice::leak);
    }
}
