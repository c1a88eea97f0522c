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
//! blas1::axpy(1.0, &ours, &mut shared.view_mut(&mut yours)?)?;
//! assert_eq!(stream.clone_dtoh(&yours)?, [11.0, 12.0, 13.0]);
//! assert_eq!(stream.clone_dtoh(&shared.lend(&ours)?.as_view())?, [10.0; 3]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, SyncOnDrop,
};
use krylith_core::algorithm::Capabilities;
use krylith_core::{AsVector, AsVectorMut, Element, Result, VectorMut, VectorRef, ensure};
use krylith_cuda::Cuda;

/// A stream of cudarc's, and the space that queues its work there. Work of the two libraries runs
/// in the order of the calls, with no fences between.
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

    /// A slice of this stream, as an operand.
    ///
    /// # Errors
    ///
    /// `Placement` if the slice was allocated on another stream.
    pub fn view<'a, T: Element>(
        &'a self,
        slice: &'a CudaSlice<T>,
    ) -> Result<Borrowed<'a, VectorRef<'a, Cuda, T>>> {
        self.ensure_holds(slice)?;
        let (address, _in_use) = slice.device_ptr(&self.stream);
        // SAFETY: the slice is on this device, and is borrowed as long as the vector.
        let vector = unsafe { VectorRef::from_raw_parts(&self.space, address as _, slice.len()) }?;
        Ok(Borrowed { vector, _in_use })
    }

    /// A slice of this stream, as an output.
    ///
    /// # Errors
    ///
    /// `Placement` if the slice was allocated on another stream.
    pub fn view_mut<'a, T: Element>(
        &'a self,
        slice: &'a mut CudaSlice<T>,
    ) -> Result<Borrowed<'a, VectorMut<'a, Cuda, T>>> {
        self.ensure_holds(slice)?;
        let len = slice.len();
        let (address, _in_use) = slice.device_ptr_mut(&self.stream);
        // SAFETY: the slice is on this device, and is borrowed mutably as long as the vector.
        let vector = unsafe { VectorMut::from_raw_parts(&self.space, address as _, len) }?;
        Ok(Borrowed { vector, _in_use })
    }

    /// A vector of this space, for cudarc to read.
    ///
    /// # Errors
    ///
    /// `Placement` if the vector belongs to another stream.
    pub fn lend<'a, T: Element>(
        &self,
        vector: &'a impl AsVector<Cuda, T>,
    ) -> Result<Lent<&'a (), T>> {
        self.slice_of(vector.view())
    }

    /// A vector of this space, for cudarc to write.
    ///
    /// # Errors
    ///
    /// `Placement` if the vector belongs to another stream.
    pub fn lend_mut<'a, T: Element>(
        &self,
        vector: &'a mut impl AsVectorMut<Cuda, T>,
    ) -> Result<Lent<&'a mut (), T>> {
        self.slice_of(vector.view_mut().view())
    }

    /// `B` must borrow the vector.
    fn slice_of<B, T: Element>(&self, vector: VectorRef<'_, Cuda, T>) -> Result<Lent<B, T>> {
        self.space.ensure_shares_memory(vector.space(), "cudarc")?;
        // SAFETY: the elements are initialised and stay borrowed, and the slice is never freed.
        let mut slice =
            unsafe { self.stream.upgrade_device_ptr(vector.as_ptr() as _, vector.len()) };
        // This marks the slice as written here, so that other streams wait for our work so far.
        drop(slice.device_ptr_mut(&self.stream));
        Ok(Lent { slice: Some(slice), borrow: PhantomData })
    }
}

/// A [`CudaSlice`] as a vector. When this is dropped, cudarc's other streams learn to wait for the
/// work that was queued on it.
#[derive(Debug)]
pub struct Borrowed<'a, V> {
    vector: V,
    _in_use: SyncOnDrop<'a>,
}

impl<T: Element, V: AsVector<Cuda, T>> AsVector<Cuda, T> for Borrowed<'_, V> {
    fn view(&self) -> VectorRef<'_, Cuda, T> {
        self.vector.view()
    }
}

impl<T: Element, V: AsVectorMut<Cuda, T>> AsVectorMut<Cuda, T> for Borrowed<'_, V> {
    fn view_mut(&mut self) -> VectorMut<'_, Cuda, T> {
        self.vector.view_mut()
    }
}

/// A vector that cudarc may use while the borrow `B` lasts. When this is dropped, the shared stream
/// waits for the work that other streams have queued on it.
pub struct Lent<B, T> {
    /// `None` only while this is dropped.
    slice: Option<CudaSlice<T>>,
    borrow: PhantomData<B>,
}

impl<B, T> Lent<B, T> {
    /// The elements, for a copy or as a kernel's argument.
    pub fn as_view(&self) -> CudaView<'_, T> {
        self.slice.as_ref().expect("it has not been dropped").as_view()
    }
}

impl<T> Lent<&mut (), T> {
    /// The elements, for a copy or a kernel to write.
    pub fn as_view_mut(&mut self) -> CudaViewMut<'_, T> {
        self.slice.as_mut().expect("it has not been dropped").as_view_mut()
    }
}

impl<B, T> Drop for Lent<B, T> {
    fn drop(&mut self) {
        self.slice.take().map(CudaSlice::leak);
    }
}

impl<B, T> fmt::Debug for Lent<B, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lent").field("len", &self.as_view().len()).finish()
    }
}
