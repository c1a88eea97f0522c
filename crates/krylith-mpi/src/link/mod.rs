//! Messages between ranks, such that none waits for ever for one that has failed or left.

mod closing;
mod processors;
mod recovery;
mod rounds;
mod traffic;
mod verdict;
mod wire;

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytemuck::Pod;
use krylith_core::algorithm::{Capabilities, alloc, span, span_mut};
use krylith_core::{
    Communicator, Error, Reduction, Result, Scalar, Space, VectorMut, VectorRef, ensure,
};
use mpi::environment::Universe;

use self::recovery::Progress;
use self::rounds::{Channels, Purpose};
pub(crate) use self::rounds::{Message, Round, total};
pub use self::traffic::Traffic;
use self::verdict::Place;
use self::wire::Wire;

struct State {
    channels: Channels,
    progress: Progress,
    /// Room for what a GPU sends and receives, or for a reduction.
    staging: [Vec<u64>; 2],
}

pub(crate) struct Link {
    state: Mutex<State>,
    rank: usize,
    size: usize,
    /// The rank and the size among the ranks of this machine.
    pub(crate) on_machine: [usize; 2],
    pub(crate) threads: usize,
    pub(crate) is_gpu_aware: AtomicBool,
    /// If krylith started MPI, the last link ends it.
    universe: Option<Arc<Universe>>,
}

/// This process's links that have other ranks.
static SHARED_LINKS: AtomicUsize = AtomicUsize::new(0);

fn has_several_groups() -> bool {
    SHARED_LINKS.load(Ordering::Relaxed) > 1
}

fn ensure_callable() -> Result<()> {
    ensure!(
        wire::may_be_called(),
        Communication,
        "MPI has ended, or cannot be called from this thread; for any thread but the one that started it, start it with `Threading::Multiple`"
    );
    Ok(())
}

/// The first `len` elements of some room.
fn room_for<P: Pod>(room: &mut Vec<u64>, len: usize) -> Result<&mut [P]> {
    let needed = (len * size_of::<P>()).div_ceil(size_of::<u64>());
    if room.len() < needed {
        alloc::reserve(room, needed - room.len())?;
        room.resize(needed, 0);
    }
    Ok(bytemuck::cast_slice_mut(
        &mut bytemuck::cast_slice_mut::<_, u8>(room)[..len * size_of::<P>()],
    ))
}

impl Link {
    pub(crate) fn new(
        original: &impl mpi::traits::Communicator,
        universe: Option<Arc<Universe>>,
    ) -> Result<Self> {
        ensure_callable()?;
        let wire = Wire::duplicate(original)?;
        let (rank, size) = (wire.rank, wire.size);
        let machine = wire.on_this_machine()?;
        let threads = processors::share(&machine)?;
        SHARED_LINKS.fetch_add(usize::from(size > 1), Ordering::Relaxed);
        Ok(Self {
            state: Mutex::new(State {
                channels: Channels::new(wire),
                progress: Progress::default(),
                staging: Default::default(),
            }),
            rank,
            size,
            on_machine: [machine.rank, machine.size],
            threads,
            is_gpu_aware: AtomicBool::new(false),
            universe,
        })
    }

    /// A round leaves nothing under way when it panics.
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs some rounds. Their error is known to all ranks.
    fn talk<R>(
        &self,
        rounds: impl FnOnce(&mut Channels, &mut [Vec<u64>; 2]) -> Result<R>,
    ) -> Result<R> {
        ensure_callable()?;
        let State { channels, progress, staging } = &mut *self.lock();
        progress.ensure_may_talk()?;
        rounds(channels, staging).map_err(|error| progress.fail(channels, error))
    }

    fn shared(&self, error: Error) -> Error {
        let State { channels, progress, .. } = &mut *self.lock();
        if wire::may_be_called() { progress.fail(channels, error) } else { error }
    }

    /// Runs a call that all ranks make, and shares its failure.
    fn call<R>(&self, reduces: bool, work: impl FnOnce() -> Result<R>) -> Result<R> {
        struct Call<'a>(&'a Link, Place);

        impl Drop for Call<'_> {
            fn drop(&mut self) {
                self.0.lock().progress.end_call(self.1);
            }
        }

        let before = self.lock().progress.begin_call(reduces);
        let _call = Call(self, before);
        work().map_err(|error| self.shared(error))
    }

    /// Runs a call that talks only to neighbours.
    pub(crate) fn lone_call<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        self.call(false, work)
    }

    pub(crate) fn traffic(&self) -> Traffic {
        self.lock().channels.traffic
    }

    pub(crate) fn reduce<P: Pod>(
        &self,
        values: &mut [P],
        combine: impl Fn(P, P) -> P,
    ) -> Result<()> {
        self.call(true, || {
            self.talk(|channels, [room, _]| {
                channels.reduce(values, room_for(room, values.len())?, combine)
            })
        })
    }

    /// Tells rank `k` of `numbers[k]`, and returns what each rank tells this one. Ranks become
    /// acquainted where `introduces` holds of a number.
    pub(crate) fn all_to_all(
        &self,
        numbers: &[usize],
        introduces: impl Fn(usize) -> bool,
    ) -> Result<Vec<usize>> {
        // No notice could end MPI's own collective, so all ranks first show that they have come to
        // it. No other reduction is as short.
        self.reduce(&mut [0u32], u32::max)?;
        self.talk(|channels, _| {
            let received = channels.wire.all_to_all(numbers)?;
            channels.acquaintances.extend(
                (0..self.size)
                    .filter(|&peer| introduces(numbers[peer]) || introduces(received[peer])),
            );
            Ok(received)
        })
    }

    /// A round between acquaintances.
    pub(crate) fn exchange<P: Pod>(
        &self,
        round: Round<'_>,
        from: &[P],
        into: &mut [P],
    ) -> Result<()> {
        self.talk(|channels, _| channels.round_on_host(Purpose::Data, round, from, into, || Ok(())))
    }

    /// Exchanges vectors on any space, and runs `meanwhile` as they travel.
    pub(crate) fn exchange_vectors<S: Space, T: Scalar>(
        &self,
        round: Round<'_>,
        from: VectorRef<'_, S, T>,
        mut into: VectorMut<'_, S, T>,
        meanwhile: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.talk(|channels, [outgoing, incoming]| {
            if from.is_empty() && into.is_empty() {
                return meanwhile();
            }
            if from.space().has_host_memory() || self.is_gpu_aware.load(Ordering::Relaxed) {
                // MPI knows nothing of the device's queue, where `from` may still be written or
                // `into` read.
                from.space().fence()?;
                // SAFETY: a scalar is plain bytes.
                let into = unsafe { span_mut(into).cast() };
                return channels.round::<T>(
                    Purpose::Data,
                    round,
                    (span(from).bytes(), into),
                    meanwhile,
                );
            }
            let (outgoing, incoming) =
                (room_for(outgoing, from.len())?, room_for(incoming, into.len())?);
            from.copy_to_slice(outgoing)?;
            channels.round_on_host(Purpose::Data, round, outgoing, incoming, meanwhile)?;
            into.copy_from_slice(incoming)
        })
    }
}

impl Communicator for Link {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn all_reduce(&self, reduction: Reduction, values: &mut [f64]) -> Result<()> {
        match reduction {
            Reduction::Sum => self.reduce(values, |a, b| a + b),
            Reduction::Max => self.reduce(values, f64::max),
        }
    }

    fn sharing_failure(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        self.call(true, work)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let own = usize::from(self.size > 1);
        let is_last = SHARED_LINKS.fetch_sub(own, Ordering::Relaxed) == own;
        if !wire::may_be_called() {
            // Nor may this thread end MPI. The launcher then takes the end of the process for a
            // failure, so no rank waits.
            return std::mem::forget(self.universe.take());
        }
        let State { channels, progress, .. } = &mut *self.lock();
        progress.leave(channels);
        if is_last {
            closing::finish_departures();
        }
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {} of {}", self.rank, self.size)
    }
}
