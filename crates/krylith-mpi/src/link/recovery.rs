//! How one rank's failure, or its leaving, reaches all others.
//!
//! The rank [flushes](super::closing::Flush) its channels. A rank that gets its notice in place of
//! a message does the same. Every rank's next reduction depends on all others, so none can pass it;
//! and none waits for a send, since its receiver either takes it or throws it away. At the end no
//! message is under way, and all ranks agree on one error.
//!
//! The ranks then stay silent until the error has taken them out of a call that all of them are in.
//! An exchange involves only neighbours, so some may have gone on to later calls. But none can have
//! left a call that ends in a reduction. Outside such a call, a rank that has other groups cannot
//! wait for them, and leaves this one.

use krylith_core::{Error, ErrorKind, Result};

use super::closing::{self, Hearing};
use super::rounds::{Channels, Surprise};
use super::verdict::{Place, Testimony};

fn departure(rank: usize) -> Error {
    Error::new(
        ErrorKind::Communication,
        format!(
            "rank {rank} has left: it has dropped its `Ranks`, or has met an error outside `together`"
        ),
    )
}

/// Why this rank must not talk.
struct Silence {
    /// The depth of the call with which this state ends. For 0 it never does.
    depth: u8,
    kind: ErrorKind,
    message: String,
}

/// How far this rank has come, and whether it may go on.
#[derive(Default)]
pub(super) struct Progress {
    place: Place,
    silence: Option<Silence>,
    /// Whether some rank has left.
    is_over: bool,
}

impl Progress {
    /// Returns the place before, for [`Self::end_call`].
    pub(super) fn begin_call(&mut self, reduces: bool) -> Place {
        let before = self.place;
        self.place.depth = before.depth.wrapping_add(1);
        if reduces {
            self.place.reducing_depth = self.place.depth;
        }
        self.note_lone_step();
        before
    }

    pub(super) fn end_call(&mut self, before: Place) {
        self.note_lone_step();
        self.silence.take_if(|silence| silence.depth == self.place.depth);
        self.place = Place { lone_steps: self.place.lone_steps, ..before };
    }

    fn note_lone_step(&mut self) {
        let counts = self.silence.is_none() && self.place.reducing_depth != self.place.depth;
        self.place.lone_steps = self.place.lone_steps.wrapping_add(counts.into());
    }

    pub(super) fn ensure_may_talk(&self) -> Result<()> {
        self.silence
            .as_ref()
            .map_or(Ok(()), |silence| Err(Error::new(silence.kind, &silence.message)))
    }

    /// Recovers from an error of this rank's own, or from a round that a notice has ended, and
    /// returns the error to pass on.
    pub(super) fn fail(&mut self, channels: &mut Channels, error: Error) -> Error {
        if self.silence.is_some() {
            return error;
        }
        let is_echo = channels.surprise.take() == Some(Surprise::Notice)
            && error.kind() == ErrorKind::Communication;
        let own = (!is_echo).then_some(error);
        let outcome = if self.place.reducing_depth == 0 && super::has_several_groups() {
            let message = "a neighbouring rank has failed or left, outside `together`";
            self.depart(channels, own.as_ref())
                .map(|()| own.unwrap_or_else(|| Error::new(ErrorKind::Communication, message)))
        } else {
            self.recover(channels, own)
        };
        outcome.unwrap_or_else(|broken| broken)
    }

    pub(super) fn leave(&mut self, channels: &mut Channels) {
        if !self.is_over {
            // There is nobody left to tell of an error.
            let _ = self.depart(channels, None);
        }
    }

    fn end(&mut self, leaver: usize) {
        let kind = ErrorKind::Communication;
        let message = departure(leaver).to_string();
        (self.is_over, self.silence) = (true, Some(Silence { depth: 0, kind, message }));
    }

    fn depart(&mut self, channels: &mut Channels, failure: Option<&Error>) -> Result<()> {
        self.end(channels.wire.rank);
        let testimony = Testimony { failure, is_leaving: true, place: self.place };
        closing::depart(channels.take_flush()?, Hearing::start(&channels.wire, &testimony)?);
        Ok(())
    }

    fn recover(&mut self, channels: &mut Channels, own: Option<Error>) -> Result<Error> {
        let mut flush = channels.take_flush()?;
        closing::poll(|| flush.is_complete())?;
        let testimony = Testimony { failure: own.as_ref(), is_leaving: false, place: self.place };
        let verdict = Hearing::start(&channels.wire, &testimony)?.verdict()?;
        self.place.lone_steps = 0;
        let error = match (verdict.failure, own) {
            (_, Some(own)) if verdict.is_unanimous => own,
            (Some(first), own) => own.into_iter().fold(first, Error::with_source),
            (None, _) => departure(verdict.leaver.unwrap_or(0)),
        };
        if let Some(leaver) = verdict.leaver {
            self.end(leaver);
        } else {
            let depth =
                if verdict.is_in_step { self.place.depth } else { verdict.least_reducing_depth };
            let message = format!(
                "the ranks are out of step after an earlier error, until the end of a `together` that holds it: {error}"
            );
            self.silence = Some(Silence { depth, kind: error.kind(), message });
        }
        Ok(error)
    }
}
