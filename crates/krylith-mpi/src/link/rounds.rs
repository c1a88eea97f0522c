//! *Rounds,* in which a rank posts some receives and sends, and waits for them all.
//!
//! Reductions are made of rounds too, by recursive doubling, so their bits depend on the number of
//! ranks alone. A message's tag has its purpose and its length. So a receive takes only what fits
//! it, and anything else from that rank ends the round.

use std::collections::BTreeSet;
use std::ffi::{c_int, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use bytemuck::Pod;
use krylith_core::algorithm::{Span, SpanMut};
use krylith_core::{Result, ensure};

use super::Traffic;
use super::closing::{Flush, NOTICE, are_complete, poll};
use super::wire::{Request, WORD, Wire, greatest_tag};

/// A number of elements, to or from a rank. The messages of a round lie one after another in its
/// buffer.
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
pub(super) enum Purpose {
    Data,
    Reduction,
}

/// The tag of a message whose length no tag can hold. It is measured before it is received.
const LONG: c_int = 1;

/// What a round has met in place of a message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Surprise {
    Notice,
    /// Another message, from this rank.
    Mismatch(usize),
}

/// A message that is to come, and its receive, unless it is long.
struct Expected {
    peer: usize,
    into: *mut c_void,
    words: usize,
    request: Option<Request>,
}

// SAFETY: none outlives its round.
unsafe impl Send for Expected {}

/// The messages between this rank and the others.
pub(super) struct Channels {
    pub(super) wire: Arc<Wire>,
    greatest_tag: c_int,
    /// The ranks with which this one may have messages under way. Each of them has this one in its
    /// own set.
    pub(super) acquaintances: BTreeSet<usize>,
    /// What has ended the last round, which has then started a flush.
    pub(super) surprise: Option<Surprise>,
    flush: Option<Flush>,
    pub(super) traffic: Traffic,
    // Room that is kept, so that a round allocates nothing.
    sending: Vec<Request>,
    expected: Vec<Expected>,
}

/// The largest power of two of ranks reduce among themselves. Each of the others has a partner
/// there.
fn hypercube(size: usize) -> usize {
    1 << size.ilog2()
}

impl Expected {
    fn complete(mut self, wire: &Wire) -> Result<Option<Surprise>> {
        let mut found = None;
        let polled = poll(|| {
            if self.request.as_mut().map_or(Ok(false), Request::is_complete)? {
                return Ok(true);
            }
            found = wire.peek(Some(self.peer))?;
            Ok(found.is_some())
        });
        if let Err(error) = polled {
            // No receive may outlive its buffer.
            return self.request.map(Request::cancel).transpose().and(Err(error));
        }
        let Some(other) = found else { return Ok(None) };
        // What was found may have come behind a message that is still being copied.
        let has_arrived = match self.request {
            Some(request) => request.cancel()?,
            None if (other.tag, other.words) == (LONG, self.words) => {
                // SAFETY: the round's buffer has this room, and the message this length.
                unsafe { wire.receive(self.peer, LONG, self.into, self.words) }?
                    .wait()
                    .map(|()| true)?
            }
            None => false,
        };
        Ok((!has_arrived).then_some(if other.tag == NOTICE {
            Surprise::Notice
        } else {
            Surprise::Mismatch(self.peer)
        }))
    }
}

impl Channels {
    pub(super) fn new(wire: Wire) -> Self {
        let (rank, size) = (wire.rank, wire.size);
        let dimensions = if rank < hypercube(size) { 0 } else { size.ilog2() }..=size.ilog2();
        Self {
            wire: Arc::new(wire),
            greatest_tag: greatest_tag(),
            acquaintances: dimensions
                .map(|bit| rank ^ (1 << bit))
                .filter(|&peer| peer < size)
                .collect(),
            surprise: None,
            flush: None,
            traffic: Traffic::default(),
            sending: Vec::new(),
            expected: Vec::new(),
        }
    }

    /// Runs `meanwhile` while the messages travel. After an error, this rank must recover.
    pub(super) fn round<P: Pod>(
        &mut self,
        purpose: Purpose,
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
        let Self { wire, greatest_tag, sending, expected, traffic, .. } = self;
        let tag = |words: usize| {
            c_int::try_from(2 + 2 * words + purpose as usize).ok().filter(|tag| tag <= greatest_tag)
        };
        let (messages, bytes) = match purpose {
            Purpose::Data => (&mut traffic.messages, &mut traffic.bytes),
            Purpose::Reduction => (&mut traffic.reduction_messages, &mut traffic.reduction_bytes),
        };
        let (mut from, mut into) = (from.as_ptr(), into.as_mut_ptr());
        let work = || {
            // SAFETY: the messages lie within the buffers, a tag gives a length, and all are waited
            // for below, whatever happens.
            unsafe {
                for (peer, words) in receives.iter().map(|message| (message.peer, words(message))) {
                    let request = tag(words)
                        .map(|tag| wire.receive(peer, tag, into.cast(), words))
                        .transpose()?;
                    expected.push(Expected { peer, into: into.cast(), words, request });
                    into = into.wrapping_add(WORD * words);
                }
                for (peer, words) in sends.iter().map(|message| (message.peer, words(message))) {
                    sending.push(wire.send(
                        peer,
                        tag(words).unwrap_or(LONG),
                        from.cast(),
                        words,
                    )?);
                    from = from.wrapping_add(WORD * words);
                    if peer != wire.rank {
                        (*messages, *bytes) = (*messages + 1, *bytes + WORD * words);
                    }
                }
            }
            meanwhile()
        };
        let worked = panic::catch_unwind(AssertUnwindSafe(work));
        let completed = self.complete();
        worked.unwrap_or_else(|cause| panic::resume_unwind(cause)).and(completed)
    }

    fn complete(&mut self) -> Result<()> {
        let mut outcome = Ok(());
        for expected in self.expected.drain(..) {
            outcome = if outcome.is_ok() && self.surprise.is_none() {
                expected.complete(&self.wire).map(|surprise| self.surprise = surprise)
            } else {
                outcome.and(expected.request.map_or(Ok(false), Request::cancel).map(drop))
            };
        }
        // The other ranks may take this one's messages only once it has taken theirs.
        if self.surprise.is_some() {
            outcome = outcome.and(self.take_flush().map(|flush| self.flush = Some(flush)));
        }
        let sent = poll(|| {
            self.flush.as_mut().map(Flush::is_complete).transpose()?;
            are_complete(&mut self.sending)
        });
        // After a failure of MPI itself, some may still be reading the buffer.
        self.sending.drain(..).map(Request::wait).fold(outcome.and(sent), Result::and)?;
        let other =
            if let Some(Surprise::Mismatch(peer)) = self.surprise { peer } else { self.wire.rank };
        ensure!(
            self.surprise.is_none(),
            Communication,
            "ranks {} and {other} are not making the same call; all ranks must make the same calls, in the same order",
            self.wire.rank
        );
        Ok(())
    }

    /// The flush that a round has started, or else a new one.
    pub(super) fn take_flush(&mut self) -> Result<Flush> {
        self.flush.take().map_or_else(|| Flush::start(&self.wire, &self.acquaintances), Ok)
    }

    pub(super) fn round_on_host<P: Pod>(
        &mut self,
        purpose: Purpose,
        round: Round<'_>,
        from: &[P],
        into: &mut [P],
        meanwhile: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let buffers = (
            bytemuck::cast_slice::<_, u8>(from).into(),
            bytemuck::cast_slice_mut::<_, u8>(into).into(),
        );
        self.round::<P>(purpose, round, buffers, meanwhile)
    }

    /// `combine` always gets the lower ranks' value first, so all ranks get the same bits.
    pub(super) fn reduce<P: Pod>(
        &mut self,
        values: &mut [P],
        theirs: &mut [P],
        combine: impl Fn(P, P) -> P,
    ) -> Result<()> {
        let (rank, size) = (self.wire.rank, self.wire.size);
        let len = values.len();
        self.traffic.reductions += 1;
        let mut swap = |peer, from: Option<&[P]>, into: Option<&mut [P]>| {
            let message = [Message { peer, len }];
            let round = Round {
                sends: &message[..usize::from(from.is_some())],
                receives: &message[..usize::from(into.is_some())],
            };
            self.round_on_host(
                Purpose::Reduction,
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
