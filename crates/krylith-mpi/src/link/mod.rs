//! Messages between ranks, such that none waits for ever for one that has failed or left.
//!
//! All traffic is in *rounds*: a rank posts some receives and sends, and waits for them all. Reductions are made of rounds too, by recursive doubling. So their
//! bits depend on the number of ranks alone, and a [notice of failure](recovery) can take the place of any message.

mod processors;
mod recovery;
mod wire;

use std::collections::BTreeSet;
use std::ffi::c_int;
use std::fmt;
use std::ops::Sub;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytemuck::Pod;
use krylith_core::backend::{Span, SpanMut, alloc, span, span_mut};
use krylith_core::{
    Communicator, Error, Reduction, Result, Scalar, Space, VectorMut, VectorRef, ensure,
};

use self::recovery::Standing;
use self::wire::{Request, WORD, Wire};

/// What a rank has sent, from [`Ranks::traffic`](crate::Ranks::traffic). Subtract an earlier count to see what came between.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Messages of data to other ranks, such as halos.
    pub messages: usize,
    /// The bytes in those.
    pub bytes: usize,
    /// Reductions over all ranks.
    pub reductions: usize,
    /// The messages that those took.
    pub reduction_messages: usize,
    /// The bytes in those.
    pub reduction_bytes: usize,
}

impl Sub for Traffic {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        Self {
            messages: self.messages.saturating_sub(earlier.messages),
            bytes: self.bytes.saturating_sub(earlier.bytes),
            reductions: self.reductions.saturating_sub(earlier.reductions),
            reduction_messages: self.reduction_messages.saturating_sub(earlier.reduction_messages),
            reduction_bytes: self.reduction_bytes.saturating_sub(earlier.reduction_bytes),
        }
    }
}

/// So many elements, to or from a rank. The messages of a round lie one after another in its buffer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Message {
    pub(crate) peer: usize,
    pub(crate) len: usize,
}

pub(crate) fn total(messages: &[Message]) -> usize {
    messages.iter().map(|message| message.len).sum()
}

/// The messages that a rank sends and receives at once.
#[derive(Clone, Copy)]
pub(crate) struct Round<'a> {
    pub(crate) sends: &'a [Message],
    pub(crate) receives: &'a [Message],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Tag {
    Data,
    Reduction,
    Notice,
}

struct State {
    wire: Wire,
    /// The ranks with which this one may have messages under way. Each of them has this one in its own set.
    acquaintances: BTreeSet<usize>,
    /// Those whose notice has come.
    notified_by: BTreeSet<usize>,
    /// A rank that has left, after which nothing more is sent.
    departed: Option<usize>,
    traffic: Traffic,
    // Room that is kept, so that a round allocates nothing.
    sending: Vec<Request>,
    receiving: Vec<Request>,
    staging: [Vec<u64>; 2],
    partial: Vec<u64>,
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
    _universe: Option<Arc<mpi::environment::Universe>>,
}

pub(crate) fn ensure_callable() -> Result<()> {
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

/// The largest power of two of ranks reduce among themselves. Each of the others has a partner there.
fn hypercube(size: usize) -> usize {
    1 << size.ilog2()
}

impl State {
    /// Runs `meanwhile` while the messages travel. After an error, this rank must [recover](Self::recover).
    fn round<P: Pod>(
        &mut self,
        tag: Tag,
        Round { sends, receives }: Round<'_>,
        (from, mut into): (Span<'_, u8>, SpanMut<'_, u8>),
        meanwhile: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        const { assert!(size_of::<P>().is_multiple_of(WORD)) };
        let words = |message: &Message| message.len * (size_of::<P>() / WORD);
        assert_eq!(
            [total(sends), total(receives)].map(|len| len * size_of::<P>()),
            [from.len(), into.shared().len()]
        );
        ensure!(
            sends.iter().chain(receives).all(|message| c_int::try_from(words(message)).is_ok()),
            IndexOverflow,
            "a message between two ranks would exceed 8 GiB"
        );
        let Self { wire, sending, receiving, .. } = self;
        let (mut from, mut into) = (from.as_ptr(), into.as_mut_ptr());
        let mut post = || -> Result<()> {
            // SAFETY: the messages lie within the buffers, and are waited for below, whatever happens.
            unsafe {
                for message in receives {
                    receiving.push(wire.receive(message.peer, into.cast(), words(message))?);
                    into = into.wrapping_add(WORD * words(message));
                }
                for message in sends {
                    sending.push(wire.send(
                        message.peer,
                        tag as c_int,
                        from.cast(),
                        words(message),
                    )?);
                    from = from.wrapping_add(WORD * words(message));
                }
            }
            Ok(())
        };
        let posted = post();
        let worked = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            posted.and_then(|()| meanwhile())
        }));

        let mut outcome = Ok(());
        for (request, message) in receiving.drain(..).zip(receives) {
            outcome = outcome.and(request.received().and_then(|envelope| {
                if envelope.tag == Tag::Notice as c_int {
                    self.notified_by.insert(message.peer);
                }
                ensure!(
                    (envelope.tag, envelope.words) == (tag as c_int, words(message)),
                    Communication,
                    "ranks {} and {} are not making the same call; all ranks must make the same calls, in the same order",
                    wire.rank,
                    message.peer
                );
                Ok(())
            }));
        }
        outcome = sending.drain(..).map(Request::sent).fold(outcome, Result::and);

        let Traffic { messages, bytes, reduction_messages, reduction_bytes, .. } =
            &mut self.traffic;
        let (messages, bytes) = if tag == Tag::Data {
            (messages, bytes)
        } else {
            (reduction_messages, reduction_bytes)
        };
        for message in sends.iter().filter(|message| message.peer != wire.rank) {
            (*messages, *bytes) = (*messages + 1, *bytes + WORD * words(message));
        }
        worked.unwrap_or_else(|cause| std::panic::resume_unwind(cause)).and(outcome)
    }

    fn round_on_host<P: Pod>(
        &mut self,
        tag: Tag,
        round: Round<'_>,
        from: &[P],
        into: &mut [P],
        meanwhile: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let buffers = (
            bytemuck::cast_slice::<_, u8>(from).into(),
            bytemuck::cast_slice_mut::<_, u8>(into).into(),
        );
        self.round::<P>(tag, round, buffers, meanwhile)
    }

    /// `combine` always gets the lower ranks' value first, so all ranks get the same bits.
    fn reduce<P: Pod>(
        &mut self,
        values: &mut [P],
        theirs: &mut [P],
        combine: impl Fn(P, P) -> P,
    ) -> Result<()> {
        let (rank, size, len) = (self.wire.rank, self.wire.size, values.len());
        self.traffic.reductions += 1;
        let mut swap = |peer, from: Option<&[P]>, into: Option<&mut [P]>| {
            let message = [Message { peer, len }];
            let round = Round {
                sends: &message[..usize::from(from.is_some())],
                receives: &message[..usize::from(into.is_some())],
            };
            self.round_on_host(
                Tag::Reduction,
                round,
                from.unwrap_or_default(),
                into.unwrap_or_default(),
                || Ok(()),
            )
        };
        let merge = |peer, values: &mut [P], theirs: &[P]| {
            for (ours, &theirs) in values.iter_mut().zip(theirs) {
                *ours = if rank < peer { combine(*ours, theirs) } else { combine(theirs, *ours) };
            }
        };
        let partner = Some(rank ^ hypercube(size)).filter(|&partner| partner < size);
        if let Some(partner) = partner {
            if partner < rank {
                return swap(partner, Some(values), Some(theirs))
                    .map(|()| values.copy_from_slice(theirs));
            }
            swap(partner, None, Some(theirs))?;
            merge(partner, values, theirs);
        }
        for peer in (0..size.ilog2()).map(|bit| rank ^ (1 << bit)) {
            swap(peer, Some(values), Some(theirs))?;
            merge(peer, values, theirs);
        }
        partner.map_or(Ok(()), |partner| swap(partner, Some(values), None))
    }
}

impl Link {
    pub(crate) fn new(
        original: &impl mpi::traits::Communicator,
        universe: Option<Arc<mpi::environment::Universe>>,
    ) -> Result<Self> {
        ensure_callable()?;
        let wire = Wire::duplicate(original)?;
        let (rank, size, machine) = (wire.rank, wire.size, wire.on_this_machine()?);
        let dimensions = if rank < hypercube(size) { 0 } else { size.ilog2() }..=size.ilog2();
        let state = State {
            wire,
            acquaintances: dimensions
                .map(|bit| rank ^ (1 << bit))
                .filter(|&peer| peer < size)
                .collect(),
            notified_by: BTreeSet::new(),
            departed: None,
            traffic: Traffic::default(),
            sending: Vec::new(),
            receiving: Vec::new(),
            staging: Default::default(),
            partial: Vec::new(),
        };
        Ok(Self {
            state: Mutex::new(state),
            rank,
            size,
            on_machine: [machine.rank, machine.size],
            threads: processors::share(&machine)?,
            is_gpu_aware: AtomicBool::new(false),
            _universe: universe,
        })
    }

    /// A round leaves nothing under way when it panics.
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs some rounds. Their error is known to all ranks.
    fn talk<R>(&self, rounds: impl FnOnce(&mut State) -> Result<R>) -> Result<R> {
        ensure_callable()?;
        let state = &mut *self.lock();
        if let Some(rank) = state.departed {
            return Err(recovery::departure(rank).known_to(self));
        }
        rounds(state).map_err(|error| state.fail(error).known_to(self))
    }

    pub(crate) fn traffic(&self) -> Traffic {
        self.lock().traffic
    }

    pub(crate) fn reduce<P: Pod>(
        &self,
        values: &mut [P],
        combine: impl Fn(P, P) -> P,
    ) -> Result<()> {
        self.talk(|state| {
            let mut room = std::mem::take(&mut state.partial);
            let outcome = state.reduce(values, room_for(&mut room, values.len())?, combine);
            state.partial = room;
            outcome
        })
    }

    /// Tells rank `k` of `numbers[k]`, and returns what each rank tells this one. Ranks become acquainted where `introduces` holds of a number.
    pub(crate) fn all_to_all(
        &self,
        numbers: &[usize],
        introduces: impl Fn(usize) -> bool,
    ) -> Result<Vec<usize>> {
        self.talk(|state| {
            // No notice could end MPI's own collective, so all ranks first show that they have come to it.
            const MEETING: u32 = u32::MAX;
            state.reduce(&mut [MEETING], &mut [0], u32::max)?;
            let received = state.wire.all_to_all(numbers)?;
            state.acquaintances.extend(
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
        self.talk(|state| state.round_on_host(Tag::Data, round, from, into, || Ok(())))
    }

    /// The same for vectors on any space, which runs `meanwhile` as they travel.
    pub(crate) fn exchange_vectors<S: Space, T: Scalar>(
        &self,
        round: Round<'_>,
        from: VectorRef<'_, S, T>,
        mut into: VectorMut<'_, S, T>,
        meanwhile: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        self.talk(|state| {
            if from.is_empty() && into.is_empty() {
                return meanwhile();
            }
            if from.space().backend().queue().is_none() || self.is_gpu_aware.load(Ordering::Relaxed)
            {
                // MPI knows nothing of the device's queue, where `from` may still be written or `into` read.
                from.space().fence()?;
                // SAFETY: a scalar is plain bytes.
                let into = unsafe { span_mut(into).cast() };
                return state.round::<T>(Tag::Data, round, (span(from).bytes(), into), meanwhile);
            }
            let mut staging = std::mem::take(&mut state.staging);
            let [outgoing, incoming] = &mut staging;
            let (outgoing, incoming) =
                (room_for(outgoing, from.len())?, room_for(incoming, into.len())?);
            from.copy_to_slice(outgoing)?;
            state.round_on_host(Tag::Data, round, outgoing, incoming, meanwhile)?;
            into.copy_from_slice(incoming).map(|()| state.staging = staging)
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

    fn share_failure(&self, error: Error) -> Error {
        if error.is_known_to(self) || !wire::may_be_called() {
            return error;
        }
        let state = &mut *self.lock();
        if state.departed.is_some() { error } else { state.fail(error).known_to(self) }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let state = &mut *self.lock();
        if state.departed.is_none() && wire::may_be_called() {
            // There is nobody left to tell of an error.
            let _ = state.recover(Standing::Leaving);
        }
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {} of {}", self.rank, self.size)
    }
}
