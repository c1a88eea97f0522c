//! Other people's streams and memory.

use krylith::cudarc::SharedStream;
use krylith::prelude::*;
use krylith::{ErrorKind, Gpu};
use krylith_conformance::kernels::faults::shift;
use krylith_conformance::reference::assert_refused;
use krylith_gpu::{Direction, Handle, Platform};

on_the_platform!(
    work_interleaves_on_the_callers_stream,
    the_caller_can_queue_on_ours,
    unsuitable_streams_are_refused,
    pinned_memory_is_copied_in_any_part
);

/// The platform's driver plays the caller's own code.
fn work_interleaves_on_the_callers_stream<P: Platform>() -> Result<()> {
    Gpu::<P>::device_count()?;
    let theirs = P::open(0)?;
    let (stream, address, pinned) =
        (theirs.create_stream()?, theirs.allocate(32)?, theirs.allocate_pinned(32)?);
    // SAFETY: all three are live until the end, and all work on them is on the one stream.
    unsafe {
        pinned.cast::<[f64; 4]>().write([1.0, 2.0, 3.0, 4.0]);
        theirs.copy(stream, Direction::Upload, pinned, address, 32)?;
        let space = Gpu::<P>::from_raw_stream(0, stream.0)?;
        assert_eq!(space.raw_stream(), stream.0);
        blas1::scal(
            10.0,
            &mut VectorMut::from_raw_parts(&space, address.cast::<f64>().wrapping_add(1), 2)?,
        )?;
        theirs.copy(stream, Direction::Download, address, pinned, 32)?;
        drop(space);

        // The stream and the memory are still theirs.
        theirs.synchronize_stream(stream)?;
        assert_eq!(pinned.cast::<[f64; 4]>().read(), [1.0, 20.0, 30.0, 4.0]);
        theirs.free(address).and(theirs.free_pinned(pinned)).and(theirs.destroy_stream(stream))
    }
}

fn the_caller_can_queue_on_ours<P: Platform>() -> Result<()> {
    // SAFETY: the default stream is always there, as null and as 1, or else is refused.
    let default =
        |name| unsafe { Gpu::<P>::from_raw_stream(0, std::ptr::without_provenance_mut(name)) };
    let mut spaces = vec![Gpu::<P>::new(0)?.new_stream()?];
    for name in [0, 1] {
        match P::NAME {
            "sycl" => assert_refused(default(name), ErrorKind::Placement, &["no default stream"]),
            _ => spaces.push(default(name)?),
        }
    }
    for space in spaces {
        let mut x = Vector::filled(&space, 4, 1.5)?;
        // SAFETY: the range is the vector's, and the work is on its stream.
        unsafe { P::open(0)?.zero(Handle(space.raw_stream()), x.as_mut_ptr().cast(), 16)? };
        assert_eq!(x.into_vec()?, [0.0, 0.0, 1.5, 1.5]);
    }
    Ok(())
}

fn unsuitable_streams_are_refused<P: Platform>() -> Result<()> {
    let per_thread = std::ptr::without_provenance_mut(2);
    // SAFETY: this stands for a stream on every platform.
    assert_refused(
        unsafe { Gpu::<P>::from_raw_stream(0, per_thread) },
        ErrorKind::Placement,
        &["by thread"],
    );
    if Gpu::<P>::device_count()? == 1 {
        crate::say_skipped("wrapping another device's stream, since there is only one");
        return Ok(());
    }
    let other = Gpu::<P>::new(1)?;
    // SAFETY: the stream is live.
    assert_refused(
        unsafe { Gpu::<P>::from_raw_stream(0, other.raw_stream()) },
        ErrorKind::Placement,
        &["another device"],
    );
    Ok(())
}

fn pinned_memory_is_copied_in_any_part<P: Platform>() -> Result<()> {
    let space = Gpu::<P>::new(0)?;
    let mut pinned = space.pinned::<i64>(1000)?;
    assert_eq!(*pinned, [0; 1000]);
    pinned.iter_mut().zip(0..).for_each(|(element, k)| *element = k);
    let x = Vector::from_slice(&space, &pinned[997..])?;
    // The upload must be over by now.
    pinned.fill(-1);
    x.copy_to_slice(&mut pinned[1..4])?;
    assert_eq!(pinned[..5], [-1, 997, 998, 999, -1]);
    assert!(space.pinned::<f32>(0)?.is_empty());
    assert_refused(space.pinned::<f64>(usize::MAX / 4), ErrorKind::OutOfMemory, &["pin"]);
    Ok(())
}

#[test]
fn cudarc_shares_its_stream_and_memory() -> Result<(), Box<dyn std::error::Error>> {
    if crate::backend() != "cuda" {
        crate::say_skipped("cudarc, which is for CUDA alone");
        return Ok(());
    }
    let context = cudarc::driver::CudaContext::new(0)?;
    let (stream, other) = (context.new_stream()?, context.new_stream()?);
    let shared = SharedStream::new(&stream)?;
    let mut theirs = stream.clone_htod(&[1.0f64, 2.0, 3.0])?;
    let mut ours = Vector::filled(shared.space(), 3, 10.0)?;
    shared.with_slice_mut(&mut theirs, |mut y| blas1::axpy(1.0, &ours, &mut y))?;
    shared.with_slice(&theirs, |x| blas1::axpy(-2.0, &x, &mut ours))?;
    // Another stream sees our work, and we see its work.
    assert_eq!(other.clone_dtoh(&theirs)?, [11.0, 12.0, 13.0]);
    assert_eq!(shared.lend(&ours, |view| other.clone_dtoh(&view))??, [-12.0, -14.0, -16.0]);
    let mut tail = ours.slice_mut(1..)?;
    shared.lend_mut(&mut tail, |mut view| other.memcpy_htod(&[7.0, 8.0], &mut view))??;

    let space = shared.space();
    let faulted =
        shared.with_slice_mut(&mut theirs, |y| parallel_for(space, 3, shift(y, &ours, 1)));
    assert_refused(faulted, ErrorKind::Fault, &["shift"]);
    let mut spoilt = ours.zeros_like()?;
    parallel_for(space, 3, shift(&mut spoilt, &ours, 1))?;
    assert_refused(shared.lend(&spoilt, |_| ()), ErrorKind::Fault, &["shift"]);

    let (foreign_slice, foreign_vector) =
        (other.clone_htod(&[1.0f64])?, Vector::filled(&Cuda::new(0)?, 1, 1.0)?);
    let refused = shared.with_slice(&foreign_slice, |_| Ok(()));
    assert_refused(refused, ErrorKind::Placement, &["another stream"]);
    assert_refused(shared.lend(&foreign_vector, |_| ()), ErrorKind::Placement, &["cudarc"]);
    // A vector keeps its stream alive.
    drop((theirs, spoilt, shared, stream));
    assert_eq!(ours.to_vec()?, [-12.0, 7.0, 8.0]);
    Ok(())
}
