//! Transfers, and memory that runs out.

use krylith::prelude::*;
use krylith::{ErrorKind, Gpu};
use krylith_conformance::reference::assert_refused;
use krylith_gpu::Platform;

on_the_platform!(a_request_beyond_the_device_leaves_it_working);

#[test]
fn transfers_of_any_size_arrive_whole() -> Result<()> {
    const BUFFER: usize = 2 << 20;
    let space = crate::space()?;
    let arrays = [1, 7, BUFFER - 1, BUFFER, BUFFER + 1, 5 * BUFFER / 2 + 3]
        .map(|len| (0..len).map(|i| ((i + len) % 251) as u8).collect::<Vec<_>>());
    // All go up before any comes down, so that each reuses the buffers while others are on their
    // way.
    let vectors =
        arrays.iter().map(|array| Vector::from_slice(&space, array)).collect::<Result<Vec<_>>>()?;
    vectors.iter().zip(&arrays).try_for_each(|(vector, array)| {
        vector.to_vec().map(|back| assert!(back == *array, "{}", array.len()))
    })
}

#[test]
fn reused_memory_starts_at_zero() -> Result<()> {
    let space = crate::space()?;
    let address = Vector::filled(&space, 1000, f64::NAN)?.as_ptr();
    let zeros = Vector::<_, f64>::zeros(&space, 1000)?;
    assert_eq!(zeros.to_vec()?, [0.0; 1000], "{:p} after {address:p}", zeros.as_ptr());
    Ok(())
}

fn a_request_beyond_the_device_leaves_it_working<P: Platform>() -> Result<()> {
    let space = Gpu::<P>::new(0)?.new_stream()?;
    let x = Vector::filled(&space, 4, 2.0f64)?;
    // The first is refused by the driver, and the second before it is asked.
    for bytes in [space.device().memory, space.device().memory + 1] {
        assert_refused(
            Vector::<_, u8>::zeros(&space, bytes),
            ErrorKind::OutOfMemory,
            &["device memory", space.name()],
        );
    }
    assert_eq!(blas1::norm2(&x)?, 4.0);
    Ok(())
}
