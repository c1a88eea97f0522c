//! Making the next batches while the current one is used.

use std::sync::mpsc::sync_channel;
use std::{panic, thread};

use krylith_core::{Result, ensure};

/// Calls `consume` with the items of `batches`, of which another thread keeps up to `depth` ready.
/// They come in order.
///
/// That thread ends when `consume` does, once its current item is made. If it panics, so does the
/// consumer's next call. Both may borrow, and may share a space.
///
/// ```
/// use krylith::gnn::{self, FeatureStore};
/// use krylith::prelude::*;
///
/// let space = Threads::new()?;
/// let table = Matrix::from_fn(&space, (100, 1), Layout::RowMajor, |row, _| row as f64)?;
/// let batches = (0..10).map(|batch| table.select(&Vector::from_fn(&space, 10, |k| (10 * batch + k) as i32)?));
/// let total = gnn::prefetch(2, batches, |batches| batches.map(|rows| blas1::sum(&rows?.into_vector())).sum::<Result<f64>>())?;
/// assert_eq!(total, 4950.0);
/// # Ok::<(), krylith::Error>(())
/// ```
pub fn prefetch<B: Send, R>(
    depth: usize,
    batches: impl Iterator<Item = B> + Send,
    consume: impl FnOnce(&mut dyn Iterator<Item = B>) -> Result<R>,
) -> Result<R> {
    /// The queue is allocated whole.
    const DEEPEST: usize = 1 << 16;
    ensure!(
        (1..=DEEPEST).contains(&depth),
        InvalidArgument,
        "prefetch: the depth is {depth}, not from 1 to {DEEPEST}"
    );
    // One more waits in the producer's hands.
    let (sender, receiver) = sync_channel(depth - 1);
    thread::scope(|scope| {
        let produce = move || batches.map(|batch| sender.send(batch)).all(|sent| sent.is_ok());
        let mut producer = Some(
            thread::Builder::new().name("krylith-prefetch".into()).spawn_scoped(scope, produce)?,
        );
        let mut join = || {
            if let Some(Err(cause)) = producer.take().map(|producer| producer.join()) {
                panic::resume_unwind(cause);
            }
        };
        let outcome = {
            // Dropping this, on a panic too, is what releases the producer.
            let receiver = receiver;
            consume(&mut std::iter::from_fn(|| receiver.recv().inspect_err(|_| join()).ok()))
        };
        join();
        outcome
    })
}
